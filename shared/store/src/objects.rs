//! Any of object_store's stores, driven on the calling thread.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use erplake_model::{Error, Result};
use futures::executor::block_on;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::{GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode};

use crate::backend::{Backend, join};
use crate::failure::failure;
use crate::{Creation, Object};

pub(crate) struct Objects {
    inner: Arc<dyn ObjectStore>,
    label: String,
}

impl Objects {
    pub(crate) fn new(inner: Arc<dyn ObjectStore>, label: &str) -> Self {
        Self { inner, label: label.to_owned() }
    }
}

impl Backend for Objects {
    fn describe(&self, key: &str) -> String {
        join(&self.label, key)
    }

    fn get(&self, key: &str) -> Result<Option<Bytes>> {
        let path = path(key)?;
        present(block_on(async { self.inner.get(&path).await?.bytes().await }))
    }

    fn head(&self, key: &str) -> Result<Option<Object>> {
        Ok(present(block_on(self.inner.head(&path(key)?)))?.map(object))
    }

    fn get_ranges(&self, key: &str, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        block_on(self.inner.get_ranges(&path(key)?, ranges)).map_err(failure)
    }

    fn read(&self, key: &str, etag: &str, range: Range<u64>) -> Result<Bytes> {
        let path = path(key)?;
        let options = GetOptions::new().with_if_match(Some(etag)).with_range(Some(range));
        block_on(async { self.inner.get_opts(&path, options).await?.bytes().await }).map_err(failure)
    }

    fn list(&self, folder: &str, after: Option<&str>) -> Result<Vec<Object>> {
        let folder = path(folder)?;
        let listing = match after {
            Some(after) => self.inner.list_with_offset(Some(&folder), &path(after)?),
            None => self.inner.list(Some(&folder)),
        };
        block_on(listing.map_ok(object).try_collect()).map_err(failure)
    }

    fn folders(&self, folder: &str) -> Result<Vec<String>> {
        let listing = block_on(self.inner.list_with_delimiter(Some(&path(folder)?))).map_err(failure)?;
        Ok(listing.common_prefixes.iter().filter_map(Path::filename).map(str::to_owned).collect())
    }

    fn put(&self, key: &str, bytes: Bytes) -> Result<()> {
        block_on(self.inner.put(&path(key)?, bytes.into())).map(drop).map_err(failure)
    }

    fn create(&self, key: &str, bytes: Bytes) -> Result<Creation> {
        match block_on(self.inner.put_opts(&path(key)?, bytes.into(), PutMode::Create.into())) {
            Ok(_) => Ok(Creation::Created),
            Err(object_store::Error::AlreadyExists { .. }) => Ok(Creation::Exists),
            Err(error) => Err(failure(error)),
        }
    }

    fn delete(&self, keys: &[String]) -> Result<()> {
        let paths = keys.iter().map(|key| path(key)).collect::<Result<Vec<_>>>()?;
        let outcomes = self.inner.delete_stream(stream::iter(paths).map(Ok).boxed());
        block_on(outcomes.map(present).try_for_each(async |_| Ok(())))
    }

    fn delete_unchanged(&self, key: &str, etag: &str) -> Result<bool> {
        match self.head(key)? {
            Some(current) if current.etag != etag => Ok(false),
            Some(_) => self.delete(&[key.to_owned()]).map(|()| true),
            None => Ok(true),
        }
    }
}

/// `Path::from` would percent-encode; parsing keeps the name as it is.
fn path(key: &str) -> Result<Path> {
    Path::parse(key).map_err(|_| Error::bad_input("its name holds a control character").advise("Rename it"))
}

fn object(meta: ObjectMeta) -> Object {
    let etag = meta.e_tag.unwrap_or_default();
    Object { path: meta.location.into(), size: meta.size, modified: meta.last_modified, etag }
}

fn present<T>(result: object_store::Result<T>) -> Result<Option<T>> {
    match result {
        Err(object_store::Error::NotFound { .. }) => Ok(None),
        other => other.map(Some).map_err(failure),
    }
}
