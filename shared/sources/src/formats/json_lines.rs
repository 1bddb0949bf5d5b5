//! JSON Lines: an object on each line. Numbers are read from their text, so no digit is lost.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::{fmt, iter};

use erplake_model::{ColumnType, Error, Position, Result};
use erplake_store::{Object, Store};
use memchr::{memchr, memchr_iter};
use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::lines::{self, Batch, Window, skip_encoding_mark, slide};
use super::{FIELD_LIMIT, Feed, Format, Header, Wanted, field_too_long, row_too_long};

const GROUP_BYTES: usize = 8 << 10;
const USUAL_COLUMNS: usize = 64;

/// Any line may bring a new column, so this looks at all of them. Bad lines are left for the reading to report.
pub(super) fn header(store: &Store, object: &Object) -> Result<Header> {
    let (mut columns, mut seen) = (Vec::new(), HashSet::new());
    let (mut mark, mut line_number, mut first_fault) = (0, 1, None);
    let end = slide(&mut Feed::new(store, object, 0..object.size), 0, |window, base| {
        if base == 0 && window.at == 0 {
            mark = skip_encoding_mark(&window.bytes)?;
            window.at = mark;
            if window.bytes[mark..].trim_ascii_start().starts_with(b"[") {
                let error = Error::bad_input("the file is a JSON array, not JSON Lines").at(Position::Line(1));
                return Err(error.advise("Export as JSON Lines, Parquet or CSV"));
            }
        }
        for line in whole_lines(window) {
            let unseen = if names_only(line, &columns) { Ok(Vec::new()) } else { members(line) };
            let members = unseen.unwrap_or_else(|error| {
                first_fault.get_or_insert(error.at(Position::Line(line_number)));
                Vec::new()
            });
            for (Text(name), _) in members {
                if !seen.contains(&*name) {
                    seen.insert(name.to_string());
                    columns.push((name.into_owned(), None));
                }
            }
            line_number += 1;
        }
        Ok(())
    })?;
    match (end, first_fault) {
        (None, _) => Err(row_too_long().at(Position::Line(line_number))),
        (_, Some(fault)) if columns.is_empty() => Err(fault),
        _ => Ok(Header { format: Format::JsonLines, columns, bytes: mark as u64, lines: 0 }),
    }
}

/// Whether the line plainly names just these columns, or the first of them, in their order. It spares parsing most.
fn names_only(line: &[u8], columns: &[(String, Option<ColumnType>)]) -> bool {
    let mut expected = columns.iter().map(|(name, _)| name.as_bytes());
    let mut before_colons = memchr_iter(b':', line).filter_map(|at| line[..at].trim_ascii_end().strip_suffix(b"\""));
    let mut is_next = |before: &[u8]| {
        let opening = before.strip_suffix(expected.next().filter(|name| !name.contains(&b'\\'))?)?;
        matches!(opening, [.., b'{' | b',' | b' ', b'"']).then_some(())
    };
    !columns.is_empty() && before_colons.all(|before| is_next(before).is_some())
}

/// A blank line has none.
fn members(line: &[u8]) -> Result<Vec<(Text<'_>, &RawValue)>> {
    // Text that is known to be UTF-8 is not checked again for each value. serde's own messages can quote the row.
    match simdutf8::basic::from_utf8(line).map_or_else(|_| serde_json::from_slice(line), serde_json::from_str) {
        Ok(Members(members)) if members.is_empty() => Err(Error::bad_input("the row is an empty object")),
        Ok(Members(members)) => Ok(members),
        Err(_) if line.trim_ascii().is_empty() => Ok(Vec::new()),
        Err(error) if error.is_eof() => Err(Error::bad_input("the row is cut off: its JSON object is not closed")),
        Err(error) => {
            Err(Error::bad_input(format!("the row is not a JSON object in UTF-8, at byte {}", error.column())))
        }
    }
}

/// The window's complete lines with their line breaks. It moves past each.
fn whole_lines(window: &mut Window) -> impl Iterator<Item = &[u8]> {
    let (bytes, at, stop, ends_file) = (&window.bytes[..], &mut window.at, window.stop, window.ends_file);
    iter::from_fn(move || {
        let rest = bytes.get(*at..).filter(|_| *at < stop)?;
        let line = memchr(b'\n', rest).map(|end| &rest[..=end]).or(ends_file.then_some(rest))?;
        *at += line.len();
        Some(line)
    })
}

