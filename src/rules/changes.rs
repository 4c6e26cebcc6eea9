//! Keeps a snapshot from ever going back in time, although watches lag behind the operator's own writes.

use std::sync::Arc;

use super::{Dag, Host, Meta, Pod, Session, World, session::RECENT_DAGS};
use crate::{api::RecentDag, pipeline::Around, queues::Policy};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Session,
    Dag,
    Pod,
}

#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant)] // Nearly all are the large one.
pub enum Object {
    Session(Session),
    Dag(Dag),
    Pod(Pod),
}

#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant)]
pub enum Change {
    Put(Object),
    Gone {
        kind: Kind,
        name: String,
        uid: String,
    },
    /// The watch had a gap, in which a pod may have come and gone.
    PodsMissed,
    /// Another DAG has changed in a way that concerns the named one.
    Around(String, Arc<Around>),
    Policy(Arc<Policy>),
    /// For a lobby.
    Host(String, Option<Host>),
}

impl Object {
    pub fn meta(&self) -> &Meta {
        match self {
            Self::Session(session) => &session.meta,
            Self::Dag(dag) => &dag.meta,
            Self::Pod(pod) => &pod.meta,
        }
    }
}

impl World {
    pub fn apply(&mut self, change: Change) {
        match change {
            Change::Put(Object::Dag(dag))
                if dag.meta.version <= self.dag(&dag.meta.name).map_or(0, |it| it.meta.version) =>
            {
                // This is the watch's report of one of the operator's own writes.
                self.apply(Change::Around(dag.meta.name, dag.around))
            }
            Change::Put(Object::Dag(dag)) => self.put_dag(dag),
            Change::Put(Object::Session(session)) => self.put_session(session),
            Change::Put(Object::Pod(pod)) => {
                if pod.meta.version
                    > self.pods.get(&pod.meta.name).map_or(0, |it| it.meta.version).max(self.pods_listed_at)
                {
                    self.pods.insert(pod.meta.name.clone(), pod);
                }
            }
            Change::Gone { kind: Kind::Session, uid, .. } => {
                self.session.take_if(|session| session.meta.uid == uid);
                self.shelf.reread_lines();
            }
            Change::Gone { kind: Kind::Dag, name, uid } => {
                if self.dag(&name).is_some_and(|dag| dag.meta.uid == uid) {
                    self.dags.remove(&name);
                    self.shelf.take(&name);
                }
            }
            Change::Gone { kind: Kind::Pod, name, uid } => {
                if self.pods.get(&name).is_some_and(|pod| pod.meta.uid == uid) {
                    self.pods.remove(&name);
                }
            }
            Change::PodsMissed => self.pods_in_doubt |= !self.pods.is_empty(),
            Change::Around(name, around) => {
                if let Some(dag) = self.dag(&name).filter(|dag| dag.around != around).cloned() {
                    self.receive(Dag { around, ..dag });
                }
            }
            Change::Policy(policy) => {
                let sessions = self.session.iter_mut().chain(self.hosts.values_mut().map(|host| &mut host.session));
                sessions.for_each(|session| session.submit_to(&policy));
                self.policy = policy;
                self.shelf.reread_lines();
            }
            Change::Host(name, host) => self.put_host(name, host),
        }
    }

    /// From a list of this version.
    pub fn replace_pods(&mut self, pods: impl Iterator<Item = Pod>, version: u64) {
        self.pods = pods.map(|pod| (pod.meta.name.clone(), pod)).collect();
        (self.pods_listed_at, self.pods_in_doubt) = (version, false);
    }

    fn put_dag(&mut self, dag: Dag) {
        let was_running = self.dags.get(&dag.meta.name).is_some_and(|old| old.status.submission.is_some());
        if let Some((phase, finish_time)) = dag.status.phase.zip(dag.status.finish_time).filter(|_| was_running) {
            self.recent
                .insert(0, RecentDag { name: dag.meta.name.clone(), phase, finish_time, query: None, message: None });
            self.recent.truncate(RECENT_DAGS);
        }
        self.receive(dag);
    }

    fn put_session(&mut self, mut session: Session) {
        if session.meta.version <= self.session.as_ref().map_or(0, |old| old.meta.version) {
            return;
        }
        if self.policy.revise(&mut session, self.session.as_ref()) {
            self.shelf.reread_lines();
        }
        self.recent.retain(|dag| !session.status.recent_dags.contains(dag));
        self.session = Some(session);
    }

    fn put_host(&mut self, name: String, mut host: Option<Host>) {
        let old = self.hosts.remove(&name);
        let is_edited = host.as_mut().is_none_or(|host| {
            self.policy.revise(&mut host.session, old.as_ref().map(|old| &old.session))
                || old.as_ref().is_some_and(|old| old.labels != host.labels)
        });
        if is_edited && host.as_ref().or(old.as_ref()).is_some_and(|host| host.session.client().is_none()) {
            self.shelf.reread_lines();
        }
        self.opened.remove(&name);
        self.opened.extend(host.as_ref().and_then(Host::opened_by).map(|client| (name.clone(), client.clone())));
        self.hosts.extend(host.map(|host| (name, host)));
    }
}

impl Policy {
    /// Gives a session its spec in force. Returns whether that may differ from its earlier version's.
    fn revise(&self, session: &mut Session, old: Option<&Session>) -> bool {
        let edition = |it: &Session| (it.meta.uid.clone(), it.meta.generation, it.meta.deleted);
        let same = old.filter(|old| edition(old) == edition(session));
        match same {
            Some(old) => (session.spec, session.max_deadline) = (old.spec.clone(), old.max_deadline.clone()),
            None => session.submit_to(self),
        }
        same.is_none()
    }
}
