//! What a failed REST call means.

use reqwest::StatusCode;
use serde::Deserialize;

use super::Limit;
use crate::{
    event::Fault,
    net::ReplyError,
    salesforce::{Policy, Refusal},
};

const TOO_LARGE: &str = "REPLY_TOO_LARGE";
const KEEPS_TRYING: &str =
    "The relay keeps trying. If this lasts, check the network and status.salesforce.com.";

/// A [`Refusal`] with Salesforce's `errorCode`, for the callers that have a way around some.
#[derive(Debug)]
pub struct Failure {
    code: String,
    refusal: Refusal,
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self { code: String::new(), refusal }
    }
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        failure.refusal
    }
}

impl From<ReplyError> for Failure {
    fn from(error: ReplyError) -> Self {
        let code = if matches!(error, ReplyError::TooLarge(_)) { TOO_LARGE } else { "" };
        Self { code: code.to_owned(), ..Self::unreachable(error) }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Reported {
    error_code: String,
    message: String,
}

impl Failure {
    pub fn is(&self, code: &str) -> bool {
        self.code == code
    }

    /// Whether asking for less at a time may help.
    pub fn is_too_much(&self) -> bool {
        [TOO_LARGE, "QUERY_TIMEOUT", "OPERATION_TOO_LARGE", "EXCEEDED_ID_LIMIT"].contains(&self.code.as_str())
    }

    /// Whether Salesforce understood the request and turned it down.
    pub fn is_rejection(&self) -> bool {
        !self.code.is_empty() && self.refusal.policy == Policy::Blocked
    }

    pub(super) fn of_reply(path: &str, status: StatusCode, body: &[u8]) -> Self {
        let reported = serde_json::from_slice::<Vec<Reported>>(body).unwrap_or_default().into_iter().next();
        let Reported { error_code, message } = reported.unwrap_or_default();
        let (code, policy, remedy) = meaning(path, status, &error_code, &message);
        // An error in a query starts by quoting the query.
        let reason: String = message.lines().last().unwrap_or_default().chars().take(300).collect();
        let message = format!("Salesforce answered {path} with {} {error_code} {reason}", status.as_u16());
        let fault = Fault::new(code, message.trim_end_matches([' ', '.']), remedy);
        Self { code: error_code, refusal: policy.because(fault) }
    }

    pub(super) fn reserve_reached(Limit { max, remaining }: Limit, percent: u8) -> Self {
        let fault = Fault::new(
            "salesforce.api_reserve",
            format!("The org has {remaining} of its {max} daily API calls left, and {percent}% are reserved"),
            "The resync goes on as the rolling 24 hours free up. To go on now, lower resync.api_reserve.",
        );
        Policy::Wait.because(fault).into()
    }

    pub(super) fn silent() -> Self {
        Self::unreachable("it timed out")
    }

    pub(super) fn unreachable(cause: impl std::fmt::Display) -> Self {
        let message = format!("A call to Salesforce's REST API failed: {cause}");
        Refusal::from(Fault::new("salesforce.rest.unavailable", message, KEEPS_TRYING)).into()
    }

    pub fn unexpected(what: &str) -> Self {
        let remedy = "The relay keeps trying. If this lasts, check for a proxy that answers in its place.";
        Refusal::from(Fault::new("salesforce.rest.unexpected", format!("Salesforce's reply {what}"), remedy))
            .into()
    }
}

fn meaning(
    path: &str,
    status: StatusCode,
    code: &str,
    message: &str,
) -> (&'static str, Policy, &'static str) {
    let is_setup = path.contains("/tooling/") || path == "/limits";
    match (status.as_u16(), code) {
        (401, _) => (
            "salesforce.unauthenticated",
            Policy::LogIn,
            "The relay logs in again. If this lasts, check that sessions are not locked to an IP address.",
        ),
        (_, "REQUEST_LIMIT_EXCEEDED") if !message.contains("Concurrent") => (
            "salesforce.api_quota",
            Policy::Wait,
            "The org's daily API calls are spent. The relay goes on as the rolling 24 hours free up.",
        ),
        (_, "REQUEST_LIMIT_EXCEEDED" | "QUERY_TIMEOUT" | "INVALID_QUERY_LOCATOR" | "SERVER_UNAVAILABLE")
        | (406 | 408 | 420 | 429 | 500.., _) => ("salesforce.rest.unavailable", Policy::Retry, KEEPS_TRYING),
        (403, _) | (_, "INVALID_TYPE") if is_setup => (
            "salesforce.rest.forbidden",
            Policy::Blocked,
            "Give the user API Enabled and View Setup and Configuration.",
        ),
        (403 | 404, _) | (_, "INVALID_TYPE" | "INVALID_FIELD" | "INSUFFICIENT_ACCESS") => (
            "salesforce.rest.forbidden",
            Policy::Blocked,
            "Give the user API Enabled, and View All Records on the object with access to its fields. Stored \
             monitoring events need View Real-Time Event Monitoring Data.",
        ),
        _ => (
            "salesforce.rest.rejected",
            Policy::Blocked,
            "If Salesforce's message names no cause in the org, report it as a fault in sfrelay.",
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(status: u16, code: &str, message: &str) -> Refusal {
        let body = serde_json::json!([{"errorCode": code, "message": message}]).to_string();
        Failure::of_reply("/queryAll", status.try_into().unwrap(), body.as_bytes()).into()
    }

    #[test]
    fn tells_a_spent_quota_from_a_busy_org_and_a_missing_permission() {
        assert_eq!(
            refusal(403, "REQUEST_LIMIT_EXCEEDED", "TotalRequests Limit exceeded.").policy,
            Policy::Wait
        );
        assert_eq!(refusal(403, "REQUEST_LIMIT_EXCEEDED", "ConcurrentRequests Limit").policy, Policy::Retry);
        assert_eq!(refusal(400, "INVALID_TYPE", "").policy, Policy::Blocked);
        let html = Failure::of_reply("/queryAll", 420.try_into().unwrap(), b"<html>");
        assert_eq!(html.refusal.policy, Policy::Retry);
    }

    #[test]
    fn leaves_out_the_query_that_an_error_quotes() {
        let refusal = refusal(400, "INVALID_FIELD", "\nWHERE Name = 'Birch'\n ^\nNo such column 'X'.");
        assert_eq!(
            refusal.fault.message,
            "Salesforce answered /queryAll with 400 INVALID_FIELD No such column 'X'"
        );
    }
}
