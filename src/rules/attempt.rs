//! One attempt, from its written intent to its result.

use super::{
    Call, Exit, Pod, PodState, Rules, Why,
    dag::{Life, cancellation, deadline_exceeded},
    diagnostics, progress, recovery,
    workers::{Stage, WorkerTrouble},
};
use crate::{
    api::{DagPhase, Span, Stop, Submission},
    proto::{MasterState, Outcome, Run},
};

impl Rules<'_> {
    pub(super) fn follow_attempt(&mut self, life: &mut Life, submission: &Submission, trouble: Option<&WorkerTrouble>) {
        let world = self.world;
        let run = world.run(&submission.master_uid, &submission.key);
        run.iter().for_each(|run| progress::copy(run, &mut life.status));
        if let Some(run) = run.filter(|run| run.outcome() != Outcome::None) {
            return settle(life, run, submission);
        }
        let master = world.master().filter(|master| master.meta.uid == submission.master_uid);
        let stop = submission.stop.clone().or_else(|| {
            let (phase, Why { reason, message }) = self.reason_to_stop(life, submission, master, trouble)?;
            Some(Stop { phase, reason, message, since: self.now })
        });
        let exit = master.and_then(|master| match &master.state {
            PodState::Ended { exit, .. } => Some(exit),
            _ => None,
        });
        if (master.is_none() || exit.is_some())
            && world.workers().all(|pod| matches!(pod.state, PodState::Ended { .. }))
        {
            return self.settle_without_result(life, submission, run, exit, stop.as_ref());
        }
        match (master.filter(|master| master.is_live()), &submission.stop) {
            (Some(_), Some(stop)) => self.call(Call::Kill { key: submission.key.clone(), cause: stop.message.clone() }),
            (Some(master), None) if run.is_none() && stop.is_none() => self.submit(life, submission, master),
            _ => {}
        }
        let why = self.unreachable().or_else(|| match &stop {
            Some(stop) => Some(Why::new("Stopping", format!("waiting for its tasks to end, since {}", stop.message))),
            None => self.hindrance(master, run, trouble),
        });
        life.enter(DagPhase::Running, why);
        life.status.submission = Some(Submission { stop, ..submission.clone() });
    }

    fn submit(&mut self, life: &Life, submission: &Submission, master: &Pod) {
        if self.world.snapshot().is_none_or(|snapshot| snapshot.state() != MasterState::Ready) {
            return;
        }
        let key = submission.key.clone();
        // After an edit, the work that the intent was written for is no longer to be had.
        match life
            .compile(master.launch.as_ref())
            .ok()
            .filter(|_| life.status.work_hash.as_ref() == Some(&life.dag.work))
        {
            Some(mut request) => {
                (request.key, request.resume) = (key, recovery::has_begun(submission));
                request.deadline_millis =
                    submission.deadline.map(|end| end.0.as_millisecond() - self.now.0.as_millisecond());
                self.call(Call::Submit(Box::new(request)));
            }
            None => self.call(Call::Withdraw(key)),
        }
    }

    pub(super) fn reason_to_stop(
        &mut self,
        life: &Life,
        submission: &Submission,
        master: Option<&Pod>,
        trouble: Option<&WorkerTrouble>,
    ) -> Option<(DagPhase, Why)> {
        let world = self.world;
        let spec = life.dag.spec.as_ref().ok();
        let owns_master = |uid: &String| master.is_none_or(|master| master.meta.owner.as_ref() == Some(uid));
        let session = world.live_session().filter(|session| owns_master(&session.meta.uid));
        if let Some(why) = self.reason_to_kill_dag(life, submission, session.is_some()) {
            return Some((DagPhase::Killed, why));
        }
        let trouble = trouble?;
        let (reason, limit) = match trouble.stage {
            Stage::Unscheduled => ("PendingTimeout", spec?.pending_timeout.as_ref().and_then(Span::length)?),
            Stage::Starting => return None,
            Stage::Failed => ("StartTimeout", session?.spec.as_ref().ok()?.start_timeout()?),
        };
        Some((DagPhase::Failed, self.starvation(trouble, reason, limit)?))
    }

    pub(super) fn reason_to_kill_dag(
        &mut self,
        life: &Life,
        submission: &Submission,
        has_session: bool,
    ) -> Option<Why> {
        if life.dag.meta.deleted.is_some() {
            Some(Why::new("Deleted", "the DAG was deleted"))
        } else if let Some(why) = cancellation(life) {
            Some(why)
        } else if !has_session {
            let name = life.status.session.as_deref().unwrap_or_default();
            Some(Why::new("SessionDeleted", format!("the session {name} was deleted")))
        } else {
            submission.deadline.filter(|deadline| self.reached(*deadline)).map(|_| deadline_exceeded())
        }
    }

    fn hindrance(&mut self, master: Option<&Pod>, run: Option<&Run>, trouble: Option<&WorkerTrouble>) -> Option<Why> {
        let Some(master) = master.filter(|master| master.is_live()) else {
            return Some(Why::new("MasterLost", "the master has ended; waiting for the session's pods to go"));
        };
        if self.link_is_lost() {
            return Some(self.silence_of(master));
        }
        if run.is_none() && self.world.snapshot().is_some_and(|snapshot| snapshot.state() == MasterState::Running) {
            return Some(Why::new("SessionBusy", "waiting for a stock client's DAG, which came just before"));
        }
        let starved = self.world.snapshot().is_some_and(|snapshot| snapshot.starved_since_millis.is_some());
        let of_workers = trouble.map(|trouble| &trouble.why).filter(|why| starved || why.reason != "Starting");
        let of_workers = of_workers.map(|why| Why::new(&why.reason, format!("waiting for a worker: {}", why.message)));
        of_workers.or_else(|| recovered(run?))
    }

    /// Nothing of the attempt runs any more, and its master has left no result.
    fn settle_without_result(
        &mut self,
        life: &mut Life,
        submission: &Submission,
        run: Option<&Run>,
        exit: Option<&Exit>,
        stop: Option<&Stop>,
    ) {
        self.decision.needs_fresh_pods = true;
        let never_began = matches!(exit, Some(Exit::InOrder { .. })) && !recovery::has_begun(submission);
        let cause = match (exit, stop) {
            (_, Some(stop)) if never_began || run.is_some_and(|run| run.cannot_succeed) => return end_as(life, stop),
            (_, Some(stop)) => return life.lose_stopped_attempt(stop, "MasterLost", "its master ended without a word"),
            (_, None) if never_began => return requeue(life),
            (Some(Exit::InOrder { reason }), None) => format!("the master stopped ({reason})"),
            (Some(Exit::Failed { cause }), None)
                if self.world.master().is_some_and(|pod| pod.meta.deleted.is_none()) =>
            {
                format!("the master ended ({cause})")
            }
            (_, None) => "the master pod was deleted or evicted".to_owned(),
        };
        recovery::lose_master(life, submission, &cause);
    }
}

