//! The events that one destination has been offered and has not settled, and which of them may go next.

use std::{
    collections::{HashSet, VecDeque},
    sync::Arc,
};

use tokio::time::Instant;
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    destination::Limits,
    event::{Event, Fault},
};

const MIN_EVENTS: usize = 256;
const MIN_WEIGHT: usize = 1 << 20;
const MAX_WEIGHT: usize = 8 << 20;

/// Names a slot while its batch is under way.
pub type Ticket = u64;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Lane {
    Live,
    Replay,
    Retry,
}

pub struct Slot {
    ticket: Ticket,
    key: u64,
    weight: usize,
    pub lane: Lane,
    /// As journaled.
    pub original: Arc<Event>,
    /// As the destination may see it.
    pub event: Arc<Event>,
    pub attempts: u32,
    pub is_sending: bool,
    /// Its data was erased while it was being sent, so it is not sent again.
    pub is_erased: bool,
    pub failure: Option<Box<Failure>>,
}

pub struct Failure {
    pub cause: Fault,
    pub since: Instant,
    pub rests_until: Instant,
    /// A ping has got through since it became overdue, so one more failure is its last.
    pub is_on_trial: bool,
}

/// How events share the order in which they must arrive.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    None,
    ByKey,
    /// All in one line, as a checkpoint needs.
    Total,
}

pub struct Window {
    limits: Limits,
    order: Order,
    slots: VecDeque<Slot>,
    next_ticket: Ticket,
    weight: usize,
}

pub struct Batch {
    pub tickets: Vec<Ticket>,
    pub events: Vec<Arc<Event>>,
}

impl Window {
    pub fn new(limits: Limits, order: Order) -> Self {
        Self { limits, order, slots: VecDeque::new(), next_ticket: 0, weight: 0 }
    }

    pub fn slots(&self) -> impl ExactSizeIterator<Item = &Slot> {
        self.slots.iter()
    }

    pub fn slots_mut(&mut self) -> impl Iterator<Item = &mut Slot> {
        self.slots.iter_mut()
    }

    pub fn oldest(&self, is_live: bool) -> Option<&Slot> {
        self.slots.iter().find(|slot| (slot.lane == Lane::Live) == is_live)
    }

    /// How many events to read next. It is none until half the window is free, so that reads are not tiny.
    pub fn room(&self) -> usize {
        let Limits { batch_events, batch_bytes, concurrency, .. } = self.limits;
        let max_events = (2 * batch_events * concurrency).max(MIN_EVENTS);
        let max_weight = (2 * batch_bytes * concurrency).clamp(MIN_WEIGHT, MAX_WEIGHT);
        let has_room = self.slots.len() <= max_events / 2 && self.weight < max_weight;
        if has_room { max_events - self.slots.len() } else { 0 }
    }

    pub fn push(&mut self, lane: Lane, original: Arc<Event>, event: Arc<Event>) {
        let key = if self.order == Order::ByKey { xxh3_64(event.partition_key().as_bytes()) } else { 0 };
        let weight = original.weight();
        self.weight += weight;
        self.next_ticket += 1;
        let ticket = self.next_ticket;
        self.slots.push_back(Slot {
            ticket,
            key,
            weight,
            lane,
            original,
            event,
            attempts: 0,
            is_sending: false,
            is_erased: false,
            failure: None,
        });
    }

    pub fn get(&mut self, ticket: Ticket) -> &mut Slot {
        let index = self.index(ticket);
        &mut self.slots[index]
    }

    pub fn remove(&mut self, ticket: Ticket) -> Slot {
        let slot = self.slots.remove(self.index(ticket)).expect("the index was just found");
        self.weight -= slot.weight;
        slot
    }

    /// Removes the slots that match and are not being sent.
    pub fn remove_idle(&mut self, matches: impl Fn(&Slot) -> bool) -> Vec<Slot> {
        let tickets: Vec<_> = self
            .slots
            .iter()
            .filter(|slot| !slot.is_sending && matches(slot))
            .map(|slot| slot.ticket)
            .collect();
        tickets.into_iter().map(|ticket| self.remove(ticket)).collect()
    }

    fn index(&self, ticket: Ticket) -> usize {
        if self.slots.front().is_some_and(|slot| slot.ticket == ticket) {
            return 0;
        }
        self.slots
            .binary_search_by_key(&ticket, |slot| slot.ticket)
            .expect("a slot stays while it is being sent")
    }

    /// Marks up to `most` batches as being sent. No event overtakes an earlier one with its key.
    pub fn take_batches(&mut self, most: usize, now: Instant) -> Vec<Batch> {
        let mut batches: Vec<Batch> = Vec::new();
        let mut held_keys = HashSet::<u64, foldhash::fast::RandomState>::default();
        let (mut batch_keys, mut batch_bytes) = (Vec::new(), 0);
        for slot in &mut self.slots {
            let is_full = batches.last().is_none_or(|batch| {
                batch.events.len() == self.limits.batch_events
                    || batch_bytes + slot.event.data.len() > self.limits.batch_bytes
            });
            if is_full {
                if batches.len() == most {
                    break;
                }
                held_keys.extend(batch_keys.drain(..));
            }
            if self.order != Order::None && held_keys.contains(&slot.key) {
                continue;
            }
            if slot.is_sending || slot.failure.as_ref().is_some_and(|failure| failure.rests_until > now) {
                held_keys.insert(slot.key);
                continue;
            }
            if is_full {
                batches.push(Batch { tickets: Vec::new(), events: Vec::new() });
                batch_bytes = 0;
            }
            let batch = batches.last_mut().expect("one was just made");
            batch.tickets.push(slot.ticket);
            batch.events.push(slot.event.clone());
            batch_keys.push(slot.key);
            batch_bytes += slot.event.data.len();
            slot.is_sending = true;
        }
        batches
    }
}
