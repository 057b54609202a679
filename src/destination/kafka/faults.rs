//! librdkafka's errors, as causes with remedies.

use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};

use crate::{
    destination::{
        Obstacle::{self, Down, Misconfigured},
        Outcome,
    },
    event::Fault,
};

/// From a client's error callback.
pub fn of_complaint(code: Code, reason: &str) -> Obstacle {
    // The timings at the end differ each time, and the problem does not.
    let reason = reason.split(" (after ").next().unwrap_or(reason).trim_end_matches('.');
    if code == Code::Authentication {
        let remedy = "Check `sasl.mechanism`, `sasl.username` and `sasl.password` under `properties`, or `oauth` or `msk_iam`.";
        Misconfigured(Fault::new("kafka.login", format!("cannot log in to Kafka: {reason}"), remedy))
    } else if reason.contains("SSL routines") && !reason.contains("unexpected eof") {
        let remedy = "Check the port, `security.protocol` and the `ssl.` settings under `properties`.";
        Misconfigured(Fault::new("kafka.tls", format!("TLS with Kafka failed: {reason}"), remedy))
    } else if is_denial(code) || reason.contains("uthorization failed") {
        denied(reason)
    } else if code == Code::Fatal {
        Down(restarted(reason))
    } else {
        let remedy = "The relay keeps trying. Check `brokers`, the network, `security.protocol` and the brokers' advertised listeners.";
        Down(Fault::new("kafka.unreachable", format!("cannot reach Kafka: {reason}"), remedy))
    }
}

/// For an error that is its own explanation.
pub fn of_error(error: &KafkaError) -> Option<Obstacle> {
    if let KafkaError::ClientCreation(reason) | KafkaError::ClientConfig(_, reason, ..) = error {
        let message = format!("librdkafka refuses its settings: {reason}");
        return Some(Misconfigured(Fault::new("kafka.settings", message, "Correct `properties`.")));
    }
    match code(error)? {
        code if is_denial(code) => Some(denied(&code.to_string())),
        Code::Fenced | Code::ProducerFenced | Code::InvalidProducerEpoch => Some(Down(Fault::new(
            "kafka.fenced",
            "another producer has taken this destination's transactional ID, or its transaction timed out",
            "If this repeats, two relays share the ID. Give each its own `transactional_id`.",
        ))),
        code @ (Code::InvalidRecord
        | Code::InvalidTopic
        | Code::InvalidTransactionTimeout
        | Code::PolicyViolation
        | Code::UnsupportedFeature
        | Code::UnsupportedCompressionType
        | Code::UnsupportedForMessageFormat) => Some(Misconfigured(Fault::new(
            "kafka.refused",
            format!("Kafka refuses what the relay sends: {code}"),
            "Check the topic's validation and policies, and `properties`. The broker's log has the detail.",
        ))),
        _ => None,
    }
}

pub fn unexplained(error: &KafkaError) -> Obstacle {
    Down(Fault::new(
        "kafka.unavailable",
        format!("Kafka did not confirm a request: {error}"),
        "The relay keeps trying. Check that the topics' partitions have leaders and enough in-sync replicas.",
    ))
}

pub fn restarted(why: &str) -> Fault {
    let remedy = "Nothing is lost. If it repeats, read the brokers' logs.";
    Fault::new("kafka.restarted", format!("the producer starts over: {why}"), remedy)
}

pub fn too_large(topic: &str, bytes: usize) -> Outcome {
    let cause = Fault::new(
        "kafka.too_large",
        format!("an event of about {bytes} bytes is too large for the topic `{topic}`"),
        "Raise the topic's max.message.bytes, or leave out long `fields`. Then retry the dead letter.",
    );
    Outcome::Rejected { cause, reply: None }
}

pub fn is_too_large(code: Code) -> bool {
    matches!(code, Code::MessageSizeTooLarge | Code::MessageBatchTooLarge)
}

/// One failed batch fails those behind it too, with errors that say only that.
pub fn root_cause(errors: &[Code]) -> Option<Code> {
    let is_knock_on = |code: &&Code| {
        matches!(code, Code::PurgeQueue | Code::PurgeInflight | Code::OutOfOrderSequenceNumber)
    };
    errors.iter().find(|code| !is_knock_on(code)).or(errors.first()).copied()
}

/// Whether a transaction's call cannot simply be repeated.
pub fn is_fatal(error: &KafkaError) -> bool {
    matches!(error, KafkaError::Transaction(error) if !error.is_retriable())
}

fn code(error: &KafkaError) -> Option<Code> {
    match error {
        KafkaError::Transaction(error) => Some(error.code()),
        KafkaError::AdminOp(code) => Some(*code),
        error => error.rdkafka_error_code(),
    }
}

fn is_denial(code: Code) -> bool {
    matches!(
        code,
        Code::TopicAuthorizationFailed
            | Code::ClusterAuthorizationFailed
            | Code::TransactionalIdAuthorizationFailed
    )
}

fn denied(reason: &str) -> Obstacle {
    Misconfigured(Fault::new(
        "kafka.denied",
        format!("Kafka denies the relay's user: {reason}"),
        "Allow it Write, Describe, DescribeConfigs and Create on its topics. With `exactly_once`, also Read \
         on the checkpoint topic and Write on its transactional ID.",
    ))
}
