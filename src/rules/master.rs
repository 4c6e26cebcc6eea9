//! When a master is over, and what it is told while it is not.

use jiff::SignedDuration;

use super::{Action, Call, Exit, Pod, PodState, Rules, Session, Why, line::Dags};
use crate::{
    api::{SessionPhase, Time},
    proto::{MasterState, Outcome},
};

/// How long a DAG gets to end by itself before its pods are deleted.
const GRACE: SignedDuration = SignedDuration::from_secs(15);
/// How long a master with no DAG may stay out of reach.
const PATIENCE: SignedDuration = SignedDuration::from_secs(60);
/// A link that was only just opened, as after an operator restart, proves nothing yet.
const TIME_TO_CONNECT: SignedDuration = SignedDuration::from_secs(5);
/// Keeps back-to-back DAGs from costing two pod writes each.
const SHIELD_LINGERS: SignedDuration = SignedDuration::from_secs(30);

/// The end of a master, and so of all the session's pods.
pub struct Ending {
    pub why: Why,
    pub kind: EndingKind,
    /// Pods go only once status has the reason, which would otherwise go with them.
    pub recorded: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum EndingKind {
    Orderly,
    NeverStarted,
    Lost,
}

impl Rules<'_> {
    /// `None` while a master lives or starts, and when there are no pods and nothing to record.
    pub(super) fn master_ending(&mut self) -> Option<Ending> {
        let world = self.world;
        let settled =
            |why| (!world.pods.is_empty()).then_some(Ending { why, kind: EndingKind::Orderly, recorded: true });
        let is_ours =
            |session: &&Session| world.master().is_none_or(|pod| pod.meta.owner.as_ref() == Some(&session.meta.uid));
        let Some(session) = world.live_session().filter(is_ours) else {
            return settled(Why::new("SessionDeleted", format!("the session {} was deleted", world.name)));
        };
        let status = &session.status;
        let is_known = world.master().is_none_or(|pod| status.application_id.as_ref() == Some(&pod.application_id));
        if is_known && (status.end_time.is_some() || status.application_id.is_none()) {
            return settled(Why::new(
                status.reason.clone().unwrap_or_default(),
                status.message.clone().unwrap_or_default(),
            ));
        }
        let starting = !is_known || status.phase == Some(SessionPhase::Initializing);
        let (kind, why) = match world.master() {
            Some(master) => self.end_of(master, session, starting)?,
            None => (EndingKind::Lost, Why::new("MasterLost", "the master pod was deleted")),
        };
        self.decision.needs_fresh_pods |= kind != EndingKind::Orderly;
        Some(Ending { why, kind, recorded: false })
    }

    fn end_of(&mut self, master: &Pod, session: &Session, starting: bool) -> Option<(EndingKind, Why)> {
        let lost = |message: String| Some((EndingKind::Lost, Why::new("MasterLost", message)));
        match &master.state {
            _ if master.is_live() && session.client().is_some_and(|client| client.killed == Some(true)) => {
                return Some((EndingKind::Orderly, super::clients::killed()));
            }
            _ if master.meta.deleted.is_some() => return lost("the master pod was deleted or evicted".into()),
            PodState::Ended { exit: Exit::InOrder { reason }, .. } => {
                return Some((EndingKind::Orderly, stopped(reason)));
            }
            PodState::Ended { exit: Exit::Failed { cause }, .. } if starting => {
                return Some((
                    EndingKind::NeverStarted,
                    Why::new("StartFailed", format!("the master did not start: {cause}")),
                ));
            }
            PodState::Ended { exit: Exit::Failed { cause }, .. } => return lost(format!("the master ended: {cause}")),
            _ => {}
        }
        let submission = self.world.claimant().and_then(|dag| dag.status.submission.as_ref());
        if let Some(submission) = submission.filter(|submission| submission.master_uid == master.meta.uid) {
            let overdue = submission.stop.as_ref().is_some_and(|stop| self.elapsed(stop.since, GRACE));
            let has_result =
                self.world.run(&master.meta.uid, &submission.key).is_some_and(|run| run.outcome() != Outcome::None);
            let why = Why::new("StoppedByForce", format!("a DAG had not ended {GRACE:#} after it was told to"));
            return (overdue && !has_result).then_some((EndingKind::Orderly, why));
        }
        if self.world.snapshot().is_some_and(|snapshot| snapshot.state() != MasterState::Initializing) {
            return None;
        }
        if let Some(reason) = self.leaving(master, session).filter(|_| starting && submission.is_none()) {
            return Some((EndingKind::Orderly, stopped(reason)));
        }
        let down = self.world.link_to(&master.meta.uid).and_then(|link| link.down.as_ref());
        if starting {
            let limit = session.spec.as_ref().ok()?.start_timeout()?;
            let timed_out = self.elapsed(master.scheduled?, limit)
                && down.is_none_or(|(since, _)| self.elapsed(*since, TIME_TO_CONNECT));
            let message = format!("the master did not start within {limit:#}: {}", self.master_wait(master).message);
            return timed_out.then(|| (EndingKind::NeverStarted, Why::new("StartTimeout", message)));
        }
        let (since, cause) = down?;
        if self.elapsed(*since, PATIENCE) {
            lost(format!("the master has not answered for {PATIENCE:#}: {cause}"))
        } else {
            None
        }
    }

