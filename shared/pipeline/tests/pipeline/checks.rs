//! Which entities a check or an event queues.

use std::fs;

use chrono::TimeDelta;
use erplake_pipeline::Overrides;

use crate::rig::{Rig, entities};

const NONE: [&str; 0] = [];
const FEW: [&str; 2] = ["A", "AB"];
/// Enough to be listed all at once.
const MANY: [&str; 6] = ["A", "AB", "C", "D", "E", "F"];

#[test]
fn only_entities_whose_files_have_changed_are_queued() {
    for all in [&FEW[..], &MANY] {
        let rig = Rig::bc(all, "");
        rig.deliver("A", "1", &["x"]);
        assert_eq!(rig.tick(), all);
        assert_eq!(rig.tick(), NONE);
        rig.deliver("AB", "1", &["x"]);
        assert_eq!(rig.tick(), ["AB"]);
        rig.deliver("A", "1", &["x", "grown"]);
        assert_eq!(rig.tick(), ["A"]);
        rig.declare("AB", &[("Name-1", "String")]);
        assert_eq!(rig.tick(), ["AB"]);
        assert_eq!(rig.tick(), NONE);
    }
}

#[test]
fn a_flow_is_queued_when_its_load_gets_its_marker() {
    let keys: String = MANY.map(|name| format!("[sources.erp.entities.{name}]\nkey = ['ID']\n")).concat();
    let rig = Rig::new("sap-replication-flow", &keys);
    MANY.iter().for_each(|name| rig.write(&format!("{name}/initial/part-1.csv"), "ID\n1\n"));
    assert_eq!(rig.tick(), MANY);
    assert_eq!(rig.tick(), NONE);
    rig.write("C/initial/_SUCCESS", "");
    assert_eq!(rig.tick(), ["C"]);
    assert!(rig.path("lake/data/erp/c/_delta_log").exists());
    assert_eq!(rig.tick(), NONE);
}

#[test]
fn a_lost_task_is_queued_again_and_the_lake_counts_as_stale_until_it_has_run() {
    let rig = Rig::bc(&["A"], "");
    rig.tick();
    rig.deliver("A", "1", &["x"]);
    assert_eq!(rig.check().staleness.as_secs(), 0);
    rig.wait(TimeDelta::minutes(15));
    assert_eq!(rig.check().staleness.as_secs(), 900);
    assert_eq!(rig.tick(), ["A"]);
    rig.deliver("A", "2", &["y"]);
    assert_eq!(rig.check().staleness.as_secs(), 0, "input that keeps coming is no backlog");
}

#[test]
fn a_refused_file_is_tried_hourly_or_when_mended_and_is_stale_meanwhile() {
    let rig = Rig::bc(&["A"], "");
    rig.deliver("A", "1", &["bad"]);
    rig.tick();
    rig.wait(TimeDelta::minutes(30));
    assert_eq!((rig.pending().len(), rig.check().staleness.as_secs()), (0, 1800));
    rig.wait(TimeDelta::minutes(30));
    assert_eq!(rig.tick(), ["A"]);
    assert_eq!(rig.check().staleness.as_secs(), 3600);
    rig.deliver("A", "1", &["good"]);
    assert_eq!(rig.tick(), ["A"]);
    assert_eq!((rig.pending().len(), rig.check().staleness.as_secs()), (0, 0));
}

#[test]
fn changed_settings_a_lost_status_and_a_day_without_a_run_each_queue_an_entity() {
    let mut rig = Rig::bc(&FEW, "");
    rig.tick();
    rig.settings += "[sources.erp.entities.A]\ndeletion_vectors = false";
    assert_eq!(rig.tick(), ["A"]);
    for note in fs::read_dir(rig.path("lake/_erplake/status/erp")).unwrap() {
        fs::write(note.unwrap().path(), "{damaged").unwrap();
    }
    assert_eq!(rig.tick(), FEW);
    fs::remove_dir_all(rig.path("lake/_erplake/checks")).unwrap();
    assert_eq!(rig.tick(), NONE);
    rig.wait(TimeDelta::days(1));
    assert_eq!(rig.tick(), FEW);
    assert_eq!(rig.tick(), NONE);
}

#[test]
fn an_entity_comes_back_once_to_delete_a_file_after_its_quiet_period() {
    let rig = Rig::bc(&["A"], "delete_deltas = true\ndelete_after = '2h'");
    rig.deliver("A", "1", &["x"]);
    rig.tick();
    rig.wait(TimeDelta::hours(1));
    assert_eq!(rig.tick(), NONE);
    rig.wait(TimeDelta::hours(1));
    assert_eq!(rig.tick(), ["A"]);
    assert!(!rig.path("in/deltas/A/1.csv").exists());
    assert_eq!(rig.tick(), NONE);
}

