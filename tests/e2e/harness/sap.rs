//! Parts as an SAP replication flow writes them, in the folder `flows` of the source `sap`.

use std::ops::Deref;
use std::rc::Rc;

use arrow::datatypes::DataType::{self, Date32, Decimal128, Int32, Timestamp, Utf8};
use serde_json::{Map, Value, json};

use super::{Site, Table, decimal, moment, parquet_file, timestamp};

/// The usual entity, as the summary names it.
pub(crate) const ORDERS: &str = "sap.ORDERS";
pub(crate) const ID: Column = ("ID", Utf8);
pub(crate) const NAME: Column = ("NAME", Utf8);

pub(crate) type Column = (&'static str, DataType);

#[derive(Clone)]
pub(crate) struct Change {
    operation: &'static str,
    cells: String,
    sequence: Option<u128>,
    written: Option<u32>,
}

/// `cells` has `|` between its values, and `NULL` for null. The change has no sequence number, as from ABAP, and was
/// written when its part was.
pub(crate) fn change(operation: &'static str, cells: &str) -> Change {
    Change { operation, cells: cells.to_owned(), sequence: None, written: None }
}

/// The rows of a first load.
pub(crate) fn loaded(rows: &[impl AsRef<str>]) -> Vec<Change> {
    rows.iter().map(|cells| change("L", cells.as_ref())).collect()
}

impl Change {
    pub(crate) fn sequence(self, number: u128) -> Self {
        Self { sequence: Some(number), ..self }
    }

    pub(crate) fn written(self, seconds: u32) -> Self {
        Self { written: Some(seconds), ..self }
    }
}

/// The flow of one entity.
#[derive(Clone)]
pub(crate) struct Flow {
    site: Rc<Site>,
    pub(crate) entity: &'static str,
    pub(crate) columns: Vec<Column>,
    /// The ending of the parts that `load` and `apply` write.
    pub(crate) format: &'static str,
}

impl Flow {
    /// The usual entity, keyed by `ID`, with `settings` on its source.
    pub(crate) fn new(settings: &str) -> Self {
        Self::with_columns(&[ID, NAME], settings)
    }

    pub(crate) fn with_columns(columns: &[Column], settings: &str) -> Self {
        let flow = Self { site: Rc::new(Site::new()), entity: "ORDERS", columns: columns.to_vec(), format: "parquet" };
        flow.configure(settings, "key = ['ID']");
        flow
    }

    /// A further entity of the same source, whose metadata names its key.
    pub(crate) fn another(&self, entity: &'static str) -> Self {
        let other = Self { entity, ..self.clone() };
        other.write_metadata(&["ID"]);
        other
    }

    pub(crate) fn in_format(self, format: &'static str) -> Self {
        Self { format, ..self }
    }

    pub(crate) fn configure(&self, of_source: &str, of_entity: &str) {
        let source = "[sources.sap]\ntype = 'sap-replication-flow'\nlocation = 'flows'";
        let entity = format!("[sources.sap.entities.'{}']", self.entity);
        self.write("erplake.toml", format!("lake = 'lake'\n{source}\n{of_source}\n{entity}\n{of_entity}\n"));
    }

    /// The path of something in the entity's folder.
    pub(crate) fn inside(&self, path: &str) -> String {
        format!("flows/{}/{path}", self.entity)
    }

    fn all_columns(&self) -> Vec<Column> {
        let transport =
            [("__operation_type", Utf8), ("__sequence_number", decimal(20, 0)), ("__timestamp", timestamp())];
        [&self.columns[..], &transport].concat()
    }

    pub(crate) fn write_metadata(&self, key: &[&str]) {
        let described = |(name, kind): &Column| {
            let mut column = match kind {
                Utf8 => json!({ "dataType": "NVARCHAR", "length": 40 }),
                Int32 => json!({ "dataType": "INTEGER" }),
                Decimal128(digits, scale) => json!({ "dataType": "DECIMAL", "precision": digits, "scale": scale }),
                Date32 => json!({ "dataType": "DATE" }),
                Timestamp(..) => json!({ "dataType": "TIMESTAMP" }),
                other => panic!("no metadata for {other}"),
            };
            let transport = json!([{ "namespace": "com.sap.rms", "name": "semanticType", "value": "_change_mode" }]);
            column["name"] = json!(name);
            column["primaryKey"] = key.contains(name).into();
            column["nullable"] = (!key.contains(name)).into();
            column["properties"] = if name.starts_with("__") { transport } else { json!([]) };
            column
        };
        let columns: Vec<_> = self.all_columns().iter().map(described).collect();
        let format = self.format.to_uppercase();
        let metadata = json!({ "version": 3, "format": format, "properties": [], "columns": columns });
        for folder in ["", "initial/", "delta/"] {
            self.write(&self.inside(&format!("{folder}.sap.partfile.metadata")), metadata.to_string());
        }
    }

    /// Writes a part in the format that its name ends in.
    pub(crate) fn deliver(&self, path: &str, changes: &[Change]) {
        let now = self.tick();
        let row = |change: &Change| {
            let sequence = change.sequence.map_or("NULL".to_owned(), |number| number.to_string());
            let written = moment(change.written.unwrap_or(now)).format("%FT%T%.3fZ");
            format!("{}|{}|{sequence}|{written}", change.cells, change.operation)
        };
        let (columns, rows): (_, Vec<_>) = (self.all_columns(), changes.iter().map(row).collect());
        let content = match path.rsplit('.').next() {
            Some("csv") => csv(&columns, &rows).into_bytes(),
            Some("jsonl") => json_lines(&columns, &rows).into_bytes(),
            _ => parquet_file(&columns, &rows),
        };
        self.write(&self.inside(path), content);
    }

    pub(crate) fn finish_load(&self) {
        self.write(&self.inside("initial/_SUCCESS"), "");
    }

    /// Delivers a whole first load, under a name that no part has had.
    pub(crate) fn load(&self, rows: &[impl AsRef<str>]) {
        self.deliver(&format!("initial/part-{}-01.{}", self.tick(), self.format), &loaded(rows));
        self.finish_load();
    }

    /// Delivers a part of changes, syncs with success, and gives the entity's counts.
    #[track_caller]
    pub(crate) fn apply(&self, changes: &[Change]) -> [u64; 4] {
        self.deliver(&format!("delta/part-{}-01.{}", self.tick(), self.format), changes);
        self.sync().succeeded().counts(&format!("sap.{}", self.entity))
    }

    /// What starting the flow again does first.
    pub(crate) fn restart(&self) {
        self.remove(&self.inside(""));
    }

    pub(crate) fn table(&self) -> Table {
        self.table_at(&format!("sap/{}", self.entity.to_lowercase()))
    }

    /// The entity's columns, as the table has them.
    #[track_caller]
    pub(crate) fn rows(&self) -> Vec<String> {
        let names: Vec<_> = self.columns.iter().map(|(name, _)| name.to_lowercase()).collect();
        self.table().rows(&names.iter().map(String::as_str).collect::<Vec<_>>())
    }
}

fn csv(columns: &[Column], rows: &[String]) -> String {
    let cell = |text: &str| match text {
        "NULL" => String::new(),
        _ if text.is_empty() || text.contains([',', '"', '\n']) => format!("\"{}\"", text.replace('"', "\"\"")),
        _ => text.to_owned(),
    };
    let header = columns.iter().map(|(name, _)| *name).collect::<Vec<_>>().join("|");
    let line = |row: &String| row.split('|').map(cell).collect::<Vec<_>>().join(",") + "\n";
    [&header].into_iter().chain(rows).map(line).collect()
}

fn json_lines(columns: &[Column], rows: &[String]) -> String {
    let member = |((name, kind), text): (&Column, &str)| {
        let value = match text {
            "NULL" => Value::Null,
            _ if kind.is_numeric() => serde_json::from_str(text).unwrap(),
            _ => text.into(),
        };
        ((*name).to_owned(), value)
    };
    let record = |row: &String| columns.iter().zip(row.split('|')).map(member).collect::<Map<_, _>>();
    rows.iter().map(|row| Value::from(record(row)).to_string() + "\n").collect()
}

impl Deref for Flow {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}
