//! SAP HANA: connections, types, and all HANA SQL. Every call blocks.
//!
//! [`Connection::describe`] turns a [`Selection`] into an [`Extract`], [`Connection::plan`] cuts that into
//! [`Chunk`]s, and [`Connection::read`] gives a chunk as Arrow batches, on any connection and in any process.

mod column;
mod connection;
mod describe;
mod extract;
mod failure;
mod login;
mod plan;
mod pool;
mod read;
mod rules;
mod sql;
mod tally;
mod values;

pub use column::{Column, Declared};
pub use connection::Connection;
pub use extract::{Chunk, Extract, Origin, Selection, Value};
pub use login::Login;
pub use plan::{Group, Size};
pub use pool::Pool;
pub use read::{Batch, Flow, Outcome};
pub use tally::{Tallies, Tally};
