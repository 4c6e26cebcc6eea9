//! Every session's and driver's demand on the queues, and what each has been awarded.
//!
//! A pod is created only on an award from here, and an award reserves its room until the pod is counted in a demand.
//! Nothing is awarded while an account has yet to report, since what the queues use is not known until then.

use std::collections::{BTreeMap, BTreeSet};

use tez_api::{Amount, QueueStatus, Time};

use crate::queues::{
    allocation::allocate,
    demand::{Award, QueueDemand},
    status::{Queue, Use},
};

#[derive(Default)]
pub struct Accounts {
    /// What the queues share, if the administrator has said.
    capacity: Option<Amount>,
    queues: BTreeMap<String, Queue>,
    /// Each account's demands by name. An account with none has no entry.
    demands: BTreeMap<u64, BTreeMap<String, (QueueDemand, Award)>>,
    unreported: BTreeSet<u64>,
    last_number: u64,
    is_stale: bool,
}

impl Accounts {
    pub fn new(capacity: Option<Amount>) -> Self {
        Self { capacity, ..Default::default() }
    }

    pub fn queues(&self) -> &BTreeMap<String, Queue> {
        &self.queues
    }

    /// Returns the number of a new account.
    pub fn open(&mut self) -> u64 {
        self.last_number += 1;
        self.unreported.insert(self.last_number);
        self.last_number
    }

    /// Returns whether its spec has changed.
    pub fn put_queue(&mut self, name: String, new: Option<Queue>) -> bool {
        let old = self.queues.remove(&name);
        let is_edited = old.map(|queue| queue.spec) != new.as_ref().map(|queue| queue.spec.clone());
        if let Some(queue) = new {
            self.queues.insert(name, queue);
        }
        self.is_stale |= is_edited;
        is_edited
    }

    /// The demands must count every pod that may exist.
    pub fn report(&mut self, account: u64, demands: &BTreeMap<String, QueueDemand>) {
        self.excuse(account);
        let old = self.demands.remove(&account).unwrap_or_default();
        self.is_stale |= !old.iter().map(|(name, (demand, _))| (name, demand)).eq(demands);
        for (name, demand) in demands {
            let award = match old.get(name) {
                Some((before, award)) => Award { more: demand.inherits(before, award.more), ..award.clone() },
                None => Award::default(),
            };
            self.demands.entry(account).or_default().insert(name.clone(), (demand.clone(), award));
        }
    }

    /// Lets the others go on without this account's first report.
    pub fn excuse(&mut self, account: u64) {
        // The queues' status could not be written until now.
        self.is_stale |= self.unreported.remove(&account) && self.unreported.is_empty() && !self.queues.is_empty();
    }

    /// Allocates anew if anything has changed, and then returns the accounts whose awards differ.
    pub fn settle(&mut self) -> Option<BTreeSet<u64>> {
        if !self.is_stale || !self.unreported.is_empty() {
            return None;
        }
        self.is_stale = false;
        let terms = self.queues.iter().filter_map(|(name, queue)| Some((name.clone(), queue.terms()?))).collect();
        let demands = self.demands.values().flat_map(BTreeMap::values).map(|(demand, award)| (demand, award.more));
        // With no queue left, everything simply runs.
        let capacity = match self.capacity {
            Some(capacity) if !self.queues.is_empty() => capacity,
            _ => Amount::UNLIMITED,
        };
        let mut awards = allocate(capacity, &terms, &Vec::from_iter(demands)).into_iter();
        let mut changed = BTreeSet::new();
        for (account, demands) in &mut self.demands {
            for ((_, award), new) in demands.values_mut().zip(&mut awards) {
                if *award != new {
                    *award = new;
                    changed.insert(*account);
                }
            }
        }
        Some(changed)
    }

    pub fn awards(&self, account: u64) -> BTreeMap<String, Award> {
        let demands = self.demands.get(&account).into_iter().flatten();
        demands.map(|(name, (_, award))| (name.clone(), award.clone())).collect()
    }

    /// Each queue with its use and the status that it should have. None while that is not known.
    pub fn survey(&self, now: Time) -> Option<Vec<(Queue, Use, QueueStatus)>> {
        if !self.unreported.is_empty() {
            return None;
        }
        let mut uses = BTreeMap::<&str, Use>::new();
        for (demand, award) in self.demands.values().flat_map(BTreeMap::values) {
            uses.entry(&demand.queue).or_default().add(demand, award);
        }
        let promised = self.queues.values().filter_map(Queue::terms).map(|terms| terms.guaranteed).sum();
        let capacity = self.capacity.unwrap_or(Amount::UNLIMITED);
        let survey = self.queues.iter().map(|(name, queue)| {
            let usage = uses.get(name.as_str()).copied().unwrap_or_default();
            (queue.clone(), usage, queue.next_status(usage, promised, capacity, now))
        });
        Some(survey.collect())
    }
}
