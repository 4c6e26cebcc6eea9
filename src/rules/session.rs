//! A session's status, and when it gets a master.

use jiff::SignedDuration;

use super::{
    Action, Pod, Rules, Session, Why, back_off, conditions,
    line::Dags,
    master::{Ending, EndingKind, stopped},
    workers::WorkerTrouble,
};
use crate::{
    api::{SessionPhase, SessionStatus, Time, fingerprint},
    proto::MasterState,
};

pub const RECENT_DAGS: usize = 5;
/// How long the coming and going of DAGs may wait to be written, so that a short one costs one write at most.
const DEFERRAL: SignedDuration = SignedDuration::from_millis(500);
/// DAGs that are too short to show as running reach a session's history no more often than this.
const HISTORY_INTERVAL: SignedDuration = SignedDuration::from_secs(60);
/// A master that has lasted this long ends a run of failures.
const PROVEN: SignedDuration = SignedDuration::from_secs(60);
pub const START_FAILURES: [&str; 2] = ["StartFailed", "StartTimeout"];

/// What the session can do for a waiting DAG.
pub enum Availability<'a> {
    /// Nothing, until somebody changes something.
    Closed(Why),
    /// It will take DAGs, but not yet.
    Soon(Why),
    /// Its master has just failed to start, which the first DAG in line pays for.
    StartFailed(Why),
    Ready(&'a Pod),
}

