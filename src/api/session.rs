//! `TezSession`: one master and its workers.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use kube_derive::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Fragment, Quantity, Reference, SessionStatus, Settings, Span, Time};

/// A Tez master that runs DAGs one after another, and the workers that it starts on demand.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(crates(kube_core = "::kube_core"))]
#[kube(group = "tez-operator.io", version = "v1alpha1", kind = "TezSession", namespaced)]
#[kube(status = "SessionStatus", category = "tez", doc = "A Tez master and its workers.")]
#[kube(printcolumn = r#"{"name": "Phase", "type": "string", "jsonPath": ".status.phase"}"#)]
#[kube(printcolumn = r#"{"name": "Reason", "type": "string", "jsonPath": ".status.reason"}"#)]
#[kube(printcolumn = r#"{"name": "Workers", "type": "integer", "jsonPath": ".status.workers"}"#)]
#[kube(printcolumn = r#"{"name": "DAG", "type": "string", "jsonPath": ".status.currentDag"}"#)]
#[kube(printcolumn = r#"{"name": "Tasks", "type": "string", "jsonPath": ".status.clientDag.progress"}"#)]
#[kube(printcolumn = r#"{"name": "Queue", "type": "string", "jsonPath": ".status.queue"}"#)]
#[kube(printcolumn = r#"{"name": "Owner", "type": "string", "jsonPath": ".spec.client.owner"}"#)]
#[kube(printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#)]
#[kube(printcolumn = r#"{"name": "Message", "type": "string", "jsonPath": ".status.message", "priority": 1}"#)]
#[serde(rename_all = "camelCase", default)]
pub struct TezSessionSpec {
    /// How long the session stays up without a DAG, or `never`. The next DAG wakes it. Default: 5m.
    pub idle_timeout: Option<Span>,
    /// How long a scheduled pod may take to start. Default: 120s.
    pub start_timeout: Option<Span>,
    /// The deadline of every DAG here that sets none. Default: none.
    pub dag_deadline: Option<Span>,
    /// Stops the session after its current DAG, and keeps it stopped.
    pub suspend: Option<bool>,
    /// Marks a session that only stock clients copy. It never runs itself, and is Ready.
    pub template: Option<bool>,
    /// How many copies to keep started, each with a worker, for the next stock clients or drivers' sessions. Default: 0.
    #[schemars(range(max = 100))]
    pub standby: Option<u32>,
    /// The path or URI of the `hive-exec` jar that the clients ship. Standbys load its classes ahead. Default: none.
    pub standby_hive_jar: Option<String>,
    /// The TezQueue to join, if any exists. Default: the namespace's only queue, or else the one named `default`.
    pub queue: Option<String>,
    /// Keeps every DAG's logs and Tez's history below this path or Hadoop URI. Default: logs go with their pods.
    pub log_directory: Option<String>,
    /// Where relative paths start: any Hadoop file system URI, such as `file:///data` or `s3a://bucket/etl`.
    pub working_directory: Option<String>,
    /// The image of master and workers, built on the operator's own. Default: the operator's.
    pub image: Option<String>,
    /// The pods' service account. Its API token is not mounted.
    pub service_account_name: Option<String>,
    /// The user that Hadoop file systems see. Default: `tez`, or the first part of `kerberos.principal`.
    pub hadoop_user: Option<String>,
    /// Logs in for a secured HDFS. Masters, tasks and drivers get delegation tokens, and never the keytab.
    pub kerberos: Option<Kerberos>,
    /// Environment variables of the master and of every task.
    pub env: Settings,
    /// The master pod.
    pub master: Master,
    /// The worker pods.
    pub workers: Workers,
    /// How many task JVMs to start as soon as the master is up, so that the first DAG waits for none.
    #[schemars(range(max = 10_000))]
    pub prewarm: Option<u32>,
    /// A ConfigMap with any of `core-site.xml`, `hdfs-site.xml`, `mapred-site.xml` and `tez-site.xml`.
    pub site_config_map: Option<Reference>,
    /// Tez and Hadoop settings. They override the site files.
    pub config: Settings,
    /// Settings whose values are in Secrets, by setting name. They override `config`.
    pub secret_config: BTreeMap<String, SecretKey>,
    /// Jars, files and archives for every DAG here, written as in a DAG's `files`.
    pub files: Vec<String>,
    /// Volumes mounted in the master and in every worker.
    pub volumes: Vec<Volume>,
    /// Lets a new master continue the DAG of a lost one, without redoing committed work. Default: off.
    pub recovery: Option<Recovery>,
    /// Who may reach the master's port for stock clients, as the peers of a NetworkPolicy. Default: in a client's own
    /// session all pods of the namespace, and otherwise nobody.
    pub client_peers: Vec<Fragment>,
    /// Set by the operator's gateway on a session that a stock client started.
    pub client: Option<Client>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Client {
    /// The id by which the client knows the session.
    pub application_id: String,
    /// The name that the client gave it.
    pub name: String,
    /// The Kubernetes user that started it. A standby has none yet.
    pub owner: String,
    /// How long the client may be silent before it is taken for dead.
    pub timeout: Span,
    /// YARN's application tags, by which Hive and Oozie find their own applications.
    #[serde(default)]
    pub tags: Vec<String>,
    /// The session of which this one is a copy.
    pub template: Option<String>,
    /// When its client took it, if it was a standby.
    pub claim_time: Option<Time>,
    /// Ends the session at once.
    pub killed: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Kerberos {
    /// Such as `tez@EXAMPLE.COM`. DAGs and drivers act as it. For stock clients, it only renews their own tokens.
    pub principal: String,
    /// That principal's keytab.
    pub keytab: SecretKey,
    /// A ConfigMap with `krb5.conf`.
    pub config_map: Reference,
    /// Hive's services, by the names under which a driver's `credentials` can ask for their tokens.
    #[serde(default)]
    pub services: BTreeMap<String, HiveService>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HiveService {
    /// What it is. It must speak Thrift's binary transport, without TLS.
    pub kind: HiveServiceKind,
    /// Its host name.
    pub host: String,
    /// Its port.
    pub port: u16,
    /// Its own principal, such as `hive/_HOST@EXAMPLE.COM`.
    pub principal: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum HiveServiceKind {
    Metastore,
    HiveServer2,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Recovery {
    /// Where Tez keeps its log: a path or URI on HDFS or on a shared volume. An object store is refused.
    pub directory: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Master {
    /// The pod's size. Three quarters of the memory are heap. Default: 500m and 1Gi.
    pub resources: Resources,
    /// JVM options, one to an entry.
    pub java_opts: Vec<String>,
    /// A pod template, merged over the operator's. Its container is named `tez`.
    pub pod_template: Option<Fragment>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Workers {
    /// How many workers stay while the session is up. Default: 0.
    #[schemars(range(max = 1000))]
    pub min: Option<u32>,
    /// The most workers at once. Default: 2, or `min` if that is more.
    #[schemars(range(min = 1, max = 1000))]
    pub max: Option<u32>,
    /// What one pod offers its tasks. Its memory limit adds a tenth and 64Mi. Default: 500m and 2Gi.
    pub resources: Resources,
    /// How long unused task JVMs and workers are kept, or `never`. Default: 1m.
    pub idle_timeout: Option<Span>,
    /// The disk for shuffle data and tasks' files.
    pub scratch: Scratch,
    /// Sends shuffle data over TLS. Default: only with `kerberos`.
    pub encrypt_shuffle: Option<bool>,
    /// A pod template, merged over the operator's. Its container is named `tez`.
    pub pod_template: Option<Fragment>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Resources {
    /// Cores to request. There is no CPU limit.
    pub cpu: Option<Quantity>,
    /// Memory, such as `2Gi`.
    pub memory: Option<Quantity>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Scratch {
    /// Its size. Default: whatever the node has free.
    pub size: Option<Quantity>,
    /// Gives each worker a volume of this class, instead of a folder on the node's disk. Needs `size`.
    pub storage_class_name: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SecretKey {
    /// The Secret's name.
    pub name: String,
    /// The key within it.
    pub key: String,
}

/// A volume with exactly one source. Only a claim or an NFS export counts as shared between pods.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Volume {
    /// Its name in the pod.
    pub name: String,
    /// Where it is mounted.
    pub mount_path: String,
    /// The folder within the volume to mount.
    pub sub_path: Option<String>,
    /// Mounts it read-only.
    pub read_only: Option<bool>,
    /// As in a pod. With workers on several nodes, the claim must be ReadWriteMany.
    pub persistent_volume_claim: Option<Fragment>,
    /// As in a pod.
    pub nfs: Option<Fragment>,
    /// As in a pod.
    pub config_map: Option<Fragment>,
    /// As in a pod.
    pub secret: Option<Fragment>,
    /// As in a pod.
    pub empty_dir: Option<Fragment>,
    /// As in a pod.
    pub csi: Option<Fragment>,
}

impl Volume {
    pub fn sources(&self) -> Vec<(&'static str, &Fragment)> {
        let all = [
            ("persistentVolumeClaim", &self.persistent_volume_claim),
            ("nfs", &self.nfs),
            ("configMap", &self.config_map),
            ("secret", &self.secret),
            ("emptyDir", &self.empty_dir),
            ("csi", &self.csi),
        ];
        all.into_iter().filter_map(|(name, source)| Some((name, source.as_ref()?))).collect()
    }

    pub fn is_shared_and_writable(&self) -> bool {
        let shared = self.persistent_volume_claim.as_ref().or(self.nfs.as_ref());
        self.read_only != Some(true) && shared.is_some_and(|source| source.0["readOnly"] != true)
    }
}

fn length_or(span: &Option<Span>, default_seconds: i64) -> Option<SignedDuration> {
    span.as_ref().map_or(Some(SignedDuration::from_secs(default_seconds)), Span::length)
}

impl TezSessionSpec {
    pub fn is_standby(&self) -> bool {
        self.client.as_ref().is_some_and(|client| client.owner.is_empty())
    }

    /// What all copies of this session share, whichever client they serve.
    pub fn as_copy(&self) -> Self {
        Self {
            idle_timeout: None,
            hadoop_user: None,
            client: None,
            suspend: None,
            template: None,
            standby: None,
            prewarm: None,
            recovery: None,
            ..self.clone()
        }
    }

    pub fn idle_timeout(&self) -> Option<SignedDuration> {
        self.idle_span().length()
    }

    pub fn idle_span(&self) -> Span {
        self.idle_timeout.clone().unwrap_or(Span::minutes(5))
    }

    pub fn start_timeout(&self) -> Option<SignedDuration> {
        length_or(&self.start_timeout, 120)
    }

    pub fn is_suspended(&self) -> bool {
        self.suspend == Some(true)
    }

    pub fn is_template(&self) -> bool {
        self.template == Some(true)
    }

    pub fn encrypts_shuffle(&self) -> bool {
        self.workers.encrypt_shuffle.unwrap_or(self.kerberos.is_some())
    }

    pub fn user(&self) -> &str {
        let of_principal = self.kerberos.as_ref().and_then(|kerberos| kerberos.principal.split(['/', '@']).next());
        self.hadoop_user.as_deref().or(of_principal).unwrap_or("tez")
    }

    /// Whether the two differ only in fields that need no new master.
    pub fn same_master_as(&self, other: &Self) -> bool {
        let of_master = |spec: &Self| Self { start_timeout: None, suspend: None, standby: None, ..spec.clone() };
        of_master(self) == of_master(other)
    }
}

impl Master {
    pub fn memory_mb(&self) -> i32 {
        self.resources.memory.as_ref().map_or(1024, Quantity::mebibytes)
    }
}

impl Workers {
    pub fn min(&self) -> u32 {
        self.min.unwrap_or(0)
    }

    pub fn max(&self) -> u32 {
        self.max.unwrap_or(self.min().max(2))
    }

    pub fn memory_mb(&self) -> i32 {
        self.resources.memory.as_ref().map_or(2048, Quantity::mebibytes)
    }

    pub fn idle_timeout(&self) -> Option<SignedDuration> {
        length_or(&self.idle_timeout, 60)
    }
}

impl Resources {
    pub fn cores(&self) -> f64 {
        self.cpu.as_ref().map_or(0.5, Quantity::amount)
    }
}
