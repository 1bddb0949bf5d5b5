//! Follows a flow's first load: whether it is complete, and whether it is that of a restarted flow.

use std::collections::HashSet;

use erplake_model::{Error, Result};
use erplake_store::Object;

use crate::files::{Ledger, Load, Sighting, Survey};

/// An entity's folder, as listed.
#[derive(Default)]
pub(super) struct Listing {
    /// The path of `initial/`, with its slash, and whether anything is in it.
    pub initial: String,
    pub has_initial: bool,
    /// `initial/_SUCCESS`
    pub marker: Option<Object>,
    /// Of the first load and the deltas alike.
    pub parts: Vec<Object>,
    pub metadata: Vec<Object>,
    /// The paths of the visible files that are none of these.
    pub others: Vec<String>,
}

/// What a new marker means. Alone it is no restart: a copy of the folder has one too.
enum Meaning {
    SameLoad,
    Restart,
    /// The load has no parts, and nothing else tells.
    Unclear,
    /// The old load is all there, and this new part beside it.
    Mixed(String),
}

/// Gives the parts that may be read now.
pub(super) fn follow(listing: &Listing, survey: &mut Survey) -> Result<Vec<(Object, Sighting)>> {
    let mut parts = survey.see(listing.parts.clone())?;
    let (ledger, waiting) = (&mut survey.findings.ledger, &mut survey.findings.waiting);
    let Some(marker) = &listing.marker else {
        let is_reloading = ledger.epoch > 0 && ledger.load.is_none();
        if listing.has_initial || is_reloading {
            *waiting = Some(format!("the first load is not complete: {}_SUCCESS is missing", listing.initial));
            return Ok(Vec::new());
        }
        return Ok(provisionally(ledger, parts));
    };

    // An empty file has the same ETag every time in some stores.
    let id = format!("{} {}", marker.etag, marker.modified.to_rfc3339());
    if ledger.load.as_ref() != Some(&id) {
        if parts.iter().any(|(_, sighting)| *sighting == Sighting::Unknown) {
            return Ok(Vec::new());
        }
        let follows_deltas_alone = ledger.epoch == 0 && ledger.files.values().any(|entry| entry.consumed.is_some());
        let may_restart = ledger.load.is_some() || follows_deltas_alone && !ledger.deletes_files;
        match may_restart.then(|| meaning(ledger, &listing.initial, &parts)) {
            Some(Meaning::Restart) => restart(ledger, &listing.initial, &mut parts),
            Some(Meaning::Mixed(new_part)) => return Err(mixed_loads(&new_part)),
            // The parts of a new load may yet follow their marker.
            Some(Meaning::Unclear) if ledger.load.is_some() => {
                survey.findings.warnings.push(format!(
                    "{} is new, but the load has no parts, so the table keeps its rows. If the flow was restarted, \
                     move the table's folder away; if not, remove {}",
                    marker.path, listing.initial
                ));
                return Ok(provisionally(ledger, parts));
            }
            _ => {}
        }
        match &mut ledger.load {
            Some(same_load) => *same_load = id,
            None => {
                survey.findings.load =
                    Some(Load { id, folder: listing.initial.clone(), is_snapshot: true, is_incomplete: false })
            }
        }
    }
    ledger.files.values_mut().for_each(|entry| entry.provisional = false);
    Ok(parts)
}

/// Notes that the new deltas come while no first load is in sight.
fn provisionally(ledger: &mut Ledger, parts: Vec<(Object, Sighting)>) -> Vec<(Object, Sighting)> {
    for (object, _) in parts.iter().filter(|(_, sighting)| matches!(sighting, Sighting::Unread | Sighting::Replaced)) {
        ledger.files.entry(object.path.clone()).or_default().provisional = true;
    }
    parts
}

fn meaning(ledger: &Ledger, initial: &str, parts: &[(Object, Sighting)]) -> Meaning {
    let is_old = |sighting: &Sighting| matches!(sighting, Sighting::Consumed | Sighting::Grown);
    let load = || parts.iter().filter(|(object, _)| object.path.starts_with(initial));
    let on_record = || ledger.files.iter().filter(|(_, entry)| entry.consumed.is_some() && !entry.provisional);
    let Some((new_part, _)) = load().find(|(_, sighting)| !is_old(sighting)) else {
        // An empty load would empty the table, so it takes old deltas that only a restart can have removed.
        return if parts.iter().any(|(object, sighting)| is_old(sighting) && !is_provisional(ledger, object)) {
            Meaning::SameLoad
        } else if !ledger.deletes_files && on_record().any(|(path, _)| !path.starts_with(initial)) {
            Meaning::Restart
        } else {
            Meaning::Unclear
        };
    };
    let survivors = load().filter(|(_, sighting)| is_old(sighting)).count();
    let some_are_missing = on_record().filter(|(path, _)| path.starts_with(initial)).count() > survivors
        || load().any(|(_, sighting)| *sighting == Sighting::Replaced);
    if survivors == 0 || some_are_missing { Meaning::Restart } else { Meaning::Mixed(new_part.path.clone()) }
}

fn mixed_loads(new_part: &str) -> Error {
    Error::stopped(format!("_SUCCESS is new, and the old load's parts lie beside new ones, such as {new_part}")).advise(
        "If the flow was restarted, remove the old parts from initial/ and delta/. \
         If the new parts belong to the old load, move them away for one sync",
    )
}

fn is_provisional(ledger: &Ledger, object: &Object) -> bool {
    ledger.files.get(&object.path).is_some_and(|entry| entry.provisional)
}

/// Opens an epoch, into which the whole load is read, and the deltas that came ahead of it.
fn restart(ledger: &mut Ledger, initial: &str, parts: &mut [(Object, Sighting)]) {
    ledger.epoch += 1;
    ledger.load = None;
    let listed: HashSet<_> = parts.iter().map(|(object, _)| &object.path).collect();
    ledger.files.retain(|path, entry| listed.contains(path) || !(path.starts_with(initial) || entry.provisional));
    for (object, sighting) in parts {
        if object.path.starts_with(initial) || is_provisional(ledger, object) {
            ledger.files.entry(object.path.clone()).or_default().consumed = None;
            *sighting = Sighting::Unread;
        }
    }
}
