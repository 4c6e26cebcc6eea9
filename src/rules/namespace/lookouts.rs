//! Keeps a lookout for each group of DAGs that wait to hear about paths.
//!
//! A lookout is an ordinary driver, so it has its session's volumes, settings, credentials and queue. An annotation
//! tells it who waits. It reads their questions and writes its answers through the gateway.

use std::collections::{BTreeMap, HashMap};

use jiff::SignedDuration;
use tez_api::{Meta, Reason, TezDagSpec, Time};

use crate::{dag::looks::lookout_for, objects::dag::Dag};

/// A pipeline's next step often has a question too.
const KEPT_IDLE_FOR: SignedDuration = SignedDuration::from_mins(1);
/// One that has failed stays this long, so that its status can be read.
const KEPT_FAILED_FOR: SignedDuration = SignedDuration::from_secs(30);
/// An action that has not shown by then is taken again.
const RETRY: SignedDuration = SignedDuration::from_secs(5);
/// Kubernetes takes 256 KiB of annotations. Those who do not fit wait for their turn.
const LIST_LIMIT: usize = 200 << 10;

#[derive(Debug, PartialEq)]
pub enum LookoutAction {
    Create { name: String, spec: Box<TezDagSpec>, looks: String },
    Tell { name: String, looks: String },
    Delete(Meta),
}

#[derive(Default)]
pub struct Lookouts {
    groups: BTreeMap<String, Group>,
    /// The name of each waiting DAG's lookout.
    waiters: HashMap<String, String>,
}

#[derive(Default)]
struct Group {
    spec: TezDagSpec,
    /// The key of each waiting DAG's look, and when it was asked.
    looks: BTreeMap<String, (Time, String)>,
    lookout: Option<Dag>,
    idle_since: Option<Time>,
    /// Nothing can need doing before this time, unless something changes.
    next_turn: Time,
}

impl Lookouts {
    /// Takes any DAG's new state, or its absence.
    pub fn put(&mut self, name: &str, dag: Option<&Dag>) {
        if let Some(group) = self.waiters.remove(name).and_then(|lookout| self.groups.get_mut(&lookout)) {
            group.looks.remove(name);
            group.next_turn = Time::default();
        }
        if dag.is_some_and(|dag| dag.looks.is_some()) || self.groups.contains_key(name) {
            let group = self.groups.entry(name.to_owned()).or_default();
            group.lookout = dag.cloned();
            group.next_turn = Time::default();
        }
        if let Some(dag) = dag.filter(|dag| dag.meta.deleted.is_none())
            && let Some(look) = dag.status.look.as_ref().filter(|look| look.seen.is_none())
            && let Some(spec) = dag.valid_spec()
        {
            let group = self.groups.entry(look.lookout.clone()).or_default();
            if group.looks.is_empty() {
                group.spec = lookout_for(spec, &dag.status);
            }
            group.looks.insert(name.to_owned(), (look.since, look.key.clone()));
            group.next_turn = Time::default();
            self.waiters.insert(name.to_owned(), look.lookout.clone());
        }
    }

    pub fn decide(&mut self, now: Time) -> Vec<LookoutAction> {
        self.groups.retain(|_, group| !group.looks.is_empty() || group.lookout.is_some());
        let due = self.groups.iter_mut().filter(|(_, group)| group.next_turn <= now);
        due.filter_map(|(name, group)| group.decide(name, now)).collect()
    }
}

impl Group {
    fn decide(&mut self, name: &str, now: Time) -> Option<LookoutAction> {
        self.next_turn = now.plus(RETRY);
        self.idle_since = if self.looks.is_empty() { self.idle_since.or(Some(now)) } else { None };
        let (name, looks) = (name.to_owned(), self.list());
        let Some(lookout) = &self.lookout else {
            return Some(LookoutAction::Create { name, spec: Box::new(self.spec.clone()), looks });
        };
        let is_due = lookout.status.reason == Some(Reason::DeadlineExceeded);
        let has_ended = lookout.status.finish_time.is_some_and(|end| is_due || end.plus(KEPT_FAILED_FOR) <= now);
        if lookout.meta.deleted.is_some() {
            None
        } else if has_ended || self.idle_since.is_some_and(|since| since.plus(KEPT_IDLE_FOR) <= now) {
            Some(LookoutAction::Delete(lookout.meta.clone()))
        } else {
            (lookout.looks.as_ref() != Some(&looks)).then_some(LookoutAction::Tell { name, looks })
        }
    }

    fn list(&self) -> String {
        let mut oldest_first = Vec::from_iter(self.looks.iter());
        oldest_first.sort_by_key(|(_, (since, _))| *since);
        let (mut listed, mut bytes) = (BTreeMap::new(), 0);
        for (dag, (_, key)) in oldest_first {
            bytes += dag.len() + key.len() + r#""":"","#.len();
            if bytes <= LIST_LIMIT {
                listed.insert(dag, key);
            }
        }
        serde_json::json!(listed).to_string()
    }
}
