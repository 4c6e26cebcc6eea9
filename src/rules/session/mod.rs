//! A session: one master, its workers, and the DAGs that take turns on them.
//!
//! These hold at every moment:
//!
//! - At most one DAG of a session has an attempt under way.
//! - A session has at most one master, and gets the next only once every pod of the last has gone.
//! - Pods are deleted only after the session's status says why, since the evidence goes with them.
//! - An attempt ends only on its master's word, or once neither that master nor any worker runs.
//!
//! `decide` shows the steps in order. Each reads the state and the values that earlier steps have returned.

mod attempt;
mod availability;
mod clients;
mod conditions;
mod ending;
mod master;
mod quota;
mod reachability;
mod recovery;
mod retirement;
pub mod state;
mod status;
mod turns;
mod workers;

use crate::{decision::Decision, session::state::SessionState};

pub fn decide(state: &SessionState, decision: &mut Decision) {
    let ending = ending::of_master(state, decision);
    let scaling = workers::scale(state, ending.is_some(), decision);
    let availability = availability::of(state, ending.as_ref(), &mut decision.clock);
    let backlog = turns::step_dags(state, &availability, scaling.trouble.as_ref(), decision);
    master::tend(state, ending.as_ref(), &backlog, decision);
    let wants_master = status::update(state, ending.as_ref(), scaling.trouble.as_ref(), &backlog, decision);
    // A master is of no use without room for a worker.
    let pods_wanted = if wants_master { 2 } else { scaling.pods_wanted };
    quota::give_back_workers(state, decision);
    quota::ask(state, ending.is_some(), pods_wanted, &backlog, decision);
}
