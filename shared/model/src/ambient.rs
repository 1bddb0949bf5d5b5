//! Time, randomness and the environment, passed in so that tests can replace them.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use uuid::Uuid;

pub type Clock = Arc<dyn Fn() -> DateTime<Utc> + Send + Sync>;

/// Gives ids that no other writer will ever give.
pub type Ids = Arc<dyn Fn() -> Uuid + Send + Sync>;

/// Gives the value of an environment variable.
pub type Variables = Arc<dyn Fn(&str) -> Option<String> + Send + Sync>;

#[derive(Clone)]
pub struct Ambient {
    pub clock: Clock,
    pub ids: Ids,
    pub variables: Variables,
}

impl Ambient {
    #[expect(clippy::disallowed_methods, reason = "the one place that reads the real clock and random source")]
    pub fn system() -> Self {
        Self {
            clock: Arc::new(Utc::now),
            ids: Arc::new(Uuid::new_v4),
            variables: Arc::new(|name| std::env::var(name).ok()),
        }
    }

    pub fn now(&self) -> DateTime<Utc> {
        (self.clock)()
    }

    pub fn new_id(&self) -> Uuid {
        (self.ids)()
    }
}
