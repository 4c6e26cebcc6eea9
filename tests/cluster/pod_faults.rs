//! Masters, workers and tasks that die, and objects that are deleted under them.

use serde_json::{Value, json};

use crate::{
    machine,
    space::{Space, kubectl, text},
    support::{assert_has, attempt, each, edge, lines_in, merged, names_in, wait, write},
};

fn evict(space: &Space, pod: &str) -> Result<String, String> {
    let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}});
    write(space.join("eviction.json"), eviction.to_string());
    let url = format!("/api/v1/namespaces/{}/pods/{pod}/eviction", space.name);
    kubectl(&["create", "--raw", &url, "-f", space.join("eviction.json").to_str().unwrap()])
}

/// Two writers, and a reader that starts only once both have succeeded.
pub fn map_and_reduce(space: &Space, name: &str, writers: Value, more: Value) -> Value {
    let late = json!({"manager": {"shuffle": {"slowStart": {"min": 1, "max": 1}}}});
    let vertices = json!([
        space.probe("W", 2, merged(json!({"emit": 100}), writers)),
        merged(space.probe("R", 1, json!({})), late)
    ]);
    space.dag(name, vertices, json!([edge("W", "R", "OrderedPartitioned", json!({}))]), more)
}

#[test]
fn a_lost_master_fails_its_dag_unless_that_has_retries() {
    let space = Space::new();
    let waiting = |name: &str, more| space.one_task(name, json!({"gate": "open"}), more);
    let hog = merged(space.probe("Only", 1, json!({})), json!({"manager": {"class": "fixtures.Plugins$HogsMaster"}}));
    space.apply(&[
        space.session(json!({"master": {"javaOpts": ["-XX:TieredStopAtLevel=1", "-XX:MaxDirectMemorySize=8g"]}})),
        waiting("a-deleted", json!({})),
        waiting("b-retried", json!({"retries": 1})),
        space.dag("c-memory", json!([hog]), json!([]), json!({})),
        space.one_task("d-queued", json!({}), json!({})),
    ]);
    space.await_start("a-deleted", 1);
    space.kubectl(&["delete", "pod/s-master", "--wait=false"]);
    assert_has(&space.ends("a-deleted", "Failed", "MasterLost")["message"], &["outcome of this attempt is unknown"]);
    space.await_start("b-retried", 1);
    machine::signal(&space.pod("s-master"), "KILL");
    space.reaches("tezdags", "b-retried", json!({"reason": "BackOff"}));
    space.touch("open");
    assert_has(&space.ends("c-memory", "Failed", "MasterLost")["message"], &["memory"]);
    assert_eq!(space.succeeds("b-retried")["attempts"], 2);
    space.succeeds("d-queued");
    assert_eq!(["a-deleted", "b-retried", "d-queued"].map(|dag| space.executions(dag)), [1, 2, 1]);
}

#[test]
fn recovery_continues_without_redoing_committed_work() {
    let space = Space::new();
    let sink = |path: &str| json!({"sinks": [{"name": "Out", "format": "Text", "path": path}]});
    let vertices = json!([
        merged(space.probe("Early", 2, json!({"emit": 10})), sink("out/early")),
        merged(space.probe("Late", 1, json!({"emit": 10, "gate": "open"})), sink("out/late")),
    ]);
    let secret = "kept-out-of-the-log";
    space.apply(&[
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"}, "stringData": {"key": secret}}),
        space.session(json!({"recovery": {"directory": "logs"}, "secretConfig": {"fs.example.key": {"name": "keys", "key": "key"}}})),
        space.one_task("a", json!({}), json!({})),
        space.dag("b", vertices, json!([]), json!({"prepare": [{"delete": "out"}]})),
        space.one_task("c", json!({}), json!({})),
    ]);
    wait("the early vertex has succeeded", || {
        space.status("b")["vertices"].as_array().is_some_and(|all| all.iter().any(|it| it["state"] == "SUCCEEDED"))
    });
    space.await_start("b", 3);
    let before = space.status("b");
    assert!(attempt(std::process::Command::new("grep").args(["-r", secret]).arg(space.join("logs"))).is_err());
    machine::signal(&space.pod("s-master"), "KILL");
    space.await_start("b", 4);
    space.kubectl(&["delete", "pod/s-master", "--wait=false"]);
    space.await_start("b", 5);
    space.touch("open");
    let after = space.ends("b", "Succeeded", "Recovered");
    assert_eq!((&after["attempts"], &after["dagId"], space.done("b", "Early").len()), (&json!(1), &before["dagId"], 2));
    assert_eq!(["out/early", "out/late"].map(|path| lines_in(&space.join(path)).len()), [20, 10]);
    space.succeeds("c");
    space.edit("tezsession", "s", json!({"suspend": true}));
    space.reaches("tezsessions", "s", json!({"phase": "SHUTDOWN"}));
    assert_eq!((names_in(space.join("logs")), space.executions("a")), (vec![], 1));
}

