//! What a partner's answer, or the lack of one, means for an event.

use std::time::{Duration, SystemTime};

use http::{HeaderMap, StatusCode, header::RETRY_AFTER};
use reqwest::Response;

use crate::{
    config::SecretUrl,
    destination::Outcome,
    event::{Answer, Fault},
    net,
};

/// How much of a reply is read, and kept with a dead letter.
const REPLY_LIMIT: usize = 4096;
/// How long a reply's body may trail its status.
const REPLY_TIME: Duration = Duration::from_secs(1);
/// A longer `Retry-After` is more likely a mistake than a wish.
const LONGEST_WAIT: Duration = Duration::from_hours(1);

pub async fn of_response(url: &SecretUrl, response: Response) -> Outcome {
    let (status, after) = (response.status(), retry_after(response.headers()));
    // Reading to the end also frees the connection for the next request.
    let body = tokio::time::timeout(REPLY_TIME, net::read_start(response, REPLY_LIMIT)).await;
    let body = body.map(|(body, _)| body).unwrap_or_default();
    let reply = || Some(format!("HTTP {status}: {}", String::from_utf8_lossy(&body).trim()));
    let fault = |code, remedy| Fault::new(code, format!("{url} answered HTTP {}", label(status)), remedy);
    match status.as_u16() {
        status @ 200..=299 => Outcome::Delivered(Answer::Http { status }),
        300..=399 => Outcome::Blocked(fault(
            "webhook.redirected",
            "Redirects are not followed. Set `url` to the final address.",
        )),
        401 | 403 | 407 => Outcome::Blocked(fault(
            "webhook.unauthorized",
            "Check that the partner has the same `secret`, and check `headers`, `oauth` and the relay's clock.",
        )),
        404 | 405 | 421 => Outcome::Blocked(fault("webhook.not_found", "Check `url`. It must take a POST.")),
        410 => Outcome::Blocked(fault(
            "webhook.gone",
            "The partner has retired this endpoint. Change `url`, or remove the destination.",
        )),
        415 => Outcome::Blocked(fault(
            "webhook.unsupported",
            "The endpoint must accept the content type application/cloudevents+json.",
        )),
        413 => Outcome::Rejected {
            cause: fault(
                "webhook.too_large",
                "Have the partner raise its limit, or leave out long `fields`. Then retry the dead letter.",
            ),
            reply: reply(),
        },
        429 => Outcome::Retry {
            after,
            cause: fault(
                "webhook.throttled",
                "The relay waits and tries again. Set `rate_limit` to stay within the partner's.",
            ),
        },
        // From 520 on, a CDN is speaking for an origin that it cannot reach.
        408 | 425 | 502..=504 | 520..=530 => Outcome::Retry {
            after,
            cause: fault("webhook.unavailable", "The relay keeps trying. Tell the partner if it lasts."),
        },
        _ => Outcome::Failed { cause: fault("webhook.failed", FAILED), reply: reply() },
    }
}

pub fn of_error(url: &SecretUrl, timeout: Duration, error: reqwest::Error) -> Outcome {
    if net::is_tls_error(&error) {
        Outcome::Blocked(Fault::new(
            "webhook.tls",
            format!("TLS with {url} failed: {}", net::describe(error)),
            "Check `url` and the partner's certificate, and `ca`, `client_certificate` and `client_key`.",
        ))
    } else if error.is_connect() || was_never_sent(&error) {
        Outcome::retry(Fault::new(
            "webhook.unreachable",
            format!("cannot connect to {url}: {}", net::describe(error)),
            "The relay keeps trying. Check `url`, the network, and whether the partner wants a `client_certificate`.",
        ))
    } else {
        // The request may have arrived, and one event can hang or crash a handler every time.
        let cause = if error.is_timeout() {
            let message = format!("{url} did not answer within {}", humantime::format_duration(timeout));
            Fault::new(
                "webhook.timeout",
                message,
                format!("Raise `timeout` if the partner needs longer. {FAILED}"),
            )
        } else {
            Fault::new("webhook.no_answer", format!("{url} did not answer: {}", net::describe(error)), FAILED)
        };
        Outcome::Failed { cause, reply: None }
    }
}

const FAILED: &str = "The relay keeps trying, and makes a dead letter of an event that alone still fails after `give_up_after`.";

/// The partner closed the connection as soon as it was made.
fn was_never_sent(error: &reqwest::Error) -> bool {
    anyhow::Chain::new(error).any(|cause| cause.downcast_ref().is_some_and(hyper::Error::is_canceled))
}

fn label(status: StatusCode) -> String {
    status.canonical_reason().map_or_else(|| status.as_str().to_owned(), |_| status.to_string())
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    let wait = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok()?,
        Err(_) => httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok()?,
    };
    Some(wait.min(LONGEST_WAIT))
}
