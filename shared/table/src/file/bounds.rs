//! The least and greatest values of pages and columns, by which other readers skip them.

use erplake_model::ColumnType;
use parquet::basic::Type;
use parquet::data_type::ByteArray;
use parquet::file::statistics::{Statistics, ValueStatistics};

const LONGEST_TEXT: usize = 64;

/// No value is below the first or above the second.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Bounds {
    I32(i32, i32),
    I64(i64, i64),
    Text(String, String),
}

impl Bounds {
    /// Takes values in the PLAIN encoding. `None` if there are none, or for a type that is left without bounds.
    pub(super) fn of(kind: ColumnType, physical: Type, plain: &[u8]) -> Option<Self> {
        match physical {
            Type::INT32 => {
                let values = plain.as_chunks().0.iter().map(|bytes| i32::from_le_bytes(*bytes));
                Some(Self::I32(values.clone().min()?, values.max()?))
            }
            Type::INT64 => {
                let values = plain.as_chunks().0.iter().map(|bytes| i64::from_le_bytes(*bytes));
                Some(Self::I64(values.clone().min()?, values.max()?))
            }
            _ if kind == ColumnType::Text => {
                let (least, greatest) = extremes(plain)?;
                let (least, greatest) = (str::from_utf8(least).ok()?, str::from_utf8(greatest).ok()?);
                Some(Self::Text(least[..least.floor_char_boundary(LONGEST_TEXT)].to_owned(), at_least(greatest)))
            }
            _ => None,
        }
    }

    pub(super) fn union(self, other: Self) -> Self {
        match (self, other) {
            (Self::I32(a, b), Self::I32(c, d)) => Self::I32(a.min(c), b.max(d)),
            (Self::I64(a, b), Self::I64(c, d)) => Self::I64(a.min(c), b.max(d)),
            (Self::Text(a, b), Self::Text(c, d)) => Self::Text(a.min(c), b.max(d)),
            (same_type_always, _) => same_type_always,
        }
    }

    pub(super) fn for_page_index(&self) -> (Vec<u8>, Vec<u8>) {
        match self {
            Self::I32(least, greatest) => (least.to_le_bytes().into(), greatest.to_le_bytes().into()),
            Self::I64(least, greatest) => (least.to_le_bytes().into(), greatest.to_le_bytes().into()),
            Self::Text(least, greatest) => (least.as_bytes().into(), greatest.as_bytes().into()),
        }
    }

    pub(super) fn for_footer(&self, nulls: u64) -> Statistics {
        let nulls = Some(nulls);
        match self {
            Self::I32(least, greatest) => Statistics::int32(Some(*least), Some(*greatest), None, nulls, false),
            Self::I64(least, greatest) => Statistics::int64(Some(*least), Some(*greatest), None, nulls, false),
            Self::Text(least, greatest) => {
                let bytes = |text: &str| Some(ByteArray::from(text));
                let uncut = |text: &str| text.len() + char::MAX.len_utf8() <= LONGEST_TEXT;
                let statistics = ValueStatistics::new(bytes(least), bytes(greatest), None, nulls, false);
                statistics.with_min_is_exact(uncut(least)).with_max_is_exact(uncut(greatest)).into()
            }
        }
    }
}

fn extremes(mut plain: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut next = || {
        let (length, rest) = plain.split_first_chunk()?;
        let value;
        (value, plain) = rest.split_at(u32::from_le_bytes(*length) as usize);
        Some((crate::merge::head(rest, value.len()), value))
    };
    let first = next()?;
    let (mut least, mut greatest) = (first, first);
    // The first bytes, as a number, decide nearly every comparison.
    while let Some(value) = next() {
        if value.0 <= least.0 && value < least {
            least = value;
        } else if value.0 >= greatest.0 && value > greatest {
            greatest = value;
        }
    }
    Some((least.1, greatest.1))
}

/// A text that is not below `text`, and short if there is such a one.
fn at_least(text: &str) -> String {
    match text.split_at(text.floor_char_boundary(LONGEST_TEXT)) {
        (head, rest) if !rest.is_empty() && !rest.starts_with(char::MAX) => format!("{head}{}", char::MAX),
        _ => text.to_owned(),
    }
}
