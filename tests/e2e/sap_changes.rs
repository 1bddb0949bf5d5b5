//! What the operations of a replication flow do, and in which order.

use crate::harness::sap::{Flow, ORDERS, change};

#[test]
fn every_operation_does_its_work_in_every_format() {
    for format in ["parquet", "csv", "jsonl"] {
        let flow = Flow::new("").in_format(format);
        flow.load(&["A|old", "B|old", "D|old", "L|old", "M|old", "U|old", "X|old"]);
        flow.sync().succeeded();
        let upserts = [change("I", "I|new"), change("U", "U|new"), change("A", "A|new"), change("A", "N|new")];
        let others = [change("X", "X|NULL"), change("D", "D|old"), change("B", "B|old"), change("M", "M|old")];
        flow.apply(&[upserts, others].concat());
        assert_eq!(flow.rows(), ["A|new", "I|new", "L|old", "M|old", "N|new", "U|new"], "{format}");
    }
}

#[test]
fn an_archived_row_keeps_its_values_when_only_its_key_is_sent() {
    let flow = Flow::new("");
    flow.load(&["1|bolt"]);
    flow.apply(&[change("M", "1|NULL")]);
    assert_eq!(flow.rows(), ["1|bolt"]);
}

#[test]
fn archived_rows_are_deleted_on_request() {
    let flow = Flow::new("archived = 'delete'");
    flow.load(&["1|bolt", "2|nut"]);
    flow.apply(&[change("M", "1|bolt")]);
    assert_eq!(flow.rows(), ["2|nut"]);
}

#[test]
fn the_sequence_number_outranks_the_time_of_writing_and_counts_as_a_number() {
    for format in ["parquet", "csv", "jsonl"] {
        let flow = Flow::new("").in_format(format);
        flow.load(&["1|loaded"]);
        flow.apply(&[change("U", "1|ten").sequence(10)]);
        assert_eq!(flow.apply(&[change("U", "1|nine").sequence(9)]), [0, 0, 0, 1]);
        assert_eq!(flow.rows(), ["1|ten"], "{format}");
    }
}

#[test]
fn sequence_numbers_may_have_twenty_digits() {
    let (flow, highest) = (Flow::new(""), 10_u128.pow(20) - 1);
    flow.load(&["1|loaded"]);
    flow.apply(&[change("U", "1|highest").sequence(highest)]);
    flow.apply(&[change("U", "1|lower").sequence(highest - 1)]);
    assert_eq!(flow.table().rows(&["name", "_sequence"]), [format!("highest|{highest}")]);
}

#[test]
fn without_sequence_numbers_the_time_of_writing_decides() {
    for format in ["parquet", "csv", "jsonl"] {
        let flow = Flow::new("").in_format(format);
        flow.load(&["1|loaded", "2|loaded"]);
        flow.apply(&[change("U", "1|newer").written(9000), change("X", "2|NULL").written(9000)]);
        flow.apply(&[change("U", "1|older").written(8000), change("U", "2|older").written(8000)]);
        assert_eq!(flow.rows(), ["1|newer"], "{format}");
    }
}

#[test]
fn with_neither_to_tell_them_apart_the_later_part_wins_whatever_its_name() {
    let flow = Flow::new("");
    flow.load(&["1|loaded"]);
    flow.deliver("delta/part-z.parquet", &[change("U", "1|earlier").written(9000)]);
    flow.deliver("delta/part-a.parquet", &[change("U", "1|later").written(9000)]);
    flow.sync().succeeded();
    assert_eq!(flow.rows(), ["1|later"]);
}

#[test]
fn parts_are_found_in_dated_folders_even_in_one_that_is_over() {
    let flow = Flow::new("");
    flow.load(&["1|loaded"]);
    flow.deliver("delta/20240102/part-a.parquet", &[change("U", "2|by date")]);
    flow.deliver("delta/20240103/07/part-a.parquet", &[change("U", "3|by hour")]);
    flow.sync().succeeded();
    flow.deliver("delta/20240101/part-a.parquet", &[change("U", "4|late")]);
    flow.sync().succeeded();
    assert_eq!(flow.rows(), ["1|loaded", "2|by date", "3|by hour", "4|late"]);
}

#[test]
fn transport_columns_are_not_data() {
    let flow = Flow::new("");
    flow.load(&["1|loaded"]);
    flow.apply(&[change("U", "1|bolt").sequence(7).written(3600)]);
    assert_eq!(flow.table().columns(), ["id", "name", "_epoch", "_sequence", "_written_at", "_delivery"]);
    assert_eq!(flow.table().rows(&["_sequence", "_written_at"]), ["7|2024-01-01T01:00:00Z"]);
}

#[test]
fn delete_deltas_removes_only_the_parts_of_changes() {
    let flow = Flow::new("delete_deltas = true");
    flow.write_metadata(&["ID"]);
    flow.load(&["1|bolt"]);
    let before = flow.files("flows");
    flow.deliver("delta/20240102/part-a.parquet", &[change("U", "2|nut")]);
    flow.apply(&[change("U", "3|pin")]);
    assert_eq!(flow.files("flows"), before);
    flow.apply(&[change("X", "3|NULL")]);
    assert_eq!(flow.rows(), ["1|bolt", "2|nut"]);
}

#[test]
fn a_part_that_may_still_be_copied_in_is_not_deleted() {
    let flow = Flow::new("delete_deltas = true");
    flow.load(&["1|bolt"]);
    flow.write_now(&flow.inside("delta/part-a.csv"), "ID,NAME,__operation_type,__sequence_number\n2,nut,U,1\n");
    flow.write_now(&flow.inside("delta/part-b.csv"), "");
    flow.write_now(&flow.inside("delta/part-c.parquet"), "");
    assert_eq!(flow.sync().succeeded().counts(ORDERS), [2, 0, 0, 2]);
    assert_eq!(flow.files(&flow.inside("delta")).len(), 3);
    flow.configure("delete_deltas = true\ndelete_after = '0s'", "key = ['ID']");
    flow.sync().succeeded();
    assert_eq!(flow.files(&flow.inside("delta")), ["part-b.csv", "part-c.parquet"]);
}
