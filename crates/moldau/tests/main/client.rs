//! A blocking connection that sends exactly what a test asks for.

use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream, ToSocketAddrs};

use bytes::Bytes;
use moldau_config::SecurityConfig;
use moldau_net::{DialError, Dialer};
use moldau_wire::{Request, decode_response, encode_request};

use crate::node::{Node, PATIENCE};

pub(crate) struct Client {
    stream: TcpStream,
    sent: i32,
}

/// A request whose reply has not been read.
pub(crate) struct Sent<R> {
    correlation_id: i32,
    version: i16,
    request: std::marker::PhantomData<R>,
}

impl<R> Sent<R> {
    pub(crate) fn answered_at(self, version: i16) -> Self {
        Self { version, ..self }
    }
}

impl Client {
    pub(crate) const ID: &str = "test-client";

    pub(crate) fn connect(node: &Node) -> Self {
        Self::connect_to(node.address())
    }

    pub(crate) fn connect_to(address: impl ToSocketAddrs) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Self { stream, sent: 0 }
    }

    /// Connects with a client's security settings, through a relay that takes care of TLS.
    pub(crate) fn secured(address: &str, settings: &[(&str, &str)]) -> Result<Self, DialError> {
        let values = settings.iter().map(|&(key, value)| (key.into(), value.into())).collect();
        let config = SecurityConfig::from_values(&values).unwrap();
        let mechanism = values.get("sasl.mechanism").map_or("SCRAM-SHA-256", |it| it).parse();
        let protocol = values["security.protocol"].parse().unwrap();
        let dialer = Dialer::new(protocol, mechanism.unwrap(), &config).unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let mut session = runtime.block_on(async {
            let tcp = tokio::net::TcpStream::connect(address).await.unwrap();
            dialer.secure(tcp, "127.0.0.1").await
        })?;
        let relay = TcpListener::bind("127.0.0.1:0").unwrap();
        let client = Self::connect_to(relay.local_addr().unwrap());
        let near = relay.accept().unwrap().0;
        near.set_nonblocking(true).and(near.set_nodelay(true)).unwrap();
        std::thread::spawn(move || {
            runtime.block_on(async {
                let mut near = tokio::net::TcpStream::from_std(near)?;
                tokio::io::copy_bidirectional(&mut near, &mut session.stream).await
            })
        });
        Ok(client)
    }

    /// Uses the newest version that names topics, and needs no ids for them.
    pub(crate) fn call<R: Request>(&mut self, request: &R) -> R::Response {
        let sent = self.send(request);
        self.receive(sent)
    }

    pub(crate) fn call_at<R: Request>(&mut self, version: i16, request: &R) -> R::Response {
        let sent = self.send_at(version, request);
        self.receive(sent)
    }

    pub(crate) fn send<R: Request>(&mut self, request: &R) -> Sent<R> {
        let version = match R::API.name {
            "Produce" | "Fetch" => 12,
            "OffsetCommit" | "OffsetFetch" => 9,
            _ => *R::API.versions.end(),
        };
        self.send_at(version, request)
    }

    pub(crate) fn send_at<R: Request>(&mut self, version: i16, request: &R) -> Sent<R> {
        self.sent += 1;
        self.write(&encode_request(request, version, self.sent, Self::ID));
        Sent { correlation_id: self.sent, version, request: std::marker::PhantomData }
    }

    /// Requires the next reply to be the one to `sent`.
    pub(crate) fn receive<R: Request>(&mut self, sent: Sent<R>) -> R::Response {
        let frame = self.read_frame().expect(R::API.name);
        assert_eq!(frame[..4], sent.correlation_id.to_be_bytes(), "a reply is out of order");
        decode_response::<R>(&Bytes::from(frame), sent.version).unwrap().1
    }

    pub(crate) fn read_frame(&mut self) -> std::io::Result<Vec<u8>> {
        let mut size = [0; 4];
        self.stream.read_exact(&mut size)?;
        let mut frame = vec![0; u32::from_be_bytes(size) as usize];
        self.stream.read_exact(&mut frame).map(|()| frame)
    }

    /// False if the broker closes the connection instead.
    pub(crate) fn is_answered(&mut self, request: &impl Request) -> bool {
        let frame = encode_request(request, 0, 0, Self::ID);
        self.stream.write_all(&frame).and_then(|()| self.read_frame()).is_ok()
    }

    pub(crate) fn write(&mut self, bytes: &[u8]) {
        self.stream.write_all(bytes).unwrap();
    }

    pub(crate) fn finish_writing(&self) {
        self.stream.shutdown(Shutdown::Write).unwrap();
    }

    pub(crate) fn has_reply(&self) -> bool {
        self.stream.set_nonblocking(true).unwrap();
        let peeked = self.stream.peek(&mut [0]);
        self.stream.set_nonblocking(false).unwrap();
        !matches!(peeked, Err(error) if error.kind() == ErrorKind::WouldBlock)
    }

    /// Requires the broker to close the connection without another byte.
    #[track_caller]
    pub(crate) fn assert_closed(mut self) {
        let outcome = self.stream.read(&mut [0]).map_err(|error| error.kind());
        assert!(matches!(outcome, Ok(0) | Err(ErrorKind::ConnectionReset)), "{outcome:?}");
    }
}
