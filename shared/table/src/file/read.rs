//! Reads chosen rows and columns of a sorted file, fetching only their pages.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, Schema};
use bytes::{Buf, Bytes};
use erplake_model::{Column, Error, KeyRange, Result, coded_text};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder, RowSelection, RowSelectionPolicy,
};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_schema};
use parquet::errors::ParquetError;
use parquet::file::metadata::{
    ColumnChunkMask, PageIndexPolicy, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader,
    ParquetStatisticsPolicy::SkipAll,
};
use parquet::file::reader::{ChunkReader, Length};

use super::{FENCES_KEY, Fence, SortedFile, damaged, guarded};
use crate::layout::Layout;

pub(crate) struct OpenFile<'a> {
    file: &'a SortedFile,
    metadata: ArrowReaderMetadata,
    pub(crate) fences: Vec<Fence>,
}

impl SortedFile {
    pub(crate) fn open(&self) -> Result<OpenFile<'_>> {
        let tail = self.blob.read_one(self.outline.tail..self.outline.size)?;
        let opened = guarded(|| {
            let metadata = ParquetMetaDataReader::new()
                .with_offset_index_policy(PageIndexPolicy::Required)
                .with_offset_index_mask(ColumnChunkMask::all())
                .with_metadata_options(Some(ParquetMetaDataOptions::new().with_column_stats_policy(SkipAll)))
                .parse_and_finish(&Fetched { size: self.outline.size, pieces: vec![(self.outline.tail, tail)] })?;
            let entry = metadata.file_metadata().key_value_metadata().into_iter().flatten();
            let fences = entry.filter(|entry| entry.key == FENCES_KEY).find_map(|entry| entry.value.as_deref());
            let fences = serde_json::from_str(fences.unwrap_or_default()).map_err(std::io::Error::from)?;
            Ok(OpenFile { file: self, metadata: keeping_dictionaries(metadata)?, fences })
        });
        opened.map_err(|error| self.blob.blame(error))
    }
}

/// Asks for text that is stored as codes to be read as codes.
fn keeping_dictionaries(metadata: ParquetMetaData) -> parquet::errors::Result<ArrowReaderMetadata> {
    let stored = parquet_to_arrow_schema(metadata.file_metadata().schema_descr(), None)?;
    let fields = stored.fields().iter().zip(metadata.row_group(0).columns()).map(|(field, chunk)| {
        let kind = match field.data_type() {
            DataType::Utf8 if chunk.dictionary_page_offset().is_some() => coded_text(),
            other => other.clone(),
        };
        Field::new(field.name(), kind, true)
    });
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields.collect::<Vec<_>>())));
    ArrowReaderMetadata::try_new(Arc::new(metadata), options)
}

