//! Errors that tell an operator what to do.

use std::{error::Error, time::Duration};

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub type Result<T, E = Fault> = std::result::Result<T, E>;

/// Something that went wrong. It never holds a secret or an event's data, since it is logged.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema, thiserror::Error)]
#[error("{message}. {remedy}")]
pub struct Fault {
    /// Stable, such as `kafka.unreachable`. The runbook lists them.
    pub code: String,
    /// The cause, without a final full stop.
    pub message: String,
    /// The next step, in whole sentences.
    pub remedy: String,
}

impl Fault {
    pub fn new(code: &'static str, message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { code: code.to_owned(), message: message.into(), remedy: remedy.into() }
    }
}

/// An error with everything that caused it, on one line.
pub fn causes(error: &(dyn Error + 'static)) -> String {
    let mut texts: Vec<_> = anyhow::Chain::new(error).map(ToString::to_string).collect();
    texts.dedup();
    texts.join(": ")
}

/// Endless waits between retries, with jitter, doubling from `first` up to about `longest`.
pub fn backoff(first: Duration, longest: Duration) -> ExponentialBackoff {
    // Jitter adds up to as much again.
    ExponentialBuilder::new()
        .with_min_delay(first)
        .with_max_delay(longest / 2)
        .with_jitter()
        .without_max_times()
        .build()
}

/// The waits of a [`backoff`], for a loop that begins them afresh once it has succeeded.
pub struct Backoff {
    first: Duration,
    longest: Duration,
    waits: ExponentialBackoff,
}

impl Backoff {
    pub fn new(first: Duration, longest: Duration) -> Self {
        Self { first, longest, waits: backoff(first, longest) }
    }

    pub fn next_wait(&mut self) -> Duration {
        self.waits.next().expect("a backoff is endless")
    }

    pub fn reset(&mut self) {
        self.waits = backoff(self.first, self.longest);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_grow_to_their_limit_and_a_reset_begins_them_afresh() {
        let second = Duration::from_secs(1);
        let mut waits = Backoff::new(second, 64 * second);
        for _ in 0..2 {
            for least in [1, 2, 4, 8, 16, 32, 32, 32] {
                assert!((least * second..=2 * least * second).contains(&waits.next_wait()));
            }
            waits.reset();
        }
    }
}
