//! Opens a part: its format, and which of its columns are data.

use std::collections::HashSet;

use erplake_model::config::EntityConfig;
use erplake_model::{ColumnType, Error, Field, Result, Schema, lake_name};
use erplake_store::{Object, Store};

use super::metadata::Metadata;
use super::{SEQUENCE_TYPE, WRITTEN_AT};
use crate::files::{Layout, Slot, Target};
use crate::formats::csv::{Dialect, Escape, Opening, SEPARATORS};
use crate::formats::{Format, Header};
use crate::values::Leniency;

pub(super) const OPERATION_TYPE: &str = "__operation_type";
pub(super) const SEQUENCE_NUMBER: &str = "__sequence_number";
const TIMESTAMP: &str = "__timestamp";
const TRANSPORT: [&str; 3] = [OPERATION_TYPE, SEQUENCE_NUMBER, TIMESTAMP];

/// Parquet describes itself, so only the other formats fail with the metadata.
pub(super) fn header(store: &Store, object: &Object, metadata: &Result<Metadata>) -> Result<Header> {
    let metadata = || metadata.as_ref().map_err(Error::clone);
    match object.path.rsplit('.').next().unwrap_or_default().to_ascii_lowercase().as_str() {
        "parquet" => Header::of_parquet(store, object),
        "csv" => csv_header(&Opening::fetch(store, object)?, metadata()?),
        "json" | "jsonl" | "ndjson" => metadata().and_then(|_| Header::of_json_lines(store, object)),
        _ => {
            Err(Error::bad_input("its name does not end in .parquet, .csv, .json or .jsonl")
                .advise("Unpack or remove it"))
        }
    }
}

/// The separator is the one that makes most sense of the first row.
fn csv_header(opening: &Opening, metadata: &Metadata) -> Result<Header> {
    let dialects = SEPARATORS.map(|(separator, _)| Dialect { separator, escape: Escape::Doubled, grows: false });
    let is_known = |name: &&str| TRANSPORT.contains(name) || metadata.column(name).is_some();
    let known_names = |header: &Header| header.names().filter(is_known).count();
    let sense =
        |header: &Header| (known_names(header), header.columns.len() == metadata.columns.len(), header.columns.len());
    // Reversed, because of equals the last is taken.
    let candidates = dialects.iter().rev().filter_map(|&dialect| Some((dialect, opening.header(dialect).ok()?)));
    let Some((dialect, header)) = candidates.max_by_key(|(_, header)| sense(header)) else {
        return opening.header(dialects[0]);
    };
    // A value may happen to equal a column's name.
    let is_header =
        header.names().any(|name| name == OPERATION_TYPE) || 2 * known_names(&header) > header.columns.len();
    match is_header || metadata.columns.is_empty() || header.columns.is_empty() {
        true => Ok(header),
        false => Ok(opening.headless(dialect, metadata.columns.iter().map(|column| column.name.clone()))),
    }
}

/// What is known of an entity before its parts are opened.
pub(super) struct Expected<'a> {
    pub settings: &'a EntityConfig,
    pub table: &'a Schema,
    pub key: &'a [String],
}

impl Expected<'_> {
    pub(super) fn layout(&self, header: &Header, metadata: Option<&Metadata>, is_load: bool) -> Result<Layout> {
        if header.columns.is_empty() {
            return Ok(Layout::default());
        }
        let has = |wanted: &str| header.names().any(|name| name == wanted);
        if let Some(key) = self.key.iter().find(|key| !header.names().any(|name| self.means(key, name))) {
            let advice = match header.format {
                Format::Csv(_) => "Check `key`. A CSV part needs a header line, or metadata that names its columns",
                _ => "Check `key`",
            };
            return Err(Error::bad_input(format!("the key column {key} is missing")).advise(advice));
        }
        if !is_load && !has(OPERATION_TYPE) {
            return Err(Error::bad_input(format!("the column {OPERATION_TYPE} is missing")));
        }
        if !is_load && !has(SEQUENCE_NUMBER) && !has(TIMESTAMP) {
            return Err(Error::bad_input(format!("the columns {SEQUENCE_NUMBER} and {TIMESTAMP} are both missing")));
        }
        let mut seen = HashSet::new();
        if let Some(name) = header.names().find(|&name| !seen.insert(name)) {
            return Err(Error::bad_input("two columns have this name").in_column(name));
        }
        let metadata = metadata.filter(|_| !matches!(header.format, Format::Parquet(_)));
        let slot = |(name, stated): &(String, Option<ColumnType>)| match name.as_str() {
            OPERATION_TYPE => Slot::new(name, Target::Transport(ColumnType::Text)),
            SEQUENCE_NUMBER if is_load => Slot::new(name, Target::Skipped),
            SEQUENCE_NUMBER => Slot::new(name, Target::Transport(SEQUENCE_TYPE)),
            TIMESTAMP => {
                Slot { leniency: Leniency::CutToMicroseconds, ..Slot::new(name, Target::Own(WRITTEN_AT.to_owned())) }
            }
            _ => Slot::new(name, self.data(name, stated.or_else(|| metadata?.column(name)?.kind()))),
        };
        let slots = header.columns.iter().map(slot).collect();
        Ok(Layout { slots, operation: header.names().position(|name| name == OPERATION_TYPE), is_load })
    }

    fn data(&self, name: &str, stated: Option<ColumnType>) -> Target {
        let types = &self.settings.types;
        let configured =
            types.get(name).or_else(|| Some(types.iter().find(|(spelled, _)| self.means(spelled, name))?.1));
        match configured.copied().or(stated) {
            Some(kind) => Target::Typed(Field::new(name, kind)),
            None => Target::Adaptable(Field::new(name, ColumnType::Text)),
        }
    }

    /// Whether a name in the configuration, in either spelling, means this column of a part.
    fn means(&self, spelled: &str, name: &str) -> bool {
        match self.table.spelled(spelled) {
            Some(column) => column.source.as_deref() == Some(name),
            None => !TRANSPORT.contains(&name) && (spelled == name || spelled == lake_name(name)),
        }
    }
}
