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
    static SPARE_BUFFERS: RefCell<Vec<(BytesMut, usize)>> = const { RefCell::new(Vec::new()) };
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
    /// The size of the buffer's memory, of which handed-out frames may have taken some.
    footprint: usize,
    /// Whether the buffer has been cut down, and so reads nothing beyond the frame in hand.
    is_tight: bool,
    max_frame_bytes: usize,
}

impl Inbox {
    pub fn new(max_frame_bytes: usize) -> Self {
        Self { buffer: None, footprint: 0, is_tight: false, max_frame_bytes }
    }

    pub fn set_max_frame_bytes(&mut self, max_frame_bytes: usize) {
        self.max_frame_bytes = max_frame_bytes;
    }

    /// The memory that this holds.
    pub fn footprint(&self) -> usize {
        self.footprint
    }

    /// Whether the frame in hand has all the memory that it needs.
    pub fn is_prepared(&self) -> bool {
        let has_room = |buffer: &BytesMut| buffer.capacity() - buffer.len() >= self.missing();
        self.missing() > 0 && self.buffer.as_ref().is_some_and(has_room)
    }

    pub fn footprint_when_prepared(&self) -> usize {
        let slack = if self.is_tight { 0 } else { READ_AHEAD };
        match self.is_prepared() {
            true => self.footprint,
            false => self.footprint.max(self.buffered() + self.room_for_frame() + slack),
        }
    }

    /// Believes the size of the frame in hand, and takes its memory in one piece.
    pub fn prepare(&mut self) {
        self.make_room(self.room_for_frame());
    }

    /// Gives back all memory but that of the bytes in hand.
    pub fn tighten(&mut self) {
        if self.footprint > self.buffered() {
            let old = self.buffer.take().unwrap_or_default();
            let footprint = std::mem::replace(&mut self.footprint, old.len());
            self.is_tight = !old.is_empty();
            self.buffer = self.is_tight.then(|| old[..].into());
            return_spare(old, footprint);
        }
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

    /// The same, for a caller that will leave what it reads lying for long.
    pub async fn fill_a_little(
        &mut self,
        stream: &mut (impl AsyncRead + Unpin),
    ) -> io::Result<bool> {
        self.tighten();
        let mut little = [0; SIZE_BYTES];
        let count = stream.read(&mut little).await?;
        self.buffer.get_or_insert_default().extend_from_slice(&little[..count]);
        self.footprint = self.buffered();
        Ok(count > 0)
    }

    fn poll_fill(
        &mut self,
        cx: &mut Context<'_>,
        stream: &mut (impl AsyncRead + Unpin),
    ) -> Poll<io::Result<bool>> {
        if self.buffered() == 0 && (self.is_tight || self.footprint > MAX_SPARE_BYTES) {
            (self.buffer, self.footprint, self.is_tight) = (None, 0, false);
        }
        let wanted = self.room_for_frame().min(self.buffered().max(TRUSTED_BYTES));
        let buffer = self.make_room(wanted);
        let read = pin!(stream.read_buf(&mut buffer.limit(wanted))).poll(cx);
        if self.buffered() == 0 {
            self.tighten();
        }
        read.map_ok(|count| count > 0)
    }

    fn make_room(&mut self, room: usize) -> &mut BytesMut {
        let buffer = self.buffer.get_or_insert_with(|| {
            let (spare, footprint) = take_spare();
            self.footprint = footprint;
            spare
        });
        if !buffer.try_reclaim(room) {
            // Not `reserve`, which may double the size, and copies what has been handed out.
            let slack = if self.is_tight { 0 } else { READ_AHEAD };
            let mut larger = BytesMut::with_capacity(buffer.len() + room + slack);
            larger.extend_from_slice(buffer);
            (self.footprint, *buffer) = (larger.capacity(), larger);
        }
        buffer
    }

    fn room_for_frame(&self) -> usize {
        match self.missing() {
            missing if self.is_tight => missing.max(1),
            // Moving a large frame would cost more than a short read does.
            missing if self.buffered() > READ_AHEAD && self.is_prepared() => missing,
            missing => missing.max(READ_AHEAD),
        }
    }

    fn missing(&self) -> usize {
        let size = self.claimed_size().filter(|&size| size <= self.max_frame_bytes).unwrap_or(0);
        (SIZE_BYTES + size).saturating_sub(self.buffered())
    }

    fn claimed_size(&self) -> Option<usize> {
        Some(u32::from_be_bytes(*self.buffer.as_ref()?.first_chunk()?) as usize)
    }
}

fn take_spare() -> (BytesMut, usize) {
    SPARE_BUFFERS.with_borrow_mut(Vec::pop).unwrap_or_default()
}

fn return_spare(mut buffer: BytesMut, footprint: usize) {
    buffer.clear();
    SPARE_BUFFERS.with_borrow_mut(|spare| {
        if (READ_AHEAD..=MAX_SPARE_BYTES).contains(&footprint) && spare.len() < MAX_SPARE_BUFFERS {
            spare.push((buffer, footprint));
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
