//! The command line, its exit codes, and which entities go to which tables.

use crate::harness::bc::{Bc, WIDGETS, widget};
use crate::harness::sap::{Flow, change};
use crate::harness::{NO_ROWS, Site};

const GADGETS: &str = "bc.Gadget-50101";

/// Widgets and gadgets, with a row each.
fn two_entities(settings: &str) -> Bc {
    let bc = Bc::new(settings);
    bc.deliver("a.csv", &[widget(1, 1, "bolt")]);
    bc.another("Gadget-50101").deliver("a.csv", &[widget(1, 2, "lamp")]);
    bc
}

fn second_source(location: &str) -> String {
    format!("[sources.second]\ntype = 'bc2adls'\nlocation = '{location}'")
}

#[test]
fn the_summary_has_a_header_and_a_line_for_each_entity() {
    let run = two_entities("").sync();
    let header: Vec<_> = run.succeeded().stdout.lines().next().unwrap().split_whitespace().collect();
    assert_eq!(header, ["entity", "inserted", "updated", "deleted", "rows"]);
    assert_eq!(run.entities(), [GADGETS, WIDGETS]);
    assert_eq!(run.stderr, "", "progress is for terminals");
}

#[test]
fn relative_paths_start_at_the_configuration_file() {
    let (bc, elsewhere) = (two_entities(""), Site::new());
    bc.rename("erplake.toml", "other.toml");
    elsewhere.run(&["sync", "--config", bc.path("other.toml").to_str().unwrap()]).succeeded();
    assert_eq!(bc.rows(), ["1|bolt"]);
    assert_eq!(elsewhere.files(""), NO_ROWS);
}

#[test]
fn a_wrong_call_exits_with_two() {
    let bc = two_entities("");
    bc.run(&["sink"]).was_called_wrongly(&["sink"]);
    bc.run(&["sync", "--fast"]).was_called_wrongly(&["--fast"]);
    bc.run(&["sync", "--config", "absent.toml"]).was_called_wrongly(&["absent.toml"]);
    Site::new().sync().was_called_wrongly(&["erplake.toml"]);
    assert_eq!(bc.tables(), NO_ROWS);
}

#[test]
fn a_wrong_configuration_exits_with_two_and_names_the_nearest_key() {
    let bc = two_entities("delete_detlas = true");
    bc.sync().was_called_wrongly(&["erplake.toml", "delete_detlas", "delete_deltas"]);
    bc.configure("not TOML");
    bc.sync().was_called_wrongly(&["erplake.toml", "line 5"]);
    assert_eq!(bc.tables(), NO_ROWS);
}

#[test]
fn a_missing_source_folder_exits_with_one_and_other_sources_are_done() {
    let bc = two_entities(&second_source("nowhere"));
    assert_eq!(bc.sync().failed(&["nowhere"]).counts(WIDGETS), [1, 0, 0, 1]);
    Flow::new("").sync().failed(&["flows"]);
}

#[test]
fn entities_are_selected_in_either_spelling() {
    let bc = two_entities("");
    assert_eq!(bc.run(&["sync", WIDGETS]).succeeded().entities(), [WIDGETS]);
    assert_eq!(bc.tables(), ["bc/widget_50100"]);
    assert_eq!(bc.run(&["sync", "bc.gadget_50101"]).succeeded().entities(), [GADGETS]);
    assert_eq!(bc.run(&["sync", WIDGETS, GADGETS, "bc"]).succeeded().entities(), [GADGETS, WIDGETS]);
}

#[test]
fn selecting_a_source_leaves_the_others_unopened() {
    let bc = two_entities(&second_source("nowhere"));
    assert_eq!(bc.run(&["sync", "bc"]).succeeded().entities(), [GADGETS, WIDGETS]);
}

#[test]
fn an_unknown_selection_exits_with_two() {
    let bc = two_entities("");
    bc.run(&["sync", "crm"]).was_called_wrongly(&["crm"]);
    bc.run(&["sync", "bc.Sprocket-1"]).was_called_wrongly(&["Sprocket-1"]);
    assert_eq!(bc.tables(), NO_ROWS);
}

#[test]
fn include_and_exclude_choose_entities_in_either_spelling() {
    for settings in [
        "include = ['Widget-*']",
        "include = ['widget_50100']",
        "exclude = ['Gadget-*']",
        "include = ['*get*']\nexclude = ['gadget_*']",
    ] {
        let bc = two_entities(settings);
        assert_eq!(bc.sync().succeeded().entities(), [WIDGETS], "{settings}");
        assert_eq!(bc.tables(), ["bc/widget_50100"], "{settings}");
    }
}

#[test]
fn each_folder_of_a_flow_is_an_entity_unless_it_is_excluded() {
    let flow = Flow::new("exclude = ['Z*']");
    flow.write("flows/.sap.rms.container", "{}");
    for entity in [flow.clone(), flow.another("MARA"), flow.another("ZTEST")] {
        entity.load(&["1|bolt"]);
    }
    flow.sync().succeeded();
    assert_eq!(flow.tables(), ["sap/mara", "sap/orders"]);
}

#[test]
fn an_entity_whose_table_name_is_taken_gets_another_and_both_keep_theirs() {
    let flow = Flow::new("");
    flow.load(&["1|order"]);
    let first = flow.another("SALES_ITEM");
    first.load(&["1|first"]);
    flow.sync().succeeded();
    let second = flow.another("SALES-ITEM");
    second.load(&["1|second"]);
    flow.sync().succeeded();
    assert_eq!(first.rows(), ["1|first"]);

    first.restart();
    second.apply(&[change("U", "2|second")]);
    let tables = flow.tables();
    assert!(tables.len() == 3 && tables[2].starts_with("sap/sales_item_"), "{tables:?}");
    assert_eq!(flow.table_at(&tables[2]).rows(&["id", "name"]), ["1|second", "2|second"]);
    assert_eq!(first.rows(), ["1|first"]);
    assert_eq!(flow.run(&["sync", &tables[2].replace('/', ".")]).succeeded().entities(), ["sap.SALES-ITEM"]);
}

#[test]
fn entities_whose_table_names_collide_in_their_first_sync_get_a_table_each() {
    let flow = Flow::new("");
    flow.load(&["1|order"]);
    flow.another("SALES_ITEM").load(&["1|one"]);
    flow.another("SALES-ITEM").load(&["1|other"]);
    flow.sync().succeeded();
    let mut names: Vec<_> = flow.tables().iter().map(|table| flow.table_at(table).rows(&["name"]).join(",")).collect();
    names.sort();
    assert_eq!(names, ["one", "order", "other"]);
}

#[test]
fn a_changed_location_stops_the_entity_unless_it_is_declared_as_a_move() {
    let bc = Bc::new("");
    bc.apply(&[widget(1, 1, "bolt")]);
    bc.deliver("b.csv", &[widget(2, 2, "nut")]);
    bc.rename("exports", "moved");
    bc.replace("erplake.toml", "'exports'", "'moved'");
    bc.sync().failed(&["exports", "moved_from"]).marked_as_failed(WIDGETS);
    assert_eq!(bc.rows(), ["1|bolt"]);

    bc.append("erplake.toml", "moved_from = 'exports'");
    assert_eq!(bc.sync().succeeded().counts(WIDGETS), [1, 0, 0, 2]);
    bc.replace("erplake.toml", "moved_from = 'exports'", "");
    bc.write("moved/deltas/Widget-50100/c.csv", bc.csv(&[widget(3, 3, "pin")]));
    assert_eq!(bc.sync().succeeded().counts(WIDGETS), [1, 0, 0, 3]);
}
