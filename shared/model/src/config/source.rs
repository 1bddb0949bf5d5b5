//! The settings of a source and of its entities.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use globset::{Glob, GlobSet};
use humantime_serde::Serde as Human;
use serde::{Deserialize, Serialize};

use super::{Section, access, location};
use crate::{Access, ColumnType, Location, Naming, Result, lake_name};

const HOUR: Duration = Duration::from_hours(1);
const DAY: Duration = Duration::from_hours(24);
/// Keeps every sum of a time and a setting within the calendar.
const LONGEST: Duration = Duration::from_hours(24 * 366 * 100);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SourceKind {
    Bc2adls,
    SapReplicationFlow,
}

/// What becomes of a row that SAP has moved to its archive.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Archived {
    #[default]
    Keep,
    Delete,
}

#[derive(Clone, Debug)]
pub struct SourceConfig {
    pub name: String,
    pub kind: SourceKind,
    pub location: Location,
    pub access: Access,
    /// Where the same exports were before.
    pub moved_from: Option<Location>,
    /// How long a consumed change file must be unchanged before it is deleted; `None` keeps it.
    pub delete_after: Option<Duration>,
    include: Option<GlobSet>,
    exclude: GlobSet,
    defaults: EntityConfig,
    entities: BTreeMap<String, EntityConfig>,
}

/// An entity's settings, with those of its source and of the whole file filled in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EntityConfig {
    pub deletion_vectors: bool,
    pub names: Naming,
    /// How long replaced files stay for readers.
    pub retention: Duration,
    pub allow_shrink: bool,
    pub max_bad_rows: usize,
    pub unique_business_key: bool,
    pub archived: Archived,
    pub key: Option<Vec<String>>,
    pub types: BTreeMap<String, ColumnType>,
}

impl Default for EntityConfig {
    fn default() -> Self {
        Self {
            deletion_vectors: true,
            names: Naming::default(),
            retention: 7 * DAY,
            allow_shrink: false,
            max_bad_rows: 0,
            unique_business_key: false,
            archived: Archived::default(),
            key: None,
            types: BTreeMap::new(),
        }
    }
}

impl SourceConfig {
    pub(super) fn read(name: String, mut section: Section, defaults: &EntityConfig, folder: &Path) -> Result<Self> {
        let kind = section.take("type")?;
        let (found_at, moved_from) =
            (location(&mut section, "location", folder)?, location(&mut section, "moved_from", folder)?);
        let access = access(&mut section)?;
        let delete_deltas = section.take("delete_deltas")?.unwrap_or(false);
        let delete_after = duration(&mut section, "delete_after", Duration::ZERO)?;
        let (include, exclude) = (globs(&mut section, "include")?, globs(&mut section, "exclude")?);
        let mut defaults = defaults.clone();
        defaults.read_for(kind, &mut section)?;
        let children = section.children("entities")?;
        section.finish()?;

        let kind = kind.ok_or_else(|| section.error("type", "missing; it is `bc2adls` or `sap-replication-flow`"))?;
        let location = found_at.ok_or_else(|| section.error("location", "missing; it is a folder or a URL"))?;
        let entity = |(name, section)| Ok((name, defaults.read_entity(kind, section)?));
        let entities = children.into_iter().map(entity).collect::<Result<_>>()?;
        // Only bc2adls appends to files that it has already published.
        let quiet_period = delete_after.unwrap_or(if kind == SourceKind::Bc2adls { DAY } else { Duration::ZERO });
        let (delete_after, exclude) = (delete_deltas.then_some(quiet_period), exclude.unwrap_or_default());
        Ok(Self { name, kind, location, access, moved_from, delete_after, include, exclude, defaults, entities })
    }

    pub fn is_called(&self, name: &str) -> bool {
        self.name == name || lake_name(&self.name) == name
    }

    /// Whether `include` and `exclude` let the entity through, in either spelling.
    pub fn includes(&self, entity: &str) -> bool {
        let matches = |globs: &GlobSet| globs.is_match(entity) || globs.is_match(lake_name(entity));
        self.include.as_ref().is_none_or(matches) && !matches(&self.exclude)
    }

    pub fn entity(&self, name: &str) -> &EntityConfig {
        self.entities.get(name).or_else(|| self.entities.get(&lake_name(name))).unwrap_or(&self.defaults)
    }

    /// The names under `entities`, as they were typed.
    pub fn configured_entities(&self) -> impl Iterator<Item = &str> {
        self.entities.keys().map(String::as_str)
    }
}

impl EntityConfig {
    /// Reads the settings that may stand at the top of the file, on a source and on an entity.
    pub(super) fn read_shared(&mut self, section: &mut Section) -> Result<()> {
        section.update("deletion_vectors", &mut self.deletion_vectors)?;
        section.update("names", &mut self.names)?;
        section.update("allow_shrink", &mut self.allow_shrink)?;
        section.update("max_bad_rows", &mut self.max_bad_rows)?;
        self.retention = duration(section, "retention", HOUR)?.unwrap_or(self.retention);
        Ok(())
    }

    fn read_for(&mut self, kind: Option<SourceKind>, section: &mut Section) -> Result<()> {
        self.read_shared(section)?;
        if kind != Some(SourceKind::SapReplicationFlow) {
            section.update("unique_business_key", &mut self.unique_business_key)?;
        }
        if kind != Some(SourceKind::Bc2adls) {
            section.update("archived", &mut self.archived)?;
        }
        Ok(())
    }

    fn read_entity(&self, kind: SourceKind, mut section: Section) -> Result<Self> {
        let mut entity = self.clone();
        entity.read_for(Some(kind), &mut section)?;
        if kind == SourceKind::SapReplicationFlow {
            entity.key = section.take("key")?;
            section.update("types", &mut entity.types)?;
        }
        section.finish()?;
        if entity.key.as_ref().is_some_and(Vec::is_empty) {
            return Err(section.error("key", "must name at least one column"));
        }
        Ok(entity)
    }
}

fn duration(section: &mut Section, key: &'static str, least: Duration) -> Result<Option<Duration>> {
    match section.take::<Human<Duration>>(key)?.map(Human::into_inner) {
        Some(value) if !(least..=LONGEST).contains(&value) => {
            let least = humantime_serde::re::humantime::format_duration(least);
            Err(section.error(key, format!("must be between {least} and 100 years")))
        }
        value => Ok(value),
    }
}

fn globs(section: &mut Section, key: &'static str) -> Result<Option<GlobSet>> {
    let globs: Option<Vec<Glob>> = section.take(key)?;
    globs.map(GlobSet::new).transpose().map_err(|error| section.error(key, error))
}
