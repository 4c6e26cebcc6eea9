//! Who waits for whom among a namespace's DAGs.
//!
//! A change costs only as much as the DAG has neighbours. Cycles are the exception, so they are looked for in a
//! separate step, which the caller takes once for many changes.
//!
//! A namespace may hold very many finished DAGs. Of each, the index keeps how it ended, and its outputs and counters
//! only while an unfinished step reads them. If such a step comes later, the caller must put the DAG in again.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use tez_api::{Counters, DagPhase, DagStatus, Time};

use super::{
    Links, Values,
    cycles::{self, Cycle},
};

/// How a DAG has ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub revision: i64,
    pub phase: DagPhase,
    /// This tells one result of a DAG from its next.
    pub finish_time: Time,
    pub details: Option<Arc<Details>>,
}

/// What expressions and parameters can read of a result.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Details {
    pub reason: String,
    pub message: String,
    pub outputs: Values,
    pub counters: Arc<Counters>,
}

/// What one DAG must know of the others.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Dependencies {
    pub links: Arc<Links>,
    /// The steps that it names, as far as they exist, each with its result if it has one.
    pub steps: BTreeMap<String, Option<Outcome>>,
    /// A way from it back to itself.
    pub cycle: Vec<String>,
    /// A step that is running on this DAG's last result.
    pub running_dependent: Option<String>,
    /// The key of its own attempt, once the index has seen that. All of the above is then at least as new.
    pub attempt: Option<String>,
}

impl Dependencies {
    /// Whether one of the results on which a step was started or skipped has been given up since.
    /// A result that has been deleted still holds, since the rows that go with it are as they were.
    pub fn outdates(&self, status: &DagStatus) -> bool {
        status.dependencies.iter().flatten().any(|(step, time)| match self.steps.get(step) {
            Some(Some(outcome)) => outcome.finish_time != *time,
            Some(None) => true,
            None => false,
        })
    }
}

/// What the index needs to know of a DAG.
pub struct StepState<'a> {
    pub links: Arc<Links>,
    pub status: &'a DagStatus,
    /// Whether it has finished, and nobody has asked for another run.
    pub has_result: bool,
}

/// A DAG's part in a pipeline. One with a result has none, unless it was skipped and so may yet run.
#[derive(Default, PartialEq)]
struct Role {
    links: Arc<Links>,
    /// The results on which it was started or skipped.
    dependencies: BTreeMap<String, Time>,
    attempt: Option<String>,
}

#[derive(Default)]
struct Node {
    outcome: Option<Outcome>,
    role: Option<Box<Role>>,
}

/// For each object's name, the DAGs that stand in some relation to it.
#[derive(Default)]
struct Relation(HashMap<String, BTreeSet<String>>);

#[derive(Default)]
pub struct Index {
    nodes: HashMap<String, Node>,
    /// The unfinished DAGs that name it.
    waiters: Relation,
    /// Those among them that read its details.
    readers: Relation,
    /// Those among them that are running on its result.
    users: Relation,
    /// The DAGs that were skipped on its result.
    skipped: Relation,
    cycles: HashMap<String, Cycle>,
    may_have_new_cycles: bool,
}

impl Index {
    /// Takes a DAG's new state, or its absence. Returns the other DAGs that must be looked at again.
    pub fn put(&mut self, name: &str, state: Option<StepState>) -> BTreeSet<String> {
        let old = self.nodes.remove(name);
        let new = state.map(|state| Node::of(&state, self.readers.has(name)));
        let mut changed = BTreeSet::new();
        if old.as_ref().map(|node| &node.outcome) != new.as_ref().map(|node| &node.outcome) {
            changed.extend(self.waiters.of(name).chain(self.skipped.of(name)).cloned());
        }
        let absent = Node::default();
        let (before, after) = (old.as_ref().unwrap_or(&absent), new.as_ref().unwrap_or(&absent));
        self.waiters.update(name, before.waits_for(), after.waits_for());
        self.skipped.update(name, before.skipped_on(), after.skipped_on());
        changed.extend(self.users.update(name, before.runs_on(), after.runs_on()));
        for object in self.readers.update(name, before.reads(), after.reads()) {
            if self.readers.has(&object) {
                changed.insert(object);
            } else if let Some(Node { outcome: Some(outcome), .. }) = self.nodes.get_mut(&object) {
                outcome.details = None;
            }
        }
        let is_relinked = !before.comes_after().eq(after.comes_after());
        self.may_have_new_cycles |= is_relinked && (self.waiters.has(name) || self.cycles.contains_key(name));
        if let Some(node) = new {
            self.nodes.insert(name.to_owned(), node);
        }
        changed.remove(name);
        changed
    }

    /// Returns the DAGs that have come to be in a cycle, or have ceased to be.
    pub fn update_cycles(&mut self) -> BTreeSet<String> {
        if !std::mem::take(&mut self.may_have_new_cycles) {
            return BTreeSet::new();
        }
        let edges =
            self.nodes.iter().flat_map(|(name, node)| node.comes_after().map(|earlier| (name.as_str(), earlier)));
        // The order of the edges decides which cycle is shown, and that must not change from one time to the next.
        let mut edges = Vec::from_iter(edges);
        edges.sort_unstable();
        let old = std::mem::replace(&mut self.cycles, cycles::find(edges.into_iter()));
        let members = old.keys().chain(self.cycles.keys());
        members.filter(|name| old.get(*name) != self.cycles.get(*name)).cloned().collect()
    }

