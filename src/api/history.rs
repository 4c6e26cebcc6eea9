//! A run in history. It is stored as this JSON, so a field is never renamed or given another meaning.

use serde::{Deserialize, Serialize};

use super::Time;

/// One attempt of a `TezDag`, a step that ended without any, or a stock client's DAG. What is not known is empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RunSummary {
    pub id: String,
    pub name: String,
    pub namespace: String,
    /// False for a stock client's DAG.
    pub is_tez_dag: bool,
    /// The end user: Hive's, or else the session's `hadoopUser`.
    pub user: String,
    pub queue: String,
    pub session: String,
    /// The session of which a stock client's was a copy.
    pub template: String,
    pub phase: String,
    pub reason: String,
    pub message: String,
    pub dag_id: String,
    pub application_id: String,
    pub query_id: String,
    /// The start of its SQL.
    pub sql: String,
    pub revision: i64,
    pub attempt: u32,
    /// The same for runs that do the same work: a step's name without its run's id, or a digest of a query's shape.
    pub work: String,
    pub schedule: String,
    /// The id of its pipeline's run.
    pub run: String,
    pub start_time: Time,
    pub finish_time: Time,
    /// How long it waited before its start, for its queue or its session.
    pub queue_millis: i64,
    /// The same for the pod of its master or driver.
    pub pod_millis: i64,
    /// What its tasks and its master or driver asked for, times how long they ran.
    pub core_seconds: f64,
    pub memory_gib_seconds: f64,
    pub tasks: i64,
    /// Tez's INPUT_RECORDS_PROCESSED.
    pub input_rows: i64,
    /// Its folder in the `logDirectory`.
    pub logs: String,
}

impl RunSummary {
    pub fn millis(&self) -> i64 {
        (self.finish_time.0.as_millisecond() - self.start_time.0.as_millisecond()).max(0)
    }

    pub fn has_failed(&self) -> bool {
        self.phase == "Failed" || self.phase == "Killed"
    }
}
