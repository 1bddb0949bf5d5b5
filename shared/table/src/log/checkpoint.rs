//! Classic checkpoints: a snapshot's actions as the rows of a Parquet file.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use arrow::json::{LineDelimitedWriter, ReaderBuilder};
use erplake_model::{Error, Result};
use erplake_store::Store;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::arrow::{ArrowWriter, ProjectionMask};
use parquet::basic::Compression;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use serde::{Deserialize, Serialize};

use super::{Action, FOLDER, Snapshot, damaged_json, to_json};
use crate::file::{damaged, guarded};

const POINTER: &str = "_delta_log/_last_checkpoint";
const BATCH_ACTIONS: usize = 1024;

#[derive(Serialize, Deserialize)]
struct Pointer {
    version: u64,
    size: usize,
}

/// Where to start listing. The pointer may be stale, or missing or broken altogether.
pub(super) fn hinted_version(store: &Store) -> Result<Option<u64>> {
    Ok(store.get(POINTER)?.and_then(|bytes| serde_json::from_slice(&bytes).ok()).map(|it: Pointer| it.version))
}

pub(super) fn read(store: &Store, path: &str) -> Result<Vec<Action>> {
    let read = || {
        let bytes = store.get(path)?.ok_or_else(|| Error::new(erplake_model::ErrorKind::Changed, "it has vanished"))?;
        let lines = guarded(|| {
            let reader = ParquetRecordBatchReaderBuilder::try_new(bytes)?;
            // Other tools add typed copies of the statistics, which need not have a form in JSON.
            let known = schema();
            let wanted =
                |path: &[String]| known.index_of(&path[0]).is_ok() && !path.iter().any(|it| it.ends_with("_parsed"));
            let leaves = reader.parquet_schema().columns().iter().enumerate();
            let leaves = leaves.filter(|(_, leaf)| wanted(leaf.path().parts())).map(|(index, _)| index);
            let projection = ProjectionMask::leaves(reader.parquet_schema(), leaves);
            let mut lines = LineDelimitedWriter::new(Vec::new());
            for batch in reader.with_projection(projection).build()? {
                lines.write(&batch?)?;
            }
            Ok(lines.into_inner())
        })?;
        serde_json::Deserializer::from_slice(&lines).into_iter().collect::<Result<_, _>>().map_err(damaged_json)
    };
    read().map_err(|error| error.in_file(store.describe(path)))
}

impl Snapshot {
    /// Forgets the files that were removed before `horizon`, in milliseconds.
    pub(crate) fn write_checkpoint(&mut self, store: &Store, horizon: i64) -> Result<()> {
        let Some(version) = self.version else { return Ok(()) };
        self.removes.retain(|_, remove| remove.is_since(horizon));
        let none = Action::default;
        let whole = [
            Action { protocol: self.protocol.clone(), ..none() },
            Action { meta_data: self.metadata.clone(), ..none() },
        ];
        let txns = self.txns.values().map(|txn| Action { txn: Some(txn.clone()), ..none() });
        let adds = self.adds.values().map(|add| super::Add { data_change: false, ..add.clone() });
        let removes = self.removes.values().map(|remove| super::Remove { data_change: false, ..remove.clone() });
        let actions = (whole.into_iter().chain(txns))
            .chain(adds.map(|add| Action { add: Some(add), ..none() }))
            .chain(removes.map(|remove| Action { remove: Some(remove), ..none() }));
        let size = 2 + self.txns.len() + self.adds.len() + self.removes.len();

        store.put(&format!("{FOLDER}/{version:020}.checkpoint.parquet"), encode(actions).map_err(damaged)?.into())?;
        (self.checkpoint, self.protocol_changed) = (Some(version), false);
        store.put(POINTER, to_json(&Pointer { version, size }).into())
    }
}

fn encode(mut actions: impl Iterator<Item = Action>) -> parquet::errors::Result<Vec<u8>> {
    let schema = Arc::new(schema());
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_dictionary_enabled(false)
        .set_statistics_enabled(EnabledStatistics::None);
    let options = ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true);
    let mut writer = ArrowWriter::try_new_with_options(Vec::new(), Arc::clone(&schema), options)?;
    let mut rows = ReaderBuilder::new(schema).build_decoder()?;
    loop {
        rows.serialize(&actions.by_ref().take(BATCH_ACTIONS).collect::<Vec<_>>())?;
        let Some(batch) = rows.flush()? else { return writer.into_inner() };
        writer.write(&batch)?;
    }
}

fn schema() -> Schema {
    let field = |name: &str, kind| Field::new(name, kind, true);
    let (text, flag) = (|name| field(name, DataType::Utf8), |name| field(name, DataType::Boolean));
    let (int, long) = (|name| field(name, DataType::Int32), |name| field(name, DataType::Int64));
    let group = |name: &str, fields: Vec<Field>| Field::new_struct(name, fields, true);
    let list = |name: &str| Field::new_list(name, text("element"), true);
    let key = Field::new("key", DataType::Utf8, false);
    let map = |name: &str| Field::new_map(name, "key_value", key.clone(), text("value"), false, true);
    let vector =
        vec![text("storageType"), text("pathOrInlineDv"), int("offset"), int("sizeInBytes"), long("cardinality")];
    let file =
        [text("path"), map("partitionValues"), long("size"), flag("dataChange"), group("deletionVector", vector)];
    let metadata = vec![
        text("id"),
        text("name"),
        text("description"),
        group("format", vec![text("provider"), map("options")]),
        text("schemaString"),
        list("partitionColumns"),
        map("configuration"),
        long("createdTime"),
    ];
    let protocol =
        vec![int("minReaderVersion"), int("minWriterVersion"), list("readerFeatures"), list("writerFeatures")];
    Schema::new(vec![
        group("txn", vec![text("appId"), long("version"), long("lastUpdated")]),
        group("add", [&file[..], &[long("modificationTime"), text("stats"), map("tags")]].concat()),
        group("remove", [&file[..], &[long("deletionTimestamp"), flag("extendedFileMetadata")]].concat()),
        group("metaData", metadata),
        group("protocol", protocol),
    ])
}
