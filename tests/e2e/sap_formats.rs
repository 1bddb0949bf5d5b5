//! The formats of a replication flow's parts, and where their keys and types come from.

use arrow::datatypes::DataType::{Binary, Boolean, Date32, Float32, Float64, Int16, Int32, Int64, Timestamp, Utf8};
use arrow::datatypes::TimeUnit::Millisecond;

use crate::harness::sap::{Flow, ID, ORDERS, change};
use crate::harness::{decimal, timestamp};

const TYPED: [&str; 5] = ["id", "items", "netwr", "erdat", "changed"];
const ROW: &str = "007|3|1234.56|2024-02-29|2024-02-29T08:15:00.123456Z";

fn typed(format: &'static str) -> Flow {
    let columns = [ID, ("ITEMS", Int32), ("NETWR", decimal(15, 2)), ("ERDAT", Date32), ("CHANGED", timestamp())];
    Flow::with_columns(&columns, "").in_format(format)
}

#[test]
fn parquet_parts_bring_their_own_types() {
    let columns = [
        ID,
        ("A", Int16),
        ("B", Int64),
        ("C", Float32),
        ("D", Float64),
        ("E", Boolean),
        ("F", Binary),
        ("G", Timestamp(Millisecond, None)),
        ("H", decimal(31, 14)),
    ];
    let flow = Flow::with_columns(&columns, "");
    flow.load(&["1|-7|5000000000|0.5|0.1|true|AB|9999-12-31T23:59:59.999|-0.00000000000001"]);
    flow.sync().succeeded();
    assert_eq!(flow.rows(), ["1|-7|5000000000|0.5|0.1|true|4142|9999-12-31T23:59:59.999000Z|-0.00000000000001"]);
    let types = ["integer", "long", "float", "double", "boolean", "binary", "timestamp", "decimal(31,14)"];
    assert_eq!(flow.table().types(&["a", "b", "c", "d", "e", "f", "g", "h"]), types);
}

#[test]
fn the_metadata_gives_the_key_and_the_types() {
    for format in ["parquet", "csv", "jsonl"] {
        let flow = typed(format);
        flow.configure("", "");
        flow.write_metadata(&["ID"]);
        flow.load(&["007|NULL|NULL|NULL|NULL", "008|NULL|NULL|NULL|NULL"]);
        flow.apply(&[change("U", ROW)]);
        assert_eq!(flow.rows(), [ROW, "008|NULL|NULL|NULL|NULL"], "{format}");
        assert_eq!(flow.table().types(&TYPED), ["string", "integer", "decimal(15,2)", "date", "timestamp"], "{format}");
    }
}

#[test]
fn without_metadata_the_configuration_gives_types_in_either_spelling_and_the_rest_stays_text() {
    for format in ["csv", "jsonl"] {
        let flow = typed(format);
        flow.configure("", "key = ['id']\ntypes = { NETWR = 'decimal(15,2)', changed = 'timestamp' }");
        flow.load(&[ROW]);
        flow.sync().succeeded();
        assert_eq!(flow.rows(), [ROW], "{format}");
        assert_eq!(
            flow.table().types(&TYPED),
            ["string", "string", "decimal(15,2)", "string", "timestamp"],
            "{format}"
        );
    }
}

#[test]
fn text_stays_as_delivered() {
    let rows = ["1|", "2| 3\" pipe, steel ", "3|two\nlines", r"4|C:\new\", "5|Müller 東京", "6|00000000"];
    for format in ["parquet", "csv", "jsonl"] {
        let flow = Flow::new("").in_format(format);
        flow.load(&rows);
        flow.sync().succeeded();
        assert_eq!(flow.rows(), rows, "{format}");
    }
}

#[test]
fn a_number_in_json_keeps_more_digits_than_a_float_has() {
    let flow = Flow::with_columns(&[ID, ("HSL", decimal(23, 2))], "");
    flow.configure("", "key = ['ID']\ntypes = { HSL = 'decimal(23,2)' }");
    flow.deliver("initial/part-a.jsonl", &[change("L", "1|7.25")]);
    flow.replace(&flow.inside("initial/part-a.jsonl"), "7.25", "123456789012345678901.23");
    flow.finish_load();
    flow.sync().succeeded();
    assert_eq!(flow.rows(), ["1|123456789012345678901.23"]);
}

#[test]
fn csv_may_have_any_delimiter_that_a_flow_offers() {
    for delimiter in [";", "|", "\t"] {
        let flow = Flow::new("");
        flow.deliver("initial/part-a.csv", &[change("L", "1|bolt")]);
        flow.replace(&flow.inside("initial/part-a.csv"), ",", delimiter);
        flow.finish_load();
        flow.sync().succeeded();
        assert_eq!(flow.rows(), ["1|bolt"], "{delimiter:?}");
    }
}

#[test]
fn a_json_array_is_refused_with_the_format_to_choose() {
    let flow = Flow::new("");
    let record = r#"{"ID":"1","NAME":"bolt","__operation_type":"L","__sequence_number":null,"__timestamp":null}"#;
    flow.write(&flow.inside("initial/part-a.json"), format!("[{record}]"));
    flow.finish_load();
    flow.sync().failed(&["part-a.json", "JSON Lines"]);
}

#[test]
fn an_entity_needs_a_key_that_its_parts_have() {
    let flow = Flow::new("");
    flow.load(&["1|bolt"]);
    flow.configure("", "");
    flow.sync().failed(&["ORDERS", "key"]).marked_as_failed(ORDERS);
    flow.configure("", "key = ['VBELN']");
    flow.sync().failed(&["VBELN"]);
    flow.configure("", "key = ['ID']");
    assert_eq!(flow.sync().succeeded().counts(ORDERS), [1, 0, 0, 1]);
}

#[test]
fn names_in_a_namespace_become_plain_ones() {
    let flow = Flow::with_columns(&[ID, ("/VSO/R_PKGRP", Utf8)], "");
    flow.load(&["1|box"]);
    flow.sync().succeeded();
    assert_eq!(flow.table().rows(&["vso_r_pkgrp"]), ["box"]);
}
