//! A file that is to be read, and what becomes of each of its columns.

use std::sync::Arc;

use erplake_model::{ColumnType, Error, Field, Result, Schema};
use erplake_store::Object;
use serde::{Deserialize, Serialize};

use super::ledger::Consumed;
use crate::formats::{Format, Wanted};
use crate::values::Leniency;

#[derive(Serialize, Deserialize)]
pub(crate) struct Input {
    pub object: Object,
    pub layout: Arc<Layout>,
    pub(super) format: Format,
    pub(super) rank: i64,
    /// What earlier syncs took of it.
    pub(super) consumed: Consumed,
    /// The offset of the first unread row, and the lines before it.
    pub(super) first_row: u64,
    pub(super) lines_before: u64,
    /// It was refused, deferred or held back after it was opened.
    pub(super) left_out: bool,
}

/// What an exporter makes of a file's header.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Layout {
    /// One for each column of the file.
    pub slots: Vec<Slot>,
    /// The slot that tells deletes from other rows.
    pub operation: Option<usize>,
    /// The file holds rows of a first load, not changes.
    pub is_load: bool,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct Slot {
    /// As the file spells it.
    pub name: String,
    pub target: Target,
    pub leniency: Leniency,
    /// A row without a value here is bad.
    pub is_required: bool,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) enum Target {
    /// Data whose type the table must hold.
    Typed(Field),
    /// Data that takes the table's type. The field's own counts only for a new column.
    Adaptable(Field),
    /// One of erplake's own columns.
    Own(String),
    /// For the exporter's eyes only.
    Transport(ColumnType),
    Skipped,
}

impl Slot {
    pub(crate) fn new(name: &str, target: Target) -> Self {
        Self { name: name.to_owned(), target, leniency: Leniency::None, is_required: false }
    }

    pub(super) fn admit_to(&self, schema: &mut Schema) -> Result<()> {
        match &self.target {
            Target::Adaptable(field) if schema.find(field).is_some() => Ok(()),
            Target::Typed(field) | Target::Adaptable(field) => schema.admit(field).map(drop),
            _ => Ok(()),
        }
    }

    /// How to read the column, and its name in the table if it goes there.
    pub(super) fn resolve<'a>(&'a self, schema: &'a Schema) -> Result<(Wanted<'a>, Option<&'a str>)> {
        let wanted = |kind| Wanted { name: &self.name, kind, leniency: self.leniency };
        let column = match &self.target {
            Target::Typed(field) | Target::Adaptable(field) => schema.find(field),
            Target::Own(name) => schema.column(name),
            Target::Transport(kind) => return Ok((wanted(Some(*kind)), None)),
            Target::Skipped => return Ok((wanted(None), None)),
        };
        let column = column.ok_or_else(|| Error::internal("the plan's schema lacks it").in_column(&self.name))?;
        Ok((wanted(Some(column.kind)), Some(&column.name)))
    }
}
