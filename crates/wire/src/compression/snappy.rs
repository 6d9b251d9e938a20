//! Snappy, which librdkafka sends as one raw block and Java as blocks in xerial's framing.

use super::{DecompressError, IN_MEMORY, Output, malformed, take, take_array};

const XERIAL_MAGIC: &[u8] = b"\x82SNAPPY\0";
const XERIAL_VERSIONS: [u8; 8] = [0, 0, 0, 1, 0, 0, 0, 1];
const BLOCK_BYTES: usize = 32 << 10;

pub(super) fn compress(input: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(XERIAL_MAGIC);
    out.extend_from_slice(&XERIAL_VERSIONS);
    let mut encoder = snap::raw::Encoder::new();
    for block in input.chunks(BLOCK_BYTES) {
        let block = encoder.compress_vec(block).expect(IN_MEMORY);
        out.extend_from_slice(&(block.len() as u32).to_be_bytes());
        out.extend_from_slice(&block);
    }
}

pub(super) fn decompress(input: &[u8], output: &mut Output<'_>) -> Result<(), DecompressError> {
    let Some(mut blocks) = input.strip_prefix(XERIAL_MAGIC) else {
        return decompress_block(input, output);
    };
    take(&mut blocks, XERIAL_VERSIONS.len())?;
    while !blocks.is_empty() {
        let size = u32::from_be_bytes(take_array(&mut blocks)?);
        decompress_block(take(&mut blocks, size as usize)?, output)?;
    }
    Ok(())
}

fn decompress_block(block: &[u8], output: &mut Output<'_>) -> Result<(), DecompressError> {
    /// The best that the format can do is 64 bytes from three.
    const MAX_RATIO: usize = 22;
    let claimed = snap::raw::decompress_len(block).map_err(malformed)?;
    if claimed / MAX_RATIO > block.len() {
        return Err(malformed("a block claims more bytes than it can hold"));
    }
    output.check_fits(claimed)?;
    let size = snap::raw::Decoder::new().decompress(block, output.room(claimed));
    output.advance(size.map_err(malformed)?)
}
