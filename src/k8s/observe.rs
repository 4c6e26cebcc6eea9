//! A Kubernetes pod as the rules see it.

use k8s_openapi::{
    api::core::v1::{ContainerStateTerminated, ContainerStateWaiting, Pod, PodCondition, PodStatus},
    apimachinery::pkg::apis::meta::v1,
};
use kube::ResourceExt;
use tez_api::{
    Meta, Reason, Time, Why,
    names::{APPLICATION_LABEL, BUSY_LABEL, CONTAINER, QUEUE_LABEL},
};
use tez_compile::pods::{self, PodRole};
use tez_rules::{Exit, PodState};

/// Returns `None` for a pod that the operator did not make.
pub fn observe(pod: &Pod) -> Option<tez_rules::Pod> {
    let role = PodRole::of(pod)?;
    let meta = Meta::with_owner(&pod.metadata, if role.driver_of().is_some() { "TezDag" } else { "TezSession" });
    let unreported = PodStatus::default();
    let status = pod.status.as_ref().unwrap_or(&unreported);
    let holds = |kind| condition(status, kind).map(|condition| condition.status == "True");
    let has_node = pod.spec.as_ref().is_some_and(|spec| spec.node_name.is_some());
    Some(tez_rules::Pod {
        application_id: pod.labels().get(APPLICATION_LABEL)?.clone(),
        role,
        queue: pod.labels().get(QUEUE_LABEL).cloned(),
        size: pods::size(pod),
        scheduled: has_node.then(|| began_to_start(status).unwrap_or(meta.created)),
        state: state(status, meta.created),
        // For a silent node, the control plane turns only the first of these off.
        node_silent: holds("Ready") == Some(false) && holds("ContainersReady") == Some(true),
        went_with_node: went_with_node(status),
        has_busy_label: pod.labels().contains_key(BUSY_LABEL),
        meta,
    })
}

/// A container that runs has its image, and the time that pulling it took does not count.
fn began_to_start(status: &PodStatus) -> Option<Time> {
    let container = status.container_statuses.iter().flatten().find(|container| container.name == CONTAINER);
    let started = container.and_then(|it| time(&it.state.as_ref()?.running.as_ref()?.started_at));
    started.or_else(|| changed(status, "PodScheduled"))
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
        (Some(reason), Some(message)) => Why::new(reason.into(), message),
        _ => current_init_container(status).unwrap_or(Why::new(
            Reason::Starting,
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
                (reason.clone().into(), format!("cannot start: {message}"))
            }
            (_, Some(end)) if end.exit_code != 0 => {
                let said = end.message.as_ref().map(|message| format!(": {}", message.trim())).unwrap_or_default();
                (Reason::Starting, format!("ended with exit code {}{said}", end.exit_code))
            }
            _ => (Reason::Starting, state.running.as_ref().map(|_| "is running".to_owned())?),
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

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};
    use tez_api::names::ROLE_LABEL;

    use super::*;

    fn exit_of(status: Value) -> Exit {
        let labels = json!({ROLE_LABEL: "worker", APPLICATION_LABEL: "application_1_1"});
        let pod = from_value(json!({"metadata": {"labels": labels}, "status": status})).unwrap();
        observe(&pod).unwrap().exit().unwrap().clone()
    }

    fn ended(code: i32, message: &str) -> Exit {
        let state = json!({"terminated": {"exitCode": code, "message": message}});
        exit_of(json!({"containerStatuses": [{"name": "tez", "state": state}]}))
    }

    #[test]
    fn only_a_stated_reason_with_exit_code_0_is_an_orderly_end() {
        assert_eq!(ended(0, "Stopped: IdleTimeout"), Exit::Stopped(Reason::IdleTimeout));
        assert!([ended(0, ""), ended(1, "Stopped: IdleTimeout")].iter().all(|it| matches!(it, Exit::Failed { .. })));
        let evicted = exit_of(json!({"phase": "Failed", "message": "low on disk"}));
        assert_eq!(evicted, Exit::Failed { cause: "low on disk".into() });
        assert_eq!(ended(0, r#"Driver: {"log": "cut sh"#), Exit::Reported(None));
    }
}
