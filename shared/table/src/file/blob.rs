//! Where a file's bytes are: in the table, in memory, or in a temporary file.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use erplake_model::{Error, ErrorKind, Result};
use erplake_store::Store;
use positioned_io::ReadAt;

use crate::Workers;

#[derive(Clone)]
pub(crate) enum Blob {
    Stored(Store, String),
    Memory(Bytes),
    /// From an offset on.
    Spilled(Arc<File>, u64),
}

impl Blob {
    pub(crate) fn read(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        match self {
            Self::Stored(store, path) => store.get_ranges(path, ranges),
            Self::Memory(bytes) => {
                Ok(ranges.iter().map(|at| bytes.slice(at.start as usize..at.end as usize)).collect())
            }
            Self::Spilled(file, offset) => {
                let read = |range: &Range<u64>| {
                    let mut bytes = vec![0; (range.end - range.start) as usize];
                    file.read_exact_at(offset + range.start, &mut bytes).map_err(no_room)?;
                    Ok(bytes.into())
                };
                ranges.iter().map(read).collect()
            }
        }
    }

    pub(crate) fn read_one(&self, range: Range<u64>) -> Result<Bytes> {
        Ok(self.read(&[range])?.pop().unwrap_or_default())
    }

    pub(crate) fn blame(&self, error: Error) -> Error {
        match self {
            Self::Stored(store, path) => error.in_file(store.describe(path)),
            Self::Memory(_) | Self::Spilled(..) => error,
        }
    }
}

/// One temporary file for any number of runs. It has no name, so it is gone however the process ends.
#[derive(Default)]
pub(crate) struct Spill(Mutex<Option<Arc<File>>>);

impl Spill {
    pub(crate) fn keep(&self, bytes: Vec<u8>, workers: &Workers) -> Result<Blob> {
        workers.hold(bytes).map(Blob::Memory).or_else(|bytes| self.append(&bytes).map_err(no_room))
    }

    fn append(&self, bytes: &[u8]) -> io::Result<Blob> {
        let mut opened = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let file = match &*opened {
            Some(file) => Arc::clone(file),
            None => Arc::clone(opened.insert(Arc::new(tempfile::tempfile()?))),
        };
        let offset = file.as_ref().seek(SeekFrom::End(0))?;
        file.as_ref().write_all(bytes)?;
        Ok(Blob::Spilled(file, offset))
    }
}

fn no_room(error: io::Error) -> Error {
    Error::new(ErrorKind::Transient, format!("cannot keep sorted rows in a temporary file: {error}"))
        .in_file(std::env::temp_dir().display().to_string())
        .advise("Free some space there, or set TMPDIR to a larger disk")
}
