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
    let (flags, max_block) = read_descriptor(&mut input)?;
    loop {
        let word = u32::from_le_bytes(take_array(&mut input)?);
        let stored_size = (word & !BLOCK_IS_STORED) as usize;
        if stored_size == 0 {
            break;
        }
        let block = take(&mut input, stored_size)?;
        if flags & HAS_BLOCK_CHECKSUMS != 0 {
            verify(block, &mut input)?;
        }
        let room = output.room(max_block);
        let size = if word & BLOCK_IS_STORED == 0 {
            lz4_flex::block::decompress_into(block, room).map_err(malformed)?
        } else {
            let too_long = || malformed("a block is larger than its frame allows");
            room.get_mut(..stored_size).ok_or_else(too_long)?.copy_from_slice(block);
            stored_size
        };
        output.advance(size)?;
    }
    if flags & HAS_CONTENT_CHECKSUM != 0 {
        verify(&output.buffer[..output.filled], &mut input)?;
    }
    if input.is_empty() { Ok(()) } else { Err(malformed("bytes follow the lz4 frame")) }
}

/// The frame's flags and its largest block.
fn read_descriptor(input: &mut &[u8]) -> Result<(u8, usize), DecompressError> {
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
    if flags & HAS_CONTENT_SIZE != 0 {
        take(input, size_of::<u64>())?;
    }
    let hash = XxHash32::oneshot(0, &descriptor[..descriptor.len() - input.len()]);
    if take_array(input)? != [(hash >> 8) as u8] {
        return Err(malformed("the lz4 frame's header has a wrong checksum"));
    }
    Ok((flags, 1 << (8 + 2 * (block_code >> 4))))
}

fn verify(bytes: &[u8], input: &mut &[u8]) -> Result<(), DecompressError> {
    if take_array(input)? != XxHash32::oneshot(0, bytes).to_le_bytes() {
        return Err(malformed("an lz4 checksum is wrong"));
    }
    Ok(())
}
