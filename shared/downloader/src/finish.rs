//! The end of a run: each job's files take the place of those from earlier runs, or are taken back.

use std::collections::BTreeMap;

use erplake_hana::Tallies;
use erplake_model::{Error, Result, side_by_side};
use erplake_store::Store;
use serde::{Deserialize, Serialize};

use crate::mark::Mark;
use crate::names::data_prefix;
use crate::sweep::sweep;
use crate::{Download, Receipt};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    pub rows: u64,
    pub files: Vec<String>,
    /// How many files of earlier runs were deleted.
    pub replaced: usize,
    pub tallies: Tallies,
    /// Sentences without their full stop. They say so if the source has changed since `configure`.
    pub warnings: Vec<String>,
}

/// A job that has nothing more to write. It is small, since it waits for the other jobs of its target.
#[derive(Clone)]
pub struct Ending {
    pub name: String,
    pub outcome: Result<Report>,
    pub(crate) target: Store,
    pub(crate) mark: Mark,
    pub(crate) prefix: String,
    pub(crate) family: Option<usize>,
}

impl Download {
    /// Takes one receipt for each chunk, or the error of one. It deletes nothing, and may be repeated.
    pub fn end(&self, name: &str, target: &Store, receipts: Result<Vec<Receipt>>) -> Ending {
        Ending {
            name: name.to_owned(),
            outcome: receipts.and_then(|receipts| self.report(target, &receipts)),
            target: target.clone(),
            mark: self.mark.clone(),
            prefix: data_prefix(self.extract.origin(), &self.stamp),
            family: self.family,
        }
    }

    fn report(&self, target: &Store, receipts: &[Receipt]) -> Result<Report> {
        if receipts.len() != self.chunks {
            return Err(Error::internal(format!("{} receipts for {} chunks", receipts.len(), self.chunks)));
        }
        let mut tallies = Tallies::default();
        receipts.iter().for_each(|receipt| tallies.merge(&receipt.tallies));
        tallies.check()?;
        let mut files: Vec<_> = receipts.iter().flat_map(|receipt| receipt.files.clone()).collect();
        if files.is_empty() {
            files = self.write_empty(target)?;
        }

        let mut warnings = self.warnings.clone();
        let digest = receipts.iter().map(|receipt| receipt.digest).sum();
        warnings.extend(self.checksum.as_ref().and_then(|checksum| checksum.compare(digest)));
        Ok(Report { rows: receipts.iter().map(|receipt| receipt.rows).sum(), files, replaced: 0, tallies, warnings })
    }
}

impl Ending {
    /// Takes all of a run's jobs for some targets, and gives each one's name and last word. It may be repeated.
    pub fn finish(endings: Vec<Self>, threads: usize) -> Vec<(String, Result<Report>)> {
        let mut targets: BTreeMap<String, Vec<Self>> = BTreeMap::new();
        for ending in endings {
            targets.entry(ending.target.describe("")).or_default().push(ending);
        }
        let targets: Vec<_> = targets.into_values().collect();
        let readers = (threads / targets.len().max(1)).max(1);
        let finished = side_by_side(threads, &targets, |jobs| {
            let (target, mut jobs) = (&jobs[0].target, jobs.clone());
            if let Err(error) = sweep(target, &mut jobs, readers) {
                jobs.iter_mut().for_each(|job| job.outcome = Err(job.unswept(&error)));
            }
            jobs
        });
        finished.into_iter().flatten().map(|job| (job.name, job.outcome)).collect()
    }

    /// It has the kind of the target's error, which says whether finishing again can help.
    fn unswept(&self, error: &Error) -> Error {
        let Err(own) = &self.outcome else { return error.clone() };
        Error::new(error.kind(), own.summary())
            .advise("Files of this run may be left in the target, until a download succeeds")
    }
}
