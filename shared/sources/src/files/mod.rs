//! What all sources of files share. An [`Exporter`] adds where its files lie and what their columns mean.

mod cut;
mod input;
mod ledger;
mod plan;
mod read;
mod settle;
mod survey;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use erplake_model::config::{EntityConfig, SourceConfig};
use erplake_model::{Ambient, Changes, Result, Schema};
use erplake_store::{Object, Store};
pub(crate) use input::{Input, Layout, Slot, Target};
pub(crate) use ledger::{Ledger, Sighting};
pub(crate) use plan::Draft;
pub use plan::{Part, Plan};
pub use read::Receipt;
use serde_json::value::RawValue;
pub(crate) use survey::{Load, Survey};

use crate::formats::Rows;
use crate::{Pace, Settled, Source, Stored};

pub(crate) trait Exporter: Send + Sync {
    fn entities(&self) -> Result<Vec<String>>;

    /// Shows the entity's files to `survey` and opens those that may be read now.
    fn survey(
        &self,
        entity: &str,
        settings: &EntityConfig,
        stored: Option<&Schema>,
        survey: &mut Survey,
    ) -> Result<Draft>;

    /// Tells what a batch's rows mean. It may add faults.
    fn judge(&self, settings: &EntityConfig, input: &Input, rows: &mut Rows) -> Result<Verdict>;

    /// The files that may be deleted once they are consumed.
    fn disposable(&self, entity: &str) -> Result<Vec<Object>>;
}

pub(crate) struct Verdict {
    pub deleted: BooleanBuffer,
    /// Rows that are in order but change nothing.
    pub ignored: Vec<usize>,
    /// One of erplake's own columns, worked out from the transport columns.
    pub derived: Option<(&'static str, ArrayRef)>,
}

pub(crate) struct FileSource {
    pub exporter: Box<dyn Exporter>,
    pub config: SourceConfig,
    pub store: Store,
    pub ambient: Ambient,
}

impl Source for FileSource {
    fn entities(&self) -> Result<Vec<String>> {
        self.exporter.entities()
    }

    fn plan(&self, entity: &str, stored: Option<Stored<'_>>, pace: Pace) -> Result<Option<Plan>> {
        let ledger = stored.map(|stored| Ledger::parse(stored.cursor)).transpose()?.unwrap_or_default();
        let mut survey = Survey::new(&self.store, ledger);
        let schema = stored.map(|stored| stored.schema);
        let draft = self.exporter.survey(entity, self.config.entity(entity), schema, &mut survey)?;
        Plan::new(entity, stored.map(|stored| stored.cursor.to_owned()), draft, survey.finish(), pace)
    }

    fn read(&self, plan: &Plan, part: &Part, sink: &mut dyn FnMut(Changes) -> Result<()>) -> Result<Receipt> {
        read::read(self, plan, part, sink)
    }

    fn settle(&self, plan: Plan, receipts: &[Receipt]) -> Result<Settled> {
        settle::settle(self, plan, receipts)
    }

    fn acknowledge(&self, entity: &str, cursor: &RawValue) -> Result<()> {
        let Some(quiet_period) = self.config.delete_after else { return Ok(()) };
        let (ledger, now) = (Ledger::parse(cursor)?, self.ambient.now());
        for object in self.exporter.disposable(entity)? {
            let Some(entry) = ledger.files.get(&object.path).filter(|entry| entry.covers(&object)) else { continue };
            let may_be_read_again = entry.provisional && ledger.load.is_some();
            let kept_for = if may_be_read_again { self.config.entity(entity).retention } else { Default::default() };
            if (now - object.modified).to_std().unwrap_or_default() >= quiet_period.max(kept_for) {
                self.store.delete_unchanged(&object)?;
            }
        }
        Ok(())
    }
}

/// The lower-case extension. `None` if the file or one of its folders is hidden, as markers and unfinished files are.
pub(crate) fn visible_extension(path: &str) -> Option<String> {
    let is_hidden = path.split('/').any(|name| name.starts_with(['.', '_']));
    let name = path.rsplit('/').next().filter(|_| !is_hidden)?;
    Some(name.rsplit_once('.').map_or("", |(_, extension)| extension).to_ascii_lowercase())
}