#[test]
fn a_file_that_arrives_during_a_run_leaves_the_entity_pending() {
    let rig = Rig::bc(&["A"], "delete_deltas = true\ndelete_after = '0s'");
    rig.deliver("A", "1", &["x"]);
    let task = rig.task("A", Overrides::default());
    rig.pipeline().handle(&task, &|_, _, _| rig.deliver("A", "2", &["y"])).unwrap();
    assert_eq!(rig.pending(), ["A"]);
    assert_eq!(rig.pipeline().handle(&task, &|_, _, _| {}).unwrap().rows, 2);
}

#[test]
fn input_waits_for_its_entitys_schedule_and_a_missed_time_is_made_up() {
    let rig = Rig::bc(&FEW, "[sources.erp.entities.A]\nschedule = '0 3 * * * Europe/Berlin'");
    assert_eq!(rig.tick(), FEW);
    FEW.iter().for_each(|entity| rig.deliver(entity, "1", &["x"]));
    assert_eq!(rig.tick(), ["AB"]);
    rig.wait(TimeDelta::minutes(100));
    assert_eq!((rig.pending().len(), rig.check().staleness.as_secs()), (0, 0));
    rig.wait(TimeDelta::minutes(10));
    assert_eq!(rig.pending(), ["A"]);
    rig.wait(TimeDelta::hours(5));
    assert_eq!(rig.tick(), ["A"]);
    rig.deliver("A", "2", &["y"]);
    assert_eq!(rig.tick(), NONE);
}

#[test]
fn a_time_that_finds_no_input_is_used_up() {
    let rig = Rig::bc(&["A"], "schedule = '1h'");
    rig.tick();
    rig.wait(TimeDelta::hours(1));
    assert_eq!(rig.tick(), NONE);
    rig.deliver("A", "1", &["x"]);
    assert_eq!(rig.tick(), NONE);
    rig.wait(TimeDelta::hours(1));
    assert_eq!(rig.tick(), ["A"]);
}

#[test]
fn an_event_concerns_the_entity_whose_file_it_is_unless_that_has_a_schedule() {
    let rig = Rig::bc(&MANY, "exclude = ['E']\n[sources.erp.entities.F]\nschedule = '1h'");
    let pipeline = rig.pipeline();
    let concerned = |paths: &[&str]| entities(&pipeline.concerned(&pipeline.config().sources[0], paths).unwrap());
    assert_eq!(concerned(&["deltas/AB/1.csv", "deltas/AB/2.csv", "C.cdm.json", "data/D/0.parquet"]), ["AB", "C", "D"]);
    assert_eq!(concerned(&["deltas/E/1.csv", "deltas/F/1.csv", "deltas/ABC/1.csv", "A"]), NONE);
    assert_eq!(concerned(&["deltas.manifest.cdm.json"]), ["A", "AB", "C", "D"]);
}

#[test]
fn an_entity_can_do_without_its_sources_schedule() {
    let rig = Rig::bc(&FEW, "schedule = '1h'\n[sources.erp.entities.A]\nschedule = 'always'");
    rig.tick();
    FEW.iter().for_each(|entity| rig.deliver(entity, "1", &["x"]));
    assert_eq!(rig.tick(), ["A"]);
}

#[test]
fn a_scheduled_entity_that_fails_is_tried_hourly_and_not_only_at_its_next_time() {
    let rig = Rig::bc(&FEW, "schedule = '7d'");
    rig.deliver("A", "1", &["bad"]);
    fs::remove_file(rig.path("in/AB.cdm.json")).unwrap();
    assert_eq!(rig.tick(), FEW);
    assert_eq!(rig.tick(), NONE);
    rig.deliver("A", "1", &["good"]);
    rig.declare("AB", &[]);
    rig.wait(TimeDelta::hours(1));
    assert_eq!(rig.tick(), FEW);
    assert_eq!((rig.pending().len(), rig.check().staleness.as_secs()), (0, 0));
}

#[test]
fn a_load_that_never_gets_its_marker_is_stale() {
    let rig = Rig::new("sap-replication-flow", "entities.A.key = ['ID']");
    rig.write("A/initial/part-1.csv", "ID\n1\n");
    rig.tick();
    rig.wait(TimeDelta::hours(2));
    assert_eq!((rig.pending().len(), rig.check().staleness.as_secs()), (0, 7200));
}
