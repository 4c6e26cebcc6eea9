//! The API server: versions, finalizers, and a watch for each kind.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use tez_operator::{
    api::{TezDagSpec, TezSessionSpec, Time},
    rules::{Change, Dag, Kind, Meta, Object, Pod, Session},
};

#[derive(Default)]
pub struct Api {
    pub version: u64,
    pub session: Option<Session>,
    pub dags: BTreeMap<String, Dag>,
    pub pods: BTreeMap<String, Pod>,
    /// By `Kind`.
    pub watches: [VecDeque<Change>; 3],
}

impl Api {
    pub fn meta(&self, name: &str, now: Time) -> Meta {
        Meta {
            name: name.into(),
            uid: format!("{name}.{}", self.version),
            generation: 1,
            created: now,
            ..Default::default()
        }
    }

    pub fn put(&mut self, mut object: Object) -> Object {
        self.version += 1;
        let kind = match &mut object {
            Object::Session(session) => {
                session.meta.version = self.version;
                self.session = Some(session.clone());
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
        self.watches[kind as usize].push_back(Change::Put(object.clone()));
        if let Object::Dag(dag) = &object
            && dag.meta.deleted.is_some()
            && !dag.stamp.held
        {
            self.remove(Kind::Dag, &dag.meta.name);
        }
        object
    }

    pub fn remove(&mut self, kind: Kind, name: &str) {
        let meta = match kind {
            Kind::Session => self.session.take().map(|session| session.meta),
            Kind::Dag => self.dags.remove(name).map(|dag| dag.meta),
            Kind::Pod => self.pods.remove(name).map(|pod| pod.meta),
        };
        self.version += 1;
        self.watches[kind as usize].extend(meta.map(|meta| Change::Gone { kind, name: meta.name, uid: meta.uid }));
    }

    pub fn create_session(&mut self, spec: Arc<TezSessionSpec>, now: Time) {
        if self.session.is_none() {
            self.put(Object::Session(Session::new(self.meta("s", now), Ok(spec))));
        }
    }

    pub fn edit_session(&mut self, edit: impl FnOnce(&mut TezSessionSpec)) {
        if let Some(mut session) = self.session.clone() {
            edit(Arc::make_mut(session.written.as_mut().unwrap()));
            session.meta.generation += 1;
            self.put(Object::Session(session));
        }
    }

    /// With no garbage collector, so that the operator must remove the pods.
    pub fn delete_session(&mut self) {
        self.remove(Kind::Session, "s");
    }

    pub fn create_dag(&mut self, name: &str, spec: TezDagSpec, now: Time) {
        if !self.dags.contains_key(name) {
            self.put(Object::Dag(Dag::new(self.meta(name, now), Ok(Arc::new(spec)))));
        }
    }

    pub fn edit_dag(&mut self, name: &str, edit: impl FnOnce(&mut TezDagSpec)) {
        if let Some(mut dag) = self.dags.get(name).cloned() {
            let spec = Arc::make_mut(dag.spec.as_mut().unwrap());
            edit(spec);
            (dag.work, dag.meta.generation) = (spec.work_fingerprint(), dag.meta.generation + 1);
            self.put(Object::Dag(dag));
        }
    }

    pub fn delete_dag(&mut self, name: &str, now: Time) {
        if let Some(mut dag) = self.dags.get(name).cloned() {
            dag.meta.deleted.get_or_insert(now);
            self.put(Object::Dag(dag));
        }
    }

    pub fn edit_pod(&mut self, name: &str, edit: impl FnOnce(&mut Pod)) -> Option<Object> {
        let mut pod = self.pods.get(name)?.clone();
        edit(&mut pod);
        Some(self.put(Object::Pod(pod)))
    }
}
