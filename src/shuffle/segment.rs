//! Tez's IFile. A segment is `TIF`, a byte that says whether it is compressed, its records, and their CRC-32.

use std::{
    fs::File,
    io::{self, BufWriter, Read, Seek, SeekFrom, Write},
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use crate::{
    codec::{self, BLOCK, Codec, Compressor},
    damaged,
    records::{END, Encoder, Sink},
};

const MAGIC: &[u8] = b"TIF";
const HEADER: u64 = 4;
const CHECKSUM: u64 = 4;
/// A merge into a file pauses after this many bytes, to report progress and notice an interrupt.
const STRETCH: u64 = 8 << 20;

/// An entry of Tez's index.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Extent {
    pub offset: u64,
    pub unpacked: u64,
    pub stored: u64,
}

/// Adds up the bytes that are read from a source, also once a decompressor owns that source.
#[derive(Clone, Default)]
pub struct Meter(Arc<AtomicU64>);

impl Meter {
    pub fn add(&self, bytes: usize) {
        self.0.fetch_add(bytes as u64, Ordering::Relaxed);
    }

    pub fn total(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

/// The records' bytes of the segment that has this many bytes from this offset. The meter counts the stored bytes.
pub fn open(path: &Path, offset: u64, stored: u64, codec: Codec, meter: Meter) -> io::Result<Box<dyn Read + Send>> {
    let (mut file, mut header) = (File::open(path)?, [0; HEADER as usize]);
    file.seek(SeekFrom::Start(offset))?;
    file.read_exact(&mut header)?;
    let rest = stored.checked_sub(HEADER + CHECKSUM).filter(|_| header.starts_with(MAGIC));
    let rest = rest.ok_or_else(|| damaged("a segment has no header"))?;
    let codec = if header[3] == 1 { codec } else { Codec::None };
    codec::decompress(codec, Checked { file, rest, sum: crc32fast::Hasher::new(), meter }, rest)
}

struct Checked {
    file: File,
    rest: u64,
    sum: crc32fast::Hasher,
    meter: Meter,
}

impl Read for Checked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let size = self.rest.min(buffer.len() as u64) as usize;
        self.file.read_exact(&mut buffer[..size])?;
        self.sum.update(&buffer[..size]);
        self.rest -= size as u64;
        self.meter.add(size);
        if size > 0 && self.rest == 0 {
            let mut expected = [0; CHECKSUM as usize];
            self.file.read_exact(&mut expected)?;
            if u32::from_be_bytes(expected) != self.sum.clone().finalize() {
                return Err(damaged("a segment's checksum is wrong"));
            }
        }
        Ok(size)
    }
}

/// Counts and sums what goes into the file.
struct Summing {
    file: BufWriter<File>,
    position: u64,
    sum: crc32fast::Hasher,
}

impl Write for Summing {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write_all(bytes)?;
        self.sum.update(bytes);
        self.position += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

enum State {
    Between(Summing),
    Within(Compressor<Summing>),
    Failed,
}

/// Writes a run as one segment for each partition.
pub struct FileWriter {
    codec: Codec,
    partitions: u32,
    /// Whether a partition with no records gets a segment too.
    keeps_empty: bool,
    state: State,
    encoder: Encoder,
    /// Its last entry is the open segment's, if there is one.
    index: Vec<Extent>,
    pub records: u64,
    since_pause: u64,
}

impl FileWriter {
    pub fn create(path: &Path, codec: Codec, partitions: u32, keeps_empty: bool) -> io::Result<Self> {
        let file = BufWriter::with_capacity(2 * BLOCK, File::create(path)?);
        let state = State::Between(Summing { file, position: 0, sum: crc32fast::Hasher::new() });
        let (encoder, index) = (Encoder::default(), Vec::new());
        Ok(Self { codec, partitions, keeps_empty, state, encoder, index, records: 0, since_pause: 0 })
    }

    pub fn resume(&mut self) {
        self.since_pause = 0;
    }

    /// Returns the index.
    pub fn finish(mut self) -> io::Result<Vec<Extent>> {
        self.skip_to(self.partitions)?.flush()?;
        Ok(self.index)
    }

    /// Ends every segment before this partition's.
    fn skip_to(&mut self, partition: u32) -> io::Result<Summing> {
        let mut file = self.end_segment()?;
        while self.index.len() < partition as usize {
            if self.keeps_empty {
                self.begin_segment(file)?;
                file = self.end_segment()?;
            } else {
                self.index.push(Extent { offset: file.position, ..Default::default() });
            }
        }
        Ok(file)
    }

    fn begin_segment(&mut self, mut file: Summing) -> io::Result<()> {
        self.index.push(Extent { offset: file.position, unpacked: HEADER, stored: 0 });
        file.write_all(MAGIC)?;
        file.write_all(&[u8::from(self.codec != Codec::None)])?;
        file.sum.reset();
        self.state = State::Within(Compressor::new(self.codec, file)?);
        Ok(())
    }

    fn end_segment(&mut self) -> io::Result<Summing> {
        if matches!(self.state, State::Within(_)) {
            self.encoder.lengths(END, END);
            self.pass_on(self.encoder.bytes.len())?;
        }
        match (std::mem::replace(&mut self.state, State::Failed), self.index.last_mut()) {
            (State::Between(file), _) => Ok(file),
            (State::Within(compressor), Some(extent)) => {
                let mut file = compressor.finish()?;
                file.write_all(&file.sum.clone().finalize().to_be_bytes())?;
                extent.stored = file.position - extent.offset;
                Ok(file)
            }
            _ => Err(io::Error::other("an earlier write has failed")),
        }
    }

    fn pass_on(&mut self, size: usize) -> io::Result<()> {
        if let (State::Within(compressor), Some(extent)) = (&mut self.state, self.index.last_mut()) {
            compressor.write(&self.encoder.bytes[..size])?;
            extent.unpacked += size as u64;
        }
        self.since_pause += size as u64;
        self.encoder.bytes.drain(..size);
        Ok(())
    }

    #[inline]
    fn count_record(&mut self) -> io::Result<()> {
        self.records += 1;
        let waiting = self.encoder.bytes.len();
        if waiting < 2 * BLOCK { Ok(()) } else { self.pass_on(waiting / BLOCK * BLOCK) }
    }
}

impl Sink for FileWriter {
    #[inline]
    fn record(&mut self, partition: u32, key: &[u8], value: &[u8]) -> io::Result<()> {
        if self.index.len() != partition as usize + 1 {
            if partition >= self.partitions || self.index.len() > partition as usize {
                return Err(damaged("a partition is out of place"));
            }
            let file = self.skip_to(partition)?;
            self.begin_segment(file)?;
        }
        self.encoder.record(key, value);
        self.count_record()
    }

    #[inline]
    fn value(&mut self, value: &[u8]) -> io::Result<()> {
        self.encoder.value(value);
        self.count_record()
    }

    fn is_full(&self) -> bool {
        self.since_pause >= STRETCH
    }
}
