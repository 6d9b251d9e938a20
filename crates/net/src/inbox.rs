//! Cutting a stream into frames, each behind its size.

use std::cell::RefCell;
use std::future::poll_fn;
use std::io;
use std::pin::pin;
use std::task::{Context, Poll};

use bytes::{Buf, BufMut, Bytes, BytesMut};
use tokio::io::{AsyncRead, AsyncReadExt};

const SIZE_BYTES: usize = 4;
/// How far a read may run past the frame in hand. Those bytes may have to be moved once.
const READ_AHEAD: usize = 128 << 10;
/// A frame's claimed size is believed this far, and beyond that only as its bytes arrive.
const TRUSTED_BYTES: usize = 1 << 20;
const MAX_SPARE_BUFFERS: usize = 8;
const MAX_SPARE_BYTES: usize = 4 << 20;

thread_local! {
    /// A connection holds a buffer only while it has unread bytes. So idle ones cost nothing, and
    /// busy ones take turns with a buffer that is warm in the processor's cache.
    static SPARE_BUFFERS: RefCell<Vec<BytesMut>> = const { RefCell::new(Vec::new()) };
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FrameError {
    #[error("the peer speaks TLS, but this port is plaintext")]
    Tls,
    #[error("the peer speaks HTTP, but this port speaks Kafka's protocol")]
    Http,
    #[error("a frame claims {size} bytes, and the limit is {limit}")]
    TooLarge { size: usize, limit: usize },
}

/// The bytes that have arrived and are not yet handed out as frames.
#[derive(Debug)]
pub struct Inbox {
    buffer: Option<BytesMut>,
    max_frame_bytes: usize,
}

impl Inbox {
    pub fn new(max_frame_bytes: usize) -> Self {
        Self { buffer: None, max_frame_bytes }
    }

    pub fn buffered(&self) -> usize {
        self.buffer.as_ref().map_or(0, BytesMut::len)
    }

    /// The next frame without its size, if all of it is there. It is a view of the buffer, which
    /// can be used again once the frame is dropped.
    pub fn next_frame(&mut self) -> Result<Option<Bytes>, FrameError> {
        let (Some(size), Some(buffer)) = (self.claimed_size(), &mut self.buffer) else {
            return Ok(None);
        };
        if size > self.max_frame_bytes {
            return Err(match buffer[..SIZE_BYTES] {
                [0x16, 0x03, ..] => FrameError::Tls,
                [b'A'..=b'Z', b'A'..=b'Z', b'A'..=b'Z', _] => FrameError::Http,
                _ => FrameError::TooLarge { size, limit: self.max_frame_bytes },
            });
        }
        if buffer.len() < SIZE_BYTES + size {
            return Ok(None);
        }
        buffer.advance(SIZE_BYTES);
        Ok(Some(buffer.split_to(size).freeze()))
    }

    /// Reads once, and returns false at the end of the stream. Safe to cancel.
    pub async fn fill(&mut self, stream: &mut (impl AsyncRead + Unpin)) -> io::Result<bool> {
        poll_fn(|cx| self.poll_fill(cx, stream)).await
    }

    fn poll_fill(
        &mut self,
        cx: &mut Context<'_>,
        stream: &mut (impl AsyncRead + Unpin),
    ) -> Poll<io::Result<bool>> {
        let buffered = self.buffered();
        let missing =
            self.claimed_size().map_or(0, |size| (SIZE_BYTES + size).saturating_sub(buffered));
        let wanted = missing.min(buffered.max(TRUSTED_BYTES)).max(READ_AHEAD);
        let mut buffer = self.buffer.take().unwrap_or_else(take_spare);
        buffer.reserve(wanted);
        let read = pin!(stream.read_buf(&mut (&mut buffer).limit(wanted))).poll(cx);
        if buffer.is_empty() {
            return_spare(buffer);
        } else {
            self.buffer = Some(buffer);
        }
        read.map_ok(|count| count > 0)
    }

    fn claimed_size(&self) -> Option<usize> {
        Some(u32::from_be_bytes(*self.buffer.as_ref()?.first_chunk()?) as usize)
    }
}

fn take_spare() -> BytesMut {
    SPARE_BUFFERS.with_borrow_mut(Vec::pop).unwrap_or_default()
}

fn return_spare(mut buffer: BytesMut) {
    let is_oversized = buffer.try_reclaim(MAX_SPARE_BYTES);
    SPARE_BUFFERS.with_borrow_mut(|spare| {
        if !is_oversized && spare.len() < MAX_SPARE_BUFFERS {
            spare.push(buffer);
        }
    });
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncWriteExt;

    use super::*;

    fn framed(body: &[u8]) -> Vec<u8> {
        [&(body.len() as u32).to_be_bytes(), body].concat()
    }

    #[tokio::test]
    async fn frames_come_out_whole_however_the_stream_is_cut() {
        let bodies = [vec![], vec![1; 3], vec![2; 3 * TRUSTED_BYTES], vec![3; 70]];
        for pipe_bytes in [5000, 1 << 24] {
            let (mut near, mut far) = tokio::io::duplex(pipe_bytes);
            let bytes: Vec<u8> = bodies.iter().flat_map(|body| framed(body)).collect();
            tokio::spawn(async move { far.write_all(&bytes).await });
            let (mut inbox, mut frames) = (Inbox::new(usize::MAX), Vec::new());
            while inbox.fill(&mut near).await.unwrap() {
                frames.extend(std::iter::from_fn(|| inbox.next_frame().unwrap()));
            }
            assert!(frames == bodies);
            assert!(inbox.buffer.is_none());
        }
    }

    #[tokio::test]
    async fn a_claimed_size_reserves_little() {
        let mut inbox = Inbox::new(usize::MAX);
        let mut stream = &[0x7f, 0, 0, 0, 1][..];
        while inbox.fill(&mut stream).await.unwrap() {}
        assert_eq!(inbox.next_frame(), Ok(None));
        assert!(inbox.buffer.unwrap().capacity() <= 2 * TRUSTED_BYTES);
    }

    #[tokio::test]
    async fn other_protocols_are_named() {
        for (mut stream, expected) in [
            (&b"GET / HTTP/1.1"[..], FrameError::Http),
            (&[0x16, 3, 1, 2, 0], FrameError::Tls),
            (&[0, 0, 0, 101], FrameError::TooLarge { size: 101, limit: 100 }),
        ] {
            let mut inbox = Inbox::new(100);
            inbox.fill(&mut stream).await.unwrap();
            assert_eq!(inbox.next_frame(), Err(expected));
        }
    }
}
