//! What sources produce and tables consume.
//!
//! A table is, for each key, the change with the highest order: the values of [`Schema::order`](crate::Schema::order)
//! and, between equals, the later position in the input.

use std::sync::Arc;

use arrow::array::{Int64Array, RecordBatch};
use arrow::buffer::BooleanBuffer;
use serde::{Deserialize, Serialize};

use crate::{Key, KeyRange, Result};

/// Some changes, in the order of their input.
#[derive(Clone, Debug)]
pub struct Changes {
    /// Columns have the table's names and types. One that is missing is null.
    pub rows: RecordBatch,
    /// Which rows are deletes. Only their key and order count.
    pub deleted: BooleanBuffer,
}

/// Says that the changes at or above `floor` are all there is in `keys`: whatever is lower there is deleted, now and
/// whenever it arrives.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scope {
    pub keys: KeyRange,
    /// An order, or its first columns.
    pub floor: Key,
}

impl Scope {
    /// The scope of a reload that opens `epoch`.
    pub fn reload(keys: KeyRange, epoch: i64) -> Result<Self> {
        Ok(Self { keys, floor: Key::of(&[Arc::new(Int64Array::from(vec![epoch]))])? })
    }

    pub fn buries(&self, key: &[u8], order: &[u8]) -> bool {
        *order < *self.floor.0 && self.keys.contains(key)
    }

    /// Whether `other` buries nothing that this scope does not.
    pub fn subsumes(&self, other: &Self) -> bool {
        other.floor <= self.floor && self.keys.covers(&other.keys)
    }
}
