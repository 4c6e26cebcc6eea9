//! Every session's and driver's claim on the queues, under one lock. A pod is created only on an award from here.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use serde_json::Value;
use tokio::sync::Notify;

use crate::{
    api::{Labels, QueueStatus, Time},
    queues::{Amount, Award, Claim, Policy, Queue, Use, allocate},
};

pub struct Sharing {
    capacity: Option<Amount>,
    state: Mutex<State>,
    /// For the writer of the queues' status.
    pub changed: Notify,
}

#[derive(Default)]
struct State {
    queues: BTreeMap<String, Queue>,
    accounts: BTreeMap<u64, Account>,
    /// Until these have reported, as after a restart, it is not known what the queues use.
    silent: BTreeSet<u64>,
    serial: u64,
    is_stale: bool,
}

struct Account {
    claims: BTreeMap<String, (Claim, Award)>,
    awarded: Arc<Notify>,
}

/// One unit's place in it. Its claims go with it.
pub struct Seat {
    sharing: Arc<Sharing>,
    number: u64,
    pub awarded: Arc<Notify>,
}

impl Sharing {
    pub fn new(capacity: Option<Amount>) -> Self {
        Self { capacity, state: Mutex::default(), changed: Notify::new() }
    }

    pub fn seat(self: &Arc<Self>) -> Seat {
        let mut state = self.state();
        state.serial += 1;
        let number = state.serial;
        state.silent.insert(number);
        Seat { sharing: self.clone(), number, awarded: Arc::default() }
    }

    /// Returns whether its spec has changed.
    pub fn put_queue(&self, name: String, new: Option<Queue>) -> bool {
        let mut state = self.state();
        let old = state.queues.remove(&name);
        let is_edited = old.map(|queue| queue.spec) != new.as_ref().map(|queue| queue.spec.clone());
        state.queues.extend(new.map(|queue| (name, queue)));
        state.is_stale |= is_edited;
        self.settle(&mut state);
        self.changed.notify_one();
        is_edited
    }

    pub fn policy(&self, defaults: &Arc<Value>, labels: &Labels) -> Policy {
        Policy::new(defaults.clone(), self.capacity, &self.state().queues, labels)
    }

    /// Each queue with its use and the status that it should have. Nothing while that is not known.
    pub fn survey(&self) -> Option<Vec<(Queue, Use, QueueStatus)>> {
        let state = Some(self.state()).filter(|state| state.silent.is_empty())?;
        let mut uses = BTreeMap::<&str, Use>::new();
        for (claim, award) in state.accounts.values().flat_map(|account| account.claims.values()) {
            uses.entry(&claim.queue).or_default().add(claim, award);
        }
        let promised = state.queues.values().filter_map(Queue::terms).map(|terms| terms.guaranteed).sum();
        let survey = state.queues.iter().map(|(name, queue)| {
            let usage = uses.get(name.as_str()).copied().unwrap_or_default();
            (
                queue.clone(),
                usage,
                queue.next_status(usage, promised, self.capacity.unwrap_or(Amount::UNLIMITED), Time::now()),
            )
        });
        Some(survey.collect())
    }

    fn settle(&self, state: &mut State) {
        if !state.is_stale || !state.silent.is_empty() {
            return;
        }
        state.is_stale = false;
        let terms = state.queues.iter().filter_map(|(name, queue)| Some((name.clone(), queue.terms()?))).collect();
        let claims = state
            .accounts
            .values()
            .flat_map(|account| account.claims.values())
            .map(|(claim, award)| (claim, award.more));
        // With no queue left, everything simply runs.
        let capacity = self.capacity.filter(|_| !state.queues.is_empty()).unwrap_or(Amount::UNLIMITED);
        let mut awards = allocate(capacity, &terms, &Vec::from_iter(claims)).into_iter();
        for account in state.accounts.values_mut() {
            for ((_, award), new) in account.claims.values_mut().zip(&mut awards).filter(|((_, old), new)| old != new) {
                *award = new;
                account.awarded.notify_one();
            }
        }
        self.changed.notify_one();
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Seat {
    /// The claims must count every pod that may exist. Returns their awards.
    pub fn report(&self, claims: &BTreeMap<String, Claim>) -> BTreeMap<String, Award> {
        let mut state = self.sharing.state();
        let old = state.accounts.remove(&self.number).map(|account| account.claims).unwrap_or_default();
        state.is_stale |= !old.iter().map(|(name, (claim, _))| (name, claim)).eq(claims);
        if state.silent.remove(&self.number) && !state.queues.is_empty() {
            self.sharing.changed.notify_one();
        }
        let carried = claims.iter().map(|(name, claim)| {
            let award =
                old.get(name).map(|(old, award)| Award { more: claim.inherits(old, award.more), ..award.clone() });
            (name.clone(), (claim.clone(), award.unwrap_or_default()))
        });
        let account = Account { claims: carried.collect(), awarded: self.awarded.clone() };
        state.accounts.extend((!claims.is_empty()).then_some((self.number, account)));
        self.sharing.settle(&mut state);
        let claims = state.accounts.get(&self.number).into_iter().flat_map(|account| &account.claims);
        claims.map(|(name, (_, award))| (name.clone(), award.clone())).collect()
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.report(&BTreeMap::new());
    }
}
