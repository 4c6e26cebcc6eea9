//! Each finding, on a real DAG that has that fault.

use serde_json::{Value, json};

use crate::{
    space::{Space, text},
    support::{assert_has, edge, merged, until},
};

fn explained(space: &Space, name: &str) -> Value {
    let id = space.succeeds(name)["dagId"].take();
    until("history has it", || serde_json::from_str(&space.plugin(&["explain", text(&id), "-o", "json"]).ok()?).ok())
}

#[track_caller]
fn finds(space: &Space, name: &str, kind: &str, words: &[&str]) {
    let all = explained(space, name);
    let finding = all["findings"].as_array().unwrap().iter().find(|it| it["kind"] == kind);
    assert_has(finding.unwrap_or_else(|| panic!("no {kind} in {all}")), words);
}

#[test]
#[ignore = "slow: each fault has to last long enough to matter"]
fn each_planted_fault_is_named_and_a_healthy_dag_has_none() {
    let space = Space::new();
    let shuffle = |name: &str, orders: Value, reader: Value| {
        let edges = json!([edge("Map", "Sum", "OrderedPartitioned", json!({}))]);
        space.dag(name, json!([space.probe("Map", 1, orders), reader]), edges, json!({}))
    };
    let sum = space.probe("Sum", 4, json!({}));
    let idle = json!({"name": "Sum", "parallelism": 1, "processor": {"class": "org.apache.tez.runtime.library.processor.SleepProcessor"}});
    let three = json!([space.probe("Only", 3, json!({"only": 2, "sleep": 25_000}))]);
    let large = json!([merged(space.probe("Only", 1, json!({})), json!({"resources": {"memory": "2Gi"}}))]);
    space.apply(&[
        space.session(json!({"workers": {"max": 1, "resources": {"memory": "2Gi"}}})),
        shuffle("a-skew", json!({"emit": 300_000, "keys": 1}), sum.clone()),
        shuffle("b-spills", json!({"emit": 300_000, "keys": 300_000, "prefix": "k".repeat(200)}), idle),
        space.dag("c-straggler", three, json!([]), json!({})),
        space.one_task("d-garbage", json!({"collect": 8000}), json!({})),
        space.one_task("e-retries", json!({"fail": "a hiccup", "once": true}), json!({})),
        space.dag("f-large", large, json!([]), json!({})),
    ]);
    finds(&space, "a-skew", "Skew", &["of Sum read 300,000 rows", "salt"]);
    finds(&space, "b-spills", "Spills", &["tasks of Map", "tez.runtime.io.sort.mb"]);
    finds(&space, "c-straggler", "Straggler", &["Task 2 of Only", "speculation"]);
    finds(&space, "d-garbage", "GarbageCollection", &["from 320 MiB"]);
    finds(&space, "e-retries", "Retries", &["a hiccup"]);
    finds(&space, "f-large", "UnusedMemory", &["2048 MiB"]);
    finds(&space, "f-large", "Waiting", &["its queue or session", "priority"]);

    space.apply(&[shuffle("usual", json!({"emit": 1000, "keys": 100}), sum.clone())]);
    let usual = explained(&space, "usual");
    assert_eq!(usual["findings"], json!([]));
    assert_eq!(
        Vec::from_iter(usual["criticalPath"].as_array().unwrap().iter().map(|it| text(&it["vertex"]))),
        ["Map", "Sum"]
    );
    let millis: u64 = usual["millis"].as_object().unwrap().values().filter_map(Value::as_u64).sum();
    space
        .apply(&[merged(shuffle("usual", json!({"sleep": 2 * millis + 6000}), sum), json!({"spec": {"revision": 2}}))]);
    finds(&space, "usual", "Slower", &["earlier runs of the same work"]);

    space.apply(&[space.one_task("lost", json!({"gate": "open"}), json!({}))]);
    let worker = space.await_start("lost", 1)[0]["TEZ_OPERATOR_POD"].take();
    space.kubectl(&["delete", "pod", text(&worker), "--now"]);
    space.touch("open");
    finds(&space, "lost", "LostWorker", &[text(&worker).trim_start_matches("s-")]);
}
