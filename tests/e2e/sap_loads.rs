//! The first load of a replication flow, and the one that follows a restart.

use crate::harness::sap::{Flow, ORDERS, change, loaded};
use crate::harness::{NO_ROWS, in_both_modes};

fn numbered(count: u32) -> Vec<String> {
    (0..count).map(|id| format!("{id}|row")).collect()
}

/// A synced table of `before` rows, whose flow has then been restarted and has loaded `after` of them.
fn reloaded(before: u32, after: u32, settings: &str) -> Flow {
    let flow = Flow::new(settings);
    flow.load(&numbered(before));
    flow.sync().succeeded();
    flow.restart();
    flow.load(&numbered(after));
    flow
}

#[test]
fn a_load_and_its_deltas_wait_for_the_success_marker() {
    let flow = Flow::new("delete_deltas = true");
    flow.deliver("initial/part-a.parquet", &loaded(&["1|bolt"]));
    flow.deliver("delta/part-b.parquet", &[change("U", "2|nut")]);
    assert_eq!(flow.sync().succeeded().counts(ORDERS), [0, 0, 0, 0]);
    flow.deliver("initial/part-c.parquet", &loaded(&["3|pin"]));
    flow.finish_load();
    flow.sync().succeeded();
    assert_eq!(flow.rows(), ["1|bolt", "2|nut", "3|pin"]);
}

#[test]
fn a_part_copied_in_after_the_marker_joins_the_load_below_the_deltas() {
    in_both_modes(|mode| {
        let flow = Flow::new(mode);
        flow.load(&["1|loaded"]);
        flow.apply(&[change("U", "2|changed"), change("X", "3|NULL")]);
        let late = ["2|loaded", "3|loaded", "4|loaded"].map(|cells| change("L", cells).written(0));
        flow.deliver("initial/part-late.parquet", &late);
        assert_eq!(flow.sync().succeeded().counts(ORDERS), [1, 0, 0, 3]);
        assert_eq!(flow.rows(), ["1|loaded", "2|changed", "4|loaded"]);
    });
}

#[test]
fn a_load_of_no_rows_gives_an_empty_table() {
    let flow = Flow::new("");
    flow.load(&NO_ROWS);
    flow.sync().succeeded();
    assert_eq!(flow.rows(), NO_ROWS);
    assert_eq!(flow.apply(&[change("I", "1|bolt")]), [1, 0, 0, 1]);
}

#[test]
fn the_load_of_a_restarted_flow_replaces_the_table() {
    in_both_modes(|mode| {
        let flow = Flow::new(mode);
        flow.load(&["1|old", "2|old", "3|old"]);
        flow.apply(&[change("U", "1|changed").sequence(900), change("X", "3|NULL").sequence(901)]);
        flow.restart();
        flow.load(&["1|new", "3|new", "4|new"]);
        assert_eq!(flow.sync().succeeded().counts(ORDERS), [2, 1, 1, 3]);
        assert_eq!(flow.rows(), ["1|new", "3|new", "4|new"]);
        flow.apply(&[change("U", "1|numbered afresh").sequence(1)]);
        assert_eq!(flow.rows(), ["1|numbered afresh", "3|new", "4|new"]);
    });
}

#[test]
fn the_old_table_stays_until_the_new_load_has_finished() {
    let flow = Flow::new("");
    flow.load(&["1|old", "2|old"]);
    flow.sync().succeeded();
    flow.restart();
    flow.deliver("initial/part-new.parquet", &loaded(&["1|new", "3|new"]));
    flow.apply(&[change("U", "3|changed")]);
    assert_eq!(flow.rows(), ["1|old", "2|old"]);
    flow.finish_load();
    flow.sync().succeeded();
    assert_eq!(flow.rows(), ["1|new", "3|changed"]);
}

#[test]
fn a_refused_part_holds_the_whole_new_load_back() {
    let flow = reloaded(3, 1, "");
    flow.write(&flow.inside("initial/part-bad.parquet"), "this is not Parquet");
    flow.sync().failed(&["part-bad.parquet"]);
    assert_eq!(flow.rows(), numbered(3));
    flow.deliver("initial/part-bad.parquet", &loaded(&["7|mended"]));
    flow.sync().succeeded();
    assert_eq!(flow.rows(), ["0|row", "7|mended"]);
}

