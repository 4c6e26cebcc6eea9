//! The queues' accounts under one lock, which every session's task shares. It wakes a task when its awards change.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use serde_json::Value;
use tez_api::{Amount, Labels, QueueStatus, Time};
use tez_rules::queues::{Accounts, Award, Policy, Queue, QueueDemand, Use};
use tokio::sync::Notify;

pub struct QuotaManager {
    capacity: Option<Amount>,
    state: Mutex<State>,
    /// Wakes the writer of the queues' status.
    pub changed: Notify,
}

struct State {
    accounts: Accounts,
    wakers: HashMap<u64, Arc<Notify>>,
}

/// One task's account. Its demands go when this is dropped.
pub struct QuotaHandle {
    manager: Arc<QuotaManager>,
    account: u64,
    pub awarded: Arc<Notify>,
}

impl QuotaManager {
    pub fn new(capacity: Option<Amount>) -> Self {
        let state = State { accounts: Accounts::new(capacity), wakers: HashMap::new() };
        Self { capacity, state: Mutex::new(state), changed: Notify::new() }
    }

    pub fn open(self: &Arc<Self>) -> QuotaHandle {
        let mut state = self.state();
        let handle = QuotaHandle { manager: self.clone(), account: state.accounts.open(), awarded: Arc::default() };
        state.wakers.insert(handle.account, handle.awarded.clone());
        handle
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

impl QuotaHandle {
    /// The demands must count every pod that may exist. Returns their awards.
    pub fn report(&self, demands: &BTreeMap<String, QueueDemand>) -> BTreeMap<String, Award> {
        let mut state = self.manager.state();
        state.accounts.report(self.account, demands);
        self.manager.settle(&mut state);
        state.accounts.awards(self.account)
    }

    /// For a task that cannot report. Its last demands stand, and the others need not wait for its first.
    pub fn stop_holding_up(&self) {
        let mut state = self.manager.state();
        state.accounts.excuse(self.account);
        self.manager.settle(&mut state);
    }
}

impl Drop for QuotaHandle {
    fn drop(&mut self) {
        self.report(&BTreeMap::new());
        self.manager.state().wakers.remove(&self.account);
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;
    use serde_json::{from_value, json};

    use super::*;

    /// A queue with room for one session's master and worker.
    fn manager() -> Arc<QuotaManager> {
        let manager = Arc::new(QuotaManager::new(None));
        let spec = from_value(json!({"namespaceSelector": {}, "limit": {"cpu": 2, "memory": "1Gi"}})).unwrap();
        let queue = Queue { meta: Default::default(), spec: Ok(spec), status: Default::default() };
        assert!(manager.put_queue("q".into(), Some(queue)));
        manager
    }

    fn pods_awarded(handle: &QuotaHandle) -> u32 {
        let core = Amount::new(1.0, 1.0);
        let demand =
            QueueDemand { queue: "q".into(), head: core, worker: core, needed: 2, wanted: 2, ..Default::default() };
        handle.report(&BTreeMap::from([("s".into(), demand)]))["s"].more
    }

    fn is_woken(handle: &QuotaHandle) -> bool {
        handle.awarded.notified().now_or_never().is_some()
    }

    #[test]
    fn nothing_is_awarded_until_every_actor_has_reported_or_failed() {
        let manager = manager();
        let (first, silent) = (manager.open(), manager.open());
        assert_eq!(pods_awarded(&first), 0);
        assert!(manager.survey().is_none() && !is_woken(&first));
        silent.stop_holding_up();
        assert!(is_woken(&first));
        assert_eq!(pods_awarded(&first), 2);
    }

    #[test]
    fn an_award_reserves_its_room_until_its_actor_ends() {
        let manager = manager();
        let first = manager.open();
        assert_eq!(pods_awarded(&first), 2);
        let second = manager.open();
        assert_eq!(pods_awarded(&second), 0);
        is_woken(&second);
        drop(first);
        assert!(is_woken(&second));
        assert_eq!(pods_awarded(&second), 2);
    }
}
