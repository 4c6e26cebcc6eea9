//! Deadlines, cancelling and retries, and the timeouts of pods that cannot start.

use std::time::Duration;

use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::{Value, json};

use crate::{
    machine,
    space::{Space, text},
    support::{assert_has, merged, names_in, until, wait},
};

#[test]
fn a_stubborn_task_and_its_children_are_gone_before_killed_is_written() {
    let space = Space::new();
    space.apply(&[space.session(json!({})), space.one_task("d", json!({"stubborn": true}), json!({}))]);
    space.await_start("d", 1);
    let processes = || space.processes("s-worker-1", "java|sleep").len();
    wait("the JVM has two children", || processes() == 3);
    space.edit("tezdag", "d", json!({"cancel": true}));
    space.ends("d", "Killed", "Cancelled");
    assert_eq!(processes(), 0);
}

#[test]
fn a_frozen_master_is_removed_at_the_deadline_before_the_next_dag_starts() {
    let space = Space::new();
    space.apply(&[
        space.session(json!({"dagDeadline": "30s"})),
        space.one_task("a", json!({"gate": "never"}), json!({})),
    ]);
    space.apply(&[space.one_task("b", json!({}), json!({"deadline": "never"}))]);
    space.await_start("a", 1);
    let old: Vec<Value> = space.list("pods").iter().map(|pod| pod["metadata"]["uid"].clone()).collect();
    machine::signal(&space.pod("s-master"), "STOP");
    let killed = space.ends("a", "Failed", "MasterLost");
    assert_has(&killed["message"], &["outcome of this attempt is unknown", "did not end within its deadline"]);
    assert!(
        space
            .list("pods")
            .iter()
            .all(|pod| !old.contains(&pod["metadata"]["uid"]) || pod["status"]["phase"] != "Running")
    );
    let time = |value: &Value| text(value).parse::<jiff::Timestamp>().unwrap();
    assert!(time(&space.succeeds("b")["startTime"]) > time(&killed["finishTime"]));
}

#[test]
fn a_retry_backs_off_and_prepares_again() {
    let space = Space::new();
    let config = json!({"tez.am.task.max.failed.attempts": 1});
    let spec = json!({"retries": 1, "config": config, "prepare": [{"delete": "out"}, {"mkdir": "out"}]});
    space.apply(&[space.session(json!({})), space.one_task("d", json!({"fail": "not yet"}), spec)]);
    let waiting = space.reaches("tezdags", "d", json!({"phase": "Queued", "reason": "BackOff", "attempts": 1}));
    assert_has(&waiting["message"], &["attempt 1 failed", "not yet"]);
    space.touch("out/stale");
    space.touch("mended");
    assert_eq!(
        (&space.succeeds("d")["attempts"], space.executions("d"), names_in(space.join("out"))),
        (&json!(2), 2, vec![])
    );
    let due = text(&waiting["retryTime"]).parse::<jiff::Timestamp>().unwrap().as_millisecond();
    assert!(space.records("started", "d")[1]["time"].as_i64().unwrap() >= due);
}

#[test]
fn a_dag_that_arrives_as_the_idle_timer_fires_runs_once() {
    let space = Space::new();
    // With no tasks it needs no worker, and its committer fails on a second run.
    let dag = |name: &str| {
        let committer =
            json!({"class": "fixtures.Plugins$WriteVersion", "payload": {"text": format!("/data/{name}.txt")}});
        let sink = json!({"name": "Out", "output": {"class": "fixtures.Plugins$NoOutput"}, "committer": committer});
        space.dag(
            name,
            json!([merged(space.probe("None", 1, json!({})), json!({"parallelism": 0, "sinks": [sink]}))]),
            json!([]),
            json!({}),
        )
    };
    space.apply(&[space.session(json!({"idleTimeout": "1s"})), dag("first")]);
    space.succeeds("first");
    let mut random = StdRng::seed_from_u64(7);
    for round in 0..12 {
        let name = format!("d{round}");
        // The delay is the test's input: with kubectl's own, it brackets the timer.
        std::thread::sleep(Duration::from_millis(random.random_range(600..1000)));
        space.apply(&[dag(&name)]);
        assert_eq!(space.succeeds(&name)["attempts"], 1);
        assert_eq!(std::fs::read_to_string(space.join(&format!("{name}.txt"))).unwrap(), "first");
    }
}

