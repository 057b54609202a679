//! One Subscribe stream: its position, its credit and its timers.

use std::{collections::VecDeque, time::Duration};

use bytes::Bytes;
use futures::FutureExt;
use tokio::{sync::watch, time::Instant};
use tonic::{Status, Streaming};

use super::rpc::Rpc;
use crate::{
    proto::{ConsumerEvent, FetchRequest, FetchResponse, ProducerEvent, ReplayPreset},
    simulator::{
        Interrupt, Org, Settings,
        bus::OpenStream,
        clock::{Millis, millis},
        model::Class,
        state::State,
    },
};

const MAX_CREDIT: usize = 100;
const MAX_RESPONSE_BYTES: usize = 3_000_000;
const UNTIL_WOKEN: Duration = Duration::from_hours(1);

pub fn replay_id(position: u64, settings: &Settings) -> Bytes {
    let mut bytes = vec![0; settings.replay_id_length.clamp(8, 1_024)];
    bytes[..8].copy_from_slice(&position.to_be_bytes());
    bytes.into()
}

pub struct Subscription {
    org: Org,
    rpc: Rpc,
    topic: String,
    /// `None` once the client has closed its half.
    requests: Option<Streaming<FetchRequest>>,
    changed: watch::Receiver<()>,
    /// The number of the next event in the topic's log.
    cursor: usize,
    credit: usize,
    /// Credit that is still crossing the simulated network.
    in_flight: VecDeque<(Instant, usize)>,
    /// Until then a `LATEST` stream has not found the tip.
    blind_until: Option<Millis>,
    /// When it last answered, or regained credit.
    quiet_since: Millis,
}

enum Step {
    Send(FetchResponse),
    Wait(Duration),
    End,
}

impl Subscription {
    pub async fn open(org: Org, rpc: Rpc, mut requests: Streaming<FetchRequest>) -> Result<Self, Status> {
        let first = requests.message().await?.unwrap_or_default();
        let mut state = org.state();
        let topic = first.topic_name.clone();
        rpc.check_topic(&state, &topic)?;
        if state.catalogue.find(&topic).is_some_and(|entity| !entity.allowed) {
            return Err(rpc.error("subscription.topic.cannot.subscribe"));
        }
        let now = state.clock.now();
        let after = start_position(&state, &first).map_err(|code| rpc.error(code))?;
        let log = state.bus.log(&topic, now).expect("the topic was checked");
        let (cursor, changed) = (log.after(after), log.changed.subscribe());
        let lag = millis(state.settings.latest_lag);
        state.bus.streams.insert(rpc.id.clone(), OpenStream { topic: topic.clone(), interrupt: None });
        drop(state);
        let mut subscription = Self {
            org,
            rpc,
            topic,
            requests: Some(requests),
            changed,
            cursor,
            credit: 0,
            in_flight: VecDeque::new(),
            blind_until: (first.replay_preset() == ReplayPreset::Latest && lag > 0).then_some(now + lag),
            quiet_since: now,
        };
        subscription.receive(Some(first))?;
        Ok(subscription)
    }

    /// The next response, or `None` at a clean end.
    pub async fn next(&mut self) -> Result<Option<FetchResponse>, Status> {
        let org = self.org.clone();
        loop {
            while let Some(request) = next_request(&mut self.requests).now_or_never() {
                self.receive(request?)?;
            }
            self.changed.mark_unchanged();
            let step = self.step(&mut org.state()).map_err(|code| self.rpc.error(&code))?;
            let mut wake = match step {
                Step::Send(response) => return Ok(Some(response)),
                Step::End => return Ok(None),
                Step::Wait(wait) => Instant::now() + wait.min(UNTIL_WOKEN),
            };
            if let Some((arrives, _)) = self.in_flight.front() {
                wake = wake.min(*arrives);
            }
            tokio::select! {
                request = next_request(&mut self.requests) => self.receive(request?)?,
                changed = self.changed.changed() => changed.map_err(|_| self.rpc.error("topic.not.found"))?,
                () = tokio::time::sleep_until(wake) => {}
            }
        }
    }

    fn receive(&mut self, request: Option<FetchRequest>) -> Result<(), Status> {
        let Some(request) = request else {
            self.requests = None;
            return Ok(());
        };
        if !request.topic_name.is_empty() && request.topic_name != self.topic {
            return Err(self.rpc.error("subscription.fetch.topic.mismatch"));
        }
        if request.num_requested <= 0 {
            return Err(self.rpc.error("subscription.fetch.requested.events.invalid"));
        }
        let arrives = Instant::now() + self.org.state().settings.round_trip;
        self.in_flight.push_back((arrives, request.num_requested as usize));
        Ok(())
    }

