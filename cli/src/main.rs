//! The command `erplake`: the same handlers as on AWS, fed from a queue in memory.

mod display;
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
}

fn main() -> ExitCode {
    match run(Arguments::parse()) {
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
    let config =
        read_config(&arguments.config).map_err(|error| error.in_file(arguments.config.display().to_string()))?;
    let pipeline = Pipeline::new(config, Ambient::system())?;
    match arguments.command {
        Command::Sync { selection, allow_shrink } => sync::sync(&pipeline, &selection, allow_shrink),
    }
}

fn read_config(path: &Path) -> Result<Config> {
    let unreadable = |error| Error::config(format!("cannot read the configuration: {error}"));
    // UTF-16 without a byte order mark can pass for UTF-8, but for its zeros.
    let text = String::from_utf8(std::fs::read(path).map_err(unreadable)?).ok().filter(|text| !text.contains('\0'));
    let text = text.ok_or_else(|| Error::config("the file is not UTF-8").advise("Save it as UTF-8"))?;
    let path = std::path::absolute(path).map_err(unreadable)?;
    Config::parse(&text, path.parent().unwrap_or(&path))
}
