//! The checker. It holds what each destination gets against what the org has published.
//!
//! It judges each event as it arrives, and keeps about 50 bytes for each that was published.

mod arrival;
mod tests;
mod trucks;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    time::Duration,
};

use jiff::Timestamp;
use serde_json::Value;

pub use self::arrival::{Arrival, Content};
use self::trucks::Trucks;

pub const CARRIERS: [&str; 3] = ["Redrock", "Bluewater", "Northline"];
/// Covers the time that a step of traffic takes, and the org's clock being set back.
const SLACK: Duration = Duration::from_mins(2);

/// The platform event topics. Each numbers its events from 1.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Stream {
    Shipments,
    Orders,
}

const STREAMS: [Stream; 2] = [Stream::Shipments, Stream::Orders];

pub fn carrier_of(order: usize) -> &'static str {
    CARRIERS[order % CARRIERS.len()]
}

/// The promises of docs/guarantees.md that a history can show to be broken.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Promise {
    /// An event that was sent before it was durable comes back under another `sequence`.
    DurableAndOnceInTheJournal,
    AtLeastOnceOut,
    ExactlyOnce,
    OrderForEachKey,
    NoSilentLoss,
    ConsumersConverge,
    OnlyItsShare,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Breach(pub Promise, pub String);

/// What one destination is promised. All take orders.
#[derive(Clone, Copy)]
pub struct Terms {
    pub takes_shipments: bool,
    pub takes_trucks: bool,
    /// It may see only this carrier's orders and trucks, without their amounts and odometers.
    pub carrier: Option<&'static str>,
    pub is_ordered: bool,
    pub is_exactly_once: bool,
}

impl Terms {
    pub const ALL: Self = Self {
        takes_shipments: true,
        takes_trucks: true,
        carrier: None,
        is_ordered: true,
        is_exactly_once: false,
    };

    fn takes(&self, stream: Stream, number: usize) -> bool {
        match stream {
            Stream::Shipments => self.takes_shipments,
            Stream::Orders => self.carrier.is_none_or(|carrier| carrier == carrier_of(number)),
        }
    }
}

/// An event's `id`, hashed, and its `sequence`.
type Identity = (u64, u128);

#[derive(Default)]
struct Published {
    /// How each event first arrived anywhere. The first stands at 0.
    identities: Vec<Option<Identity>>,
    /// The first event of each step, with its time and whether Salesforce may have forgotten it.
    steps: Vec<(usize, Timestamp, bool)>,
    /// The steps that every destination is known to have.
    safe_steps: usize,
}

#[derive(Default)]
struct Received {
    has: Vec<bool>,
    /// Nothing up to here is missing.
    complete: usize,
    losses: Vec<(Timestamp, Timestamp)>,
}

struct Destination {
    terms: Terms,
    streams: [Received; 2],
    trucks: Trucks,
    /// Each key's newest `sequence`.
    newest: HashMap<u64, u128>,
}

#[derive(Default)]
pub struct History {
    streams: [Published; 2],
    /// The `sequence` of each change, by its `id`.
    changes: HashMap<u64, u128>,
    /// The changes that reached a destination without a filter, as they must reach all those.
    unfiltered: HashSet<u64>,
    destinations: BTreeMap<&'static str, Destination>,
    breach: Option<Breach>,
    pub first_arrivals: u64,
    pub repeats: u64,
}

impl History {
    pub fn add_destination(&mut self, name: &'static str, terms: Terms) {
        let (streams, trucks, newest) = Default::default();
        self.destinations.insert(name, Destination { terms, streams, trucks, newest });
    }

    /// The org is about to publish these.
    pub fn expect(&mut self, stream: Stream, count: usize, now: Timestamp) {
        let published = &mut self.streams[stream as usize];
        let before = published.identities.len();
        published.steps.push((before + 1, now, false));
        published.identities.resize(before + count, None);
        for destination in self.destinations.values_mut() {
            destination.streams[stream as usize].has.resize(before + count, false);
        }
    }

    /// Every destination has all that was published so far.
    pub fn mark_safe(&mut self) {
        self.streams.iter_mut().for_each(|published| published.safe_steps = published.steps.len());
    }

    /// Salesforce forgets what the relay may not have taken yet.
    pub fn put_at_risk(&mut self) {
        for published in &mut self.streams {
            published.steps[published.safe_steps..].iter_mut().for_each(|step| step.2 = true);
        }
    }

    pub fn record(&mut self, name: &str, arrival: Arrival) {
        let sequence = arrival.sequence;
        if let Err(Breach(promise, what)) = self.judge(name, arrival) {
            self.breach.get_or_insert(Breach(promise, format!("{name} got {what}, as {sequence:032x}")));
        }
    }

