//! A round takes as many of the unread files as one commit should, in the order of their ranks.

use bytesize::ByteSize;
use erplake_model::{Error, Result};
use serde::{Deserialize, Serialize};

/// What the requests for a file are worth in bytes, so that many small files fill a round too.
const LEAST_WEIGHT: u64 = 512 << 10;
const ADVICE: &str = "Load it with `erplake sync` on a machine with enough disk; the functions go on from there";

/// How much of the pending input to take. The default takes all.
#[derive(Clone, Debug)]
pub struct Round {
    /// Files up to here have had their turn. They are passed over, so that a refused one cannot fill every round.
    pub after: Option<Mark>,
    /// No further file is taken once the round has this many bytes, as they are when decoded.
    pub bytes: u64,
    /// A file or a snapshot cannot be divided, and is refused beyond this.
    pub most_bytes: u64,
    /// Whether consumed files will be deleted.
    pub deletes: bool,
}

impl Default for Round {
    fn default() -> Self {
        Self { after: None, bytes: u64::MAX, most_bytes: u64::MAX, deletes: false }
    }
}

/// A place in the order of an entity's files.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Mark {
    pub(super) rank: i64,
    pub(super) path: String,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Turn {
    /// A snapshot appears whole, so all its files are in one round.
    WithSnapshot,
    At(Mark),
}

pub(super) struct Room<'a> {
    round: &'a Round,
    taken: u64,
    last: Option<Mark>,
    has_rest: bool,
}

impl<'a> Room<'a> {
    pub(super) fn new(round: &'a Round) -> Self {
        Self { round, taken: 0, last: None, has_rest: false }
    }

    /// There is always room for one file beyond a snapshot, so each round ends further on than the one before.
    pub(super) fn admits(&mut self, turn: &Turn) -> bool {
        let Turn::At(mark) = turn else { return true };
        if self.round.after.as_ref().is_some_and(|after| mark <= after) {
            return false;
        }
        self.has_rest |= self.taken >= self.round.bytes && self.last.is_some();
        !self.has_rest
    }

    pub(super) fn take(&mut self, turn: &Turn, bytes: u64) -> Result<()> {
        let most = self.round.most_bytes;
        let beyond = |what| format!("{what} has over {} to read, which is too much for one invocation", ByteSize(most));
        match turn {
            Turn::WithSnapshot if self.taken.saturating_add(bytes) > most => {
                return Err(Error::stopped(beyond("the first load")).advise(ADVICE));
            }
            Turn::WithSnapshot => self.taken = self.taken.saturating_add(bytes),
            Turn::At(mark) => {
                self.last = Some(mark.clone());
                if bytes > most {
                    return Err(Error::bad_input(beyond("it")).advise(ADVICE));
                }
                self.taken = self.taken.saturating_add(bytes.max(LEAST_WEIGHT));
            }
        }
        Ok(())
    }

    pub(super) fn rest(self) -> Option<Mark> {
        self.last.filter(|_| self.has_rest)
    }
}
