//! Keeps DAGs out of the rules' sight while nothing can happen to them, so that a decision costs the same with ten
//! thousand as with ten.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use super::{Dag, Decision, World};
use crate::api::Time;

/// The most that one decision looks at for the first time.
const BATCH: usize = 32;

/// Priority, arrival and name. The least goes first.
pub type Place = (Reverse<i32>, Time, String);

#[derive(Debug)]
pub struct Rest {
    pub name: String,
    /// The line in which it waits its turn.
    pub line: Option<String>,
    pub wake: Option<Time>,
}

#[derive(Clone, Debug)]
struct Entry {
    dag: Dag,
    place: Place,
    line: Option<String>,
    wake: Option<Time>,
}

#[derive(Clone, Debug, Default)]
pub struct Shelf {
    entries: BTreeMap<String, Box<Entry>>,
    /// Those with news that no decision has seen.
    unread: BTreeSet<Place>,
    lines: BTreeMap<String, BTreeSet<Place>>,
    timers: BTreeSet<(Time, String)>,
}

pub fn place_of(dag: &Dag) -> Place {
    let priority = dag.spec.as_ref().ok().and_then(|spec| spec.priority).unwrap_or(0);
    let since = dag.status.queue_time.filter(|_| !dag.status.is_finished()).unwrap_or(dag.arrived);
    (Reverse(priority), since, dag.meta.name.clone())
}

/// The rules must always see an attempt under way, and the DAG that a session was made for.
fn may_rest(dag: &Dag) -> bool {
    dag.status.submission.is_none()
        && !dag.spec.as_ref().is_ok_and(|spec| spec.session.is_some() && spec.needs_master())
}

impl Shelf {
    pub fn get(&self, name: &str) -> Option<&Dag> {
        self.entries.get(name).map(|entry| &entry.dag)
    }

    pub fn has_unread(&self) -> bool {
        !self.unread.is_empty()
    }

    /// Whether all that is here comes after that place in that line.
    pub fn is_behind(&self, line: &str, place: &Place) -> bool {
        self.lines.get(line).and_then(BTreeSet::first).into_iter().chain(self.unread.first()).all(|other| place < other)
    }

    pub fn take(&mut self, name: &str) -> Option<Dag> {
        let Entry { dag, place, line, wake } = *self.entries.remove(name)?;
        self.unread.remove(&place);
        wake.map(|time| self.timers.remove(&(time, name.to_owned())));
        if let Some(line) =
            line.filter(|line| self.lines.get_mut(line).is_some_and(|all| all.remove(&place) && all.is_empty()))
        {
            self.lines.remove(&line);
        }
        Some(dag)
    }

    /// For a change that concerns all that wait their turn.
    pub fn reread_lines(&mut self) {
        self.unread.extend(self.lines.values().flatten().cloned());
    }

    fn put(&mut self, dag: Dag, line: Option<String>, wake: Option<Time>) {
        let (name, place) = (dag.meta.name.clone(), place_of(&dag));
        line.clone().map(|line| self.lines.entry(line).or_default().insert(place.clone()));
        self.timers.extend(wake.map(|time| (time, name.clone())));
        self.entries.insert(name, Box::new(Entry { dag, place, line, wake }));
    }
}

impl World {
    /// Replaces whatever has its name, and has the rules look at it soon.
    pub(super) fn receive(&mut self, dag: Dag) {
        self.shelf.take(&dag.meta.name);
        if self.dags.contains_key(&dag.meta.name) || !may_rest(&dag) {
            self.dags.insert(dag.meta.name.clone(), dag);
        } else {
            self.shelf.unread.insert(place_of(&dag));
            self.shelf.put(dag, None, None);
        }
    }

    /// Takes down the DAGs that the next decision must see.
    pub fn prepare(&mut self, now: Time) {
        let shelf = &mut self.shelf;
        while let Some((_, name)) =
            shelf.timers.first().is_some_and(|(time, _)| *time <= now).then(|| shelf.timers.pop_first()).flatten()
        {
            shelf.unread.extend(shelf.entries.get(&name).map(|entry| entry.place.clone()));
        }
        let unread = shelf.unread.iter().take(BATCH.saturating_sub(self.dags.len()).max(1));
        let names =
            Vec::from_iter(shelf.lines.values().filter_map(BTreeSet::first).chain(unread).map(|place| place.2.clone()));
        self.dags.extend(names.into_iter().filter_map(|name| shelf.take(&name).map(|dag| (name, dag))));
    }

    /// Returns when to decide again even if nothing changes.
    pub fn remember(&mut self, decision: &Decision, now: Time) -> Option<Time> {
        for Rest { name, line, wake } in &decision.resting {
            match self.dags.get(name).is_some_and(may_rest).then(|| self.dags.remove(name)).flatten() {
                Some(dag) => self.shelf.put(dag, line.clone(), *wake),
                None => {}
            }
        }
        // An emptied map keeps its last node, which has room for eleven DAGs.
        if self.dags.is_empty() {
            self.dags.clear();
        }
        self.deferred_since = decision.defers_status.then(|| self.deferred_since.unwrap_or(now));
        decision.wake.into_iter().chain(self.shelf.timers.first().map(|(time, _)| *time)).min()
    }
}
