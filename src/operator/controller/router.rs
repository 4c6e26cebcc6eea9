//! Hands each piece of news to its namespace's index, and carries out the effects. That starts and ends the actors.
//!
//! One task does this for all namespaces, so it does nothing slow. A namespace's DAGs are taken in the order of their
//! watch. While the CEL of one is parsed on another thread, those after it wait, and other namespaces do not.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use futures::{FutureExt, StreamExt};
use tez_api::{Labels, Meta, Time};
use tez_compile::pipeline::Links;
use tez_rules::{
    Change, Dag, Effect, Home, Kind, Lookouts, NamespaceIndex, Schedule, Standbys,
    queues::Policy,
    schedule::{Planner, ScheduleAction},
};
use tokio::{
    sync::{Mutex, mpsc},
    task::JoinSet,
};

use super::{
    Context,
    actor::Actor,
    chores,
    metrics::Share,
    queue_status,
    quota::QuotaManager,
    schedules::{self, Scheduler},
    watches::{self, News},
};

/// How often cycles, expired DAGs and due schedules are looked for.
const TICK: Duration = Duration::from_millis(250);
/// Each waiting deletion is a task, and very many DAGs may be due together.
const MOST_CHORES: usize = 1000;
/// Very many schedules may be due at midnight, and each must leave the API server time for running DAGs.
const MOST_BUSY_SCHEDULES: usize = 32;

#[derive(Default)]
struct Tenant {
    labels: Labels,
    policy: Arc<Policy>,
    index: NamespaceIndex,
    planner: Planner,
    lookouts: Lookouts,
    standbys: Standbys,
    schedule_shares: HashMap<String, Share>,
    busy_schedules: usize,
    /// An actor ends when its inbox is dropped. Changes are boxed, since a channel keeps room for 32.
    inboxes: HashMap<Home, mpsc::UnboundedSender<Box<Change>>>,
    /// Actors start only once all that was listed has reached them, or they would take what is not yet read for absent.
    unstarted: Vec<Actor>,
    /// The DAGs that wait for the first of them to have its links read, each by name.
    backlog: VecDeque<(String, Option<Dag>)>,
    expired: Vec<Meta>,
    shares: HashMap<(Kind, String), Share>,
    slow_lane: Arc<Mutex<()>>,
}

/// What a task has done for the router, with its namespace.
#[allow(clippy::large_enum_variant)]
enum Done {
    Links(String, Arc<Links>),
    Fetched(String, Option<Dag>),
    Scheduled(String, Schedule, Vec<ScheduleAction>, Option<String>),
    Other,
}

struct Router {
    context: Arc<Context>,
    quotas: Arc<QuotaManager>,
    tenants: HashMap<String, Tenant>,
    /// How many watches have yet to make their first list.
    unlisted: usize,
    actors: JoinSet<()>,
    chores: JoinSet<Done>,
}

/// Dropping this future stops every actor.
pub async fn run(context: Arc<Context>) {
    let (mut news, watch_count) = watches::all(&context.client, &context.namespaces);
    let mut router = Router::new(context, watch_count);
    let mut ticks = tokio::time::interval(TICK);
    ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            Some(news) = news.next() => router.take(news),
            Some(Ok(done)) = router.chores.join_next() => router.resume(done),
            Some(_) = router.actors.join_next() => {}
            _ = ticks.tick() => router.tick(),
        }
    }
}

impl Tenant {
    fn is_empty(&self) -> bool {
        self.index.is_empty() && self.backlog.is_empty() && self.planner.is_empty()
    }

    fn tell_all(&self, change: &Change) {
        for inbox in self.inboxes.values() {
            _ = inbox.send(Box::new(change.clone()));
        }
    }

    fn set_share(&mut self, kind: Kind, name: &str, share: Option<Share>) {
        match share {
            Some(share) => self.shares.insert((kind, name.to_owned()), share),
            None => self.shares.remove(&(kind, name.to_owned())),
        };
    }
}

