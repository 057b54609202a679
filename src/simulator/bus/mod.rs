//! The event bus: what each topic retains, and how events and changes get there.

mod avro;
mod change;
mod channel;
mod diff;
mod events;
mod transaction;

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use bytes::Bytes;
use indexmap::IndexMap;
use tokio::sync::watch;

pub use channel::{Member, STANDARD_CHANNEL};
pub use transaction::{Announce, Transaction};

use super::{
    Interrupt,
    clock::{DAY, HOUR, Millis},
};

const RETENTION: Millis = 72 * HOUR;
pub const MAX_EVENT_BYTES: usize = 1 << 20;

/// An event, encoded once for all its deliveries.
#[derive(Clone)]
pub struct Stored {
    pub position: u64,
    pub id: Arc<str>,
    pub schema_id: Arc<str>,
    pub payload: Bytes,
    /// Whose it is, so that a channel can omit what the user may not view.
    pub entity: Option<usize>,
}

#[derive(Default)]
pub struct Log {
    pub events: VecDeque<Stored>,
    /// How many events have left the front.
    pub expired: usize,
    pub delivered: u64,
    /// Wakes the topic's streams.
    pub changed: watch::Sender<()>,
}

impl Log {
    pub fn append(&mut self, event: Stored) {
        self.expire(event.position.saturating_sub(Positions::RETAINED));
        self.events.push_back(event);
        let _ = self.changed.send(());
    }

    /// The number that the next event will have, counting from the first there ever was.
    pub fn end(&self) -> usize {
        self.expired + self.events.len()
    }

    pub fn after(&self, position: u64) -> usize {
        self.expired + self.events.partition_point(|event| event.position <= position)
    }

    fn expire(&mut self, oldest: u64) {
        while self.events.pop_front_if(|event| event.position < oldest).is_some() {
            self.expired += 1;
        }
    }
}

/// The counter behind replay IDs, shared by all topics. It runs with the clock, so it has gaps and
/// a position's age can be told from its number.
pub struct Positions {
    /// Falls with each reset.
    era: u64,
    started: Millis,
    last: u64,
}

impl Positions {
    const PER_MILLISECOND: u64 = 1_024;
    const RETAINED: u64 = RETENTION as u64 * Self::PER_MILLISECOND;
    /// Room for the clock to be turned back.
    const HEAD_START: Millis = 365 * DAY;
    /// 64 eras stay below 2^53, which JavaScript clients need.
    const ERA_BITS: u32 = 47;

    fn at(&self, time: Millis) -> u64 {
        (self.era << Self::ERA_BITS)
            + (time - self.started + Self::HEAD_START).max(0) as u64 * Self::PER_MILLISECOND
    }

    pub fn next(&mut self, now: Millis) -> u64 {
        self.last = self.at(now).max(self.last) + 1;
        self.last
    }

    fn oldest(&self, now: Millis) -> u64 {
        self.at(now).max(self.last).saturating_sub(Self::RETAINED)
    }

    pub fn is_retained(&self, position: u64, now: Millis) -> bool {
        (self.oldest(now)..=self.last).contains(&position)
    }
}

pub struct OpenStream {
    pub topic: String,
    pub interrupt: Option<Interrupt>,
}

pub struct Bus {
    pub topics: HashMap<Arc<str>, Log>,
    pub channels: IndexMap<Arc<str>, channel::Channel>,
    pub positions: Positions,
    /// By RPC ID.
    pub streams: HashMap<String, OpenStream>,
}

impl Bus {
    pub fn new(now: Millis) -> Self {
        Self {
            topics: HashMap::new(),
            channels: IndexMap::new(),
            positions: Positions { era: 31, started: now, last: 0 },
            streams: HashMap::new(),
        }
    }

    /// A topic's log, rid of what has expired.
    pub fn log(&mut self, topic: &str, now: Millis) -> Option<&mut Log> {
        let log = self.topics.get_mut(topic)?;
        log.expire(self.positions.oldest(now));
        Some(log)
    }

    pub fn wake_all(&self) {
        for log in self.topics.values() {
            let _ = log.changed.send(());
        }
    }

    pub fn open_streams(&self, topic: &str) -> usize {
        let live = |stream: &&OpenStream| matches!(stream.interrupt, None | Some(Interrupt::Stall));
        self.streams.values().filter(live).filter(|stream| stream.topic == topic).count()
    }

    pub fn interrupt(&mut self, topic: Option<&str>, interrupt: &Interrupt) {
        for stream in self.streams.values_mut() {
            if topic.is_none_or(|topic| topic == stream.topic) {
                stream.interrupt = Some(interrupt.clone());
            }
        }
        self.wake_all();
    }

    pub fn reset(&mut self, now: Millis) {
        self.positions = Positions { era: (self.positions.era + 63) % 64, started: now, last: 0 };
        self.topics.values_mut().for_each(|log| log.expire(u64::MAX));
        self.interrupt(None, &Interrupt::Fail("service.unavailable".to_owned()));
    }

    pub fn delete_channel(&mut self, topic: &str) {
        if self.channels.shift_remove(topic).is_some() {
            self.topics.remove(topic);
        }
    }
}

/// A fresh UUID, from a source that costs no system call.
pub fn new_uuid() -> Arc<str> {
    let uuid = uuid::Builder::from_random_bytes(rand::random()).into_uuid();
    Arc::from(&*uuid.hyphenated().encode_lower(&mut uuid::Uuid::encode_buffer()))
}
