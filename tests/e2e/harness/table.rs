//! A Delta table, as tools other than erplake see it.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{files_under, python};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Reader {
    Polars,
    /// deltalake's engine for SQL.
    QueryBuilder,
    /// deltalake's engine that knows no deletion vectors.
    PyArrow,
    /// The table's current Parquet files, with any rows that deletion vectors hide.
    Files,
}

/// Rows come sorted as text, with `|` between the values. Null is `NULL`, and decimals have no trailing zeros.
pub(crate) struct Table {
    folder: PathBuf,
}

impl Table {
    pub(crate) fn at(folder: PathBuf) -> Self {
        Self { folder }
    }

    #[track_caller]
    pub(crate) fn rows(&self, columns: &[&str]) -> Vec<String> {
        self.rows_by(Reader::Polars, columns)
    }

    #[track_caller]
    pub(crate) fn rows_by(&self, reader: Reader, columns: &[&str]) -> Vec<String> {
        self.read(reader, columns, None)
    }

    /// The reader gets the condition, so it skips files and pages by their statistics.
    #[track_caller]
    pub(crate) fn rows_where(&self, reader: Reader, columns: &[&str], column: &str, value: &str) -> Vec<String> {
        self.read(reader, columns, Some([column, value]))
    }

    #[track_caller]
    fn read(&self, reader: Reader, columns: &[&str], equal: Option<[&str; 2]>) -> Vec<String> {
        let rows = self.call("rows", json!({ "reader": format!("{reader:?}"), "columns": columns, "equal": equal }));
        let mut rows: Vec<String> = serde_json::from_value(rows).unwrap();
        rows.sort();
        rows
    }

    /// Calls a function of `delta_tools.py` on the table.
    #[track_caller]
    pub(crate) fn call(&self, function: &str, arguments: Value) -> Value {
        python::call(function, &self.folder, arguments)
    }

    /// The columns as the log describes them, in their order.
    #[track_caller]
    pub(crate) fn fields(&self) -> Vec<Value> {
        serde_json::from_value(self.call("fields", json!({}))).unwrap()
    }

    #[track_caller]
    pub(crate) fn columns(&self) -> Vec<String> {
        self.fields().iter().map(|field| field["name"].as_str().unwrap().to_owned()).collect()
    }

    #[track_caller]
    pub(crate) fn types(&self, columns: &[&str]) -> Vec<String> {
        let schema = self.call("schema", json!({}));
        columns.iter().map(|&name| schema[name].as_str().unwrap_or("absent").to_owned()).collect()
    }

    #[track_caller]
    pub(crate) fn version(&self) -> u64 {
        self.logged(".json").pop().expect("the table has no commit")
    }

    pub(crate) fn checkpoints(&self) -> Vec<u64> {
        self.logged(".checkpoint.parquet")
    }

    /// Whether a commit has replaced files without changing data.
    pub(crate) fn was_compacted(&self) -> bool {
        let compacts = |line: &str| serde_json::from_str::<Value>(line).unwrap()["remove"]["dataChange"] == false;
        let mut commits = self.logged(".json").into_iter().map(|version| self.commit(version));
        commits.any(|path| fs::read_to_string(path).unwrap().lines().any(compacts))
    }

    /// Does what cleaning the log does, so that readers depend on the newest checkpoint.
    #[track_caller]
    pub(crate) fn remove_commits_before_the_checkpoint(&self) {
        let checkpoint = self.checkpoints().pop().expect("the table has no checkpoint");
        for version in self.logged(".json").into_iter().filter(|&version| version < checkpoint) {
            fs::remove_file(self.commit(version)).unwrap();
        }
    }

    fn commit(&self, version: u64) -> PathBuf {
        self.folder.join(format!("_delta_log/{version:020}.json"))
    }

    fn logged(&self, ending: &str) -> Vec<u64> {
        let names = files_under(&self.folder.join("_delta_log"));
        names.iter().filter_map(|name| name.strip_suffix(ending)?.parse().ok()).collect()
    }
}
