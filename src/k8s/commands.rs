//! What the command line and the web pages do with a user's own rights.

use anyhow::{Context, Result, ensure};
use futures::TryStreamExt;
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{DynamicObject, Patch, PatchParams},
};
use serde_json::{Value, json};
use tez_api::{
    DagStatus, TezDag, TezSession,
    names::{CANCEL_ANNOTATION, RERUN_ANNOTATION},
};

use crate::requests::{paged, timely, untyped};

pub fn of_kind<K: Resource<DynamicType = ()>>(client: &Client, namespace: Option<&str>) -> Api<DynamicObject> {
    namespace.map_or_else(
        || Api::all_with(client.clone(), &kube::api::ApiResource::erase::<K>(&())),
        |namespace| untyped::<K>(client, namespace),
    )
}

/// With no namespace, in all.
pub async fn list<K: Resource<DynamicType = ()>>(
    client: &Client,
    namespace: Option<&str>,
    labels: &str,
) -> Result<Vec<DynamicObject>> {
    Ok(paged(of_kind::<K>(client, namespace), labels).try_collect().await?)
}

pub fn status_of(dag: &DynamicObject) -> Result<DagStatus> {
    Ok(serde_json::from_value(dag.data["status"].clone())?)
}

/// By an annotation that names this run, so that the spec stays as git has it and the next run is not affected.
pub async fn cancel_dag(client: &Client, dag: &DynamicObject) -> Result<()> {
    let status = status_of(dag)?;
    ensure!(!status.is_finished(), "{} has already finished", dag.name_any());
    let queued = status.queue_time.context("the operator has not seen the DAG yet; set spec.cancel or delete it")?;
    patch::<TezDag>(client, dag, json!({"metadata": {"annotations": {CANCEL_ANNOTATION: queued}}})).await
}

pub async fn patch<K: Resource<DynamicType = ()>>(client: &Client, object: &DynamicObject, patch: Value) -> Result<()> {
    let api = untyped::<K>(client, &object.namespace().unwrap_or_default());
    Ok(timely(api.patch(&object.name_any(), &PatchParams::default(), &Patch::Merge(patch))).await.map(drop)?)
}

pub async fn cancel_clients_dag(client: &Client, session: &DynamicObject) -> Result<()> {
    let id = &session.data["status"]["clientDag"]["dagId"];
    ensure!(id.is_string(), "no stock client's DAG is running on session {}", session.name_any());
    patch::<TezSession>(client, session, json!({"metadata": {"annotations": {CANCEL_ANNOTATION: id}}})).await
}

/// Repeats those that have finished, in this order, and returns their names. A step that still waits will run on the new
/// results anyway.
pub async fn rerun(client: &Client, dags: &[DynamicObject]) -> Result<Vec<String>> {
    let mut finished = Vec::new();
    for dag in dags {
        let (name, status) = (dag.name_any(), status_of(dag)?);
        ensure!(status.submission.is_none(), "{name} is still running; wait for it, or cancel it");
        ensure!(dag.data["spec"]["cancel"] != true, "{name} has spec.cancel set");
        finished.extend(status.finish_time.map(|time| (dag, time)));
    }
    for (dag, time) in &finished {
        patch::<TezDag>(client, dag, json!({"metadata": {"annotations": {RERUN_ANNOTATION: time}}})).await?;
    }
    Ok(finished.iter().map(|(dag, _)| dag.name_any()).collect())
}
