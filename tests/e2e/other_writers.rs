//! Another tool's upkeep is survived. Its changes to the data stop the entity.

use serde_json::json;

use crate::harness::PLAIN;
use crate::harness::bc::{Bc, WIDGETS, deletion, widget};

/// A plain table in several files, whose names sort against their keys. Widget 2 has been deleted.
fn table_of_several_files() -> Bc {
    let bc = Bc::new(PLAIN);
    bc.apply(&[widget(1, 11, "z"), widget(2, 12, "y"), widget(3, 13, "x")]);
    bc.apply(&[deletion(2, 14)]);
    bc.apply(&[widget(4, 15, "w"), widget(5, 16, "v")]);
    bc.apply(&[widget(6, 17, "u")]);
    bc
}

/// Stored versions, deletes and the record of consumed files must all still be known.
#[track_caller]
fn assert_goes_on(bc: &Bc) {
    assert_eq!(bc.sync().succeeded().counts(WIDGETS), [0, 0, 0, 5]);
    let changes = [widget(1, 20, "new"), widget(2, 1, "late"), widget(3, 2, "late"), deletion(5, 21)];
    assert_eq!(bc.apply(&changes), [0, 1, 1, 4]);
    bc.apply(&[widget(6, 22, "new"), widget(7, 23, "new")]);
    assert_eq!(bc.rows(), ["1|new", "3|x", "4|w", "6|new", "7|new"]);
}

#[track_caller]
fn assert_stopped(bc: &Bc) {
    let version = bc.table().version();
    bc.deliver("next.csv", &[widget(7, 20, "new")]);
    bc.sync().failed(&["Widget-50100", &version.to_string()]).marked_as_failed(WIDGETS);
    assert_eq!(bc.table().version(), version);
}

#[test]
fn an_optimize_is_survived() {
    let bc = table_of_several_files();
    assert!(bc.table().call("optimize", json!({})).as_u64() > Some(1));
    assert_goes_on(&bc);
}

#[test]
fn an_optimize_that_sorts_by_another_column_is_survived() {
    let bc = table_of_several_files();
    assert!(bc.table().call("z_order", json!({ "column": "name_2" })).as_u64() > Some(0));
    assert_goes_on(&bc);
}

#[test]
fn a_vacuum_is_survived() {
    let bc = table_of_several_files();
    assert!(bc.table().call("vacuum", json!({})).as_u64() > Some(0));
    assert_goes_on(&bc);
}

#[test]
fn a_checkpoint_is_survived_without_the_commits_before_it() {
    let bc = table_of_several_files();
    bc.table().call("checkpoint", json!({}));
    bc.table().remove_commits_before_the_checkpoint();
    assert_goes_on(&bc);
}

#[test]
fn an_append_stops_the_entity() {
    let bc = table_of_several_files();
    bc.table().call("append", json!({}));
    assert_stopped(&bc);
}

#[test]
fn a_delete_stops_the_entity() {
    let bc = table_of_several_files();
    assert_eq!(bc.table().call("delete", json!({ "predicate": "no_1 = '4'" })), 1);
    assert_stopped(&bc);
}
