//! Config files: what `erplake configure` writes, and what `erplake download` makes of them and of Python's.

use serde_json::json;

use crate::harness::downloader::{ALL_COMPANIES, Downloader, unstamped};

const CONFIGURE: &str = "configure -cd configs -ts ECC -t T001 -dd data -dm local";
const DOWNLOAD: &str = "download -cd configs";

#[test]
fn a_config_file_has_the_old_name_keys_and_order() {
    let it = Downloader::new();
    let rules = r#"[{"field": "SINCE", "null_const": "19000101", "nulls": ["^0*$"]}]"#;
    it.run_with(&format!("{CONFIGURE} -g MANDT LAND1 -lm records -ln 2 -nt"), &[rules]).succeeded();
    let names = ["000_LAND1-DE", "000_LAND1-US", "100_LAND1-DE", "100_LAND1-None"];
    assert_eq!(it.site.files("configs"), names.map(|name| format!("config_ECC_T001_MANDT-{name}.json")));

    let path = "configs/config_ECC_T001_MANDT-100_LAND1-None.json";
    let text = it.site.text(path);
    let keys = "table_schema table rec_size fields MANDT BUKRS LAND1 download_dir download_mode grouping checksum";
    assert!(keys.split(' ').map(|key| text.find(&format!("\"{key}\":")).expect(key)).is_sorted());
    let job = &it.config(path)[0];
    assert_eq!(job["fields"]["BUKRS"], json!({"key": "X", "type": "NVARCHAR", "length": 4, "scale": null}));
    assert_eq!(job["fields"]["CAPITAL"], json!({"key": "", "type": "DECIMAL", "length": 15, "scale": 2}));
    assert_eq!(job["fields"]["SINCE"]["nulls"], json!(["^0*$"]));
    assert_eq!(job["grouping"], json!([{"field": "MANDT", "value": "100"}, {"field": "LAND1", "value": null}]));

    assert_eq!(it.run(DOWNLOAD).succeeded().stderr, "");
    assert_eq!(it.files("data").iter().map(|file| file.rows.len()).collect::<Vec<_>>(), [2, 1, 1, 1]);
}

#[test]
fn a_file_in_pythons_form_picks_columns_and_beats_the_flags() {
    let it = Downloader::new();
    let field = |key| json!({"key": key, "type": "NVARCHAR", "length": 9, "scale": null});
    let config = format!(
        r#"[{{"query": "SELECT 'first' AS A FROM DUMMY", "download_dir": "queried"}},
        {{"table_schema": "ECC", "table": "T001", "rec_size": 1, "fields": {{"LAND1": {}, "BUKRS": {{}}}},
        "download_dir": "data", "download_mode": "local", "grouping": [{{"field": "MANDT", "value": "100"}}]}}]"#,
        field("X")
    );
    it.site.write("old.json", config);
    it.run("download -cd old.json -ts X -t Y -dd elsewhere -lm records -ln 9").warned(&["download_dir", "old.json"]);
    assert_eq!(it.rows("queried"), ["first"]);
    assert_eq!(it.sizes("data"), ["data_ECC_T001_MANDT-100_# 1"; 2]);
    assert_eq!(it.rows("data"), ["DE|0001", "NULL|0002"]);
}

#[test]
fn flags_fill_what_a_file_leaves_open() {
    let it = Downloader::new();
    it.run("configure -cd configs -ts ECC -t T001").succeeded();
    it.run(DOWNLOAD).was_called_wrongly(&["config_ECC_T001.json", "download_dir"]);
    it.run(&format!("{DOWNLOAD} -dd data -g MANDT")).succeeded();
    assert_eq!(it.sizes("data"), ["data_ECC_T001_MANDT-000_# 3", "data_ECC_T001_MANDT-100_# 2"]);
}

