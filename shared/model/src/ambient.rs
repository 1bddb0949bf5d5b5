//! Time and randomness, passed in so that tests can replace them.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use uuid::Uuid;

pub type Clock = Arc<dyn Fn() -> DateTime<Utc> + Send + Sync>;

/// Gives ids that no other writer will ever give.
pub type Ids = Arc<dyn Fn() -> Uuid + Send + Sync>;

#[derive(Clone)]
pub struct Ambient {
    pub clock: Clock,
    pub ids: Ids,
}

impl Ambient {
    #[expect(clippy::disallowed_methods, reason = "the one place that reads the real clock and random source")]
    pub fn system() -> Self {
        Self { clock: Arc::new(Utc::now), ids: Arc::new(Uuid::new_v4) }
    }

    pub fn now(&self) -> DateTime<Utc> {
        (self.clock)()
    }

    pub fn new_id(&self) -> Uuid {
        (self.ids)()
    }
}
