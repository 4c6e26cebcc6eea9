//! Sessions, DAGs and pods, as the rules see them.

use std::{collections::BTreeMap, net::IpAddr, sync::Arc};

use serde::{Deserialize, Serialize};

use super::LOBBY;
use crate::{
    api::{Client, DagPhase, DagStatus, SessionStatus, Span, TezDagSpec, TezSessionSpec, Time},
    pipeline::{Around, Links, StepState},
    queues::{Amount, Policy},
};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Meta {
    pub name: String,
    pub uid: String,
    /// The resource version, which rises with every write.
    pub version: u64,
    pub generation: i64,
    pub created: Time,
    /// For a pod, the end of its grace period.
    pub deleted: Option<Time>,
    /// The UID of the DAG or session that it was made for.
    pub owner: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Session {
    pub meta: Meta,
    /// Decoded, or what is wrong with it.
    pub written: Result<Arc<TezSessionSpec>, String>,
    /// What is in force, with the administrator's defaults, queue and caps. Or why the session cannot run.
    pub spec: Result<Arc<TezSessionSpec>, Why>,
    pub max_deadline: Option<Span>,
    pub status: SessionStatus,
    /// The id of a stock client's DAG that somebody has cancelled.
    pub cancel: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Dag {
    pub meta: Meta,
    /// Decoded, or what is wrong with it.
    pub spec: Result<Arc<TezDagSpec>, String>,
    /// The spec's `work_fingerprint`.
    pub work: String,
    pub status: DagStatus,
    pub stamp: Stamp,
    pub other_finalizers: Vec<String>,
    /// The `queueTime` of a run that somebody has cancelled.
    pub cancel: Option<Time>,
    /// The `finishTime` of a run that somebody wants repeated.
    pub rerun: Option<Time>,
    /// Whether a GitOps tool would create it again.
    pub restored_by_git: bool,
    /// The size of its annotations, apart from the operator's own.
    pub annotation_bytes: usize,
    /// When the operator first saw it as it is now.
    pub arrived: Time,
    pub around: Arc<Around>,
}

/// What the operator keeps in a DAG's metadata.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stamp {
    /// The finalizer, which keeps a deleted DAG until nothing of it runs.
    pub held: bool,
    pub finished: Option<Finished>,
}

/// Survives a backup that drops the status. The name keeps it from applying to a copy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finished {
    pub name: String,
    pub revision: i64,
    pub phase: DagPhase,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outputs: Option<BTreeMap<String, String>>,
}

#[derive(Clone, Debug)]
pub struct Pod {
    pub meta: Meta,
    /// The master that it is or serves.
    pub application_id: String,
    /// Set for a master and for a driver.
    pub launch: Option<Launch>,
    pub driver: Option<DriverOf>,
    pub queue: Option<String>,
    pub size: Amount,
    pub scheduled: Option<Time>,
    pub state: PodState,
    /// Whether its node has stopped reporting.
    pub node_silent: bool,
    /// Whether it has ended because its node was shut down or started afresh.
    pub went_with_node: bool,
    /// Whether the disruption budget covers it.
    pub shielded: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DriverOf {
    pub dag: String,
    /// Names the one attempt that the pod was made for.
    pub ticket: String,
}

/// What a master was started with. Its workers and DAGs get the same, whatever has been edited since.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    pub spec: Arc<TezSessionSpec>,
    pub image: String,
    /// Above 1 if it replaces a lost master of the same application.
    pub attempt: i32,
}

#[derive(Clone, Debug, PartialEq)]
pub enum PodState {
    Waiting(Why),
    Running { address: IpAddr },
    Ended { at: Time, exit: Exit },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Exit {
    /// For a master, this proves that every run it accepted has its result recorded. For a driver, it holds the report.
    InOrder {
        reason: String,
    },
    Failed {
        cause: String,
    },
}

/// A reason in one word, and in a sentence.
#[derive(Clone, Debug, PartialEq)]
pub struct Why {
    pub reason: String,
    pub message: String,
}

impl Why {
    pub fn new(reason: impl Into<String>, message: impl Into<String>) -> Self {
        const LONGEST_MESSAGE: usize = 2000;
        let mut message: String = message.into();
        if message.len() > LONGEST_MESSAGE {
            message.truncate(message.floor_char_boundary(LONGEST_MESSAGE));
            message.push_str(" [...]");
        }
        Self { reason: reason.into(), message }
    }
}

impl Exit {
    /// From a process's exit code and its termination log.
    pub fn of(code: i32, log: &str) -> Self {
        if let Some(report) = log.strip_prefix("Driver: ") {
            return Self::InOrder { reason: report.to_owned() };
        }
        match log.trim().strip_prefix("Stopped: ") {
            Some(reason) if code == 0 => Self::InOrder { reason: reason.to_owned() },
            _ if code > 128 => Self::Failed { cause: format!("it was ended by signal {}", code - 128) },
            _ => Self::Failed { cause: format!("exit code {code}: {}", super::diagnostics::last_words(log)) },
        }
    }
}

impl Dag {
    /// As it is when it has just been created.
    pub fn new(meta: Meta, spec: Result<Arc<TezDagSpec>, String>) -> Self {
        let work = spec.as_ref().map(|spec| spec.work_fingerprint()).unwrap_or_default();
        Self {
            arrived: meta.created,
            around: Arc::default(),
            meta,
            spec,
            work,
            status: DagStatus::default(),
            stamp: Stamp::default(),
            other_finalizers: Vec::new(),
            cancel: None,
            rerun: None,
            restored_by_git: false,
            annotation_bytes: 0,
        }
    }

