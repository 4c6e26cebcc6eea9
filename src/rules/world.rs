//! What the rules see: one session with its DAGs and pods, or else a namespace's lobby.

use std::{collections::BTreeMap, sync::Arc};

use super::{Dag, Host, Pod, Session, Why, shelf::Shelf};
use crate::{
    api::{Client, RecentDag, Recoverable, Time},
    proto::{Run, Snapshot},
    queues::{Award, Policy},
};

#[derive(Clone, Debug, Default)]
pub struct World {
    /// The session's name, whether or not there is such a session.
    pub name: String,
    pub session: Option<Session>,
    /// Those that the next decision looks at.
    pub dags: BTreeMap<String, Dag>,
    pub(super) shelf: Shelf,
    pub pods: BTreeMap<String, Pod>,
    /// The version of the last list of pods.
    pub pods_listed_at: u64,
    /// Whether the pods must be listed before the next decision.
    pub pods_in_doubt: bool,
    /// To the current master or, if that has gone, the last one.
    pub link: Option<Link>,
    /// Why the API server last refused to create something.
    pub refusal: Option<Refusal>,
    pub(super) policy: Arc<Policy>,
    /// The queues' answers to the last decision's claims.
    pub awards: BTreeMap<String, Award>,
    /// In a lobby, the namespace's sessions.
    pub(super) hosts: BTreeMap<String, Host>,
    /// In a lobby, the sessions that drivers have opened and that have not ended, each with its owner.
    pub(super) opened: BTreeMap<String, Client>,
    /// DAGs that have finished since the session's status was written. A crash costs only these entries.
    pub(super) recent: Vec<RecentDag>,
    /// Since when the session's status has had news that can wait.
    pub(super) deferred_since: Option<Time>,
}

#[derive(Clone, Debug)]
pub struct Link {
    pub master_uid: String,
    /// The last one received, even if the link has since broken.
    pub snapshot: Option<Snapshot>,
    /// Since when it has been down, and why.
    pub down: Option<(Time, String)>,
    /// Whether it is down because the master's certificate is not from this operator's authority.
    pub has_other_authority: bool,
}

#[derive(Clone, Debug)]
pub struct Refusal {
    pub why: Why,
    pub retry: Time,
}

impl World {
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), ..Default::default() }
    }

    pub fn dag(&self, name: &str) -> Option<&Dag> {
        self.dags.get(name).or_else(|| self.shelf.get(name))
    }

    /// Whether the next decision may have to compile or evaluate enough of a user's spec to hold up a thread.
    pub fn is_costly(&self) -> bool {
        const MANY: usize = 100;
        self.dags.values().filter(|dag| !dag.has_result()).filter_map(|dag| dag.spec.as_ref().ok()).any(|spec| {
            let vertices = spec.graph.iter().flat_map(|graph| &graph.vertices);
            let paths: usize = vertices.flat_map(|vertex| &vertex.sources).map(|source| source.paths.len()).sum();
            let parts = spec.graph.as_ref().map_or(0, |graph| graph.vertices.len() + graph.edges.len());
            spec.has_expressions() || paths + parts + spec.prepare.len() + spec.files.len() > MANY
        })
    }

    pub fn master(&self) -> Option<&Pod> {
        self.pods.values().find(|pod| pod.launch.is_some()).filter(|pod| pod.driver.is_none())
    }

    pub fn workers(&self) -> impl Iterator<Item = &Pod> {
        self.pods.values().filter(|pod| pod.launch.is_none())
    }

    pub(super) fn own_dags(&self) -> impl Iterator<Item = &Dag> {
        self.dags.values().filter(|dag| dag.session_name() == self.name)
    }

    /// The session, unless it is being deleted.
    pub(super) fn live_session(&self) -> Option<&Session> {
        self.session.as_ref().filter(|session| session.meta.deleted.is_none())
    }

    pub(super) fn link_to(&self, master_uid: &str) -> Option<&Link> {
        self.link.as_ref().filter(|link| link.master_uid == master_uid)
    }

    /// What the current master says, while it can be reached.
    pub(super) fn snapshot(&self) -> Option<&Snapshot> {
        self.link_to(&self.master()?.meta.uid).filter(|link| link.down.is_none())?.snapshot.as_ref()
    }

    pub(super) fn run(&self, master_uid: &str, key: &str) -> Option<&Run> {
        self.link_to(master_uid)?.snapshot.as_ref()?.runs.iter().find(|run| run.key == key)
    }

    /// The attempt that waits for a new master to continue it.
    pub(super) fn orphan(&self) -> Option<&Recoverable> {
        self.claimant()?.status.submission.as_ref()?.recovery.as_ref().filter(|recovery| recovery.waiting)
    }

    /// The DAG with an attempt under way.
    pub(super) fn claimant(&self) -> Option<&Dag> {
        self.own_dags().find(|dag| dag.status.submission.is_some())
    }
}
