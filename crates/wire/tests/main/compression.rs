//! The framings that other clients send, and the limit on what they expand to.

use std::io::{Read, Write};

use fastrand::Rng;
use lz4_flex::frame::{BlockMode, BlockSize, FrameDecoder, FrameEncoder, FrameInfo};
use moldau_wire::compression::{Codec, Compression, DecompressError, Decompressor};
use twox_hash::XxHash32;

use crate::generate::text;

const CODECS: [Codec; 4] = [Codec::Gzip, Codec::Snappy, Codec::Lz4, Codec::Zstd];
const LIMIT: usize = 1 << 20;

/// Text, then noise that a codec stores as it is.
fn sample() -> Vec<u8> {
    let mut rng = Rng::with_seed(1);
    let mut bytes = text(&mut rng, 150_000);
    bytes.extend((0..150_000).map(|_| rng.u8(..)));
    bytes
}

fn compress(codec: Codec, input: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    Compression::from(codec).compress(input, &mut out);
    out
}

fn expand(codec: Codec, input: &[u8]) -> Result<Vec<u8>, DecompressError> {
    Decompressor::default().decompress(codec, input, LIMIT).map(<[u8]>::to_vec)
}

fn lz4(info: FrameInfo, input: &[u8]) -> Vec<u8> {
    let mut encoder = FrameEncoder::with_frame_info(info, Vec::new());
    encoder.write_all(input).unwrap();
    encoder.finish().unwrap()
}

#[track_caller]
fn assert_malformed(codec: Codec, input: &[u8]) {
    let outcome = expand(codec, input).map(|bytes| bytes.len());
    assert!(matches!(outcome, Err(DecompressError::Malformed(_))), "{codec:?}: {outcome:?}");
}

#[test]
fn snappy_is_read_raw_and_in_xerial_blocks_of_any_size() {
    let sample = sample();
    let raw = |block| snap::raw::Encoder::new().compress_vec(block).unwrap();
    assert!(expand(Codec::Snappy, &raw(&sample)).unwrap() == sample);
    for block_size in [1000, 32 << 10, sample.len()] {
        let mut framed = b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01".to_vec();
        for block in sample.chunks(block_size).map(raw) {
            framed.extend((block.len() as u32).to_be_bytes());
            framed.extend(block);
        }
        assert!(expand(Codec::Snappy, &framed).unwrap() == sample, "blocks of {block_size}");
    }
}

#[test]
fn a_snappy_block_that_claims_too_much_gets_no_room() {
    let claims_a_mebibyte = [0x80, 0x80, 0x40, 0, 0];
    let allocated =
        allocation_counter::measure(|| assert_malformed(Codec::Snappy, &claims_a_mebibyte));
    assert!(allocated.bytes_total < 1024, "{allocated:?}");
}

#[test]
fn lz4_frames_are_read_with_every_option() {
    let sample = sample();
    for size in [BlockSize::Max64KB, BlockSize::Max256KB, BlockSize::Max1MB, BlockSize::Max4MB] {
        for options in 0..8 {
            let info = (FrameInfo::new().block_size(size))
                .block_checksums(options & 1 != 0)
                .content_checksum(options & 2 != 0)
                .content_size((options & 4 != 0).then_some(sample.len() as u64));
            assert!(expand(Codec::Lz4, &lz4(info.clone(), &sample)).unwrap() == sample, "{info:?}");
        }
    }
    let mut ours = Vec::new();
    FrameDecoder::new(&compress(Codec::Lz4, &sample)[..]).read_to_end(&mut ours).unwrap();
    assert!(ours == sample);
}

#[test]
fn under_either_lz4_checksum_no_flipped_byte_changes_the_content() {
    let sample = text(&mut Rng::with_seed(2), 300);
    for info in [FrameInfo::new().block_checksums(true), FrameInfo::new().content_checksum(true)] {
        let frame = lz4(info, &sample);
        for at in 0..frame.len() {
            let mut flipped = frame.clone();
            flipped[at] ^= 0x01;
            let content = expand(Codec::Lz4, &flipped).ok();
            assert!(content.is_none_or(|content| content == sample), "byte {at}");
        }
    }
}

/// A stored batch that some consumer cannot read would block its partition for that consumer.
#[test]
fn lz4_frames_that_consumers_would_choke_on_are_refused() {
    let linked = FrameInfo::new().block_size(BlockSize::Max64KB).block_mode(BlockMode::Linked);
    assert_malformed(Codec::Lz4, &lz4(linked, &sample()));

    let mut wrong_size = lz4(FrameInfo::new().content_size(Some(5)), b"Labe!");
    wrong_size[6] = 4;
    wrong_size[14] = XxHash32::oneshot(0, &wrong_size[4..14]).to_le_bytes()[1];
    assert_malformed(Codec::Lz4, &wrong_size);

    let header = &compress(Codec::Lz4, b"x")[..7];
    let inflated = lz4_flex::block::compress(&sample()[200_000..][..64 << 10]);
    let size = (inflated.len() as u32).to_le_bytes();
    assert_malformed(Codec::Lz4, &[header, &size, &inflated, &[0; 4]].concat());
}

#[test]
fn truncated_input_is_refused_and_spoils_nothing_after_it() {
    let sample = text(&mut Rng::with_seed(3), 500);
    let mut decompressor = Decompressor::default();
    for codec in CODECS {
        let whole = compress(codec, &sample);
        for len in 0..whole.len() {
            // Xerial's framing has no end mark, so its bare header is a valid empty stream.
            let cut = decompressor.decompress(codec, &whole[..len], LIMIT);
            assert!(cut.unwrap_or_default().is_empty(), "{codec:?} cut to {len}");
            assert_eq!(decompressor.decompress(codec, &whole, LIMIT), Ok(&sample[..]));
        }
    }
}

#[test]
fn the_limit_is_exact() {
    for codec in CODECS {
        let len = |len| expand(codec, &compress(codec, &vec![0; len])).map(|bytes| bytes.len());
        assert_eq!(len(LIMIT), Ok(LIMIT), "{codec:?}");
        assert_eq!(len(LIMIT + 1), Err(DecompressError::TooLarge(LIMIT)), "{codec:?}");
    }
}

#[test]
fn a_bomb_costs_little_more_memory_than_the_limit() {
    let zeros = vec![0; 16 * LIMIT];
    let raw_snappy = (Codec::Snappy, snap::raw::Encoder::new().compress_vec(&zeros).unwrap());
    let bombs = CODECS.map(|codec| (codec, compress(codec, &zeros)));
    for (codec, bomb) in bombs.into_iter().chain([raw_snappy]) {
        let allocated = allocation_counter::measure(|| {
            assert_eq!(expand(codec, &bomb).err(), Some(DecompressError::TooLarge(LIMIT)));
        });
        assert!(allocated.bytes_max < 4 * LIMIT as u64, "{codec:?}: {allocated:?}");
    }
}
