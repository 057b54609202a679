//! REST, Bulk API 2.0 and Tooling. This file has what all their calls share.

mod bulk;
mod query;
mod rows;
mod sobjects;
mod tooling;

use std::{collections::VecDeque, convert::Infallible};

use axum::{
    Json, Router,
    extract::{FromRequestParts, OriginalUri},
    response::{IntoResponse, Response},
    routing::{get, post},
};
use http::{HeaderMap, HeaderValue, Method, StatusCode, Uri, request::Parts};
use indexmap::IndexMap;
use serde_json::json;

use super::bearer_token;
use crate::simulator::{Call, Org, model::id, soql, state::State};

const MAX_URI_BYTES: usize = 16_384;
/// How many cursors, jobs and logged requests are kept. Older ones are dropped.
const KEPT: usize = 1_000;

/// What REST calls leave behind.
#[derive(Default)]
pub struct Traces {
    cursors: IndexMap<String, query::Cursor>,
    jobs: IndexMap<String, bulk::Job>,
    ids_issued: u64,
    pub requests: VecDeque<String>,
}

pub fn routes(org: &Org) -> Router {
    let versioned = Router::new()
        .route("/limits", get(limits))
        .route("/query", get(query::live))
        .route("/queryAll", get(query::all))
        .route("/query/{locator}", get(query::next_page))
        .route("/tooling/query", get(tooling::query))
        .route("/sobjects", get(sobjects::list))
        .route("/sobjects/{object}/describe", get(sobjects::describe))
        .route("/sobjects/{object}/deleted", get(sobjects::deleted))
        .route("/sobjects/{object}/deleted/", get(sobjects::deleted))
        .route("/composite/sobjects/{object}", post(sobjects::retrieve))
        .route("/jobs/query", post(bulk::create))
        .route("/jobs/query/{job}", get(bulk::status).patch(bulk::abort).delete(bulk::delete))
        .route("/jobs/query/{job}/results", get(bulk::results))
        .fallback(async || Failure::not_found());
    Router::new().nest("/services/data/{version}", versioned).with_state(org.clone())
}

/// The last variable part of a path, which follows the version.
type Named = axum::extract::Path<(String, String)>;

pub struct Failure {
    status: StatusCode,
    code: &'static str,
    message: String,
}

impl Failure {
    fn new(status: StatusCode, code: &'static str, message: impl Into<String>) -> Self {
        Self { status, code, message: message.into() }
    }

    fn bad(code: &'static str, message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, code, message)
    }

    fn not_found() -> Self {
        Self::new(StatusCode::NOT_FOUND, "NOT_FOUND", "The requested resource does not exist")
    }

    fn bad_session() -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "INVALID_SESSION_ID", "Session expired or invalid")
    }

    fn unknown_type(name: &str) -> Self {
        Self::bad("INVALID_TYPE", format!("sObject type '{name}' is not supported."))
    }
}

impl From<soql::Error> for Failure {
    fn from(error: soql::Error) -> Self {
        Self::bad(error.code, error.message)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.status, Json(json!([{"message": self.message, "errorCode": self.code}]))).into_response()
    }
}

/// One request, as far as every handler needs it.
pub struct Request {
    org: Org,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
}

impl FromRequestParts<Org> for Request {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, org: &Org) -> Result<Self, Infallible> {
        let OriginalUri(uri) = OriginalUri::from_request_parts(parts, org).await?;
        Ok(Self { org: org.clone(), method: parts.method.clone(), uri, headers: parts.headers.clone() })
    }
}

