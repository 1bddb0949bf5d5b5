//! Serves the Parquet decoder from bytes that are held or else from the store, and contains its failures.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use bytes::{Buf, Bytes};
use erplake_model::{Error, Result, contained};
use erplake_store::{Object, Store};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

/// Enough for a page header.
const READ_AHEAD: u64 = 16 << 10;

#[derive(Clone)]
pub(super) struct FileBytes {
    store: Store,
    object: Arc<Object>,
    held: Bytes,
    held_from: u64,
    /// The decoder turns errors into text, which would make a network failure look like a damaged file.
    store_failure: Arc<OnceLock<Error>>,
}

impl FileBytes {
    pub(super) fn new(store: &Store, object: &Object, held_from: u64, held: Bytes) -> Self {
        Self { store: store.clone(), object: Arc::new(object.clone()), held, held_from, store_failure: Arc::default() }
    }

    /// Runs the decoder, which panics on some damaged files. `what` names the part of the file that it reads.
    pub(super) fn decode<T, E: ToString>(&self, what: &str, work: impl FnOnce() -> Result<T, E>) -> Result<T> {
        let detail = match contained(work) {
            Some(Ok(value)) => return Ok(value),
            Some(Err(error)) => error.to_string(),
            None => "it is inconsistent".to_owned(),
        };
        let damaged = || Error::bad_input(format!("the Parquet {what} cannot be read: {detail}"));
        Err(self.store_failure.get().cloned().unwrap_or_else(damaged))
    }

    fn held_after(&self, start: u64) -> Bytes {
        let offset = start.checked_sub(self.held_from).filter(|&offset| offset <= self.held.len() as u64);
        offset.map_or_else(Bytes::new, |offset| self.held.slice(offset as usize..))
    }

    fn fetch(&self, range: Range<u64>) -> io::Result<Bytes> {
        if range.start > range.end || range.end > self.object.size {
            return Err(io::Error::other("it points past the end of the file"));
        }
        self.store
            .read(&self.object, range)
            .map_err(|error| io::Error::other(self.store_failure.get_or_init(|| error).clone()))
    }
}

impl Length for FileBytes {
    fn len(&self) -> u64 {
        self.object.size
    }
}

impl ChunkReader for FileBytes {
    type T = Cursor;

    fn get_read(&self, start: u64) -> Result<Cursor, ParquetError> {
        Ok(Cursor { file: self.clone(), at: start, ahead: self.held_after(start) })
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        match self.held_after(start) {
            held if held.len() >= length => Ok(held.slice(..length)),
            _ => Ok(self.fetch(start..start.saturating_add(length as u64))?),
        }
    }
}

pub(super) struct Cursor {
    file: FileBytes,
    at: u64,
    ahead: Bytes,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ahead.is_empty() {
            self.ahead = self.file.fetch(self.at..self.file.len().min(self.at.saturating_add(READ_AHEAD)))?;
        }
        let length = buffer.len().min(self.ahead.len());
        self.ahead.copy_to_slice(&mut buffer[..length]);
        self.at += length as u64;
        Ok(length)
    }
}
