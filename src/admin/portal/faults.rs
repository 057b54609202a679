//! Faults in a partner's terms. An operator's can name settings, hosts, files, fields and other partners,
//! so only listed ones keep their message, and none keeps its remedy.

use crate::event::Fault;

const ASK: &str = "Ask the relay's operator.";

/// Why a delivery failed.
pub fn cause(fault: &Fault) -> Fault {
    let own = fault.message.as_str();
    let (message, remedy) = match fault.code.as_str() {
        "webhook.failed" => (own, "Answer with a 2xx status once you have stored the event."),
        "webhook.unauthorized" => {
            (own, "Check that you verify signatures with the secret that you were given.")
        }
        "webhook.redirected" | "webhook.not_found" | "webhook.gone" => {
            (own, "Accept a POST at the agreed address, or give the relay's operator the new one.")
        }
        "webhook.unsupported" => (own, "Accept the content type application/cloudevents+json."),
        "webhook.too_large" => (own, "Raise your limit on the size of a request, then retry the event."),
        "webhook.throttled" | "webhook.unavailable" => (own, "The relay keeps trying."),
        "webhook.timeout" => (own, "Answer first, and do slow work afterwards."),
        "webhook.unreachable" | "webhook.no_answer" => {
            ("your endpoint cannot be reached, or closed the connection", "Check that it is up.")
        }
        "webhook.tls" => ("TLS with your endpoint failed", "Check its certificate."),
        "delivery.rejecting" => ("your endpoint has rejected many events in a row", ASK),
        _ => return Fault::new("portal.undelivered", "the relay could not deliver", ASK),
    };
    Fault { code: fault.code.clone(), message: message.to_owned(), remedy: remedy.to_owned() }
}

/// Why a call failed.
pub fn refusal(fault: Fault) -> Fault {
    match fault.code.as_str() {
        "admin.bad_request" | "admin.too_many_requests" | "delivery.too_many_jobs" => fault,
        "admin.not_found" => Fault { remedy: "Reload the list.".to_owned(), ..fault },
        _ => Fault::new(
            "admin.unavailable",
            "the relay cannot answer just now",
            format!("Try again later. {ASK}"),
        ),
    }
}
