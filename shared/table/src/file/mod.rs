//! Parquet files that are sorted by key: data files, tombstones and sorted runs alike.
//!
//! A file is one row group, cut into blocks. The footer holds a fence for each block, so a reader finds the pages of
//! any key without decoding a value.

mod blob;
mod bounds;
mod column;
mod compression;
mod dictionary;
mod foreign;
mod plain;
mod read;
mod weight;
mod write;

pub(crate) use blob::{Blob, Spill};
pub(crate) use bounds::Bounds;
use erplake_model::{Error, Key};
pub(crate) use foreign::read_foreign;
pub(crate) use read::{OpenFile, conform};
use serde::{Deserialize, Serialize};
pub(crate) use weight::Weights;
pub(crate) use write::{Form, Written, write};

const FENCES_KEY: &str = "erplake.fences";

/// One row among several batches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Pick {
    batch: u32,
    row: u32,
}

impl Pick {
    #[inline]
    pub(crate) fn new(batch: usize, row: usize) -> Self {
        Self { batch: batch as u32, row: row as u32 }
    }

    #[inline]
    pub(crate) fn batch(self) -> usize {
        self.batch as usize
    }

    #[inline]
    pub(crate) fn row(self) -> usize {
        self.row as usize
    }
}

/// What is known of a file without opening it. It is part of the stored format.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Outline {
    pub(crate) size: u64,
    /// Where the page indexes and the footer start.
    pub(crate) tail: u64,
    pub(crate) rows: u64,
    /// About the memory that merging the rows takes.
    pub(crate) weight: u64,
    /// What reading any few of them takes besides: a part-used block, and the dictionaries.
    pub(crate) overhead: u64,
    pub(crate) first_key: Key,
    pub(crate) last_key: Key,
    /// No row's order is below this one.
    pub(crate) lowest_order: Key,
    /// No row's order is above this one.
    pub(crate) highest_order: Key,
}

impl Outline {
    pub(crate) fn meets(&self, first: &[u8], last: &[u8]) -> bool {
        *self.first_key.0 <= *last && *first <= *self.last_key.0
    }
}

/// The start of a block.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Fence {
    #[serde(rename = "k")]
    pub(crate) key: Key,
    #[serde(rename = "r")]
    pub(crate) row: usize,
    #[serde(rename = "w")]
    pub(crate) weight: u64,
}

#[derive(Clone)]
pub(crate) struct SortedFile {
    pub(crate) blob: Blob,
    pub(crate) outline: Outline,
}

pub(crate) fn damaged(cause: impl std::fmt::Display) -> Error {
    Error::internal(format!("the file is damaged ({cause})"))
}

/// Runs a decoder of the Parquet library, which panics on some damaged files.
pub(crate) fn guarded<T>(decode: impl FnOnce() -> parquet::errors::Result<T>) -> erplake_model::Result<T> {
    erplake_model::contained(decode).ok_or_else(|| damaged("it cannot be decoded"))?.map_err(damaged)
}
