//! Hands each piece of news to the task that it concerns, and starts and ends those tasks.
//!
//! One task does this for all namespaces, so it does nothing slow. A namespace's DAGs are taken in the order of their
//! watch. While the CEL of one is read on another thread, those after it wait, and other namespaces do not.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use futures::StreamExt;
use tokio::{
    sync::{Mutex, mpsc},
    task::JoinSet,
};

use super::{
    Context, chores,
    metrics::Share,
    sharing::Sharing,
    unit::Unit,
    watches::{self, Key, News},
};
use crate::{
    api::{Labels, Time},
    pipeline::Links,
    queues::Policy,
    rules::{Change, Dag, Directory, Effect, Kind, LOBBY, Meta, Object},
};

/// How often cycles and expired DAGs are looked for.
const TICK: Duration = Duration::from_millis(250);
/// Each waiting deletion is a task, and very many DAGs may be due together.
const MOST_TASKS: usize = 1000;

/// What is known of an object, and where it was last sent.
struct Place {
    /// None for a settled DAG.
    unit: Option<String>,
    uid: String,
    version: u64,
    _share: Share,
}

struct Inbox {
    /// Boxed, since a channel keeps room for 32.
    changes: mpsc::UnboundedSender<Box<Change>>,
    objects: usize,
}

impl Inbox {
    fn send(&self, change: Change) {
        _ = self.changes.send(Box::new(change));
    }
}

#[derive(Default)]
struct Tenant {
    labels: Labels,
    policy: Arc<Policy>,
    directory: Directory,
    places: HashMap<(Kind, String), Place>,
    inboxes: HashMap<String, Inbox>,
    /// Units start only once all that was listed has reached them, or they would take what is not yet read for absent.
    unstarted: Vec<Unit>,
    /// The DAGs that wait for the first of them to have its links read, each by name.
    backlog: VecDeque<(String, Option<Dag>)>,
    expired: Vec<Meta>,
    slow_lane: Arc<Mutex<()>>,
}

/// What a task has done for the router, with its namespace.
#[allow(clippy::large_enum_variant)]
enum Done {
    Links(String, Arc<Links>),
    Fetched(String, Option<Dag>),
    Deleted,
}

struct Router {
    context: Arc<Context>,
    sharing: Arc<Sharing>,
    tenants: HashMap<String, Tenant>,
    /// How many watches have yet to make their first list.
    unlisted: usize,
    units: JoinSet<()>,
    chores: JoinSet<Done>,
}

/// Dropping this future stops every session's task.
pub async fn run(context: Arc<Context>) {
    let (mut news, unlisted) = watches::all(&context.client, &context.namespaces);
    let sharing = Arc::new(Sharing::new(context.capacity));
    let mut router =
        Router { context, sharing, tenants: HashMap::new(), unlisted, units: JoinSet::new(), chores: JoinSet::new() };
    let mut ticks = tokio::time::interval(TICK);
    ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            Some(news) = news.next() => router.take(news),
            Some(Ok(done)) = router.chores.join_next() => router.resume(done),
            Some(_) = router.units.join_next() => {}
            _ = ticks.tick() => router.tick(),
        }
    }
}

