//! The names, labels, ports and folders on which the operator, its pods and the command line agree.
//!
//! Running pods and stored objects outlive an upgrade, so none of these may change.

use std::net::IpAddr;

use sha2::{Digest, Sha256};

use super::Time;

pub const SESSION_LABEL: &str = "tez-operator.io/session";
pub const ROLE_LABEL: &str = "tez-operator.io/role";
pub const APPLICATION_LABEL: &str = "tez-operator.io/application";
/// A master has this while it runs a DAG, and its disruption budget covers it only then.
pub const BUSY_LABEL: &str = "tez-operator.io/busy";
pub const QUEUE_LABEL: &str = "tez-operator.io/queue";
/// On a standby, until it is claimed. It names the session of which that is a copy.
pub const STANDBY_LABEL: &str = "tez-operator.io/standby";
pub const RUN_LABEL: &str = "tez-operator.io/run";
pub const SCHEDULE_LABEL: &str = "tez-operator.io/schedule";

/// Names the run to end: on a session by a stock client's DAG id, and on a DAG by its `queueTime`.
pub const CANCEL_ANNOTATION: &str = "tez-operator.io/cancel";
/// Names the run of a DAG to repeat, by its `finishTime`. So it holds once, and not for a restored copy.
pub const RERUN_ANNOTATION: &str = "tez-operator.io/rerun";
/// Repeats a DAG's result, for backups that drop the status.
pub const FINISHED_ANNOTATION: &str = "tez-operator.io/finished";
/// Repeats a schedule's progress, for backups that drop the status.
pub const PROGRESS_ANNOTATION: &str = "tez-operator.io/progress";
/// Asks a schedule to run a range of times.
pub const BACKFILL_ANNOTATION: &str = "tez-operator.io/backfill";
/// Tells a lookout which DAGs wait for it: the key of each one's look, by its name.
pub const LOOKS_ANNOTATION: &str = "tez-operator.io/looks";
/// The main class of a driver that looks at paths for other DAGs.
pub const LOOKOUT_CLASS: &str = "io.tezoperator.steps.Lookout";
/// Keeps a deleted DAG until nothing of it runs.
pub const FINALIZER: &str = "tez-operator.io/running";

/// The audience of the tokens that the gateway takes. The API server takes none of them.
pub const AUDIENCE: &str = "tez-operator";
/// The ConfigMap in the operator's namespace from which clients learn whom to trust.
pub const TRUST_CONFIG_MAP: &str = "tez-operator-trust";
/// The name of history's Service, claim, Secret and StatefulSet, in the operator's namespace.
pub const HISTORY: &str = "tez-history";
/// The name in the certificate with which the operator calls masters.
pub const OPERATOR: &str = "operator";

/// The master's gRPC port, for the operator and the workers.
pub const MASTER_PORT: u16 = 7070;
/// Tez's own port for stock clients.
pub const CLIENT_PORT: u16 = 7071;
/// Tez's own port for tasks.
pub const TASK_PORT: u16 = 7072;

/// The name of our container in every pod.
pub const CONTAINER: &str = "tez";
pub const CREDENTIALS_FOLDER: &str = "/etc/tez-operator/credentials";
pub const SCRATCH_FOLDER: &str = "/scratch";

/// Pods' names repeat from one master to the next, so the API server itself rules out a second master or a surplus
/// worker.
pub fn master_name(session: &str) -> String {
    format!("{session}-master")
}

pub fn worker_name(session: &str, number: u32) -> String {
    format!("{session}-worker-{number}")
}

pub fn driver_name(stem: &str) -> String {
    format!("{stem}-driver")
}

/// The owner of the sessions that the driver in this pod opens. No Kubernetes user with a token has such a name.
pub fn driver_identity(pod_uid: &str) -> String {
    format!("system:tez-driver:{pod_uid}")
}

/// The Secret that holds what a stock client would have given YARN.
pub fn client_secret(session: &str) -> String {
    format!("{session}-client")
}

/// The host name of the chart's Service.
pub fn gateway_name(operator_namespace: &str) -> String {
    format!("tez-operator.{operator_namespace}.svc")
}

pub fn history_name(operator_namespace: &str) -> String {
    format!("{HISTORY}.{operator_namespace}.svc")
}

/// An address as Hadoop and Tez must be given it, since they join it to a port with a colon.
pub fn hadoop_host(address: IpAddr) -> String {
    match address {
        IpAddr::V4(address) => address.to_string(),
        IpAddr::V6(address) => format!("[{address}]"),
    }
}

/// One master and its workers, which YARN would call an application.
#[derive(Clone, Debug, Default)]
pub struct Application {
    pub namespace: String,
    pub session: String,
    pub id: String,
}

impl Application {
    pub fn new_id() -> String {
        format!("application_{}_{}", Time::now().0.as_millisecond(), rand::random_range(100_000..1_000_000))
    }

    /// The name in its master's certificate.
    pub fn master_name(&self) -> String {
        self.name("master")
    }

    /// The name in its workers' certificates.
    pub fn worker_name(&self) -> String {
        self.name("worker")
    }

    /// With the namespace in it, a pod that copies another tenant's id gets nothing of that tenant's.
    fn name(&self, role: &str) -> String {
        format!("{role}-{}", hex::encode(&Sha256::digest(format!("{}/{}", self.namespace, self.id))[..20]))
    }
}
