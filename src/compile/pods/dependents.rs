//! The objects that a pod owns, and that therefore go with it.

use base64::{Engine, prelude::BASE64_STANDARD};
use k8s_openapi::api::{
    core::v1::{Pod, Secret},
    policy::v1::PodDisruptionBudget,
};
use kube_core::ResourceExt;
use serde_json::{Value, from_value, json};
use tez_api::{
    Meta,
    names::{APPLICATION_LABEL, BUSY_LABEL, ROLE_LABEL, SESSION_LABEL},
};
use tez_proto::identity::Files;

use super::{CREDENTIALS_VOLUME, PodRole};

pub fn secret(pod: &Pod, files: Files) -> serde_json::Result<Secret> {
    let data: Value = files.into_iter().map(|(name, content)| (name, BASE64_STANDARD.encode(content))).collect();
    from_value(json!({"metadata": metadata(pod), "immutable": true, "data": data}))
}

/// Covers a driver for as long as it runs, and a master only while it has the busy label.
pub fn disruption_budget(pod: &Pod) -> serde_json::Result<PodDisruptionBudget> {
    let mut labels =
        json!({APPLICATION_LABEL: pod.labels().get(APPLICATION_LABEL), ROLE_LABEL: pod.labels().get(ROLE_LABEL)});
    if matches!(PodRole::of(pod), Some(PodRole::Master(_))) {
        labels[BUSY_LABEL] = "true".into();
    }
    from_value(json!({"metadata": metadata(pod), "spec": {"minAvailable": 1, "selector": {"matchLabels": labels}}}))
}

pub(super) fn metadata(pod: &Pod) -> Value {
    let mut volumes = pod.spec.iter().flat_map(|spec| spec.volumes.iter().flatten());
    let name = volumes
        .find(|volume| volume.name == CREDENTIALS_VOLUME)
        .and_then(|volume| volume.secret.as_ref()?.secret_name.as_ref());
    json!({
        "name": name,
        "labels": {SESSION_LABEL: pod.labels().get(SESSION_LABEL)},
        "ownerReferences": Meta::of(&pod.metadata).owner_references("Pod"),
    })
}
