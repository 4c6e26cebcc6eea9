//! Keeps DAGs out of the rules' sight while nothing can happen to them, so that a decision costs the same with ten
//! thousand as with ten.
//!
//! A parked DAG is taken out again when it is *dirty*, which means that it has news that no decision has seen, or when it
//! has come to the head of its wait queue. Its timer makes it dirty too.

use std::collections::{BTreeMap, BTreeSet};

use tez_api::Time;

use crate::objects::dag::{Dag, Place};

/// A decision's request to park a DAG.
#[derive(Debug)]
pub struct Parking {
    pub name: String,
    /// The wait queue in which it waits its turn, if it does.
    pub wait_queue: Option<String>,
    pub wake: Option<Time>,
}

#[derive(Clone, Debug)]
struct Entry {
    dag: Dag,
    place: Place,
    wait_queue: Option<String>,
    wake: Option<Time>,
}

#[derive(Clone, Debug, Default)]
pub struct ParkedDags {
    entries: BTreeMap<String, Box<Entry>>,
    dirty: BTreeSet<Place>,
    wait_queues: BTreeMap<String, BTreeSet<Place>>,
    timers: BTreeSet<(Time, String)>,
}

/// The rules must always see an attempt under way, and the DAG that a session was made for.
pub fn may_be_parked(dag: &Dag) -> bool {
    let brings_session = dag.valid_spec().is_some_and(|spec| spec.session.is_some() && spec.needs_master());
    dag.status.submission.is_none() && !brings_session
}

impl ParkedDags {
    pub fn get(&self, name: &str) -> Option<&Dag> {
        self.entries.get(name).map(|entry| &entry.dag)
    }

    pub fn has_dirty(&self) -> bool {
        !self.dirty.is_empty()
    }

    pub fn next_timer(&self) -> Option<Time> {
        self.timers.first().map(|(time, _)| *time)
    }

    /// Whether a parked DAG is ahead of this place in this wait queue. A dirty one may turn out to be.
    pub fn may_be_ahead(&self, wait_queue: &str, place: &Place) -> bool {
        let head = self.wait_queues.get(wait_queue).and_then(BTreeSet::first);
        [head, self.dirty.first()].into_iter().flatten().any(|other| other <= place)
    }

    pub fn park(&mut self, dag: Dag, wait_queue: Option<String>, wake: Option<Time>) {
        let (name, place) = (dag.meta.name.clone(), dag.place());
        if let Some(queue) = &wait_queue {
            self.wait_queues.entry(queue.clone()).or_default().insert(place.clone());
        }
        if let Some(time) = wake {
            self.timers.insert((time, name.clone()));
        }
        self.entries.insert(name, Box::new(Entry { dag, place, wait_queue, wake }));
    }

    pub fn park_dirty(&mut self, dag: Dag) {
        self.dirty.insert(dag.place());
        self.park(dag, None, None);
    }

    /// For a change that concerns all that wait their turn.
    pub fn mark_waiting_dirty(&mut self) {
        self.dirty.extend(self.wait_queues.values().flatten().cloned());
    }

    pub fn take(&mut self, name: &str) -> Option<Dag> {
        let Entry { dag, place, wait_queue, wake } = *self.entries.remove(name)?;
        self.dirty.remove(&place);
        if let Some(time) = wake {
            self.timers.remove(&(time, name.to_owned()));
        }
        if let Some(queue) = wait_queue
            && let Some(places) = self.wait_queues.get_mut(&queue)
        {
            places.remove(&place);
            if places.is_empty() {
                self.wait_queues.remove(&queue);
            }
        }
        Some(dag)
    }

    /// Takes out the head of each wait queue, and up to `most_dirty` of the dirty DAGs.
    pub fn take_due(&mut self, now: Time, most_dirty: usize) -> Vec<Dag> {
        while self.next_timer().is_some_and(|time| time <= now) {
            if let Some((_, name)) = self.timers.pop_first()
                && let Some(entry) = self.entries.get(&name)
            {
                self.dirty.insert(entry.place.clone());
            }
        }
        let heads = self.wait_queues.values().filter_map(BTreeSet::first);
        let names: Vec<String> = heads.chain(self.dirty.iter().take(most_dirty)).map(|it| it.name.clone()).collect();
        names.iter().filter_map(|name| self.take(name)).collect()
    }
}
