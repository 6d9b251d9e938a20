//! The four codecs of record batches, with a cap on what a batch may expand to.

mod lz4;
mod snappy;

use std::io::{Read, Write};

use zstd::zstd_safe::{DCtx, ResetDirective};

/// The most that the records of a produced batch may expand to.
pub const MAX_DECOMPRESSED_BYTES: usize = 128 << 20;

const IN_MEMORY: &str = "compressing to memory cannot fail";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Codec {
    #[default]
    None = 0,
    Gzip = 1,
    Snappy = 2,
    Lz4 = 3,
    Zstd = 4,
}

impl Codec {
    /// In the order of their ids.
    pub const ALL: [Self; 5] = [Self::None, Self::Gzip, Self::Snappy, Self::Lz4, Self::Zstd];
}

/// A codec, and how hard it should try.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Compression {
    pub codec: Codec,
    /// The codec's default if `None`. Snappy and lz4 have one level only.
    pub level: Option<i32>,
}

impl From<Codec> for Compression {
    fn from(codec: Codec) -> Self {
        Self { codec, level: None }
    }
}

impl Compression {
    /// Adds `input`, compressed, to `out`.
    pub fn compress(self, input: &[u8], out: &mut Vec<u8>) {
        match self.codec {
            Codec::None => out.extend_from_slice(input),
            Codec::Gzip => {
                let level = self.level.and_then(|level| u32::try_from(level).ok()).unwrap_or(6);
                let mut encoder =
                    flate2::write::GzEncoder::new(out, flate2::Compression::new(level.min(9)));
                encoder.write_all(input).and_then(|()| encoder.try_finish()).expect(IN_MEMORY);
            }
            Codec::Snappy => snappy::compress(input, out),
            Codec::Lz4 => lz4::compress(input, out),
            Codec::Zstd => {
                out.extend(zstd::bulk::compress(input, self.level.unwrap_or(3)).expect(IN_MEMORY));
            }
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DecompressError {
    #[error("the records expand to more than {0} bytes; send smaller batches")]
    TooLarge(usize),
    #[error("the records cannot be decompressed: {0}")]
    Malformed(String),
}

fn malformed(cause: impl ToString) -> DecompressError {
    DecompressError::Malformed(cause.to_string())
}

/// The buffer and codec state that one thread reuses from batch to batch.
#[derive(Default)]
pub struct Decompressor {
    buffer: Vec<u8>,
    zstd: Option<DCtx<'static>>,
}

impl Decompressor {
    /// The size of its buffer, which is about the most that any input has expanded to.
    pub fn capacity(&self) -> usize {
        self.buffer.len()
    }

    /// Expands `input` to `limit` bytes at most. Uncompressed input is returned as it is.
    pub fn decompress<'a>(
        &'a mut self,
        codec: Codec,
        input: &'a [u8],
        limit: usize,
    ) -> Result<&'a [u8], DecompressError> {
        let mut output = Output { buffer: &mut self.buffer, filled: 0, limit };
        match codec {
            Codec::None => return Ok(input),
            Codec::Gzip => output.read_from(flate2::bufread::MultiGzDecoder::new(input))?,
            Codec::Snappy => snappy::decompress(input, &mut output)?,
            Codec::Lz4 => lz4::decompress(input, &mut output)?,
            Codec::Zstd => {
                let context = self.zstd.get_or_insert_with(DCtx::create);
                // The batch before may have failed half-way through a frame.
                context.reset(ResetDirective::SessionOnly).map_err(malformed)?;
                output.read_from(zstd::stream::read::Decoder::with_context(input, context))?;
            }
        }
        let filled = output.filled;
        Ok(&self.buffer[..filled])
    }
}

/// The buffer keeps its length between batches, so that it is zeroed only once.
struct Output<'a> {
    buffer: &'a mut Vec<u8>,
    filled: usize,
    limit: usize,
}

impl Output<'_> {
    fn room(&mut self, size: usize) -> &mut [u8] {
        let end = self.filled + size;
        if self.buffer.len() < end {
            self.buffer.resize(end, 0);
        }
        &mut self.buffer[self.filled..end]
    }

    fn check_fits(&self, size: usize) -> Result<(), DecompressError> {
        if size > self.limit - self.filled {
            return Err(DecompressError::TooLarge(self.limit));
        }
        Ok(())
    }

    fn advance(&mut self, size: usize) -> Result<(), DecompressError> {
        self.check_fits(size)?;
        self.filled += size;
        Ok(())
    }

    fn read_from(&mut self, mut source: impl Read) -> Result<(), DecompressError> {
        const STEP: usize = 128 << 10;
        loop {
            match source.read(self.room(STEP)).map_err(malformed)? {
                0 => return Ok(()),
                size => self.advance(size)?,
            }
        }
    }
}

fn take<'a>(input: &mut &'a [u8], size: usize) -> Result<&'a [u8], DecompressError> {
    input.split_off(..size).ok_or_else(|| malformed("they end in the middle of a block"))
}

fn take_array<const N: usize>(input: &mut &[u8]) -> Result<[u8; N], DecompressError> {
    take(input, N)?.try_into().map_err(malformed)
}
