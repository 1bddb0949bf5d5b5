//! For each key the change with the highest order wins, however the changes arrive.

use arrow::datatypes::DataType::Utf8;

use crate::harness::bc::{Bc, WIDGETS, deletion, widget};
use crate::harness::sap::{self, Flow, change};
use crate::harness::{NO_ROWS, in_both_modes};

#[test]
fn changes_insert_update_and_delete_and_the_summary_counts_them() {
    in_both_modes(|mode| {
        let bc = Bc::new(mode);
        let first = [widget(1, 1, "bolt"), widget(2, 2, "nut"), widget(3, 3, "washer"), widget(4, 4, "pin")];
        assert_eq!(bc.apply(&first), [4, 0, 0, 4]);
        let inserts = [widget(5, 5, "cog"), widget(6, 6, "rod"), widget(7, 7, "cam")];
        let others = [widget(1, 8, "long bolt"), widget(2, 9, "wing nut"), deletion(3, 10)];
        assert_eq!(bc.apply(&[inserts, others].concat()), [3, 2, 1, 6]);
        assert_eq!(bc.rows(), ["1|long bolt", "2|wing nut", "4|pin", "5|cog", "6|rod", "7|cam"]);
    });
}

#[test]
fn a_key_several_times_in_one_file_gives_one_row_the_newest() {
    in_both_modes(|mode| {
        let bc = Bc::new(mode);
        assert_eq!(bc.apply(&[widget(1, 2, "older"), widget(1, 3, "newest"), widget(1, 1, "oldest")]), [1, 0, 0, 1]);
        assert_eq!(bc.rows(), ["1|newest"]);
        assert_eq!(bc.apply(&[widget(1, 10, "newest again"), widget(1, 9, "older")]), [0, 1, 0, 1]);
        assert_eq!(bc.rows(), ["1|newest again"]);
    });
}

#[test]
fn a_delete_or_an_update_below_the_stored_version_leaves_the_row() {
    in_both_modes(|mode| {
        let bc = Bc::new(mode);
        bc.apply(&[widget(1, 100, "bolt")]);
        assert_eq!(bc.apply(&[deletion(1, 99)]), [0, 0, 0, 1]);
        assert_eq!(bc.apply(&[widget(1, 98, "stale")]), [0, 0, 0, 1]);
        assert_eq!(bc.rows(), ["1|bolt"]);
    });
}

#[test]
fn an_insert_that_arrives_after_its_delete_stays_deleted() {
    in_both_modes(|mode| {
        let bc = Bc::new(mode);
        assert_eq!(bc.apply(&[deletion(1, 3), widget(2, 2, "nut")]), [1, 0, 0, 1]);
        assert_eq!(bc.apply(&[widget(1, 1, "late")]), [0, 0, 0, 1]);
        assert_eq!(bc.rows(), ["2|nut"]);
    });
}

#[test]
fn deleting_every_row_leaves_an_empty_table_that_can_fill_again() {
    in_both_modes(|mode| {
        let bc = Bc::new(mode);
        bc.apply(&[widget(1, 1, "bolt")]);
        assert_eq!(bc.apply(&[deletion(1, 2)]), [0, 0, 1, 0]);
        assert_eq!(bc.rows(), NO_ROWS);
        assert_eq!(bc.apply(&[widget(1, 3, "back")]), [1, 0, 0, 1]);
        assert_eq!(bc.rows(), ["1|back"]);
    });
}

#[test]
fn position_decides_between_changes_with_one_timestamp_in_one_file() {
    in_both_modes(|mode| {
        let flow = Flow::new(mode);
        flow.load(&["2|loaded"]);
        flow.apply(&[change("I", "1|brief"), change("X", "2|NULL"), change("X", "1|NULL"), change("I", "2|back")]);
        assert_eq!(flow.rows(), ["2|back"]);
    });
}

#[test]
fn a_composite_key_with_a_null_part_is_one_key_and_not_that_of_empty_text() {
    in_both_modes(|mode| {
        let flow = Flow::with_columns(&[sap::ID, ("ITEM", Utf8), sap::NAME], "");
        flow.configure(mode, "key = ['ID', 'ITEM']");
        flow.load(&["1|NULL|first", "1||empty", "1|NULL|first"]);
        assert_eq!(flow.sync().succeeded().counts(sap::ORDERS), [2, 0, 0, 2]);
        flow.apply(&[change("U", "1|NULL|second")]);
        assert_eq!(flow.rows(), ["1|NULL|second", "1||empty"]);
    });
}

#[test]
fn the_parts_of_a_composite_key_do_not_run_together() {
    let flow = Flow::new("");
    flow.configure("", "key = ['ID', 'NAME']");
    flow.load(&["1|23", "12|3", "123|"]);
    flow.apply(&[change("X", "12|3")]);
    assert_eq!(flow.rows(), ["123|", "1|23"]);
}

#[test]
fn a_file_seen_twice_is_applied_once_and_makes_no_commit() {
    in_both_modes(|mode| {
        let bc = Bc::new(mode);
        bc.apply(&[widget(1, 1, "bolt")]);
        let version = bc.table().version();
        assert_eq!(bc.sync().succeeded().counts(WIDGETS), [0, 0, 0, 1]);
        assert_eq!(bc.table().version(), version);
    });
}

#[test]
fn old_changes_repeated_under_another_name_leave_the_same_rows() {
    in_both_modes(|mode| {
        let (bc, first) = (Bc::new(mode), [widget(1, 1, "bolt"), widget(2, 2, "nut"), widget(3, 3, "pin")]);
        bc.apply(&first);
        bc.apply(&[widget(1, 4, "long bolt"), deletion(2, 5)]);
        bc.apply(&first);
        assert_eq!(bc.rows(), ["1|long bolt", "3|pin"]);
    });
}

#[test]
fn at_equal_versions_the_file_modified_later_wins_and_then_the_later_name() {
    let bc = Bc::new("");
    bc.deliver("z.csv", &[widget(1, 1, "earlier time")]);
    bc.deliver("a.csv", &[widget(1, 1, "later time")]);
    bc.deliver("n.csv", &[widget(2, 2, "later name")]);
    bc.deliver("m.csv", &[widget(2, 2, "earlier name")]);
    let now = bc.tick();
    bc.set_modified(&bc.delta("n.csv"), now);
    bc.set_modified(&bc.delta("m.csv"), now);
    bc.sync().succeeded();
    assert_eq!(bc.rows(), ["1|later time", "2|later name"]);
}

#[test]
fn copying_a_file_again_does_not_move_it_ahead_of_later_ones() {
    let bc = Bc::new("");
    bc.deliver("a.csv", &[widget(1, 1, "first")]);
    bc.apply(&[widget(1, 1, "second")]);
    bc.deliver("a.csv", &[widget(1, 1, "first")]);
    assert_eq!(bc.sync().succeeded().counts(WIDGETS), [0, 0, 0, 1]);
    assert_eq!(bc.rows(), ["1|second"]);
}
