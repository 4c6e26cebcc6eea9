//! What a namespace's sessions and lobby must know of each other: other steps' results, and which sessions are busy.

use std::{collections::HashMap, sync::Arc};

use super::{Change, Dag, Host, LOBBY, Session};
use crate::{
    api::{Labels, SessionPhase},
    pipeline::Index,
};

#[derive(Default)]
pub struct Directory {
    pipelines: Index,
    /// Each DAG's session or lobby, and whether it runs or waits its turn there.
    dags: HashMap<String, (String, bool)>,
    /// How many do so on each session.
    loads: HashMap<String, usize>,
    /// As the lobby last heard of them.
    hosts: HashMap<String, Host>,
}

impl Directory {
    /// Gives the DAG its `around`. Returns the changes for others, each with its session or lobby.
    pub fn put_dag(&mut self, name: &str, dag: Option<&mut Dag>) -> Vec<(String, Change)> {
        let affected = self.pipelines.put(name, dag.as_deref());
        let place = dag.map(|dag| {
            dag.around = Arc::new(self.pipelines.around(name));
            let awaits_others = dag.status.reason.as_deref().is_some_and(|reason| reason.contains("Dependency"));
            (dag.session_name(), !dag.has_result() && !awaits_others)
        });
        let old = self.dags.remove(name);
        self.dags.extend(place.clone().map(|place| (name.to_owned(), place)));
        let mut sessions = Vec::new();
        for (place, step) in [(place, 1), (old, -1)] {
            let Some((session, true)) = place else { continue };
            let load = self.loads.remove(&session).unwrap_or(0).saturating_add_signed(step);
            self.loads.extend((load > 0).then(|| (session.clone(), load)));
            sessions.push(session);
        }
        let around = |name: String| {
            Some((
                self.dags.get(&name)?.0.clone(),
                Change::Around(name.clone(), Arc::new(self.pipelines.around(&name))),
            ))
        };
        let mut changes = Vec::from_iter(affected.into_iter().filter_map(around));
        for name in sessions {
            let flipped = self.hosts.get(&name).filter(|host| host.busy != self.is_busy(&host.session));
            let host = flipped.map(|host| Host { busy: !host.busy, ..host.clone() });
            changes.extend(host.map(|host| (LOBBY.to_owned(), self.tell(&name, Some(host)))));
        }
        changes
    }

    /// Returns the change for the lobby, if it is news there.
    pub fn put_session(&mut self, name: &str, session: Option<&(Session, Labels)>) -> Option<Change> {
        let host = session.map(|(session, labels)| Host {
            session: session.clone(),
            labels: labels.clone(),
            busy: self.is_busy(session),
        });
        let gist = |Host { session: Session { meta, status, .. }, labels, busy }: &Host| {
            let phase = status.phase.filter(|phase| *phase != SessionPhase::Running).unwrap_or(SessionPhase::Ready);
            (
                meta.uid.clone(),
                meta.generation,
                meta.deleted,
                phase,
                status.end_time,
                status.failures,
                labels.clone(),
                *busy,
            )
        };
        let is_news = host.as_ref().map(gist) != self.hosts.get(name).map(gist);
        Some(self.tell(name, host)).filter(|_| is_news)
    }

    fn is_busy(&self, session: &Session) -> bool {
        self.loads.contains_key(&session.meta.name) || session.status.client_dag.is_some()
    }

    fn tell(&mut self, name: &str, host: Option<Host>) -> Change {
        self.hosts.remove(name);
        self.hosts.extend(host.clone().map(|host| (name.to_owned(), host)));
        Change::Host(name.to_owned(), host)
    }
}
