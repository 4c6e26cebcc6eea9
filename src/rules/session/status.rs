//! A session's status, and when it gets a master.

use std::cmp::Reverse;

use jiff::SignedDuration;
use tez_api::{Reason, SessionPhase, SessionStatus, TezSessionSpec, Time, Why, fingerprint};
use tez_proto::MasterState;

use crate::{
    action::Action,
    clock::{Clock, back_off},
    dag::progress,
    decision::Decision,
    objects::{pod::Pod, session::Session},
    session::{
        clients,
        conditions::conditions,
        ending::Ending,
        reachability::{lost_link, start_progress, unreachable_node},
        retirement::{reason_to_retire, stopped},
        state::{RECENT_DAGS, SessionState},
        turns::Backlog,
        workers::WorkerTrouble,
    },
};

/// How long the coming and going of DAGs may wait to be written, so that a short one costs one write at most.
const DEFERRAL: SignedDuration = SignedDuration::from_millis(500);
/// DAGs that are too short to show as running reach a session's history no more often than this.
const HISTORY_INTERVAL: SignedDuration = SignedDuration::from_secs(60);
/// A master that has lasted this long ends a run of failures.
const PROVEN: SignedDuration = SignedDuration::from_secs(60);

const MOST_LEFT_OUT: usize = 50;

/// Returns whether the session wants a new master.
pub fn update(
    state: &SessionState,
    ending: Option<&Ending>,
    trouble: Option<&WorkerTrouble>,
    backlog: &Backlog,
    decision: &mut Decision,
) -> bool {
    let Some(session) = state.live_session() else { return false };
    if has_outlived_its_dag(state, session) {
        decision.act(Action::DeleteSession);
        return false;
    }
    let master = state.master().filter(|master| master.belongs_to(&session.meta));
    let mut status = carried_over(state, session, master);
    if master.is_some() {
        clients::follow(state, session, trouble, &mut status, decision);
    }
    status.recent_dags.sort_by_key(|dag| Reverse(dag.finish_time));
    status.recent_dags.truncate(RECENT_DAGS);

    let mut wants_master = false;
    match (ending, master) {
        (Some(ending), _) => record_ending(state, ending, backlog, &mut status, decision.now()),
        (None, Some(master)) => mirror_master(state, master, session, trouble, &mut status, &mut decision.clock),
        (None, None) => wants_master = sleep_or_wake(state, session, backlog, &mut status, decision),
    }

    let obstacle = match &session.spec {
        Err(fault) => Some(fault.why()),
        Ok(_) => unreachable_node(state, &mut decision.clock),
    };
    status.conditions = conditions(session, &status, master, obstacle.clone(), decision.now());
    // The reason for a master's end decides whether the session wakes, so it stays until its pods have gone.
    if obstacle.is_some() && (status.end_time.is_none() || status.phase == Some(SessionPhase::Shutdown)) {
        status.explain(obstacle);
    }
    write_or_defer(state, &session.status, status, decision);
    wants_master
}

/// A DAG's own session ends with it, and is made anew if the DAG describes another before it starts.
fn has_outlived_its_dag(state: &SessionState, session: &Session) -> bool {
    let (Some(owner), None) = (&session.meta.owner, session.client()) else { return false };
    let Some(dag) = state.workload.own_dags().find(|dag| dag.meta.uid == *owner) else { return true };
    let described = dag.valid_spec().and_then(|spec| spec.session.as_ref());
    let differs = session.written.as_deref().is_ok_and(|spec| described.map(fingerprint) != Some(fingerprint(spec)));
    dag.status.submission.is_none() && (dag.status.is_finished() || dag.meta.deleted.is_some() || differs)
}

