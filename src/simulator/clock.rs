//! The org's time, which runs with the real clock and can jump.

use std::{collections::VecDeque, time::Duration};

use jiff::Timestamp;

/// Milliseconds since the Unix epoch, or between two times.
pub type Millis = i64;

pub const SECOND: Millis = 1_000;
pub const MINUTE: Millis = 60 * SECOND;
pub const HOUR: Millis = 60 * MINUTE;
pub const DAY: Millis = 24 * HOUR;

pub fn millis(duration: Duration) -> Millis {
    duration.as_millis().min(Millis::MAX as u128 / 4) as Millis
}

pub fn timestamp(time: Millis) -> Timestamp {
    Timestamp::from_millisecond(time).unwrap_or(Timestamp::MAX)
}

/// Drops what is finer than `unit`.
pub fn truncate(time: Millis, unit: Millis) -> Millis {
    time - time.rem_euclid(unit)
}

#[derive(Default)]
pub struct Clock {
    offset: Millis,
}

impl Clock {
    pub fn now(&self) -> Millis {
        Timestamp::now().as_millisecond() + self.offset
    }

    pub fn jump(&mut self, by: Millis) {
        self.offset += by;
    }
}

/// Counts use within a rolling window.
pub struct Meter {
    window: Millis,
    by_second: VecDeque<(Millis, u64)>,
    used: u64,
}

impl Meter {
    pub fn new(window: Millis) -> Self {
        Self { window, by_second: VecDeque::new(), used: 0 }
    }

    pub fn add(&mut self, now: Millis, count: u64) {
        let second = truncate(now, SECOND);
        self.used += count;
        match self.by_second.back_mut() {
            Some((last, sum)) if *last == second => *sum += count,
            _ => self.by_second.push_back((second, count)),
        }
    }

    pub fn used(&mut self, now: Millis) -> u64 {
        let start = now - self.window;
        while let Some((_, count)) = self.by_second.pop_front_if(|(second, _)| *second < start) {
            self.used -= count;
        }
        self.used
    }

    /// Counts one use, unless that would pass `limit`.
    pub fn admit(&mut self, now: Millis, limit: u64) -> bool {
        let admitted = self.used(now) < limit;
        self.add(now, u64::from(admitted));
        admitted
    }
}
