//! One attempt on a master, from its written intent to its result.

use tez_api::{DagPhase, Reason, Span, Stop, Submission, Why};
use tez_proto::{MasterState, Outcome, Run};

use crate::{
    action::Call,
    clock::Clock,
    dag::{
        admission::{deadline_exceeded, reason_to_kill},
        diagnostics, progress,
        update::DagUpdate,
    },
    decision::Decision,
    objects::pod::{Exit, Pod},
    session::{
        reachability::{lost_link, unreachable_node},
        recovery,
        state::SessionState,
        workers::{Stage, WorkerTrouble},
    },
};

struct Attempt<'a> {
    state: &'a SessionState,
    submission: &'a Submission,
    /// The pod that the intent names, if it is still there.
    master: Option<&'a Pod>,
    /// What that master has said about the attempt, if it has heard of it.
    run: Option<&'a Run>,
    trouble: Option<&'a WorkerTrouble>,
}

pub fn follow(
    state: &SessionState,
    update: &mut DagUpdate,
    submission: &Submission,
    trouble: Option<&WorkerTrouble>,
    decision: &mut Decision,
) {
    let master = state.master().filter(|master| master.meta.uid == submission.master_uid);
    let run = state.run(&submission.master_uid, &submission.key);
    let attempt = Attempt { state, submission, master, run, trouble };
    if let Some(run) = run {
        progress::copy(run, &mut update.status);
        if run.outcome() != Outcome::None {
            return settle(update, run, submission);
        }
    }
    let stop = submission.stop.clone().or_else(|| attempt.new_stop(update, decision));
    if master.is_none_or(Pod::has_ended) && state.workers().all(Pod::has_ended) {
        decision.needs_fresh_pods = true;
        return attempt.settle_without_result(update, stop.as_ref());
    }
    if master.is_some_and(Pod::is_live) {
        // The master is told to stop only once status says why.
        if let Some(stop) = &submission.stop {
            state.call(Call::Kill { key: submission.key.clone(), cause: stop.message.clone() }, decision);
        } else if run.is_none() && stop.is_none() && state.master_state() == Some(MasterState::Ready) {
            state.call(attempt.submit(update), decision);
        }
    }
    let why = unreachable_node(state, &mut decision.clock).or_else(|| match &stop {
        Some(stop) => Some(Why::new(Reason::Stopping, format!("waiting for its tasks to end, since {}", stop.message))),
        None => attempt.hindrance(&mut decision.clock),
    });
    update.enter(DagPhase::Running, why);
    update.status.submission = Some(Submission { stop, ..submission.clone() });
}

