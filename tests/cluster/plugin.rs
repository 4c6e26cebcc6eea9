//! `kubectl tez` on the cluster, and what an administrator sees.

use std::process::{Command, Stdio};

use nix::{sys::signal, unistd::Pid};
use serde_json::{Value, json};

use crate::{
    machine,
    space::{Space, text},
    support::{assert_has, features::wordcount, merged, project, run, wait, write},
};

pub fn file(space: &Space, objects: &[Value]) -> String {
    write(space.join("run.json"), String::from_iter(objects.iter().map(|object| format!("{object}\n"))));
    space.join("run.json").to_str().unwrap().to_owned()
}

#[test]
fn runs_follows_cancels_and_reruns() {
    let space = Space::new();
    let (good, bad) =
        (space.one_task("good", json!({}), json!({})), space.one_task("bad", json!({"fail": "row 7"}), json!({})));
    let output = space.plugin(&["run", &file(&space, &[space.session(json!({})), good.clone(), bad])]).unwrap_err();
    assert_has(output, &["good: Only 1/1 SUCCEEDED", "good: Succeeded in", "bad: Failed (TaskFailed): vertex Only"]);
    let [of_good, of_bad] = ["good", "bad"].map(|dag| space.plugin(&["logs", dag]).unwrap());
    assert_has(&of_bad, &["s-master ", "s-worker-1 [jvm", "at fixtures.Probe.run"]);
    assert_has(space.plugin(&["graph", "good"]).unwrap(), &["●", "Only", "SUCCEEDED", "1/1"]);
    assert_has(space.plugin(&["top"]).unwrap(), &[&space.name, "100m/1536Mi"]);
    assert_has(run(Command::new(env!("CARGO_BIN_EXE_kubectl-tez")).args(["status", "-A", "bad"])), &["row 7"]);
    assert!(of_good.contains("s-worker-1 [jvm") && !of_good.contains("row 7"));
    assert_has(space.plugin(&["run", &file(&space, &[good])]).unwrap(), &["its earlier result"]);
    assert_has(
        space.plugin(&["run", &file(&space, &[space.one_task("good", json!({"emit": 1}), json!({}))])]).unwrap_err(),
        &["its earlier result"],
    );

    let waits = space.one_task("waits", json!({"gate": "open"}), json!({}));
    let mut running = Command::new(env!("CARGO_BIN_EXE_kubectl-tez"));
    let mut running =
        running.args(["run", "-n", &space.name, &file(&space, &[waits])]).stdout(Stdio::null()).spawn().unwrap();
    space.await_start("waits", 1);
    assert_has(space.plugin(&["rerun", "waits"]).unwrap_err(), &["has not finished"]);
    signal::kill(Pid::from_raw(running.id().cast_signed()), signal::SIGINT).unwrap();
    assert_eq!(running.wait().unwrap().code(), Some(130));
    space.ends("waits", "Killed", "Cancelled");

    space.plugin(&["suspend", "s"]).unwrap();
    space.plugin(&["rerun", "waits"]).unwrap();
    space.reaches("tezdags", "waits", json!({"reason": "SessionSuspended"}));
    space
        .plugin(&["run", "--detach", &file(&space, &[space.one_task("urgent", json!({}), json!({"priority": 1}))])])
        .unwrap();
    space.touch("open");
    space.plugin(&["resume", "s"]).unwrap();
    assert_has(space.plugin(&["logs", "-f", "waits"]).unwrap(), &["OUTCOME_SUCCEEDED"]);
    let status: Value = serde_json::from_str(&space.plugin(&["status", "waits", "-o", "json"]).unwrap()).unwrap();
    assert_eq!(
        (text(&status["phase"]), space.executions("waits"), &space.get("tezdags", "waits")["metadata"]["generation"]),
        ("Succeeded", 2, &json!(1))
    );
    assert!(space.done("urgent", "Only")[0]["time"].as_u64() < space.done("waits", "Only")[0]["time"].as_u64());
}

#[test]
fn run_does_not_wait_for_a_dag_that_went_before_it_looked() {
    let space = Space::new();
    let dag = wordcount("d", json!({}));
    let held = merged(dag.clone(), json!({"metadata": {"finalizers": ["example.com/held"]}}));
    space.try_apply(&[held], &["--server-side"]).unwrap();
    space.kubectl(&["delete", "tezdag/d", "--wait=false"]);
    // This apply takes the finalizer away.
    assert_has(space.plugin(&["run", &file(&space, &[dag])]).unwrap_err(), &["d was deleted"]);
}

