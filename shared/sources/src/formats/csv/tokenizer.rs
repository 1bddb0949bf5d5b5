//! Finds the fields of one CSV row.
//!
//! A row is described by bounds: where each field starts, and where one more would. A field that starts with a quote
//! ends with one, and what lies between is its value. Plain rows are like that already, and are scanned 64 bytes at a
//! time. Any other row is parsed byte by byte, and rewritten in place to be like that.

use wide::u8x16;

use super::{Dialect, Escape};
use crate::formats::FIELD_LIMIT;

const BLOCK: usize = 64;
const QUOTE: u8 = b'"';

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Row {
    Whole {
        end: usize,
        line_breaks: u64,
        /// The first field in which something follows the closing quote.
        stray: Option<usize>,
    },
    /// The bytes end within the row. It has added no bounds.
    Unfinished,
    /// The field with this index is over the limit.
    Oversized(usize),
}

pub(super) struct Tokenizer {
    dialect: Dialect,
    rewritten: Vec<u8>,
}

impl Tokenizer {
    pub(super) fn new(dialect: Dialect) -> Self {
        Self { dialect, rewritten: Vec::new() }
    }

    /// Appends the bounds of the row at `start`. `ends_file` lets the last row do without a line break.
    #[inline]
    pub(super) fn row(&mut self, bytes: &mut [u8], start: usize, ends_file: bool, bounds: &mut Vec<u32>) -> Row {
        let before = bounds.len();
        if let Some(end) = self.plain_row(bytes, start, bounds) {
            return Row::Whole { end, line_breaks: 1, stray: None };
        }
        bounds.truncate(before);
        let row = self.any_row(bytes, start, ends_file, bounds);
        if !matches!(row, Row::Whole { .. }) {
            bounds.truncate(before);
        }
        row
    }

    /// Gives the end of a row that has no escape, no control character and no quote but those around fields.
    #[inline]
    pub(super) fn plain_row(&self, bytes: &[u8], start: usize, bounds: &mut Vec<u32>) -> Option<usize> {
        // What the last byte of the previous block was, in the lowest bit.
        let (mut was_quoted, mut was_separator, mut was_closing) = (0_u64, 1, 0);
        bounds.push(start as u32);
        let (blocks, _) = bytes[start..bytes.len().min(start + FIELD_LIMIT)].as_chunks::<BLOCK>();
        for (block, offset) in blocks.iter().zip((start..).step_by(BLOCK)) {
            let [quotes, separators, specials] = self.masks(block);
            // In a plain row the first special byte is the line break.
            let line_break = specials & specials.wrapping_neg();
            let in_row = line_break.wrapping_sub(1) | line_break;
            let quoted = prefix_xor(quotes) ^ was_quoted.wrapping_neg();
            let mut ends = (separators | line_break) & !quoted & in_row;
            let (opening, closing) = (quotes & quoted, quotes & !quoted);
            let misplaced = opening & !(ends << 1 | was_separator) | (closing << 1 | was_closing) & !ends;
            if misplaced & in_row | line_break & quoted != 0 {
                return None;
            }
            (was_quoted, was_separator, was_closing) = (quoted >> 63, ends >> 63, closing >> 63);
            bounds.extend((0..ends.count_ones()).map(|_| {
                let bound = offset as u32 + ends.trailing_zeros() + 1;
                ends &= ends.wrapping_sub(1);
                bound
            }));
            if line_break != 0 {
                let at = offset + line_break.trailing_zeros() as usize;
                return line_break_at(bytes, at).map(|length| at + length);
            }
        }
        None
    }

    /// A bit for each byte that is a quote, a separator, or special: an escape or a control character up to CR.
    #[inline]
    fn masks(&self, block: &[u8; BLOCK]) -> [u64; 3] {
        let escape = if self.dialect.escape == Escape::Backslash { b'\\' } else { b'\n' };
        let [quote, separator, escape, carriage_return] =
            [QUOTE, self.dialect.separator, escape, b'\r'].map(u8x16::splat);
        let (mut quotes, mut separators, mut specials) = (0, 0, 0);
        for (index, &lane) in block.as_chunks::<16>().0.iter().enumerate() {
            let lane = u8x16::from_array(lane);
            let bits = |matches: u8x16| u64::from(matches.to_bitmask()) << (16 * index);
            quotes |= bits(lane.simd_eq(quote));
            separators |= bits(lane.simd_eq(separator));
            specials |= bits(lane.min(carriage_return).simd_eq(lane) | lane.simd_eq(escape));
        }
        [quotes, separators, specials & !separators]
    }

