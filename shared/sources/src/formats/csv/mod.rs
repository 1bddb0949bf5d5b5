//! CSV: rows are split in groups that fit the processor's cache, and each group is converted column by column.

#[cfg(test)]
mod tests;
mod tokenizer;

use erplake_model::{Error, Position, Result};
use erplake_store::{Object, Store};
use serde::{Deserialize, Serialize};
use tokenizer::{Row, Tokenizer, line_break_at, value};

use super::lines::{self, Batch, Window, skip_encoding_mark};
use super::{Format, Header, ROW_LIMIT, field_too_long, row_too_long, spanning_lines};

const GROUP_BYTES: usize = 32 << 10;
/// Short rows take far more room as values than as text.
const GROUP_CELLS: usize = 4 << 10;
const USUAL_HEADER_BYTES: usize = 16 << 10;

/// The separators that exporters offer, with their names.
pub(crate) const SEPARATORS: [(u8, &str); 5] =
    [(b',', "commas"), (b';', "semicolons"), (b'\t', "tabs"), (b'|', "pipes"), (b':', "colons")];

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Dialect {
    pub separator: u8,
    pub escape: Escape,
    /// The writer appends to files, so a last row without a line break may be cut off.
    pub grows: bool,
}

/// How a quote is written within quotes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Escape {
    Backslash,
    Doubled,
}

/// The start of a file, up to the end of its first line that is not blank.
pub(crate) struct Opening {
    bytes: Vec<u8>,
    /// Where that line starts, and the blank lines before it.
    start: usize,
    blank_lines: u64,
}

impl Opening {
    pub(crate) fn fetch(store: &Store, object: &Object) -> Result<Self> {
        let mut length = USUAL_HEADER_BYTES;
        loop {
            let bytes = Vec::from(store.read(object, 0..object.size.min(length as u64))?);
            let (mut start, mut blank_lines) = (skip_encoding_mark(&bytes)?, 0);
            while let Some(length) = blank_line_at(&bytes, start) {
                (start, blank_lines) = (start + length, blank_lines + 1);
            }
            if ends_in_carriage_return(&bytes[start..]) {
                let error = Error::bad_input("lines end in CR, not LF or CRLF");
                return Err(error.at(Position::Line(blank_lines + 1)));
            }
            // A margin, because in a file without a header the first line break may lie within quotes.
            if bytes.len() as u64 == object.size || bytes[start.min(length / 2)..length / 2].contains(&b'\n') {
                return Ok(Self { bytes, start, blank_lines });
            }
            if length >= ROW_LIMIT {
                return Err(row_too_long().at(Position::Line(blank_lines + 1)));
            }
            length *= 8;
        }
    }

    /// Takes the first row for the names of the columns. A blank file has none.
    pub(crate) fn header(&self, dialect: Dialect) -> Result<Header> {
        if self.start == self.bytes.len() {
            return Ok(self.headless(dialect, []));
        }
        let (mut bytes, mut bounds) = (self.bytes.clone(), Vec::new());
        let row = Tokenizer::new(Dialect { grows: false, ..dialect }).row(&mut bytes, self.start, true, &mut bounds);
        let refuse = |error: Error| error.at(Position::Line(self.blank_lines + 1));
        let (end, line_breaks) = match row {
            Row::Whole { end, line_breaks, stray: None } => (end, line_breaks),
            Row::Oversized(_) => return Err(refuse(field_too_long())),
            _ => return Err(refuse(Error::bad_input("the quotes in the first line do not enclose whole fields"))),
        };
        let name = |bounds: &[u32]| match str::from_utf8(value(&bytes, bounds[0], bounds[1])) {
            Ok(name) => Ok((name.to_owned(), None)),
            Err(_) => Err(Error::bad_input("the text is not UTF-8")),
        };
        let columns = bounds.windows(2).map(name).collect::<Result<_>>().map_err(refuse)?;
        Ok(Header { format: Format::Csv(dialect), columns, bytes: end as u64, lines: self.blank_lines + line_breaks })
    }

    /// Takes the first row for data.
    pub(crate) fn headless(&self, dialect: Dialect, names: impl IntoIterator<Item = String>) -> Header {
        let columns = names.into_iter().map(|name| (name, None)).collect();
        Header { format: Format::Csv(dialect), columns, bytes: self.start as u64, lines: self.blank_lines }
    }
}

pub(super) struct Parser {
    tokenizer: Tokenizer,
    /// The bounds of the group's rows, one row after another, and their lines.
    bounds: Vec<u32>,
    lines: Vec<u64>,
}

