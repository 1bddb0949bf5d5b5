//! How a source's names become names of tables and columns.

use serde::{Deserialize, Serialize};

/// The spelling of a table's column names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Naming {
    /// As [`lake_name`] gives them.
    #[default]
    Lake,
    /// As in the source, but for the characters that Delta forbids.
    Source,
}

impl Naming {
    /// Never starts with `_`, which marks erplake's own columns.
    pub(crate) fn column(self, source: &str) -> String {
        match self {
            Self::Lake => lake_name(source),
            Self::Source => {
                let allowed = source.replace(|c: char| c.is_control() || " ,;{}()=".contains(c), "_");
                or_unnamed(allowed.trim_start_matches('_').to_owned(), source)
            }
        }
    }
}

/// Lower case, with each run of other characters than `a-z0-9` as one `_` and none at either end.
pub fn lake_name(source: &str) -> String {
    let words: Vec<_> = source.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    or_unnamed(words.join("_").to_ascii_lowercase(), source)
}

/// The name to use when `name` is taken. The suffix depends on the source's name alone, so it is the same in every lake.
pub fn suffixed(name: &str, source: &str) -> String {
    format!("{name}_{:08x}", crc32fast::hash(source.as_bytes()))
}

fn or_unnamed(name: String, source: &str) -> String {
    if name.is_empty() { suffixed("unnamed", source) } else { name }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lake_names_are_lower_case_words() {
        for (source, lake) in [("GLEntry-17", "glentry_17"), ("$Company", "company"), ("/VSO/R_PKGRP", "vso_r_pkgrp")] {
            assert_eq!(lake_name(source), lake);
        }
    }

    #[test]
    fn names_without_latin_letters_stay_distinct() {
        assert_ne!(lake_name("東京"), lake_name("大阪"));
        assert!(lake_name("東京").starts_with("unnamed_"));
    }

    #[test]
    fn source_names_lose_only_what_delta_forbids() {
        assert_eq!(Naming::Source.column("$Company"), "$Company");
        assert_eq!(Naming::Source.column("__Net (LCY)"), "Net__LCY_");
    }
}
