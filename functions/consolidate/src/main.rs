//! Brings tables up to date: an entity for each message, or those that a caller names.

use std::process::ExitCode;

use erplake_aws::Event;
use erplake_model::Error;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    erplake_aws::serve(|invocation, event| match event {
        Event::Batch(messages) => Ok(invocation.work_off(&messages)),
        Event::Direct(call) => invocation.consolidate(call),
        Event::Http(_) => Err(Error::config("this function takes no HTTP requests")),
    })
}
