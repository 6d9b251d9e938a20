//! A connection, with or without TLS.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio_rustls::TlsStream;

use crate::tls::subject_of;

const READ_AHEAD_BYTES: usize = 32 << 10;

/// Over TLS, what is written may stay behind until a flush.
#[derive(Debug)]
pub struct Stream(pub(crate) Transport);

#[derive(Debug)]
pub(crate) enum Transport {
    Plain(TcpStream),
    Tls(Box<TlsStream<ReadAhead>>),
}

impl Stream {
    /// The subject of the certificate that the peer has proved to be its own, as RFC 2253 spells it.
    pub fn peer_subject(&self) -> Option<String> {
        let Transport::Tls(tls) = &self.0 else { return None };
        subject_of(tls.get_ref().1.peer_certificates()?.first()?)
    }

    pub fn has_tls(&self) -> bool {
        matches!(self.0, Transport::Tls(_))
    }
}

impl From<TcpStream> for Stream {
    fn from(tcp: TcpStream) -> Self {
        Self(Transport::Plain(tcp))
    }
}

macro_rules! either {
    ($self:ident, $stream:ident => $call:expr) => {
        match &mut $self.get_mut().0 {
            Transport::Plain(tcp) => {
                let $stream = Pin::new(tcp);
                $call
            }
            Transport::Tls(tls) => {
                let $stream = Pin::new(&mut **tls);
                $call
            }
        }
    };
}

impl AsyncRead for Stream {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let tls = match &mut self.get_mut().0 {
            Transport::Plain(tcp) => return Pin::new(tcp).poll_read(cx, buffer),
            Transport::Tls(tls) => tls,
        };
        match ready!(Pin::new(&mut **tls).poll_read(cx, buffer)) {
            // Few Kafka clients say goodbye, and a frame's size shows whether it was cut short.
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Poll::Ready(Ok(())),
            outcome => Poll::Ready(outcome),
        }
    }
}

impl AsyncWrite for Stream {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        either!(self, stream => stream.poll_write(cx, bytes))
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        either!(self, stream => stream.poll_flush(cx))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        either!(self, stream => stream.poll_shutdown(cx))
    }
}

/// rustls reads 4 KiB at a time. This spares it most of those system calls, and unlike a
/// `BufReader` holds no memory while the connection is idle.
#[derive(Debug)]
pub(crate) struct ReadAhead {
    tcp: TcpStream,
    ahead: Bytes,
}

impl From<TcpStream> for ReadAhead {
    fn from(tcp: TcpStream) -> Self {
        Self { tcp, ahead: Bytes::new() }
    }
}

impl AsyncRead for ReadAhead {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let Self { tcp, ahead } = self.get_mut();
        if ahead.is_empty() {
            let (room, before) = (buffer.remaining(), buffer.filled().len());
            ready!(Pin::new(&mut *tcp).poll_read(cx, buffer))?;
            if buffer.filled().len() - before == room {
                let mut more = Vec::with_capacity(READ_AHEAD_BYTES);
                // The next read meets the same end, and reports it.
                if tcp.try_read_buf(&mut more).is_ok_and(|count| count > 0) {
                    *ahead = more.into();
                }
            }
            return Poll::Ready(Ok(()));
        }
        let count = ahead.len().min(buffer.remaining());
        buffer.put_slice(&ahead[..count]);
        ahead.advance(count);
        if ahead.is_empty() {
            *ahead = Bytes::new();
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for ReadAhead {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.tcp).poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.tcp).poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.tcp).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.tcp).poll_shutdown(cx)
    }
}
