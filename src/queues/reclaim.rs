//! Takes room back for work that waits, from where that hurts least.

use std::collections::BTreeMap;

use super::{
    Role,
    allocation::{Load, Round, Urgency, Want},
};

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    IdleWorkers,
    IdleSessions,
    /// Each once its running tasks have ended. The last one stays, so that its DAG can end.
    BusyWorkers,
    /// Each after its current DAG.
    BusySessions,
}

impl Round<'_> {
    /// Takes nothing unless that makes enough room. Returns whether it did.
    pub(super) fn reclaim(&mut self, want: Want) -> bool {
        let (claims, room) = (self.claims, self.room_for(want));
        let queue = claims[want.claim].0.queue.as_str();
        let stages: &[Stage] = match (self.is_entitled(want), want.urgency) {
            (true, _) => &[Stage::IdleWorkers, Stage::IdleSessions, Stage::BusyWorkers, Stage::BusySessions],
            (false, Urgency::MoreWorkers) => &[Stage::IdleWorkers],
            (false, _) => &[Stage::IdleWorkers, Stage::IdleSessions],
        };
        let (mut soon, mut kept) = (self.soon.clone(), BTreeMap::new());
        for stage in stages {
            for (i, (victim, _)) in claims.iter().enumerate().rev().filter(|(i, _)| *i != want.claim) {
                let mut has = self.awards[i].keep.unwrap_or(self.has(i));
                has = kept.get(&i).copied().unwrap_or(has);
                while !self.fits(&soon, queue, room) && self.would_help(&soon, want, &victim.queue) {
                    let left = match (stage, victim.idle, victim.role) {
                        (_, _, Role::Driver(_)) => break,
                        // A promised pod may be created at any moment, and can be taken back only after that.
                        (Stage::IdleWorkers | Stage::BusyWorkers, ..) if self.awards[i].more > 0 => break,
                        (Stage::IdleWorkers, true, _) if has > 1 => has - 1,
                        (Stage::BusyWorkers, false, _) if has > 2 => has - 1,
                        // A driver would fail if its session ended between two of its DAGs.
                        (_, _, Role::Opened) => break,
                        (Stage::IdleSessions, true, _) if has > 0 && victim.pods > 0 => 0,
                        // Without a worker its current DAG would never end.
                        (Stage::BusySessions, false, _)
                            if has > 0 && (victim.pods > 1 || victim.needed == 0) && victim.pods > 0 =>
                        {
                            0
                        }
                        _ => break,
                    };
                    soon.remove(&victim.queue, victim.size(left, has));
                    has = left;
                    kept.insert(i, left);
                }
            }
        }
        let is_enough = self.fits(&soon, queue, room);
        if is_enough {
            self.soon = soon;
            kept.into_iter().for_each(|(i, left)| self.awards[i].keep = Some(left));
        }
        is_enough
    }

    /// Another queue gives only what it has borrowed, and a queue takes from itself only beyond its guarantee.
    fn would_help(&self, soon: &Load, want: Want, giver: &str) -> bool {
        if giver == self.claims[want.claim].0.queue {
            return !self.is_entitled(want);
        }
        let missing = soon.total + self.room_for(want) - self.capacity;
        missing.overlaps(soon.of(giver) - self.terms_of(giver).guaranteed)
    }
}
