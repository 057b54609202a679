//! The HTTP/2 connection to the Pub/Sub API, over TLS and through any egress proxy.

use std::{io, sync::Arc, time::Duration};

use futures::{TryFutureExt, future::BoxFuture};
use http::Uri;
use hyper_util::{
    client::{legacy::connect::proxy::Tunnel, proxy::matcher::Intercept},
    rt::TokioIo,
};
use rustls::{ClientConfig, pki_types::ServerName};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
};
use tokio_rustls::TlsConnector;
use tonic::transport::{Channel, Endpoint};
use tower::{ServiceExt, service_fn};

use crate::{
    config,
    event::{Fault, Result, causes},
    net,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// Above Salesforce's largest response, so that a batch costs one round trip.
const STREAM_WINDOW_BYTES: u32 = 4 << 20;
const CONNECTION_WINDOW_BYTES: u32 = 16 << 20;

trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}

type Connection = TokioIo<Box<dyn Socket>>;

#[derive(Clone)]
pub struct Dialer {
    target: Uri,
    tls: Arc<ClientConfig>,
    silence_timeout: Duration,
}

impl Dialer {
    pub fn new(org: &config::Org) -> Result<Self> {
        let target = org.pubsub_url.origin().ascii_serialization().parse().map_err(|error| {
            let remedy = "Write it like https://api.pubsub.salesforce.com:443.";
            Fault::new("salesforce.pubsub_url", format!("pubsub_url is no address: {error}"), remedy)
        })?;
        let tls = Arc::new(net::tls_config(&net::Tls::default())?);
        Ok(Self { target, tls, silence_timeout: org.silence_timeout })
    }

    /// A channel that connects on first use, and again whenever its connection has failed.
    pub fn channel(&self) -> Channel {
        let dialer = self.clone();
        // The dialer does TLS itself, so tonic must take the address for a plain one.
        Endpoint::from_static("http://pubsub.invalid")
            .origin(self.target.clone())
            .connect_timeout(CONNECT_TIMEOUT)
            .http2_keep_alive_interval(Duration::from_secs(60).min(self.silence_timeout / 5))
            .keep_alive_timeout(Duration::from_secs(20).min(self.silence_timeout / 2))
            .initial_stream_window_size(STREAM_WINDOW_BYTES)
            .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
            .connect_with_connector_lazy(service_fn(move |_| dialer.clone().dial()))
    }

    async fn dial(self) -> io::Result<Connection> {
        let socket = match net::proxy_for(&self.target) {
            None => open(&self.target).await?,
            Some(proxy) => self.tunnel(&proxy).await.map_err(io::Error::other)?.into_inner(),
        };
        let mut tls = ClientConfig::clone(&self.tls);
        tls.alpn_protocols = vec![b"h2".to_vec()];
        secure(socket, &self.target, Arc::new(tls)).await.map(TokioIo::new)
    }

    fn tunnel(&self, proxy: &Intercept) -> BoxFuture<'static, Result<Connection, String>> {
        let tls = self.tls.clone();
        let mut tunnel =
            Tunnel::new(proxy.uri().clone(), service_fn(move |proxy| reach_proxy(proxy, tls.clone())));
        if let Some(credentials) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(credentials.clone());
        }
        Box::pin(
            tunnel.oneshot(self.target.clone()).map_err(|error| format!("the proxy: {}", causes(&error))),
        )
    }
}

fn reach_proxy(proxy: Uri, tls: Arc<ClientConfig>) -> BoxFuture<'static, io::Result<Connection>> {
    Box::pin(async move { secure(open(&proxy).await?, &proxy, tls).await.map(TokioIo::new) })
}

fn host(uri: &Uri) -> &str {
    uri.host().unwrap_or_default().trim_matches(['[', ']'])
}

fn is_https(uri: &Uri) -> bool {
    uri.scheme_str() == Some("https")
}

async fn open(uri: &Uri) -> io::Result<Box<dyn Socket>> {
    let port = uri.port_u16().unwrap_or(if is_https(uri) { 443 } else { 80 });
    let socket = TcpStream::connect((host(uri), port)).await;
    let socket = socket.map_err(|error| io::Error::other(format!("{}:{port}: {error}", host(uri))))?;
    socket.set_nodelay(true)?;
    Ok(Box::new(socket))
}

async fn secure(socket: Box<dyn Socket>, uri: &Uri, tls: Arc<ClientConfig>) -> io::Result<Box<dyn Socket>> {
    if !is_https(uri) {
        return Ok(socket);
    }
    let name = ServerName::try_from(host(uri).to_owned()).map_err(io::Error::other)?;
    Ok(Box::new(TlsConnector::from(tls).connect(name, socket).await?))
}
