//! Hands each piece of news to the task that it concerns, and starts and ends those tasks.

use std::{collections::HashMap, sync::Arc};

use futures::StreamExt;
use tokio::{sync::mpsc, task::JoinSet};

use super::{
    Context,
    metrics::Share,
    sharing::Sharing,
    unit::Unit,
    watches::{self, Key, News},
};
use crate::{
    api::Labels,
    queues::Policy,
    rules::{Change, Directory, Kind, LOBBY, Object},
};

/// Where an object was last sent.
struct Place {
    unit: String,
    uid: String,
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
}

struct Router {
    context: Arc<Context>,
    sharing: Arc<Sharing>,
    tenants: HashMap<String, Tenant>,
    /// Units start only once every watch has made its list, or they would take what is not yet read for absent.
    unlisted: usize,
    unstarted: Vec<Unit>,
    tasks: JoinSet<()>,
}

/// Dropping this future stops every session's task. It returns only if one of them has panicked.
pub async fn run(context: Arc<Context>) {
    let (mut news, unlisted) = watches::all(&context.client, &context.namespaces);
    let sharing = Arc::new(Sharing::new(context.capacity));
    let mut router =
        Router { context, sharing, tenants: HashMap::new(), unlisted, unstarted: Vec::new(), tasks: JoinSet::new() };
    loop {
        tokio::select! {
            Some(news) = news.next() => router.take(news),
            Some(ended) = router.tasks.join_next() => if let Err(error) = ended {
                return tracing::error!(%error, "a session's task has failed");
            },
        }
    }
}

impl Router {
    fn take(&mut self, news: News) {
        match news {
            News::Session(key, session) => {
                let for_lobby = self.tenant(&key.0).directory.put_session(&key.1, session.as_ref());
                // So that the lobby is there for as long as any session.
                let lobby_count = isize::from(session.is_some()) - isize::from(self.has(Kind::Session, &key));
                self.send(&key.0, LOBBY, for_lobby, lobby_count);
                self.place(Kind::Session, &key, session.map(|(session, _)| (key.1.clone(), Object::Session(session))));
            }
            News::Dag(key, mut dag) => {
                let tenant = self.tenant(&key.0);
                for (unit, change) in tenant.directory.put_dag(&key.1, dag.as_mut()) {
                    if let Some(inbox) = tenant.inboxes.get(&unit) {
                        inbox.send(change);
                    }
                }
                self.place(Kind::Dag, &key, dag.map(|dag| (dag.session_name(), Object::Dag(dag))));
            }
            News::Pod(key, pod) => self.place(Kind::Pod, &key, pod.map(|(unit, pod)| (unit, Object::Pod(pod)))),
            News::Queue(name, queue) => {
                if self.sharing.put_queue(name, queue) {
                    Vec::from_iter(self.tenants.keys().cloned()).iter().for_each(|namespace| self.govern(namespace));
                }
            }
            News::Namespace(name, Some(labels)) => {
                self.tenant(&name).labels = labels;
                self.govern(&name);
            }
            News::Namespace(name, None) => {
                if self.tenants.get(&name).is_some_and(|tenant| tenant.places.is_empty()) {
                    self.tenants.remove(&name);
                }
            }
            News::Listed { first: true, .. } => {
                self.unlisted -= 1;
                if self.unlisted == 0 {
                    self.tasks.spawn(super::queue_status::keep(self.context.clone(), self.sharing.clone()));
                }
            }
            News::Listed { of_pods, .. } => {
                let inboxes = self.tenants.values().flat_map(|tenant| tenant.inboxes.values()).filter(|_| of_pods);
                inboxes.for_each(|inbox| inbox.send(Change::PodsMissed));
            }
        }
        if self.unlisted == 0 {
            self.unstarted.drain(..).for_each(|unit| _ = self.tasks.spawn(unit.run()));
        }
    }

    fn tenant(&mut self, namespace: &str) -> &mut Tenant {
        let is_new = !self.tenants.contains_key(namespace);
        let policy = is_new.then(|| Arc::new(self.sharing.policy(&self.context.defaults, &Labels::new())));
        self.tenants
            .entry(namespace.to_owned())
            .or_insert_with(|| Tenant { policy: policy.unwrap_or_default(), ..Default::default() })
    }

    fn has(&self, kind: Kind, (namespace, name): &Key) -> bool {
        self.tenants.get(namespace).is_some_and(|tenant| tenant.places.contains_key(&(kind, name.clone())))
    }

    fn govern(&mut self, namespace: &str) {
        let Some(tenant) = self.tenants.get_mut(namespace) else { return };
        let policy = Arc::new(self.sharing.policy(&self.context.defaults, &tenant.labels));
        if policy != tenant.policy {
            tenant.inboxes.values().for_each(|inbox| inbox.send(Change::Policy(policy.clone())));
            tenant.policy = policy;
        }
    }

    /// Sends an object to its unit, and takes it from the one that last got it if that is another.
    fn place(&mut self, kind: Kind, (namespace, name): &Key, object: Option<(String, Object)>) {
        let old = self.tenant(namespace).places.remove(&(kind, name.clone()));
        let stays = old.as_ref().zip(object.as_ref()).is_some_and(|(old, (unit, _))| old.unit == *unit);
        if let Some((unit, object)) = object {
            let (uid, _share) = (object.meta().uid.clone(), self.context.metrics.share_of(&object));
            self.send(namespace, &unit, Some(Change::Put(object)), 1);
            self.tenant(namespace).places.insert((kind, name.clone()), Place { unit, uid, _share });
        }
        if let Some(Place { unit, uid, .. }) = old {
            self.send(namespace, &unit, (!stays).then(|| Change::Gone { kind, name: name.clone(), uid }), -1);
        }
    }

    /// `more` is how many objects the unit gains by it. A unit with none ends.
    fn send(&mut self, namespace: &str, unit: &str, change: Option<Change>, more: isize) {
        let Some(tenant) = self.tenants.get_mut(namespace) else { return };
        let inbox = tenant.inboxes.entry(unit.to_owned()).or_insert_with(|| {
            let (changes, receiver) = mpsc::unbounded_channel();
            _ = changes.send(Box::new(Change::Policy(tenant.policy.clone())));
            self.unstarted.push(Unit::new(self.context.clone(), namespace, unit, receiver, self.sharing.seat()));
            Inbox { changes, objects: 0 }
        });
        change.into_iter().for_each(|change| inbox.send(change));
        inbox.objects = inbox.objects.saturating_add_signed(more);
        if inbox.objects == 0 {
            tenant.inboxes.remove(unit);
        }
    }
}
