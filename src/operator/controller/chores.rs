//! What the router needs done for settled DAGs and for standbys, which have no actor to do it.

use std::{sync::Arc, time::Duration};

use kube::api::DynamicObject;
use serde_json::json;
use tez_api::{API_VERSION, Meta, TezDag, TezSession, Time, compact, names::STANDBY_LABEL};
use tez_k8s::{
    decode,
    requests::{ensure, timely, untyped},
};
use tez_rules::{Dag, StandbyAction};
use tokio::sync::Semaphore;

use super::{Context, actions::delete};

const RETRY: Duration = Duration::from_secs(1);

/// Many may be due at once, as after a restart.
static AT_ONCE: Semaphore = Semaphore::const_new(4);

/// None if it has gone.
pub async fn fetch(context: Arc<Context>, namespace: String, name: String) -> Option<Dag> {
    let dags = untyped::<TezDag>(&context.client, &namespace);
    let found: Option<DynamicObject> = persist(&context, || timely(dags.get_opt(&name))).await.flatten();
    found.map(|object| Dag { arrived: Time::now(), ..decode::dag(&object) })
}

/// Only at that version, so that a revision raised in the last moment is not lost.
pub async fn expire(context: Arc<Context>, namespace: String, meta: Meta) {
    let dags = untyped::<TezDag>(&context.client, &namespace);
    persist(&context, || delete(&dags, &meta, Some(meta.version))).await;
}

/// Repeats a request until it is answered. None if the object has changed, which the watch will tell.
async fn persist<T, F: Future<Output = kube::Result<T>>>(context: &Context, request: impl Fn() -> F) -> Option<T> {
    loop {
        let turn = AT_ONCE.acquire().await;
        if context.election.may_act() {
            match request().await {
                Ok(answer) => return Some(answer),
                Err(kube::Error::Api(status)) if status.is_conflict() => return None,
                Err(error) => tracing::warn!(%error, "a request for a finished DAG will be retried"),
            }
        }
        drop(turn);
        tokio::time::sleep(RETRY).await;
    }
}

/// The rules ask again for whatever does not show, so an error is only logged.
pub async fn tend_standby(context: Arc<Context>, namespace: String, action: StandbyAction) {
    let sessions = untyped::<TezSession>(&context.client, &namespace);
    let outcome = async {
        anyhow::ensure!(context.election.may_act(), "this replica does not hold the lease");
        match action {
            StandbyAction::Create { template, spec } => {
                let metadata =
                    json!({"generateName": format!("{template:.40}-standby-"), "labels": {STANDBY_LABEL: template}});
                let session = json!({"apiVersion": API_VERSION, "kind": "TezSession", "metadata": metadata, "spec": compact(&spec)});
                ensure(&sessions, &serde_json::from_value(session)?).await?;
            }
            StandbyAction::Delete(meta) => delete(&sessions, &meta, Some(meta.version)).await?,
        }
        Ok(())
    };
    if let Err(error) = outcome.await {
        tracing::warn!(namespace, error = format!("{error:#}"), "a request for a standby will be retried");
    }
}
