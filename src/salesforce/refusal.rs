//! Why a call to Salesforce failed, and what to do about it.

use std::{error::Error, time::Duration};

use tonic::{Code, Status};

use crate::{
    event::{Fault, causes},
    health::State,
};

const SILENT: &str = "salesforce.silent";

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{fault}")]
pub struct Refusal {
    pub fault: Fault,
    pub policy: Policy,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Policy {
    /// It passes by itself.
    Retry,
    /// Retry with a new token.
    LogIn,
    /// Retry with less credit outstanding.
    AskForLess,
    /// A limit is reached, which frees up over minutes or hours.
    Wait,
    /// Salesforce wants no attempt for half an hour.
    StayAway,
    /// Salesforce no longer knows the replay ID.
    LostPosition,
    /// A person has to act.
    Blocked,
}

impl Policy {
    pub fn because(self, fault: Fault) -> Refusal {
        Refusal { fault, policy: self }
    }

    pub fn state(self) -> State {
        match self {
            Self::Blocked => State::Blocked,
            Self::Retry
            | Self::LogIn
            | Self::AskForLess
            | Self::Wait
            | Self::StayAway
            | Self::LostPosition => State::Retrying,
        }
    }

    /// How long to wait, given the caller's growing backoff.
    pub fn wait(self, backoff: Duration) -> Duration {
        match self {
            Self::Retry | Self::AskForLess | Self::LostPosition => backoff.min(Duration::from_secs(30)),
            Self::LogIn | Self::Wait | Self::Blocked => backoff,
            Self::StayAway => Duration::from_mins(30),
        }
    }
}

/// Our own faults, such as the journal's, are worth another try.
impl From<Fault> for Refusal {
    fn from(fault: Fault) -> Self {
        Policy::Retry.because(fault)
    }
}

/// The kinds of error that the Pub/Sub API reports.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    Unauthenticated,
    ReplayRejected,
    BadRequest,
    TooMuchCredit,
    NoSuchTopic,
    Forbidden,
    Unlicensed,
    SchemaUnavailable,
    AllocationSpent,
    Throttled,
    Unavailable,
    Migrated,
    Disconnected,
}

impl Kind {
    fn of(status: &Status) -> Self {
        let trailer =
            status.metadata().get("error-code").and_then(|code| code.to_str().ok()).unwrap_or_default();
        match trailer.trim_start_matches("sfdc.platform.eventbus.grpc.") {
            "service.auth.error" | "service.auth.headers.invalid" => Self::Unauthenticated,
            "subscription.fetch.replayid.corrupted" => Self::ReplayRejected,
            "subscription.fetch.replayid.validation.failed"
            | "subscription.fetch.requested.events.invalid"
            | "subscription.fetch.topic.mismatch"
            | "schema.validation.failed"
            | "topic.validation.empty" => Self::BadRequest,
            "subscription.fetch.overflow" => Self::TooMuchCredit,
            "topic.not.found" => Self::NoSuchTopic,
            "topic.meta.permission" | "subscription.topic.cannot.subscribe" | "schema.meta.permission" => {
                Self::Forbidden
            }
            "service.tenant.license" => Self::Unlicensed,
            "schema.api.unavailable" => Self::SchemaUnavailable,
            "subscription.limit.exceeded" => Self::AllocationSpent,
            "service.protection.triggered"
            | "service.protection.stream.limit.triggered"
            | "concurrent.client.limit.exceeded" => Self::Throttled,
            "service.unavailable"
            | "topic.api.unavailable"
            | "subscription.internal.error"
            | "subscription.fetch.replay.repeated" => Self::Unavailable,
            code if code.ends_with("org.migrated") => Self::Migrated,
            _ => Self::without_known_trailer(status),
        }
    }

    fn without_known_trailer(status: &Status) -> Self {
        match status.code() {
            // Only a status made on our side has a source.
            _ if status.source().is_some() => Self::Disconnected,
            Code::Unauthenticated => Self::Unauthenticated,
            Code::NotFound => Self::NoSuchTopic,
            Code::PermissionDenied => Self::Forbidden,
            Code::InvalidArgument if status.message().contains("Replay ID validation") => {
                Self::ReplayRejected
            }
            Code::InvalidArgument => Self::BadRequest,
            Code::ResourceExhausted if status.message().contains("delivery limit") => Self::AllocationSpent,
            Code::ResourceExhausted => Self::Throttled,
            _ => Self::Unavailable,
        }
    }

