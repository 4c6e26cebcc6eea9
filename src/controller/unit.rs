//! The task of one session. It owns that session's snapshot, into which both watches and its own writes go.

use std::{collections::HashSet, net::SocketAddr, sync::Arc, time::Duration};

use k8s_openapi::api::core::v1::Pod;
use kube::{Api, api::ListParams};
use tokio::sync::mpsc::{UnboundedReceiver, error::TryRecvError};
use tracing::Instrument;

use super::{Context, timely};
use crate::{
    api::Time,
    master::{Connection, identity::Application},
    pods,
    rules::{self, Action, Dag, Meta, PodState, Session, World},
    settings::MASTER_PORT,
};

const RETRY: Duration = Duration::from_secs(1);
/// After this many, the rules look again, in case something more urgent has come up.
const ACTIONS_AT_ONCE: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Session,
    Dag,
    Pod,
}

pub enum Object {
    Session(Session),
    Dag(Dag),
    Pod(rules::Pod),
}

pub enum Change {
    Put(Object),
    Gone {
        kind: Kind,
        name: String,
        uid: String,
    },
    /// The watch had a gap, in which a pod may have come and gone.
    PodsMissed,
}

pub struct Unit {
    pub(super) context: Arc<Context>,
    pub(super) namespace: String,
    pub(super) world: World,
    pub(super) connection: Option<Connection>,
    /// The UIDs of the pods whose companions are known to exist.
    pub(super) equipped: HashSet<String>,
    pub(super) pods_in_doubt: bool,
    /// The version of the last list of pods. Any older news of a pod is stale.
    pods_listed_at: u64,
    changes: UnboundedReceiver<Change>,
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

impl Unit {
    pub fn new(context: Arc<Context>, namespace: &str, session: &str, changes: UnboundedReceiver<Change>) -> Self {
        Self {
            context,
            namespace: namespace.to_owned(),
            world: World { name: session.to_owned(), ..Default::default() },
            connection: None,
            equipped: HashSet::new(),
            pods_in_doubt: false,
            pods_listed_at: 0,
            changes,
        }
    }

    pub async fn run(mut self) {
        let span = tracing::info_span!("session", namespace = self.namespace, session = self.world.name);
        while self.take_changes() {
            let pause = self.pass().instrument(span.clone()).await;
            let link_changed = async {
                match &mut self.connection {
                    Some(connection) => connection.changed().await,
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                change = self.changes.recv() => change.into_iter().for_each(|change| self.apply(change)),
                () = link_changed => {}
                () = tokio::time::sleep(pause) => {}
            }
        }
    }

    /// Returns false once nothing is left of the session.
    fn take_changes(&mut self) -> bool {
        loop {
            match self.changes.try_recv() {
                Ok(change) => self.apply(change),
                Err(error) => return error == TryRecvError::Empty,
            }
        }
    }

    /// Returns how long to wait if nothing happens.
    async fn pass(&mut self) -> Duration {
        self.follow_master();
        let mut decision = rules::decide(&self.world, Time::now());
        if self.pods_in_doubt || decision.needs_fresh_pods {
            if let Err(error) = self.list_pods().await {
                tracing::warn!(%error, "could not list the pods");
                return RETRY;
            }
            self.follow_master();
            decision = rules::decide(&self.world, Time::now());
        }
        let creates = decision.actions.iter().any(Action::creates);
        let mut again = self.world.refusal.take_if(|refusal| !creates && refusal.retry <= Time::now()).is_some();
        let mut failed = false;
        let mut done = 0;
        for action in decision.actions {
            if done == ACTIONS_AT_ONCE {
                return Duration::ZERO;
            }
            let writes = !matches!(action, Action::Call(_));
            match self.carry_out(action).await {
                Ok(()) => (again, done) = (again || writes, done + 1),
                Err(error) => {
                    failed = true;
                    if !self.note_failure(&error) {
                        break;
                    }
                }
            }
        }
        if let Err(error) = self.equip_pods().await {
            failed = true;
            self.note_failure(&error);
        }
        let until_wake = decision.wake.map_or(Duration::MAX, Time::remaining);
        if again { Duration::ZERO } else { until_wake.min(if failed { RETRY } else { Duration::MAX }) }
    }

    /// Keeps a connection to the master while it runs, and what it last said for longer.
    fn follow_master(&mut self) {
        self.world.link = self.connection.as_mut().map(Connection::link).or(self.world.link.take());
        let running = self.world.master().and_then(|master| match master.state {
            PodState::Running { address } => Some((master, address)),
            _ => None,
        });
        let Some((master, address)) = running else {
            self.connection = None;
            self.world
                .link
                .iter_mut()
                .for_each(|link| _ = link.down.get_or_insert((Time::now(), "the pod has ended".into())));
            return;
        };
        if self.connection.is_none() || self.world.link.as_ref().is_none_or(|link| link.master_uid != master.meta.uid) {
            let (address, authority) = (SocketAddr::new(address, MASTER_PORT), self.context.authority.clone());
            let mut connection =
                Connection::open(&master.meta.uid, address, self.application(&master.application_id), authority);
            (self.world.link, self.connection) = (Some(connection.link()), Some(connection));
        }
    }

    pub(super) fn application(&self, id: &str) -> Application {
        Application { namespace: self.namespace.clone(), session: self.world.name.clone(), id: id.to_owned() }
    }

    pub(super) fn pods(&self) -> Api<Pod> {
        Api::namespaced(self.context.client.clone(), &self.namespace)
    }

    async fn list_pods(&mut self) -> kube::Result<()> {
        // A DAG can name a session that no label could hold, and so no pod belongs to.
        if self.world.session.is_some() || !self.world.pods.is_empty() {
            let selector = ListParams::default().labels(&format!("{}={}", pods::SESSION_LABEL, self.world.name));
            let list = timely(self.pods().list(&selector)).await?;
            self.world.pods = list.iter().filter_map(pods::observe).map(|pod| (pod.meta.name.clone(), pod)).collect();
            self.pods_listed_at =
                list.metadata.resource_version.and_then(|version| version.parse().ok()).unwrap_or_default();
        }
        self.pods_in_doubt = false;
        Ok(())
    }

    pub(super) fn apply(&mut self, change: Change) {
        let world = &mut self.world;
        let is_news = |new: &Meta, old: Option<&Meta>| old.is_none_or(|old| new.version > old.version);
        match change {
            Change::Put(Object::Session(new)) if is_news(&new.meta, world.session.as_ref().map(|old| &old.meta)) => {
                world.session = Some(new);
            }
            Change::Put(Object::Dag(new))
                if is_news(&new.meta, world.dags.get(&new.meta.name).map(|old| &old.meta)) =>
            {
                world.dags.insert(new.meta.name.clone(), new);
            }
            Change::Put(Object::Pod(new))
                if new.meta.version > self.pods_listed_at
                    && is_news(&new.meta, world.pods.get(&new.meta.name).map(|old| &old.meta)) =>
            {
                world.pods.insert(new.meta.name.clone(), new);
            }
            Change::Put(_) => {}
            Change::Gone { kind: Kind::Session, uid, .. } => {
                _ = world.session.take_if(|session| session.meta.uid == uid)
            }
            Change::Gone { kind: Kind::Dag, name, uid } => {
                if world.dags.get(&name).is_some_and(|dag| dag.meta.uid == uid) {
                    world.dags.remove(&name);
                }
            }
            Change::Gone { kind: Kind::Pod, uid, .. } => world.pods.retain(|_, pod| pod.meta.uid != uid),
            Change::PodsMissed => self.pods_in_doubt |= !world.pods.is_empty(),
        }
    }
}
