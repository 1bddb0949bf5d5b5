//! Consolidations under a deadline, and with overrides.

use chrono::TimeDelta;
use erplake_model::ErrorKind;
use erplake_pipeline::{Limits, Overrides, Report, Stage, Task};

use crate::rig::Rig;

/// Each file is a round.
fn limits(rig: &Rig, minutes: i64) -> Limits {
    Limits { deadline: rig.now() + TimeDelta::minutes(minutes), round_bytes: 1, most_bytes: 1000 }
}

/// Runs a task and those that it hands on, through their text as a queue would. Reading a part takes a minute.
fn run_chain(rig: &Rig, entity: &str, minutes: i64) -> Vec<Report> {
    let (mut next, mut reports) = (Some(rig.task(entity, Overrides::default())), Vec::new());
    let read_slowly = |stage, done, _| rig.wait(TimeDelta::minutes((stage == Stage::Reading && done == 0).into()));
    while let Some(task) = next {
        let report = rig.run(&task, limits(rig, minutes), &read_slowly).unwrap();
        next = report.further.first().map(|it| serde_json::from_str(&serde_json::to_string(it).unwrap()).unwrap());
        reports.push(report);
    }
    reports
}

fn inserted(reports: &[Report]) -> Vec<u64> {
    reports.iter().map(|report| report.counts.inserted).collect()
}

#[test]
fn what_does_not_fit_before_the_deadline_is_handed_on() {
    let rig = Rig::bc(&["A"], "");
    ["1", "2", "3", "4", "5", "6", "7"].iter().for_each(|id| rig.deliver("A", id, &[id]));
    assert_eq!(inserted(&run_chain(&rig, "A", 5)), [3, 3, 1]);
    assert!(rig.pending().is_empty());
}

#[test]
fn a_file_refused_early_in_a_chain_is_remembered_and_does_not_start_the_chain_again() {
    let rig = Rig::bc(&["A"], "");
    ["bad", "good"].iter().for_each(|id| rig.deliver("A", id, &[id]));
    assert_eq!(inserted(&run_chain(&rig, "A", 2)), [0, 1]);
    assert!(rig.pending().is_empty());
    rig.wait(TimeDelta::hours(1));
    assert_eq!(rig.check().staleness.as_secs(), 3600);
}

#[test]
fn deleting_stops_at_the_deadline_and_goes_on_at_the_next_check() {
    let rig = Rig::bc(&["A"], "delete_deltas = true\ndelete_after = '0s'");
    rig.deliver("A", "1", &["1"]);
    let slow_merge = |stage, _, _| rig.wait(TimeDelta::minutes((stage == Stage::Merging).into()) * 10);
    assert_eq!(rig.run(&rig.task("A", Overrides::default()), limits(&rig, 5), &slow_merge).unwrap().rows, 1);
    assert!(rig.path("in/deltas/A/1.csv").exists());
    assert_eq!(rig.tick(), ["A"]);
    assert!(!rig.path("in/deltas/A/1.csv").exists());
}

#[test]
fn several_rounds_in_one_invocation_leave_nothing_pending() {
    let rig = Rig::bc(&["A"], "delete_deltas = true\ndelete_after = '0s'");
    ["1", "2", "3"].iter().for_each(|id| rig.deliver("A", id, &[id]));
    assert_eq!(inserted(&run_chain(&rig, "A", 60)), [3]);
    assert!(rig.pending().is_empty());
}

#[test]
fn files_that_are_bad_or_too_large_take_one_turn_and_hold_up_no_other() {
    let rig = Rig::bc(&["A"], "");
    rig.deliver("A", "1", &["bad"]);
    rig.deliver("A", "2", &["large"; 100]);
    rig.deliver("A", "3", &["good"]);
    let [report] = &run_chain(&rig, "A", 60)[..] else { panic!("it was handed on") };
    assert_eq!((report.rows, report.refused.len()), (1, 2));
    let too_large = report.refused[1].to_string();
    assert!(too_large.contains("2.csv: it has over 1000 B") && too_large.contains("`erplake sync`"), "{too_large}");
}

