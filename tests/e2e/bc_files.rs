//! The life of a file from bc2adls: it appears empty, grows, and may be deleted once it has been read.

use crate::harness::NO_ROWS;
use crate::harness::bc::{Bc, MANIFEST, WIDGETS, deletion, widget};

const DELETE: &str = "delete_deltas = true";

#[test]
fn a_file_is_read_on_as_it_grows_from_nothing() {
    let bc = Bc::new("");
    let file = bc.delta("a.csv");
    bc.write(&file, "");
    assert_eq!(bc.sync().succeeded().counts(WIDGETS), [0, 0, 0, 0]);
    bc.append(&file, &bc.csv(&[]));
    assert_eq!(bc.sync().succeeded().counts(WIDGETS), [0, 0, 0, 0]);
    bc.append(&file, &bc.lines(&[widget(1, 1, "bolt"), widget(2, 2, "nut")]));
    assert_eq!(bc.sync().succeeded().counts(WIDGETS), [2, 0, 0, 2]);
    bc.append(&file, &bc.lines(&[widget(3, 3, "pin")]));
    assert_eq!(bc.sync().succeeded().counts(WIDGETS), [1, 0, 0, 3]);
    assert_eq!(bc.rows(), ["1|bolt", "2|nut", "3|pin"]);
}

#[test]
fn position_decides_across_the_blocks_of_a_growing_file() {
    let bc = Bc::new("");
    bc.deliver("a.csv", &[widget(1, 1, "first block")]);
    bc.sync().succeeded();
    bc.append(&bc.delta("a.csv"), &bc.lines(&[widget(1, 1, "second block")]));
    bc.sync().succeeded();
    assert_eq!(bc.rows(), ["1|second block"]);
}

#[test]
fn a_file_whose_consumed_bytes_have_changed_is_a_new_delivery() {
    let bc = Bc::new("");
    bc.deliver("a.csv", &[widget(1, 1, "bolt")]);
    bc.apply(&[widget(1, 1, "later")]);
    bc.deliver("a.csv", &[widget(1, 1, "belt"), widget(2, 2, "nut")]);
    bc.sync().succeeded();
    assert_eq!(bc.rows(), ["1|belt", "2|nut"]);
}

#[test]
fn a_complete_last_row_needs_no_line_break() {
    let bc = Bc::new("");
    bc.write(&bc.delta("a.csv"), bc.csv(&[widget(1, 1, "bolt")]).trim_end());
    assert_eq!(bc.sync().succeeded().counts(WIDGETS), [1, 0, 0, 1]);
    bc.append(&bc.delta("a.csv"), &format!("\r\n{}", bc.lines(&[widget(2, 2, "nut")])));
    bc.sync().succeeded();
    assert_eq!(bc.rows(), ["1|bolt", "2|nut"]);
}

#[test]
fn a_file_called_full_does_not_replace_the_table() {
    let bc = Bc::new("");
    bc.apply(&[widget(1, 1, "bolt"), widget(2, 2, "nut")]);
    bc.deliver("b_full.csv", &[deletion(2, 3)]);
    bc.sync().succeeded();
    assert_eq!(bc.rows(), ["1|bolt"]);
}

#[test]
fn files_stay_by_default_and_rows_stay_when_someone_else_deletes_them() {
    let bc = Bc::new("");
    bc.deliver("a.csv", &[widget(1, 1, "bolt")]);
    bc.sync().succeeded();
    assert_eq!(bc.deltas(), ["a.csv"]);
    bc.remove("exports/deltas");
    assert_eq!(bc.sync().succeeded().counts(WIDGETS), [0, 0, 0, 1]);
    assert_eq!(bc.rows(), ["1|bolt"]);
}

#[test]
fn delete_deltas_removes_consumed_files_and_nothing_else() {
    let bc = Bc::new(DELETE);
    bc.write(&bc.delta("notes.txt"), "not a delta");
    bc.apply(&[widget(1, 1, "bolt")]);
    assert_eq!(bc.deltas(), ["notes.txt"]);
    assert!(bc.path(MANIFEST).exists() && bc.path(&bc.schema_file()).exists());
    bc.apply(&[widget(2, 2, "nut")]);
    assert_eq!(bc.rows(), ["1|bolt", "2|nut"]);
}

#[test]
fn a_file_that_may_still_grow_is_read_but_deleted_only_after_the_quiet_period() {
    let bc = Bc::new(DELETE);
    bc.write_now(&bc.delta("a.csv"), bc.csv(&[widget(1, 1, "bolt")]));
    assert_eq!(bc.sync().succeeded().counts(WIDGETS), [1, 0, 0, 1]);
    assert_eq!(bc.deltas(), ["a.csv"]);
    bc.configure(&format!("{DELETE}\ndelete_after = '0s'"));
    assert_eq!(bc.sync().succeeded().counts(WIDGETS), [0, 0, 0, 1]);
    assert_eq!(bc.deltas(), NO_ROWS);
}

#[test]
fn a_file_that_has_grown_is_retired_only_once_all_of_it_has_been_applied() {
    let bc = Bc::new("");
    bc.deliver("a.csv", &[widget(1, 1, "bolt")]);
    bc.sync().succeeded();
    bc.configure(DELETE);
    let more = bc.lines(&[widget(2, 2, "nut")]);
    bc.append(&bc.delta("a.csv"), &more[..20]);
    bc.deliver("b.csv", &[widget(3, 3, "pin")]);
    bc.sync().failed(&["a.csv", "line 3"]);
    assert_eq!(bc.deltas(), ["a.csv"]);
    bc.append(&bc.delta("a.csv"), &more[20..]);
    bc.sync().succeeded();
    assert_eq!(bc.deltas(), NO_ROWS);
    assert_eq!(bc.rows(), ["1|bolt", "2|nut", "3|pin"]);
}

#[test]
fn the_files_of_an_entity_that_was_not_synced_are_not_deleted() {
    let bc = Bc::new(&format!("{DELETE}\nexclude = ['Gadget-*']"));
    let gadgets = bc.another("Gadget-50101");
    gadgets.deliver("a.csv", &[widget(1, 1, "lamp")]);
    bc.apply(&[widget(1, 2, "bolt")]);
    assert_eq!(bc.deltas(), NO_ROWS);
    assert_eq!(gadgets.deltas(), ["a.csv"]);
}
