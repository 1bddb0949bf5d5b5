//! Sorts rows by key, and finds the one that wins among those of a key.

use arrow::array::RecordBatch;
use erplake_model::Result;

use super::restore::RestoreCheck;
use crate::file::Pick;
use crate::layout::{Layout, encoders};

const HEAD: usize = size_of::<u64>();

/// The first eight of `length` bytes as a number that compares as they do. `bytes` may go on beyond them.
#[inline]
pub(crate) fn head(bytes: &[u8], length: usize) -> u64 {
    let padded = bytes.first_chunk().copied().unwrap_or_else(|| std::array::from_fn(|at| *bytes.get(at).unwrap_or(&0)));
    u64::from_be_bytes(padded) & !u64::MAX.checked_shr(8 * length.min(HEAD) as u32).unwrap_or(0)
}

/// Some columns of many rows, encoded as keys are.
pub(crate) struct Encoded {
    bytes: Vec<u8>,
    starts: Vec<usize>,
}

impl Encoded {
    pub(crate) fn new(batches: &[RecordBatch], picks: &[Pick], columns: &[String]) -> Result<Self> {
        let encoders = encoders(batches, columns)?;
        let likely = picks.first().map_or(0, |pick| encoders[pick.batch()].key(pick.row()).0.len().min(64) + 8);
        let (mut bytes, mut starts) =
            (Vec::with_capacity(picks.len() * likely + 64), Vec::with_capacity(picks.len() + 1));
        for pick in picks {
            starts.push(bytes.len());
            encoders[pick.batch()].append(pick.row(), &mut bytes);
        }
        starts.push(bytes.len());
        Ok(Self { bytes, starts })
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> &[u8] {
        &self.bytes[self.starts[index]..self.starts[index + 1]]
    }

    #[inline]
    fn head_at(&self, index: usize, depth: usize) -> u64 {
        let (start, end) = (self.starts[index] + depth, self.starts[index + 1]);
        head(&self.bytes[start..], end - start)
    }
}

#[derive(Clone, Copy)]
struct Entry {
    head: u64,
    index: u32,
    /// Whether the entry before has the same key.
    repeats: bool,
}

/// Rows in key order. Those of one key keep the order in which they were given.
pub(crate) struct Sorted {
    picks: Vec<Pick>,
    keys: Encoded,
    entries: Vec<Entry>,
}

/// One row for each key, in key order.
pub(crate) struct Winners {
    pub(crate) picks: Vec<Pick>,
    keys: Encoded,
    key_indexes: Vec<u32>,
}

impl Winners {
    #[inline]
    pub(crate) fn key(&self, winner: usize) -> &[u8] {
        self.keys.get(self.key_indexes[winner] as usize)
    }

    /// How many of the winners from `start` on have keys that are `below`, plus `start`.
    pub(crate) fn seek(&self, start: usize, below: impl Fn(&[u8]) -> bool) -> usize {
        start + self.key_indexes[start..].partition_point(|&index| below(self.keys.get(index as usize)))
    }
}

impl Sorted {
    /// Sorts by eight bytes at a time, which compare as one number, and goes deeper only where those are equal.
    pub(crate) fn new(layout: &Layout, batches: &[RecordBatch], picks: Vec<Pick>) -> Result<Self> {
        let keys = Encoded::new(batches, &picks, &layout.key)?;
        let mut entries: Vec<_> =
            (0..picks.len() as u32).map(|index| Entry { head: 0, index, repeats: false }).collect();
        let mut undecided = Vec::from_iter((entries.len() > 1).then_some((0..entries.len(), 0)));
        while let Some((range, mut depth)) = undecided.pop() {
            let mut start = range.start;
            let group = &mut entries[range];
            group.iter_mut().for_each(|entry| entry.head = keys.head_at(entry.index as usize, depth));
            // Where half of the bytes decide nothing, as in small numbers, one sort further on spares a second.
            let differing = group.iter().fold(0, |bits, entry| bits | (entry.head ^ group[0].head));
            if let shared @ 4..HEAD = differing.leading_zeros() as usize / 8 {
                depth += shared;
                group.iter_mut().for_each(|entry| entry.head = keys.head_at(entry.index as usize, depth));
            }
            group.sort_by_key(|entry| entry.head);
            for equal in group.chunk_by_mut(|a, b| a.head == b.head) {
                // No key is the start of another, so where one ends, all do.
                match equal {
                    [_] => {}
                    [first, rest @ ..] if keys.get(first.index as usize).len() <= depth + HEAD => {
                        rest.iter_mut().for_each(|entry| entry.repeats = true);
                    }
                    _ => undecided.push((start..start + equal.len(), depth + HEAD)),
                }
                start += equal.len();
            }
        }
        Ok(Self { picks, keys, entries })
    }

    pub(crate) fn was_in_order(&self) -> bool {
        self.entries.is_sorted_by_key(|entry| entry.index)
    }

    /// The rows of each key.
    pub(crate) fn groups(&self) -> impl Iterator<Item = impl Iterator<Item = Pick>> {
        let groups = self.entries.chunk_by(|_, next| next.repeats);
        groups.map(|group| group.iter().map(|entry| self.picks[entry.index as usize]))
    }

    /// The highest order wins, and between equals the later row. `lost` hears of the others.
    pub(crate) fn winners(
        self,
        layout: &Layout,
        batches: &[RecordBatch],
        mut lost: impl FnMut(Pick),
    ) -> Result<Winners> {
        let (orders, restores) = (encoders(batches, &layout.order)?, RestoreCheck::new(layout, batches)?);
        let pick = |entry: &Entry| self.picks[entry.index as usize];
        let (mut picks, mut key_indexes) = (Vec::with_capacity(self.picks.len()), Vec::with_capacity(self.picks.len()));
        let (mut highest, mut order) = (Vec::new(), Vec::new());
        for group in self.entries.chunk_by(|_, next| next.repeats) {
            let mut winner = &group[0];
            if group.len() > 1 {
                highest.clear();
                for entry in group {
                    if orders[pick(entry).batch()].encode(pick(entry).row(), &mut order) >= &highest[..] {
                        winner = entry;
                        std::mem::swap(&mut highest, &mut order);
                    }
                }
                for loser in group.iter().filter(|entry| entry.index != winner.index) {
                    restores.check(pick(loser), &restores, pick(winner))?;
                    lost(pick(loser));
                }
            }
            picks.push(pick(winner));
            key_indexes.push(winner.index);
        }
        Ok(Winners { picks, keys: self.keys, key_indexes })
    }
}
