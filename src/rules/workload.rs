//! What a session and a dispatcher both have: DAGs, pods, and what limits the creation of more pods.

use std::{collections::BTreeMap, sync::Arc};

use tez_api::{Span, Time, Why};
use tez_compile::pipeline::Dependencies;

use crate::{
    action::Action,
    change::{Change, Kind, Object},
    dag::{
        parked::{ParkedDags, may_be_parked},
        update::DagUpdate,
    },
    decision::Decision,
    objects::{dag::Dag, home::Home, pod::Pod, session::Session},
    queues::{demand::Award, policy::Policy},
};

/// The most DAGs that one decision looks at for the first time.
const BATCH: usize = 32;

#[derive(Clone, Debug)]
pub struct Workload {
    pub home: Home,
    /// The DAGs that the next decision looks at. Boxed, since even an empty map would keep room for eleven.
    pub dags: BTreeMap<String, Box<Dag>>,
    pub(crate) parked: ParkedDags,
    pub pods: BTreeMap<String, Pod>,
    /// The version of the last list of pods. Older news of a pod is ignored.
    pods_listed_at: u64,
    /// Whether the pods must be listed before the next decision.
    pub pods_in_doubt: bool,
    /// Why the API server last refused to create something.
    pub refusal: Option<Refusal>,
    pub(crate) policy: Arc<Policy>,
    /// The queues' answers to the last decision's demands.
    pub(crate) awards: BTreeMap<String, Award>,
}

#[derive(Clone, Debug)]
pub struct Refusal {
    pub why: Why,
    pub retry: Time,
}

impl Workload {
    pub(crate) fn new(home: Home) -> Self {
        Self {
            home,
            dags: BTreeMap::new(),
            parked: ParkedDags::default(),
            pods: BTreeMap::new(),
            pods_listed_at: 0,
            pods_in_doubt: false,
            refusal: None,
            policy: Arc::default(),
            awards: BTreeMap::new(),
        }
    }

    /// Finds a DAG whether or not it is parked.
    pub fn dag(&self, name: &str) -> Option<&Dag> {
        self.dags.get(name).map(Box::as_ref).or_else(|| self.parked.get(name))
    }

    /// Takes the pods of a list with this version in place of all that it had.
    pub fn replace_pods(&mut self, pods: impl Iterator<Item = Pod>, version: u64) {
        self.pods = pods.map(|pod| (pod.meta.name.clone(), pod)).collect();
        self.pods_listed_at = version;
        self.pods_in_doubt = false;
    }

    /// Whether the next decision may have to compile or evaluate enough of a user's spec to hold up a thread.
    pub fn is_costly(&self) -> bool {
        const MANY: usize = 100;
        self.dags.values().filter(|dag| !dag.has_result()).filter_map(|dag| dag.valid_spec()).any(|spec| {
            let vertices = spec.graph.iter().flat_map(|graph| &graph.vertices);
            let paths: usize = vertices.flat_map(|vertex| &vertex.sources).map(|source| source.paths.len()).sum();
            let parts = spec.graph.as_ref().map_or(0, |graph| graph.vertices.len() + graph.edges.len());
            spec.has_expressions() || paths + parts + spec.prepare.len() + spec.files.len() > MANY
        })
    }

    /// Takes the news about DAGs, pods and the policy, and passes over the rest.
    pub(crate) fn apply(&mut self, change: Change) {
        match change {
            Change::Put(Object::Dag(dag)) if self.is_news(&dag) => self.put_dag(dag),
            // The watch reports one of the operator's own writes, and only the index's part of that is new.
            Change::Put(Object::Dag(dag)) => self.put_dependencies(&dag.meta.name, dag.dependencies),
            Change::Dependencies(name, dependencies) => self.put_dependencies(&name, dependencies),
            Change::Put(Object::Pod(pod)) => {
                let known = self.pods.get(&pod.meta.name).map_or(0, |known| known.meta.version);
                if pod.meta.version > known.max(self.pods_listed_at) {
                    self.pods.insert(pod.meta.name.clone(), pod);
                }
            }
            Change::Gone { kind: Kind::Dag, name, uid } => {
                if self.dag(&name).is_some_and(|dag| dag.meta.uid == uid) {
                    self.dags.remove(&name);
                    self.parked.take(&name);
                }
            }
            Change::Gone { kind: Kind::Pod, name, uid } => {
                if self.pods.get(&name).is_some_and(|pod| pod.meta.uid == uid) {
                    self.pods.remove(&name);
                }
            }
            Change::PodsMissed => self.pods_in_doubt |= !self.pods.is_empty(),
            Change::Policy(policy) => {
                self.policy = policy;
                self.parked.mark_waiting_dirty();
            }
            Change::Put(Object::Session(_)) | Change::Gone { kind: Kind::Session, .. } | Change::Summary(..) => {}
        }
    }

