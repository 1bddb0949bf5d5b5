//! One object of a config file: what to download, and where to.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use erplake_hana::{Connection, Extract, Origin, Selection, Size, Value};
use erplake_model::{Cloud, ColumnType, Error, Location, Match, NullRule, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::json::or_default;
use crate::{Checksum, Fields};

/// The command line is a job too, whose settings stand in for those that a file lacks.
///
/// The order of `fields` matters, so do not serialise it by way of a `serde_json::Value`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an object with `table_schema` and `table`, or with `query`")]
pub struct Job {
    #[serde(skip_serializing_if = "String::is_empty", deserialize_with = "or_default")]
    pub table_schema: String,
    #[serde(skip_serializing_if = "String::is_empty", deserialize_with = "or_default")]
    pub table: String,
    #[serde(skip_serializing_if = "String::is_empty", deserialize_with = "or_default")]
    pub query: String,
    /// The most rows in a file; 0 for no limit.
    #[serde(skip_serializing_if = "is_zero", deserialize_with = "or_default")]
    pub rec_size: u64,
    #[serde(skip_serializing_if = "Fields::is_empty", deserialize_with = "or_default")]
    pub fields: Fields,
    #[serde(skip_serializing_if = "String::is_empty", deserialize_with = "or_default")]
    pub download_dir: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub download_mode: Option<Mode>,
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "or_default")]
    pub grouping: Vec<Grouping>,

    // The rest is erplake's own. The Python downloader passes over it.
    /// Stands in for `rec_size`.
    #[serde(skip_serializing_if = "is_zero")]
    pub byte_size: u64,
    /// Files for each group that there is at the time of the download.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub group_by: Vec<String>,
    /// For the columns that have no rule in `fields`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub null_treatment: Vec<NullRule>,
    /// For the rules that do not give their own.
    #[serde(rename = "match", skip_serializing_if = "Option::is_none")]
    pub matching: Option<Match>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub filter: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub types: BTreeMap<String, ColumnType>,
    /// How many groups `configure` found, by which a folder shows that it is meant to hold them all.
    #[serde(skip_serializing_if = "is_zero")]
    pub group_count: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checksum: Option<Checksum>,

    /// Where its config file is. Empty for the command line.
    #[serde(skip)]
    pub config: String,
    /// How many jobs of the run hold all groups between them, if this is one of them.
    #[serde(skip)]
    pub family: Option<usize>,
}

fn is_zero(number: &u64) -> bool {
    *number == 0
}

/// What a config file says of one column.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an object, which may be empty")]
pub struct FieldEntry {
    /// "X" or "".
    #[serde(deserialize_with = "or_default")]
    pub key: String,
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub length: Option<i64>,
    pub scale: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub null_const: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "or_default")]
    pub nulls: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty", deserialize_with = "or_default")]
    pub not_nulls: Vec<String>,
    #[serde(rename = "match", skip_serializing_if = "Option::is_none")]
    pub matching: Option<Match>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `field` and `value`")]
pub struct Grouping {
    pub field: String,
    pub value: Json,
}

