//! The command `erplake`: the same handlers as on AWS, fed from a queue in memory.

mod display;
mod download;
mod download_flags;
mod summary;
mod sync;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use erplake_model::config::Config;
use erplake_model::{Ambient, Error, ErrorKind, Result};
use erplake_pipeline::Pipeline;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const WRONG_CALL: u8 = 2;

/// Keeps ERP tables current as Delta Lake tables.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// The configuration file
    #[arg(long, short, global = true, value_name = "FILE", default_value = "erplake.toml")]
    config: PathBuf,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Apply all pending changes to the tables
    #[command(after_help = "Exit status: 0 if all succeeded, 1 if an entity or a file failed, 2 for a wrong call.")]
    Sync {
        /// What to sync [default: everything]
        #[arg(value_name = "SOURCE[.ENTITY]")]
        selection: Vec<String>,
        /// Let a reload remove over half of a table's rows
        #[arg(long)]
        allow_shrink: bool,
    },
    /// Write config files for `download`, as HANA_downloader.py does
    Configure {
        #[command(flatten)]
        flags: download_flags::Flags,
        /// Store no checksum, which spares reading every row
        #[arg(long = "no_checksum")]
        no_checksum: bool,
    },
    /// Download from SAP HANA to Parquet files, as HANA_downloader.py does
    Download(download_flags::Flags),
}

fn main() -> ExitCode {
    match run(Arguments::parse_from(download_flags::arguments())) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            display::Display::new().problem(None, &error);
            if error.kind() == ErrorKind::Config { WRONG_CALL.into() } else { ExitCode::FAILURE }
        }
    }
}

/// Whether all the work succeeded.
fn run(arguments: Arguments) -> Result<bool> {
    let config = || read_config(&arguments.config).map_err(|it| it.in_file(arguments.config.display().to_string()));
    let pipeline = || Pipeline::new(config()?, Ambient::system());
    match arguments.command {
        Command::Sync { selection, allow_shrink } => sync::sync(&pipeline()?, &selection, allow_shrink),
        Command::Configure { flags, no_checksum } => download::configure(&flags, !no_checksum),
        Command::Download(flags) => download::download(&flags),
    }
}

fn read_config(path: &Path) -> Result<Config> {
    let unreadable = |error| Error::config(format!("cannot read the configuration: {error}"));
    let bytes = std::fs::read(path).map_err(unreadable)?;
    let path = std::path::absolute(path).map_err(unreadable)?;
    Config::parse(erplake_model::text_of_file(&bytes)?, path.parent().unwrap_or(&path))
}
