//! Runs jobs in this process, with their chunks side by side on several connections.

use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use chrono::{DateTime, Utc};
use erplake_hana::{Chunk, Connection, Login};
use erplake_model::{Access, Error, ErrorKind, Result};
use erplake_store::Store;

use crate::{Download, Job, Receipt, Report, Stamp};

const WORKERS: usize = 4;
/// Each column that is being written takes about 100 KiB, so wide tables get fewer workers unless more are asked for.
const COLUMNS_AT_ONCE: usize = 1000;
/// For all workers' rows. Columns, uploads and the program itself take the rest of 256 MiB.
const MEMORY: usize = 72 << 20;
const MOST_WORKER_MEMORY: usize = 48 << 20;
const LEAST_WORKER_MEMORY: usize = 8 << 20;
/// Plans are held in memory, and grow stale while they wait.
const JOBS_AT_ONCE: usize = 64;
const PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(2)];

pub struct Runner {
    login: Login,
    workers: Option<usize>,
    idle: Mutex<Vec<Connection>>,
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
        let idle = Mutex::new(vec![Connection::open(&login)?]);
        Ok(Self { login, workers, idle })
    }

    /// Opens each job's target. A relative folder starts at `base`.
    pub fn targets(jobs: &[(String, Job)], base: &Path) -> Result<Vec<Store>> {
        let open = |job: &Job| Store::open(&job.target(base)?, &Access::default());
        jobs.iter().map(|(name, job)| open(job).map_err(|error| error.in_file(name))).collect()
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
        for wave in numbered.chunks(JOBS_AT_ONCE) {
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
            self.write_all(&planned.into_iter().flatten().collect::<Vec<_>>(), tell);
        }
    }

    fn write_all(&self, jobs: &[Planned], tell: &(dyn Fn(Event) + Sync)) {
        let chunks = jobs.iter().flat_map(|job| job.chunks.iter().enumerate().map(move |chunk| (job, chunk)));
        let chunks: Vec<_> = chunks.collect();
        let widest = jobs.iter().map(|job| job.download.extract.columns().len()).fold(1, usize::max);
        let workers = self.workers.unwrap_or((COLUMNS_AT_ONCE / widest).min(WORKERS));
        let memory = (MEMORY / workers.min(chunks.len()).max(1)).clamp(LEAST_WORKER_MEMORY, MOST_WORKER_MEMORY);
        let outcomes = side_by_side(workers, &chunks, |&(job, chunk)| {
            let progress = |rows| tell(Event::Read(rows));
            let write = || self.connected(|it| job.download.write(it, job.target, chunk, memory, &progress));
            let outcome = (!job.has_failed.load(Ordering::Relaxed)).then(write)?;
            job.has_failed.fetch_or(outcome.is_err(), Ordering::Relaxed);
            Some(outcome)
        });
        let mut outcomes = outcomes.into_iter();
        let ends = jobs.iter().map(|job| (job, outcomes.by_ref().take(job.chunks.len()).flatten().collect::<Vec<_>>()));
        self.each(&ends.collect::<Vec<_>>(), |(job, outcomes)| {
            let ended = match outcomes.iter().cloned().collect::<Result<Vec<Receipt>>>() {
                Ok(receipts) => job.download.finish(job.target, &receipts),
                Err(error) if job.download.abandon(job.target).is_ok() => Err(error),
                Err(error) => Err(Error::new(error.kind(), error.summary())
                    .advise("Files of this run may be left in the target, until a download succeeds")),
            };
            tell(Event::Ended(job.name, ended));
        });
    }

    /// Lends `work` a connection, and repeats it twice if a retry can help.
    pub fn connected<T>(&self, mut work: impl FnMut(&mut Connection) -> Result<T>) -> Result<T> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let mut pauses = PAUSES.into_iter();
        loop {
            let spare = idle().pop();
            let outcome = spare.map_or_else(|| Connection::open(&self.login), Ok).and_then(|mut connection| {
                let outcome = work(&mut connection);
                // What has cut one connection has likely cut those that wait, too.
                if connection.is_broken() {
                    idle().clear()
                } else {
                    idle().push(connection)
                }
                outcome
            });
            match (outcome, pauses.next()) {
                (Err(error), Some(pause)) if error.kind() == ErrorKind::Transient => thread::sleep(pause),
                (outcome, _) => return outcome,
            }
        }
    }

    /// Does `work` on as many items at once as there are workers, and gives the results in order.
    pub(crate) fn each<I: Sync, T: Send>(&self, items: &[I], work: impl Fn(&I) -> T + Sync) -> Vec<T> {
        side_by_side(self.workers.unwrap_or(WORKERS), items, work)
    }
}

fn side_by_side<I: Sync, T: Send>(workers: usize, items: &[I], work: impl Fn(&I) -> T + Sync) -> Vec<T> {
    let (next, results) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
    let drain = || {
        while let index = next.fetch_add(1, Ordering::Relaxed)
            && let Some(item) = items.get(index)
        {
            let result = work(item);
            results.lock().unwrap_or_else(PoisonError::into_inner).push((index, result));
        }
    };
    thread::scope(|scope| {
        (1..workers.min(items.len())).for_each(|_| drop(scope.spawn(drain)));
        drain();
    });
    let mut results = results.into_inner().unwrap_or_else(PoisonError::into_inner);
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