    /// Decides what to do now. An error is a Salesforce error code.
    fn step(&mut self, state: &mut State) -> Result<Step, String> {
        let now = state.clock.now();
        while let Some((_, credit)) = self.in_flight.pop_front_if(|(arrives, _)| *arrives <= Instant::now()) {
            if self.credit == 0 {
                self.quiet_since = now;
            }
            self.credit = (self.credit + credit).min(MAX_CREDIT);
        }
        match state.bus.streams.get(&self.rpc.id).and_then(|stream| stream.interrupt.clone()) {
            Some(Interrupt::End) => return Ok(Step::End),
            Some(Interrupt::Fail(code)) => return Err(code),
            Some(Interrupt::Stall) => return Ok(Step::Wait(UNTIL_WOKEN)),
            None if state.settings.silent => return Ok(Step::Wait(UNTIL_WOKEN)),
            None => {}
        }
        let left = |deadline: Millis| {
            (deadline > now).then(|| Step::Wait(Duration::from_millis((deadline - now) as u64)))
        };
        if self.credit == 0 {
            return Ok(
                left(self.quiet_since + millis(state.settings.zero_credit_timeout)).unwrap_or(Step::End)
            );
        }
        if let Some(blind_until) = self.blind_until {
            self.cursor = state.bus.log(&self.topic, now).map_or(0, |log| log.end());
            match left(blind_until) {
                Some(wait) => return Ok(wait),
                None => self.blind_until = None,
            }
        }
        let events = self.take_events(state, now)?;
        let latest_replay_id =
            match (events.last(), left(self.quiet_since + millis(state.settings.keepalive))) {
                (Some(last), _) => last.replay_id.clone(),
                (None, Some(wait)) => return Ok(wait),
                (None, None) => replay_id(state.bus.positions.next(now), &state.settings),
            };
        self.quiet_since = now;
        Ok(Step::Send(FetchResponse {
            events,
            latest_replay_id,
            rpc_id: self.rpc.id.clone(),
            pending_num_requested: self.credit as i32,
        }))
    }

    /// Takes a batch, and charges credit and the allocation for it. Empty when caught up.
    fn take_events(&mut self, state: &mut State, now: Millis) -> Result<Vec<ConsumerEvent>, &'static str> {
        let State { bus, catalogue, settings, deliveries, .. } = state;
        let own = catalogue.find(&self.topic);
        if own.is_some_and(|entity| !entity.allowed) {
            return Err("subscription.topic.cannot.subscribe");
        }
        let log = bus.log(&self.topic, now).ok_or("topic.not.found")?;
        // Only a jump of the clock can expire events under an open stream. They are not skipped in silence.
        let start = self.cursor.checked_sub(log.expired).ok_or("subscription.internal.error")?;
        let free = own.is_some_and(|entity| entity.layout.class == Class::Monitoring);
        let allowance =
            if free { u64::MAX } else { settings.delivery_allocation.saturating_sub(deliveries.used(now)) };
        let most = self.credit.min(settings.batch_size.max(1));
        let (mut events, mut bytes) = (Vec::new(), 0);
        for stored in log.events.range(start.min(log.events.len())..) {
            if stored.entity.is_none_or(|entity| catalogue.entities[entity].allowed) {
                if allowance == 0 {
                    return Err("subscription.limit.exceeded");
                }
                bytes += stored.payload.len();
                let full = events.len() == most || events.len() as u64 == allowance;
                if full || (bytes > MAX_RESPONSE_BYTES && !events.is_empty()) {
                    break;
                }
                let event = ProducerEvent {
                    id: (*stored.id).to_owned(),
                    schema_id: (*stored.schema_id).to_owned(),
                    payload: stored.payload.clone(),
                };
                events.push(ConsumerEvent {
                    event: Some(event),
                    replay_id: replay_id(stored.position, settings),
                });
            }
            self.cursor += 1;
        }
        self.credit -= events.len();
        log.delivered += events.len() as u64;
        if !free {
            deliveries.add(now, events.len() as u64);
        }
        Ok(events)
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.org.state().bus.streams.remove(&self.rpc.id);
    }
}

async fn next_request(
    requests: &mut Option<Streaming<FetchRequest>>,
) -> Result<Option<FetchRequest>, Status> {
    match requests {
        Some(requests) => requests.message().await,
        None => std::future::pending().await,
    }
}

/// The position that a stream starts after.
fn start_position(state: &State, request: &FetchRequest) -> Result<u64, &'static str> {
    match request.replay_preset() {
        ReplayPreset::Latest => Ok(u64::MAX),
        ReplayPreset::Earliest => Ok(0),
        ReplayPreset::Custom if request.replay_id.is_empty() => {
            Err("subscription.fetch.replayid.validation.failed")
        }
        ReplayPreset::Custom => request
            .replay_id
            .first_chunk()
            .map(|bytes| u64::from_be_bytes(*bytes))
            .filter(|position| state.bus.positions.is_retained(*position, state.clock.now()))
            .ok_or("subscription.fetch.replayid.corrupted"),
    }
}
