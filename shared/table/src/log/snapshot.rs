//! The table at its latest version: the newest checkpoint, and the commits after it.

use std::collections::BTreeMap;

use erplake_model::{Error, ErrorKind, Result};
use erplake_store::{Object, Store};
use rayon::prelude::*;

use super::actions::FileId;
use super::{Action, Add, FOLDER, LogFile, Metadata, Protocol, Remove, Txn, checkpoint, commit_path, damaged_json};

#[derive(Default)]
pub(crate) struct Snapshot {
    /// `None` if there is no table yet.
    pub(crate) version: Option<u64>,
    pub(crate) checkpoint: Option<u64>,
    pub(crate) protocol: Option<Protocol>,
    /// Since the checkpoint.
    pub(crate) protocol_changed: bool,
    pub(crate) metadata: Option<Metadata>,
    pub(crate) txns: BTreeMap<String, Txn>,
    pub(crate) adds: BTreeMap<FileId, Add>,
    pub(crate) removes: BTreeMap<FileId, Remove>,
}

impl Snapshot {
    /// The error is `Changed` if a file of the log is missing.
    pub(crate) fn load(store: &Store) -> Result<Self> {
        let hint = checkpoint::hinted_version(store)?;
        let mut listed = store.list_after(FOLDER, &hint.map_or(String::new(), |it| format!("{FOLDER}/{it:020}")))?;
        if hint.is_some() && Self::newest_checkpoint(&listed).is_none() {
            listed = store.list(FOLDER)?;
        }
        let newest = Self::newest_checkpoint(&listed);
        let checkpoint = newest.as_ref().map(|(version, _)| *version);
        let commits = listed.iter().filter_map(|object| LogFile::parse(&object.path));
        let latest = commits.filter(|(_, kind)| *kind == LogFile::Commit).map(|(version, _)| version).max();
        let versions = checkpoint.map_or(0, |version| version + 1)..latest.map_or(0, |version| version + 1);

        let (base, commits) = rayon::join(
            || newest.iter().flat_map(|(_, parts)| parts).map(|it| checkpoint::read(store, it)).collect::<Result<_>>(),
            || versions.into_par_iter().map(|it| read_commit(store, it)?.ok_or_else(|| gap(store, it))).collect(),
        );
        let (base, commits): (Vec<_>, Result<Vec<_>>) = (base?, commits);
        let mut snapshot = Self { version: latest.max(checkpoint), checkpoint, ..Self::default() };
        base.into_iter().chain(commits?).for_each(|actions| snapshot.apply(actions));
        Ok(snapshot)
    }

    /// Its version and its files, if all of them are there.
    pub(crate) fn newest_checkpoint(listed: &[Object]) -> Option<(u64, Vec<&str>)> {
        let mut found: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for object in listed {
            if let Some((version, LogFile::Checkpoint { parts })) = LogFile::parse(&object.path) {
                found.entry((version, parts)).or_default().push(object.path.as_str());
            }
        }
        found
            .into_iter()
            .rfind(|((_, parts), paths)| paths.len() == *parts)
            .map(|((version, _), paths)| (version, paths))
    }

    pub(crate) fn apply(&mut self, actions: Vec<Action>) {
        for action in actions {
            self.protocol_changed |= action.protocol.is_some() && self.protocol.is_some();
            self.protocol = action.protocol.or(self.protocol.take());
            self.metadata = action.meta_data.or(self.metadata.take());
            self.txns.extend(action.txn.map(|txn| (txn.app_id.clone(), txn)));
            if let Some(remove) = action.remove {
                self.adds.remove(&remove.id());
                self.removes.insert(remove.id(), remove);
            }
            if let Some(add) = action.add {
                self.removes.remove(&add.id());
                self.adds.insert(add.id(), add);
            }
        }
    }

    pub(crate) fn next_version(&self) -> u64 {
        self.version.map_or(0, |version| version + 1)
    }
}

/// `None` if there is no such commit, or no longer.
pub(crate) fn read_commit(store: &Store, version: u64) -> Result<Option<Vec<Action>>> {
    let path = commit_path(version);
    let actions = store.get(&path)?.map(|bytes| serde_json::Deserializer::from_slice(&bytes).into_iter().collect());
    actions.transpose().map_err(|error| damaged_json(error).in_file(store.describe(&path)))
}

fn gap(store: &Store, version: u64) -> Error {
    Error::new(ErrorKind::Changed, "the table's log lacks this commit").in_file(store.describe(&commit_path(version)))
}
