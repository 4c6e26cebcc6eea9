//! The orders of keys that this library knows, each as its Java comparator has it.

use crate::records::read_vlong;

/// Java's `KeyOrder` has the same members in the same places.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    /// Plain bytes, as with Hive's keys.
    Bytes,
    /// Bytes after a length of four bytes: `BytesWritable`.
    SizedBytes,
    /// Bytes after a length of variable size: `Text`.
    Text,
    /// A big-endian signed integer of any width.
    Integer,
    /// A `float` or a `double`.
    Float,
    /// `VIntWritable` and `VLongWritable`.
    VariableInteger,
}

/// A key as a number and the bytes that decide between equal numbers. Most comparisons need only the number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank<'a> {
    pub head: u64,
    pub tail: &'a [u8],
}

const SIGN: u64 = 1 << 63;

impl Order {
    pub const ALL: [Self; 6] =
        [Self::Bytes, Self::SizedBytes, Self::Text, Self::Integer, Self::Float, Self::VariableInteger];

    /// The tail is always the end of the key.
    #[inline]
    pub fn rank(self, key: &[u8]) -> Rank<'_> {
        let number = |head| Rank { head, tail: &[] };
        match self {
            Self::Bytes => Rank::of_bytes(key),
            Self::SizedBytes => Rank::of_bytes(key.get(4..).unwrap_or_default()),
            Self::Text => Rank::of_bytes(read_vlong(key).map_or(key, |(_, size)| &key[size..])),
            Self::Integer => number(first_eight(key) ^ SIGN),
            Self::Float => {
                let bits = first_eight(key);
                number(if bits & SIGN == 0 { bits | SIGN } else { !bits })
            }
            Self::VariableInteger => number(read_vlong(key).map_or(0, |(value, _)| value.cast_unsigned() ^ SIGN)),
        }
    }
}

impl<'a> Rank<'a> {
    /// The head has seven bytes, and then the length, which puts `a` before `a\0`. A length of 8 stands for any more.
    #[inline]
    pub fn of_bytes(bytes: &'a [u8]) -> Self {
        let head = first_eight(bytes) & !0xff | bytes.len().min(8) as u64;
        Self { head, tail: if bytes.len() < 8 { &[] } else { &bytes[7..] } }
    }
}

/// Zeros fill up a shorter slice.
#[inline]
fn first_eight(bytes: &[u8]) -> u64 {
    if let Some(first) = bytes.first_chunk() {
        return u64::from_be_bytes(*first);
    }
    // Two reads that may overlap take the place of a loop.
    if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        return u64::from(u32::from_be_bytes(*first)) << 32
            | u64::from(u32::from_be_bytes(*last)) << (64 - 8 * bytes.len());
    }
    (0..).zip(bytes).fold(0, |number, (place, byte)| number | u64::from(*byte) << (56 - 8 * place))
}