impl Router {
    fn take(&mut self, news: News) {
        match news {
            News::Session(key, session) => {
                let for_lobby = self.tenant(&key.0).directory.put_session(&key.1, session.as_ref());
                // The lobby counts each session as its own, so that it is there for as long as any of them.
                let lobby_count = isize::from(session.is_some()) - isize::from(self.has(Kind::Session, &key));
                self.send(&key.0, LOBBY, for_lobby, lobby_count);
                let placed = session.map(|(session, _)| (Some(key.1.clone()), Object::Session(session)));
                self.place(Kind::Session, &key, placed);
                self.start_units(&key.0);
            }
            News::Dag((namespace, name), dag) => self.queue_dag(&namespace, name, dag),
            News::Pod(key, pod) => {
                self.place(Kind::Pod, &key, pod.map(|(unit, pod)| (Some(unit), Object::Pod(pod))));
                self.start_units(&key.0);
            }
            News::Queue(name, queue) => {
                if self.sharing.put_queue(name, queue) {
                    for namespace in self.namespaces() {
                        self.govern(&namespace);
                    }
                }
            }
            News::Namespace(name, Some(labels)) => {
                self.tenant(&name).labels = labels;
                self.govern(&name);
            }
            News::Namespace(name, None) => {
                if self.tenants.get(&name).is_some_and(|tenant| tenant.places.is_empty() && tenant.backlog.is_empty()) {
                    self.tenants.remove(&name);
                }
            }
            News::Listed { first: true, .. } => {
                self.unlisted -= 1;
                if self.unlisted == 0 {
                    self.units.spawn(super::queue_status::keep(self.context.clone(), self.sharing.clone()));
                    for namespace in self.namespaces() {
                        self.start_units(&namespace);
                    }
                }
            }
            News::Listed { of_pods: true, .. } => {
                for inbox in self.tenants.values().flat_map(|tenant| tenant.inboxes.values()) {
                    inbox.send(Change::PodsMissed);
                }
            }
            News::Listed { .. } => {}
        }
    }

    fn resume(&mut self, done: Done) {
        match done {
            Done::Links(namespace, links) => {
                if let Some((name, dag)) = self.tenant(&namespace).backlog.pop_front() {
                    self.put_dag(&namespace, &name, dag.map(|dag| (dag, links)));
                }
                self.work_off(&namespace);
            }
            Done::Fetched(namespace, Some(dag)) => {
                let tenant = self.tenant(&namespace);
                let known = tenant.places.get(&(Kind::Dag, dag.meta.name.clone()));
                // Any other version comes by the watch, in its turn.
                let is_current = known.is_some_and(|place| place.version == dag.meta.version)
                    && tenant.backlog.iter().all(|(name, _)| *name != dag.meta.name);
                if is_current {
                    self.queue_dag(&namespace, dag.meta.name.clone(), Some(dag));
                }
            }
            Done::Fetched(_, None) | Done::Deleted => {}
        }
    }

    fn tick(&mut self) {
        if self.unlisted > 0 {
            return;
        }
        let mut effects = Vec::new();
        for (namespace, tenant) in self.tenants.iter_mut().filter(|(_, tenant)| tenant.backlog.is_empty()) {
            effects.extend(tenant.directory.tick(Time::now()).into_iter().map(|effect| (namespace.clone(), effect)));
            while self.chores.len() < MOST_TASKS
                && let Some(meta) = tenant.expired.pop()
            {
                let deletion = chores::expire(self.context.clone(), namespace.clone(), meta);
                self.chores.spawn(async move {
                    deletion.await;
                    Done::Deleted
                });
            }
        }
        for (namespace, effect) in effects {
            self.carry_out(&namespace, effect);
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
            let Some(dag) = dag else {
                self.put_dag(namespace, &name, None);
                continue;
            };
            if let Some(links) = self.tenant(namespace).directory.quick_links(&dag) {
                self.put_dag(namespace, &name, Some((dag, links)));
                continue;
            }
            let (own_namespace, copy) = (namespace.to_owned(), dag.clone());
            self.tenant(namespace).backlog.push_front((name, Some(dag)));
            self.chores.spawn(async move {
                let links = tokio::task::spawn_blocking(move || copy.links()).await;
                Done::Links(own_namespace, links.unwrap_or_default())
            });
            return;
        }
        self.start_units(namespace);
    }

    fn put_dag(&mut self, namespace: &str, name: &str, mut dag: Option<(Dag, Arc<Links>)>) {
        let directory = &mut self.tenant(namespace).directory;
        let effects = directory.put_dag(name, dag.as_mut().map(|(dag, links)| (dag, links.clone())));
        let home = directory.home_of(name).map(str::to_owned);
        for effect in effects {
            self.carry_out(namespace, effect);
        }
        self.place(Kind::Dag, &(namespace.to_owned(), name.to_owned()), dag.map(|(dag, _)| (home, Object::Dag(dag))));
    }

