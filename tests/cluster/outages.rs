//! The operator, the API server or a node goes away. Each of these has the cluster to itself.

use std::time::Duration;

use serde_json::{Value, json};

use crate::{
    machine::{self, OPERATOR, Undo, dev},
    pod_faults::map_and_reduce,
    space::{Space, condition, kubectl, text},
    support::{assert_has, each, features::wordcount, merged, until, wait},
};

fn restarts(pod: &Value) -> u64 {
    let now =
        machine::operator_pods().into_iter().find(|now| now["metadata"]["uid"] == pod["metadata"]["uid"]).unwrap();
    let container = &now["status"]["containerStatuses"][0];
    container["restartCount"].as_u64().unwrap() + u64::from(container["state"]["running"].is_null())
}

#[test]
fn a_crash_at_any_step_of_a_submit_runs_the_dag_once() {
    let space = Space::alone();
    space.apply(&[space.session(json!({}))]);
    for point in ["before-submit", "after-submit", "before-result"] {
        let leader = machine::arm(point);
        let before = restarts(&leader);
        space.apply(&[space.one_task(point, json!({}), json!({}))]);
        wait("the leader has crashed", || restarts(&leader) > before);
        assert_eq!((&space.succeeds(point)["attempts"], space.executions(point)), (&json!(1), 1));
    }
    let leader = machine::arm("lose-submit-reply");
    space.apply(&[space.one_task("lost-reply", json!({}), json!({}))]);
    assert_eq!((&space.succeeds("lost-reply")["attempts"], space.executions("lost-reply")), (&json!(1), 1));
    assert_eq!(machine::in_operator(&leader, "ls /tmp/faults"), Ok(String::new()), "the fault did not strike");
}

#[test]
#[ignore = "slow: needs the cluster to itself"]
fn a_dag_does_not_notice_an_upgrade_and_certificates_renew() {
    let space = Space::alone();
    let _defaults = Undo(machine::upgrade_script("certificateLifetime=2160h"));
    machine::upgrade("certificateLifetime=20s");
    space.apply(&[
        space.session(json!({"workers": {"max": 1}})),
        map_and_reduce(&space, "d", json!({"gate": "open"}), json!({})),
    ]);
    space.await_start("d", 2);
    let (master, address) = (space.master_uid(), format!("{}:7070", space.addresses("s-master")[0]));
    let first_expired = format!(
        "kubectl -n {} exec s-master -- cat /etc/tez-operator/credentials/master.crt | openssl x509 -checkend 0 || echo expired",
        space.name
    );
    wait("the master's first certificate has expired", || dev(&first_expired).contains("\nexpired"));
    dev(&format!("openssl s_client -connect {address} -alpn h2 </dev/null 2>/dev/null | openssl x509 -checkend 0"));

    // Both a new operator and a new worker must now connect afresh.
    machine::upgrade("certificateLifetime=1h");
    space.touch("open");
    let status = space.succeeds("d");
    assert_eq!((&status["reason"], space.executions("d"), space.sums("d", "R")), (&Value::Null, 3, each(20)));
    space.kubectl(&["delete", "pod/s-worker-1"]);
    space.apply(&[space.one_task("e", json!({}), json!({}))]);
    space.succeeds("e");
    assert_eq!(space.master_uid(), master);
}

#[test]
fn the_master_keeps_its_clocks_and_results_while_no_operator_runs() {
    let space = Space::alone();
    space.apply(&[
        space.session(json!({"idleTimeout": "2s"})),
        space.one_task("d", json!({"gate": "never"}), json!({"deadline": "25s"})),
    ]);
    space.await_start("d", 1);
    let back = machine::stop_operators();
    wait("deadline and idle timeout have sent the worker away", || {
        space.pod("s-worker-1")["status"]["phase"] == "Succeeded"
    });
    assert_eq!(space.status("d")["phase"], "Running");
    drop(back);
    space.ends("d", "Killed", "DeadlineExceeded");
    space.reaches("tezsessions", "s", json!({"phase": "SHUTDOWN", "reason": "IdleTimeout"}));
}

#[test]
fn a_leader_that_has_lost_its_lease_stops_acting() {
    let space = Space::alone();
    wait("both replicas are ready", || {
        machine::operator_pods().iter().filter(|pod| condition(&pod["status"], "Ready") == "True").count() == 2
    });
    let old = machine::leader();
    machine::signal(&old, "STOP");
    space.apply(&[wordcount("first", json!({"cancel": true}))]);
    space.ends("first", "Killed", "Cancelled");
    machine::signal(&old, "CONT");
    let log = || kubectl(&["-n", OPERATOR, "logs", text(&old["metadata"]["name"])]).unwrap();
    wait("it has noticed", || log().contains("lost the lease"));
    space.apply(&[wordcount("second", json!({"cancel": true}))]);
    space.ends("second", "Killed", "Cancelled");
    assert!(!log().lines().any(|line| line.contains(&space.name) && line.contains("Cancelled")));
    assert_ne!(machine::leader()["metadata"]["name"], old["metadata"]["name"]);
}

#[test]
fn late_watch_events_cause_no_false_failure_and_no_second_master() {
    let space = Space::alone();
    let leader = machine::arm("late-watches");
    let _prompt = Undo(format!(
        "kubectl -n {OPERATOR} exec {} -- rm /tmp/faults/late-watches",
        text(&leader["metadata"]["name"])
    ));
    space.apply(&[
        space.session(json!({})),
        space.one_task("a", json!({}), json!({})),
        space.one_task("b", json!({}), json!({})),
    ]);
    let master = until("there is a master", || Some(space.master_uid()).filter(|uid| !uid.is_null()));
    assert_eq!(
        ["a", "b"].map(|dag| (space.succeeds(dag)["attempts"].as_u64(), space.executions(dag))),
        [(Some(1), 1); 2]
    );
    assert_eq!((space.master_uid(), space.names("pods").len()), (master, 2));
}

