//! Columns come, go and widen without a reload. What would lose data stops the entity.

use arrow::datatypes::DataType::{Int32, Int64, Utf8};

use crate::harness::bc::{Bc, Field, NAME, NO, WIDGETS, row, widget};
use crate::harness::sap::{self, Flow, ID, ORDERS, change};
use crate::harness::{Reader, decimal, in_both_modes};

const STOCK: Field = ("Stock-3", "Int32");

#[test]
fn a_new_column_is_null_in_old_rows_until_they_are_sent_again_at_their_old_versions() {
    in_both_modes(|mode| {
        let mut bc = Bc::new(mode);
        bc.apply(&[widget(1, 1, "bolt"), widget(2, 2, "nut")]);
        bc.change_fields(&[NO, NAME, STOCK]);
        bc.apply(&[row(3, 3, r#""3","pin",30"#)]);
        assert_eq!(bc.rows(), ["1|bolt|NULL", "2|nut|NULL", "3|pin|30"]);
        assert_eq!(bc.apply(&[row(1, 1, r#""1","bolt",10"#)]), [0, 1, 0, 3]);
        let rows = bc.table().rows_by(Reader::QueryBuilder, &["no_1", "stock_3"]);
        assert_eq!(rows, ["1|10", "2|NULL", "3|30"]);
    });
}

#[test]
fn files_from_before_and_after_a_new_column_are_applied_in_one_sync() {
    let mut bc = Bc::new("");
    bc.deliver("old.csv", &[widget(1, 1, "bolt"), widget(2, 2, "nut")]);
    bc.change_fields(&[NO, STOCK, NAME]);
    bc.apply(&[row(1, 1, r#""1",10,"bolt""#)]);
    assert_eq!(bc.rows(), ["1|10|bolt", "2|NULL|nut"]);
}

#[test]
fn a_column_that_stops_coming_is_kept() {
    in_both_modes(|mode| {
        let mut bc = Bc::with_fields(&[NO, NAME, STOCK], mode);
        bc.apply(&[row(1, 1, r#""1","bolt",10"#), row(2, 2, r#""2","nut",20"#)]);
        bc.change_fields(&[NO, NAME]);
        bc.apply(&[widget(2, 3, "wing nut")]);
        assert_eq!(bc.table().rows(&["name_2", "stock_3"]), ["bolt|10", "wing nut|NULL"]);
    });
}

#[test]
fn a_file_from_before_a_column_was_dropped_still_loads() {
    let mut bc = Bc::with_fields(&[NO, NAME, STOCK], "");
    bc.deliver("old.csv", &[row(1, 1, r#""1","bolt",10"#)]);
    bc.change_fields(&[NO, NAME]);
    bc.apply(&[widget(2, 2, "nut")]);
    assert_eq!(bc.rows(), ["1|bolt", "2|nut"]);
}

#[test]
fn a_column_that_the_schema_does_not_know_is_refused_until_it_does() {
    let mut bc = Bc::new("");
    bc.fields.push(STOCK);
    bc.deliver("early.csv", &[row(1, 1, r#""1","bolt",10"#)]);
    bc.sync().failed(&["early.csv", "Stock-3"]);
    bc.export_schema();
    bc.sync().succeeded();
    assert_eq!(bc.rows(), ["1|bolt|10"]);
}

#[test]
fn a_widened_column_is_rewritten() {
    in_both_modes(|mode| {
        let mut bc = Bc::with_fields(&[NO, STOCK], mode);
        bc.apply(&[row(1, 1, r#""1",-7"#)]);
        bc.change_fields(&[NO, ("Stock-3", "Int64")]);
        bc.apply(&[row(2, 2, r#""2",5000000000"#)]);
        assert_eq!(bc.table().types(&["stock_3"]), ["long"]);
        bc.change_fields(&[NO, ("Stock-3", "Decimal")]);
        bc.apply(&[row(3, 3, r#""3",0.25"#)]);
        assert_eq!(bc.table().types(&["stock_3"]), ["decimal(38,20)"]);
        for reader in [Reader::Polars, Reader::QueryBuilder, Reader::Files] {
            assert_eq!(bc.table().rows_by(reader, &["stock_3"]), ["-7", "0.25", "5000000000"], "{reader:?}");
        }
    });
}

#[test]
fn a_decimal_widens_to_hold_both_precisions_and_stays_wide() {
    let mut flow = Flow::with_columns(&[ID, ("NETWR", decimal(15, 2))], "");
    flow.load(&["1|1234567890123.45"]);
    flow.sync().succeeded();
    flow.columns[1].1 = decimal(9, 4);
    flow.apply(&[change("U", "2|0.0001")]);
    flow.columns[1].1 = decimal(5, 1);
    flow.apply(&[change("U", "3|0.5")]);
    assert_eq!(flow.table().types(&["netwr"]), ["decimal(17,4)"]);
    assert_eq!(flow.rows(), ["1|1234567890123.45", "2|0.0001", "3|0.5"]);
}

#[test]
fn a_widened_key_still_finds_its_rows_and_its_deletes() {
    let mut flow = Flow::with_columns(&[("ID", Int32), sap::NAME], "");
    flow.load(&["1|bolt", "2|nut"]);
    flow.apply(&[change("X", "2|NULL").sequence(5)]);
    flow.columns[0].1 = Int64;
    flow.apply(&["1|long bolt", "2|late", "5000000000|pin"].map(|cells| change("U", cells).sequence(4)));
    assert_eq!(flow.rows(), ["1|long bolt", "5000000000|pin"]);
}

#[test]
fn parts_of_a_flow_may_add_drop_and_reorder_columns() {
    let mut flow = Flow::new("");
    flow.load(&["1|bolt"]);
    flow.sync().succeeded();
    flow.columns = vec![("PLANT", Utf8), ID];
    flow.apply(&[change("U", "1000|2")]);
    assert_eq!(flow.table().rows(&["id", "name", "plant"]), ["1|bolt|NULL", "2|NULL|1000"]);
}

#[test]
fn a_lossy_change_of_type_stops_that_entity_alone_until_it_is_undone() {
    let mut bc = Bc::new("");
    let gadgets = bc.another("Gadget-50101");
    bc.apply(&[widget(1, 1, "bolt")]);
    bc.change_fields(&[NO, ("Name-2", "Int32")]);
    bc.deliver("b.csv", &[row(2, 2, r#""2",7"#)]);
    gadgets.deliver("a.csv", &[widget(1, 3, "lamp")]);
    bc.sync().failed(&["Widget-50100", "Name-2", "string", "integer", "undo"]).marked_as_failed(WIDGETS);
    assert_eq!((bc.rows(), gadgets.rows()), (vec!["1|bolt".to_owned()], vec!["1|lamp".to_owned()]));
    bc.change_fields(&[NO, NAME]);
    bc.sync().succeeded();
    assert_eq!(bc.rows(), ["1|bolt", "2|7"]);
}

#[test]
fn a_changed_key_stops_the_entity_until_its_table_is_rebuilt() {
    let flow = Flow::new("");
    flow.load(&["1|bolt"]);
    flow.sync().succeeded();
    flow.configure("", "key = ['ID', 'NAME']");
    flow.deliver("delta/part-a.parquet", &[change("U", "1|nut")]);
    flow.sync().failed(&["ORDERS", "key", "id, name", "folder"]).marked_as_failed(ORDERS);
    assert_eq!(flow.rows(), ["1|bolt"]);
    flow.rename("lake/data/sap/orders", "old orders");
    flow.sync().succeeded();
    assert_eq!(flow.rows(), ["1|bolt", "1|nut"]);
}

#[test]
fn a_table_that_is_no_longer_kept_by_company_has_changed_its_key() {
    let mut bc = Bc::new("");
    bc.apply(&[widget(1, 1, "bolt")]);
    bc.per_company = false;
    bc.export_schema();
    bc.deliver("b.csv", &[widget(1, 2, "nut")]);
    bc.sync().failed(&["key", "company"]).marked_as_failed(WIDGETS);
    assert_eq!(bc.rows(), ["1|bolt"]);
}

#[test]
fn changing_the_spelling_of_names_stops_the_entity() {
    let bc = Bc::new("");
    bc.apply(&[widget(1, 1, "bolt")]);
    bc.configure("names = 'source'");
    bc.deliver("b.csv", &[widget(2, 2, "nut")]);
    bc.sync().failed(&["names"]).marked_as_failed(WIDGETS);
    assert_eq!(bc.rows(), ["1|bolt"]);
}

#[test]
fn a_field_that_was_kept_as_text_and_returns_with_its_type_needs_a_rebuild() {
    let mut bc = Bc::with_fields(&[NO, STOCK], "");
    bc.deliver("old.csv", &[row(1, 1, r#""1",10"#)]);
    bc.change_fields(&[NO]);
    bc.sync().succeeded();
    bc.change_fields(&[NO, STOCK]);
    bc.sync().failed(&["Stock-3", "only old deltas", "move the table's folder away"]);
    bc.remove("lake/data/bc/widget_50100");
    bc.sync().succeeded();
    assert_eq!(bc.table().types(&["stock_3"]), ["integer"]);
}
