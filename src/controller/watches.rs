//! Watches sessions, DAGs and pods, and hands each change to the task of the session that it concerns.

use std::{
    collections::{HashMap, HashSet},
    fmt::Debug,
    sync::Arc,
};

use futures::{StreamExt, stream::BoxStream};
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Resource, ResourceExt,
    api::{ApiResource, DynamicObject},
    runtime::{WatchStreamExt, watcher},
};
use serde::de::DeserializeOwned;
use tokio::{sync::mpsc, task::JoinSet};

use super::{Context, decode, faults, unit::Unit};
use crate::{
    api::{TezDag, TezSession},
    pods,
    rules::{Change, Kind, Object},
};

/// A namespace and a name.
type Key = (String, String);

#[allow(clippy::large_enum_variant)] // Nearly all are the large one.
enum News {
    ListBegins,
    ListEnds,
    Present(Key, Option<(String, Object)>),
    Absent(Key),
}

/// Where an object was last sent.
struct Place {
    unit: Key,
    uid: String,
}

struct Inbox {
    changes: mpsc::UnboundedSender<Change>,
    objects: usize,
}

struct Router {
    context: Arc<Context>,
    places: HashMap<(Kind, Key), Place>,
    /// While a kind is being listed, the objects that the list has not shown yet.
    unlisted: HashMap<Kind, HashSet<Key>>,
    inboxes: HashMap<Key, Inbox>,
    /// Units start only once every kind has been listed, or they would take what is not yet read for absent.
    listed: HashSet<Kind>,
    unstarted: Vec<Unit>,
    tasks: JoinSet<()>,
}

/// Dropping this future stops every session's task. It returns only if one of them has panicked.
pub async fn run(context: Arc<Context>) {
    let client = &context.client;
    let all = watcher::Config::default();
    let sessions = Api::<DynamicObject>::all_with(client.clone(), &ApiResource::erase::<TezSession>(&()));
    let dags = Api::<DynamicObject>::all_with(client.clone(), &ApiResource::erase::<TezDag>(&()));
    let mut news = futures::stream::select_all([
        watch(Kind::Session, sessions, all.clone(), |object| {
            Some((object.name_any(), Object::Session(decode::session(object))))
        }),
        watch(Kind::Dag, dags, all.clone(), |object| {
            Some(decode::dag(object)).map(|dag| (dag.session_name(), Object::Dag(dag)))
        }),
        watch(Kind::Pod, Api::<Pod>::all(client.clone()), all.labels(pods::SESSION_LABEL), |pod| {
            Some((pod.labels().get(pods::SESSION_LABEL)?.clone(), Object::Pod(pods::observe(pod)?)))
        }),
    ]);
    let mut router = Router {
        context: context.clone(),
        places: HashMap::new(),
        unlisted: HashMap::new(),
        inboxes: HashMap::new(),
        listed: HashSet::new(),
        unstarted: Vec::new(),
        tasks: JoinSet::new(),
    };
    loop {
        tokio::select! {
            Some((kind, news)) = news.next() => router.take(kind, news),
            Some(ended) = router.tasks.join_next() => if let Err(error) = ended {
                return tracing::error!(%error, "a session's task has failed");
            },
        }
    }
}

fn watch<K>(
    kind: Kind,
    api: Api<K>,
    config: watcher::Config,
    read: fn(&K) -> Option<(String, Object)>,
) -> BoxStream<'static, (Kind, News)>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let key = |object: &K| (object.namespace().unwrap_or_default(), object.name_any());
    let events = watcher(api, config).default_backoff().filter_map(move |event| {
        let news =
            event.inspect_err(|error| tracing::warn!(%error, ?kind, "the watch will be retried")).ok().map(|event| {
                match event {
                    watcher::Event::Init => News::ListBegins,
                    watcher::Event::InitDone => News::ListEnds,
                    watcher::Event::Apply(object) | watcher::Event::InitApply(object) => {
                        News::Present(key(&object), read(&object))
                    }
                    watcher::Event::Delete(object) => News::Absent(key(&object)),
                }
            });
        std::future::ready(news.map(|news| (kind, news)))
    });
    faults::maybe_late(events.boxed())
}

impl Router {
    fn take(&mut self, kind: Kind, news: News) {
        match news {
            News::ListBegins => {
                let known = self.places.keys().filter(|(of, _)| *of == kind).map(|(_, key)| key.clone());
                self.unlisted.insert(kind, known.collect());
            }
            News::ListEnds => {
                self.unlisted.remove(&kind).into_iter().flatten().for_each(|key| self.withdraw(kind, key, None));
                if !self.listed.insert(kind) && kind == Kind::Pod {
                    self.inboxes.values().for_each(|inbox| _ = inbox.changes.send(Change::PodsMissed));
                }
            }
            News::Present(key, Some((session, object))) => {
                self.unlisted.get_mut(&kind).map(|unlisted| unlisted.remove(&key));
                let place = Place { unit: (key.0.clone(), session), uid: object.meta().uid.clone() };
                self.deliver(&place.unit, object);
                self.withdraw(kind, key, Some(place));
            }
            News::Present(key, None) | News::Absent(key) => self.withdraw(kind, key, None),
        }
        if self.listed.len() == 3 {
            self.unstarted.drain(..).for_each(|unit| _ = self.tasks.spawn(unit.run()));
        }
    }

    fn deliver(&mut self, unit: &Key, object: Object) {
        let inbox = self.inboxes.entry(unit.clone()).or_insert_with(|| {
            let (changes, receiver) = mpsc::unbounded_channel();
            self.unstarted.push(Unit::new(self.context.clone(), &unit.0, &unit.1, receiver));
            Inbox { changes, objects: 0 }
        });
        inbox.objects += 1;
        _ = inbox.changes.send(Change::Put(object));
    }

    /// Takes an object from the unit that last got it, unless it stays there. A unit with no object ends.
    fn withdraw(&mut self, kind: Kind, key: Key, now: Option<Place>) {
        let name = key.1.clone();
        let Some(old) = self.places.remove(&(kind, key.clone())) else {
            return self.places.extend(now.map(|place| ((kind, key), place)));
        };
        if let Some(inbox) = self.inboxes.get_mut(&old.unit) {
            if now.as_ref().is_none_or(|place| place.unit != old.unit) {
                _ = inbox.changes.send(Change::Gone { kind, name, uid: old.uid });
            }
            inbox.objects -= 1;
            if inbox.objects == 0 {
                self.inboxes.remove(&old.unit);
            }
        }
        self.places.extend(now.map(|place| ((kind, key), place)));
    }
}
