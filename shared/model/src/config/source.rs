//! The settings of a source and of its entities.

use std::collections::BTreeMap;
use std::time::Duration;

use globset::{Glob, GlobMatcher};
use humantime_serde::Serde as Human;
use serde::{Deserialize, Serialize};

use super::{Section, access, location, nearest};
use crate::{Access, ColumnType, Location, Naming, Result, Schedule, lake_name};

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
    pub delete_deltas: bool,
    /// How long a consumed change file must be unchanged before it is deleted.
    pub delete_after: Duration,
    include: Option<Vec<GlobMatcher>>,
    exclude: Vec<GlobMatcher>,
    defaults: EntityConfig,
    entities: BTreeMap<String, EntityConfig>,
}

/// An entity's settings, with those of its source and of the whole file filled in.
#[derive(Clone, Debug, PartialEq)]
pub struct EntityConfig {
    /// When the functions sync it; `None` for as soon as there is input.
    pub schedule: Option<Schedule>,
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
            schedule: None,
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
    pub(super) fn read(name: String, mut section: Section, defaults: &EntityConfig, folder: &Location) -> Result<Self> {
        let kind = section.take("type")?;
        let (found_at, moved_from) =
            (location(&mut section, "location", folder)?, location(&mut section, "moved_from", folder)?);
        let access = access(&mut section)?;
        let delete_deltas: Option<bool> = section.take("delete_deltas")?;
        let delete_after = duration(&mut section, "delete_after", Duration::ZERO)?;
        let (include, exclude) = (globs(&mut section, "include")?, globs(&mut section, "exclude")?);
        let mut defaults = defaults.clone();
        defaults.read_for(kind, &mut section)?;
        let children = section.children("entities")?;
        section.finish()?;

        let kind = kind.ok_or_else(|| section.error("type", "missing; it is `bc2adls` or `sap-replication-flow`"))?;
        let location = found_at.ok_or_else(|| section.error("location", "missing; it is a folder or a URL"))?;
        let entity = |(name, section)| Ok((name, defaults.read_entity(kind, section)?));
        let entities: BTreeMap<_, _> = children.into_iter().map(entity).collect::<Result<_>>()?;
        if let Some(twin) = entities.keys().find(|&it| *it != lake_name(it) && entities.contains_key(&lake_name(it))) {
            let reason = format!("`{twin}` and `{}` are one entity; join their settings", lake_name(twin));
            return Err(section.error("entities", reason));
        }
        if delete_after.is_some() && delete_deltas.is_none() {
            return Err(section.error("delete_after", "has no effect without `delete_deltas = true`"));
        }
        let delete_after = delete_after.unwrap_or(match (kind, &location) {
            // It appends to files that it has already published.
            (SourceKind::Bc2adls, _) => DAY,
            // A file shows while it is still being copied in, which an object does not.
            (_, Location::Folder(_)) => HOUR,
            (_, Location::Bucket { .. }) => Duration::ZERO,
        });
        let (delete_deltas, exclude) = (delete_deltas.unwrap_or_default(), exclude.unwrap_or_default());
        Ok(Self {
            name,
            kind,
            location,
            access,
            moved_from,
            delete_deltas,
            delete_after,
            include,
            exclude,
            defaults,
            entities,
        })
    }

    pub fn is_called(&self, name: &str) -> bool {
        self.name == name || lake_name(&self.name) == name
    }

    /// Whether `include` and `exclude` let the entity through, in either spelling.
    pub fn includes(&self, entity: &str) -> bool {
        let any = |globs: &[GlobMatcher]| globs.iter().any(|glob| matches(glob, entity));
        self.include.as_deref().is_none_or(any) && !any(&self.exclude)
    }

    pub fn entity(&self, name: &str) -> &EntityConfig {
        self.entities.get(name).or_else(|| self.entities.get(&lake_name(name))).unwrap_or(&self.defaults)
    }

    /// A warning for each setting that applies to none of `entities`. It is no error, as the entity may yet come.
    pub fn unmatched(&self, entities: &[String]) -> Vec<String> {
        let hint = |name| nearest(name, entities).map(|it| format!("; the nearest one is `{it}`")).unwrap_or_default();
        let is_entity = |name: &str| entities.iter().any(|entity| entity == name || lake_name(entity) == name);
        let sections = self.entities.keys().filter(|name| !is_entity(name));
        let patterns = self.include.iter().flatten().filter(|glob| !entities.iter().any(|it| matches(glob, it)));
        let sections = sections.map(|name| ("the section for", name.as_str()));
        let settings = sections.chain(patterns.map(|glob| ("the `include` pattern", glob.glob().glob())));
        settings.map(|(setting, name)| format!("{setting} `{name}` matches no entity{}", hint(name))).collect()
    }
}

impl EntityConfig {
    /// Reads the settings that may stand at the top of the file, on a source and on an entity.
    pub(super) fn read_shared(&mut self, section: &mut Section) -> Result<()> {
        section.update("schedule", &mut self.schedule)?;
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

fn globs(section: &mut Section, key: &'static str) -> Result<Option<Vec<GlobMatcher>>> {
    Ok(section.take::<Vec<Glob>>(key)?.map(|globs| globs.iter().map(Glob::compile_matcher).collect()))
}

fn matches(glob: &GlobMatcher, entity: &str) -> bool {
    glob.is_match(entity) || glob.is_match(lake_name(entity))
}