    /// The name of the session that it belongs to, or `LOBBY`. An attempt stays where it began.
    pub fn session_name(&self) -> String {
        match (&self.status.submission, &self.spec) {
            (Some(submission), _) if submission.driver.is_some() => LOBBY.into(),
            (None, Ok(spec)) if !spec.needs_master() => LOBBY.into(),
            (None, Ok(spec)) if spec.session_selector.is_none() => {
                spec.session_ref.as_ref().map_or_else(|| self.own_session_name(), |to| to.name.clone())
            }
            _ => self.status.session.clone().unwrap_or(LOBBY.into()),
        }
    }

    /// Whether it has finished, and nothing asks for another run.
    pub fn has_result(&self) -> bool {
        self.status.is_finished() && !self.spec.as_ref().is_ok_and(|spec| super::dag::starts_over(self, spec))
    }

    /// Whether the pipelines' index needs its links, which are slow to read if it has expressions.
    pub fn needs_links(&self) -> bool {
        !self.has_result() || self.status.may_resume()
    }

    pub fn links(&self) -> Arc<Links> {
        Arc::new(self.spec.as_deref().map(Links::of).unwrap_or_default())
    }

    pub fn as_step(&self, links: Arc<Links>) -> StepState<'_> {
        StepState { links, status: &self.status, has_result: self.has_result() }
    }

    pub fn own_session_name(&self) -> String {
        let stem: String = self.meta.name.chars().take(57).collect();
        format!("{}-{}", stem.trim_end_matches(['.', '-']), self.meta.uid.chars().take(5).collect::<String>())
    }
}

impl Session {
    /// As it is when it has just been created. It has no spec in force until a `World` has taken it.
    pub fn new(meta: Meta, written: Result<Arc<TezSessionSpec>, String>) -> Self {
        let spec = Err(Why::new("Starting", "it has not been checked yet"));
        Self { meta, written, spec, max_deadline: None, status: SessionStatus::default(), cancel: None }
    }

    pub(super) fn submit_to(&mut self, policy: &Policy) {
        let written = self.written.as_ref().map_err(|fault| Why::new("InvalidSpec", fault));
        (self.spec, self.max_deadline) = match written.and_then(|spec| policy.rule_on(spec)) {
            Ok(ruling) => (Ok(ruling.spec), ruling.max_deadline),
            Err(why) => (Err(why), None),
        };
    }

    /// Why it can take no work, until somebody changes something.
    pub(super) fn closed(&self) -> Option<Why> {
        let name = &self.meta.name;
        match &self.spec {
            Err(why) if why.reason == "InvalidSpec" => {
                Some(Why::new("SessionInvalid", format!("session {name}: {}", why.message)))
            }
            Err(why) => Some(Why::new(&why.reason, format!("session {name}: {}", why.message))),
            Ok(spec) if spec.is_suspended() => {
                Some(Why::new("SessionSuspended", format!("session {name} is suspended")))
            }
            Ok(spec) => spec
                .client
                .as_ref()
                .map(|_| Why::new("SessionInvalid", format!("session {name} is a stock client's own"))),
        }
    }

    /// Set if a stock client started it.
    pub fn client(&self) -> Option<&Client> {
        self.written.as_ref().ok()?.client.as_ref()
    }
}

impl Pod {
    /// What it counts for in its queue.
    pub(super) fn taken(&self) -> Amount {
        if matches!(self.state, PodState::Ended { .. }) { Amount::default() } else { self.size }
    }

    pub fn is_live(&self) -> bool {
        self.meta.deleted.is_none() && !matches!(self.state, PodState::Ended { .. })
    }
}
