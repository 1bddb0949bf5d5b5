//! A HANA test server, the commands `configure` and `download` against it, and their files as pyarrow reads them.

use std::process::Command;

use hana_test_server::{Options, Server};
use serde_json::{Value, json};

use super::{Run, Site, python};

/// Five company codes in three countries, one of them unknown.
const COMPANIES: &str = "CREATE SCHEMA ECC;
    CREATE COLUMN TABLE ECC.T001 (MANDT NVARCHAR(3), BUKRS NVARCHAR(4), LAND1 NVARCHAR(9), SINCE NVARCHAR(8),
        CAPITAL DECIMAL(15,2), PRIMARY KEY (MANDT, BUKRS));
    INSERT INTO ECC.T001 VALUES ('000', '0001', 'DE', '20240131', 1.5);
    INSERT INTO ECC.T001 VALUES ('000', '0002', 'US', '00000000', NULL);
    INSERT INTO ECC.T001 VALUES ('000', '0003', 'DE', '', NULL);
    INSERT INTO ECC.T001 VALUES ('100', '0001', 'DE', NULL, 12345.67);
    INSERT INTO ECC.T001 VALUES ('100', '0002', NULL, '99991231', -3)";

pub(crate) const ALL_COMPANIES: [&str; 5] = [
    "000|0001|DE|20240131|1.5",
    "000|0002|US|00000000|NULL",
    "000|0003|DE||NULL",
    "100|0001|DE|NULL|12345.67",
    "100|0002|NULL|99991231|-3",
];

pub(crate) struct Downloader {
    pub(crate) site: Site,
    pub(crate) server: Server,
}

pub(crate) struct DataFile {
    /// With `#` in the place of each time stamp, and without the suffix.
    pub(crate) name: String,
    pub(crate) rows: Vec<String>,
    pub(crate) columns: Vec<String>,
}

impl Downloader {
    pub(crate) fn new() -> Self {
        let new = Self { site: Site::new(), server: Server::start(Options::default()).unwrap() };
        new.sql(COMPANIES);
        new
    }

    #[track_caller]
    pub(crate) fn sql(&self, statements: &str) {
        self.server.execute(statements).unwrap();
    }

    /// `words` are split at blanks, and `more` are not.
    pub(crate) fn command(&self, words: &str, more: &[&str]) -> Command {
        let mut command = self.site.command(&[&words.split(' ').collect::<Vec<_>>(), more].concat());
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("SAP_HANA_")) {
            command.env_remove(name);
        }
        command.env("SAP_HANA_HOST", self.server.host()).env("SAP_HANA_PORT", self.server.port().to_string());
        command.env("SAP_HANA_USER", self.server.user()).env("SAP_HANA_PASSWORD", self.server.password());
        command.env("HOME", self.site.path("home"));
        command
    }

    pub(crate) fn run(&self, words: &str) -> Run {
        self.run_with(words, &[])
    }

    pub(crate) fn run_with(&self, words: &str, more: &[&str]) -> Run {
        Run::of(self.command(words, more).spawn().unwrap())
    }

    /// In order of name. The folder must hold nothing else.
    #[track_caller]
    pub(crate) fn files(&self, folder: &str) -> Vec<DataFile> {
        let read = |name: &String| {
            let read = python::call("parquet_file", &self.site.path(folder).join(name), json!({}));
            let [rows, columns, codecs]: [Vec<String>; 3] = serde_json::from_value(read).unwrap();
            assert!(codecs.iter().all(|codec| codec == "SNAPPY"));
            DataFile { name: unstamped(name.strip_suffix(".parquet.snappy").expect(name)), rows, columns }
        };
        self.site.files(folder).iter().map(read).collect()
    }

    /// Each file's name and number of rows.
    #[track_caller]
    pub(crate) fn sizes(&self, folder: &str) -> Vec<String> {
        self.files(folder).iter().map(|file| format!("{} {}", file.name, file.rows.len())).collect()
    }

    /// Of all files, sorted.
    #[track_caller]
    pub(crate) fn rows(&self, folder: &str) -> Vec<String> {
        let mut rows: Vec<_> = self.files(folder).into_iter().flat_map(|file| file.rows).collect();
        rows.sort();
        rows
    }

    pub(crate) fn config(&self, path: &str) -> Value {
        serde_json::from_str(&self.site.text(path)).unwrap()
    }
}

pub(crate) fn unstamped(name: &str) -> String {
    let is_stamp = |part: &str| part.len() == 20 && part.bytes().all(|byte| byte.is_ascii_digit());
    name.split('_').map(|part| if is_stamp(part) { "#" } else { part }).collect::<Vec<_>>().join("_")
}
