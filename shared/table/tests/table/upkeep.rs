//! Compaction, checkpoints, log clean-up and vacuum.

use std::sync::atomic::Ordering::Relaxed;

use crate::fixture::{Fixture, delete, put, rows};

#[test]
fn after_thousands_of_commits_opening_reads_a_handful_of_files() {
    let table = Fixture::new();
    let mut open = table.open();
    for _ in 0..2005 {
        table.merge_runs(&mut open, Default::default(), vec![]).unwrap();
        open.maintain(&table.settings, &table.workers).unwrap();
    }
    table.watched.reads.store(0, Relaxed);
    assert_eq!(table.open().version(), Some(2004));
    assert!(table.watched.reads.load(Relaxed) <= 13);
}

#[test]
fn small_syncs_leave_few_files_and_forget_no_delete() {
    let table = Fixture::new();
    for number in 0..40 {
        table.sync(&[put(number, 1, "row"), delete(100 + number, 5)]);
    }
    table.hours_ahead.store(49, Relaxed);
    table.sync(&[]);
    assert!(table.files("part-").len() <= 8 && table.files("_erplake/tombstones").len() <= 8);
    assert_eq!(table.sync(&rows(100..140, 4)).inserted, 0);
    assert_eq!(table.content().len(), 40);
}

#[test]
fn a_file_is_rewritten_once_over_a_third_of_it_is_dead() {
    let table = Fixture::new();
    table.sync(&rows(0..9, 1));
    table.sync(&[delete(0, 2), delete(1, 2), delete(2, 2)]);
    assert_eq!((table.files("part-").len(), table.files("deletion_vector").len()), (1, 1));
    table.sync(&[delete(3, 2)]);
    assert_eq!((table.files("part-").len(), table.files("deletion_vector").len()), (2, 1));
}

#[test]
fn an_old_file_stays_for_the_retention_after_it_was_replaced() {
    let table = Fixture::new();
    table.sync(&rows(0..1, 1));
    table.store.put("notes.parquet", "not the table's".into()).unwrap();
    let first = table.files("part-").remove(0);
    let stays_until = |hours| {
        table.hours_ahead.store(hours, Relaxed);
        table.open().maintain(&table.settings, &table.workers).unwrap();
        table.files("part-").contains(&first)
    };
    assert!(stays_until(100));
    table.sync(&rows(0..1, 2));
    assert!(stays_until(147));
    assert!(!stays_until(172));
    assert_eq!((table.texts(), table.files("notes").len()), (vec!["0 at 2".to_owned()], 1));
}

#[test]
fn a_follower_that_lags_past_vacuum_is_told_so() {
    let table = Fixture::new();
    table.sync(&rows(0..1, 1));
    let follow = || table.open().changes(0..=0, &table.workers, &mut |_| Ok(())).unwrap();
    assert!(follow());
    table.hours_ahead.store(49, Relaxed);
    table.sync(&[]);
    assert!(!follow());
}

#[test]
fn a_table_opens_without_its_checkpoint_pointer() {
    let table = Fixture::new();
    (0..12).for_each(|number| _ = table.sync(&rows(number..=number, 1)));
    table.store.delete(&table.files("_delta_log/0000000000000000000")).unwrap();
    table.store.put("_delta_log/_last_checkpoint", "{".into()).unwrap();
    assert_eq!(table.content().len(), 12);
}
