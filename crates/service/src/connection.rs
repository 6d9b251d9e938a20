//! One connection, from its handshake to its close.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use moldau_net::{Stream, TlsServer};
use tokio::io::{self, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::watch;
use tokio::time::timeout;
use tracing::debug;

use crate::gate::Gate;
use crate::stall::Impatient;

const LINGER: Duration = Duration::from_secs(1);
/// Its start, which no request of HTTP/1 has.
const HTTP2_PREFACE: &[u8] = b"PRI ";
/// The least that hyper takes.
const MIN_BUFFER_BYTES: usize = 8192;

/// What the connections of one listener share.
pub(crate) struct Door {
    pub(crate) tls: Option<TlsServer>,
    pub(crate) gate: Gate,
}

pub(crate) async fn serve(
    door: Arc<Door>,
    tcp: TcpStream,
    peer: SocketAddr,
    mut is_stopping: watch::Receiver<bool>,
) {
    let mut stop = pin!(is_stopping.wait_for(|&is_stopping| is_stopping).map(drop));
    let limits = &door.gate.limits;
    let stream = tokio::select! {
        outcome = door.shake_hands(tcp) => match outcome {
            Ok(stream) => stream,
            Err(error) => return debug!(%peer, "no TLS on an HTTP connection: {error}"),
        },
        () = &mut stop => return,
    };
    let mut stream = Impatient::new(stream, limits.stall_time);
    if limits.http2_streams > 0 {
        tokio::select! {
            found = timeout(limits.header_time, stream.starts_with(HTTP2_PREFACE)) => match found {
                Ok(Ok(true)) => return serve_http2(door.clone(), stream, peer, stop).await,
                Ok(Ok(false)) => {}
                _ => return,
            },
            () = &mut stop => return,
        }
    }
    let answer = service_fn(|request| door.gate.answer(request, peer).map(Ok::<_, Infallible>));
    let outcome = {
        let mut connection = pin!(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(limits.header_time)
                .max_header_size(limits.header_bytes)
                .max_buf_size(limits.header_bytes.max(MIN_BUFFER_BYTES))
                .serve_connection(TokioIo::new(&mut stream), answer)
        );
        tokio::select! {
            outcome = &mut connection => outcome,
            () = &mut stop => {
                connection.as_mut().graceful_shutdown();
                _ = connection.await;
                return;
            }
        }
    };
    if let Err(error) = outcome {
        debug!(%peer, "an HTTP connection has ended: {error}");
    }
    tokio::select! {
        _ = timeout(LINGER, discard_input(&mut stream)) => {}
        () = stop => {}
    }
}

async fn serve_http2(
    door: Arc<Door>,
    stream: Impatient,
    peer: SocketAddr,
    stop: impl Future<Output = ()>,
) {
    let (limits, mut builder) = (&door.gate.limits, http2::Builder::new(TokioExecutor::new()));
    builder
        .timer(TokioTimer::new())
        .max_concurrent_streams(limits.http2_streams)
        .max_header_list_size(limits.header_bytes as u32)
        .keep_alive_interval(limits.stall_time);
    let answer = service_fn(move |request| {
        let door = Arc::clone(&door);
        async move { Ok::<_, Infallible>(door.gate.answer(request, peer).await) }
    });
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), answer));
    tokio::select! {
        outcome = &mut connection => outcome.unwrap_or_else(|error| debug!(%peer, "an HTTP/2 connection has ended: {error}")),
        () = stop => {
            connection.as_mut().graceful_shutdown();
            _ = connection.await;
        }
    }
}

impl Door {
    async fn shake_hands(&self, tcp: TcpStream) -> io::Result<Stream> {
        tcp.set_nodelay(true)?;
        match &self.tls {
            Some(tls) => {
                let limits = &self.gate.limits;
                let offers: &[_] = if limits.http2_streams > 0 { &["h2", "http/1.1"] } else { &[] };
                timeout(limits.header_time, tls.accept_offering(tcp, offers)).await?
            }
            None => Ok(tcp.into()),
        }
    }
}

/// Closing with unread input resets the connection, and the peer may then miss why it was refused.
async fn discard_input(stream: &mut Impatient) {
    _ = stream.shutdown().await;
    _ = io::copy(stream, &mut io::sink()).await;
}
