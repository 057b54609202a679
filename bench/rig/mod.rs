//! What the scenarios are built from: the processes under test, and what stands on either side of them.

pub mod camel;
pub mod endpoint;
pub mod kafka;
pub mod machine;
pub mod org;
pub mod process;
pub mod relay;

use std::{env, sync::LazyLock, time::Duration};

use anyhow::{Context, Result};
use tokio::runtime::{Builder, Runtime};

/// One thread, so that the stubs leave the rest to the relay.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread().worker_threads(1).enable_all().build().expect("a runtime starts")
});

/// The address of a service that `scripts/test-services` started.
pub fn service(variable: &str) -> Result<String> {
    env::var(variable).with_context(|| format!("{variable} is not set: start this with bench/run"))
}

pub fn millis(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}
