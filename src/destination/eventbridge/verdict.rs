//! What EventBridge's answers mean for an event.

use std::error::Error;

use aws_sdk_eventbridge::{
    error::{ProvideErrorMetadata, SdkError},
    types::PutEventsResultEntry,
};

use crate::{
    destination::{Obstacle, Outcome},
    event::{Answer, Fault, causes},
    net,
};

const GRANT: &str = "Check the credentials, and allow them events:PutEvents and events:DescribeEventBus on the bus. \
                     If its owner allows only the first, set `verify_bus: false`.";
const QUOTA: &str = "The relay keeps trying. If it lasts, raise the region's PutEvents quota.";

pub fn of_entry(entry: &PutEventsResultEntry) -> Outcome {
    let code = match (entry.error_code(), entry.event_id()) {
        (None, Some(id)) => return Outcome::Delivered(Answer::EventBridge { event_id: id.to_owned() }),
        (code, _) => code.unwrap_or("no event ID"),
    };
    let fault = |name, remedy| Fault::new(name, format!("EventBridge answered an entry with {code}"), remedy);
    // The message may quote the event.
    let reply = Some(format!("{code}: {}", entry.error_message().unwrap_or_default()));
    match code {
        "ThrottlingException" => Outcome::retry(fault("eventbridge.throttled", QUOTA)),
        "InternalFailure" | "InternalException" => {
            Outcome::retry(fault("eventbridge.unavailable", "The relay keeps trying."))
        }
        "AccessDeniedException"
        | "InvalidAccountIdException"
        | "NotAuthorizedForSourceException"
        | "NotAuthorizedForDetailTypeException" => Outcome::Blocked(fault("eventbridge.denied", GRANT)),
        "MalformedDetail" | "InvalidArgument" | "RedactionFailure" => Outcome::Rejected {
            cause: fault("eventbridge.rejected", "The dead letter holds EventBridge's reason."),
            reply,
        },
        _ => Outcome::Failed {
            cause: fault("eventbridge.failed", "The relay keeps trying until `give_up_after`."),
            reply,
        },
    }
}

pub fn too_large(reply: Option<String>) -> Outcome {
    let remedy = "Leave out long `fields`, then retry the dead letter.";
    Outcome::Rejected {
        cause: Fault::new("eventbridge.too_large", "the event is too large for EventBridge", remedy),
        reply,
    }
}

/// The reason, if a call was refused for what it held.
pub fn complaint(error: &SdkError<impl ProvideErrorMetadata>) -> Option<String> {
    let is_invalid = error.code() == Some("ValidationException") || status(error) == Some(413);
    is_invalid.then(|| error.message().unwrap_or("the request's size is too large").to_owned())
}

/// For an event that drew a `complaint` on its own.
pub fn of_complaint(reason: String) -> Outcome {
    if reason.to_ascii_lowercase().contains("size") {
        return too_large(Some(reason));
    }
    let remedy = "Check `bus`. The relay keeps trying until `give_up_after`.";
    let cause = Fault::new("eventbridge.failed", "EventBridge answered with ValidationException", remedy);
    Outcome::Failed { cause, reply: Some(reason) }
}

pub fn of_call(bus: &str, error: &SdkError<impl ProvideErrorMetadata + Error + 'static>) -> Obstacle {
    let Some(status) = status(error) else {
        return of_unanswered(error);
    };
    let code = error.code().map_or_else(|| format!("HTTP {status}"), str::to_owned);
    // A signature error's message goes on to quote the request, session token included.
    let reason = error.message().and_then(|message| message.lines().next()).unwrap_or("no reason");
    let message = format!("EventBridge answered with {code}: {}", reason.trim_end_matches('.'));
    if code == "ResourceNotFoundException" {
        Obstacle::Misconfigured(Fault::new(
            "eventbridge.no_bus",
            format!("the bus `{bus}` does not exist, and AWS would discard events sent to it"),
            "Check `bus`, `region` and the account, or create the bus.",
        ))
    } else if code.contains("Throttl") || code == "LimitExceededException" || status == 429 {
        Obstacle::Down(Fault::new("eventbridge.throttled", message, QUOTA))
    } else if (300..500).contains(&status) && status != 408 {
        Obstacle::Misconfigured(Fault::new("eventbridge.denied", message, GRANT))
    } else {
        Obstacle::Down(Fault::new("eventbridge.unavailable", message, "The relay keeps trying."))
    }
}

fn of_unanswered(error: &SdkError<impl Error + 'static>) -> Obstacle {
    let message = format!("cannot call EventBridge: {}", causes(error));
    if net::is_tls_error(error) {
        let remedy = "Check `endpoint_url`, HTTPS_PROXY and SSL_CERT_FILE.";
        Obstacle::Misconfigured(Fault::new("eventbridge.tls", message, remedy))
    } else if message.contains("credential") {
        let remedy =
            "Give the relay AWS credentials, such as a role for its service account, and check `role_arn`.";
        Obstacle::Misconfigured(Fault::new("eventbridge.credentials", message, remedy))
    } else {
        let remedy = "The relay keeps trying. Check the network, `region` and `endpoint_url`.";
        Obstacle::Down(Fault::new("eventbridge.unreachable", message, remedy))
    }
}

fn status<E>(error: &SdkError<E>) -> Option<u16> {
    error.raw_response().map(|response| response.status().as_u16())
}