#[test]
#[ignore = "slow: the outage alone takes a minute"]
fn a_minute_without_the_api_server_fails_nothing() {
    let space = Space::alone();
    space.apply(&[
        space.session(json!({})),
        space.one_task("a", json!({"gate": "open"}), json!({})),
        space.one_task("b", json!({}), json!({})),
    ]);
    space.await_start("a", 1);
    let master = space.master_uid();
    let signal = |name: &str| format!("kill -{name} $(cut -d' ' -f1 $STATE/pids/apiserver)");
    let back = Undo(signal("CONT"));
    dev(&signal("STOP"));
    space.touch("open");
    std::thread::sleep(Duration::from_secs(60));
    drop(back);
    assert_eq!(
        ["a", "b"].map(|dag| (space.succeeds(dag)["attempts"].as_u64(), space.executions(dag))),
        [(Some(1), 1); 2]
    );
    assert_eq!(space.master_uid(), master);
}

fn pinned(master: &str, workers: &str) -> Value {
    let on = |node: &str| json!({"podTemplate": {"spec": {"nodeSelector": {"kubernetes.io/hostname": node}}}});
    json!({"master": on(master), "workers": on(workers)})
}

#[test]
#[ignore = "slow: Kubernetes takes a minute to notice"]
fn a_silent_node_stalls_its_dag_until_it_is_declared_dead() {
    let space = Space::alone();
    let safe = text(&machine::leader()["spec"]["nodeName"]).to_owned();
    let silent = if safe == "n1" { "n2" } else { "n1" };
    space.apply(&[
        space.session(pinned(silent, &safe)),
        space.one_task("d", json!({"gate": "open"}), json!({"retries": 1})),
    ]);
    space.await_start("d", 1);
    let taint = "node.kubernetes.io/out-of-service=nodeshutdown:NoExecute";
    let _back = Undo(format!(
        "in_network control ip link set {silent} up; kubectl taint node {silent} {taint}- || true; kubectl wait --for=condition=Ready node/{silent} --timeout=120s"
    ));
    dev(&format!("in_network control ip link set {silent} down"));
    let status = space.reaches("tezdags", "d", json!({"phase": "Running", "reason": "NodeUnreachable"}));
    assert_has(&status["message"], &["out-of-service"]);
    assert_eq!((condition(&status, "Stalled"), space.executions("d")), ("True", 1));
    assert_eq!(condition(&space.reaches("tezsessions", "s", json!({"reason": "NodeUnreachable"})), "Stalled"), "True");

    space.edit("tezsession", "s", pinned(&safe, &safe));
    space.kubectl(&["taint", "node", silent, taint]);
    space.reaches("tezdags", "d", json!({"reason": "BackOff"}));
    space.touch("open");
    assert_eq!(space.succeeds("d")["attempts"], 2);
}

#[test]
#[ignore = "slow: needs the cluster to itself"]
fn a_drain_waits_for_the_dag() {
    let space = Space::alone();
    let dag = space.one_task("d", json!({"gate": "open"}), json!({"config": {"tez.am.task.max.failed.attempts": 1}}));
    let _open = Undo("kubectl uncordon n1 n2".into());
    space.kubectl(&["cordon", "n2"]);
    space.apply(&[space.session(json!({})), dag]);
    space.await_start("d", 1);
    space.kubectl(&["uncordon", "n2"]);
    std::thread::scope(|scope| {
        let drain = scope.spawn(|| {
            kubectl(&[
                "drain",
                "n1",
                "--delete-emptydir-data",
                "--pod-selector=tez-operator.io/session",
                "--timeout=200s",
            ])
        });
        assert_eq!(space.await_start("d", 2)[1]["TEZ_OPERATOR_NODE"], "n2");
        assert!(!drain.is_finished());
        space.touch("open");
        assert_eq!(space.succeeds("d")["attempts"], 1);
        drain.join().unwrap().unwrap();
    });
}

#[test]
#[ignore = "slow: needs the cluster to itself"]
fn a_broken_object_and_a_silent_master_with_a_long_queue_delay_no_other_session() {
    let space = Space::alone();
    let other = merged(space.session(json!({})), json!({"metadata": {"name": "other"}}));
    space.apply(&[space.session(json!({})), other, space.one_task("a", json!({"gate": "never"}), json!({}))]);
    space.await_start("a", 1);
    machine::signal(&space.pod("s-master"), "STOP");
    let mut objects: Vec<Value> = (0..500).map(|i| wordcount(&format!("queued-{i}"), json!({}))).collect();
    objects.push(wordcount("broken", json!({"config": {"a": ["not", {"a": "setting"}]}})));
    objects.push(space.one_task("free", json!({}), json!({"sessionRef": {"name": "other"}})));
    space.try_apply(&objects, &["--server-side"]).unwrap();
    space.succeeds("free");
    space.ends("broken", "Failed", "InvalidSpec");
    space.reaches("tezdags", "queued-499", json!({"phase": "Queued"}));
    space.reaches("tezdags", "a", json!({"phase": "Running", "reason": "MasterUnreachable"}));
    space.kubectl(&["delete", "--raw", &format!("/apis/tez-operator.io/v1alpha1/namespaces/{}/tezdags", space.name)]);
    space.empties(&["tezdags"]);
}
