//! A DAG's life outside an attempt: revisions, retries, and the ways to end without running.

use super::{Dag, Pod, Rules, Why, World, back_off};
use crate::{
    api::{DagPhase, DagStatus, Span, TezDagSpec, Time},
    plan::{self, paths::Base},
    proto::SubmitRequest,
};

/// A DAG, and the status that it is about to get.
pub struct Life<'a> {
    pub dag: &'a Dag,
    pub status: DagStatus,
    now: Time,
}

impl<'a> Life<'a> {
    pub fn new(dag: &'a Dag, now: Time) -> Self {
        Self { dag, status: DagStatus { observed_generation: dag.meta.generation, ..dag.status.clone() }, now }
    }

    pub fn enter(&mut self, phase: DagPhase, why: Option<Why>) {
        self.status.phase = Some(phase);
        (self.status.reason, self.status.message) = why.map(|why| (why.reason, why.message)).unzip();
    }

    pub fn wait(&mut self, phase: DagPhase, why: Why) {
        self.enter(phase, Some(why));
    }

    pub fn finish(&mut self, phase: DagPhase, why: Option<Why>) {
        self.enter(phase, why);
        let status = &mut self.status;
        (status.submission, status.retry_time, status.finish_time) = (None, None, Some(self.now));
        status.work_hash.get_or_insert_with(|| self.dag.work.clone());
        status.duration = status.start_time.map(|start| super::progress::duration(start, self.now));
    }

    /// Ends the DAG for a fault that another attempt would meet again.
    pub fn refuse(&mut self, why: Why) {
        self.finish(DagPhase::Failed, Some(why));
    }

    pub fn count_attempt(&mut self) {
        let status = &mut self.status;
        status.attempts = status.attempts.saturating_add(1);
        status.work_hash = Some(self.dag.work.clone());
        (status.retry_time, status.dag_id, status.progress, status.counters) = (None, None, None, None);
        status.vertices.clear();
    }

    /// For an attempt of which nothing ran.
    pub fn uncount_attempt(&mut self) {
        let status = &mut self.status;
        (status.attempts, status.submission) = (status.attempts.saturating_sub(1), None);
        if status.attempts == 0 {
            status.start_time = None;
        }
    }

    pub fn fail_attempt(&mut self, why: Why) {
        let attempts = self.status.attempts;
        if self.dag.spec.as_ref().is_ok_and(|spec| attempts <= spec.retries.unwrap_or(0)) {
            (self.status.submission, self.status.retry_time) = (None, Some(self.now.plus(back_off(attempts))));
            let message = format!("attempt {attempts} failed ({}): {}", why.reason, why.message);
            self.wait(DagPhase::Queued, Why::new("BackOff", message));
        } else {
            self.finish(DagPhase::Failed, Some(why));
        }
    }

    pub fn compile(&self, master: &Pod) -> Result<SubmitRequest, String> {
        let directory = master.launch.as_ref().and_then(|launch| launch.spec.working_directory.as_deref());
        let spec = self.dag.spec.as_ref().map_err(String::clone)?;
        plan::compile(&self.dag.meta.name, spec, &Base::new(directory)?).map_err(|faults| faults.to_string())
    }

    fn begin_revision(&mut self, revision: i64) {
        self.status = DagStatus {
            phase: Some(DagPhase::Pending),
            revision: Some(revision),
            queue_time: self
                .status
                .queue_time
                .filter(|_| self.status.attempts == 0 && !self.status.is_finished())
                .or(Some(self.now)),
            observed_generation: self.status.observed_generation,
            ..Default::default()
        };
    }

    /// Starts over if the spec asks for that. Returns whether it did.
    fn take_up(&mut self, spec: &TezDagSpec) -> bool {
        let revision = self.status.revision.unwrap_or(i64::MIN);
        let mark = self.dag.stamp.finished.as_ref().filter(|mark| mark.name == self.dag.meta.name);
        if let Some(mark) = mark.filter(|mark| self.status.phase.is_none() && mark.revision >= spec.revision()) {
            self.status.revision = Some(mark.revision);
            self.finish(
                mark.phase,
                Some(Why::new("Restored", "it had finished before it was restored without its status")),
            );
            return false;
        }
        let corrected = waits_for_an_edit(&self.status) && self.status.work_hash.as_ref() != Some(&self.dag.work);
        let anew = spec.revision() > revision || self.status.phase.is_none() || corrected;
        if anew {
            self.begin_revision(spec.revision().max(revision));
        }
        anew
    }
}

/// Nothing of it has run, so an edit needs no new revision.
pub fn waits_for_an_edit(status: &DagStatus) -> bool {
    status.phase == Some(DagPhase::Failed) && status.attempts == 0 && status.reason.as_deref() != Some("Restored")
}

pub fn deadline_of(life: &Life, world: &World) -> Option<Time> {
    let of_session = || world.session.as_ref()?.spec.as_ref().ok()?.dag_deadline.as_ref();
    let limit = life.dag.spec.as_ref().ok()?.deadline.as_ref().or_else(of_session)?.length()?;
    Some(life.status.start_time?.plus(limit))
}

pub fn cancelled() -> Why {
    Why::new("Cancelled", "spec.cancel is true")
}

pub fn deadline_exceeded() -> Why {
    Why::new("DeadlineExceeded", "the DAG did not end within its deadline")
}

impl Rules<'_> {
    /// For a DAG with no attempt under way.
    pub(super) fn wants_a_turn(&mut self, life: &mut Life) -> bool {
        let dag = life.dag;
        let spec = match &dag.spec {
            Ok(spec) => spec,
            Err(_) if life.status.is_finished() && !waits_for_an_edit(&life.status) => return false,
            Err(fault) => {
                if dag.status.observed_generation != dag.meta.generation || !life.status.is_finished() {
                    life.refuse(Why::new("InvalidSpec", fault));
                }
                return false;
            }
        };
        let unchecked = life.take_up(spec) || dag.status.observed_generation != dag.meta.generation;
        if life.status.is_finished() {
            return false;
        }
        life.status.session = Some(self.world.name.clone());
        let last_words = life.status.message.clone().unwrap_or_default();
        let pending_timeout =
            spec.pending_timeout.as_ref().and_then(Span::length).filter(|_| life.status.attempts == 0);
        if spec.cancel == Some(true) {
            life.finish(DagPhase::Killed, Some(cancelled()));
        } else if life.status.attempts > 0 && life.status.work_hash.as_ref() != Some(&dag.work) {
            life.refuse(Why::new("SpecChanged", format!("not retried, since the work was edited: {last_words}")));
        } else if let Some(faults) =
            unchecked.then(|| plan::compile(&dag.meta.name, spec, &Base::unknown()).err()).flatten()
        {
            life.refuse(Why::new("InvalidSpec", faults.to_string()));
        } else if deadline_of(life, self.world).is_some_and(|deadline| self.reached(deadline)) {
            let why = deadline_exceeded();
            life.finish(DagPhase::Killed, Some(Why::new(why.reason, format!("{}: {last_words}", why.message))));
        } else if life.status.queue_time.is_some_and(|since| self.elapsed(since, pending_timeout)) {
            life.refuse(Why::new(
                "PendingTimeout",
                format!("the DAG did not start within its pendingTimeout: {last_words}"),
            ));
        }
        !life.status.is_finished() && life.status.retry_time.is_none_or(|time| self.reached(time))
    }
}
