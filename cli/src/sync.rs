//! `erplake sync`: checks the selected sources, then consolidates their entities side by side.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};
use std::thread;

use erplake_model::config::Config;
use erplake_model::{ErrorKind, Result};
use erplake_pipeline::{Overrides, Pipeline};

use crate::display::Display;
use crate::summary::Summary;

/// Most entities only wait for storage. Those with work share the workers of the memory budget.
const TASKS_AT_ONCE: usize = 16;

/// Whether all the work succeeded.
pub(crate) fn sync(pipeline: &Pipeline, selection: &[String], overrides: Overrides) -> Result<bool> {
    let (display, mut summary, mut tasks) = (Display::new(), Summary::default(), Vec::new());
    // All sources are looked at first, so a wrong selection is found before anything is written.
    let select = |(source, entities): &(String, Vec<_>)| pipeline.select(source, entities, overrides);
    for ((source, _), found) in side_by_side(by_source(pipeline.config(), selection), select) {
        match found {
            Ok(found) => {
                display.warn(&source, &found.warnings);
                tasks.extend(found.tasks);
            }
            Err(error) if error.kind() == ErrorKind::Config => return Err(error),
            Err(error) => {
                display.problem(Some(&source), &error);
                summary.add(source, None);
            }
        }
    }
    let outcomes = side_by_side(tasks, |task| {
        let bar = display.bar(task.subject());
        let outcome = pipeline.handle(task, &|stage, done, total| bar.show(stage, done, total));
        drop(bar);
        match &outcome {
            Ok(report) => display.report(&task.subject(), report),
            Err(error) => display.problem(Some(&task.subject()), error),
        }
        outcome.ok()
    });
    outcomes.into_iter().for_each(|(task, report)| summary.add(task.subject(), report));
    summary.print();
    Ok(summary.succeeded())
}

/// Each selected source, with the entities that are named. None are for the whole source.
fn by_source(config: &Config, selection: &[String]) -> Vec<(String, Vec<String>)> {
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
    let named = |entities: Vec<_>| entities.into_iter().collect::<Option<_>>().unwrap_or_default();
    selected.into_iter().map(|(source, entities)| (source.to_owned(), named(entities))).collect()
}

fn side_by_side<T: Send, R: Send>(items: Vec<T>, work: impl Fn(&T) -> R + Sync) -> Vec<(T, R)> {
    let threads = TASKS_AT_ONCE.min(items.len());
    let (queue, outcomes) = (Mutex::new(items.into_iter()), Mutex::new(Vec::new()));
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    let drain = || {
        while let Some(item) = next() {
            let outcome = work(&item);
            outcomes.lock().unwrap_or_else(PoisonError::into_inner).push((item, outcome));
        }
    };
    thread::scope(|scope| {
        (1..threads).for_each(|_| drop(scope.spawn(drain)));
        drain();
    });
    outcomes.into_inner().unwrap_or_else(PoisonError::into_inner)
}
