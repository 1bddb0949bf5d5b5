//! What goes into a handler, and what comes out.

use erplake_model::Error;
use erplake_table::Counts;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(tag = "task", rename_all = "kebab-case")]
pub enum Task {
    /// Finds a source's entities: those named, in either spelling, or else all.
    CheckForDelta { source: String, entities: Vec<String> },
    /// Brings one entity's table up to date.
    Consolidate {
        source: String,
        entity: String,
        /// The table's folder, unless another entity has taken it.
        table: String,
        allow_shrink: bool,
    },
}

pub enum Outcome {
    /// With warnings about settings and exports that match no entity.
    Tasks(Vec<Task>, Vec<String>),
    Report(Report),
}

/// What a consolidation has done. What it counts is committed, whatever else went wrong.
#[derive(Debug, Default)]
pub struct Report {
    pub counts: Counts,
    /// The table's rows afterwards.
    pub rows: u64,
    /// Why each file was refused.
    pub refused: Vec<Error>,
    /// Why each row was set aside.
    pub set_aside: Vec<Error>,
    /// What failed after the commit: upkeep, or deleting the source's files.
    pub unfinished: Vec<Error>,
    /// What the source waits for.
    pub waiting: Option<String>,
    /// What was passed over, and may be a mistake.
    pub warnings: Vec<String>,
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
