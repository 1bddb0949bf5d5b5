//! Compares an entity's files with the ledger, and opens those that have unread bytes.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::thread;

use erplake_model::{Error, ErrorKind, Result};
use erplake_store::{Object, Store};
use serde::{Deserialize, Serialize};

use super::{Input, Layout, Ledger, Sighting, passed_over};
use crate::formats::{Format, Header};

/// Opening a file is mostly waiting for the store, so many are opened at once.
const MOST_THREADS: usize = 16;
const LEAST_FILES_PER_THREAD: usize = 8;

pub(crate) struct Survey<'a> {
    store: &'a Store,
    pub findings: Findings,
    unseen: BTreeSet<String>,
}

/// All that is known of the files, apart from their rows.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Findings {
    pub ledger: Ledger,
    pub waiting: Option<String>,
    pub warnings: Vec<String>,
    /// The first load that the ledger gets if none of its files fails.
    pub load: Option<Load>,
    /// In the order of their ranks.
    pub(super) inputs: Vec<Input>,
    pub(super) refused: Vec<Error>,
    /// The files in the ledger that were not listed, sorted.
    pub(super) absent: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Load {
    pub id: String,
    /// The folder of its files, with a final slash.
    pub folder: String,
    /// It is a snapshot: until all of it can be applied, nothing is, and then it replaces earlier epochs.
    pub is_snapshot: bool,
    pub has_failed: bool,
}

impl<'a> Survey<'a> {
    pub(super) fn new(store: &'a Store, ledger: Ledger) -> Self {
        let unseen = ledger.files.keys().cloned().collect();
        Self { store, findings: Findings { ledger, ..Findings::default() }, unseen }
    }

    /// Gives each new delivery its rank, whether or not it is opened.
    pub(crate) fn see(&mut self, objects: Vec<Object>) -> Result<Vec<(Object, Sighting)>> {
        let mut sightings = Vec::with_capacity(objects.len());
        for object in objects {
            self.unseen.remove(&object.path);
            let sighting = match self.findings.ledger.compare(self.store, &object) {
                Ok(sighting) => sighting,
                Err(error) => self.findings.fail(self.store, &object, error).map(|()| Sighting::Unknown)?,
            };
            sightings.push((object, sighting));
        }
        self.findings.ledger.enter(&sightings);
        Ok(sightings)
    }

    /// Makes an input of each file with unread bytes, or refuses it.
    pub(crate) fn open(
        &mut self,
        sightings: &[(Object, Sighting)],
        describe: impl Fn(&Object) -> Result<(Header, Layout)> + Sync,
    ) -> Result<()> {
        let is_unread = |sighting| !matches!(sighting, Sighting::Consumed | Sighting::Unknown);
        let unread: Vec<_> = sightings.iter().filter(|(_, it)| is_unread(*it)).map(|(object, _)| object).collect();
        for (object, described) in unread.iter().zip(describe_all(&unread, &describe)?) {
            match described {
                Ok((header, layout)) => self.findings.add(object, header, layout),
                Err(error) => self.findings.fail(self.store, object, error)?,
            }
        }
        Ok(())
    }

    /// Warns of files that lie among the entity's, but are not read.
    pub(crate) fn pass_over(&mut self, paths: &[String], reason: &str) {
        self.findings.warnings.extend(passed_over(self.store, "file", paths, reason));
    }

    pub(super) fn finish(mut self) -> Findings {
        self.findings.absent = self.unseen.into_iter().collect();
        self.findings.inputs.sort_by_key(|input| input.rank);
        self.findings.hold_back();
        self.findings
    }
}

fn describe_all<T: Send>(objects: &[&Object], describe: &(impl Fn(&Object) -> T + Sync)) -> Result<Vec<T>> {
    let describe_some = |objects: &[&Object]| objects.iter().map(|object| describe(object)).collect::<Vec<_>>();
    if objects.len() <= LEAST_FILES_PER_THREAD {
        return Ok(describe_some(objects));
    }
    thread::scope(|scope| {
        let shares = objects.chunks(objects.len().div_ceil(MOST_THREADS).max(LEAST_FILES_PER_THREAD));
        let threads: Vec<_> = shares.map(|share| scope.spawn(move || describe_some(share))).collect();
        let shares: Result<Vec<_>, _> = threads.into_iter().map(|thread| thread.join()).collect();
        Ok(shares.map_err(|_| Error::internal("opening a file crashed"))?.into_iter().flatten().collect())
    })
}

impl Findings {
    fn add(&mut self, object: &Object, header: Header, layout: Layout) {
        let entry = self.ledger.files.entry(object.path.clone()).or_default();
        // Parquet is only ever read whole.
        let consumed =
            entry.consumed.clone().filter(|_| !matches!(header.format, Format::Parquet(_))).unwrap_or_default();
        let (first_row, lines_before) = (header.bytes, header.lines).max((consumed.bytes, consumed.lines));
        let same_layout = self.inputs.last().map(|last| &last.layout).filter(|last| ***last == layout);
        self.inputs.push(Input {
            object: object.clone(),
            layout: same_layout.cloned().unwrap_or_else(|| Arc::new(layout)),
            format: header.format,
            rank: entry.rank,
            consumed,
            first_row,
            lines_before,
            left_out: false,
        });
    }

    /// Refuses a bad file and defers one that is changing. Any other error is not about the file, and is passed on.
    pub(super) fn fail(&mut self, store: &Store, object: &Object, error: Error) -> Result<()> {
        let file = store.describe(&object.path);
        match error.kind() {
            ErrorKind::BadInput => self.refused.push(error.in_file(file)),
            ErrorKind::Changed if object.size == 0 => self.waiting = Some(format!("{file} is still empty")),
            ErrorKind::Changed => self.waiting = Some(format!("{file} changed while it was read")),
            _ => return Err(error.in_file(file)),
        }
        if let Some(load) = &mut self.load {
            load.has_failed |= object.path.starts_with(&load.folder);
        }
        Ok(())
    }

    /// Leaves everything out if a snapshot lacks a file.
    pub(super) fn hold_back(&mut self) {
        if self.load.as_ref().is_some_and(|load| load.is_snapshot && load.has_failed) {
            self.inputs.iter_mut().for_each(|input| input.left_out = true);
            self.waiting
                .get_or_insert_with(|| "the first load is held back until all its parts can be read".to_owned());
        }
    }
}
