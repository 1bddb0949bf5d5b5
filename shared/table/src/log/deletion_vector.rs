//! Deletion vectors: the dead rows of data files, all those of a commit in one file.

use erplake_model::{Error, Result};
use erplake_store::Store;
use roaring::{RoaringBitmap, RoaringTreemap};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::file::damaged;

const FORMAT_VERSION: u8 = 1;
const MAGIC: [u8; 4] = 1_681_511_377_u32.to_le_bytes();
/// A file next to the data, named by a UUID.
const RELATIVE: &str = "u";
const ENCODED_UUID_CHARS: usize = 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct DeletionVector {
    storage_type: String,
    path_or_inline_dv: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    offset: Option<u64>,
    size_in_bytes: u64,
    pub(crate) cardinality: u64,
}

impl DeletionVector {
    pub(crate) fn id(&self) -> (String, Option<u64>) {
        (self.path_or_inline_dv.clone(), self.offset)
    }

    /// `None` for the kinds that erplake does not write.
    pub(crate) fn path(&self) -> Option<String> {
        let text = (self.storage_type == RELATIVE).then_some(&self.path_or_inline_dv)?;
        let (folder, id) = text.split_at_checked(text.len().checked_sub(ENCODED_UUID_CHARS)?)?;
        let name = file_name(Uuid::from_slice(&z85::decode(id).ok()?).ok()?);
        Some(if folder.is_empty() { name } else { format!("{folder}/{name}") })
    }

    pub(crate) fn read(&self, store: &Store) -> Result<RoaringBitmap> {
        let path = self.path().ok_or_else(|| {
            Error::stopped("another tool has written a kind of deletion vector that erplake does not read")
        })?;
        let start = self.offset.unwrap_or(0) + 4;
        let bytes = store.get_ranges(&path, std::slice::from_ref(&(start..start + self.size_in_bytes + 4)))?.concat();
        let decode = || {
            let (data, checksum) = bytes.split_last_chunk()?;
            let bitmaps = data.strip_prefix(&MAGIC).filter(|_| crc32fast::hash(data).to_be_bytes() == *checksum)?;
            let rows = RoaringTreemap::deserialize_from(bitmaps).ok()?;
            Some(rows.bitmaps().find(|(high_bits, _)| *high_bits == 0).map(|(_, it)| it.clone()).unwrap_or_default())
        };
        decode().ok_or_else(|| damaged("a deletion vector fails its checksum").in_file(store.describe(&path)))
    }
}

fn file_name(id: Uuid) -> String {
    format!("deletion_vector_{id}.bin")
}

pub(crate) struct VectorFile {
    id: Uuid,
    bytes: Vec<u8>,
}

impl VectorFile {
    pub(crate) fn new(id: Uuid) -> Self {
        Self { id, bytes: vec![FORMAT_VERSION] }
    }

    pub(crate) fn append(&mut self, mut dead: RoaringBitmap) -> Result<DeletionVector> {
        dead.optimize();
        let (cardinality, mut data) = (dead.len(), MAGIC.to_vec());
        RoaringTreemap::from_bitmaps([(0, dead)]).serialize_into(&mut data).map_err(Error::internal)?;
        let offset = Some(self.bytes.len() as u64);
        self.bytes.extend((data.len() as u32).to_be_bytes());
        self.bytes.extend(&data);
        self.bytes.extend(crc32fast::hash(&data).to_be_bytes());
        let (storage_type, path_or_inline_dv) = (RELATIVE.to_owned(), z85::encode(self.id));
        Ok(DeletionVector { storage_type, path_or_inline_dv, offset, size_in_bytes: data.len() as u64, cardinality })
    }

    /// The path and the content, unless there is no vector in it.
    pub(crate) fn finish(self) -> Option<(String, Vec<u8>)> {
        (self.bytes.len() > 1).then(|| (file_name(self.id), self.bytes))
    }
}
