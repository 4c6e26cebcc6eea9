//! What the rules see: one session, its DAGs and its pods.

use std::{collections::BTreeMap, net::IpAddr, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::{
    api::{Client, DagPhase, DagStatus, Recoverable, SessionStatus, TezDagSpec, TezSessionSpec, Time},
    proto::{Run, Snapshot},
};

#[derive(Clone, Debug, Default)]
pub struct World {
    /// The session's name, whether or not there is such a session.
    pub name: String,
    pub session: Option<Session>,
    pub dags: BTreeMap<String, Dag>,
    pub pods: BTreeMap<String, Pod>,
    /// The version of the last list of pods.
    pub pods_listed_at: u64,
    /// Whether the pods must be listed before the next decision.
    pub pods_in_doubt: bool,
    /// To the current master or, if that has gone, the last one.
    pub link: Option<Link>,
    /// Why the API server last refused to create something.
    pub refusal: Option<Refusal>,
}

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
    /// Decoded and checked, or what is wrong with it.
    pub spec: Result<Arc<TezSessionSpec>, String>,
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
    /// Whether a GitOps tool would create it again.
    pub restored_by_git: bool,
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
}

#[derive(Clone, Debug)]
pub struct Pod {
    pub meta: Meta,
    /// The master that it is or serves.
    pub application_id: String,
    /// Set for a master.
    pub launch: Option<Launch>,
    pub scheduled: Option<Time>,
    pub state: PodState,
    /// Whether its node has stopped reporting.
    pub node_silent: bool,
    /// Whether the disruption budget covers it.
    pub shielded: bool,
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
    /// For a master, this proves that every run it accepted has its result recorded.
    InOrder {
        reason: String,
    },
    Failed {
        cause: String,
    },
}

#[derive(Clone, Debug)]
pub struct Link {
    pub master_uid: String,
    /// The last one received, even if the link has since broken.
    pub snapshot: Option<Snapshot>,
    /// Since when it has been down, and why.
    pub down: Option<(Time, String)>,
}

#[derive(Clone, Debug)]
pub struct Refusal {
    pub why: Why,
    pub retry: Time,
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
            meta,
            spec,
            work,
            status: DagStatus::default(),
            stamp: Stamp::default(),
            other_finalizers: Vec::new(),
            restored_by_git: false,
        }
    }

    /// The name of the session that it belongs to. An attempt stays where it began.
    pub fn session_name(&self) -> String {
        match (&self.status.submission, &self.spec) {
            (None, Ok(spec)) => spec.session_ref.as_ref().map_or_else(|| self.own_session_name(), |to| to.name.clone()),
            _ => self.status.session.clone().unwrap_or_default(),
        }
    }

    fn own_session_name(&self) -> String {
        let stem: String = self.meta.name.chars().take(57).collect();
        format!("{}-{}", stem.trim_end_matches(['.', '-']), self.meta.uid.chars().take(5).collect::<String>())
    }
}

impl Session {
    /// Set if a stock client started it.
    pub fn client(&self) -> Option<&Client> {
        self.spec.as_ref().ok()?.client.as_ref()
    }
}

impl Pod {
    pub fn is_live(&self) -> bool {
        self.meta.deleted.is_none() && !matches!(self.state, PodState::Ended { .. })
    }
}

impl World {
    pub fn master(&self) -> Option<&Pod> {
        self.pods.values().find(|pod| pod.launch.is_some())
    }

    pub fn workers(&self) -> impl Iterator<Item = &Pod> {
        self.pods.values().filter(|pod| pod.launch.is_none())
    }

    pub(super) fn own_dags(&self) -> impl Iterator<Item = &Dag> {
        self.dags.values().filter(|dag| dag.session_name() == self.name)
    }

    /// The session, unless it is being deleted.
    pub(super) fn live_session(&self) -> Option<&Session> {
        self.session.as_ref().filter(|session| session.meta.deleted.is_none())
    }

    pub(super) fn link_to(&self, master_uid: &str) -> Option<&Link> {
        self.link.as_ref().filter(|link| link.master_uid == master_uid)
    }

    /// What the current master says, while it can be reached.
    pub(super) fn snapshot(&self) -> Option<&Snapshot> {
        self.link_to(&self.master()?.meta.uid).filter(|link| link.down.is_none())?.snapshot.as_ref()
    }

    pub(super) fn run(&self, master_uid: &str, key: &str) -> Option<&Run> {
        self.link_to(master_uid)?.snapshot.as_ref()?.runs.iter().find(|run| run.key == key)
    }

    /// The attempt that waits for a new master to continue it.
    pub(super) fn orphan(&self) -> Option<&Recoverable> {
        self.claimant()?.status.submission.as_ref()?.recovery.as_ref().filter(|recovery| recovery.waiting)
    }

    /// The DAG with an attempt under way.
    pub(super) fn claimant(&self) -> Option<&Dag> {
        self.own_dags().find(|dag| dag.status.submission.is_some())
    }
}
