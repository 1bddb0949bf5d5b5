//! The steps of a merge: sort the changes into runs, plan key ranges, and merge each range with the table.
//!
//! Compaction and reading changes back are the same steps over other files.

mod plan;
mod probe;
mod range;
mod restore;
mod runs;
mod sort;

pub(crate) use plan::plan_ranges;
pub(crate) use probe::{Target, probe};
pub(crate) use range::{Loaded, without};
pub(crate) use runs::Run;
pub use runs::{Runs, Sorter, Sorting};
pub(crate) use sort::{Encoded, Sorted, Winners, head};
