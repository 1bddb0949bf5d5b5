//! One job in one run: its plan, and the files of each chunk.

use arrow::array::RecordBatch;
use erplake_hana::{Batch, Chunk, Connection, Extract, Flow, Size, Tallies, Value};
use erplake_model::Result;
use erplake_store::Store;
use serde::{Deserialize, Serialize};

use crate::checksum::{Digest, review};
use crate::file::DataFile;
use crate::mark::Mark;
use crate::names::{DATA_SUFFIX, stem};
use crate::{Checksum, Job, Stamp};

/// Larger batches only miss the cache more.
const MOST_BATCH_BYTES: usize = 8 << 20;
/// A batch is about one reply, so smaller ones would cost many workers in round trips what they gain.
const LEAST_BATCH_BYTES: usize = 3 << 20;

/// All that writing a chunk and finishing the job need to know.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Download {
    pub(crate) extract: Extract,
    pub(crate) group: Vec<(String, Value)>,
    /// The most rows in a file.
    records: Option<u64>,
    pub(crate) chunks: usize,
    pub(crate) stamp: Stamp,
    pub(crate) mark: Mark,
    pub(crate) family: Option<usize>,
    pub(crate) checksum: Option<Checksum>,
    pub(crate) warnings: Vec<String>,
}

/// What one chunk has written.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Receipt {
    pub files: Vec<String>,
    pub rows: u64,
    pub(crate) tallies: Tallies,
    pub(crate) digest: Digest,
}

/// Which chunk is written, by its place in the plan, and by which of the attempts that may be under way at once.
#[derive(Clone, Copy, Debug, Default)]
pub struct Attempt {
    pub chunk: usize,
    /// Below [`Self::MOST`]. Two attempts with different numbers share no file.
    pub number: usize,
}

impl Attempt {
    pub const MOST: usize = 64;
}

impl Download {
    /// Writes nothing. A chunk is a file's worth of rows, or a whole group where there is no key or no limit.
    pub fn plan(connection: &mut Connection, job: &Job, stamp: Stamp) -> Result<(Self, Vec<Chunk>)> {
        let extract = job.describe(connection)?;
        let records = connection.records(&extract, job.size())?;
        let chunks = connection.plan(&extract, records.map_or(Size::Unlimited, Size::Records))?;
        let (changes, checksum) = review(job, &extract)?;
        let download = Self {
            group: job.group(),
            records,
            chunks: chunks.len(),
            stamp,
            mark: Mark::new(job, &extract, &stamp)?,
            family: job.family,
            checksum,
            warnings: [extract.warnings(), &changes].concat(),
            extract,
        };
        Ok((download, chunks))
    }

    /// Writes a chunk. The same attempt overwrites its own files, so it must not run twice at once.
    ///
    /// It takes about `memory` bytes, and tells `progress` of each batch's rows, whose error ends it.
    pub fn write(
        &self,
        connection: &mut Connection,
        target: &Store,
        (attempt, chunk): (Attempt, &Chunk),
        memory: usize,
        progress: &dyn Fn(u64) -> Result<()>,
    ) -> Result<Receipt> {
        let mut files = Files::new(self, target, attempt, memory / 2);
        let outcome = connection.read(
            &self.extract,
            chunk,
            (memory / 8).clamp(LEAST_BATCH_BYTES, MOST_BATCH_BYTES),
            |batch| {
                files.write(&batch)?;
                progress(batch.rows.num_rows() as u64)?;
                Ok(Flow::Go)
            },
        )?;
        files.close()?;
        Ok(Receipt { rows: outcome.rows, tallies: outcome.tallies, ..files.receipt })
    }

    /// Gives the name of a file with the columns and no rows.
    pub(crate) fn write_empty(&self, target: &Store) -> Result<Vec<String>> {
        let mut files = Files::new(self, target, Attempt::default(), 0);
        files.start(&Batch { rows: RecordBatch::new_empty(self.extract.schema()), group: &[] })?.finish()?;
        Ok(files.receipt.files)
    }
}

/// The files of one chunk: a new one for each group, and whenever one is full.
struct Files<'a> {
    download: &'a Download,
    target: &'a Store,
    attempt: Attempt,
    row_group_bytes: usize,
    open: Option<DataFile<'a>>,
    group: Vec<Value>,
    receipt: Receipt,
}

impl<'a> Files<'a> {
    fn new(download: &'a Download, target: &'a Store, attempt: Attempt, row_group_bytes: usize) -> Self {
        Self { download, target, attempt, row_group_bytes, open: None, group: Vec::new(), receipt: Receipt::default() }
    }

    fn write(&mut self, batch: &Batch) -> Result<()> {
        if self.download.checksum.is_some() {
            self.receipt.digest.add(Digest::of(&batch.rows)?);
        }
        let (most, mut done) = (self.download.records.unwrap_or(u64::MAX), 0);
        while done < batch.rows.num_rows() {
            if self.open.as_ref().is_some_and(|file| self.group != batch.group || file.rows >= most || file.is_full()) {
                self.close()?;
            }
            let mut file = self.open.take().map_or_else(|| self.start(batch), Ok)?;
            let rows = (most - file.rows).min((batch.rows.num_rows() - done) as u64) as usize;
            file.write(&batch.rows.slice(done, rows), self.row_group_bytes)?;
            self.open = Some(file);
            done += rows;
        }
        Ok(())
    }

    fn start(&mut self, batch: &Batch) -> Result<DataFile<'a>> {
        let Download { extract, group, chunks, stamp, mark, .. } = self.download;
        let fields = extract.group_by().into_iter().map(|column| column.name().to_owned());
        let group: Vec<_> = group.iter().cloned().chain(fields.zip(batch.group.iter().cloned())).collect();
        let file = self.receipt.files.len() * Attempt::MOST + self.attempt.number;
        let digits = stamp.digits((file * chunks + self.attempt.chunk) as u64);
        let name = format!("data_{}_{digits}{DATA_SUFFIX}", stem(extract.origin(), stamp, &group));
        let file = DataFile::new(self.target.upload(&name)?, extract, &batch.rows, &mark.narrowed(&group));
        self.receipt.files.push(name);
        self.group = batch.group.to_vec();
        file
    }

    fn close(&mut self) -> Result<()> {
        self.open.take().map_or(Ok(()), DataFile::finish)
    }
}
