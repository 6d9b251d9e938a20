//! How both files are laid out, and how a torn write is told from damage.
//!
//! ```text
//! file:  magic (8 bytes) | format version (i16) | frame | frame | ...
//! frame: length (u32) | CRC32C of the body | CRC32C of those two and the frame's position | body
//! ```
//!
//! A file is renamed into place with its first frame, and every later frame is synced before the
//! next is written. So a crash can tear only the last frame, and never the first.

use std::io;
use std::path::Path;

use bytes::{BufMut, Bytes};
use moldau_wire::crc32c;

use crate::OpenError;

/// The version of this layout and of the bodies in [`crate::format`].
pub(crate) const VERSION: i16 = 0;

const MAGIC: &[u8; 8] = b"MOLDAUMQ";
const PREAMBLE_LEN: usize = MAGIC.len() + size_of::<i16>();
const HEADER_LEN: usize = 12;

/// The contents of a new file whose first frame is `body`.
pub(crate) fn new_file(body: &[u8]) -> io::Result<Vec<u8>> {
    Ok([MAGIC.as_slice(), &VERSION.to_be_bytes(), &encode(PREAMBLE_LEN, body)?].concat())
}

/// The frame to write at `position`.
pub(crate) fn encode(position: usize, body: &[u8]) -> io::Result<Vec<u8>> {
    let length = u32::try_from(body.len())
        .map_err(|_| io::Error::other("one write of metadata is over the limit of 4 GiB"))?;
    let body_crc = crc32c(body);
    let mut frame = Vec::with_capacity(HEADER_LEN + body.len());
    frame.put_u32(length);
    frame.put_u32(body_crc);
    frame.put_u32(header_crc(position, length, body_crc));
    frame.put_slice(body);
    Ok(frame)
}

/// Covers the position too, so that a copy of a frame inside some record is not taken for a frame.
fn header_crc(position: usize, length: u32, body_crc: u32) -> u32 {
    let mut covered = [0; 16];
    let mut rest = covered.as_mut_slice();
    rest.put_u64(position as u64);
    rest.put_u32(length);
    rest.put_u32(body_crc);
    crc32c(&covered)
}

struct Header {
    frame_end: usize,
    body_crc: u32,
}

fn header_at(file: &[u8], position: usize) -> Option<Header> {
    let word = |at| Some(u32::from_be_bytes(*file.get(position + at..)?.first_chunk()?));
    let (length, body_crc) = (word(0)?, word(4)?);
    let frame_end = (position + HEADER_LEN).checked_add(length as usize)?;
    (word(8)? == header_crc(position, length, body_crc)).then_some(Header { frame_end, body_crc })
}

fn body_at(file: &Bytes, position: usize) -> Option<Bytes> {
    let header = header_at(file, position)?;
    let body = position + HEADER_LEN..header.frame_end;
    (crc32c(file.get(body.clone())?) == header.body_crc).then(|| file.slice(body))
}

/// Whether anything was written after the broken frame at `position`, which proves it was synced.
fn has_successor(file: &[u8], position: usize) -> bool {
    match header_at(file, position) {
        Some(header) => header.frame_end < file.len(),
        None => (position + HEADER_LEN..file.len()).any(|at| header_at(file, at).is_some()),
    }
}

/// The bodies of a file's whole frames.
pub(crate) struct Frames {
    pub(crate) first: Bytes,
    pub(crate) rest: Vec<Bytes>,
    /// Where they end. Anything beyond is a torn write.
    pub(crate) end: usize,
}

/// Splits `file`, the contents of `path`, into frames.
pub(crate) fn parse(path: &Path, file: &Bytes) -> Result<Frames, OpenError> {
    let version = file.strip_prefix(MAGIC).and_then(|rest| rest.first_chunk());
    match version.copied().map(i16::from_be_bytes) {
        Some(VERSION) => {}
        Some(version) => return Err(OpenError::UnknownVersion { path: path.into(), version }),
        None => return Err(OpenError::damaged(path, "it does not begin as a metadata file does")),
    }
    let broken_at =
        |position| OpenError::damaged(path, format!("the checksum at byte {position} is wrong"));

    let first = body_at(file, PREAMBLE_LEN).ok_or_else(|| broken_at(PREAMBLE_LEN))?;
    let mut end = PREAMBLE_LEN + HEADER_LEN + first.len();
    let mut rest = Vec::new();
    while let Some(body) = body_at(file, end) {
        end += HEADER_LEN + body.len();
        rest.push(body);
    }
    if has_successor(file, end) {
        return Err(broken_at(end));
    }
    Ok(Frames { first, rest, end })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A file of three frames, and where the last one starts.
    fn sample() -> (Vec<u8>, usize) {
        let mut file = new_file(b"first").unwrap();
        file.extend(encode(file.len(), b"second").unwrap());
        let last = file.len();
        file.extend(encode(last, b"third").unwrap());
        (file, last)
    }

    fn end_of(file: &[u8]) -> Result<usize, OpenError> {
        parse(Path::new("log"), &Bytes::copy_from_slice(file)).map(|frames| frames.end)
    }

    #[test]
    fn a_last_frame_cut_or_zeroed_at_any_byte_is_a_torn_write() {
        let (file, last) = sample();
        assert_eq!(end_of(&file).unwrap(), file.len());
        for at in last..file.len() {
            assert_eq!(end_of(&file[..at]).unwrap(), last, "cut at {at}");
            let mut zeroed = file.clone();
            zeroed[at..].fill(0);
            assert_eq!(end_of(&zeroed).unwrap(), last, "zeroed from {at}");
        }
    }

    #[test]
    fn any_flipped_bit_before_the_last_frame_is_reported() {
        let (file, last) = sample();
        for bit in 0..last * 8 {
            let mut flipped = file.clone();
            flipped[bit / 8] ^= 1 << (bit % 8);
            assert!(end_of(&flipped).is_err(), "bit {bit}");
        }
    }

    #[test]
    fn a_frame_quoted_in_a_torn_body_is_not_a_successor() {
        let (mut file, _) = sample();
        let torn_at = file.len();
        file.extend(encode(torn_at, &file.clone()).unwrap());
        file[torn_at..torn_at + HEADER_LEN].fill(0);
        assert_eq!(end_of(&file).unwrap(), torn_at);
    }
}
