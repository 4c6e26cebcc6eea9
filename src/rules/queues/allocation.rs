//! Hands out room, one pod at a time, always to the queue that has least of its guarantee.
//!
//! Nothing deadlocks, because a master is admitted only with room for a worker, and a driver only with room for a
//! session. Nothing oscillates, because room is taken back only if that is enough for work that waits, and then is
//! held for that work.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BinaryHeap},
};

use tez_api::{Amount, Reason, Why};

use crate::queues::{
    demand::{Award, QueueDemand, Role, Terms},
    reclaim::reclaim,
    round::{Load, Round, Urgency, Want},
};

/// What waits for room in one queue.
#[derive(Default)]
struct WaitQueue {
    wants: BinaryHeap<Reverse<Want>>,
    /// Set once a start has had to wait. Later ones wait behind it, or small ones would starve it.
    stalled: bool,
    /// Sizes for which no room could be made.
    hopeless: Vec<Amount>,
    /// What its drivers take, which is at most half of it.
    drivers: Amount,
}

struct Allocation<'a> {
    round: Round<'a>,
    wait_queues: BTreeMap<&'a str, WaitQueue>,
}

/// Each demand comes with the number of pods that it was promised before and has not yet created.
pub fn allocate(capacity: Amount, terms: &BTreeMap<String, Terms>, demands: &[(&QueueDemand, u32)]) -> Vec<Award> {
    let awards = demands.iter().map(|(_, promised)| Award { more: *promised, ..Default::default() }).collect();
    let round = Round { capacity, terms, demands, awards, now: Load::default(), soon: Load::default() };
    let mut allocation = Allocation { round, wait_queues: BTreeMap::new() };
    for i in 0..demands.len() {
        allocation.enter(i);
    }
    while let Some(want) = allocation.next_want() {
        allocation.serve(want);
    }
    allocation.round.awards
}

impl<'a> Allocation<'a> {
    fn enter(&mut self, i: usize) {
        let (demand, promised) = self.round.demands[i];
        let coming = demand.size(demand.pods, demand.pods + promised);
        self.round.now.add(&demand.queue, demand.used + coming);
        self.round.soon.add(&demand.queue, demand.size(0, demand.pods).min(demand.used) + coming);
        if let Role::Driver(_) = demand.role {
            let waiting = self.wait_queues.entry(&demand.queue).or_default();
            waiting.drivers = waiting.drivers + demand.used + coming;
        }
        self.ask(i);
    }

    fn ask(&mut self, i: usize) {
        let (demand, has) = (self.round.demands[i].0, self.round.has(i));
        let urgency = match (has, demand.role) {
            _ if has >= demand.wanted => return,
            _ if has >= demand.needed => Urgency::KeepWarm,
            (0, Role::Opened) => Urgency::OpenedByDriver,
            (0, _) => Urgency::Start,
            (1, _) => Urgency::FirstWorker,
            _ => Urgency::MoreWorkers,
        };
        self.wait_queues.entry(&demand.queue).or_default().wants.push(Reverse(Want {
            urgency,
            has,
            since: demand.since,
            demand: i,
        }));
    }

    fn next_want(&mut self) -> Option<Want> {
        let heads = self.wait_queues.iter().filter_map(|(queue, waiting)| Some((*queue, waiting.wants.peek()?.0)));
        let (queue, _) = heads.min_by_key(|(queue, want)| {
            let share =
                self.round.soon.of(queue).share_of(self.round.terms_of(queue).guaranteed.max(Amount::new(0.001, 1e6)));
            (
                want.urgency != Urgency::FirstWorker,
                want.urgency == Urgency::KeepWarm,
                !self.round.is_entitled(*want),
                share,
                *want,
            )
        })?;
        self.wait_queues.get_mut(queue)?.wants.pop().map(|want| want.0)
    }

    fn serve(&mut self, want: Want) {
        let (demand, room) = (self.round.demands[want.demand].0, self.round.room_for(want));
        let queue = demand.queue.as_str();
        if let Some(why) = self.reason_to_wait(want) {
            return self.hold(want, why);
        }
        if !self.round.fits(&self.round.soon, queue, room) && !self.make_room(want) {
            let waiting = self.wait_queues.entry(queue).or_default();
            waiting.stalled |= want.urgency != Urgency::KeepWarm;
            let limit = self.round.terms_of(queue).limit;
            let cause = if (self.round.soon.of(queue) + room).fits(limit) {
                "other queues have the rest of the cluster's capacity".to_owned()
            } else {
                format!("its other pods leave too little of its limit ({limit})")
            };
            return self.hold(want, format!("it needs {room}, and {cause}"));
        }
        let step = if want.has == 0 { demand.first_step() } else { 1 };
        let size = demand.size(want.has, want.has + step);
        if !self.round.fits(&self.round.now, queue, room) {
            self.round.soon.add(queue, room);
            self.wait_queues.entry(queue).or_default().stalled |= want.has == 0;
            return self.hold(want, "other pods are on their way out to make room for it".into());
        }
        self.round.soon.add(queue, size);
        self.round.now.add(queue, size);
        if let Role::Driver(_) = demand.role {
            let waiting = self.wait_queues.entry(queue).or_default();
            waiting.drivers = waiting.drivers + size;
        }
        self.round.awards[want.demand].more += step;
        self.ask(want.demand);
    }

    /// Why this want must wait, whatever room there is.
    fn reason_to_wait(&self, want: Want) -> Option<String> {
        let demand = self.round.demands[want.demand].0;
        let (waiting, most) = (
            self.wait_queues.get(demand.queue.as_str())?,
            self.round.terms_of(&demand.queue).limit.min(self.round.capacity),
        );
        // A driver may open a larger session than was reckoned with.
        let is_crowded = waiting.drivers != Amount::default() && !((waiting.drivers + demand.head) * 2).fits(most);
        Some(match demand.role {
            _ if self.round.awards[want.demand].keep.is_some() => "it is giving back room that other work needs".into(),
            _ if !self.round.room_for(want).fits(most) => {
                format!("it needs {}, and can never have more than {most}", self.round.room_for(want))
            }
            Role::Driver(_) if is_crowded => "other drivers have their half of it, and the rest is for sessions".into(),
            _ if waiting.stalled && matches!(want.urgency, Urgency::Start | Urgency::KeepWarm) => {
                "it is behind other work that waits there".into()
            }
            _ => return None,
        })
    }

    fn make_room(&mut self, want: Want) -> bool {
        let (queue, room) = (self.round.demands[want.demand].0.queue.as_str(), self.round.room_for(want));
        let is_hopeless =
            self.wait_queues.get(queue).is_some_and(|waiting| waiting.hopeless.iter().any(|size| size.fits(room)));
        if want.urgency == Urgency::KeepWarm || is_hopeless {
            return false;
        }
        let has_made_room = reclaim(&mut self.round, want);
        if !has_made_room {
            self.wait_queues.entry(queue).or_default().hopeless.push(room);
        }
        has_made_room
    }

    fn hold(&mut self, want: Want, cause: String) {
        let message = format!("waiting for room in queue {}: {cause}", self.round.demands[want.demand].0.queue);
        self.round.awards[want.demand].hold = Some(Why::new(Reason::QueueFull, message));
    }
}
