//! Hears that input has arrived, and queues the entities that it concerns.

use std::process::ExitCode;

use erplake_aws::Event;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    erplake_aws::serve(|invocation, event| match event {
        Event::Batch(messages) => invocation.hear_batch(&messages),
        Event::Http(request) => Ok(invocation.answer(&request)),
        Event::Direct(event) => invocation.hear(&event),
    })
}
