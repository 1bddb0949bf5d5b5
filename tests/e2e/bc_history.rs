//! Taking over from Synapse, which has consolidated into `data/` and deleted the deltas.

use arrow::datatypes::DataType::{Int64, Utf8};

use crate::harness::bc::{Bc, NO, WIDGETS, deletion, guid, row, widget};
use crate::harness::{decimal, parquet_file, timestamp};

const PART: &str = "exports/data/Widget-50100/part-00000-c000.snappy.parquet";

/// An export whose history holds the widgets 1, 2 and 3, at the versions 11, 12 and 13.
fn consolidated(settings: &str) -> Bc {
    let bc = Bc::with_fields(&[NO, ("Price-3", "Decimal")], settings);
    let columns = [
        ("No-1", Utf8),
        ("Price-3", decimal(18, 5)),
        ("timestamp-0", Int64),
        ("systemId-2000000000", Utf8),
        ("SystemCreatedAt-2000000001", timestamp()),
        ("SystemCreatedBy-2000000002", Utf8),
        ("SystemModifiedAt-2000000003", timestamp()),
        ("SystemModifiedBy-2000000004", Utf8),
        ("$Company", Utf8),
    ];
    let rows = [1, 2, 3].map(|id| {
        let (system_id, user) = (guid(id), guid(0));
        format!("{id}|{id}.12346|1{id}|{system_id}|2024-01-01T00:00:00|{user}|2024-01-01T00:00:1{id}|{user}|Acme Ltd.")
    });
    bc.enter_in_manifest("data", "parquet");
    bc.write(PART, parquet_file(&columns, &rows));
    bc.write("exports/data/Widget-50100/_SUCCESS", "");
    bc
}

#[test]
fn the_first_sync_imports_the_history_with_the_types_of_the_deltas() {
    let bc = consolidated("");
    assert_eq!(bc.sync().succeeded().counts(WIDGETS), [3, 0, 0, 3]);
    assert_eq!(bc.rows(), ["1|1.12346", "2|2.12346", "3|3.12346"]);
    assert_eq!(bc.table().types(&["price_3", "systemcreatedat_2000000001"]), ["decimal(38,20)", "timestamp"]);
}

#[test]
fn deltas_and_history_are_merged_by_version() {
    let bc = consolidated("");
    bc.apply(&[row(1, 20, r#""1",9"#), deletion(2, 21), row(3, 5, r#""3",0"#), row(4, 22, r#""4",4"#)]);
    assert_eq!(bc.rows(), ["1|9", "3|3.12346", "4|4"]);
}

#[test]
fn a_delta_that_is_still_there_beats_its_rounded_copy_in_the_history() {
    let bc = consolidated("");
    bc.deliver("a.csv", &[row(1, 11, r#""1",1.123456789"#)]);
    bc.set_modified(PART, bc.tick());
    bc.sync().succeeded();
    assert_eq!(bc.rows()[0], "1|1.123456789");
}

#[test]
fn the_history_is_imported_once_and_never_deleted() {
    let bc = consolidated("delete_deltas = true");
    bc.apply(&[deletion(1, 20)]);
    bc.rename(PART, &PART.replace("c000", "c001"));
    assert_eq!(bc.sync().succeeded().counts(WIDGETS), [0, 0, 0, 2]);
    assert_eq!(bc.files("exports/data/Widget-50100").len(), 2);
}

#[test]
fn a_history_that_could_not_be_read_is_imported_once_it_is_mended() {
    let bc = consolidated("");
    let whole = bc.read(PART);
    bc.write(PART, &whole[..whole.len() - 9]);
    bc.deliver("a.csv", &[deletion(1, 20)]);
    bc.sync().failed(&["part-00000-c000.snappy.parquet"]);
    bc.write(PART, whole);
    bc.sync().succeeded();
    assert_eq!(bc.rows(), ["2|2.12346", "3|3.12346"]);
}

#[test]
fn a_history_in_csv_is_imported_too() {
    let bc = Bc::new("");
    bc.enter_in_manifest("data", "csv");
    bc.write("exports/data/Widget-50100/part-00000.csv", bc.csv(&[widget(1, 1, "bolt"), widget(2, 2, "nut")]));
    bc.apply(&[widget(2, 3, "wing nut")]);
    assert_eq!(bc.rows(), ["1|bolt", "2|wing nut"]);
}