    fn judge(&mut self, name: &str, arrival: Arrival) -> Result<(), Breach> {
        let destination = self.destinations.get_mut(name).unwrap();
        let (terms, Arrival { id, sequence, key, .. }) = (destination.terms, &arrival);
        let require = |holds: bool, promise, what: &str| match holds {
            true => Ok(()),
            false => Err(Breach(promise, format!("{:?} {what}", arrival.content))),
        };
        require(
            terms.carrier.is_none() || !arrival.shows_private,
            Promise::OnlyItsShare,
            "with a hidden field",
        )?;
        let (first, is_new) = match &arrival.content {
            &Content::Event(stream, number) => {
                let published = self.streams[stream as usize].identities.get_mut(number.wrapping_sub(1));
                require(published.is_some(), Promise::OnlyItsShare, "which was never published")?;
                require(terms.takes(stream, number), Promise::OnlyItsShare, "which is not its own")?;
                let has = &mut destination.streams[stream as usize].has[number - 1];
                (*published.unwrap().get_or_insert((*id, *sequence)), !std::mem::replace(has, true))
            }
            Content::Change(event) => {
                let carrier = event["data"]["record"]["Carrier__c"].as_str();
                let is_own = terms.carrier.is_none_or(|own| carrier.is_none_or(|carrier| carrier == own));
                require(terms.takes_trucks && is_own, Promise::OnlyItsShare, "which is not its own")?;
                self.unfiltered.extend(terms.carrier.is_none().then_some(*id));
                let is_new = destination.trucks.add(*id, *sequence, event);
                ((*id, *self.changes.entry(*id).or_insert(*sequence)), is_new)
            }
            &Content::Loss(stream, from, to) => {
                destination.streams[stream as usize].losses.push((from, to));
                return Ok(());
            }
            Content::OtherNotice => return Ok(()),
        };
        if first != (*id, *sequence) {
            let what = format!("which first arrived as {:032x}", first.1);
            require(false, Promise::DurableAndOnceInTheJournal, &what)?;
        }
        if !is_new {
            self.repeats += 1;
            return require(!terms.is_exactly_once, Promise::ExactlyOnce, "twice");
        }
        self.first_arrivals += 1;
        let is_newest = destination.newest.insert(*key, *sequence) < Some(*sequence);
        require(is_newest || !terms.is_ordered, Promise::OrderForEachKey, "after a later one with its key")
    }

    /// What no later arrival can mend.
    pub fn breach(&self) -> Option<&Breach> {
        self.breach.as_ref()
    }

    /// The first thing that a destination still lacks, given the org's trucks.
    pub fn lack(&mut self, trucks: &BTreeMap<String, Value>, except: &[&str]) -> Option<Breach> {
        self.destinations.iter_mut().filter(|(name, _)| !except.contains(name)).find_map(|(name, to)| {
            let missing =
                STREAMS.iter().find_map(|&stream| to.missing(stream, &self.streams[stream as usize]));
            let Breach(promise, what) = missing.or_else(|| {
                let difference =
                    to.terms.takes_trucks.then(|| to.trucks.difference(trucks, to.terms.carrier));
                Some(Breach(Promise::ConsumersConverge, difference??))
            })?;
            Some(Breach(promise, format!("{name} lacks {what}")))
        })
    }

    /// Judges the whole history, once nothing more is to come.
    pub fn verdict(&mut self, trucks: &BTreeMap<String, Value>) -> Result<(), Breach> {
        // An event that passed as lost may have arrived elsewhere since.
        self.destinations.values_mut().flat_map(|to| &mut to.streams).for_each(|stream| stream.complete = 0);
        self.breach.clone().or_else(|| self.lack(trucks, &[])).map_or(Ok(()), Err)?;
        for (stream, published) in STREAMS.iter().zip(&self.streams) {
            if !published.identities.iter().flatten().is_sorted_by(|earlier, later| earlier.1 < later.1) {
                return Err(Breach(
                    Promise::OrderForEachKey,
                    format!("{stream:?} were journaled out of order"),
                ));
            }
        }
        let mut whole =
            self.destinations.iter().filter(|(_, to)| to.terms.takes_trucks && to.terms.carrier.is_none());
        match whole.find(|(_, to)| to.trucks.changes() != self.unfiltered.len()) {
            Some((name, _)) => {
                Err(Breach(Promise::AtLeastOnceOut, format!("{name} lacks a change that others got")))
            }
            None => Ok(()),
        }
    }

    /// Platform events published, those of them that reached nobody, and changes.
    pub fn totals(&self) -> (usize, usize, usize) {
        let identities = || self.streams.iter().flat_map(|published| &published.identities);
        (
            identities().count(),
            identities().filter(|identity| identity.is_none()).count(),
            self.unfiltered.len(),
        )
    }
}

impl Destination {
    fn missing(&mut self, stream: Stream, published: &Published) -> Option<Breach> {
        let received = &mut self.streams[stream as usize];
        for number in received.complete + 1..=published.identities.len() {
            if !received.has[number - 1] && self.terms.takes(stream, number) {
                let (_, time, is_at_risk) =
                    published.steps[published.steps.partition_point(|step| step.0 <= number) - 1];
                if !is_at_risk || published.identities[number - 1].is_some() {
                    return Some(Breach(Promise::AtLeastOnceOut, format!("{stream:?} {number}")));
                }
                if !received.losses.iter().any(|&(from, to)| (from - SLACK..to + SLACK).contains(&time)) {
                    let what =
                        format!("{stream:?} {number} of {time}, or a notice beside {:?}", received.losses);
                    return Some(Breach(Promise::NoSilentLoss, what));
                }
            }
            received.complete = number;
        }
        None
    }
}
