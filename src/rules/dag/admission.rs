//! Whether a DAG may run: its revision, its checks, its clocks and the steps around it.

use tez_api::{DagPhase, DagStatus, Reason, Span, Submission, TezDagSpec, Time, Why};
use tez_compile::{
    paths::Base,
    pipeline::{self, Verdict},
};

use crate::{
    clock::Clock,
    dag::{looks, update::DagUpdate},
    objects::dag::Dag,
};

/// For a caller that hands out turns by itself. Returns the status of a DAG that ends without running or waits for other
/// steps, and `None` for one that wants a turn.
pub fn status_without_a_turn(dag: &Dag, now: Time) -> Option<DagStatus> {
    let mut update = DagUpdate::new(dag, now);
    if wants_a_turn(&mut update, None) { None } else { Some(update.status) }
}

/// For a DAG with no attempt under way. If it wants no turn, the update says why.
pub fn wants_a_turn(update: &mut DagUpdate, deadline: Option<Span>) -> bool {
    let dag = update.dag;
    if dag.meta.deleted.is_some() {
        return false;
    }
    let has_new_spec = dag.status.observed_generation != dag.meta.generation;
    let spec = match &dag.spec {
        Ok(spec) => spec,
        Err(fault) => {
            if !dag.status.is_finished() || (dag.waits_for_an_edit() && has_new_spec) {
                update.refuse(Why::new(Reason::InvalidSpec, fault));
            }
            return false;
        }
    };
    if restore(update, spec) {
        return false;
    }
    let starts_over = dag.starts_over();
    if starts_over {
        begin_run(update, spec);
    } else if dag.status.is_finished() {
        return false;
    }
    let is_unchecked = starts_over || has_new_spec;
    if (is_unchecked && update.status.attempts == 0) || dag.dependencies.outdates(&update.status) {
        update.status.parameters = None;
        update.status.dependencies = None;
        looks::forget(&mut update.status);
    }
    // A session that was chosen by its labels stays chosen until the spec changes.
    if spec.session_selector.is_none() || is_unchecked {
        update.status.session = match &spec.session_ref {
            Some(session) => Some(session.name.clone()),
            None if spec.session.is_some() && spec.needs_master() => Some(dag.own_session_name()),
            None => None,
        };
    }
    if let Some((phase, why)) = reason_to_end(update, spec, is_unchecked, deadline) {
        update.finish(phase, Some(why));
        return false;
    }
    if !passes_gate(update, spec) || !looks::has_its_data(update, spec) {
        return false;
    }
    if let Some(step) = &dag.dependencies.running_dependent {
        let message = format!("waiting for DAG {step}, which is running on this one's last result");
        update.wait(DagPhase::Pending, Why::new(Reason::WaitingForDependent, message));
        return false;
    }
    update.status.retry_time.is_none_or(|time| update.clock.reached(time))
}

/// Why an attempt under way must be killed, whether a master or a driver runs it.
pub fn reason_to_kill(
    update: &DagUpdate,
    submission: &Submission,
    has_session: bool,
    clock: &mut Clock,
) -> Option<Why> {
    if update.dag.meta.deleted.is_some() {
        Some(Why::new(Reason::Deleted, "the DAG was deleted"))
    } else if let Some(why) = cancellation(update) {
        Some(why)
    } else if !has_session {
        let name = update.status.session.as_deref().unwrap_or_default();
        Some(Why::new(Reason::SessionDeleted, format!("the session {name} was deleted")))
    } else if submission.deadline.is_some_and(|deadline| clock.reached(deadline)) {
        Some(deadline_exceeded())
    } else {
        None
    }
}

pub fn deadline_exceeded() -> Why {
    Why::new(Reason::DeadlineExceeded, "the DAG did not end within its deadline")
}

/// Gives a DAG that was restored without its status the result in its annotation. Returns whether it did.
fn restore(update: &mut DagUpdate, spec: &TezDagSpec) -> bool {
    let dag = update.dag;
    let Some(finished) = &dag.operator_metadata.finished else { return false };
    if dag.status.phase.is_some() || finished.name != dag.meta.name || finished.revision < spec.revision() {
        return false;
    }
    update.status.revision = Some(finished.revision);
    update.status.outputs.clone_from(&finished.outputs);
    let why = Why::new(Reason::Restored, "it had finished before it was restored without its status");
    update.finish(finished.phase, Some(why));
    true
}

