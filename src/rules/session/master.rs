//! What is done to a master apart from its current attempt: acknowledging, labelling, stopping and deleting.

use jiff::SignedDuration;
use tez_api::{Reason, Time};
use tez_compile::pods::PodRole;
use tez_proto::{MasterState, Outcome};

use crate::{
    action::{Action, Call},
    decision::Decision,
    session::{ending::Ending, retirement::reason_to_retire, state::SessionState, turns::Backlog},
};

/// This keeps back-to-back DAGs from costing two pod writes each.
const BUSY_LABEL_LINGERS: SignedDuration = SignedDuration::from_secs(30);
const TIME_TO_CLAIM: SignedDuration = SignedDuration::from_mins(1);

pub fn tend(state: &SessionState, ending: Option<&Ending>, backlog: &Backlog, decision: &mut Decision) {
    answer_ownerless_runs(state, decision);
    match ending {
        Some(Ending::Recorded) => delete_pods(state, decision),
        Some(_) => {}
        None => tend_live_master(state, backlog, decision),
    }
}

/// A run has no DAG once its result is in status, or once the DAG has been removed by force.
fn answer_ownerless_runs(state: &SessionState, decision: &mut Decision) {
    let Some(snapshot) = state.snapshot() else { return };
    for run in snapshot.runs.iter().filter(|run| run.client.is_none()) {
        let mut submissions = state.workload.own_dags().filter_map(|dag| dag.status.submission.as_ref());
        if submissions.any(|submission| submission.key == run.key) {
            continue;
        }
        let call = match run.outcome() {
            Outcome::None => Call::Kill { key: run.key.clone(), cause: "its TezDag has gone".into() },
            _ => Call::Acknowledge(run.key.clone()),
        };
        state.call(call, decision);
    }
}

fn delete_pods(state: &SessionState, decision: &mut Decision) {
    // An ended master's pod is the evidence by which its DAG is settled.
    let needs_evidence = state.running_dag().is_some() && state.orphan().is_none();
    for pod in state.workload.pods.values() {
        if !needs_evidence || pod.role == PodRole::Worker || pod.is_live() {
            decision.delete(pod);
        }
    }
}

fn tend_live_master(state: &SessionState, backlog: &Backlog, decision: &mut Decision) {
    let (Some(master), Some(session), Some(snapshot)) = (state.master(), state.live_session(), state.snapshot()) else {
        return;
    };
    if state.running_dag().is_some() || backlog.is_starting || snapshot.state() == MasterState::Running {
        if !master.has_busy_label {
            // It comes first, so that a drain does not take the master while the DAG is handed over.
            decision.actions.insert(0, Action::SetBusyLabel(true));
        }
        return;
    }
    if snapshot.state() == MasterState::Ready
        && let Some(reason) = reason_to_retire(state, master, session)
    {
        state.call(Call::StopIfIdle(reason), decision);
    }
    // The gateway that has claimed it went before it told the master, and the client has not asked again.
    if snapshot.standby && decision.clock.elapsed(session.client().and_then(|client| client.claim_time), TIME_TO_CLAIM)
    {
        state.call(Call::StopIfIdle(Reason::ClientLost), decision);
    }
    let idle_since = snapshot.idle_since_millis.map(Time::from_millis);
    if master.has_busy_label && decision.clock.elapsed(idle_since, BUSY_LABEL_LINGERS) {
        decision.act(Action::SetBusyLabel(false));
    }
}
