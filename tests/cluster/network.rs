//! NetworkPolicies, enforced. The dev cluster's network plugin ignores them, so this turns them into nftables rules
//! within each pod.

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use kube::api::ListParams;
use serde_json::{Value, from_value, json};
use tez_api::selects;

use crate::{
    machine::{self, OPERATOR},
    space::{Space, list_in, text},
    support::{each, edge, merged, steps::program},
};

fn matches(selector: &Value, labels: &Value) -> bool {
    selects(&from_value(selector.clone()).unwrap_or_default(), &from_value(labels.clone()).unwrap_or_default())
}

/// The rules of one chain. `direction` is Ingress or Egress.
fn chain(direction: &str, pod: &Value, policies: &[Value], pods: &[Value]) -> String {
    let (peers, address) = if direction == "Ingress" { ("from", "saddr") } else { ("to", "daddr") };
    let applies = |spec: &&Value| {
        spec["policyTypes"].to_string().contains(direction) && matches(&spec["podSelector"], &pod["metadata"]["labels"])
    };
    let specs = Vec::from_iter(policies.iter().map(|policy| &policy["spec"]).filter(applies));
    if specs.is_empty() {
        return String::new();
    }
    let is_peer = |peer: &Value, other: &Value| {
        let namespace = &other["metadata"]["namespace"];
        let is_in_namespace = match &peer["namespaceSelector"] {
            Value::Null => *namespace == pod["metadata"]["namespace"],
            selector => matches(selector, &json!({"kubernetes.io/metadata.name": namespace})),
        };
        is_in_namespace && matches(&peer["podSelector"], &other["metadata"]["labels"])
    };
    let mut rules = String::from("ct state established,related accept; ip daddr 127.0.0.0/8 accept; ");
    for rule in specs.iter().flat_map(|spec| spec[direction.to_lowercase()].as_array()).flatten() {
        let hosts = match rule[peers].as_array() {
            None => vec![String::new()],
            Some(peers) => {
                let others = pods.iter().filter(|other| peers.iter().any(|peer| is_peer(peer, other)));
                others.map(|other| format!("ip {address} {}", text(&other["status"]["podIP"]))).collect()
            }
        };
        let port = |port: &Value| format!("{} dport {}", text(&port["protocol"]).to_lowercase(), port["port"]);
        let ports = rule["ports"].as_array().map_or(vec![String::new()], |ports| ports.iter().map(port).collect());
        for host in &hosts {
            rules.extend(ports.iter().map(|port| format!("{host} {port} accept; ")));
        }
    }
    // Policies are about where a Service's address leads, but within a pod it is not yet translated.
    if rules.contains("dport 8443") {
        rules += "ip daddr 10.96.0.0/16 tcp dport 443 accept; ";
    }
    rules + "drop;"
}

/// Keeps the rules of the namespace's running pods in step with its policies, while the scenario runs.
fn enforced(space: &Space, scenario: impl FnOnce() + Send) {
    let (is_over, mut in_force) = (AtomicBool::new(false), BTreeMap::new());
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Ordering::Relaxed) {
                let mut pods = [space.list("pods"), list_in(OPERATOR, "pods", ListParams::default())].concat();
                pods.retain(|pod| pod["status"]["phase"] == "Running");
                let policies = space.list("networkpolicies");
                for pod in pods.iter().filter(|pod| pod["metadata"]["namespace"] == space.name) {
                    let [input, output] = ["Ingress", "Egress"].map(|way| chain(way, pod, &policies, &pods));
                    let table = format!(
                        "table ip enforced; flush table ip enforced; table ip enforced {{ \
                         chain i {{ type filter hook input priority 0; {input} }}; \
                         chain o {{ type filter hook output priority 0; {output} }}; }}"
                    );
                    let uid = pod["metadata"]["uid"].to_string();
                    if in_force.get(&uid) != Some(&table)
                        && machine::in_network_of(pod, &format!("nft '{table}'")).is_ok()
                    {
                        in_force.insert(uid, table);
                    }
                }
                std::thread::sleep(Duration::from_millis(200));
            }
        });
        let outcome = scope.spawn(scenario).join();
        is_over.store(true, Ordering::Relaxed);
        outcome.unwrap();
    });
}

