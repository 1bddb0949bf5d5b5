//! Runs on a schedule, and queues the entities that have work.

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    erplake_aws::serve(|invocation, _| invocation.check_for_delta())
}
