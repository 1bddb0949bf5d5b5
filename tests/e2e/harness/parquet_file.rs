//! Parquet files from rows of text.

use arrow::array::{RecordBatch, StringArray};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, TimeUnit};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

pub(crate) fn decimal(precision: u8, scale: i8) -> DataType {
    DataType::Decimal128(precision, scale)
}

pub(crate) fn timestamp() -> DataType {
    DataType::Timestamp(TimeUnit::Microsecond, None)
}

/// Each row has `|` between its values, and `NULL` for null.
pub(crate) fn parquet_file(columns: &[(&str, DataType)], rows: &[String]) -> Vec<u8> {
    let strict = CastOptions { safe: false, ..CastOptions::default() };
    let arrays = columns.iter().enumerate().map(|(index, (name, kind))| {
        let cells = rows.iter().map(|row| row.split('|').nth(index).unwrap());
        let text: StringArray = cells.map(|cell| (cell != "NULL").then_some(cell)).collect();
        (name, cast_with_options(&text, kind, &strict).unwrap(), true)
    });
    let batch = RecordBatch::try_from_iter_with_nullable(arrays).unwrap();
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}
