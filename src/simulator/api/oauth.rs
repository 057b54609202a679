//! The token endpoint and its three grants.

use std::sync::Arc;

use axum::{
    Form, Json, Router,
    extract::State as Shared,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderMap, StatusCode, header};
use jsonwebtoken::{Algorithm, DecodingKey, Validation, errors::ErrorKind};
use serde::Deserialize;
use serde_json::{Value, json};

use super::bearer_token;
use crate::simulator::{CLIENT_ID, CLIENT_SECRET, Call, Org, USER_ID, USERNAME, state::State};

/// `error` and `error_description`.
type Denial = (&'static str, &'static str);

const UNKNOWN_CLIENT: Denial = ("invalid_client_id", "client identifier invalid");

#[derive(Default, Deserialize)]
#[serde(default)]
struct Grant {
    grant_type: String,
    client_id: String,
    client_secret: String,
    assertion: String,
    refresh_token: String,
}

#[derive(Deserialize)]
struct Claims {
    iss: String,
    sub: String,
    jti: Option<String>,
}

pub fn routes(org: &Org, url: &str) -> Router {
    Router::new()
        .route("/services/oauth2/token", post(token))
        .route("/services/oauth2/userinfo", get(userinfo))
        .route("/id/{org}/{user}", get(userinfo))
        .with_state((org.clone(), Arc::from(url)))
}

async fn token(
    Shared((org, url)): Shared<(Org, Arc<str>)>,
    headers: HeaderMap,
    Form(mut grant): Form<Grant>,
) -> Response {
    let state = &mut *org.state();
    if let Some(refusal) = state.script.arrive(Call::Login) {
        return refusal.into_response();
    }
    if let Some(credentials) = basic_credentials(&headers) {
        (grant.client_id, grant.client_secret) = credentials;
    }
    match log_in(state, &grant, &url) {
        Ok(reply) => Json(reply).into_response(),
        Err((error, description)) => {
            (StatusCode::BAD_REQUEST, Json(json!({"error": error, "error_description": description})))
                .into_response()
        }
    }
}

fn basic_credentials(headers: &HeaderMap) -> Option<(String, String)> {
    let encoded = headers.get(header::AUTHORIZATION)?.to_str().ok()?.strip_prefix("Basic ")?;
    let decoded = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
    decoded.split_once(':').map(|(id, secret)| (id.to_owned(), secret.to_owned()))
}

fn log_in(state: &mut State, grant: &Grant, url: &str) -> Result<Value, Denial> {
    let now = state.clock.now();
    if !state.logins.admit(now, state.settings.hourly_login_limit) {
        return Err(("invalid_grant", "login rate exceeded"));
    }
    let refreshed = grant.grant_type == "refresh_token";
    match grant.grant_type.as_str() {
        "client_credentials" | "refresh_token" => check_client(grant, refreshed)?,
        "urn:ietf:params:oauth:grant-type:jwt-bearer" => check_assertion(state, &grant.assertion)?,
        _ => return Err(("unsupported_grant_type", "grant type not supported")),
    }
    if refreshed && !state.sessions.accepts_refresh_token(&grant.refresh_token) {
        return Err(("invalid_grant", "expired access/refresh token"));
    }
    let rotated = (refreshed && state.settings.rotate_refresh_tokens)
        .then(|| state.sessions.rotate(&grant.refresh_token));
    let mut reply = json!({
        "access_token": state.sessions.open(&state.settings, now, refreshed),
        "token_type": "Bearer",
        "scope": "api",
        "instance_url": url,
        "id": format!("{url}/id/{}/{USER_ID}", state.settings.org_id),
        "issued_at": now.to_string(),
        "signature": "c2ltdWxhdGVk",
    });
    if let Some(token) = rotated {
        reply["refresh_token"] = token.into();
    }
    Ok(reply)
}

fn check_client(grant: &Grant, secret_optional: bool) -> Result<(), Denial> {
    match (grant.client_id.as_str(), grant.client_secret.as_str()) {
        (CLIENT_ID, CLIENT_SECRET) => Ok(()),
        (CLIENT_ID | "PlatformCLI", "") if secret_optional => Ok(()),
        (CLIENT_ID, _) => Err(("invalid_client", "invalid client credentials")),
        _ => Err(UNKNOWN_CLIENT),
    }
}

/// Expiry goes by the real clock, which is the client's.
fn check_assertion(state: &mut State, assertion: &str) -> Result<(), Denial> {
    const INVALID: Denial = ("invalid_grant", "invalid assertion");
    let pem = state.settings.jwt_public_key.as_ref().ok_or(INVALID)?;
    let key = DecodingKey::from_rsa_pem(pem.as_bytes()).map_err(|_| INVALID)?;
    let mut validation = Validation::new(Algorithm::RS256);
    validation.leeway = 180;
    validation.set_required_spec_claims(&["exp", "aud"]);
    validation.set_audience(&["https://login.salesforce.com", "https://test.salesforce.com"]);
    let token =
        jsonwebtoken::decode::<Claims>(assertion, &key, &validation).map_err(|error| match error.kind() {
            ErrorKind::InvalidAudience => ("invalid_grant", "audience is invalid"),
            ErrorKind::ExpiredSignature => ("invalid_grant", "expired authorization code"),
            _ => INVALID,
        })?;
    let claims = token.claims;
    if claims.iss != CLIENT_ID {
        Err(UNKNOWN_CLIENT)
    } else if claims.sub != USERNAME {
        Err(("invalid_grant", "user hasn't approved this consumer"))
    } else if claims.jti.is_some_and(|id| !state.sessions.seen_jwt_ids.insert(id)) {
        Err(INVALID)
    } else {
        Ok(())
    }
}

async fn userinfo(Shared((org, _)): Shared<(Org, Arc<str>)>, headers: HeaderMap) -> Response {
    let mut state = org.state();
    if !state.accepts_token(bearer_token(&headers)) {
        return (StatusCode::FORBIDDEN, "Bad_OAuth_Token").into_response();
    }
    let org_id = &state.settings.org_id;
    Json(json!({"organization_id": org_id, "user_id": USER_ID, "preferred_username": USERNAME, "username": USERNAME})).into_response()
}
