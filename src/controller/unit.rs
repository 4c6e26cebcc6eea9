//! The task of one session or lobby. It owns that one's snapshot, into which both watches and its own writes go.

use std::{collections::HashSet, net::SocketAddr, panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures::FutureExt;
use k8s_openapi::api::core::v1::Pod;
use kube::{Api, api::ListParams};
use tokio::sync::{
    Mutex,
    mpsc::{UnboundedReceiver, error::TryRecvError},
};
use tracing::Instrument;

use super::{Context, faults, sharing::Seat, timely};
use crate::{
    api::Time,
    master::{Connection, identity::Application},
    pods,
    rules::{self, Action, Change, Decision, LOBBY, PodState, World},
    settings::MASTER_PORT,
};

const RETRY: Duration = Duration::from_secs(1);
const AFTER_PANIC: Duration = Duration::from_secs(5);
/// While other sessions keep changing this one's award.
const UNSETTLED: Duration = Duration::from_millis(50);
/// After this many, the rules look again, in case something more urgent has come up.
const ACTIONS_AT_ONCE: usize = 32;

pub struct Unit {
    pub(super) context: Arc<Context>,
    pub(super) namespace: String,
    pub(super) world: World,
    pub(super) connection: Option<Connection>,
    /// The UIDs of the pods whose companions are known to exist.
    pub(super) equipped: HashSet<String>,
    changes: UnboundedReceiver<Box<Change>>,
    seat: Seat,
    /// The namespace's right to a thread for slow work. One at a time keeps a tenant from taking them all.
    slow_lane: Arc<Mutex<()>>,
}

impl Unit {
    pub fn new(
        context: Arc<Context>,
        namespace: &str,
        session: &str,
        changes: UnboundedReceiver<Box<Change>>,
        seat: Seat,
        slow_lane: Arc<Mutex<()>>,
    ) -> Self {
        Self {
            context,
            namespace: namespace.to_owned(),
            world: World::new(session),
            connection: None,
            equipped: HashSet::new(),
            seat,
            slow_lane,
            changes,
        }
    }

    /// A panic is a bug that this session's objects have met, and must cost the other sessions nothing.
    pub async fn run(mut self) {
        while AssertUnwindSafe(self.serve()).catch_unwind().await.is_err() {
            tracing::error!(namespace = self.namespace, session = self.world.name, "a session's task has panicked");
            self.context.metrics.errors.inc();
            self.seat.stop_holding_up();
            self.world.pods_in_doubt = true;
            tokio::time::sleep(AFTER_PANIC).await;
        }
    }

    async fn serve(&mut self) {
        let span = tracing::info_span!("session", namespace = self.namespace, session = self.world.name);
        while self.take_changes() {
            let pause = Box::pin(self.pass().instrument(span.clone())).await;
            if pause.is_zero() {
                // A timer would add a millisecond to each step of a DAG.
                tokio::task::yield_now().await;
                continue;
            }
            let link_changed = async {
                match &mut self.connection {
                    Some(connection) => connection.changed().await,
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                change = self.changes.recv() => change.into_iter().for_each(|change| self.world.apply(*change)),
                () = link_changed => {}
                () = self.seat.awarded.notified() => {}
                () = tokio::time::sleep(pause) => {}
            }
        }
    }

    /// Returns false once nothing is left of the session.
    fn take_changes(&mut self) -> bool {
        loop {
            match self.changes.try_recv() {
                Ok(change) => self.world.apply(*change),
                Err(error) => return error == TryRecvError::Empty,
            }
        }
    }

    /// Returns how long to wait if nothing happens.
    async fn pass(&mut self) -> Duration {
        self.world.prepare(Time::now());
        faults::panic_at(&format!("panic-in-{}", self.world.name));
        let mut decision = if self.world.pods_in_doubt { None } else { self.decide().await };
        if self.world.pods_in_doubt || decision.as_ref().is_some_and(|decision| decision.needs_fresh_pods) {
            if let Err(error) = self.list_pods().await {
                tracing::warn!(%error, "could not list the pods");
                return RETRY;
            }
            decision = self.decide().await;
        }
        let Some(decision) = decision else { return UNSETTLED };
        let wake = self.world.remember(&decision, Time::now());
        let creates = decision.actions.iter().any(Action::creates);
        let mut again = self.world.refusal.take_if(|refusal| !creates && refusal.retry <= Time::now()).is_some();
        let mut failed = false;
        let mut done = 0;
        for action in decision.actions {
            if done == ACTIONS_AT_ONCE {
                return Duration::ZERO;
            }
            let writes = action.writes();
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
        let until_wake = wake.map_or(Duration::MAX, Time::remaining);
        if again { Duration::ZERO } else { until_wake.min(if failed { RETRY } else { Duration::MAX }) }
    }

    /// A large spec takes long to compile, and meanwhile other tasks must not wait for this thread.
    async fn decide(&mut self) -> Option<Decision> {
        if !self.world.is_costly() {
            return self.decide_on_awards();
        }
        let _turn = self.slow_lane.clone().lock_owned().await;
        tokio::task::block_in_place(|| self.decide_on_awards())
    }

    /// A decision may be acted on only if it rests on the awards for its own claims.
    fn decide_on_awards(&mut self) -> Option<Decision> {
        self.follow_master();
        (0..4).find_map(|_| {
            let decision = rules::decide(&self.world, Time::now());
            let awards = self.seat.report(&decision.claims);
            (std::mem::replace(&mut self.world.awards, awards) == self.world.awards).then_some(decision)
        })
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
        let name = &self.world.name;
        if name != LOBBY && self.world.session.is_none() && self.world.pods.is_empty() {
            self.world.pods_in_doubt = false;
            return Ok(());
        }
        let (session, role) = (pods::SESSION_LABEL, pods::ROLE_LABEL);
        let labels =
            if name == LOBBY { format!("{session},{role}=driver") } else { format!("{session}={name},{role}!=driver") };
        let selector = ListParams::default().labels(&labels);
        let list = timely(self.pods().list(&selector)).await?;
        let version = list.metadata.resource_version.as_ref().and_then(|version| version.parse().ok());
        self.world.replace_pods(list.iter().filter_map(pods::observe), version.unwrap_or_default());
        Ok(())
    }
}
