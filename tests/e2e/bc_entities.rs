//! Business Central's manifest, its entities, and the names of their tables and columns.

use crate::harness::NO_ROWS;
use crate::harness::bc::{Bc, MANIFEST, NAME, NO, WIDGETS, deletion, guid, row, widget};

const UNNUMBERED: [&str; 6] =
    ["timestamp", "systemId", "SystemCreatedAt", "SystemCreatedBy", "SystemModifiedAt", "SystemModifiedBy"];

/// An export with the option "IDs for duplicates only".
fn unnumbered() -> Bc {
    let mut bc = Bc::undeclared("");
    (bc.entity, bc.system_names) = ("Widget", UNNUMBERED);
    bc.change_fields(&[("No", "String"), ("Name", "String")]);
    bc
}

#[test]
fn all_columns_are_data_and_erplakes_own_follow_them() {
    let bc = Bc::new("");
    bc.apply(&[widget(1, 7, "bolt")]);
    let columns = "no_1 name_2 timestamp_0 systemid_2000000000 systemcreatedat_2000000001 systemcreatedby_2000000002 \
                   systemmodifiedat_2000000003 systemmodifiedby_2000000004 company _epoch _delivery";
    assert_eq!(bc.table().columns().join(" "), columns);
    let rows = bc.table().rows(&["timestamp_0", "systemid_2000000000", "systemmodifiedat_2000000003", "company"]);
    assert_eq!(rows, [format!("7|{}|2024-01-01T00:00:07Z|Acme Ltd.", guid(1))]);
}

#[test]
fn the_sources_name_stays_in_the_metadata_of_a_column() {
    let bc = Bc::new("");
    bc.apply(&[widget(1, 1, "bolt")]);
    let metadata = bc.table().fields()[1]["metadata"].to_string();
    assert!(metadata.contains("\"Name-2\""), "{metadata}");
}

#[test]
fn the_sources_column_names_can_be_kept() {
    let bc = Bc::new("names = 'source'");
    bc.apply(&[widget(1, 1, "bolt"), widget(2, 2, "nut")]);
    bc.apply(&[deletion(2, 3)]);
    assert_eq!(bc.table().rows(&["No-1", "Name-2", "$Company"]), ["1|bolt|Acme Ltd."]);
}

#[test]
fn an_entity_without_deltas_gets_an_empty_typed_table_that_fills_later() {
    let bc = Bc::with_fields(&[NO, ("Price-3", "Decimal")], "");
    assert_eq!(bc.sync().succeeded().counts(WIDGETS), [0, 0, 0, 0]);
    assert_eq!(bc.rows(), NO_ROWS);
    assert_eq!(bc.table().types(&["no_1", "price_3", "timestamp_0"]), ["string", "decimal(38,20)", "long"]);
    let version = bc.table().version();
    bc.sync().succeeded();
    assert_eq!(bc.table().version(), version);
    bc.apply(&[row(1, 1, r#""1",2.5"#)]);
    assert_eq!(bc.rows(), ["1|2.5"]);
}

#[test]
fn an_entity_added_to_the_manifest_later_gets_its_table() {
    let bc = Bc::new("");
    bc.apply(&[widget(1, 1, "bolt")]);
    bc.another("GLEntry-17").apply(&[widget(1, 2, "entry")]);
    assert_eq!(bc.tables(), ["bc/glentry_17", "bc/widget_50100"]);
    assert_eq!(bc.rows(), ["1|bolt"]);
}

#[test]
fn the_manifest_is_found_under_the_name_in_the_user_guide() {
    let bc = Bc::new("");
    bc.rename(MANIFEST, "exports/deltas.cdm.manifest.json");
    assert_eq!(bc.apply(&[widget(1, 1, "bolt")]), [1, 0, 0, 1]);
}

#[test]
fn an_old_manifest_with_the_slash_after_the_folder_works() {
    let bc = Bc::new("");
    bc.replace(MANIFEST, "\"deltas/Widget-50100\"", "\"deltas/Widget-50100/\"");
    bc.replace(MANIFEST, "/*.csv", "*.csv");
    assert_eq!(bc.apply(&[widget(1, 1, "bolt")]), [1, 0, 0, 1]);
}

#[test]
fn names_without_numbers_work() {
    let bc = unnumbered();
    bc.apply(&[widget(1, 2, "bolt"), widget(2, 3, "nut")]);
    bc.apply(&[widget(1, 1, "stale"), deletion(2, 4)]);
    assert_eq!(bc.table_at("bc/widget").rows(&["no", "name", "timestamp"]), ["1|bolt|2"]);
}

#[test]
fn system_columns_are_found_under_translated_captions() {
    let mut bc = Bc::undeclared("");
    bc.system_names = ["Zeitstempel", "SystemID", "Erstelltam", "Erstelltvon", "Gendertam", "Gendertvon"];
    bc.change_fields(&[("Nr", "String"), ("Beschreibung", "String")]);
    bc.apply(&[widget(1, 2, "Schraube"), widget(2, 3, "Mutter")]);
    bc.apply(&[widget(1, 1, "veraltet"), deletion(2, 4)]);
    assert_eq!(bc.rows(), ["1|Schraube"]);
}

#[test]
fn captions_in_another_language_are_matched_by_field_number() {
    let english = Bc::new("");
    let mut german = english.clone();
    german.fields = vec![("Nr-1", "String"), ("Beschreibung-2", "String")];
    german.system_names[2] = "Erstelltam-2000000001";
    english.deliver("a.csv", &[widget(1, 1, "bolt")]);
    german.apply(&[widget(2, 2, "Mutter").of("Acme GmbH")]);
    assert_eq!(english.rows(), ["1|bolt", "2|Mutter"]);
    assert_eq!(english.table().types(&["nr_1", "beschreibung_2"]), ["absent", "absent"]);
}

#[test]
fn captions_in_another_language_without_numbers_are_refused_by_name() {
    let english = unnumbered();
    let mut german = english.clone();
    german.fields[1].0 = "Beschreibung";
    english.deliver("english.csv", &[widget(1, 1, "bolt")]);
    german.deliver("german.csv", &[widget(2, 2, "Mutter").of("Acme GmbH")]);
    english.sync().failed(&["german.csv", "Beschreibung"]);
    assert_eq!(english.rows(), ["1|bolt"]);
}

#[test]
fn columns_whose_names_collide_in_the_lake_are_both_kept() {
    let bc = Bc::with_fields(&[NO, ("Discount", "Int32"), ("Discount%", "Int32")], "");
    bc.apply(&[row(1, 1, r#""1",30,5"#)]);
    let columns = bc.table().columns();
    assert!(columns[1] == "discount" && columns[2].starts_with("discount_"), "{columns:?}");
    assert_eq!(bc.table().rows(&[&columns[1], &columns[2]]), ["30|5"]);
}

#[test]
fn columns_are_matched_by_each_files_own_header() {
    let bc = Bc::new("");
    let mut reordered = bc.clone();
    reordered.fields = vec![NAME, NO];
    bc.deliver("a.csv", &[widget(1, 1, "bolt")]);
    reordered.apply(&[row(2, 2, r#""nut","2""#)]);
    assert_eq!(bc.rows(), ["1|bolt", "2|nut"]);
}
