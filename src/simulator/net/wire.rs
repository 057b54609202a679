//! Connections that can be cut or frozen.

use std::{
    io,
    net::SocketAddr,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, ready},
};

use axum::{Router, serve::Listener};
use parking_lot::Mutex;
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::{TcpListener, TcpStream},
    task::JoinSet,
};
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tokio_util::{
    either::Either,
    sync::{CancellationToken, WaitForCancellationFutureOwned},
};

/// The switches of a listener's open connections. Throwing one leaves a fresh one for later connections.
#[derive(Clone, Default)]
pub struct Connections {
    cut: Arc<Mutex<CancellationToken>>,
    frozen: Arc<Mutex<CancellationToken>>,
}

impl Connections {
    pub fn cut(&self) {
        std::mem::take(&mut *self.cut.lock()).cancel();
    }

    pub fn freeze(&self) {
        std::mem::take(&mut *self.frozen.lock()).cancel();
    }

    fn attach(&self, socket: TcpStream) -> Wire {
        Wire {
            socket,
            cut: Box::pin(self.cut.lock().clone().cancelled_owned()),
            frozen: self.frozen.lock().clone(),
        }
    }
}

pub async fn serve(
    listener: std::net::TcpListener,
    tls: Option<TlsAcceptor>,
    connections: Connections,
    routes: Router,
) -> io::Result<()> {
    let listener = TcpListener::from_std(listener)?;
    axum::serve(Acceptor { listener, tls, connections, handshakes: JoinSet::new() }, routes).await
}

struct Acceptor {
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    connections: Connections,
    handshakes: JoinSet<io::Result<(TlsStream<Wire>, SocketAddr)>>,
}

impl Listener for Acceptor {
    type Io = Either<Wire, TlsStream<Wire>>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            tokio::select! {
                (socket, peer) = Listener::accept(&mut self.listener) => {
                    let _ = socket.set_nodelay(true);
                    let wire = self.connections.attach(socket);
                    let Some(tls) = self.tls.clone() else {
                        return (Either::Left(wire), peer);
                    };
                    self.handshakes.spawn(async move { Ok((tls.accept(wire).await?, peer)) });
                }
                Some(handshake) = self.handshakes.join_next() => {
                    if let Ok(Ok((stream, peer))) = handshake {
                        return (Either::Right(stream), peer);
                    }
                }
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }
}

struct Wire {
    socket: TcpStream,
    cut: Pin<Box<WaitForCancellationFutureOwned>>,
    frozen: CancellationToken,
}

impl Wire {
    fn poll_socket(&mut self, context: &mut Context) -> Poll<io::Result<Pin<&mut TcpStream>>> {
        if self.cut.as_mut().poll(context).is_ready() {
            Poll::Ready(Err(io::ErrorKind::ConnectionReset.into()))
        } else if self.frozen.is_cancelled() {
            Poll::Pending
        } else {
            Poll::Ready(Ok(Pin::new(&mut self.socket)))
        }
    }
}

impl AsyncRead for Wire {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        if let Poll::Ready(socket) = self.poll_socket(context) {
            return socket?.poll_read(context, buffer);
        }
        // A frozen connection drops what it gets, and ends once its client has given up.
        loop {
            let mut bytes = [0; 4096];
            let mut dropped = ReadBuf::new(&mut bytes);
            ready!(Pin::new(&mut self.socket).poll_read(context, &mut dropped))?;
            if dropped.filled().is_empty() {
                return Poll::Ready(Err(io::ErrorKind::ConnectionReset.into()));
            }
        }
    }
}

impl AsyncWrite for Wire {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        ready!(self.poll_socket(context))?.poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        slices: &[io::IoSlice],
    ) -> Poll<io::Result<usize>> {
        ready!(self.poll_socket(context))?.poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        ready!(self.poll_socket(context))?.poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        ready!(self.poll_socket(context))?.poll_shutdown(context)
    }
}
