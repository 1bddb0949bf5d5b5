//! Encodes picked rows of one column as a Parquet column chunk.
//!
//! The library's writer wants the rows gathered first, then spends over 10 ns on each string or decimal. Gathering
//! straight into pages, and keeping the input's dictionary codes, is several times faster.

use std::borrow::Cow;

use arrow::array::RecordBatch;
use arrow::buffer::BooleanBuffer;
use bytes::Bytes;
use erplake_model::{Cells, Column, ColumnType, Error, Values};
use parquet::basic::{Compression, Encoding, PageType, ZstdLevel};
use parquet::column::page::{CompressedPage, Page, PageWriteSpec, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::{ColumnChunkMetaData, ColumnIndexBuilder, OffsetIndexBuilder, PageEncodingStats};
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use super::compression::PageCompressor;
use super::dictionary::{Dictionary, Limit};
use super::plain::{self, Sources};
use super::{Bounds, Form, Pick};

const MOST_ENTRIES: usize = 1 << 15;
/// Every search for a key reads the key columns' dictionaries.
const MOST_KEY_ENTRIES: usize = 1 << 10;
/// Values that are not coded yet would be hashed for the run, and most of a large dictionary again for each range.
const MOST_PASSING_ENTRIES: usize = 1 << 6;
const MOST_DICTIONARY_BYTES: usize = 1 << 20;
/// For all columns together, since every key range reads them again.
const MOST_PASSING_DICTIONARY_BYTES: usize = 4 << 20;
/// A run's pages are short, since a range reads part of one at either end, but headers must not outweigh values.
const PASSING_PAGE_ROWS: usize = 512;
/// Only key columns are searched, so the others have larger pages, which compress better.
const BLOCKS_PER_PAGE: usize = 8;

pub(super) struct Chunk {
    pub(super) bytes: Bytes,
    pub(super) summary: ColumnCloseResult,
    pub(super) dictionary_bytes: usize,
    pub(super) nulls: u64,
    pub(super) bounds: Option<Bounds>,
}

/// The rows of a file that is being written.
pub(super) struct Rows<'a> {
    pub(super) batches: &'a [RecordBatch],
    pub(super) picks: &'a [Pick],
    /// The first row of each block.
    pub(super) blocks: &'a [usize],
    pub(super) columns: usize,
    pub(super) form: Form,
}

impl Rows<'_> {
    pub(super) fn encode(&self, column: &Column, is_key: bool, schema: ColumnDescPtr) -> erplake_model::Result<Chunk> {
        let cells = cells(self.batches, column)?;
        let picked = |index: usize| self.picks[index];
        let present = cells.iter().any(Cells::has_nulls).then(|| {
            BooleanBuffer::collect_bool(self.picks.len(), |at| !cells[picked(at).batch()].is_null(picked(at).row()))
        });
        let values: Cow<[Pick]> = match &present {
            Some(present) => present.set_indices().map(picked).collect(),
            None => self.picks.into(),
        };
        let sources = Sources::of(&cells);
        let entries = match self.form {
            _ if is_key => MOST_KEY_ENTRIES,
            Form::Passing if !cells.iter().any(|it| matches!(it.values, Values::Coded(..))) => MOST_PASSING_ENTRIES,
            _ => MOST_ENTRIES,
        };
        let bytes = match self.form {
            Form::Lasting => MOST_DICTIONARY_BYTES,
            Form::Passing => MOST_PASSING_DICTIONARY_BYTES / self.columns,
        };
        let dictionary = Dictionary::of(&sources, &values, Limit { entries, bytes });
        let encoder = Encoder { kind: column.kind, is_key, schema, sources, present, values: &values, dictionary };
        encoder.chunk(self).map_err(Error::internal)
    }
}

pub(super) fn cells<'a>(batches: &'a [RecordBatch], column: &Column) -> erplake_model::Result<Vec<Cells<'a>>> {
    batches.iter().map(|batch| Cells::or_absent(batch.column_by_name(&column.name))).collect()
}

struct Encoder<'a> {
    kind: ColumnType,
    is_key: bool,
    schema: ColumnDescPtr,
    sources: Sources<'a>,
    present: Option<BooleanBuffer>,
    /// The picks that are not null.
    values: &'a [Pick],
    dictionary: Option<Dictionary>,
}

