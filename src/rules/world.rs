//! All that one session or dispatcher knows, behind the interface that is the same for both.

use std::collections::BTreeMap;

use tez_api::Time;

use crate::{
    action::Action,
    change::Change,
    decision::Decision,
    dispatch::{self, state::DispatcherState},
    objects::home::Home,
    queues::demand::{Award, QueueDemand},
    session::{self, state::SessionState},
    workload::Workload,
};

#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant)] // Nearly all are the large one.
pub enum World {
    Session(SessionState),
    Dispatcher(DispatcherState),
}

impl World {
    pub fn new(home: Home) -> Self {
        match home {
            Home::Session(name) => Self::Session(SessionState::new(name)),
            Home::Dispatcher => Self::Dispatcher(DispatcherState::new()),
        }
    }

    pub fn apply(&mut self, change: Change) {
        match self {
            Self::Session(state) => state.apply(change),
            Self::Dispatcher(state) => state.apply(change),
        }
    }

    /// Takes out the parked DAGs that the next decision must see.
    pub fn prepare(&mut self, now: Time) {
        self.workload_mut().unpark(now);
    }

    pub fn decide(&self, now: Time) -> Decision {
        let mut decision = Decision::new(now);
        match self {
            Self::Session(state) => session::decide(state, &mut decision),
            Self::Dispatcher(state) => dispatch::decide(state, &mut decision),
        }
        if self.workload().parked.has_dirty() {
            decision.clock.wake = Some(now);
        }
        decision.actions.sort_by_key(Action::is_routine);
        decision
    }

    /// A decision may be acted on only if it rests on the awards for its own demands. So this reports the demands, and
    /// decides again while that changes the awards. Returns `None` if they keep changing.
    pub fn decide_on_awards(
        &mut self,
        now: Time,
        mut report: impl FnMut(&BTreeMap<String, QueueDemand>) -> BTreeMap<String, Award>,
    ) -> Option<Decision> {
        for _ in 0..4 {
            let decision = self.decide(now);
            let awards = report(&decision.demands);
            if awards == self.workload().awards {
                return Some(decision);
            }
            self.workload_mut().awards = awards;
        }
        None
    }

    /// Takes note of the decision that the caller acts on. Returns when to decide again even if nothing changes.
    pub fn remember(&mut self, decision: &Decision) -> Option<Time> {
        self.workload_mut().park(decision);
        if let Self::Session(state) = self {
            state.note_deferral(decision);
        }
        [decision.clock.wake, self.workload().parked.next_timer()].into_iter().flatten().min()
    }

    pub fn workload(&self) -> &Workload {
        match self {
            Self::Session(state) => &state.workload,
            Self::Dispatcher(state) => &state.workload,
        }
    }

    pub fn workload_mut(&mut self) -> &mut Workload {
        match self {
            Self::Session(state) => &mut state.workload,
            Self::Dispatcher(state) => &mut state.workload,
        }
    }

    pub fn as_session(&self) -> Option<&SessionState> {
        match self {
            Self::Session(state) => Some(state),
            Self::Dispatcher(_) => None,
        }
    }

    pub fn as_session_mut(&mut self) -> Option<&mut SessionState> {
        match self {
            Self::Session(state) => Some(state),
            Self::Dispatcher(_) => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::{from_value, json};
    use tez_api::{Meta, SessionStatus};

    use super::*;
    use crate::{change::Object, objects::session::Session};

    #[test]
    fn an_ended_clients_session_never_wakes_and_is_deleted_later() {
        let client = json!({"applicationId": "application_1_1", "name": "n", "owner": "o", "timeout": "1m"});
        let spec = Ok(Arc::new(from_value(json!({"client": client, "idleTimeout": "never"})).unwrap()));
        let status = SessionStatus { end_time: Some(Time::from_millis(0)), ..Default::default() };
        let session = Session { status, ..Session::new(Meta { version: 1, ..Default::default() }, spec) };
        let mut world = World::new(Home::Session("s".into()));
        world.apply(Change::Put(Object::Session(session)));
        let soon = world.decide(Time::from_millis(1));
        assert!(!soon.actions.iter().any(|action| action.creates() || *action == Action::DeleteSession));
        let wake = world.remember(&soon).unwrap();
        assert_eq!(wake, Time::from_millis(600_000));
        assert!(world.decide(wake).actions.contains(&Action::DeleteSession));
    }
}
