//! Finds a column's distinct values, and gives up early where there are too many.

use std::hash::Hash;

use erplake_model::{Cells, Values};
use foldhash::HashMap;

use super::Pick;
use super::plain::{Sources, gather};

/// The size at which a dictionary's growth is judged.
const TRIAL_ENTRIES: usize = 4096;
/// Rows are first gathered in a loop without calls, this many at a time, and only then looked up.
const STRIDE: usize = 128;
const UNSEEN: u16 = u16::MAX;

#[derive(Clone, Copy)]
pub(super) struct Limit {
    pub(super) entries: usize,
    pub(super) bytes: usize,
}

pub(super) struct Dictionary {
    /// A row for each distinct value.
    pub(super) entries: Vec<Pick>,
    /// Each pick's index into `entries`.
    pub(super) codes: Vec<u16>,
}

impl Dictionary {
    /// `None` if the values need more than `most`, or are likely to.
    pub(super) fn of(sources: &Sources, picks: &[Pick], most: Limit) -> Option<Self> {
        let most = Limit { entries: most.entries.min(picks.len() / 2).min(UNSEEN.into()), ..most };
        match sources {
            _ if most.entries == 0 => None,
            Sources::Bits(_) | Sources::F32(_) | Sources::F64(_) => None,
            Sources::I32(values) => numbers(values, picks, most),
            Sources::I64(values) => numbers(values, picks, most),
            Sources::I128(values) => numbers(values, picks, most),
            Sources::Strings(cells) => strings(cells, picks, most),
        }
    }
}

fn numbers<T: Copy + Default + Eq + Hash>(values: &[&[T]], picks: &[Pick], most: Limit) -> Option<Dictionary> {
    let (mut builder, mut codes) = (Builder::new(picks, most), vec![0; picks.len()]);
    let mut gathered = [T::default(); STRIDE];
    for (start, (slots, picks)) in (0..).step_by(STRIDE).zip(codes.chunks_mut(STRIDE).zip(picks.chunks(STRIDE))) {
        let gathered = &mut gathered[..picks.len()];
        gather(values, picks, gathered, |value| value);
        if gathered.iter().fold(true, |same, value| same & (*value == gathered[0])) {
            slots.fill(builder.code(gathered[0], size_of::<T>(), start)?);
            continue;
        }
        for (position, (slot, value)) in (start..).zip(slots.iter_mut().zip(gathered)) {
            *slot = builder.code(*value, size_of::<T>(), position)?;
        }
    }
    Some(Dictionary { entries: builder.entries, codes })
}

/// A batch that is coded already costs one lookup for each distinct value instead of one for each row.
fn strings(cells: &[Cells], picks: &[Pick], most: Limit) -> Option<Dictionary> {
    let (mut builder, mut codes) = (Builder::new(picks, most), vec![0; picks.len()]);
    // Each batch's codes, and the new code of each of those.
    let recoding = |cells: &Cells<'_>| match cells.values {
        Values::Coded(_, dictionary) => vec![UNSEEN; dictionary.count()],
        _ => Vec::new(),
    };
    let mut batches: Vec<(&[i32], Vec<u16>)> = Vec::with_capacity(cells.len());
    for cells in cells {
        batches.push((if let Values::Coded(codes, _) = cells.values { codes } else { &[] }, recoding(cells)));
    }
    for (start, (slots, picks)) in (0..).step_by(STRIDE).zip(codes.chunks_mut(STRIDE).zip(picks.chunks(STRIDE))) {
        let recode =
            |(old, new): &(&[i32], Vec<u16>), pick: &Pick| old.get(pick.row()).map_or(UNSEEN, |&it| new[it as usize]);
        match &batches[..] {
            [only] => slots.iter_mut().zip(picks).for_each(|(slot, pick)| *slot = recode(only, pick)),
            all => slots.iter_mut().zip(picks).for_each(|(slot, pick)| *slot = recode(&all[pick.batch()], pick)),
        }
        if !slots.contains(&UNSEEN) {
            continue;
        }
        for (position, (slot, pick)) in (start..).zip(slots.iter_mut().zip(picks)).filter(|(_, it)| *it.0 == UNSEEN) {
            let value = cells[pick.batch()].string(pick.row());
            *slot = builder.code(value, value.len(), position)?;
            let (old, new) = &mut batches[pick.batch()];
            old.get(pick.row()).into_iter().for_each(|&old| new[old as usize] = *slot);
        }
    }
    Some(Dictionary { entries: builder.entries, codes })
}

struct Builder<'a, V> {
    picks: &'a [Pick],
    most: Limit,
    codes: HashMap<V, u16>,
    entries: Vec<Pick>,
    bytes: usize,
    /// The position at which half of the trial's entries had been seen.
    half_way: usize,
}

impl<'a, V: Eq + Hash> Builder<'a, V> {
    fn new(picks: &'a [Pick], most: Limit) -> Self {
        let codes = HashMap::with_capacity_and_hasher(most.entries.min(TRIAL_ENTRIES), Default::default());
        Self { picks, most, codes, entries: Vec::new(), bytes: 0, half_way: 0 }
    }

    #[inline]
    fn code(&mut self, value: V, bytes: usize, position: usize) -> Option<u16> {
        self.codes.get(&value).copied().or_else(|| self.add(value, bytes, position))
    }

    #[inline(never)]
    fn add(&mut self, value: V, bytes: usize, position: usize) -> Option<u16> {
        let code = self.entries.len() as u16;
        self.codes.insert(value, code);
        self.entries.push(self.picks[position]);
        self.bytes += bytes;
        let count = self.entries.len();
        if count == TRIAL_ENTRIES / 2 {
            self.half_way = position;
        }
        let hopeless = count == TRIAL_ENTRIES && self.outgrows(position);
        (count <= self.most.entries && self.bytes <= self.most.bytes && !hopeless).then_some(code)
    }

    /// Whether new values still come as fast as at first, and at that rate would be too many.
    fn outgrows(&self, position: usize) -> bool {
        let slowing = (position - self.half_way) * 100 > self.half_way * 106;
        !slowing && TRIAL_ENTRIES * self.picks.len() > self.most.entries * position
    }
}
