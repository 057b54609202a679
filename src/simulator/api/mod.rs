//! What the org answers over the network.

mod control;
mod oauth;
mod pubsub;
mod rest;
mod rpc;
mod subscription;

use axum::{
    Json, Router,
    extract::State,
    middleware::map_response_with_state,
    response::{Html, IntoResponse, Response},
};
use http::{HeaderMap, HeaderValue, StatusCode, header};
use serde_json::Value;

pub use rest::Traces;
pub use rpc::check_error_code;

use super::{Org, script::Refusal};
use crate::proto::pub_sub_server::PubSubServer;

/// OAuth, REST and the control API, for an org that is reached at `url`.
pub fn http_routes(org: &Org, url: &str) -> Router {
    let routes = oauth::routes(org, url).merge(rest::routes(org)).nest("/sim", control::routes(org));
    routes.layer(map_response_with_state(org.clone(), show_clock))
}

pub fn pubsub_routes(org: &Org) -> Router {
    // Above Salesforce's limit, so that an oversized Publish gets Salesforce's answer.
    let service = PubSubServer::new(pubsub::Service(org.clone())).max_decoding_message_size(64 << 20);
    let routes = tonic::service::Routes::new(service).into_axum_router();
    routes.layer(map_response_with_state(org.clone(), show_clock))
}

async fn show_clock(State(org): State<Org>, mut response: Response) -> Response {
    if let Ok(date) = HeaderValue::try_from(org.now().strftime("%a, %d %b %Y %H:%M:%S GMT").to_string()) {
        response.headers_mut().insert(header::DATE, date);
    }
    response
}

fn bearer_token(headers: &HeaderMap) -> &str {
    let value = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
    value.and_then(|value| value.strip_prefix("Bearer ")).unwrap_or_default()
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Self::Http { status, body } = self else {
            return StatusCode::SERVICE_UNAVAILABLE.into_response();
        };
        let status = StatusCode::from_u16(status).unwrap_or(StatusCode::SERVICE_UNAVAILABLE);
        match body {
            Value::Null => status.into_response(),
            Value::String(page) => (status, Html(page)).into_response(),
            body => (status, Json(body)).into_response(),
        }
    }
}