#[test]
fn groups_of_any_type_survive_their_config_files() {
    let it = Downloader::new();
    it.sql(
        "CREATE COLUMN TABLE ECC.G (N INTEGER, A DECIMAL(5,2), D DATE, B VARBINARY(2), L NVARCHAR(1));
        INSERT INTO ECC.G VALUES (1, 1.5, '2024-01-31', X'0A', 'a');
        INSERT INTO ECC.G VALUES (1, 1.5, '2024-01-31', X'0A', 'A');
        INSERT INTO ECC.G VALUES (2, 0, '', NULL, 'b'); INSERT INTO ECC.G VALUES (2, 0, NULL, NULL, 'b')",
    );
    it.run("configure -cd configs -ts ECC -t G -dd data -g N A D B L").succeeded();
    let shared = it.config("configs/config_ECC_G_N-1_A-1.50_D-2024-01-31_B-0A_L-A.json");
    assert_eq!((&shared[0]["grouping"][0]["value"], &shared[1]["grouping"][4]["value"]), (&json!(1), &json!("a")));
    assert_eq!(it.run(DOWNLOAD).succeeded().stderr, "");
    assert_eq!(it.files("data").iter().map(|file| file.rows.len()).collect::<Vec<_>>(), [1; 4]);
}

#[test]
fn a_query_that_is_configured_twice_is_downloaded_once() {
    let it = Downloader::new();
    for _ in 0..2 {
        it.run_with("configure -cd configs -dd data -q", &["SELECT * FROM ECC.T001"]).succeeded();
    }
    assert_eq!(unstamped(it.site.files("configs")[0].trim_end_matches(".json")), "config_freestyleSQL_#");
    it.run(DOWNLOAD).warned(&["passed over"]);
    assert_eq!(it.rows("data"), ALL_COMPANIES);
}

#[test]
fn download_says_how_the_source_has_changed_since_configure() {
    let it = Downloader::new();
    let swap = "UPDATE ECC.T001 SET CAPITAL = -CAPITAL WHERE BUKRS = '0001'";
    for (change, fact) in [
        (swap, "as many rows, but with other values"),
        ("UPDATE ECC.T001 SET SINCE = '' WHERE SINCE IS NULL", "other values"),
        ("DELETE FROM ECC.T001 WHERE MANDT = '100'", "had 5 rows, and has 3"),
        ("ALTER TABLE ECC.T001 ADD (MORE INTEGER)", "columns were added"),
    ] {
        it.run(CONFIGURE).succeeded();
        assert_eq!(it.run(&format!("{DOWNLOAD} -lm records -ln 2")).succeeded().stderr, "");
        it.sql(change);
        it.run(DOWNLOAD).warned(&["changed since configure", fact]);
    }
    it.run(&format!("{CONFIGURE} --no_checksum")).succeeded();
    it.site.replace("configs/config_ECC_T001.json", "\"length\": 15", "\"length\": 13");
    it.run(DOWNLOAD).warned(&["CAPITAL was DECIMAL(13,2), and is DECIMAL(15,2)"]);
}

#[test]
fn an_edited_config_is_not_taken_for_a_changed_source() {
    let it = Downloader::new();
    it.run(CONFIGURE).succeeded();
    it.site.replace("configs/config_ECC_T001.json", "\"table\":", "\"filter\": \"MANDT = '000'\", \"table\":");
    it.run(DOWNLOAD).warned(&["other settings"]).without_showing("has changed");
    assert_eq!(it.rows("data"), ALL_COMPANIES[..3]);
}

#[test]
fn a_group_that_appears_later_is_downloaded_unless_files_were_left_out() {
    let it = Downloader::new();
    it.run(&format!("{CONFIGURE} -g MANDT")).succeeded();
    it.sql("INSERT INTO ECC.T001 VALUES ('200', '0001', 'FR', '', 1)");
    it.run(DOWNLOAD).warned(&["changed since configure", "1 of its groups"]);
    assert_eq!(it.sizes("data")[2], "data_ECC_T001_MANDT-200_# 1");

    it.site.remove("configs/config_ECC_T001_MANDT-100.json");
    it.site.remove("data");
    it.run(DOWNLOAD).warned(&["2 of its groups", "not downloaded"]);
    assert_eq!(it.rows("data"), ALL_COMPANIES[..3]);
}

