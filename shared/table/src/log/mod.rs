//! The Delta transaction log, as far as erplake's tables use it.

mod actions;
mod checkpoint;
mod deletion_vector;
mod metadata;
mod snapshot;
mod statistics;

pub(crate) use actions::{Action, Add, Remove, Txn};
pub(crate) use deletion_vector::{DeletionVector, VectorFile};
pub(crate) use metadata::{Metadata, Protocol};
pub(crate) use snapshot::{Snapshot, read_commit};
pub(crate) use statistics::{loosened, record_count, statistics};

pub(crate) const FOLDER: &str = "_delta_log";

pub(crate) fn commit_path(version: u64) -> String {
    format!("{FOLDER}/{version:020}.json")
}

/// What a file in the log's folder is, by its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LogFile {
    Commit,
    /// One of `parts` files.
    Checkpoint {
        parts: usize,
    },
    Other,
}

impl LogFile {
    /// The version and the kind, for a file that belongs to a version.
    pub(crate) fn parse(path: &str) -> Option<(u64, Self)> {
        let (version, rest) = path.strip_prefix(FOLDER)?.strip_prefix('/')?.split_once('.')?;
        let kind = match rest.split('.').collect::<Vec<_>>()[..] {
            ["json"] => Self::Commit,
            ["checkpoint", "parquet"] => Self::Checkpoint { parts: 1 },
            ["checkpoint", _, parts, "parquet"] => Self::Checkpoint { parts: parts.parse().ok()? },
            _ => Self::Other,
        };
        Some((version.parse().ok()?, kind))
    }
}

/// For values that are made of strings, numbers and maps with string keys, and so always serialise.
pub(crate) fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

/// serde's own message can quote a value, and the table's JSON holds row data in statistics and keys.
pub(crate) fn damaged_json(error: serde_json::Error) -> erplake_model::Error {
    crate::file::damaged(format!("unexpected JSON in line {}, at character {}", error.line(), error.column()))
}
