//! A DAG's life outside an attempt: revisions, retries, and the ways to end without running.

use std::borrow::Cow;

use jiff::SignedDuration;

use super::{Dag, Finished, Launch, Pod, Session, Stamp, Why, back_off, conditions};
use crate::{
    api::{DagPhase, DagStatus, Span, Stop, Submission, TezDagSpec, Time, fingerprint},
    pipeline::{self, Verdict},
    plan::{self, paths::Base},
    proto::SubmitRequest,
};

/// A DAG, and the status that it is about to get.
pub struct Life<'a> {
    pub dag: &'a Dag,
    pub status: DagStatus,
    /// When to look at it again even if nothing changes.
    pub wake: Option<Time>,
    now: Time,
}

impl<'a> Life<'a> {
    pub fn new(dag: &'a Dag, now: Time) -> Self {
        Self {
            dag,
            status: DagStatus { observed_generation: dag.meta.generation, ..dag.status.clone() },
            wake: None,
            now,
        }
    }

    /// If that time is still to come, asks to be woken then. No limit never runs out.
    pub fn elapsed(&mut self, since: Option<Time>, limit: impl Into<Option<SignedDuration>>) -> bool {
        let Some(time) = since.zip(limit.into()).map(|(since, limit)| since.plus(limit)) else { return false };
        if time > self.now {
            self.wake = Some(self.wake.map_or(time, |wake| wake.min(time)));
        }
        time <= self.now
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
        (status.log_tail, status.logs) = (None, None);
        status.vertices.clear();
    }

    /// Writes the intent to run it in this pod.
    pub fn begin_attempt(&mut self, pod: &Pod, session: Option<&Session>) {
        self.count_attempt();
        self.status.deadline = self.deadline_in(session);
        let start = *self.status.start_time.get_or_insert(self.now);
        self.status.submission = Some(Submission {
            key: format!("{}-{}", self.dag.meta.uid, self.dag.meta.version),
            master_uid: pod.meta.uid.clone(),
            driver: pod.driver.as_ref().map(|_| pod.meta.name.clone()),
            deadline: self.status.deadline.as_ref().and_then(Span::length).map(|limit| start.plus(limit)),
            stop: None,
            recovery: super::recovery::offered_by(pod).filter(|_| pod.driver.is_none()),
            unconfirmed: self.status.dependencies.as_ref().map(|_| true),
            result: None,
        });
        self.enter(DagPhase::Running, None);
    }

    fn deadline_in(&self, session: Option<&Session>) -> Option<Span> {
        let of_session = || session?.spec.as_ref().ok()?.dag_deadline.as_ref();
        let asked = self.dag.spec.as_ref().ok()?.deadline.as_ref().or_else(of_session)?;
        Some(asked.capped(session.and_then(|session| session.max_deadline.as_ref())).clone())
    }

    /// For an attempt of which nothing ran.
    pub fn uncount_attempt(&mut self) {
        let status = &mut self.status;
        (status.attempts, status.submission) = (status.attempts.saturating_sub(1), None);
        if status.attempts == 0 {
            status.start_time = None;
        }
    }

    /// The same, and it goes back to wait.
    pub fn requeue(&mut self, why: Why) {
        self.uncount_attempt();
        if self.status.attempts == 0 {
            self.status.work_hash = None;
        }
        self.wait(DagPhase::Queued, why);
    }

    /// A step and one before it may be with different sessions, and each could start without knowing of the other. So a
    /// step's attempt waits until the index has seen it. From then on the earlier step is held, and if that has started
    /// over before, this attempt gives way.
    pub fn confirm(&mut self, submission: &Submission) {
        let around = &self.dag.around;
        if self.dag.meta.deleted.is_some() || around.outdates(&self.status) {
            self.requeue(Why::new("WaitingForDependency", "a step before it has started over"));
        } else if around.attempt.as_ref() == Some(&submission.key) {
            self.status.submission = Some(Submission { unconfirmed: None, ..submission.clone() });
        }
    }

    /// Ends an attempt that was told to stop, of which nobody knows whether it succeeded first.
    pub fn lose_stopped_attempt(&mut self, stop: &Stop, reason: &str, cause: &str) {
        let message =
            format!("the outcome of this attempt is unknown, since {cause}. It was to be stopped: {}", stop.message);
        if stop.phase == DagPhase::Failed {
            self.fail_attempt(Why::new(reason, message));
        } else {
            self.finish(DagPhase::Failed, Some(Why::new(reason, message)));
        }
    }

