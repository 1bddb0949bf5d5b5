//! Each entity's status: a note of its last run, which spares a check the opening of its table.
//!
//! It may be lost, damaged or overwritten by an older one. All that follows is a run that finds nothing to do.

use chrono::{DateTime, TimeDelta, Utc};
use erplake_model::config::SourceConfig;
use erplake_model::{Error, Fingerprint, Result, lake_name};
use erplake_store::Store;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::select::table_names;
use crate::{Pipeline, Report};

const VERSION: u32 = 1;
const KEPT_ERRORS: usize = 20;
/// Unchanged input is looked at again after this long: for upkeep, and for whatever befell the table meanwhile.
const REVISIT: TimeDelta = TimeDelta::days(1);
/// A failure that only a person can mend is not worth repeating at every check.
const REVISIT_AFTER_FAILURE: TimeDelta = TimeDelta::hours(1);

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Status {
    entity: String,
    pub standing: Standing,
    rows: u64,
    errors: Vec<Error>,
    waiting: Option<String>,
}

/// What a check needs of a status.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Standing {
    /// The input and the settings that the last run has dealt with, for better or worse.
    seen: Option<Fingerprint>,
    revisit_at: Option<DateTime<Utc>>,
    /// The start of the last run that came to its end, though it may have refused files.
    pub ran_at: Option<DateTime<Utc>>,
    pub succeeded_at: Option<DateTime<Utc>>,
    pub is_failing: bool,
}

/// What a run knows beyond its report, also when it fails.
pub(crate) struct Trace {
    pub started_at: DateTime<Utc>,
    /// It began with the first of the pending files.
    pub is_from_start: bool,
    /// The input as first listed, less what the run has deleted.
    pub input: Option<Fingerprint>,
    pub next_deletion: Option<DateTime<Utc>>,
}

impl Standing {
    pub(crate) fn has_dealt_with(&self, fingerprint: Fingerprint, now: DateTime<Utc>) -> bool {
        self.seen == Some(fingerprint) && self.revisit_at.is_some_and(|time| now < time)
    }
}

impl Pipeline {
    pub(crate) fn statuses(&self, source: &SourceConfig) -> Store {
        self.lake.child(&format!("_erplake/status/{}", lake_name(&source.name)))
    }

    /// Of all the settings that can give an entity work without new input.
    pub(crate) fn settings_fingerprint(&self, source: &SourceConfig, entity: &str) -> Fingerprint {
        let place = (source.kind, &source.location, &source.access, &source.moved_from);
        let settings = (source.entity(entity), source.delete_deltas, source.delete_after, &self.config.glue_database);
        Fingerprint::of(format!("{place:?} {settings:?}"))
    }

    pub(crate) fn record(
        &self,
        source: &SourceConfig,
        entity: &str,
        trace: &Trace,
        outcome: Result<&Report, &Error>,
    ) -> Result<()> {
        let (store, path, now) = (self.statuses(source), status_path(entity), self.ambient.now());
        let old: Status = read_note(&store, &path)?.unwrap_or_default();
        let errors: Vec<_> = match outcome {
            Ok(report) => report.errors().cloned().collect(),
            Err(error) => vec![error.clone()],
        };
        // A run that is handed on has no one view of the input, so the next check sends another to confirm.
        let is_whole = trace.is_from_start && outcome.ok().is_none_or(|report| report.further.is_empty());
        let is_final = is_whole && !errors.iter().any(|error| error.is_passing());
        let has_ended = is_final && outcome.is_ok();
        let revisit_at = now + if errors.is_empty() { REVISIT } else { REVISIT_AFTER_FAILURE };
        let standing = Standing {
            seen: trace.input.filter(|_| is_final).map(|input| input + self.settings_fingerprint(source, entity)),
            revisit_at: Some(trace.next_deletion.map_or(revisit_at, |time| time.min(revisit_at))),
            ran_at: if has_ended { Some(trace.started_at) } else { old.standing.ran_at },
            succeeded_at: if has_ended && errors.is_empty() { Some(now) } else { old.standing.succeeded_at },
            is_failing: !errors.is_empty(),
        };
        let (rows, waiting) = outcome.map_or((old.rows, None), |report| (report.rows, report.waiting.clone()));
        let errors = errors.into_iter().take(KEPT_ERRORS).collect();
        let new = Status { entity: entity.to_owned(), standing, rows, errors, waiting };

        // An idle sync of many entities would otherwise spend its time on these writes.
        let is_known = new.standing.seen.is_some_and(|seen| old.standing.has_dealt_with(seen, now));
        if is_known && (&old.errors, old.rows, &old.waiting) == (&new.errors, new.rows, &new.waiting) {
            return Ok(());
        }
        write_note(&store, &path, &new)
    }
}

/// Unlike a table's name, it does not depend on which other entities there are.
pub(crate) fn status_path(entity: &str) -> String {
    let [_, unique] = table_names(entity);
    unique + ".json"
}

#[derive(Serialize, Deserialize)]
struct Note<T> {
    version: u32,
    #[serde(flatten)]
    content: T,
}

/// A note that is damaged, or of another version, counts as lost.
pub(crate) fn read_note<T: DeserializeOwned>(store: &Store, path: &str) -> Result<Option<T>> {
    let note = store.get(path)?.and_then(|bytes| serde_json::from_slice::<Note<T>>(&bytes).ok());
    Ok(note.filter(|note| note.version == VERSION).map(|note| note.content))
}

pub(crate) fn write_note(store: &Store, path: &str, content: &impl Serialize) -> Result<()> {
    store.put(path, serde_json::to_vec(&Note { version: VERSION, content }).map_err(Error::internal)?.into())
}
