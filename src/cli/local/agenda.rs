//! Which step of a local run to look at next. The operator's own index says whom each result concerns.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use tez_api::{DagStatus, Time};
use tez_rules::{Change, Dag, Effect, NamespaceIndex, Object};

use super::localized_dag;
use crate::files::Work;

/// Steps are known by their numbers in the list that it was made from, and the lowest goes first.
pub struct Agenda<'a> {
    steps: &'a [Work],
    dags: Vec<Dag>,
    numbers: BTreeMap<(&'a Option<String>, String), usize>,
    indexes: BTreeMap<&'a Option<String>, NamespaceIndex>,
    /// The steps with news that nobody has looked at.
    dirty: BTreeSet<usize>,
}

impl<'a> Agenda<'a> {
    pub fn new(steps: &'a [Work], debugging: bool) -> Self {
        let mut agenda = Self {
            steps,
            dags: steps.iter().map(|work| localized_dag(&work.name, &work.spec, debugging)).collect(),
            numbers: steps
                .iter()
                .zip(0..)
                .map(|(work, number)| ((&work.namespace, work.name.clone()), number))
                .collect(),
            indexes: BTreeMap::new(),
            dirty: (0..steps.len()).collect(),
        };
        for number in 0..steps.len() {
            agenda.put(number);
        }
        agenda
    }

    /// A step arrives only now, so that its `pendingTimeout` does not count the steps that ran before it.
    pub fn next(&mut self) -> Option<(usize, Dag)> {
        let number = self.dirty.pop_first()?;
        Some((number, Dag { arrived: Time::now(), status: DagStatus::default(), ..self.dags[number].clone() }))
    }

    pub fn put_status(&mut self, number: usize, status: DagStatus) {
        self.dags[number].status = status;
        self.put(number);
    }

    pub fn unfinished(&self) -> impl Iterator<Item = &Dag> {
        self.dags.iter().filter(|dag| !dag.status.is_finished())
    }

    fn put(&mut self, number: usize) {
        let work = &self.steps[number];
        let index = self.indexes.entry(&work.namespace).or_default();
        for effect in index.put_dag(self.dags[number].clone(), Arc::clone(&work.links)) {
            match effect {
                Effect::Tell(_, Change::Put(Object::Dag(dag))) => self.dags[number] = dag,
                Effect::Tell(_, Change::Dependencies(name, dependencies)) => {
                    let Some(&other) = self.numbers.get(&(&work.namespace, name)) else { continue };
                    self.dags[other].dependencies = dependencies;
                    if !self.dags[other].status.is_finished() {
                        self.dirty.insert(other);
                    }
                }
                _ => {}
            }
        }
    }
}
