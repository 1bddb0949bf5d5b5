//! Types, batch sizes and damage in Parquet parts.

use std::sync::Arc;

use arrow::array::*;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::data_type::{Int32Type, Int96, Int96Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use crate::replication_flow::flow;
use crate::rig::{Rig, Synced};

fn file(values: impl Array + 'static, group_rows: usize) -> Vec<u8> {
    let ids = Arc::new(Int32Array::from_iter_values(0..values.len() as i32));
    let batch =
        RecordBatch::try_from_iter_with_nullable([("ID", ids as ArrayRef, false), ("V", Arc::new(values), true)])
            .unwrap();
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(group_rows));
    let properties = properties.set_compression(Compression::SNAPPY).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

fn load(rig: &mut Rig, file: &[u8]) -> Synced {
    rig.stored = None;
    rig.write("Item/initial/part-1.parquet", file);
    rig.write("Item/initial/_SUCCESS", "");
    rig.sync()
}

fn read(values: impl Array + 'static, settings: &str) -> Vec<String> {
    let synced = load(&mut flow(settings), &file(values, 1000));
    if synced.intake.refused.is_empty() { synced.rows(&["v"]) } else { vec![synced.refusal()] }
}

#[test]
fn types_map_without_loss() {
    assert_eq!(read(UInt64Array::from(vec![u64::MAX]), ""), ["18446744073709551615"]);
    assert_eq!(read(Int8Array::from(vec![-8]), ""), ["-8"]);
    assert_eq!(read(StringViewArray::from(vec![Some(""), None]), ""), ["", "null"]);
    assert_eq!(read(LargeStringArray::from(vec![None::<&str>]), ""), ["null"]);
    assert_eq!(read(NullArray::new(1), ""), ["null"]);
    assert_eq!(read(Time64MicrosecondArray::from(vec![86_400_000_000, 120_000]), ""), ["24:00:00", "00:00:00.12"]);
    assert_eq!(read(TimestampMillisecondArray::from(vec![-1]).with_timezone("UTC"), ""), ["1969-12-31T23:59:59.999Z"]);
}

#[test]
fn configured_types_convert_exactly() {
    let dates = StringArray::from(vec!["20250309", "00000000", "        "]);
    assert_eq!(read(dates, "types = { V = \"date\" }"), ["2025-03-09", "null", "null"]);
    assert_eq!(read(Float64Array::from(vec![0.1]), "types = { V = \"decimal(5,2)\" }"), ["0.10"]);
    assert!(read(Int64Array::from(vec![1, 1 << 40]), "types = { V = \"int\" }")[0].contains("row 2, column V"));
    assert!(read(TimestampNanosecondArray::from(vec![1000, 1001]), "")[0].contains("row 2, column V"));
}

#[test]
fn int96_timestamps_span_the_calendar_and_lose_no_digit() {
    let file = |nanos: u32| {
        let schema = Arc::new(parse_message_type("message m { required int32 ID; required int96 V; }").unwrap());
        let mut writer = SerializedFileWriter::new(Vec::new(), schema, Default::default()).unwrap();
        let mut group = writer.next_row_group().unwrap();
        let mut ids = group.next_column().unwrap().unwrap();
        ids.typed::<Int32Type>().write_batch(&[1], None, None).unwrap();
        ids.close().unwrap();
        let mut times = group.next_column().unwrap().unwrap();
        times.typed::<Int96Type>().write_batch(&[Int96::from(vec![nanos, 0, 5_373_484])], None, None).unwrap();
        times.close().unwrap();
        group.close().unwrap();
        writer.into_inner().unwrap()
    };
    assert_eq!(load(&mut flow(""), &file(1000)).rows(&["v"]), ["9999-12-31T00:00:00.000001Z"]);
    assert!(load(&mut flow(""), &file(1001)).refusal().contains("row 1, column V"));
}

#[test]
fn batches_stay_within_the_unit_when_long_values_stand_together() {
    let values: Vec<_> = (0..5000).map(|row| format!("{row:0$}", if row % 2500 < 100 { 20_000 } else { 1 })).collect();
    let (mut rig, file) = (flow(""), file(StringArray::from(values.clone()), 2500));
    rig.pace.unit_bytes = 100 << 10;
    let synced = load(&mut rig, &file);
    assert!(synced.changes.iter().all(|it| it.rows.get_array_memory_size() <= 101 << 10));
    assert!(synced.rows(&["v"]) == values);
    rig.write("Item/initial/part-1.parquet", file);
    assert!(rig.sync().changes.is_empty(), "the checksums of the pieces add up to that of the file");
}

#[test]
fn damage_at_any_byte_is_at_worst_a_refusal() {
    let (mut rig, file) = (flow(""), file(StringArray::from(vec![Some("a"), None, Some("b")]), 1000));
    assert!(load(&mut rig, &file[..file.len() - 1]).refusal().contains("the Parquet footer cannot be read"));
    for at in 0..file.len() {
        let mut damaged = file.clone();
        damaged[at] ^= [0x01, 0x55, 0x80][at % 3];
        load(&mut rig, &damaged).rows(&["id", "v"]);
    }
}
