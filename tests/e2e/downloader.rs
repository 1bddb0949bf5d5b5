//! `erplake download` from the command line alone.

use std::path::Path;

use erplake_model::{Access, Location};
use erplake_store::Store;

use crate::harness::downloader::{ALL_COMPANIES, Downloader};

const T001: &str = "download -ts ECC -t T001 -dd data -dm local";

#[test]
fn a_table_becomes_one_file_under_the_old_name() {
    let it = Downloader::new();
    it.run("download --table_schema ECC --table=T001 --download_dir ~/data --download_mode local").succeeded();
    assert_eq!(it.sizes("home/data"), ["data_ECC_T001_# 5"]);
    assert_eq!(it.files("home/data")[0].rows, ALL_COMPANIES);
}

#[test]
fn every_file_has_the_same_types_and_none_is_empty() {
    let it = Downloader::new();
    it.run(&format!("{T001} -lm records -ln=1")).succeeded();
    let files = it.files("data");
    assert_eq!(files.iter().map(|file| file.rows.join(",")).collect::<Vec<_>>(), ALL_COMPANIES);
    assert!(files.iter().all(|file| file.columns[3..] == ["SINCE string", "CAPITAL decimal128(15, 2)"]));
    assert!(it.server.statements().iter().all(|statement| !statement.contains("OFFSET")));
}

#[test]
fn a_query_or_a_keyless_table_streams_into_several_files() {
    let it = Downloader::new();
    it.site.write("companies.sql", "\u{FEFF}-- Newest first\r\nSELECT BUKRS FROM ECC.T001\r\nORDER BY BUKRS DESC;\r\n");
    it.run("download -q companies.sql -dd data -lm records -ln 2").succeeded();
    assert_eq!(it.sizes("data"), ["data_freestyleSQL_#_# 2", "data_freestyleSQL_#_# 2", "data_freestyleSQL_#_# 1"]);
    assert_eq!(it.files("data")[0].rows, ["0003", "0002"]);

    it.sql("CREATE VIEW ECC.V AS SELECT * FROM ECC.T001");
    it.run("download -ts ECC -t V -dd view -lm B -ln 120").succeeded();
    assert!(it.files("view").len() > 1);
    assert_eq!(it.rows("view"), ALL_COMPANIES);
}

#[test]
fn group_values_that_are_null_or_hold_a_quote_or_a_slash_get_safe_names() {
    let it = Downloader::new();
    it.sql(
        r#"CREATE COLUMN TABLE ECC."/BIC/AZSALES" (ID INTEGER PRIMARY KEY, "/VSO/R_PKGRP" NVARCHAR(9));
        INSERT INTO ECC."/BIC/AZSALES" VALUES (1, NULL); INSERT INTO ECC."/BIC/AZSALES" VALUES (2, 'O''Neil');
        INSERT INTO ECC."/BIC/AZSALES" VALUES (3, '../up'); INSERT INTO ECC."/BIC/AZSALES" VALUES (4, '')"#,
    );
    let names = ["", ".._slash_up", "None", "O_x27_Neil"]
        .map(|value| format!("data_ECC__slash_BIC_slash_AZSALES__slash_VSO_slash_R_PKGRP-{value}_# 1"));
    let table = "-ts ECC -t /BIC/AZSALES -g /VSO/R_PKGRP";
    it.run(&format!("download {table} -dd direct")).succeeded();
    it.run(&format!("configure {table} -dd configured -cd configs")).succeeded();
    it.run("download -cd configs").succeeded();
    for folder in ["direct", "configured"] {
        assert_eq!(it.sizes(folder), [1, 2, 3, 0].map(|index| names[index].clone()));
        assert_eq!(it.rows(folder), ["1|NULL", "2|O'Neil", "3|../up", "4|"]);
    }
}