#[test]
fn tez_redoes_what_a_lost_or_evicted_worker_had_and_a_busy_master_stays() {
    let space = Space::new();
    let one_chance = json!({"config": {"tez.am.task.max.failed.attempts": 1}});
    space.apply(&[
        space.session(json!({"workers": {"max": 1}})),
        map_and_reduce(&space, "a-killed", json!({"gate": "a-killed", "only": 1}), one_chance.clone()),
        map_and_reduce(&space, "b-evicted", json!({"gate": "b-evicted", "only": 1}), one_chance),
    ]);
    for dag in ["a-killed", "b-evicted"] {
        wait("one writer has succeeded", || space.status(dag)["vertices"][0]["succeeded"] == 1);
        space.await_start(dag, 2);
        assert_has(evict(&space, "s-master").unwrap_err(), &["disruption budget"]);
        match dag {
            "a-killed" => machine::signal(&space.pod("s-worker-1"), "KILL"),
            _ => drop(evict(&space, "s-worker-1").unwrap()),
        }
        space.await_start(dag, 4);
        space.touch(dag);
        assert_has(&space.ends(dag, "Succeeded", "Recovered")["message"], &["worker s-worker-1 was lost"]);
        assert_eq!(space.sums(dag, "R"), each(20));
    }
    wait("the idle master can be evicted", || evict(&space, "s-master").is_ok());
}

#[test]
#[ignore = "slow: waits for a timeout"]
fn a_worker_that_is_cut_off_stops_and_the_dag_finishes_elsewhere() {
    let space = Space::new();
    space.apply(&[space.session(json!({})), space.one_task("d", json!({"gate": "open"}), json!({}))]);
    let worker = space.pod_of(&space.await_start("d", 1)[0]);
    let cut = machine::cut_off(&worker);
    wait("the worker has ended", || {
        let now = space.pod("s-worker-1");
        now["metadata"]["uid"] != worker["metadata"]["uid"] || now["status"]["phase"] == "Failed"
    });
    assert_eq!(space.executions("d"), 1, "the task was started elsewhere while it still ran");
    space.await_start("d", 2);
    drop(cut);
    space.touch("open");
    space.succeeds("d");
    assert_eq!(space.done("d", "Only").len(), 1);
}

#[test]
fn a_task_that_outgrows_memory_or_disk_fails_alone() {
    let space = Space::new();
    let session = space.session(json!({"workers": {"max": 1, "scratch": {"size": "100Mi"}}, "config": {
        "tez.task.launch.cmd-opts": "-XX:TieredStopAtLevel=1 -XX:MaxDirectMemorySize=8g", "tez.runtime.optimize.local.fetch": false,
    }}));
    space.apply(&[session]);
    for (mischief, cause) in [("hog", "MiB of memory, where it has 320 MiB"), ("fill", "scratch disk of 100 MiB")] {
        // The first attempt of one writer misbehaves, once the other has left its output on the same worker.
        space.apply(&[map_and_reduce(
            &space,
            mischief,
            json!({mischief: true, "only": 1, "once": true, "gate": mischief}),
            json!({}),
        )]);
        wait("one writer has succeeded", || space.status(mischief)["vertices"][0]["succeeded"] == 1);
        space.touch(mischief);
        assert_has(&space.ends(mischief, "Succeeded", "Recovered")["message"], &[cause]);
        assert_eq!((space.sums(mischief, "R"), space.executions(mischief)), (each(20), 4));
    }
    space.apply(&[space.one_task(
        "always",
        json!({"hog": true}),
        json!({"config": {"tez.am.task.max.failed.attempts": 1}}),
    )]);
    assert_has(&space.ends("always", "Failed", "TaskFailed")["message"], &["vertex Only", "MiB of memory"]);
}

