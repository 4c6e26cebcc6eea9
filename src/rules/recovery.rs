//! What becomes of an attempt whose master is lost.

use super::{Pod, Rules, Why, dag::Life, session::Availability};
use crate::api::{DagPhase, Recoverable, Stop, Submission};

/// A DAG that kills its master would otherwise go on for ever.
const MOST_LOSSES: u32 = 3;

pub fn offered_by(master: &Pod) -> Option<Recoverable> {
    let launch = master.launch.as_ref().filter(|launch| launch.spec.recovery.is_some())?;
    Some(Recoverable {
        application_id: master.application_id.clone(),
        master: launch.attempt,
        losses: 0,
        waiting: false,
    })
}

/// Whether an earlier master may have run some of it.
pub fn has_begun(submission: &Submission) -> bool {
    submission.recovery.as_ref().is_some_and(|recovery| recovery.losses > 0)
}

/// Nothing of the attempt runs any more.
pub fn lose_master(life: &mut Life, submission: &Submission, cause: &str) {
    let Some(last) = submission.recovery.clone().filter(|recovery| recovery.losses < MOST_LOSSES) else {
        return life
            .fail_attempt(Why::new("MasterLost", format!("the outcome of this attempt is unknown, since {cause}")));
    };
    let next = Recoverable { master: last.master.saturating_add(1), losses: last.losses + 1, waiting: true, ..last };
    life.status.submission = Some(Submission { recovery: Some(next), ..submission.clone() });
    life.wait(DagPhase::Running, Why::new("Recovering", format!("waiting for a new master, since {cause}")));
}

pub fn give_up(life: &mut Life, cause: &str) {
    let message =
        format!("the outcome of this attempt is unknown, since its master was lost and recovery failed: {cause}");
    life.fail_attempt(Why::new("MasterLost", message));
}

impl Rules<'_> {
    /// Binds the attempt to its next master. That is a new intent, and is written before the call like the first.
    pub(super) fn await_new_master(
        &mut self,
        life: &mut Life,
        submission: &Submission,
        orphan: &Recoverable,
        availability: &Availability,
    ) {
        if let Some((phase, why)) = self.reason_to_stop(life, submission, None, None) {
            let stop = Stop { phase, reason: why.reason, message: why.message, since: self.now };
            return life.lose_stopped_attempt(&stop, "MasterLost", "its master was lost");
        }
        let is_next = |master: &&Pod| {
            master.application_id == orphan.application_id
                && master.launch.as_ref().is_some_and(|launch| launch.attempt == orphan.master)
        };
        match (self.world.master().filter(|master| master.is_live()), availability) {
            (_, Availability::StartFailed(why)) => give_up(life, &why.message),
            (Some(master), _) if !is_next(&master) => give_up(life, "the session has started afresh"),
            (Some(master), _) if self.world.snapshot().is_some() => {
                let recovery = Some(Recoverable { waiting: false, ..orphan.clone() });
                life.status.submission =
                    Some(Submission { master_uid: master.meta.uid.clone(), recovery, ..submission.clone() });
            }
            (_, Availability::Soon(why) | Availability::Closed(why)) => {
                life.wait(
                    DagPhase::Running,
                    Why::new("Recovering", format!("waiting for a new master: {}", why.message)),
                );
            }
            _ => {}
        }
    }
}
