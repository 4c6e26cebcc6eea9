//! A driver's pod, from its creation to its result.
//!
//! The order is: create the pod, add the finalizer, write the intent, let the pod start, end its sessions, write the
//! result.
//!
//! A pod runs its program once at most, and cannot start before an intent names its UID.

use jiff::SignedDuration;

use super::{
    Action, Exit, Pod, PodState, Rules, Session, Why,
    attempt::end_as,
    dag::{Life, deadline_exceeded},
    line::Standing,
    progress,
};
use crate::{
    api::{DagPhase, DriverResult, Stop, Submission, TezSessionSpec, fingerprint},
    plan::{self, paths::Base},
    pods,
    proto::DriverConfig,
    queues::{Claim, Role},
};

/// For its log.
const KEPT_FOR: SignedDuration = SignedDuration::from_mins(10);

impl<'a> Rules<'a> {
    /// The pod that was made for its next attempt.
    pub(super) fn pod_for(&self, life: &Life) -> Option<&'a Pod> {
        let pod = self.world.pods.get(&pods::driver_name(&life.dag.own_session_name()))?;
        pod.driver.as_ref().is_some_and(|of| of.ticket == ticket(life) && pod.meta.deleted.is_none()).then_some(pod)
    }

    pub(super) fn create_driver(&mut self, life: &mut Life, session: &Session) {
        let (dag, Ok(spec)) = (life.dag, &session.spec) else { return };
        if let Err(faults) = config(life, spec) {
            return life.refuse(Why::new("InvalidSpec", faults));
        }
        let name = &dag.meta.name;
        if dag.spec.as_ref().is_ok_and(|spec| spec.session.is_none()) {
            life.status.session = Some(session.meta.name.clone());
        }
        life.wait(
            DagPhase::Queued,
            self.hindrance_to_pods(name).unwrap_or(Why::new("Starting", "creating the driver pod")),
        );
        if let Some(old) = self.world.pods.get(&pods::driver_name(&dag.own_session_name())) {
            return self.delete(old);
        }
        if let (Some(queue), Some(driver)) = (&spec.queue, dag.spec.as_ref().ok().and_then(|spec| spec.driver.as_ref()))
        {
            let (master, worker) = pods::sizes(spec);
            let (role, head, since) =
                (Role::Driver(master + worker), pods::driver_size(spec, driver), life.status.queue_time);
            let claim = Claim {
                queue: queue.clone(),
                role,
                head,
                needed: 1,
                wanted: 1,
                since: since.unwrap_or_default(),
                ..Default::default()
            };
            self.decision.claims.insert(name.clone(), claim);
        }
        // The ticket is made of the status, which must not change under it.
        if life.status.queue_time == dag.status.queue_time && self.room(name, spec) > 0 {
            let (spec, session) = (spec.clone(), session.meta.name.clone());
            self.create(Action::CreateDriver { dag: name.clone(), spec, session, ticket: ticket(life) });
        }
    }

    /// Its deadline starts only once the pod has a node.
    pub(super) fn bind_driver(&mut self, life: &mut Life, pod: &Pod) -> Standing<'static> {
        match (self.host_of(life.dag), &pod.state) {
            (Err(why), _) => {
                self.delete(pod);
                life.wait(DagPhase::Pending, why);
            }
            (Ok(_), PodState::Waiting(why)) if pod.scheduled.is_none() => life.wait(DagPhase::Queued, about(pod, why)),
            (Ok(session), _) => {
                life.begin_attempt(pod, Some(&session));
                return Standing::Starting;
            }
        }
        Standing::First
    }

    pub(super) fn follow_driver(&mut self, life: &mut Life, submission: &Submission) {
        let world = self.world;
        let pod = submission
            .driver
            .as_ref()
            .and_then(|name| world.pods.get(name))
            .filter(|pod| pod.meta.uid == submission.master_uid);
        let Some(pod) = pod.filter(|pod| !matches!(pod.state, PodState::Ended { .. })) else {
            self.decision.needs_fresh_pods |= pod.is_none();
            let result = submission.result.clone().or_else(|| result_in(pod?));
            if !world.opened.values().any(|client| client.owner == pods::driver_identity(&submission.master_uid)) {
                return settle(life, result, pod, submission.stop.as_ref());
            }
            // The pod may be gone by the time that they have.
            life.status.submission = Some(Submission { result, ..submission.clone() });
            return life
                .wait(DagPhase::Running, Why::new("Stopping", "waiting for the sessions that it opened to end"));
        };
        let stop = submission.stop.clone().or_else(|| {
            let (phase, Why { reason, message }) = self.reason_to_stop_driver(life, submission, pod)?;
            Some(Stop { phase, reason, message, since: self.now })
        });
        let why = match (&stop, &pod.state) {
            _ if pod.node_silent => self.unreachable(),
            (Some(stop), _) => {
                Some(Why::new("Stopping", format!("waiting for the driver to end, since {}", stop.message)))
            }
            (None, PodState::Waiting(why)) => {
                self.start_driver(life, submission, pod);
                Some(self.world.refusal.as_ref().map_or_else(|| about(pod, why), |refusal| refusal.why.clone()))
            }
            (None, _) => None,
        };
        if submission.stop.is_some() {
            self.delete(pod);
        }
        life.enter(DagPhase::Running, why);
        let mut result = submission.result.clone();
        if stop.is_some() && matches!(pod.state, PodState::Waiting(_)) {
            // If it starts after all, its own report replaces this one.
            result.get_or_insert(DriverResult { reason: "NotStarted".into(), ..Default::default() });
        }
        life.status.submission = Some(Submission { stop, result, ..submission.clone() });
    }

    /// After an edit the work that the intent was written for is no longer to be had, and the start times out.
    fn start_driver(&mut self, life: &Life, submission: &Submission, pod: &Pod) {
        let config = pod.launch.as_ref().and_then(|launch| config(life, &launch.spec).ok());
        if let Some(mut config) = config.filter(|_| life.status.work_hash.as_ref() == Some(&life.dag.work)) {
            let run = config.run.get_or_insert_default();
            run.key.clone_from(&submission.key);
            run.deadline_millis = submission.deadline.map(|end| end.0.as_millisecond() - self.now.0.as_millisecond());
            self.act(Action::StartDriver { pod: pod.meta.name.clone(), config: Box::new(config) });
        }
    }

    fn reason_to_stop_driver(&mut self, life: &Life, submission: &Submission, pod: &Pod) -> Option<(DagPhase, Why)> {
        let has_session = life.status.session.as_ref().is_none_or(|name| self.named_host(name).is_some());
        if let Some(why) = self.reason_to_kill_dag(life, submission, has_session) {
            return Some((DagPhase::Killed, why));
        }
        let (PodState::Waiting(why), limit) = (&pod.state, pod.launch.as_ref()?.spec.start_timeout()?) else {
            return None;
        };
        let message = format!("the driver did not start within {limit:#}: {}", about(pod, why).message);
        let timed_out = self.elapsed(pod.scheduled.max(life.status.start_time)?, limit);
        timed_out.then(|| (DagPhase::Failed, Why::new("StartTimeout", message)))
    }

    /// `adopted` names the pods that a waiting DAG has taken for its own.
    pub(super) fn tend_drivers(&mut self, adopted: &[&String]) {
        let world = self.world;
        let mut alive = Vec::new();
        for (pod, of) in world.pods.values().filter_map(|pod| Some((pod, pod.driver.as_ref()?))) {
            let dag = world.dag(&of.dag).filter(|dag| pod.meta.owner.as_ref() == Some(&dag.meta.uid));
            let submission =
                dag.and_then(|dag| dag.status.submission.as_ref()).filter(|it| it.master_uid == pod.meta.uid);
            let is_needed = match pod.state {
                _ if submission.is_some() => true,
                PodState::Ended { at, .. } => !self.elapsed(at, KEPT_FOR),
                _ => adopted.contains(&&pod.meta.name) || world.shelf.has_unread(),
            };
            if !is_needed {
                self.delete(pod);
            }
            if submission.is_some_and(|it| it.stop.is_none()) && pod.is_live() {
                alive.push(pods::driver_identity(&pod.meta.uid));
            }
            self.claim_for(&of.dag, pod);
        }
        for (name, _) in
            world.opened.iter().filter(|(_, client)| client.killed != Some(true) && !alive.contains(&client.owner))
        {
            self.act(Action::KillSession { name: name.clone() });
        }
    }

    fn claim_for(&mut self, dag: &str, pod: &Pod) {
        let of_session = || self.host_of(self.world.dag(dag)?).ok()?.spec.as_ref().ok()?.queue.clone();
        let queue = || self.world.policy.charged(pod.queue.as_deref(), of_session().as_deref()).map(str::to_owned);
        if let Some(queue) = (pod.taken() != Default::default()).then(queue).flatten() {
            let (role, pods) = (Role::Driver(Default::default()), u32::from(pod.is_live()));
            let claim = Claim {
                queue,
                role,
                head: pod.size,
                pods,
                used: pod.size,
                needed: pods,
                wanted: pods,
                ..Default::default()
            };
            self.decision.claims.insert(dag.to_owned(), claim);
        }
    }
}

