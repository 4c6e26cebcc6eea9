//! A `TezDag`.

use std::{cmp::Reverse, collections::BTreeMap, sync::Arc};

use serde::{Deserialize, Serialize};
use tez_api::{DagPhase, DagStatus, Meta, Reason, TezDagSpec, Time};
use tez_compile::pipeline::{Dependencies, Links, StepState};

use crate::objects::home::Home;

#[derive(Clone, Debug)]
pub struct Dag {
    pub meta: Meta,
    /// The spec, or why it does not decode.
    pub spec: Result<Arc<TezDagSpec>, String>,
    /// The spec's `work_fingerprint`.
    pub work: String,
    pub status: DagStatus,
    pub operator_metadata: OperatorMetadata,
    pub other_finalizers: Vec<String>,
    /// The `queueTime` of a run that somebody has cancelled.
    pub cancel: Option<Time>,
    /// The `finishTime` of a run that somebody wants repeated.
    pub rerun: Option<Time>,
    /// For a lookout, the annotation that lists who waits for it.
    pub looks: Option<String>,
    /// Whether a GitOps tool would create it again.
    pub restored_by_git: bool,
    /// The size of its annotations, apart from the operator's own.
    pub annotation_bytes: usize,
    /// When the operator first saw it as it is now.
    pub arrived: Time,
    /// What the namespace's index knows of the steps around it.
    pub dependencies: Arc<Dependencies>,
}

/// What the operator keeps in a DAG's metadata.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OperatorMetadata {
    pub has_finalizer: bool,
    pub finished: Option<Finished>,
}

/// This annotation survives a backup that drops the status. The name keeps it from applying to a copy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finished {
    pub name: String,
    pub revision: i64,
    pub phase: DagPhase,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outputs: Option<BTreeMap<String, String>>,
}

/// A DAG's place among those that wait. The least goes first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    priority: Reverse<i32>,
    since: Time,
    pub name: String,
}

impl Dag {
    /// A DAG that has just been created.
    pub fn new(meta: Meta, spec: Result<Arc<TezDagSpec>, String>) -> Self {
        Self {
            work: spec.as_ref().map(|spec| spec.work_fingerprint()).unwrap_or_default(),
            arrived: meta.created,
            dependencies: Arc::default(),
            meta,
            spec,
            status: DagStatus::default(),
            operator_metadata: OperatorMetadata::default(),
            other_finalizers: Vec::new(),
            cancel: None,
            rerun: None,
            looks: None,
            restored_by_git: false,
            annotation_bytes: 0,
        }
    }

    pub fn valid_spec(&self) -> Option<&TezDagSpec> {
        self.spec.as_deref().ok()
    }

    /// An attempt stays where it began, whatever the spec says by now.
    pub fn home(&self) -> Home {
        let session = match (&self.status.submission, &self.spec) {
            (Some(submission), _) if submission.driver.is_some() => None,
            (None, Ok(spec)) if !spec.needs_master() => None,
            (None, Ok(spec)) if spec.session_selector.is_none() => match &spec.session_ref {
                Some(session) => Some(session.name.clone()),
                None => Some(self.own_session_name()),
            },
            _ => self.status.session.clone(),
        };
        session.map_or(Home::Dispatcher, Home::Session)
    }

    pub fn own_session_name(&self) -> String {
        let stem: String = self.meta.name.chars().take(57).collect();
        format!("{}-{}", stem.trim_end_matches(['.', '-']), self.meta.uid.chars().take(5).collect::<String>())
    }

    pub fn place(&self) -> Place {
        let since = match self.status.queue_time {
            Some(time) if !self.status.is_finished() => time,
            _ => self.arrived,
        };
        let priority = self.valid_spec().and_then(|spec| spec.priority).unwrap_or(0);
        Place { priority: Reverse(priority), since, name: self.meta.name.clone() }
    }

    /// Whether it has finished, and nothing asks for another run.
    pub fn has_result(&self) -> bool {
        self.status.is_finished() && !self.starts_over()
    }

    /// Whether it is new, or something asks for another run of it.
    pub(crate) fn starts_over(&self) -> bool {
        let (Some(spec), status) = (self.valid_spec(), &self.status) else { return false };
        let is_new = Some(spec.revision()) > status.revision || status.phase.is_none();
        let is_corrected = self.waits_for_an_edit() && status.work_hash.as_ref() != Some(&self.work);
        let is_repeated = self.rerun.is_some() && self.rerun == status.finish_time;
        let resumes = status.may_resume() && self.dependencies.outdates(status);
        is_new || is_corrected || is_repeated || resumes
    }

    /// Whether it was refused before anything ran, so that an edit needs no new revision.
    pub(crate) fn waits_for_an_edit(&self) -> bool {
        let status = &self.status;
        status.phase == Some(DagPhase::Failed) && status.attempts == 0 && status.reason != Some(Reason::Restored)
    }

    /// Whether the pipelines' index needs its links, which are slow to read if it has expressions.
    pub(crate) fn needs_links(&self) -> bool {
        !self.has_result() || self.status.may_resume()
    }

    pub fn links(&self) -> Arc<Links> {
        Arc::new(self.valid_spec().map(Links::of).unwrap_or_default())
    }

    pub(crate) fn as_step(&self, links: Arc<Links>) -> StepState<'_> {
        StepState { links, status: &self.status, has_result: self.has_result() }
    }
}