impl Attempt<'_> {
    /// After an edit, the work that the intent was written for is no longer to be had, and the attempt is withdrawn.
    fn submit(&self, update: &DagUpdate) -> Call {
        let key = self.submission.key.clone();
        match update.compile(self.master.and_then(|master| master.role.launch())) {
            Ok(mut request) if !update.is_edited() => {
                request.key = key;
                request.resume = self.submission.has_lost_a_master();
                request.deadline_millis = update.millis_left(self.submission);
                Call::Submit(Box::new(request))
            }
            _ => Call::Withdraw(key),
        }
    }

    fn new_stop(&self, update: &DagUpdate, decision: &mut Decision) -> Option<Stop> {
        // A session that was deleted and created again is not the one that the attempt began on.
        let session =
            self.state.live_session().filter(|session| self.master.is_none_or(|pod| pod.belongs_to(&session.meta)));
        if let Some(why) = reason_to_kill(update, self.submission, session.is_some(), &mut decision.clock) {
            return Some(Stop::new(DagPhase::Killed, why, decision.now()));
        }
        let trouble = self.trouble?;
        let (reason, limit) = match trouble.stage {
            Stage::Unscheduled => {
                (Reason::PendingTimeout, update.dag.valid_spec()?.pending_timeout.as_ref().and_then(Span::length)?)
            }
            Stage::Starting => return None,
            Stage::Failed => (Reason::StartTimeout, session?.spec.as_ref().ok()?.start_timeout()?),
        };
        let why = trouble.starvation(self.state, reason, limit, decision)?;
        Some(Stop::new(DagPhase::Failed, why, decision.now()))
    }

    /// What keeps the attempt from simply running.
    fn hindrance(&self, clock: &mut Clock) -> Option<Why> {
        let Some(master) = self.master.filter(|master| master.is_live()) else {
            return Some(Why::new(Reason::MasterLost, "the master has ended; waiting for the session's pods to go"));
        };
        if let Some(why) = lost_link(self.state, master, clock) {
            return Some(why);
        }
        if self.run.is_none() && self.state.master_state() == Some(MasterState::Running) {
            return Some(Why::new(Reason::SessionBusy, "waiting for a stock client's DAG, which came just before"));
        }
        let has_no_worker = self.state.snapshot().is_some_and(|snapshot| snapshot.starved_since_millis.is_some());
        if let Some(trouble) = self.trouble
            && (has_no_worker || trouble.why.reason != Reason::Starting)
        {
            return Some(trouble.why.about("waiting for a worker"));
        }
        survived_trouble(self.run?, Reason::Recovering)
    }

    /// Nothing of the attempt runs any more, and its master has left no result.
    fn settle_without_result(&self, update: &mut DagUpdate, stop: Option<&Stop>) {
        let exit = self.master.and_then(Pod::exit);
        let never_began = matches!(exit, Some(Exit::Stopped(_))) && !self.submission.has_lost_a_master();
        if let Some(stop) = stop {
            if never_began || self.run.is_some_and(|run| run.cannot_succeed) {
                return update.end_stopped_attempt(stop);
            }
            return recovery::lose_attempt(update, "its master ended without a word", Some(stop));
        }
        if never_began {
            return requeue(update);
        }
        let cause = match exit {
            Some(Exit::Stopped(reason)) => format!("the master stopped ({reason})"),
            Some(Exit::Failed { cause }) if self.master.is_some_and(|pod| pod.meta.deleted.is_none()) => {
                format!("the master ended ({cause})")
            }
            _ => "the master pod was deleted or evicted".to_owned(),
        };
        recovery::lose_master(update, self.submission, &cause);
    }
}

fn settle(update: &mut DagUpdate, run: &Run, submission: &Submission) {
    match (run.outcome(), &submission.stop) {
        // Its output is committed, whatever was asked for meanwhile.
        (Outcome::Succeeded, _) => update.finish(DagPhase::Succeeded, survived_trouble(run, Reason::Recovered)),
        // This master has not seen the DAG, which the one before it may have brought to its end.
        (_, Some(stop)) if submission.has_lost_a_master() && run.dag_id.is_empty() => {
            recovery::lose_attempt(update, recovery::cause(submission), Some(stop))
        }
        (_, Some(stop)) => update.end_stopped_attempt(stop),
        (Outcome::DeadlineExceeded, None) => update.finish(DagPhase::Killed, Some(deadline_exceeded())),
        (Outcome::Killed, None) => {
            update.finish(DagPhase::Killed, Some(Why::new(Reason::Killed, diagnostics::summary(&run.diagnostics))))
        }
        (Outcome::Refused | Outcome::Failed, None) if diagnostics::reason(run) == Reason::MasterLost => {
            recovery::settle(update, submission, run)
        }
        (Outcome::Refused | Outcome::NeedsNewMaster | Outcome::Withdrawn, None) if submission.has_lost_a_master() => {
            let cause = if run.diagnostics.is_empty() { "its work was edited" } else { &run.diagnostics };
            recovery::give_up(update, submission, cause);
        }
        (Outcome::Refused, None) => {
            update.uncount_attempt();
            update.refuse(Why::new(diagnostics::reason(run), &run.diagnostics));
        }
        (Outcome::NeedsNewMaster | Outcome::Withdrawn, None) => requeue(update),
        (Outcome::Failed | Outcome::Error | Outcome::None, None) => update.fail_attempt(diagnostics::failure(run)),
    }
}

fn survived_trouble(run: &Run, reason: Reason) -> Option<Why> {
    (!run.trouble.is_empty()).then(|| Why::new(reason, diagnostics::summary(&run.trouble)))
}

fn requeue(update: &mut DagUpdate) {
    update.requeue(Why::new(Reason::SessionRestarting, "nothing of it has run; it waits for the next master"));
}