#[test]
fn objects_made_again_under_one_name_are_not_mixed_up() {
    let space = Space::new();
    space.apply(&[space.session(json!({})), space.one_task("d", json!({"gate": "never"}), json!({}))]);
    space.await_start("d", 1);
    space.kubectl(&[
        "patch",
        "tezdag/d",
        "--type=json",
        "-p",
        r#"[{"op": "add", "path": "/metadata/finalizers/-", "value": "example.com/other"}]"#,
    ]);
    space.kubectl(&["delete", "tezdag/d", "--wait=false"]);
    space.kubectl(&["patch", "tezdag/d", "--type=merge", "-p", r#"{"metadata": {"finalizers": null}}"#]);
    space.apply(&[space.one_task("d", json!({"gate": "open"}), json!({}))]);
    space.await_start("d", 2);
    wait("status names the second DAG", || text(&space.status("d")["dagId"]).ends_with("_2"));
    let old_master = space.master_uid();
    space.kubectl(&["delete", "tezsession/s", "--cascade=orphan"]);
    space.apply(&[space.session(json!({})), space.one_task("e", json!({}), json!({}))]);
    assert!(text(&space.ends("d", "Killed", "SessionDeleted")["dagId"]).ends_with("_2"));
    space.succeeds("e");
    assert_ne!(space.master_uid(), old_master);
}

#[test]
fn a_busy_namespace_can_be_deleted_also_with_a_master_in_a_crash_loop() {
    let space = Space::new();
    let crashing = merged(
        space.session(json!({"master": {"javaOpts": ["-XX:+NoSuchOption"]}})),
        json!({"metadata": {"name": "crashing"}}),
    );
    let own = json!({"sessionRef": null, "session": space.session(json!({}))["spec"]});
    space.apply(&[
        space.session(json!({})),
        crashing,
        space.one_task("a", json!({"stubborn": true}), json!({})),
        space.one_task("b", json!({}), json!({})),
        space.one_task("own", json!({"gate": "never"}), own),
        space.one_task("retried", json!({}), json!({"sessionRef": {"name": "crashing"}, "retries": 100})),
    ]);
    ["a", "own"].iter().for_each(|dag| _ = space.await_start(dag, 1));
    space.says("tezdags", "retried", json!({"reason": "BackOff"}), &["NoSuchOption"]);
    space.kubectl(&["delete", "namespace", &space.name, "--timeout=200s"]);
}

#[test]
fn a_task_whose_workers_keep_breaking_down_fails_but_deleted_workers_cost_nothing() {
    let space = Space::new();
    let dag = space.one_task("d", json!({"gate": "never"}), json!({}));
    space.apply(&[space.session(json!({"workers": {"max": 8}})), dag]);
    for run in 1..=8 {
        let worker = space.pod_of(&space.await_start("d", run)[run - 1]);
        if run <= 4 {
            space.kubectl(&["delete", "pod", text(&worker["metadata"]["name"]), "--wait=false"]);
        } else {
            machine::signal(&worker, "KILL");
        }
    }
    let status = space.ends("d", "Failed", "WorkerFailed");
    assert_has(&status["message"], &["4 workers broke down while they ran task 0 of vertex Only", "signal 9"]);
}

#[test]
#[ignore = "slow: the kubelet looks at disks every few seconds"]
fn a_task_that_has_its_workers_evicted_fails_with_the_kubelets_words() {
    let space = Space::new();
    let small_disk = json!({"containers": [{"name": "tez", "resources": {"limits": {"ephemeral-storage": "20Mi"}}}]});
    let dag = space.one_task("d", json!({"fill": true}), json!({}));
    space.apply(&[space.session(json!({"workers": {"podTemplate": {"spec": small_disk}}})), dag]);
    space.await_start("d", 4);
    assert_has(&space.ends("d", "Failed", "WorkerFailed")["message"], &["4 workers broke down", "ephemeral"]);
}