    pub(crate) fn is_news(&self, dag: &Dag) -> bool {
        dag.meta.version > self.dag(&dag.meta.name).map_or(0, |known| known.meta.version)
    }

    fn put_dependencies(&mut self, name: &str, dependencies: Arc<Dependencies>) {
        if let Some(dag) = self.dag(name)
            && dag.dependencies != dependencies
        {
            self.put_dag(Dag { dependencies, ..dag.clone() });
        }
    }

    fn put_dag(&mut self, dag: Dag) {
        self.parked.take(&dag.meta.name);
        if self.dags.contains_key(&dag.meta.name) || !may_be_parked(&dag) {
            self.dags.insert(dag.meta.name.clone(), Box::new(dag));
        } else {
            self.parked.park_dirty(dag);
        }
    }

    pub(crate) fn unpark(&mut self, now: Time) {
        for dag in self.parked.take_due(now, BATCH.saturating_sub(self.dags.len()).max(1)) {
            self.dags.insert(dag.meta.name.clone(), Box::new(dag));
        }
    }

    pub(crate) fn park(&mut self, decision: &Decision) {
        for parking in &decision.to_park {
            if self.dags.get(&parking.name).is_some_and(|dag| may_be_parked(dag))
                && let Some(dag) = self.dags.remove(&parking.name)
            {
                self.parked.park(*dag, parking.wait_queue.clone(), parking.wake);
            }
        }
        // An emptied map keeps its last node, which has room for eleven DAGs.
        if self.dags.is_empty() {
            self.dags.clear();
        }
    }

    /// The DAGs to decide about. One that has just been handed to another home stays here until the watch shows that.
    pub(crate) fn own_dags(&self) -> impl Iterator<Item = &Dag> {
        self.dags.values().map(Box::as_ref).filter(|dag| dag.home() == self.home)
    }

    /// Takes the DAG whose turn it is from those of one wait queue, unless a parked one may be ahead of them all.
    pub(crate) fn take_first<'a>(&self, wait_queue: &str, waiting: &mut Vec<DagUpdate<'a>>) -> Option<DagUpdate<'a>> {
        waiting.sort_by_cached_key(|update| update.dag.place());
        let place = waiting.first()?.dag.place();
        if self.parked.may_be_ahead(wait_queue, &place) { None } else { Some(waiting.remove(0)) }
    }

    /// The DAG's own deadline or else its session's, within the cap of the session's queue.
    pub(crate) fn deadline_of(&self, dag: &Dag, session: Option<&Session>) -> Option<Span> {
        let session = session.and_then(|session| session.spec.as_deref().ok());
        let asked = dag.valid_spec()?.deadline.as_ref().or_else(|| session?.dag_deadline.as_ref())?;
        let cap = session.and_then(|spec| self.policy.max_deadline(spec.queue.as_deref()?));
        Some(asked.capped(cap).clone())
    }

    /// After a refusal, nothing is created until its pause has ended.
    pub(crate) fn create(&self, action: Action, decision: &mut Decision) {
        if self.refusal.as_ref().is_none_or(|refusal| decision.clock.reached(refusal.retry)) {
            decision.act(action);
        }
    }

    pub(crate) fn why_refused(&self) -> Option<Why> {
        self.refusal.as_ref().map(|refusal| refusal.why.clone())
    }

    /// What keeps the pods of this demand from being created: the API server, or else their queue.
    pub(crate) fn hindrance_to_pods(&self, demand: &str) -> Option<Why> {
        self.why_refused().or_else(|| self.awards.get(demand)?.hold.clone())
    }

    /// How many more pods the queues have awarded to this demand.
    pub(crate) fn awarded(&self, demand: &str) -> u32 {
        self.awards.get(demand).map_or(0, |award| award.more)
    }
}
