//! One gRPC call: its admission, its ID, and errors as Salesforce words them.

use tonic::{Code, Status, metadata::MetadataMap};

use crate::simulator::{Call, script::Refusal, sessions::JWT_PREFIX, state::State};

const CODE_PREFIX: &str = "sfdc.platform.eventbus.grpc.";

/// Where Salesforce's status for a code is unconfirmed, this has the likeliest.
#[rustfmt::skip]
const ERRORS: &[(&str, Code, &str)] = &[
    ("service.auth.error", Code::Unauthenticated, "An authentication exception occurred. Provide valid authentication via metadata headers."),
    ("service.auth.headers.invalid", Code::Unauthenticated, "Provide valid auth headers. The auth headers can't be blank."),
    ("subscription.fetch.replayid.corrupted", Code::InvalidArgument, "The Replay ID validation failed. Ensure that the Replay ID is valid."),
    ("subscription.fetch.replayid.validation.failed", Code::InvalidArgument, "The CUSTOM replay preset needs a Replay ID."),
    ("subscription.fetch.requested.events.invalid", Code::InvalidArgument, "The requested number of events in a fetch request must be greater than zero."),
    ("subscription.fetch.topic.mismatch", Code::InvalidArgument, "The topic differs from that of the first fetch request."),
    ("subscription.fetch.overflow", Code::InvalidArgument, "Too many requested events are outstanding."),
    ("topic.not.found", Code::NotFound, "The topic information was not found. Ensure the topic name is correct and that the topic exists."),
    ("topic.meta.permission", Code::PermissionDenied, "An error occurred while getting the metadata. Ensure the credentials and topic name are correct."),
    ("topic.validation.empty", Code::InvalidArgument, "The topic name can't be blank."),
    ("subscription.topic.cannot.subscribe", Code::PermissionDenied, "The user can't subscribe to this topic."),
    ("service.tenant.license", Code::PermissionDenied, "The org isn't licensed for Pub/Sub API."),
    ("schema.api.unavailable", Code::Unavailable, "The schema information is unavailable."),
    ("schema.meta.permission", Code::PermissionDenied, "The user can't read this schema."),
    ("schema.validation.failed", Code::InvalidArgument, "The schema ID can't be blank."),
    ("subscription.limit.exceeded", Code::ResourceExhausted, "You have exceeded the event delivery limit for your org."),
    ("service.protection.triggered", Code::ResourceExhausted, "The service received too many requests."),
    ("service.protection.stream.limit.triggered", Code::ResourceExhausted, "The stream received too many requests."),
    ("concurrent.client.limit.exceeded", Code::ResourceExhausted, "The org has too many concurrent clients."),
    ("service.unavailable", Code::Unavailable, "The service is unavailable."),
    ("topic.api.unavailable", Code::Unavailable, "The topic information is unavailable."),
    ("subscription.internal.error", Code::Internal, "The subscription met an internal error."),
    ("subscription.fetch.replay.repeated", Code::Internal, "The Replay ID went backwards."),
    ("service.org.migrated", Code::Unavailable, "The org has moved to another instance."),
    ("publish.event.count.invalid", Code::InvalidArgument, "The publish request has no events."),
    ("publish.topic.mismatch", Code::InvalidArgument, "The topic differs from that of the first publish request."),
    ("publish.topic.validation.empty", Code::InvalidArgument, "The topic name can't be blank."),
    ("publish.stream.sweeper.timeout", Code::DeadlineExceeded, "The publish stream was idle."),
    ("managed.subscription.already.active", Code::AlreadyExists, "An active managed subscription with the same ID already exists."),
];

/// A code may be given by its end, such as `org.migrated`.
fn look_up(code: &str) -> Option<&'static (&'static str, Code, &'static str)> {
    ERRORS.iter().find(|(known, ..)| {
        known.strip_suffix(code).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    })
}

pub fn check_error_code(code: &str) -> anyhow::Result<()> {
    let known = || ERRORS.iter().map(|(known, ..)| *known).collect::<Vec<_>>().join(", ");
    anyhow::ensure!(look_up(code).is_some(), "{code} is not one of the error codes: {}", known());
    Ok(())
}

pub struct Rpc {
    call: Call,
    pub id: String,
}

impl Rpc {
    /// Counts the call, then applies the script and checks its credentials.
    pub fn admit(state: &mut State, call: Call, metadata: &MetadataMap) -> Result<Self, Status> {
        let rpc = Self { call, id: uuid::Uuid::new_v4().simple().to_string() };
        if let Some(Refusal::Grpc { code }) = state.script.arrive(call) {
            return Err(rpc.error(&code));
        }
        let [token, instance, tenant] = ["accesstoken", "instanceurl", "tenantid"]
            .map(|key| metadata.get(key).and_then(|value| value.to_str().ok()).unwrap_or_default());
        if [token, instance, tenant].contains(&"") {
            return Err(rpc.error("service.auth.headers.invalid"));
        }
        let our_org = tenant.get(..15) == state.settings.org_id.get(..15);
        let is_wrong_format = token.starts_with(JWT_PREFIX) && !state.settings.pubsub_takes_jwt;
        if !our_org || is_wrong_format || !state.accepts_token(token) {
            return Err(rpc.error("service.auth.error"));
        }
        Ok(rpc)
    }

    pub fn error(&self, code: &str) -> Status {
        let (code, status, message) = look_up(code).expect("error codes are checked before use");
        let kind =
            if code.ends_with("headers.invalid") { "Base".to_owned() } else { format!("{:?}", self.call) };
        let mut trailers = MetadataMap::new();
        for (key, value) in
            [("error-code", format!("{CODE_PREFIX}{code}")), ("rpc-id", self.id.clone()), ("type", kind)]
        {
            trailers.insert(key, value.parse().expect("trailers are ASCII"));
        }
        Status::with_metadata(*status, format!("{message} rpcId: {}", self.id), trailers)
    }

    /// Refuses a topic that the org lacks.
    pub fn check_topic(&self, state: &State, topic: &str) -> Result<(), Status> {
        Err(self.error(match topic {
            _ if state.bus.topics.contains_key(topic) => return Ok(()),
            "" if self.call == Call::Publish => "publish.topic.validation.empty",
            "" => "topic.validation.empty",
            _ if topic.starts_with('/') => "topic.not.found",
            _ => "topic.meta.permission",
        }))
    }
}
