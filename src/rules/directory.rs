//! What a namespace's sessions and lobby must know of each other: other steps' results, and which sessions are busy.
//!
//! It sees every change of the namespace's DAGs in the order of the watch. A DAG that is settled belongs to no session
//! or lobby any more, and only a few words of it are kept here.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use super::{Change, Dag, Host, LOBBY, Session, dag::is_settled, expiry::Expiry};
use crate::{
    api::{Labels, SessionPhase, Time},
    pipeline::{Index, Links},
};

/// What follows from a change, for others than the DAG that changed.
#[derive(Debug)]
#[allow(clippy::large_enum_variant)] // Nearly all are the large one.
pub enum Effect {
    /// News for the session of this name, or for the lobby.
    Tell(String, Change),
    /// This settled DAG must be read again and put in, unless the watch brings a newer version first.
    Fetch(String),
    /// This settled DAG's `ttlAfterFinished` is up.
    Delete(String),
}

/// A DAG that is not settled.
struct Active {
    /// The name of its session, or `LOBBY`.
    home: String,
    /// Whether it runs or waits its turn there.
    is_load: bool,
    /// The UID and generation that its links were read from.
    edition: (String, i64),
    links: Option<Arc<Links>>,
}

#[derive(Default)]
pub struct Directory {
    pipelines: Index,
    expiry: Expiry,
    active: HashMap<String, Active>,
    /// How many DAGs run or wait their turn on each session.
    loads: HashMap<String, usize>,
    /// As the lobby last heard of them.
    hosts: HashMap<String, Host>,
}

impl Directory {
    /// The DAG's links, if they are to be had without reading any CEL.
    pub fn quick_links(&self, dag: &Dag) -> Option<Arc<Links>> {
        if !dag.needs_links() {
            return Some(Arc::default());
        }
        let known = self.active.get(&dag.meta.name).filter(|known| known.edition == edition(dag));
        match known.and_then(|known| known.links.clone()) {
            None if !dag.spec.as_ref().is_ok_and(|spec| spec.has_expressions()) => Some(dag.links()),
            known => known,
        }
    }

    /// Takes a DAG with its links, and gives it its `around`. Or takes its absence.
    pub fn put_dag(&mut self, name: &str, dag: Option<(&mut Dag, Arc<Links>)>) -> Vec<Effect> {
        let old = self.active.remove(name);
        let Some((dag, links)) = dag else {
            self.expiry.put(name, None, false);
            let affected = self.pipelines.put(name, None);
            return self.effects(affected, old, name);
        };
        let known_links = dag.needs_links().then(|| links.clone());
        // One that is being deleted still holds back the steps before it, for as long as it runs.
        let counts = dag.meta.deleted.is_none() || dag.status.submission.is_some();
        let affected = self.pipelines.put(name, counts.then(|| dag.as_step(links)));
        dag.around = Arc::new(self.pipelines.around(name));
        let settled = is_settled(dag);
        self.expiry.put(name, Some(dag), settled);
        if !settled {
            let awaits_others = dag.status.reason.as_deref().is_some_and(|reason| reason.contains("Dependen"));
            let is_load = !dag.has_result() && !awaits_others;
            let active = Active { home: dag.session_name(), is_load, edition: edition(dag), links: known_links };
            self.active.insert(name.to_owned(), active);
        }
        self.effects(affected, old, name)
    }

    /// The session or lobby that must have this DAG. None if it is settled.
    pub fn home_of(&self, dag: &str) -> Option<&str> {
        self.active.get(dag).map(|active| active.home.as_str())
    }

    /// Does what is done once for many changes, or by the clock. It is cheap while there is nothing to do.
    pub fn tick(&mut self, now: Time) -> Vec<Effect> {
        let affected = self.pipelines.update_cycles();
        let mut effects = self.pass_on(affected);
        let expired = self.expiry.take_due(now, |name| self.pipelines.is_needed(name));
        effects.extend(expired.into_iter().map(Effect::Delete));
        effects
    }

    fn effects(&mut self, affected: BTreeSet<String>, old: Option<Active>, name: &str) -> Vec<Effect> {
        let mut effects = self.pass_on(affected);
        let load_of = |active: Option<&Active>| active.filter(|it| it.is_load).map(|it| it.home.clone());
        let (before, after) = (load_of(old.as_ref()), load_of(self.active.get(name)));
        if before == after {
            return effects;
        }
        for (session, step) in [(after, 1), (before, -1)] {
            let Some(session) = session else { continue };
            let load = self.loads.remove(&session).unwrap_or(0).saturating_add_signed(step);
            if load > 0 {
                self.loads.insert(session.clone(), load);
            }
            if let Some(host) = self.hosts.get(&session).filter(|host| host.busy != self.is_busy(&host.session)) {
                let host = Host { busy: !host.busy, ..host.clone() };
                effects.push(Effect::Tell(LOBBY.to_owned(), self.tell(&session, Some(host))));
            }
        }
        effects
    }

    fn pass_on(&self, affected: BTreeSet<String>) -> Vec<Effect> {
        let mut effects = Vec::new();
        for name in affected {
            if let Some(home) = self.home_of(&name) {
                let around = Arc::new(self.pipelines.around(&name));
                effects.push(Effect::Tell(home.to_owned(), Change::Around(name, around)));
            } else if self.pipelines.wants(&name) {
                effects.push(Effect::Fetch(name));
            }
        }
        effects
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

fn edition(dag: &Dag) -> (String, i64) {
    (dag.meta.uid.clone(), dag.meta.generation)
}