    pub fn dependencies(&self, name: &str) -> Dependencies {
        let running_dependent = self.users.of(name).next().cloned();
        let Some(role) = self.nodes.get(name).and_then(|node| node.role.as_ref()) else {
            return Dependencies { running_dependent, ..Default::default() };
        };
        let mut steps = BTreeMap::new();
        for (step, object) in &role.links.objects {
            if let Some(node) = self.nodes.get(object) {
                steps.insert(step.clone(), node.outcome.clone());
            }
        }
        let cycle = self.cycle_of(name).map(|cycle| cycle.shown.clone()).unwrap_or_default();
        Dependencies { links: role.links.clone(), steps, cycle, running_dependent, attempt: role.attempt.clone() }
    }

    /// As of the last `update_cycles`.
    pub fn cycle_of(&self, name: &str) -> Option<&Cycle> {
        self.cycles.get(name)
    }

    /// Whether an unfinished DAG names it.
    pub fn is_needed(&self, name: &str) -> bool {
        self.waiters.has(name)
    }

    /// Whether the index needs the whole of this finished DAG again: for a reader, or since its skip no longer holds.
    pub fn wants(&self, name: &str) -> bool {
        let Some(Node { outcome: Some(outcome), role }) = self.nodes.get(name) else { return false };
        let skip_is_outdated = role.as_ref().is_some_and(|role| {
            self.dependencies(name)
                .outdates(&DagStatus { dependencies: Some(role.dependencies.clone()), ..Default::default() })
        });
        skip_is_outdated || (outcome.details.is_none() && self.readers.has(name))
    }
}

impl Relation {
    fn has(&self, object: &str) -> bool {
        self.0.contains_key(object)
    }

    fn of(&self, object: &str) -> impl Iterator<Item = &String> {
        self.0.get(object).into_iter().flatten()
    }

    /// Returns the objects whose first DAG has changed by this, which includes gaining one and losing the last.
    fn update(&mut self, dag: &str, before: BTreeSet<&str>, after: BTreeSet<&str>) -> Vec<String> {
        let mut changed = Vec::new();
        for &object in before.symmetric_difference(&after) {
            let dags = self.0.entry(object.to_owned()).or_default();
            let first = dags.first().cloned();
            if after.contains(object) {
                dags.insert(dag.to_owned());
            } else {
                dags.remove(dag);
            }
            if dags.first() != first.as_ref() {
                changed.push(object.to_owned());
            }
            if dags.is_empty() {
                self.0.remove(object);
            }
        }
        changed
    }
}

impl Node {
    fn of(StepState { links, status, has_result }: &StepState, is_read: bool) -> Self {
        let details = || Details {
            reason: status.reason.clone().map(String::from).unwrap_or_default(),
            message: status.message.clone().unwrap_or_default(),
            outputs: status.outputs.clone().unwrap_or_default(),
            counters: status.counters.clone().unwrap_or_default(),
        };
        let phase = if *has_result { status.phase } else { None };
        let outcome = phase.map(|phase| Outcome {
            revision: status.revision.unwrap_or_default(),
            phase,
            finish_time: status.finish_time.unwrap_or_default(),
            details: is_read.then(|| Arc::new(details())),
        });
        let has_role = !links.objects.is_empty() && (!has_result || status.may_resume());
        let role = has_role.then(|| Role {
            links: links.clone(),
            dependencies: status.dependencies.clone().unwrap_or_default(),
            attempt: status.submission.as_ref().map(|submission| submission.key.clone()),
        });
        Self { outcome, role: role.map(Box::new) }
    }

    fn unfinished(&self) -> Option<&Role> {
        if self.outcome.is_none() { self.role.as_deref() } else { None }
    }

    fn waits_for(&self) -> BTreeSet<&str> {
        self.unfinished().into_iter().flat_map(|role| role.links.objects.values()).map(String::as_str).collect()
    }

    /// The same without `cancelOn`, which holds nothing up.
    fn comes_after(&self) -> impl Iterator<Item = &str> {
        self.unfinished().into_iter().flat_map(|role| role.objects(role.links.earlier.iter()))
    }

    fn reads(&self) -> BTreeSet<&str> {
        self.unfinished().into_iter().flat_map(|role| role.objects(role.links.detailed.iter())).collect()
    }

    fn runs_on(&self) -> BTreeSet<&str> {
        let running = self.unfinished().filter(|role| role.attempt.is_some());
        running.into_iter().flat_map(|role| role.objects(role.dependencies.keys())).collect()
    }

    fn skipped_on(&self) -> BTreeSet<&str> {
        let skipped = if self.outcome.is_some() { self.role.as_deref() } else { None };
        skipped.into_iter().flat_map(|role| role.objects(role.dependencies.keys())).collect()
    }
}

impl Role {
    /// A step that an edit has removed from the spec is taken to be named as its object is.
    fn objects<'a>(&'a self, steps: impl Iterator<Item = &'a String>) -> impl Iterator<Item = &'a str> {
        steps.map(|step| self.links.objects.get(step).unwrap_or(step).as_str())
    }
}
