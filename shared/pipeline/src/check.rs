//! The scheduled check: which entities have work, found in a few requests however many they are.
//!
//! An entity stays pending until its status says otherwise. So a task that was lost, or whose worker died, is queued
//! again by the next check, and nothing has to remember what was queued.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use chrono::{DateTime, Utc};
use erplake_model::config::SourceConfig;
use erplake_model::{Fingerprint, Result, lake_name};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::status::{Standing, Status, read_note, status_path, write_note};
use crate::{Found, Overrides, Pipeline};

#[derive(Debug)]
pub struct Check {
    pub found: Found,
    /// How long the entity that is furthest behind has had work, or has been failing.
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
        let old: Watch = read_note(&self.lake, &path)?.unwrap_or_default();
        let mut watch = self.refresh(source, &old, &found)?;

        found.tasks.retain(|task| {
            let Watched { standing, idle_at, .. } = &watch.entities[task.entity()];
            let schedule = &source.entity(task.entity()).schedule;
            schedule.as_ref().is_none_or(|schedule| schedule.is_due(standing.ran_at.max(*idle_at), now))
        });
        let has_work = self.which_have_work(source, &watch, &mut found, now)?;
        found.tasks.retain(|task| has_work[task.entity()]);

        for (entity, watched) in &mut watch.entities {
            if has_work.get(entity) == Some(&false) && source.entity(entity).schedule.is_some() {
                watched.idle_at = Some(now);
            }
            let is_behind = has_work.get(entity) == Some(&true) || watched.standing.is_failing;
            let since = watched.behind_since.filter(|&since| watched.standing.succeeded_at < Some(since));
            watched.behind_since = is_behind.then(|| since.unwrap_or(now));
        }
        if watch != old {
            let failure = write_note(&self.lake, &path, &watch).err();
            found.warnings.extend(failure.map(|error| format!("the check left no note: {}", error.summary())));
        }
        let since = watch.entities.values().filter_map(|watched| watched.behind_since).min();
        Ok(Check { found, staleness: (now - since.unwrap_or(now)).to_std().unwrap_or_default() })
    }

    /// The watch for today's entities, with those statuses read again that have changed.
    fn refresh(&self, source: &SourceConfig, old: &Watch, found: &Found) -> Result<Watch> {
        let store = self.statuses(source);
        let etags: HashMap<_, _> = store.list("")?.into_iter().map(|object| (object.path, object.etag)).collect();
        let refresh = |entity: &str| {
            let (mut watched, path) = (old.entities.get(entity).cloned().unwrap_or_default(), status_path(entity));
            if watched.etag.as_ref() != etags.get(&path) {
                watched.etag = etags.get(&path).cloned();
                watched.standing = read_note::<Status>(&store, &path)?.unwrap_or_default().standing;
            }
            Ok((entity.to_owned(), watched))
        };
        Ok(Watch { entities: found.tasks.par_iter().map(|task| refresh(task.entity())).collect::<Result<_>>()? })
    }

    fn which_have_work(
        &self,
        source: &SourceConfig,
        watch: &Watch,
        due: &mut Found,
        now: DateTime<Utc>,
    ) -> Result<HashMap<String, bool>> {
        let entities: Vec<_> = due.tasks.iter().map(|task| task.entity()).collect();
        let inputs: Vec<Fingerprint> = match self.source(source)?.fingerprints(&entities) {
            // The fault may lie in one entity's folder, so each gets its own try.
            Err(error) if !error.is_passing() => {
                due.warnings.push(format!("every entity is queued, since the listing failed: {}", error.summary()));
                Vec::new()
            }
            inputs => inputs?,
        };
        let has_work = |(index, &entity): (usize, &&str)| {
            let fingerprint = inputs.get(index).map(|&input| input + self.settings_fingerprint(source, entity));
            (entity.to_owned(), fingerprint.is_none_or(|it| !watch.entities[entity].standing.has_dealt_with(it, now)))
        };
        Ok(entities.iter().enumerate().map(has_work).collect())
    }
}
