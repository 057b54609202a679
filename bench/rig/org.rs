//! The simulated org, always over TLS, and its backlogs.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use sfrelay::{
    proto::{FetchRequest, ReplayPreset, pub_sub_client::PubSubClient},
    simulator::{ORG_ID, Simulator},
};
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{
    Request,
    transport::{Certificate, ClientTlsConfig, Endpoint},
};

use super::{
    RUNTIME,
    process::{Process, Run},
};

/// A topic that the org has from the start.
pub struct Source {
    pub title: &'static str,
    pub topic: &'static str,
    /// A change is keyed by its record.
    pub key: Option<&'static str>,
}

pub const CHANGES: Source =
    Source { title: "70-field changes", topic: "/data/AccountChangeEvent", key: None };
pub const SMALL: Source =
    Source { title: "Small events", topic: "/event/Delivery_Status__e", key: Some("Shipment_Number__c") };

impl Source {
    /// As the relay's configuration names it.
    pub fn settings(&self) -> Value {
        match self.key {
            Some(key) => json!({"name": self.topic, "key": key}),
            None => json!({"name": self.topic}),
        }
    }
}

pub fn start() -> Simulator {
    let org = Simulator::start_tls();
    org.configure(|settings| settings.zero_credit_timeout = Duration::from_hours(1));
    org
}

/// `count` custom fields of the usual types.
pub fn fields(count: usize) -> Value {
    let kinds = ["text", "picklist", "number", "checkbox", "date", "currency", "reference", "date_time"];
    (1..=count)
        .zip(kinds.into_iter().cycle())
        .map(|(number, kind)| (format!("Field_{number}__c"), kind))
        .collect()
}

/// Holds the org's streams while `fill` makes a backlog, then times until `count` more have arrived.
pub fn catch_up(
    org: &Simulator,
    bridge: &mut Process,
    count: usize,
    arrived: impl Fn() -> Result<usize>,
    fill: impl FnOnce(),
) -> Result<Run> {
    org.configure(|settings| settings.silent = true);
    fill();
    bridge.time(count, arrived, || {
        org.configure(|settings| settings.silent = false);
        Ok(())
    })
}

/// The rate at which a client that discards them gets a topic's first `count` events.
pub fn serving_rate(org: &Simulator, topic: &str, count: usize) -> Result<f64> {
    RUNTIME.block_on(async {
        let tls = ClientTlsConfig::new().ca_certificate(Certificate::from_pem(org.ca_pem()));
        let channel = Endpoint::from_shared(org.pubsub_url().to_owned())?.tls_config(tls)?.connect().await?;
        let (credit, requests) = mpsc::unbounded_channel();
        let fetch = FetchRequest {
            topic_name: topic.to_owned(),
            replay_preset: ReplayPreset::Earliest.into(),
            num_requested: 100,
            ..FetchRequest::default()
        };
        let mut request = Request::new(UnboundedReceiverStream::new(requests));
        for (key, value) in
            [("accesstoken", &*org.access_token()), ("instanceurl", org.url()), ("tenantid", ORG_ID)]
        {
            request.metadata_mut().insert(key, value.parse()?);
        }
        credit.send(fetch.clone())?;
        let mut responses = PubSubClient::new(channel).subscribe(request).await?.into_inner();
        let (began, mut received) = (Instant::now(), 0);
        while received < count {
            received += responses.message().await?.context("the stream ended")?.events.len();
            credit.send(fetch.clone())?;
        }
        Ok(received as f64 / began.elapsed().as_secs_f64())
    })
}
