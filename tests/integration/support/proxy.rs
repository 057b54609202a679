//! An egress proxy that speaks only `CONNECT`, and only to loopback.

use std::{
    io::{self, BufRead, BufReader, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::Arc,
    thread,
};

use parking_lot::Mutex;

pub struct Proxy {
    /// With the login that it demands.
    pub url: String,
    ports: Arc<Mutex<Vec<u16>>>,
}

impl Proxy {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://relay:secret@{}", listener.local_addr().unwrap());
        let proxy = Self { url, ports: Arc::default() };
        let ports = proxy.ports.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let ports = ports.clone();
                thread::spawn(move || tunnel(client, &ports));
            }
        });
        proxy
    }

    pub fn has_tunnelled_to(&self, url: &str) -> bool {
        self.ports.lock().iter().any(|port| url.ends_with(&format!(":{port}")))
    }
}

fn tunnel(mut client: TcpStream, ports: &Mutex<Vec<u16>>) -> io::Result<()> {
    let mut from_client = BufReader::new(client.try_clone()?);
    let lines = (&mut from_client).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let port =
        head.first().and_then(|line| line.strip_prefix("CONNECT ")?.split([':', ' ']).nth(1)?.parse().ok());
    let is_logged_in = head.iter().any(|line| line.ends_with("Basic cmVsYXk6c2VjcmV0"));
    let Some(port) = port.filter(|_| is_logged_in) else {
        return client.write_all(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n");
    };
    let mut server = TcpStream::connect(("127.0.0.1", port))?;
    ports.lock().push(port);
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    let mut to_server = server.try_clone()?;
    thread::spawn(move || {
        io::copy(&mut from_client, &mut to_server).ok();
        to_server.shutdown(Shutdown::Both)
    });
    io::copy(&mut server, &mut client).ok();
    client.shutdown(Shutdown::Both)
}