    /// Names its next attempt. The name is used up by that attempt, and by starting over.
    pub fn next_attempt(&self) -> String {
        fingerprint(&(&self.dag.meta.uid, self.status.queue_time, self.status.attempts))
    }

    pub fn fail_attempt(&mut self, why: Why) {
        let attempts = self.status.attempts;
        if let Some(spec) = self.dag.spec.as_ref().ok().filter(|spec| attempts <= spec.retries.unwrap_or(0)) {
            let pause = spec.retry_interval.as_ref().and_then(Span::length).unwrap_or(back_off(attempts));
            (self.status.submission, self.status.retry_time) = (None, Some(self.now.plus(pause)));
            let message = format!("attempt {attempts} failed ({}): {}", why.reason, why.message);
            self.wait(DagPhase::Queued, Why::new("BackOff", message));
        } else {
            self.finish(DagPhase::Failed, Some(why));
        }
    }

    /// The spec with its parameters' values in it.
    pub fn work(&self) -> Result<Cow<'a, TezDagSpec>, String> {
        let spec = self.dag.spec.as_ref().map_err(String::clone)?;
        pipeline::substituted(spec, &self.status.parameters.clone().unwrap_or_default())
            .map_err(|faults| faults.to_string())
    }

    pub fn compile(&self, launch: Option<&Launch>) -> Result<SubmitRequest, String> {
        let base = Base::new(launch.and_then(|launch| launch.spec.working_directory.as_deref()))?;
        plan::compile(&self.dag.meta.name, &*self.work()?, &base).map_err(|faults| faults.to_string())
    }

    fn begin_revision(&mut self, revision: i64) {
        self.status = DagStatus {
            phase: Some(DagPhase::Pending),
            revision: Some(revision),
            queue_time: self
                .status
                .queue_time
                .filter(|_| self.status.attempts == 0 && !self.status.is_finished())
                .or(Some(self.dag.arrived)),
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
            self.status.outputs.clone_from(&mark.outputs);
            self.finish(
                mark.phase,
                Some(Why::new("Restored", "it had finished before it was restored without its status")),
            );
            return false;
        }
        let anew = starts_over(self.dag, spec);
        if anew {
            self.begin_revision(spec.revision().max(revision));
        }
        anew
    }
}

pub fn starts_over(dag: &Dag, spec: &TezDagSpec) -> bool {
    let status = &dag.status;
    let corrected = waits_for_an_edit(status) && status.work_hash.as_ref() != Some(&dag.work);
    let repeated = dag.rerun.is_some() && dag.rerun == status.finish_time;
    let resumed = status.may_resume() && dag.around.outdates(status);
    Some(spec.revision()) > status.revision || status.phase.is_none() || corrected || repeated || resumed
}

/// Whether it has its result and the rules have nothing left to write, so that they need not keep it.
pub fn is_settled(dag: &Dag) -> bool {
    if !dag.has_result() || dag.status.submission.is_some() {
        return false;
    }
    if dag.meta.deleted.is_some() {
        return !dag.stamp.held;
    }
    let now = dag.status.finish_time.unwrap_or_default();
    let mut life = Life::new(dag, now);
    conditions::of_dag(&mut life.status, dag, now);
    life.status == dag.status && dag.stamp == Stamp { held: false, finished: finished_mark(dag) }
}

pub fn finished_mark(dag: &Dag) -> Option<Finished> {
    /// Kubernetes takes 256 KiB of annotations, and some room is left for those that come later.
    const ANNOTATION_LIMIT: usize = 250 << 10;
    match (dag.status.phase, dag.status.revision) {
        (Some(phase), Some(revision)) if phase.is_finished() && !waits_for_an_edit(&dag.status) => {
            let fits =
                |outputs: &_| dag.annotation_bytes + serde_json::json!(outputs).to_string().len() < ANNOTATION_LIMIT;
            Some(Finished {
                name: dag.meta.name.clone(),
                revision,
                phase,
                outputs: dag.status.outputs.clone().filter(fits),
            })
        }
        _ => dag.stamp.finished.clone(),
    }
}

/// Nothing of it has run, so an edit needs no new revision.
pub fn waits_for_an_edit(status: &DagStatus) -> bool {
    status.phase == Some(DagPhase::Failed) && status.attempts == 0 && status.reason.as_deref() != Some("Restored")
}

pub fn cancellation(life: &Life) -> Option<Why> {
    let spec = life.dag.spec.as_ref().ok();
    if spec.is_some_and(|spec| spec.cancel == Some(true)) {
        return Some(Why::new("Cancelled", "spec.cancel is true"));
    }
    if let Some(why) = spec.and_then(|spec| pipeline::cancellation(spec, life.status.revision?, &life.dag.around)) {
        return Some(why);
    }
    (life.dag.cancel? == life.status.queue_time?).then(|| Why::new("Cancelled", "it was cancelled by hand"))
}

