//! `erplake.toml`, parsed once.

mod section;
mod source;
#[cfg(test)]
mod tests;

use std::path::Path;

use bytesize::ByteSize;
use section::Section;
pub use source::{Archived, EntityConfig, SourceConfig, SourceKind};

use crate::{Access, Location, Result, lake_name};

const DEFAULT_MEMORY: ByteSize = ByteSize::gib(1);
const LEAST_MEMORY: ByteSize = ByteSize::mib(128);

#[derive(Clone, Debug)]
pub struct Config {
    pub lake: Location,
    pub lake_access: Access,
    /// The bytes of memory that a process plans for.
    pub memory: u64,
    pub sources: Vec<SourceConfig>,
}

impl Config {
    /// `folder` is the absolute path at which relative ones start.
    pub fn parse(text: &str, folder: &Path) -> Result<Self> {
        let mut root = Section::root(text)?;
        let lake = location(&mut root, "lake", folder)?;
        let lake_access = access(&mut root)?;
        let memory = root.take("memory")?.unwrap_or(DEFAULT_MEMORY);
        let mut defaults = EntityConfig::default();
        defaults.read_shared(&mut root)?;
        let sections = root.children("sources")?;
        root.finish()?;

        let lake = lake.ok_or_else(|| root.error("lake", "missing; it names the folder or URL for the tables"))?;
        if memory < LEAST_MEMORY {
            return Err(root.error("memory", format!("must be at least \"{LEAST_MEMORY}\"")));
        }
        if sections.is_empty() {
            return Err(root.error("sources", "missing; add a [sources.NAME] table"));
        }
        let mut sources: Vec<SourceConfig> = Vec::new();
        for (name, section) in sections {
            let taken = lake_name(&name) == "joins" || sources.iter().any(|other| other.is_called(&lake_name(&name)));
            if taken {
                let reason = format!("the folder data/{} is taken; rename the source", lake_name(&name));
                return Err(root.error(&format!("sources.{name}"), reason));
            }
            sources.push(SourceConfig::read(name, section, &defaults, folder)?);
        }
        Ok(Self { lake, lake_access, memory: memory.as_u64(), sources })
    }

    pub fn source(&self, name: &str) -> Option<&SourceConfig> {
        self.sources.iter().find(|source| source.is_called(name))
    }
}

fn location(section: &mut Section, key: &'static str, folder: &Path) -> Result<Option<Location>> {
    let text: Option<String> = section.take(key)?;
    text.map(|text| Location::parse(&text, folder)).transpose().map_err(|error| section.error(key, error.summary()))
}

fn access(section: &mut Section) -> Result<Access> {
    Ok(Access { account: section.take("account")?, secret: section.take("secret")? })
}

/// The known name that a misspelt one most likely stands for.
pub fn nearest<'a>(name: &str, known: &'a [impl AsRef<str>]) -> Option<&'a str> {
    let likeness = |known: &str| strsim::normalized_damerau_levenshtein(&lake_name(known), &lake_name(name));
    known.iter().map(AsRef::as_ref).max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}