#[test]
fn history_that_takes_several_rounds_is_imported_whole() {
    let rig = Rig::bc(&["A"], "");
    ["1", "2", "3"].iter().for_each(|id| rig.write_rows(&format!("data/A/part-{id}.csv"), &[id]));
    rig.deliver("A", "4", &["4"]);
    assert_eq!(inserted(&run_chain(&rig, "A", 2)), [1, 1, 1, 1]);
}

fn flow() -> Rig {
    Rig::new("sap-replication-flow", "[sources.erp.entities.A]\nkey = ['ID']")
}

fn change(rig: &Rig, id: u32) {
    rig.write(&format!("A/delta/part-{id}.csv"), &format!("ID,__operation_type,__sequence_number\n{id},I,{id}\n"));
}

#[test]
fn a_snapshot_is_never_divided() {
    let rig = flow();
    (1..=3).for_each(|id| rig.write(&format!("A/initial/part-{id}.csv"), &format!("ID\n{id}\n")));
    rig.write("A/initial/_SUCCESS", "");
    (4..=5).for_each(|id| change(&rig, id));
    let run = |task: &Task| {
        rig.run(task, Limits { deadline: rig.now() + TimeDelta::seconds(30), ..limits(&rig, 0) }, &|stage, _, _| {
            rig.wait(TimeDelta::seconds((stage == Stage::Merging).into()) * 20);
        })
    };
    let first = run(&rig.task("A", Overrides::default())).unwrap();
    assert_eq!((first.rows, run(&first.further[0]).unwrap().rows), (4, 5));
}

#[test]
fn a_snapshot_beyond_the_limit_is_refused_before_it_is_read() {
    let rig = flow();
    (1..=3).for_each(|id| rig.write(&format!("A/initial/part-{id}.csv"), &format!("ID\n{}", "1\n".repeat(200))));
    rig.write("A/initial/_SUCCESS", "");
    let error = rig.run(&rig.task("A", Overrides::default()), limits(&rig, 5), &|_, _, _| panic!("read")).unwrap_err();
    assert!(error.kind() == ErrorKind::Stopped && error.to_string().contains("the first load has over"), "{error}");
}

#[test]
fn a_round_that_overruns_commits_nothing_and_is_not_repeated_at_every_check() {
    let rig = Rig::bc(&["A"], "");
    rig.deliver("A", "1", &["1"]);
    let crawl = |_, _, _| rig.wait(TimeDelta::minutes(10));
    let error = rig.run(&rig.task("A", Overrides::default()), limits(&rig, 5), &crawl).unwrap_err();
    assert!(error.kind() == ErrorKind::Stopped && error.to_string().contains("takes longer"), "{error}");
    assert!(!rig.path("lake/data/erp/a/_delta_log").exists() && rig.pending().is_empty());
    let task = rig.task("A", Overrides::default());
    assert_eq!(rig.run(&task, limits(&rig, 5), &|_, _, _| panic!("read")).unwrap_err(), error);
    rig.wait(TimeDelta::hours(1));
    assert_eq!(rig.run(&task, limits(&rig, 5), &|_, _, _| {}).unwrap().rows, 1);
}

#[test]
fn a_caller_overrides_delete_deltas_either_way() {
    for (configured, asked) in [(false, true), (true, false)] {
        let rig = Rig::bc(&["A"], &format!("delete_deltas = {configured}\ndelete_after = '0s'"));
        rig.deliver("A", "1", &["1"]);
        let task = rig.task("A", Overrides { delete_deltas: Some(asked), ..Overrides::default() });
        assert_eq!(rig.pipeline().handle(&task, &|_, _, _| {}).unwrap().rows, 1);
        assert_eq!(rig.path("in/deltas/A/1.csv").exists(), !asked);
    }
}

#[test]
fn deltas_that_an_override_has_deleted_are_not_taken_for_a_restart() {
    let mut rig = flow();
    rig.settings.insert_str(0, "delete_deltas = false\ndelete_after = '0s'\n");
    change(&rig, 1);
    let sync = |overrides| rig.pipeline().handle(&rig.task("A", overrides), &|_, _, _| {}).unwrap().rows;
    assert_eq!(sync(Overrides { delete_deltas: Some(true), ..Overrides::default() }), 1);
    rig.write("A/initial/_SUCCESS", "");
    assert_eq!(sync(Overrides::default()), 1);
}
