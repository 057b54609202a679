//! The Pub/Sub API's calls, on one connection for each org.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use futures::{StreamExt, TryFutureExt, stream::BoxStream};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Request, Response, Status, transport::Channel};

use super::{Policy, Refusal, Session, Token, channel::Dialer, decode::Schema};
use crate::{
    config,
    event::{Fault, ReplayId, Result},
    proto::{
        FetchRequest, FetchResponse, ProducerEvent, PublishRequest, PublishResult, ReplayPreset,
        SchemaRequest, TopicInfo, TopicRequest, pub_sub_client::PubSubClient,
    },
};

const CALL_TIMEOUT: Duration = Duration::from_secs(30);
/// A hundred events of the largest size. A response that is refused would be refused on every retry.
const MAX_RESPONSE_BYTES: usize = 128 << 20;
const SCHEMA_UNUSABLE: &str = "salesforce.schema_unusable";

/// Clones share the connection and the schemas.
#[derive(Clone)]
pub struct PubSub(Arc<Shared>);

struct Shared {
    session: Session,
    dialer: Dialer,
    channel: Mutex<Arc<Channel>>,
    schemas: Mutex<HashMap<String, Arc<Schema>>>,
    /// Set once a token in JWT format has worked, after which a refusal means only that one has expired.
    takes_jwt: AtomicBool,
}

/// Where a subscription begins.
pub enum Start {
    Latest,
    Earliest,
    After(ReplayId),
}

impl PubSub {
    pub fn new(org: &config::Org, session: Session) -> Result<Self> {
        let dialer = Dialer::new(org)?;
        let channel = Mutex::new(Arc::new(dialer.channel()));
        Ok(Self(Arc::new(Shared {
            session,
            dialer,
            channel,
            schemas: Mutex::default(),
            takes_jwt: false.into(),
        })))
    }

    pub fn session(&self) -> &Session {
        &self.0.session
    }

    /// Spends no deliveries.
    pub async fn topic(&self, name: &str) -> Result<TopicInfo, Refusal> {
        let line = self.line().await?;
        line.call(line.client().get_topic(line.request(TopicRequest { topic_name: name.to_owned() }))).await
    }

    /// Asks Salesforce once for each ID.
    pub async fn schema(&self, id: &str) -> Result<Arc<Schema>, Refusal> {
        if let Some(known) = self.0.schemas.lock().get(id) {
            return Ok(known.clone());
        }
        let schema = Schema::compile(id, &self.schema_json(id).await?).map_err(|reason| {
            let remedy = "Report this message as a fault in sfrelay.";
            Policy::Blocked.because(Fault::new(SCHEMA_UNUSABLE, format!("Schema {id}: {reason}"), remedy))
        })?;
        Ok(self.0.schemas.lock().entry(id.to_owned()).or_insert(Arc::new(schema)).clone())
    }

    /// Asks Salesforce every time.
    pub async fn schema_json(&self, id: &str) -> Result<String, Refusal> {
        let line = self.line().await?;
        let request = line.request(SchemaRequest { schema_id: id.to_owned() });
        Ok(line.call(line.client().get_schema(request)).await?.schema_json)
    }

    /// One result for each event, in order. Any of them may hold an error.
    pub async fn publish(
        &self,
        topic: &str,
        events: Vec<ProducerEvent>,
    ) -> Result<Vec<PublishResult>, Refusal> {
        let line = self.line().await?;
        let request = line.request(PublishRequest { topic_name: topic.to_owned(), events });
        Ok(line.call(line.client().publish(request)).await?.results)
    }

    /// Nothing acknowledges a subscription, so its refusal comes from [`Subscription::next`].
    pub async fn subscribe(&self, topic: &str, start: Start, credit: usize) -> Result<Subscription, Refusal> {
        let (preset, replay_id) = match start {
            Start::Latest => (ReplayPreset::Latest, Default::default()),
            Start::Earliest => (ReplayPreset::Earliest, Default::default()),
            Start::After(replay_id) => (ReplayPreset::Custom, replay_id.0),
        };
        let line = self.line().await?;
        let (requests, outgoing) = mpsc::unbounded_channel();
        let first = FetchRequest { replay_preset: preset.into(), replay_id, ..fetch(topic, credit) };
        requests.send(first).expect("we hold the receiver");
        let (mut client, session) = (line.client(), self.session().clone());
        let request = line.request(UnboundedReceiverStream::new(outgoing));
        let opening = async move {
            let response = client.subscribe(request).await?;
            session.observe(response.metadata().as_ref());
            Ok(response.into_inner())
        };
        Ok(Subscription {
            line,
            topic: topic.to_owned(),
            requests,
            responses: opening.try_flatten_stream().boxed(),
        })
    }

