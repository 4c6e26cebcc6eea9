//! `TezDag`: one piece of work for a session.

use std::collections::BTreeMap;

use kube_derive::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    DagStatus, Dependency, Driver, Fail, FileOperation, Graph, LabelSelector, Needs, Nothing, Notify, Parameter,
    PipelineRun, PodNeeds, Reference, Script, Settings, Span, Sql, TezSessionSpec, WaitFor, fingerprint,
    names::LOOKOUT_CLASS,
};

/// Work to run once for each revision: one of `graph`, `plan`, `driver`, `script`, `sql`, `fs`, `notify`, `fail` and
/// `pass`. All but the last two need one of `sessionRef`, `sessionSelector` and `session`.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(crates(kube_core = "::kube_core"))]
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
    {
        "rule": "[has(self.graph), has(self.plan), has(self.driver), has(self.script), has(self.sql), has(self.fs), has(self.notify), has(self.fail), has(self.pass)].exists_one(it, it)",
        "message": "set exactly one of graph, plan, driver, script, sql, fs, notify, fail and pass",
    },
    {
        "rule": "has(self.fail) || has(self.pass) || [has(self.sessionRef), has(self.sessionSelector), has(self.session)].exists_one(it, it)",
        "message": "set exactly one of sessionRef, sessionSelector and session",
    },
]))]
#[serde(rename_all = "camelCase", default)]
pub struct TezDagSpec {
    /// The session to run on. DAGs take their turn there by `priority`, and then in order of arrival.
    pub session_ref: Option<Reference>,
    /// Runs it on whichever session with these labels is free first, an awake one if it can.
    #[schemars(default, schema_with = "super::selector::schema")]
    pub session_selector: Option<LabelSelector>,
    /// A session for this DAG alone, which ends with it. `{}` gives the defaults.
    pub session: Option<Box<TezSessionSpec>>,
    /// The vertices and edges.
    pub graph: Option<Graph>,
    /// A `DAGPlan` that Tez's Java API serialized.
    pub plan: Option<Plan>,
    /// A Java program, run in a pod of its own as Oozie's Java action runs it.
    pub driver: Option<Box<Driver>>,
    /// A shell script or another program, run as a driver is.
    pub script: Option<Box<Script>>,
    /// Statements for HiveServer2 or another database, run as a driver is.
    pub sql: Option<Box<Sql>>,
    /// Changes to file systems, made in order.
    #[schemars(length(min = 1, max = 1000))]
    pub fs: Vec<FileOperation>,
    /// A message to a webhook or by mail.
    pub notify: Option<Box<Notify>>,
    /// A step that only fails.
    pub fail: Option<Fail>,
    /// A step that only succeeds, to join the paths of a pipeline. Its parameters are its outputs. Write `{}`.
    pub pass: Option<Nothing>,
    /// The DAGs that must end first: at most 250. If they end otherwise than it says, this one is Skipped.
    #[schemars(length(max = 250))]
    pub depends_on: Vec<Dependency>,
    /// Whether all of `dependsOn` must be met, or any one. Default: All.
    pub needs: Option<Needs>,
    /// CEL over other steps, parameters, times and paths. If it is false, the DAG is Skipped.
    pub when: Option<String>,
    /// Data that must be there first. The wait begins once `dependsOn` and `when` are met, and holds no worker.
    pub wait_for: Option<WaitFor>,
    /// Values for `$(name)` in the work, its `files`, `config` and `prepare`. `$$(` stands for `$(` itself.
    pub parameters: BTreeMap<String, Parameter>,
    /// Cancels this DAG as soon as one of these has failed, at a `revision` at least as high.
    #[schemars(length(max = 250))]
    pub cancel_on: Vec<String>,
    /// Its failure is expected, and fails neither `kubectl tez run` nor a GitOps sync. Other steps still see it.
    pub allow_failure: Option<bool>,
    /// Set by a schedule or by `kubectl tez run --run-id` on its copy of a pipeline.
    pub run: Option<PipelineRun>,
    /// Jars, files and archives for the master and every task: paths or Hadoop URIs, each with an optional `#name`.
    /// Jars join the class path, and a .zip, .tar, .tar.gz or .tgz is unpacked into a folder of that name.
    pub files: Vec<String>,
    /// Tez and Hadoop settings for this DAG. They override the session's.
    pub config: Settings,
    /// Steps to take before each attempt, once the plan, its classes and its inputs have checked out. A sink that they
    /// delete stays until its new rows are published.
    pub prepare: Vec<Prepare>,
    /// How long the DAG may take from its first submit, retries included. Default: the session's `dagDeadline`.
    pub deadline: Option<Span>,
    /// How long the DAG may wait for its first submit, and later for a worker to be scheduled. Default: no limit.
    pub pending_timeout: Option<Span>,
    /// How many more attempts a failed DAG gets, after 10s, 20s and so on, up to 5m. Default: 0.
    #[schemars(range(max = 1000))]
    pub retries: Option<u32>,
    /// The wait before each of those attempts, instead of one that grows.
    pub retry_interval: Option<Span>,
    /// Doubles `retryInterval` after each attempt.
    pub retry_doubles: Option<bool>,
    /// Of the DAGs that wait for a session, one with a higher number goes first. None is interrupted. Default: 0.
    pub priority: Option<i32>,
    /// Ends the DAG, or keeps it from starting.
    pub cancel: Option<bool>,
    /// Raise it to run the DAG again, after the current run. Default: 1.
    pub revision: Option<i64>,
    /// Deletes this object so long after it has finished, once no other step needs it. Ignored if Argo CD or Flux
    /// would create it again.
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

