//! A session's status, and when it gets a master.

use jiff::SignedDuration;

use super::{
    Action, Pod, Rules, Session, Why, back_off, conditions,
    master::{Ending, EndingKind, stopped, unwanted},
    queue::Dags,
    workers::WorkerTrouble,
};
use crate::{
    api::{SessionPhase, SessionStatus, Time, fingerprint},
    proto::MasterState,
};

const RECENT_DAGS: usize = 5;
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
        match &session.spec {
            Err(fault) => return Availability::Closed(Why::new("SessionInvalid", format!("session {name}: {fault}"))),
            Ok(spec) if spec.is_suspended() => {
                return Availability::Closed(Why::new("SessionSuspended", format!("session {name} is suspended")));
            }
            Ok(spec) if spec.client.is_some() => {
                return Availability::Closed(Why::new(
                    "SessionInvalid",
                    format!("session {name} is a stock client's own"),
                ));
            }
            Ok(_) => {}
        }
        if let Some(ending) = ending.filter(|ending| ending.kind == EndingKind::NeverStarted) {
            return Availability::StartFailed(ending.why.clone());
        }
        let replaced = || Why::new("SessionRestarting", format!("session {name} is replacing its master"));
        let why = match (world.master().filter(|_| ending.is_none()), world.snapshot().map(|snapshot| snapshot.state()))
        {
            (Some(master), Some(MasterState::Ready)) if unwanted(master, session).is_none() => {
                return Availability::Ready(master);
            }
            (Some(_), Some(MasterState::Running)) => {
                Why::new("SessionBusy", format!("session {name} is busy with a stock client's DAG or an earlier one"))
            }
            (Some(master), None | Some(MasterState::Initializing)) => self.silent_master(master, session),
            (None, _) if world.pods.is_empty() => match (&world.refusal, &session.status.message) {
                (Some(refusal), _) => refusal.why.clone(),
                (None, Some(message)) if session.status.failures.is_some_and(|failures| failures > 1) => {
                    Why::new("BackOff", format!("session {name} pauses between failed masters: {message}"))
                }
                _ => Why::new("Starting", format!("session {name} is starting")),
            },
            _ => replaced(),
        };
        Availability::Soon(self.unreachable().unwrap_or(why))
    }

    fn silent_master(&self, master: &Pod, session: &Session) -> Why {
        match session.status.phase {
            Some(SessionPhase::Ready | SessionPhase::Running) => {
                Why::new("MasterUnreachable", format!("pod {} does not answer", master.meta.name))
            }
            _ => self.master_wait(master),
        }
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
        status.recent_dags.splice(0..0, dags.finished.iter().cloned());
        if edited || !dags.finished.is_empty() && world.snapshot().is_some() {
            status.failures = None;
        }
        let master = world.master().filter(|master| master.meta.owner.as_ref() == Some(&session.meta.uid));
        if let Some(master) = master.filter(|master| status.application_id.as_ref() != Some(&master.application_id)) {
            begin(&mut status, Some(master.application_id.clone()));
        }
        if master.is_some() {
            self.follow_clients(session, trouble.as_ref(), &mut status);
        }
        status.recent_dags.truncate(RECENT_DAGS);
        match (ending, master) {
            (Some(ending), _) => self.record(ending, &mut status),
            (None, Some(master)) => self.mirror(master, session, trouble, &mut status),
            (None, None) => self.sleep_or_wake(session, dags, &mut status),
        }
        let obstacle = match &session.spec {
            Err(fault) => Some(Why::new("InvalidSpec", fault)),
            Ok(_) => self.unreachable(),
        };
        conditions::of_session(&mut status, session, master, obstacle, self.now);
        if status != session.status {
            self.act(Action::WriteSession(Box::new(status)));
        }
    }

    /// A DAG's own session ends with it, and is made anew if the DAG describes another before it starts.
    fn has_outlived_its_dag(&self, session: &Session) -> bool {
        let Some(owner) = &session.meta.owner else { return false };
        let Some(dag) = self.world.own_dags().find(|dag| dag.meta.uid == *owner) else { return true };
        let described = dag.spec.as_ref().ok().and_then(|spec| spec.session.as_ref());
        let differs = session.spec.as_deref().is_ok_and(|spec| described.map(fingerprint) != Some(fingerprint(spec)));
        dag.status.submission.is_none() && (dag.status.is_finished() || dag.meta.deleted.is_some() || differs)
    }

    fn record(&mut self, ending: &Ending, status: &mut SessionStatus) {
        if !ending.recorded {
            explain(status, Some(ending.why.clone()));
            status.end_time = Some(self.now);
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
        let leaving = unwanted(master, session).map(|reason| {
            Why::new(reason, format!("{}; the master stops after its current DAG", stopped(reason).message))
        });
        explain(status, leaving.or(trouble.map(|trouble| trouble.why).filter(|why| why.reason != "Starting")));
    }

    fn sleep_or_wake(&mut self, session: &Session, dags: &Dags, status: &mut SessionStatus) {
        (status.workers, status.idle_since, status.current_dag) = (0, None, None);
        status.phase = Some(SessionPhase::Shutdown);
        let Ok(spec) = &session.spec else { return };
        if self.retire_client_session(session, status) {
            return;
        }
        let continues = self.world.orphan().map(|orphan| (orphan.application_id.clone(), orphan.master));
        if spec.is_suspended() && continues.is_none() {
            return explain(status, Some(stopped("Suspended")));
        }
        if self.world.claimant().is_some() && continues.is_none() {
            return;
        }
        if let Some(ended) = status.end_time {
            let reason = status.reason.as_deref().unwrap_or_default();
            let owed = ["SpecChanged", "Suspended"].contains(&reason) || START_FAILURES.contains(&reason);
            let wanted = dags.waiting || continues.is_some() || owed || spec.idle_timeout().is_none();
            // One lost master is replaced at once.
            let repeats = status.failures.unwrap_or(0).saturating_sub(u32::from(reason == "MasterLost"));
            if !wanted || (repeats > 0 && !self.elapsed(ended, back_off(repeats))) {
                return;
            }
        }
        begin(status, None);
        let refusal = self.world.refusal.as_ref().map(|refusal| refusal.why.clone());
        explain(status, Some(refusal.unwrap_or(Why::new("Starting", "creating the master pod"))));
        let continues = continues.or(session.client().map(|client| (client.application_id.clone(), 1)));
        self.create(Action::CreateMaster { spec: spec.clone(), continues });
    }
}

fn begin(status: &mut SessionStatus, application_id: Option<String>) {
    status.phase = Some(SessionPhase::Initializing);
    (status.application_id, status.end_time, status.client_dags) = (application_id, None, None);
}

fn explain(status: &mut SessionStatus, why: Option<Why>) {
    (status.reason, status.message) = why.map(|why| (why.reason, why.message)).unzip();
}