impl Router {
    fn new(context: Arc<Context>, unlisted: usize) -> Self {
        let quotas = Arc::new(QuotaManager::new(context.capacity));
        Self { context, quotas, tenants: HashMap::new(), unlisted, actors: JoinSet::new(), chores: JoinSet::new() }
    }

    fn take(&mut self, news: News) {
        match news {
            News::Session((namespace, name), session) => {
                let share = session.as_ref().map(|(session, _)| self.context.metrics.share_of_session(&session.status));
                let tenant = self.tenant(&namespace);
                tenant.set_share(Kind::Session, &name, share);
                tenant.standbys.put(&name, session.as_ref().map(|(session, _)| session));
                let effects = tenant.index.put_session(&name, session);
                self.carry_out(&namespace, effects);
                self.start_actors(&namespace);
            }
            News::Dag((namespace, name), dag) => self.queue_dag(&namespace, name, dag),
            News::Schedule((namespace, name), schedule) => {
                let share = schedule.as_ref().map(|it| self.context.metrics.share_of_schedule(&it.status));
                let tenant = self.tenant(&namespace);
                tenant.schedule_shares.remove(&name);
                tenant.schedule_shares.extend(share.map(|share| (name.clone(), share)));
                tenant.planner.put_schedule(&name, schedule);
                self.plan(&namespace);
            }
            News::Pod((namespace, name), pod) => {
                let effects = self.tenant(&namespace).index.put_pod(&name, pod);
                self.carry_out(&namespace, effects);
                self.start_actors(&namespace);
            }
            News::Queue(name, queue) => {
                if self.quotas.put_queue(name, queue) {
                    for namespace in self.namespaces() {
                        self.update_policy(&namespace);
                    }
                }
            }
            News::Namespace(name, Some(labels)) => {
                self.tenant(&name).labels = labels;
                self.update_policy(&name);
            }
            News::Namespace(name, None) => {
                if self.tenants.get(&name).is_some_and(Tenant::is_empty) {
                    self.tenants.remove(&name);
                }
            }
            News::Listed { first: true, .. } => {
                self.unlisted -= 1;
                if self.unlisted == 0 {
                    self.actors.spawn(queue_status::keep(self.context.clone(), self.quotas.clone()));
                    for namespace in self.namespaces() {
                        self.start_actors(&namespace);
                    }
                }
            }
            News::Listed { of_pods: true, .. } => {
                for tenant in self.tenants.values() {
                    tenant.tell_all(&Change::PodsMissed);
                }
            }
            News::Listed { .. } => {}
        }
    }

    fn resume(&mut self, done: Done) {
        match done {
            Done::Links(namespace, links) => {
                if let Some((_, Some(dag))) = self.tenant(&namespace).backlog.pop_front() {
                    self.put_dag(&namespace, dag, links);
                }
                self.work_off(&namespace);
            }
            Done::Fetched(namespace, Some(dag)) => {
                let tenant = self.tenant(&namespace);
                // Any other version comes by the watch, in its turn.
                if tenant.index.is_current(&dag.meta) && tenant.backlog.iter().all(|(name, _)| *name != dag.meta.name) {
                    self.queue_dag(&namespace, dag.meta.name.clone(), Some(dag));
                }
            }
            Done::Scheduled(namespace, schedule, actions, error) => {
                let tenant = self.tenant(&namespace);
                tenant.busy_schedules = tenant.busy_schedules.saturating_sub(1);
                tenant.planner.done(&schedule, &actions, error, Time::now());
                self.plan(&namespace);
            }
            Done::Fetched(_, None) | Done::Other => {}
        }
    }

