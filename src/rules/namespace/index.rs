//! Takes a namespace's objects as they change, and works out who must hear of what.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use tez_api::{Labels, Meta, Reason, SessionPhase, Time};
use tez_compile::pipeline::{Index, Links};

use crate::{
    change::{Change, Kind, Object},
    dag::write::is_settled,
    namespace::{effect::Effect, expiry::Expiry, routes::Routes},
    objects::{
        dag::Dag,
        home::Home,
        pod::Pod,
        session::{Session, SessionSummary},
    },
};

/// What is kept of a DAG that is not settled.
struct Active {
    /// The session on which it runs or waits its turn.
    occupies: Option<String>,
    /// The generation that its links were read from.
    generation: i64,
    links: Option<Arc<Links>>,
}

#[derive(Default)]
pub struct NamespaceIndex {
    routes: Routes,
    pipelines: Index,
    expiry: Expiry,
    active: HashMap<String, Active>,
    /// How many DAGs occupy each session.
    loads: HashMap<String, usize>,
    /// The sessions as the dispatcher last heard of them.
    summaries: HashMap<String, SessionSummary>,
}

impl NamespaceIndex {
    pub fn is_empty(&self) -> bool {
        self.routes.is_empty()
    }

    /// Whether an unfinished step names this DAG.
    pub fn is_needed(&self, dag: &str) -> bool {
        self.pipelines.is_needed(dag)
    }

    /// Whether this is the version of the DAG that the index last saw.
    pub fn is_current(&self, dag: &Meta) -> bool {
        self.routes.get(Kind::Dag, &dag.name).is_some_and(|route| route.version == dag.version)
    }

    /// The DAG's links, if they are to be had without parsing any CEL. Otherwise the caller gets them from `Dag::links`.
    pub fn quick_links(&self, dag: &Dag) -> Option<Arc<Links>> {
        if !dag.needs_links() {
            return Some(Arc::default());
        }
        if let Some(Active { generation, links: Some(links), .. }) = self.active.get(&dag.meta.name)
            && *generation == dag.meta.generation
            && self.routes.get(Kind::Dag, &dag.meta.name).is_some_and(|route| route.uid == dag.meta.uid)
        {
            return Some(links.clone());
        }
        if dag.valid_spec().is_some_and(|spec| spec.has_expressions()) { None } else { Some(dag.links()) }
    }

    pub fn put_dag(&mut self, mut dag: Dag, links: Arc<Links>) -> Vec<Effect> {
        let name = dag.meta.name.clone();
        let known_links = dag.needs_links().then(|| links.clone());
        // One that is being deleted still holds back the steps before it, for as long as it runs.
        let counts = dag.meta.deleted.is_none() || dag.status.submission.is_some();
        let affected = self.pipelines.put(&name, counts.then(|| dag.as_step(links)));
        dag.dependencies = Arc::new(self.pipelines.dependencies(&name));
        let settled = is_settled(&dag);
        self.expiry.put(&name, Some(&dag), settled);

        let mut effects = self.pass_on(affected);
        let active = Active { occupies: occupied_session(&dag), generation: dag.meta.generation, links: known_links };
        effects.extend(self.replace_active(&name, (!settled).then_some(active)));
        let home = (!settled).then(|| dag.home());
        effects.extend(self.routes.put(Kind::Dag, &name, Some((home, Object::Dag(dag)))));
        effects
    }

    pub fn remove_dag(&mut self, name: &str) -> Vec<Effect> {
        self.expiry.put(name, None, false);
        let affected = self.pipelines.put(name, None);
        let mut effects = self.pass_on(affected);
        effects.extend(self.replace_active(name, None));
        effects.extend(self.routes.put(Kind::Dag, name, None));
        effects
    }

