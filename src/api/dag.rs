//! `TezDag`: one piece of work for a session.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{DagStatus, Graph, Reference, Settings, Span, TezSessionSpec, fingerprint};

/// A DAG to run once for each revision. It has one of `graph` and `plan`, and one of `sessionRef` and `session`.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "tez-operator.io", version = "v1alpha1", kind = "TezDag", namespaced)]
#[kube(status = "DagStatus", category = "tez", doc = "A Tez DAG, run once for each revision.")]
#[kube(printcolumn = r#"{"name": "Phase", "type": "string", "jsonPath": ".status.phase"}"#)]
#[kube(printcolumn = r#"{"name": "Reason", "type": "string", "jsonPath": ".status.reason"}"#)]
#[kube(printcolumn = r#"{"name": "Tasks", "type": "string", "jsonPath": ".status.progress"}"#)]
#[kube(printcolumn = r#"{"name": "Session", "type": "string", "jsonPath": ".status.session"}"#)]
#[kube(printcolumn = r#"{"name": "Duration", "type": "string", "jsonPath": ".status.duration"}"#)]
#[kube(printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#)]
#[kube(printcolumn = r#"{"name": "Message", "type": "string", "jsonPath": ".status.message", "priority": 1}"#)]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.graph) != has(self.plan)", "message": "set exactly one of graph and plan"},
    {"rule": "has(self.sessionRef) != has(self.session)", "message": "set exactly one of sessionRef and session"},
]))]
#[serde(rename_all = "camelCase", default)]
pub struct TezDagSpec {
    /// The session to run on. DAGs take their turn there in order of arrival.
    pub session_ref: Option<Reference>,
    /// A session for this DAG alone, which ends with it. `{}` gives the defaults.
    pub session: Option<TezSessionSpec>,
    /// The vertices and edges.
    pub graph: Option<Graph>,
    /// A `DAGPlan` that Tez's Java API serialized.
    pub plan: Option<Plan>,
    /// Jars, files and archives for the master and every task: paths or Hadoop URIs, each with an optional `#name`.
    /// Jars join the class path, and a .zip, .tar, .tar.gz or .tgz is unpacked into a folder of that name.
    pub files: Vec<String>,
    /// Tez and Hadoop settings for this DAG. They override the session's.
    pub config: Settings,
    /// Steps to take before each attempt, once the plan, its classes and its inputs have checked out.
    pub prepare: Vec<Prepare>,
    /// How long the DAG may take from its first submit, retries included. Default: the session's `dagDeadline`.
    pub deadline: Option<Span>,
    /// How long the DAG may wait for its first submit, and later for a worker to be scheduled. Default: no limit.
    pub pending_timeout: Option<Span>,
    /// How many more attempts a failed DAG gets, after 10s, 20s and so on, up to 5m. Default: 0.
    #[schemars(range(max = 1000))]
    pub retries: Option<u32>,
    /// Ends the DAG, or keeps it from starting.
    pub cancel: Option<bool>,
    /// Raise it to run the DAG again, after the current run. Default: 1.
    pub revision: Option<i64>,
    /// Deletes this object so long after it has finished. Ignored if Argo CD or Flux would create it again.
    pub ttl_after_finished: Option<Span>,
}

/// Has exactly one of its fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Plan {
    /// The plan's bytes.
    pub base64: Option<String>,
    /// The path or Hadoop URI of a file that holds the plan, of at most 120 MiB.
    pub uri: Option<String>,
}

/// Has exactly one of its fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Prepare {
    /// A file or folder to delete. Never a glob, a root, an input of this DAG, or the working directory or above.
    pub delete: Option<String>,
    /// A folder to create.
    pub mkdir: Option<String>,
}

impl TezDagSpec {
    pub fn revision(&self) -> i64 {
        self.revision.unwrap_or(1)
    }

    /// Covers what the DAG does and where, but not the fields that steer a run.
    pub fn work_fingerprint(&self) -> String {
        let Self { session_ref, session, graph, plan, files, config, prepare, .. } = self;
        fingerprint(&serde_json::json!({
            "sessionRef": session_ref, "session": session, "graph": graph, "plan": plan,
            "files": files, "config": config, "prepare": prepare,
        }))
    }
}
