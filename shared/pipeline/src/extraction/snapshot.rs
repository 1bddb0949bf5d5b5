//! A full copy of a table or query. Workers write its data files, and one commit puts them in the place of all others.

use erplake_hana::{Chunk, Extract, Flow, Tallies};
use erplake_model::config::SourceConfig;
use erplake_model::{Error, ErrorKind, KeyRange, Result, Schema, Scope};
use erplake_sources::hana::{self, Cursor, Shaper};
use erplake_table::{Sorting, StagedFile, Update, Workers, ensure_distinct};
use serde::{Deserialize, Serialize};

use super::Session;
use super::run::{Product, Receipt, Run};
use crate::consolidate::needs_more_time;
use crate::owner::Opened;
use crate::round::until_not_overtaken;
use crate::{Pipeline, Progress, Report, Stage, Task};

/// Each worker reads the whole plan, and lists all receipts.
const MOST_CHUNKS: usize = 20_000;
const LARGEST_BATCH: usize = 4 << 20;

#[derive(Serialize, Deserialize)]
pub(super) struct Snapshot {
    /// The table's folder, and its cursor at the time of planning.
    table: String,
    base: Option<Cursor>,
    schema: Schema,
    extract: Extract,
    pub chunks: Vec<Chunk>,
}

impl Snapshot {
    fn number(&self) -> i64 {
        self.base.as_ref().map_or(0, |base| base.run + 1)
    }
}

impl Pipeline {
    pub(super) fn plan_snapshot(&self, source: &SourceConfig, task: &Task) -> Result<Snapshot> {
        let (settings, session) = (source.entity(&task.entity), self.session(source)?);
        let Opened { table, name, .. } = self.open_table(source, task)?;
        let extract = session.connected(|connection| connection.describe(&hana::selection(&task.entity, settings)))?;
        let schema = hana::schema(&extract, settings, table.schema())?;
        let chunks = session.connected(|connection| connection.plan(&extract, hana::size(settings)))?;
        if chunks.len() > MOST_CHUNKS {
            return Err(Error::stopped(format!("it has {} chunks, and a run may have {MOST_CHUNKS}", chunks.len()))
                .advise("Raise `chunk_size`, or put fewer columns in `group_by`"));
        }
        Ok(Snapshot { table: name, base: table.cursor().map(Cursor::parse).transpose()?, schema, extract, chunks })
    }

    /// Writes the chunk as data files, or as much of it as there is time for.
    pub(super) fn stage(
        &self,
        source: &SourceConfig,
        session: &Session,
        snapshot: &Snapshot,
        (index, chunk): (usize, &Chunk),
        progress: Progress,
    ) -> Result<Receipt> {
        let workers = Workers::one_of(self.connections_at_once(), self.config.memory);
        let table = self.table_store(source, &snapshot.table);
        let sorting = Sorting::new(&snapshot.schema, &workers).staged(table, self.ambient.clone());
        let (outcome, files) = session.connected(|connection| {
            let mut shaper = Shaper::new(&snapshot.extract, &snapshot.schema, snapshot.number(), index);
            let (mut sorter, batch_bytes) = (sorting.sorter(), LARGEST_BATCH.min(workers.unit_bytes() / 8));
            let outcome = connection.read(&snapshot.extract, chunk, batch_bytes, |batch| {
                sorter.push_rows(shaper.shape(&batch.rows)?)?;
                progress(Stage::Reading, shaper.rows(), chunk.rows.max(shaper.rows()));
                match (self.is_out_of_time(), snapshot.extract.key().is_empty()) {
                    (false, _) => Ok(Flow::Go),
                    (true, false) => Ok(Flow::Stop),
                    (true, true) => Err(Error::stopped(
                        "without a key it is read in one go, which takes longer than the function may run",
                    )
                    .advise("Set `key` or `group_by`, or run `erplake sync` on a machine")),
                }
            })?;
            Ok((outcome, sorter.finish()?.into_staged()?))
        })?;
        ensure_distinct(outcome.rows, files.iter().map(StagedFile::rows).sum())?;
        Ok(Receipt { product: Product::Staged { files, tallies: outcome.tallies }, rest: outcome.rest })
    }

    pub(super) fn commit_snapshot(
        &self,
        source: &SourceConfig,
        task: &Task,
        (run, snapshot): (&Run, &Snapshot),
        products: &[Product],
        progress: Progress,
    ) -> Result<Report> {
        let (mut all_files, mut all_tallies) = (Vec::new(), Tallies::default());
        for product in products {
            if let Product::Staged { files, tallies } = product {
                all_files.extend_from_slice(files);
                all_tallies.merge(tallies);
            }
        }
        all_tallies.check()?;
        let mut settings = self.table_settings(source, task);
        settings.allow_shrink |= run.allow_shrink;
        let cursor = Cursor::new(snapshot.number(), run.id);
        let outdated =
            || Error::new(ErrorKind::Changed, "the table has been moved or replaced since the run was planned");

        let commit = || {
            let Opened { mut table, owner, .. } = self.open_table(source, task)?;
            let (stored, mut report) = (table.cursor().map(Cursor::parse).transpose()?, Report::default());
            // A twin of this task may have been quicker.
            if stored.as_ref() != Some(&cursor) {
                let runs = table.staged_runs(all_files.clone())?.filter(|_| stored == snapshot.base);
                let update = Update {
                    owner,
                    schema: snapshot.schema.clone(),
                    runs: runs.ok_or_else(outdated)?,
                    scopes: vec![Scope::reload(KeyRange::default(), cursor.run)?],
                    unique: None,
                    rows: Some(all_files.iter().map(StagedFile::rows).sum()),
                    cursor: cursor.to_json()?,
                };
                let merging = |done, total| progress(Stage::Merging, done, total);
                report.counts = table.merge(update, &settings, &self.workers, &merging)?;
                report.bytes = all_files.iter().map(StagedFile::bytes).sum();
                // Only now: at any other time, vacuum might take an open run's files for abandoned ones.
                report.unfinished.extend(self.upkeep(&mut table, &settings));
            }
            report.unfinished.extend(self.catalogue(source, &table).err());
            Ok(Report { rows: table.rows(), ..report })
        };
        let report = until_not_overtaken(commit).map_err(needs_more_time)?;
        Ok(Report { replacements: all_tallies.notes(), warnings: snapshot.extract.warnings().to_vec(), ..report })
    }

    /// A function reads one chunk at a time.
    pub(super) fn connections_at_once(&self) -> usize {
        if self.limits.is_some() { 1 } else { self.config.connections() }
    }
}