    async fn line(&self) -> Result<Line, Refusal> {
        let token = self.session().token().await?;
        Ok(Line { shared: self.0.clone(), channel: self.0.channel.lock().clone(), token })
    }
}

fn fetch(topic: &str, credit: usize) -> FetchRequest {
    FetchRequest { topic_name: topic.to_owned(), num_requested: credit as i32, ..FetchRequest::default() }
}

impl Refusal {
    pub fn is_schema_unusable(&self) -> bool {
        self.fault.code == SCHEMA_UNUSABLE
    }
}

/// The connection and the token that one call uses.
struct Line {
    shared: Arc<Shared>,
    channel: Arc<Channel>,
    token: Arc<Token>,
}

impl Line {
    fn client(&self) -> PubSubClient<Channel> {
        PubSubClient::new(Channel::clone(&self.channel)).max_decoding_message_size(MAX_RESPONSE_BYTES)
    }

    fn request<T>(&self, message: T) -> Request<T> {
        let Token { access, instance_url, org_id, .. } = &*self.token;
        let instance_url = instance_url.origin().ascii_serialization();
        let mut request = Request::new(message);
        for (key, text) in [("accesstoken", access), ("instanceurl", &instance_url), ("tenantid", org_id)] {
            let mut value: tonic::metadata::AsciiMetadataValue = text.parse().expect("the login checked it");
            value.set_sensitive(key == "accesstoken");
            request.metadata_mut().insert(key, value);
        }
        request
    }

    async fn call<T>(&self, call: impl Future<Output = Result<Response<T>, Status>>) -> Result<T, Refusal> {
        let answer = tokio::time::timeout(CALL_TIMEOUT, call).await.map_err(|_| self.silent(CALL_TIMEOUT))?;
        let response = answer.map_err(|status| self.refusal(&status))?;
        self.shared.session.observe(response.metadata().as_ref());
        self.shared.takes_jwt.fetch_or(self.token.is_jwt(), Relaxed);
        Ok(response.into_inner())
    }

    fn refusal(&self, status: &Status) -> Refusal {
        self.shared.session.observe(status.metadata().as_ref());
        if status.code() == tonic::Code::Unauthenticated {
            self.shared.session.rejected(&self.token);
        }
        Refusal::of_status(status, self.token.is_jwt() && !self.shared.takes_jwt.load(Relaxed))
    }

    /// The connection may be dead without knowing it, so later calls take a new one.
    fn silent(&self, waited: Duration) -> Refusal {
        let mut shared_channel = self.shared.channel.lock();
        if Arc::ptr_eq(&shared_channel, &self.channel) {
            *shared_channel = Arc::new(self.shared.dialer.channel());
        }
        Refusal::of_silence(waited)
    }
}

/// One open stream. Dropping it ends the stream.
pub struct Subscription {
    line: Line,
    topic: String,
    requests: mpsc::UnboundedSender<FetchRequest>,
    responses: BoxStream<'static, Result<FetchResponse, Status>>,
}

impl Subscription {
    /// `None` when Salesforce has ended the stream without an error. Cancelling it loses nothing.
    pub async fn next(&mut self) -> Result<Option<FetchResponse>, Refusal> {
        self.responses.next().await.transpose().map_err(|status| self.line.refusal(&status))
    }

    /// Asks for `credit` more events. If the stream has ended, [`Self::next`] says so.
    pub fn grant(&self, credit: usize) {
        self.requests.send(fetch(&self.topic, credit)).ok();
    }

    /// Gives up on a stream that has said nothing for `waited`.
    pub fn abandon(self, waited: Duration) -> Refusal {
        self.line.silent(waited)
    }
}
