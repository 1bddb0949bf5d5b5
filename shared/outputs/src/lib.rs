//! What follows the tables: a module for each.

mod glue;

pub use glue::register_in_glue;
