//! The queues' accounts under one lock, which every session's task shares. It wakes a task when its awards change.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use serde_json::Value;
use tokio::sync::Notify;

use crate::{
    api::{Labels, QueueStatus, Time},
    queues::{Accounts, Amount, Award, Claim, Policy, Queue, Use},
};

pub struct Sharing {
    capacity: Option<Amount>,
    state: Mutex<State>,
    /// Wakes the writer of the queues' status.
    pub changed: Notify,
}

struct State {
    accounts: Accounts,
    wakers: HashMap<u64, Arc<Notify>>,
}

/// One task's account. Its claims go when this is dropped.
pub struct Seat {
    sharing: Arc<Sharing>,
    account: u64,
    pub awarded: Arc<Notify>,
}

impl Sharing {
    pub fn new(capacity: Option<Amount>) -> Self {
        let state = State { accounts: Accounts::new(capacity), wakers: HashMap::new() };
        Self { capacity, state: Mutex::new(state), changed: Notify::new() }
    }

    pub fn seat(self: &Arc<Self>) -> Seat {
        let mut state = self.state();
        let seat = Seat { sharing: self.clone(), account: state.accounts.open(), awarded: Arc::default() };
        state.wakers.insert(seat.account, seat.awarded.clone());
        seat
    }

    /// Returns whether its spec has changed.
    pub fn put_queue(&self, name: String, queue: Option<Queue>) -> bool {
        let mut state = self.state();
        let is_edited = state.accounts.put_queue(name, queue);
        self.settle(&mut state);
        self.changed.notify_one();
        is_edited
    }

    pub fn policy(&self, defaults: &Arc<Value>, labels: &Labels) -> Policy {
        Policy::new(defaults.clone(), self.capacity, self.state().accounts.queues(), labels)
    }

    pub fn survey(&self) -> Option<Vec<(Queue, Use, QueueStatus)>> {
        self.state().accounts.survey(Time::now())
    }

    fn settle(&self, state: &mut State) {
        let Some(awarded) = state.accounts.settle() else { return };
        for waker in awarded.iter().filter_map(|account| state.wakers.get(account)) {
            waker.notify_one();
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
        state.accounts.report(self.account, claims);
        self.sharing.settle(&mut state);
        state.accounts.awards(self.account)
    }

    /// For a task that cannot report. Its last claims stand, and the others need not wait for its first.
    pub fn stop_holding_up(&self) {
        let mut state = self.sharing.state();
        state.accounts.excuse(self.account);
        self.sharing.settle(&mut state);
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.report(&BTreeMap::new());
        self.sharing.state().wakers.remove(&self.account);
    }
}
