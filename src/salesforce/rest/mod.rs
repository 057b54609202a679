//! The REST, Bulk 2.0 and Tooling APIs.

mod bulk;
mod channel;
mod deleted;
mod failure;
mod query;

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use reqwest::{Method, Response, StatusCode};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

pub use bulk::{BulkPage, BulkState};
pub use channel::Member;
pub use deleted::DeleteLog;
pub use query::{Described, DescribedField, Row, Rows, quoted, time_literal};

pub(super) use self::failure::Failure;
use super::{Refusal, Session};
use crate::{event::Time, net};

const ROOT: &str = "/services/data/v66.0";
/// Salesforce ends a query after two minutes.
const TIMEOUT: Duration = Duration::from_secs(150);
const MAX_REPLY_BYTES: usize = 64 << 20;

/// Clones share what is known of the org's API quota.
#[derive(Clone)]
pub struct Rest {
    session: Session,
    quota: Arc<Mutex<Option<Limit>>>,
    /// The percentage of the daily quota that this client leaves to others.
    reserve: u8,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Limit {
    pub max: i64,
    pub remaining: i64,
}

/// One request. A path that does not start with `/services` is relative to the API's root.
#[derive(Clone, Copy, Default)]
struct Call<'a> {
    method: Option<&'a Method>,
    path: &'a str,
    query: &'a [(&'a str, &'a str)],
    body: Option<&'a Value>,
}

impl<'a> Call<'a> {
    fn get(path: &'a str, query: &'a [(&'a str, &'a str)]) -> Self {
        Self { path, query, ..Self::default() }
    }

    fn post(path: &'a str, body: &'a Value) -> Self {
        Self { method: Some(&Method::POST), path, body: Some(body), ..Self::default() }
    }
}

impl Rest {
    pub fn new(session: Session) -> Self {
        Self { session, quota: Arc::default(), reserve: 0 }
    }

    /// A client that waits rather than use the last `percent` of the org's daily quota.
    pub fn leaving(&self, percent: u8) -> Self {
        Self { reserve: percent, ..self.clone() }
    }

    /// Salesforce's clock.
    pub fn now(&self) -> Time {
        self.session.now()
    }

    /// The org's limits by name, such as `DailyApiRequests`. Any may be absent.
    pub async fn limits(&self) -> Result<HashMap<String, Limit>, Refusal> {
        let all: HashMap<String, Value> = read(self.send(Call::get("/limits", &[])).await?).await?;
        Ok(all
            .into_iter()
            .filter_map(|(name, limit)| Some((name, Limit::deserialize(limit).ok()?)))
            .collect())
    }

    /// The API names of the objects and events that the user can see.
    pub async fn object_names(&self) -> Result<Vec<String>, Refusal> {
        #[derive(Deserialize)]
        struct Listing {
            sobjects: Vec<Named>,
        }
        #[derive(Deserialize)]
        struct Named {
            name: String,
        }
        let listing: Listing = self.json(Call::get("/sobjects", &[])).await?;
        Ok(listing.sobjects.into_iter().map(|object| object.name).collect())
    }

    async fn json<T: DeserializeOwned>(&self, call: Call<'_>) -> Result<T, Failure> {
        read(self.call(call).await?).await
    }

    async fn call(&self, call: Call<'_>) -> Result<Response, Failure> {
        if self.spent_quota().is_some() {
            // Only a call can tell whether the quota has freed up. Even one that is refused does.
            *self.quota.lock() = None;
            self.limits().await.ok();
            if let Some(quota) = self.spent_quota() {
                return Err(Failure::reserve_reached(quota, self.reserve));
            }
        }
        self.send(call).await
    }

    fn spent_quota(&self) -> Option<Limit> {
        let reserve = i128::from(self.reserve);
        let is_spent = |quota: &Limit| i128::from(quota.remaining) * 100 <= i128::from(quota.max) * reserve;
        self.quota.lock().filter(|quota| reserve > 0 && is_spent(quota))
    }

    async fn send(&self, call: Call<'_>) -> Result<Response, Failure> {
        let mut response = self.send_once(call).await?;
        if response.status() == StatusCode::UNAUTHORIZED {
            response = self.send_once(call).await?;
        }
        if response.status().is_success() {
            return Ok(response);
        }
        let status = response.status();
        let body = tokio::time::timeout(TIMEOUT, net::read_start(response, 64 << 10)).await;
        Err(Failure::of_reply(call.path, status, &body.map(|(body, _)| body).unwrap_or_default()))
    }

    async fn send_once(&self, Call { method, path, query, body }: Call<'_>) -> Result<Response, Failure> {
        let token = self.session.token().await?;
        // Only the path is set, so that no link in a reply can lead the token to another host.
        let mut url = token.instance_url.clone();
        url.set_path(&format!("{}{path}", if path.starts_with("/services/") { "" } else { ROOT }));
        let mut request = self.session.http().request(method.cloned().unwrap_or_default(), url);
        if let Some(body) = body {
            request = request.json(body);
        }
        let response = tokio::time::timeout(TIMEOUT, request.query(query).bearer_auth(&token.access).send())
            .await
            .map_err(|_| Failure::silent())?
            .map_err(|error| Failure::unreachable(net::describe(error)))?;
        self.session.observe(response.headers());
        if let Some(quota) = header(&response, "Sforce-Limit-Info").and_then(api_usage) {
            *self.quota.lock() = Some(quota);
        }
        if response.status() == StatusCode::UNAUTHORIZED {
            self.session.rejected(&token);
        }
        Ok(response)
    }
}

fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// Reads `api-usage=120/100000`, which the app's own usage may follow.
fn api_usage(header: &str) -> Option<Limit> {
    let usage = header.split([',', ';']).find_map(|part| part.trim().strip_prefix("api-usage="))?;
    let (used, max) = usage.split_once('/')?;
    let (used, max) = (used.parse::<u32>().ok()?, max.parse::<u32>().ok()?);
    (max > 0).then(|| Limit { max: max.into(), remaining: i64::from(max) - i64::from(used) })
}

async fn read<T: DeserializeOwned>(response: Response) -> Result<T, Failure> {
    let body = tokio::time::timeout(TIMEOUT, net::read_limited(response, MAX_REPLY_BYTES)).await;
    let body = body.map_err(|_| Failure::silent())??;
    // serde's own message could quote a record.
    serde_json::from_slice(&body).map_err(|_| Failure::unexpected("is not the JSON that was expected"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_whole_orgs_usage() {
        let limit = Some(Limit { max: 100_000, remaining: 99_880 });
        assert_eq!(api_usage("api-usage=120/100000"), limit);
        assert_eq!(api_usage("per-app-api-usage=3/250(appName=x), api-usage=120/100000"), limit);
        assert_eq!(api_usage("api-usage=lots"), None);
    }
}
