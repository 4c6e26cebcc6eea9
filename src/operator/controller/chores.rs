//! What the router needs done for settled DAGs, which have no actor to do it.

use std::{sync::Arc, time::Duration};

use kube::api::DynamicObject;
use tez_api::{Meta, TezDag, Time};
use tez_k8s::{
    decode,
    requests::{timely, untyped},
};
use tez_rules::Dag;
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
