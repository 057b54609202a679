//! The handle that drives an org. This file has its settings, clock, logins and meters.

mod data;
mod faults;

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};

use super::{
    Call, Settings,
    clock::{millis, timestamp},
    model::trucking,
    net::Connections,
    state::State,
};

/// Drives a simulated org. Clones drive the same one.
///
/// Calls are synchronous and take effect before they return.
///
/// # Panics
///
/// As a test's own assertions do, on a name that the org lacks or a value of the wrong type.
#[derive(Clone)]
pub struct Org {
    state: Arc<Mutex<State>>,
    pub(super) connections: Connections,
}

impl Org {
    pub(super) fn new() -> Self {
        let mut state = State::new();
        trucking::define(&mut state).expect("the built-in catalogue is valid");
        Self { state: Arc::new(Mutex::new(state)), connections: Connections::default() }
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Changes settings, for open streams too.
    pub fn configure(&self, change: impl FnOnce(&mut Settings)) {
        let mut state = self.state();
        change(&mut state.settings);
        state.bus.wake_all();
    }

    pub fn now(&self) -> Timestamp {
        timestamp(self.state().clock.now())
    }

    /// Moves the clock on. Events, sessions and cursors expire, and keepalives fall due.
    pub fn advance(&self, by: Duration) {
        self.state().jump(millis(by));
    }

    pub fn rewind(&self, by: Duration) {
        self.state().jump(-millis(by));
    }

    /// An access token, without a login.
    pub fn access_token(&self) -> String {
        let state = &mut *self.state();
        state.sessions.open(&state.settings, state.clock.now(), false)
    }

    pub fn refresh_token(&self) -> String {
        self.state().sessions.issue_refresh_token()
    }

    /// Makes the app trust a new RSA key for the JWT bearer flow, and returns its private half as PEM.
    pub fn jwt_private_key(&self) -> String {
        let key = rcgen::KeyPair::generate_for(&rcgen::PKCS_RSA_SHA256).expect("aws-lc makes RSA keys");
        self.configure(|settings| settings.jwt_public_key = Some(key.public_key_pem()));
        key.serialize_pem()
    }

    /// How many such calls arrived, refused ones included.
    pub fn calls(&self, call: Call) -> u64 {
        self.state().script.count(call)
    }

    /// The last 1,000 REST requests, decoded: `GET /queryAll?q=SELECT Id FROM Account`.
    pub fn requests(&self) -> Vec<String> {
        self.state().rest.requests.iter().cloned().collect()
    }

    /// The streams of `topic` that are open and have their starting position.
    pub fn open_streams(&self, topic: &str) -> usize {
        self.state().bus.open_streams(topic)
    }

    /// How many events of `topic` were handed to subscribers, replays included.
    pub fn deliveries(&self, topic: &str) -> u64 {
        self.state().bus.topics.get(topic).map_or(0, |log| log.delivered)
    }

    /// Charges the allocation for deliveries to other subscribers.
    pub fn spend_deliveries(&self, count: u64) {
        let state = &mut *self.state();
        state.deliveries.add(state.clock.now(), count);
    }

    /// Charges the API quota for calls by other clients.
    pub fn spend_api_calls(&self, count: u64) {
        let state = &mut *self.state();
        state.api_calls.add(state.clock.now(), count);
    }
}

#[track_caller]
fn must<T>(result: anyhow::Result<T>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("the simulated org refused: {error:#}"),
    }
}
