//! How Tez lays out the records of a segment.
//!
//! A record is the lengths of key and value, and then both. More values of the same key follow as `REPEAT`, each value
//! after its length, and `END_OF_VALUES`. Two times `END` close the segment.

use std::io;

pub const END: i64 = -1;
pub const REPEAT: i64 = -2;
pub const END_OF_VALUES: i64 = -3;
/// This is our own, and only in runs that stay in memory. It has the next records' partition in place of a value's length.
pub const PARTITION: i64 = -4;

/// Takes records in their order.
pub trait Sink {
    /// The first value of a key.
    fn record(&mut self, partition: u32, key: &[u8], value: &[u8]) -> io::Result<()>;

    /// Another value of the last key.
    fn value(&mut self, value: &[u8]) -> io::Result<()>;

    /// Whether a merge should pause, so that its caller can have a turn.
    fn is_full(&self) -> bool;
}

#[derive(Default)]
pub struct Encoder {
    pub bytes: Vec<u8>,
    repeats: bool,
}

impl Encoder {
    #[inline]
    pub fn record(&mut self, key: &[u8], value: &[u8]) {
        self.lengths(key.len() as i64, value.len() as i64);
        self.bytes.extend_from_slice(key);
        self.bytes.extend_from_slice(value);
    }

    #[inline]
    pub fn value(&mut self, value: &[u8]) {
        if !self.repeats {
            write_vlong(&mut self.bytes, REPEAT);
            self.repeats = true;
        }
        write_vlong(&mut self.bytes, value.len() as i64);
        self.bytes.extend_from_slice(value);
    }

    #[inline]
    pub fn lengths(&mut self, first: i64, second: i64) {
        if self.repeats {
            write_vlong(&mut self.bytes, END_OF_VALUES);
            self.repeats = false;
        }
        write_vlong(&mut self.bytes, first);
        write_vlong(&mut self.bytes, second);
    }
}

/// Hadoop's variable-length integer: one byte for a small one, else a byte for sign and length and then the rest.
#[inline]
pub fn write_vlong(bytes: &mut Vec<u8>, number: i64) {
    if (-112..=127).contains(&number) {
        return bytes.push(number as u8);
    }
    let (magnitude, base) = if number < 0 { (!number, -120) } else { (number, -112) };
    let length = 8 - magnitude.leading_zeros() as usize / 8;
    bytes.push((base - length as i8).cast_unsigned());
    bytes.extend(&magnitude.to_be_bytes()[8 - length..]);
}

/// The number and how many bytes it takes, or `None` if they are not all there.
#[inline]
pub fn read_vlong(bytes: &[u8]) -> Option<(i64, usize)> {
    let first = bytes.first()?.cast_signed();
    let (length, flip) = match first {
        -112.. => return Some((first.into(), 1)),
        -120.. => ((-112 - first) as usize, 0),
        _ => ((-120 - first) as usize, -1),
    };
    let magnitude = bytes.get(1..=length)?.iter().fold(0, |number, byte| number << 8 | i64::from(*byte));
    Some((magnitude ^ flip, 1 + length))
}
