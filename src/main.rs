use std::process::ExitCode;

use clap::Parser;
use sfrelay::cli::Cli;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let runtime = tokio::runtime::Runtime::new().expect("the system can start threads");
    let code = runtime.block_on(Cli::parse().run());
    // Dropping it would wait for every blocked call, such as a write to an output that nobody reads.
    runtime.shutdown_background();
    code
}
