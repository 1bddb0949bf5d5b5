//! Parquet: a row group at a time, in one batch where it fits, with dictionaries kept as they are.

mod bytes;
mod convert;

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::{DataType, FieldRef, Schema, TimeUnit, TimestampMicrosecondType, TimestampNanosecondType};
use erplake_model::{ColumnType, Error, ErrorKind, Position, Result, coded_text};
use erplake_store::{Object, Store};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::{Encoding, Type};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use serde::{Deserialize, Serialize};

use self::bytes::FileBytes;
use self::convert::{convert, natural_type};
use super::{ADDED_ROW_BYTES, Format, Header, Reading, Rows};
use crate::values::{Leniency, misfit};

const USUAL_FOOTER_BYTES: u64 = 64 << 10;
const DICTIONARY_ENCODINGS: [Encoding; 2] = [Encoding::RLE_DICTIONARY, Encoding::PLAIN_DICTIONARY];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RowGroup {
    /// Where it starts in the file. Never before the previous one.
    pub offset: u64,
    /// About the memory that it takes once decoded.
    pub weight: u64,
}

pub(super) fn header(store: &Store, object: &Object) -> Result<Header> {
    if object.size == 0 {
        return Err(Error::new(ErrorKind::Changed, "the file has yet to be written"));
    }
    let tail = object.size.saturating_sub(USUAL_FOOTER_BYTES);
    let file = FileBytes::new(store, object, tail, store.read(object, tail..object.size)?);
    let footer = footer(&file)?;
    let column = |field: &FieldRef| match natural_type(field.data_type()) {
        Some(kind) => Ok((field.name().clone(), (!field.data_type().is_null()).then_some(kind))),
        None => {
            let reason = format!("a table cannot hold its type, {}", field.data_type());
            Err(Error::bad_input(reason).in_column(field.name()))
        }
    };
    let columns = footer.schema().fields().iter().map(column).collect::<Result<_>>()?;
    let mut offset = 0;
    let groups = footer.metadata().row_groups().iter().map(|group| {
        let pages = group.columns().iter().flat_map(|it| [it.dictionary_page_offset(), Some(it.data_page_offset())]);
        offset = pages.flatten().filter(|&start| start > 0).min().map_or(0, count).clamp(offset, object.size);
        RowGroup { offset, weight: weight(group, &decoded_types(&footer, group, u64::MAX)) }
    });
    Ok(Header { format: Format::Parquet(groups.collect()), columns, bytes: 0, lines: 0 })
}

/// An embedded Arrow schema says how the writer held the values in memory, which is of no interest.
fn footer(file: &FileBytes) -> Result<ArrowReaderMetadata> {
    file.decode("footer", || ArrowReaderMetadata::load(file, ArrowReaderOptions::new().with_skip_arrow_metadata(true)))
}

pub(super) fn read(reading: &mut Reading, groups: Range<usize>) -> Result<()> {
    let piece = reading.feed.piece.clone();
    reading.extent.bytes = piece.clone();
    // A piece too large to hold is fetched page by page.
    let fits = piece.end - piece.start <= reading.batch_bytes as u64;
    let held = reading.feed.fetch(piece.start..if fits { piece.end } else { piece.start })?;
    let file = FileBytes::new(reading.feed.store, reading.feed.object, piece.start, held);
    let footer = footer(&file)?;
    groups.into_iter().try_for_each(|index| read_group(reading, &file, &footer, index))
}

fn read_group(reading: &mut Reading, file: &FileBytes, footer: &ArrowReaderMetadata, index: usize) -> Result<()> {
    let group = footer.metadata().row_group(index);
    let (rows, most_bytes) = (count(group.num_rows()), reading.batch_bytes as u64);
    let types = decoded_types(footer, group, most_bytes / 4);
    let weight = weight(group, &types);
    let batches = if weight <= most_bytes { 1 } else { weight.div_ceil(most_bytes - most_bytes / 4) };
    let mut batch_rows = rows.div_ceil(batches).clamp(1, most_bytes);
    let mut done = 0;
    'group: while done < rows {
        let mut decoder = file.decode("data", || Decoder::new(file, footer, index, &types, done, batch_rows))?;
        while let Some(decoded) = file.decode("data", || decoder.next())? {
            let mut batch = converted(reading, decoded)?;
            let mut bytes = batch.count * ADDED_ROW_BYTES;
            for array in batch.columns.iter_mut().flatten() {
                array.shrink_to_fit();
                bytes += array.get_buffer_memory_size();
            }
            // The footer knows only averages, and long values may stand together.
            if bytes > reading.batch_bytes && batch.count > 1 {
                batch_rows = (batch.count as u64 / (bytes as u64).div_ceil(most_bytes)).max(1);
                continue 'group;
            }
            let before = reading.extent.lines;
            done += batch.count as u64;
            reading.extent.lines += batch.count as u64;
            reading.receiver.take(batch, &|row| Position::Row(before + row as u64 + 1))?;
        }
        if done != rows {
            return Err(Error::bad_input(format!("a Parquet row group has {done} rows, but the footer says {rows}")));
        }
    }
    Ok(())
}

fn converted(reading: &Reading, decoded: Decoded) -> Result<Rows> {
    let mut rows = Rows { count: decoded.batch.num_rows(), ..Rows::default() };
    for (array, column) in decoded.batch.columns().iter().zip(reading.wanted) {
        let converted = column.kind.map(|kind| convert(array, kind, column.leniency));
        let (array, faults) = converted.transpose().map_err(|error| error.in_column(column.name))?.unzip();
        rows.columns.push(array);
        rows.faults.extend(faults.into_iter().flatten().map(|(row, error)| (row, error.in_column(column.name))));
    }
    for (row, column) in decoded.cut {
        if let Some(column) = reading.wanted.get(column).filter(|column| column.leniency != Leniency::CutToMicroseconds)
        {
            rows.faults.push((row, misfit(ColumnType::Timestamp).in_column(column.name)));
        }
    }
    Ok(rows)
}

