//! Keys and orders as byte strings that compare as their columns do.
//!
//! Tables store these bytes, so the encoding is part of the stored format. It does not depend on a number's width,
//! and the encoding of the first columns is a prefix of the encoding of all.

use std::fmt;

use arrow::array::{ArrayRef, RecordBatch};
use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use serde::{Deserialize, Serialize};

use crate::{Cells, Result, Strings, Values};

const NULL: u8 = 0;
const PRESENT: u8 = 1;
const END_OF_STRING: u8 = 0;
const ESCAPE: u8 = 1;

/// The encoded values of some columns of one row. The empty key is lower than every other.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Key(pub Vec<u8>);

impl Key {
    /// The key of the first row of `columns`.
    pub fn of(columns: &[ArrayRef]) -> Result<Self> {
        let columns = columns.iter().map(|column| Ok((Cells::of(column)?, Vec::new()))).collect::<Result<_>>()?;
        Ok(KeyEncoder { columns }.key(0))
    }

    /// The lowest key above this one.
    pub fn successor(&self) -> Self {
        Self([&self.0[..], &[0]].concat())
    }
}

/// Keys are row data, which stays out of logs.
impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Key({} bytes)", self.0.len())
    }
}

impl From<Key> for String {
    fn from(key: Key) -> Self {
        BASE64_STANDARD_NO_PAD.encode(key.0)
    }
}

impl TryFrom<String> for Key {
    type Error = base64::DecodeError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        BASE64_STANDARD_NO_PAD.decode(text).map(Self)
    }
}

/// The keys from `start` up to but without `end`. The default is every key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyRange {
    pub start: Key,
    pub end: Option<Key>,
}

impl KeyRange {
    /// The keys whose first columns are those of `prefix`.
    pub fn with_prefix(prefix: Key) -> Self {
        // What follows a prefix is NULL, PRESENT or nothing.
        let end = Key([&prefix.0[..], &[PRESENT + 1]].concat());
        Self { start: prefix, end: Some(end) }
    }

    pub fn contains(&self, key: &[u8]) -> bool {
        self.meets(key, key)
    }

    /// Whether a key from `first` to `last`, both included, can lie in the range.
    pub fn meets(&self, first: &[u8], last: &[u8]) -> bool {
        *self.start.0 <= *last && self.end.as_ref().is_none_or(|end| *first < *end.0)
    }

    pub fn covers(&self, other: &Self) -> bool {
        self.start <= other.start && self.end.as_ref().is_none_or(|end| other.end.as_ref().is_some_and(|it| it <= end))
    }
}

/// Encodes chosen columns of a batch, a row at a time.
pub struct KeyEncoder<'a> {
    columns: Vec<(Cells<'a>, Vec<Ready>)>,
}

/// An encoded value of a small dictionary, padded for a copy of fixed size, and its length.
type Ready = ([u8; 32], usize);
const MOST_READY: usize = 256;

/// Empty unless the column has few values, all short, as the first columns of a key tend to.
fn ready(cells: &Cells) -> Vec<Ready> {
    let Values::Coded(_, dictionary) = cells.values else { return Vec::new() };
    let encode = |index| {
        let (mut encoded, mut padded) = (vec![PRESENT], [0; _]);
        append_string(dictionary, index, &mut encoded);
        padded.get_mut(..encoded.len())?.copy_from_slice(&encoded);
        Some((padded, encoded.len())).filter(|_| dictionary.count() <= MOST_READY)
    };
    (0..dictionary.count()).map(encode).collect::<Option<_>>().unwrap_or_default()
}

impl<'a> KeyEncoder<'a> {
    /// A column that the batch lacks is null.
    pub fn new(batch: &'a RecordBatch, names: &[String]) -> Result<Self> {
        let cells = |name: &String| Cells::or_absent(batch.column_by_name(name));
        let column = |name| cells(name).map(|cells| (cells, ready(&cells)));
        Ok(Self { columns: names.iter().map(column).collect::<Result<_>>()? })
    }

    pub fn key(&self, row: usize) -> Key {
        let mut key = Vec::new();
        self.append(row, &mut key);
        Key(key)
    }

    pub fn has_null(&self, row: usize) -> bool {
        self.columns.iter().any(|(cells, _)| cells.is_null(row))
    }

    /// The row's key, in a buffer that the caller uses again.
    #[inline]
    pub fn encode<'b>(&self, row: usize, buffer: &'b mut Vec<u8>) -> &'b [u8] {
        buffer.clear();
        self.append(row, buffer);
        buffer
    }

    #[inline]
    pub fn append(&self, row: usize, out: &mut Vec<u8>) {
        let signed = |value: i64| (value ^ i64::MIN).to_be_bytes();
        // The bits of a negative float grow as its value falls. Adding zero makes -0 equal to 0.
        let float = |value: f64| match (value + 0.0).to_bits().cast_signed() {
            bits if bits < 0 => signed(bits ^ i64::MAX),
            bits => signed(bits),
        };
        for (cells, ready) in &self.columns {
            if cells.is_null(row) {
                out.push(NULL);
                continue;
            }
            if let (Values::Coded(codes, _), false) = (&cells.values, ready.is_empty()) {
                let ((padded, length), start) = (&ready[codes[row] as usize], out.len());
                out.extend_from_slice(padded);
                out.truncate(start + length);
                continue;
            }
            out.push(PRESENT);
            match cells.values {
                Values::Absent => {}
                Values::Bits(bits) => out.push(bits.value(row).into()),
                Values::I32(values) => out.extend_from_slice(&signed(values[row].into())),
                Values::I64(values) => out.extend_from_slice(&signed(values[row])),
                Values::I128(values) => out.extend_from_slice(&(values[row] ^ i128::MIN).to_be_bytes()),
                Values::F32(values) => out.extend_from_slice(&float(values[row].into())),
                Values::F64(values) => out.extend_from_slice(&float(values[row])),
                Values::Strings(strings) => append_string(strings, row, out),
                Values::Coded(codes, dictionary) => append_string(dictionary, codes[row] as usize, out),
            }
        }
    }
}