impl Parser {
    pub(super) fn new(dialect: Dialect) -> Self {
        Self { tokenizer: Tokenizer::new(dialect), bounds: Vec::new(), lines: Vec::new() }
    }

    /// Gives false if it met a row that goes on in the next window.
    fn split_group(&mut self, window: &mut Window, batch: &mut Batch) -> Result<bool> {
        let (width, stop) = (batch.wanted.len(), window.stop.min(window.at + GROUP_BYTES));
        while window.at < stop && self.bounds.len() < GROUP_CELLS {
            if let Some(blank_line) = line_break_at(&window.bytes, window.at) {
                window.at += blank_line;
                batch.line_breaks += 1;
                continue;
            }
            let before = self.bounds.len();
            let in_field = |error: Error, field: usize| match batch.wanted.get(field) {
                Some(column) => error.in_column(column.name),
                None => error,
            };
            let (end, line_breaks, stray) =
                match self.tokenizer.row(&mut window.bytes, window.at, window.ends_file, &mut self.bounds) {
                    Row::Whole { end, line_breaks, stray } => (end, line_breaks, stray),
                    Row::Unfinished if window.ends_file => return Err(cut_off().at(batch.next_line())),
                    Row::Unfinished => return Ok(false),
                    Row::Oversized(field) => return Err(in_field(field_too_long(), field).at(batch.next_line())),
                };
            let fields = self.bounds.len() - before - 1;
            let spans_lines = line_breaks > u64::from(window.bytes[end - 1] == b'\n');
            if fields == width && stray.is_none() {
                self.lines.push(batch.line_breaks + 1);
                if spans_lines {
                    batch.spanning.push(batch.line_breaks + 1);
                }
            } else {
                self.bounds.truncate(before);
                let error = match stray {
                    Some(field) => Some(in_field(Error::bad_input("text follows the closing quote"), field)),
                    None if fields == 1 && window.bytes[window.at..end].trim_ascii().is_empty() => None,
                    None if fields < width && window.bytes[end - 1] != b'\n' => {
                        return Err(cut_off().at(batch.next_line()));
                    }
                    None => {
                        Some(Error::bad_input(format!("the row has {fields} fields, but the file has {width} columns")))
                    }
                };
                match error {
                    Some(error) if spans_lines => return Err(spanning_lines(error.at(batch.next_line()))),
                    Some(error) => batch.reject(error),
                    None => {}
                }
            }
            window.at = end;
            batch.line_breaks += line_breaks;
        }
        Ok(true)
    }

    fn convert_group(&mut self, bytes: &[u8], group: &[u8], batch: &mut Batch) -> Result<()> {
        batch.open_rows(&self.lines, group.len())?;
        let (stride, is_utf8) = (batch.wanted.len() + 1, simdutf8::basic::from_utf8(group).is_ok());
        for (column, builder) in batch.builders.iter_mut().enumerate() {
            let cells = self.bounds.chunks_exact(stride).map(|row| Some(value(bytes, row[column], row[column + 1])));
            if let Some(builder) = builder {
                builder.extend(cells, is_utf8);
            }
        }
        self.bounds.clear();
        self.lines.clear();
        batch.check()
    }
}

impl lines::Parser for Parser {
    fn parse(&mut self, window: &mut Window, batch: &mut Batch) -> Result<()> {
        while window.at < window.stop {
            let start = window.at;
            let goes_on = self.split_group(window, batch);
            self.convert_group(&window.bytes, &window.bytes[start..window.at], batch)?;
            if !goes_on? {
                break;
            }
        }
        Ok(())
    }
}

/// The length of the line at `at`, if it has nothing but spaces.
fn blank_line_at(bytes: &[u8], at: usize) -> Option<usize> {
    let spaces = bytes[at..].iter().take_while(|&&byte| byte == b' ').count();
    Some(spaces + line_break_at(bytes, at + spaces)?)
}

/// Whether the first line ends in a CR alone, outside quotes.
fn ends_in_carriage_return(bytes: &[u8]) -> bool {
    let (line, rest) = bytes.split_at(bytes.iter().take_while(|byte| !b"\r\n".contains(byte)).count());
    matches!(rest, [b'\r', next, ..] if *next != b'\n') && line.iter().filter(|&&byte| byte == b'"').count() % 2 == 0
}

fn cut_off() -> Error {
    Error::bad_input("the row is cut off: the file ends before the row or a quote in it does")
}
