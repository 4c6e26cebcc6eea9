//! One attempt of a driver, from its written intent to its result.
//!
//! The order is: create the pod, add the finalizer, write the intent, let the pod start, end the sessions that it has
//! opened, write the result. A pod runs its program once at most, and cannot start before an intent names its UID.

use tez_api::{DagPhase, DriverResult, Reason, Stop, Submission, TezSessionSpec, Why, names};
use tez_compile::{paths::Base, plan, pods};
use tez_proto::DriverConfig;

use crate::{
    action::Action,
    clock::Clock,
    dag::{
        admission::{deadline_exceeded, reason_to_kill},
        diagnostics, progress,
        update::DagUpdate,
    },
    decision::Decision,
    dispatch::state::DispatcherState,
    objects::{
        dag::Dag,
        pod::{Exit, Pod, PodState},
    },
};

/// All that the rules need to know to follow one driver.
pub struct Driver<'a> {
    submission: &'a Submission,
    /// The pod that the intent names, if it is still there.
    pod: Option<&'a Pod>,
    /// Whether the session that lends it its spec still exists.
    has_session: bool,
    has_open_sessions: bool,
    /// Why the API server last refused to create something, such as the Secret that the pod waits for.
    refusal: Option<Why>,
}

impl<'a> Driver<'a> {
    pub fn of(state: &'a DispatcherState, dag: &Dag, submission: &'a Submission) -> Self {
        let pod = submission.driver.as_ref().and_then(|name| state.workload.pods.get(name));
        let identity = names::driver_identity(&submission.master_uid);
        Self {
            submission,
            pod: pod.filter(|pod| pod.meta.uid == submission.master_uid),
            has_session: dag.status.session.as_ref().is_none_or(|name| state.session_named(name).is_some()),
            has_open_sessions: state.opened_sessions().any(|(_, client)| client.owner == identity),
            refusal: state.workload.why_refused(),
        }
    }

    pub fn follow(&self, update: &mut DagUpdate, decision: &mut Decision) {
        match self.pod {
            Some(pod) if !pod.has_ended() => self.follow_pod(pod, update, decision),
            Some(_) => self.wind_up(update),
            None => {
                decision.needs_fresh_pods = true;
                self.wind_up(update);
            }
        }
    }

    fn follow_pod(&self, pod: &Pod, update: &mut DagUpdate, decision: &mut Decision) {
        let submission = self.submission;
        let stop = submission.stop.clone().or_else(|| self.new_stop(pod, update, &mut decision.clock));
        let why = match (&stop, &pod.state) {
            _ if pod.node_silent => Some(pod.node_unreachable()),
            (Some(stop), _) => {
                Some(Why::new(Reason::Stopping, format!("waiting for the driver to end, since {}", stop.message)))
            }
            (None, PodState::Waiting(why)) => {
                self.start(pod, update, decision);
                Some(self.refusal.clone().unwrap_or_else(|| pod.about(why)))
            }
            (None, _) => None,
        };
        update.enter(DagPhase::Running, why);
        let mut result = submission.result.clone();
        if stop.is_some() {
            // A pod that goes without a report leaves the outcome unknown, unless it was seen never to have started.
            // So status says which it is before the pod is deleted, as it says why.
            result.take_if(|result| result.reason == Some(Reason::NotStarted));
            if pod.is_waiting() {
                decision.needs_fresh_pods = true;
                result.get_or_insert(DriverResult { reason: Some(Reason::NotStarted), ..Default::default() });
            }
        }
        if submission.stop.is_some() && result == submission.result {
            decision.delete(pod);
        }
        update.status.submission = Some(Submission { stop, result, ..submission.clone() });
    }

