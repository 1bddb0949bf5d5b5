//! The CDM files that bc2adls writes: a manifest of the entities, and a schema file for each.

use std::collections::BTreeMap;

use erplake_model::{ColumnType, Error, Result};
use erplake_store::Store;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::formats::skip_encoding_mark;

/// The exporter writes the first name, and its guide gives the second.
pub(super) const NAMES: [&str; 2] = ["deltas.manifest.cdm.json", "deltas.cdm.manifest.json"];
pub(super) const EXPORT_SCHEMA: &str = "Run \"Export schema\" in Business Central";

/// Where an entity's files are.
#[derive(Clone)]
pub(super) struct Places {
    pub schema_file: String,
    pub deltas: String,
}

#[derive(Deserialize)]
struct Manifest {
    entities: Vec<Declaration>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Declaration {
    entity_name: String,
    /// The schema file, a slash, and the entity's name in it.
    #[serde(default)]
    entity_path: String,
    #[serde(default)]
    data_partition_patterns: Vec<Pattern>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Pattern {
    #[serde(default)]
    root_location: String,
}

#[derive(Deserialize)]
struct SchemaFile {
    definitions: Vec<Definition>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Definition {
    #[serde(default)]
    entity_name: String,
    has_attributes: Vec<Attribute>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Attribute {
    pub name: String,
    pub data_format: String,
    /// The field's own name, whatever the naming options and the language.
    #[serde(default)]
    pub display_name: String,
    #[serde(default)]
    pub is_primary_key: bool,
}

pub(super) fn entities(store: &Store) -> Result<BTreeMap<String, Places>> {
    let manifest = NAMES.iter().find_map(|name| read::<Manifest>(store, name, "manifest").transpose()).transpose()?;
    let manifest = manifest.ok_or_else(|| {
        let error = Error::bad_input("the manifest is missing").in_file(store.describe(NAMES[0]));
        error.advise(format!("Check `location`. {EXPORT_SCHEMA} if nothing has been exported yet"))
    })?;
    let entity = |Declaration { entity_name: name, entity_path, data_partition_patterns }| {
        let schema_file = entity_path.rsplit_once('/').map_or(format!("{name}.cdm.json"), |(file, _)| file.to_owned());
        let root = data_partition_patterns.first().map(|pattern| pattern.root_location.trim_matches('/'));
        let deltas = root.filter(|root| !root.is_empty()).map_or(format!("deltas/{name}"), str::to_owned);
        (name, Places { schema_file, deltas })
    };
    Ok(manifest.entities.into_iter().map(entity).collect())
}

pub(super) fn attributes(store: &Store, entity: &str, path: &str) -> Result<Vec<Attribute>> {
    let refuse = |reason: &str| Error::bad_input(reason).in_file(store.describe(path)).advise(EXPORT_SCHEMA);
    let SchemaFile { definitions } =
        read(store, path, "schema file")?.ok_or_else(|| refuse("the schema file is missing"))?;
    let is_alone = definitions.len() == 1;
    let definition = definitions.into_iter().find(|definition| is_alone || definition.entity_name == entity);
    Ok(definition.ok_or_else(|| refuse("the schema file does not define the entity"))?.has_attributes)
}

fn read<T: DeserializeOwned>(store: &Store, path: &str, what: &str) -> Result<Option<T>> {
    let Some(bytes) = store.get(path)? else { return Ok(None) };
    let start = skip_encoding_mark(&bytes).map_err(|error| error.in_file(store.describe(path)))?;
    serde_json::from_slice(&bytes[start..]).map(Some).map_err(|error| {
        Error::bad_input(format!("the {what} is broken: {error}")).in_file(store.describe(path)).advise(EXPORT_SCHEMA)
    })
}

impl Attribute {
    pub(super) fn kind(&self) -> Result<ColumnType> {
        Ok(match self.data_format.as_str() {
            // What is declared as DateTimeOffset is a Duration.
            "String" | "Guid" | "Time" | "DateTimeOffset" | "Duration" | "Char" => ColumnType::Text,
            "Int16" | "Int32" => ColumnType::Int32,
            "Int64" => ColumnType::Int64,
            // The declared scale is always 5, whatever the values have. This is how the database stores them.
            "Decimal" => ColumnType::Decimal { precision: 38, scale: 20 },
            "Boolean" => ColumnType::Boolean,
            "Date" => ColumnType::Date,
            "DateTime" => ColumnType::Timestamp,
            other => return Err(Error::bad_input(format!("the dataFormat `{other}` is unknown")).in_column(&self.name)),
        })
    }

    /// Whether it is text only for want of a better type, so that nothing between the commas means "not set".
    pub(super) fn is_unset_when_empty(&self) -> bool {
        matches!(self.data_format.as_str(), "Time" | "DateTimeOffset" | "Duration")
    }
}