/// Spark's INT96 timestamps are decoded twice: as microseconds, which span the calendar, and as nanoseconds, which
/// wrap around but show whether digits were cut.
struct Decoder {
    all: ParquetRecordBatchReader,
    int96: Option<(Vec<usize>, ParquetRecordBatchReader)>,
}

struct Decoded {
    batch: RecordBatch,
    /// The row and column of each timestamp that lost digits.
    cut: Vec<(usize, usize)>,
}

impl Decoder {
    fn new(
        file: &FileBytes,
        footer: &ArrowReaderMetadata,
        group: usize,
        types: &[DataType],
        skipped_rows: u64,
        batch_rows: u64,
    ) -> Result<Self, ParquetError> {
        let reader = |footer| {
            let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file.clone(), footer);
            let builder = builder.with_row_groups(vec![group]).with_batch_size(batch_rows as usize);
            if skipped_rows > 0 { builder.with_offset(skipped_rows as usize) } else { builder }
        };
        let fields = footer.schema().fields().iter().zip(types);
        let fields: Vec<_> = fields.map(|(field, kind)| (**field).clone().with_data_type(kind.clone())).collect();
        let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
        let all = reader(ArrowReaderMetadata::try_new(Arc::clone(footer.metadata()), options)?).build()?;
        let leaves = footer.parquet_schema();
        let int96: Vec<_> =
            (0..types.len()).filter(|&leaf| leaves.column(leaf).physical_type() == Type::INT96).collect();
        let nanos = || reader(footer.clone()).with_projection(ProjectionMask::leaves(leaves, int96.clone())).build();
        let nanos = (!int96.is_empty()).then(nanos).transpose()?;
        Ok(Self { all, int96: nanos.map(|nanos| (int96, nanos)) })
    }

    fn next(&mut self) -> Result<Option<Decoded>, ParquetError> {
        let Some(batch) = self.all.next().transpose()? else { return Ok(None) };
        let mut cut = Vec::new();
        if let Some((columns, reader)) = &mut self.int96
            && let Some(exact) = reader.next().transpose()?
        {
            for (&column, nanos) in columns.iter().zip(exact.columns()) {
                let micros = batch.column(column).as_primitive::<TimestampMicrosecondType>();
                let pairs = micros.iter().zip(nanos.as_primitive::<TimestampNanosecondType>()).enumerate();
                let differing = pairs.filter(|(_, (micros, nanos))| micros.map(|it| it.wrapping_mul(1000)) != *nanos);
                cut.extend(differing.map(|(row, _)| (row, column)));
            }
        }
        Ok(Some(Decoded { batch, cut }))
    }
}

/// Every batch carries its whole dictionaries, so together they may take only `room`.
fn decoded_types(footer: &ArrowReaderMetadata, group: &RowGroupMetaData, mut room: u64) -> Vec<DataType> {
    let decoded = |(field, chunk): (&FieldRef, &ColumnChunkMetaData)| match field.data_type() {
        DataType::Utf8 if is_all_dictionary(chunk) && dictionary_bytes(chunk) <= room => {
            room -= dictionary_bytes(chunk);
            coded_text()
        }
        DataType::Timestamp(..) if chunk.column_type() == Type::INT96 => {
            DataType::Timestamp(TimeUnit::Microsecond, None)
        }
        other => other.clone(),
    };
    footer.schema().fields().iter().zip(group.columns()).map(decoded).collect()
}

/// Without page statistics this is a guess, and a wrong one costs only time.
fn is_all_dictionary(chunk: &ColumnChunkMetaData) -> bool {
    DICTIONARY_ENCODINGS.iter().any(|&encoding| match chunk.page_encoding_stats_mask() {
        Some(data_pages) => data_pages.is_only(encoding),
        None => chunk.encodings_mask().is_set(encoding),
    })
}

/// An upper bound: the chunk's uncompressed size, less the compressed size of its data pages.
fn dictionary_bytes(chunk: &ColumnChunkMetaData) -> u64 {
    let dictionary = chunk.dictionary_page_offset().map(|start| chunk.data_page_offset().saturating_sub(start));
    let data_pages = dictionary.map_or(0, |dictionary| chunk.compressed_size().saturating_sub(dictionary));
    count(chunk.uncompressed_size().saturating_sub(data_pages.max(0)))
}

fn weight(group: &RowGroupMetaData, types: &[DataType]) -> u64 {
    let rows = count(group.num_rows());
    let column = |(chunk, kind): (&ColumnChunkMetaData, &DataType)| {
        let text = match kind {
            DataType::Dictionary(..) => dictionary_bytes(chunk),
            _ if kind.is_primitive() => 0,
            _ => count(chunk.uncompressed_size().max(chunk.unencoded_byte_array_data_bytes().unwrap_or(0))),
        };
        text + rows * kind.primitive_width().unwrap_or(4) as u64 + rows / 8
    };
    group
        .columns()
        .iter()
        .zip(types)
        .map(column)
        .fold(rows * ADDED_ROW_BYTES as u64, u64::saturating_add)
        .min(LARGEST_COUNT)
}

/// Far above any real size, and far enough below the end of `u64` that a damaged footer cannot overflow a sum.
const LARGEST_COUNT: u64 = 1 << 44;

fn count(claimed: i64) -> u64 {
    u64::try_from(claimed).unwrap_or(0).min(LARGEST_COUNT)
}