    fn carry_out(&mut self, namespace: &str, effect: Effect) {
        let Some(tenant) = self.tenants.get_mut(namespace) else { return };
        match effect {
            Effect::Tell(unit, change) => {
                if let Some(inbox) = tenant.inboxes.get(&unit) {
                    inbox.send(change);
                }
            }
            Effect::Fetch(name) => {
                let (fetch, namespace) =
                    (chores::fetch(self.context.clone(), namespace.into(), name), namespace.into());
                self.chores.spawn(async move { Done::Fetched(namespace, fetch.await) });
            }
            Effect::Delete(name) => {
                if let Some(place) = tenant.places.get(&(Kind::Dag, name.clone())) {
                    let (uid, version) = (place.uid.clone(), place.version);
                    tenant.expired.push(Meta { name, uid, version, ..Default::default() });
                }
            }
        }
    }

    fn start_units(&mut self, namespace: &str) {
        let Some(tenant) = self.tenants.get_mut(namespace) else { return };
        if self.unlisted == 0 && tenant.backlog.is_empty() {
            for unit in tenant.unstarted.drain(..) {
                self.units.spawn(unit.run());
            }
        }
    }

    fn namespaces(&self) -> Vec<String> {
        self.tenants.keys().cloned().collect()
    }

    fn tenant(&mut self, namespace: &str) -> &mut Tenant {
        self.tenants.entry(namespace.to_owned()).or_insert_with(|| {
            let policy = Arc::new(self.sharing.policy(&self.context.defaults, &Labels::new()));
            Tenant { policy, ..Default::default() }
        })
    }

    fn has(&self, kind: Kind, (namespace, name): &Key) -> bool {
        self.tenants.get(namespace).is_some_and(|tenant| tenant.places.contains_key(&(kind, name.clone())))
    }

    fn govern(&mut self, namespace: &str) {
        let Some(tenant) = self.tenants.get_mut(namespace) else { return };
        let policy = Arc::new(self.sharing.policy(&self.context.defaults, &tenant.labels));
        if policy != tenant.policy {
            for inbox in tenant.inboxes.values() {
                inbox.send(Change::Policy(policy.clone()));
            }
            tenant.policy = policy;
        }
    }

    /// Sends an object to its unit, and takes it from the one that last got it if that is another.
    fn place(&mut self, kind: Kind, (namespace, name): &Key, object: Option<(Option<String>, Object)>) {
        let old = self.tenant(namespace).places.remove(&(kind, name.clone()));
        let stays = old.as_ref().zip(object.as_ref()).is_some_and(|(old, (unit, _))| old.unit == *unit);
        if let Some((unit, object)) = object {
            let Meta { uid, version, .. } = object.meta().clone();
            let _share = self.context.metrics.share_of(&object);
            if let Some(unit) = &unit {
                self.send(namespace, unit, Some(Change::Put(object)), 1);
            }
            self.tenant(namespace).places.insert((kind, name.clone()), Place { unit, uid, version, _share });
        }
        if let Some(Place { unit: Some(unit), uid, .. }) = old {
            let gone = (!stays).then(|| Change::Gone { kind, name: name.clone(), uid });
            self.send(namespace, &unit, gone, -1);
        }
    }

    /// `more` is how many objects the unit gains by it. A unit with none ends.
    fn send(&mut self, namespace: &str, unit: &str, change: Option<Change>, more: isize) {
        let Some(tenant) = self.tenants.get_mut(namespace) else { return };
        let inbox = tenant.inboxes.entry(unit.to_owned()).or_insert_with(|| {
            let (changes, receiver) = mpsc::unbounded_channel();
            _ = changes.send(Box::new(Change::Policy(tenant.policy.clone())));
            let (seat, slow_lane) = (self.sharing.seat(), tenant.slow_lane.clone());
            tenant.unstarted.push(Unit::new(self.context.clone(), namespace, unit, receiver, seat, slow_lane));
            Inbox { changes, objects: 0 }
        });
        if let Some(change) = change {
            inbox.send(change);
        }
        inbox.objects = inbox.objects.saturating_add_signed(more);
        if inbox.objects == 0 {
            tenant.inboxes.remove(unit);
        }
    }
}
