//! Cores and memory together. Sums saturate, since a tenant chooses the sizes.

use std::{
    fmt,
    iter::Sum,
    ops::{Add, Mul, Sub},
};

use super::{Capacity, Usage};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Amount {
    pub millicores: u64,
    pub bytes: u64,
}

impl Amount {
    pub const UNLIMITED: Self = Self { millicores: u64::MAX, bytes: u64::MAX };

    pub fn new(cores: f64, bytes: f64) -> Self {
        Self { millicores: (cores * 1000.0).round() as u64, bytes: bytes.round() as u64 }
    }

    pub fn fits(self, room: Self) -> bool {
        self - room == Self::default()
    }

    /// Whether both have some of the same resource.
    pub fn overlaps(self, other: Self) -> bool {
        self.min(other) != Self::default()
    }

    pub fn min(self, other: Self) -> Self {
        self.with(other, u64::min)
    }

    pub fn max(self, other: Self) -> Self {
        self.with(other, u64::max)
    }

    /// The larger of its two shares of the whole, in millionths.
    pub fn share_of(self, whole: Self) -> u64 {
        let shares = self.with(whole, |part, whole| (part as f64 / whole.max(1) as f64 * 1e6) as u64);
        shares.millicores.max(shares.bytes)
    }

    fn with(self, other: Self, each: impl Fn(u64, u64) -> u64) -> Self {
        Self { millicores: each(self.millicores, other.millicores), bytes: each(self.bytes, other.bytes) }
    }
}

impl Add for Amount {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        self.with(other, u64::saturating_add)
    }
}

impl Sub for Amount {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        self.with(other, u64::saturating_sub)
    }
}

impl Mul<u32> for Amount {
    type Output = Self;
    fn mul(self, count: u32) -> Self {
        self.with(self, |one, _| one.saturating_mul(count.into()))
    }
}

impl Sum for Amount {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::default(), Add::add)
    }
}

impl From<&Capacity> for Amount {
    fn from(capacity: &Capacity) -> Self {
        Self::new(capacity.cpu.amount(), capacity.memory.amount())
    }
}

impl From<Amount> for Usage {
    fn from(Amount { millicores, bytes }: Amount) -> Self {
        let written = |count: u64, unit: &str, step: u64, larger: &str| match count {
            0 => "0".to_owned(),
            _ if count.is_multiple_of(step) => format!("{}{larger}", count / step),
            _ => format!("{count}{unit}"),
        };
        Self { cpu: written(millicores, "m", 1000, ""), memory: written(bytes.div_ceil(1 << 20), "Mi", 1024, "Gi") }
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Usage { cpu, memory } = (*self).into();
        write!(f, "cpu {cpu}, memory {memory}")
    }
}
