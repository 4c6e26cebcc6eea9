//! Why an object is as it is. The doc comments of the variants are the table in `docs/reasons.md`.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumMessage, EnumString};

/// In status, each is stored as its name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, EnumIter, EnumMessage)]
#[serde(from = "String", into = "String")]
pub enum Reason {
    /// The master was started under another certificate authority, as happens when the operator's namespace is deleted.
    /// Restore the Secret `tez-operator-authority`, or delete the master's pod.
    AuthorityChanged,
    /// An attempt or a master has failed, and the next one waits for its pause to end.
    BackOff,
    /// `when` or a parameter's expression could not be evaluated. Not retried.
    BadExpression,
    /// `spec.cancel`, `kubectl tez cancel` or a failure in `cancelOn` has ended the DAG.
    Cancelled,
    /// A file system gave an error while the DAG's files and inputs were checked. Retried.
    CheckFailed,
    /// A class in the graph is in none of the DAG's files. Not retried.
    ClassNotFound,
    /// The master is replaced, since a DAG brings other versions of classes that it had loaded.
    ClassesChanged,
    /// The stock client that opened the session has stopped answering.
    ClientLost,
    /// The step was skipped, since its `when` is false.
    ConditionFalse,
    /// The API server or a webhook has refused a pod or another object. The message is its own.
    CreationRefused,
    /// Tez failed the DAG as a whole, as when a commit fails. Retried.
    DagFailed,
    /// The DAG did not end within its `deadline`, and was killed.
    DeadlineExceeded,
    /// The DAG was deleted, and its tasks are being ended.
    Deleted,
    /// Steps wait for each other. The message names them.
    DependencyCycle,
    /// A step that this one names does not exist yet.
    DependencyNotFound,
    /// The step was skipped, since one before it did not end as `dependsOn` asks. It resumes if that one runs again.
    DependencyNotMet,
    /// The driver's `main` threw an exception. Retried.
    DriverException,
    /// The driver exited with a code other than 0. Retried.
    DriverFailed,
    /// The driver's pod went before it had reported, so the attempt's outcome is unknown. Retried.
    DriverLost,
    /// The schedule has no further nominal time.
    Ended,
    /// The step is a `fail` step, and the message is its own. Not retried.
    FailStep,
    /// An entry of `files` cannot be read or unpacked. Not retried.
    FileNotReadable,
    /// The stock client has stopped its session.
    Finished,
    /// The session sleeps, since no DAG came within its `idleTimeout`.
    IdleTimeout,
    /// A source's path matches nothing, or something in it cannot be read. Not retried.
    InputNotFound,
    /// A serialized plan or a payload is broken. Not retried.
    InvalidPlan,
    /// A step's script or SQL cannot run as it is written, and none of it has. The message names the line. Not retried.
    InvalidScript,
    /// A setting has a wrong value, or is given at a level that Tez does not allow. Not retried.
    InvalidSetting,
    /// The spec has a fault, and the message names the field. Correcting it is enough.
    InvalidSpec,
    /// The keytab did not log in, or a file system or service gave no token. Retried.
    KerberosFailed,
    /// A stock client has killed its application, or Tez has killed the DAG.
    Killed,
    /// The schedule goes on, but its latest finished run has failed.
    LastRunFailed,
    /// A run of the schedule has taken longer than `lateAfter`.
    Late,
    /// The driver's JVM could not be started. Retried.
    LaunchFailed,
    /// The master's pod ended or went. The message says what is known of its attempt's outcome and sinks. Retried.
    MasterLost,
    /// The master's pod is there, but does not answer the operator.
    MasterUnreachable,
    /// A pod's node is silent, so the pod may still be running. Once the node is known to be off, delete it.
    NodeUnreachable,
    /// The driver was stopped before its program had started.
    NotStarted,
    /// A sink's folder is not empty, and `prepare` does not delete it. Not retried.
    OutputExists,
    /// The driver's output is not a properties file, or holds a secret. Retried.
    OutputInvalid,
    /// The driver succeeded, but its pod went before an operator had its outputs. Not retried, since its work is done.
    OutputLost,
    /// A parameter takes an output that the step before has not written. Not retried.
    OutputNotFound,
    /// Tasks wrote records to a sink, but none of them committed a file. Retried.
    OutputNotPublished,
    /// The driver's outputs are over 64 KiB. Retried.
    OutputTooLarge,
    /// The queues' guarantees together are more than the chart's `capacity`.
    Overcommitted,
    /// The DAG waited longer than its `pendingTimeout`. Retried only if it was waiting for a worker.
    PendingTimeout,
    /// The plan is too large for the limit or for the master's heap. Not retried.
    PlanTooLarge,
    /// A file system gave an error during `prepare`. Retried.
    PrepareFailed,
    /// The DAG's work succeeded, but a file system gave an error while its sinks were published. They keep their old
    /// rows, unless the message says otherwise. Retried.
    PublishFailed,
    /// Every sink has its new rows, but a file system gave an error while the old ones were removed. Retried.
    PublishIncomplete,
    /// The session's queue, or the cluster's capacity, has no room for a pod.
    QueueFull,
    /// No queue takes the session, or it is too large for its queue.
    QueueRefused,
    /// A ResourceQuota of the namespace has no room for a pod or another object.
    QuotaExceeded,
    /// Nothing is wrong. Only conditions have this reason.
    Ready,
    /// The session sleeps or is about to, since other work needs its room in the queues.
    Reclaimed,
    /// The DAG succeeded despite the fault in the message.
    Recovered,
    /// A master or worker was lost, and the attempt goes on.
    Recovering,
    /// The DAG had finished before it was restored from a backup without its status.
    Restored,
    /// The work was edited after it had started. Raise `revision` to run it.
    RevisionNotRaised,
    /// The schedule waits for its next time, or has runs under way.
    Scheduled,
    /// The DAG waits for its turn.
    SessionBusy,
    /// The session was deleted while the DAG ran.
    SessionDeleted,
    /// The DAG's session has a fault in its spec, is a template, or belongs to a stock client.
    SessionInvalid,
    /// No session has that name, or none that takes DAGs has those labels.
    SessionNotFound,
    /// The DAG waits for its session's next master. That costs it no attempt.
    SessionRestarting,
    /// The DAG's session is suspended.
    SessionSuspended,
    /// An event says this if settings or JVM options from YARN no longer apply. `status.leftOut` lists them.
    SettingsLeftOut,
    /// Somebody else wrote to a sink while the DAG ran, so this attempt published nothing. Retried.
    SinkChanged,
    /// A session's edit takes a new master, or a DAG's edit has ended its retries.
    SpecChanged,
    /// The master ended before it was ready. Retried.
    StartFailed,
    /// The master, the driver or the first worker did not start within `startTimeout`. Retried.
    StartTimeout,
    /// A pod or a session is starting.
    Starting,
    /// The stored status does not decode, so the DAG's outcome is unknown. It does not run again by itself.
    StatusUnreadable,
    /// An `fs` or `notify` step has met an error. Retried.
    StepFailed,
    /// The master has stopped for the reason in the message.
    Stopped,
    /// The session's pods were deleted, since a DAG had not ended 15s after it was told to.
    StoppedByForce,
    /// The DAG has been told to end, and waits for its tasks, driver or sessions to do so.
    Stopping,
    /// The session or schedule has `suspend: true`.
    Suspended,
    /// A task has used up its attempts. The message has the vertex and the exception. Retried.
    TaskFailed,
    /// A task needs more memory than a worker has. Not retried.
    TaskTooLarge,
    /// The session has `template: true`, and so never runs.
    Template,
    /// Tez ended the DAG in ERROR, and the session gets a new master. Retried.
    TezError,
    /// An event says this if a schedule has left out nominal times, by `catchUp` or `staleAfter`.
    TimesMissed,
    /// An idle stock client's session was ended, since its tokens were close to their maximum age.
    TokensExpired,
    /// An event says this if `ttlAfterFinished` is set on a DAG that a GitOps tool would create again.
    TtlIgnored,
    /// `prepare` or `fs` would delete an input, or a folder that is not the DAG's to delete. Not retried.
    UnsafePrepare,
    /// A sink is on a pod's own disk, overlaps another, or cannot be committed safely. Not retried.
    UnsafeSink,
    /// A vertex failed outside its tasks, as while its splits were computed. Retried.
    VertexFailed,
    /// A path of `waitFor` was still missing at its `timeout`. Not retried.
    WaitTimeout,
    /// A path of `waitFor` is missing, or one that an expression tests is being looked at.
    WaitingForData,
    /// A step before this one has not finished.
    WaitingForDependency,
    /// The step's next run waits, since a step after it is running on its last result.
    WaitingForDependent,
    /// A worker has broken down. As a DAG's end, four did so under one task. Retried.
    WorkerFailed,
    /// A class in the graph is not of the kind that its field needs. Not retried.
    WrongClass,
    // Kubernetes' own reasons for a pod end up here, and so do those that a later release has stored.
    #[strum(default)]
    Other(String),
}

