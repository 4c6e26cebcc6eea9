//! `run --run-id` with an id that has been used: it follows that run again, and repeats nothing of it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use kube::{
    Client, ResourceExt,
    api::{DynamicObject, Patch, PatchParams},
};
use serde_json::json;
use tez_api::names::RUN_LABEL;
use tez_api::{ConditionType, TezDag, TezDagSpec};
use tez_k8s::commands::{list, status_of};
use tez_k8s::requests::{timely, untyped};

use super::{files::Work, follow::Key};

/// On each step, once all of its run have been created. A step that is missing after that has expired.
const APPLIED_ANNOTATION: &str = "tez-operator.io/run-applied";

/// A step that must not be applied again.
pub enum Earlier {
    /// It could expire between now and the apply, which would then create it anew.
    Finished(Box<DynamicObject>),
    Expired,
}

/// Refuses a run whose steps have already run as other work.
pub async fn find(client: &Client, dags: &BTreeMap<Key, &Work>) -> Result<BTreeMap<Key, Earlier>> {
    let runs = dags.iter().filter_map(|((namespace, _), work)| Some((namespace, &work.spec.run.as_ref()?.id)));
    let mut stored = BTreeMap::new();
    for (namespace, id) in BTreeSet::from_iter(runs) {
        let found = match list::<TezDag>(client, Some(namespace), &format!("{RUN_LABEL}={id}")).await {
            // With --detach, the right to create DAGs is enough.
            Err(error) if matches!(error.downcast_ref(), Some(kube::Error::Api(status)) if status.code == 403) => {
                continue;
            }
            found => found?,
        };
        stored.extend(found.into_iter().map(|dag| ((namespace.clone(), dag.name_any()), dag)));
    }
    stored.retain(|key, _| dags.contains_key(key));

    let mut earlier = BTreeMap::new();
    let mut applied_revision = None;
    for (key, dag) in &stored {
        let (given, status) = (&dags[key].spec, status_of(dag)?);
        let spec: TezDagSpec = serde_json::from_value(dag.data["spec"].clone()).unwrap_or_default();
        let has_run =
            status.attempts > 0 || (status.is_finished() && !status.has(ConditionType::Failed) && !status.may_resume());
        ensure!(
            !has_run || given.revision() > spec.revision() || given.work_fingerprint() == spec.work_fingerprint(),
            "the run id is used: {} has already run with {}. Choose another --run-id, or raise spec.revision",
            key.1,
            if given.parameters == spec.parameters { "other work" } else { "other parameters" },
        );
        if dag.annotations().contains_key(APPLIED_ANNOTATION) {
            applied_revision = applied_revision.max(Some(spec.revision()));
        }
        if status.is_finished() && *given == spec {
            earlier.insert(key.clone(), Earlier::Finished(Box::new(dag.clone())));
        }
    }
    for (key, work) in dags {
        if !stored.contains_key(key) && can_expire(work) && Some(work.spec.revision()) <= applied_revision {
            earlier.insert(key.clone(), Earlier::Expired);
        }
    }
    Ok(earlier)
}

pub async fn mark_as_applied(client: &Client, dags: &BTreeMap<Key, &Work>) -> Result<()> {
    if !dags.values().any(|work| can_expire(work)) {
        return Ok(());
    }
    let patch = Patch::Merge(json!({"metadata": {"annotations": {APPLIED_ANNOTATION: "true"}}}));
    for (namespace, name) in dags.keys() {
        match timely(untyped::<TezDag>(client, namespace).patch(name, &PatchParams::default(), &patch)).await {
            Err(kube::Error::Api(status)) if status.is_not_found() => {}
            outcome => drop(outcome?),
        }
    }
    Ok(())
}

fn can_expire(work: &Work) -> bool {
    work.spec.run.is_some() && work.spec.ttl_after_finished.is_some()
}
