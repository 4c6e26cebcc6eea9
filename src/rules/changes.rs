//! Keeps a snapshot from ever going back in time, although watches lag behind the operator's own writes.

use super::{Dag, Meta, Pod, Session, World};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Session,
    Dag,
    Pod,
}

#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant)] // Nearly all are the large one.
pub enum Object {
    Session(Session),
    Dag(Dag),
    Pod(Pod),
}

#[derive(Clone, Debug)]
#[allow(clippy::large_enum_variant)]
pub enum Change {
    Put(Object),
    Gone {
        kind: Kind,
        name: String,
        uid: String,
    },
    /// The watch had a gap, in which a pod may have come and gone.
    PodsMissed,
}

impl Object {
    pub fn meta(&self) -> &Meta {
        match self {
            Self::Session(session) => &session.meta,
            Self::Dag(dag) => &dag.meta,
            Self::Pod(pod) => &pod.meta,
        }
    }
}

impl World {
    pub fn apply(&mut self, change: Change) {
        match change {
            Change::Put(object) if object.meta().version <= self.version_of(&object) => {}
            Change::Put(Object::Session(session)) => self.session = Some(session),
            Change::Put(Object::Dag(dag)) => _ = self.dags.insert(dag.meta.name.clone(), dag),
            Change::Put(Object::Pod(pod)) => _ = self.pods.insert(pod.meta.name.clone(), pod),
            Change::Gone { kind: Kind::Session, uid, .. } => {
                _ = self.session.take_if(|session| session.meta.uid == uid)
            }
            Change::Gone { kind: Kind::Dag, name, uid } => {
                if self.dags.get(&name).is_some_and(|dag| dag.meta.uid == uid) {
                    self.dags.remove(&name);
                }
            }
            Change::Gone { kind: Kind::Pod, uid, .. } => self.pods.retain(|_, pod| pod.meta.uid != uid),
            Change::PodsMissed => self.pods_in_doubt |= !self.pods.is_empty(),
        }
    }

    /// From a list of this version.
    pub fn replace_pods(&mut self, pods: impl Iterator<Item = Pod>, version: u64) {
        self.pods = pods.map(|pod| (pod.meta.name.clone(), pod)).collect();
        (self.pods_listed_at, self.pods_in_doubt) = (version, false);
    }

    /// The newest version known of whatever has this object's name.
    fn version_of(&self, object: &Object) -> u64 {
        let name = &object.meta().name;
        match object {
            Object::Session(_) => self.session.as_ref().map_or(0, |session| session.meta.version),
            Object::Dag(_) => self.dags.get(name).map_or(0, |dag| dag.meta.version),
            Object::Pod(_) => self.pods.get(name).map_or(0, |pod| pod.meta.version).max(self.pods_listed_at),
        }
    }
}