impl Request {
    /// Admits the call, runs `handler` and then any hook, off the thread that serves streams.
    async fn answer<R: IntoResponse>(
        self,
        call: Call,
        handler: impl FnOnce(&Self) -> Result<R, Failure> + Send + 'static,
    ) -> Response {
        let work = tokio::task::spawn_blocking(move || {
            if let Some(refusal) = self.refusal(call) {
                return refusal;
            }
            let mut response = handler(&self).into_response();
            let hook = self.org.state().script.hooks.next(call);
            if let Some(hook) = hook {
                (hook.lock())(&self.org);
            }
            let state = &mut *self.org.state();
            let usage =
                format!("api-usage={}/{}", state.api_calls.used(state.clock.now()), state.settings.api_quota);
            response
                .headers_mut()
                .insert("sforce-limit-info", HeaderValue::try_from(usage).expect("it is ASCII"));
            response
        });
        work.await.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
    }

    fn refusal(&self, call: Call) -> Option<Response> {
        let state = &mut *self.org.state();
        self.log(state);
        let uri_bytes = self.uri.path_and_query().map_or(0, |uri| uri.as_str().len());
        let header_bytes: usize =
            self.headers.iter().map(|(name, value)| name.as_str().len() + value.len()).sum();
        Some(if let Some(refusal) = state.script.arrive(call) {
            refusal.into_response()
        } else if uri_bytes > MAX_URI_BYTES {
            StatusCode::URI_TOO_LONG.into_response()
        } else if uri_bytes + header_bytes > MAX_URI_BYTES {
            StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE.into_response()
        } else if !state.accepts_token(self.token()) {
            Failure::bad_session().into_response()
        } else if !state.api_calls.admit(state.clock.now(), state.settings.api_quota) {
            Failure::new(StatusCode::FORBIDDEN, "REQUEST_LIMIT_EXCEEDED", "TotalRequests Limit exceeded.")
                .into_response()
        } else {
            return None;
        })
    }

    fn log(&self, state: &mut State) {
        let path = self.uri.path().strip_prefix(self.base()).unwrap_or_default();
        let parameters: Vec<String> =
            self.parameters().map(|(name, value)| format!("{name}={value}")).collect();
        let line = format!("{} {path}?{}", self.method, parameters.join("&"));
        let requests = &mut state.rest.requests;
        requests.push_back(line.trim_end_matches('?').to_owned());
        requests.drain(..requests.len().saturating_sub(KEPT));
    }

    fn token(&self) -> &str {
        bearer_token(&self.headers)
    }

    /// Such as `/services/data/v66.0`.
    fn base(&self) -> &str {
        let path = self.uri.path();
        path.match_indices('/').nth(3).map_or(path, |(end, _)| &path[..end])
    }

    fn parameters(&self) -> url::form_urlencoded::Parse<'_> {
        url::form_urlencoded::parse(self.uri.query().unwrap_or_default().as_bytes())
    }

    fn parameter(&self, name: &str) -> Option<String> {
        self.parameters().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
    }
}

/// Stores `value` under a new ID with this key prefix.
fn keep<T>(kept: &mut IndexMap<String, T>, ids_issued: &mut u64, prefix: &str, value: T) -> String {
    *ids_issued += 1;
    let id = id::numbered(prefix, *ids_issued);
    kept.insert(id.clone(), value);
    kept.drain(..kept.len().saturating_sub(KEPT));
    id
}

async fn limits(request: Request) -> Response {
    request
        .answer(Call::Limits, |request| {
            let state = &mut *request.org.state();
            let (settings, now) = (&state.settings, state.clock.now());
            if !settings.view_setup {
                return Err(Failure::new(StatusCode::FORBIDDEN, "API_DISABLED_FOR_ORG", "limits resource is not enabled"));
            }
            let limit = |max: u64, used: u64| json!({"Max": max, "Remaining": max.saturating_sub(used)});
            Ok(Json(json!({
                "DailyApiRequests": limit(settings.api_quota, state.api_calls.used(now)),
                "DailyBulkV2QueryJobs": limit(10_000, state.script.count(Call::BulkCreate)),
                "DailyDeliveredPlatformEvents": limit(settings.delivery_allocation, state.deliveries.used(now)),
                "HourlyPublishedPlatformEvents": limit(settings.hourly_publish_limit, state.publishes.used(now)),
            })))
        })
        .await
}
