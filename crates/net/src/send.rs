//! Writing memory and ranges of files to a socket, in as few system calls as possible.

mod encrypted;

use std::io::{self, IoSlice};
use std::os::fd::BorrowedFd;

use rustix::net::{SendAncillaryBuffer, SendFlags, sendmsg};
use tokio::io::Interest;
use tokio::net::TcpStream;

pub use self::encrypted::TLS_CHUNK_BYTES;
use crate::stream::{Stream, Transport};

/// `IOV_MAX` on every system that we run on.
const MAX_SLICES: usize = 1024;

#[derive(Debug, Clone, Copy)]
pub enum Part<'a> {
    Memory(&'a [u8]),
    /// Should be cached, since sending it otherwise blocks the thread.
    File {
        file: BorrowedFd<'a>,
        position: u64,
        len: usize,
    },
}

/// Sends all of `parts`, in order, and tells `progress` of the bytes as they go. Fails if a file
/// turns out shorter than its range.
pub async fn send(
    stream: &mut Stream,
    parts: &[Part<'_>],
    progress: impl Fn(usize),
) -> io::Result<()> {
    let tcp = match &mut stream.0 {
        Transport::Plain(tcp) => tcp,
        Transport::Tls(tls) => return encrypted::send(tls, parts, progress).await,
    };
    let mut slices = Vec::new();
    for &part in parts {
        match part {
            Part::Memory(bytes) => slices.push(IoSlice::new(bytes)),
            Part::File { file, position, len } => {
                send_slices(tcp, &mut slices, system::MORE_FOLLOWS, &progress).await?;
                slices.clear();
                send_file(tcp, file, position, len, &progress).await?;
            }
        }
    }
    send_slices(tcp, &mut slices, SendFlags::empty(), &progress).await
}

async fn send_slices(
    stream: &TcpStream,
    mut slices: &mut [IoSlice<'_>],
    flags: SendFlags,
    progress: &impl Fn(usize),
) -> io::Result<()> {
    IoSlice::advance_slices(&mut slices, 0);
    while !slices.is_empty() {
        let some = &slices[..slices.len().min(MAX_SLICES)];
        let write = || Ok(sendmsg(stream, some, &mut SendAncillaryBuffer::default(), flags)?);
        let sent = stream.async_io(Interest::WRITABLE, write).await?;
        IoSlice::advance_slices(&mut slices, sent);
        progress(sent);
    }
    Ok(())
}

async fn send_file(
    stream: &TcpStream,
    file: BorrowedFd<'_>,
    mut position: u64,
    len: usize,
    progress: &impl Fn(usize),
) -> io::Result<()> {
    let end = position + len as u64;
    while position < end {
        let write = || system::send_file(stream, file, position, (end - position) as usize);
        match stream.async_io(Interest::WRITABLE, write).await? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            sent => {
                position += sent as u64;
                progress(sent);
            }
        }
    }
    Ok(())
}

#[cfg(target_os = "linux")]
mod system {
    use super::{BorrowedFd, SendFlags, TcpStream, io};

    /// Lets a reply's first bytes share a packet with its records.
    pub(super) const MORE_FOLLOWS: SendFlags = SendFlags::MORE;

    pub(super) fn send_file(
        stream: &TcpStream,
        file: BorrowedFd<'_>,
        mut position: u64,
        len: usize,
    ) -> io::Result<usize> {
        Ok(rustix::fs::sendfile(stream, file, Some(&mut position), len)?)
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use super::{BorrowedFd, SendFlags, TcpStream, io};

    pub(super) const MORE_FOLLOWS: SendFlags = SendFlags::empty();

    pub(super) fn send_file(
        stream: &TcpStream,
        file: BorrowedFd<'_>,
        position: u64,
        len: usize,
    ) -> io::Result<usize> {
        let mut buffer = vec![0; len.min(128 << 10)];
        let read = rustix::io::pread(file, &mut buffer[..], position)?;
        Ok(rustix::io::write(stream, &buffer[..read])?)
    }
}