    fn tick(&mut self) {
        if self.unlisted > 0 {
            return;
        }
        for namespace in self.namespaces() {
            let tenant = self.tenant(&namespace);
            if !tenant.backlog.is_empty() {
                continue;
            }
            let effects = tenant.index.tick(Time::now());
            self.carry_out(&namespace, effects);
            self.plan(&namespace);
            for action in self.tenant(&namespace).lookouts.decide(Time::now()) {
                let request = schedules::tend_lookout(self.context.clone(), namespace.clone(), action);
                self.chores.spawn(request.map(|()| Done::Other));
            }
            for action in self.tenant(&namespace).standbys.decide(Time::now()) {
                let request = chores::tend_standby(self.context.clone(), namespace.clone(), action);
                self.chores.spawn(request.map(|()| Done::Other));
            }
            while self.chores.len() < MOST_CHORES
                && let Some(meta) = self.tenant(&namespace).expired.pop()
            {
                let deletion = chores::expire(self.context.clone(), namespace.clone(), meta);
                self.chores.spawn(deletion.map(|()| Done::Other));
            }
        }
    }

    /// Starts what the namespace's schedules need done. Until every DAG has been read, a run would look deleted.
    fn plan(&mut self, namespace: &str) {
        let Some(tenant) = self.tenants.get_mut(namespace) else { return };
        while self.unlisted == 0
            && tenant.backlog.is_empty()
            && tenant.busy_schedules < MOST_BUSY_SCHEDULES
            && let Some((schedule, actions)) = tenant.planner.next(Time::now(), &|dag| tenant.index.is_needed(dag))
        {
            tenant.busy_schedules += 1;
            let (context, slow_lane) = (self.context.clone(), tenant.slow_lane.clone());
            let scheduler = Scheduler { context, namespace: namespace.to_owned(), slow_lane };
            self.chores.spawn(async move {
                let error = scheduler.carry_out(&schedule, &actions).await;
                Done::Scheduled(scheduler.namespace, schedule, actions, error)
            });
        }
    }

    fn queue_dag(&mut self, namespace: &str, name: String, dag: Option<Dag>) {
        let backlog = &mut self.tenant(namespace).backlog;
        backlog.push_back((name, dag));
        if backlog.len() == 1 {
            self.work_off(namespace);
        }
    }

    /// Takes the namespace's waiting DAGs, up to the first whose links are slow to read.
    fn work_off(&mut self, namespace: &str) {
        while let Some((name, dag)) = self.tenant(namespace).backlog.pop_front() {
            let tenant = self.tenant(namespace);
            let Some(dag) = dag else {
                tenant.set_share(Kind::Dag, &name, None);
                tenant.planner.put_dag(&name, None);
                tenant.lookouts.put(&name, None);
                let effects = tenant.index.remove_dag(&name);
                self.carry_out(namespace, effects);
                continue;
            };
            if let Some(links) = tenant.index.quick_links(&dag) {
                self.put_dag(namespace, dag, links);
                continue;
            }
            tenant.backlog.push_front((name, Some(dag.clone())));
            let namespace = namespace.to_owned();
            self.chores.spawn(async move {
                let links = tokio::task::spawn_blocking(move || dag.links()).await;
                Done::Links(namespace, links.unwrap_or_default())
            });
            return;
        }
        self.start_actors(namespace);
    }

    fn put_dag(&mut self, namespace: &str, dag: Dag, links: Arc<Links>) {
        let share = self.context.metrics.share_of_dag(&dag.status);
        let tenant = self.tenant(namespace);
        tenant.set_share(Kind::Dag, &dag.meta.name, Some(share));
        tenant.planner.put_dag(&dag.meta.name, Some(&dag));
        tenant.lookouts.put(&dag.meta.name, Some(&dag));
        let effects = tenant.index.put_dag(dag, links);
        self.carry_out(namespace, effects);
    }

    fn carry_out(&mut self, namespace: &str, effects: Vec<Effect>) {
        let Some(tenant) = self.tenants.get_mut(namespace) else { return };
        for effect in effects {
            match effect {
                Effect::Tell(home, change) => {
                    let inbox = tenant.inboxes.entry(home.clone()).or_insert_with(|| {
                        let (inbox, changes) = mpsc::unbounded_channel();
                        _ = inbox.send(Box::new(Change::Policy(tenant.policy.clone())));
                        let (context, quota) = (self.context.clone(), self.quotas.open());
                        let actor = Actor::new(context, namespace, home, changes, quota, tenant.slow_lane.clone());
                        tenant.unstarted.push(actor);
                        inbox
                    });
                    _ = inbox.send(Box::new(change));
                }
                Effect::Close(home) => _ = tenant.inboxes.remove(&home),
                Effect::Fetch(name) => {
                    let namespace = namespace.to_owned();
                    let fetch = chores::fetch(self.context.clone(), namespace.clone(), name);
                    self.chores.spawn(async move { Done::Fetched(namespace, fetch.await) });
                }
                Effect::Delete(meta) => tenant.expired.push(meta),
            }
        }
    }

