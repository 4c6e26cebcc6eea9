//! `TezQueue`: a share of the cluster.

use kube_derive::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Condition, LabelSelector, Quantity, Span};

/// A share of the cluster for the sessions of some namespaces. Once any queue exists, every session must join one.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(crates(kube_core = "::kube_core"))]
#[kube(group = "tez-operator.io", version = "v1alpha1", kind = "TezQueue")]
#[kube(status = "QueueStatus", doc = "A share of the cluster for Tez sessions.")]
#[kube(printcolumn = r#"{"name": "CPU", "type": "string", "jsonPath": ".status.used.cpu"}"#)]
#[kube(printcolumn = r#"{"name": "Memory", "type": "string", "jsonPath": ".status.used.memory"}"#)]
#[kube(printcolumn = r#"{"name": "Borrowed", "type": "string", "jsonPath": ".status.borrowed.memory"}"#)]
#[kube(printcolumn = r#"{"name": "Pods", "type": "integer", "jsonPath": ".status.pods"}"#)]
#[kube(printcolumn = r#"{"name": "Waiting", "type": "integer", "jsonPath": ".status.waiting"}"#)]
#[kube(printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#)]
#[serde(rename_all = "camelCase")]
pub struct TezQueueSpec {
    /// The namespaces that may join. `{}` selects all.
    #[schemars(schema_with = "super::selector::schema")]
    pub namespace_selector: LabelSelector,
    /// What the queue is sure of. Default: nothing.
    pub guaranteed: Option<Capacity>,
    /// What its pods never exceed together. Default: the chart's capacity.
    pub limit: Option<Capacity>,
    /// The longest `idleTimeout` that a session gets, whatever it asks for. Default: no cap.
    pub max_idle_timeout: Option<Span>,
    /// The longest deadline that a DAG gets, also one that asks for none. Default: no cap.
    pub max_deadline: Option<Span>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Capacity {
    /// Cores, counted by pods' requests.
    pub cpu: Quantity,
    /// Memory, counted by pods' limits.
    pub memory: Quantity,
}

/// What the operator last saw of the queue.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct QueueStatus {
    /// What its pods take.
    pub used: Usage,
    /// The part of that above `guaranteed`.
    pub borrowed: Usage,
    /// What waiting work needs and has not been given.
    pub backlog: Usage,
    /// Its masters, workers and drivers.
    pub pods: u32,
    /// How many sessions and drivers wait for a pod.
    pub waiting: u32,
    /// The generation of the spec that this status is about.
    pub observed_generation: i64,
    /// `Ready`, `Reconciling` and `Stalled`.
    #[schemars(schema_with = "super::conditions::schema")]
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Usage {
    /// Cores, such as `1500m`.
    pub cpu: String,
    /// Memory, such as `3340Mi`.
    pub memory: String,
}