#[test]
fn null_rules_come_inline_with_either_quotes_or_from_a_file_and_are_reported() {
    let it = Downloader::new();
    let json = r#"[{"field": "SINCE", "null_const": "19000101", "nulls": ["^0*$"], "not_nulls": ["^(?!9)\\d{8}$"]}]"#;
    it.site.write("rules.json", json);
    for rules in [json, &json.replace('"', "'").replace("\\\\", "\\"), "rules.json"] {
        let run = it.run_with(&format!("{T001} -nt"), &[rules]);
        assert!(run.succeeded().stdout.contains("column SINCE: 3 values replaced"), "{run}");
        let since: Vec<_> = it.rows("data").iter().map(|row| row.split('|').nth(3).unwrap().to_owned()).collect();
        assert_eq!(since, ["20240131", "19000101", "19000101", "NULL", "19000101"]);
    }
}

#[test]
fn a_rerun_replaces_its_own_files_and_no_others() {
    let it = Downloader::new();
    it.sql("CREATE VIEW ECC.T001_X AS SELECT 'view' AS A FROM DUMMY");
    it.run("download -ts ECC -t T001_X -dd data").succeeded();
    for _ in 0..2 {
        it.run_with("download -dd data -q", &["SELECT 'one' AS A FROM DUMMY"]).succeeded();
        it.run_with("download -dd data -q", &["SELECT 'two' AS A FROM DUMMY"]).succeeded();
        it.run(&format!("{T001} -g LAND1 -lm records -ln 2")).succeeded();
    }
    it.sql("DELETE FROM ECC.T001 WHERE MANDT = '100'");
    it.run(T001).succeeded();
    assert_eq!(it.rows("data"), [&ALL_COMPANIES[..3], &["one", "two", "view"]].concat());

    let pythons = "data/data_ECC_T001_20230101000000000000.parquet.snappy";
    it.site.write(pythons, "written by something else");
    it.run(T001).warned(&["1 of the files", "not erplake's"]);
    assert!(it.site.path(pythons).exists());
}

#[test]
fn an_empty_table_gives_one_file_with_its_columns() {
    let it = Downloader::new();
    it.sql("DELETE FROM ECC.T001");
    it.run(&format!("{T001} -lm MB -ln 1")).succeeded();
    assert_eq!((it.sizes("data"), it.files("data")[0].columns.len()), (vec!["data_ECC_T001_# 0".to_owned()], 5));
}

#[test]
fn many_chunks_on_several_connections_equal_the_source() {
    let it = Downloader::new();
    it.sql(
        "CREATE COLUMN TABLE ECC.N (ID INTEGER PRIMARY KEY);
        INSERT INTO ECC.N SELECT GENERATED_PERIOD_START FROM SERIES_GENERATE_INTEGER(1, 0, 1000)",
    );
    it.run("download -ts ECC -t N -dd data -lm records -ln 70 --workers 3").succeeded();
    let rows: Vec<_> = it.files("data").into_iter().flat_map(|file| file.rows).collect();
    assert_eq!(rows, (0..1000).map(|id| id.to_string()).collect::<Vec<_>>());
    assert!((2..=3).contains(&it.server.counters().logins));
}

#[test]
fn a_bucket_gets_the_same_files_and_no_duplicates() {
    let endpoint = std::env::var("AWS_ENDPOINT_URL").unwrap_or_default();
    assert!(endpoint.starts_with("http://127.0.0.1:"), "this test needs the stand-in for S3: run it with scripts/test");
    let it = Downloader::new();
    let url = format!("s3://erplake-test/downloads{}", it.site.path("").file_name().unwrap().to_str().unwrap());
    for _ in 0..2 {
        it.run(&format!("download -ts ECC -t T001 -g MANDT -dm S3 -dd {url}/")).succeeded();
    }
    let store = Store::open(&Location::parse(&url, Path::new("/")).unwrap(), &Access::default()).unwrap();
    for object in store.list("").unwrap() {
        it.site.write(&format!("data/{}", object.path), store.get(&object.path).unwrap().unwrap());
    }
    assert_eq!(it.sizes("data"), ["data_ECC_T001_MANDT-000_# 3", "data_ECC_T001_MANDT-100_# 2"]);
}
