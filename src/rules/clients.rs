//! Stock clients' DAGs and sessions. Their master runs them by itself, so the rules only record and, if asked, end them.

use jiff::SignedDuration;

use super::{
    Action, Call, Rules, Session, Why, diagnostics, progress,
    workers::{Stage, WorkerTrouble},
};
use crate::{
    api::{ClientDag, DagPhase, DagStatus, RecentDag, SessionStatus, Time},
    proto::{self, Outcome, Run},
};

/// Time for its client to learn how it ended, and for a person to look.
const KEPT_FOR: SignedDuration = SignedDuration::from_mins(10);

impl Rules<'_> {
    /// Copies clients' runs into status, and acknowledges each result once it shows there.
    pub(super) fn follow_clients(
        &mut self,
        session: &Session,
        trouble: Option<&WorkerTrouble>,
        status: &mut SessionStatus,
    ) {
        let Some(snapshot) = self.world.snapshot() else { return };
        let is_known = session.status.application_id == status.application_id;
        let recorded = session.status.client_dags.as_ref().filter(|_| is_known).map_or(0, |tally| tally.last);
        status.client_dag = None;
        for (run, dag) in snapshot.runs.iter().filter_map(|run| Some((run, run.client.as_ref()?))) {
            if run.outcome() == Outcome::None {
                status.client_dag = Some(running(run, dag));
                if let Some(cause) = self.reason_to_kill(run, session, trouble) {
                    self.call(Call::Kill { key: run.key.clone(), cause });
                }
            } else if dag.number <= recorded {
                self.call(Call::Acknowledge(run.key.clone()));
            } else {
                record(run, dag, status, self.now);
            }
        }
    }

    fn reason_to_kill(&mut self, run: &Run, session: &Session, trouble: Option<&WorkerTrouble>) -> Option<String> {
        if !run.dag_id.is_empty() && session.cancel.as_ref() == Some(&run.dag_id) {
            return Some("it was cancelled by hand".into());
        }
        let trouble = trouble.filter(|trouble| trouble.stage == Stage::Failed)?;
        let why = self.starvation(trouble, "StartTimeout", session.spec.as_ref().ok()?.start_timeout()?)?;
        Some(why.message)
    }

    /// A client's session never wakes, and is deleted some time after its end. Returns whether it is over.
    pub(super) fn retire_client_session(&mut self, session: &Session, status: &mut SessionStatus) -> bool {
        let Some(client) = session.client() else { return false };
        let ending = (client.killed == Some(true)).then(killed).or(session.spec.clone().err());
        if let Some(Why { reason, message }) = ending.filter(|_| status.end_time.is_none()) {
            (status.reason, status.message, status.end_time) = (Some(reason), Some(message), Some(self.now));
        }
        if status.end_time.is_some_and(|ended| self.elapsed(ended, KEPT_FOR)) {
            self.act(Action::DeleteSession);
        }
        status.end_time.is_some()
    }
}

pub fn killed() -> Why {
    Why::new("Killed", "its client killed the application")
}

fn running(run: &Run, dag: &proto::ClientDag) -> ClientDag {
    let mut shown = DagStatus::default();
    progress::copy(run, &mut shown);
    ClientDag {
        name: progress::short(&dag.name),
        query: query_of(dag),
        dag_id: shown.dag_id,
        progress: shown.progress,
        vertices: shown.vertices,
    }
}

fn query_of(dag: &proto::ClientDag) -> Option<String> {
    Some(progress::short(&dag.query)).filter(|query| !query.is_empty())
}

fn record(run: &Run, dag: &proto::ClientDag, status: &mut SessionStatus, now: Time) {
    let tally = status.client_dags.get_or_insert_default();
    let (phase, count) = match run.outcome() {
        Outcome::Succeeded => (DagPhase::Succeeded, &mut tally.succeeded),
        Outcome::Killed | Outcome::DeadlineExceeded => (DagPhase::Killed, &mut tally.killed),
        _ => (DagPhase::Failed, &mut tally.failed),
    };
    (*count, tally.last) = (count.saturating_add(1), dag.number);
    let message = (phase != DagPhase::Succeeded).then(|| diagnostics::failure(run).message);
    status.recent_dags.insert(
        0,
        RecentDag { name: progress::short(&dag.name), phase, finish_time: now, query: query_of(dag), message },
    );
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::{from_value, json};

    use super::*;
    use crate::rules::{Change, Meta, Object, World, decide};

    #[test]
    fn an_ended_clients_session_never_wakes_and_is_deleted_later() {
        let client = json!({"applicationId": "application_1_1", "name": "n", "owner": "o", "timeout": "1m"});
        let spec = Ok(Arc::new(from_value(json!({"client": client, "idleTimeout": "never"})).unwrap()));
        let status = SessionStatus { end_time: Some(Time::from_millis(0)), ..Default::default() };
        let mut world = World::new("s");
        world.apply(Change::Put(Object::Session(Session {
            status,
            ..Session::new(Meta { version: 1, ..Default::default() }, spec)
        })));
        let soon = decide(&world, Time::from_millis(1));
        assert!(!soon.actions.iter().any(|action| action.creates() || *action == Action::DeleteSession));
        assert!(decide(&world, soon.wake.unwrap()).actions.contains(&Action::DeleteSession));
        assert_eq!(soon.wake, Some(Time::from_millis(600_000)));
    }
}
