//! What a session can do for a waiting DAG.

use tez_api::{Reason, Why};
use tez_proto::MasterState;

use crate::{
    clock::Clock,
    objects::{pod::Pod, session::Session},
    session::{
        ending::Ending,
        reachability::{silence, unreachable_node},
        retirement::reason_to_retire,
        state::SessionState,
    },
};

pub enum Availability<'a> {
    /// It takes no DAG until somebody changes something.
    Closed(Why),
    /// It will take DAGs, but not yet.
    Soon(Why),
    /// Its master has just failed to start, which the first waiting DAG pays for.
    StartFailed(Why),
    /// This master takes a DAG now.
    Ready(&'a Pod),
}

pub fn of<'a>(state: &'a SessionState, ending: Option<&Ending>, clock: &mut Clock) -> Availability<'a> {
    let name = &state.name;
    let Some(session) = state.live_session() else {
        return Availability::Closed(Why::new(Reason::SessionNotFound, format!("there is no TezSession named {name}")));
    };
    if let Some(why) = session.why_closed() {
        return Availability::Closed(why);
    }
    let master = match ending {
        Some(Ending::NeverStarted(why)) => return Availability::StartFailed(why.clone()),
        Some(_) => None,
        None => state.master(),
    };
    let why = match (master, state.master_state()) {
        (Some(master), Some(MasterState::Ready)) if reason_to_retire(state, master, session).is_none() => {
            return Availability::Ready(master);
        }
        (Some(_), Some(MasterState::Running)) => {
            Why::new(Reason::SessionBusy, format!("session {name} is busy with a stock client's DAG or an earlier one"))
        }
        (Some(master), None | Some(MasterState::Initializing)) => silence(state, master, session, clock),
        (None, _) if state.workload.pods.is_empty() => why_without_master(state, session),
        _ => Why::new(Reason::SessionRestarting, format!("session {name} is replacing its master")),
    };
    Availability::Soon(unreachable_node(state, clock).unwrap_or(why))
}

fn why_without_master(state: &SessionState, session: &Session) -> Why {
    let (name, status) = (&state.name, &session.status);
    if let Some(why) = state.workload.hindrance_to_pods(name) {
        why
    } else if let Some(message) = &status.message
        && status.failures > Some(1)
    {
        Why::new(Reason::BackOff, format!("session {name} pauses between failed masters: {message}"))
    } else {
        Why::new(Reason::Starting, format!("session {name} is starting"))
    }
}
