//! Follows a flow's first load: whether it is complete, and whether it is that of a restarted flow.

use std::collections::HashSet;

use erplake_model::Result;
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
}

/// Gives the parts that may be read now. `deletes_deltas` says that consumed deltas do not stay to be read again.
pub(super) fn follow(listing: &Listing, deletes_deltas: bool, survey: &mut Survey) -> Result<Vec<(Object, Sighting)>> {
    let mut parts = survey.see(listing.parts.clone())?;
    let (ledger, waiting) = (&mut survey.findings.ledger, &mut survey.findings.waiting);
    let Some(marker) = &listing.marker else {
        let is_reloading = ledger.epoch > 0 && ledger.load.is_none();
        if listing.has_initial || is_reloading {
            *waiting = Some(format!("the first load is not complete: {}_SUCCESS is missing", listing.initial));
            return Ok(Vec::new());
        }
        for (object, _) in
            parts.iter().filter(|(_, sighting)| matches!(sighting, Sighting::Unread | Sighting::Replaced))
        {
            ledger.files.entry(object.path.clone()).or_default().provisional = true;
        }
        return Ok(parts);
    };

    // An empty file has the same ETag every time in some stores.
    let id = format!("{} {}", marker.etag, marker.modified.to_rfc3339());
    if ledger.load.as_ref() != Some(&id) {
        if parts.iter().any(|(_, sighting)| *sighting == Sighting::Unknown) {
            return Ok(Vec::new());
        }
        let follows_deltas_alone = ledger.epoch == 0 && ledger.files.values().any(|entry| entry.consumed.is_some());
        let may_restart = ledger.load.is_some() || follows_deltas_alone && !deletes_deltas;
        if may_restart && has_restarted(ledger, &listing.initial, &parts) {
            restart(ledger, &listing.initial, &mut parts);
        }
        match &mut ledger.load {
            Some(same_load) => *same_load = id,
            None => {
                survey.findings.load =
                    Some(Load { id, folder: listing.initial.clone(), is_snapshot: true, has_failed: false })
            }
        }
    }
    ledger.files.values_mut().for_each(|entry| entry.provisional = false);
    Ok(parts)
}

/// A new marker alone is no restart: a copy of the folder has one too. The parts must be others as well.
fn has_restarted(ledger: &Ledger, initial: &str, parts: &[(Object, Sighting)]) -> bool {
    let count = |is_load: bool, kinds: &[Sighting]| {
        parts
            .iter()
            .filter(|(it, sighting)| it.path.starts_with(initial) == is_load && kinds.contains(sighting))
            .count()
    };
    let survivors = count(true, &[Sighting::Consumed, Sighting::Grown]);
    let on_record = ledger.files.iter().filter(|(path, it)| path.starts_with(initial) && it.consumed.is_some()).count();
    let some_are_missing = on_record > survivors || count(true, &[Sighting::Replaced]) > 0;
    match count(true, &[Sighting::Unread, Sighting::Replaced]) {
        // An empty load would empty the table, so the old deltas must be gone too.
        0 => {
            survivors == 0
                && !parts.iter().any(|(it, sighting)| *sighting == Sighting::Consumed && !is_provisional(ledger, it))
        }
        _ => survivors == 0 || some_are_missing,
    }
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