    /// Takes a session with its labels, or its absence. Each session keeps the dispatcher open too.
    pub fn put_session(&mut self, name: &str, session: Option<(Session, Labels)>) -> Vec<Effect> {
        let old = self.summaries.remove(name);
        let new = session.map(|(session, labels)| SessionSummary { busy: self.is_busy(&session), session, labels });
        let mut effects = Vec::new();
        if old.as_ref().map(what_dispatch_reads) != new.as_ref().map(what_dispatch_reads) {
            effects.push(Effect::Tell(Home::Dispatcher, Change::Summary(name.to_owned(), new.clone())));
        }
        let mut routed = None;
        if let Some(summary) = new {
            self.routes.hold(&Home::Dispatcher);
            routed = Some((Some(Home::Session(name.to_owned())), Object::Session(summary.session.clone())));
            self.summaries.insert(name.to_owned(), summary);
        }
        if old.is_some() {
            effects.extend(self.routes.release(Home::Dispatcher));
        }
        effects.extend(self.routes.put(Kind::Session, name, routed));
        effects
    }

    /// Takes a pod with its home, or its absence.
    pub fn put_pod(&mut self, name: &str, pod: Option<(Home, Pod)>) -> Vec<Effect> {
        self.routes.put(Kind::Pod, name, pod.map(|(home, pod)| (Some(home), Object::Pod(pod))))
    }

    /// Does what is done once for many changes, or by the clock. It is cheap while there is nothing to do.
    pub fn tick(&mut self, now: Time) -> Vec<Effect> {
        let affected = self.pipelines.update_cycles();
        let mut effects = self.pass_on(affected);
        for name in self.expiry.take_due(now, |name| self.pipelines.is_needed(name)) {
            if let Some(route) = self.routes.get(Kind::Dag, &name) {
                let meta = Meta { name, uid: route.uid.clone(), version: route.version, ..Default::default() };
                effects.push(Effect::Delete(meta));
            }
        }
        effects
    }

    /// Tells these DAGs that the steps around them have changed.
    fn pass_on(&self, affected: BTreeSet<String>) -> Vec<Effect> {
        let mut effects = Vec::new();
        for name in affected {
            if let Some(home) = self.routes.get(Kind::Dag, &name).and_then(|route| route.home.clone()) {
                let dependencies = Arc::new(self.pipelines.dependencies(&name));
                effects.push(Effect::Tell(home, Change::Dependencies(name, dependencies)));
            } else if self.pipelines.wants(&name) {
                effects.push(Effect::Fetch(name));
            }
        }
        effects
    }

    /// Moves the DAG's load, and tells the dispatcher of each session that becomes busy or free by that.
    fn replace_active(&mut self, name: &str, new: Option<Active>) -> Vec<Effect> {
        let before = self.active.remove(name).and_then(|old| old.occupies);
        let after = new.as_ref().and_then(|new| new.occupies.clone());
        if let Some(active) = new {
            self.active.insert(name.to_owned(), active);
        }
        if before == after {
            return Vec::new();
        }
        let gained = after.and_then(|session| self.add_load(session, 1));
        let lost = before.and_then(|session| self.add_load(session, -1));
        gained.into_iter().chain(lost).collect()
    }

    fn add_load(&mut self, session: String, step: isize) -> Option<Effect> {
        let load = self.loads.remove(&session).unwrap_or(0).saturating_add_signed(step);
        if load > 0 {
            self.loads.insert(session.clone(), load);
        }
        let busy = self.is_busy(&self.summaries.get(&session)?.session);
        let summary = self.summaries.get_mut(&session).filter(|summary| summary.busy != busy)?;
        summary.busy = busy;
        Some(Effect::Tell(Home::Dispatcher, Change::Summary(session, Some(summary.clone()))))
    }

    fn is_busy(&self, session: &Session) -> bool {
        self.loads.contains_key(&session.meta.name) || session.status.client_dag.is_some()
    }
}

fn occupied_session(dag: &Dag) -> Option<String> {
    let awaits_others = dag.status.reason.as_ref().is_some_and(Reason::awaits_other_steps);
    match dag.home() {
        Home::Session(name) if !dag.has_result() && !awaits_others => Some(name),
        _ => None,
    }
}

/// A session's status changes with every DAG, and the dispatcher is woken only if one of these does.
fn what_dispatch_reads(summary: &SessionSummary) -> impl PartialEq {
    let SessionSummary { session: Session { meta, status, .. }, labels, busy } = summary;
    let phase = status.phase.filter(|phase| *phase != SessionPhase::Running).unwrap_or(SessionPhase::Ready);
    (&meta.uid, meta.generation, meta.deleted, phase, status.end_time, status.failures, labels, busy)
}
