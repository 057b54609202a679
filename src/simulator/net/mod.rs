//! Serves an org on two ports: one for OAuth, REST and control, and one for the Pub/Sub API.

mod tls;
mod wire;

use std::{
    net::{Ipv4Addr, SocketAddr, TcpListener},
    ops::Deref,
};

use anyhow::{Context, Result};
use tokio::runtime::{self, Runtime};

pub use wire::Connections;

use super::{CLIENT_ID, CLIENT_SECRET, Org, api};

/// Where and how to listen. By default: free ports on loopback, without TLS.
#[derive(Clone, Debug)]
pub struct Listen {
    pub http: SocketAddr,
    pub pubsub: SocketAddr,
    /// Serves TLS with a certificate from a new authority, [`Simulator::ca_pem`].
    pub tls: bool,
    /// The host in URLs and in the certificate, if it is not the address listened on.
    pub host: Option<String>,
}

impl Default for Listen {
    fn default() -> Self {
        let free = (Ipv4Addr::LOCALHOST, 0).into();
        Self { http: free, pubsub: free, tls: false, host: None }
    }
}

/// A running org. It has threads of its own, so any test can start one, and it stops when dropped.
pub struct Simulator {
    org: Org,
    url: String,
    pubsub_url: String,
    ca_pem: String,
    runtime: Option<Runtime>,
}

impl Simulator {
    /// Starts an org on free loopback ports, for a test.
    pub fn start() -> Self {
        Self::listen(&Listen::default()).expect("loopback has free ports")
    }

    /// The same with TLS. The certificate is good for `localhost` and `127.0.0.1`.
    pub fn start_tls() -> Self {
        Self::listen(&Listen { tls: true, ..Listen::default() }).expect("loopback has free ports")
    }

    pub fn listen(listen: &Listen) -> Result<Self> {
        let (http, url) = bind(listen.http, listen)?;
        let (pubsub, pubsub_url) = bind(listen.pubsub, listen)?;
        let host = listen.host.clone().unwrap_or_else(|| listen.http.ip().to_string());
        let (acceptor, ca_pem) = listen.tls.then(|| tls::issue(host)).transpose()?.unzip();
        let runtime = runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .thread_name("simulator")
            .enable_all()
            .build()?;
        let org = Org::new();
        for (listener, routes, connections) in [
            (http, api::http_routes(&org, &url), Connections::default()),
            (pubsub, api::pubsub_routes(&org), org.connections.clone()),
        ] {
            runtime.spawn(wire::serve(listener, acceptor.clone(), connections, routes));
        }
        Ok(Self { org, url, pubsub_url, ca_pem: ca_pem.unwrap_or_default(), runtime: Some(runtime) })
    }

    /// The org's My Domain URL, without a final slash.
    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn pubsub_url(&self) -> &str {
        &self.pubsub_url
    }

    /// The certificate of the authority to trust. Empty without TLS.
    pub fn ca_pem(&self) -> &str {
        &self.ca_pem
    }

    /// An SFDX auth URL with a new refresh token. Like a real one, it names the host without a scheme.
    pub fn sfdx_url(&self) -> String {
        let host = self.url.split_once("://").map_or("", |(_, host)| host);
        format!("force://{CLIENT_ID}:{CLIENT_SECRET}:{}@{host}", self.refresh_token())
    }
}

fn bind(address: SocketAddr, listen: &Listen) -> Result<(TcpListener, String)> {
    let listener = TcpListener::bind(address).with_context(|| format!("cannot listen on {address}"))?;
    listener.set_nonblocking(true)?;
    let mut bound = listener.local_addr()?;
    if bound.ip().is_unspecified() {
        bound.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    let authority = listen.host.as_ref().map_or(bound.to_string(), |host| format!("{host}:{}", bound.port()));
    Ok((listener, format!("{}://{authority}", if listen.tls { "https" } else { "http" })))
}

impl Deref for Simulator {
    type Target = Org;

    fn deref(&self) -> &Org {
        &self.org
    }
}

impl Drop for Simulator {
    fn drop(&mut self) {
        // A plain drop would block, which an async caller may not.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
