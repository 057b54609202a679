//! Outgoing connections: whom they trust, which proxy they take, and how much they read.

mod proxy;
mod tls;

use std::time::Duration;

use bytes::{Bytes, BytesMut};
use reqwest::{Client, Response, redirect};
use url::{Host, Url};

pub use proxy::{check_proxies, proxy_for, proxy_url_for};
pub use tls::{Tls, authorities, identity, is_tls_error, tls_config};

use crate::event::{Fault, Result, causes};

pub const USER_AGENT: &str = concat!("sfrelay/", env!("CARGO_PKG_VERSION"));

#[derive(Debug, thiserror::Error)]
pub enum ReplyError {
    #[error("the reply is larger than {0} bytes")]
    TooLarge(usize),
    #[error("the reply broke off: {0}")]
    Broken(String),
}

/// A client that trusts the system's authorities. It sets no deadline: each request needs its own.
pub fn client() -> Result<Client> {
    client_with(&Tls::default())
}

/// A client with its own pool of connections. It is cheap to build, and follows no redirects.
pub fn client_with(tls: &Tls) -> Result<Client> {
    build(Client::builder().proxy(reqwest::Proxy::custom(proxy_url_for)), tls)
}

/// A client for other replicas, which no egress proxy should see.
pub fn direct_client() -> Result<Client> {
    build(Client::builder().no_proxy(), &Tls::default())
}

fn build(builder: reqwest::ClientBuilder, tls: &Tls) -> Result<Client> {
    let mut tls = tls_config(tls)?;
    // HTTP/2 hides a refused client certificate, and one stalled connection would stall every request.
    tls.alpn_protocols = vec![b"http/1.1".to_vec()];
    let builder = builder
        .tls_backend_preconfigured(tls)
        .redirect(redirect::Policy::none())
        .user_agent(USER_AGENT)
        .connect_timeout(Duration::from_secs(10))
        .pool_idle_timeout(Duration::from_secs(50));
    builder.build().map_err(|error| {
        Fault::new("net.client", format!("cannot set up HTTP: {}", describe(error)), "Check HTTPS_PROXY.")
    })
}

/// The whole body, if it is within `limit` bytes.
pub async fn read_limited(response: Response, limit: usize) -> Result<Bytes, ReplyError> {
    match read_start(response, limit).await {
        (body, None) => Ok(body),
        (_, Some(error)) => Err(error),
    }
}

/// Up to `limit` bytes of the body, and why that is not all of it.
pub async fn read_start(mut response: Response, limit: usize) -> (Bytes, Option<ReplyError>) {
    let mut body = BytesMut::new();
    let error = loop {
        match response.chunk().await {
            Ok(Some(chunk)) if body.len() + chunk.len() > limit => {
                body.extend_from_slice(&chunk[..limit - body.len()]);
                break Some(ReplyError::TooLarge(limit));
            }
            Ok(Some(chunk)) => body.extend_from_slice(&chunk),
            Ok(None) => break None,
            Err(error) => break Some(ReplyError::Broken(describe(error))),
        }
    };
    (body.freeze(), error)
}

/// An error with its causes, and without the URL, which may hold a secret.
pub fn describe(error: reqwest::Error) -> String {
    causes(&error.without_url())
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
