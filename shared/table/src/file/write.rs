//! Writes picked rows, which are in key order, as one file.

use std::sync::Arc;

use arrow::array::RecordBatch;
use erplake_model::{Error, Key, Result};
use parquet::arrow::ArrowSchemaConverter;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::SchemaDescriptor;
use rayon::prelude::*;

use super::column::{Chunk, Rows, cells};
use super::plain::Sources;
use super::weight::{LEAST_ROW_WEIGHT, Weights};
use super::{Bounds, FENCES_KEY, Fence, Outline, Pick};
use crate::layout::{Layout, encoders};

const BLOCK_WEIGHT: usize = 1024 * LEAST_ROW_WEIGHT;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    /// For the table: compressed, and with statistics.
    Lasting,
    /// For a run that is read back once.
    Passing,
}

pub(crate) struct Written {
    pub(crate) bytes: Vec<u8>,
    pub(crate) outline: Outline,
    /// The count of nulls and the bounds of each column.
    pub(crate) columns: Vec<(u64, Option<Bounds>)>,
}

/// `picks` is not empty.
pub(crate) fn write(layout: &Layout, batches: &[RecordBatch], picks: &[Pick], form: Form) -> Result<Written> {
    let schema = ArrowSchemaConverter::new().convert(&layout.arrow()).map_err(Error::internal)?;
    let keys = encoders(batches, &layout.key)?;
    let key_at = |index: usize| keys[picks[index].batch()].key(picks[index].row());
    let fence = |(row, weight)| Fence { key: key_at(row), row, weight };
    let fences: Vec<_> = blocks(layout, batches, picks)?.into_iter().map(fence).collect();

    let blocks = &fences.iter().map(|fence| fence.row).collect::<Vec<_>>();
    let rows = Rows { batches, picks, blocks, columns: layout.columns.len(), form };
    let encode = |(index, column): (usize, &erplake_model::Column)| {
        rows.encode(column, layout.key.contains(&column.name), schema.column(index))
    };
    let (chunks, orders) = rayon::join(
        || layout.columns.par_iter().with_max_len(1).enumerate().map(encode).collect::<Result<Vec<_>>>(),
        || if form == Form::Lasting { order_bounds(layout, batches, picks) } else { Ok(Default::default()) },
    );
    let (chunks, (lowest_order, highest_order)) = (chunks?, orders?);

    let columns = chunks.iter().map(|chunk| (chunk.nulls, chunk.bounds.clone())).collect();
    let overhead = (BLOCK_WEIGHT + chunks.iter().map(|chunk| chunk.dictionary_bytes).sum::<usize>()) as u64;
    let (bytes, tail) = assemble(&schema, chunks, &fences).map_err(Error::internal)?;
    let outline = Outline {
        size: bytes.len() as u64,
        tail,
        rows: picks.len() as u64,
        weight: fences.iter().map(|fence| fence.weight).sum(),
        overhead,
        first_key: key_at(0),
        last_key: key_at(picks.len() - 1),
        lowest_order,
        highest_order,
    };
    Ok(Written { bytes, outline, columns })
}

/// The first row and the weight of each block.
fn blocks(layout: &Layout, batches: &[RecordBatch], picks: &[Pick]) -> Result<Vec<(usize, u64)>> {
    let weights = Weights::new(layout, batches)?;
    let mut blocks: Vec<(usize, u64)> = Vec::new();
    for (index, &pick) in picks.iter().enumerate() {
        let weight = weights.of(pick) as u64;
        match blocks.last_mut() {
            Some((_, sum)) if *sum < BLOCK_WEIGHT as u64 => *sum += weight,
            _ => blocks.push((index, weight)),
        }
    }
    Ok(blocks)
}

/// The lowest value of each order column, and the highest. No row need have them all.
fn order_bounds(layout: &Layout, batches: &[RecordBatch], picks: &[Pick]) -> Result<(Key, Key)> {
    let (mut lowest, mut highest) = (Key::default(), Key::default());
    for column in layout.order.iter().filter_map(|name| layout.columns.iter().find(|column| column.name == *name)) {
        let (cells, encoders) = (cells(batches, column)?, encoders(batches, std::slice::from_ref(&column.name))?);
        let present = |pick: Pick| !cells[pick.batch()].is_null(pick.row());
        let (low, high) = match Sources::of(&cells) {
            Sources::I64(values) => extremes(picks, |pick| present(pick).then(|| values[pick.batch()][pick.row()])),
            Sources::I128(values) => extremes(picks, |pick| present(pick).then(|| values[pick.batch()][pick.row()])),
            _ => extremes(picks, |pick| present(pick).then(|| encoders[pick.batch()].key(pick.row()))),
        };
        encoders[low.batch()].append(low.row(), &mut lowest.0);
        encoders[high.batch()].append(high.row(), &mut highest.0);
    }
    Ok((lowest, highest))
}

fn extremes<T: Ord>(picks: &[Pick], value: impl Fn(Pick) -> T) -> (Pick, Pick) {
    let (mut low, mut high) = ((value(picks[0]), picks[0]), (value(picks[0]), picks[0]));
    for &pick in picks {
        match value(pick) {
            lower if lower < low.0 => low = (lower, pick),
            higher if higher > high.0 => high = (higher, pick),
            _ => {}
        }
    }
    (low.1, high.1)
}

/// The file's bytes, and where its tail starts.
fn assemble(
    schema: &SchemaDescriptor,
    chunks: Vec<Chunk>,
    fences: &[Fence],
) -> parquet::errors::Result<(Vec<u8>, u64)> {
    let room_for_tail = (fences.len() + 16) * (chunks.len() + 32) * 16;
    let bytes = Vec::with_capacity(chunks.iter().map(|chunk| chunk.bytes.len()).sum::<usize>() + room_for_tail);
    let properties = WriterProperties::builder().set_created_by(format!("erplake version {}", crate::VERSION)).build();
    let mut writer = SerializedFileWriter::new(bytes, schema.root_schema_ptr(), Arc::new(properties))?;
    let mut row_group = writer.next_row_group()?;
    for chunk in chunks {
        row_group.append_column(&chunk.bytes, chunk.summary)?;
    }
    row_group.close()?;
    let tail = writer.bytes_written() as u64;
    let fences = serde_json::to_string(fences).map_err(std::io::Error::from)?;
    writer.append_key_value_metadata(KeyValue::new(FENCES_KEY.to_owned(), fences));
    Ok((writer.into_inner()?, tail))
}
