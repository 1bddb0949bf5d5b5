//! The scheduled check of all sources.

use std::thread;

use erplake_model::config::SourceConfig;
use erplake_model::{Error, Result};
use erplake_pipeline::{Check, Pipeline, Task};
use serde_json::{Value, json};

use crate::Invocation;
use crate::runtime::survive;

impl Invocation {
    /// Queues the entities that have work. A source that fails or hangs holds up no other, but fails the invocation.
    pub fn check_for_delta(&self) -> Result<Value> {
        let (pipeline, span) = (self.pipeline()?, &tracing::Span::current());
        let checks: Vec<_> = thread::scope(|scope| {
            let start = |source| scope.spawn(move || span.in_scope(|| self.check(pipeline, source)));
            let threads: Vec<_> = pipeline.config().sources.iter().map(start).collect();
            threads
                .into_iter()
                .map(|thread| thread.join().unwrap_or_else(|_| Err(Error::internal("a check crashed"))))
                .collect()
        });
        let checks = checks.into_iter().collect::<Result<Vec<_>>>()?;
        self.metrics.staleness(checks.iter().map(|check| check.staleness).max().unwrap_or_default());
        Ok(queued(checks.iter().flat_map(|check| &check.found.tasks)))
    }

    fn check(&self, pipeline: &Pipeline, source: &SourceConfig) -> Result<Check> {
        let _span = tracing::info_span!("check", source = source.name).entered();
        let outcome = survive(|| pipeline.check(source)).and_then(|check| {
            check.found.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
            self.queue()?.send(&check.found.tasks)?;
            tracing::info!(queued = check.found.tasks.len(), staleness_seconds = check.staleness.as_secs(), "checked");
            Ok(check)
        });
        outcome.inspect_err(|error| self.complain(Some(&source.name), error))
    }
}

pub(crate) fn queued<'a>(tasks: impl IntoIterator<Item = &'a Task>) -> Value {
    json!({ "queued": tasks.into_iter().map(Task::subject).collect::<Vec<_>>() })
}
