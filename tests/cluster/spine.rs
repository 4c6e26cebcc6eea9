//! From `kubectl apply` to a result, and back to no pods.

use std::{
    collections::BTreeSet,
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use serde_json::{Value, json};

use crate::{
    hive, machine,
    space::{Space, condition, text},
    support::{assert_has, counts_in, examples, features, seeded_text, wait},
    upgrade,
};

const COMPANIONS: [&str; 4] = ["pods", "secrets", "networkpolicies", "poddisruptionbudgets"];

#[test]
fn the_example_manifests_count_words_as_they_are() {
    let space = Space::new();
    let expected = seeded_text(&space.join("input"), 3);
    space.kubectl(&["apply", "-f", &examples::file("session"), "-f", &examples::file("wordcount")]);
    space.kubectl(&["wait", "--for=condition=Complete", "tezdag/wordcount", "--timeout=240s"]);
    assert_eq!(counts_in(&space.join("counts")), expected);

    let status = space.status("wordcount");
    assert_eq!(
        status["counters"]["org.apache.tez.common.counters.TaskCounter"]["REDUCE_INPUT_RECORDS"],
        expected.values().sum::<u64>()
    );
    assert_eq!(
        status["vertices"][1],
        json!({"name": "Summation", "state": "SUCCEEDED", "total": 2, "succeeded": 2, "running": 0, "failed": 0, "inputs": [0]})
    );
    space.reaches("tezsessions", "analytics", json!({"phase": "READY", "workers": 2}));
    let table = space.kubectl(&["get", "tezsessions,tezdags"]).split_whitespace().collect::<Vec<_>>().join(" ");
    assert_has(
        table,
        &["PHASE REASON WORKERS DAG TASKS QUEUE OWNER", "analytics READY 2", "wordcount Succeeded 8/8 analytics"],
    );
    wait("the events are there", || space.list("events").iter().any(|event| event["reason"] == "Succeeded"));
}

#[test]
#[ignore = "slow: needs deploy/dev/release-image.sh"]
fn the_release_image_installs_counts_words_and_answers_hive() {
    let space = Space::alone();
    let search = "strings /usr/local/bin/tez-operator | awk '/tmp.faults/ {n++} END {print (n > 0)}'";
    assert_eq!(machine::in_operator(&machine::leader(), search).unwrap(), "1\n", "a debug build has fault points");
    let _as_before = upgrade::current();
    // These are the steps of docs/installing.md, which name no tag.
    machine::dev(&format!(
        "helm uninstall tez-operator --namespace tez-operator --wait
         helm install tez-operator charts/tez-operator --namespace tez-operator --create-namespace --set image.repository=$IMAGE
         {}; helm test tez-operator --namespace tez-operator",
        machine::AWAIT_ROLLOUT
    ));
    let expected = seeded_text(&space.join("input"), 8);
    space.apply(&[space.session(json!({})), features::wordcount("d", json!({}))]);
    space.succeeds("d");
    assert_eq!(counts_in(&space.join("counts")), expected);
    assert_eq!(space.shell("s-worker-1", search), "0\n");

    let (_warehouse, mut client) = hive::warehouse(&space, json!({}));
    assert_eq!(client.sql("a", "select day, sum(n) from t group by day order by day"), json!(["mon 3", "tue 3"]));
}

#[test]
fn a_session_follows_its_master_sleeps_and_wakes() {
    let space = Space::new();
    space.apply(&[space.session(json!({"suspend": true, "idleTimeout": "5s"}))]);
    space.reaches("tezsessions", "s", json!({"phase": "SHUTDOWN", "reason": "Suspended"}));
    let mut watch = Command::new("kubectl");
    watch.args(["-n", &space.name, "get", "tezsession/s", "--watch", "-o", "jsonpath={.status.phase}{\"\\n\"}"]);
    let mut watch = watch.stdout(Stdio::piped()).spawn().unwrap();
    let mut phases = BufReader::new(watch.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(phases.next().unwrap(), "SHUTDOWN");

    space.apply(&[space.one_task("first", json!({"gate": "open"}), json!({}))]);
    space.reaches("tezdags", "first", json!({"phase": "Pending", "reason": "SessionSuspended"}));
    space.edit("tezsession", "s", json!({"suspend": false}));
    let first = space.reaches("tezsessions", "s", json!({"phase": "RUNNING", "currentDag": "first", "workers": 1}));
    space.touch("open");
    let asleep = space.reaches("tezsessions", "s", json!({"phase": "SHUTDOWN", "reason": "IdleTimeout"}));
    assert_eq!(space.names("pods"), [""; 0]);
    assert_eq!((condition(&asleep, "Ready"), text(&asleep["recentDags"][0]["name"])), ("True", "first"));
    space.empties(&COMPANIONS);
    let mut seen = vec![phases.find(|phase| phase != "SHUTDOWN").unwrap()];
    seen.extend(phases.take_while(|phase| phase != "SHUTDOWN"));
    seen.dedup();
    assert_eq!(seen, ["INITIALIZING", "READY", "RUNNING", "READY"]);
    watch.kill().unwrap();
    watch.wait().unwrap();

    space.apply(&[space.one_task("second", json!({}), json!({}))]);
    space.succeeds("second");
    let session = space.get("tezsessions", "s");
    assert_ne!(session["status"]["applicationId"], first["applicationId"]);
    assert_eq!(session["metadata"]["generation"], 2);
}

#[test]
fn dags_applied_together_take_turns_in_one_jvm() {
    let space = Space::new();
    let names = ["a", "b", "c", "d"];
    let mut objects: Vec<Value> =
        names.iter().map(|name| space.one_task(name, json!({"gate": "open"}), json!({}))).collect();
    objects.push(space.session(json!({})));
    space.apply(&objects);
    space.await_start("a", 1);
    space.says("tezdags", "b", json!({"phase": "Queued", "reason": "SessionBusy"}), &["DAG a"]);
    space.touch("open");
    let times: Vec<jiff::Timestamp> = names
        .map(|name| space.succeeds(name))
        .iter()
        .flat_map(|it| ["startTime", "finishTime"].map(|time| text(&it[time]).parse().unwrap()))
        .collect();
    assert!(times.is_sorted(), "{times:?}");
    let records: Vec<Value> = names.iter().flat_map(|name| space.records("started", name)).collect();
    assert_eq!((records.len(), BTreeSet::from_iter(records.iter().map(|it| it["jvmStart"].as_u64())).len()), (4, 1));
}

#[test]
fn a_dag_with_its_own_session_takes_it_along_and_reruns_by_revision() {
    let space = Space::new();
    space.kubectl(&["apply", "-f", &examples::file("sleep")]);
    let first = space.succeeds("sleep");
    space.empties(&["tezsessions"]);
    space.empties(&COMPANIONS);
    space.edit("tezdag", "sleep", json!({"revision": 2}));
    let second = space.succeeds("sleep");
    assert_eq!((&second["revision"], &second["attempts"]), (&json!(2), &json!(1)));
    assert_ne!(second["dagId"], first["dagId"]);
}

#[test]
fn each_failure_is_named_and_the_session_serves_the_next_dag() {
    let space = Space::new();
    let mut failures = features::failures(&space);
    let mut outside = features::wordcount("outside", json!({}));
    outside["spec"]["graph"]["vertices"][1]["sinks"][0]["path"] = "/tmp/counts".into();
    let mut large = features::wordcount("large", json!({}));
    large["spec"]["graph"]["vertices"][0]["resources"] = json!({"memory": "1Gi"});
    failures.push((outside, "UnsafeSink", vec!["/tmp/counts", "would vanish with the pod"]));
    failures.push((large, "TaskTooLarge", vec!["1024 MiB", "640 MiB"]));
    space.apply(&[space.session(json!({}))]);
    space.apply(&failures.iter().map(|(dag, ..)| dag.clone()).collect::<Vec<_>>());
    space.apply(&[features::after_failures()]);
    for (dag, reason, words) in failures {
        let status = space.ends(text(&dag["metadata"]["name"]), "Failed", reason);
        assert_has(text(&status["message"]), &words);
        assert_eq!(
            ["Failed", "Stalled", "Complete", "Reconciling"].map(|kind| condition(&status, kind)),
            ["True", "True", "False", "False"]
        );
    }
    space.succeeds("after");
    features::check_after_failures(&space);

    // Nothing of it has run, so a correction is enough.
    space.edit("tezdag", "exists", json!({"prepare": [{"delete": "counts"}]}));
    std::fs::set_permissions(space.join("counts"), std::os::unix::fs::PermissionsExt::from_mode(0o777)).unwrap();
    space.succeeds("exists");
}

#[test]
fn deleting_a_dag_or_a_session_stops_its_work() {
    let space = Space::new();
    let waiting = |name: &str| space.one_task(name, json!({"gate": "never"}), json!({}));
    space.apply(&[space.session(json!({})), waiting("a"), waiting("b"), waiting("c")]);
    let task = &space.await_start("a", 1)[0];
    space.kubectl(&["delete", "tezdag/a"]);
    assert_eq!(
        space.shell(text(&task["TEZ_OPERATOR_POD"]), &format!("test -d /proc/{} || echo gone", task["pid"])),
        "gone\n"
    );

    space.await_start("b", 1);
    space.kubectl(&["delete", "tezsession/s"]);
    space.ends("b", "Killed", "SessionDeleted");
    space.reaches("tezdags", "c", json!({"phase": "Pending", "reason": "SessionNotFound"}));
    space.empties(&COMPANIONS);
}