#[test]
fn sessions_and_drivers_work_where_all_traffic_is_denied_and_strangers_stay_out() {
    let space = Space::new();
    let deny = json!({"podSelector": {}, "policyTypes": ["Ingress", "Egress"]});
    space.apply(&[json!({"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": "deny"}, "spec": deny})]);
    enforced(&space, || {
        let vertices =
            json!([space.probe("W", 4, json!({"emit": 100, "gate": "open"})), space.probe("R", 1, json!({}))]);
        let dag = space.dag("d", vertices, json!([edge("W", "R", "OrderedPartitioned", json!({}))]), json!({}));
        space.apply(&[space.session(json!({})), dag]);
        space.await_start("d", 4);
        let reaches = |from: &str, to: &str, port: u16| {
            let address = machine::once_started(&space.pod(to)).unwrap()["status"]["podIP"].take();
            let connect = format!("timeout 1 bash -c ': </dev/tcp/{}/{port}'", text(&address));
            machine::in_network_of(&space.pod(from), &connect).is_ok()
        };
        crate::support::wait("the workers reach each other", || reaches("s-worker-1", "s-worker-2", 13563));
        space.touch("open");
        space.succeeds("d");
        assert_eq!(space.sums("d", "R"), each(40));

        let small = json!({"tez.am.resource.memory.mb": 600});
        let other = merged(space.session(json!({"config": small})), json!({"metadata": {"name": "t"}}));
        space.apply(&[other, program("driver", json!(["sleep-on-tez", "1"]), json!({"sessionRef": {"name": "t"}}))]);
        space.succeeds("driver");
        assert!(reaches("s-worker-1", "s-master", 7070) && !reaches("t-master", "s-master", 7070));
    });
}

/// A service mesh's proxy refuses connections until it is ready, which can be after the worker has started.
#[test]
fn a_worker_keeps_trying_until_its_network_works() {
    let space = Space::new();
    space.apply(&[space.session(json!({"idleTimeout": "never"}))]);
    space.kubectl(&["wait", "--for=condition=Ready", "tezsession/s", "--timeout=240s"]);
    let nft = |command: &str| machine::in_network_of(&space.pod("s-master"), &format!("nft '{command}'")).unwrap();
    let operators = Vec::from_iter(machine::operator_pods().iter().map(|pod| text(&pod["status"]["podIP"]).to_owned()));
    nft(&format!(
        "table ip late {{ chain i {{ type filter hook input priority 0; \
         ip saddr != {{ {} }} tcp dport 7070 counter reject with tcp reset; }}; }}",
        operators.join(", ")
    ));
    space.apply(&[space.one_task("d", json!({}), json!({}))]);
    crate::support::wait("the worker has been refused a hundred times", || {
        let table = nft("list table ip late");
        table.split_whitespace().skip_while(|word| *word != "packets").nth(1).unwrap().parse::<u32>().unwrap() > 100
    });
    let worker = space.pod("s-worker-1")["metadata"]["uid"].take();
    nft("delete table ip late");
    space.succeeds("d");
    assert_eq!(space.pod("s-worker-1")["metadata"]["uid"], worker);
}

/// Holds the master back until its first worker runs, and has that worker's network obey this rule. Returns whether the
/// same worker runs the DAG.
fn keeps_its_early_worker(rule: &str) -> bool {
    let space = Space::new();
    let gate = json!({
        "name": "gate", "image": machine::leader()["spec"]["containers"][0]["image"],
        "command": ["sh", "-c", "until [ -e /data/open ]; do sleep 0.1; done"],
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
        "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
    });
    let master = json!({"podTemplate": {"spec": {"initContainers": [gate]}}});
    space.apply(&[space.session(json!({"master": master})), space.one_task("d", json!({}), json!({}))]);
    crate::support::wait("the worker runs", || space.pod("s-worker-1")["status"]["phase"] == "Running");
    let early = space.pod("s-worker-1");
    let table = format!("table ip early {{ chain i {{ type filter hook input priority 0; {rule}; }}; }}");
    machine::in_network_of(&early, &format!("nft '{table}'")).unwrap();
    space.touch("open");
    space.succeeds("d");
    space.pod("s-worker-1")["metadata"]["uid"] == early["metadata"]["uid"]
}

#[test]
fn a_worker_that_runs_before_its_master_is_told_the_address() {
    assert!(keeps_its_early_worker("accept"));
}

#[test]
#[ignore = "slow: the worker waits 20 s"]
fn a_worker_that_the_operator_cannot_reach_is_replaced() {
    assert!(!keeps_its_early_worker("tcp dport 7070 drop"));
}
