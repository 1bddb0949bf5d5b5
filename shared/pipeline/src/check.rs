//! The scheduled check: which entities have work, found in a few requests however many they are.
//!
//! An entity stays pending until its status says otherwise. So a task that was lost, or whose worker died, is queued
//! again by the next check, and nothing has to remember what was queued.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use chrono::{DateTime, Utc};
use erplake_model::config::SourceConfig;
use erplake_model::{Result, lake_name};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::status::{Standing, status_path};
use crate::{Found, Overrides, Pipeline, Step, Task, note};

#[derive(Debug)]
pub struct Check {
    pub found: Found,
    /// How long the entity that is furthest behind has had work, or has been failing or waiting.
    pub staleness: Duration,
}

/// What the checks of one source remember. Like a status, it may be lost.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Watch {
    entities: BTreeMap<String, Watched>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Watched {
    /// Of the status that `standing` was copied from. One listing shows which of the copies are still good.
    etag: Option<String>,
    standing: Standing,
    /// When it was last due by its schedule, and had no work.
    idle_at: Option<DateTime<Utc>>,
    behind_since: Option<DateTime<Utc>>,
}

impl Pipeline {
    pub fn check(&self, source: &SourceConfig) -> Result<Check> {
        let now = self.ambient.now();
        let mut found = self.select(&source.name, &[], Overrides::default())?;
        let path = format!("_erplake/checks/{}.json", lake_name(&source.name));
        let old: Watch = note::read(&self.lake, &path)?.unwrap_or_default();
        let mut watch = self.refresh(source, &old, &found)?;

        let pending = if source.kind.is_pulled() {
            let standings: Vec<_> = watch.entities.iter().map(|(entity, it)| (&**entity, &it.standing)).collect();
            self.pending_pulls(source, &standings, now)?
        } else {
            self.pending_files(source, &mut watch, now)?
        };
        let needed = |task: &Task| Some(task.then(pending.get(&task.entity)?.clone()?));
        found.tasks = found.tasks.iter().filter_map(needed).collect();

        for (entity, watched) in &mut watch.entities {
            let is_behind = pending.contains_key(entity) || watched.standing.is_failing || watched.standing.is_waiting;
            let since = watched.behind_since.filter(|&since| watched.standing.succeeded_at < Some(since));
            watched.behind_since = is_behind.then(|| since.unwrap_or(now));
        }
        if watch != old {
            let failure = note::write(&self.lake, &path, &watch).err();
            found.warnings.extend(failure.map(|error| format!("the check left no note: {}", error.summary())));
        }
        let since = watch.entities.values().filter_map(|watched| watched.behind_since).min();
        Ok(Check { found, staleness: (now - since.unwrap_or(now)).to_std().unwrap_or_default() })
    }

    /// The watch for today's entities, with those statuses read again that have changed.
    fn refresh(&self, source: &SourceConfig, old: &Watch, found: &Found) -> Result<Watch> {
        let etags: HashMap<_, _> =
            self.statuses(source).list("")?.into_iter().map(|object| (object.path, object.etag)).collect();
        let refresh = |entity: &str| {
            let (mut watched, path) = (old.entities.get(entity).cloned().unwrap_or_default(), status_path(entity));
            if watched.etag.as_ref() != etags.get(&path) {
                watched.etag = etags.get(&path).cloned();
                watched.standing = self.standing(source, entity)?;
            }
            Ok((entity.to_owned(), watched))
        };
        Ok(Watch { entities: found.tasks.par_iter().map(|task| refresh(&task.entity)).collect::<Result<_>>()? })
    }

    /// The entities that are due, and whose files or settings are not those of their last run.
    fn pending_files(
        &self,
        source: &SourceConfig,
        watch: &mut Watch,
        now: DateTime<Utc>,
    ) -> Result<HashMap<String, Option<Step>>> {
        let all = watch.entities.iter_mut().map(|(entity, watched)| (entity.as_str(), watched));
        let is_due = |(entity, it): &(&str, &mut Watched)| {
            it.standing.is_due_for_a_retry(now) || source.entity(entity).is_due(it.standing.ran_at.max(it.idle_at), now)
        };
        let (entities, watched): (Vec<_>, Vec<_>) = all.filter(is_due).unzip();
        let (inputs, mut pending) = (self.source(source)?.fingerprints(&entities)?, HashMap::new());
        for ((entity, watched), input) in entities.into_iter().zip(watched).zip(inputs) {
            let fingerprint = input.map(|input| input + self.settings_fingerprint(source, entity));
            if fingerprint.is_none_or(|fingerprint| !watched.standing.has_dealt_with(fingerprint, now)) {
                pending.insert(entity.to_owned(), Some(Step::CONSOLIDATE));
            } else if source.entity(entity).has_schedule() {
                watched.idle_at = Some(now);
            }
        }
        Ok(pending)
    }
}