    /// What a master that is not yet ready is waiting for.
    pub(super) fn master_wait(&self, master: &Pod) -> Why {
        match &master.state {
            PodState::Waiting(_) if let Some(refusal) = &self.world.refusal => refusal.why.clone(),
            PodState::Waiting(why) => Why::new(&why.reason, format!("pod {}: {}", master.meta.name, why.message)),
            _ => Why::new("Starting", format!("pod {} is starting Tez", master.meta.name)),
        }
    }

    /// A pod that may still be running, although nothing is heard from it or its node.
    pub(super) fn unreachable(&mut self) -> Option<Why> {
        const OVERDUE: SignedDuration = SignedDuration::from_secs(30);
        let world = self.world;
        let cut_off = |pod: &&Pod| world.snapshot().is_none() && !matches!(pod.state, PodState::Ended { .. });
        let mut candidates = world.pods.values().filter(cut_off);
        let pod =
            candidates.find(|pod| pod.node_silent || pod.meta.deleted.is_some_and(|end| self.elapsed(end, OVERDUE)))?;
        let message = format!(
            "the node of pod {} does not answer, and the pod may still be running. Once the node is known to be off, \
             delete it or taint it node.kubernetes.io/out-of-service",
            pod.meta.name
        );
        Some(Why::new("NodeUnreachable", message))
    }

    pub(super) fn tend_master(&mut self, ending: Option<&Ending>, dags: &Dags) {
        let world = self.world;
        self.answer_unclaimed_runs();
        if ending.is_some_and(|ending| ending.recorded) {
            // An ended master's pod is the evidence by which its DAG is settled.
            let is_evidence = |pod: &Pod| {
                pod.launch.is_some() && !pod.is_live() && world.claimant().is_some() && world.orphan().is_none()
            };
            world.pods.values().filter(|pod| !is_evidence(pod)).for_each(|pod| self.delete(pod));
        }
        let (None, Some(master), Some(session), Some(snapshot)) =
            (ending, world.master(), world.live_session(), world.snapshot())
        else {
            return;
        };
        let busy = world.claimant().is_some() || dags.starting || snapshot.state() == MasterState::Running;
        if let Some(reason) = self.leaving(master, session).filter(|_| !busy && snapshot.state() == MasterState::Ready)
        {
            self.call(Call::StopIfIdle(reason));
        }
        let idle_since = snapshot.idle_since_millis.map(Time::from_millis);
        if busy && !master.shielded {
            self.decision.actions.insert(0, Action::ShieldMaster(true));
        } else if !busy && master.shielded && idle_since.is_some_and(|since| self.elapsed(since, SHIELD_LINGERS)) {
            self.act(Action::ShieldMaster(false));
        }
    }

    /// No DAG claims a run once its result is in status, or once the DAG has been removed by force.
    fn answer_unclaimed_runs(&mut self) {
        let world = self.world;
        let claimed =
            |key: &str| world.own_dags().any(|dag| dag.status.submission.as_ref().is_some_and(|s| s.key == key));
        for run in world
            .snapshot()
            .iter()
            .flat_map(|snapshot| &snapshot.runs)
            .filter(|run| run.client.is_none() && !claimed(&run.key))
        {
            let (key, cause) = (run.key.clone(), "its TezDag has gone".into());
            self.call(if run.outcome() == Outcome::None { Call::Kill { key, cause } } else { Call::Acknowledge(key) });
        }
    }
}

/// Why this master should go once it has no DAG.
pub(super) fn unwanted(master: &Pod, session: &Session) -> Option<&'static str> {
    let started_with = &master.launch.as_ref()?.spec;
    match &session.spec {
        Err(why) => (why.reason == "QueueRefused").then_some("QueueRefused"),
        Ok(spec) if spec.is_suspended() => Some("Suspended"),
        // A client cannot follow its session to a new master, so new defaults and caps are for its next one.
        Ok(spec) if spec.client.is_some() => {
            spec.queue.as_ref().filter(|_| spec.queue != started_with.queue).map(|_| "SpecChanged")
        }
        Ok(spec) => (!started_with.same_master_as(spec)).then_some("SpecChanged"),
    }
}

pub(super) fn stopped(reason: &str) -> Why {
    let message = match reason {
        "IdleTimeout" => "no DAG came within the idle timeout",
        "Finished" => "its client is done with it",
        "ClientLost" => "its client has stopped answering",
        "Suspended" => "the session is suspended",
        "SpecChanged" => "its spec or its queue has changed, which takes a new master",
        "QueueRefused" => "no queue takes the session any more",
        "Reclaimed" => "other work needs its room in the queues",
        "ClassesChanged" => {
            "a DAG brings other versions of classes that the master had loaded, which takes a new master"
        }
        "TezError" => "Tez ended a DAG in ERROR, which takes a new master",
        _ => return Why::new("Stopped", format!("the master stopped: {reason}")),
    };
    Why::new(reason, message)
}
