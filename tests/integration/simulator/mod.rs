//! The simulator against Salesforce's documented behaviour, through plain clients and not the relay's.

mod changes;
mod oauth;
mod rest;
mod stream;

use std::time::Duration;

use apache_avro::{Schema, reader::datum::GenericDatumReader};
use bytes::Bytes;
use serde_json::Value;
use sfrelay::{
    proto::{
        ConsumerEvent, FetchRequest, FetchResponse, ReplayPreset, SchemaRequest, pub_sub_client::PubSubClient,
    },
    simulator::{ORG_ID, Simulator},
};
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Request, Status, Streaming, transport::Channel};

const DAY: Duration = Duration::from_hours(24);
const PATIENCE: Duration = Duration::from_secs(60);

fn http() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().build().unwrap()
}

async fn grpc(org: &Simulator) -> PubSubClient<Channel> {
    PubSubClient::connect(org.pubsub_url().to_owned()).await.unwrap()
}

fn signed<T>(org: &Simulator, message: T) -> Request<T> {
    let mut request = Request::new(message);
    for (key, value) in
        [("accesstoken", &*org.access_token()), ("instanceurl", org.url()), ("tenantid", ORG_ID)]
    {
        request.metadata_mut().insert(key, value.parse().unwrap());
    }
    request
}

fn error_code(status: &Status) -> &str {
    let code = status.metadata().get("error-code").unwrap().to_str().unwrap();
    code.strip_prefix("sfdc.platform.eventbus.grpc.").unwrap()
}

#[derive(Debug)]
struct Subscriber {
    requests: mpsc::UnboundedSender<FetchRequest>,
    responses: Streaming<FetchResponse>,
}

impl Subscriber {
    /// Starts after `replay_id`, or at the earliest event.
    async fn open(
        org: &Simulator,
        topic: &str,
        replay_id: Option<&Bytes>,
        credit: i32,
    ) -> Result<Self, Status> {
        let (requests, outgoing) = mpsc::unbounded_channel();
        let preset = if replay_id.is_some() { ReplayPreset::Custom } else { ReplayPreset::Earliest };
        let first = FetchRequest {
            topic_name: topic.to_owned(),
            replay_preset: preset.into(),
            replay_id: replay_id.cloned().unwrap_or_default(),
            num_requested: credit,
        };
        requests.send(first).unwrap();
        let responses =
            grpc(org).await.subscribe(signed(org, UnboundedReceiverStream::new(outgoing))).await?;
        Ok(Self { requests, responses: responses.into_inner() })
    }

    fn grant(&self, num_requested: i32) {
        self.requests.send(FetchRequest { num_requested, ..FetchRequest::default() }).unwrap();
    }

    async fn next(&mut self) -> Result<Option<FetchResponse>, Status> {
        tokio::time::timeout(PATIENCE, self.responses.message()).await.unwrap()
    }

    async fn response(&mut self) -> FetchResponse {
        self.next().await.unwrap().unwrap()
    }
}

/// Up to 100 of a topic's retained events.
async fn retained(org: &Simulator, topic: &str) -> Vec<ConsumerEvent> {
    Subscriber::open(org, topic, None, 100).await.unwrap().response().await.events
}

async fn decode(org: &Simulator, event: &ConsumerEvent) -> Value {
    let event = event.event.as_ref().unwrap();
    let request = signed(org, SchemaRequest { schema_id: event.schema_id.clone() });
    let schema =
        Schema::parse_str(&grpc(org).await.get_schema(request).await.unwrap().get_ref().schema_json).unwrap();
    let mut payload = &event.payload[..];
    let value = GenericDatumReader::builder(&schema).build().unwrap().read_value(&mut payload).unwrap();
    assert!(payload.is_empty(), "bytes are left over");
    value.try_into().unwrap()
}
