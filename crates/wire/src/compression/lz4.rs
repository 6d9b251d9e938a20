//! The LZ4 frame format. We walk the frame ourselves, because the library's reader allocates two
//! buffers for each frame and copies every byte once more.

use std::io::Write;

use lz4_flex::frame::{BlockSize, FrameEncoder, FrameInfo};
use twox_hash::XxHash32;

use super::{DecompressError, IN_MEMORY, Output, malformed, take, take_array};

const MAGIC: [u8; 4] = 0x184d_2204_u32.to_le_bytes();
const VERSION_1_INDEPENDENT_BLOCKS: u8 = 0x60;
const HAS_BLOCK_CHECKSUMS: u8 = 0x10;
const HAS_CONTENT_SIZE: u8 = 0x08;
const HAS_CONTENT_CHECKSUM: u8 = 0x04;
const BLOCK_IS_STORED: u32 = 1 << 31;

pub(super) fn compress(input: &[u8], out: &mut Vec<u8>) {
    let mut encoder =
        FrameEncoder::with_frame_info(FrameInfo::new().block_size(BlockSize::Max64KB), out);
    encoder.write_all(input).expect(IN_MEMORY);
    encoder.finish().expect(IN_MEMORY);
}

pub(super) fn decompress(mut input: &[u8], output: &mut Output<'_>) -> Result<(), DecompressError> {
    let Descriptor { flags, max_block, content_size } = read_descriptor(&mut input)?;
    loop {
        let word = u32::from_le_bytes(take_array(&mut input)?);
        if word == 0 {
            break;
        }
        let stored_size = (word & !BLOCK_IS_STORED) as usize;
        // Readers disagree on whether an empty block ends the frame.
        if !(1..=max_block).contains(&stored_size) {
            return Err(malformed("a block is empty, or larger than its frame allows"));
        }
        let block = take(&mut input, stored_size)?;
        if flags & HAS_BLOCK_CHECKSUMS != 0 {
            verify(block, &mut input)?;
        }
        let room = output.room(max_block);
        let size = if word & BLOCK_IS_STORED == 0 {
            lz4_flex::block::decompress_into(block, room).map_err(malformed)?
        } else {
            room[..stored_size].copy_from_slice(block);
            stored_size
        };
        output.advance(size)?;
    }
    if content_size.is_some_and(|size| size != output.filled as u64) {
        return Err(malformed("the lz4 frame's content is not of the size that it states"));
    }
    if flags & HAS_CONTENT_CHECKSUM != 0 {
        verify(&output.buffer[..output.filled], &mut input)?;
    }
    if input.is_empty() { Ok(()) } else { Err(malformed("bytes follow the lz4 frame")) }
}

struct Descriptor {
    flags: u8,
    max_block: usize,
    content_size: Option<u64>,
}

fn read_descriptor(input: &mut &[u8]) -> Result<Descriptor, DecompressError> {
    if take_array(input)? != MAGIC {
        return Err(malformed("they are not an lz4 frame"));
    }
    let descriptor = *input;
    let [flags, block_code] = take_array(input)?;
    let options = HAS_BLOCK_CHECKSUMS | HAS_CONTENT_SIZE | HAS_CONTENT_CHECKSUM;
    // Java consumers cannot read linked blocks or dictionaries, so such frames must not be stored.
    if flags & !options != VERSION_1_INDEPENDENT_BLOCKS || block_code & 0xcf != 0x40 {
        return Err(malformed("the lz4 frame must have independent blocks and no dictionary"));
    }
    let stated = (flags & HAS_CONTENT_SIZE != 0).then(|| take_array(input)).transpose()?;
    // To the reference library, zero means unknown.
    let content_size = stated.map(u64::from_le_bytes).filter(|&size| size != 0);
    let hash = XxHash32::oneshot(0, &descriptor[..descriptor.len() - input.len()]);
    if take_array(input)? != [(hash >> 8) as u8] {
        return Err(malformed("the lz4 frame's header has a wrong checksum"));
    }
    Ok(Descriptor { flags, max_block: 1 << (8 + 2 * (block_code >> 4)), content_size })
}

fn verify(bytes: &[u8], input: &mut &[u8]) -> Result<(), DecompressError> {
    if take_array(input)? != XxHash32::oneshot(0, bytes).to_le_bytes() {
        return Err(malformed("an lz4 checksum is wrong"));
    }
    Ok(())
}
