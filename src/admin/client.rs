//! Calls a running relay.

use std::time::Duration;

use reqwest::{Method, RequestBuilder, Response};
use url::Url;

use super::Operation;
use crate::{
    config::AdminAccess,
    event::{Fault, Result},
    net,
};

const TIMEOUT: Duration = Duration::from_secs(120);

pub struct Client {
    access: AdminAccess,
    http: reqwest::Client,
}

impl Client {
    pub fn new(access: AdminAccess) -> Result<Self> {
        Ok(Self { access, http: net::client()? })
    }

    pub async fn call<O: Operation>(&self, input: &O) -> Result<O::Output> {
        let request = match O::IS_ACTION {
            true => self.request(Method::POST, O::PATH).json(input),
            false => self.request(Method::GET, O::PATH).query(input),
        };
        self.send(request.timeout(TIMEOUT)).await?.json().await.map_err(|error| self.unreachable(error))
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request =
            self.http.request(method, format!("{}{path}", self.url().as_str().trim_end_matches('/')));
        match &self.access.token {
            Some(token) => request.bearer_auth(token.expose()),
            None => request,
        }
    }

    /// Turns a refusal into its fault.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let response = tokio::time::timeout(TIMEOUT, request.send())
            .await
            .map_err(|_| self.no_answer(&format!("nothing came for {} s", TIMEOUT.as_secs())))?
            .map_err(|error| self.unreachable(error))?;
        match response.error_for_status_ref() {
            Ok(_) => Ok(response),
            Err(error) => Err(response.json().await.unwrap_or_else(|_| self.unreachable(error))),
        }
    }

    fn url(&self) -> &Url {
        &self.access.url
    }

    fn unreachable(&self, error: reqwest::Error) -> Fault {
        let cause = match error.status() {
            Some(status) => format!("what is there answers {status}"),
            None if error.is_decode() => "what is there answers with something else".to_owned(),
            None => anyhow::Error::new(error.without_url()).root_cause().to_string(),
        };
        self.no_answer(&cause)
    }

    fn no_answer(&self, cause: &str) -> Fault {
        Fault::new(
            "admin.unreachable",
            format!("no relay answers at {}: {cause}", self.url()),
            "Start one with `sfrelay run`, or name its address with --admin.",
        )
    }
}