fn settle(life: &mut Life, run: &Run, submission: &Submission) {
    match (run.outcome(), &submission.stop) {
        // Its output is committed, whatever was asked for meanwhile.
        (Outcome::Succeeded, _) => {
            life.finish(DagPhase::Succeeded, recovered(run).map(|why| Why { reason: "Recovered".into(), ..why }))
        }
        // This master has not seen the DAG, which the one before it may have brought to its end.
        (_, Some(stop)) if recovery::has_begun(submission) && run.dag_id.is_empty() => {
            life.lose_stopped_attempt(stop, "MasterLost", "its master was lost")
        }
        (_, Some(stop)) => end_as(life, stop),
        (Outcome::DeadlineExceeded, None) => life.finish(DagPhase::Killed, Some(deadline_exceeded())),
        (Outcome::Killed, None) => {
            life.finish(DagPhase::Killed, Some(Why::new("Killed", diagnostics::summary(&run.diagnostics))))
        }
        (Outcome::Refused | Outcome::NeedsNewMaster | Outcome::Withdrawn, None) if recovery::has_begun(submission) => {
            recovery::give_up(life, if run.diagnostics.is_empty() { "its work was edited" } else { &run.diagnostics });
        }
        (Outcome::Refused, None) => {
            life.uncount_attempt();
            life.refuse(Why::new(diagnostics::reason(run), &run.diagnostics));
        }
        (Outcome::NeedsNewMaster | Outcome::Withdrawn, None) => requeue(life),
        (Outcome::Failed | Outcome::Error | Outcome::None, None) => life.fail_attempt(diagnostics::failure(run)),
    }
}

fn recovered(run: &Run) -> Option<Why> {
    (!run.trouble.is_empty()).then(|| Why::new("Recovering", diagnostics::summary(&run.trouble)))
}

pub(super) fn end_as(life: &mut Life, stop: &Stop) {
    let why = Why::new(&stop.reason, &stop.message);
    if stop.phase == DagPhase::Failed { life.fail_attempt(why) } else { life.finish(stop.phase, Some(why)) }
}

fn requeue(life: &mut Life) {
    life.requeue(Why::new("SessionRestarting", "nothing of it has run; it waits for the next master"));
}
