//! Sending over TLS, where a file's bytes have to pass through memory.

use std::cell::RefCell;
use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::task::ready;

use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio_rustls::TlsStream;

use super::Part;
use crate::stream::ReadAhead;

/// What is encrypted at a time, and so what a peer that does not read can keep in memory. It stays
/// in the processor's cache from the file to the socket.
pub const TLS_CHUNK_BYTES: usize = 128 << 10;

thread_local! {
    static CHUNK: RefCell<Box<[u8]>> = RefCell::new(vec![0; TLS_CHUNK_BYTES].into());
}

/// What is left to send.
#[derive(Clone, Copy)]
struct Rest<'a> {
    parts: &'a [Part<'a>],
    /// Of the first part.
    sent: usize,
}

pub(super) async fn send(
    tls: &mut TlsStream<ReadAhead>,
    parts: &[Part<'_>],
    progress: impl Fn(usize),
) -> io::Result<()> {
    let mut rest = Rest { parts, sent: 0 };
    rest.skip(0);
    while !rest.parts.is_empty() {
        let taken = poll_fn(|cx| {
            // With nothing left over, the write takes the whole chunk, so none is read twice.
            ready!(Pin::new(&mut *tls).poll_flush(cx))?;
            CHUNK.with_borrow_mut(|chunk| {
                let filled = rest.copy_to(chunk)?;
                Pin::new(&mut *tls).poll_write(cx, &chunk[..filled])
            })
        });
        match taken.await? {
            0 => return Err(io::ErrorKind::WriteZero.into()),
            taken => {
                rest.skip(taken);
                progress(taken);
            }
        }
    }
    tls.flush().await
}

impl Rest<'_> {
    fn skip(&mut self, count: usize) {
        self.sent += count;
        while let Some((first, others)) = self.parts.split_first()
            && self.sent >= first.len()
        {
            (self.parts, self.sent) = (others, self.sent - first.len());
        }
    }

    fn copy_to(mut self, chunk: &mut [u8]) -> io::Result<usize> {
        let mut filled = 0;
        while let Some(part) = self.parts.first()
            && filled < chunk.len()
        {
            let wanted = (part.len() - self.sent).min(chunk.len() - filled);
            let room = &mut chunk[filled..filled + wanted];
            let copied = match *part {
                Part::Memory(bytes) => {
                    room.copy_from_slice(&bytes[self.sent..self.sent + wanted]);
                    wanted
                }
                Part::File { file, position, .. } => {
                    rustix::io::pread(file, room, position + self.sent as u64)?
                }
            };
            if copied == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            filled += copied;
            self.skip(copied);
        }
        Ok(filled)
    }
}

impl Part<'_> {
    fn len(&self) -> usize {
        match *self {
            Self::Memory(bytes) => bytes.len(),
            Self::File { len, .. } => len,
        }
    }
}