#[test]
fn tidying_away_the_parts_of_the_load_is_no_restart() {
    let flow = Flow::new("");
    flow.load(&["1|bolt"]);
    flow.apply(&[change("U", "2|nut")]);
    flow.remove(&flow.inside("initial"));
    flow.apply(&[change("U", "3|pin")]);
    assert_eq!(flow.rows(), ["1|bolt", "2|nut", "3|pin"]);
}

#[test]
fn a_load_that_would_remove_over_half_of_a_large_table_waits_for_permission() {
    let flow = reloaded(1000, 499, "");
    for _ in 0..2 {
        flow.sync().failed(&["ORDERS", "--allow-shrink"]).marked_as_failed(ORDERS);
    }
    assert_eq!(flow.rows().len(), 1000);
    assert_eq!(flow.run(&["sync", "--allow-shrink"]).succeeded().counts(ORDERS)[2..], [501, 499]);
    assert_eq!(flow.rows().len(), 499);
}

#[test]
fn half_of_a_table_or_most_of_a_small_one_may_go_unasked_and_any_share_with_the_setting() {
    for (before, after, settings) in [(1000, 500, ""), (999, 1, ""), (1000, 1, "allow_shrink = true")] {
        let flow = reloaded(before, after, settings);
        flow.sync().succeeded();
        assert_eq!(flow.rows().len(), after as usize);
    }
}

#[test]
fn deletes_that_the_source_has_sent_need_no_permission() {
    let flow = Flow::new("");
    flow.load(&numbered(1000));
    flow.sync().succeeded();
    let deletes: Vec<_> = numbered(900).iter().map(|cells| change("D", cells)).collect();
    assert_eq!(flow.apply(&deletes), [0, 0, 900, 100]);
}

#[test]
fn a_touched_marker_without_parts_never_empties_the_table() {
    for (settings, deltas) in [("delete_deltas = true", &[change("U", "1|changed")][..]), ("", &[])] {
        let flow = Flow::new(settings);
        flow.deliver("initial/part-a.parquet", &loaded(&["1|bolt", "2|nut"]));
        flow.finish_load();
        flow.sync().succeeded();
        if !deltas.is_empty() {
            flow.apply(deltas);
        }
        flow.remove(&flow.inside("initial/part-a.parquet"));
        flow.finish_load();
        assert_eq!(flow.sync().warned(&["_SUCCESS is new", "keeps its rows"]).counts(ORDERS), [0, 0, 0, 2]);
    }
}

#[test]
fn a_marker_that_comes_ahead_of_its_parts_is_a_restart_once_they_follow() {
    let flow = Flow::new("delete_deltas = true\nretention = '90years'");
    flow.finish_load();
    flow.apply(&[change("U", "1|old")]);
    flow.finish_load();
    assert_eq!(flow.apply(&[change("U", "2|early")]), [1, 0, 0, 2]);
    flow.deliver("initial/part-a.parquet", &loaded(&["3|new"]));
    flow.sync().succeeded();
    assert_eq!(flow.rows(), ["2|early", "3|new"]);
}

#[test]
fn a_load_without_parts_is_a_restart_if_the_old_deltas_went_with_the_old_load() {
    let flow = Flow::new("");
    flow.load(&["1|old"]);
    flow.apply(&[change("U", "2|old")]);
    flow.restart();
    flow.finish_load();
    assert_eq!(flow.sync().succeeded().counts(ORDERS), [0, 0, 2, 0]);
}

#[test]
fn a_new_load_beside_the_old_one_stops_the_entity_until_that_is_removed() {
    let flow = Flow::new("");
    flow.deliver("initial/part-old.parquet", &loaded(&["1|old", "2|old"]));
    flow.finish_load();
    flow.apply(&[change("U", "1|changed")]);
    flow.load(&["1|new"]);
    flow.sync().failed(&["remove the old parts"]).marked_as_failed(ORDERS);
    assert_eq!(flow.rows(), ["1|changed", "2|old"]);
    flow.remove(&flow.inside("initial/part-old.parquet"));
    flow.sync().succeeded();
    assert_eq!(flow.rows(), ["1|new"]);
}

#[test]
fn an_empty_parquet_part_holds_its_load_back_and_is_no_failure() {
    let flow = reloaded(3, 1, "");
    flow.write(&flow.inside("initial/part-b.parquet"), "");
    assert!(flow.sync().succeeded().stdout.contains("part-b.parquet is still empty"));
    assert_eq!(flow.rows(), numbered(3));
    flow.deliver("initial/part-b.parquet", &loaded(&["7|filled"]));
    flow.sync().succeeded();
    assert_eq!(flow.rows(), ["0|row", "7|filled"]);
}
