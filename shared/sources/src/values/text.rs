//! Text columns. Most ERP text repeats, so a column is a dictionary until it proves otherwise.

use std::hash::BuildHasher;
use std::sync::Arc;

use arrow::array::{ArrayRef, DictionaryArray, Int32Array, StringArray};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use erplake_model::Result;
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::fitted;

/// A dictionary is given up once it has this many values, unless each has come [`REPEATS`] times on average.
const MANY_VALUES: usize = 2048;
const REPEATS: usize = 8;
/// Giving it up spells every row out, which must not take much memory at once.
const MOST_TO_SPELL_OUT: usize = 1 << 20;

pub(super) struct Texts {
    /// The distinct values while there is a dictionary, and each row's value after that.
    strings: Strings,
    dictionary: Option<Dictionary>,
}

struct Strings {
    offsets: Vec<i32>,
    bytes: Vec<u8>,
}

#[derive(Default)]
struct Dictionary {
    codes: Vec<i32>,
    entries: HashTable<Entry>,
    hasher: RandomState,
    spelled_out_bytes: usize,
}

struct Entry {
    /// With the length, this is the whole of a value of up to eight bytes. Of a longer one it is a hash.
    digest: u64,
    length: u32,
    code: i32,
}

impl Default for Texts {
    fn default() -> Self {
        Self { strings: Strings::default(), dictionary: Some(Dictionary::default()) }
    }
}

impl Texts {
    pub(super) fn rows(&self) -> usize {
        self.dictionary.as_ref().map_or(self.strings.count(), |dictionary| dictionary.codes.len())
    }

    pub(super) fn bytes(&self) -> usize {
        let codes = self.dictionary.as_ref().map_or(0, |dictionary| size_of_val(&dictionary.codes[..]));
        codes + size_of_val(&self.strings.offsets[..]) + self.strings.bytes.len()
    }

    pub(super) fn reserve(&mut self, rows: usize) {
        match &mut self.dictionary {
            Some(dictionary) => dictionary.codes.reserve_exact(rows),
            None => {
                self.strings.bytes.reserve_exact(rows * self.strings.bytes.len().div_ceil(self.strings.count().max(1)));
                self.strings.offsets.reserve_exact(rows);
            }
        }
    }

    #[inline]
    pub(super) fn extend<'a>(&mut self, values: impl Iterator<Item = &'a [u8]>) {
        let Some(dictionary) = &mut self.dictionary else { return self.strings.extend(values) };
        dictionary.extend(values, &mut self.strings);
        let distinct = self.strings.count();
        let hardly_repeats = distinct > MANY_VALUES && distinct * REPEATS > dictionary.codes.len();
        if hardly_repeats && dictionary.spelled_out_bytes <= MOST_TO_SPELL_OUT {
            let mut plain = Strings::default();
            plain.extend(dictionary.codes.iter().map(|&code| self.strings.get(code)));
            *self = Self { strings: plain, dictionary: None };
        }
    }

    pub(super) fn finish(&mut self, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
        let Strings { offsets, bytes } = &mut std::mem::take(&mut self.strings);
        let (offsets, bytes) = (OffsetBuffer::new(fitted(offsets).into()), fitted(bytes).into());
        let Some(mut dictionary) = self.dictionary.as_mut().map(std::mem::take) else {
            return Ok(Arc::new(StringArray::try_new(offsets, bytes, nulls)?));
        };
        let codes = Int32Array::new(fitted(&mut dictionary.codes).into(), nulls);
        Ok(Arc::new(DictionaryArray::try_new(codes, Arc::new(StringArray::try_new(offsets, bytes, None)?))?))
    }
}

impl Dictionary {
    #[inline]
    fn extend<'a>(&mut self, values: impl Iterator<Item = &'a [u8]>, distinct: &mut Strings) {
        let Self { codes, entries, hasher, spelled_out_bytes } = self;
        codes.extend(values.map(|value| {
            *spelled_out_bytes += value.len();
            let (digest, length) = (packed(value).unwrap_or_else(|| hasher.hash_one(value)), value.len() as u32);
            let is_it = |entry: &Entry| {
                entry.digest == digest && entry.length == length && (length <= 8 || distinct.get(entry.code) == value)
            };
            match entries.find(hasher.hash_one(digest), is_it) {
                Some(entry) => entry.code,
                None => insert(entries, hasher, Entry { digest, length, code: distinct.push(value) }),
            }
        }));
    }
}

#[inline(never)]
fn insert(entries: &mut HashTable<Entry>, hasher: &RandomState, entry: Entry) -> i32 {
    let hash = |entry: &Entry| hasher.hash_one(entry.digest);
    entries.insert_unique(hash(&entry), entry, hash).get().code
}

/// Every byte of a value of up to eight, by loads that may overlap.
#[inline]
fn packed(value: &[u8]) -> Option<u64> {
    match (value.first_chunk(), value.last_chunk(), value.len()) {
        (.., 9..) => None,
        (Some(&first), Some(&last), _) => {
            Some(u64::from(u32::from_le_bytes(first)) << 32 | u64::from(u32::from_le_bytes(last)))
        }
        (.., 0) => Some(0),
        (.., length) => Some(u32::from_le_bytes([value[0], value[length / 2], value[length - 1], 0]).into()),
    }
}

impl Default for Strings {
    fn default() -> Self {
        Self { offsets: vec![0], bytes: Vec::new() }
    }
}

impl Strings {
    fn count(&self) -> usize {
        self.offsets.len() - 1
    }

    #[inline]
    fn get(&self, index: i32) -> &[u8] {
        &self.bytes[self.offsets[index as usize] as usize..self.offsets[index as usize + 1] as usize]
    }

    /// Gives the value's index.
    #[inline(never)]
    fn push(&mut self, value: &[u8]) -> i32 {
        self.extend(std::iter::once(value));
        self.count() as i32 - 1
    }

    #[inline]
    fn extend<'a>(&mut self, values: impl Iterator<Item = &'a [u8]>) {
        self.offsets.extend(values.map(|value| {
            self.bytes.extend_from_slice(value);
            self.bytes.len() as i32
        }));
    }
}