    fn start_actors(&mut self, namespace: &str) {
        let Some(tenant) = self.tenants.get_mut(namespace) else { return };
        if self.unlisted == 0 && tenant.backlog.is_empty() {
            for actor in tenant.unstarted.drain(..) {
                self.actors.spawn(actor.run());
            }
        }
    }

    fn namespaces(&self) -> Vec<String> {
        self.tenants.keys().cloned().collect()
    }

    fn tenant(&mut self, namespace: &str) -> &mut Tenant {
        self.tenants.entry(namespace.to_owned()).or_insert_with(|| {
            let policy = Arc::new(self.quotas.policy(&self.context.defaults, &Labels::new()));
            Tenant { policy, ..Default::default() }
        })
    }

    fn update_policy(&mut self, namespace: &str) {
        let Some(tenant) = self.tenants.get_mut(namespace) else { return };
        let policy = Arc::new(self.quotas.policy(&self.context.defaults, &tenant.labels));
        if policy != tenant.policy {
            tenant.tell_all(&Change::Policy(policy.clone()));
            tenant.policy = policy;
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};
    use tez_proto::identity::Authority;

    use super::*;
    use crate::controller::{fake_api::FakeApi, leader::Election, metrics::Metrics};

    fn router() -> Router {
        let client = FakeApi::default().client();
        let context = Context {
            image: String::new(),
            pull: Default::default(),
            namespaces: Vec::new(),
            capacity: None,
            defaults: Arc::default(),
            authority: Arc::new(Authority::load(Authority::generate().unwrap(), Duration::from_mins(1)).unwrap()),
            election: Election::new(client.clone(), "a".into()),
            metrics: Metrics::new(None),
            outbox: None,
            client,
        };
        Router::new(Arc::new(context), 1)
    }

    fn step(namespace: &str, name: &str, spec: Value) -> News {
        let meta = Meta { name: name.into(), version: 1, ..Default::default() };
        News::Dag((namespace.into(), name.into()), Some(Dag::new(meta, Ok(Arc::new(from_value(spec).unwrap())))))
    }

    #[tokio::test]
    async fn an_actor_starts_only_once_everything_is_listed_and_ends_with_its_last_object() {
        let mut router = router();
        router.take(step("n", "a", json!({"pass": {}})));
        assert_eq!((router.tenant("n").unstarted.len(), router.actors.len()), (1, 0));
        router.take(News::Listed { first: true, of_pods: false });
        assert!(router.tenant("n").unstarted.is_empty());
        router.take(News::Dag(("n".into(), "a".into()), None));
        router.actors.join_next().await.unwrap().unwrap();
        router.take(News::Namespace("n".into(), None));
        assert!(router.tenants.is_empty());
    }

    #[tokio::test]
    async fn a_dag_with_expressions_holds_up_only_the_later_ones_of_its_own_namespace() {
        let mut router = router();
        router.take(step("slow", "a", json!({"pass": {}, "when": "true"})));
        router.take(News::Dag(("slow".into(), "a".into()), None));
        router.take(step("other", "b", json!({"pass": {}})));
        assert_eq!([router.tenant("slow").backlog.len(), router.tenant("other").inboxes.len()], [2, 1]);
        let done = router.chores.join_next().await.unwrap().unwrap();
        router.resume(done);
        // The deletion has not overtaken the DAG.
        assert!(router.tenant("slow").backlog.is_empty() && router.tenant("slow").index.is_empty());
    }
}
