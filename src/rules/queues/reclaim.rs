//! Takes room back for work that waits, from where that hurts least.

use std::collections::BTreeMap;

use crate::queues::{
    demand::Role,
    round::{Load, Round, Urgency, Want},
};

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Standbys,
    IdleWorkers,
    IdleSessions,
    /// Each once its running tasks have ended. The last one stays, so that its DAG can end.
    BusyWorkers,
    /// Each after its current DAG.
    BusySessions,
}

/// Takes nothing unless that makes enough room. Returns whether it did.
pub fn reclaim(round: &mut Round, want: Want) -> bool {
    let (demands, room) = (round.demands, round.room_for(want));
    let queue = demands[want.demand].0.queue.as_str();
    let stages: &[Stage] = match (round.is_entitled(want), want.urgency) {
        (true, _) => {
            &[Stage::Standbys, Stage::IdleWorkers, Stage::IdleSessions, Stage::BusyWorkers, Stage::BusySessions]
        }
        (false, Urgency::MoreWorkers) => &[Stage::Standbys, Stage::IdleWorkers],
        (false, _) => &[Stage::Standbys, Stage::IdleWorkers, Stage::IdleSessions],
    };
    let (mut soon, mut kept) = (round.soon.clone(), BTreeMap::new());
    for stage in stages {
        for (i, (victim, _)) in demands.iter().enumerate().rev().filter(|(i, _)| *i != want.demand) {
            let mut has = round.awards[i].keep.unwrap_or(round.has(i));
            has = kept.get(&i).copied().unwrap_or(has);
            while !round.fits(&soon, queue, room) && would_help(round, &soon, want, &victim.queue) {
                let left = match (stage, victim.idle, victim.role) {
                    (Stage::Standbys, _, Role::Standby) if has > 0 && victim.pods > 0 => 0,
                    (Stage::Standbys, ..) | (_, _, Role::Driver(_) | Role::Standby) => break,
                    // A promised pod may be created at any moment, and can be taken back only after that.
                    (Stage::IdleWorkers | Stage::BusyWorkers, ..) if round.awards[i].more > 0 => break,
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
    let is_enough = round.fits(&soon, queue, room);
    if is_enough {
        round.soon = soon;
        for (i, left) in kept {
            round.awards[i].keep = Some(left);
        }
    }
    is_enough
}

/// Another queue gives only what it has borrowed, and a queue takes from itself only beyond its guarantee.
fn would_help(round: &Round, soon: &Load, want: Want, giver: &str) -> bool {
    if giver == round.demands[want.demand].0.queue {
        return !round.is_entitled(want);
    }
    let missing = soon.total + round.room_for(want) - round.capacity;
    missing.overlaps(soon.of(giver) - round.terms_of(giver).guaranteed)
}
