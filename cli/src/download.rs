//! `erplake configure` and `erplake download`, which need no `erplake.toml`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use erplake_downloader::{Event, Job, Jobs, Report, Runner, at_home};
use erplake_hana::Login;
use erplake_model::{Access, Ambient, Error, Location, Result};
use erplake_pipeline::Stage;
use erplake_store::Store;

use crate::display::{Display, print};
use crate::download_flags::Flags;

pub(crate) fn configure(flags: &Flags, with_checksum: bool) -> Result<bool> {
    let (display, here) = (Display::new(), here()?);
    let job = job(flags, &display)?;
    let origin = job.selection()?.origin.to_string();
    if !job.download_dir.is_empty() {
        job.target(&here)?;
    }
    let folder = flags.config_dir.as_deref().filter(|folder| !folder.trim().is_empty());
    let folder = folder.ok_or_else(|| Error::config("--config_dir is needed, as the place for the config files"))?;
    let folder = Store::open(&Location::parse(&at_home(folder).to_string_lossy(), &here)?, &Access::default())?;

    let configured = runner(flags)?.configure(&job, with_checksum, Ambient::system().now())?;
    display.warn(&origin, &configured.warnings);
    for (name, bytes) in configured.files {
        folder.put(&name, bytes.into())?;
        print(&folder.describe(&name));
    }
    Ok(true)
}

/// Whether every job succeeded.
pub(crate) fn download(flags: &Flags) -> Result<bool> {
    let display = Display::new();
    let job = job(flags, &display)?;
    let path = flags.config_dir.as_deref().map(at_home);
    let mut jobs = match &path {
        Some(path) => Jobs::read(path, &job)?,
        None => Jobs { all: vec![(job.selection()?.origin.to_string(), job)], warnings: Vec::new() },
    };
    // A wrong call is found before HANA is asked anything.
    Runner::targets(&jobs.all, &here()?)?;
    let runner = runner(flags)?;
    let failures = match path.is_some_and(|path| path.is_dir()) {
        true => runner.connected(|connection| Ok(jobs.add_later_groups(connection)))?,
        false => Vec::new(),
    };
    failures.iter().for_each(|(name, error)| display.problem(Some(name), error));
    jobs.warnings.iter().for_each(|(name, warning)| display.warn(name, std::slice::from_ref(warning)));

    let (bar, reports) = (display.bar("download".to_owned()), Mutex::new(BTreeMap::new()));
    let (planned, read) = (AtomicU64::new(0), AtomicU64::new(0));
    let tell = |event: Event| match event {
        Event::Planned(rows) => drop(planned.fetch_add(rows, Relaxed)),
        Event::Read(rows) => bar.show(Stage::Reading, read.fetch_add(rows, Relaxed) + rows, planned.load(Relaxed)),
        Event::Ended(name, report) => {
            match &report {
                Ok(report) => display.warn(name, &report.warnings),
                // An error names the table itself, which is all that a job from the command line is called.
                Err(error) => display.problem(Some(name).filter(|name| !error.summary().starts_with(name)), error),
            }
            reports.lock().unwrap_or_else(PoisonError::into_inner).insert(name.to_owned(), report.ok());
        }
    };
    runner.download(&jobs.all, &Runner::targets(&jobs.all, &here()?)?, Ambient::system().now(), &tell);
    drop(bar);
    let reports = reports.into_inner().unwrap_or_else(PoisonError::into_inner);
    summarise(&reports);
    Ok(failures.is_empty() && reports.values().all(Option::is_some))
}

fn job(flags: &Flags, display: &Display) -> Result<Job> {
    display.warn("--query", flags.warning().as_slice());
    flags.job()
}

fn runner(flags: &Flags) -> Result<Runner> {
    Runner::connect(Login::from_environment(&Ambient::system())?, flags.workers.map(usize::from))
}

fn here() -> Result<PathBuf> {
    std::env::current_dir().map_err(|error| Error::config(format!("the current folder cannot be read: {error}")))
}

/// A line for each job, and under it one for each column with changed values.
fn summarise(reports: &BTreeMap<String, Option<Report>>) {
    let width = reports.keys().map(|name| name.chars().count()).fold("job".len(), usize::max);
    print(&format!("{:width$} {:>12} {:>7} {:>14}", "job", "rows", "files", "files replaced"));
    for (name, report) in reports {
        let Some(Report { rows, files, replaced, tallies, .. }) = report else {
            print(&format!("{name:width$} {:>12}", "failed"));
            continue;
        };
        print(&format!("{name:width$} {rows:>12} {:>7} {replaced:>14}", files.len()));
        tallies.notes().iter().for_each(|note| print(&format!("  {note}")));
    }
}
