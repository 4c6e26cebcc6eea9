//! Hands out room, one pod at a time, always to the queue that has least of its guarantee.
//!
//! Nothing deadlocks, because a master is admitted only with room for a worker, and a driver only with room for a
//! session. Nothing oscillates, because room is taken back only if that is enough for work that waits, and then is
//! held for that work.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BinaryHeap},
};

use super::{Amount, Award, Claim, Role, Terms};
use crate::{api::Time, rules::Why};

/// The most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Urgency {
    FirstWorker,
    OpenedByDriver,
    Start,
    MoreWorkers,
    Warmth,
}

/// The next step of one claim. The order of the fields is the order of service within a queue.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Want {
    pub urgency: Urgency,
    has: u32,
    since: Time,
    pub claim: usize,
}

/// What each queue takes, and all of them together.
#[derive(Clone, Default)]
pub(super) struct Load<'a> {
    queues: BTreeMap<&'a str, Amount>,
    pub total: Amount,
}

#[derive(Default)]
struct Line {
    wants: BinaryHeap<Reverse<Want>>,
    /// Set once a start has had to wait. Later ones wait behind it, or small ones would starve it.
    stalled: bool,
    /// Sizes for which no room could be made.
    hopeless: Vec<Amount>,
    drivers: Amount,
}

pub(super) struct Round<'a> {
    pub capacity: Amount,
    pub terms: &'a BTreeMap<String, Terms>,
    pub claims: &'a [(&'a Claim, u32)],
    pub awards: Vec<Award>,
    /// With every pod that exists or is promised.
    now: Load<'a>,
    /// Once the pods on their way out have gone, and those that wait for that have come.
    pub soon: Load<'a>,
    lines: BTreeMap<&'a str, Line>,
}

/// Each claim comes with the number of pods that it was promised before and has not yet created.
pub fn allocate(capacity: Amount, terms: &BTreeMap<String, Terms>, claims: &[(&Claim, u32)]) -> Vec<Award> {
    let awards = claims.iter().map(|(_, promised)| Award { more: *promised, ..Default::default() }).collect();
    let mut round =
        Round { capacity, terms, claims, awards, now: Load::default(), soon: Load::default(), lines: BTreeMap::new() };
    (0..claims.len()).for_each(|i| round.enter(i));
    while let Some(want) = round.next_want() {
        round.serve(want);
    }
    round.awards
}

impl<'a> Load<'a> {
    pub fn of(&self, queue: &str) -> Amount {
        self.queues.get(queue).copied().unwrap_or_default()
    }

    fn add(&mut self, queue: &'a str, size: Amount) {
        self.queues.insert(queue, self.of(queue) + size);
        self.total = self.total + size;
    }

    pub fn remove(&mut self, queue: &'a str, size: Amount) {
        self.queues.insert(queue, self.of(queue) - size);
        self.total = self.total - size;
    }
}

impl<'a> Round<'a> {
    fn enter(&mut self, i: usize) {
        let (claim, promised) = self.claims[i];
        let coming = claim.size(claim.pods, claim.pods + promised);
        self.now.add(&claim.queue, claim.used + coming);
        self.soon.add(&claim.queue, claim.size(0, claim.pods).min(claim.used) + coming);
        if let Role::Driver(_) = claim.role {
            let line = self.lines.entry(&claim.queue).or_default();
            line.drivers = line.drivers + claim.used + coming;
        }
        self.ask(i);
    }

    fn ask(&mut self, i: usize) {
        let (claim, has) = (self.claims[i].0, self.has(i));
        let urgency = match (has, claim.role) {
            _ if has >= claim.wanted => return,
            _ if has >= claim.needed => Urgency::Warmth,
            (0, Role::Opened) => Urgency::OpenedByDriver,
            (0, _) => Urgency::Start,
            (1, _) => Urgency::FirstWorker,
            _ => Urgency::MoreWorkers,
        };
        self.lines.entry(&claim.queue).or_default().wants.push(Reverse(Want {
            urgency,
            has,
            since: claim.since,
            claim: i,
        }));
    }

    fn next_want(&mut self) -> Option<Want> {
        let heads = self.lines.iter().filter_map(|(queue, line)| Some((*queue, line.wants.peek()?.0)));
        let (queue, _) = heads.min_by_key(|(queue, want)| {
            let share = self.soon.of(queue).share_of(self.terms_of(queue).guaranteed.max(Amount::new(0.001, 1e6)));
            (
                want.urgency != Urgency::FirstWorker,
                want.urgency == Urgency::Warmth,
                !self.is_entitled(*want),
                share,
                *want,
            )
        })?;
        self.lines.get_mut(queue)?.wants.pop().map(|want| want.0)
    }

