//! Access tokens by the OAuth client credentials flow, for webhooks and Kafka.

use std::time::Duration;

use http::{StatusCode, header::ACCEPT};
use reqwest::{Client, Response};
use serde_json::Value;
use tokio::{sync::Mutex, time::Instant};
use url::form_urlencoded::byte_serialize;

use super::Obstacle;
use crate::{
    config::{OAuth, Secret},
    event::{Fault, Result},
    net::{self, Tls},
};

/// For a provider that does not say.
const ASSUMED_LIFETIME: Duration = Duration::from_mins(10);
/// A failure answers every caller for this long, so that concurrent sends make one request.
const FAILURE_LIFETIME: Duration = Duration::from_secs(1);

pub struct Tokens {
    settings: OAuth,
    client: Client,
    /// The last answer, and when to ask again.
    cached: Mutex<Option<(Result<Secret, Obstacle>, Instant)>>,
}

pub struct Token {
    pub value: Secret,
    pub lifetime: Duration,
}

impl Tokens {
    /// `fallback` applies where the settings have no CA of their own.
    pub fn new(settings: &OAuth, fallback: Tls) -> Result<Self> {
        let tls = Tls { ca: settings.ca.as_ref().map(Secret::expose).or(fallback.ca), ..fallback };
        Ok(Self { settings: settings.clone(), client: net::client_with(&tls)?, cached: Mutex::default() })
    }

    /// A token that has some life left, and is not the one that was `refused`.
    pub async fn current(&self, refused: Option<&Secret>) -> Result<Secret, Obstacle> {
        let mut cached = self.cached.lock().await;
        if let Some((answer, until)) = &*cached
            && Instant::now() < *until
            && !answer.as_ref().is_ok_and(|token| Some(token) == refused)
        {
            return answer.clone();
        }
        let (answer, lifetime) = match self.fetch().await {
            Ok(token) => (Ok(token.value), token.lifetime * 4 / 5),
            Err(obstacle) => (Err(obstacle), FAILURE_LIFETIME),
        };
        *cached = Some((answer.clone(), Instant::now() + lifetime));
        answer
    }

    pub async fn fetch(&self) -> Result<Token, Obstacle> {
        // Providers take the client's secret either in a header or in the form, and seldom say which.
        let mut response = self.request(true).await?;
        if matches!(response.status(), StatusCode::BAD_REQUEST | StatusCode::UNAUTHORIZED) {
            response = self.request(false).await?;
        }
        let status = response.status();
        let body =
            net::read_limited(response, 256 << 10).await.map_err(|error| self.down(error.to_string()))?;
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        if status.is_server_error() || matches!(status.as_u16(), 408 | 429) {
            return Err(self.down(format!("it answered HTTP {status}")));
        }
        let token = body["access_token"].as_str().filter(|token| is_word(token) && status.is_success());
        let Some(token) = token else {
            let code = body["error"].as_str().filter(|code| code.len() < 64 && is_word(code));
            return Err(
                self.refused(format!("it answered HTTP {status} with {}", code.unwrap_or("no token")))
            );
        };
        let seconds = body["expires_in"].as_u64().or_else(|| body["expires_in"].as_str()?.parse().ok());
        let lifetime =
            seconds.map_or(ASSUMED_LIFETIME, |seconds| Duration::from_secs(seconds.clamp(1, 86_400)));
        Ok(Token { value: Secret::new(token), lifetime })
    }

    async fn request(&self, in_header: bool) -> Result<Response, Obstacle> {
        let OAuth { token_url, client_id, client_secret, scope, audience, .. } = &self.settings;
        let mut request = self.client.post(token_url.expose().clone()).timeout(Duration::from_secs(15));
        let mut form = vec![("grant_type", "client_credentials")];
        form.extend(scope.as_deref().map(|scope| ("scope", scope)));
        form.extend(audience.as_deref().map(|audience| ("audience", audience)));
        if in_header {
            let encode = |text: &str| byte_serialize(text.as_bytes()).collect::<String>();
            request = request.basic_auth(encode(client_id), Some(encode(client_secret.expose())));
        } else {
            form.extend([("client_id", client_id.as_str()), ("client_secret", client_secret.expose())]);
        }
        request.header(ACCEPT, "application/json").form(&form).send().await.map_err(|error| {
            if net::is_tls_error(&error) {
                self.refused(net::describe(error))
            } else {
                self.down(net::describe(error))
            }
        })
    }

    fn down(&self, cause: String) -> Obstacle {
        Obstacle::Down(Fault::new(
            "oauth.unreachable",
            format!("cannot get a token from {}: {cause}", self.settings.token_url),
            "The relay keeps trying. Check the provider and `oauth.token_url`.",
        ))
    }

    fn refused(&self, cause: String) -> Obstacle {
        Obstacle::Misconfigured(Fault::new(
            "oauth.refused",
            format!("{} gave no token: {cause}", self.settings.token_url),
            "Check `token_url`, `client_id`, `client_secret`, `scope` and `ca` under `oauth`.",
        ))
    }
}

fn is_word(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic())
}
