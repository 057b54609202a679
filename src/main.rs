use std::process::ExitCode;

use clap::Parser;
use sfrelay::cli::Cli;
use tikv_jemallocator::Jemalloc;

#[global_allocator]
static ALLOCATOR: Jemalloc = Jemalloc;

/// Events are freed by other threads than made them, so all share an arena. Freed memory goes back soon,
/// and never waits in a huge page.
#[expect(unsafe_code, reason = "jemalloc reads its options from a C string of this name")]
#[unsafe(export_name = "malloc_conf")]
static ALLOCATOR_OPTIONS: &u8 =
    &c"narenas:1,tcache_max:4096,dirty_decay_ms:100,oversize_threshold:3145728,thp:never".to_bytes_with_nul()
        [0];

fn main() -> ExitCode {
    let runtime = tokio::runtime::Runtime::new().expect("the system can start threads");
    let code = runtime.block_on(Cli::parse().run());
    // Dropping it would wait for every blocked call, such as a write to an output that nobody reads.
    runtime.shutdown_background();
    code
}