/// The stored status, with the news that does not depend on what the master is doing.
fn carried_over(state: &SessionState, session: &Session, master: Option<&Pod>) -> SessionStatus {
    let mut status = SessionStatus { observed_generation: session.meta.generation, ..session.status.clone() };
    status.recent_dags.extend(state.recent.iter().cloned());
    let is_edited = session.status.observed_generation != session.meta.generation;
    let has_served = state.snapshot().is_some()
        && state.master().is_some_and(|pod| state.recent.iter().any(|dag| pod.meta.created < dag.finish_time));
    if is_edited || has_served {
        status.failures = None;
    }
    if let Some(master) = master
        && status.application_id.as_ref() != Some(&master.application_id)
    {
        begin_application(&mut status, Some(master.application_id.clone()));
    }
    let in_force = master.and_then(|pod| Some(&pod.role.launch()?.spec)).or(session.spec.as_ref().ok());
    status.queue = in_force.and_then(|spec| spec.queue.clone());
    status.idle_timeout = in_force.map(|spec| spec.idle_span());
    status.dag_deadline = in_force.and_then(|spec| spec.dag_deadline.clone());
    status
}

fn begin_application(status: &mut SessionStatus, id: Option<String>) {
    status.phase = Some(SessionPhase::Initializing);
    status.application_id = id;
    status.failed_attempt = None;
    status.end_time = None;
    status.client_dags = None;
}

fn record_ending(state: &SessionState, ending: &Ending, backlog: &Backlog, status: &mut SessionStatus, now: Time) {
    status.workers = 0;
    status.idle_since = None;
    status.client_dag = None;
    status.current_dag = state.running_dag().map(|dag| dag.meta.name.clone());
    let (why, failures) = match ending {
        Ending::Recorded => return,
        Ending::Orderly(why) => (why, None),
        Ending::NeverStarted(why) | Ending::Lost(why) => (why, Some(status.failures.unwrap_or(0).saturating_add(1))),
    };
    status.explain(Some(why.clone()));
    status.end_time = Some(now);
    status.failures = failures;
    // If an attempt waits for a new master, that one pays and no other.
    if matches!(ending, Ending::NeverStarted(_)) && state.running_dag().is_none() {
        status.failed_attempt.clone_from(&backlog.next_attempt);
    }
}

fn mirror_master(
    state: &SessionState,
    master: &Pod,
    session: &Session,
    trouble: Option<&WorkerTrouble>,
    status: &mut SessionStatus,
    clock: &mut Clock,
) {
    let Some(snapshot) = state.started_snapshot() else {
        if status.phase == Some(SessionPhase::Initializing) {
            status.explain(Some(start_progress(state, master)));
        } else if let Some(why) = lost_link(state, master, clock) {
            status.explain(Some(why));
        }
        return;
    };
    let is_running = snapshot.state() == MasterState::Running;
    status.phase = Some(if is_running { SessionPhase::Running } else { SessionPhase::Ready });
    status.current_dag = match (&status.client_dag, state.running_dag()) {
        (Some(dag), _) => Some(dag.name.clone()),
        (None, Some(dag)) if is_running => Some(dag.meta.name.clone()),
        _ => None,
    };
    status.left_out = snapshot.left_out.iter().take(MOST_LEFT_OUT).map(|note| progress::short(note)).collect();
    status.workers = u32::try_from(snapshot.workers.len()).unwrap_or(u32::MAX);
    status.idle_since = snapshot.idle_since_millis.map(Time::from_millis);
    if status.failures.is_some() && clock.elapsed(master.meta.created, PROVEN) {
        status.failures = None;
    }
    if let Some(reason) = reason_to_retire(state, master, session) {
        let message = format!("{}; the master stops after its current DAG", stopped(&reason).message);
        status.explain(Some(Why::new(reason, message)));
    } else {
        status.explain(trouble.map(|trouble| trouble.why.clone()).filter(|why| why.reason != Reason::Starting));
    }
}

