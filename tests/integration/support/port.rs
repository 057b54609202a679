//! An address where nothing answers.

use std::net::{Ipv4Addr, SocketAddr};

use tokio::net::TcpSocket;

/// A port that is bound but does not listen. While it is held, connections are refused and nobody else can take it.
pub struct DeadPort {
    pub address: SocketAddr,
    pub url: String,
    _socket: TcpSocket,
}

impl DeadPort {
    pub fn reserve() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        let address = socket.local_addr().unwrap();
        Self { address, url: format!("http://{address}"), _socket: socket }
    }
}
