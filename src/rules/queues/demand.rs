//! What a session or a driver has and asks for, and what it is told.

use tez_api::{Amount, Time, Why};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Terms {
    pub guaranteed: Amount,
    pub limit: Amount,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Role {
    #[default]
    Session,
    /// A session that a driver has opened. The driver holds its own room until this is done.
    Opened,
    /// A session that waits for a client, and is the first to give its room back.
    Standby,
    /// With the size of a session that it may open.
    Driver(Amount),
}

/// Its pods are numbered: first the master or driver, then the workers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct QueueDemand {
    pub queue: String,
    pub role: Role,
    pub head: Amount,
    pub worker: Amount,
    /// How many pods it has that are to stay.
    pub pods: u32,
    /// What all of its pods take, those on their way out too.
    pub used: Amount,
    /// How many pods its waiting work needs.
    pub needed: u32,
    /// How many it would like, with those that only keep it warm.
    pub wanted: u32,
    /// Whether it has had no DAG for a while.
    pub idle: bool,
    /// Its place among those that wait for their first pod.
    pub since: Time,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Award {
    /// How many more pods it may create. That room is its own until it no longer asks for them.
    pub more: u32,
    /// Set if it must come down to so many pods. None at all means stopping after its current DAG.
    pub keep: Option<u32>,
    /// Why it does not get all that it wants.
    pub hold: Option<Why>,
}

impl QueueDemand {
    /// Of the pods after the first `from`, up to `to`.
    pub fn size(&self, from: u32, to: u32) -> Amount {
        self.head * u32::from(from == 0 && to > 0) + self.worker * to.saturating_sub(from.max(1))
    }

    /// How many of the pods awarded to the demand before this one are still to be created.
    pub fn inherits(&self, old: &Self, awarded: u32) -> u32 {
        let promised = old.size(old.pods, old.pods + awarded) - (self.used - old.used);
        let is_covered =
            |count: &u32| self.queue == old.queue && self.size(self.pods, self.pods + count).fits(promised);
        let count = (1..=awarded.min(self.wanted.saturating_sub(self.pods))).take_while(is_covered).last().unwrap_or(0);
        // A master without the room for a worker could run nothing.
        if self.pods == 0 && count < self.first_step() { 0 } else { count }
    }

    /// How many pods it needs to be of any use.
    pub fn first_step(&self) -> u32 {
        if matches!(self.role, Role::Driver(_)) { 1 } else { 2 }
    }
}