#[test]
fn a_refusal_by_kubernetes_is_one_plain_line() {
    let space = Space::new();
    let astray = merged(wordcount("d", json!({})), json!({"metadata": {"namespace": "nowhere"}}));
    assert_eq!(
        space.plugin(&["run", &file(&space, &[astray])]).unwrap_err(),
        "error: cannot apply TezDag d: namespaces \"nowhere\" not found\n"
    );
}

/// Every query of the alerts and the dashboard is valid, and names only metrics that are on the page.
fn check_queries(space: &Space, page: &str) {
    let read = |name: &str| -> Value {
        serde_saphyr::from_str(&std::fs::read_to_string(project("charts/tez-operator/monitoring").join(name)).unwrap())
            .unwrap()
    };
    let (mut all, dashboard) = (read("alerts.yaml"), read("dashboard.json"));
    let rules = all["groups"][0]["rules"].as_array_mut().unwrap();
    let panels = dashboard["panels"].as_array().unwrap().iter();
    rules.extend(
        panels.map(|panel| json!({"record": format!("panel_{}", panel["id"]), "expr": panel["targets"][0]["expr"]})),
    );
    let words = rules.iter().flat_map(|rule| text(&rule["expr"]).split(|c: char| !c.is_alphanumeric() && c != '_'));
    for name in words.filter(|word| word.starts_with("tez_")) {
        assert!(page.lines().any(|line| line.split([' ', '{']).next() == Some(name)), "there is no metric {name}");
    }
    let found = format!("{} rules found", rules.len());
    write(space.join("rules.yaml"), all.to_string());
    assert_has(run(Command::new("promtool").args(["check", "rules"]).arg(space.join("rules.yaml"))), &[&found]);
}

#[test]
fn metrics_follow_the_objects() {
    let space = Space::alone();
    let url = format!("http://{}:8080/metrics", text(&machine::leader()["status"]["podIP"]));
    let value = |name: &str| {
        let page = machine::dev(&format!("curl -sf {url}"));
        page.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse::<f64>().ok()).unwrap_or(0.0)
    };
    let counters = [
        "tez_dags_finished_total{phase=\"Succeeded\"}",
        "tez_dag_wait_seconds_count",
        "tez_dag_run_seconds_count",
        "tez_master_start_seconds_count",
    ];
    let gauges = ["tez_sessions{phase=\"READY\"}", "tez_dags{phase=\"Succeeded\"}", "tez_workers"];
    wait("earlier tests' objects have gone", || !machine::dev("kubectl get tez -A -o wide").contains("test-"));
    let steps = json!([{"name": "only", "spec": {"pass": {}}}]);
    space.apply(&[crate::support::object(
        "TezSchedule",
        "idle",
        json!({"every": "1d", "suspend": true, "steps": steps}),
    )]);
    let before = counters.map(value);
    space.apply(&[space.session(json!({})), space.one_task("d", json!({}), json!({}))]);
    space.succeeds("d");
    wait("each counter has risen by one", || counters.map(value) == before.map(|count| count + 1.0));
    let stored = |kind: &str, field: &str| {
        machine::dev(&format!("kubectl get {kind} -A -o jsonpath='{{.items[*].status.{field}}}'"))
    };
    let counted = || {
        let workers =
            stored("tezsessions", "workers").split_whitespace().map(|count| count.parse::<f64>().unwrap()).sum();
        [
            stored("tezsessions", "phase").matches("READY").count() as f64,
            stored("tezdags", "phase").matches("Succeeded").count() as f64,
            workers,
        ]
    };
    wait("the gauges show them", || gauges.map(value) == counted() && counted().iter().all(|count| *count >= 1.0));
    let _queues = space.queues(&[("q", json!({}))]);
    wait("the queue's use shows", || value("tez_queue_millicores{queue=\"q\",kind=\"used\"}") >= 50.0);
    check_queries(&space, &machine::dev(&format!("curl -sf {url}")));
    space.kubectl(&["delete", "tez", "--all"]);
    wait("the gauges are back", || gauges.map(value) == counted());
}

#[test]
fn the_view_and_edit_roles_cover_our_kinds() {
    let space = Space::new();
    ["view", "edit"]
        .iter()
        .for_each(|role| _ = space.kubectl(&["create", "rolebinding", role, "--clusterrole", role, "--user", role]));
    wait("an editor may apply", || space.try_apply(&[wordcount("d", json!({}))], &["--as=edit"]).is_ok());
    assert_has(space.kubectl(&["get", "tez", "-o", "name", "--as=view"]), &["/d"]);
    assert_has(space.try_kubectl(&["delete", "tezdag/d", "--as=view"]).unwrap_err(), &["Forbidden"]);
}
