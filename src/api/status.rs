//! The resources' status, which is all that the operator remembers.

use std::{collections::BTreeMap, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Condition, ConditionType, Look, PathFacts, Reason, Span, Time, Why};

/// By group and name.
pub type Counters = BTreeMap<String, BTreeMap<String, i64>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum SessionPhase {
    Initializing,
    Ready,
    Running,
    Shutdown,
}

/// What the operator last saw of the session.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct SessionStatus {
    /// The master's own status. SHUTDOWN means that no pod is left.
    pub phase: Option<SessionPhase>,
    /// Why it stopped or what it waits for, in one word.
    #[schemars(with = "Option<String>")]
    pub reason: Option<Reason>,
    /// The same in a sentence.
    pub message: Option<String>,
    /// The Tez application id of the current or last master. A standby keeps the one that it was started with.
    pub application_id: Option<String>,
    /// The queue that it has joined.
    pub queue: Option<String>,
    /// The idle timeout in force, after the queue's cap.
    pub idle_timeout: Option<Span>,
    /// The deadline in force for a DAG that sets none, after the queue's cap.
    pub dag_deadline: Option<Span>,
    /// The number of workers attached to the master.
    pub workers: u32,
    /// The DAG that is running.
    pub current_dag: Option<String>,
    /// More about that DAG, if it is a stock client's.
    pub client_dag: Option<ClientDag>,
    /// How stock clients' DAGs on this master have ended.
    pub client_dags: Option<Tally>,
    /// The last five DAGs to finish here, newest first.
    pub recent_dags: Vec<RecentDag>,
    /// Since when the master has had no DAG.
    pub idle_since: Option<Time>,
    /// How many masters in a row have failed. Each makes the next wait longer.
    pub failures: Option<u32>,
    /// A digest that names the one attempt of a DAG that fails because the last master did not start.
    pub failed_attempt: Option<String>,
    /// The settings and JVM options from YARN that its current or last master has left out, each with the reason.
    pub left_out: Vec<String>,
    /// When the master of `applicationId` ended, or was given up.
    pub end_time: Option<Time>,
    /// The generation of the spec that this status is about.
    pub observed_generation: i64,
    /// `Ready` (it takes DAGs, asleep too), `Reconciling` and `Stalled`.
    #[schemars(schema_with = "super::conditions::schema")]
    pub conditions: Vec<Condition>,
}

impl SessionStatus {
    pub fn explain(&mut self, why: Option<Why>) {
        self.reason = why.as_ref().map(|why| why.reason.clone());
        self.message = why.map(|why| why.message);
    }

    pub fn why(&self) -> Option<Why> {
        Some(Why::new(self.reason.clone()?, self.message.clone().unwrap_or_default()))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RecentDag {
    /// The DAG's name.
    pub name: String,
    /// How it ended.
    pub phase: DagPhase,
    /// When it ended.
    pub finish_time: Time,
    /// A stock client's own id for it.
    pub query: Option<String>,
    /// Why a stock client's DAG did not succeed.
    pub message: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ClientDag {
    /// The name that its client gave it.
    pub name: String,
    /// The client's own id for it, such as Hive's query id.
    pub query: Option<String>,
    /// Tez's id for it.
    pub dag_id: Option<String>,
    /// Finished tasks out of all.
    pub progress: Option<String>,
    /// Each vertex's tasks.
    pub vertices: Vec<VertexStatus>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tally {
    /// How many succeeded.
    pub succeeded: u32,
    /// How many failed.
    pub failed: u32,
    /// How many were killed.
    pub killed: u32,
    /// The master's number for the last one that is counted here.
    pub last: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DagPhase {
    Pending,
    Queued,
    Running,
    Succeeded,
    Failed,
    Killed,
    Skipped,
}

impl DagPhase {
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Succeeded | Self::Skipped) || self.is_failure()
    }

    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Killed)
    }
}

/// What the operator last saw of the DAG.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct DagStatus {
    /// Pending while it waits for other DAGs or its session cannot take any, and Queued while it waits its turn.
    pub phase: Option<DagPhase>,
    /// Why it ended so or what it waits for, in one word.
    #[schemars(with = "Option<String>")]
    pub reason: Option<Reason>,
    /// The same in a sentence. For a failed task, its vertex and exception.
    pub message: Option<String>,
    /// The session that it runs on.
    pub session: Option<String>,
    /// Tez's id for the latest attempt.
    pub dag_id: Option<String>,
    /// The revision that this status is about.
    pub revision: Option<i64>,
    /// How many attempts have been made. One that a check refused does not count.
    pub attempts: u32,
    /// Finished tasks out of all, such as `3/8`.
    pub progress: Option<String>,
    /// Each vertex's tasks. Of more than 250 vertices, those that have succeeded are left out first.
    pub vertices: Vec<VertexStatus>,
    /// Tez's counters at the end, by group and name.
    pub counters: Option<Arc<Counters>>,
    /// What a driver with `captureOutput` wrote.
    pub outputs: Option<BTreeMap<String, String>>,
    /// The results on which it was started or skipped: the `finishTime` of each earlier step, by name.
    pub dependencies: Option<BTreeMap<String, Time>>,
    /// The values that its parameters got from those results. They change only if one of those steps runs again.
    pub parameters: Option<BTreeMap<String, String>>,
    /// What it waits to hear about paths.
    pub look: Option<Box<Look>>,
    /// What its expressions have learnt about paths.
    pub paths: Option<BTreeMap<String, PathFacts>>,
    /// When all paths of `waitFor` were there.
    pub data_time: Option<Time>,
    /// The end of a driver's output, or of the failed task's.
    pub log_tail: Option<String>,
    /// The folder with all logs of the latest attempt, if the session has a `logDirectory`.
    pub logs: Option<String>,
    /// The deadline in force, after the queue's cap.
    pub deadline: Option<Span>,
    /// When this revision began to wait.
    pub queue_time: Option<Time>,
    /// When it was first submitted.
    pub start_time: Option<Time>,
    /// When it ended.
    pub finish_time: Option<Time>,
    /// The time between those two.
    pub duration: Option<String>,
    /// The earliest time for the next attempt.
    pub retry_time: Option<Time>,
    /// The attempt under way. It is written before the master is called, so that it is never made twice.
    pub submission: Option<Submission>,
    /// A digest of the work that was submitted, to notice edits.
    pub work_hash: Option<String>,
    /// The generation of the spec that this status is about.
    pub observed_generation: i64,
    /// `Complete`, `Failed`, `Finished`, `SpecNotApplied`, `Reconciling` and `Stalled`.
    #[schemars(schema_with = "super::conditions::schema")]
    pub conditions: Vec<Condition>,
}

