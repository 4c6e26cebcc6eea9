//! Stored objects as the rules see them. They are watched untyped, so one that does not decode stops no watch.

use std::sync::Arc;

use kube::{ResourceExt, api::DynamicObject};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use tez_api::{
    DagPhase, DagStatus, Meta, Reason, ScheduleStatus, Time,
    names::{
        BACKFILL_ANNOTATION, CANCEL_ANNOTATION, FINALIZER, FINISHED_ANNOTATION, LOOKS_ANNOTATION, PROGRESS_ANNOTATION,
        RERUN_ANNOTATION,
    },
};
use tez_compile::manifest;
use tez_rules::{Dag, OperatorMetadata, Schedule, Session, queues::Queue};

/// Argo CD before version 3 marks its objects only by the last of these, which Helm charts set too.
const GITOPS_MARKS: [&str; 5] = [
    "kustomize.toolkit.fluxcd.io/name",
    "helm.toolkit.fluxcd.io/name",
    "argocd.argoproj.io/tracking-id",
    "argocd.argoproj.io/instance",
    "app.kubernetes.io/instance",
];

pub fn session(object: &DynamicObject) -> Session {
    Session {
        cancel: object.annotations().get(CANCEL_ANNOTATION).cloned(),
        status: status(object).0,
        ..Session::new(Meta::with_owner(&object.metadata, "TezDag"), spec(object))
    }
}

pub fn queue(object: &DynamicObject) -> Queue {
    Queue { meta: Meta::of(&object.metadata), spec: spec(object), status: status(object).0 }
}

pub fn schedule(object: &DynamicObject) -> Schedule {
    let (status, unreadable): (ScheduleStatus, _) = status(object);
    Schedule {
        meta: Meta::of(&object.metadata),
        spec: spec(object),
        // With no status, the annotation says which times have run.
        status: if unreadable.is_empty() { status } else { ScheduleStatus::default() },
        saved: annotation(object, PROGRESS_ANNOTATION),
        backfill: annotation(object, BACKFILL_ANNOTATION),
    }
}

fn annotation<T: DeserializeOwned>(object: &DynamicObject, name: &str) -> Option<T> {
    serde_json::from_str(object.annotations().get(name)?).ok()
}

fn spec<S: Clone + DeserializeOwned>(object: &DynamicObject) -> Result<Arc<S>, String> {
    let decoded: S = manifest::decode(&object.data["spec"]).map_err(|faults| faults.to_string())?;
    // Decoding leaves room for more in every list, and a copy has none.
    Ok(Arc::new(decoded.clone()))
}

pub fn dag(object: &DynamicObject) -> Dag {
    let is_marked = |mark: &&str| object.labels().contains_key(*mark) || object.annotations().contains_key(*mark);
    let time = |annotation: &str| object.annotations().get(annotation)?.parse().ok().map(Time);
    let others = object.annotations().iter().filter(|(name, _)| *name != FINISHED_ANNOTATION);
    Dag {
        annotation_bytes: others.map(|(name, value)| name.len() + value.len()).sum(),
        cancel: time(CANCEL_ANNOTATION),
        rerun: time(RERUN_ANNOTATION),
        looks: object.annotations().get(LOOKS_ANNOTATION).cloned(),
        status: dag_status(object),
        operator_metadata: OperatorMetadata {
            has_finalizer: object.finalizers().iter().any(|finalizer| finalizer == FINALIZER),
            finished: annotation(object, FINISHED_ANNOTATION),
        },
        other_finalizers: object.finalizers().iter().filter(|finalizer| *finalizer != FINALIZER).cloned().collect(),
        restored_by_git: GITOPS_MARKS.iter().any(is_marked),
        ..Dag::new(Meta::of(&object.metadata), spec(object))
    }
}

/// As much of a status as decodes, and the names of the fields that do not. A later release may have written those.
fn status<S: DeserializeOwned + Default>(object: &DynamicObject) -> (S, Vec<String>) {
    let stored = &object.data["status"];
    if let Ok(status) = S::deserialize(stored) {
        return (status, Vec::new());
    }
    let fields = stored.as_object().cloned().unwrap_or_default().into_iter();
    let (good, bad): (Map<_, _>, Map<_, _>) =
        fields.partition(|(name, value)| S::deserialize(json!({name: value})).is_ok());
    (S::deserialize(Value::Object(good)).unwrap_or_default(), bad.keys().cloned().collect())
}

/// A DAG of which it cannot be told whether it has run must not be taken for a new one.
fn dag_status(object: &DynamicObject) -> DagStatus {
    const VITAL: [&str; 5] = ["phase", "revision", "attempts", "submission", "finishTime"];
    let (status, unreadable): (DagStatus, _) = status(object);
    let Some(field) = unreadable.iter().find(|field| VITAL.contains(&field.as_str())) else { return status };
    let stored = object.data["status"][field].to_string();
    let stored = &stored[..stored.floor_char_boundary(1000)];
    DagStatus {
        phase: Some(DagPhase::Failed),
        reason: Some(Reason::StatusUnreadable),
        message: Some(format!("its outcome is unknown, since this operator cannot read status.{field}: {stored}")),
        revision: status.revision.or(object.data["spec"]["revision"].as_i64()).or(Some(1)),
        attempts: status.attempts.max(1),
        finish_time: status.finish_time.or(Some(Meta::of(&object.metadata).created)),
        submission: None,
        // With none, the rules write this status.
        conditions: Vec::new(),
        ..status
    }
}

#[cfg(test)]
mod tests {
    use serde_json::from_value;

    use tez_rules::{Action, Change, Home, Object, World};

    use super::*;

    /// The status that the rules give a step that is stored with this one.
    fn next_status(status: Value) -> DagStatus {
        let object = json!({"metadata": {"name": "a", "resourceVersion": "1"}, "spec": {"pass": {}}, "status": status});
        let mut world = World::new(Home::Dispatcher);
        world.apply(Change::Put(Object::Dag(dag(&from_value(object).unwrap()))));
        world.prepare(Time::now());
        match world.decide(Time::now()).actions.remove(0) {
            Action::WriteDag { status, .. } => *status,
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn a_status_that_does_not_decode_starts_nothing() {
        assert_eq!(next_status(Value::Null).phase, Some(DagPhase::Succeeded));
        let ended = "2026-01-01T00:00:00Z";
        let kept =
            next_status(json!({"phase": "Killed", "revision": 1, "attempts": 2, "finishTime": ended, "vertices": 7}));
        assert_eq!((kept.phase, kept.attempts), (Some(DagPhase::Killed), 2));
        for vital in [json!({"phase": "Paused", "revision": 1}), json!({"phase": "Running", "submission": {"key": 1}})]
        {
            let status = next_status(vital);
            assert_eq!((status.phase, status.reason), (Some(DagPhase::Failed), Some(Reason::StatusUnreadable)));
        }
    }
}