#[inline(always)]
fn append_string(strings: Strings, index: usize, out: &mut Vec<u8>) {
    const ONES: u64 = u64::MAX / 0xff;
    let (string, start) = (strings.get(index), out.len());
    // Whole words are copied and the excess is cut off, which is much quicker than a copy of any length.
    let mut words = strings.bytes[strings.offsets[index] as usize..].as_chunks::<8>().0.iter();
    let mut left = string.len();
    while left > 0 {
        let excess = u64::MAX.checked_shl(8 * left.min(8) as u32).unwrap_or(0);
        let needs_escape = |word: u64| word.wrapping_sub(ONES * u64::from(ESCAPE + 1)) & !word & ONES << 7 != 0;
        match words.next() {
            Some(word) if !needs_escape(u64::from_le_bytes(*word) | excess) => out.extend_from_slice(word),
            _ => return append_bytes(&string[out.len() - start..], out),
        }
        left = left.saturating_sub(8);
    }
    out.truncate(start + string.len());
    out.push(END_OF_STRING);
}

#[inline(never)]
fn append_bytes(string: &[u8], out: &mut Vec<u8>) {
    for &byte in string {
        if byte <= ESCAPE { out.extend_from_slice(&[ESCAPE, byte + 1]) } else { out.push(byte) }
    }
    out.push(END_OF_STRING);
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{BinaryArray, DictionaryArray, Float64Array, Int32Array, Int64Array, StringArray};
    use arrow::datatypes::Int32Type;

    use super::*;

    fn pair(text: Option<&[u8]>, number: Option<i64>) -> Key {
        Key::of(&[Arc::new(BinaryArray::from(vec![text])), Arc::new(Int64Array::from(vec![number]))]).unwrap()
    }

    #[test]
    fn keys_compare_as_their_values_do() {
        let texts: [Option<&[u8]>; 8] =
            [None, Some(b""), Some(b"\0"), Some(b"\0\0"), Some(b"\x01"), Some(b"a"), Some(b"a\0"), Some(b"\xff")];
        let numbers = [None, Some(i64::MIN), Some(-1), Some(0), Some(i64::MAX)];
        let keys: Vec<_> = texts.iter().flat_map(|&text| numbers.map(|number| pair(text, number))).collect();
        assert!(keys.is_sorted_by(|a, b| a < b));

        let float = |value| Key::of(&[Arc::new(Float64Array::from(vec![value]))]).unwrap();
        assert!([-2.0, -1.0, 0.0, 0.5, 3.0].map(float).is_sorted_by(|a, b| a < b));
        assert_eq!(float(-0.0), float(0.0));
    }

    #[test]
    fn the_stored_encoding_is_fixed() {
        let key = Key::of(&[Arc::new(StringArray::from(vec!["A\0"])), Arc::new(Int32Array::from(vec![5]))]).unwrap();
        assert_eq!(key.0, [1, b'A', 1, 1, 0, 1, 0x80, 0, 0, 0, 0, 0, 0, 5]);
    }

    #[test]
    fn text_is_encoded_alike_wherever_it_lies_in_its_array() {
        let long = |at: usize| format!("{}\u{1}ü{}", "a".repeat(at), "b".repeat(at % 11));
        let texts: Vec<_> = (0..20).flat_map(|length| ["x".repeat(length), long(length)]).collect();
        let array: ArrayRef = Arc::new(StringArray::from(texts.clone()));
        for (row, text) in texts.iter().enumerate() {
            let expected = format!("\u{1}{}\0", text.replace('\u{1}', "\u{1}\u{2}"));
            assert_eq!(Key::of(&[array.slice(row, 1)]).unwrap().0, expected.as_bytes());
            let coded: DictionaryArray<Int32Type> = ["other", text].into_iter().collect();
            let batch = RecordBatch::try_from_iter([("text", Arc::new(coded) as ArrayRef)]).unwrap();
            assert_eq!(KeyEncoder::new(&batch, &["text".to_owned()]).unwrap().key(1).0, expected.as_bytes());
        }
    }

    #[test]
    fn a_prefix_covers_its_own_keys_alone() {
        let range = KeyRange::with_prefix(Key::of(&[Arc::new(StringArray::from(vec!["a"]))]).unwrap());
        assert!(range.contains(&pair(Some(b"a"), None).0) && range.contains(&pair(Some(b"a"), Some(i64::MAX)).0));
        assert!(!range.contains(&pair(Some(b"a\0"), None).0) && !range.contains(&pair(Some(b""), Some(1)).0));
    }
}
