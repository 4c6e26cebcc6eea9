//! Watches everything that the rules need, as one stream of news.

use std::{collections::HashSet, fmt::Debug};

use futures::{Stream, StreamExt, stream::BoxStream};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::{Namespace, Pod};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{ApiResource, DynamicObject},
    runtime::{WatchStreamExt, watcher},
};
use serde::de::DeserializeOwned;
use tez_api::{Labels, Meta, TezDag, TezQueue, TezSchedule, TezSession, Time, names::SESSION_LABEL};
use tez_k8s::decode;
use tez_rules::{Dag, Home, Schedule, Session, queues::Queue};

use super::faults;

/// A namespace and a name.
pub type Key = (String, String);

/// A page is held whole, and a DAG as JSON is many times the size that it has decoded.
const PAGE: u32 = 100;

/// `None` stands for an object that has gone.
#[allow(clippy::large_enum_variant)] // Nearly all are the large one.
pub enum News {
    Session(Key, Option<(Session, Labels)>),
    Dag(Key, Option<Dag>),
    Schedule(Key, Option<Schedule>),
    Pod(Key, Option<(Home, tez_rules::Pod)>),
    Queue(String, Option<Queue>),
    Namespace(String, Option<Labels>),
    /// One watch has reached the end of a list, which after its first means that it had a gap.
    Listed {
        first: bool,
        of_pods: bool,
    },
}

/// With the number of watches in it. No namespaces means all.
pub fn all(client: &Client, namespaces: &[String]) -> (impl Stream<Item = News> + Unpin + use<>, usize) {
    let config = watcher::Config::default().page_size(PAGE);
    let queues = Api::<DynamicObject>::all_with(client.clone(), &ApiResource::erase::<TezQueue>(&()));
    let mut watches = vec![
        watch(queues, &config, |key, queue, _| News::Queue(key.1, queue.map(decode::queue))),
        watch(Api::<Namespace>::all(client.clone()), &config, |key, it, _| {
            News::Namespace(key.1, it.map(|it| it.labels().clone()))
        }),
    ];
    for namespace in namespaces.iter().map(Some).chain(namespaces.is_empty().then_some(None)) {
        let objects = |kind: ApiResource| match namespace {
            Some(namespace) => Api::<DynamicObject>::namespaced_with(client.clone(), namespace, &kind),
            None => Api::all_with(client.clone(), &kind),
        };
        let pods = namespace
            .map_or_else(|| Api::<Pod>::all(client.clone()), |namespace| Api::namespaced(client.clone(), namespace));
        watches.extend([
            watch(objects(ApiResource::erase::<TezSession>(&())), &config, |key, session, _| {
                News::Session(key, session.map(|it| (decode::session(it), it.labels().clone())))
            }),
            watch(objects(ApiResource::erase::<TezDag>(&())), &config, |key, dag, arrived| {
                News::Dag(key, dag.map(|dag| Dag { arrived, ..decode::dag(dag) }))
            }),
            watch(objects(ApiResource::erase::<TezSchedule>(&())), &config, |key, schedule, _| {
                News::Schedule(key, schedule.map(decode::schedule))
            }),
            watch(pods, &config.clone().labels(SESSION_LABEL), |key, pod, _| News::Pod(key, pod.and_then(with_home))),
        ]);
    }
    let count = watches.len();
    (futures::stream::select_all(watches), count)
}

fn with_home(pod: &Pod) -> Option<(Home, tez_rules::Pod)> {
    let (session, seen) = (pod.labels().get(SESSION_LABEL)?, tez_k8s::observe(pod)?);
    let home = if seen.role.driver_of().is_some() { Home::Dispatcher } else { Home::Session(session.clone()) };
    Some((home, seen))
}

fn watch<K>(api: Api<K>, config: &watcher::Config, read: fn(Key, Option<&K>, Time) -> News) -> BoxStream<'static, News>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let key = |object: &K| (object.namespace().unwrap_or_default(), object.name_any());
    let (mut known, mut unlisted) = (HashSet::<Key>::new(), HashSet::<Key>::new());
    let (mut list_began, mut first, of_pods) = (Time::now(), true, config.label_selector.is_some());
    let news = watcher(api, config.clone()).default_backoff().flat_map(move |event| {
        futures::stream::iter(match event {
            Err(error) => {
                tracing::warn!(%error, "a watch will be retried");
                Vec::new()
            }
            Ok(watcher::Event::Init) => {
                unlisted.extend(known.drain());
                list_began = Time::now().plus(SignedDuration::from_secs(-1));
                Vec::new()
            }
            Ok(watcher::Event::InitApply(object)) => {
                unlisted.remove(&key(&object));
                known.insert(key(&object));
                // A list is in the order of names, but versions tell the order of arrival.
                let version = Meta::of(object.meta()).version % 1_000_000_000;
                vec![read(
                    key(&object),
                    Some(&object),
                    list_began.plus(SignedDuration::from_nanos(version.cast_signed())),
                )]
            }
            Ok(watcher::Event::InitDone) => {
                let listed = News::Listed { first: std::mem::take(&mut first), of_pods };
                unlisted.drain().map(|key| read(key, None, list_began)).chain([listed]).collect()
            }
            Ok(watcher::Event::Apply(object)) => {
                known.insert(key(&object));
                vec![read(key(&object), Some(&object), Time(Timestamp::now()))]
            }
            Ok(watcher::Event::Delete(object)) => {
                known.remove(&key(&object));
                vec![read(key(&object), None, list_began)]
            }
        })
    });
    faults::maybe_late(news.boxed())
}
