//! Counts the values that were changed on the way, so that none is changed silently.

use std::collections::BTreeMap;

use erplake_model::{Error, Result};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    /// Values that a null rule replaced.
    pub replaced: u64,
    /// Texts in which U+FFFD stands for half a surrogate pair, or for bytes that are not text.
    pub mended: u64,
    /// Timestamps that lost their seventh digit.
    pub cut: u64,
    /// Values that a null rule kept.
    pub(crate) kept: u64,
    /// Values that a rule without `match` replaced although they match some of its `not_nulls`.
    pub(crate) doubted: u64,
}

impl Tally {
    pub(crate) fn check(&self, column: &str) -> Result<()> {
        if self.kept > 0 || self.doubted == 0 {
            return Ok(());
        }
        Err(Error::stopped("no value matches all of `not_nulls`, though some match one, so all would be replaced")
            .in_column(column)
            .advise("Set `match` in the null rule: \"any\" keeps a value that matches one pattern, \"all\" goes ahead"))
    }
}

/// By column, under HANA's names.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tallies(pub BTreeMap<String, Tally>);

impl Tallies {
    pub fn merge(&mut self, other: &Self) {
        for (column, other) in &other.0 {
            let tally = self.0.entry(column.clone()).or_default();
            tally.replaced += other.replaced;
            tally.mended += other.mended;
            tally.cut += other.cut;
            tally.kept += other.kept;
            tally.doubted += other.doubted;
        }
    }

    /// Fails if a null rule has wiped its column for want of `match`. Call it on the tallies of all chunks together.
    pub fn check(&self) -> Result<()> {
        self.0.iter().try_for_each(|(column, tally)| tally.check(column))
    }

    /// A sentence, without its full stop, for each column and kind of change.
    pub fn notes(&self) -> Vec<String> {
        let notes = self.0.iter().flat_map(|(column, tally)| {
            let changes = [
                (tally.replaced, "replaced by the null rule"),
                (tally.mended, "with U+FFFD for half a surrogate pair or for bytes that are not text"),
                (tally.cut, "cut from seven digits after the second to six"),
            ];
            changes.into_iter().filter(|(count, _)| *count > 0).map(move |(count, change)| {
                format!("column {column}: {count} value{} {change}", if count == 1 { "" } else { "s" })
            })
        });
        notes.collect()
    }
}