    /// After an edit the work that the intent was written for is no longer to be had, and the start times out.
    fn start(&self, pod: &Pod, update: &DagUpdate, decision: &mut Decision) {
        if !update.is_edited()
            && let Some(launch) = pod.role.launch()
            && let Ok(mut config) = compile(update, &launch.spec)
        {
            let run = config.run.get_or_insert_default();
            run.key.clone_from(&self.submission.key);
            run.deadline_millis = update.millis_left(self.submission);
            decision.act(Action::StartDriver { pod: pod.meta.name.clone(), config: Box::new(config) });
        }
    }

    fn new_stop(&self, pod: &Pod, update: &DagUpdate, clock: &mut Clock) -> Option<Stop> {
        if let Some(why) = reason_to_kill(update, self.submission, self.has_session, clock) {
            return Some(Stop::new(DagPhase::Killed, why, clock.now));
        }
        let PodState::Waiting(why) = &pod.state else { return None };
        let limit = pod.role.launch()?.spec.start_timeout()?;
        if !clock.elapsed(pod.scheduled.max(update.status.start_time), limit) {
            return None;
        }
        let message = format!("the driver did not start within {limit:#}: {}", pod.about(why).message);
        Some(Stop::new(DagPhase::Failed, Why::new(Reason::StartTimeout, message), clock.now))
    }

    /// The pod has ended or gone.
    fn wind_up(&self, update: &mut DagUpdate) {
        let (exit, stop) = (self.pod.and_then(Pod::exit), self.submission.stop.as_ref());
        let mut result = self.submission.result.clone();
        // The pod's own report is the shorter one, so it counts only if the gateway has had none.
        if let Some(Exit::Reported(report)) = exit
            && result.as_ref().is_none_or(|result| result.reason == Some(Reason::NotStarted))
        {
            result.clone_from(report);
        }
        if self.has_open_sessions {
            // The result goes into status now, since the pod may be gone by the time that its sessions have.
            update.status.submission = Some(Submission { result, ..self.submission.clone() });
            let why = Why::new(Reason::Stopping, "waiting for the sessions that it opened to end");
            return update.wait(DagPhase::Running, why);
        }
        if let Some(result) = result {
            return settle(update, result, stop);
        }
        let cause = match exit {
            Some(Exit::Failed { cause }) => format!("the driver pod ended ({cause})"),
            Some(_) => "its report was cut short".into(),
            None => "the driver pod was deleted or evicted".into(),
        };
        update.lose_attempt(Reason::DriverLost, &cause, stop);
    }
}

pub fn compile(update: &DagUpdate, session: &TezSessionSpec) -> Result<DriverConfig, String> {
    let base = Base::new(session.working_directory.as_deref())?;
    let revision = update.status.revision.unwrap_or_default();
    let work = update.work()?;
    pods::check_steps_secret(&work, session).map_err(|faults| faults.to_string())?;
    plan::driver(&update.dag.meta.name, revision, &work, &base).map_err(|faults| faults.to_string())
}

fn settle(update: &mut DagUpdate, result: DriverResult, stop: Option<&Stop>) {
    update.status.log_tail = progress::tail(&result.log);
    update.status.logs = result.logs;
    let why = match result.reason {
        None => {
            update.status.outputs = result.outputs;
            return update.finish(DagPhase::Succeeded, None);
        }
        Some(Reason::DriverException) => Why::new(Reason::DriverException, diagnostics::summary(&result.message)),
        Some(Reason::Other(word)) => Why::new(Reason::from_peer(&word).unwrap_or(Reason::DriverFailed), result.message),
        Some(reason) => Why::new(reason, result.message),
    };
    if why.reason == Reason::OutputLost {
        // Its work is done, so another attempt would do it twice.
        update.finish(DagPhase::Failed, Some(why));
    } else if let Some(stop) = stop {
        update.end_stopped_attempt(stop);
    } else if why.reason == Reason::DeadlineExceeded {
        update.finish(DagPhase::Killed, Some(deadline_exceeded()));
    } else if result.refused {
        update.uncount_attempt();
        update.refuse(why);
    } else {
        update.fail_attempt(why);
    }
}
