//! Parquet's two encodings of values: PLAIN, and the hybrid of runs and packed bits.

use arrow::buffer::BooleanBuffer;
use erplake_model::{Cells, Values};
use parquet::basic::Type;
use parquet::schema::types::ColumnDescriptor;

use super::Pick;

/// Strings up to this long are copied at this length and cut back, which spares a call to `memcpy`.
const SHORT_STRING: usize = 48;

/// One column of several batches, by its physical type. A batch that lacks the column is never picked from.
pub(super) enum Sources<'a> {
    Bits(&'a [Cells<'a>]),
    I32(Vec<&'a [i32]>),
    I64(Vec<&'a [i64]>),
    I128(Vec<&'a [i128]>),
    F32(Vec<&'a [f32]>),
    F64(Vec<&'a [f64]>),
    Strings(&'a [Cells<'a>]),
}

impl<'a> Sources<'a> {
    pub(super) fn of(cells: &'a [Cells<'a>]) -> Self {
        macro_rules! slices {
            ($variant:ident) => {
                Self::$variant(
                    cells
                        .iter()
                        .map(|it| if let Values::$variant(values) = it.values { values } else { &[] })
                        .collect(),
                )
            };
        }
        match cells.iter().map(|cells| cells.values).find(|values| !matches!(values, Values::Absent)) {
            Some(Values::Bits(_)) => Self::Bits(cells),
            Some(Values::I32(_)) => slices!(I32),
            Some(Values::I64(_)) => slices!(I64),
            Some(Values::I128(_)) => slices!(I128),
            Some(Values::F32(_)) => slices!(F32),
            Some(Values::F64(_)) => slices!(F64),
            Some(Values::Strings(_) | Values::Coded(..) | Values::Absent) | None => Self::Strings(cells),
        }
    }

    /// Appends the picked values, none of which is null, in the PLAIN encoding.
    pub(super) fn gather(&self, picks: &[Pick], column: &ColumnDescriptor, out: &mut Vec<u8>) {
        match self {
            Self::Bits(cells) => {
                let bit = |pick: Pick| matches!(cells[pick.batch()].values, Values::Bits(it) if it.value(pick.row()));
                let bits = BooleanBuffer::collect_bool(picks.len(), |index| bit(picks[index]));
                out.extend_from_slice(&bits.values()[..picks.len().div_ceil(8)]);
            }
            Self::I32(values) => fixed(values, picks, i32::to_le_bytes, out),
            Self::I64(values) => fixed(values, picks, i64::to_le_bytes, out),
            Self::F32(values) => fixed(values, picks, f32::to_le_bytes, out),
            Self::F64(values) => fixed(values, picks, f64::to_le_bytes, out),
            Self::I128(values) => match column.physical_type() {
                Type::INT32 => fixed(values, picks, |value| (value as i32).to_le_bytes(), out),
                Type::INT64 => fixed(values, picks, |value| (value as i64).to_le_bytes(), out),
                _ => big_endian(values, picks, column.type_length() as usize, out),
            },
            Self::Strings(cells) => strings(cells, picks, out),
        }
    }
}

fn fixed<T: Copy, const N: usize>(values: &[&[T]], picks: &[Pick], bytes: impl Fn(T) -> [u8; N], out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + picks.len() * N, 0);
    gather(values, picks, out[start..].as_chunks_mut().0, bytes);
}

#[inline]
pub(super) fn gather<T: Copy, U>(values: &[&[T]], picks: &[Pick], out: &mut [U], convert: impl Fn(T) -> U) {
    let slots = out.iter_mut().zip(picks);
    match values {
        [only] => slots.for_each(|(slot, pick)| *slot = convert(only[pick.row()])),
        _ => slots.for_each(|(slot, pick)| *slot = convert(values[pick.batch()][pick.row()])),
    }
}

fn big_endian(values: &[&[i128]], picks: &[Pick], width: usize, out: &mut Vec<u8>) {
    const FULL: usize = size_of::<i128>();
    let (start, end) = (out.len(), out.len() + picks.len() * width);
    // Each value is written at full width, and the next one overwrites its padding.
    out.resize(end + FULL, 0);
    let room = &mut out[start..];
    for (index, pick) in picks.iter().enumerate() {
        let value = values[pick.batch()][pick.row()] << ((FULL - width) * 8);
        room[index * width..][..FULL].copy_from_slice(&value.to_be_bytes());
    }
    out.truncate(end);
}

fn strings(cells: &[Cells], picks: &[Pick], out: &mut Vec<u8>) {
    // Finding many values before copying any lets their cache misses overlap.
    for picks in picks.chunks(64) {
        let mut found: [(&[u8], usize); 64] = [(&[], 0); 64];
        for (slot, pick) in found.iter_mut().zip(picks) {
            let (strings, index) = match &cells[pick.batch()].values {
                Values::Strings(strings) => (strings, pick.row()),
                Values::Coded(codes, dictionary) => (dictionary, codes[pick.row()] as usize),
                _ => continue,
            };
            let (start, end) = (strings.offsets[index] as usize, strings.offsets[index + 1] as usize);
            *slot = (&strings.bytes[start..], end - start);
        }
        let found = &found[..picks.len()];
        let mut at = out.len();
        out.resize(at + found.iter().map(|(_, length)| 4 + length).sum::<usize>() + SHORT_STRING, 0);
        let room = &mut out[..];
        for &(rest, length) in found {
            room[at..at + 4].copy_from_slice(&(length as u32).to_le_bytes());
            match rest.first_chunk::<SHORT_STRING>() {
                Some(padded) if length <= SHORT_STRING => room[at + 4..][..SHORT_STRING].copy_from_slice(padded),
                _ => copy(&rest[..length], &mut room[at + 4..]),
            }
            at += 4 + length;
        }
        out.truncate(at);
    }
}

/// Kept apart, or the compiler joins it with the copy of fixed length.
#[inline(never)]
fn copy(value: &[u8], room: &mut [u8]) {
    room[..value.len()].copy_from_slice(value);
}

/// Appends a page's definition levels: `present` says which rows are not null, `None` that all are.
pub(super) fn levels(rows: usize, present: Option<BooleanBuffer>, out: &mut Vec<u8>) {
    let start = out.len();
    out.extend_from_slice(&[0; 4]);
    match present.map_or((rows, None), |bits| (bits.count_set_bits(), Some(bits))) {
        (count, Some(bits)) if count != 0 && count != rows => {
            varint(rows.div_ceil(8) << 1 | 1, out);
            out.extend_from_slice(&bits.sliced()[..rows.div_ceil(8)]);
        }
        (count, _) => {
            varint(rows << 1, out);
            out.push((count != 0).into());
        }
    }
    let length = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&length.to_le_bytes());
}

