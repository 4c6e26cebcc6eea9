//! What becomes of an attempt whose master is lost.

use tez_api::{DagPhase, Reason, Recoverable, Stop, Submission, Why};

use crate::{
    clock::Clock,
    dag::{admission::reason_to_kill, update::DagUpdate},
    objects::pod::Pod,
    session::{availability::Availability, state::SessionState},
};

/// A DAG that kills its master would otherwise go on for ever.
const MOST_LOSSES: u32 = 3;

/// For an attempt of which nothing runs any more. It waits for a new master if it can be recovered, and otherwise fails.
pub fn lose_master(update: &mut DagUpdate, submission: &Submission, cause: &str) {
    let Some(last) = submission.recovery.clone().filter(|recovery| recovery.losses < MOST_LOSSES) else {
        return update.lose_attempt(Reason::MasterLost, cause, None);
    };
    let next = Recoverable { master: last.master.saturating_add(1), losses: last.losses + 1, waiting: true, ..last };
    update.status.submission = Some(Submission { recovery: Some(next), ..submission.clone() });
    update.wait(DagPhase::Running, Why::new(Reason::Recovering, format!("waiting for a new master, since {cause}")));
}

pub fn give_up(update: &mut DagUpdate, cause: &str) {
    update.lose_attempt(Reason::MasterLost, &format!("its master was lost and recovery failed: {cause}"), None);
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
        return update.lose_attempt(Reason::MasterLost, "its master was lost", Some(&stop));
    }
    let is_next = |master: &Pod| {
        master.application_id == orphan.application_id
            && master.role.launch().is_some_and(|launch| launch.attempt == orphan.master)
    };
    match (state.master().filter(|master| master.is_live()), availability) {
        (_, Availability::StartFailed(why)) => give_up(update, &why.message),
        (Some(master), _) if !is_next(master) => give_up(update, "the session has started afresh"),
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
