//! What the rules know of one namespace's dispatcher.

use std::{borrow::Cow, collections::BTreeMap};

use kube_core::SelectorExt;
use tez_api::{Client, LabelSelector, Meta, Reason, Why, compile_selector};

use crate::{
    change::Change,
    objects::{
        dag::Dag,
        home::Home,
        session::{Session, SessionSummary},
    },
    workload::Workload,
};

#[derive(Clone, Debug)]
pub struct DispatcherState {
    /// Its pods are the namespace's drivers.
    pub workload: Workload,
    /// All sessions of the namespace, by name.
    sessions: BTreeMap<String, SessionSummary>,
}

impl DispatcherState {
    pub(crate) fn new() -> Self {
        Self { workload: Workload::new(Home::Dispatcher), sessions: BTreeMap::new() }
    }

    pub(crate) fn apply(&mut self, change: Change) {
        match change {
            Change::Summary(name, summary) => return self.put_summary(name, summary),
            Change::Policy(ref policy) => {
                for summary in self.sessions.values_mut() {
                    summary.session.apply_policy(policy);
                }
            }
            _ => {}
        }
        self.workload.apply(change);
    }

    fn put_summary(&mut self, name: String, mut new: Option<SessionSummary>) {
        let old = self.sessions.remove(&name);
        let is_edited = match &mut new {
            Some(new) => {
                new.session.succeed(old.as_ref().map(|old| &old.session), &self.workload.policy)
                    || old.as_ref().is_some_and(|old| old.labels != new.labels)
            }
            None => true,
        };
        // No DAG can use a stock client's session, and those come and go all the time.
        let takes_dags = new.as_ref().or(old.as_ref()).is_some_and(|summary| summary.session.client().is_none());
        if is_edited && takes_dags {
            self.workload.parked.mark_waiting_dirty();
        }
        if let Some(summary) = new {
            self.sessions.insert(name, summary);
        }
    }

    pub(crate) fn session_named(&self, name: &str) -> Option<&Session> {
        self.sessions.get(name).map(|summary| &summary.session).filter(|session| session.meta.deleted.is_none())
    }

    /// The sessions with these labels that take DAGs. They come by name, so that a pool's work gathers on the same few.
    pub(crate) fn open_sessions<'a>(
        &'a self,
        selector: &LabelSelector,
    ) -> impl Iterator<Item = &'a SessionSummary> + use<'a> {
        let selector = compile_selector(selector);
        self.sessions.values().filter(move |SessionSummary { session, labels, .. }| {
            selector.matches(labels) && session.meta.deleted.is_none() && session.why_closed().is_none()
        })
    }

    /// The sessions that drivers have opened and that have not ended, each by name with its client.
    pub(crate) fn opened_sessions(&self) -> impl Iterator<Item = (&String, &Client)> {
        self.sessions.iter().filter_map(|(name, summary)| Some((name, summary.session.opened_by()?)))
    }

    /// A session that could take the DAG, busy or not. A driver's own session is never created, and only lends its spec.
    pub(crate) fn session_for(&self, dag: &Dag) -> Result<Cow<'_, Session>, Why> {
        let spec = dag.spec.as_ref().map_err(|fault| Why::new(Reason::InvalidSpec, fault))?;
        let not_found = |message: String| Why::new(Reason::SessionNotFound, message);
        let session = if let Some(reference) = &spec.session_ref {
            let name = &reference.name;
            let found = self.session_named(name);
            Cow::Borrowed(found.ok_or_else(|| not_found(format!("there is no TezSession named {name}")))?)
        } else if let Some(selector) = &spec.session_selector {
            let missing = || not_found(format!("no TezSession with {} takes DAGs", compile_selector(selector)));
            Cow::Borrowed(&self.open_sessions(selector).next().ok_or_else(missing)?.session)
        } else {
            let meta = Meta { name: dag.own_session_name(), ..Default::default() };
            let mut own = Session::new(meta, Ok(spec.session.clone().unwrap_or_default().into()));
            own.apply_policy(&self.workload.policy);
            Cow::Owned(own)
        };
        match session.why_closed() {
            Some(why) => Err(why),
            None => Ok(session),
        }
    }
}
