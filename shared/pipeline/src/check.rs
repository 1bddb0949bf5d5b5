//! The handler of `CheckForDelta`: from a source to a task for each of its entities.

use std::collections::HashMap;

use erplake_model::{Error, Result, lake_name, suffixed};

use crate::{Outcome, Pipeline, Task};

impl Pipeline {
    pub(crate) fn check(&self, source: &str, wanted: &[String]) -> Result<Outcome> {
        let config = self.source_config(source)?;
        let source = self.source(config)?;
        let entities = source.entities()?;
        let is_called = |entity: &String, name: &String| {
            [entity, &lake_name(entity), &suffixed(&lake_name(entity), entity)].contains(&name)
        };
        for name in wanted {
            let problem = match entities.iter().find(|entity| is_called(entity, name)) {
                None => "has no entity",
                Some(entity) if !config.includes(entity) => "leaves out, by `include` or `exclude`, the entity",
                Some(_) => continue,
            };
            return Err(Error::config(format!("the source `{}` {problem} `{name}`", config.name)));
        }

        // Of entities whose names collide, the first gets the plain name, whichever are selected.
        let mut first = HashMap::new();
        let mut tasks = Vec::new();
        for entity in &entities {
            let name = lake_name(entity);
            let table =
                if *first.entry(name.clone()).or_insert(entity) == entity { name } else { suffixed(&name, entity) };
            if config.includes(entity) && (wanted.is_empty() || wanted.iter().any(|name| is_called(entity, name))) {
                let (source, entity) = (config.name.clone(), entity.clone());
                tasks.push(Task::Consolidate { source, entity, table, allow_shrink: false });
            }
        }

        let mut warnings = config.unmatched(&entities);
        warnings.extend(source.strays());
        if entities.is_empty() {
            warnings.push(format!("there are no entities at {}", config.location));
        }
        Ok(Outcome::Tasks(tasks, warnings))
    }
}
