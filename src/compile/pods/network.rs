//! The NetworkPolicy that goes with a master or a driver.

use k8s_openapi::api::{core::v1::Pod, networking::v1::NetworkPolicy};
use kube_core::ResourceExt;
use serde_json::{Value, from_value, json};
use tez_api::{
    TezSessionSpec,
    names::{APPLICATION_LABEL, CLIENT_PORT, MASTER_PORT, ROLE_LABEL, SESSION_LABEL},
    selects,
};

use super::{PodRole, dependents::metadata};

const GATEWAY_PORT: u16 = 8443;

/// `others` are the namespace's own policies. A rule for outgoing traffic would cut off all that it does not name, so
/// ours has such rules only where one of those has done that already. It then adds only what the operator's own
/// protocols need, and leaves the way to storage to the namespace's owner.
pub fn network_policy(
    pod: &Pod,
    spec: &TezSessionSpec,
    operator_namespace: &str,
    others: &[NetworkPolicy],
) -> serde_json::Result<Option<NetworkPolicy>> {
    let mut operator = in_namespace(operator_namespace);
    operator["podSelector"] = json!({"matchLabels": {"app.kubernetes.io/name": "tez-operator"}});
    let with_same = |label: &str| json!({"matchLabels": {label: pod.labels().get(label)}});
    let dns = json!({"ports": [{"port": 53, "protocol": "UDP"}, {"port": 53, "protocol": "TCP"}]});
    let policy = if matches!(PodRole::of(pod), Some(PodRole::Driver(..))) {
        if !restricts_egress(others, pod, &["driver"]) {
            return Ok(None);
        }
        let masters = json!({"podSelector": {"matchLabels": {ROLE_LABEL: "master"}}});
        json!({"podSelector": with_same(APPLICATION_LABEL), "policyTypes": ["Egress"], "egress": [
            dns,
            {"to": [operator], "ports": [{"port": GATEWAY_PORT}]},
            {"to": [masters], "ports": [{"port": CLIENT_PORT}]},
        ]})
    } else {
        let own = json!({"podSelector": with_same(SESSION_LABEL)});
        let mut ingress = vec![json!({"from": [own]}), json!({"from": [operator], "ports": [{"port": MASTER_PORT}]})];
        let clients = clients(spec, pod);
        // A rule with no peers would admit everyone.
        if !clients.is_empty() {
            ingress.push(json!({"from": clients, "ports": [{"port": CLIENT_PORT}]}));
        }
        let mut policy = json!({"podSelector": own["podSelector"], "policyTypes": ["Ingress"], "ingress": ingress});
        if restricts_egress(others, pod, &["master", "worker", "driver"]) {
            policy["policyTypes"] = json!(["Ingress", "Egress"]);
            policy["egress"] = json!([dns, {"to": [own]}]);
        }
        policy
    };
    from_value(json!({"metadata": metadata(pod), "spec": policy})).map(Some)
}

/// Who may reach Tez's client port: the `clientPeers`, and always the namespace that the session's own client is in.
fn clients(spec: &TezSessionSpec, master: &Pod) -> Vec<Value> {
    let mut peers: Vec<Value> = spec.client_peers.iter().map(|peer| peer.0.clone()).collect();
    let Some(client) = &spec.client else { return peers };
    if peers.is_empty() {
        peers.push(json!({"podSelector": {}}));
    }
    if let Some((namespace, _)) = client.owner.strip_prefix("system:serviceaccount:").and_then(|it| it.split_once(':'))
        && master.namespace().as_deref() != Some(namespace)
    {
        peers.push(in_namespace(namespace));
    }
    peers
}

fn in_namespace(name: &str) -> Value {
    json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}}})
}

/// Whether these policies restrict the outgoing traffic of a pod like this one in every one of these roles.
fn restricts_egress(policies: &[NetworkPolicy], pod: &Pod, roles: &[&str]) -> bool {
    roles.iter().all(|role| {
        let mut labels = pod.labels().clone();
        labels.insert(ROLE_LABEL.into(), (*role).into());
        policies.iter().filter_map(|policy| policy.spec.as_ref()).any(|spec| {
            spec.policy_types.iter().flatten().any(|kind| kind == "Egress")
                && selects(&spec.pod_selector.clone().unwrap_or_default(), &labels)
        })
    })
}
