mod error;
mod location;
pub use error::{Error, ErrorKind, Position, Result};
pub use location::{Access, Cloud, Location};
