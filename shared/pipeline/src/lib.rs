//! The tasks and their handlers: a task goes in, further tasks come out.
//!
//! A handler keeps nothing between tasks, and any task may be repeated or run beside its twin, so it does not matter
//! what queue carries them.

mod check;
mod consolidate;
mod owner;
mod task;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use erplake_model::config::{Config, SourceConfig};
use erplake_model::{Ambient, Error, Location, Result};
use erplake_sources::Source;
use erplake_store::Store;
pub use erplake_table::Counts;
use erplake_table::Workers;
pub use task::{Outcome, Progress, Report, Stage, Task};

/// What the handlers of one process share.
pub struct Pipeline {
    config: Config,
    ambient: Ambient,
    lake: Store,
    workers: Workers,
    /// Opened when first needed, so that one source's missing credentials hold up no other.
    sources: Mutex<BTreeMap<String, Arc<dyn Source>>>,
}

impl Pipeline {
    pub fn new(config: Config, ambient: Ambient) -> Result<Self> {
        if matches!(config.lake, Location::Bucket { .. }) {
            Workers::expect_remote_storage();
        }
        let (lake, workers) = (Store::open(&config.lake, &config.lake_access)?, Workers::within(config.memory));
        Ok(Self { config, ambient, lake, workers, sources: Mutex::default() })
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn handle(&self, task: &Task, progress: Progress) -> Result<Outcome> {
        match task {
            Task::CheckForDelta { source, entities } => self.check(source, entities),
            Task::Consolidate { source, entity, table, allow_shrink } => self
                .consolidate(self.source_config(source)?, entity, table, *allow_shrink, progress)
                .map(Outcome::Report),
        }
    }

    fn source_config(&self, name: &str) -> Result<&SourceConfig> {
        self.config.source(name).ok_or_else(|| {
            let known: Vec<_> = self.config.sources.iter().map(|source| source.name.as_str()).collect();
            Error::config(format!("there is no source `{name}`; the sources are {}", known.join(", ")))
        })
    }

    fn source(&self, config: &SourceConfig) -> Result<Arc<dyn Source>> {
        let mut sources = self.sources.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(source) = sources.get(&config.name) {
            return Ok(Arc::clone(source));
        }
        if let Location::Folder(folder) = &config.location
            && !folder.is_dir()
        {
            let error = Error::new(erplake_model::ErrorKind::Access, "there is no such folder");
            return Err(error.in_file(config.location.to_string()).advise("Check the source's `location`"));
        }
        let store = Store::open(&config.location, &config.access)?;
        let source = erplake_sources::open(config, store, self.ambient.clone())?.into();
        Ok(Arc::clone(sources.entry(config.name.clone()).or_insert(source)))
    }

    fn table_store(&self, source: &SourceConfig, table: &str) -> Store {
        self.lake.child(&format!("data/{}/{table}", erplake_model::lake_name(&source.name)))
    }
}
