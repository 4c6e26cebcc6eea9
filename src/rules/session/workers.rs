//! How many workers there are. The master retires idle ones itself, since it alone knows who holds shuffle data.

use jiff::SignedDuration;
use tez_api::{DagPhase, Reason, SessionPhase, TezSessionSpec, Time, Why, Workers, names};
use tez_proto::{MasterState, Snapshot};

use crate::{
    action::{Action, Call},
    clock::Clock,
    decision::Decision,
    objects::pod::{Exit, Pod, PodState},
    session::state::SessionState,
};

/// A failed worker keeps its place for this long, which bounds the rate of new pods.
const PAUSE_AFTER_FAILURE: SignedDuration = SignedDuration::from_secs(10);

#[derive(Default)]
pub struct Scaling {
    /// How many pods the session would like to have, with its master and whether or not its queue has room.
    pub pods_wanted: u32,
    pub trouble: Option<WorkerTrouble>,
}

/// Why a worker that is needed is not there.
pub struct WorkerTrouble {
    pub why: Why,
    pub stage: Stage,
}

/// How far the worker has come. Of several troubles, the one at the latest stage is shown.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Unscheduled,
    Starting,
    Failed,
}

/// A worker's pod that is not attached to the master.
struct Absence {
    trouble: Option<WorkerTrouble>,
    is_hopeless: bool,
}

pub fn scale(state: &SessionState, is_ending: bool, decision: &mut Decision) -> Scaling {
    let (Some(master), Some(session)) = (state.master(), state.live_session()) else { return Scaling::default() };
    let Some(launch) = master.role.launch() else { return Scaling::default() };
    if is_ending || state.master_state() == Some(MasterState::Shutdown) {
        return Scaling::default();
    }
    let Some(snapshot) = state.started_snapshot() else {
        // The first worker starts beside the master. That must have its node by then, or the worker might take its room.
        let is_starting =
            session.status.phase == Some(SessionPhase::Initializing) && master.is_live() && master.scheduled.is_some();
        if is_starting && expects_tasks(state) && state.workers().next().is_none() {
            return Scaling { trouble: None, ..add_workers(state, &launch.spec, 1, decision) };
        }
        return Scaling::default();
    };
    let start_timeout = session.spec.as_deref().unwrap_or(&launch.spec).start_timeout();
    let mut missing = wanted(&launch.spec.workers, snapshot);
    let mut troubles = Vec::new();
    // Tez asks only once a DAG has started, and a node or a disk may already be on its way for the first worker.
    let mut spares_one = missing == 0 && snapshot.workers.is_empty() && expects_tasks(state);
    for pod in state.workers().filter(|pod| pod.meta.deleted.is_none()) {
        let serves_this_master = pod.application_id == master.application_id;
        if pod.is_live() && serves_this_master && snapshot.workers.contains(&pod.meta.name) {
            continue;
        }
        if let Some(Exit::Failed { cause }) = pod.exit()
            && !pod.went_with_node
            && snapshot.lost_workers.contains(&pod.meta.name)
        {
            state.call(Call::ReportFailure { pod: pod.meta.name.clone(), cause: cause.clone() }, decision);
        }
        let absence = absence(pod, snapshot, start_timeout, &mut decision.clock);
        // The list of pods shows whether it is only pulling its image.
        decision.needs_fresh_pods |= absence.is_hopeless && pod.is_waiting();
        let is_surplus = missing == 0 && pod.scheduled.is_none() && !std::mem::take(&mut spares_one);
        if absence.is_hopeless || !serves_this_master || is_surplus {
            decision.delete(pod);
        }
        // A pod that is still to attach, or has just failed, stands in for one that is missing.
        if missing > 0 && (pod.is_live() || absence.trouble.is_some()) {
            missing -= 1;
            troubles.extend(absence.trouble);
        }
    }
    let added = add_workers(state, &launch.spec, missing, decision);
    troubles.extend(added.trouble);
    Scaling { pods_wanted: added.pods_wanted, trouble: troubles.into_iter().max_by_key(|trouble| trouble.stage) }
}

impl WorkerTrouble {
    /// This is set once tasks have had no worker at all for this long.
    pub fn starvation(
        &self,
        state: &SessionState,
        reason: Reason,
        limit: SignedDuration,
        decision: &mut Decision,
    ) -> Option<Why> {
        let since = Time::from_millis(state.snapshot()?.starved_since_millis?);
        // A pod's own clock counts in whole seconds, and must not run out first.
        if !decision.clock.elapsed(since, limit - SignedDuration::from_secs(1)) {
            return None;
        }
        decision.needs_fresh_pods = true;
        Some(Why::new(reason, format!("no worker came within {limit:#}: {}", self.why.message)))
    }
}

