//! EventBridge's wire protocol, with faults that LocalStack cannot script.

use std::sync::Arc;

use bytes::Bytes;
use http::Request;
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Value, json};
use tokio_rustls::TlsAcceptor;

use super::server::{Reply, Server};

pub struct Bus {
    state: Arc<Mutex<State>>,
    url: String,
    _server: Server,
}

type EntryScript = Box<dyn FnMut(&Value) -> Option<&'static str> + Send>;

pub struct State {
    /// The one bus that exists. As on AWS, PutEvents to another succeeds and discards.
    pub name: String,
    /// The error code for an entry, given its CloudEvent.
    pub entry_error: EntryScript,
    /// Answers every call, which then has no effect.
    pub refusal: Option<Reply>,
    /// Changes the reply to a PutEvents that has had its effect.
    pub mangle: Box<dyn FnMut(Reply) -> Reply + Send>,
    /// As LocalStack does, it fails a whole call for one `Detail` above this.
    pub detail_limit: usize,
    /// The entries of each PutEvents.
    pub calls: Vec<Vec<Value>>,
    /// The CloudEvents that reached the bus.
    pub events: Vec<Value>,
}

impl Bus {
    pub fn start(name: &str) -> Self {
        Self::start_with(name, None)
    }

    pub fn start_with(name: &str, tls: Option<TlsAcceptor>) -> Self {
        let state = Arc::new(Mutex::new(State {
            name: name.to_owned(),
            entry_error: Box::new(|_| None),
            refusal: None,
            mangle: Box::new(|reply| reply),
            detail_limit: usize::MAX,
            calls: Vec::new(),
            events: Vec::new(),
        }));
        let shared = state.clone();
        let server = Server::start(tls, move |request| shared.lock().receive(&request));
        Self { state, url: server.url.clone(), _server: server }
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// A destination's `eventbridge` settings, as YAML.
    pub fn settings(&self, bus: &str) -> String {
        format!("{{bus: {bus}, region: us-east-1, endpoint_url: '{}'}}", self.url)
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }
}

pub fn aws_error(status: u16, code: &str, message: &str) -> Reply {
    Reply::status(status).body(json!({"__type": code, "message": message}))
}

impl State {
    fn receive(&mut self, request: &Request<Bytes>) -> Reply {
        let body: Value = serde_json::from_slice(request.body()).unwrap();
        match (&self.refusal, request.headers()["x-amz-target"].to_str().unwrap()) {
            (Some(refusal), _) => refusal.clone(),
            (_, "AWSEvents.PutEvents") => self.put(body["Entries"].as_array().unwrap()),
            (_, "AWSEvents.DescribeEventBus") if body["Name"] == self.name => Reply::ok().body(
                json!({"Arn": format!("arn:aws:events:us-east-1:000000000000:event-bus/{}", self.name)}),
            ),
            _ => aws_error(400, "ResourceNotFoundException", "Event bus does not exist."),
        }
    }

    fn put(&mut self, entries: &[Value]) -> Reply {
        self.calls.push(entries.to_vec());
        let length = |entry: &Value, key| entry[key].as_str().unwrap().len();
        let size =
            |entry| 14 + length(entry, "Source") + length(entry, "DetailType") + length(entry, "Detail");
        let has_large_detail = entries.iter().any(|entry| length(entry, "Detail") > self.detail_limit);
        if entries.len() > 10 || entries.iter().map(size).sum::<usize>() >= 1 << 20 || has_large_detail {
            return aws_error(
                400,
                "ValidationException",
                "Total size of the entries in the request is over the limit.",
            );
        }
        let results = entries.iter().map(|entry| {
            let event: Value = serde_json::from_str(entry["Detail"].as_str().unwrap()).unwrap();
            if let Some(code) = (self.entry_error)(&event) {
                return json!({"ErrorCode": code, "ErrorMessage": "scripted"});
            }
            let result = json!({"EventId": format!("aws-{}", event["id"].as_str().unwrap())});
            self.events.extend((entry["EventBusName"] == self.name).then_some(event));
            result
        });
        let results: Vec<_> = results.collect();
        let failed = results.iter().filter(|result| result["EventId"].is_null()).count();
        (self.mangle)(Reply::ok().body(json!({"FailedEntryCount": failed, "Entries": results})))
    }
}
