//! The end of a download: its files take the place of those from earlier runs, or are taken back.
//!
//! Names alone do not say whose a file is, so none is deleted unless its footer does.

use std::collections::HashSet;

use chrono::TimeDelta;
use erplake_hana::Tallies;
use erplake_model::{Error, ErrorKind, Result};
use erplake_store::Store;
use serde::{Deserialize, Serialize};

use crate::file::Mark;
use crate::names::{DATA_SUFFIX, data_prefix};
use crate::{Download, Receipt};

/// No writer leaves a file alone for this long.
const ABANDONED_AFTER: TimeDelta = TimeDelta::days(1);
/// `_` and the twenty digits.
const STAMP_LENGTH: usize = 21;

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

impl Download {
    /// Takes one receipt for each chunk, and may be repeated. If a null rule has wiped a column, it abandons the job.
    ///
    /// After any other error, do not abandon it: some of the earlier files may be gone.
    pub fn finish(&self, target: &Store, receipts: &[Receipt]) -> Result<Report> {
        if receipts.len() != self.chunks {
            return Err(Error::internal(format!("{} receipts for {} chunks", receipts.len(), self.chunks)));
        }
        let mut tallies = Tallies::default();
        receipts.iter().for_each(|receipt| tallies.merge(&receipt.tallies));
        tallies.check().or_else(|error| self.abandon(target).and(Err(error)))?;
        let mut files: Vec<_> = receipts.iter().flat_map(|receipt| receipt.files.clone()).collect();
        if files.is_empty() {
            files = self.write_empty(target)?;
        }

        let mut warnings = self.warnings.clone();
        let digest = receipts.iter().map(|receipt| receipt.digest).sum();
        warnings.extend(self.checksum.as_ref().and_then(|checksum| checksum.compare(digest)));
        // A file of this run that no receipt names is from an attempt that failed.
        let is_stale = |mark: &Mark| *mark == self.mark || mark.run < self.mark.run;
        let (replaced, foreign) = self.sweep(target, &files, is_stale)?;
        if foreign > 0 {
            warnings.push(format!("{foreign} of the files under the same names are not erplake's, and were left"));
        }
        Ok(Report { rows: receipts.iter().map(|receipt| receipt.rows).sum(), files, replaced, tallies, warnings })
    }

    /// Deletes what this run has written for the job, which leaves the last finished download as it was.
    pub fn abandon(&self, target: &Store) -> Result<()> {
        self.sweep(target, &[], |mark| *mark == self.mark).map(drop)
    }

    /// Gives the numbers of earlier runs' files that it deleted, and of other writers' files named like those kept.
    fn sweep(&self, target: &Store, kept: &[String], is_stale: impl Fn(&Mark) -> bool) -> Result<(usize, usize)> {
        let prefix = data_prefix(self.extract.origin(), &self.stamp, &self.group);
        let stems: HashSet<_> = kept.iter().filter_map(|name| without_stamp(name)).collect();
        let kept: HashSet<_> = kept.iter().collect();
        let (mut stale, mut earlier, mut foreign) = (Vec::new(), 0, 0);
        for file in target.files("")? {
            if file.is_unfinished() && file.modified < self.mark.run - ABANDONED_AFTER {
                stale.push(file.path);
                continue;
            }
            let stem = without_stamp(&file.path).filter(|stem| stem.starts_with(&prefix) && !kept.contains(&file.path));
            let Some(stem) = stem else { continue };
            match Mark::of(target, &file) {
                Ok(Some(mark)) if mark.source == self.mark.source && is_stale(&mark) => {
                    earlier += usize::from(mark != self.mark);
                    stale.push(file.path);
                }
                Ok(None) => foreign += usize::from(stems.contains(stem)),
                Err(error) if error.kind() != ErrorKind::Changed => return Err(error),
                // It is another job's, which may be replacing it just now.
                _ => {}
            }
        }
        target.delete(&stale).map(|()| (earlier, foreign))
    }
}

fn without_stamp(name: &str) -> Option<&str> {
    let name = name.strip_suffix(DATA_SUFFIX)?;
    name.get(..name.len().checked_sub(STAMP_LENGTH)?)
}