impl Encoder<'_> {
    fn chunk(&self, rows: &Rows) -> Result<Chunk> {
        let (row_count, lasting) = (rows.picks.len(), rows.form == Form::Lasting);
        let bounds_of = |plain: &[u8]| lasting.then(|| Bounds::of(self.kind, self.schema.physical_type(), plain))?;
        let mut pages = Pages::new(rows.form);
        let (mut bounds, mut dictionary_bytes) = (None, 0);
        if let Some(Dictionary { entries, .. }) = &self.dictionary {
            self.sources.gather(entries, &self.schema, &mut pages.next);
            (bounds, dictionary_bytes) = (bounds_of(&pages.next), pages.next.len());
            pages.finish(PageType::DICTIONARY_PAGE, entries.len(), Encoding::PLAIN)?;
        }

        let encoding = if self.dictionary.is_some() { Encoding::RLE_DICTIONARY } else { Encoding::PLAIN };
        let first_data_page = pages.written.bytes_written();
        let (mut offsets, mut index) =
            (OffsetIndexBuilder::new(), ColumnIndexBuilder::new(self.schema.physical_type()));
        let blocks_per_page = match rows.form {
            Form::Lasting if self.is_key => 1,
            Form::Lasting => BLOCKS_PER_PAGE,
            Form::Passing => (PASSING_PAGE_ROWS * rows.blocks.len() / row_count).clamp(1, BLOCKS_PER_PAGE),
        };
        let starts = rows.blocks.iter().copied().step_by(blocks_per_page);
        let mut first_value = 0;
        for (start, end) in starts.clone().zip(starts.clone().skip(1).chain([row_count])) {
            let present = self.present.as_ref().map(|present| present.slice(start, end - start));
            let values = first_value..first_value + present.as_ref().map_or(end - start, BooleanBuffer::count_set_bits);
            first_value = values.end;
            plain::levels(end - start, present, &mut pages.next);
            let page_bounds = if let Some(Dictionary { entries, codes }) = &self.dictionary {
                let codes = &codes[values.clone()];
                plain::codes(codes, entries.len(), &mut pages.next);
                (lasting && self.is_key).then(|| bounds_of(&self.distinct(entries, codes))).flatten()
            } else {
                let levels_end = pages.next.len();
                self.sources.gather(&self.values[values.clone()], &self.schema, &mut pages.next);
                bounds_of(&pages.next[levels_end..])
            };
            let nulls = (end - start - values.len()) as i64;
            match page_bounds.as_ref().filter(|_| self.is_key).map(Bounds::for_page_index) {
                Some((least, greatest)) => index.append(false, least, greatest, nulls, None),
                None => index.to_invalid(),
            }
            bounds = bounds.into_iter().chain(page_bounds).reduce(Bounds::union);
            let page = pages.finish(PageType::DATA_PAGE, end - start, encoding)?;
            if start == 0 {
                let likely = page.compressed_size * row_count / end;
                pages.written.inner_mut().reserve(first_data_page + likely + likely / 8);
            }
            offsets.append_offset_and_size(page.offset as i64, page.compressed_size as i32);
            offsets.append_row_count((end - start) as i64);
        }

        let nulls = (row_count - self.values.len()) as u64;
        let mut metadata = ColumnChunkMetaData::builder(self.schema.clone())
            .set_compression(if lasting { Compression::ZSTD(ZstdLevel::default()) } else { Compression::UNCOMPRESSED })
            .set_encodings(vec![Encoding::PLAIN, Encoding::RLE, encoding])
            .set_page_encoding_stats(pages.counts)
            .set_total_compressed_size(pages.written.bytes_written() as i64)
            .set_total_uncompressed_size(pages.uncompressed_bytes as i64)
            .set_num_values(row_count as i64)
            .set_dictionary_page_offset(self.dictionary.as_ref().map(|_| 0))
            .set_data_page_offset(first_data_page as i64);
        if let Some(bounds) = &bounds {
            metadata = metadata.set_statistics(bounds.for_footer(nulls));
        }
        let summary = ColumnCloseResult {
            bytes_written: pages.written.bytes_written() as u64,
            rows_written: row_count as u64,
            metadata: metadata.build()?,
            bloom_filter: None,
            column_index: index.valid().then(|| index.build()).transpose()?,
            offset_index: Some(offsets.build()),
        };
        Ok(Chunk { bytes: pages.written.into_inner()?.into(), summary, nulls, bounds, dictionary_bytes })
    }

    /// The values that `codes` stand for, each once, in the PLAIN encoding.
    fn distinct(&self, entries: &[Pick], codes: &[u16]) -> Vec<u8> {
        let mut used = vec![false; entries.len()];
        codes.iter().for_each(|&code| used[usize::from(code)] = true);
        let picks: Vec<_> = entries.iter().zip(used).filter_map(|(&pick, used)| used.then_some(pick)).collect();
        let mut plain = Vec::new();
        self.sources.gather(&picks, &self.schema, &mut plain);
        plain
    }
}

struct Pages {
    form: Form,
    compressor: PageCompressor,
    /// The content of the page that is being filled.
    next: Vec<u8>,
    written: TrackedWrite<Vec<u8>>,
    uncompressed_bytes: usize,
    counts: Vec<PageEncodingStats>,
}

impl Pages {
    fn new(form: Form) -> Self {
        let written = TrackedWrite::new(Vec::new());
        Self {
            form,
            compressor: PageCompressor::default(),
            next: Vec::new(),
            written,
            uncompressed_bytes: 0,
            counts: Vec::new(),
        }
    }

    fn finish(&mut self, page_type: PageType, values: usize, encoding: Encoding) -> Result<PageWriteSpec> {
        let size = self.next.len();
        let buf = match self.form {
            Form::Lasting if page_type == PageType::DICTIONARY_PAGE => PageCompressor::dictionary(&self.next)?.into(),
            Form::Lasting => self.compressor.data(&self.next)?.into(),
            Form::Passing => std::mem::replace(&mut self.next, Vec::with_capacity(size + size / 4)).into(),
        };
        self.next.clear();
        let (num_values, levels) = (values as u32, Encoding::RLE);
        let page = match page_type {
            PageType::DICTIONARY_PAGE => Page::DictionaryPage { buf, num_values, encoding, is_sorted: false },
            _ => Page::DataPage {
                buf,
                num_values,
                encoding,
                def_level_encoding: levels,
                rep_level_encoding: levels,
                statistics: None,
            },
        };
        match self.counts.last_mut() {
            Some(counted) if counted.page_type == page_type => counted.count += 1,
            _ => self.counts.push(PageEncodingStats { page_type, encoding, count: 1 }),
        }
        let written = SerializedPageWriter::new(&mut self.written).write_page(CompressedPage::new(page, size))?;
        self.uncompressed_bytes += written.uncompressed_size;
        Ok(written)
    }
}