impl OpenFile<'_> {
    /// The rows of some blocks.
    pub(crate) fn rows(&self, blocks: Range<usize>) -> Range<usize> {
        let start = |block: usize| self.fences.get(block).map_or(self.file.outline.rows as usize, |fence| fence.row);
        start(blocks.start)..start(blocks.end)
    }

    /// The rows of the blocks that can hold keys of `range`.
    pub(crate) fn rows_around(&self, range: &KeyRange) -> Range<usize> {
        let first = self.fences.partition_point(|fence| fence.key <= range.start).saturating_sub(1);
        let end = self.fences.partition_point(|fence| range.end.as_ref().is_none_or(|end| fence.key < *end));
        self.rows(first..end.max(first))
    }

    pub(crate) fn read_all(&self, layout: &Layout) -> Result<RecordBatch> {
        self.read(layout, &[self.rows(0..self.fences.len())])
    }

    /// The rows of ascending ranges as one batch, with those of the layout's columns that the file has.
    pub(crate) fn read(&self, layout: &Layout, rows: &[Range<usize>]) -> Result<RecordBatch> {
        let index = |name: &String| self.metadata.schema().index_of(name).ok();
        let columns: Vec<_> = layout.names().filter_map(index).collect();
        let count = rows.iter().map(Range::len).sum();
        let read = || {
            let ranges = self.byte_ranges(&columns, rows).ok_or_else(|| damaged("it has no page index"))?;
            let pieces = ranges.iter().map(|range| range.start).zip(self.file.blob.read(&ranges)?).collect();
            let fetched = Fetched { size: self.file.outline.size, pieces };
            let selection =
                RowSelection::from_consecutive_ranges(rows.iter().cloned(), self.file.outline.rows as usize);
            let batch = guarded(|| {
                let mut batches = ParquetRecordBatchReaderBuilder::new_with_metadata(fetched, self.metadata.clone())
                    .with_projection(ProjectionMask::leaves(self.metadata.parquet_schema(), columns.iter().copied()))
                    .with_row_selection(selection)
                    .with_row_selection_policy(RowSelectionPolicy::Selectors)
                    .with_batch_size(count)
                    .build()?;
                Ok(batches.next().transpose()?)
            })?;
            let whole = batch.filter(|batch| batch.num_rows() == count);
            conform(&whole.ok_or_else(|| damaged("rows are missing"))?, layout)
        };
        read().map_err(|error| self.file.blob.blame(error))
    }

    /// Where the dictionaries and pages of some rows are, in order and with neighbours joined.
    fn byte_ranges(&self, columns: &[usize], rows: &[Range<usize>]) -> Option<Vec<Range<u64>>> {
        let metadata = self.metadata.metadata();
        let (index, mut ranges) = (metadata.page_index_for_row_group(0), Vec::new());
        for &column in columns {
            let (chunk, pages) = (metadata.row_group(0).column(column), index.page_locations(column)?);
            ranges.extend(chunk.dictionary_page_offset().map(|start| start as u64..chunk.data_page_offset() as u64));
            let page_of =
                |row: usize| pages.get(pages.partition_point(|it| it.first_row_index <= row as i64).max(1) - 1);
            for rows in rows {
                let (first, last) = (page_of(rows.start)?, page_of(rows.end - 1)?);
                ranges.push(first.offset as u64..(last.offset + i64::from(last.compressed_page_size)) as u64);
            }
        }
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|next, range| {
            let touches = next.start <= range.end;
            if touches {
                range.end = range.end.max(next.end);
            }
            touches
        });
        Some(ranges)
    }
}

/// The layout's columns that `batch` has, in the layout's types, which may be wider. Coded text stays coded.
pub(crate) fn conform(batch: &RecordBatch, layout: &Layout) -> Result<RecordBatch> {
    let convert = |column: &Column, array: &ArrayRef| match column.kind.arrow() {
        DataType::Utf8 if *array.data_type() == coded_text() => Ok(Arc::clone(array)),
        kind => cast_with_options(array, &kind, &CastOptions { safe: false, ..Default::default() }).map_err(|_| {
            let reason = format!("a stored value does not fit the column's new type, {}", column.kind);
            Error::stopped(reason).in_column(&column.name).advise("Undo the change of type")
        }),
    };
    let (mut fields, mut arrays) = (Vec::new(), Vec::new());
    for column in &layout.columns {
        let Some(array) = batch.column_by_name(&column.name) else { continue };
        let array = convert(column, array)?;
        fields.push(Field::new(&column.name, array.data_type().clone(), true));
        arrays.push(array);
    }
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), arrays, &options)?)
}

/// The parts of a file that were fetched, each with its offset, in order.
struct Fetched {
    size: u64,
    pieces: Vec<(u64, Bytes)>,
}

impl Fetched {
    fn rest_from(&self, start: u64, least: usize) -> parquet::errors::Result<Bytes> {
        let piece = self.pieces[..self.pieces.partition_point(|(offset, _)| *offset <= start)].last();
        piece
            .map(|(offset, bytes)| ((start - offset) as usize, bytes))
            .filter(|(skipped, bytes)| skipped + least <= bytes.len())
            .map(|(skipped, bytes)| bytes.slice(skipped..))
            .ok_or_else(|| ParquetError::General(format!("byte {start} is not where the index says")))
    }
}

impl Length for Fetched {
    fn len(&self) -> u64 {
        self.size
    }
}

impl ChunkReader for Fetched {
    type T = bytes::buf::Reader<Bytes>;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self::T> {
        Ok(self.rest_from(start, 0)?.reader())
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        Ok(self.rest_from(start, length)?.split_to(length))
    }
}
