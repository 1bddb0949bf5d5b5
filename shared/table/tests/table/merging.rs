//! Which change wins, what a merge reads, and what it counts.

use std::sync::atomic::Ordering::Relaxed;

use arrow::array::RecordBatch;
use arrow::compute::cast;
use arrow::datatypes::DataType;
use erplake_model::{Changes, ErrorKind, KeyRange, Scope};
use erplake_table::{Counts, Operation, Workers};

use crate::fixture::{Change, Fixture, batch, delete, put, rows};

fn reloaded(changes: Vec<Change>) -> (Vec<Change>, Vec<Scope>) {
    let changes = changes.into_iter().map(|change| Change { epoch: 1, ..change }).collect();
    (changes, vec![Scope::reload(KeyRange::default(), 1).unwrap()])
}

#[test]
fn counts_tell_inserts_updates_and_deletes_apart() {
    let table = Fixture::new();
    table.sync(&rows(1..=3, 5));
    let changes = [put(1, 6, "new"), put(2, 4, "stale"), delete(3, 6), put(4, 1, "four"), delete(5, 1), delete(6, 1)];
    assert_eq!(table.sync(&changes), Counts { inserted: 1, updated: 1, deleted: 1 });
    assert_eq!(table.texts(), ["new", "2 at 5", "four"]);
}

#[test]
fn one_upsert_into_a_large_table_reads_only_the_pages_that_can_hold_it() {
    let table = Fixture::new();
    let scattered = |number: i64| number.wrapping_mul(0x5851_f42d_4c95_7f2d);
    table.sync(&rows((0..200_000).map(scattered), 1));
    let stored: u64 = table.store.list("").unwrap().iter().map(|object| object.size).sum();

    table.watched.bytes_read.store(0, Relaxed);
    assert_eq!(table.sync(&[put(scattered(77), 2, "new")]).updated, 1);
    let read = table.watched.bytes_read.load(Relaxed);
    // The key column alone is half of the file. Most of what is read is a gap that the store bridges to save a request.
    assert!(read * 20 < stored, "{read} of {stored} bytes were read");
}

#[test]
fn sorted_input_that_overlaps_nothing_becomes_data_files_as_it_is() {
    let mut table = Fixture::new();
    table.workers = Workers::new(2, 128 * 1000, 0);
    assert_eq!(table.sync(&rows(0..3000, 1)).inserted, 3000);
    // Merging would cut the same rows into twice as many files.
    assert_eq!(table.files("part-").len(), 3);
    assert_eq!(table.sync(&rows(2500..4500, 2)), Counts { inserted: 1500, updated: 500, deleted: 0 });
    assert_eq!(table.content().len(), 4500);
}

#[test]
fn a_reload_that_loses_over_half_of_a_table_waits_for_permission() {
    let mut table = Fixture::new();
    table.sync(&rows(0..1000, 9));
    let (changes, scopes) = reloaded(rows(0..499, 1));
    let error = table.merge_into(&mut table.open(), &changes, scopes.clone()).unwrap_err();
    assert!(error.kind() == ErrorKind::Stopped && error.to_string().contains("501 of the table's 1000 rows"));
    assert_eq!(table.content().len(), 1000);

    table.settings.allow_shrink = true;
    let counts = table.merge_into(&mut table.open(), &changes, scopes).unwrap();
    assert_eq!(counts, Counts { inserted: 0, updated: 499, deleted: 501 });
}

#[test]
fn a_row_from_before_a_reload_stays_out_when_it_comes_late() {
    let table = Fixture::new();
    let (changes, scopes) = reloaded(vec![put(1, 1, "reloaded")]);
    table.merge_into(&mut table.open(), &changes, scopes).unwrap();
    table.sync(&[put(1, 50, "late"), put(2, 50, "late")]);
    assert_eq!(table.texts(), ["reloaded"]);
}

#[test]
fn of_rows_that_share_a_business_key_the_newest_stays() {
    let mut table = Fixture::new();
    table.workers = Workers::new(2, 4000, 0);
    let numbered = |number: i64| put(number, number, &format!("entry {}", number % 100));
    table.sync(&(0..1500).map(numbered).collect::<Vec<_>>());

    table.unique = Some(vec!["text".to_owned()]);
    assert_eq!(table.sync(&[]).deleted, 1400);
    table.sync(&[numbered(1501), numbered(-98), put(7, 2000, "renumbered")]);
    let numbers: Vec<_> = table.content().into_keys().map(|(_, number)| number).collect();
    assert_eq!(numbers, [vec![-98, 7, 1400], (1402..1500).collect(), vec![1501]].concat());
}

#[test]
fn a_row_that_comes_again_unchanged_is_no_change_for_followers() {
    let table = Fixture::new();
    table.sync(&rows(1..=2, 1));
    table.sync(&[Change { delivery: 1, ..put(1, 1, "1 at 1") }, Change { delivery: 1, ..put(2, 1, "filled in") }]);
    let mut operations = Vec::new();
    let mut collect = |changed: erplake_table::ChangedRows| {
        operations.extend(changed.operations);
        Ok(())
    };
    assert!(table.open().changes(1..=1, &table.workers, &mut collect).unwrap());
    assert_eq!(operations, [Operation::Update]);
}

#[test]
fn coded_text_is_cut_into_files_by_what_it_takes_when_spelled_out() {
    let mut table = Fixture::new();
    table.workers = Workers::new(2, 1 << 20, 0);
    let changes: Vec<_> = (0..20_000).rev().map(|number| put(number, 1, &format!("{:1000}", number % 50))).collect();
    let Changes { rows, deleted } = batch(&changes);
    let coded = DataType::Dictionary(Box::new(DataType::Int32), Box::new(DataType::Utf8));
    let columns = rows.schema_ref().fields().iter().zip(rows.columns()).map(|(field, array)| {
        (field.name(), cast(array, if field.name() == "text" { &coded } else { array.data_type() }).unwrap())
    });
    let runs = table.sort(Changes { rows: RecordBatch::try_from_iter(columns).unwrap(), deleted });
    table.merge_runs(&mut table.open(), runs, vec![]).unwrap();
    assert!(table.files("part-").len() >= 19);
}
