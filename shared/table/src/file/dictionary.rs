//! Finds a column's distinct values, and gives up early where there are too many.

use std::collections::hash_map::Entry;
use std::hash::Hash;

use erplake_model::{Cells, Values};
use foldhash::HashMap;

use super::Pick;
use super::plain::Sources;

const MOST_BYTES: usize = 1 << 20;
/// The size at which a dictionary's growth is judged.
const TRIAL_ENTRIES: usize = 4096;
const UNSEEN: u16 = u16::MAX;

pub(super) struct Dictionary {
    /// A row for each distinct value.
    pub(super) entries: Vec<Pick>,
    /// Each pick's index into `entries`.
    pub(super) codes: Vec<u16>,
}

impl Dictionary {
    /// `None` if the values need more than `most` entries, or are likely to.
    pub(super) fn of(sources: &Sources, picks: &[Pick], most: u16) -> Option<Self> {
        let most = usize::from(most).min(picks.len() / 4);
        match sources {
            _ if most == 0 => None,
            Sources::Bits(_) | Sources::F32(_) | Sources::F64(_) => None,
            Sources::I32(values) => numbers(values, picks, most),
            Sources::I64(values) => numbers(values, picks, most),
            Sources::I128(values) => numbers(values, picks, most),
            Sources::Strings(cells) => strings(cells, picks, most),
        }
    }
}

fn numbers<T: Copy + Eq + Hash>(values: &[&[T]], picks: &[Pick], most: usize) -> Option<Dictionary> {
    let (mut builder, mut codes) = (Builder::new(picks, most), vec![0; picks.len()]);
    let mut previous = None;
    for (position, (slot, pick)) in codes.iter_mut().zip(picks).enumerate() {
        let value = values[pick.batch()][pick.row()];
        *slot = match previous {
            Some((same, code)) if same == value => code,
            _ => previous.insert((value, builder.code(value, size_of::<T>(), position)?)).1,
        };
    }
    Some(Dictionary { entries: builder.entries, codes })
}

fn strings(cells: &[Cells], picks: &[Pick], most: usize) -> Option<Dictionary> {
    let (mut builder, mut codes) = (Builder::new(picks, most), vec![0; picks.len()]);
    // A batch that is coded already costs one lookup for each distinct value instead of one for each row.
    let (mut batches, mut total): (Vec<(&[i32], usize)>, _) = (Vec::new(), 0);
    for cells in cells {
        let (codes, count) = match cells.values {
            Values::Coded(codes, dictionary) => (codes, dictionary.count()),
            _ => (&[][..], 0),
        };
        batches.push((codes, total));
        total += count;
    }
    let mut recoded = vec![UNSEEN; total];
    for (position, (slot, pick)) in codes.iter_mut().zip(picks).enumerate() {
        let (old_codes, base) = batches[pick.batch()];
        let known = old_codes.get(pick.row()).map(|&old| &mut recoded[base + old as usize]);
        *slot = match known {
            Some(&mut code) if code != UNSEEN => code,
            _ => {
                let value = cells[pick.batch()].string(pick.row());
                let code = builder.code(value, value.len(), position)?;
                known.into_iter().for_each(|known| *known = code);
                code
            }
        };
    }
    Some(Dictionary { entries: builder.entries, codes })
}

struct Builder<'a, V> {
    picks: &'a [Pick],
    most: usize,
    codes: HashMap<V, u16>,
    entries: Vec<Pick>,
    bytes: usize,
    /// The position at which half of the trial's entries had been seen.
    half_way: usize,
}

impl<'a, V: Eq + Hash> Builder<'a, V> {
    fn new(picks: &'a [Pick], most: usize) -> Self {
        let codes = HashMap::with_capacity_and_hasher(most.min(TRIAL_ENTRIES), Default::default());
        Self { picks, most, codes, entries: Vec::new(), bytes: 0, half_way: 0 }
    }

    #[inline]
    fn code(&mut self, value: V, bytes: usize, position: usize) -> Option<u16> {
        let code = match self.codes.entry(value) {
            Entry::Occupied(known) => return Some(*known.get()),
            Entry::Vacant(new) => *new.insert(self.entries.len() as u16),
        };
        self.entries.push(self.picks[position]);
        self.bytes += bytes;
        let count = self.entries.len();
        if count == TRIAL_ENTRIES / 2 {
            self.half_way = position;
        }
        let hopeless = count == TRIAL_ENTRIES && self.outgrows(position);
        (count <= self.most && self.bytes <= MOST_BYTES && !hopeless).then_some(code)
    }

    /// Whether new values still come as fast as at first, and at that rate would be too many.
    fn outgrows(&self, position: usize) -> bool {
        let slowing = (position - self.half_way) * 100 > self.half_way * 106;
        !slowing && TRIAL_ENTRIES * self.picks.len() > self.most * position
    }
}
