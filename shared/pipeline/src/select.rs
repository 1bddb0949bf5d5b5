//! From a source to tasks: for the entities that a caller names, or that new objects concern.

use std::collections::HashMap;

use erplake_model::config::SourceConfig;
use erplake_model::{Error, Result, lake_name, suffixed};

use crate::{Consolidation, Found, Overrides, Pipeline, Task};

impl Pipeline {
    /// A task for each entity that is named, in either spelling, or else for all, whether or not they have input.
    pub fn select(&self, source: &str, wanted: &[String], overrides: Overrides) -> Result<Found> {
        let config = self.source_config(source)?;
        let source = self.source(config)?;
        let entities = source.entities()?;
        let is_called = |entity: &String, name: &String| *name == *entity || table_names(entity).contains(name);
        for name in wanted {
            let problem = match entities.iter().find(|entity| is_called(entity, name)) {
                None => "has no entity",
                Some(entity) if !config.includes(entity) => "leaves out, by `include` or `exclude`, the entity",
                Some(_) => continue,
            };
            return Err(Error::config(format!("the source `{}` {problem} `{name}`", config.name)));
        }
        let mut tasks = consolidations(config, &entities, overrides);
        tasks.retain(|task| wanted.is_empty() || wanted.iter().any(|name| is_called(&task.entity, name)));

        let mut warnings = config.unmatched(&entities);
        warnings.extend(source.strays());
        if entities.is_empty() {
            warnings.push(format!("there are no entities at {}", config.location));
        }
        Ok(Found { tasks: tasks.into_iter().map(Task::Consolidate).collect(), warnings })
    }

    /// A task for each entity that has one of the objects at `paths`, unless it keeps to a schedule.
    pub fn concerned(&self, config: &SourceConfig, paths: &[&str]) -> Result<Vec<Task>> {
        let source = self.source(config)?;
        let mut tasks = consolidations(config, &source.entities()?, Overrides::default());
        tasks.retain(|task| config.entity(&task.entity).schedule.is_none());
        let entities: Vec<_> = tasks.iter().map(|task| task.entity.as_str()).collect();
        let concerned = source.concerned(&entities, paths)?;
        Ok(concerned.into_iter().map(|index| Task::Consolidate(tasks[index].clone())).collect())
    }
}

/// The name of an entity's table, and the one that it gets if that is taken.
pub(crate) fn table_names(entity: &str) -> [String; 2] {
    [lake_name(entity), suffixed(&lake_name(entity), entity)]
}

/// Of entities whose names collide, the first gets the plain name, whichever are included.
fn consolidations(config: &SourceConfig, entities: &[String], overrides: Overrides) -> Vec<Consolidation> {
    let mut first = HashMap::new();
    let task = |entity: &String| {
        let [plain, fallback] = table_names(entity);
        let table = if *first.entry(plain.clone()).or_insert(entity.clone()) == *entity { plain } else { fallback };
        Consolidation { source: config.name.clone(), entity: entity.clone(), table, overrides, after: None }
    };
    entities.iter().map(task).filter(|task| config.includes(&task.entity)).collect()
}
