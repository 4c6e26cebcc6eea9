//! When a master is over, and with it all of the session's pods.

use jiff::SignedDuration;
use tez_api::{Reason, SessionPhase, Submission, Why};
use tez_proto::Outcome;

use crate::{
    clock::Clock,
    decision::Decision,
    objects::{
        pod::{Exit, Pod},
        session::Session,
    },
    session::{
        reachability::{outage, start_progress},
        retirement::{killed_by_client, reason_to_retire, stopped},
        state::SessionState,
    },
};

/// How long a DAG gets to end by itself before its pods are deleted.
const GRACE: SignedDuration = SignedDuration::from_secs(15);
/// How long a master with no DAG may stay out of reach.
const PATIENCE: SignedDuration = SignedDuration::from_secs(60);
/// A link that was only just opened, as after an operator restart, proves nothing yet.
const TIME_TO_CONNECT: SignedDuration = SignedDuration::from_secs(5);

pub enum Ending {
    Orderly(Why),
    NeverStarted(Why),
    Lost(Why),
    /// The session's status has the reason, or the session has gone. Only now may the pods be deleted.
    Recorded,
}

/// Returns `None` while a master lives or starts, and when there are no pods and nothing to record.
pub fn of_master(state: &SessionState, decision: &mut Decision) -> Option<Ending> {
    let master = state.master();
    let leftovers = (!state.workload.pods.is_empty()).then_some(Ending::Recorded);
    let Some(session) = state.live_session() else { return leftovers };
    if master.is_some_and(|master| !master.belongs_to(&session.meta)) {
        return leftovers;
    }
    let status = &session.status;
    let is_in_status = master.is_none_or(|master| status.application_id.as_ref() == Some(&master.application_id));
    if is_in_status && (status.end_time.is_some() || status.application_id.is_none()) {
        return leftovers;
    }
    let is_starting = !is_in_status || status.phase == Some(SessionPhase::Initializing);
    let ending = match master {
        None => lost("the master pod was deleted"),
        Some(master) if !master.is_live() => of_ended_pod(master, is_starting),
        Some(master) => of_live_pod(state, master, session, is_starting, &mut decision.clock)?,
    };
    decision.needs_fresh_pods |= !matches!(ending, Ending::Orderly(_));
    Some(ending)
}

fn lost(message: impl Into<String>) -> Ending {
    Ending::Lost(Why::new(Reason::MasterLost, message))
}

fn of_ended_pod(master: &Pod, is_starting: bool) -> Ending {
    let cause = match master.exit() {
        _ if master.meta.deleted.is_some() => return lost("the master pod was deleted or evicted"),
        Some(Exit::Stopped(reason)) => return Ending::Orderly(stopped(reason)),
        Some(Exit::Failed { cause }) => cause,
        Some(Exit::Reported(_)) | None => "it gave no reason",
    };
    if is_starting {
        Ending::NeverStarted(Why::new(Reason::StartFailed, format!("the master did not start: {cause}")))
    } else {
        lost(format!("the master ended: {cause}"))
    }
}

/// A master that still runs is given up only if it does not do as it is told, does not start or does not answer.
fn of_live_pod(
    state: &SessionState,
    master: &Pod,
    session: &Session,
    is_starting: bool,
    clock: &mut Clock,
) -> Option<Ending> {
    if session.client().is_some_and(|client| client.killed == Some(true)) {
        return Some(Ending::Orderly(killed_by_client()));
    }
    let submission = state.running_dag().and_then(|dag| dag.status.submission.as_ref());
    if let Some(submission) = submission
        && submission.master_uid == master.meta.uid
    {
        return by_force(state, submission, clock);
    }
    if state.started_snapshot().is_some() {
        return None;
    }
    if !is_starting {
        let outage = outage(state, master)?;
        let message = format!("the master has not answered for {PATIENCE:#}: {}", outage.cause);
        return clock.elapsed(outage.since, PATIENCE).then(|| lost(message));
    }
    if submission.is_none()
        && let Some(reason) = reason_to_retire(state, master, session)
    {
        return Some(Ending::Orderly(stopped(&reason)));
    }
    let limit = session.spec.as_ref().ok()?.start_timeout()?;
    let has_timed_out = clock.elapsed(master.scheduled, limit)
        && outage(state, master).is_none_or(|outage| clock.elapsed(outage.since, TIME_TO_CONNECT));
    let message = format!("the master did not start within {limit:#}: {}", start_progress(state, master).message);
    has_timed_out.then(|| Ending::NeverStarted(Why::new(Reason::StartTimeout, message)))
}

fn by_force(state: &SessionState, submission: &Submission, clock: &mut Clock) -> Option<Ending> {
    let is_overdue = clock.elapsed(submission.stop.as_ref()?.since, GRACE);
    let has_result =
        state.run(&submission.master_uid, &submission.key).is_some_and(|run| run.outcome() != Outcome::None);
    let why = Why::new(Reason::StoppedByForce, format!("a DAG had not ended {GRACE:#} after it was told to"));
    (is_overdue && !has_result).then_some(Ending::Orderly(why))
}
