//! What the rules have decided for one session or dispatcher at one moment.

use std::collections::BTreeMap;

use tez_api::Time;

use crate::{action::Action, clock::Clock, dag::parked::Parking, objects::pod::Pod, queues::demand::QueueDemand};

/// The steps of a decision only add to this. None reads what another has added.
#[derive(Debug)]
pub struct Decision {
    /// The most urgent come first.
    pub actions: Vec<Action>,
    /// This is set if the decision gives something up because of what the pods show, which a lagging watch must not
    /// cause. The caller must then list the pods and decide again.
    pub needs_fresh_pods: bool,
    /// What it asks of the queues: for a session under its name, and for a driver under its DAG's.
    pub demands: BTreeMap<String, QueueDemand>,
    pub(crate) clock: Clock,
    /// The DAGs that need no further look for now.
    pub(crate) to_park: Vec<Parking>,
    /// Whether the session's status has news that can wait.
    pub(crate) defers_status: bool,
}

impl Decision {
    pub(crate) fn new(now: Time) -> Self {
        Self {
            actions: Vec::new(),
            needs_fresh_pods: false,
            demands: BTreeMap::new(),
            clock: Clock::new(now),
            to_park: Vec::new(),
            defers_status: false,
        }
    }

    pub(crate) fn now(&self) -> Time {
        self.clock.now
    }

    pub(crate) fn act(&mut self, action: Action) {
        self.actions.push(action);
    }

    pub(crate) fn delete(&mut self, pod: &Pod) {
        if pod.meta.deleted.is_none() {
            self.act(Action::DeletePod { name: pod.meta.name.clone() });
        }
    }
}