#[test]
fn a_pod_that_cannot_start_says_why_and_the_right_clock_fires() {
    let space = Space::new();
    let nowhere = json!({"podTemplate": {"spec": {"nodeSelector": {"disk": "none"}}}});
    let lost_secret = json!({"podTemplate": {"spec": {"containers": [{"name": "tez", "envFrom": [{"secretRef": {"name": "lost"}}]}]}}});
    let lost_claim = json!([{"name": "data", "mountPath": "/data", "persistentVolumeClaim": {"claimName": "lost"}}]);
    let cases = [
        (
            "image",
            json!({"image": "localhost/missing:1", "startTimeout": "8s"}),
            "never",
            "StartTimeout",
            "localhost/missing:1",
        ),
        (
            "claim",
            json!({"volumes": lost_claim, "startTimeout": "1s"}),
            "8s",
            "PendingTimeout",
            "persistentvolumeclaim \"lost\" not found",
        ),
        ("master", json!({"master": nowhere, "startTimeout": "1s"}), "8s", "PendingTimeout", "node affinity/selector"),
        ("worker", json!({"workers": nowhere}), "30s", "PendingTimeout", "node affinity/selector"),
        (
            "worker-secret",
            json!({"workers": lost_secret, "startTimeout": "30s"}),
            "never",
            "StartTimeout",
            "secret \"lost\" not found",
        ),
    ];
    let dags = cases.each_ref().map(|(name, session, pending, ..)| {
        space.one_task(
            name,
            json!({}),
            json!({"sessionRef": null, "session": space.session(session.clone())["spec"], "pendingTimeout": pending}),
        )
    });
    space.apply(&dags);
    for (name, _, _, reason, words) in cases {
        assert_has(text(&space.ends(name, "Failed", reason)["message"]), &[words]);
    }
    space.empties(&["tezsessions", "pods"]);
    let pods: std::collections::BTreeSet<String> = space
        .list("events")
        .iter()
        .filter(|it| it["involvedObject"]["kind"] == "Pod")
        .map(|it| it["involvedObject"]["uid"].to_string())
        .collect();
    assert!(pods.len() <= 9, "{} pods for five masters and two workers", pods.len());
}

#[test]
fn an_init_container_that_holds_a_pod_back_is_named() {
    let space = Space::new();
    let image = machine::leader()["spec"]["containers"][0]["image"].take();
    let confined = json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
    let init = |name: &str, script: &str| json!({"name": name, "image": image, "command": ["sh", "-c", script], "securityContext": confined});
    let cases = [
        ("slow", init("jars", "sleep 1000"), "its init container jars is running"),
        (
            "fails",
            init("jars", "echo no bucket >/dev/termination-log; exit 3"),
            "jars ended with exit code 3: no bucket",
        ),
        ("image", merged(init("jars", ""), json!({"image": "localhost/missing:1"})), "jars cannot start: "),
    ];
    space.apply(&cases.each_ref().map(|(name, container, _)| {
        let master = json!({"podTemplate": {"spec": {"initContainers": [init("first", "true"), container]}}});
        space.one_task(
            name,
            json!({}),
            json!({"sessionRef": null, "session": space.session(json!({"master": master}))["spec"]}),
        )
    }));
    for (name, _, words) in cases {
        space.says("tezdags", name, json!({}), &[words]);
    }
}

#[test]
fn an_exhausted_quota_is_a_wait() {
    let space = Space::new();
    let quota = |pods: &str| json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q"}, "spec": {"hard": {"pods": pods}}});
    space.apply(&[quota("0")]);
    until("the quota counts", || space.get("resourcequotas", "q")["status"]["used"].as_object().map(drop));
    space.apply(&[space.session(json!({})), space.one_task("d", json!({}), json!({}))]);
    space.says("tezdags", "d", json!({"phase": "Queued", "reason": "QuotaExceeded"}), &["s-master", "quota"]);
    space.apply(&[quota("1")]);
    space.says("tezdags", "d", json!({"phase": "Running", "reason": "QuotaExceeded"}), &["s-worker-1"]);
    space.apply(&[quota("2")]);
    space.succeeds("d");
}
