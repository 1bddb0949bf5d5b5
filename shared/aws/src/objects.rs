//! Events about new objects in S3. They are only hints: a task looks at the entity's files for itself.

use std::collections::BTreeSet;

use erplake_model::{Error, ErrorKind, Result};
use erplake_pipeline::{Pipeline, Task};
use serde_json::Value;

use crate::Invocation;
use crate::batch::{self, Message};
use crate::check::queued;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct NewObject {
    bucket: String,
    key: String,
}

/// What a batch of events has come to.
#[derive(Default)]
struct Dispatched {
    tasks: Vec<Task>,
    /// With the index of the event that must come again.
    failures: Vec<(usize, Error)>,
}

impl Invocation {
    /// Queues each entity that the events concern, once however many of them do.
    pub fn hear_batch(&self, messages: &[Message]) -> Result<Value> {
        let events =
            messages.iter().map(|message| new_objects(&serde_json::from_str(&message.body).unwrap_or_default()));
        let failures = self.dispatch(self.pipeline()?, &events.collect::<Vec<_>>()).failures;
        let failed: BTreeSet<_> = failures.into_iter().map(|(index, _)| index).collect();
        Ok(batch::reply(failed.into_iter().map(|index| &messages[index])))
    }

    pub fn hear(&self, event: &Value) -> Result<Value> {
        let Dispatched { tasks, failures } = self.dispatch(self.pipeline()?, &[new_objects(event)]);
        failures.into_iter().next().map_or_else(|| Ok(queued(&tasks)), |(_, error)| Err(error))
    }

    fn dispatch(&self, pipeline: &Pipeline, events: &[Result<BTreeSet<NewObject>>]) -> Dispatched {
        let mut all = Dispatched::default();
        let mut send = |source: Option<&str>, indexes: &[usize], tasks: Result<Vec<Task>>| match tasks
            .and_then(|tasks| self.queue()?.send(&tasks).map(|()| tasks))
        {
            Ok(tasks) => all.tasks.extend(tasks),
            Err(error) => {
                self.complain(source, &error);
                all.failures.extend(indexes.iter().map(|&index| (index, error.clone())));
            }
        };
        let under = |location: &erplake_model::Location| -> (Vec<usize>, Vec<&str>) {
            let objects =
                events.iter().enumerate().flat_map(|(index, it)| it.iter().flatten().map(move |it| (index, it)));
            objects.filter_map(|(index, it)| Some((index, location.path_in_s3(&it.bucket, &it.key)?))).unzip()
        };

        for (index, error) in events.iter().enumerate().filter_map(|(index, it)| Some((index, it.as_ref().err()?))) {
            send(None, &[index], Err(error.clone()));
        }
        let (indexes, paths) = under(&pipeline.config().lake);
        indexes.into_iter().zip(paths).for_each(|(index, path)| send(None, &[index], pipeline.announced(path)));
        for source in &pipeline.config().sources {
            let (indexes, paths) = under(&source.location);
            match (!paths.is_empty()).then(|| pipeline.concerned(source, &paths)) {
                None => {}
                // The source's manifest is missing or broken. The event for a good one will queue every entity.
                Some(Err(error)) if error.kind() == ErrorKind::BadInput => {
                    tracing::warn!(source = source.name, "{error}")
                }
                Some(tasks) => send(Some(&source.name), &indexes, tasks),
            }
        }
        tracing::info!(events = events.len(), queued = all.tasks.len(), "heard");
        all
    }
}

/// Reads an event of EventBridge, or a notification of S3 itself, which may have come through SNS.
fn new_objects(event: &Value) -> Result<BTreeSet<NewObject>> {
    let unknown = || Error::config("the event is none that S3 sends");
    let mut objects = BTreeSet::new();
    let mut add = |place: &Value, may_be_plain: bool| {
        let (bucket, key) =
            place["bucket"]["name"].as_str().zip(place["object"]["key"].as_str()).ok_or_else(unknown)?;
        let decoded = percent_encoding::percent_decode_str(&key.replace('+', " ")).decode_utf8_lossy().into_owned();
        let keys = [decoded].into_iter().chain(may_be_plain.then(|| key.to_owned()));
        objects.extend(keys.map(|key| NewObject { bucket: bucket.to_owned(), key }));
        Ok::<_, Error>(())
    };
    if let Some(message) = event["Message"].as_str().filter(|_| event["Type"] == "Notification") {
        return new_objects(&serde_json::from_str(message).unwrap_or_default());
    } else if event["source"] == "aws.s3" {
        // AWS does not say whether these keys are encoded. A hint too many does no harm.
        (event["detail-type"] == "Object Created").then(|| add(&event["detail"], true)).transpose()?;
    } else if event["Event"] != "s3:TestEvent" {
        for record in event["Records"].as_array().ok_or_else(unknown)? {
            if record["eventName"].as_str().ok_or_else(unknown)?.contains("ObjectCreated") {
                add(&record["s3"], false)?;
            }
        }
    }
    Ok(objects)
}
