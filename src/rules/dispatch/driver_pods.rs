//! Drivers' pods outside an attempt: creating one, binding it to its DAG, and clearing up after it.

use jiff::SignedDuration;
use tez_api::{Amount, DagPhase, Reason, Why, fingerprint, names};
use tez_compile::pods;

use crate::{
    action::Action,
    dag::{update::DagUpdate, write::Standing},
    decision::Decision,
    dispatch::{driver, state::DispatcherState},
    objects::{
        dag::Dag,
        pod::{Pod, PodState},
        session::Session,
    },
    queues::demand::{QueueDemand, Role},
};

/// An ended pod stays this long, so that its log can still be read.
const KEPT_FOR: SignedDuration = SignedDuration::from_mins(10);

/// The pod that was made for the DAG's next attempt.
pub fn made_for<'a>(state: &'a DispatcherState, update: &DagUpdate) -> Option<&'a Pod> {
    let pod = pod_of(state, update.dag)?;
    (pod.role.driver_of()?.ticket == ticket(update) && pod.meta.deleted.is_none()).then_some(pod)
}

pub fn create(state: &DispatcherState, update: &mut DagUpdate, session: &Session, decision: &mut Decision) {
    let (dag, workload) = (update.dag, &state.workload);
    let (Some(dag_spec), Ok(spec)) = (dag.valid_spec(), &session.spec) else { return };
    if let Err(faults) = driver::compile(update, spec) {
        return update.refuse(Why::new(Reason::InvalidSpec, faults));
    }
    if dag_spec.session.is_none() {
        update.status.session = Some(session.meta.name.clone());
    }
    let name = &dag.meta.name;
    let creating = Why::new(Reason::Starting, "creating the driver pod");
    update.wait(DagPhase::Queued, workload.hindrance_to_pods(name).unwrap_or(creating));
    // The last attempt's pod still has the name.
    if let Some(old) = pod_of(state, dag) {
        return decision.delete(old);
    }
    if let (Some(queue), Some(needs)) = (&spec.queue, dag_spec.pod_needs()) {
        let (master, worker) = pods::sizes(spec);
        let demand = QueueDemand {
            queue: queue.clone(),
            role: Role::Driver(if needs.opens_sessions { master + worker } else { Amount::default() }),
            head: pods::driver_size(spec, &needs),
            needed: 1,
            wanted: 1,
            since: update.status.queue_time.unwrap_or_default(),
            ..Default::default()
        };
        decision.demands.insert(name.clone(), demand);
    }
    let has_room = spec.queue.is_none() || workload.awarded(name) > 0;
    // The ticket is made of the status, which must not change under it.
    if has_room && update.status.queue_time == dag.status.queue_time {
        let (spec, session) = (spec.clone(), session.meta.name.clone());
        workload.create(Action::CreateDriver { dag: name.clone(), spec, session, ticket: ticket(update) }, decision);
    }
}

/// Begins the attempt, and with it the deadline, once the pod has a node.
pub fn bind(state: &DispatcherState, update: &mut DagUpdate, pod: &Pod, decision: &mut Decision) -> Standing<'static> {
    match (state.session_for(update.dag), &pod.state) {
        (Err(why), _) => {
            decision.delete(pod);
            update.wait(DagPhase::Pending, why);
        }
        (Ok(_), PodState::Waiting(why)) if pod.scheduled.is_none() => update.wait(DagPhase::Queued, pod.about(why)),
        (Ok(session), _) => {
            update.begin_attempt(pod, state.workload.deadline_of(update.dag, Some(&session)));
            return Standing::Starting;
        }
    }
    Standing::First
}

/// Deletes the pods that nobody needs, and ends the sessions whose driver has ended. `adopted` names the pods that a
/// waiting DAG has taken for its own.
pub fn tend(state: &DispatcherState, adopted: &[&str], decision: &mut Decision) {
    let workload = &state.workload;
    let mut running_drivers = Vec::new();
    for pod in workload.pods.values() {
        let Some(of) = pod.role.driver_of() else { continue };
        let dag = workload.dag(&of.dag).filter(|dag| pod.belongs_to(&dag.meta));
        let submission = dag.and_then(|dag| dag.status.submission.as_ref()).filter(|it| it.master_uid == pod.meta.uid);
        let is_needed = match pod.state {
            _ if submission.is_some() => true,
            PodState::Ended { at, .. } => !decision.clock.elapsed(at, KEPT_FOR),
            // A DAG that has yet to be looked at may still adopt it.
            _ => adopted.contains(&pod.meta.name.as_str()) || workload.parked.has_dirty(),
        };
        if !is_needed {
            decision.delete(pod);
        }
        if submission.is_some_and(|it| it.stop.is_none()) && pod.is_live() {
            running_drivers.push(names::driver_identity(&pod.meta.uid));
        }
        if let Some(demand) = demand_of(state, &of.dag, pod) {
            decision.demands.insert(of.dag.clone(), demand);
        }
    }
    for (name, client) in state.opened_sessions() {
        if client.killed != Some(true) && !running_drivers.contains(&client.owner) {
            decision.act(Action::KillSession { name: name.clone() });
        }
    }
}

/// What an existing pod takes of its queue.
fn demand_of(state: &DispatcherState, dag: &str, pod: &Pod) -> Option<QueueDemand> {
    if pod.taken() == Amount::default() {
        return None;
    }
    let session = state.workload.dag(dag).and_then(|dag| state.session_for(dag).ok());
    let queue_of_session = session.as_ref().and_then(|session| session.spec.as_ref().ok()?.queue.as_deref());
    let pods = u32::from(pod.is_live());
    Some(QueueDemand {
        queue: state.workload.policy.charged(pod.queue.as_deref(), queue_of_session)?.to_owned(),
        role: Role::Driver(Amount::default()),
        head: pod.size,
        pods,
        used: pod.size,
        needed: pods,
        wanted: pods,
        ..Default::default()
    })
}

fn pod_of<'a>(state: &'a DispatcherState, dag: &Dag) -> Option<&'a Pod> {
    state.workload.pods.get(&names::driver_name(&dag.own_session_name()))
}

/// Names the one attempt that a pod is made for.
fn ticket(update: &DagUpdate) -> String {
    fingerprint(&(&update.dag.work, update.status.queue_time, update.status.attempts))
}
