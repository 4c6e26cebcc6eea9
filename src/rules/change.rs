//! The news that reaches a session or a dispatcher.

use std::sync::Arc;

use tez_api::Meta;
use tez_compile::pipeline::Dependencies;

use crate::{
    objects::{
        dag::Dag,
        pod::Pod,
        session::{Session, SessionSummary},
    },
    queues::policy::Policy,
};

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
    /// An object as a watch or the reply to a write shows it. A version that is not newer is ignored, so a world never
    /// goes back in time although watches lag behind the operator's own writes.
    Put(Object),
    /// The object was deleted, or has moved to another home.
    Gone {
        kind: Kind,
        name: String,
        uid: String,
    },
    /// The watch had a gap, in which a pod may have come and gone.
    PodsMissed,
    /// Another DAG has changed in a way that concerns the named one.
    Dependencies(String, Arc<Dependencies>),
    Policy(Arc<Policy>),
    /// Tells a dispatcher about the session of this name, or that it has gone.
    Summary(String, Option<SessionSummary>),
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
