//! A stand-in for a partner or for AWS.

use std::net::Ipv4Addr;

use anyhow::Result;
use axum::{Router, serve::ListenerExt};
use tokio::net::TcpSocket;
use tokio_util::task::AbortOnDropHandle;

use super::RUNTIME;

/// A thousand partners connect at once.
const BACKLOG: u32 = 4096;

pub struct Endpoint {
    pub url: String,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

impl Endpoint {
    pub fn serve(routes: Router) -> Result<Self> {
        let _inside = RUNTIME.enter();
        let socket = TcpSocket::new_v4()?;
        socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
        let url = format!("http://{}", socket.local_addr()?);
        let listener = socket.listen(BACKLOG)?.tap_io(|connection| drop(connection.set_nodelay(true)));
        let server = tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(Self { url, _server: AbortOnDropHandle::new(server) })
    }
}
