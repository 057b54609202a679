//! An HTTP server on a thread of its own, whose every reply a test can script.

use std::{io, net::SocketAddr, sync::Arc, thread, time::Duration};

use axum::body::{Body, to_bytes};
use bytes::Bytes;
use http::{Request, Response};
use hyper::{body::Incoming, service::service_fn};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use tokio_util::{
    either::Either,
    sync::{CancellationToken, DropGuard},
};

/// Stops when it is dropped.
pub struct Server {
    pub address: SocketAddr,
    pub url: String,
    _running: DropGuard,
}

#[derive(Clone, Default)]
pub struct Reply {
    /// Without one, the connection is closed in place of an answer.
    pub status: Option<u16>,
    headers: Vec<(&'static str, String)>,
    body: Bytes,
    delay: Duration,
}

type Handler = Arc<dyn Fn(Request<Bytes>) -> Reply + Send + Sync>;

impl Server {
    pub fn start(
        tls: Option<TlsAcceptor>,
        handle: impl Fn(Request<Bytes>) -> Reply + Send + Sync + 'static,
    ) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let (address, stop) = (listener.local_addr().unwrap(), CancellationToken::new());
        let url = format!("{}://{address}", if tls.is_some() { "https" } else { "http" });
        let serving = stop.clone().run_until_cancelled_owned(serve(listener, tls, Arc::new(handle)));
        thread::spawn(|| {
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(serving)
        });
        Self { address, url, _running: stop.drop_guard() }
    }
}

async fn serve(listener: std::net::TcpListener, tls: Option<TlsAcceptor>, handle: Handler) {
    let listener = TcpListener::from_std(listener).unwrap();
    loop {
        let Ok((socket, _)) = listener.accept().await else { continue };
        let (tls, handle) = (tls.clone(), handle.clone());
        tokio::spawn(async move {
            socket.set_nodelay(true).ok()?;
            let stream = match tls {
                Some(tls) => Either::Left(tls.accept(socket).await.ok()?),
                None => Either::Right(socket),
            };
            let service = service_fn(|request| respond(request, handle.clone()));
            auto::Builder::new(TokioExecutor::new())
                .serve_connection(TokioIo::new(stream), service)
                .await
                .ok()
        });
    }
}

async fn respond(request: Request<Incoming>, handle: Handler) -> io::Result<Response<Body>> {
    let (head, body) = request.into_parts();
    let body = to_bytes(Body::new(body), usize::MAX).await.map_err(io::Error::other)?;
    let reply = handle(Request::from_parts(head, body));
    if !reply.delay.is_zero() {
        tokio::time::sleep(reply.delay).await;
    }
    let response = Response::builder().status(reply.status.ok_or(io::ErrorKind::ConnectionAborted)?);
    let response =
        reply.headers.into_iter().fold(response, |response, (name, value)| response.header(name, value));
    Ok(response.body(reply.body.into()).unwrap())
}

impl Reply {
    pub fn ok() -> Self {
        Self::status(200)
    }

    pub fn status(status: u16) -> Self {
        Self { status: Some(status), ..Self::default() }
    }

    /// Closes the connection without a word.
    pub fn cut() -> Self {
        Self::default()
    }

    /// Never answers.
    pub fn hang() -> Self {
        Self::cut().after(Duration::from_hours(1))
    }

    pub fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }

    pub fn body(self, body: impl ToString) -> Self {
        Self { body: body.to_string().into(), ..self }
    }

    pub fn after(self, delay: Duration) -> Self {
        Self { delay, ..self }
    }
}
