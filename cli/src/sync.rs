//! `erplake sync`: checks the selected sources, then consolidates their entities side by side.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::thread;

use erplake_model::config::Config;
use erplake_model::{ErrorKind, Result};
use erplake_pipeline::{Outcome, Pipeline, Task};

use crate::display::Display;
use crate::summary::Summary;

/// Most entities only wait for storage. Those with work share the workers of the memory budget.
const TASKS_AT_ONCE: usize = 16;

/// Whether all the work succeeded.
pub(crate) fn sync(pipeline: &Pipeline, selection: &[String], allow_shrink: bool) -> Result<bool> {
    let (display, mut summary) = (Display::new(), Summary::default());
    let mut tasks = checks(pipeline.config(), selection);
    // All checks come first, so a wrong selection is found before anything is written.
    while !tasks.is_empty() {
        for (task, outcome) in handle_all(pipeline, std::mem::take(&mut tasks), &display) {
            match outcome {
                Ok(Outcome::Tasks(further, _)) => tasks.extend(further),
                Ok(Outcome::Report(report)) => summary.add(subject(&task), Some(report)),
                Err(error) if is_wrong_call(&task, &error) => return Err(error),
                Err(_) => summary.add(subject(&task), None),
            }
        }
        for task in &mut tasks {
            if let Task::Consolidate { allow_shrink: allowed, .. } = task {
                *allowed |= allow_shrink;
            }
        }
    }
    summary.print();
    Ok(summary.succeeded())
}

/// One check for each selected source.
fn checks(config: &Config, selection: &[String]) -> Vec<Task> {
    let everything = config.sources.iter().map(|source| source.name.clone()).collect::<Vec<_>>();
    // `None` stands for the whole source.
    let mut selected: BTreeMap<&str, Vec<Option<String>>> = BTreeMap::new();
    for name in if selection.is_empty() { &everything } else { selection } {
        let (source, entity) = match name.split_once('.') {
            Some((source, entity)) if config.source(name).is_none() => (source, Some(entity.to_owned())),
            _ => (name.as_str(), None),
        };
        selected.entry(config.source(source).map_or(source, |it| &it.name)).or_default().push(entity);
    }
    let check = |(source, entities): (&str, Vec<_>)| Task::CheckForDelta {
        source: source.to_owned(),
        entities: entities.into_iter().collect::<Option<_>>().unwrap_or_default(),
    };
    selected.into_iter().map(check).collect()
}

fn handle_all(pipeline: &Pipeline, tasks: Vec<Task>, display: &Display) -> Vec<(Task, Result<Outcome>)> {
    let threads = TASKS_AT_ONCE.min(tasks.len());
    let (queue, outcomes) = (Mutex::new(tasks.into_iter()), Mutex::new(Vec::new()));
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    let drain = || {
        while let Some(task) = next() {
            let (name, bar) = (subject(&task), display.bar(subject(&task)));
            let outcome = pipeline.handle(&task, &|stage, done, total| bar.show(stage, done, total));
            drop(bar);
            match &outcome {
                Ok(Outcome::Tasks(_, warnings)) => display.warn(&name, warnings),
                Ok(Outcome::Report(report)) => display.report(&name, report),
                Err(error) if !is_wrong_call(&task, error) => display.problem(Some(&name), error),
                _ => {}
            }
            outcomes.lock().unwrap_or_else(PoisonError::into_inner).push((task, outcome));
        }
    };
    thread::scope(|scope| {
        (1..threads).for_each(|_| drop(scope.spawn(drain)));
        drain();
    });
    outcomes.into_inner().unwrap_or_else(PoisonError::into_inner)
}

fn is_wrong_call(task: &Task, error: &erplake_model::Error) -> bool {
    matches!(task, Task::CheckForDelta { .. }) && error.kind() == ErrorKind::Config
}

fn subject(task: &Task) -> String {
    match task {
        Task::CheckForDelta { source, .. } => source.clone(),
        Task::Consolidate { source, entity, .. } => format!("{source}.{entity}"),
    }
}
