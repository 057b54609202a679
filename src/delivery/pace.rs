//! How hard to try a destination that is failing as a whole.

use std::time::Duration;

use tokio::time::Instant;

use crate::{
    event::{Fault, backoff},
    health::State,
};

const FIRST_WAIT: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(15);
/// Longer than the destination's wait, so that a probe does not always pick the same poison event.
const LONGEST_REST: Duration = Duration::from_secs(60);
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub struct Pace {
    /// Why the destination is held back. Until a success clears it, one batch goes at a time.
    pub trouble: Option<(State, Fault)>,
    waits: usize,
    held_until: Option<Instant>,
    /// What the destination itself asked for, which no success shortens.
    asked_until: Option<Instant>,
}

impl Pace {
    pub fn succeed(&mut self) {
        *self = Self { asked_until: self.asked_until, ..Self::default() };
    }

    pub fn hold(&mut self, state: State, fault: Fault, asked: Option<Duration>) {
        let now = Instant::now();
        self.trouble = Some((state, fault));
        self.asked_until = self.asked_until.max(asked.map(|asked| now + asked.min(LONGEST_RETRY_AFTER)));
        // Batches that were under way together fail together, and count once.
        if self.held_until.is_none_or(|until| until <= now) {
            self.held_until = Some(now + wait(self.waits, LONGEST_WAIT));
            self.waits += 1;
        }
    }

    /// When sending may go on, if that is not yet.
    pub fn held_until(&self, now: Instant) -> Option<Instant> {
        self.held_until.max(self.asked_until).filter(|&until| until > now)
    }
}

/// How long one event rests after failing this often.
pub fn rest(attempts: u32) -> Duration {
    wait(attempts as usize, LONGEST_REST)
}

fn wait(earlier: usize, longest: Duration) -> Duration {
    backoff(FIRST_WAIT, longest).nth(earlier.min(16)).unwrap_or(longest)
}
