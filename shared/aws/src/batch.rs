//! Messages from SQS, and the reply that names those that failed.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::queue::Lane;

const FIRST_DELAY: Duration = Duration::from_secs(10);
const LONGEST_DELAY: Duration = Duration::from_mins(10);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Message {
    pub(crate) message_id: String,
    pub(crate) receipt_handle: String,
    /// Anyone may have written it, so it is never logged.
    pub(crate) body: String,
    #[serde(default)]
    attributes: Attributes,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Attributes {
    message_group_id: Option<String>,
    approximate_receive_count: Option<String>,
}

impl Message {
    pub(crate) fn lane(&self) -> Lane {
        if self.attributes.message_group_id.is_some() { Lane::Consolidate } else { Lane::Extract }
    }

    pub(crate) fn shares_group_with(&self, other: &Self) -> bool {
        self.attributes.message_group_id.is_some()
            && self.attributes.message_group_id == other.attributes.message_group_id
    }

    /// How long to wait before the next try. It grows fourfold with each.
    pub(crate) fn backoff(&self) -> Duration {
        let tries = self.attributes.approximate_receive_count.as_ref().and_then(|count| count.parse().ok());
        FIRST_DELAY.saturating_mul(4_u32.saturating_pow(tries.unwrap_or(1_u32).saturating_sub(1))).min(LONGEST_DELAY)
    }
}

/// Lambda deletes all the other messages of the batch.
pub(crate) fn reply<'a>(failed: impl IntoIterator<Item = &'a Message>) -> Value {
    let failures: Value = failed.into_iter().map(|message| json!({ "itemIdentifier": message.message_id })).collect();
    json!({ "batchItemFailures": failures })
}
