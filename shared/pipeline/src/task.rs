//! What goes into a handler, and what comes out.

use std::time::Duration;

use erplake_model::Error;
use erplake_sources::Mark;
use erplake_table::Counts;
use serde::{Deserialize, Serialize};

/// Queues hold tasks across an upgrade, so a new field needs a default.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "task", rename_all = "kebab-case")]
pub enum Task {
    Consolidate(Consolidation),
}

/// Brings one entity's table up to date.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Consolidation {
    pub source: String,
    pub entity: String,
    /// The table's folder, unless another entity has taken it.
    pub table: String,
    #[serde(flatten)]
    pub overrides: Overrides,
    /// How far the invocation that handed this task on has come.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<Mark>,
}

/// What a caller asks for, whatever the configuration says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Overrides {
    pub allow_shrink: bool,
    pub delete_deltas: Option<bool>,
}

impl Task {
    pub fn source(&self) -> &str {
        match self {
            Self::Consolidate(task) => &task.source,
        }
    }

    pub fn entity(&self) -> &str {
        match self {
            Self::Consolidate(task) => &task.entity,
        }
    }

    /// `source.entity`
    pub fn subject(&self) -> String {
        format!("{}.{}", self.source(), self.entity())
    }
}

/// The work that a look at a source has found.
#[derive(Debug, Default)]
pub struct Found {
    pub tasks: Vec<Task>,
    /// About settings and exports that match no entity.
    pub warnings: Vec<String>,
}

/// What a task has done. What it counts is committed, whatever else went wrong.
#[derive(Debug, Default)]
pub struct Report {
    pub counts: Counts,
    /// The table's rows afterwards.
    pub rows: u64,
    /// Of the input that was applied.
    pub bytes: u64,
    /// How long the oldest of that input had waited.
    pub lag: Option<Duration>,
    /// Why each file was refused.
    pub refused: Vec<Error>,
    /// Why each row was set aside.
    pub set_aside: Vec<Error>,
    /// What failed after the commit: upkeep, the catalog, or deleting the source's files.
    pub unfinished: Vec<Error>,
    /// What the source waits for.
    pub waiting: Option<String>,
    /// What was passed over, and may be a mistake.
    pub warnings: Vec<String>,
    /// What is left to do.
    pub further: Vec<Task>,
}

impl Report {
    pub fn errors(&self) -> impl Iterator<Item = &Error> {
        self.refused.iter().chain(&self.unfinished)
    }

    pub(crate) fn absorb(&mut self, later: Self) {
        self.counts += later.counts;
        self.rows = later.rows;
        self.bytes += later.bytes;
        self.lag = self.lag.max(later.lag);
        self.refused.extend(later.refused);
        self.set_aside.extend(later.set_aside);
        self.unfinished.extend(later.unfinished);
        self.waiting = later.waiting.or(self.waiting.take());
        self.warnings = later.warnings;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Counted in bytes.
    Reading,
    /// Counted in steps, of which more may turn up.
    Merging,
}

/// Hears how much of a stage is done, and how much there is.
pub type Progress<'a> = &'a (dyn Fn(Stage, u64, u64) + Sync);
