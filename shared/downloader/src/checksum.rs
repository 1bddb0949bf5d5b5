//! Tells whether a source is still what `configure` saw.

use std::iter::Sum;

use arrow::array::{Array, RecordBatch};
use erplake_hana::{Declared, Extract};
use erplake_model::{Cells, Error, Result, Values};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::Job;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Checksum {
    rows: u64,
    /// Of the rows as they are written.
    data: String,
    /// Of the names of all the source's columns.
    columns: String,
    /// Of the settings that shape the rows. Once they are edited, `data` says nothing of the source.
    settings: String,
}

/// A count and a sum of hashes, so it is the same in any order and over any chunks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Digest {
    pub(crate) rows: u64,
    sum: u64,
}

impl Digest {
    pub(crate) fn of(batch: &RecordBatch) -> Result<Self> {
        let mut hashes = vec![0; batch.num_rows()];
        batch.columns().iter().try_for_each(|column| fold(column, &mut hashes))?;
        Ok(hashes.into_iter().map(|sum| Self { rows: 1, sum }).sum())
    }

    pub(crate) fn add(&mut self, other: Self) {
        *self = Self { rows: self.rows + other.rows, sum: self.sum.wrapping_add(other.sum) };
    }
}

impl Sum for Digest {
    fn sum<I: Iterator<Item = Self>>(digests: I) -> Self {
        let mut total = Self::default();
        digests.for_each(|digest| total.add(digest));
        total
    }
}

/// Mixes the column's first values into the hashes of their rows. Config files hold the result, so it cannot change.
pub(crate) fn fold(column: &dyn Array, hashes: &mut [u64]) -> Result<()> {
    fn each<B: AsRef<[u8]>>(cells: &Cells, hashes: &mut [u64], bytes: impl Fn(usize) -> B) {
        for (row, hash) in hashes.iter_mut().enumerate() {
            *hash = match cells.is_null(row) {
                true => xxh3_64_with_seed(&[], !*hash),
                false => xxh3_64_with_seed(bytes(row).as_ref(), *hash),
            };
        }
    }
    let cells = &Cells::of(column)?;
    match cells.values {
        Values::Bits(bits) => each(cells, hashes, |row| [u8::from(bits.value(row))]),
        Values::I32(values) => each(cells, hashes, |row| values[row].to_le_bytes()),
        Values::I64(values) => each(cells, hashes, |row| values[row].to_le_bytes()),
        Values::I128(values) => each(cells, hashes, |row| values[row].to_le_bytes()),
        Values::F32(values) => each(cells, hashes, |row| values[row].to_le_bytes()),
        Values::F64(values) => each(cells, hashes, |row| values[row].to_le_bytes()),
        Values::Strings(_) | Values::Coded(..) | Values::Absent => each(cells, hashes, |row| cells.string(row)),
    }
    Ok(())
}

pub(crate) fn hash_of(value: &impl Serialize) -> Result<String> {
    Ok(format!("{:016x}", xxh3_64(&serde_json::to_vec(value).map_err(Error::internal)?)))
}

impl Checksum {
    pub(crate) fn new(job: &Job, extract: &Extract, digest: Digest) -> Result<Self> {
        let delivered = extract.columns().iter().map(|column| column.name());
        let mut names: Vec<_> = delivered.chain(extract.left_out().iter().map(String::as_str)).collect();
        names.sort_unstable();
        let it = job.selection()?;
        Ok(Self {
            rows: digest.rows,
            data: data(digest),
            columns: hash_of(&names)?,
            settings: hash_of(&(&it.origin, &it.columns, it.condition(), &it.equal, &it.null_rules, &it.types))?,
        })
    }

    /// What has become of the rows, if they have changed.
    pub(crate) fn compare(&self, now: Digest) -> Option<String> {
        match (self.rows, now.rows) {
            (then, rows) if then != rows => Some(changed(&format!("it had {then} rows, and has {rows}"))),
            _ => (self.data != data(now)).then(|| changed("it has as many rows, but with other values")),
        }
    }
}

fn data(digest: Digest) -> String {
    format!("{:016x}", digest.sum)
}

fn changed(how: &str) -> String {
    format!("the source has changed since `configure`: {how}")
}

/// What can be said before any row is read, and the checksum if the rows are to be compared with it.
pub(crate) fn review(job: &Job, extract: &Extract) -> Result<(Vec<String>, Option<Checksum>)> {
    let mut warnings = Vec::new();
    for column in extract.columns() {
        let Some((now, then)) = column.declared.as_ref().zip(job.fields.get(column.name())) else { continue };
        let then = then.kind.clone().map(|name| Declared { name, length: then.length, scale: then.scale });
        if let Some(then) = then.filter(|then| then != now) {
            warnings.push(changed(&format!("column {} was {}, and is {}", column.name(), shown(&then), shown(now))));
        }
    }
    let Some(then) = &job.checksum else { return Ok((warnings, None)) };
    let now = Checksum::new(job, extract, Digest::default())?;
    if then.columns != now.columns {
        warnings.push(changed("columns were added or dropped"));
    }
    if then.settings != now.settings {
        warnings.push("the rows are not compared with the checksum, which was taken with other settings".to_owned());
    }
    Ok((warnings, (then.settings == now.settings).then(|| then.clone())))
}

fn shown(Declared { name, length, scale }: &Declared) -> String {
    let sizes: Vec<_> = length.iter().chain(scale).map(i64::to_string).collect();
    if sizes.is_empty() { name.clone() } else { format!("{name}({})", sizes.join(",")) }
}
