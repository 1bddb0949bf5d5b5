//! Folders and cloud object stores behind one blocking interface.

mod backend;
mod cloud;
mod failure;
mod folder;
mod objects;
mod store;

pub use store::{Creation, Object, Store};
