//! Turns an update into the next write of a DAG.

use crate::{
    action::Action,
    dag::{conditions::conditions, parked::Parking, update::DagUpdate},
    decision::Decision,
    objects::dag::{Dag, Finished, OperatorMetadata},
};

/// Where a DAG stands once it has been looked at.
#[derive(Clone, Copy, PartialEq)]
pub enum Standing<'a> {
    /// It waits for no turn.
    Aside,
    /// Others are ahead of it in the wait queue of this name.
    Behind(&'a str),
    First,
    /// The update begins an attempt.
    Starting,
}

/// Decides on at most one write, since each needs the version that the one before it made.
pub fn write(mut update: DagUpdate, standing: Standing, decision: &mut Decision) {
    let (dag, name) = (update.dag, update.dag.meta.name.clone());
    let is_starting = standing == Standing::Starting;
    let is_deleted = dag.meta.deleted.is_some();
    let has_attempt = dag.status.submission.is_some();
    let has_finalizer = dag.operator_metadata.has_finalizer;
    let metadata = OperatorMetadata { has_finalizer: is_starting || has_attempt, finished: finished_annotation(dag) };
    update.status.conditions = conditions(dag, &update.status, decision.now());

    // The finalizer comes before the intent, or a deletion could leave an attempt that nobody follows.
    let may_write_status = (has_finalizer || !is_starting) && (!is_deleted || has_attempt);
    // Kubernetes adds no finalizer to an object that is being deleted.
    let may_write_metadata = !is_deleted || (has_finalizer && !metadata.has_finalizer);
    if may_write_status && update.status != dag.status {
        decision.act(Action::WriteDag { name, status: Box::new(update.status) });
    } else if may_write_metadata && metadata != dag.operator_metadata {
        decision.act(Action::WriteDagMetadata { name, metadata });
    } else if let Standing::Behind(queue) = standing {
        decision.to_park.push(Parking { name, wait_queue: Some(queue.to_owned()), wake: update.clock.wake });
    } else if standing == Standing::Aside {
        decision.to_park.push(Parking { name, wait_queue: None, wake: update.clock.wake });
    }
    if let Some(time) = update.clock.wake {
        decision.clock.reached(time);
    }
}

/// Whether the DAG has its result and the rules have nothing left to write, so that no world needs to keep it.
pub fn is_settled(dag: &Dag) -> bool {
    let status = &dag.status;
    if !dag.has_result() || status.submission.is_some() {
        return false;
    }
    if dag.meta.deleted.is_some() {
        return !dag.operator_metadata.has_finalizer;
    }
    status.observed_generation == dag.meta.generation
        && status.conditions == conditions(dag, status, status.finish_time.unwrap_or_default())
        && dag.operator_metadata == OperatorMetadata { has_finalizer: false, finished: finished_annotation(dag) }
}

fn finished_annotation(dag: &Dag) -> Option<Finished> {
    /// Kubernetes takes 256 KiB of annotations, and some room is left for those that come later.
    const ANNOTATION_LIMIT: usize = 250 << 10;
    match (dag.status.phase, dag.status.revision) {
        (Some(phase), Some(revision)) if phase.is_finished() && !dag.waits_for_an_edit() => {
            let fits =
                |outputs: &_| dag.annotation_bytes + serde_json::json!(outputs).to_string().len() < ANNOTATION_LIMIT;
            let outputs = dag.status.outputs.clone().filter(fits);
            Some(Finished { name: dag.meta.name.clone(), revision, phase, outputs })
        }
        _ => dag.operator_metadata.finished.clone(),
    }
}
