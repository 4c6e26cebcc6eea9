//! A master, worker or driver.

use std::net::IpAddr;

use tez_api::{Amount, DriverResult, Meta, Reason, Recoverable, Time, Why, logs::last_words};
use tez_compile::pods::PodRole;

#[derive(Clone, Debug)]
pub struct Pod {
    pub meta: Meta,
    pub role: PodRole,
    /// The application of the master that it is or serves.
    pub application_id: String,
    pub queue: Option<String>,
    pub size: Amount,
    /// This is set once it has a node, to the time from which its `startTimeout` counts.
    pub scheduled: Option<Time>,
    pub state: PodState,
    /// Whether its node has stopped reporting.
    pub node_silent: bool,
    /// Whether it has ended because its node was shut down or started afresh.
    pub went_with_node: bool,
    pub has_busy_label: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum PodState {
    Waiting(Why),
    Running { address: IpAddr },
    Ended { at: Time, exit: Exit },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Exit {
    /// It stopped in order. For a master, this proves that every run that it accepted has its result recorded.
    Stopped(Reason),
    /// A driver's launcher has left its report. That is `None` if the kubelet has cut it short.
    Reported(Option<DriverResult>),
    Failed {
        cause: String,
    },
}

impl Exit {
    /// Reads a process's exit code and its termination log.
    pub fn of(code: i32, log: &str) -> Self {
        if let Some(report) = log.strip_prefix("Driver: ") {
            return Self::Reported(serde_json::from_str(report).ok());
        }
        match log.trim().strip_prefix("Stopped: ") {
            Some(reason) if code == 0 => Self::Stopped(reason.to_owned().into()),
            _ if code > 128 => Self::Failed { cause: format!("it was ended by signal {}", code - 128) },
            _ => Self::Failed { cause: format!("exit code {code}: {}", last_words(log)) },
        }
    }
}

impl Pod {
    /// A pod that has a node and is about to start, with no queue.
    pub fn new(meta: Meta, role: PodRole, application_id: String) -> Self {
        Self {
            scheduled: Some(meta.created),
            meta,
            role,
            application_id,
            queue: None,
            size: Amount::default(),
            state: PodState::Waiting(Why::new(Reason::Starting, "it is starting")),
            node_silent: false,
            went_with_node: false,
            has_busy_label: false,
        }
    }

    pub fn exit(&self) -> Option<&Exit> {
        match &self.state {
            PodState::Ended { exit, .. } => Some(exit),
            _ => None,
        }
    }

    /// This is set while it runs.
    pub fn address(&self) -> Option<IpAddr> {
        match self.state {
            PodState::Running { address } => Some(address),
            _ => None,
        }
    }

    pub fn has_ended(&self) -> bool {
        self.exit().is_some()
    }

    pub fn is_waiting(&self) -> bool {
        matches!(self.state, PodState::Waiting(_))
    }

    pub fn is_live(&self) -> bool {
        self.meta.deleted.is_none() && !self.has_ended()
    }

    pub(crate) fn belongs_to(&self, owner: &Meta) -> bool {
        self.meta.owner.as_ref() == Some(&owner.uid)
    }

    /// What it counts for in its queue.
    pub(crate) fn taken(&self) -> Amount {
        if self.has_ended() { Amount::default() } else { self.size }
    }

    /// What another master would need to take up this one's DAG. Without `recovery`, it only sees to the DAG's sinks.
    pub(crate) fn recoverable(&self, has_sinks: bool) -> Option<Recoverable> {
        let PodRole::Master(launch) = &self.role else { return None };
        (has_sinks || launch.spec.recovery.is_some()).then(|| Recoverable {
            application_id: self.application_id.clone(),
            master: launch.attempt,
            losses: 0,
            waiting: false,
            cause: None,
        })
    }

    /// Puts the pod's name before a message about it.
    pub(crate) fn about(&self, why: &Why) -> Why {
        why.about(format_args!("pod {}", self.meta.name))
    }

    pub(crate) fn node_unreachable(&self) -> Why {
        let message = format!(
            "the node of pod {} does not answer, and the pod may still be running. Once the node is known to be off, \
             delete it or taint it node.kubernetes.io/out-of-service",
            self.meta.name
        );
        Why::new(Reason::NodeUnreachable, message)
    }
}
