//! Whose a file is and which rows it holds, as its footer says.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use erplake_hana::{Extract, Value};
use erplake_model::Result;
use serde::{Deserialize, Serialize};

use crate::checksum::hash_of;
use crate::{Job, Stamp};

/// Some rows of one source.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Scope {
    /// Stands for the table or query, and the filter.
    pub(crate) source: String,
    /// The value that all the rows have in each of these columns. Empty for all rows.
    group: BTreeMap<String, Value>,
}

impl Scope {
    pub(crate) fn of(job: &Job) -> Result<Self> {
        let selection = job.selection()?;
        let source = hash_of(&(&selection.origin, selection.condition()))?;
        Ok(Self { source, group: selection.equal.into_iter().collect() })
    }

    pub(crate) fn covers(&self, other: &Self) -> bool {
        self.source == other.source && self.group.iter().all(|(name, value)| other.group.get(name) == Some(value))
    }

    /// Whether a row can be in both.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        let agrees = |(name, value): (&String, &Value)| other.group.get(name).is_none_or(|it| it == value);
        self.source == other.source && self.group.iter().all(agrees)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Mark {
    /// A file with another one is taken for somebody else's, and left alone.
    pub(crate) version: u32,
    pub(crate) scope: Scope,
    /// These two stand for the config file and the choice of columns. A job stays the same while either does, so
    /// that it can be edited or moved.
    pub(crate) config: String,
    pub(crate) columns: String,
    pub(crate) run: DateTime<Utc>,
    pub(crate) job: u64,
}

impl Mark {
    pub(crate) const VERSION: u32 = 1;

    pub(crate) fn new(job: &Job, extract: &Extract, stamp: &Stamp) -> Result<Self> {
        // "All columns" is the same choice after the source has gained one.
        let chosen = extract.columns().iter().filter(|_| !extract.left_out().is_empty());
        let mut chosen: Vec<_> = chosen.map(|column| column.name()).collect();
        chosen.sort_unstable();
        let (config, columns) = (hash_of(&job.config)?, hash_of(&chosen)?);
        Ok(Self { version: Self::VERSION, scope: Scope::of(job)?, config, columns, run: stamp.time, job: stamp.job })
    }

    /// For a file that holds only this group of the job's rows.
    pub(crate) fn narrowed(&self, group: &[(String, Value)]) -> Self {
        let mut mark = self.clone();
        mark.scope.group.extend(group.iter().cloned());
        mark
    }
}
