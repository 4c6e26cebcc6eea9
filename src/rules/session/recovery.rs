//! What becomes of an attempt whose master is lost.

use tez_api::{DagPhase, Reason, Recoverable, Stop, Submission, Why};
use tez_proto::{Outcome, Run};

use crate::{
    clock::Clock,
    dag::{admission::reason_to_kill, update::DagUpdate},
    objects::pod::Pod,
    session::{availability::Availability, state::SessionState},
};

/// A DAG that kills its master would otherwise go on for ever.
const MOST_LOSSES: u32 = 3;

const UNCHECKED_SINKS: &str = "If it had begun to publish, a sink may be new, absent or unreadable, with its old rows in \
    a hidden folder .tez-* in it or beside it. The next DAG that writes the sink repairs it first";

/// For an attempt of which nothing runs any more. It waits for a new master if that can take it up, and otherwise fails.
pub fn lose_master(update: &mut DagUpdate, submission: &Submission, cause: &str) {
    let Some(last) = submission.recovery.clone().filter(|recovery| recovery.losses < MOST_LOSSES) else {
        return lose_attempt(update, cause, None);
    };
    let (master, losses) = (last.master.saturating_add(1), last.losses + 1);
    let next =
        Recoverable { master, losses, waiting: true, cause: Some(Why::new(Reason::MasterLost, cause).message), ..last };
    update.status.submission = Some(Submission { recovery: Some(next), ..submission.clone() });
    update.wait(DagPhase::Running, Why::new(Reason::Recovering, format!("waiting for a new master, since {cause}")));
}

/// Ends an attempt whose sinks no master has looked at since its own was lost.
pub fn lose_attempt(update: &mut DagUpdate, cause: &str, stop: Option<&Stop>) {
    let cause = if update.may_have_sinks() { format!("{cause}. {UNCHECKED_SINKS}") } else { cause.to_owned() };
    update.lose_attempt(Reason::MasterLost, &cause, stop);
}

pub fn give_up(update: &mut DagUpdate, submission: &Submission, obstacle: &str) {
    lose_attempt(update, &format!("{}, and no new master could take it up: {obstacle}", cause(submission)), None);
}

/// Ends an attempt that a new master could not continue, with what that master has found of its sinks.
pub fn settle(update: &mut DagUpdate, submission: &Submission, run: &Run) {
    let message = format!("{}. {}", cause(submission), run.diagnostics);
    if run.outcome() == Outcome::Failed {
        update.fail_attempt(Why::new(Reason::MasterLost, message));
    } else {
        update.lose_attempt(Reason::MasterLost, &message, None);
    }
}

pub fn cause(submission: &Submission) -> &str {
    submission.recovery.as_ref().and_then(|recovery| recovery.cause.as_deref()).unwrap_or("its master was lost")
}

/// Binds the attempt to its next master. That is a new intent, and is written before the call like the first.
pub fn await_new_master(
    state: &SessionState,
    update: &mut DagUpdate,
    submission: &Submission,
    orphan: &Recoverable,
    availability: &Availability,
    clock: &mut Clock,
) {
    if let Some(why) = reason_to_kill(update, submission, state.live_session().is_some(), clock) {
        let stop = Stop::new(DagPhase::Killed, why, clock.now);
        return lose_attempt(update, cause(submission), Some(&stop));
    }
    let is_next = |master: &Pod| {
        master.application_id == orphan.application_id
            && master.role.launch().is_some_and(|launch| launch.attempt == orphan.master)
    };
    match (state.master().filter(|master| master.is_live()), availability) {
        (_, Availability::StartFailed(why)) => give_up(update, submission, &why.message),
        (Some(master), _) if !is_next(master) => give_up(update, submission, "the session has started afresh"),
        (Some(master), _) if state.snapshot().is_some() => {
            let recovery = Some(Recoverable { waiting: false, ..orphan.clone() });
            update.status.submission =
                Some(Submission { master_uid: master.meta.uid.clone(), recovery, ..submission.clone() });
        }
        (_, Availability::Soon(why) | Availability::Closed(why)) => {
            let message = format!("waiting for a new master: {}", why.message);
            update.wait(DagPhase::Running, Why::new(Reason::Recovering, message));
        }
        (_, Availability::Ready(_)) => {}
    }
}
