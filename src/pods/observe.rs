//! A Kubernetes pod as the rules see it.

use k8s_openapi::{
    api::core::v1::{ContainerStateTerminated, ContainerStateWaiting, Pod, PodCondition, PodStatus},
    apimachinery::pkg::apis::meta::v1::{self, ObjectMeta},
};
use kube::ResourceExt;

use super::{APPLICATION_LABEL, BUSY_LABEL, CONTAINER, DRIVER_ANNOTATION, LAUNCH_ANNOTATION, QUEUE_LABEL, ROLE_LABEL};
use crate::{
    api::Time,
    rules::{self, Exit, Meta, PodState, Why},
};

pub fn meta(metadata: &ObjectMeta, owner_kind: &str) -> Meta {
    let mut owners = metadata.owner_references.iter().flatten();
    Meta {
        name: metadata.name.clone().unwrap_or_default(),
        uid: metadata.uid.clone().unwrap_or_default(),
        version: metadata.resource_version.as_ref().and_then(|version| version.parse().ok()).unwrap_or_default(),
        generation: metadata.generation.unwrap_or_default(),
        created: time(&metadata.creation_timestamp).unwrap_or_default(),
        deleted: time(&metadata.deletion_timestamp),
        owner: owners
            .find(|owner| owner.kind == owner_kind && owner.controller == Some(true))
            .map(|owner| owner.uid.clone()),
    }
}

/// `None` for a pod that the operator did not make.
pub fn observe(pod: &Pod) -> Option<rules::Pod> {
    let launch = || serde_json::from_str(pod.annotations().get(LAUNCH_ANNOTATION)?).ok();
    let (launch, driver) = match pod.labels().get(ROLE_LABEL)?.as_str() {
        "master" => (Some(launch()?), None),
        "driver" => (Some(launch()?), Some(serde_json::from_str(pod.annotations().get(DRIVER_ANNOTATION)?).ok()?)),
        "worker" => (None, None),
        _ => return None,
    };
    let meta = meta(&pod.metadata, if driver.is_some() { "TezDag" } else { "TezSession" });
    let unreported = PodStatus::default();
    let status = pod.status.as_ref().unwrap_or(&unreported);
    let holds = |kind| condition(status, kind).map(|condition| condition.status == "True");
    let has_node = pod.spec.as_ref().is_some_and(|spec| spec.node_name.is_some());
    Some(rules::Pod {
        application_id: pod.labels().get(APPLICATION_LABEL)?.clone(),
        launch,
        driver,
        queue: pod.labels().get(QUEUE_LABEL).cloned(),
        size: super::size::size(pod),
        scheduled: has_node.then(|| changed(status, "PodScheduled").unwrap_or(meta.created)),
        state: state(status, meta.created),
        // For a silent node, the control plane turns only the first of these off.
        node_silent: holds("Ready") == Some(false) && holds("ContainersReady") == Some(true),
        went_with_node: went_with_node(status),
        shielded: pod.labels().contains_key(BUSY_LABEL),
        meta,
    })
}

fn state(status: &PodStatus, created: Time) -> PodState {
    let container = status.container_statuses.iter().flatten().find(|container| container.name == CONTAINER);
    let state = container.and_then(|container| container.state.clone()).unwrap_or_default();
    if state.terminated.is_some() || status.phase.as_deref() == Some("Failed") {
        let at = state.terminated.as_ref().and_then(|end| time(&end.finished_at)).unwrap_or(created);
        return PodState::Ended { at, exit: exit(status, state.terminated) };
    }
    if let (Some(_), Some(address)) = (state.running, status.pod_ip.as_ref().and_then(|address| address.parse().ok())) {
        return PodState::Running { address };
    }
    let unscheduled = condition(status, "PodScheduled").filter(|condition| condition.status == "False");
    let (reason, message) = match (unscheduled, state.waiting) {
        (Some(condition), _) => {
            (condition.reason.clone(), condition.message.clone().or(Some("it is not scheduled".into())))
        }
        (None, Some(waiting)) => (waiting.reason, waiting.message),
        (None, None) => (None, None),
    };
    PodState::Waiting(match (reason, message) {
        (Some(reason), Some(message)) => Why::new(reason, message),
        _ => current_init_container(status).unwrap_or(Why::new(
            "Starting",
            "its container is being created; if that lasts, its events name the missing volume or Secret",
        )),
    })
}

/// They come from a pod template or a webhook, and run in turn. The last one that has anything to tell is the current.
fn current_init_container(status: &PodStatus) -> Option<Why> {
    status.init_container_statuses.iter().flatten().rev().filter(|it| !it.ready).find_map(|container| {
        let (name, state) = (&container.name, container.state.as_ref()?);
        let (reason, what) = match (&state.waiting, &state.terminated) {
            (Some(ContainerStateWaiting { reason: Some(reason), message: Some(message) }), _) => {
                (reason.as_str(), format!("cannot start: {message}"))
            }
            (_, Some(end)) if end.exit_code != 0 => {
                let said = end.message.as_ref().map(|message| format!(": {}", message.trim())).unwrap_or_default();
                ("Starting", format!("ended with exit code {}{said}", end.exit_code))
            }
            _ => ("Starting", state.running.as_ref().map(|_| "is running".to_owned())?),
        };
        Some(Why::new(reason, format!("its init container {name} {what}")))
    })
}

fn exit(status: &PodStatus, end: Option<ContainerStateTerminated>) -> Exit {
    match (end, &status.message) {
        (Some(end), _) if end.reason.as_deref() == Some("OOMKilled") && end.exit_code == 137 => {
            Exit::Failed { cause: "it was killed for exceeding its memory limit".into() }
        }
        // A driver's report holds, whatever has become of its pod since.
        (Some(ContainerStateTerminated { message: Some(log), exit_code, .. }), _) if log.starts_with("Driver: ") => {
            Exit::of(exit_code, &log)
        }
        (Some(end), None) => Exit::of(end.exit_code, &end.message.unwrap_or_default()),
        (_, message) => {
            let cause = message.clone().or_else(|| Some(current_init_container(status)?.message));
            Exit::Failed { cause: cause.unwrap_or("the pod failed".into()) }
        }
    }
}

/// These are the kubelet's words for a node that shuts down, and the runtime's for a container that a reboot has taken.
fn went_with_node(status: &PodStatus) -> bool {
    let mut ends = status.container_statuses.iter().flatten().filter_map(|it| it.state.as_ref()?.terminated.as_ref());
    matches!(status.reason.as_deref(), Some("Terminated" | "NodeShutdown" | "Preempting"))
        || ends.any(|end| matches!(end.reason.as_deref(), Some("ContainerStatusUnknown" | "Unknown")))
}

fn condition<'a>(status: &'a PodStatus, kind: &str) -> Option<&'a PodCondition> {
    status.conditions.iter().flatten().find(|condition| condition.type_ == kind)
}

fn changed(status: &PodStatus, kind: &str) -> Option<Time> {
    time(&condition(status, kind)?.last_transition_time)
}

fn time(time: &Option<v1::Time>) -> Option<Time> {
    time.as_ref().map(|time| Time(time.0))
}
