//! Waiting on a condition.

use std::time::{Duration, Instant};

/// Long enough for a heavily loaded machine.
pub const PATIENCE: Duration = Duration::from_secs(90);

#[track_caller]
pub fn until<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(began.elapsed() < PATIENCE, "gave up waiting: {what}");
        std::thread::sleep(
            (began.elapsed() / 8).clamp(Duration::from_millis(10), Duration::from_millis(250)),
        );
    }
}
