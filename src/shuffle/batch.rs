//! Merged records on their way to Java's `MergedRecords`.
//!
//! A record is the lengths of key and value as little-endian integers, and then both. In place of a key's length,
//! `SAME_KEY` stands for the last key, and `PARTITION` says that the second integer is the next records' partition.

use std::io;

use crate::records::Sink;

const SAME_KEY: i32 = -1;
const PARTITION: i32 = -2;
const SIZE: usize = 64 << 10;

#[derive(Default)]
pub struct Batch {
    pub bytes: Vec<u8>,
    partition: u32,
}

impl Batch {
    #[inline]
    fn integers(&mut self, first: i32, second: u32) {
        self.bytes.extend_from_slice(&(u64::from(second) << 32 | u64::from(first.cast_unsigned())).to_le_bytes());
    }
}

impl Sink for Batch {
    #[inline]
    fn record(&mut self, partition: u32, key: &[u8], value: &[u8]) -> io::Result<()> {
        if partition != self.partition {
            self.partition = partition;
            self.integers(PARTITION, partition);
        }
        self.integers(key.len() as i32, value.len() as u32);
        self.bytes.extend_from_slice(key);
        self.bytes.extend_from_slice(value);
        Ok(())
    }

    #[inline]
    fn value(&mut self, value: &[u8]) -> io::Result<()> {
        self.integers(SAME_KEY, value.len() as u32);
        self.bytes.extend_from_slice(value);
        Ok(())
    }

    #[inline]
    fn is_full(&self) -> bool {
        self.bytes.len() >= SIZE
    }
}
