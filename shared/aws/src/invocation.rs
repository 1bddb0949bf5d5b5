//! One invocation: the function's settings, and a pipeline under the configuration as it is now.

use std::path::Path;
use std::sync::{Mutex, OnceLock, PoisonError};

use bytesize::ByteSize;
use chrono::{DateTime, TimeDelta, Utc};
use erplake_model::{Ambient, Error, Location, Result};
use erplake_pipeline::{Limits, Pipeline, read_config};

use crate::metrics::Metrics;

const DEFAULT_ROUND: ByteSize = ByteSize::gib(1);
/// Sorting can need twice as much disk, and a function has 10 GB.
const MOST_AT_ONCE: ByteSize = ByteSize::gib(4);
/// The share of the time that is kept for ending the last step, committing it and handing on.
const RESERVE: i32 = 10;
/// The share of the function's memory that the budget leaves out.
const HEADROOM: u64 = 4;

pub struct Invocation {
    pub(crate) ambient: Ambient,
    pub(crate) metrics: Metrics,
    started_at: DateTime<Utc>,
    allowed: TimeDelta,
    memory: ByteSize,
    pipeline: OnceLock<Result<Pipeline>>,
    logged: Mutex<Vec<Error>>,
}

impl Invocation {
    pub(crate) fn new(deadline: DateTime<Utc>, megabytes: u64) -> Self {
        let ambient = Ambient::system();
        let (started_at, metrics) = (ambient.now(), Metrics::new(ambient.clone()));
        let (allowed, memory) = (deadline - started_at, ByteSize::mib(megabytes));
        Self { ambient, metrics, started_at, allowed, memory, pipeline: OnceLock::new(), logged: Mutex::default() }
    }

    /// Reads the configuration when it is first needed, so a caller without the secret costs no request.
    pub(crate) fn pipeline(&self) -> Result<&Pipeline> {
        self.pipeline.get_or_init(|| self.open_pipeline()).as_ref().map_err(Clone::clone)
    }

    fn open_pipeline(&self) -> Result<Pipeline> {
        let file = match Location::parse(&required("ERPLAKE_CONFIG")?, Path::new("/")) {
            Ok(file @ Location::Bucket { .. }) => file,
            _ => return Err(Error::config("ERPLAKE_CONFIG is not an s3:// URL")),
        };
        let mut config = read_config(&file)?;
        config.memory = self.memory.0 - self.memory.0 / HEADROOM;
        let round = variable("ERPLAKE_ROUND_SIZE").map_or(Ok(DEFAULT_ROUND), |text| text.parse());
        let round = round.map_err(|_| Error::config("ERPLAKE_ROUND_SIZE is not a size such as \"256 MiB\""))?;
        let deadline = self.started_at + self.allowed - self.allowed / RESERVE;
        let limits = Limits { deadline, round_bytes: round.min(DEFAULT_ROUND).0, most_bytes: MOST_AT_ONCE.0 };
        Ok(Pipeline::new(config, self.ambient.clone())?.within(limits))
    }

    /// A task that begins later might take a lack of time for its own fault.
    pub(crate) fn is_young(&self) -> bool {
        self.ambient.now() < self.started_at + self.allowed / RESERVE
    }

    /// Logs the error, and counts it as a failure.
    pub(crate) fn complain(&self, source: Option<&str>, error: &Error) {
        tracing::error!(kind = ?error.kind(), "{error}");
        self.metrics.failed(source);
        self.logged.lock().unwrap_or_else(PoisonError::into_inner).push(error.clone());
    }

    pub(crate) fn complain_unless_logged(&self, error: &Error) {
        if !self.logged.lock().unwrap_or_else(PoisonError::into_inner).contains(error) {
            self.complain(None, error);
        }
    }
}

/// An empty variable is how a template leaves one out.
pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub(crate) fn required(name: &str) -> Result<String> {
    variable(name).ok_or_else(|| Error::config(format!("the environment variable {name} is not set")))
}
