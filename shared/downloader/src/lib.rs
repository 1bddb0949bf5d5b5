//! Downloads from SAP HANA to snappy Parquet files, with the config files and file names of `HANA_downloader.py`.
//!
//! [`Jobs`] come from config files. Each is planned as a [`Download`], whose chunks can be written anywhere, in any
//! order and more than once, and which is then finished. [`Runner`] does all that on threads.

mod checksum;
mod configure;
mod download;
mod file;
mod finish;
mod job;
mod jobs;
mod json;
mod mark;
mod names;
mod runner;
mod sweep;

pub use checksum::Checksum;
pub use configure::Configured;
pub use download::{Attempt, Download, Receipt};
pub use finish::{Ending, Report};
pub use job::{FieldEntry, Grouping, Job, Mode, at_home};
pub use jobs::Jobs;
pub use json::{Fields, null_rules};
pub use names::Stamp;
pub use runner::{Event, Runner};
