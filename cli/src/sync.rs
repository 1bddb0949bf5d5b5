//! `erplake sync`: finds the selected entities, and works off their tasks side by side.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};

use erplake_model::config::Config;
use erplake_model::{ErrorKind, Result, side_by_side};
use erplake_pipeline::{Overrides, Pipeline, Task};

use crate::display::Display;
use crate::queue::drain;
use crate::summary::Summary;

/// Most entities only wait for storage. Those with work share the workers of the memory budget.
const TASKS_AT_ONCE: usize = 16;

/// Whether all the work succeeded.
pub(crate) fn sync(pipeline: &Pipeline, selection: &[String], overrides: Overrides) -> Result<bool> {
    let (display, mut summary, mut tasks) = (Display::new(), Summary::default(), Vec::new());
    // All sources are looked at first, so a wrong selection is found before anything is written.
    let sources = by_source(pipeline.config(), selection);
    let all = side_by_side(TASKS_AT_ONCE, &sources, |(source, entities)| pipeline.select(source, entities, overrides));
    for ((source, _), found) in sources.into_iter().zip(all) {
        match found {
            Ok(found) => {
                display.warn(&source, &found.warnings);
                tasks.extend(found.tasks);
            }
            Err(error) if error.kind() == ErrorKind::Config => return Err(error),
            Err(error) => {
                display.problem(Some(&source), &error);
                summary.fail(source);
            }
        }
    }

    let (threads, summary) = (TASKS_AT_ONCE.min(tasks.len()) + pipeline.config().connections(), Mutex::new(summary));
    let summary = || summary.lock().unwrap_or_else(PoisonError::into_inner);
    let consolidated = Mutex::new(BTreeSet::new());
    drain(threads, tasks, |task: Task| {
        let name = task.subject();
        // An entity's other chunks would mostly fail for the same reason.
        if summary().has_failed(&name) {
            return Vec::new();
        }
        // Each of the workers that finish together asks for it.
        if !task.step.needs_hana() && !consolidated.lock().unwrap_or_else(PoisonError::into_inner).insert(name.clone())
        {
            return Vec::new();
        }
        let bar = display.bar(name.clone());
        let outcome = pipeline.handle(&task, &|stage, done, total| bar.show(stage, done, total));
        drop(bar);
        match outcome {
            Ok(mut report) => {
                display.report(&name, &report);
                let further = std::mem::take(&mut report.further);
                if !task.step.needs_hana() {
                    summary().add(name, report);
                }
                return further;
            }
            Err(error) if summary().fail(name.clone()) => display.problem(Some(&name), &error),
            Err(_) => {}
        }
        Vec::new()
    });
    let summary = summary();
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
