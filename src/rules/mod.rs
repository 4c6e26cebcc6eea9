//! What happens next to a session and its DAGs. Pure: a snapshot and the time in, actions out.
//!
//! No action depends on an earlier one of the same decision having worked. A step that must follow a write is decided
//! only once that write shows in the snapshot, so the caller may crash, or fail an action, at any point.
//!
//! The caller must make each write conditional on the version that the snapshot holds, and must show its own
//! successful writes in the next snapshot. It calls `World::prepare` before a decision, and `World::remember` with the
//! one that it acts on.

mod attempt;
mod changes;
mod clients;
mod conditions;
mod dag;
pub mod diagnostics;
mod directory;
mod driver;
mod expiry;
mod line;
mod lobby;
mod master;
mod objects;
mod progress;
mod recovery;
mod session;
mod sharing;
mod shelf;
mod workers;
mod world;

use std::{collections::BTreeMap, sync::Arc};

pub use conditions::condition;
pub use directory::{Directory, Effect};
pub use lobby::{Host, LOBBY};

pub use changes::{Change, Kind, Object};
use jiff::SignedDuration;
pub use objects::*;
pub use world::*;

use crate::{
    api::{DagStatus, SessionStatus, TezSessionSpec, Time},
    proto::SubmitRequest,
    queues::Claim,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    WriteSession(Box<SessionStatus>),
    WriteDag {
        name: String,
        status: Box<DagStatus>,
    },
    StampDag {
        name: String,
        stamp: Stamp,
    },
    /// The session that the named DAG brings along.
    CreateSession {
        dag: String,
    },
    DeleteSession,
    /// For recovery or a stock client, with the application that it continues and its number there.
    CreateMaster {
        spec: Arc<TezSessionSpec>,
        continues: Option<(String, i32)>,
    },
    CreateWorker {
        number: u32,
    },
    /// The pod cannot start until `StartDriver`, so it can be created before the intent that names it.
    CreateDriver {
        dag: String,
        spec: Arc<TezSessionSpec>,
        session: String,
        ticket: String,
    },
    /// Safe to repeat.
    StartDriver {
        pod: String,
        config: Box<crate::proto::DriverConfig>,
    },
    /// Ends a session that a driver has opened.
    KillSession {
        name: String,
    },
    DeletePod {
        name: String,
    },
    ShieldMaster(bool),
    Call(Call),
}

impl Action {
    pub fn creates(&self) -> bool {
        matches!(
            self,
            Self::CreateSession { .. }
                | Self::CreateMaster { .. }
                | Self::CreateWorker { .. }
                | Self::CreateDriver { .. }
        )
    }

    /// Whether its success changes the snapshot.
    pub fn writes(&self) -> bool {
        !matches!(self, Self::Call(_) | Self::StartDriver { .. } | Self::KillSession { .. })
    }
}

/// A call to the current master. Each is safe to repeat.
#[derive(Clone, Debug, PartialEq)]
pub enum Call {
    Submit(Box<SubmitRequest>),
    Kill {
        key: String,
        cause: String,
    },
    Withdraw(String),
    Acknowledge(String),
    StopIfIdle(&'static str),
    LimitWorkers(Option<u32>),
    /// This worker broke down by itself, which counts against the tasks that it ran.
    ReportFailure {
        pod: String,
        cause: String,
    },
}

#[derive(Debug, Default)]
pub struct Decision {
    /// The most urgent first.
    pub actions: Vec<Action>,
    /// When to decide again even if nothing changes.
    pub wake: Option<Time>,
    /// Set if it gives something up because of what the pods show, which a lagging watch must not cause.
    pub needs_fresh_pods: bool,
    /// What it asks of the queues: for a session under its name, and for a driver under its DAG's.
    pub claims: BTreeMap<String, Claim>,
    /// The DAGs that need no further look for now.
    resting: Vec<shelf::Rest>,
    /// Whether the session's status has news that can wait.
    defers_status: bool,
}

pub fn decide(world: &World, now: Time) -> Decision {
    let mut rules = Rules { world, now, decision: Decision::default(), pods_wanted: 0 };
    if world.name == LOBBY {
        rules.step_lobby();
    } else {
        let ending = rules.master_ending();
        let worker_trouble = rules.scale_workers(ending.is_some());
        let availability = rules.availability(ending.as_ref());
        let dags = rules.step_dags(&availability, worker_trouble.as_ref());
        rules.tend_master(ending.as_ref(), &dags);
        rules.step_session(ending.as_ref(), worker_trouble, &dags);
        rules.share(ending.is_some(), &dags);
    }
    if world.shelf.has_unread() {
        rules.decision.wake = Some(now);
    }
    rules.decision.actions.sort_by_key(is_routine);
    rules.decision
}

/// A long queue's messages must not hold up a kill or a result.
fn is_routine(action: &Action) -> bool {
    matches!(action, Action::WriteDag { status, .. } if status.submission.is_none() && !status.is_finished())
}

struct Rules<'a> {
    world: &'a World,
    now: Time,
    decision: Decision,
    /// With the master, and whether or not its queue has room.
    pods_wanted: u32,
}

impl Rules<'_> {
    fn act(&mut self, action: Action) {
        self.decision.actions.push(action);
    }

    fn call(&mut self, call: Call) {
        if self.world.snapshot().is_some() {
            self.act(Action::Call(call));
        }
    }

    /// If that time is still to come, asks to be woken then.
    fn reached(&mut self, time: Time) -> bool {
        if time > self.now {
            self.decision.wake = Some(self.decision.wake.map_or(time, |wake| wake.min(time)));
        }
        time <= self.now
    }

    /// No limit never runs out.
    fn elapsed(&mut self, since: Time, limit: impl Into<Option<SignedDuration>>) -> bool {
        limit.into().is_some_and(|limit| self.reached(since.plus(limit)))
    }

    fn create(&mut self, action: Action) {
        if self.world.refusal.as_ref().is_none_or(|refusal| self.reached(refusal.retry)) {
            self.act(action);
        }
    }

    fn delete(&mut self, pod: &Pod) {
        if pod.meta.deleted.is_none() {
            self.act(Action::DeletePod { name: pod.meta.name.clone() });
        }
    }
}

/// 10s after the first failure, doubling up to 5m.
fn back_off(failures: u32) -> SignedDuration {
    SignedDuration::from_secs((10 << failures.saturating_sub(1).min(5)).min(300))
}