/// Appends a page of dictionary codes as one run, repeated or packed. Compression finds the shorter runs.
pub(super) fn codes(codes: &[u16], dictionary_size: usize, out: &mut Vec<u8>) {
    let width = dictionary_size.next_power_of_two().ilog2().max(1) as usize;
    out.push(width as u8);
    let Some(&first) = codes.first() else { return };
    if codes.iter().fold(0, |differing, code| differing | (code ^ first)) == 0 {
        varint(codes.len() << 1, out);
        return out.extend_from_slice(&first.to_le_bytes()[..width.div_ceil(8)]);
    }
    let groups = codes.len().div_ceil(8);
    varint(groups << 1 | 1, out);
    let start = out.len();
    out.resize(start + groups * width + size_of::<u128>(), 0);
    let (whole, rest) = codes.as_chunks::<8>();
    let last = (!rest.is_empty()).then(|| std::array::from_fn(|index| rest.get(index).copied().unwrap_or(0)));
    let half = |codes: &[u16]| codes.iter().rev().fold(0, |packed, &code| packed << width | u64::from(code));
    let room = &mut out[start..];
    whole.iter().chain(&last).enumerate().for_each(|(index, group)| {
        // The second half starts in the last byte of the first if `width` is odd.
        let (low, high, split) = (half(&group[..4]), half(&group[4..]), width / 2);
        let high = if width % 2 == 1 { high << 4 | low >> (8 * split) } else { high };
        room[index * width..][..8].copy_from_slice(&low.to_le_bytes());
        room[index * width + split..][..8].copy_from_slice(&high.to_le_bytes());
    });
    out.truncate(start + groups * width);
}

fn varint(mut value: usize, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}
