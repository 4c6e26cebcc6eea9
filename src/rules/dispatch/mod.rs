//! A namespace's dispatcher, which has the DAGs that are with no session.
//!
//! - A step that only fails or passes ends here, once its gate opens.
//! - A DAG with a `sessionSelector` waits here until a session with those labels is free. The choice is written to
//!   `status.session`, which moves the DAG there.
//! - A driver gets a pod of its own, and is followed here to its end.
//!
//! DAGs that want the same thing stand in one wait queue, and only the first of each is served in one decision.

mod driver;
mod driver_pods;
pub mod state;

use std::collections::BTreeMap;

use tez_api::{DagPhase, LabelSelector, Reason, SessionPhase, TezDagSpec, Why, compile_selector, fingerprint};

use crate::{
    dag::{
        admission::wants_a_turn,
        update::DagUpdate,
        write::{Standing, write},
    },
    decision::Decision,
    dispatch::{driver::Driver, state::DispatcherState},
    objects::{dag::Dag, home::Home, session::Session},
};

pub fn decide(state: &DispatcherState, decision: &mut Decision) {
    let workload = &state.workload;
    let mut wait_queues = BTreeMap::<String, Vec<DagUpdate>>::new();
    let mut adopted_pods = Vec::new();
    for dag in workload.own_dags() {
        let mut update = DagUpdate::new(dag, decision.now());
        let mut standing = Standing::Aside;
        if let Some(submission) = &dag.status.submission {
            if submission.unconfirmed.is_some() {
                update.confirm(submission);
            } else {
                Driver::of(state, dag, submission).follow(&mut update, decision);
            }
        } else if wants_a_turn(&mut update, workload.deadline_of(dag, None))
            && let Some(spec) = dag.valid_spec()
        {
            if let Some(pod) = driver_pods::made_for(state, &update) {
                adopted_pods.push(pod.meta.name.as_str());
                standing = driver_pods::bind(state, &mut update, pod, decision);
            } else if spec.pod_needs().is_some() || spec.needs_master() {
                wait_queues.entry(wait_queue_of(spec)).or_default().push(update);
                continue;
            } else {
                fail_or_pass(&mut update);
            }
        }
        write(update, standing, decision);
    }

    // A session that has just been given a DAG does not look busy yet.
    let mut taken: Vec<Home> = workload.dags.values().map(|dag| dag.home()).collect();
    for (name, mut waiting) in wait_queues {
        if let Some(mut first) = workload.take_first(&name, &mut waiting) {
            match (state.session_for(first.dag), pool_of(first.dag)) {
                (Err(why), _) => first.wait(DagPhase::Pending, why),
                (Ok(session), None) => driver_pods::create(state, &mut first, &session, decision),
                (Ok(_), Some(pool)) => taken.extend(choose_session(state, &mut first, pool, &taken)),
            }
            write(first, Standing::First, decision);
        }
        for mut update in waiting {
            match state.session_for(update.dag) {
                Err(why) => update.wait(DagPhase::Pending, why),
                Ok(_) => {
                    update.wait(DagPhase::Queued, Why::new(Reason::SessionBusy, "waiting for earlier DAGs to start"))
                }
            }
            write(update, Standing::Behind(&name), decision);
        }
    }
    driver_pods::tend(state, &adopted_pods, decision);
}

/// The selector of a DAG that needs a free session's master.
fn pool_of(dag: &Dag) -> Option<&LabelSelector> {
    dag.valid_spec().filter(|spec| spec.needs_master())?.session_selector.as_ref()
}

/// Returns the DAG's new home, if a session is free.
fn choose_session(
    state: &DispatcherState,
    update: &mut DagUpdate,
    pool: &LabelSelector,
    taken: &[Home],
) -> Option<Home> {
    let free = state.open_sessions(pool).filter(|summary| !summary.busy).map(|summary| &summary.session);
    let best = free
        .filter(|session| !taken.contains(&Home::Session(session.meta.name.clone())))
        .min_by_key(|session| (session.status.failures.is_some(), wake_cost(session)));
    update.status.session = best.map(|session| session.meta.name.clone());
    let message = match &update.status.session {
        Some(name) => format!("waiting for session {name} to take it"),
        None => format!("waiting for a session with {} to be free", compile_selector(pool)),
    };
    update.wait(DagPhase::Queued, Why::new(Reason::SessionBusy, message));
    update.status.session.clone().map(Home::Session)
}

fn wake_cost(session: &Session) -> u8 {
    match session.status.phase {
        Some(SessionPhase::Ready | SessionPhase::Running) => 0,
        Some(SessionPhase::Initializing) => 1,
        Some(SessionPhase::Shutdown) | None => 2,
    }
}

fn wait_queue_of(spec: &TezDagSpec) -> String {
    let what = if spec.needs_master() { "master" } else { "driver" };
    match (&spec.session_ref, &spec.session_selector) {
        (Some(session), _) => format!("{what} of session {}", session.name),
        (None, Some(selector)) => format!("{what} of selector {}", compile_selector(selector)),
        (None, None) => format!("{what} of own {}", fingerprint(&spec.session)),
    }
}

fn fail_or_pass(update: &mut DagUpdate) {
    let work = match update.work() {
        Ok(work) => work,
        Err(faults) => return update.refuse(Why::new(Reason::InvalidSpec, faults)),
    };
    update.count_attempt();
    match &work.fail {
        Some(fail) => update.finish(DagPhase::Failed, Some(Why::new(Reason::FailStep, &fail.message))),
        None => {
            update.status.outputs = update.status.parameters.clone().filter(|values| !values.is_empty());
            update.finish(DagPhase::Succeeded, None);
        }
    }
}
