//! The table through its public interface, on stores in memory.
#![allow(clippy::unwrap_used, clippy::panic)]

mod commits;
mod fixture;
mod merging;
mod model;
mod upkeep;
mod values;
mod watched;
