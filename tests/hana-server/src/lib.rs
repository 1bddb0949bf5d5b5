//! A stand-in for SAP HANA on loopback, for tests, benchmarks and tutorials.
//!
//! A request comes in through `wire`, is parsed by `sql`, checked and translated by `gate`, and run on SQLite by
//! `engine`.

mod benchmark;
mod catalog;
mod data;
mod engine;
mod error;
mod faults;
mod functions;
mod gate;
mod listener;
mod monitor;
mod server;
mod sql;
mod wire;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use benchmark::Benchmark;
pub use error::Error;
pub use faults::Fault;
pub use monitor::Counters;
pub use server::{Options, Server};
pub use sql::split_script;

/// A test that panics must not keep the server from stopping.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
