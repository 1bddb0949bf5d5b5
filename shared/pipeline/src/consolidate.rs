//! The handler of `Consolidate`: reads what is pending for one entity, and merges it into the table.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use erplake_model::config::SourceConfig;
use erplake_model::{ErrorKind, Result};
use erplake_sources::{Intake, Pace, Part, Plan, Receipt, Settled, Source, Stored};
use erplake_table::{Runs, Settings, Sorting, Update};

use crate::{Pipeline, Progress, Report, Stage};

/// A writer that is overtaken starts again, and mostly finds the work done.
const ATTEMPTS: usize = 5;

impl Pipeline {
    pub(crate) fn consolidate(
        &self,
        source: &SourceConfig,
        entity: &str,
        table: &str,
        allow_shrink: bool,
        progress: Progress,
    ) -> Result<Report> {
        let config = source.entity(entity);
        let allow_shrink = allow_shrink || config.allow_shrink;
        let settings =
            Settings { deletion_vectors: config.deletion_vectors, retention: config.retention, allow_shrink };
        let attempt = || self.attempt(source, entity, table, &settings, progress);
        for _ in 1..ATTEMPTS {
            match attempt() {
                Err(error) if error.kind() == ErrorKind::Changed => {}
                outcome => return outcome,
            }
        }
        attempt()
    }

    fn attempt(
        &self,
        config: &SourceConfig,
        entity: &str,
        table: &str,
        settings: &Settings,
        progress: Progress,
    ) -> Result<Report> {
        let source = self.source(config)?;
        let (mut table, owner) = self.open_table(config, entity, table)?;
        let stored = table.schema().zip(table.cursor()).map(|(schema, cursor)| Stored { schema, cursor });
        let pace = Pace { unit_bytes: self.workers.unit_bytes(), workers: self.workers.count() };
        let Some(plan) = source.plan(entity, stored, pace)? else {
            return Ok(Report { rows: table.rows(), ..Report::default() });
        };
        let (intake, runs) = self.read(&*source, plan, progress)?;
        let Intake { schema, scopes, unique, cursor, refused, set_aside, waiting, warnings, .. } = intake;
        let mut report = Report { refused, set_aside, waiting, warnings, ..Report::default() };

        if let Some(schema) = schema {
            let update = Update { owner, schema, runs, scopes, unique, cursor: cursor.clone() };
            let merging = |done, total| progress(Stage::Merging, done, total);
            report.counts = table.merge(update, settings, &self.workers, &merging)?;
            report.unfinished.extend(source.acknowledge(entity, &cursor).err());
            // Whoever has overtaken the upkeep does it.
            let upkeep = table.maintain(settings, &self.workers).err();
            report.unfinished.extend(upkeep.filter(|error| error.kind() != ErrorKind::Changed));
        }
        Ok(Report { rows: table.rows(), ..report })
    }

    /// Sorts the plan's parts into runs, until the source has settled which of them count.
    fn read(&self, source: &dyn Source, mut plan: Plan, progress: Progress) -> Result<(Intake, Runs)> {
        let mut read: HashMap<Part, (Receipt, Runs)> = HashMap::new();
        loop {
            let (schema, parts) = (plan.schema.clone(), plan.parts.clone());
            if let Some(schema) = &schema {
                let unread: Vec<_> = parts.iter().filter(|part| !read.contains_key(part)).collect();
                let (done, total) = (AtomicU64::new(0), unread.iter().map(|part| part.bytes()).sum());
                let sorting = Sorting::new(schema, &self.workers);
                read.extend(self.workers.map(&unread, |&part| {
                    progress(Stage::Reading, done.load(Relaxed), total);
                    let mut sorter = sorting.sorter();
                    let receipt = source.read(&plan, part, &mut |changes| sorter.push(changes))?;
                    let runs = sorter.finish()?;
                    progress(Stage::Reading, done.fetch_add(part.bytes(), Relaxed) + part.bytes(), total);
                    Ok((part.clone(), (receipt, runs)))
                })?);
            }
            let results: Vec<_> = parts.iter().filter_map(|part| read.get(part)).collect();
            match source.settle(plan, &results.iter().map(|(receipt, _)| receipt.clone()).collect::<Vec<_>>())? {
                Settled::Done(intake) => {
                    let runs = intake.accepted.iter().map(|&index| results[index].1.clone()).collect();
                    return Ok((intake, runs));
                }
                Settled::Again(next) => plan = next,
            }
            if plan.schema != schema {
                read.clear();
            }
        }
    }
}