impl<'a> Rules<'a> {
    pub(super) fn availability(&mut self, ending: Option<&Ending>) -> Availability<'a> {
        let (world, name) = (self.world, &self.world.name);
        let Some(session) = world.live_session() else {
            return Availability::Closed(Why::new("SessionNotFound", format!("there is no TezSession named {name}")));
        };
        if let Some(why) = session.closed() {
            return Availability::Closed(why);
        }
        if let Some(ending) = ending.filter(|ending| ending.kind == EndingKind::NeverStarted) {
            return Availability::StartFailed(ending.why.clone());
        }
        let replaced = || Why::new("SessionRestarting", format!("session {name} is replacing its master"));
        let why = match (world.master().filter(|_| ending.is_none()), world.snapshot().map(|snapshot| snapshot.state()))
        {
            (Some(master), Some(MasterState::Ready)) if self.leaving(master, session).is_none() => {
                return Availability::Ready(master);
            }
            (Some(_), Some(MasterState::Running)) => {
                Why::new("SessionBusy", format!("session {name} is busy with a stock client's DAG or an earlier one"))
            }
            (Some(master), None | Some(MasterState::Initializing)) => self.silent_master(master, session),
            (None, _) if world.pods.is_empty() => match (self.hindrance_to_pods(name), &session.status.message) {
                (Some(why), _) => why,
                (None, Some(message)) if session.status.failures.is_some_and(|failures| failures > 1) => {
                    Why::new("BackOff", format!("session {name} pauses between failed masters: {message}"))
                }
                _ => Why::new("Starting", format!("session {name} is starting")),
            },
            _ => replaced(),
        };
        Availability::Soon(self.unreachable().unwrap_or(why))
    }

    fn silent_master(&mut self, master: &Pod, session: &Session) -> Why {
        match session.status.phase {
            Some(SessionPhase::Ready | SessionPhase::Running) if !self.link_is_lost() => {
                Why::new("Starting", format!("connecting to pod {}", master.meta.name))
            }
            Some(SessionPhase::Ready | SessionPhase::Running) => self.silence_of(master),
            _ => self.master_wait(master),
        }
    }

    /// Why a master that runs cannot be reached.
    pub(super) fn silence_of(&self, master: &Pod) -> Why {
        let name = &master.meta.name;
        if !self.world.link_to(&master.meta.uid).is_some_and(|link| link.has_other_authority) {
            return Why::new("MasterUnreachable", format!("pod {name} does not answer"));
        }
        let message = format!(
            "pod {name} was started under another certificate authority, as happens when the operator's namespace is \
             deleted. Restore the Secret tez-operator-authority and restart the operator, or delete the pod, which \
             leaves the outcome of its DAG unknown"
        );
        Why::new("AuthorityChanged", message)
    }

    /// Whether the link has been down for longer than a reconnect takes.
    pub(super) fn link_is_lost(&mut self) -> bool {
        const BLIP: SignedDuration = SignedDuration::from_secs(5);
        let link = self.world.master().and_then(|master| self.world.link_to(&master.meta.uid));
        link.and_then(|link| link.down.as_ref()).is_some_and(|(since, _)| self.elapsed(*since, BLIP))
    }

    pub(super) fn step_session(&mut self, ending: Option<&Ending>, trouble: Option<WorkerTrouble>, dags: &Dags) {
        let world = self.world;
        let Some(session) = world.live_session() else { return };
        if self.has_outlived_its_dag(session) {
            return self.act(Action::DeleteSession);
        }
        let mut status = session.status.clone();
        let edited = status.observed_generation != session.meta.generation;
        status.observed_generation = session.meta.generation;
        status.recent_dags.extend(world.recent.iter().cloned());
        let has_served =
            world.recent.iter().any(|dag| world.master().is_some_and(|pod| pod.meta.created < dag.finish_time));
        if edited || has_served && world.snapshot().is_some() {
            status.failures = None;
        }
        let master = world.master().filter(|master| master.meta.owner.as_ref() == Some(&session.meta.uid));
        if let Some(master) = master.filter(|master| status.application_id.as_ref() != Some(&master.application_id)) {
            begin(&mut status, Some(master.application_id.clone()));
        }
        if master.is_some() {
            self.follow_clients(session, trouble.as_ref(), &mut status);
        }
        status.recent_dags.sort_by_key(|dag| std::cmp::Reverse(dag.finish_time));
        status.recent_dags.truncate(RECENT_DAGS);
        let in_force = master.and_then(|pod| Some(&pod.launch.as_ref()?.spec)).or(session.spec.as_ref().ok());
        status.queue = in_force.and_then(|spec| spec.queue.clone());
        status.idle_timeout = in_force.map(|spec| spec.idle_span());
        status.dag_deadline = in_force.and_then(|spec| spec.dag_deadline.clone());
        match (ending, master) {
            (Some(ending), _) => self.record(ending, dags, &mut status),
            (None, Some(master)) => self.mirror(master, session, trouble, &mut status),
            (None, None) => self.sleep_or_wake(session, dags, &mut status),
        }
        let obstacle = match &session.spec {
            Err(why) => Some(why.clone()),
            Ok(_) => self.unreachable(),
        };
        conditions::of_session(&mut status, session, master, obstacle, self.now);
        if status == session.status {
            return;
        }
        // A master that is stopping waits for its clients' results to be written.
        let can_wait = world.snapshot().is_some_and(|snapshot| snapshot.state() != MasterState::Shutdown)
            && without_dags(&status) == without_dags(&session.status);
        let last_entry = session.status.recent_dags.first().map(|dag| dag.finish_time);
        if can_wait
            && without_history(&status) == without_history(&session.status)
            && last_entry.is_some_and(|time| !self.elapsed(time, HISTORY_INTERVAL))
        {
            return;
        }
        self.decision.defers_status = can_wait && !self.elapsed(world.deferred_since.unwrap_or(self.now), DEFERRAL);
        if !self.decision.defers_status {
            self.act(Action::WriteSession(Box::new(status)));
        }
    }

    /// A DAG's own session ends with it, and is made anew if the DAG describes another before it starts.
    fn has_outlived_its_dag(&self, session: &Session) -> bool {
        let Some(owner) = session.meta.owner.as_ref().filter(|_| session.client().is_none()) else { return false };
        let Some(dag) = self.world.own_dags().find(|dag| dag.meta.uid == *owner) else { return true };
        let described = dag.spec.as_ref().ok().and_then(|spec| spec.session.as_ref());
        let differs =
            session.written.as_deref().is_ok_and(|spec| described.map(fingerprint) != Some(fingerprint(spec)));
        dag.status.submission.is_none() && (dag.status.is_finished() || dag.meta.deleted.is_some() || differs)
    }

    fn record(&mut self, ending: &Ending, dags: &Dags, status: &mut SessionStatus) {
        if !ending.recorded {
            explain(status, Some(ending.why.clone()));
            status.end_time = Some(self.now);
            // An attempt that waits for a new master is the one that pays.
            if ending.kind == EndingKind::NeverStarted && self.world.claimant().is_none() {
                status.failed_attempt.clone_from(&dags.next_attempt);
            }
            status.failures =
                (ending.kind != EndingKind::Orderly).then(|| status.failures.unwrap_or(0).saturating_add(1));
        }
        (status.workers, status.idle_since, status.client_dag) = (0, None, None);
        status.current_dag = self.world.claimant().map(|dag| dag.meta.name.clone());
    }

    fn mirror(&mut self, master: &Pod, session: &Session, trouble: Option<WorkerTrouble>, status: &mut SessionStatus) {
        let Some(snapshot) = self.world.snapshot().filter(|snapshot| snapshot.state() != MasterState::Initializing)
        else {
            if status.phase == Some(SessionPhase::Initializing) {
                explain(status, Some(self.master_wait(master)));
            } else if self.link_is_lost() {
                explain(status, Some(self.silent_master(master, session)));
            }
            return;
        };
        let running = snapshot.state() == MasterState::Running;
        status.phase = Some(if running { SessionPhase::Running } else { SessionPhase::Ready });
        let claimant = self.world.claimant().filter(|_| running).map(|dag| dag.meta.name.clone());
        status.current_dag = status.client_dag.as_ref().map(|dag| dag.name.clone()).or(claimant);
        status.workers = u32::try_from(snapshot.workers.len()).unwrap_or(u32::MAX);
        status.idle_since = snapshot.idle_since_millis.map(Time::from_millis);
        if status.failures.is_some() && self.elapsed(master.meta.created, PROVEN) {
            status.failures = None;
        }
        let leaving = self.leaving(master, session).map(|reason| {
            Why::new(reason, format!("{}; the master stops after its current DAG", stopped(reason).message))
        });
        explain(status, leaving.or(trouble.map(|trouble| trouble.why).filter(|why| why.reason != "Starting")));
    }

    fn sleep_or_wake(&mut self, session: &Session, dags: &Dags, status: &mut SessionStatus) {
        (status.workers, status.idle_since, status.current_dag) = (0, None, None);
        status.phase = Some(SessionPhase::Shutdown);
        if self.retire_client_session(session, status) {
            return;
        }
        let Ok(spec) = &session.spec else { return };
        let continues = self.world.orphan().map(|orphan| (orphan.application_id.clone(), orphan.master));
        if spec.is_suspended() && continues.is_none() {
            return explain(status, Some(stopped("Suspended")));
        }
        if self.world.claimant().is_some() && continues.is_none() {
            return;
        }
        if let Some(ended) = status.end_time {
            let reason = status.reason.as_deref().unwrap_or_default();
            let owed = ["SpecChanged", "Suspended", "InvalidSpec", "QueueRefused"].contains(&reason)
                || START_FAILURES.contains(&reason);
            let wanted = dags.waiting || continues.is_some() || owed || spec.idle_timeout().is_none();
            // One lost master is replaced at once.
            let repeats = status.failures.unwrap_or(0).saturating_sub(u32::from(reason == "MasterLost"));
            if !wanted || (repeats > 0 && !self.elapsed(ended, back_off(repeats))) {
                return;
            }
        }
        self.pods_wanted = 2;
        let has_room = self.room(&self.world.name, spec) > 0;
        if has_room || dags.waiting || continues.is_some() || status.end_time.is_none() {
            begin(status, None);
            let hindrance = self.hindrance_to_pods(&self.world.name);
            explain(status, Some(hindrance.unwrap_or(Why::new("Starting", "creating the master pod"))));
        }
        if !has_room {
            return;
        }
        let continues = continues.or(session.client().map(|client| (client.application_id.clone(), 1)));
        self.create(Action::CreateMaster { spec: spec.clone(), continues });
    }
}

fn without_dags(status: &SessionStatus) -> SessionStatus {
    SessionStatus {
        phase: status.phase.map(|phase| if phase == SessionPhase::Running { SessionPhase::Ready } else { phase }),
        current_dag: None,
        client_dag: None,
        client_dags: None,
        ..without_history(status)
    }
}

fn without_history(status: &SessionStatus) -> SessionStatus {
    SessionStatus { recent_dags: Vec::new(), idle_since: None, ..status.clone() }
}

fn begin(status: &mut SessionStatus, application_id: Option<String>) {
    status.phase = Some(SessionPhase::Initializing);
    status.failed_attempt = None;
    (status.application_id, status.end_time, status.client_dags) = (application_id, None, None);
}

fn explain(status: &mut SessionStatus, why: Option<Why>) {
    (status.reason, status.message) = why.map(|why| (why.reason, why.message)).unzip();
}
