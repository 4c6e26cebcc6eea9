//! A session's workers, settings and edits.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::{
    space::{Space, condition, text},
    support::{assert_has, each, edge, merged, until, wait},
};

#[test]
fn the_first_dag_runs_in_prewarmed_jvms() {
    let space = Space::new();
    space.apply(&[space.session(json!({"prewarm": 2, "files": ["fixtures.jar"]}))]);
    let ready = space.reaches("tezsessions", "s", json!({"phase": "READY"}));
    space.reaches("tezsessions", "s", json!({"workers": 1}));
    let warm = until("two JVMs wait", || Some(space.processes("s-worker-1", "java")).filter(|jvms| jvms.len() == 2));
    let status = space.get("tezsessions", "s")["status"].take();
    assert_eq!(
        [&status["phase"], &status["idleSince"], &status["recentDags"]],
        [&ready["phase"], &ready["idleSince"], &Value::Null]
    );

    space.apply(&[space.dag(
        "d",
        json!([space.probe("Two", 2, json!({"gate": "open"}))]),
        json!([]),
        json!({"files": null}),
    )]);
    let used: BTreeSet<u64> = space.await_start("d", 2).iter().map(|task| task["pid"].as_u64().unwrap()).collect();
    space.touch("open");
    assert!(text(&space.succeeds("d")["dagId"]).ends_with("_1"));
    assert_eq!((&used, &space.processes("s-worker-1", "java")), (&warm, &warm));
    assert_eq!(space.names("pods"), ["s-master", "s-worker-1"]);
}

#[test]
fn a_full_pool_of_idle_jvms_makes_room_and_those_that_fit_are_kept() {
    let space = Space::new();
    space.apply(&[space.session(json!({"prewarm": 2, "workers": {"max": 1, "idleTimeout": "never"}}))]);
    space.reaches("tezsessions", "s", json!({"workers": 1}));
    let dag = |name: &str, tasks, more: Value| {
        space.dag(name, json!([merged(space.probe("V", tasks, json!({"gate": "open"})), more)]), json!([]), json!({}))
    };
    let jvms =
        |dag: &str| BTreeSet::from_iter(space.records("started", dag).iter().map(|task| task["pid"].as_u64().unwrap()));
    space.apply(&[
        dag("a-fills", 2, json!({})),
        dag("b-hinted", 1, json!({"locationHints": [{"hosts": ["localhost"]}]})),
        dag("c-differs", 1, json!({"env": {"PROBE": "other"}})),
        dag("d-fits", 1, json!({})),
        dag("e-larger", 1, json!({"resources": {"memory": "640Mi"}})),
    ]);
    space.await_start("a-fills", 2);
    space.touch("open");
    space.succeeds("e-larger");
    let first = jvms("a-fills");
    assert_eq!(["b-hinted", "c-differs", "d-fits"].map(|dag| jvms(dag).is_subset(&first)), [true, false, true]);
    let heap = |dag: &str, vertex: &str| space.done(dag, vertex)[0]["heapMb"].as_u64().unwrap();
    assert!(heap("e-larger", "V") > 320);

    let larger = merged(space.probe("Larger", 0, json!({})), json!({"resources": {"memory": "600Mi"}}));
    let vertices = json!([space.probe("Small", 1, json!({})), larger]);
    space.apply(&[space.dag("paired", vertices, json!([edge("Small", "Larger", "OneToOne", json!({}))]), json!({}))]);
    space.succeeds("paired");
    assert!(heap("paired", "Small") < 320 && heap("paired", "Larger") > 320);
}

#[test]
fn idle_workers_retire_but_not_while_they_hold_data() {
    let space = Space::new();
    let workers = json!({"min": 1, "max": 3, "idleTimeout": "1s", "resources": {"memory": "320Mi"}});
    let vertices = json!([
        space.probe("W", 3, json!({"emit": 100, "gate": "write"})),
        space.probe("R", 1, json!({"gate": "read"}))
    ]);
    space.apply(&[
        space.session(json!({"workers": workers})),
        space.dag("d", vertices, json!([edge("W", "R", "Broadcast", json!({}))]), json!({})),
    ]);
    space.await_start("d", 3);
    space.touch("write");
    space.await_start("d", 4);
    let workers = ["s-worker-1", "s-worker-2", "s-worker-3"];
    wait("only the reader's JVM is left", || {
        workers.iter().map(|pod| space.processes(pod, "java").len()).sum::<usize>() == 1
    });
    space.reaches("tezsessions", "s", json!({"workers": 3}));
    space.touch("read");
    space.succeeds("d");
    assert_eq!((space.sums("d", "R"), space.executions("d")), (each(30), 4));
    wait("one worker is left", || space.names("pods").len() == 2);
    space.reaches("tezsessions", "s", json!({"workers": 1, "phase": "READY"}));
}

