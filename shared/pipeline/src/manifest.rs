//! Export manifests: a small file under `<lake>/staging/` which says that an entity's export is complete.

use erplake_model::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::{Overrides, Pipeline, Task};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Manifest {
    version: u32,
    source: String,
    entity: String,
}

impl Pipeline {
    /// The tasks that the object at `path` in the lake calls for, if it is an export manifest and still there.
    pub fn announced(&self, path: &str) -> Result<Vec<Task>> {
        let is_manifest = path.starts_with("staging/") && path.ends_with("/manifest.json");
        let Some(bytes) = is_manifest.then(|| self.lake.get(path)).transpose()?.flatten() else {
            return Ok(Vec::new());
        };
        let in_file = |error: Error| error.in_file(self.lake.describe(path));
        let manifest = serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes));
        let Some(Manifest { version: VERSION, source, entity }) = manifest.ok() else {
            let reason =
                format!("an export manifest is JSON in UTF-8, with `version` {VERSION}, `source` and `entity`");
            return Err(in_file(Error::config(reason)));
        };
        Ok(self.select(&source, &[entity], Overrides::default()).map_err(in_file)?.tasks)
    }
}
