//! The memory budget, as a number of workers that each handle one unit of data at a time.

use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread;

use bytes::Bytes;
use chrono::{DateTime, Utc};
use erplake_model::{Clock, Error, ErrorKind, Result};

const LARGEST_UNIT: usize = 64 << 20;
/// A worker holds its input, the keys and their order, and its output, and the allocator holds some more.
const UNITS_PER_WORKER: usize = 5;
/// One share of the budget holds sorted runs that would else go to disk, one is a reserve, and the rest is the workers'.
const SHARES: usize = 8;
const LEAST_REQUESTS: usize = 8;

/// Shared by all the tables that a process works on.
pub struct Workers {
    count: usize,
    unit_bytes: usize,
    idle: Mutex<usize>,
    freed: Condvar,
    spare_bytes: Arc<AtomicUsize>,
    deadline: Option<(DateTime<Utc>, Clock)>,
}

impl Workers {
    /// A worker for each core and one for the time that they wait for storage, if `budget` bytes have room for them.
    pub fn within(budget: u64) -> Self {
        let budget = usize::try_from(budget).unwrap_or(usize::MAX);
        let (for_runs, for_workers) = (budget / SHARES, budget / SHARES * (SHARES - 2));
        let count = (for_workers / (LARGEST_UNIT / 2 * UNITS_PER_WORKER)).clamp(1, cores() + 1);
        Self::new(count, LARGEST_UNIT.min(for_workers / count / UNITS_PER_WORKER), for_runs)
    }

    /// The share of one of `count` threads that each make their own input, and sort it as they go.
    pub fn one_of(count: usize, budget: u64) -> Self {
        let share = usize::try_from(budget).unwrap_or(usize::MAX) / SHARES * (SHARES - 2) / count.max(1);
        Self::new(1, LARGEST_UNIT.min(share / UNITS_PER_WORKER), 0)
    }

    /// Lets more requests wait at once than there are cores. It takes effect only before the first table is opened.
    pub fn expect_remote_storage() {
        rayon::ThreadPoolBuilder::new().num_threads(cores().max(LEAST_REQUESTS)).build_global().ok();
    }

    pub fn new(count: usize, unit_bytes: usize, spare_bytes: usize) -> Self {
        let spare_bytes = Arc::new(AtomicUsize::new(spare_bytes));
        Self { count, unit_bytes, idle: Mutex::new(count), freed: Condvar::new(), spare_bytes, deadline: None }
    }

    /// From `deadline` on, they start no item and fail with `OutOfTime`.
    pub fn until(self, deadline: DateTime<Utc>, clock: Clock) -> Self {
        Self { deadline: Some((deadline, clock)), ..self }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// The decoded bytes that a worker takes on at once, which is also what a file holds.
    pub fn unit_bytes(&self) -> usize {
        self.unit_bytes
    }

    /// Gives each item to a worker, and starts no more after an error. `work` must not call `map` itself.
    ///
    /// These are plain threads because a waiting Rayon thread would start a further item, beyond the budget.
    pub fn map<T: Sync, R: Send>(&self, items: &[T], work: impl Fn(&T) -> Result<R> + Sync) -> Result<Vec<R>> {
        let (next, results) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
        let drain = || {
            while next.load(Relaxed) < items.len() {
                let _turn = self.take_turn();
                let index = next.fetch_add(1, Relaxed);
                let Some(result) = items.get(index).map(|item| self.ensure_time().and_then(|()| work(item))) else {
                    return;
                };
                if result.is_err() {
                    next.store(items.len(), Relaxed);
                }
                results.lock().unwrap_or_else(PoisonError::into_inner).push((index, result));
            }
        };
        thread::scope(|scope| {
            for _ in 1..self.count.min(items.len()) {
                scope.spawn(drain);
            }
            drain();
        });
        let mut results = results.into_inner().unwrap_or_else(PoisonError::into_inner);
        results.sort_by_key(|(index, _)| *index);
        results.into_iter().map(|(_, result)| result).collect()
    }

    fn ensure_time(&self) -> Result<()> {
        match &self.deadline {
            Some((deadline, clock)) if clock() >= *deadline => Err(Error::new(ErrorKind::OutOfTime, "the time is up")),
            _ => Ok(()),
        }
    }

    fn take_turn(&self) -> Turn<'_> {
        let idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        *self.freed.wait_while(idle, |idle| *idle == 0).unwrap_or_else(PoisonError::into_inner) -= 1;
        Turn(self)
    }

    /// Counts `bytes` against the budget until they are dropped, or gives them back if there is no room.
    pub(crate) fn hold(&self, bytes: Vec<u8>) -> Result<Bytes, Vec<u8>> {
        match self.spare_bytes.fetch_update(Relaxed, Relaxed, |spare| spare.checked_sub(bytes.capacity())) {
            Ok(_) => Ok(Bytes::from_owner(Held { bytes, spare_bytes: Arc::clone(&self.spare_bytes) })),
            Err(_) => Err(bytes),
        }
    }
}

fn cores() -> usize {
    thread::available_parallelism().map_or(1, NonZero::get)
}

struct Turn<'a>(&'a Workers);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        *self.0.idle.lock().unwrap_or_else(PoisonError::into_inner) += 1;
        self.0.freed.notify_one();
    }
}

struct Held {
    bytes: Vec<u8>,
    spare_bytes: Arc<AtomicUsize>,
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.spare_bytes.fetch_add(self.bytes.capacity(), Relaxed);
    }
}