fn expects_tasks(state: &SessionState) -> bool {
    state.live_session().is_some_and(|session| session.client().is_some())
        || state.workload.own_dags().any(|dag| matches!(dag.status.phase, Some(DagPhase::Queued | DagPhase::Running)))
}

fn add_workers(state: &SessionState, spec: &TezSessionSpec, missing: usize, decision: &mut Decision) -> Scaling {
    let is_free = |number: &u32| !state.workload.pods.contains_key(&names::worker_name(&state.name, *number));
    let numbers: Vec<u32> = (1..=spec.workers.max()).filter(is_free).take(missing).collect();
    for &number in numbers.iter().take(state.room(spec) as usize) {
        state.workload.create(Action::CreateWorker { number }, decision);
    }
    let why = if numbers.len() < missing
        && let Some(pod) = state.workers().find(|pod| pod.node_silent)
    {
        let message = format!("pod {} keeps its place, but its node does not answer", pod.meta.name);
        Some(Why::new(Reason::NodeUnreachable, message))
    } else if numbers.is_empty() {
        None
    } else {
        state.workload.hindrance_to_pods(&state.name)
    };
    Scaling {
        pods_wanted: state.live_pods() + numbers.len() as u32,
        trouble: why.map(|why| WorkerTrouble { why, stage: Stage::Unscheduled }),
    }
}

fn absence(pod: &Pod, snapshot: &Snapshot, start_timeout: Option<SignedDuration>, clock: &mut Clock) -> Absence {
    // A worker that was started ahead must not be given up before the tasks that wait for it.
    let starved_since = snapshot.starved_since_millis.map(Time::from_millis).unwrap_or_default();
    let is_overdue = clock.elapsed(pod.scheduled.map(|time| time.max(starved_since)), start_timeout);
    let stage = match pod.scheduled {
        None => Stage::Unscheduled,
        Some(_) if is_overdue => Stage::Failed,
        Some(_) => Stage::Starting,
    };
    let trouble = |why: &Why, stage| Some(WorkerTrouble { why: pod.about(why), stage });
    match &pod.state {
        PodState::Waiting(why) => Absence { trouble: trouble(why, stage), is_hopeless: is_overdue },
        PodState::Running { .. } => Absence {
            trouble: trouble(&Why::new(Reason::Starting, "it has not reached the master yet"), stage),
            is_hopeless: is_overdue || pod.node_silent,
        },
        PodState::Ended { at, exit: Exit::Failed { cause } } => Absence {
            trouble: trouble(&Why::new(Reason::WorkerFailed, cause), Stage::Failed),
            is_hopeless: clock.elapsed(*at, PAUSE_AFTER_FAILURE),
        },
        PodState::Ended { .. } => Absence { trouble: None, is_hopeless: true },
    }
}

/// How many workers are needed beside those attached.
fn wanted(workers: &Workers, snapshot: &Snapshot) -> usize {
    let share = |memory_mb: i32| 1.0 / f64::from((workers.memory_mb() / memory_mb.max(1)).max(1));
    let for_tasks: f64 = snapshot.demand.iter().map(|demand| f64::from(demand.count) * share(demand.memory_mb)).sum();
    let attached = snapshot.workers.len();
    // Three thirds must not round up to two.
    let for_tasks = (for_tasks - 1e-9).ceil() as usize;
    attached.saturating_add(for_tasks).max(workers.min() as usize).min(workers.max() as usize).saturating_sub(attached)
}

#[cfg(test)]
mod tests {
    use tez_proto::Demand;

    use super::*;

    #[test]
    fn workers_follow_demand_between_min_and_max() {
        let workers = Workers { min: Some(1), max: Some(4), ..Default::default() };
        let wanted = |attached: usize, demand: &[(i32, i32)]| {
            let demand = demand.iter().map(|&(memory_mb, count)| Demand { memory_mb, count }).collect();
            wanted(&workers, &Snapshot { workers: vec![String::new(); attached], demand, ..Default::default() })
        };
        assert_eq!(wanted(0, &[]), 1);
        assert_eq!(wanted(1, &[]), 0);
        assert_eq!(wanted(0, &[(600, 3)]), 1);
        assert_eq!(wanted(1, &[(1024, 3)]), 2);
        assert_eq!(wanted(0, &[(1500, 2), (512, 1)]), 3);
        assert_eq!(wanted(1, &[(1024, 1000)]), 3);
        assert_eq!(wanted(0, &[(0, -5), (i32::MAX, i32::MAX)]), 4);
    }
}