#[test]
fn settings_come_in_order_secrets_stay_secret_and_any_uid_works() {
    let space = Space::new();
    let secret = "s3cr3t-<&>-value";
    let site = |names: &str, value: &str| {
        let properties =
            names.chars().map(|name| format!("<property><name>{name}</name><value>{value}</value></property>"));
        format!("<?xml version=\"1.0\"?>\r\n<configuration>{}</configuration>", properties.collect::<String>())
    };
    let files = json!({"core-site.xml": site("abcde", "core"), "hdfs-site.xml": site("bcde", "hdfs"), "tez-site.xml": site("cde", "tez")});
    let template = json!({"metadata": {"labels": {"team": "etl"}}, "spec": {"securityContext": {"runAsUser": 1_000_660_000, "runAsGroup": 0}}});
    space.apply(&[
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "etl"}}),
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "site"}, "data": files}),
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"}, "stringData": {"key": format!("{secret}\n")}}),
        space.session(json!({
            "siteConfigMap": {"name": "site"}, "config": {"d": true, "e": 5}, "secretConfig": {"e": {"name": "keys", "key": "key"}},
            "hadoopUser": "alice", "serviceAccountName": "etl", "master": {"podTemplate": template}, "workers": {"podTemplate": template},
        })),
        space.one_task("d", json!({"settings": "a,b,c,d,e"}), json!({})),
        space.one_task("leaks", json!({"fail": "wrong key", "failWith": "e"}), json!({})),
    ]);
    space.succeeds("d");
    let seen = &space.done("d", "Only")[0];
    assert_eq!(
        ["a", "b", "c", "d", "e", "user"].map(|name| text(&seen[name])),
        ["core", "hdfs", "tez", "true", secret, "alice"]
    );
    assert_has(&space.ends("leaks", "Failed", "TaskFailed")["message"], &["wrong key [secret]"]);
    for pod in ["s-master", "s-worker-1"] {
        assert_eq!(space.shell(pod, "id -u; ls /var/run/secrets 2>/dev/null || true"), "1000660000\n");
        assert_eq!(
            [&space.pod(pod)["metadata"]["labels"]["team"], &space.pod(pod)["spec"]["serviceAccountName"]],
            ["etl"; 2]
        );
        assert!(!space.log(pod).contains(secret), "{pod}'s log holds the secret");
    }
    assert!(!space.kubectl(&["get", "tez,pods,events,configmaps", "-o", "yaml"]).contains(secret));
}

#[test]
fn an_edit_or_a_suspension_waits_for_the_running_dag() {
    let space = Space::new();
    let dag = |name: &str| space.one_task(name, json!({"gate": name, "settings": "colour"}), json!({}));
    space.apply(&[space.session(json!({"config": {"colour": "red"}})), dag("a"), dag("b"), dag("c")]);
    space.await_start("a", 1);
    space.edit("tezsession", "s", json!({"config": {"colour": "blue"}}));
    let edited = space.reaches("tezsessions", "s", json!({"phase": "RUNNING", "reason": "SpecChanged"}));
    assert_eq!(condition(&edited, "Reconciling"), "True");
    space.touch("a");
    space.await_start("b", 1);
    space.edit("tezsession", "s", json!({"suspend": true}));
    space.reaches("tezdags", "c", json!({"phase": "Pending", "reason": "SessionSuspended"}));
    space.touch("b");
    space.reaches("tezsessions", "s", json!({"phase": "SHUTDOWN", "reason": "Suspended"}));
    assert_eq!(["a", "b"].map(|dag| space.done(dag, "Only")[0]["colour"].clone()), ["red", "blue"]);
    assert_eq!(
        (["a", "b"].map(|dag| space.succeeds(dag)["attempts"].clone()), space.executions("c")),
        ([json!(1), json!(1)], 0)
    );
}

#[test]
fn a_master_that_cannot_start_says_why_and_starts_once_its_site_file_is_mended() {
    let space = Space::new();
    let site_with = |authentication: &str| {
        let file = crate::support::site(&json!({"hadoop.security.authentication": authentication}));
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "site"}, "data": {"core-site.xml": file}})
    };
    space.apply(&[
        site_with("kerberos"),
        space.session(json!({"siteConfigMap": {"name": "site"}})),
        space.one_task("d", json!({}), json!({})),
    ]);
    let message = &space.ends("d", "Failed", "StartFailed")["message"];
    assert_has(message, &["core-site.xml sets hadoop.security.authentication"]);
    wait("the session is stalled", || condition(&space.get("tezsessions", "s")["status"], "Stalled") == "True");
    space.apply(&[site_with("simple"), space.one_task("again", json!({}), json!({"retries": 1}))]);
    space.succeeds("again");
    space.kubectl(&["wait", "--for=condition=Ready", "tezsession/s", "--timeout=240s"]);
}

#[test]
fn a_worker_that_was_started_ahead_waits_for_its_node_until_no_dag_needs_it() {
    let space = Space::new();
    let gated = json!({"podTemplate": {"spec": {"schedulingGates": [{"name": "test"}]}}});
    space.apply(&[space.session(json!({"workers": gated})), space.one_task("d", json!({}), json!({}))]);
    let worker = || space.pod("s-worker-1")["metadata"]["uid"].take();
    let first = until("there is a worker", || Some(worker()).filter(|uid| !uid.is_null()));
    space.reaches("tezdags", "d", json!({"phase": "Running", "reason": "SchedulingGated"}));
    assert_eq!(worker(), first);
    space.edit("tezdag", "d", json!({"cancel": true}));
    wait("the worker has gone", || worker().is_null());
}

#[test]
fn scratch_can_be_a_volume_of_a_storage_class() {
    let space = Space::new();
    let disk = space.join("disk");
    std::fs::create_dir(&disk).unwrap();
    std::fs::set_permissions(&disk, std::os::unix::fs::PermissionsExt::from_mode(0o777)).unwrap();
    let name = format!("{}-scratch", space.name);
    space.apply(&[
        json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": {
            "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "storageClassName": name, "hostPath": {"path": disk},
        }}),
        space.session(json!({"workers": {"max": 1, "scratch": {"size": "1Gi", "storageClassName": name}}})),
        space.one_task("d", json!({}), json!({})),
    ]);
    space.succeeds("d");
    assert_eq!(crate::support::names_in(&disk), ["files", "jvms", "local"]);
    space.kubectl(&["delete", "tezsession/s"]);
    wait("the claim has gone", || space.names("persistentvolumeclaims") == ["data"]);
    space.kubectl(&["delete", "pv", &name]);
}
