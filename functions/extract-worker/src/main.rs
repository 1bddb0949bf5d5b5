//! Reads from SAP HANA: a chunk for each message.

use std::process::ExitCode;

use erplake_aws::Event;
use erplake_model::Error;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    erplake_aws::serve(|invocation, event| match event {
        Event::Batch(messages) => Ok(invocation.work_off(&messages)),
        Event::Direct(_) | Event::Http(_) => Err(Error::config("this function takes only messages from its queue")),
    })
}
