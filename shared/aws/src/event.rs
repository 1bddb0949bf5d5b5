//! Tells the kinds of event apart. Each reads only the few fields that it needs, so new ones in AWS's events do no harm.

use serde::Deserialize;
use serde_json::Value;

use crate::batch::Message;
use crate::webhook::Request;

pub enum Event {
    /// From SQS.
    Batch(Vec<Message>),
    /// From a function URL.
    Http(Request),
    /// From S3, EventBridge, the schedule or a person.
    Direct(Value),
}

impl Event {
    pub fn decode(payload: Value) -> Self {
        let decoded = if payload["Records"][0]["eventSource"] == "aws:sqs" {
            Vec::deserialize(&payload["Records"]).map(Self::Batch).ok()
        } else if payload["requestContext"]["http"].is_object() {
            Request::deserialize(&payload).map(Self::Http).ok()
        } else {
            None
        };
        decoded.unwrap_or(Self::Direct(payload))
    }
}
