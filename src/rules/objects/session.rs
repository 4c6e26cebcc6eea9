//! A `TezSession`.

use std::sync::Arc;

use tez_api::{Client, Labels, Meta, Reason, SessionPhase, SessionStatus, TezSessionSpec, Why};

use crate::queues::policy::{Policy, SessionFault};

#[derive(Clone, Debug)]
pub struct Session {
    pub meta: Meta,
    /// The spec as its owner wrote it, or why that does not decode.
    pub written: Result<Arc<TezSessionSpec>, String>,
    /// The spec in force, with the administrator's defaults, queue and caps.
    pub spec: Result<Arc<TezSessionSpec>, SessionFault>,
    pub status: SessionStatus,
    /// The id of a stock client's DAG that somebody has cancelled.
    pub cancel: Option<String>,
}

/// A session as the dispatcher sees it.
#[derive(Clone, Debug)]
pub struct SessionSummary {
    pub session: Session,
    pub labels: Labels,
    /// Whether a DAG runs there or waits its turn.
    pub busy: bool,
}

impl Session {
    /// A session that has just been created. It has no spec in force until a world has taken it.
    pub fn new(meta: Meta, written: Result<Arc<TezSessionSpec>, String>) -> Self {
        let spec = Err(SessionFault::Invalid("it has not been checked yet".into()));
        Self { meta, written, spec, status: SessionStatus::default(), cancel: None }
    }

    /// This is set if a stock client started the session.
    pub fn client(&self) -> Option<&Client> {
        self.written.as_ref().ok()?.client.as_ref()
    }

    pub(crate) fn is_standby(&self) -> bool {
        self.written.as_ref().is_ok_and(|spec| spec.is_standby())
    }

    pub(crate) fn apply_policy(&mut self, policy: &Policy) {
        self.spec = match &self.written {
            Ok(written) => policy.spec_in_force(written),
            Err(fault) => Err(SessionFault::Invalid(fault.clone())),
        };
    }

    /// Gets its spec in force, from its earlier version if that has the same. Returns whether it may have changed.
    pub(crate) fn succeed(&mut self, earlier: Option<&Self>, policy: &Policy) -> bool {
        if let Some(Self { meta, spec, .. }) = earlier
            && meta.uid == self.meta.uid
            && meta.generation == self.meta.generation
            && meta.deleted == self.meta.deleted
        {
            self.spec = spec.clone();
            return false;
        }
        self.apply_policy(policy);
        true
    }

    /// Why it can take no work until somebody changes something.
    pub(crate) fn why_closed(&self) -> Option<Why> {
        let (reason, what) = match &self.spec {
            Err(SessionFault::Invalid(fault)) => (Reason::SessionInvalid, format!(": {fault}")),
            Err(SessionFault::QueueRefused(cause)) => (Reason::QueueRefused, format!(": {cause}")),
            Ok(spec) if spec.is_template() => (Reason::SessionInvalid, " is only a template".into()),
            Ok(spec) if spec.is_suspended() => (Reason::SessionSuspended, " is suspended".into()),
            Ok(spec) if spec.client.is_some() => (Reason::SessionInvalid, " is a stock client's own".into()),
            Ok(_) => return None,
        };
        Some(Why::new(reason, format!("session {}{what}", self.meta.name)))
    }

    /// This is set if a driver has opened the session, for as long as it may have pods.
    pub(crate) fn opened_by(&self) -> Option<&Client> {
        let is_over = self.status.phase == Some(SessionPhase::Shutdown) && self.status.end_time.is_some();
        if self.meta.owner.is_none() || is_over { None } else { self.client() }
    }
}
