//! The benchmark tables give the same answers by their shortcuts as through SQLite.

use hana_test_server::{Benchmark, Options, Server};

use crate::support::{connect, query, server_with, table};

fn benchmark(benchmark: Benchmark, rows: u64, data_format: u8) -> Server {
    let server = server_with(Options { data_format, ..Options::default() }, "");
    server.add_benchmark(benchmark, rows).unwrap();
    server
}

fn borders(source: &str, step: u64) -> String {
    format!(
        r##"SELECT "ID", "#row" FROM (SELECT "ID", ROW_NUMBER() OVER (ORDER BY "ID") AS "#row" FROM {source})
            WHERE "#row" > 1 AND MOD("#row" - 1, {step}) = 0 ORDER BY "#row""##
    )
}

#[test]
fn encoded_rows_equal_those_that_sqlite_gives() {
    for (shape, name, columns) in [(Benchmark::Narrow, "BENCH.NARROW", 30), (Benchmark::Wide, "BENCH.WIDE", 330)] {
        for data_format in [4, 8] {
            let server = benchmark(shape, 80, data_format);
            let connection = connect(&server);
            let encoded = connection.query(format!("SELECT * FROM {name}")).unwrap();
            assert_eq!(encoded.metadata().len(), columns);
            assert!(table(encoded) == query(&connection, &format!("SELECT * FROM (SELECT * FROM {name})")));
        }
    }
}

#[test]
fn shortcuts_agree_with_a_stored_table() {
    let server = benchmark(Benchmark::Narrow, 50, 8);
    server
        .execute("CREATE TABLE N (ID BIGINT, WAERS NVARCHAR(3)); INSERT INTO N SELECT ID, WAERS FROM BENCH.NARROW")
        .unwrap();
    let connection = connect(&server);
    let filters = ["1 = 1", "1 = 0", "ID > 7 AND ID <= 31", "ID = 99", "ID < 9 OR ID > 44", "ID >= 5 AND WAERS < 'M'"];
    for filter in filters {
        let [shortened, stored] = ["BENCH.NARROW", "N"].map(|name| {
            let source = format!("{name} WHERE {filter}");
            let queries =
                [format!("SELECT COUNT(*) FROM {source}"), format!("SELECT ID FROM {source} ORDER BY ID DESC")];
            queries
                .into_iter()
                .chain([1, 7].map(|step| borders(&source, step)))
                .map(|sql| query(&connection, &sql))
                .collect::<Vec<_>>()
        });
        assert_eq!(shortened, stored, "{filter}");
    }
}

#[test]
fn a_billion_rows_are_counted_planned_and_read_without_a_scan() {
    let server = benchmark(Benchmark::Narrow, 1_000_000_000, 8);
    let connection = connect(&server);
    assert_eq!(query(&connection, "SELECT COUNT(*) FROM BENCH.NARROW"), "1000000000");
    assert_eq!(query(&connection, "SELECT RECORD_COUNT FROM SYS.M_TABLES"), "1000000000");
    assert_eq!(query(&connection, &borders("BENCH.NARROW", 400_000_000)), "400000001 400000001 | 800000001 800000001");

    let range = "SELECT * FROM BENCH.NARROW WHERE ID >= ? AND ID < ? ORDER BY ID";
    let mut rows =
        connection.prepare_and_execute(range, &(400_000_001, 800_000_001)).unwrap().into_result_set().unwrap();
    assert_eq!(rows.next().unwrap().unwrap()[0].to_string(), "400000001");
    assert_eq!(connection.query("SELECT * FROM BENCH.NARROW LIMIT 40").unwrap().count(), 40);
}

#[test]
fn a_narrow_row_takes_about_220_bytes() {
    let server = benchmark(Benchmark::Narrow, 2000, 8);
    assert_eq!(connect(&server).query("SELECT * FROM BENCH.NARROW").unwrap().count(), 2000);
    let bytes = server.counters().bytes_sent / 2000;
    assert!((205..235).contains(&bytes), "{bytes}");
}