pub fn deadline_exceeded() -> Why {
    Why::new("DeadlineExceeded", "the DAG did not end within its deadline")
}

impl Life<'_> {
    /// For a DAG with no attempt under way. Its session may be unknown yet.
    pub fn wants_a_turn(&mut self, session: Option<&Session>) -> bool {
        let dag = self.dag;
        let is_edited = dag.status.observed_generation != dag.meta.generation;
        let spec = match &dag.spec {
            _ if dag.meta.deleted.is_some() => return false,
            Ok(spec) => spec,
            Err(_) if self.status.is_finished() && !waits_for_an_edit(&self.status) => return false,
            Err(fault) => {
                if is_edited || !self.status.is_finished() {
                    self.refuse(Why::new("InvalidSpec", fault));
                }
                return false;
            }
        };
        let unchecked = self.take_up(spec) || is_edited;
        if self.status.is_finished() {
            return false;
        }
        if (unchecked && self.status.attempts == 0) || dag.around.outdates(&self.status) {
            self.status.parameters = None;
            self.status.dependencies = None;
        }
        if spec.session_selector.is_none() || unchecked {
            let own = spec.session.as_ref().filter(|_| spec.needs_master()).map(|_| dag.own_session_name());
            self.status.session = spec.session_ref.as_ref().map(|to| to.name.clone()).or(own);
        }
        let last_words = self.status.message.clone().unwrap_or_default();
        let pending_timeout =
            spec.pending_timeout.as_ref().and_then(Span::length).filter(|_| self.status.attempts == 0);
        let deadline = self.deadline_in(session).or(self.status.deadline.clone()).and_then(|span| span.length());
        if let Some(why) = cancellation(self) {
            self.finish(DagPhase::Killed, Some(why));
        } else if self.status.attempts > 0 && self.status.work_hash.as_ref() != Some(&dag.work) {
            self.refuse(Why::new("SpecChanged", format!("not retried, since the work was edited: {last_words}")));
        } else if let Some(faults) =
            unchecked.then(|| pipeline::check(&dag.meta.name, spec, &Base::unknown()).err()).flatten()
        {
            self.refuse(Why::new("InvalidSpec", faults.to_string()));
        } else if self.elapsed(self.status.start_time, deadline) {
            let why = deadline_exceeded();
            self.finish(DagPhase::Killed, Some(Why::new(why.reason, format!("{}: {last_words}", why.message))));
        } else if self.elapsed(self.status.queue_time, pending_timeout) {
            self.refuse(Why::new(
                "PendingTimeout",
                format!("the DAG did not start within its pendingTimeout: {last_words}"),
            ));
        }
        let retry = self.status.retry_time;
        !self.status.is_finished()
            && self.passes_gate(spec)
            && !self.is_held()
            && (retry.is_none() || self.elapsed(retry, SignedDuration::ZERO))
    }

    /// Once it has passed, it keeps its values for as long as the results that they came from stand.
    fn passes_gate(&mut self, spec: &TezDagSpec) -> bool {
        let around = &self.dag.around;
        let is_step = !(spec.depends_on.is_empty() && spec.when.is_none() && spec.parameters.is_empty());
        let has_passed =
            self.status.parameters.is_some() && (self.status.dependencies.is_some() || around.links.earlier.is_empty());
        if !is_step || has_passed {
            return true;
        }
        let revision = self.status.revision.unwrap_or_default();
        self.status.parameters = None;
        match pipeline::verdict(spec, revision, around) {
            Verdict::Wait(why) => self.wait(DagPhase::Pending, why),
            Verdict::Refuse(why) => self.refuse(why),
            Verdict::Skip(why) => {
                self.status.dependencies = pipeline::results_in_use(spec, revision, around);
                self.finish(DagPhase::Skipped, Some(why));
            }
            Verdict::Go(values) => {
                self.status.dependencies = pipeline::results_in_use(spec, revision, around);
                self.status.parameters = Some(values);
            }
        }
        self.status.parameters.is_some()
    }

    /// It must not replace what a running step is reading.
    fn is_held(&mut self) -> bool {
        let Some(step) = &self.dag.around.running_dependent else { return false };
        let message = format!("waiting for DAG {step}, which is running on this one's last result");
        self.wait(DagPhase::Pending, Why::new("WaitingForDependent", message));
        true
    }
}
