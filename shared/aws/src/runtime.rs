//! The process of a function: its logs, and the loop that takes events from Lambda.

use std::panic::{self, AssertUnwindSafe};
use std::process::ExitCode;

use chrono::DateTime;
use erplake_model::{Error, Result};
use lambda_runtime::{Diagnostic, LambdaEvent, service_fn};
use serde_json::Value;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::{Event, Invocation};

/// Answers events until Lambda ends the process. `handler` may block.
pub fn serve(handler: fn(&Invocation, Event) -> Result<Value>) -> ExitCode {
    start_logging();
    let answer = move |LambdaEvent { payload, context }: LambdaEvent<Value>| async move {
        let work = move || {
            let _span = tracing::info_span!("invocation", request_id = context.request_id).entered();
            let deadline = DateTime::from_timestamp_millis(context.deadline.cast_signed()).unwrap_or_default();
            let invocation = Invocation::new(deadline, context.env_config.memory.unsigned_abs().into());
            let outcome = survive(|| handler(&invocation, Event::decode(payload)));
            outcome.inspect_err(|error| invocation.complain_unless_logged(error))
        };
        let outcome = tokio::task::spawn_blocking(work).await.unwrap_or_else(|_| Err(crashed()));
        outcome
            .map_err(|error| Diagnostic { error_type: format!("{:?}", error.kind()), error_message: error.to_string() })
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    match runtime.map_err(Into::into).and_then(|runtime| runtime.block_on(lambda_runtime::run(service_fn(answer)))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("the Lambda runtime failed: {error}");
            ExitCode::FAILURE
        }
    }
}

/// Turns a panic into an error, so that it costs one message and not its batch.
pub(crate) fn survive<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(crashed()))
}

fn crashed() -> Error {
    Error::internal("erplake has crashed; the line before this one in the log says where")
}

/// Libraries' logs can quote events and signed URLs, and a panic's message a value, so neither is printed.
fn start_logging() {
    let lines = tracing_subscriber::fmt::layer().json().flatten_event(true).with_span_list(false).with_target(false);
    tracing_subscriber::registry().with(lines).with(Targets::new().with_target("erplake", Level::INFO)).init();
    panic::set_hook(Box::new(|panic| tracing::error!(at = panic.location().map(ToString::to_string), "panic")));
}
