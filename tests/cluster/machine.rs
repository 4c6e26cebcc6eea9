//! Reaches below Kubernetes, into the dev cluster's own processes and networks.

use std::{collections::BTreeSet, process::Command};

use kube::api::ListParams;
use serde_json::Value;

use crate::{
    space::{Space, kubectl, list_in, text},
    support::{attempt, project, until, wait},
};

pub const OPERATOR: &str = "tez-operator";

/// A script that ends once only the operator's newest replicas are left.
pub const AWAIT_ROLLOUT: &str = "kubectl -n tez-operator rollout status deployment/tez-operator >/dev/null; \
    old=$(kubectl -n tez-operator get pods -o jsonpath='{.items[?(@.metadata.deletionTimestamp)].metadata.name}'); \
    for pod in $old; do kubectl -n tez-operator wait --for=delete pod/$pod; done";

/// Runs a script with the helpers of deploy/dev/env.sh.
#[track_caller]
pub fn dev(script: &str) -> String {
    try_dev(script).unwrap_or_else(|output| panic!("{script}: {output}"))
}

fn try_dev(script: &str) -> Result<String, String> {
    attempt(Command::new("bash").args(["-ec", &format!(". deploy/dev/env.sh; {script}")]).current_dir(project("")))
}

/// Signals a pod's first process from outside, since it cannot be stopped or killed from within.
pub fn signal(pod: &Value, signal: &str) {
    try_signal(pod, signal).unwrap();
}

pub fn try_signal(pod: &Value, signal: &str) -> Result<String, String> {
    let pod = once_started(pod)?;
    // A client's master may be the child of a shell, which cannot pass these on.
    let all = if ["STOP", "CONT"].contains(&signal) { "--all" } else { "" };
    let (node, id) = (text(&pod["spec"]["nodeName"]), container_of(&pod));
    try_dev(&format!("on_node {node} ctr -n k8s.io tasks kill {all} --signal SIG{signal} {id}"))
}

/// Runs a command of this machine on a pod's network.
pub fn in_network_of(pod: &Value, command: &str) -> Result<String, String> {
    let pod = once_started(pod)?;
    let (node, id) = (text(&pod["spec"]["nodeName"]), container_of(&pod));
    let process = format!("$(on_node {node} ctr -n k8s.io tasks list | awk '$1 == \"{id}\" {{print $2}}')");
    try_dev(&format!("on_node {node} nsenter --net --target \"{process}\" {command}"))
}

fn container_of(pod: &Value) -> &str {
    text(&pod["status"]["containerStatuses"][0]["containerID"]).trim_start_matches("containerd://")
}

/// The same pod once its status has its container and its address. It may be at work before the kubelet writes those.
pub fn once_started(pod: &Value) -> Result<Value, String> {
    let has_started = |pod: &Value| !container_of(pod).is_empty() && pod["status"]["podIP"].is_string();
    if has_started(pod) {
        return Ok(pod.clone());
    }
    let (namespace, name) = (text(&pod["metadata"]["namespace"]), text(&pod["metadata"]["name"]));
    until(&format!("the kubelet has reported {name}"), || {
        let found = list_in(namespace, "pods", ListParams::default().fields(&format!("metadata.name={name}"))).pop();
        match found.filter(|now| now["metadata"]["uid"] == pod["metadata"]["uid"]) {
            Some(now) if has_started(&now) => Some(Ok(now)),
            Some(now) if now["status"]["phase"] != "Failed" => None,
            _ => Some(Err(format!("the pod {name} has gone or failed before it started"))),
        }
    })
}

/// Undoes a fault even if the test fails.
pub struct Undo(pub String);

impl Drop for Undo {
    fn drop(&mut self) {
        dev(&self.0);
    }
}

/// Drops all traffic between a pod and anything else.
pub fn cut_off(pod: &Value) -> Undo {
    let pod = once_started(pod).unwrap();
    let (node, address) = (text(&pod["spec"]["nodeName"]), text(&pod["status"]["podIP"]));
    let rules = format!(
        "chain cut {{ type filter hook prerouting priority -400; ip saddr {address} drop; ip daddr {address} drop; }}"
    );
    let table = format!("cut_{}", address.replace('.', "_"));
    dev(&format!("in_network {node} nft 'table ip {table} {{ {rules}; }}'"));
    Undo(format!("in_network {node} nft delete table ip {table}"))
}

pub fn operator_pods() -> Vec<Value> {
    list_in(OPERATOR, "pods", ListParams::default().labels("app.kubernetes.io/name=tez-operator"))
}

/// Returns once no replica is left.
pub fn stop_operators() -> Undo {
    let scale = |replicas: u32| format!("kubectl -n {OPERATOR} scale deployment/tez-operator --replicas={replicas}");
    let back = Undo(scale(2));
    dev(&scale(0));
    wait("no operator is left", || operator_pods().is_empty());
    back
}

/// The replica that holds the lease, once it runs.
pub fn leader() -> Value {
    until("a replica leads", || {
        let holder = list_in(OPERATOR, "leases", ListParams::default()).pop()?["spec"]["holderIdentity"].take();
        let is_up = |pod: &Value| {
            pod["status"]["containerStatuses"][0]["ready"] == true && pod["metadata"]["deletionTimestamp"].is_null()
        };
        operator_pods().into_iter().find(|pod| pod["metadata"]["name"] == holder && is_up(pod))
    })
}

pub fn in_operator(pod: &Value, script: &str) -> Result<String, String> {
    kubectl(&["-n", OPERATOR, "exec", text(&pod["metadata"]["name"]), "--", "sh", "-c", script])
}

/// Arms a fault point of src/operator/controller/faults.rs in the leader, and returns that pod.
pub fn arm(point: &str) -> Value {
    let leader = leader();
    in_operator(&leader, &format!("mkdir -p /tmp/faults; touch /tmp/faults/{point}")).unwrap();
    leader
}

/// Upgrades the release with these values, and returns once only new replicas are left.
pub fn upgrade(values: &str) {
    dev(&upgrade_script(values));
}

pub fn upgrade_script(values: &str) -> String {
    format!(
        "helm upgrade tez-operator charts/tez-operator -n {OPERATOR} --reuse-values --history-max 3 --set-string {values}; {AWAIT_ROLLOUT}"
    )
}

impl Space {
    pub fn pod(&self, name: &str) -> Value {
        self.get("pods", name)
    }

    /// A pod may be at work before its status has its address.
    pub fn addresses(&self, pod: &str) -> Vec<String> {
        let all = until("the pod has an address", || self.pod(pod)["status"]["podIPs"].as_array().cloned());
        all.iter().map(|address| text(&address["ip"]).to_owned()).collect()
    }

    /// The ids of the processes whose program matches.
    pub fn processes(&self, pod: &str, programs: &str) -> BTreeSet<u64> {
        let script = format!("set -o pipefail; ps -o pid,args | awk '$2 ~ /({programs})$/ {{print $1}}'");
        self.shell(pod, &script).lines().map(|id| id.parse().unwrap()).collect()
    }

    /// The pod in which a probe's record was made, with its status.
    pub fn pod_of(&self, record: &Value) -> Value {
        once_started(&self.pod(text(&record["TEZ_OPERATOR_POD"]))).unwrap()
    }
}