    fn serve(&mut self, want: Want) {
        let (claim, room) = (self.claims[want.claim].0, self.room_for(want));
        let queue = claim.queue.as_str();
        if let Some(why) = self.reason_to_wait(want) {
            return self.hold(want, why);
        }
        if !self.fits(&self.soon, queue, room) && !self.make_room(want) {
            let line = self.lines.entry(queue).or_default();
            line.stalled |= want.urgency != Urgency::Warmth;
            let limit = self.terms_of(queue).limit;
            let cause = if (self.soon.of(queue) + room).fits(limit) {
                "other queues have the rest of the cluster's capacity".to_owned()
            } else {
                format!("its other pods leave too little of its limit ({limit})")
            };
            return self.hold(want, format!("it needs {room}, and {cause}"));
        }
        let step = if want.has == 0 { claim.first_step() } else { 1 };
        let size = claim.size(want.has, want.has + step);
        if !self.fits(&self.now, queue, room) {
            self.soon.add(queue, room);
            self.lines.entry(queue).or_default().stalled |= want.has == 0;
            return self.hold(want, "other pods are on their way out to make room for it".into());
        }
        self.soon.add(queue, size);
        self.now.add(queue, size);
        if let Role::Driver(_) = claim.role {
            let line = self.lines.entry(queue).or_default();
            line.drivers = line.drivers + size;
        }
        self.awards[want.claim].more += step;
        self.ask(want.claim);
    }

    /// Whatever room there is.
    fn reason_to_wait(&self, want: Want) -> Option<String> {
        let claim = self.claims[want.claim].0;
        let (line, most) =
            (self.lines.get(claim.queue.as_str())?, self.terms_of(&claim.queue).limit.min(self.capacity));
        // A driver may open a larger session than was reckoned with.
        let is_crowded = line.drivers != Amount::default() && !((line.drivers + claim.head) * 2).fits(most);
        Some(match claim.role {
            _ if self.awards[want.claim].keep.is_some() => "it is giving back room that other work needs".into(),
            _ if !self.room_for(want).fits(most) => {
                format!("it needs {}, and can never have more than {most}", self.room_for(want))
            }
            Role::Driver(_) if is_crowded => "other drivers have their half of it, and the rest is for sessions".into(),
            _ if line.stalled && matches!(want.urgency, Urgency::Start | Urgency::Warmth) => {
                "it is behind other work that waits there".into()
            }
            _ => return None,
        })
    }

    fn make_room(&mut self, want: Want) -> bool {
        let (queue, room) = (self.claims[want.claim].0.queue.as_str(), self.room_for(want));
        let is_hopeless = self.lines.get(queue).is_some_and(|line| line.hopeless.iter().any(|size| size.fits(room)));
        if want.urgency == Urgency::Warmth || is_hopeless {
            return false;
        }
        self.reclaim(want) || {
            self.lines.entry(queue).or_default().hopeless.push(room);
            false
        }
    }

    fn hold(&mut self, want: Want, cause: String) {
        let message = format!("waiting for room in queue {}: {cause}", self.claims[want.claim].0.queue);
        self.awards[want.claim].hold = Some(Why::new("QueueFull", message));
    }

    /// What must be free for this step to be taken.
    pub fn room_for(&self, want: Want) -> Amount {
        let claim = self.claims[want.claim].0;
        match (want.has, claim.role) {
            (0, Role::Driver(session)) => claim.head + session,
            (0, _) => claim.head + claim.worker,
            _ => claim.worker,
        }
    }

    pub fn is_entitled(&self, want: Want) -> bool {
        let queue = &self.claims[want.claim].0.queue;
        (self.soon.of(queue) + self.room_for(want)).fits(self.terms_of(queue).guaranteed)
    }

    pub fn fits(&self, load: &Load, queue: &str, room: Amount) -> bool {
        (load.of(queue) + room).fits(self.terms_of(queue).limit) && (load.total + room).fits(self.capacity)
    }

    pub fn has(&self, i: usize) -> u32 {
        self.claims[i].0.pods + self.awards[i].more
    }

    /// A queue that was deleted lets its sessions finish their current DAGs.
    pub fn terms_of(&self, queue: &str) -> Terms {
        self.terms.get(queue).copied().unwrap_or(Terms { guaranteed: Amount::default(), limit: Amount::UNLIMITED })
    }
}
