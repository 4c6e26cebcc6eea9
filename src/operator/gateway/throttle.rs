//! A call costs the API server several, also with a bad token. So each address gets only so many.

use std::{net::IpAddr, num::NonZeroU32};

use axum::http::StatusCode;
use governor::{DefaultKeyedRateLimiter, Quota};

use super::Rejection;

/// A session that starts or stops takes two a second, and a running one none.
const PER_SECOND: NonZeroU32 = NonZeroU32::new(50).unwrap();
const AT_ONCE: NonZeroU32 = NonZeroU32::new(250).unwrap();
/// Past this many addresses, those that have been quiet are forgotten.
const ADDRESSES: usize = 4096;

pub struct Throttle(DefaultKeyedRateLimiter<IpAddr>);

impl Throttle {
    pub fn new() -> Self {
        Self(DefaultKeyedRateLimiter::keyed(Quota::per_second(PER_SECOND).allow_burst(AT_ONCE)))
    }

    pub fn admit(&self, address: IpAddr) -> Result<(), Rejection> {
        if self.0.len() > ADDRESSES {
            self.0.retain_recent();
        }
        self.0.check_key(&address).map_err(|_| {
            Rejection(StatusCode::SERVICE_UNAVAILABLE, format!("{address} has made over {PER_SECOND} calls a second"))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_busy_address_takes_nothing_from_another() {
        let throttle = Throttle::new();
        let admitted = |address: [u8; 4]| (0..100_000).take_while(|_| throttle.admit(address.into()).is_ok()).count();
        for address in [[10, 0, 0, 1], [10, 0, 0, 2]] {
            assert!((250..100_000).contains(&admitted(address)));
        }
    }
}
