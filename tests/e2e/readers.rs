//! Other tools read the same rows, before and after the table's upkeep.

use std::collections::BTreeMap;

use arrow::datatypes::DataType::{Boolean, Date32, Float64, Int32, Int64, Utf8};
use serde_json::json;

use crate::harness::bc::{Bc, deletion, widget};
use crate::harness::sap::{Flow, ID, change};
use crate::harness::{PLAIN, Reader, VECTORS, decimal, timestamp};

const COLUMNS: [&str; 9] = ["id", "text", "small", "large", "amount", "day", "instant", "ratio", "flag"];

/// The values rise with the number, and are hard on statistics: long text, microseconds, more digits than a float has.
fn cells(id: u32, number: u32) -> String {
    let text = format!("{}{number:04}", "a long text with ü and 東京, ".repeat(4));
    let (large, year) = (9_007_199_254_740_993 + u64::from(number), 2000 + number);
    let (amount, instant) = (format!("123456789012345.{number:019}1"), format!("2024-01-01T00:00:00.{number:05}1Z"));
    let day = if id % 100 == 7 { "NULL".to_owned() } else { format!("{year}-01-01") };
    format!("{id:04}|{text}|{number}|{large}|{amount}|{day}|{instant}|{number}.25|{}", id.is_multiple_of(2))
}

/// A flow, and the rows that its table should have.
struct Watched {
    flow: Flow,
    readers: &'static [Reader],
    expected: BTreeMap<u32, String>,
    next: u32,
}

impl Watched {
    fn new(mode: &str, readers: &'static [Reader]) -> Self {
        let numbers = [("SMALL", Int32), ("LARGE", Int64), ("AMOUNT", decimal(38, 20))];
        let others = [("DAY", Date32), ("INSTANT", timestamp()), ("RATIO", Float64), ("FLAG", Boolean)];
        let flow = Flow::with_columns(&[&[ID, ("TEXT", Utf8)][..], &numbers, &others].concat(), mode);
        let expected: BTreeMap<_, _> = (0..200).map(|id| (id, cells(id, id))).collect();
        flow.load(&expected.values().collect::<Vec<_>>());
        flow.sync().succeeded();
        Self { flow, readers, expected, next: 200 }
    }

    /// One sync, which also inserts a row.
    fn step(&mut self, updated: &[u32], deleted: &[u32]) {
        let mut changes = Vec::new();
        for &id in updated.iter().chain(&[self.next]) {
            self.expected.insert(id, cells(id, self.next));
            changes.push(change("U", &self.expected[&id]));
        }
        changes.extend(deleted.iter().map(|id| change("D", &self.expected.remove(id).unwrap())));
        self.next += 1;
        assert_eq!(self.flow.apply(&changes)[3], self.expected.len() as u64);
    }

    #[track_caller]
    fn assert_equal(&self) {
        let expected: Vec<_> = self.expected.values().cloned().collect();
        for &reader in self.readers {
            assert_eq!(self.flow.table().rows_by(reader, &COLUMNS), expected, "{reader:?}");
        }
    }

    /// Looks for each value of the lowest and of the highest row, which lie on the bounds of their files.
    #[track_caller]
    fn assert_found_by_filters(&self) {
        let rows: Vec<Vec<_>> = self.expected.values().map(|row| row.split('|').collect()).collect();
        let bounds = (0..COLUMNS.len()).flat_map(|index| [0, rows.len() - 1].map(|row| (index, rows[row][index])));
        for (index, value) in bounds.chain([(5, "NULL")]) {
            let expected: Vec<_> = rows.iter().filter(|row| row[index] == value).map(|row| row[0]).collect();
            for &reader in self.readers {
                let found = self.flow.table().rows_where(reader, &["id"], COLUMNS[index], value);
                assert_eq!(found, expected, "{reader:?} where {} is {value}", COLUMNS[index]);
            }
        }
    }
}

fn assert_equal_through_upkeep(mode: &str, readers: &'static [Reader]) {
    let mut watched = Watched::new(mode, readers);
    let table = watched.flow.table();
    watched.step(&[10, 11], &[12]);
    watched.step(&[11, 20], &[10, 199]);
    assert!(!table.was_compacted() && table.checkpoints().is_empty());
    watched.assert_equal();
    watched.assert_found_by_filters();

    for _ in 0..12 {
        watched.step(&[], &[]);
    }
    assert!(table.was_compacted(), "no compaction");
    assert!(!table.checkpoints().is_empty(), "no checkpoint");
    watched.assert_equal();

    table.remove_commits_before_the_checkpoint();
    watched.assert_equal();
    watched.assert_found_by_filters();
    watched.step(&[11, 30, 203], &[20, 204]);
    watched.assert_equal();
    let late = [change("U", &cells(12, 0)).written(0), change("U", &cells(30, 0)).written(0)];
    assert_eq!(watched.flow.apply(&late)[..3], [0, 0, 0]);
}

#[test]
fn a_table_with_deletion_vectors_reads_equal_before_and_after_upkeep() {
    assert_equal_through_upkeep(VECTORS, &[Reader::Polars, Reader::QueryBuilder]);
}

#[test]
fn a_plain_table_reads_equal_before_and_after_upkeep() {
    assert_equal_through_upkeep(PLAIN, &[Reader::Polars, Reader::QueryBuilder, Reader::PyArrow]);
}

/// 200 rows, of which one has then been updated and one deleted.
fn changed(settings: &str) -> Bc {
    let bc = Bc::new(settings);
    bc.apply(&(1..=200).map(|id| widget(id, id, "old")).collect::<Vec<_>>());
    bc.apply(&[widget(1, 201, "new"), deletion(2, 202)]);
    bc
}

fn rows_in_files(bc: &Bc) -> Vec<String> {
    bc.table().rows_by(Reader::Files, &["no_1", "name_2"])
}

#[test]
fn by_default_a_small_change_marks_rows_and_needs_no_other_feature_of_a_reader() {
    let bc = changed("");
    assert_eq!((bc.rows().len(), rows_in_files(&bc).len()), (199, 201));
    assert_eq!(bc.table().call("protocol", json!({})), json!([3, ["deletionVectors"]]));
}

#[test]
fn a_plain_table_has_only_current_rows_in_its_files_and_opens_at_reader_version_one() {
    let bc = changed(&format!("[sources.bc.entities.Widget-50100]\n{PLAIN}"));
    assert_eq!(rows_in_files(&bc), bc.rows());
    assert_eq!(bc.table().call("protocol", json!({})), json!([1, []]));
}

#[test]
fn switching_deletion_vectors_off_rewrites_the_files_that_have_them() {
    let bc = changed(VECTORS);
    bc.configure(PLAIN);
    assert_eq!(bc.apply(&[widget(300, 300, "new")]), [1, 0, 0, 200]);
    assert_eq!(bc.rows().len(), 200);
    assert_eq!(rows_in_files(&bc), bc.rows());
}

#[test]
fn deletion_vectors_can_be_switched_on_later() {
    let bc = changed(PLAIN);
    bc.configure(VECTORS);
    bc.apply(&[deletion(3, 300)]);
    assert_eq!((bc.rows().len(), rows_in_files(&bc).len()), (198, 199));
    assert_eq!(bc.table().rows_by(Reader::QueryBuilder, &["no_1", "name_2"]), bc.rows());
}
