//! Kubernetes events, for the changes of status that a person would look back on.

use jiff::SignedDuration;
use k8s_openapi::{
    api::{core::v1::ObjectReference, events::v1::Event},
    apimachinery::pkg::apis::meta::v1::MicroTime,
};
use kube::{Api, Resource, api::PostParams};

use super::{timely, unit::Unit};
use crate::{
    api::{API_VERSION, DagPhase, DagStatus, SessionPhase, SessionStatus},
    rules::{Dag, Meta},
};

pub fn has_started(old: &SessionStatus, new: &SessionStatus) -> bool {
    old.phase == Some(SessionPhase::Initializing)
        && matches!(new.phase, Some(SessionPhase::Ready | SessionPhase::Running))
}

pub fn of_session(old: &SessionStatus, new: &SessionStatus) -> Vec<Event> {
    if has_started(old, new) {
        return vec![event("Normal", "Started", new.application_id.as_deref())];
    }
    let is_news = |reason: &&String| old.reason != new.reason && *reason != "Starting";
    let orderly = new.failures.is_none() && (new.end_time.is_some() || new.reason.as_deref() == Some("Suspended"));
    let kind = if orderly { "Normal" } else { "Warning" };
    new.reason.iter().filter(is_news).map(|reason| event(kind, reason, new.message.as_deref())).collect()
}

pub fn of_dag(old: &DagStatus, dag: &Dag) -> Vec<Event> {
    const ROUTINE: [&str; 6] =
        ["Starting", "WaitingForDependent", "SessionBusy", "Stopping", "WaitingForDependency", "DependencyNotFound"];
    /// A quick success is not worth a write of its own.
    const NOTABLE: SignedDuration = SignedDuration::from_secs(2);
    let new = &dag.status;
    let finishes = new.is_finished() && old.finish_time != new.finish_time;
    let mut events = Vec::new();
    match new.reason.as_deref() {
        _ if finishes && new.phase == Some(DagPhase::Succeeded) => {
            let is_notable = new.start_time.is_some_and(|start| Some(start.plus(NOTABLE)) <= new.finish_time);
            events.extend(is_notable.then(|| event("Normal", "Succeeded", new.duration.as_deref())))
        }
        _ if finishes && new.phase == Some(DagPhase::Skipped) => {
            events.push(event("Normal", "Skipped", new.message.as_deref()))
        }
        Some(reason) if finishes || (old.reason != new.reason && !ROUTINE.contains(&reason)) => {
            events.push(event("Warning", reason, new.message.as_deref()));
        }
        _ => {}
    }
    if finishes && dag.restored_by_git && dag.spec.as_ref().is_ok_and(|spec| spec.ttl_after_finished.is_some()) {
        let note = "ttlAfterFinished is ignored, since a GitOps tool would create the DAG again and so run it again";
        events.push(event("Warning", "TtlIgnored", Some(note)));
    }
    events
}

fn event(kind: &str, reason: &str, note: Option<&str>) -> Event {
    const LONGEST_NOTE: usize = 1024;
    let note = note.map(|note| note[..note.floor_char_boundary(LONGEST_NOTE)].to_owned());
    Event {
        type_: Some(kind.into()),
        reason: Some(reason.into()),
        note,
        action: Some("Reconcile".into()),
        ..Default::default()
    }
}

impl Unit {
    /// Waits for nothing: an event that is lost costs no more than itself.
    pub(super) fn publish<K: Resource<DynamicType = ()>>(&self, about: &Meta, events: Vec<Event>) {
        for mut event in events {
            tracing::info!(kind = %K::kind(&()), object = about.name, reason = event.reason, note = event.note);
            event.metadata.generate_name = Some(format!("{}-", about.uid));
            event.event_time = Some(MicroTime(jiff::Timestamp::now()));
            event.reporting_controller = Some("tez-operator.io/controller".into());
            event.reporting_instance = Some(self.context.election.identity.clone());
            event.regarding = Some(ObjectReference {
                api_version: Some(API_VERSION.into()),
                kind: Some(K::kind(&()).into()),
                namespace: Some(self.namespace.clone()),
                name: Some(about.name.clone()),
                uid: Some(about.uid.clone()),
                ..Default::default()
            });
            let api = Api::<Event>::namespaced(self.context.client.clone(), &self.namespace);
            tokio::spawn(async move {
                if let Err(error) = timely(api.create(&PostParams::default(), &event)).await {
                    tracing::debug!(%error, "an event was not recorded");
                }
            });
        }
    }
}
