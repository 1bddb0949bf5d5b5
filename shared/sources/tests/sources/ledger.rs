//! What is read when files appear, grow, change and vanish.

use std::fs;

use erplake_model::ErrorKind;
use serde_json::value::RawValue;

use crate::rig::{DAY, ENTITY, Rig, bc_file};

const A: &str = "deltas/Item/a.csv";
const B: &str = "deltas/Item/b.csv";
const RANKED: &[&str] = &["name_1", "_delivery"];

#[test]
fn files_are_ranked_by_time_and_read_once() {
    let mut rig = Rig::bc("");
    rig.write(B, bc_file(&["older"]));
    rig.write(A, bc_file(&["newer"]));
    assert_eq!(rig.sync().rows(RANKED), ["older|1", "newer|2"]);
    assert!(rig.sync().is_idle);
}

#[test]
fn a_grown_file_is_read_on_as_the_same_delivery() {
    let mut rig = Rig::bc("");
    rig.write(A, "");
    assert!(rig.sync().changes.is_empty());
    rig.write(A, bc_file(&["a"]).trim_end());
    assert_eq!(rig.sync().rows(RANKED), ["a|1"]);
    rig.write(A, bc_file(&["a", "b"]));
    assert_eq!(rig.sync().rows(RANKED), ["b|1"]);
    rig.write(A, bc_file(&["a", "b", "c", "bad"]));
    assert!(rig.sync().refusal().starts_with("a.csv, line 5, column timestamp-0"));
}

#[test]
fn changed_bytes_are_a_new_delivery_and_the_same_bytes_are_none() {
    let mut rig = Rig::bc("");
    rig.write(A, bc_file(&["a"]));
    rig.sync();
    rig.write(A, bc_file(&["a"]));
    assert!(rig.sync().changes.is_empty());
    rig.write(A, bc_file(&["b", "c"]));
    assert_eq!(rig.sync().rows(RANKED), ["b|2", "c|2"]);
}

#[test]
fn a_bad_file_blocks_no_other_and_keeps_its_rank_when_mended() {
    let mut rig = Rig::bc("");
    rig.write(A, bc_file(&["a", "bad"]));
    rig.write(B, bc_file(&["b"]));
    assert_eq!(rig.sync().rows(RANKED), ["b|2"]);
    assert_eq!(rig.sync().intake.refused[0].value(), Some("x1"));
    rig.write(A, bc_file(&["a"]));
    assert_eq!(rig.sync().rows(RANKED), ["a|1"]);
}

#[test]
fn a_file_that_changes_while_it_is_read_waits_for_the_next_sync() {
    let mut rig = Rig::bc("");
    rig.write(A, bc_file(&["a"]));
    let synced = rig.sync_with(|rig| rig.write(A, bc_file(&["a", "b"])));
    assert!(synced.changes.is_empty() && synced.intake.refused.is_empty() && synced.intake.waiting.is_some());
    assert_eq!(rig.sync().rows(RANKED), ["a|1", "b|1"]);
}

#[test]
fn only_files_that_are_quiet_and_wholly_in_the_table_are_deleted() {
    let mut rig = Rig::bc("delete_deltas = true\nmax_bad_rows = 1");
    rig.write(A, bc_file(&["a"]));
    rig.write(B, bc_file(&["bad", "b"]));
    let synced = rig.sync();
    assert_eq!((synced.rows(RANKED), synced.intake.set_aside.len()), (vec!["a|1".into(), "b|2".into()], 1));
    assert!(rig.path(A).exists());
    rig.now += DAY;
    rig.sync();
    assert_eq!([A, B].map(|name| rig.path(name).exists()), [false, true]);
    assert!(rig.sync().is_idle);
}

#[test]
fn bad_rows_are_counted_over_the_life_of_a_file() {
    let mut rig = Rig::bc("max_bad_rows = 1");
    rig.write(A, bc_file(&["bad"]));
    rig.sync();
    rig.write(A, bc_file(&["bad", "a", "bad"]));
    assert!(rig.sync().refusal().starts_with("a.csv, line 4"));
}

#[test]
fn an_absent_file_is_forgotten_after_the_retention() {
    let mut rig = Rig::bc("");
    rig.write(A, bc_file(&["a"]));
    rig.sync();
    fs::remove_file(rig.path(A)).unwrap();
    let remembered = ["b", "c", "d"].map(|name| {
        rig.now += 4 * DAY;
        rig.write(B, bc_file(&[name]));
        rig.sync().intake.cursor.get().contains(A)
    });
    assert_eq!(remembered, [true, true, false]);
}

#[test]
fn a_newer_cursor_is_refused() {
    let mut rig = Rig::bc("");
    rig.sync();
    rig.stored.as_mut().unwrap().1 = RawValue::from_string(r#"{"version": 2}"#.into()).unwrap();
    assert_eq!(rig.source().plan(ENTITY, rig.stored(), rig.pace, &rig.round).err().unwrap().kind(), ErrorKind::Stopped);
}