    pub fn needs_master(&self) -> bool {
        self.graph.is_some() || self.plan.is_some()
    }

    /// A serialized plan is not looked into, and may have some.
    pub fn may_have_sinks(&self) -> bool {
        let has_sinks = |graph: &Graph| {
            graph.vertices.iter().any(|vertex| !vertex.sinks.is_empty())
                || graph.groups.iter().any(|group| !group.sinks.is_empty())
        };
        self.plan.is_some() || self.graph.as_ref().is_some_and(has_sinks)
    }

    pub fn is_lookout(&self) -> bool {
        self.driver.as_ref().is_some_and(|driver| driver.main_class == LOOKOUT_CLASS)
    }

    /// `None` unless its work runs in a driver's pod.
    pub fn pod_needs(&self) -> Option<PodNeeds> {
        if self.is_lookout() || !self.fs.is_empty() {
            Some(PodNeeds::small("128Mi", None))
        } else if let Some(driver) = &self.driver {
            let resources = driver.resources.clone().unwrap_or_default();
            Some(PodNeeds { resources, secret: driver.tokens.clone(), image: None, opens_sessions: true })
        } else if let Some(script) = &self.script {
            let resources = script.resources.clone().unwrap_or_default();
            Some(PodNeeds { resources, secret: None, image: script.image.clone(), opens_sessions: true })
        } else if let Some(sql) = &self.sql {
            Some(PodNeeds::small("384Mi", sql.password_from.clone()))
        } else {
            let webhook = self.notify.as_ref()?.webhook.as_ref();
            Some(PodNeeds::small("128Mi", webhook.and_then(|webhook| webhook.url_from.clone())))
        }
    }

    /// Whether it has CEL, which takes far longer to read than the rest of a spec.
    pub fn has_expressions(&self) -> bool {
        self.when.is_some() || self.parameters.values().any(|parameter| parameter.expression.is_some())
    }

    /// The object that a name in this spec stands for.
    pub fn object_for(&self, step: &str) -> String {
        let run = self.run.as_ref().filter(|run| run.steps.iter().any(|name| name == step));
        run.map_or_else(|| step.to_owned(), |run| run.copy_of(step))
    }

    /// Covers what the DAG does and where, but not the fields that steer a run.
    pub fn work_fingerprint(&self) -> String {
        let Self { session_ref, session, graph, plan, files, config, prepare, .. } = self;
        fingerprint(&serde_json::json!({
            "sessionRef": session_ref, "session": session, "graph": graph, "plan": plan,
            "files": files, "config": config, "prepare": prepare,
            "sessionSelector": self.session_selector, "driver": self.driver, "fail": self.fail, "run": self.run,
            "dependsOn": self.depends_on, "needs": self.needs, "when": self.when, "parameters": self.parameters,
            "script": self.script, "sql": self.sql, "fs": self.fs, "notify": self.notify, "waitFor": self.wait_for,
        }))
    }
}
