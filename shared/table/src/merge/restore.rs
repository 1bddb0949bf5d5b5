//! Notices a source whose versions run backwards, as they do after its database was restored from a backup.

use arrow::array::RecordBatch;
use erplake_model::{Cells, DELIVERY, EPOCH, Error, Result, Values};

use crate::file::Pick;
use crate::layout::Layout;

/// Each batch's epoch, delivery and time of modification. Empty if the source tells no such time.
pub(super) struct RestoreCheck<'a>(Vec<[Cells<'a>; 3]>);

impl<'a> RestoreCheck<'a> {
    pub(super) fn new(layout: &Layout, batches: &'a [RecordBatch]) -> Result<Self> {
        let Some(modified) = &layout.modified else { return Ok(Self(Vec::new())) };
        let columns = |batch: &'a RecordBatch| {
            let cells = |name| Cells::or_absent(batch.column_by_name(name));
            Ok([cells(EPOCH)?, cells(DELIVERY)?, cells(modified)?])
        };
        batches.iter().map(columns).collect::<Result<_>>().map(Self)
    }

    /// Fails if `loser` came later than the row that beats it and was modified later too. Dropping it would keep the
    /// table on a history that the source has abandoned.
    pub(super) fn check(&self, loser: Pick, others: &RestoreCheck, winner: Pick) -> Result<()> {
        match (self.values(loser), others.values(winner)) {
            (Some(lost), Some(won)) if lost[0] == won[0] && lost[1] > won[1] && lost[2] > won[2] => {
                Err(Error::stopped(
                    "a row came with a lower version than before but a later time of modification, \
                 so the source's versions run backwards: its database seems to have been restored",
                )
                .advise("Move the table's folder and the old change files away, and deliver the entity again in full"))
            }
            _ => Ok(()),
        }
    }

    fn values(&self, pick: Pick) -> Option<[i64; 3]> {
        let value = |cells: &Cells| match cells.values {
            Values::I64(values) if !cells.is_null(pick.row()) => Some(values[pick.row()]),
            _ => None,
        };
        let [epoch, delivery, modified] = self.0.get(pick.batch())?;
        Some([value(epoch)?, value(delivery)?, value(modified)?])
    }
}
