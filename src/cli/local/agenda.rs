//! Which step of a local run to look at next. The operator's own index says whom each result concerns.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
    time::Duration,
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
    /// The steps that wait for data. They have their turn when no other has anything to do.
    waiting: VecDeque<usize>,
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
            waiting: VecDeque::new(),
            dirty: (0..steps.len()).collect(),
        };
        for number in 0..steps.len() {
            agenda.put(number);
        }
        agenda
    }

    /// The next step, and how long to pause before it.
    pub fn next(&mut self) -> Option<(usize, Dag, Duration)> {
        if let Some(number) = self.dirty.pop_first() {
            self.waiting.retain(|waiting| *waiting != number);
            // A step arrives only now, so that its `pendingTimeout` does not count the steps that ran before it.
            let dag = Dag { arrived: Time::now(), status: DagStatus::default(), ..self.dags[number].clone() };
            return Some((number, dag, Duration::ZERO));
        }
        let number = self.waiting.pop_front()?;
        let waited = Time::now().0.duration_since(self.dags[number].status.queue_time?.0).unsigned_abs();
        Some((number, self.dags[number].clone(), (waited / 10).clamp(Duration::from_secs(1), Duration::from_secs(30))))
    }

    pub fn put_status(&mut self, number: usize, status: DagStatus) {
        if status.look.is_some() {
            self.waiting.push_back(number);
        }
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
