//! Who waits for whom among a namespace's DAGs. A change costs only as much as it has neighbours.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, VecDeque},
    sync::Arc,
};

use super::{Links, Values};
use crate::{
    api::{Counters, DagPhase},
    rules::Dag,
};

/// How a DAG has ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub revision: i64,
    pub phase: DagPhase,
    pub reason: String,
    pub message: String,
    pub outputs: Values,
    pub counters: Arc<Counters>,
}

/// What one DAG must know of the others.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Around {
    pub links: Arc<Links>,
    /// The steps that it names, as far as they exist, each with its result if it has one.
    pub steps: BTreeMap<String, Option<Arc<Outcome>>>,
    /// A way from it back to itself.
    pub cycle: Vec<String>,
    /// Whether an unfinished DAG names it.
    pub needed: bool,
}

#[derive(Default)]
struct Node {
    /// The UID and generation that the links were read from.
    read_from: (String, i64),
    links: Arc<Links>,
    /// Each step that it names, with the object that this stands for.
    named: BTreeMap<String, String>,
    outcome: Option<Arc<Outcome>>,
}

#[derive(Default)]
pub struct Index {
    nodes: HashMap<String, Node>,
    /// For each name, the unfinished DAGs that name it.
    waiters: HashMap<String, BTreeSet<String>>,
    cycles: BTreeMap<String, Vec<String>>,
}

impl Index {
    /// Takes a DAG's new state, or its absence. Returns the other DAGs whose `around` may have changed.
    pub fn put(&mut self, name: &str, dag: Option<&Dag>) -> BTreeSet<String> {
        let old = self.nodes.remove(name);
        let new = dag.filter(|dag| dag.meta.deleted.is_none()).map(|dag| Node::of(dag, old.as_ref()));
        let mut changed = BTreeSet::new();
        if old.as_ref().map(|node| &node.outcome) != new.as_ref().map(|node| &node.outcome) {
            changed.extend(self.waiters.get(name).into_iter().flatten().cloned());
        }
        let (before, after) = (Node::waits_for(old.as_ref()), Node::waits_for(new.as_ref()));
        for object in before.difference(&after) {
            if self.waiters.get_mut(object).is_some_and(|waiters| waiters.remove(name) && waiters.is_empty()) {
                self.waiters.remove(object);
                changed.insert(object.clone());
            }
        }
        for object in after.difference(&before) {
            changed.extend((!self.waiters.contains_key(object)).then(|| object.clone()));
            self.waiters.entry(object.clone()).or_default().insert(name.to_owned());
        }
        let relinked = before != after || old.map(|node| node.links) != new.as_ref().map(|node| node.links.clone());
        self.nodes.extend(new.map(|node| (name.to_owned(), node)));
        if relinked {
            self.update_cycles(name, &mut changed);
        }
        changed.remove(name);
        changed
    }

    pub fn around(&self, name: &str) -> Around {
        let Some(node) = self.nodes.get(name) else { return Around::default() };
        let steps = node
            .named
            .iter()
            .filter_map(|(step, object)| Some((step.clone(), self.nodes.get(object)?.outcome.clone())));
        Around {
            links: node.links.clone(),
            steps: steps.collect(),
            cycle: self.cycles.get(name).cloned().unwrap_or_default(),
            needed: self.waiters.contains_key(name),
        }
    }

    fn update_cycles(&mut self, name: &str, changed: &mut BTreeSet<String>) {
        /// Enough to find the entry to correct.
        const MOST_SHOWN: usize = 20;
        let through_it =
            self.cycles.extract_if(.., |_, cycle| cycle.len() > MOST_SHOWN || cycle.iter().any(|it| it == name));
        let suspects: Vec<String> = through_it.map(|(member, _)| member).chain([name.to_owned()]).collect();
        for suspect in &suspects {
            let cycle = if self.cycles.contains_key(suspect) { Vec::new() } else { self.cycle_through(suspect) };
            for (i, member) in cycle.iter().enumerate() {
                let mut shown: Vec<String> =
                    cycle.iter().cycle().skip(i).take(MOST_SHOWN.min(cycle.len() + 1)).cloned().collect();
                shown.extend((cycle.len() >= MOST_SHOWN).then(|| "...".to_owned()));
                self.cycles.insert(member.clone(), shown);
                changed.insert(member.clone());
            }
        }
        changed.extend(suspects);
    }

    /// Its members in order, or nothing.
    fn cycle_through(&self, start: &str) -> Vec<String> {
        let mut came_from = HashMap::<&str, &str>::new();
        let mut open = VecDeque::from_iter(self.waiters.contains_key(start).then_some(start));
        while let Some(name) = open.pop_front() {
            let Some(node) = self.nodes.get(name).filter(|node| node.outcome.is_none()) else { continue };
            for next in node.links.earlier.iter().filter_map(|step| node.named.get(step)) {
                if next == start {
                    let back = std::iter::successors(Some(name), |name| came_from.get(name).copied());
                    return Vec::from_iter(back).into_iter().rev().map(str::to_owned).collect();
                }
                if !came_from.contains_key(next.as_str()) {
                    came_from.insert(next, name);
                    open.push_back(next);
                }
            }
        }
        Vec::new()
    }
}

impl Node {
    fn of(dag: &Dag, old: Option<&Self>) -> Self {
        let (status, read_from) = (&dag.status, (dag.meta.uid.clone(), dag.meta.generation));
        let outcome = status.phase.filter(|_| dag.has_result()).map(|phase| Outcome {
            revision: status.revision.unwrap_or_default(),
            phase,
            reason: status.reason.clone().unwrap_or_default(),
            message: status.message.clone().unwrap_or_default(),
            outputs: status.outputs.clone().unwrap_or_default(),
            counters: status.counters.clone().unwrap_or_default(),
        });
        let (links, named) = match (old.filter(|old| old.read_from == read_from), &dag.spec) {
            (Some(old), _) => (old.links.clone(), old.named.clone()),
            (None, Ok(spec)) => {
                let links = Links::of(spec);
                let named = links
                    .earlier
                    .iter()
                    .chain(&spec.cancel_on)
                    .map(|step| (step.clone(), spec.object_for(step)))
                    .collect();
                (Arc::new(links), named)
            }
            (None, Err(_)) => Default::default(),
        };
        Self { read_from, links, named, outcome: outcome.map(Arc::new) }
    }

    fn waits_for(node: Option<&Self>) -> BTreeSet<String> {
        node.iter().filter(|node| node.outcome.is_none()).flat_map(|node| node.named.values().cloned()).collect()
    }
}
