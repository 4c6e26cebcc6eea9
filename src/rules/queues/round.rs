//! The state of one allocation: what each queue takes, and what each demand has been awarded so far.

use std::collections::BTreeMap;

use tez_api::{Amount, Time};

use crate::queues::demand::{Award, QueueDemand, Role, Terms};

/// The most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    FirstWorker,
    OpenedByDriver,
    Start,
    MoreWorkers,
    KeepWarm,
}

/// The next step of one demand. The order of the fields is the order of service within a queue.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Want {
    pub urgency: Urgency,
    pub has: u32,
    pub since: Time,
    pub demand: usize,
}

/// What each queue takes, and all of them together.
#[derive(Clone, Default)]
pub struct Load<'a> {
    queues: BTreeMap<&'a str, Amount>,
    pub total: Amount,
}

pub struct Round<'a> {
    pub capacity: Amount,
    pub terms: &'a BTreeMap<String, Terms>,
    /// Each comes with the number of pods that it was promised before and has not yet created.
    pub demands: &'a [(&'a QueueDemand, u32)],
    pub awards: Vec<Award>,
    /// With every pod that exists or is promised.
    pub now: Load<'a>,
    /// Once the pods on their way out have gone, and those that wait for that have come.
    pub soon: Load<'a>,
}

impl<'a> Load<'a> {
    pub fn of(&self, queue: &str) -> Amount {
        self.queues.get(queue).copied().unwrap_or_default()
    }

    pub fn add(&mut self, queue: &'a str, size: Amount) {
        self.queues.insert(queue, self.of(queue) + size);
        self.total = self.total + size;
    }

    pub fn remove(&mut self, queue: &'a str, size: Amount) {
        self.queues.insert(queue, self.of(queue) - size);
        self.total = self.total - size;
    }
}

impl Round<'_> {
    /// What must be free for this step to be taken.
    pub fn room_for(&self, want: Want) -> Amount {
        let demand = self.demands[want.demand].0;
        match (want.has, demand.role) {
            (0, Role::Driver(session)) => demand.head + session,
            (0, _) => demand.head + demand.worker,
            _ => demand.worker,
        }
    }

    pub fn is_entitled(&self, want: Want) -> bool {
        let queue = &self.demands[want.demand].0.queue;
        (self.soon.of(queue) + self.room_for(want)).fits(self.terms_of(queue).guaranteed)
    }

    pub fn fits(&self, load: &Load, queue: &str, room: Amount) -> bool {
        (load.of(queue) + room).fits(self.terms_of(queue).limit) && (load.total + room).fits(self.capacity)
    }

    pub fn has(&self, i: usize) -> u32 {
        self.demands[i].0.pods + self.awards[i].more
    }

    /// A queue that was deleted lets its sessions finish their current DAGs.
    pub fn terms_of(&self, queue: &str) -> Terms {
        self.terms.get(queue).copied().unwrap_or(Terms { guaranteed: Amount::default(), limit: Amount::UNLIMITED })
    }
}
