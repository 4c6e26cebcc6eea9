//! Reads the records of one run, from memory or from a file.

use std::{
    io::{self, Read},
    ops::Range,
    path::PathBuf,
};

use crate::{
    codec::Codec,
    damaged,
    records::{END, END_OF_VALUES, PARTITION, REPEAT, read_vlong},
    segment::{self, Meter},
};

/// Java counts this much against its budget for each run.
const BUFFER: u64 = 32 << 10;

pub struct Place {
    pub partition: u32,
    pub offset: u64,
    pub stored: u64,
}

#[derive(PartialEq)]
pub enum Step {
    SameKey,
    NewKey,
    End,
}

pub struct Run {
    input: Box<dyn Read + Send>,
    /// Its file and the segments that have yet to be read, if it is in one.
    file: Option<(PathBuf, Codec, std::vec::IntoIter<Place>)>,
    /// Its size as it is stored, and how much of that has been read.
    pub size: u64,
    meter: Meter,
    buffer: Vec<u8>,
    unread: Range<usize>,
    repeats: bool,
    pub partition: u32,
    pub key: Vec<u8>,
    value: Range<usize>,
}

impl Run {
    /// The input has the records of one segment, or what `sort` has returned.
    pub fn in_memory(input: Box<dyn Read + Send>, size: u64) -> Self {
        let buffer = vec![0; size.clamp(16, BUFFER) as usize];
        Self {
            input,
            file: None,
            size,
            meter: Meter::default(),
            buffer,
            unread: 0..0,
            repeats: false,
            partition: 0,
            key: Vec::new(),
            value: 0..0,
        }
    }

    pub fn in_file(path: PathBuf, codec: Codec, segments: Vec<Place>) -> Self {
        let size = segments.iter().fold(0, |sum: u64, place| sum.saturating_add(place.stored));
        // An empty segment leads to the first.
        let empty = Box::new(&[END as u8; 2][..]);
        Self { file: Some((path, codec, segments.into_iter())), ..Self::in_memory(empty, size) }
    }

    /// How much of `size` is still to come. For a compressed file it is an estimate.
    pub fn bytes_left(&self) -> u64 {
        (self.size.saturating_sub(self.meter.total()).saturating_add(self.unread.len() as u64)).min(self.size)
    }

    #[inline]
    pub fn value(&self) -> &[u8] {
        &self.buffer[self.value.clone()]
    }

    /// Moves to the next record.
    #[inline]
    pub fn advance(&mut self) -> io::Result<Step> {
        self.read_record().map_err(|error| self.explain(&error))
    }

    #[cold]
    fn explain(&self, error: &io::Error) -> io::Error {
        let source = self.file.as_ref().map_or("fetched data".into(), |(path, ..)| path.display().to_string());
        let cut_short = error.kind() == io::ErrorKind::UnexpectedEof;
        let cause = if cut_short { damaged("it ends too soon").to_string() } else { error.to_string() };
        io::Error::new(error.kind(), format!("cannot read {source}: {cause}"))
    }

    #[inline]
    fn read_record(&mut self) -> io::Result<Step> {
        if self.repeats {
            let length = self.number()?;
            if length != END_OF_VALUES {
                self.value = self.take(length)?;
                return Ok(Step::SameKey);
            }
            self.repeats = false;
        }
        loop {
            match (self.number()?, self.number()?) {
                (REPEAT, length) => {
                    self.repeats = true;
                    self.value = self.take(length)?;
                    return Ok(Step::SameKey);
                }
                (END, END) if self.next_segment()? => {}
                (END, END) => return Ok(Step::End),
                (PARTITION, number) if self.file.is_none() => self.partition = number as u32,
                (key, value) => {
                    let key = self.take(key)?;
                    self.key.clear();
                    self.key.extend_from_slice(&self.buffer[key]);
                    self.value = self.take(value)?;
                    return Ok(Step::NewKey);
                }
            }
        }
    }

    fn next_segment(&mut self) -> io::Result<bool> {
        let Some((path, codec, segments)) = &mut self.file else { return Ok(false) };
        // The checksum comes last.
        io::copy(&mut self.input, &mut io::sink())?;
        let Some(place) = segments.next() else { return Ok(false) };
        self.input = segment::open(path, place.offset, place.stored, *codec, self.meter.clone())?;
        self.partition = place.partition;
        self.unread = 0..0;
        Ok(true)
    }

    #[inline]
    fn number(&mut self) -> io::Result<i64> {
        loop {
            if let Some((number, size)) = read_vlong(&self.buffer[self.unread.clone()]) {
                self.unread.start += size;
                return Ok(number);
            }
            self.refill()?;
        }
    }

    #[inline]
    fn take(&mut self, length: i64) -> io::Result<Range<usize>> {
        let length = usize::try_from(length).map_err(|_| damaged("a length is negative"))?;
        while self.unread.len() < length {
            self.refill()?;
        }
        self.unread.start += length;
        Ok(self.unread.start - length..self.unread.start)
    }

    /// The buffer grows only with bytes that are really there, whatever a damaged length may claim.
    #[inline(never)]
    fn refill(&mut self) -> io::Result<()> {
        if self.unread.start > 0 {
            self.buffer.copy_within(self.unread.clone(), 0);
            self.unread = 0..self.unread.len();
        }
        if self.unread.end == self.buffer.len() {
            self.buffer.try_reserve_exact(self.buffer.len() / 2)?;
            self.buffer.resize(self.buffer.len() + self.buffer.len() / 2, 0);
        } else if self.unread.is_empty() && self.buffer.len() as u64 > 2 * BUFFER {
            // A large record has passed, and every run of a merge may have had one.
            self.buffer = vec![0; BUFFER as usize];
        }
        let size = self.input.read(&mut self.buffer[self.unread.end..])?;
        if size == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.unread.end += size;
        if self.file.is_none() {
            self.meter.add(size);
        }
        Ok(())
    }
}
