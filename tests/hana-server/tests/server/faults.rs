//! Faults strike where they were aimed, and the server keeps count of what clients do.

use std::thread;
use std::time::{Duration, Instant};

use hana_test_server::{Fault, Server};
use hdbconnect::ResultSet;

use crate::support::{code, connect, numbers, query};

const PATIENCE: Duration = Duration::from_secs(60);

/// 32 rows come at once, then ten with each fetch.
fn open(server: &Server) -> ResultSet {
    let connection = connect(server);
    connection.set_auto_commit(false).unwrap();
    connection.set_fetch_size(10).unwrap();
    connection.query("SELECT I FROM N").unwrap()
}

fn read_on(rows: &mut ResultSet) -> usize {
    std::iter::from_fn(|| rows.next_row().ok().flatten()).count()
}

#[test]
fn a_cut_breaks_one_connection_at_the_chosen_fetch() {
    let server = numbers(100);
    server.inject(Fault::Cut { matching: "another statement".into(), nth: 1 });
    server.inject(Fault::Cut { matching: "FROM N".into(), nth: 2 });
    let mut rows = open(&server);
    assert_eq!(read_on(&mut rows), 42);
    assert!(rows.next_row().is_err());
    assert_eq!(read_on(&mut open(&server)), 100);
}

#[test]
fn rows_go_on_after_an_empty_fetch() {
    let server = numbers(100);
    server.inject(Fault::EmptyFetch { matching: String::new(), nth: 1 });
    let mut rows = open(&server);
    assert_eq!([read_on(&mut rows), read_on(&mut rows)], [32, 68]);
}

#[test]
fn a_stalled_fetch_waits_for_its_release() {
    let server = numbers(100);
    server.inject(Fault::Stall { matching: String::new(), nth: 3 });
    let mut rows = open(&server);
    let reader = thread::spawn(move || read_on(&mut rows));
    assert!(server.wait_for_stall(PATIENCE));
    assert_eq!(query(&connect(&server), "SELECT COUNT(*) FROM N"), "100");
    assert_eq!(server.counters().fetches, 3);
    server.release();
    assert_eq!(reader.join().unwrap(), 100);
}

#[test]
fn the_server_stops_although_a_fetch_is_stalled() {
    let server = numbers(100);
    server.inject(Fault::Stall { matching: String::new(), nth: 1 });
    let mut rows = open(&server);
    let reader = thread::spawn(move || read_on(&mut rows));
    assert!(server.wait_for_stall(PATIENCE));
    drop(server);
    reader.join().unwrap();
}

#[test]
fn an_error_strikes_as_often_as_asked() {
    let server = numbers(1);
    let connection = connect(&server);
    server.inject(Fault::Error { matching: "FROM N".into(), code: 613, times: 2 });
    assert_eq!(query(&connection, "SELECT * FROM DUMMY"), "X");
    assert_eq!([(); 2].map(|()| code(connection.query("SELECT I FROM N"))), [613, 613]);
    assert_eq!(query(&connection, "SELECT I FROM N"), "0");
}

#[test]
fn a_delay_slows_each_round_trip() {
    let server = numbers(60);
    let mut rows = open(&server);
    server.set_delay(Duration::from_millis(30));
    let start = Instant::now();
    assert_eq!(read_on(&mut rows), 60);
    assert!(start.elapsed() >= Duration::from_millis(90));
}

#[test]
fn connections_are_counted_and_statements_logged() {
    let server = numbers(1);
    let (first, second) = (connect(&server), connect(&server));
    query(&first, "SELECT I FROM N");
    second.prepare_and_execute("SELECT I FROM N WHERE I = ?", &0).unwrap();
    assert_eq!(server.statements(), ["SELECT I FROM N", "SELECT I FROM N WHERE I = ?"]);
    drop((first, second));
    let start = Instant::now();
    while server.counters().connections > 0 {
        assert!(start.elapsed() < PATIENCE);
        thread::sleep(Duration::from_millis(5));
    }
    connect(&server);
    assert_eq!((server.counters().logins, server.counters().most_connections), (3, 2));
}
