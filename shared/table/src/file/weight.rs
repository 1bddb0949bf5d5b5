//! About the memory that rows take while they are merged, by which blocks, runs and key ranges are cut.

use arrow::array::RecordBatch;
use erplake_model::{Cells, Result, Strings, Values};

use super::Pick;
use super::column::cells;
use crate::layout::Layout;

/// However narrow a row is, its key, its place in the sort and its matches take this much.
pub(super) const LEAST_ROW_WEIGHT: usize = 256;
/// A column whose values are all this short counts with its average, which spares looking at each.
const EVEN_LENGTH: usize = 256;

pub(crate) struct Weights<'a> {
    even: usize,
    uneven: Vec<Vec<Cells<'a>>>,
}

impl<'a> Weights<'a> {
    pub(crate) fn new(layout: &Layout, batches: &'a [RecordBatch]) -> Result<Self> {
        let mut weights = Self { even: 0, uneven: Vec::new() };
        for column in &layout.columns {
            let cells = cells(batches, column)?;
            if cells.iter().any(|cells| cells.longest() > EVEN_LENGTH) {
                weights.uneven.push(cells);
            } else {
                weights.even += cells.iter().map(average).max().unwrap_or(0);
            }
        }
        Ok(weights)
    }

    #[inline]
    pub(crate) fn of(&self, pick: Pick) -> usize {
        if self.uneven.is_empty() {
            return LEAST_ROW_WEIGHT.max(self.even);
        }
        let length = |cells: &Cells| if cells.is_null(pick.row()) { 0 } else { cells.string(pick.row()).len() };
        LEAST_ROW_WEIGHT.max(self.even + self.uneven.iter().map(|cells| length(&cells[pick.batch()])).sum::<usize>())
    }
}

fn average(cells: &Cells) -> usize {
    let mean = |strings: Strings| {
        let bytes = strings.offsets.last().zip(strings.offsets.first()).map_or(0, |(end, start)| end - start);
        bytes as usize / strings.count().max(1)
    };
    match cells.values {
        Values::Absent | Values::Bits(_) => 0,
        Values::I32(_) | Values::F32(_) => 4,
        Values::I64(_) | Values::F64(_) => 8,
        Values::I128(_) => 16,
        Values::Strings(strings) => 4 + mean(strings),
        // Codes are spelled out when merged dictionaries grow too large. That is rare, and then at most doubles this.
        Values::Coded(_, dictionary) => 4 + mean(dictionary) / 2,
    }
}
