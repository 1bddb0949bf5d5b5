//! Drives a source as a consolidation does, and keeps what a table would keep of its progress.

use std::collections::HashMap;
use std::fs::{self, File};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use arrow::util::display::{ArrayFormatter, FormatOptions};
use erplake_model::config::Config;
use erplake_model::{Access, Ambient, Changes, Location, Schema};
use erplake_sources::{Intake, Pace, Round, Settled, Source, Stored};
use erplake_store::Store;
use serde_json::value::RawValue;
use tempfile::TempDir;

pub(crate) const ENTITY: &str = "Item";
pub(crate) const DAY: u64 = 86_400;

pub(crate) struct Rig {
    folder: TempDir,
    config: Config,
    pub stored: Option<(Schema, Box<RawValue>)>,
    pub pace: Pace,
    pub round: Round,
    /// In seconds. Each write takes one.
    pub now: u64,
}

pub(crate) struct Synced {
    pub intake: Intake,
    pub changes: Vec<Changes>,
    pub rounds: usize,
    pub is_idle: bool,
}

impl Rig {
    pub(crate) fn new(kind: &str, settings: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let toml = format!("lake = \"lake\"\n[sources.erp]\ntype = \"{kind}\"\nlocation = \"in\"\n{settings}");
        let config = Config::parse(&toml, &Location::Folder(folder.path().into())).unwrap();
        let round = Round { deletes: config.sources[0].delete_deltas, ..Round::default() };
        Self { folder, config, stored: None, round, pace: Pace { unit_bytes: 32 << 20, workers: 2 }, now: 1000 * DAY }
    }

    /// An entity with the columns of [`bc_file`].
    pub(crate) fn bc(settings: &str) -> Self {
        let mut rig = Self::new("bc2adls", settings);
        rig.write("deltas.manifest.cdm.json", r#"{"entities": [{"entityName": "Item"}]}"#);
        rig.declare(&[("Name-1", "String")]);
        rig
    }

    pub(crate) fn declare(&mut self, fields: &[(&str, &str)]) {
        let system =
            [("timestamp-0", "Int64"), ("SystemCreatedAt-2000000001", "DateTime"), ("systemId-2000000000", "Guid")];
        let attribute = |(name, format): &(&str, &str)| serde_json::json!({"name": name, "dataFormat": format});
        let attributes: Vec<_> = fields.iter().chain(&system).map(attribute).collect();
        self.write("Item.cdm.json", serde_json::json!({"definitions": [{"hasAttributes": attributes}]}).to_string());
    }

    pub(crate) fn path(&self, name: &str) -> std::path::PathBuf {
        self.folder.path().join("in").join(name)
    }

    pub(crate) fn write(&mut self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        self.now += 1;
        File::options().write(true).open(path).unwrap().set_modified(self.time()).unwrap();
    }

    fn time(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(self.now)
    }

    pub(crate) fn source(&self) -> Box<dyn Source> {
        let (config, now) = (&self.config.sources[0], self.time());
        let ambient = Ambient { clock: Arc::new(move || now.into()), ..Ambient::system() };
        erplake_sources::open(config, Store::open(config.files().unwrap(), &Access::default()).unwrap(), ambient)
            .unwrap()
    }

    pub(crate) fn stored(&self) -> Option<Stored<'_>> {
        self.stored.as_ref().map(|(schema, cursor)| Stored { schema, cursor })
    }

    pub(crate) fn sync(&mut self) -> Synced {
        self.sync_with(|_| {})
    }

    /// `meanwhile` runs between planning and reading.
    pub(crate) fn sync_with(&mut self, meanwhile: impl FnOnce(&mut Self)) -> Synced {
        let source = self.source();
        let mut plan = source.plan(ENTITY, self.stored(), self.pace, &self.round).unwrap();
        meanwhile(self);
        let (mut read, mut rounds) = (HashMap::new(), 0);
        let (intake, parts) = loop {
            rounds += 1;
            plan = serde_json::from_str(&serde_json::to_string(&plan).unwrap()).unwrap();
            let parts = plan.parts.clone();
            for part in &parts {
                read.entry(part.clone()).or_insert_with(|| {
                    let mut changes = Vec::new();
                    let mut sink = |batch| {
                        changes.push(batch);
                        Ok(())
                    };
                    (source.read(&plan, part, &mut sink).unwrap(), changes)
                });
            }
            let receipts: Vec<_> = parts.iter().map(|part| read[part].0.clone()).collect();
            match source.settle(plan, &receipts).unwrap() {
                Settled::Again(next) => plan = next,
                Settled::Done(intake) => break (intake, parts),
            }
        };
        let changes = intake.accepted.iter().flat_map(|&index| read[&parts[index]].1.clone()).collect();
        let is_idle = parts.is_empty() && self.stored().is_some_and(|it| it.cursor.get() == intake.cursor.get());
        self.stored = intake.schema.clone().map(|schema| (schema, intake.cursor.clone()));
        if self.round.deletes {
            source.acknowledge(ENTITY, &intake.cursor, None).unwrap();
        }
        Synced { intake, changes, rounds, is_idle }
    }
}

impl Synced {
    /// Each change as its values in `columns`, joined by `|`. A delete starts with `-`.
    pub(crate) fn rows(&self, columns: &[&str]) -> Vec<String> {
        let options = FormatOptions::new().with_null("null");
        let mut rows = Vec::new();
        for Changes { rows: batch, deleted } in &self.changes {
            let formatter = |name: &&str| Some(ArrayFormatter::try_new(batch.column_by_name(name)?, &options).unwrap());
            let formatters: Vec<_> = columns.iter().map(formatter).collect();
            for row in 0..batch.num_rows() {
                let cells =
                    formatters.iter().map(|it| it.as_ref().map_or("null".into(), |it| it.value(row).to_string()));
                rows.push(format!(
                    "{}{}",
                    if deleted.value(row) { "-" } else { "" },
                    cells.collect::<Vec<_>>().join("|")
                ));
            }
        }
        rows
    }

    /// The one refusal, from the file's name on.
    pub(crate) fn refusal(&self) -> String {
        assert_eq!(self.intake.refused.len(), 1, "{:?}", self.intake.refused);
        self.intake.refused[0].summary().rsplit('/').next().unwrap().to_owned()
    }

    pub(crate) fn has_column(&self, name: &str) -> bool {
        self.intake.schema.as_ref().is_some_and(|schema| schema.column(name).is_some())
    }
}

pub(crate) const BC_SYSTEM_HEADER: &str = "timestamp-0,SystemCreatedAt-2000000001,systemId-2000000000\r\n";
pub(crate) const BC_SYSTEM_VALUES: &str = "1,2025-03-09T08:15:00.120Z,\"{A}\"\r\n";

/// A delta file with a row for each name. The name `bad` gives a bad row.
pub(crate) fn bc_file(names: &[&str]) -> String {
    let row = |name: &&str| format!("\"{name}\",{}{BC_SYSTEM_VALUES}", if *name == "bad" { "x" } else { "" });
    format!("Name-1,{BC_SYSTEM_HEADER}{}", names.iter().map(row).collect::<String>())
}