/// For a session with no pods. Returns whether it wants a master.
fn sleep_or_wake(
    state: &SessionState,
    session: &Session,
    backlog: &Backlog,
    status: &mut SessionStatus,
    decision: &mut Decision,
) -> bool {
    status.phase = Some(SessionPhase::Shutdown);
    status.workers = 0;
    status.idle_since = None;
    status.current_dag = None;
    if clients::retire(session, status, decision) {
        return false;
    }
    let Ok(spec) = &session.spec else { return false };
    let orphan = state.orphan();
    if orphan.is_none() && (spec.is_template() || spec.is_suspended()) {
        status.explain(Some(stopped(if spec.is_template() { &Reason::Template } else { &Reason::Suspended })));
        return false;
    }
    // The last master's attempt must be settled before there is another master.
    if orphan.is_none() && state.running_dag().is_some() {
        return false;
    }
    let has_work = backlog.is_waiting || orphan.is_some();
    if status.end_time.is_some() && !is_time_to_wake(spec, status, has_work, &mut decision.clock) {
        return false;
    }
    let has_room = state.room(spec) > 0;
    // A session that would only like to be warm stays asleep while its queue is full.
    if has_room || has_work || status.end_time.is_none() {
        begin_application(status, None);
        let creating = Why::new(Reason::Starting, "creating the master pod");
        status.explain(state.workload.hindrance_to_pods(&state.name).or(Some(creating)));
    }
    if has_room {
        let continues = match orphan {
            Some(orphan) => Some((orphan.application_id.clone(), orphan.master)),
            None => session.client().map(|client| (client.application_id.clone(), 1)),
        };
        state.workload.create(Action::CreateMaster { spec: spec.clone(), continues }, decision);
    }
    true
}

/// For a session whose last master has ended.
fn is_time_to_wake(spec: &TezSessionSpec, status: &SessionStatus, has_work: bool, clock: &mut Clock) -> bool {
    // After these, the session has yet to show that its spec works.
    let is_owed_a_start = matches!(
        status.reason,
        Some(
            Reason::SpecChanged
                | Reason::Suspended
                | Reason::Template
                | Reason::InvalidSpec
                | Reason::QueueRefused
                | Reason::StartFailed
                | Reason::StartTimeout
        )
    );
    if !has_work && !is_owed_a_start && spec.idle_timeout().is_some() {
        return false;
    }
    let mut failures = status.failures.unwrap_or(0);
    // One lost master is replaced at once.
    if status.reason == Some(Reason::MasterLost) {
        failures = failures.saturating_sub(1);
    }
    failures == 0 || clock.elapsed(status.end_time, back_off(failures))
}

/// News that is only about DAGs coming and going may wait, so that short DAGs do not each cost the session two writes.
fn write_or_defer(state: &SessionState, old: &SessionStatus, new: SessionStatus, decision: &mut Decision) {
    if new == *old {
        return;
    }
    // A master that is stopping waits for its clients' results to be written.
    let master_goes_on = state.master_state().is_some_and(|it| it != MasterState::Shutdown);
    if master_goes_on && without_dags(&new) == without_dags(old) {
        if let Some(last_entry) = old.recent_dags.first()
            && without_history(&new) == without_history(old)
            && !decision.clock.elapsed(last_entry.finish_time, HISTORY_INTERVAL)
        {
            return;
        }
        if !decision.clock.elapsed(state.deferred_since.unwrap_or(decision.now()), DEFERRAL) {
            decision.defers_status = true;
            return;
        }
    }
    decision.act(Action::WriteSession(Box::new(new)));
}

fn without_dags(status: &SessionStatus) -> SessionStatus {
    SessionStatus {
        phase: status.phase.map(|phase| if phase == SessionPhase::Running { SessionPhase::Ready } else { phase }),
        current_dag: None,
        client_dag: None,
        client_dags: None,
        ..without_history(status)
    }
}

fn without_history(status: &SessionStatus) -> SessionStatus {
    SessionStatus { recent_dags: Vec::new(), idle_since: None, ..status.clone() }
}
