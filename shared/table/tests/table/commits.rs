//! A commit happens once, whole, and only on top of what its writer saw.

use std::sync::atomic::Ordering::Relaxed;

use erplake_model::ErrorKind;

use crate::fixture::{Fixture, put, rows};

#[test]
fn of_two_writers_the_second_is_told_to_start_again() {
    let table = Fixture::new();
    table.sync(&rows(1..=1, 1));
    let mut slow = table.open();
    table.sync(&[put(1, 2, "quick")]);
    assert_eq!(table.merge_into(&mut slow, &[put(1, 3, "slow")], vec![]).unwrap_err().kind(), ErrorKind::Changed);
    assert_eq!(table.texts(), ["quick"]);
}

#[test]
fn a_writer_whose_reply_was_lost_recognises_its_commit() {
    let table = Fixture::new();
    table.watched.lose_commit_reply.store(true, Relaxed);
    assert_eq!(table.sync(&rows(1..=2, 1)).inserted, 2);
    assert!(!table.watched.lose_commit_reply.load(Relaxed));
    assert_eq!(table.open().version(), Some(0));
}

#[test]
fn a_failed_commit_leaves_rows_and_cursor_as_they_were() {
    let table = Fixture::new();
    table.sync(&rows(1..=1, 1));
    table.watched.fail_commit.store(true, Relaxed);
    assert!(table.merge_into(&mut table.open(), &[put(1, 2, "new")], vec![]).is_err());
    assert_eq!((table.texts(), table.open().cursor().unwrap().get()), (vec!["1 at 1".to_owned()], "0"));
}

#[test]
fn a_writer_that_slept_past_log_clean_up_cannot_commit_into_the_gap() {
    let table = Fixture::new();
    table.sync(&rows(1..=1, 1));
    let mut sleeper = table.open();
    (2..15).for_each(|version| _ = table.sync(&rows(1..=1, version)));
    table.hours_ahead.store(49, Relaxed);
    table.sync(&[]);
    assert!(table.files("_delta_log/00000000000000000001").is_empty());
    assert_eq!(table.merge_into(&mut sleeper, &rows(2..=2, 1), vec![]).unwrap_err().kind(), ErrorKind::Changed);
}

#[test]
fn state_of_a_later_format_is_refused() {
    let table = Fixture::new();
    table.sync(&[]);
    table.store.put(&table.files("_erplake/state")[0], r#"{"format":2}"#.into()).unwrap();
    assert!(table.try_open().err().unwrap().to_string().contains("Upgrade erplake"));
}

#[test]
fn a_damaged_data_file_is_named_and_nothing_is_committed() {
    let table = Fixture::new();
    table.sync(&rows(0..100, 1));
    let path = &table.files("part-")[0];
    let size = table.store.head(path).unwrap().unwrap().size;
    table.store.put(path, vec![7; size as usize].into()).unwrap();
    let error = table.merge_into(&mut table.open(), &rows(5..6, 2), vec![]).unwrap_err().to_string();
    assert!(error.contains(path) && error.contains("damaged"), "{error}");
    assert_eq!(table.open().version(), Some(0));
}

#[test]
fn a_lost_data_file_stops_the_table_instead_of_asking_for_a_retry() {
    let table = Fixture::new();
    (0..8).for_each(|number| _ = table.sync(&rows(number..=number, 1)));
    table.store.delete(&table.files("part-")).unwrap();
    let mut open = table.open();
    assert_eq!(table.merge_into(&mut open, &rows(3..4, 2), vec![]).unwrap_err().kind(), ErrorKind::Stopped);

    (8..12).for_each(|number| _ = table.merge_into(&mut open, &rows(number..=number, 1), vec![]).unwrap());
    assert!(open.maintain(&table.settings, &table.workers).unwrap_err().to_string().contains("lost a file"));
    assert_eq!(table.files("_delta_log/_last_checkpoint").len(), 1);
}

#[test]
fn a_table_that_is_moved_away_during_a_merge_gets_no_commit() {
    let table = Fixture::new();
    table.sync(&rows(1..=1, 1));
    let mut open = table.open();
    table.store.delete(&table.files("")).unwrap();
    assert_eq!(table.merge_into(&mut open, &rows(2..=2, 1), vec![]).unwrap_err().kind(), ErrorKind::Changed);
    assert_eq!(table.open().version(), None);
}

#[test]
fn a_table_that_another_tool_made_append_only_is_not_written() {
    let table = Fixture::new();
    table.sync(&[]);
    let first = String::from_utf8(table.store.get(&table.files("_delta_log")[0]).unwrap().unwrap().into()).unwrap();
    let metadata = first.lines().find(|line| line.contains("metaData")).unwrap();
    let changed = metadata.replace(r#""configuration":{"#, r#""configuration":{"delta.appendOnly":"true","#);
    table.store.put("_delta_log/00000000000000000001.json", changed.into()).unwrap();
    assert!(table.try_open().err().unwrap().to_string().contains("delta.appendOnly"));
}
