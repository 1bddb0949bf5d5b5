//! Config files and null rules as text.

use std::fmt;

use erplake_model::{Error, NullRule, Position, Result, text_of_file};
use serde::de::{self, DeserializeOwned, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::ser::PrettyFormatter;

use crate::{FieldEntry, Job};

/// An object by column name, whose order is that of the columns.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fields(pub Vec<(String, FieldEntry)>);

impl Fields {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn get(&self, name: &str) -> Option<&FieldEntry> {
        self.0.iter().find(|(own, _)| own == name).map(|(_, entry)| entry)
    }
}

impl Serialize for Fields {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, entry)| (name, entry)))
    }
}

impl<'de> Deserialize<'de> for Fields {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for Fields {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object with a key for each column")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some((name, entry)) = map.next_entry::<String, _>()? {
            if self.get(&name).is_some() {
                return Err(de::Error::custom(format!("the column {name} is listed twice")));
            }
            self.0.push((name, entry));
        }
        Ok(self)
    }
}

/// Takes null for a key that is left out.
pub(crate) fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(from: D) -> Result<T, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

impl Job {
    /// The jobs of a config file.
    pub fn parse(bytes: &[u8]) -> Result<Vec<Self>> {
        list(text_of_file(bytes)?)
    }

    /// A config file, indented as the Python downloader's are.
    pub(crate) fn file(jobs: &[Self]) -> Result<Vec<u8>> {
        let mut writer = serde_json::Serializer::with_formatter(Vec::new(), PrettyFormatter::with_indent(b"    "));
        jobs.serialize(&mut writer).map_err(Error::internal)?;
        Ok([writer.into_inner(), b"\n".to_vec()].concat())
    }
}

/// Reads JSON, or the same as Python writes it, with single quotes.
pub fn null_rules(bytes: &[u8]) -> Result<Vec<NullRule>> {
    let text = text_of_file(bytes)?;
    let is_json = serde_json::from_str::<de::IgnoredAny>(text).is_ok();
    if is_json { list(text) } else { list(&from_python(text)) }
}

/// An array of objects, or one object.
fn list<T: DeserializeOwned>(text: &str) -> Result<Vec<T>> {
    let parsed = match text.trim_start().starts_with('{') {
        true => serde_json::from_str(text).map(|one| vec![one]),
        false => serde_json::from_str(text),
    };
    parsed.map_err(|error| {
        let message = error.to_string();
        let reason = message.rsplit_once(" at line ").map_or(&*message, |(reason, _)| reason);
        let reason = match error.is_data() {
            true => explained(reason, key_before(text, &error)),
            false => format!("this is not JSON: {reason}"),
        };
        Error::config(format!("{reason}, at character {}", error.column())).at(Position::Line(error.line() as u64))
    })
}

/// serde speaks of Rust's types, and names no key for a wrong value.
fn explained(reason: &str, key: Option<&str>) -> String {
    let is_quoted_number = reason.starts_with("invalid type: string") && reason.ends_with("64");
    let is_of_value = ["invalid", "unknown variant"].iter().any(|start| reason.starts_with(start));
    let key = key.filter(|_| is_of_value).map(|key| format!("`{key}`: ")).unwrap_or_default();
    let reason = reason.replace("expected i64", "expected a whole number").replace("expected u64", "expected a count");
    format!("{key}{reason}{}", if is_quoted_number { " in digits, without quotes" } else { "" })
}

/// The last key before the fault, unless its object has ended.
fn key_before<'a>(text: &'a str, error: &serde_json::Error) -> Option<&'a str> {
    let line: usize = text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
    let read = &text[..text.floor_char_boundary(line + error.column())];
    let (colon, head) =
        read.rmatch_indices(':').find_map(|(at, _)| Some((at, read[..at].trim_end().strip_suffix('"')?)))?;
    head.rsplit('"').next().filter(|_| !read[colon..].trim_end_matches('}').contains('}'))
}

/// Python keeps a backslash that starts no escape. Those that do start one mean the same to a regular expression.
fn from_python(text: &str) -> String {
    let (mut json, mut characters) = (String::new(), text.chars().peekable());
    while let Some(character) = characters.next() {
        match character {
            quote @ ('\'' | '"') => {
                let mut content = String::new();
                while let Some(inner) = characters.next().filter(|&inner| inner != quote) {
                    let escaped = characters.next_if(|next| inner == '\\' && "\\'\"".contains(*next));
                    content.push(escaped.unwrap_or(inner));
                }
                json += &serde_json::Value::from(content).to_string();
            }
            ',' if characters.clone().find(|next| !next.is_whitespace()).is_some_and(|next| "]}".contains(next)) => {}
            other => {
                json.push(other);
                if let Some(head) = json.strip_suffix("None") {
                    json = format!("{head}null");
                }
            }
        }
    }
    json
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn single_quoted_rules_equal_their_json() {
        let python = r#"[{'field': "A'None", 'null_const': None, 'nulls': ['^\d\s\\w$', 'it\'s "x"', ]},]"#;
        let json = r#"[{"field": "A'None", "nulls": ["^\\d\\s\\w$", "it's \"x\""]}]"#;
        assert_eq!(null_rules(python.as_bytes()).unwrap(), null_rules(json.as_bytes()).unwrap());
    }

    #[test]
    fn columns_keep_their_order_through_a_file() {
        let jobs =
            Job::parse(br#"[{"table": "T", "rec_size": null, "fields": {"Z": {}, "A": {"key": "X"}}}]"#).unwrap();
        let again = Job::parse(&Job::file(&jobs).unwrap()).unwrap();
        assert_eq!(again[0].fields.0.iter().map(|(name, _)| name).collect::<Vec<_>>(), ["Z", "A"]);
    }
}
