//! The task of one session or dispatcher. It owns that one's world, into which both watches and its own writes go.

use std::{
    collections::{HashMap, HashSet},
    net::SocketAddr,
    panic::AssertUnwindSafe,
    sync::Arc,
    time::Duration,
};

use futures::FutureExt;
use k8s_openapi::api::core::v1::Pod;
use kube::{Api, api::ListParams};
use tez_api::{
    Time,
    names::{Application, MASTER_PORT},
};
use tez_compile::pods;
use tez_k8s::{
    master::Connection,
    observe,
    requests::{is_pulling, timely},
    worker::Introduction,
};
use tez_rules::{Action, Change, Decision, Home, Outage, OutageCause, PodState, World};
use tokio::sync::{
    Mutex,
    mpsc::{UnboundedReceiver, error::TryRecvError},
};
use tracing::Instrument;

use super::{Context, events::Events, faults, quota::QuotaHandle};

const RETRY: Duration = Duration::from_secs(1);
const AFTER_PANIC: Duration = Duration::from_secs(5);
/// The pause while other sessions keep changing this one's award.
const UNSETTLED: Duration = Duration::from_millis(50);
/// After this many, the rules look again, in case something more urgent has come up.
const ACTIONS_AT_ONCE: usize = 32;

pub struct Actor {
    pub(super) context: Arc<Context>,
    pub(super) namespace: String,
    pub(super) world: World,
    pub(super) connection: Option<Connection>,
    /// By their UIDs, the workers that are being told their master's address.
    introductions: HashMap<String, Introduction>,
    pub(super) events: Events,
    /// The UIDs of the waiting pods whose dependents are known to exist.
    pub(super) pods_with_dependents: HashSet<String>,
    /// When each attempt under way began, by its DAG's name. Status has only the time of the first.
    pub(super) attempt_starts: HashMap<String, Time>,
    /// The master's UID and the number of the last stock client's DAG that history was told of.
    pub(super) last_recorded: (String, i64),
    changes: UnboundedReceiver<Box<Change>>,
    quota: QuotaHandle,
    /// The namespace's right to a thread for slow work. One at a time keeps a tenant from taking them all.
    slow_lane: Arc<Mutex<()>>,
}

impl Actor {
    pub fn new(
        context: Arc<Context>,
        namespace: &str,
        home: Home,
        changes: UnboundedReceiver<Box<Change>>,
        quota: QuotaHandle,
        slow_lane: Arc<Mutex<()>>,
    ) -> Self {
        Self {
            events: Events::new(context.client.clone(), &context.election.identity, namespace),
            context,
            namespace: namespace.to_owned(),
            world: World::new(home),
            connection: None,
            introductions: HashMap::new(),
            pods_with_dependents: HashSet::new(),
            attempt_starts: HashMap::new(),
            last_recorded: Default::default(),
            quota,
            slow_lane,
            changes,
        }
    }

    /// A panic is a bug that this session's objects have met, and must cost the other sessions nothing.
    pub async fn run(mut self) {
        let span = tracing::info_span!("session", namespace = self.namespace, session = %self.home());
        while AssertUnwindSafe(self.serve().instrument(span.clone())).catch_unwind().await.is_err() {
            tracing::error!(parent: &span, "a session's task has panicked");
            self.context.metrics.errors.inc();
            self.quota.stop_holding_up();
            self.world.workload_mut().pods_in_doubt = true;
            tokio::time::sleep(AFTER_PANIC).await;
        }
    }