impl Grouping {
    pub(crate) fn new(field: &str, kind: ColumnType, value: &Value) -> Self {
        let is_bare = matches!(kind, ColumnType::Int32 | ColumnType::Int64 | ColumnType::Boolean);
        let bare = value.as_deref().filter(|_| is_bare).and_then(|text| text.parse().ok());
        Self { field: field.to_owned(), value: bare.unwrap_or_else(|| value.clone().into()) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mode {
    #[serde(rename = "local")]
    Local,
    #[serde(rename = "GCS", alias = "gcs")]
    Gcs,
    #[serde(alias = "s3")]
    S3,
}

impl Job {
    /// Fills what this job leaves open. A source or a size is taken whole or not at all.
    pub fn or(mut self, flags: &Self) -> Self {
        let flags = flags.clone();
        if self.query.is_empty() && self.table.is_empty() {
            (self.query, self.table) = (flags.query, flags.table);
        }
        if self.table_schema.is_empty() {
            self.table_schema = flags.table_schema;
        }
        if self.size() == Size::Unlimited {
            (self.rec_size, self.byte_size) = (flags.rec_size, flags.byte_size);
        }
        if self.download_dir.is_empty() {
            self.download_dir = flags.download_dir;
            self.download_mode = self.download_mode.or(flags.download_mode);
        }
        if self.grouping.is_empty() && self.group_by.is_empty() {
            self.group_by = flags.group_by;
        }
        if self.null_treatment.is_empty() {
            self.null_treatment = flags.null_treatment;
        }
        Self { matching: self.matching.or(flags.matching), ..self }
    }

    pub fn origin(&self) -> Result<Origin> {
        if !self.query.trim().is_empty() {
            return Ok(Origin::Query(self.query.clone()));
        }
        if self.table_schema.is_empty() || self.table.is_empty() {
            return Err(Error::config("`table_schema` and `table` are needed together, or else `query`"));
        }
        Ok(Origin::Table { schema: self.table_schema.clone(), name: self.table.clone() })
    }

    pub fn selection(&self) -> Result<Selection> {
        let origin = self.origin()?;
        // With a query, `fields` lists only the columns that have a rule.
        let listed = self.fields.0.iter().filter(|_| matches!(origin, Origin::Table { .. }));
        let selection = Selection {
            columns: listed.map(|(name, _)| name.clone()).collect(),
            omit_key: true,
            filter: self.filter.clone(),
            group_by: self.group_by.clone(),
            equal: self.group(),
            null_rules: self.rules(),
            types: self.types.clone(),
            cut_timestamps: true,
            ..Selection::of(origin)
        };
        if let Some(group) = self.grouping.iter().find(|group| group.value.is_array() || group.value.is_object()) {
            return Err(Error::config("a group's value is one text, one number or null").in_column(&group.field));
        }
        selection.check().map(|()| selection)
    }

    pub fn size(&self) -> Size {
        match (self.rec_size, self.byte_size) {
            (0, 0) => Size::Unlimited,
            (0, bytes) => Size::StoredBytes(bytes),
            (records, _) => Size::Records(records),
        }
    }

    /// A relative folder starts at `base`.
    pub fn target(&self, base: &Path) -> Result<Location> {
        if self.download_dir.trim().is_empty() {
            return Err(Error::config("`download_dir` is needed, in the config file or as --download_dir"));
        }
        let wrong = |reason: &str| Error::config(format!("`download_dir`: {reason}"));
        let target = Location::parse(&at_home(&self.download_dir).to_string_lossy(), base);
        match (self.download_mode, target.map_err(|error| wrong(&error.summary()))?) {
            (Some(Mode::S3), target @ Location::Bucket { cloud: Cloud::Aws, .. })
            | (Some(Mode::Gcs), target @ Location::Bucket { cloud: Cloud::Google, .. })
            | (None | Some(Mode::Local), target) => Ok(target),
            (Some(Mode::S3), _) => Err(wrong("it must start with s3://, since `download_mode` is S3")),
            (Some(Mode::Gcs), _) => Err(wrong("it must start with gs://, since `download_mode` is GCS")),
        }
    }

    pub(crate) fn group(&self) -> Vec<(String, Value)> {
        let spelled = |value: &Json| match value {
            Json::Null => None,
            Json::String(text) => Some(text.clone()),
            other => Some(other.to_string()),
        };
        self.grouping.iter().map(|group| (group.field.clone(), spelled(&group.value))).collect()
    }

    fn rules(&self) -> Vec<NullRule> {
        // A replacement without patterns is passed on to be warned of, unless it would hide a rule that has some.
        let is_alone = |name: &str| self.null_treatment.iter().all(|rule| rule.field != name);
        let own = self.fields.0.iter().filter(|(name, it)| {
            !it.nulls.is_empty() || !it.not_nulls.is_empty() || (it.null_const.is_some() && is_alone(name))
        });
        let own = own.cloned().map(|(field, FieldEntry { null_const, nulls, not_nulls, matching, .. })| NullRule {
            field,
            null_const,
            nulls,
            not_nulls,
            matching,
        });
        let own: Vec<_> = own.collect();
        let more = self.null_treatment.iter().filter(|rule| own.iter().all(|it| it.field != rule.field));
        own.iter().chain(more).map(|it| NullRule { matching: it.matching.or(self.matching), ..it.clone() }).collect()
    }

    /// The Python downloader marks every indexed column as a key, so the marks count only without a primary key.
    pub(crate) fn describe(&self, connection: &mut Connection) -> Result<Extract> {
        let selection = self.selection()?;
        let extract = connection.describe(&selection)?;
        let is_marked = |name: &str| self.fields.get(name).is_some_and(|it| it.key.eq_ignore_ascii_case("X"));
        let marked = extract.columns().iter().filter(|column| column.is_ordered() && is_marked(column.name()));
        let key: Vec<_> = marked.map(|column| column.name().to_owned()).collect();
        match extract.key().is_empty() && !key.is_empty() {
            true => connection.describe(&Selection { key, ..selection }),
            false => Ok(extract),
        }
    }
}

/// Takes a leading `~` for the home folder, as a shell would outside quotes.
pub fn at_home(path: &str) -> PathBuf {
    match (Path::new(path).strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}
