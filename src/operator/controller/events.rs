//! Kubernetes events, for the changes of status that a person would look back on.

use jiff::SignedDuration;
use k8s_openapi::api::core::v1::ObjectReference;
use kube::{
    Client, Resource,
    runtime::events::{Event, EventType, Recorder, Reporter},
};
use tez_api::{API_VERSION, DagPhase, DagStatus, Meta, Reason, ScheduleStatus, SessionPhase, SessionStatus};
use tez_k8s::requests::timely;
use tez_rules::Dag;

pub fn has_started(old: &SessionStatus, new: &SessionStatus) -> bool {
    old.phase == Some(SessionPhase::Initializing)
        && matches!(new.phase, Some(SessionPhase::Ready | SessionPhase::Running))
}

pub fn of_session(old: &SessionStatus, new: &SessionStatus) -> Option<Event> {
    if has_started(old, new) {
        return Some(event(EventType::Normal, "Started", new.application_id.as_deref()));
    }
    let reason = new.reason.as_ref()?;
    if old.reason == new.reason || *reason == Reason::Starting {
        return None;
    }
    let is_orderly =
        new.failures.is_none() && (new.end_time.is_some() || matches!(reason, Reason::Suspended | Reason::Template));
    Some(event(if is_orderly { EventType::Normal } else { EventType::Warning }, reason, new.message.as_deref()))
}

pub fn of_left_out(old: &SessionStatus, new: &SessionStatus) -> Option<Event> {
    let is_news = !new.left_out.is_empty() && new.left_out != old.left_out;
    is_news.then(|| event(EventType::Normal, Reason::SettingsLeftOut, Some(&new.left_out.join("; "))))
}

pub fn of_missed_times(old: &ScheduleStatus, new: &ScheduleStatus) -> Option<Event> {
    let missed = new.missed.filter(|_| new.missed != old.missed)?;
    let note = format!(
        "the times from {} to {} do not run, unless `kubectl tez backfill` asks for them",
        missed.from.0, missed.to.0
    );
    Some(event(EventType::Warning, Reason::TimesMissed, Some(&note)))
}

pub fn of_dag(old: &DagStatus, dag: &Dag) -> Vec<Event> {
    /// A quick success is not worth a write of its own.
    const NOTABLE: SignedDuration = SignedDuration::from_secs(2);
    let new = &dag.status;
    let finishes = new.is_finished() && old.finish_time != new.finish_time;
    let mut events = Vec::new();
    if finishes && new.phase == Some(DagPhase::Succeeded) {
        if new.start_time.is_some_and(|start| Some(start.plus(NOTABLE)) <= new.finish_time) {
            events.push(event(EventType::Normal, "Succeeded", new.duration.as_deref()));
        }
    } else if finishes && new.phase == Some(DagPhase::Skipped) {
        events.push(event(EventType::Normal, "Skipped", new.message.as_deref()));
    } else if let Some(reason) = &new.reason
        && (finishes || (old.reason != new.reason && !is_routine(reason)))
    {
        events.push(event(EventType::Warning, reason, new.message.as_deref()));
    }
    if finishes && dag.restored_by_git && dag.valid_spec().is_some_and(|spec| spec.ttl_after_finished.is_some()) {
        let note = "ttlAfterFinished is ignored, since a GitOps tool would create the DAG again and so run it again";
        events.push(event(EventType::Warning, Reason::TtlIgnored, Some(note)));
    }
    events
}

fn is_routine(reason: &Reason) -> bool {
    matches!(
        reason,
        Reason::Starting
            | Reason::Stopping
            | Reason::SessionBusy
            | Reason::WaitingForDependency
            | Reason::WaitingForDependent
            | Reason::DependencyNotFound
    )
}

fn event(type_: EventType, reason: impl ToString, note: Option<&str>) -> Event {
    const LONGEST_NOTE: usize = 1024;
    let note = note.map(|note| note[..note.floor_char_boundary(LONGEST_NOTE)].to_owned());
    Event { type_, reason: reason.to_string(), note, action: "Reconcile".into(), secondary: None }
}

/// Each actor has its own, since a recorder goes through all of its recent events for each new one.
pub struct Events {
    recorder: Recorder,
    namespace: String,
}

impl Events {
    pub fn new(client: Client, replica: &str, namespace: &str) -> Self {
        let reporter = Reporter { controller: "tez-operator.io/controller".into(), instance: Some(replica.to_owned()) };
        Self { recorder: Recorder::new(client, reporter), namespace: namespace.to_owned() }
    }

    /// Waits for nothing, since an event that is lost costs no more than itself.
    pub fn publish<K: Resource<DynamicType = ()>>(&self, about: &Meta, events: impl IntoIterator<Item = Event>) {
        for event in events {
            tracing::info!(kind = %K::kind(&()), object = about.name, reason = event.reason, note = event.note);
            let regarding = ObjectReference {
                api_version: Some(API_VERSION.into()),
                kind: Some(K::kind(&()).into()),
                namespace: Some(self.namespace.clone()),
                name: Some(about.name.clone()),
                uid: Some(about.uid.clone()),
                ..Default::default()
            };
            let recorder = self.recorder.clone();
            tokio::spawn(async move {
                if let Err(error) = timely(recorder.publish(&event, &regarding)).await {
                    tracing::debug!(%error, "an event was not recorded");
                }
            });
        }
    }
}
