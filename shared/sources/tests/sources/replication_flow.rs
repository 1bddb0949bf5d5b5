//! First loads, restarts, operations and the text formats of replication flows.

use std::fs;

use crate::rig::Rig;

const LOAD: &str = "Item/initial/part-1.csv";
const MARKER: &str = "Item/initial/_SUCCESS";
const DELTA: &str = "Item/delta/20250309/part-1.csv";
const BY_EPOCH: &[&str] = &["id", "_epoch"];

pub(crate) fn flow(settings: &str) -> Rig {
    Rig::new("sap-replication-flow", &format!("[sources.erp.entities.Item]\nkey = [\"id\"]\n{settings}"))
}

fn part(rows: &str) -> String {
    format!("ID,__operation_type,__sequence_number\n{rows}\n")
}

fn loaded() -> Rig {
    let mut rig = flow("");
    rig.write(LOAD, part("old,L,"));
    rig.write(MARKER, "");
    rig.write(DELTA, part("changed,U,0"));
    assert_eq!(rig.sync().rows(&["id", "_sequence"]), ["old|null", "changed|0"]);
    rig
}

#[test]
fn each_operation_has_its_effect() {
    let rows = part("l,L,9\ni,I,1\nu,U,2\na,A,3\nx,X,4\nd,D,5\nb,B,6\nm,M,7");
    let mut expected = vec!["l|null", "i|1", "u|2", "a|3", "-x|4", "-d|5", "-b|6", "-m|7"];
    for settings in ["archived = \"delete\"", ""] {
        let mut rig = flow(settings);
        rig.write(DELTA, &rows);
        assert_eq!(rig.sync().rows(&["id", "_sequence"]), expected);
        expected.pop();
    }
    let mut rig = flow("");
    rig.write(DELTA, part("a,Q,1"));
    assert!(rig.sync().refusal().starts_with("part-1.csv, line 2, column __operation_type"));
}

#[test]
fn a_first_load_appears_at_once_and_holds_its_deltas_until_then() {
    let mut rig = flow("");
    rig.write(LOAD, part("a,L,"));
    rig.write("Item/initial/part-2.csv", part("b,L"));
    rig.write(DELTA, part("c,U,0"));
    assert!(rig.sync().intake.waiting.unwrap().contains("_SUCCESS"));
    rig.write(MARKER, "");
    let synced = rig.sync();
    assert!(synced.changes.is_empty() && synced.intake.schema.is_none() && synced.intake.refused.len() == 1);
    rig.write("Item/initial/part-2.csv", part("b,L,"));
    assert_eq!(rig.sync().rows(&["id"]), ["a", "c", "b"]);
}

#[test]
fn a_new_marker_or_a_late_part_is_no_restart() {
    let mut rig = loaded();
    rig.write(MARKER, "");
    assert!(rig.sync().changes.is_empty());
    rig.write("Item/initial/part-2.csv", part("late,L,"));
    let synced = rig.sync();
    assert_eq!((synced.rows(BY_EPOCH), synced.intake.scopes.len()), (vec!["late|0".into()], 0));
    assert!(rig.sync().is_idle);
}

#[test]
fn a_restart_replaces_the_table_once_all_of_it_can_be_read() {
    let mut rig = loaded();
    fs::remove_dir_all(rig.path("Item")).unwrap();
    rig.write("Item/delta/part-2.csv", part("early,U,0"));
    assert_eq!(rig.sync().rows(BY_EPOCH), ["early|0"]);
    rig.write("Item/initial/part-2.csv", part("new,L"));
    rig.write(MARKER, "");
    let held = rig.sync();
    assert!(held.changes.is_empty() && held.intake.scopes.is_empty());
    rig.write("Item/initial/part-2.csv", part("new,L,"));
    let synced = rig.sync();
    assert_eq!((synced.rows(BY_EPOCH), synced.intake.scopes.len()), (vec!["early|1".into(), "new|1".into()], 1));
    assert!(rig.sync().is_idle);
}

#[test]
fn metadata_gives_key_types_and_the_names_of_a_part_without_a_header() {
    let metadata = r#"{"columns": [
        {"name": "ID", "dataType": "NVARCHAR", "primaryKey": true},
        {"name": "NET", "dataType": "DECIMAL", "precision": 9, "scale": 2},
        {"name": "__operation_type"}, {"name": "__timestamp"}]}"#;
    for separator in [",", ";", ":", "|", "\t"] {
        let mut rig = Rig::new("sap-replication-flow", "");
        rig.write("Item/delta/.sap.partfile.metadata", metadata);
        rig.write(DELTA, ["", "1.5", "U", "\"2025-03-09 08:15:00.123456789\""].join(separator));
        assert_eq!(rig.sync().rows(&["id", "net", "_written_at"]), ["|1.50|2025-03-09T08:15:00.123456Z"]);
    }
}

#[test]
fn json_lines_keep_every_digit_and_may_bring_columns_late() {
    let mut rig = flow("types = { net = \"decimal(30,10)\" }");
    let lines = r#"{"ID": "\u00fc", "__operation_type": "X", "__sequence_number": 1}

        {"ID": "b", "NET": 12345678901234567890.0123456789, "__operation_type": "U", "__sequence_number": 2}"#;
    rig.write("Item/delta/part-1.jsonl", lines);
    assert_eq!(rig.sync().rows(&["id", "net"]), ["-ü|null", "b|12345678901234567890.0123456789"]);
    for (content, expected) in [("[{}]", "a JSON array"), ("{\"ID\": \"a", "line 1: the row is cut off")] {
        rig.write("Item/delta/part-2.json", content);
        assert!(rig.sync().refusal().contains(expected));
    }
}
