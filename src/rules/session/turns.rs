//! Whose turn it is on a session.

use jiff::SignedDuration;
use tez_api::{DagPhase, Reason, Time, Why};

use crate::{
    action::Action,
    dag::{
        admission::wants_a_turn,
        update::DagUpdate,
        write::{Standing, write},
    },
    decision::Decision,
    session::{attempt, availability::Availability, recovery, state::SessionState, workers::WorkerTrouble},
};

/// A session has only one wait queue.
const WAIT_QUEUE: &str = "session";
/// Behind a DAG that is done sooner, the next one is not told its name, which would cost a write.
const WORTH_NAMING: SignedDuration = SignedDuration::from_secs(2);

/// What the waiting DAGs mean for their session.
#[derive(Default)]
pub struct Backlog {
    /// Whether one could start, given a master.
    pub is_waiting: bool,
    /// Since when the first of those has waited.
    pub since: Option<Time>,
    /// The name of that one's next attempt.
    pub next_attempt: Option<String>,
    /// Whether that one is being handed to the master.
    pub is_starting: bool,
}

pub fn step_dags(
    state: &SessionState,
    availability: &Availability,
    trouble: Option<&WorkerTrouble>,
    decision: &mut Decision,
) -> Backlog {
    let mut waiting = Vec::new();
    for dag in state.workload.own_dags() {
        let mut update = DagUpdate::new(dag, decision.now());
        if let Some(submission) = &dag.status.submission {
            if submission.unconfirmed.is_some() {
                update.confirm(submission);
            } else if let Some(orphan) = state.orphan() {
                recovery::await_new_master(state, &mut update, submission, orphan, availability, &mut decision.clock);
            } else {
                attempt::follow(state, &mut update, submission, trouble, decision);
            }
        } else if wants_a_turn(&mut update, state.workload.deadline_of(dag, state.session.as_ref()))
            && !chooses_again(&mut update, availability)
        {
            waiting.push(update);
            continue;
        }
        write(update, Standing::Aside, decision);
    }

    let mut backlog = Backlog { is_waiting: !waiting.is_empty(), ..Default::default() };
    if let Some(mut first) = state.workload.take_first(WAIT_QUEUE, &mut waiting) {
        backlog.since = first.status.queue_time;
        backlog.next_attempt = Some(first.next_attempt());
        let standing = offer_turn(state, &mut first, availability, decision);
        backlog.is_starting = standing == Standing::Starting;
        write(first, standing, decision);
    }
    for mut update in waiting {
        match availability {
            Availability::Closed(why) => update.wait(DagPhase::Pending, why.clone()),
            // Only the first names what it waits for, or every change would rewrite all that wait.
            _ => update.wait(DagPhase::Queued, behind(state, "earlier DAGs")),
        }
        write(update, Standing::Behind(WAIT_QUEUE), decision);
    }
    backlog
}

fn offer_turn(
    state: &SessionState,
    update: &mut DagUpdate,
    availability: &Availability,
    decision: &mut Decision,
) -> Standing<'static> {
    let brings_session = update.dag.valid_spec().is_some_and(|spec| spec.session.is_some());
    match (availability, state.running_dag()) {
        _ if brings_session && state.live_session().is_none() => create_session(state, update, decision),
        (Availability::Closed(why), _) => update.wait(DagPhase::Pending, why.clone()),
        (_, Some(running)) => {
            let is_long = update.clock.elapsed(running.status.start_time, WORTH_NAMING);
            let ahead = if is_long { format!("DAG {}", running.meta.name) } else { "earlier DAGs".into() };
            update.wait(DagPhase::Queued, behind(state, &ahead));
        }
        (_, None) if let Some(why) = start_failure_to_pay_for(state, update) => {
            update.count_attempt();
            update.fail_attempt(why);
        }
        (Availability::Soon(why) | Availability::StartFailed(why), None) => update.wait(DagPhase::Queued, why.clone()),
        (Availability::Ready(master), None) => match update.compile(master.role.launch()) {
            Err(faults) => update.refuse(Why::new(Reason::InvalidSpec, faults)),
            Ok(_) => {
                update.begin_attempt(master, state.workload.deadline_of(update.dag, state.session.as_ref()));
                return Standing::Starting;
            }
        },
    }
    Standing::First
}

fn create_session(state: &SessionState, update: &mut DagUpdate, decision: &mut Decision) {
    let creating = Why::new(Reason::Starting, format!("creating session {}", state.name));
    update.wait(DagPhase::Pending, state.workload.why_refused().unwrap_or(creating));
    // One that is being deleted still has the name.
    if state.session.is_none() {
        state.workload.create(Action::CreateSession { dag: update.dag.meta.name.clone() }, decision);
    }
}

/// The session's status names the one attempt that pays for a master that did not start, so no second one can.
fn start_failure_to_pay_for(state: &SessionState, update: &DagUpdate) -> Option<Why> {
    let status = &state.session.as_ref()?.status;
    if *status.failed_attempt.as_ref()? == update.next_attempt() { status.why() } else { None }
}

fn behind(state: &SessionState, what: &str) -> Why {
    Why::new(Reason::SessionBusy, format!("waiting for {what} on session {}", state.name))
}

/// A DAG that chose this session by its labels goes back to the dispatcher once that choice may no longer be right.
fn chooses_again(update: &mut DagUpdate, availability: &Availability) -> bool {
    let has_selector = update.dag.valid_spec().is_some_and(|spec| spec.session_selector.is_some());
    let leaves = has_selector && (update.status.session.is_none() || matches!(availability, Availability::Closed(_)));
    if leaves {
        update.status.session = None;
        update.wait(DagPhase::Pending, Why::new(Reason::Starting, "choosing a session"));
    }
    leaves
}
