//! POSTs each event to a partner, signed as Standard Webhooks specifies.

mod signature;
mod verdict;

use std::{num::NonZeroU32, sync::Arc};

use async_trait::async_trait;
use bytes::Bytes;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header::CONTENT_TYPE};
use reqwest::{Client, RequestBuilder, Response};

use super::{Destination, Limits, Obstacle, Outcome, oauth::Tokens};
use crate::{
    config::{self, RateLimit, Secret},
    event::{Event, Result, Time},
    net::{self, Tls},
};
use signature::{Signer, webhook_id};

pub struct Webhook {
    settings: config::Webhook,
    client: Client,
    headers: HeaderMap,
    signer: Signer,
    tokens: Option<Tokens>,
    pace: Option<DefaultDirectRateLimiter>,
}

impl Webhook {
    pub fn new(settings: &config::Webhook) -> Result<Self> {
        let headers = settings.headers.iter().map(|(name, value)| {
            let mut value = HeaderValue::try_from(value.expose()).expect("the configuration checks values");
            value.set_sensitive(true);
            (HeaderName::try_from(name).expect("the configuration checks names"), value)
        });
        let tls = settings.tls();
        let tokens = settings.oauth.as_ref().map(|oauth| {
            let is_same_host = oauth.token_url.expose().host() == settings.url.expose().host();
            Tokens::new(oauth, Tls { ca: tls.ca.filter(|_| is_same_host), ..tls })
        });
        Ok(Self {
            settings: settings.clone(),
            client: net::client_with(&tls)?,
            headers: headers.collect(),
            signer: Signer::new(settings.signing_keys()),
            tokens: tokens.transpose()?,
            pace: settings.rate_limit.map(pace),
        })
    }

    async fn deliver(&self, event: &Event) -> Result<Outcome, Obstacle> {
        let (id, body) = (webhook_id(&event.id), Bytes::from(event.structured()));
        let token = self.token(None).await?;
        let mut answer = self.post(&id, body.clone(), token.as_ref()).await;
        if token.is_some() && answer.as_ref().is_ok_and(|answer| answer.status() == StatusCode::UNAUTHORIZED)
        {
            // It may have been revoked before its time.
            let fresh = self.token(token.as_ref()).await?;
            answer = self.post(&id, body, fresh.as_ref()).await;
        }
        Ok(match answer {
            Ok(response) => verdict::of_response(&self.settings.url, response).await,
            Err(error) => self.unanswered(error),
        })
    }

    async fn token(&self, refused: Option<&Secret>) -> Result<Option<Secret>, Obstacle> {
        match &self.tokens {
            Some(tokens) => tokens.current(refused).await.map(Some),
            None => Ok(None),
        }
    }

    async fn post(&self, id: &str, body: Bytes, token: Option<&Secret>) -> reqwest::Result<Response> {
        if let Some(pace) = &self.pace {
            pace.until_ready().await;
        }
        let timestamp = Time::now().timestamp().as_second().to_string();
        self.request(Method::POST, token)
            .header(CONTENT_TYPE, HeaderValue::from_static("application/cloudevents+json"))
            .header("webhook-id", id)
            .header("webhook-signature", self.signer.sign(id, &timestamp, &body))
            .header("webhook-timestamp", timestamp)
            .body(body)
            .send()
            .await
    }

    fn request(&self, method: Method, token: Option<&Secret>) -> RequestBuilder {
        let request = self.client.request(method, self.settings.url.expose().clone());
        let request = request.timeout(self.settings.timeout).headers(self.headers.clone());
        match token {
            Some(token) => request.bearer_auth(token.expose()),
            None => request,
        }
    }

    fn unanswered(&self, error: reqwest::Error) -> Outcome {
        verdict::of_error(&self.settings.url, self.settings.timeout, error)
    }
}

/// Spreads requests evenly, with only as much burst as timers need at high rates.
fn pace(limit: RateLimit) -> DefaultDirectRateLimiter {
    let gap = limit.per / limit.requests.get();
    let burst = NonZeroU32::new((0.005 / gap.as_secs_f64()) as u32).unwrap_or(NonZeroU32::MIN);
    RateLimiter::direct(
        Quota::with_period(gap).expect("the configuration checks the rate").allow_burst(burst),
    )
}

#[async_trait]
impl Destination for Webhook {
    fn limits(&self) -> Limits {
        Limits {
            batch_events: 1,
            batch_bytes: 1 << 20,
            concurrency: self.settings.concurrency,
            ordered: true,
        }
    }

    /// Any status shows that the partner is there. Only a ping can show that it accepts our signature.
    async fn check(&self) -> Result<String> {
        let token = self.token(None).await.map_err(Obstacle::fault)?;
        match self.request(Method::OPTIONS, token.as_ref()).send().await {
            Ok(answer) => {
                Ok(format!("{} is reachable (OPTIONS gives HTTP {})", self.settings.url, answer.status()))
            }
            Err(error) => Err(self.unanswered(error).fault().cloned().expect("an error has a cause")),
        }
    }

    async fn send(&self, events: &[Arc<Event>]) -> Vec<Outcome> {
        let mut outcomes = vec![Outcome::Unsent; events.len()];
        for (event, outcome) in events.iter().zip(&mut outcomes) {
            *outcome = self.deliver(event).await.unwrap_or_else(Outcome::from);
            if !outcome.is_settled() {
                break;
            }
        }
        outcomes
    }
}
