//! Headers, deletes and history of bc2adls.

use crate::rig::{BC_SYSTEM_HEADER, BC_SYSTEM_VALUES, Rig, bc_file};

const FILE: &str = "deltas/Item/a.csv";

fn with_columns(header: &str, values: &str) -> String {
    format!("{header},{BC_SYSTEM_HEADER}{values},{BC_SYSTEM_VALUES}")
}

#[test]
fn a_row_without_a_creation_time_is_a_delete() {
    let mut rig = Rig::bc("");
    rig.write(FILE, format!("\u{feff}{}\n\"\",2,,\"{{A}}\"\n", bc_file(&["a"])));
    assert_eq!(rig.sync().rows(&["systemid_2000000000", "timestamp_0"]), ["{A}|1", "-{A}|2"]);
}

#[test]
fn columns_match_by_number_and_duplicates_by_occurrence() {
    let mut rig = Rig::bc("");
    rig.declare(&[("Name-1", "String"), ("No", "Int32"), ("No", "Time")]);
    rig.write(FILE, with_columns("No,No,Bezeichnung-1", "7,,\"a\""));
    assert_eq!(rig.sync().rows(&["name_1", "no", "no_2"]), ["a|7|null"]);
}

#[test]
fn an_undeclared_column_is_kept_only_from_a_file_older_than_the_schema() {
    let mut rig = Rig::bc("");
    rig.write(FILE, with_columns("Name-1,Gone-2", "\"a\",007"));
    assert_eq!(rig.sync().refusal(), "a.csv, column Gone-2: the schema file has no such column");
    rig.declare(&[("Name-1", "String")]);
    assert_eq!(rig.sync().rows(&["gone_2"]), ["007"]);
}

#[test]
fn a_refused_file_leaves_no_column_behind() {
    let mut rig = Rig::bc("");
    rig.write(FILE, with_columns("Name-1,Gone-2", "\"a\""));
    rig.write("deltas/Item/b.csv", bc_file(&["b"]));
    rig.declare(&[("Name-1", "String")]);
    let synced = rig.sync();
    assert!(!synced.has_column("gone_2"));
    assert_eq!(synced.rows(&["name_1"]), ["b"]);
}

#[test]
fn a_refusal_names_its_cause() {
    let good = bc_file(&["a"]);
    let utf16: Vec<u8> = good.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (content, expected) in [
        (utf16, "a.csv: the file is in UTF-16, not UTF-8"),
        (good.replace(',', ";").into(), "a.csv, line 1: the separators are semicolons, not commas"),
        (good.replace("timestamp-0", "x").into(), "a.csv: system columns are missing: timestamp-0"),
        (good.replace("Name-1", "Nom").into(), "a.csv, column Nom: the schema file has no such column, and it may"),
        (good.replace("{A}", "").into(), "a.csv, line 2, column systemId-2000000000: the value is missing"),
        (good[..good.len() - 4].into(), "a.csv, line 2: the row is cut off"),
        (format!("{good}\"b\"").into(), "a.csv, line 3: the row is cut off"),
        (bc_file(&[&"a".repeat((16 << 20) + 1)]).into(), "a.csv, line 2, column Name-1: the field is over the size"),
    ] {
        let mut rig = Rig::bc("");
        rig.write(FILE, content);
        let refusal = rig.sync().refusal();
        assert!(refusal.starts_with(expected), "{refusal}");
    }
}

#[test]
fn history_is_imported_until_that_has_succeeded_and_is_never_deleted() {
    let mut rig = Rig::bc("delete_deltas = true\ndelete_after = \"0s\"");
    rig.write("data/Item/_SUCCESS", "");
    rig.write("data/Item/part-0.csv", bc_file(&["bad"]));
    rig.write(FILE, bc_file(&["delta"]));
    assert_eq!(rig.sync().rows(&["name_1"]), ["delta"]);
    rig.write("data/Item/part-0.csv", bc_file(&["history"]));
    assert_eq!(rig.sync().rows(&["name_1", "_delivery"]), ["history|0"]);
    rig.write("data/Item/part-1.csv", bc_file(&["later"]));
    assert!(rig.sync().is_idle && rig.path("data/Item/part-0.csv").exists());
}
