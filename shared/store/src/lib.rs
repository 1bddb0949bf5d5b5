//! Folders and cloud object stores behind one blocking interface.

mod backend;
mod cloud;
mod failure;
mod folder;
mod objects;
mod store;
mod upload;

pub use store::{Creation, Object, Store};
pub use upload::Upload;
