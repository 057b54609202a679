//! A partner's webhook endpoint. The official library verifies every delivery.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
    thread,
    time::Instant,
};

use bytes::Bytes;
use http::{HeaderMap, Method, Request};
use parking_lot::Mutex;
use serde_json::Value;
use standardwebhooks::Webhook;
use tokio_rustls::TlsAcceptor;

pub use super::server::Reply;
use super::server::Server;

pub const SECRET: &str = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";

static PARTNERS: Mutex<BTreeMap<String, Weak<Mutex<State>>>> = Mutex::new(BTreeMap::new());

/// Every event that was sent to the partner at this URL.
pub fn sent_to(url: &str) -> Vec<Value> {
    let Some(state) = PARTNERS.lock().get(url).and_then(Weak::upgrade) else { return Vec::new() };
    state.lock().attempts.iter().map(|(delivery, _)| delivery.event.clone()).collect()
}

/// Takes everything until `answer` says otherwise. A bad signature fails the test, unless `trust` was called.
pub struct Partner {
    url: String,
    state: Arc<Mutex<State>>,
    _server: Server,
}

/// A request with a good signature.
#[derive(Clone)]
pub struct Delivery {
    pub event: Value,
    pub headers: HeaderMap,
    pub at: Instant,
}

struct State {
    own_secret: Option<String>,
    script: Box<dyn FnMut(&Delivery) -> Reply + Send>,
    /// Each with whether it was answered with success.
    attempts: Vec<(Delivery, bool)>,
    bad_signatures: usize,
}

impl Partner {
    pub fn start() -> Self {
        Self::start_with(None)
    }

    pub fn start_with(tls: Option<TlsAcceptor>) -> Self {
        let script = Box::new(|_: &Delivery| Reply::ok());
        let state =
            Arc::new(Mutex::new(State { own_secret: None, script, attempts: Vec::new(), bad_signatures: 0 }));
        let shared = state.clone();
        let server = Server::start(tls, move |request| shared.lock().receive(request));
        let url = format!("{}/hook", server.url);
        PARTNERS.lock().insert(url.clone(), Arc::downgrade(&state));
        Self { url, state, _server: server }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// Decides every reply from now on.
    pub fn answer(&self, script: impl FnMut(&Delivery) -> Reply + Send + 'static) {
        self.state.lock().script = Box::new(script);
    }

    /// From now on it holds only this secret, and answers 401 to any other.
    pub fn trust(&self, secret: &str) {
        self.state.lock().own_secret = Some(secret.to_owned());
    }

    /// Drops its record of the attempts so far.
    pub fn forget(&self) {
        self.state.lock().attempts.clear();
    }

    pub fn attempts(&self) -> Vec<Delivery> {
        self.state.lock().attempts.iter().map(|(delivery, _)| delivery.clone()).collect()
    }

    /// The events that it answered with success, notices and repeats included.
    pub fn accepted(&self) -> Vec<Value> {
        let state = self.state.lock();
        state
            .attempts
            .iter()
            .filter(|(_, accepted)| *accepted)
            .map(|(delivery, _)| delivery.event.clone())
            .collect()
    }
}

impl State {
    fn receive(&mut self, request: Request<Bytes>) -> Reply {
        let (head, body) = request.into_parts();
        if head.method != Method::POST {
            return Reply::status(405);
        }
        let verifier = Webhook::new(self.own_secret.as_deref().unwrap_or(SECRET)).unwrap();
        if verifier.verify(&body, &head.headers).is_err() {
            self.bad_signatures += 1;
            return Reply::status(401);
        }
        let delivery = Delivery {
            event: serde_json::from_slice(&body).unwrap(),
            headers: head.headers,
            at: Instant::now(),
        };
        let reply = (self.script)(&delivery);
        self.attempts.push((delivery, reply.status.is_some_and(|status| (200..300).contains(&status))));
        reply
    }
}

impl Drop for Partner {
    fn drop(&mut self) {
        let state = self.state.lock();
        if state.own_secret.is_none() && !thread::panicking() {
            assert_eq!(state.bad_signatures, 0, "deliveries failed verification");
        }
    }
}