    async fn serve(&mut self) {
        while self.take_changes() {
            let pause = Box::pin(self.pass()).await;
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
                change = self.changes.recv() => match change {
                    Some(change) => self.world.apply(*change),
                    None => return,
                },
                () = link_changed => {}
                () = self.quota.awarded.notified() => {}
                () = tokio::time::sleep(pause) => {}
            }
        }
    }

    /// Returns false once the router has closed this home.
    fn take_changes(&mut self) -> bool {
        loop {
            match self.changes.try_recv() {
                Ok(change) => self.world.apply(*change),
                Err(error) => return error == TryRecvError::Empty,
            }
        }
    }

    /// Decides once and acts on it. Returns how long to wait if nothing happens.
    async fn pass(&mut self) -> Duration {
        self.world.prepare(Time::now());
        faults::panic_at(&format!("panic-in-{}", self.home()));
        let decision = match self.decide_on_fresh_pods().await {
            Ok(Some(decision)) => decision,
            Ok(None) => return UNSETTLED,
            Err(error) => {
                tracing::warn!(%error, "could not list the pods");
                return RETRY;
            }
        };
        let wake = self.world.remember(&decision);
        let mut pause = self.act(decision.actions).await;
        if let Err(error) = self.create_missing_dependents().await {
            self.note_failure(&error);
            pause = pause.min(RETRY);
        }
        pause.min(wake.map_or(Duration::MAX, Time::remaining))
    }

    /// Returns how soon the outcome of these actions calls for another decision.
    async fn act(&mut self, actions: Vec<Action>) -> Duration {
        let mut pause = Duration::MAX;
        // A refusal is forgotten once it has nothing left to hold up.
        if !actions.iter().any(Action::creates)
            && self.world.workload_mut().refusal.take_if(|refusal| refusal.retry <= Time::now()).is_some()
        {
            pause = Duration::ZERO;
        }
        let mut done = 0;
        for action in actions {
            if done == ACTIONS_AT_ONCE {
                return Duration::ZERO;
            }
            let writes = action.writes();
            match self.carry_out(action).await {
                Ok(()) => {
                    done += 1;
                    if writes {
                        pause = Duration::ZERO;
                    }
                }
                Err(error) => {
                    pause = pause.min(RETRY);
                    if !self.note_failure(&error) {
                        break;
                    }
                }
            }
        }
        pause
    }

    /// Lists the pods first if they are in doubt, and decides again on a list if the decision asks for one.
    async fn decide_on_fresh_pods(&mut self) -> kube::Result<Option<Decision>> {
        if !self.world.workload().pods_in_doubt {
            let decision = self.decide().await;
            if decision.as_ref().is_none_or(|decision| !decision.needs_fresh_pods) {
                return Ok(decision);
            }
        }
        self.list_pods().await?;
        Ok(self.decide().await)
    }

    /// A large spec takes long to compile, and meanwhile other tasks must not wait for this thread.
    async fn decide(&mut self) -> Option<Decision> {
        self.follow_master();
        self.introduce_workers();
        if !self.world.workload().is_costly() {
            return self.decide_on_awards();
        }
        let _turn = self.slow_lane.clone().lock_owned().await;
        tokio::task::block_in_place(|| self.decide_on_awards())
    }

    fn decide_on_awards(&mut self) -> Option<Decision> {
        self.world.decide_on_awards(Time::now(), |demands| self.quota.report(demands))
    }

    /// Keeps a connection to the master while it runs, and what it last said for longer.
    fn follow_master(&mut self) {
        let Some(state) = self.world.as_session_mut() else { return };
        if let Some(connection) = &mut self.connection {
            state.link = Some(connection.link());
        }
        let Some((master, &PodState::Running { address })) = state.master().map(|pod| (pod, &pod.state)) else {
            self.connection = None;
            if let Some(link) = &mut state.link {
                link.outage.get_or_insert(Outage { since: Time::now(), cause: OutageCause::PodEnded });
            }
            return;
        };
        if self.connection.is_none() || state.link.as_ref().is_none_or(|link| link.master_uid != master.meta.uid) {
            let (namespace, session) = (self.namespace.clone(), state.name.clone());
            let application = Application { namespace, session, id: master.application_id.clone() };
            let (address, authority) = (SocketAddr::new(address, MASTER_PORT), self.context.authority.clone());
            let connection =
                self.connection.insert(Connection::open(&master.meta.uid, address, application, authority));
            state.link = Some(connection.link());
        }
    }

    fn introduce_workers(&mut self) {
        let mut under_way = std::mem::take(&mut self.introductions);
        let Some(state) = self.world.as_session() else { return };
        let Some((master, Some(address))) = state.master().map(|pod| (pod, pod.address())) else { return };
        for worker in state.unattached_workers().filter(|pod| pod.application_id == master.application_id) {
            let Some(at) = worker.address() else { continue };
            let introduction = under_way.remove(&worker.meta.uid).unwrap_or_else(|| {
                let application = self.application(&master.application_id);
                Introduction::begin(at, address, application, self.context.authority.clone())
            });
            self.introductions.insert(worker.meta.uid.clone(), introduction);
        }
    }

    fn home(&self) -> &Home {
        &self.world.workload().home
    }

    pub(super) fn pods(&self) -> Api<Pod> {
        Api::namespaced(self.context.client.clone(), &self.namespace)
    }

    async fn list_pods(&mut self) -> kube::Result<()> {
        let labels = match &mut self.world {
            World::Dispatcher(_) => pods::drivers_selector(),
            // A DAG can name a session that no label could hold, and so no pod belongs to.
            World::Session(state) if state.session.is_none() && state.workload.pods.is_empty() => {
                state.workload.pods_in_doubt = false;
                return Ok(());
            }
            World::Session(state) => pods::session_selector(&state.name),
        };
        let list = timely(self.pods().list(&ListParams::default().labels(&labels))).await?;
        let version = list.metadata.resource_version.as_ref().and_then(|version| version.parse().ok());
        let mut pods: Vec<tez_rules::Pod> = list.iter().filter_map(observe).collect();
        for pod in &mut pods {
            // Nothing is given up without a list, so this keeps a pull from counting against the start timeout.
            if pod.is_live()
                && pod.is_waiting()
                && pod.scheduled.is_some()
                && is_pulling(&self.context.client, &self.namespace, &pod.meta.uid).await.unwrap_or(false)
            {
                pod.scheduled = Some(Time::now());
            }
        }
        self.world.workload_mut().replace_pods(pods.into_iter(), version.unwrap_or_default());
        Ok(())
    }
}
