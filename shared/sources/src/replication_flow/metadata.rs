//! `.sap.partfile.metadata`, which describes the parts in its folder. SAP may change it, so little is asked of it.

use erplake_model::{ColumnType, Error, Result};
use erplake_store::{Object, Store};
use serde::Deserialize;

use crate::formats::skip_encoding_mark;

pub(super) const FILE_NAME: &str = ".sap.partfile.metadata";

#[derive(Clone, Default, Deserialize)]
pub(super) struct Metadata {
    #[serde(default)]
    pub columns: Vec<Column>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Column {
    pub name: String,
    #[serde(default)]
    data_type: String,
    precision: Option<u32>,
    scale: Option<i32>,
    #[serde(default)]
    primary_key: bool,
}

impl Metadata {
    /// Reads the file in the part's folder, or else the newest. Without any, the metadata is empty.
    pub(super) fn of(store: &Store, files: &[Object], folder: &str) -> Result<Self> {
        let is_beside = |file: &Object| file.path.strip_suffix(FILE_NAME) == Some(folder);
        let Some(file) = files.iter().max_by_key(|file| (is_beside(file), file.modified)) else {
            return Ok(Self::default());
        };
        let bytes = store.read(file, 0..file.size)?;
        let start = skip_encoding_mark(&bytes).map_err(|error| error.in_file(store.describe(&file.path)))?;
        match bytes[start..].trim_ascii() {
            [] => Ok(Self::default()),
            json => serde_json::from_slice(json).map_err(|error| {
                let error =
                    Error::bad_input(format!("the metadata is broken: {error}")).in_file(store.describe(&file.path));
                error.advise("Mend it, or remove it and set `key` and `types` for the entity")
            }),
        }
    }

    pub(super) fn key(&self) -> Option<Vec<String>> {
        let key: Vec<_> = self.columns.iter().filter(|it| it.primary_key).map(|it| it.name.clone()).collect();
        (!key.is_empty()).then_some(key)
    }

    pub(super) fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }
}

impl Column {
    /// `None` for a type that is unknown, or whose text form is: binary values and decimals without a scale.
    pub(super) fn kind(&self) -> Option<ColumnType> {
        let name = self.data_type.to_ascii_lowercase();
        Some(match name.split('(').next()? {
            "nvarchar" | "varchar" | "nchar" | "char" | "string" | "nclob" | "clob" | "alphanum" | "time" => {
                ColumnType::Text
            }
            "boolean" | "bool" => ColumnType::Boolean,
            "tinyint" | "smallint" | "integer" | "int" | "int8" | "int16" | "int32" | "uint8" => ColumnType::Int32,
            "bigint" | "int64" => ColumnType::Int64,
            "uint64" => ColumnType::decimal(20, 0)?,
            "real" | "float32" => ColumnType::Float32,
            "double" | "float" | "float64" => ColumnType::Float64,
            "decimal" => match self.precision {
                Some(precision) => {
                    ColumnType::decimal(precision.try_into().ok()?, self.scale.unwrap_or(0).try_into().ok()?)?
                }
                None => name.parse().ok()?,
            },
            "date" => ColumnType::Date,
            "timestamp" | "seconddate" | "datetime" => ColumnType::Timestamp,
            _ => return None,
        })
    }
}