impl From<String> for Reason {
    fn from(word: String) -> Self {
        word.parse().unwrap_or(Self::Other(word))
    }
}

impl From<Reason> for String {
    fn from(reason: Reason) -> Self {
        reason.to_string()
    }
}

impl Reason {
    /// Masters and drivers run users' code, so not even their one word is taken on trust.
    pub fn from_peer(word: &str) -> Option<Self> {
        let is_word = (1..=64).contains(&word.len()) && word.chars().all(|c| c.is_ascii_alphabetic());
        is_word.then(|| word.to_owned().into())
    }

    /// Whether a DAG with this reason waits for other steps or for data, and not for a session.
    pub fn awaits_other_steps(&self) -> bool {
        matches!(
            self,
            Self::WaitingForData
                | Self::WaitingForDependency
                | Self::WaitingForDependent
                | Self::DependencyNotFound
                | Self::DependencyCycle
        )
    }

    pub fn is_start_failure(&self) -> bool {
        matches!(self, Self::StartFailed | Self::StartTimeout)
    }
}

/// A reason in one word, and in a sentence.
#[derive(Clone, Debug, PartialEq)]
pub struct Why {
    pub reason: Reason,
    pub message: String,
}

impl Why {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        const LONGEST_MESSAGE: usize = 2000;
        let mut message: String = message.into();
        if message.len() > LONGEST_MESSAGE {
            message.truncate(message.floor_char_boundary(LONGEST_MESSAGE));
            message.push_str(" [...]");
        }
        Self { reason, message }
    }

    /// The same reason, with what it is about before its message.
    pub fn about(&self, subject: impl std::fmt::Display) -> Self {
        Self::new(self.reason.clone(), format!("{subject}: {}", self.message))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_reason_is_stored_as_its_name_and_an_unknown_one_is_kept() {
        for (word, reason) in [("MasterLost", Reason::MasterLost), ("FromLater", Reason::Other("FromLater".into()))] {
            assert_eq!(json!(reason), word);
            assert_eq!(from_value::<Reason>(json!(word)).unwrap(), reason);
        }
    }
}
