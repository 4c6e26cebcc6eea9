//! The API server: versions, finalizers, and a watch for each kind.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use tez_api::{Meta, TezDagSpec, TezSessionSpec, Time};
use tez_rules::{Dag, Kind, Object, Pod, Session};

#[derive(Default)]
pub struct Api {
    pub version: u64,
    pub sessions: BTreeMap<String, Session>,
    pub dags: BTreeMap<String, Dag>,
    pub pods: BTreeMap<String, Pod>,
    /// By `Kind`: each name with its new state, or None once it has gone.
    pub watches: [VecDeque<(String, Option<Object>)>; 3],
}

impl Api {
    pub fn meta(&self, name: &str, now: Time) -> Meta {
        let uid = format!("{name}.{}", self.version);
        Meta { name: name.into(), uid, generation: 1, created: now, ..Default::default() }
    }

    pub fn put(&mut self, mut object: Object) -> Object {
        self.version += 1;
        let kind = match &mut object {
            Object::Session(session) => {
                session.meta.version = self.version;
                self.sessions.insert(session.meta.name.clone(), session.clone());
                Kind::Session
            }
            Object::Dag(dag) => {
                dag.meta.version = self.version;
                self.dags.insert(dag.meta.name.clone(), dag.clone());
                Kind::Dag
            }
            Object::Pod(pod) => {
                pod.meta.version = self.version;
                self.pods.insert(pod.meta.name.clone(), pod.clone());
                Kind::Pod
            }
        };
        self.watches[kind as usize].push_back((object.meta().name.clone(), Some(object.clone())));
        if let Object::Dag(dag) = &object
            && dag.meta.deleted.is_some()
            && !dag.operator_metadata.has_finalizer
        {
            self.remove(Kind::Dag, &dag.meta.name);
        }
        object
    }

    /// There is no garbage collector, so the operator must remove what a deleted object has owned.
    pub fn remove(&mut self, kind: Kind, name: &str) {
        match kind {
            Kind::Session => drop(self.sessions.remove(name)),
            Kind::Dag => drop(self.dags.remove(name)),
            Kind::Pod => drop(self.pods.remove(name)),
        }
        self.version += 1;
        self.watches[kind as usize].push_back((name.into(), None));
    }

    /// Has each watch begin with a list, as for an operator that has just started.
    pub fn list(&mut self) {
        let listed = |objects: Vec<Object>| objects.into_iter().map(|it| (it.meta().name.clone(), Some(it))).collect();
        self.watches = [
            listed(self.sessions.values().cloned().map(Object::Session).collect()),
            listed(self.dags.values().cloned().map(Object::Dag).collect()),
            listed(self.pods.values().cloned().map(Object::Pod).collect()),
        ];
    }

    pub fn create_session(&mut self, name: &str, spec: TezSessionSpec, now: Time) {
        if !self.sessions.contains_key(name) {
            self.put(Object::Session(Session::new(self.meta(name, now), Ok(Arc::new(spec)))));
        }
    }

    pub fn edit_session(&mut self, name: &str, edit: impl FnOnce(&mut TezSessionSpec)) {
        if let Some(mut session) = self.sessions.get(name).cloned() {
            edit(Arc::make_mut(session.written.as_mut().unwrap()));
            session.meta.generation += 1;
            self.put(Object::Session(session));
        }
    }

    pub fn create_dag(&mut self, name: &str, spec: TezDagSpec, now: Time) {
        if !self.dags.contains_key(name) {
            self.put(Object::Dag(Dag::new(self.meta(name, now), Ok(Arc::new(spec)))));
        }
    }

    /// For a change of metadata or status.
    pub fn patch_dag(&mut self, name: &str, patch: impl FnOnce(&mut Dag)) {
        if let Some(mut dag) = self.dags.get(name).cloned() {
            patch(&mut dag);
            self.put(Object::Dag(dag));
        }
    }

    pub fn edit_dag(&mut self, name: &str, edit: impl FnOnce(&mut TezDagSpec)) {
        self.patch_dag(name, |dag| {
            let spec = Arc::make_mut(dag.spec.as_mut().unwrap());
            edit(spec);
            dag.work = spec.work_fingerprint();
            dag.meta.generation += 1;
        });
    }

    pub fn delete_dag(&mut self, name: &str, now: Time) {
        self.patch_dag(name, |dag| _ = dag.meta.deleted.get_or_insert(now));
    }

    pub fn edit_pod(&mut self, name: &str, edit: impl FnOnce(&mut Pod)) -> Option<Object> {
        let mut pod = self.pods.get(name)?.clone();
        edit(&mut pod);
        Some(self.put(Object::Pod(pod)))
    }
}
