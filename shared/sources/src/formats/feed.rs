//! Fetches a piece of a file, and checksums each of its bytes once on the way.

use std::ops::Range;

use bytes::Bytes;
use crc32fast::Hasher;
use erplake_model::Result;
use erplake_store::{Object, Store};

/// Large enough for a request to a bucket to pay, and small enough to stay in the processor's cache.
pub(super) const WINDOW: usize = 4 << 20;

pub(crate) struct Feed<'a> {
    pub(super) store: &'a Store,
    pub(super) object: &'a Object,
    pub(super) piece: Range<u64>,
    hashed_to: u64,
    hasher: Hasher,
}

impl<'a> Feed<'a> {
    pub(crate) fn new(store: &'a Store, object: &'a Object, piece: Range<u64>) -> Self {
        Self { store, object, hashed_to: piece.start, piece, hasher: Hasher::new() }
    }

    /// The range may overlap earlier ones and reach beyond the piece.
    pub(super) fn fetch(&mut self, range: Range<u64>) -> Result<Bytes> {
        self.hash_to(range.start.min(self.piece.end))?;
        let bytes = self.store.read(self.object, range.clone())?;
        let end = range.end.min(self.piece.end);
        if self.hashed_to < end {
            self.hasher.update(&bytes[(self.hashed_to - range.start) as usize..(end - range.start) as usize]);
            self.hashed_to = end;
        }
        Ok(bytes)
    }

    /// The CRC-32 of the whole piece. It fetches whatever nobody has asked for.
    pub(crate) fn checksum(mut self) -> Result<u32> {
        self.hash_to(self.piece.end)?;
        Ok(self.hasher.finalize())
    }

    fn hash_to(&mut self, end: u64) -> Result<()> {
        while self.hashed_to < end {
            let range = self.hashed_to..end.min(self.hashed_to + WINDOW as u64);
            self.hasher.update(&self.store.read(self.object, range.clone())?);
            self.hashed_to = range.end;
        }
        Ok(())
    }
}
