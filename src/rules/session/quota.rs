//! What a session asks of its queue, and what it gives back.

use jiff::SignedDuration;
use tez_api::Time;
use tez_compile::pods;
use tez_proto::MasterState;

use crate::{
    action::Call,
    decision::Decision,
    objects::{pod::Pod, session::Session},
    queues::demand::{QueueDemand, Role},
    session::{state::SessionState, turns::Backlog},
};

/// A pause between two DAGs is not idleness.
const IDLE_AFTER: SignedDuration = SignedDuration::from_secs(5);

pub fn ask(state: &SessionState, is_ending: bool, pods_wanted: u32, backlog: &Backlog, decision: &mut Decision) {
    let Some(queue) = state.queue() else { return };
    let session = state.session.as_ref();
    let spec = state.master().and_then(|pod| Some(&pod.role.launch()?.spec)).or_else(|| session?.spec.as_ref().ok());
    let (head, worker) = spec.map(pods::sizes).unwrap_or_default();
    let pods = if is_ending { 0 } else { state.live_pods() };
    let is_standby = session.is_some_and(Session::is_standby);
    let has_client = session.and_then(Session::client).is_some() && !is_standby;
    let has_work = backlog.is_waiting
        || state.running_dag().is_some()
        || state.master_state() == Some(MasterState::Running)
        || (has_client && state.master_state() != Some(MasterState::Ready));
    let wanted = match pods_wanted.max(pods) {
        1 if has_work => 2,
        wanted => wanted,
    };
    let idle_since = state.snapshot().and_then(|snapshot| snapshot.idle_since_millis).map(Time::from_millis);
    let waiting_since = if pods == 0 { backlog.since.or(session.map(|it| it.meta.created)) } else { None };
    let demand = QueueDemand {
        queue: queue.to_owned(),
        role: if is_standby {
            Role::Standby
        } else if has_client && session.is_some_and(|it| it.meta.owner.is_some()) {
            Role::Opened
        } else {
            Role::Session
        },
        head,
        worker,
        pods,
        used: state.workload.pods.values().map(Pod::taken).sum(),
        needed: if has_work { wanted } else { 0 },
        wanted,
        idle: !has_work && decision.clock.elapsed(idle_since, IDLE_AFTER),
        since: waiting_since.unwrap_or_default(),
    };
    decision.demands.insert(state.name.clone(), demand);
}

/// The master chooses which running workers go, since it alone knows where tasks run. Those that have not started are
/// deleted here.
pub fn give_back_workers(state: &SessionState, decision: &mut Decision) {
    let most_workers = state.pods_to_keep().and_then(|pods| pods.checked_sub(1));
    if state.snapshot().is_some_and(|snapshot| snapshot.worker_limit != most_workers) {
        state.call(Call::LimitWorkers(most_workers), decision);
    }
    let Some(most_workers) = most_workers else { return };
    let surplus = state.live_pods().saturating_sub(most_workers + 1);
    for pod in state.workers().filter(|pod| pod.is_live() && pod.is_waiting()).take(surplus as usize) {
        decision.delete(pod);
    }
}
