//! Calls to the API server that the controller, the gateway and the command line share.

use std::{fmt::Debug, time::Duration};

use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use k8s_openapi::api::events::v1::Event;
use kube::{
    Api, Client, Resource,
    api::{ApiResource, DynamicObject, ListParams, Patch, PatchParams, PostParams},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{from_value, json};
use tez_api::{Meta, TezSession, compact};

/// The client sets no limit of its own, and a server that has gone may never close the connection.
pub async fn timely<T>(request: impl Future<Output = kube::Result<T>>) -> kube::Result<T> {
    within(Duration::from_secs(10), request).await
}

/// For a creation, which admission webhooks may hold up. The API server gives up after 60s, and says which one did.
pub async fn admitted<T>(request: impl Future<Output = kube::Result<T>>) -> kube::Result<T> {
    within(Duration::from_secs(65), request).await
}

async fn within<T>(limit: Duration, request: impl Future<Output = kube::Result<T>>) -> kube::Result<T> {
    tokio::time::timeout(limit, request).await.map_err(|elapsed| kube::Error::Service(elapsed.into()))?
}

/// All objects with these labels. They are read a page at a time, as they are needed.
pub fn paged(api: Api<DynamicObject>, labels: &str) -> BoxStream<'static, kube::Result<DynamicObject>> {
    let first = ListParams::default().labels(labels).limit(500);
    let pages = stream::try_unfold(Some(first), move |wanted| next_page(api.clone(), wanted));
    pages.map_ok(|objects| stream::iter(objects).map(Ok)).try_flatten().boxed()
}

/// The page that is wanted, if any, and what asks for the one after it.
async fn next_page(
    api: Api<DynamicObject>,
    wanted: Option<ListParams>,
) -> kube::Result<Option<(Vec<DynamicObject>, Option<ListParams>)>> {
    let Some(wanted) = wanted else { return Ok(None) };
    let page = timely(api.list(&wanted)).await?;
    let token = page.metadata.continue_.filter(|token| !token.is_empty());
    Ok(Some((page.items, token.map(|token| wanted.continue_token(&token)))))
}

/// Whether the kubelet is pulling an image for this pod. Only its events tell that from a volume that does not mount.
pub async fn is_pulling(client: &Client, namespace: &str, pod_uid: &str) -> kube::Result<bool> {
    let of_pod = ListParams::default().fields(&format!("regarding.uid={pod_uid}"));
    let events = timely(Api::<Event>::namespaced(client.clone(), namespace).list(&of_pod)).await?;
    let count = |reason: &str| events.iter().filter(|event| event.reason.as_deref() == Some(reason)).count();
    Ok(count("Pulling") > count("Pulled") + count("Failed"))
}

/// Creates an object unless it exists.
pub async fn ensure<K: Clone + Debug + Serialize + DeserializeOwned>(api: &Api<K>, object: &K) -> kube::Result<()> {
    match admitted(api.create(&PostParams::default(), object)).await {
        Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(()),
        outcome => outcome.map(drop),
    }
}

/// For objects whose spec need not decode.
pub fn untyped<K: Resource<DynamicType = ()>>(client: &Client, namespace: &str) -> Api<DynamicObject> {
    Api::namespaced_with(client.clone(), namespace, &ApiResource::erase::<K>(&()))
}

/// Only if the object still has that version. A PUT would have to repeat its labels and annotations, or the server
/// would forget who applied them, and they could no longer be removed by applying.
pub async fn write_status(
    api: &Api<DynamicObject>,
    meta: &Meta,
    status: &impl Serialize,
) -> kube::Result<DynamicObject> {
    let steps = json!([
        {"op": "replace", "path": "/metadata/resourceVersion", "value": meta.version.to_string()},
        {"op": "add", "path": "/status", "value": compact(status)},
    ]);
    let patch = Patch::<()>::Json(from_value(steps).map_err(kube::Error::SerdeError)?);
    timely(api.patch_status(&meta.name, &PatchParams::default(), &patch)).await
}

/// YARN's `killApplication`, for the session of a stock client.
pub async fn kill_application(client: &Client, namespace: &str, session: &str) -> kube::Result<()> {
    let patch = Patch::Merge(json!({"spec": {"client": {"killed": true}}}));
    timely(untyped::<TezSession>(client, namespace).patch(session, &PatchParams::default(), &patch)).await.map(drop)
}
