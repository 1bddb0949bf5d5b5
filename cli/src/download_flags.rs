//! The flags of `erplake configure` and `erplake download`, spelled as `HANA_downloader.py` spells them.

use std::ffi::OsString;
use std::path::Path;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, value_parser};
use erplake_downloader::{Job, Mode, at_home, null_rules};
use erplake_model::{Error, Match, Result, text_of_file};

/// clap's short flags have one letter, so these are spelled out before it sees them.
const SHORT_FLAGS: [(&str, &str); 7] = [
    ("-cd", "--config_dir"),
    ("-ts", "--table_schema"),
    ("-lm", "--limit_mode"),
    ("-ln", "--limit_num"),
    ("-nt", "--null_treatment"),
    ("-dd", "--download_dir"),
    ("-dm", "--download_mode"),
];
/// Each after the second is 1024 of the one before.
const UNITS: [&str; 6] = ["records", "B", "KB", "MB", "GB", "TB"];

#[derive(Args)]
#[command(rename_all = "snake_case", infer_long_args = true, args_override_self = true)]
#[command(
    after_help = "The connection comes from SAP_HANA_HOST, SAP_HANA_PORT, SAP_HANA_USER and SAP_HANA_PASSWORD.\n\
    Exit status: 0 if all succeeded, 1 if something failed, 2 for a wrong call or config file."
)]
pub(crate) struct Flags {
    /// [-cd] The folder of config files; `download` also takes one file
    #[arg(long, value_name = "PATH")]
    pub(crate) config_dir: Option<String>,
    /// [-ts] The table's schema
    #[arg(long, value_name = "SCHEMA")]
    table_schema: Option<String>,
    /// A table or a view
    #[arg(long, short)]
    table: Option<String>,
    /// SQL, or a file that holds it, in place of a table
    #[arg(long, short, allow_hyphen_values = true)]
    query: Option<String>,
    /// [-lm] The unit of --limit_num
    #[arg(long, value_name = "UNIT", requires = "limit_num", value_parser = UNITS, ignore_case = true)]
    limit_mode: Option<String>,
    /// [-ln] The most in one file
    #[arg(long, value_name = "NUMBER", requires = "limit_mode", value_parser = value_parser!(u64).range(1..))]
    limit_num: Option<u64>,
    /// Separate files for each combination of values in these columns
    #[arg(long, short, value_name = "COLUMN", num_args = 1..)]
    group: Vec<String>,
    /// [-nt] Null rules in JSON, or a file that holds them
    #[arg(long, value_name = "RULES")]
    null_treatment: Option<String>,
    /// How many of `not_nulls` a value must match, where a rule does not say
    #[arg(long = "match", value_name = "WHICH", value_parser = ["any", "all"])]
    matching: Option<String>,
    /// [-dd] Where the files go: a folder, or an s3:// or gs:// URL
    #[arg(long, value_name = "LOCATION")]
    download_dir: Option<String>,
    /// [-dm] The kind of --download_dir
    #[arg(long, value_name = "MODE", value_parser = mode(), ignore_case = true)]
    download_mode: Option<Mode>,
    /// How many connections read at once [default: 4, or fewer for over 250 columns]
    #[arg(long, value_name = "NUMBER", value_parser = value_parser!(u16).range(1..=256))]
    pub(crate) workers: Option<u16>,
}

fn mode() -> impl TypedValueParser<Value = Mode> {
    PossibleValuesParser::new(["local", "GCS", "S3"]).map(|mode| match &*mode.to_ascii_uppercase() {
        "GCS" => Mode::Gcs,
        "S3" => Mode::S3,
        _ => Mode::Local,
    })
}

/// The program's arguments, with the two-letter flags in full.
pub(crate) fn arguments() -> Vec<OsString> {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    let command = arguments.iter().position(|argument| argument == "configure" || argument == "download");
    for argument in arguments.iter_mut().skip(command.unwrap_or(usize::MAX)) {
        let spelled = SHORT_FLAGS.iter().find_map(|(short, long)| {
            let rest = argument.to_str()?.strip_prefix(short)?;
            (rest.is_empty() || rest.starts_with('=')).then(|| format!("{long}{rest}"))
        });
        if let Some(spelled) = spelled {
            *argument = spelled.into();
        }
    }
    arguments
}

impl Flags {
    pub(crate) fn job(&self) -> Result<Job> {
        let given = |flag: &Option<String>| flag.clone().unwrap_or_default();
        let mut job = Job {
            download_dir: given(&self.download_dir),
            download_mode: self.download_mode,
            matching: self.matching.as_ref().map(|which| if which == "any" { Match::Any } else { Match::All }),
            group_by: self.group.clone(),
            ..Job::default()
        };
        match &self.query {
            Some(query) => job.query = read_query(query)?,
            None => (job.table_schema, job.table) = (given(&self.table_schema), given(&self.table)),
        }
        let unit = UNITS.iter().position(|unit| unit.eq_ignore_ascii_case(&given(&self.limit_mode)));
        match unit.zip(self.limit_num) {
            Some((0, records)) => job.rec_size = records,
            Some((unit, number)) => job.byte_size = number.saturating_mul(1 << (10 * (unit - 1))),
            None => {}
        }
        job.null_treatment = match &self.null_treatment {
            Some(rules) if rules.trim_start().starts_with(['[', '{']) && !Path::new(rules).is_file() => {
                null_rules(rules.as_bytes()).map_err(|error| error.in_file("--null_treatment"))?
            }
            Some(file) => from_file(file, null_rules)?,
            None => Vec::new(),
        };
        Ok(job)
    }

    pub(crate) fn warning(&self) -> Option<String> {
        let has_table = self.table.is_some() || self.table_schema.is_some();
        (self.query.is_some() && has_table).then(|| "it takes the place of --table and --table_schema".to_owned())
    }
}

fn read_query(query: &str) -> Result<String> {
    // SQL has a blank somewhere, so anything without one was meant as a path.
    match at_home(query).is_file() || !query.contains(char::is_whitespace) {
        true => from_file(query, |bytes| text_of_file(bytes).map(str::to_owned)),
        false => Ok(query.to_owned()),
    }
}

fn from_file<T>(path: &str, parse: impl Fn(&[u8]) -> Result<T>) -> Result<T> {
    let bytes = std::fs::read(at_home(path)).map_err(|error| Error::config(format!("cannot read the file: {error}")));
    bytes.and_then(|bytes| parse(&bytes)).map_err(|error| error.in_file(path))
}
