//! Cuts an extract into chunks. HANA numbers the rows, so the chunks are even however the keys are spread.

use std::collections::HashMap;

use erplake_model::{ErrorKind, Result};
use hdbconnect::Row;
use serde::{Deserialize, Serialize};

use crate::failure::unreadable;
use crate::values::{Batcher, Spelled, integer};
use crate::{Chunk, Connection, Extract, Origin, Value, sql};

const SAMPLED_ROWS: usize = 1000;
const SAMPLED_BYTES: usize = 8 << 20;

/// How large a chunk is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Size {
    /// As large as its group.
    Unlimited,
    Records(u64),
    /// Of the batches, judged by a sample.
    Bytes(u64),
    /// Of the table in HANA's memory, where it is compressed. Like `Bytes` where HANA does not tell.
    StoredBytes(u64),
}

/// One combination of values in the columns of `group_by`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    pub values: Vec<Value>,
    pub rows: u64,
    /// False if a value has half a surrogate pair, which cannot be sent back to HANA to select the group.
    pub is_exact: bool,
}

impl Connection {
    /// At least one chunk, in order. Together they cover every possible row once, also of groups that appear later.
    ///
    /// Without a key there is one for each group. It fails if a null rule would wipe its column for want of `match`.
    pub fn plan(&mut self, extract: &Extract, size: Size) -> Result<Vec<Chunk>> {
        let has_key = extract.order().len() > extract.group_by.len();
        let step = if has_key { self.records(extract, size)? } else { None };
        let planned = self.in_snapshot(|it| it.try_rules(extract).and_then(|()| it.chunks(extract, step)));
        planned.map_err(|error| extract.blame(error))
    }

    /// The groups, in order. Without `group_by`, all rows are one.
    pub fn groups(&mut self, extract: &Extract) -> Result<Vec<Group>> {
        self.in_snapshot(|it| it.count_groups(extract)).map_err(|error| extract.blame(error))
    }

    /// How many rows make up `size`, and at least one. `None` for no limit.
    pub fn records(&mut self, extract: &Extract, size: Size) -> Result<Option<u64>> {
        let (wanted, measure) = match size {
            Size::Unlimited => return Ok(None),
            Size::Records(records) => return Ok(Some(records.max(1))),
            Size::Bytes(bytes) => (bytes, self.in_snapshot(|it| it.sample(extract))),
            Size::StoredBytes(bytes) => {
                (bytes, self.in_snapshot(|it| it.stored(&extract.origin)?.map_or_else(|| it.sample(extract), Ok)))
            }
        };
        let (rows, bytes) = measure.map_err(|error| extract.blame(error))?;
        let records = u128::from(wanted) * u128::from(rows) / u128::from(bytes.max(1));
        Ok(Some(u64::try_from(records).unwrap_or(u64::MAX).max(1)))
    }

    /// Rows and their bytes. Views have no entry, and the user may not be allowed to look.
    fn stored(&self, origin: &Origin) -> Result<Option<(u64, u64)>> {
        let Origin::Table { schema, name } = origin else { return Ok(None) };
        let positive = |row: &Row, index| integer(&row[index]).filter(|&it| it > 0).map(i64::unsigned_abs);
        match self.collect(sql::table_size(schema, name), |row| Ok(positive(row, 0).zip(positive(row, 1)))) {
            Err(error) if error.kind() == ErrorKind::Access => Ok(None),
            other => Ok(other?.pop().flatten()),
        }
    }

    /// Rows and their bytes. For an empty result, one row of the declared widths.
    fn sample(&self, extract: &Extract) -> Result<(u64, u64)> {
        let mut batcher = Batcher::new(extract)?;
        let mut cursor =
            self.rows(extract, &Chunk::default(), sql::some_rows(extract, SAMPLED_ROWS)?, SAMPLED_BYTES)?;
        while batcher.bytes() < SAMPLED_BYTES
            && let Some(mut row) = cursor.next()?
        {
            batcher.push(&mut row)?;
        }
        Ok(match batcher.rows() {
            0 => (1, extract.columns().iter().map(|column| column.width as u64).sum()),
            rows => (rows as u64, batcher.bytes() as u64),
        })
    }

    fn count_groups(&self, extract: &Extract) -> Result<Vec<Group>> {
        let width = extract.group_by.len();
        self.collect(sql::groups(extract)?, |row| {
            let Spelled { values, is_exact } = Spelled::of(row, 0..width);
            Ok(Group { values, rows: number(row, width)?, is_exact })
        })
    }

    fn chunks(&self, extract: &Extract, step: Option<u64>) -> Result<Vec<Chunk>> {
        let groups = self.count_groups(extract)?;
        // Where chunks start: after how many rows, and with which values.
        let (mut starts, mut preceding, mut total) = (Vec::new(), HashMap::new(), 0);
        for group in &groups {
            if group.is_exact {
                starts.push((total, group.values.clone()));
                preceding.insert(&group.values[..], total);
            }
            total += group.rows;
        }
        if let Some(step) = step.filter(|&step| groups.iter().any(|group| group.rows > step)) {
            let width = extract.order().len();
            let border = |row: &Row| Ok((Spelled::of(row, 0..width), number(row, width)?));
            for (Spelled { values, is_exact }, number) in self.collect(sql::borders(extract, step)?, border)? {
                let preceding = preceding.get(&values[..extract.group_by.len()]).filter(|_| is_exact);
                starts.extend(preceding.map(|preceding| (preceding + number.saturating_sub(1), values)));
            }
        }
        starts.sort_by_key(|(position, _)| *position);
        // A key that is not unique can span several borders.
        starts.dedup_by(|(_, later), (_, earlier)| later == earlier);

        let (mut chunks, mut start, mut first) = (Vec::new(), Vec::new(), 0);
        for (position, end) in starts.into_iter().filter(|(position, _)| *position > 0) {
            chunks.push(Chunk { rows: position - first, start, end: end.clone() });
            (start, first) = (end, position);
        }
        chunks.push(Chunk { rows: total.saturating_sub(first), start, end: Vec::new() });
        Ok(chunks)
    }
}

pub(crate) fn number(row: &Row, index: usize) -> Result<u64> {
    integer(&row[index]).and_then(|it| it.try_into().ok()).ok_or_else(|| unreadable("a count is not a number"))
}
