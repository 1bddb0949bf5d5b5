//! `erplake download` when HANA, the network or the call is at fault.

use std::time::Duration;

use hana_test_server::Fault;

use crate::harness::Run;
use crate::harness::downloader::{ALL_COMPANIES, Downloader};

const NUMBERS: &str = "download -ts ECC -t N -dd data -lm records -ln 100 --workers 2";
const READ: &str = "\"NOTE\" FROM \"ECC\".\"N\" WHERE \"ID\"";

fn with_numbers() -> Downloader {
    let it = Downloader::new();
    it.sql(
        "CREATE COLUMN TABLE ECC.N (ID INTEGER PRIMARY KEY, NOTE DATE);
        INSERT INTO ECC.N SELECT GENERATED_PERIOD_START, NULL FROM SERIES_GENERATE_INTEGER(1, 0, 500)",
    );
    it
}

#[test]
fn a_connection_that_is_cut_in_mid_fetch_costs_no_row() {
    let it = with_numbers();
    it.server.inject(Fault::Cut { matching: READ.into(), nth: 2 });
    it.run(NUMBERS).succeeded();
    assert_eq!(it.sizes("data"), ["data_ECC_N_# 100"; 5]);
}

#[test]
fn a_failed_download_leaves_the_last_one_as_it_was() {
    let it = with_numbers();
    it.run(NUMBERS).succeeded();
    let before = it.site.files("data");
    it.sql("UPDATE ECC.N SET NOTE = '1500-02-29' WHERE ID = 450");
    it.run(NUMBERS).failed(&["ECC.N", "column NOTE", "Julian"]).without_showing("1500").marked_as_failed("ECC.N");
    assert_eq!(it.site.files("data"), before);
}

#[test]
fn the_run_after_a_killed_one_leaves_each_row_once() {
    let it = with_numbers();
    it.server.inject(Fault::Stall { matching: READ.into(), nth: 4 });
    let mut killed = it.command(NUMBERS, &[]).spawn().unwrap();
    assert!(it.server.wait_for_stall(Duration::from_secs(60)));
    killed.kill().and_then(|()| killed.wait()).unwrap();
    it.server.release();
    // Hidden files go only when they are old enough to be nobody's.
    it.site.files("data").iter().for_each(|file| it.site.set_modified(&format!("data/{file}"), 0));
    it.run(NUMBERS).succeeded();
    assert_eq!(it.sizes("data"), ["data_ECC_N_# 100"; 5]);
}

#[test]
fn a_wrong_password_is_tried_once() {
    let it = with_numbers();
    let run = Run::of(it.command(NUMBERS, &[]).env("SAP_HANA_PASSWORD", "Hush1234").spawn().unwrap());
    run.failed(&["password is wrong"]).without_showing("Hush");
    assert_eq!(it.server.counters().failed_logins, 1);
}

#[test]
fn one_failed_job_holds_up_no_other() {
    let it = Downloader::new();
    it.site.write("configs/a.json", r#"[{"table": "GONE"}]"#);
    it.site.write("configs/b.json", r#"[{"table": "T001"}]"#);
    it.site.write("configs/notes.txt", "not a config");
    it.run("download -cd configs -ts ECC -dd data").failed(&["a.json", "ECC.GONE", "259"]).marked_as_failed("a.json");
    assert_eq!(it.rows("data"), ALL_COMPANIES);
}

#[test]
fn rules_that_would_wipe_a_column_write_nothing_until_match_is_given() {
    let it = Downloader::new();
    let rules = r#"[{"field": "SINCE", "null_const": "19000101", "not_nulls": ["^2\\d{7}$", "^0*$"]}]"#;
    it.run_with("configure -cd configs -ts ECC -t T001 -dd data -nt", &[rules])
        .warned(&["download will stop", "match"]);
    it.run("download -cd configs").failed(&["column SINCE", "set match"]);
    assert!(it.site.files("data").is_empty());
    it.run("download -cd configs --match any").succeeded();

    it.site.replace("configs/config_ECC_T001.json", "\"not_nulls\"", "\"match\": \"any\", \"not_nulls\"");
    let run = it.run("download -cd configs");
    assert!(run.succeeded().stdout.contains("column SINCE: 1 value replaced"), "{run}");
}

#[test]
fn a_wrong_call_is_named_before_hana_is_asked() {
    let it = Downloader::new();
    for (words, facts) in [
        ("download -t T001 -dd data", &["table_schema"][..]),
        ("download -ts ECC -t T001", &["download_dir"]),
        ("download -ts ECC -t T001 -dd data -lm MB", &["limit_num"]),
        ("download -ts ECC -t T001 -dd data -lm records -ln 0", &["limit_num"]),
        ("download -ts ECC -t T001 -dd bucket/path -dm GCS", &["download_dir", "gs"]),
        ("download -ts ECC -t T001 -dd data -nt gone.json", &["gone.json"]),
        ("download -ts ECC -t T001 -dd data -nt [{'field':'A','null':[]}]", &["null_treatment", "nulls"]),
        ("download -ts ECC -t T001 -dd data -nt [{'field':'A','nulls':['(']}]", &["column A", "regular expression"]),
        ("download -q gone.sql -dd data", &["gone.sql"]),
        ("download -cd gone", &["gone"]),
        ("configure -ts ECC -t T001", &["config_dir"]),
    ] {
        it.run(words).was_called_wrongly(facts);
    }
    for (config, facts) in [
        ("[\n{\"tabel\": \"T\"}]", &["bad.json", "line 2", "tabel"][..]),
        ("[{\"rec_size\": -1}]", &["bad.json", "line 1"]),
        ("[{\"table\": \"T\"", &["bad.json", "line 1"]),
        ("[{\"table\": \"T\",\n\"rec_size\": \"10\"}]", &["line 2", "rec_size", "without quotes"]),
        ("[]", &["bad.json", "no job"]),
        ("[\0]\0", &["bad.json", "UTF-8"]),
    ] {
        it.site.write("bad.json", config);
        it.run("download -cd bad.json -dd data").was_called_wrongly(facts);
    }
    let unset = it.command("download -ts ECC -t T001 -dd data", &[]).env_remove("SAP_HANA_PORT").spawn().unwrap();
    Run::of(unset).was_called_wrongly(&["SAP_HANA_PORT"]);
    assert_eq!(it.server.counters().logins, 0);
}
