//! Decides which files of a target go, so that it holds no row of a source twice.
//!
//! Names alone do not say whose a file is, so none is deleted unless its footer does.

use std::collections::{BTreeMap, HashMap, HashSet};

use chrono::TimeDelta;
use erplake_model::{Error, ErrorKind, Result, side_by_side};
use erplake_store::Store;

use crate::Ending;
use crate::mark::Mark;
use crate::names::DATA_SUFFIX;

/// No writer leaves a file alone for this long.
const ABANDONED_AFTER: TimeDelta = TimeDelta::days(1);
/// `_` and the twenty digits.
const STAMP_LENGTH: usize = 21;

type Marked<'a> = (&'a str, Mark);

/// Lists the target once for all its jobs, and completes their outcomes.
pub(crate) fn sweep(target: &Store, jobs: &mut [Ending], threads: usize) -> Result<()> {
    let Some(run) = jobs.first().map(|job| job.mark.run) else { return Ok(()) };
    let (mut files, mut stale) = (target.files("")?, Vec::new());
    stale.extend(
        files.iter().filter(|it| it.is_unfinished() && it.modified < run - ABANDONED_AFTER).map(|it| it.path.clone()),
    );

    let prefixes: HashSet<_> = jobs.iter().map(|job| &job.prefix).collect();
    let written: HashSet<_> = jobs.iter().flat_map(|job| &job.outcome).flat_map(|report| &report.files).collect();
    let is_alike = |stem: &str| prefixes.iter().any(|prefix| stem.starts_with(*prefix));
    files.retain(|file| without_stamp(&file.path).is_some_and(is_alike) && !written.contains(&file.path));

    let (mut earlier, mut foreign) = (HashMap::<_, Vec<Marked>>::new(), HashMap::<_, usize>::new());
    let own: HashSet<_> = jobs.iter().map(|job| (&job.mark.scope.source, job.mark.job)).collect();
    for (file, mark) in files.iter().zip(side_by_side(threads, &files, |file| Mark::of(target, file))) {
        match mark {
            Ok(Some(mark)) if mark.run < run => {
                earlier.entry(mark.scope.source.clone()).or_default().push((&file.path, mark));
            }
            // No receipt names it, so it is from an attempt or a job that failed.
            Ok(Some(mark)) if mark.run == run && own.contains(&(&mark.scope.source, mark.job)) => {
                stale.push(file.path.clone());
            }
            Ok(None) => *foreign.entry(without_stamp(&file.path)).or_default() += 1,
            Err(error) if error.kind() != ErrorKind::Changed => return Err(error),
            // It is another run's, which may be replacing it just now.
            _ => {}
        }
    }

    let mut sources: BTreeMap<_, Vec<_>> = BTreeMap::new();
    jobs.iter_mut().for_each(|job| sources.entry(job.mark.scope.source.clone()).or_default().push(job));
    for (source, mut jobs) in sources {
        replace(&mut jobs, &earlier.remove(&source).unwrap_or_default(), &mut stale);
    }
    for report in jobs.iter_mut().flat_map(|job| &mut job.outcome) {
        let count: usize = report.files.iter().filter_map(|name| foreign.remove(&without_stamp(name))).sum();
        if count > 0 {
            report.warnings.push(format!("{count} of the files under the same names are not erplake's, and were left"));
        }
    }
    target.delete(&stale)
}

/// For one source. A job fails where an earlier file has some of its rows and has to stay.
fn replace(jobs: &mut [&mut Ending], earlier: &[Marked], stale: &mut Vec<String>) {
    let configs: HashSet<_> = jobs.iter().map(|job| job.mark.config.clone()).collect();
    let owns = |job: &Mark, file: &Mark| job.columns == file.columns || configs.contains(&file.config);
    let mut refuse = |jobs: &mut [&mut Ending], stays: &dyn Fn(&Mark, &Mark) -> bool, why: &str, advice: &str| {
        for job in jobs {
            let blocking = earlier.iter().find(|(_, it)| it.scope.overlaps(&job.mark.scope) && stays(&job.mark, it));
            // Its name would show a group's values.
            if let (Some((_, file)), Ok(report)) = (blocking, &mut job.outcome) {
                stale.append(&mut report.files);
                let time = file.run.format("%Y-%m-%d %H:%M:%S");
                let reason = format!("its rows would be in the folder twice: the files of {time} UTC {why}");
                job.outcome = Err(Error::stopped(reason).advise(advice));
            }
        }
    };
    let advice = "Give each job its own `download_dir`, or delete those files";
    refuse(jobs, &|job, file| !owns(job, file), "are from another job, with other columns", advice);

    let members = jobs.iter().filter(|job| job.family.is_some() && job.outcome.is_ok()).count();
    let has_all_groups = jobs.iter().any(|job| job.family == Some(members));
    if !has_all_groups {
        let advice = "Download all groups in one run, use another `download_dir`, or delete those files";
        refuse(jobs, &|job, file| !job.scope.covers(&file.scope), "hold other groups too", advice);
    }

    for (path, file) in earlier {
        let is_heir = |job: &Ending| job.outcome.is_ok() && owns(&job.mark, file);
        let heir = jobs.iter().position(|job| job.mark.scope.covers(&file.scope) && is_heir(job));
        let heir = heir.or_else(|| jobs.iter().position(|job| has_all_groups && is_heir(job)));
        if let Some(Ok(report)) = heir.map(|index| &mut jobs[index].outcome) {
            report.replaced += 1;
            stale.push((*path).to_owned());
        }
    }
}

fn without_stamp(name: &str) -> Option<&str> {
    let name = name.strip_suffix(DATA_SUFFIX)?;
    name.get(..name.len().checked_sub(STAMP_LENGTH)?)
}
