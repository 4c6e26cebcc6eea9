//! The time of a decision, and when the next one is due.

use jiff::SignedDuration;
use tez_api::Time;

/// Asking whether a time has come also asks to be woken then, so no rule can wait for a time that nobody watches.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    pub now: Time,
    /// The earliest time that was asked about and is still to come.
    pub wake: Option<Time>,
}

impl Clock {
    pub fn new(now: Time) -> Self {
        Self { now, wake: None }
    }

    pub fn reached(&mut self, time: Time) -> bool {
        if time > self.now {
            self.wake = Some(self.wake.map_or(time, |wake| wake.min(time)));
        }
        time <= self.now
    }

    /// Whether `limit` has passed since `start`. Without a start or without a limit, it never has.
    pub fn elapsed(&mut self, start: impl Into<Option<Time>>, limit: impl Into<Option<SignedDuration>>) -> bool {
        match (start.into(), limit.into()) {
            (Some(start), Some(limit)) => self.reached(start.plus(limit)),
            _ => false,
        }
    }
}

/// The pause is 10s after the first failure, and doubles up to 5m.
pub fn back_off(failures: u32) -> SignedDuration {
    SignedDuration::from_secs((10 << failures.saturating_sub(1).min(5)).min(300))
}
