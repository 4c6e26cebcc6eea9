//! What the rules know of one session.

use tez_api::{RecentDag, Recoverable, SessionPhase, TezSessionSpec, Time};
use tez_compile::pods::PodRole;
use tez_proto::{MasterState, Run, Snapshot};

use crate::{
    action::{Action, Call},
    change::{Change, Kind, Object},
    decision::Decision,
    objects::{dag::Dag, home::Home, link::Link, pod::Pod, session::Session},
    workload::Workload,
};

pub const RECENT_DAGS: usize = 5;

#[derive(Clone, Debug)]
pub struct SessionState {
    /// DAGs and pods can name a session that does not exist, so there may be a name and no session.
    pub name: String,
    pub session: Option<Session>,
    pub workload: Workload,
    /// The link to the current master or, if that has gone, to the last one.
    pub link: Option<Link>,
    /// The DAGs that have finished since the session's status was written. A crash costs only these entries.
    pub(crate) recent: Vec<RecentDag>,
    /// Since when the session's status has had news that can wait.
    pub(crate) deferred_since: Option<Time>,
}

impl SessionState {
    pub(crate) fn new(name: String) -> Self {
        let workload = Workload::new(Home::Session(name.clone()));
        Self { name, session: None, workload, link: None, recent: Vec::new(), deferred_since: None }
    }

    pub(crate) fn apply(&mut self, change: Change) {
        match change {
            Change::Put(Object::Session(session)) => return self.put_session(session),
            Change::Gone { kind: Kind::Session, ref uid, .. } => {
                self.session.take_if(|session| session.meta.uid == *uid);
                self.workload.parked.mark_waiting_dirty();
            }
            Change::Put(Object::Dag(ref dag)) if self.workload.is_news(dag) => self.note_if_finished(dag),
            Change::Policy(ref policy) => {
                if let Some(session) = &mut self.session {
                    session.apply_policy(policy);
                }
            }
            _ => {}
        }
        self.workload.apply(change);
    }

    fn put_session(&mut self, mut session: Session) {
        if session.meta.version <= self.session.as_ref().map_or(0, |old| old.meta.version) {
            return;
        }
        if session.succeed(self.session.as_ref(), &self.workload.policy) {
            self.workload.parked.mark_waiting_dirty();
        }
        self.recent.retain(|dag| !session.status.recent_dags.contains(dag));
        self.session = Some(session);
    }

    fn note_if_finished(&mut self, dag: &Dag) {
        let was_running = self.workload.dags.get(&dag.meta.name).is_some_and(|old| old.status.submission.is_some());
        if was_running && let (Some(phase), Some(finish_time)) = (dag.status.phase, dag.status.finish_time) {
            let name = dag.meta.name.clone();
            self.recent.insert(0, RecentDag { name, phase, finish_time, query: None, message: None });
            self.recent.truncate(RECENT_DAGS);
        }
    }

    pub(crate) fn note_deferral(&mut self, decision: &Decision) {
        if decision.defers_status {
            self.deferred_since.get_or_insert(decision.now());
        } else {
            self.deferred_since = None;
        }
    }

    pub fn master(&self) -> Option<&Pod> {
        self.workload.pods.values().find(|pod| matches!(pod.role, PodRole::Master(_)))
    }

    pub(crate) fn workers(&self) -> impl Iterator<Item = &Pod> {
        self.workload.pods.values().filter(|pod| pod.role == PodRole::Worker)
    }

    /// The workers that run but have not attached. One that was made before its master ran waits to hear the address.
    pub fn unattached_workers(&self) -> impl Iterator<Item = &Pod> {
        let is_starting = self.session.as_ref().is_some_and(|it| it.status.phase == Some(SessionPhase::Initializing));
        self.workers().filter(move |pod| {
            let is_absent = self.snapshot().map_or(is_starting, |snapshot| !snapshot.workers.contains(&pod.meta.name));
            is_absent && pod.is_live() && !pod.is_waiting()
        })
    }

    pub(crate) fn live_pods(&self) -> u32 {
        self.workload.pods.values().filter(|pod| pod.is_live()).count() as u32
    }

    /// The session, unless it is being deleted.
    pub(crate) fn live_session(&self) -> Option<&Session> {
        self.session.as_ref().filter(|session| session.meta.deleted.is_none())
    }

    pub(crate) fn link_to(&self, master_uid: &str) -> Option<&Link> {
        self.link.as_ref().filter(|link| link.master_uid == master_uid)
    }

    /// What the current master says, while it can be reached.
    pub(crate) fn snapshot(&self) -> Option<&Snapshot> {
        self.link_to(&self.master()?.meta.uid).filter(|link| link.outage.is_none())?.snapshot.as_ref()
    }

    /// The same, once Tez has started in it.
    pub(crate) fn started_snapshot(&self) -> Option<&Snapshot> {
        self.snapshot().filter(|snapshot| snapshot.state() != MasterState::Initializing)
    }

    pub(crate) fn master_state(&self) -> Option<MasterState> {
        self.snapshot().map(Snapshot::state)
    }

    /// The last that this master has said about this attempt.
    pub(crate) fn run(&self, master_uid: &str, key: &str) -> Option<&Run> {
        self.link_to(master_uid)?.snapshot.as_ref()?.runs.iter().find(|run| run.key == key)
    }

    /// The DAG with an attempt under way.
    pub(crate) fn running_dag(&self) -> Option<&Dag> {
        self.workload.own_dags().find(|dag| dag.status.submission.is_some())
    }

    /// This is set if that attempt waits for a new master to continue it.
    pub(crate) fn orphan(&self) -> Option<&Recoverable> {
        self.running_dag()?.status.submission.as_ref()?.recovery.as_ref().filter(|recovery| recovery.waiting)
    }

    /// The queue that its pods are in, or else the one that its next pods will be in.
    pub(crate) fn queue(&self) -> Option<&str> {
        let of_pods = self.workload.pods.values().find_map(|pod| pod.queue.as_deref());
        let of_session = self.session.as_ref().and_then(|session| session.spec.as_ref().ok()?.queue.as_deref());
        self.workload.policy.charged(of_pods, of_session)
    }

    /// How many more pods of this spec may be created now.
    pub(crate) fn room(&self, spec: &TezSessionSpec) -> u32 {
        if spec.queue.is_none() && self.queue().is_none() { u32::MAX } else { self.workload.awarded(&self.name) }
    }

    /// The number of pods that its queue wants it to come down to, if it wants any back.
    pub(crate) fn pods_to_keep(&self) -> Option<u32> {
        self.workload.awards.get(&self.name)?.keep
    }

    /// A master that cannot be reached is not called. The call is decided again once it can.
    pub(crate) fn call(&self, call: Call, decision: &mut Decision) {
        if self.snapshot().is_some() {
            decision.act(Action::Call(call));
        }
    }
}
