//! Stored objects as the rules see them. They are watched untyped, so one that does not decode stops no watch.

use std::sync::Arc;

use kube::{ResourceExt, api::DynamicObject};
use serde::{Deserialize, de::DeserializeOwned};

use crate::{
    api::Time,
    cluster::{CANCEL_ANNOTATION, RERUN_ANNOTATION},
    manifest, pods,
    queues::Queue,
    rules::{Dag, Session, Stamp},
};

pub const FINALIZER: &str = "tez-operator.io/running";
pub const FINISHED_ANNOTATION: &str = "tez-operator.io/finished";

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
        status: status(object),
        ..Session::new(pods::meta(&object.metadata, "TezDag"), spec(object))
    }
}

pub fn queue(object: &DynamicObject) -> Queue {
    Queue { meta: pods::meta(&object.metadata, ""), spec: spec(object), status: status(object) }
}

fn spec<S: DeserializeOwned>(object: &DynamicObject) -> Result<Arc<S>, String> {
    manifest::decode(&object.data["spec"]).map(Arc::new).map_err(|faults| faults.to_string())
}

pub fn dag(object: &DynamicObject) -> Dag {
    let is_marked = |mark: &&str| object.labels().contains_key(*mark) || object.annotations().contains_key(*mark);
    let time = |annotation: &str| object.annotations().get(annotation)?.parse().ok().map(Time);
    Dag {
        cancel: time(CANCEL_ANNOTATION),
        rerun: time(RERUN_ANNOTATION),
        status: status(object),
        stamp: Stamp {
            held: object.finalizers().iter().any(|finalizer| finalizer == FINALIZER),
            finished: object.annotations().get(FINISHED_ANNOTATION).and_then(|text| serde_json::from_str(text).ok()),
        },
        other_finalizers: object.finalizers().iter().filter(|finalizer| *finalizer != FINALIZER).cloned().collect(),
        restored_by_git: GITOPS_MARKS.iter().any(is_marked),
        ..Dag::new(pods::meta(&object.metadata, ""), spec(object))
    }
    .without_finished_work()
}

/// The CRD's schema keeps a stored status decodable.
fn status<S: DeserializeOwned + Default>(object: &DynamicObject) -> S {
    Option::deserialize(&object.data["status"]).ok().flatten().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_graph_is_kept_only_while_it_may_still_run() {
        let ended = "2026-01-01T00:00:00Z";
        let read = |phase: &str, revision: i64, rerun: &str| {
            dag(&from_value(json!({
                "metadata": {"name": "a", "annotations": {RERUN_ANNOTATION: rerun}},
                "spec": {"revision": revision, "sessionRef": {"name": "s"},
                    "graph": {"vertices": [{"name": "v", "processor": {"class": "P"}}]}},
                "status": {"phase": phase, "revision": 1, "attempts": 1, "finishTime": ended},
            }))
            .unwrap())
        };
        let vertices = |dag: &Dag| dag.spec.as_ref().unwrap().graph.as_ref().unwrap().vertices.len();
        let finished = read("Succeeded", 1, "");
        assert_eq!((vertices(&finished), finished.session_name()), (0, "s".into()));
        for runnable in [read("Queued", 1, ""), read("Succeeded", 2, ""), read("Succeeded", 1, ended)] {
            assert_eq!((vertices(&runnable), &runnable.work), (1, &finished.work));
        }
    }
}
