//! One snappy Parquet file, and the mark in its footer that says which job and run wrote it.

use std::collections::HashSet;
use std::io;

use arrow::array::{Array, RecordBatch};
use arrow::datatypes::DataType;
use erplake_hana::Extract;
use erplake_model::{Error, Result, contained};
use erplake_store::{Object, Store, Upload};
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{FooterTail, KeyValue, ParquetMetaDataReader};
use parquet::file::properties::{DEFAULT_WRITE_BATCH_SIZE, EnabledStatistics, WriterProperties};
use parquet::schema::types::ColumnPath;

use crate::checksum::fold;
use crate::mark::Mark;

const MARK_KEY: &str = "erplake.download";
/// A column gets a dictionary if at most half of this many first values are distinct.
const TRIED_ROWS: usize = 2048;
const PAGE_BYTES: usize = 128 << 10;
/// Until a page ends, the library holds eight bytes for each of its values. This many in all columns together.
const PAGE_VALUES: usize = 256 << 10;
const LEAST_PAGE_ROWS: usize = 256;
/// The footer is held until the end, and has an entry for each column of each row group.
const MOST_FOOTER_ENTRIES: usize = 20_000;

impl Mark {
    /// `None` for a file that something else wrote.
    pub(crate) fn of(store: &Store, file: &Object) -> Result<Option<Self>> {
        let Some(end) = file.size.checked_sub(FOOTER_SIZE as u64) else { return Ok(None) };
        let tail = FooterTail::try_from(&store.read(file, end..file.size)?[..]);
        let Some(start) = tail.ok().and_then(|tail| end.checked_sub(tail.metadata_length() as u64)) else {
            return Ok(None);
        };
        let footer = store.read(file, start..end)?;
        let metadata = contained(|| ParquetMetaDataReader::decode_metadata(&footer).ok()).flatten();
        let pairs = metadata.iter().flat_map(|it| it.file_metadata().key_value_metadata()).flatten();
        let text = pairs.filter(|pair| pair.key == MARK_KEY).find_map(|pair| pair.value.as_ref());
        Ok(text.and_then(|text| serde_json::from_str::<Self>(text).ok()).filter(|mark| mark.version == Self::VERSION))
    }
}

pub(crate) struct DataFile<'a> {
    writer: ArrowWriter<Upload<'a>>,
    pub(crate) rows: u64,
    columns: usize,
}

impl<'a> DataFile<'a> {
    /// `sample` shows what the rows are like, and is not written.
    pub(crate) fn new(upload: Upload<'a>, extract: &Extract, sample: &RecordBatch, mark: &Mark) -> Result<Self> {
        let mark = KeyValue::new(MARK_KEY.to_owned(), serde_json::to_string(mark).map_err(Error::internal)?);
        let page_rows = (PAGE_VALUES / sample.num_columns().max(1)).max(LEAST_PAGE_ROWS);
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::SNAPPY)
            .set_created_by(format!("erplake version {}", env!("CARGO_PKG_VERSION")))
            .set_key_value_metadata(Some(vec![mark]))
            .set_data_page_row_count_limit(page_rows)
            .set_write_batch_size(page_rows.min(DEFAULT_WRITE_BATCH_SIZE))
            .set_data_page_size_limit(PAGE_BYTES)
            .set_dictionary_page_size_limit(PAGE_BYTES)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true);
        let sorted = [extract.key(), extract.group_by()].concat();
        for (column, values) in extract.columns().iter().zip(sample.columns()) {
            let path = ColumnPath::from(column.name());
            properties = properties.set_column_dictionary_enabled(path.clone(), repeats(values)?);
            // These cost much to compare, and their bounds let readers skip little unless they are sorted.
            let is_costly = matches!(values.data_type(), DataType::Utf8 | DataType::Binary | DataType::Decimal128(..));
            if is_costly && !sorted.contains(&column) {
                properties = properties.set_column_statistics_enabled(path, EnabledStatistics::None);
            }
        }
        let writer = ArrowWriter::try_new(upload, sample.schema(), Some(properties.build())).map_err(failure)?;
        Ok(Self { writer, rows: 0, columns: sample.num_columns() })
    }

    /// A row group ends once it holds `memory` bytes.
    pub(crate) fn write(&mut self, batch: &RecordBatch, memory: usize) -> Result<()> {
        self.writer.write(batch).map_err(failure)?;
        self.rows += batch.num_rows() as u64;
        // A wide table's empty dictionaries alone can take that much, and would leave each batch a row group.
        let is_due = self.writer.memory_size() >= memory && self.writer.in_progress_size() >= memory / 2;
        if is_due { self.writer.flush().map_err(failure) } else { Ok(()) }
    }

    /// Whether more rows would take too much memory for the footer, or too many parts for the upload.
    pub(crate) fn is_full(&self) -> bool {
        self.writer.flushed_row_groups().len() * self.columns >= MOST_FOOTER_ENTRIES
            || self.writer.bytes_written() as u64 >= Upload::MOST_BYTES / 2
    }

    pub(crate) fn finish(self) -> Result<()> {
        self.writer.into_inner().map_err(failure)?.finish()
    }
}

fn repeats(values: &dyn Array) -> Result<bool> {
    let mut hashes = vec![0; values.len().min(TRIED_ROWS)];
    fold(values, &mut hashes)?;
    Ok(hashes.iter().collect::<HashSet<_>>().len() <= hashes.len().div_ceil(2))
}

/// Gives back the store's own error where the library has wrapped one.
fn failure(error: ParquetError) -> Error {
    let ParquetError::External(cause) = &error else { return Error::internal(error) };
    let own = cause.downcast_ref::<io::Error>().and_then(|cause| cause.get_ref()?.downcast_ref::<Error>());
    own.cloned().unwrap_or_else(|| Error::internal(error))
}
