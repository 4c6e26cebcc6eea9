//! Compression, in the formats of Hadoop's codecs.

use std::io::{self, BufRead, Cursor, Read, Write};

use flate2::{Compression, bufread::ZlibDecoder, write::ZlibEncoder};

use crate::damaged;

/// Hadoop's readers have room for 256 KiB by default.
pub const BLOCK: usize = 64 << 10;
/// Neither Snappy nor LZ4 can expand a byte to more than this many.
const MOST_EXPANSION: usize = 256;

/// Java's `Codec` has the same members in the same places.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Codec {
    None,
    Snappy,
    Lz4,
    Zstandard,
    Zlib,
}

impl Codec {
    pub const ALL: [Self; 5] = [Self::None, Self::Snappy, Self::Lz4, Self::Zstandard, Self::Zlib];
}

pub enum Compressor<W: Write> {
    None(W),
    Snappy(W, Box<snap::raw::Encoder>, Vec<u8>),
    Lz4(W, Vec<u8>),
    Zstandard(zstd::Encoder<'static, W>),
    Zlib(ZlibEncoder<W>),
}

impl<W: Write> Compressor<W> {
    pub fn new(codec: Codec, output: W) -> io::Result<Self> {
        Ok(match codec {
            Codec::None => Self::None(output),
            Codec::Snappy => Self::Snappy(output, Box::new(snap::raw::Encoder::new()), Vec::new()),
            Codec::Lz4 => Self::Lz4(output, Vec::new()),
            Codec::Zstandard => Self::Zstandard(zstd::Encoder::new(output, zstd::DEFAULT_COMPRESSION_LEVEL)?),
            Codec::Zlib => Self::Zlib(ZlibEncoder::new(output, Compression::default())),
        })
    }

    pub fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::None(output) => output.write_all(bytes),
            Self::Zstandard(encoder) => encoder.write_all(bytes),
            Self::Zlib(encoder) => encoder.write_all(bytes),
            Self::Snappy(output, encoder, packed) => bytes.chunks(BLOCK).try_for_each(|block| {
                packed.resize(snap::raw::max_compress_len(block.len()), 0);
                let size = encoder.compress(block, packed)?;
                write_block(output, block.len(), &packed[..size])
            }),
            Self::Lz4(output, packed) => bytes.chunks(BLOCK).try_for_each(|block| {
                packed.resize(lz4_flex::block::get_maximum_output_size(block.len()), 0);
                let size = lz4_flex::block::compress_into(block, packed).map_err(io::Error::other)?;
                write_block(output, block.len(), &packed[..size])
            }),
        }
    }

    pub fn finish(self) -> io::Result<W> {
        match self {
            Self::None(output) | Self::Snappy(output, ..) | Self::Lz4(output, _) => Ok(output),
            Self::Zstandard(encoder) => encoder.finish(),
            Self::Zlib(encoder) => encoder.finish(),
        }
    }
}

fn write_block(output: &mut impl Write, size: usize, packed: &[u8]) -> io::Result<()> {
    output.write_all(&(size as u32).to_be_bytes())?;
    output.write_all(&(packed.len() as u32).to_be_bytes())?;
    output.write_all(packed)
}

/// Each of these reads its input to the end, which is where a segment's checksum is verified.
pub fn decompress(codec: Codec, input: impl Read + Send + 'static, size: u64) -> io::Result<Box<dyn Read + Send>> {
    let buffered = |input| io::BufReader::with_capacity(size.min(BLOCK as u64) as usize + 1, input);
    Ok(match codec {
        Codec::None => Box::new(input),
        Codec::Zstandard => Box::new(zstd::Decoder::with_buffer(buffered(input))?),
        Codec::Zlib => Box::new(Zlib(ZlibDecoder::new(buffered(input)))),
        Codec::Snappy | Codec::Lz4 => {
            Box::new(Blocks { codec, input: buffered(input), rest: 0, packed: Vec::new(), unpacked: Cursor::default() })
        }
    })
}

struct Zlib<R>(ZlibDecoder<R>);

impl<R: BufRead> Read for Zlib<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let size = self.0.read(buffer)?;
        if size == 0 {
            io::copy(self.0.get_mut(), &mut io::sink())?;
        }
        Ok(size)
    }
}

/// A block is its size when unpacked, and then one or more packed chunks, each after its own size.
struct Blocks<R> {
    codec: Codec,
    input: R,
    /// How much of the current block has yet to be unpacked.
    rest: usize,
    packed: Vec<u8>,
    unpacked: Cursor<Vec<u8>>,
}

impl<R: BufRead> Blocks<R> {
    fn size(&mut self) -> io::Result<usize> {
        let mut bytes = [0; 4];
        self.input.read_exact(&mut bytes)?;
        Ok(u32::from_be_bytes(bytes) as usize)
    }

    fn unpack_chunk(&mut self) -> io::Result<()> {
        let size = self.size()?;
        self.packed.clear();
        (&mut self.input).take(size as u64).read_to_end(&mut self.packed)?;
        let unpacked = self.unpacked.get_mut();
        unpacked.resize(self.rest.min(self.packed.len() * MOST_EXPANSION), 0);
        let size = match self.codec {
            Codec::Snappy => snap::raw::Decoder::new().decompress(&self.packed, unpacked).ok(),
            _ => lz4_flex::block::decompress_into(&self.packed, unpacked).ok(),
        };
        let size = size.ok_or_else(|| damaged("a block does not unpack"))?;
        unpacked.truncate(size);
        self.unpacked.set_position(0);
        self.rest -= size;
        Ok(())
    }
}

impl<R: BufRead> Read for Blocks<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unpacked.fill_buf()?.is_empty() {
            if self.rest > 0 {
                self.unpack_chunk()?;
            } else if self.input.fill_buf()?.is_empty() {
                return Ok(0);
            } else {
                self.rest = self.size()?;
            }
        }
        self.unpacked.read(buffer)
    }
}
