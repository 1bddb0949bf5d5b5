//! Syncs that fail, are killed or run at once leave the table that one undisturbed sync would.

use std::ops::RangeInclusive;
use std::time::Duration;

use crate::harness::bc::{Bc, Row, WIDGETS, deletion, widget};
use crate::harness::{NO_ROWS, Run, in_both_modes};

/// The same widgets in each round, at higher versions and named after it.
fn round(number: u32, ids: RangeInclusive<u32>) -> Vec<Row> {
    ids.map(|id| widget(id, number * 10_000 + id, &format!("round {number}"))).collect()
}

#[test]
fn a_sync_that_could_not_commit_deletes_nothing_and_its_retry_gives_the_same_table() {
    let (bc, obstacle) = (Bc::new("delete_deltas = true"), "lake/data/bc/widget_50100/_delta_log");
    bc.deliver("a.csv", &[widget(1, 1, "bolt"), widget(2, 2, "nut"), deletion(2, 3)]);
    bc.write(obstacle, "a file where the log's folder belongs");
    bc.sync().failed(&["_delta_log"]).marked_as_failed(WIDGETS);
    assert_eq!(bc.deltas(), ["a.csv"]);
    bc.remove(obstacle);
    assert_eq!(bc.sync().succeeded().counts(WIDGETS), [1, 0, 0, 1]);
    assert_eq!(bc.rows(), ["1|bolt"]);
}

#[test]
fn a_sync_killed_after_any_of_its_writes_shows_all_or_nothing_and_is_completed_by_the_next() {
    in_both_modes(|mode| {
        let bc = Bc::new(&format!("{mode}\ndelete_deltas = true"));
        bc.apply(&round(0, 1..=500));
        for writes in 1..=5 {
            bc.deliver(&format!("{writes}.csv"), &round(writes, 1..=500));
            let enough = bc.files("lake").len() + writes as usize;
            let mut sync = bc.start(&["sync"]);
            while sync.try_wait().unwrap().is_none() && bc.files("lake").len() < enough {
                std::thread::sleep(Duration::from_micros(200));
            }
            sync.kill().unwrap();
            sync.wait().unwrap();

            let whole = |number| vec![format!("round {number}"); 500];
            assert!([whole(writes - 1), whole(writes)].contains(&bc.table().rows(&["name_2"])));
            bc.sync().succeeded();
            assert_eq!(bc.table().rows(&["name_2"]), whole(writes));
            assert_eq!(bc.deltas(), NO_ROWS);
        }
    });
}

#[test]
fn two_syncs_at_once_apply_each_change_once() {
    in_both_modes(|mode| {
        let bc = Bc::new(mode);
        for number in 1..=4 {
            bc.deliver(&format!("{number}.csv"), &round(number, 1..=number * 300));
            let runs = [bc.start(&["sync"]), bc.start(&["sync"])].map(Run::of);
            let [first, second] = runs.map(|run| run.succeeded().counts(WIDGETS));
            assert_eq!([first[0] + second[0], first[1] + second[1]], [300, u64::from(number - 1) * 300]);
        }
        assert_eq!(bc.table().rows(&["name_2"]), vec!["round 4"; 1200]);
    });
}

#[test]
fn two_syncs_at_once_may_both_delete_deltas() {
    let bc = Bc::new("delete_deltas = true");
    for number in 0..4 {
        for file in number * 5..number * 5 + 5 {
            bc.deliver(&format!("{file}.csv"), &round(1, file * 20..=file * 20 + 19));
        }
        for run in [bc.start(&["sync"]), bc.start(&["sync"])].map(Run::of) {
            run.succeeded();
        }
    }
    assert_eq!(bc.rows().len(), 400);
    assert_eq!(bc.deltas(), NO_ROWS);
}
