//! Data files that any process writes into a table's folder, and that a later merge commits as they are.
//!
//! Until then no reader knows them. Vacuum removes those that were never committed.

use erplake_model::{Ambient, Error, Result};
use erplake_store::Store;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::file::{Blob, Outline, SortedFile};
use crate::merge::Run;
use crate::state::{DATA, new_path};
use crate::{Runs, Table};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StagedFile {
    path: String,
    outline: Outline,
    statistics: String,
}

/// A table's folder, as the place for sorted runs.
pub(crate) struct Stage {
    pub(crate) store: Store,
    pub(crate) ambient: Ambient,
}

impl Stage {
    pub(crate) fn keep(&self, bytes: Vec<u8>) -> Result<Blob> {
        let path = new_path(DATA, &self.ambient);
        self.store.put(&path, bytes.into())?;
        Ok(Blob::Stored(self.store.clone(), path))
    }
}

impl StagedFile {
    pub fn rows(&self) -> u64 {
        self.outline.rows
    }

    pub fn bytes(&self) -> u64 {
        self.outline.size
    }
}

impl Runs {
    /// For the runs of a [`Sorting::staged`](crate::Sorting::staged) that was given no deletes.
    pub fn into_staged(self) -> Result<Vec<StagedFile>> {
        let staged = |run: Run| match (run.file.blob, run.adoptable) {
            (Blob::Stored(_, path), Some(statistics)) => Ok(StagedFile { path, outline: run.file.outline, statistics }),
            _ => Err(Error::internal("a run was not staged")),
        };
        self.0.into_iter().flatten().map(staged).collect()
    }
}

impl Table {
    /// The files as the runs of an update. `None` if one is gone, as they are when the table was moved away.
    pub fn staged_runs(&self, files: Vec<StagedFile>) -> Result<Option<Runs>> {
        let run = |StagedFile { path, outline, statistics }| {
            let is_there = self.store.head(&path)?.is_some_and(|object| object.size == outline.size);
            let file = SortedFile { blob: Blob::Stored(self.store.clone(), path), outline };
            Ok(is_there.then(|| vec![Run { adoptable: Some(statistics), ..Run::new(file, false, Default::default()) }]))
        };
        Ok(files.into_par_iter().map(run).collect::<Result<Option<_>>>()?.map(Runs))
    }
}
