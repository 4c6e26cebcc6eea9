//! Stock clients' DAGs and sessions. Their master runs them by itself, so the rules only record and, if asked, end them.

use jiff::SignedDuration;
use tez_api::{ClientDag, DagPhase, DagStatus, Reason, RecentDag, SessionStatus, Time};
use tez_proto::{Outcome, Run};

use crate::{
    action::{Action, Call},
    dag::{diagnostics, progress},
    decision::Decision,
    objects::session::Session,
    session::{
        retirement::killed_by_client,
        state::SessionState,
        workers::{Stage, WorkerTrouble},
    },
};

/// An ended session stays this long, so that its client can learn how it ended and a person can look.
const KEPT_FOR: SignedDuration = SignedDuration::from_mins(10);

/// Copies clients' runs into status, and acknowledges each result once it shows there.
pub fn follow(
    state: &SessionState,
    session: &Session,
    trouble: Option<&WorkerTrouble>,
    status: &mut SessionStatus,
    decision: &mut Decision,
) {
    let Some(snapshot) = state.snapshot() else { return };
    let last_recorded = match &session.status.client_dags {
        Some(tally) if session.status.application_id == status.application_id => tally.last,
        _ => 0,
    };
    status.client_dag = None;
    for run in &snapshot.runs {
        let Some(dag) = &run.client else { continue };
        if run.outcome() == Outcome::None {
            status.client_dag = Some(running(run, dag));
            if let Some(cause) = reason_to_kill(state, run, session, trouble, decision) {
                state.call(Call::Kill { key: run.key.clone(), cause }, decision);
            }
        } else if dag.number <= last_recorded {
            state.call(Call::Acknowledge(run.key.clone()), decision);
        } else {
            record(run, dag, status, decision.now());
        }
    }
}

/// A client's session never wakes, and is deleted some time after its end. Returns whether this is one that is over.
pub fn retire(session: &Session, status: &mut SessionStatus, decision: &mut Decision) -> bool {
    let Some(client) = session.client() else { return false };
    let ending = match &session.spec {
        _ if client.killed == Some(true) => Some(killed_by_client()),
        Err(fault) => Some(fault.why()),
        Ok(_) => None,
    };
    if ending.is_some() && status.end_time.is_none() {
        status.explain(ending);
        status.end_time = Some(decision.now());
    }
    if decision.clock.elapsed(status.end_time, KEPT_FOR) {
        decision.act(Action::DeleteSession);
    }
    status.end_time.is_some()
}

fn reason_to_kill(
    state: &SessionState,
    run: &Run,
    session: &Session,
    trouble: Option<&WorkerTrouble>,
    decision: &mut Decision,
) -> Option<String> {
    if !run.dag_id.is_empty() && session.cancel.as_ref() == Some(&run.dag_id) {
        return Some("it was cancelled by hand".into());
    }
    let trouble = trouble.filter(|trouble| trouble.stage == Stage::Failed)?;
    let limit = session.spec.as_ref().ok()?.start_timeout()?;
    Some(trouble.starvation(state, Reason::StartTimeout, limit, decision)?.message)
}

fn running(run: &Run, dag: &tez_proto::ClientDag) -> ClientDag {
    let mut shown = DagStatus::default();
    progress::copy(run, &mut shown);
    ClientDag {
        name: progress::short(&dag.name),
        query: query_of(dag),
        dag_id: shown.dag_id,
        progress: shown.progress,
        vertices: shown.vertices,
    }
}

fn query_of(dag: &tez_proto::ClientDag) -> Option<String> {
    Some(progress::short(&dag.query)).filter(|query| !query.is_empty())
}

fn record(run: &Run, dag: &tez_proto::ClientDag, status: &mut SessionStatus, now: Time) {
    let tally = status.client_dags.get_or_insert_default();
    let (phase, count) = match run.outcome() {
        Outcome::Succeeded => (DagPhase::Succeeded, &mut tally.succeeded),
        Outcome::Killed | Outcome::DeadlineExceeded => (DagPhase::Killed, &mut tally.killed),
        _ => (DagPhase::Failed, &mut tally.failed),
    };
    *count = count.saturating_add(1);
    tally.last = dag.number;
    let message = (phase != DagPhase::Succeeded).then(|| diagnostics::failure(run).message);
    status.recent_dags.insert(
        0,
        RecentDag { name: progress::short(&dag.name), phase, finish_time: now, query: query_of(dag), message },
    );
}