impl DagStatus {
    pub fn has(&self, condition: ConditionType) -> bool {
        condition.holds_in(&self.conditions).is_some()
    }

    pub fn explain(&mut self, why: Option<Why>) {
        self.reason = why.as_ref().map(|why| why.reason.clone());
        self.message = why.map(|why| why.message);
    }

    /// Whether it was skipped on other steps' results, and so starts over when one of those does.
    pub fn may_resume(&self) -> bool {
        self.phase == Some(DagPhase::Skipped) && self.dependencies.is_some()
    }

    pub fn is_finished(&self) -> bool {
        self.phase.is_some_and(DagPhase::is_finished)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Submission {
    /// The key by which the master knows this attempt.
    pub key: String,
    /// The UID of the only master or driver pod that may run it.
    pub master_uid: String,
    /// The name of that pod, if it is a driver's.
    pub driver: Option<String>,
    /// When the DAG's time is up.
    pub deadline: Option<Time>,
    /// Set once the attempt is being ended.
    pub stop: Option<Stop>,
    /// Set if another master could continue it, or put its sinks in order.
    pub recovery: Option<Recoverable>,
    /// True until it is certain that no step before it has started over meanwhile. Nothing of it runs until then.
    pub unconfirmed: Option<bool>,
    /// What its driver has reported. It becomes the DAG's result once the driver's sessions have ended too.
    pub result: Option<DriverResult>,
}

impl Submission {
    /// Whether an earlier master may have run some of it.
    pub fn has_lost_a_master(&self) -> bool {
        self.recovery.as_ref().is_some_and(|recovery| recovery.losses > 0)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DriverResult {
    /// Why it failed, in one word. Absent for success.
    #[schemars(with = "Option<String>")]
    pub reason: Option<Reason>,
    /// The same in a sentence.
    pub message: String,
    /// Whether a check failed before anything was touched.
    pub refused: bool,
    /// What it wrote with `captureOutput`.
    pub outputs: Option<BTreeMap<String, String>>,
    /// The end of its output.
    pub log: String,
    /// The folder with its whole log.
    pub logs: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Recoverable {
    /// The application that it belongs to.
    pub application_id: String,
    /// The number of its master within that application.
    pub master: i32,
    /// How many masters it has lost.
    pub losses: u32,
    /// Whether it waits for that master, since the one in `masterUid` is gone.
    pub waiting: bool,
    /// How the last master was lost.
    pub cause: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Stop {
    /// The phase that the DAG gets once nothing of it runs.
    pub phase: DagPhase,
    /// Why, in one word.
    #[schemars(with = "String")]
    pub reason: Reason,
    /// The same in a sentence.
    pub message: String,
    /// When the grace period began.
    pub since: Time,
}

impl Stop {
    pub fn new(phase: DagPhase, why: Why, since: Time) -> Self {
        Self { phase, reason: why.reason, message: why.message, since }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct VertexStatus {
    /// The vertex's name.
    pub name: String,
    /// Tez's state for it, such as RUNNING.
    pub state: String,
    /// Its number of tasks, once that is decided.
    pub total: Option<i32>,
    /// Tasks that have succeeded.
    pub succeeded: i32,
    /// Tasks that are running.
    pub running: i32,
    /// Tasks that have used up their attempts.
    pub failed: i32,
    /// The vertices that have an edge to it, by their places in this list, from 0.
    #[serde(default)]
    pub inputs: Vec<u32>,
}
