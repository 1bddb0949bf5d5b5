//! Settings that match nothing, and files that lie where none is read, do not pass in silence.

use crate::harness::NO_ROWS;
use crate::harness::bc::{Bc, widget};
use crate::harness::sap::{Flow, change};

#[test]
fn a_section_or_pattern_that_matches_no_entity_names_the_nearest() {
    for settings in ["[sources.bc.entities.Wigdet-50100]", "include = ['Widget-*', 'Wigdet-*']"] {
        let bc = Bc::new(settings);
        bc.another("Customer-18");
        bc.sync().warned(&["Wigdet", "nearest one is Widget-50100"]);
    }
}

#[test]
fn files_of_a_flow_outside_its_two_folders_are_counted() {
    let flow = Flow::new("");
    flow.load(&["1|bolt"]);
    flow.deliver("Deltas/part-a.csv", &[change("U", "2|nut")]);
    flow.deliver("Deltas/part-b.csv", &[change("U", "3|pin")]);
    flow.write(&flow.inside("delta/part-c.csv.tmp"), "");
    flow.sync().warned(&["sap.ORDERS", "2 files", "Deltas/part-a.csv"]);
}

#[test]
fn a_location_above_or_below_the_flows_is_noticed() {
    let flow = Flow::new("");
    flow.load(&["1|bolt"]);
    for (location, fact) in [(".", "1 file"), ("flows/ORDERS", "1 file"), ("flows/ORDERS/initial", "no entities")] {
        let source = format!("[sources.sap]\ntype = 'sap-replication-flow'\nlocation = '{location}'");
        flow.write("erplake.toml", format!("lake = '.lake'\n{source}"));
        flow.sync().warned(&[fact, "flows/ORDERS/initial"]);
    }
}

#[test]
fn packed_and_nested_deltas_are_counted() {
    let bc = Bc::new("");
    bc.deliver("a.csv.gz", &[widget(1, 1, "bolt")]);
    bc.deliver("old/b.csv", &[widget(2, 2, "nut")]);
    bc.sync().warned(&["2 files", "a.csv.gz"]);
}

#[test]
fn deltas_of_an_entity_that_the_manifest_lacks_are_noticed_unless_it_is_excluded() {
    let bc = Bc::new("");
    bc.write("exports/deltas/Gadget-50101/a.csv", "");
    bc.sync().warned(&["1 folder", "deltas/Gadget-50101", "manifest"]);
    bc.configure("exclude = ['Gadget-*']");
    assert_eq!(bc.sync().succeeded().stderr, "");
}

#[test]
fn a_type_for_no_column_keeps_the_table_from_being_made_and_later_is_a_warning() {
    let flow = Flow::new("").in_format("csv");
    flow.load(&["1|7"]);
    flow.configure("", "key = ['ID']\ntypes = { NAEM = 'int' }");
    flow.sync().failed(&["types", "NAEM"]);
    assert_eq!(flow.tables(), NO_ROWS);
    flow.configure("", "key = ['ID']\ntypes = { name = 'int' }");
    flow.sync().succeeded();
    flow.configure("", "key = ['ID']\ntypes = { name = 'int', LATER = 'date' }");
    flow.sync().warned(&["types", "LATER"]);
}
