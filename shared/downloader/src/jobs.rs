//! The jobs of one run, and the groups that have appeared since their config files were written.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use erplake_hana::{Connection, Extract, Group};
use erplake_model::{Error, Result};

use crate::mark::Scope;
use crate::{Grouping, Job};

const TARGET_FLAG: &str = "--download_dir";

#[derive(Clone, Debug, Default)]
pub struct Jobs {
    /// Each with the name to report it under.
    pub all: Vec<(String, Job)>,
    /// Sentences without their full stop, each with the name of what it is about.
    pub warnings: Vec<(String, String)>,
}

impl Jobs {
    /// Whether a file in a config folder is to be read.
    pub fn is_config(name: &str) -> bool {
        name.to_ascii_lowercase().ends_with(".json") && !name.starts_with('.')
    }

    /// Reads one config file, or those in a folder.
    pub fn read(path: &Path, flags: &Job) -> Result<Self> {
        let unreadable = |path: &Path, error| Error::config(error).in_file(path.display().to_string());
        let mut paths = vec![path.to_owned()];
        if path.is_dir() {
            let entries = fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
            paths = entries.map_err(|error| unreadable(path, error))?;
            paths.retain(|it| !it.is_dir() && Self::is_config(&it.file_name().unwrap_or_default().to_string_lossy()));
            paths.sort();
        }
        let mut jobs = Self::default();
        for path in paths {
            let bytes = fs::read(&path).map_err(|error| unreadable(&path, error))?;
            let place = fs::canonicalize(&path).unwrap_or_else(|_| path.clone());
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            jobs.add(&name, &place.to_string_lossy(), &bytes, flags)?;
        }
        match jobs.all.is_empty() {
            true => Err(Error::config("it holds no job").in_file(path.display().to_string())),
            false => Ok(jobs),
        }
    }

    /// Adds the jobs of a config file, checked as far as they can be without HANA. Add files in order of name.
    ///
    /// `place` is the file's whole path or URL.
    pub fn add(&mut self, file: &str, place: &str, bytes: &[u8], flags: &Job) -> Result<()> {
        let jobs = Job::parse(bytes).map_err(|error| error.in_file(file))?;
        let several = jobs.len() > 1;
        for (number, job) in (1..).zip(jobs) {
            let (name, job) = (if several { format!("{file} ({number})") } else { file.to_owned() }, job.or(flags));
            job.selection().map_err(|error| error.in_file(&name))?;
            let beats_flag = !flags.download_dir.is_empty() && job.download_dir != flags.download_dir;
            if beats_flag && self.warnings.iter().all(|(about, _)| about != TARGET_FLAG) {
                let warning = format!("it does not apply to jobs with a `download_dir` of their own, such as {name}");
                self.warnings.push((TARGET_FLAG.to_owned(), warning));
            }
            // `configure` writes a new file each time for a query.
            let bare = |job: &Job| Job { checksum: None, config: String::new(), ..job.clone() };
            let is_same = |it: &Job| it.grouping == job.grouping && it.table == job.table && bare(it) == bare(&job);
            if let Some(index) = self.all.iter().position(|(_, earlier)| is_same(earlier)) {
                self.warnings.push((self.all.remove(index).0, format!("it is passed over, since {name} is the same")));
            }
            self.all.push((name, Job { config: place.to_owned(), ..job }));
        }
        Ok(())
    }

    /// For each job, an error if another would write some of the same rows to the same target.
    pub fn clashes<T: PartialEq>(jobs: &[(String, Job)], targets: &[T]) -> Result<Vec<Result<()>>> {
        let scopes = jobs.iter().map(|(_, job)| Scope::of(job)).collect::<Result<Vec<_>>>()?;
        let check = |own: usize| {
            let clashes = |&it: &usize| it != own && scopes[it].overlaps(&scopes[own]) && targets[it] == targets[own];
            let Some(other) = (0..jobs.len()).find(clashes) else { return Ok(()) };
            Err(Error::config(format!("{} writes some of the same rows to the same folder", jobs[other].0))
                .advise("Give each its own `download_dir`, or remove one"))
        };
        Ok((0..jobs.len()).map(check).collect())
    }

    /// For a folder: adds a job for each group that has none, where `configure`'s files for a table are all there.
    /// Where some are not, they may have been left out on purpose, so it only warns.
    ///
    /// Gives the failures, each with a job's name. They keep no other job from running.
    pub fn add_later_groups(&mut self, connection: &mut Connection) -> Vec<(String, Error)> {
        let mut families: Vec<(Job, Vec<usize>)> = Vec::new();
        for (index, (_, job)) in self.all.iter().enumerate().filter(|(_, (_, job))| !job.grouping.is_empty()) {
            let Job { table_schema, table, query, filter, download_dir, .. } = job.clone();
            let group_by = job.grouping.iter().map(|group| group.field.clone()).collect();
            let whole = Job { table_schema, table, query, filter, download_dir, group_by, ..Job::default() };
            match families.iter_mut().find(|(other, _)| *other == whole) {
                Some((_, members)) => members.push(index),
                None => families.push((whole, vec![index])),
            }
        }
        let mut failures = Vec::new();
        for (whole, members) in families {
            if let Err(error) = self.complete(connection, &whole, &members) {
                failures.push((self.all[members[0]].0.clone(), error));
            }
        }
        failures
    }

    fn complete(&mut self, connection: &mut Connection, whole: &Job, members: &[usize]) -> Result<()> {
        let mut selection = whole.selection()?;
        selection.columns.clone_from(&whole.group_by);
        let extract = connection.describe(&selection)?;
        let values = |&index: &usize| self.all[index].1.group().into_iter().map(|(_, value)| value).collect::<Vec<_>>();
        let known: HashSet<_> = members.iter().map(values).collect();
        let mut later = connection.groups(&extract)?;
        later.retain(|group| !known.contains(&group.values));
        let counts: Vec<_> = members.iter().map(|&index| self.all[index].1.group_count).collect();
        let is_whole = counts.iter().any(|&count| counts.iter().filter(|&&it| it == count).count() as u64 == count);
        let family = is_whole.then_some(members.len() + later.len());
        members.iter().for_each(|&index| self.all[index].1.family = family);
        if later.is_empty() {
            return Ok(());
        }

        let (name, model) = self.all[members[0]].clone();
        let lacking = format!("no config file is there for {} of its groups", later.len());
        if !is_whole {
            let warning = format!("{lacking}, which are not downloaded; `configure` writes one for each");
            self.warnings.push((extract.origin().to_string(), warning));
            return Ok(());
        }
        let warning = format!("the source has changed since `configure`: {lacking}, which are downloaded like {name}");
        self.warnings.push((extract.origin().to_string(), warning));
        for (number, group) in (1..).zip(&later) {
            let job = Job { grouping: grouping(&extract, group)?, checksum: None, ..model.clone() };
            self.all.push((format!("{} (new group {number})", extract.origin()), job));
        }
        Ok(())
    }
}

pub(crate) fn grouping(extract: &Extract, group: &Group) -> Result<Vec<Grouping>> {
    if !group.is_exact {
        return Err(Error::bad_input("a group's value holds half a surrogate pair, so no config file can name it")
            .advise("Give --group to `download` in place of `configure`"));
    }
    let columns = extract.group_by().into_iter().zip(&group.values);
    Ok(columns.map(|(column, value)| Grouping::new(column.name(), column.field.kind, value)).collect())
}