    #[inline(never)]
    pub(super) fn any_row(&mut self, bytes: &mut [u8], start: usize, ends_file: bool, bounds: &mut Vec<u32>) -> Row {
        let Dialect { separator, grows, .. } = self.dialect;
        let (mut at, mut line_breaks, mut stray) = (start, 0, None);
        self.rewritten.clear();
        bounds.push(start as u32);
        for field in 0.. {
            let (field_start, is_quoted) = (self.rewritten.len(), bytes.get(at) == Some(&QUOTE));
            let opened = if is_quoted { self.unescape(bytes, at, &mut line_breaks) } else { Some(at) };
            let rest = opened.unwrap_or(bytes.len());
            let is_end = |&at: &usize| bytes[at] == separator || line_break_at(bytes, at).is_some();
            at = (rest..bytes.len()).find(is_end).unwrap_or(bytes.len());
            self.rewritten.extend_from_slice(&bytes[rest..at]);
            if self.rewritten.len() - field_start > FIELD_LIMIT + 2 * usize::from(is_quoted) {
                return Row::Oversized(field);
            }
            stray = stray.or((is_quoted && at > rest).then_some(field));
            bounds.push((start + self.rewritten.len() + 1) as u32);
            match bytes.get(at) {
                Some(&byte) if byte == separator => self.rewritten.push(separator),
                Some(_) => break,
                // In a file that grows, only a closing quote shows that the last field is all there.
                None if ends_file && is_quoted && opened == Some(at) => break,
                None if ends_file && !grows && opened.is_some() && !bytes.ends_with(b"\r") => break,
                None => return Row::Unfinished,
            }
            at += 1;
        }
        let (kept, freed) = bytes[start..at].split_at_mut(self.rewritten.len());
        kept.copy_from_slice(&self.rewritten);
        // Leftovers could be half a character.
        freed.fill(b' ');
        let line_break = line_break_at(bytes, at);
        Row::Whole {
            end: at + line_break.unwrap_or(0),
            line_breaks: line_breaks + u64::from(line_break.is_some()),
            stray,
        }
    }

    /// Copies the quoted field at `start` without its escapes. Gives the place after its closing quote.
    fn unescape(&mut self, bytes: &[u8], start: usize, line_breaks: &mut u64) -> Option<usize> {
        let escape = if self.dialect.escape == Escape::Backslash { b'\\' } else { QUOTE };
        let mut at = start + 1;
        self.rewritten.push(QUOTE);
        loop {
            let rest = &bytes[at..];
            let run = rest.iter().position(|&byte| byte == QUOTE || byte == escape || byte == b'\n');
            let (text, rest) = rest.split_at(run.unwrap_or(rest.len()));
            self.rewritten.extend_from_slice(text);
            let (byte, length) = match *rest {
                [first, second, ..] if first == escape && (second == QUOTE || second == escape) => (second, 2),
                [byte, ..] => (byte, 1),
                [] => return None,
            };
            self.rewritten.push(byte);
            at += text.len() + length;
            *line_breaks += u64::from(byte == b'\n');
            if (byte, length) == (QUOTE, 1) {
                return Some(at);
            }
        }
    }
}

/// The value of the field between two bounds.
#[inline]
pub(super) fn value(bytes: &[u8], start: u32, next: u32) -> &[u8] {
    match &bytes[start as usize..next as usize - 1] {
        [QUOTE, inner @ .., _] => inner,
        unquoted => unquoted,
    }
}

/// The length of the line break at `at`, if there is one.
#[inline]
pub(super) fn line_break_at(bytes: &[u8], at: usize) -> Option<usize> {
    match bytes[at..] {
        [b'\n', ..] => Some(1),
        [b'\r', b'\n', ..] => Some(2),
        _ => None,
    }
}

/// Each bit becomes the parity of the bits up to it: set from an opening quote to just before the closing one.
#[inline]
fn prefix_xor(bits: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].iter().fold(bits, |bits, shift| bits ^ bits << shift)
}