fn ticket(life: &Life) -> String {
    fingerprint(&(&life.dag.work, life.status.queue_time, life.status.attempts))
}

fn about(pod: &Pod, why: &Why) -> Why {
    Why::new(&why.reason, format!("pod {}: {}", pod.meta.name, why.message))
}

fn config(life: &Life, session: &TezSessionSpec) -> Result<DriverConfig, String> {
    let base = Base::new(session.working_directory.as_deref())?;
    let revision = life.status.revision.unwrap_or_default();
    plan::driver(&life.dag.meta.name, revision, &*life.work()?, &base).map_err(|faults| faults.to_string())
}

/// What the launcher has left in the pod's termination log.
fn result_in(pod: &Pod) -> Option<DriverResult> {
    let PodState::Ended { exit: Exit::InOrder { reason }, .. } = &pod.state else { return None };
    serde_json::from_str(reason).ok()
}

/// Nothing of the attempt runs any more.
fn settle(life: &mut Life, result: Option<DriverResult>, pod: Option<&Pod>, stop: Option<&Stop>) {
    let Some(result) = result else {
        let cause = match pod.map(|pod| &pod.state) {
            Some(PodState::Ended { exit: Exit::Failed { cause }, .. }) => format!("the driver pod ended ({cause})"),
            Some(_) => "its report was cut short".into(),
            None => "the driver pod was deleted or evicted".into(),
        };
        return match stop {
            Some(stop) => life.lose_stopped_attempt(stop, "DriverLost", &cause),
            None => life
                .fail_attempt(Why::new("DriverLost", format!("the outcome of this attempt is unknown, since {cause}"))),
        };
    };
    life.status.log_tail = progress::tail(&result.log);
    life.status.logs = result.logs;
    let message =
        if result.reason == "DriverException" { super::diagnostics::summary(&result.message) } else { result.message };
    let why = Why::new(super::diagnostics::word(&result.reason).unwrap_or("DriverFailed"), message);
    match (result.reason.as_str(), stop) {
        ("", _) => {
            life.status.outputs = result.outputs;
            life.finish(DagPhase::Succeeded, None);
        }
        // Its work is done, so another attempt would do it twice.
        ("OutputLost", _) => life.finish(DagPhase::Failed, Some(why)),
        (_, Some(stop)) => end_as(life, stop),
        ("DeadlineExceeded", None) => life.finish(DagPhase::Killed, Some(deadline_exceeded())),
        _ if result.refused => {
            life.uncount_attempt();
            life.refuse(why);
        }
        _ => life.fail_attempt(why),
    }
}