#[test]
fn the_files_of_a_later_group_go_when_the_group_does() {
    let it = Downloader::new();
    it.run(&format!("{CONFIGURE} -g MANDT")).succeeded();
    it.sql("UPDATE ECC.T001 SET MANDT = '200' WHERE MANDT = '100'");
    it.run(DOWNLOAD).succeeded();
    it.sql("UPDATE ECC.T001 SET MANDT = '100' WHERE MANDT = '200'");
    it.run(DOWNLOAD).succeeded();
    assert_eq!(it.rows("data"), ALL_COMPANIES);
}

#[test]
fn runs_that_cover_all_groups_replace_each_other_however_they_are_grouped() {
    let it = Downloader::new();
    it.run(&format!("{CONFIGURE} -g MANDT")).succeeded();
    for flags in ["", "-g MANDT", "-g LAND1"] {
        for words in [DOWNLOAD, &format!("download -ts ECC -t T001 -dd data {flags}")] {
            it.run(words.trim()).succeeded();
            assert_eq!(it.rows("data"), ALL_COMPANIES);
        }
    }
}

#[test]
fn one_group_replaces_files_of_its_own_and_fails_where_they_hold_others_too() {
    let it = Downloader::new();
    let one = "download -cd configs/config_ECC_T001_MANDT-100.json";
    it.run(&format!("{CONFIGURE} -g MANDT")).succeeded();
    it.run("download -ts ECC -t T001 -dd data -g MANDT LAND1").succeeded();
    it.run(one).succeeded();
    assert_eq!(it.rows("data"), ALL_COMPANIES);

    it.run("download -ts ECC -t T001 -dd data").succeeded();
    let before = it.site.files("data");
    it.run(one).failed(&["twice", "other groups"]);
    it.site.replace("configs/config_ECC_T001_MANDT-000.json", "\"CAPITAL\"", "\"GONE\"");
    it.run(DOWNLOAD).failed(&["GONE", "other groups"]);
    assert_eq!(it.site.files("data"), before);
}

#[test]
fn a_job_replaces_its_files_after_an_edit_but_never_another_jobs() {
    let it = Downloader::new();
    let job =
        |column: &str| json!({"table_schema": "ECC", "table": "T001", "download_dir": "data", "fields": {column: {}}});
    it.site.write("configs/a.json", job("BUKRS").to_string());
    it.site.write("configs/b.json", job("LAND1").to_string());
    it.run(DOWNLOAD).was_called_wrongly(&["a.json", "b.json", "same folder"]);

    it.run("download -cd configs/b.json").succeeded();
    let before = it.site.files("data");
    it.run("download -cd configs/a.json").failed(&["another job"]);
    assert_eq!(it.site.files("data"), before);

    it.site.write("configs/b.json", job("MANDT").to_string());
    it.site.write("moved.json", job("MANDT").to_string());
    for config in ["configs/b.json", "moved.json"] {
        it.run(&format!("download -cd {config}")).succeeded();
        assert_eq!(it.rows("data"), ["000", "000", "000", "100", "100"]);
    }
}

#[test]
fn a_replacement_without_patterns_warns() {
    let it = Downloader::new();
    it.site.write("a.json", r#"{"fields": {"SINCE": {"null_const": "19000101"}}}"#);
    it.run("download -cd a.json -ts ECC -t T001 -dd data").warned(&["SINCE", "no effect"]);
}

#[test]
fn more_groups_than_are_planned_at_once_replace_a_whole_download_together() {
    let it = Downloader::new();
    it.sql(
        "CREATE COLUMN TABLE ECC.N (ID INTEGER PRIMARY KEY);
        INSERT INTO ECC.N SELECT GENERATED_PERIOD_START FROM SERIES_GENERATE_INTEGER(1, 0, 70)",
    );
    it.run("download -ts ECC -t N -dd data").succeeded();
    it.run("configure -cd configs -ts ECC -t N -dd data -g ID").succeeded();
    it.run(DOWNLOAD).succeeded();
    assert_eq!((it.site.files("data").len(), it.rows("data").len()), (70, 70));
}
