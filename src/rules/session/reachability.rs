//! Why nothing is heard from a master.

use jiff::SignedDuration;
use tez_api::{Reason, SessionPhase, Why};

use crate::{
    clock::Clock,
    objects::{
        link::{Outage, OutageCause},
        pod::{Pod, PodState},
        session::Session,
    },
    session::state::SessionState,
};

pub fn outage<'a>(state: &'a SessionState, master: &Pod) -> Option<&'a Outage> {
    state.link_to(&master.meta.uid)?.outage.as_ref()
}

/// This is set once the link has been down for longer than a reconnect takes.
pub fn lost_link(state: &SessionState, master: &Pod, clock: &mut Clock) -> Option<Why> {
    const RECONNECT: SignedDuration = SignedDuration::from_secs(5);
    let (outage, name) = (outage(state, master)?, &master.meta.name);
    if !clock.elapsed(outage.since, RECONNECT) {
        return None;
    }
    if outage.cause != OutageCause::OtherAuthority {
        return Some(Why::new(Reason::MasterUnreachable, format!("pod {name} does not answer")));
    }
    let message = format!(
        "pod {name} was started under another certificate authority, as happens when the operator's namespace is \
         deleted. Restore the Secret tez-operator-authority and restart the operator, or delete the pod, which \
         leaves the outcome of its DAG unknown"
    );
    Some(Why::new(Reason::AuthorityChanged, message))
}

/// For a master that has not said that it is ready, whether or not it once was.
pub fn silence(state: &SessionState, master: &Pod, session: &Session, clock: &mut Clock) -> Why {
    if !matches!(session.status.phase, Some(SessionPhase::Ready | SessionPhase::Running)) {
        return start_progress(state, master);
    }
    let connecting = || Why::new(Reason::Starting, format!("connecting to pod {}", master.meta.name));
    lost_link(state, master, clock).unwrap_or_else(connecting)
}

/// What a master that is starting is waiting for.
pub fn start_progress(state: &SessionState, master: &Pod) -> Why {
    match &master.state {
        PodState::Waiting(why) => state.workload.why_refused().unwrap_or_else(|| master.about(why)),
        _ => Why::new(Reason::Starting, format!("pod {} is starting Tez", master.meta.name)),
    }
}

/// This is set if a pod may still be running, although nothing is heard from it or its node.
pub fn unreachable_node(state: &SessionState, clock: &mut Clock) -> Option<Why> {
    /// A kubelet that is alive removes a pod well within this time after its grace period.
    const OVERDUE: SignedDuration = SignedDuration::from_secs(30);
    if state.snapshot().is_some() {
        return None;
    }
    let mut pods = state.workload.pods.values().filter(|pod| !pod.has_ended());
    pods.find(|pod| pod.node_silent || clock.elapsed(pod.meta.deleted, OVERDUE)).map(Pod::node_unreachable)
}