fn begin_run(update: &mut DagUpdate, spec: &TezDagSpec) {
    let old = &update.dag.status;
    // A DAG that is revised while it waits for its first attempt keeps its place.
    let queue_time = match old.queue_time {
        Some(time) if old.attempts == 0 && !old.is_finished() => time,
        _ => update.dag.arrived,
    };
    update.status = DagStatus {
        phase: Some(DagPhase::Pending),
        revision: Some(spec.revision()).max(old.revision),
        queue_time: Some(queue_time),
        observed_generation: update.status.observed_generation,
        ..Default::default()
    };
}

/// Why a DAG that waits must end without another attempt.
fn reason_to_end(
    update: &mut DagUpdate,
    spec: &TezDagSpec,
    is_unchecked: bool,
    deadline: Option<Span>,
) -> Option<(DagPhase, Why)> {
    if let Some(why) = cancellation(update) {
        return Some((DagPhase::Killed, why));
    }
    let status = &update.status;
    let last_message = status.message.as_deref().unwrap_or_default();
    if status.attempts > 0 && update.is_edited() {
        let message = format!("not retried, since the work was edited: {last_message}");
        return Some((DagPhase::Failed, Why::new(Reason::SpecChanged, message)));
    }
    if is_unchecked && let Err(faults) = pipeline::check(&update.dag.meta.name, spec, &Base::unknown()) {
        return Some((DagPhase::Failed, Why::new(Reason::InvalidSpec, faults.to_string())));
    }
    let deadline = deadline.as_ref().or(status.deadline.as_ref()).and_then(Span::length);
    if update.clock.elapsed(status.start_time, deadline) {
        let message = format!("{}: {last_message}", deadline_exceeded().message);
        return Some((DagPhase::Killed, Why::new(Reason::DeadlineExceeded, message)));
    }
    let pending_timeout = spec.pending_timeout.as_ref().and_then(Span::length);
    if status.attempts == 0 && update.clock.elapsed(status.queue_time, pending_timeout) {
        let message = format!("the DAG did not start within its pendingTimeout: {last_message}");
        return Some((DagPhase::Failed, Why::new(Reason::PendingTimeout, message)));
    }
    None
}

fn cancellation(update: &DagUpdate) -> Option<Why> {
    let dag = update.dag;
    if let Some(spec) = dag.valid_spec() {
        if spec.cancel == Some(true) {
            return Some(Why::new(Reason::Cancelled, "spec.cancel is true"));
        }
        if let Some(revision) = update.status.revision
            && let Some(why) = pipeline::cancellation(spec, revision, &dag.dependencies)
        {
            return Some(why);
        }
    }
    let is_this_run = dag.cancel.is_some() && dag.cancel == update.status.queue_time;
    is_this_run.then(|| Why::new(Reason::Cancelled, "it was cancelled by hand"))
}

/// Once a step has passed, it keeps its parameters' values for as long as the results that they came from stand.
fn passes_gate(update: &mut DagUpdate, spec: &TezDagSpec) -> bool {
    let (dependencies, status) = (&update.dag.dependencies, &mut update.status);
    let is_step = !(spec.depends_on.is_empty() && spec.when.is_none() && spec.parameters.is_empty());
    let has_passed =
        status.parameters.is_some() && (status.dependencies.is_some() || dependencies.links.earlier.is_empty());
    if !is_step || has_passed {
        return true;
    }
    let revision = status.revision.unwrap_or_default();
    status.parameters = None;
    looks::take_answer(status);
    let paths = status.paths.clone().unwrap_or_default();
    match pipeline::verdict(spec, revision, dependencies, &paths, update.clock.now) {
        Verdict::Wait(why) => {
            looks::forget(status);
            update.wait(DagPhase::Pending, why);
        }
        Verdict::Look(paths) => _ = looks::ask(update, spec, paths, false),
        Verdict::Refuse(why) => update.refuse(why),
        Verdict::Skip(why) => {
            status.dependencies = pipeline::results_in_use(spec, revision, dependencies);
            update.finish(DagPhase::Skipped, Some(why));
        }
        Verdict::Go(values) => {
            status.dependencies = pipeline::results_in_use(spec, revision, dependencies);
            status.parameters = Some(values);
            status.look = None;
        }
    }
    update.status.parameters.is_some()
}
