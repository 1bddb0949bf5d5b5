//! Which texts of a column stand for "no value", and what replaces them.

use serde::{Deserialize, Serialize};

/// The patterns are regular expressions. Each may match anywhere in a value, which is then replaced whole.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NullRule {
    pub field: String,
    /// Without it, the replacement is null.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub null_const: Option<String>,
    /// A value that matches one of these is replaced.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nulls: Vec<String>,
    /// A value that fails these is replaced.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_nulls: Vec<String>,
    /// Without it, all of `not_nulls` must match, unless that would wipe the column: then the run stops.
    #[serde(default, rename = "match", skip_serializing_if = "Option::is_none")]
    pub matching: Option<Match>,
}

/// How many of `not_nulls` a value must match to be kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Match {
    All,
    Any,
}