pub(super) struct Parser<'a> {
    columns: HashMap<&'a str, usize, foldhash::fast::RandomState>,
}

impl<'a> Parser<'a> {
    pub(super) fn new(wanted: &[Wanted<'a>]) -> Self {
        Self { columns: wanted.iter().enumerate().map(|(index, column)| (column.name, index)).collect() }
    }

    /// Strings lose their quotes and escapes; numbers, booleans and nested values stay as they are written.
    fn cells<'l>(&self, line: &'l [u8]) -> Result<Vec<Option<Cow<'l, str>>>> {
        let mut cells = vec![None; self.columns.len()];
        let has_escapes = memchr(b'\\', line).is_some();
        for (Text(name), value) in members(line)? {
            let refuse = |reason| Error::bad_input(reason).in_column(&*name).with_value(value.get());
            let cell = match value.get() {
                "null" => None,
                string if string.starts_with('"') && !has_escapes => Some(Cow::Borrowed(&string[1..string.len() - 1])),
                string if string.starts_with('"') => {
                    Some(serde_json::from_str::<Text>(string).map_err(|_| refuse("the text is not valid Unicode"))?.0)
                }
                other => Some(Cow::Borrowed(other)),
            };
            let column = self.columns.get(&*name).ok_or_else(|| refuse("the file's other rows have no such column"))?;
            if std::mem::replace(&mut cells[*column], cell).is_some() {
                return Err(refuse("the row has two values for it"));
            }
        }
        Ok(cells)
    }
}

impl lines::Parser for Parser<'_> {
    fn parse(&mut self, window: &mut Window, batch: &mut Batch) -> Result<()> {
        let mut group = Group::default();
        for line in whole_lines(window) {
            let has_line_break = line.ends_with(b"\n");
            match (!line.trim_ascii().is_empty()).then(|| self.cells(line)) {
                None => {}
                Some(Ok(cells)) => group.add(cells, line.len(), batch)?,
                Some(Err(error)) if has_line_break => {
                    batch.reject(error);
                    group.convert(batch)?;
                }
                // The rest of it may still come, so it cannot be set aside.
                Some(Err(error)) => return group.convert(batch).and(Err(error.at(batch.next_line()))),
            }
            batch.line_breaks += u64::from(has_line_break);
        }
        group.convert(batch)
    }
}

/// Rows that wait to be converted column by column.
#[derive(Default)]
struct Group<'l> {
    rows: Vec<Vec<Option<Cow<'l, str>>>>,
    lines: Vec<u64>,
    bytes: usize,
}

impl<'l> Group<'l> {
    fn add(&mut self, cells: Vec<Option<Cow<'l, str>>>, line_bytes: usize, batch: &mut Batch) -> Result<()> {
        if let Some(column) = cells.iter().position(|cell| cell.as_ref().is_some_and(|text| text.len() > FIELD_LIMIT)) {
            self.convert(batch)?;
            return Err(field_too_long().in_column(batch.wanted[column].name).at(batch.next_line()));
        }
        self.bytes += line_bytes + cells.len();
        self.rows.push(cells);
        self.lines.push(batch.line_breaks + 1);
        if self.bytes >= GROUP_BYTES { self.convert(batch) } else { Ok(()) }
    }

    fn convert(&mut self, batch: &mut Batch) -> Result<()> {
        let Self { rows, lines, bytes } = std::mem::take(self);
        batch.open_rows(&lines, bytes)?;
        for (column, builder) in batch.builders.iter_mut().enumerate() {
            if let Some(builder) = builder {
                builder.extend(rows.iter().map(|cells| cells[column].as_deref().map(str::as_bytes)), true);
            }
        }
        batch.check()
    }
}

/// A string that is copied only if it has escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// An object's members, in their order.
struct Members<'a>(Vec<(Text<'a>, &'a RawValue)>);

impl<'a> Deserialize<'a> for Members<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::with_capacity(USUAL_COLUMNS)))
    }
}

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_that_may_bring_a_new_column_is_parsed() {
        let columns = [("a".to_owned(), None), ("b".to_owned(), None)];
        assert!(names_only(br#"{"a":"12:30", "b" : 2}"#, &columns));
        for line in [r#"{"a":1,"b":2,"c":3}"#, r#"{"a":1,"xb":2}"#, r#"{"a":1,"x\"b":2}"#, r#"{"a":1,"c"	:2}"#] {
            assert!(!names_only(line.as_bytes(), &columns), "{line}");
        }
    }
}
