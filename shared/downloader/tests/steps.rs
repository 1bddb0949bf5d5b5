//! A download in separate steps, as workers that share only storage run it.
#![cfg(test)]

use chrono::DateTime;
use erplake_downloader::{Attempt, Download, Ending, Job, Receipt, Report, Stamp};
use erplake_hana::{Chunk, Connection, Login};
use erplake_model::{ErrorKind, Result};
use erplake_store::Store;
use hana_test_server::{Options, Server};

struct Rig {
    server: Server,
    connection: Connection,
    target: Store,
}

impl Rig {
    fn new() -> Self {
        let server = Server::start(Options::default()).unwrap();
        let table = "CREATE SCHEMA S; CREATE COLUMN TABLE S.T (ID INTEGER PRIMARY KEY, A NVARCHAR(2));
            INSERT INTO S.T SELECT GENERATED_PERIOD_START, 'ab' FROM SERIES_GENERATE_INTEGER(10, 0, 40)";
        server.execute(table).unwrap();
        let settings = [
            ("host", server.host().to_owned()),
            ("port", server.port().to_string()),
            ("user", server.user().to_owned()),
            ("password", server.password()),
        ];
        let login = Login::from_settings(&settings.map(|(name, value)| (name.to_owned(), value)).into()).unwrap();
        Self { server, connection: Connection::open(&login).unwrap(), target: Store::in_memory() }
    }

    fn plan(&mut self, second: i64) -> (Download, Vec<Chunk>) {
        let config = br#"[{"table_schema": "S", "table": "T", "rec_size": 2,
            "fields": {"ID": {}, "A": {"not_nulls": ["a", "b"]}}}]"#;
        let stamp = Stamp::new(DateTime::from_timestamp(second, 0).unwrap(), 0, 1);
        let plan = Download::plan(&mut self.connection, &Job::parse(config).unwrap()[0], stamp).unwrap();
        serde_json::from_value(serde_json::to_value(plan).unwrap()).unwrap()
    }

    fn write(&mut self, (download, chunks): &(Download, Vec<Chunk>)) -> Vec<Receipt> {
        let write = |(chunk, range)| {
            let attempt = Attempt { chunk, number: 0 };
            download.write(&mut self.connection, &self.target, (attempt, range), 1 << 20, &|_| Ok(())).unwrap()
        };
        chunks.iter().enumerate().rev().map(write).collect()
    }

    fn finish(&self, download: &Download, receipts: &[Receipt]) -> Result<Report> {
        Ending::finish(vec![download.end("job", &self.target, Ok(receipts.to_vec()))], 1).remove(0).1
    }

    /// The second and the microseconds in each file's name.
    fn stamps(&self) -> Vec<u32> {
        let stamp = |name: &str| name.strip_prefix("data_S_T_197001010000")?.split('.').next()?.parse().ok();
        self.target.list("").unwrap().iter().map(|file| stamp(&file.path).unwrap()).collect()
    }
}

#[test]
fn a_chunk_that_is_written_again_leaves_only_the_files_of_its_receipt() {
    let mut rig = Rig::new();
    let plan = rig.plan(0);
    rig.server.execute("INSERT INTO S.T VALUES (5, 'ab')").unwrap();
    rig.write(&plan);
    assert_eq!(rig.stamps(), [0, 1, 2 * Attempt::MOST as u32]);

    rig.server.execute("DELETE FROM S.T WHERE ID = 5").unwrap();
    let receipts = rig.write(&plan);
    for _ in 0..2 {
        assert_eq!((rig.finish(&plan.0, &receipts).unwrap().rows, rig.stamps()), (4, vec![0, 1]));
    }
}

#[test]
fn a_late_finish_keeps_the_files_of_a_newer_run() {
    let mut rig = Rig::new();
    let (older, newer) = (rig.plan(0), rig.plan(1));
    let receipts = [&older, &newer].map(|plan| rig.write(plan));
    assert_eq!(rig.finish(&older.0, &receipts[0]).unwrap().replaced, 0);
    assert_eq!(rig.finish(&newer.0, &receipts[1]).unwrap().replaced, 2);
    assert_eq!(rig.stamps(), [1_000_000, 1_000_001]);
}

#[test]
fn a_column_that_is_wiped_after_the_plan_takes_the_run_back() {
    let mut rig = Rig::new();
    let plan = rig.plan(0);
    rig.server.execute("UPDATE S.T SET A = 'a'").unwrap();
    let receipts = rig.write(&plan);
    assert_eq!(rig.finish(&plan.0, &receipts).unwrap_err().kind(), ErrorKind::Stopped);
    assert!(rig.stamps().is_empty());
}
