//! The handler of a [`Consolidation`]: as many rounds as there is time for, then the catalog and the status.

use chrono::TimeDelta;
use erplake_model::config::SourceConfig;
use erplake_model::{Error, ErrorKind, Result, lake_name};
use erplake_sources::Round;
use erplake_table::{Settings, Table};

use crate::round::Job;
use crate::select::table_names;
use crate::status::Trace;
use crate::{Consolidation, Pipeline, Progress, Report, Task};

impl Pipeline {
    pub(crate) fn consolidate(&self, task: &Consolidation, progress: Progress) -> Result<Report> {
        let source = self.source_config(&task.source)?;
        if !table_names(&task.entity).contains(&task.table) {
            return Err(Error::config("the task's `table` is not a name of its entity"));
        }
        if !source.includes(&task.entity) {
            return Ok(Report {
                warnings: vec!["the configuration now leaves it out".to_owned()],
                ..Report::default()
            });
        }
        let started_at = self.ambient.now();
        let mut trace = Trace { started_at, is_from_start: task.after.is_none(), input: None, next_deletion: None };
        let mut outcome = self.rounds(source, task, &mut trace, progress);
        let recorded = self.record(source, &task.entity, &trace, outcome.as_ref());
        if let Ok(report) = &mut outcome {
            report.unfinished.extend(recorded.err());
        }
        outcome
    }

    fn rounds(
        &self,
        source: &SourceConfig,
        task: &Consolidation,
        trace: &mut Trace,
        progress: Progress,
    ) -> Result<Report> {
        let config = source.entity(&task.entity);
        let allow_shrink = task.overrides.allow_shrink || config.allow_shrink;
        let settings =
            Settings { deletion_vectors: config.deletion_vectors, retention: config.retention, allow_shrink };
        let job = Job { source, task, settings, progress };
        let deletes = task.overrides.delete_deltas.unwrap_or(source.delete_deltas);
        let mut round = Round { after: task.after.clone(), deletes, ..Round::default() };
        if let Some(limits) = &self.limits {
            (round.bytes, round.most_bytes) = (limits.round_bytes, limits.most_bytes);
        }

        let (mut report, mut table, mut rest) = self.round(&job, &round, trace).map_err(needs_more_time)?;
        report.unfinished = report.unfinished.into_iter().map(needs_more_time).collect();
        let mut rounds = 1;
        while rest.is_some() && self.has_time_for((self.ambient.now() - trace.started_at) * 2 / rounds) {
            round.after.clone_from(&rest);
            // Whatever the failure is, the next invocation meets it with all of its time.
            let Ok((mut later, later_table, later_rest)) = self.round(&job, &round, trace) else { break };
            later.unfinished.retain(|error| error.kind() != ErrorKind::OutOfTime);
            report.absorb(later);
            (table, rest, rounds) = (later_table, later_rest, rounds + 1);
        }
        report.further.extend(rest.map(|mark| Task::Consolidate(Consolidation { after: Some(mark), ..task.clone() })));
        report.unfinished.extend(self.catalogue(source, &table).err());
        Ok(report)
    }

    fn has_time_for(&self, work: TimeDelta) -> bool {
        self.limits.as_ref().is_none_or(|limits| self.ambient.now() + work < limits.deadline)
    }

    fn catalogue(&self, source: &SourceConfig, table: &Table) -> Result<()> {
        let (Some(database), Some(schema)) = (&self.config.glue_database, table.schema()) else { return Ok(()) };
        erplake_outputs::register_in_glue(database, &lake_name(&source.name), &table.location(), schema)
    }
}

/// What does not fit into the first round of an invocation will not fit into the next one's.
fn needs_more_time(error: Error) -> Error {
    match error.kind() {
        ErrorKind::OutOfTime => Error::stopped("one commit takes longer than the function may run")
            .advise("Give the function more memory, lower ERPLAKE_ROUND_SIZE, or run `erplake sync` on a machine"),
        _ => error,
    }
}
