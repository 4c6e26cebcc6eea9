//! The transitions of a DAG's status.

use std::borrow::Cow;

use tez_api::{DagPhase, DagStatus, Reason, Span, Stop, Submission, TezDagSpec, Time, Why, fingerprint};
use tez_compile::{paths::Base, pipeline, plan, pods::Launch};
use tez_proto::SubmitRequest;

use crate::{
    clock::{Clock, back_off},
    dag::progress,
    objects::{dag::Dag, pod::Pod},
};

/// A DAG, and the status that it is about to get.
pub struct DagUpdate<'a> {
    pub dag: &'a Dag,
    pub status: DagStatus,
    /// The DAG has a clock of its own, so that it can be woken alone once it is parked.
    pub clock: Clock,
}

impl<'a> DagUpdate<'a> {
    pub fn new(dag: &'a Dag, now: Time) -> Self {
        let status = DagStatus { observed_generation: dag.meta.generation, ..dag.status.clone() };
        Self { dag, status, clock: Clock::new(now) }
    }

    pub fn enter(&mut self, phase: DagPhase, why: Option<Why>) {
        self.status.phase = Some(phase);
        self.status.explain(why);
    }

    pub fn wait(&mut self, phase: DagPhase, why: Why) {
        self.enter(phase, Some(why));
    }

    pub fn finish(&mut self, phase: DagPhase, why: Option<Why>) {
        self.enter(phase, why);
        let status = &mut self.status;
        status.submission = None;
        status.retry_time = None;
        status.look = None;
        status.finish_time = Some(self.clock.now);
        status.work_hash.get_or_insert_with(|| self.dag.work.clone());
        status.duration = status.start_time.map(|start| progress::duration(start, self.clock.now));
    }

    /// Ends the DAG for a fault that another attempt would meet again.
    pub fn refuse(&mut self, why: Why) {
        self.finish(DagPhase::Failed, Some(why));
    }

    pub fn count_attempt(&mut self) {
        let status = &mut self.status;
        status.attempts = status.attempts.saturating_add(1);
        status.work_hash = Some(self.dag.work.clone());
        status.retry_time = None;
        status.dag_id = None;
        status.progress = None;
        status.counters = None;
        status.log_tail = None;
        status.logs = None;
        status.vertices.clear();
    }

    /// Writes the intent to run the DAG in this master's or driver's pod.
    pub fn begin_attempt(&mut self, pod: &Pod, deadline: Option<Span>) {
        self.count_attempt();
        let start = *self.status.start_time.get_or_insert(self.clock.now);
        self.status.submission = Some(Submission {
            key: format!("{}-{}", self.dag.meta.uid, self.dag.meta.version),
            master_uid: pod.meta.uid.clone(),
            driver: pod.role.driver_of().map(|_| pod.meta.name.clone()),
            deadline: deadline.as_ref().and_then(Span::length).map(|limit| start.plus(limit)),
            stop: None,
            recovery: pod.recoverable(self.may_have_sinks()),
            unconfirmed: self.status.dependencies.is_some().then_some(true),
            result: None,
        });
        self.status.deadline = deadline;
        self.enter(DagPhase::Running, None);
    }

    pub fn may_have_sinks(&self) -> bool {
        self.dag.valid_spec().is_some_and(TezDagSpec::may_have_sinks)
    }

    /// Takes back an attempt of which nothing ran.
    pub fn uncount_attempt(&mut self) {
        let status = &mut self.status;
        status.attempts = status.attempts.saturating_sub(1);
        status.submission = None;
        if status.attempts == 0 {
            status.start_time = None;
        }
    }

    /// Takes back an attempt of which nothing ran, and has the DAG wait for another.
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
        let dependencies = &self.dag.dependencies;
        if self.dag.meta.deleted.is_some() || dependencies.outdates(&self.status) {
            self.requeue(Why::new(Reason::WaitingForDependency, "a step before it has started over"));
        } else if dependencies.attempt.as_ref() == Some(&submission.key) {
            self.status.submission = Some(Submission { unconfirmed: None, ..submission.clone() });
        }
    }

    /// Ends the attempt, and with it the run unless it has retries left.
    pub fn fail_attempt(&mut self, why: Why) {
        let attempts = self.status.attempts;
        match self.dag.valid_spec() {
            Some(spec) if attempts <= spec.retries.unwrap_or(0) => {
                let factor = if spec.retry_doubles == Some(true) { 1 << attempts.saturating_sub(1).min(20) } else { 1 };
                let interval = spec.retry_interval.as_ref().and_then(Span::length);
                let pause = interval.map_or(back_off(attempts), |interval| interval.saturating_mul(factor));
                self.status.submission = None;
                self.status.retry_time = Some(self.clock.now.plus(pause));
                let message = format!("attempt {attempts} failed ({}): {}", why.reason, why.message);
                self.wait(DagPhase::Queued, Why::new(Reason::BackOff, message));
            }
            _ => self.finish(DagPhase::Failed, Some(why)),
        }
    }

    /// Ends an attempt that was told to stop, and is known not to have succeeded.
    pub fn end_stopped_attempt(&mut self, stop: &Stop) {
        let why = Why::new(stop.reason.clone(), &stop.message);
        if stop.phase == DagPhase::Failed {
            self.fail_attempt(why);
        } else {
            self.finish(stop.phase, Some(why));
        }
    }

    /// Ends an attempt that may have succeeded before its master or driver was lost. If it had been told to stop for
    /// good, it is not retried.
    pub fn lose_attempt(&mut self, reason: Reason, cause: &str, stop: Option<&Stop>) {
        let mut message = format!("the outcome of this attempt is unknown, since {cause}");
        if let Some(stop) = stop {
            message = format!("{message}. It was to be stopped: {}", stop.message);
        }
        if stop.is_none_or(|stop| stop.phase == DagPhase::Failed) {
            self.fail_attempt(Why::new(reason, message));
        } else {
            self.finish(DagPhase::Failed, Some(Why::new(reason, message)));
        }
    }

    /// Names the DAG's next attempt. The name is used up by that attempt, and by starting over.
    pub fn next_attempt(&self) -> String {
        fingerprint(&(&self.dag.meta.uid, self.status.queue_time, self.status.attempts))
    }

    /// Whether the spec no longer has the work that the last attempt was made for.
    pub fn is_edited(&self) -> bool {
        self.status.work_hash.as_ref() != Some(&self.dag.work)
    }

    /// How long the attempt has left, as masters and drivers are told it.
    pub fn millis_left(&self, submission: &Submission) -> Option<i64> {
        submission.deadline.map(|end| end.0.as_millisecond() - self.clock.now.0.as_millisecond())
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
}
