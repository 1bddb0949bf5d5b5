//! Runs jobs in this process, with their chunks side by side on several connections.

use std::collections::HashSet;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use chrono::{DateTime, Utc};
use erplake_hana::{Chunk, Connection, Login, Pool};
use erplake_model::{Access, Result, side_by_side};
use erplake_store::Store;

use crate::{Attempt, Download, Ending, Job, Jobs, Report, Stamp};

const WORKERS: usize = 4;
/// Each column that is being written takes about 100 KiB, so wide tables get fewer workers unless more are asked for.
const COLUMNS_AT_ONCE: usize = 1000;
/// For all workers' rows. Columns, uploads and the program itself take the rest of 256 MiB.
const MEMORY: usize = 72 << 20;
const MOST_WORKER_MEMORY: usize = 48 << 20;
const LEAST_WORKER_MEMORY: usize = 8 << 20;
/// Plans are held in memory, and grow stale while they wait.
const JOBS_AT_ONCE: usize = 64;

pub struct Runner {
    pool: Pool,
    workers: Option<usize>,
}

pub enum Event<'a> {
    /// This many more rows are to be written.
    Planned(u64),
    /// This many more rows have been read. Those of a repeated chunk count again.
    Read(u64),
    /// A job has ended. It has this name.
    Ended(&'a str, Result<Report>),
}

struct Planned<'a> {
    name: &'a str,
    target: &'a Store,
    download: Download,
    chunks: Vec<Chunk>,
    has_failed: AtomicBool,
}

impl Runner {
    /// Logs in once, so that a wrong password is tried no more than that.
    pub fn connect(login: Login, workers: Option<usize>) -> Result<Self> {
        let pool = Pool::new(login, workers.unwrap_or(WORKERS));
        pool.connected(|_| Ok(()))?;
        Ok(Self { pool, workers })
    }

    /// Opens each job's target, and refuses jobs that [clash](Jobs::clashes). A relative folder starts at `base`.
    pub fn targets(jobs: &[(String, Job)], base: &Path) -> Result<Vec<Store>> {
        let open = |job: &Job| Store::open(&job.target(base)?, &Access::default());
        let targets = jobs.iter().map(|(name, job)| open(job).map_err(|error| error.in_file(name)));
        let targets = targets.collect::<Result<Vec<_>>>()?;
        let places: Vec<_> = targets.iter().map(|target| target.describe("")).collect();
        for ((name, _), clash) in jobs.iter().zip(Jobs::clashes(jobs, &places)?) {
            clash.map_err(|error| error.in_file(name))?;
        }
        Ok(targets)
    }

    /// A job that fails leaves its target as it was, and keeps no other from running.
    pub fn download(
        &self,
        jobs: &[(String, Job)],
        targets: &[Store],
        time: DateTime<Utc>,
        tell: &(dyn Fn(Event) + Sync),
    ) {
        let numbered: Vec<_> = jobs.iter().zip(targets).enumerate().collect();
        let places: Vec<_> = targets.iter().map(|target| target.describe("")).collect();
        let mut waiting = Vec::new();
        for (number, wave) in (1..).zip(numbered.chunks(JOBS_AT_ONCE)) {
            let planned = self.each(wave, |&(index, ((name, job), target))| {
                match self.connected(|connection| Download::plan(connection, job, Stamp::new(time, index, jobs.len())))
                {
                    Ok((download, chunks)) => {
                        tell(Event::Planned(chunks.iter().map(|chunk| chunk.rows).sum()));
                        Some(Planned { name, target, download, chunks, has_failed: AtomicBool::new(false) })
                    }
                    Err(error) => {
                        tell(Event::Ended(name, Err(error)));
                        None
                    }
                }
            });
            waiting.extend(self.write_all(&planned.into_iter().flatten().collect::<Vec<_>>(), tell));
            // A target is finished once, after the last of its jobs.
            let busy: HashSet<_> = places.iter().skip(number * JOBS_AT_ONCE).collect();
            let ready = waiting.extract_if(.., |job| !busy.contains(&job.target.describe(""))).collect();
            for (name, outcome) in Ending::finish(ready, self.workers.unwrap_or(WORKERS)) {
                tell(Event::Ended(&name, outcome));
            }
        }
    }

    fn write_all(&self, jobs: &[Planned], tell: &(dyn Fn(Event) + Sync)) -> Vec<Ending> {
        let chunks = jobs.iter().flat_map(|job| {
            job.chunks.iter().enumerate().map(move |(chunk, range)| (job, (Attempt { chunk, number: 0 }, range)))
        });
        let chunks: Vec<_> = chunks.collect();
        let widest = jobs.iter().map(|job| job.download.extract.columns().len()).fold(1, usize::max);
        let workers = self.workers.unwrap_or((COLUMNS_AT_ONCE / widest).min(WORKERS));
        let memory = (MEMORY / workers.min(chunks.len()).max(1)).clamp(LEAST_WORKER_MEMORY, MOST_WORKER_MEMORY);
        let outcomes = side_by_side(workers, &chunks, |&(job, chunk)| {
            let progress = |rows| {
                tell(Event::Read(rows));
                Ok(())
            };
            let write = || self.connected(|it| job.download.write(it, job.target, chunk, memory, &progress));
            let outcome = (!job.has_failed.load(Ordering::Relaxed)).then(write)?;
            job.has_failed.fetch_or(outcome.is_err(), Ordering::Relaxed);
            Some(outcome)
        });
        let mut outcomes = outcomes.into_iter();
        let ends = jobs.iter().map(|job| (job, outcomes.by_ref().take(job.chunks.len()).flatten().collect::<Vec<_>>()));
        self.each(&ends.collect::<Vec<_>>(), |(job, outcomes)| {
            job.download.end(job.name, job.target, outcomes.iter().cloned().collect())
        })
    }

    pub fn connected<T>(&self, work: impl FnMut(&mut Connection) -> Result<T>) -> Result<T> {
        self.pool.connected(work)
    }

    pub(crate) fn each<I: Sync, T: Send>(&self, items: &[I], work: impl Fn(&I) -> T + Sync) -> Vec<T> {
        side_by_side(self.workers.unwrap_or(WORKERS), items, work)
    }
}