    fn meaning(self) -> (&'static str, Policy, &'static str) {
        match self {
            Self::Unauthenticated => (
                "salesforce.unauthenticated",
                Policy::LogIn,
                "The relay logs in again. If this lasts, the app issues JWT-based access tokens where opaque ones are \
                 needed, sessions are locked to the IP address that they came from, or the user lacks API Enabled.",
            ),
            Self::ReplayRejected => (
                "salesforce.position_lost",
                Policy::LostPosition,
                "The relay subscribes anew, re-reads what it can and announces the rest as a loss.",
            ),
            Self::BadRequest => (
                "salesforce.bad_request",
                Policy::Blocked,
                "Check the topic's name. If it is right, report this message as a fault in sfrelay.",
            ),
            Self::TooMuchCredit => (
                "salesforce.fetch_overflow",
                Policy::AskForLess,
                "The relay subscribes again and asks for fewer events at a time.",
            ),
            Self::NoSuchTopic => (
                "salesforce.topic_not_found",
                Policy::Blocked,
                "Check the name, its letter case and any namespace prefix, as in /event/ns__Order__e or \
                 /data/AccountChangeEvent. The Pub/Sub API carries neither PushTopics nor standard-volume events.",
            ),
            Self::Forbidden => (
                "salesforce.forbidden",
                Policy::Blocked,
                "Check the topic's name, and give the user Read on a platform event, or View All Records on an \
                 object whose changes it takes.",
            ),
            Self::Unlicensed => (
                "salesforce.unlicensed",
                Policy::Wait,
                "This can pass by itself, and the relay keeps trying. If it lasts, ask Salesforce whether the org's \
                 edition includes the Pub/Sub API.",
            ),
            Self::SchemaUnavailable => (
                "salesforce.schema_unavailable",
                Policy::Retry,
                "The relay keeps the events that need this schema, and asks again.",
            ),
            Self::AllocationSpent => (
                "salesforce.allocation_spent",
                Policy::Wait,
                "The relay keeps its position and resumes as the rolling 24 hours free up. Salesforce holds events \
                 for 72 hours. Move other subscribers behind the relay, or buy more deliveries.",
            ),
            Self::Throttled => (
                "salesforce.throttled",
                Policy::Wait,
                "The relay backs off. If this lasts, reduce the org's concurrent subscribers.",
            ),
            Self::Unavailable => (
                "salesforce.unavailable",
                Policy::Retry,
                "The relay keeps trying. If this lasts, see status.salesforce.com.",
            ),
            Self::Migrated => (
                "salesforce.org_migrated",
                Policy::StayAway,
                "The org is being moved. The relay tries again every 30 minutes, as Salesforce asks.",
            ),
            Self::Disconnected => (
                "salesforce.disconnected",
                Policy::Retry,
                "The relay keeps trying. If this lasts, check pubsub_url, that the network lets HTTP/2 through, \
                 HTTPS_PROXY and SSL_CERT_FILE.",
            ),
        }
    }
}

impl Refusal {
    /// The meaning of a Pub/Sub error. `is_format_suspect` is for a token in JWT format, of which none has worked.
    pub(super) fn of_status(status: &Status, is_format_suspect: bool) -> Self {
        let kind = Kind::of(status);
        if kind == Kind::Unauthenticated && is_format_suspect {
            return Policy::Blocked.because(Fault::new(
                "salesforce.jwt_access_token",
                "The login works, but the Pub/Sub API refuses its access token, which is in JWT format",
                "Make the app issue opaque tokens: in its OAuth settings, turn off JWT-based access tokens.",
            ));
        }
        let message = match status.source() {
            Some(source) => format!("The connection to the Pub/Sub API failed: {}", causes(source)),
            None => format!(
                "The Pub/Sub API answered {:?}: {}",
                status.code(),
                status.message().trim_end_matches('.')
            ),
        };
        let (code, policy, remedy) = kind.meaning();
        policy.because(Fault::new(code, message, remedy))
    }

    pub(super) fn of_silence(waited: Duration) -> Self {
        Policy::Retry.because(Fault::new(
            SILENT,
            format!("The Pub/Sub API has said nothing for {}", humantime::format_duration(waited)),
            "The relay connects again. If this repeats, look for a proxy or firewall that drops or buffers \
             long-lived connections. Keep silence_timeout above 270s, the longest gap between keepalives.",
        ))
    }

    pub fn is_silence(&self) -> bool {
        self.fault.code == SILENT
    }

    pub fn is_topic_unknown(&self) -> bool {
        self.fault.code == Kind::NoSuchTopic.meaning().0
    }

    /// Salesforce says the same of an outage and of an ID that it does not know.
    pub fn is_schema_unavailable(&self) -> bool {
        self.fault.code == Kind::SchemaUnavailable.meaning().0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn policy(code: Code, trailer: &str, message: &str) -> Policy {
        let mut status = Status::new(code, message);
        if !trailer.is_empty() {
            let value = format!("sfdc.platform.eventbus.grpc.{trailer}");
            status.metadata_mut().insert("error-code", value.parse().unwrap());
        }
        Kind::of(&status).meaning().1
    }

    #[test]
    fn the_trailer_decides_whatever_the_status() {
        for (trailer, expected) in [
            ("service.auth.error", Policy::LogIn),
            ("subscription.fetch.replayid.corrupted", Policy::LostPosition),
            ("subscription.fetch.replayid.validation.failed", Policy::Blocked),
            ("subscription.fetch.overflow", Policy::AskForLess),
            ("subscription.topic.cannot.subscribe", Policy::Blocked),
            ("service.tenant.license", Policy::Wait),
            ("subscription.limit.exceeded", Policy::Wait),
            ("subscription.fetch.replay.repeated", Policy::Retry),
            ("service.org.migrated", Policy::StayAway),
        ] {
            for code in [Code::InvalidArgument, Code::PermissionDenied, Code::Unavailable] {
                assert_eq!(policy(code, trailer, ""), expected, "{trailer}");
            }
        }
    }

    #[test]
    fn an_unknown_error_never_costs_the_position() {
        for code in (1..=16).map(Code::from_i32) {
            assert_ne!(policy(code, "something.new", "No such thing"), Policy::LostPosition);
        }
        assert_eq!(policy(Code::Unauthenticated, "", ""), Policy::LogIn);
        assert_eq!(policy(Code::Internal, "", "RST_STREAM"), Policy::Retry);
    }
}
