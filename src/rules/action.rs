//! What the rules can ask their caller to do.

use std::sync::Arc;

use tez_api::{DagStatus, Reason, SessionStatus, TezSessionSpec};
use tez_proto::{DriverConfig, SubmitRequest};

use crate::objects::dag::OperatorMetadata;

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    WriteSession(Box<SessionStatus>),
    WriteDag {
        name: String,
        status: Box<DagStatus>,
    },
    WriteDagMetadata {
        name: String,
        metadata: OperatorMetadata,
    },
    /// Creates the session that the named DAG brings along.
    CreateSession {
        dag: String,
    },
    DeleteSession,
    /// For recovery or a stock client, `continues` has the application's id and the master's number within it.
    CreateMaster {
        spec: Arc<TezSessionSpec>,
        continues: Option<(String, i32)>,
    },
    CreateWorker {
        number: u32,
    },
    /// The pod cannot start until `StartDriver`, so it can be created before the intent that names it.
    CreateDriver {
        dag: String,
        spec: Arc<TezSessionSpec>,
        session: String,
        ticket: String,
    },
    /// Lets a driver's pod start. It is safe to repeat.
    StartDriver {
        pod: String,
        config: Box<DriverConfig>,
    },
    /// Ends a session that a driver has opened.
    KillSession {
        name: String,
    },
    DeletePod {
        name: String,
    },
    /// Adds or removes the label that keeps a node's drain from evicting the master.
    SetBusyLabel(bool),
    Call(Call),
}

impl Action {
    pub fn creates(&self) -> bool {
        matches!(
            self,
            Self::CreateSession { .. }
                | Self::CreateMaster { .. }
                | Self::CreateWorker { .. }
                | Self::CreateDriver { .. }
        )
    }

    /// Whether its success changes the world.
    pub fn writes(&self) -> bool {
        !matches!(self, Self::Call(_) | Self::StartDriver { .. } | Self::KillSession { .. })
    }

    /// Whether it only tells a waiting DAG why it waits. Many of those must not hold up a kill or a result.
    pub(crate) fn is_routine(&self) -> bool {
        matches!(self, Self::WriteDag { status, .. } if status.submission.is_none() && !status.is_finished())
    }
}

/// A call to the current master. Each is safe to repeat.
#[derive(Clone, Debug, PartialEq)]
pub enum Call {
    Submit(Box<SubmitRequest>),
    Kill {
        key: String,
        cause: String,
    },
    /// Makes sure that the run with this key never begins, unless it has.
    Withdraw(String),
    /// Tells the master that this run's result is in status, so that it may forget it.
    Acknowledge(String),
    StopIfIdle(Reason),
    LimitWorkers(Option<u32>),
    /// This worker broke down by itself, which counts against the tasks that it ran.
    ReportFailure {
        pod: String,
        cause: String,
    },
}
