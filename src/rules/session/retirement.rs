//! Why a healthy master should stop once it has no DAG.

use tez_api::{Reason, Why};

use crate::{
    objects::{pod::Pod, session::Session},
    queues::policy::SessionFault,
    session::state::SessionState,
};

pub fn reason_to_retire(state: &SessionState, master: &Pod, session: &Session) -> Option<Reason> {
    let is_reclaimed = state.pods_to_keep() == Some(0);
    mismatch(master, session).or(is_reclaimed.then_some(Reason::Reclaimed))
}

/// This is set if the master is no longer what the session's spec asks for.
pub fn mismatch(master: &Pod, session: &Session) -> Option<Reason> {
    let started_with = &master.role.launch()?.spec;
    let spec = match &session.spec {
        Ok(spec) => spec,
        Err(SessionFault::QueueRefused(_)) => return Some(Reason::QueueRefused),
        // A bad edit must not cost a session the master that it has.
        Err(SessionFault::Invalid(_)) => return None,
    };
    if spec.is_template() {
        return Some(Reason::Template);
    }
    if spec.is_suspended() {
        return Some(Reason::Suspended);
    }
    // A client cannot follow its session to a new master, so new defaults and caps are for its next one.
    let has_changed = match spec.client {
        Some(_) => spec.queue.is_some() && spec.queue != started_with.queue,
        None => !started_with.same_master_as(spec),
    };
    has_changed.then_some(Reason::SpecChanged)
}

/// Explains why a master has stopped in order.
pub fn stopped(reason: &Reason) -> Why {
    let message = match reason {
        Reason::IdleTimeout => "no DAG came within the idle timeout",
        Reason::Finished => "its client is done with it",
        Reason::ClientLost => "its client has stopped answering",
        Reason::TokensExpired => "its client's tokens are close to their maximum age, so it needs a new session",
        Reason::Suspended => "the session is suspended",
        Reason::Template => "the session is a template for stock clients",
        Reason::SpecChanged => "its spec or its queue has changed, which takes a new master",
        Reason::QueueRefused => "no queue takes the session any more",
        Reason::Reclaimed => "other work needs its room in the queues",
        Reason::ClassesChanged => {
            "a DAG brings other versions of classes that the master had loaded, which takes a new master"
        }
        Reason::TezError => "Tez ended a DAG in ERROR, which takes a new master",
        _ => return Why::new(Reason::Stopped, format!("the master stopped: {reason}")),
    };
    Why::new(reason.clone(), message)
}

pub fn killed_by_client() -> Why {
    Why::new(Reason::Killed, "its client killed the application")
}
