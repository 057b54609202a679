use std::process::ExitCode;

use clap::Parser;
use sfrelay::cli::Cli;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// mimalloc's own default keeps freed memory for seconds, which adds tens of MiB during a catch-up.
const RETURN_MEMORY_AFTER_MILLIS: std::ffi::c_long = 10;

fn main() -> ExitCode {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, RETURN_MEMORY_AFTER_MILLIS);
    let runtime = tokio::runtime::Runtime::new().expect("the system can start threads");
    let code = runtime.block_on(Cli::parse().run());
    // Dropping it would wait for every blocked call, such as a write to an output that nobody reads.
    runtime.shutdown_background();
    code
}
