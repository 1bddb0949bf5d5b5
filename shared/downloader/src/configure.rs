//! Makes config files from the command line and from what HANA holds.

use std::collections::{BTreeMap, HashMap};

use chrono::{DateTime, Utc};
use erplake_hana::{Chunk, Connection, Extract, Flow, Origin, Size, Value};
use erplake_model::{ErrorKind, Match, NullRule, Result};

use crate::checksum::Digest;
use crate::jobs::grouping;
use crate::names::stem;
use crate::{Checksum, FieldEntry, Fields, Job, Runner, Stamp};

const CHUNK_ROWS: u64 = 1_000_000;
const BATCH_BYTES: usize = 4 << 20;

type Digests = HashMap<Vec<Value>, Digest>;

pub struct Configured {
    /// By name.
    pub files: Vec<(String, Vec<u8>)>,
    /// Sentences without their full stop.
    pub warnings: Vec<String>,
}

impl Runner {
    /// One job for each group of `flags.group_by`. The checksum takes a read of every row.
    pub fn configure(&self, flags: &Job, with_checksum: bool, time: DateTime<Utc>) -> Result<Configured> {
        let (extract, groups, rec_size, mut warnings) = self.connected(|connection| {
            let extract = flags.describe(connection)?;
            let mut warnings = extract.warnings().to_vec();
            match connection.plan(&extract, Size::Unlimited) {
                Err(error) if error.kind() != ErrorKind::Stopped => return Err(error),
                Err(error) => {
                    warnings.push(format!("`download` will stop: {}", error.to_string().trim_end_matches('.')))
                }
                Ok(_) => {}
            }
            let (groups, records) = (connection.groups(&extract)?, connection.records(&extract, flags.size())?);
            Ok((extract, groups, records.unwrap_or(0), warnings))
        })?;
        let digests = with_checksum.then(|| self.digests(flags)).transpose()?;

        let (fields, null_treatment) = (fields(&extract), Vec::new());
        let model = Job { rec_size, byte_size: 0, fields, null_treatment, matching: None, ..flags.clone() };
        let mut jobs = Vec::new();
        for group in &groups {
            let group_count = if flags.group_by.is_empty() { 0 } else { groups.len() as u64 };
            let job = Job { grouping: grouping(&extract, group)?, group_by: Vec::new(), group_count, ..model.clone() };
            jobs.push((job, digests.as_ref().map(|digests| digests.get(&group.values).copied().unwrap_or_default())));
        }
        if jobs.is_empty() {
            warnings.push("there are no rows, so one config file stands for all groups".to_owned());
            jobs.push((model, with_checksum.then(Digest::default)));
        }

        // Jobs share a file where their names are one to a file system that ignores case.
        let mut files: BTreeMap<String, (String, Vec<Job>)> = BTreeMap::new();
        for (mut job, digest) in jobs {
            job.checksum = digest.map(|digest| Checksum::new(&job, &extract, digest)).transpose()?;
            let name = format!("config_{}.json", stem(extract.origin(), &Stamp::new(time, 0, 1), &job.group()));
            files.entry(name.to_lowercase()).or_insert((name, Vec::new())).1.push(job);
        }
        let files = files.into_values().map(|(name, jobs)| Ok((name, Job::file(&jobs)?))).collect::<Result<_>>()?;
        Ok(Configured { files, warnings })
    }

    fn digests(&self, flags: &Job) -> Result<Digests> {
        // A rule without `match` gives the values of "all", and here they harm nothing.
        let job = Job { matching: flags.matching.or(Some(Match::All)), ..flags.clone() };
        let (extract, chunks) = self.connected(|connection| {
            let extract = job.describe(connection)?;
            Ok((extract.clone(), connection.plan(&extract, Size::Records(CHUNK_ROWS))?))
        })?;
        let mut all = Digests::new();
        for digests in self.each(&chunks, |chunk| self.connected(|connection| digests(connection, &extract, chunk))) {
            digests?.into_iter().for_each(|(group, digest)| all.entry(group).or_default().add(digest));
        }
        Ok(all)
    }
}

fn digests(connection: &mut Connection, extract: &Extract, chunk: &Chunk) -> Result<Digests> {
    let mut digests = Digests::new();
    connection.read(extract, chunk, BATCH_BYTES, |batch| {
        digests.entry(batch.group.to_vec()).or_default().add(Digest::of(&batch.rows)?);
        Ok(Flow::Go)
    })?;
    Ok(digests)
}

/// All columns of a table, and those of a query that have a rule.
fn fields(extract: &Extract) -> Fields {
    let (key, is_table) = (extract.key(), matches!(extract.origin(), Origin::Table { .. }));
    let listed = extract.columns().iter().filter(|column| is_table || column.rule.is_some());
    let entries = listed.map(|column| {
        let NullRule { null_const, nulls, not_nulls, matching, .. } = column.rule.clone().unwrap_or_default();
        let declared = column.declared.as_ref();
        let entry = FieldEntry {
            key: if key.contains(&column) { "X" } else { "" }.to_owned(),
            kind: declared.map(|it| it.name.clone()),
            length: declared.and_then(|it| it.length),
            scale: declared.and_then(|it| it.scale),
            null_const,
            nulls,
            not_nulls,
            matching,
        };
        (column.name().to_owned(), entry)
    });
    Fields(entries.collect())
}
