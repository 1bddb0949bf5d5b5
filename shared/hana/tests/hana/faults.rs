//! What the server and the network can do to a read.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use erplake_hana::{Connection, Size};
use erplake_model::ErrorKind;
use hana_test_server::Fault;

use crate::rig::{Rig, fails, login, numbered, read};

const ROWS: &str = "\"NOTE\" FROM";

fn rig() -> Rig {
    Rig::with_faults(&numbered(30_000).each_ref().map(String::as_str))
}

#[test]
fn empty_fetch_replies_that_are_not_the_last_lose_no_rows() {
    let rig = rig();
    [1, 2, 4].into_iter().for_each(|nth| rig.server().inject(Fault::EmptyFetch { matching: ROWS.into(), nth }));
    assert_eq!(rig.rows(&rig.table("T")).len(), 30_000);
}

#[test]
fn a_cut_connection_is_an_error_and_does_not_come_back_with_another_snapshot() {
    let rig = rig();
    let (extract, chunks) = rig.plan(&rig.table("T"), Size::Unlimited);
    let mut connection = rig.connect();
    let logins = rig.server().counters().logins;
    rig.server().inject(Fault::Cut { matching: ROWS.into(), nth: 2 });
    for _ in 0..2 {
        fails(read(&mut connection, &extract, &chunks[0]), ErrorKind::Transient, &[".T", "connection"]);
    }
    assert!(connection.is_broken() && rig.server().counters().logins == logins);
}

#[test]
fn a_silent_server_meets_the_time_limit() {
    let rig = rig();
    let (extract, chunks) = rig.plan(&rig.table("T"), Size::Unlimited);
    let mut connection = Connection::open(&login(rig.server(), &[("read_timeout", "1")])).unwrap();
    rig.server().inject(Fault::Stall { matching: ROWS.into(), nth: 1 });
    fails(read(&mut connection, &extract, &chunks[0]), ErrorKind::Transient, &["timeout"]);
    rig.server().release();
}

/// Relays one connection, with 2024-01-31 turned into a day after the end of the calendar. Gives its port.
fn garbling_relay(rig: &Rig) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (port, upstream) = (listener.local_addr().unwrap().port(), rig.server().port());
    thread::spawn(move || -> io::Result<()> {
        let (mut client, mut server) = (listener.accept()?.0, TcpStream::connect(("127.0.0.1", upstream))?);
        let (mut requests, mut onward) = (client.try_clone()?, server.try_clone()?);
        thread::spawn(move || io::copy(&mut requests, &mut onward));
        io::copy(&mut (&mut server).take(8), &mut client)?;
        loop {
            let mut reply = vec![0; 32];
            server.read_exact(&mut reply)?;
            let length = u32::from_le_bytes(reply[12..16].try_into().unwrap());
            (&mut server).take(length.into()).read_to_end(&mut reply)?;
            if let Some(at) = reply.windows(4).position(|bytes| bytes == 738_918_u32.to_le_bytes()) {
                reply[at + 3] = 1;
            }
            client.write_all(&reply)?;
        }
    });
    port.to_string()
}

#[test]
fn a_value_that_makes_the_driver_panic_or_hang_is_an_error() {
    for (row, kind) in [(0, ErrorKind::Transient), (29_999, ErrorKind::Internal)] {
        let rig = Rig::with_faults(&[
            "CREATE COLUMN TABLE $.T (ID INTEGER PRIMARY KEY, D DATE)",
            "INSERT INTO $.T SELECT GENERATED_PERIOD_START, NULL FROM SERIES_GENERATE_INTEGER(1, 0, 30000)",
            &format!("UPDATE $.T SET D = '2024-01-31' WHERE ID = {row}"),
        ]);
        let (extract, chunks) = rig.plan(&rig.table("T"), Size::Unlimited);
        let relayed = login(rig.server(), &[("port", &garbling_relay(&rig)), ("read_timeout", "5")]);
        let mut connection = Connection::open(&relayed).unwrap();
        fails(read(&mut connection, &extract, &chunks[0]), kind, &["the driver"]);
        assert!(connection.is_broken());
    }
}

#[test]
fn errors_say_whether_a_retry_can_help_and_leave_the_connection_usable() {
    let rig = Rig::with_faults(&numbered(3).each_ref().map(String::as_str));
    let (extract, chunks) = rig.plan(&rig.table("T"), Size::Unlimited);
    let mut connection = rig.connect();
    for (code, kind) in [(131, ErrorKind::Transient), (258, ErrorKind::Access), (339, ErrorKind::Stopped)] {
        rig.server().inject(Fault::Error { matching: ROWS.into(), code, times: 1 });
        fails(read(&mut connection, &extract, &chunks[0]), kind, &[&code.to_string()]);
    }
    assert_eq!(read(&mut connection, &extract, &chunks[0]).unwrap().0.len(), 3);
}

#[test]
fn hanas_words_about_a_value_stay_out_of_the_message() {
    let rig = Rig::with_faults(&["CREATE COLUMN TABLE $.T (A NVARCHAR(9))", "INSERT INTO $.T VALUES ('hush')"]);
    let error = fails(rig.read(&rig.query("SELECT TO_INTEGER(A) AS N FROM $.T")), ErrorKind::Stopped, &["339"]);
    assert!(!format!("{error} {}", serde_json::to_string(&error).unwrap()).contains("hush"));
}

#[test]
fn a_column_that_changes_its_type_after_the_plan_is_an_error() {
    let rig = Rig::with_faults(&["CREATE COLUMN TABLE $.T (A DECIMAL(5,2))"]);
    let (extract, chunks) = rig.plan(&rig.table("T"), Size::Unlimited);
    rig.sql("DROP TABLE $.T");
    rig.sql("CREATE COLUMN TABLE $.T (A DECIMAL(9,4))");
    fails(read(&mut rig.connect(), &extract, &chunks[0]), ErrorKind::Changed, &["column A"]);
}

#[test]
fn stored_bytes_follow_hanas_figures_or_else_a_sample() {
    let rig = Rig::with_faults(&numbered(100).each_ref().map(String::as_str));
    let asked = format!("SELECT TABLE_SIZE FROM SYS.M_TABLES WHERE SCHEMA_NAME = '{}'", rig.schema());
    let stored: u64 = rig.server().query(&asked).unwrap()[0][0].as_ref().unwrap().parse().unwrap();
    let (extract, _) = rig.plan(&rig.table("T"), Size::Unlimited);
    assert_eq!(rig.connect().records(&extract, Size::StoredBytes(3 * stored)).unwrap(), Some(300));
    rig.server().deny("SYS", "M_TABLES");
    assert_eq!(rig.connect().records(&extract, Size::StoredBytes(7 * 12)).unwrap(), Some(7));
}

#[test]
fn a_column_that_is_dropped_after_the_plan_is_a_change() {
    let rig = Rig::with_faults(&["CREATE COLUMN TABLE $.T (A INTEGER, GONE INTEGER)"]);
    let (extract, chunks) = rig.plan(&rig.table("T"), Size::Unlimited);
    rig.sql("DROP TABLE $.T");
    rig.sql("CREATE COLUMN TABLE $.T (A INTEGER)");
    fails(read(&mut rig.connect(), &extract, &chunks[0]), ErrorKind::Changed, &["have changed", "GONE"]);
}
