//! Queues. They are the whole cluster's, so each of these tests has it to itself.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::{
    client::{Client, session_of},
    machine::{self, Undo},
    space::{Space, text},
    support::{assert_has, each, edge, merged, object, steps::program, wait},
};

/// A test session's master, and each of its workers, counts for 768Mi.
fn pods(count: u32) -> Value {
    json!({"cpu": 10, "memory": format!("{}Mi", count * 768)})
}

impl Space {
    pub fn queues(&self, queues: &[(&str, Value)]) -> Undo {
        let here = json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": self.name}}});
        self.apply(&Vec::from_iter(
            queues.iter().map(|(name, spec)| object("TezQueue", name, merged(here.clone(), spec.clone()))),
        ));
        Undo("kubectl delete tezqueues --all".into())
    }

    fn named_session(&self, name: &str, more: Value) -> Value {
        merged(self.session(more), json!({"metadata": {"name": name}}))
    }

    fn queue_status(&self, name: &str) -> Value {
        serde_json::from_str::<Value>(&self.kubectl(&["get", "tezqueue", name, "-o", "json"])).unwrap()["status"].take()
    }

    /// The most pods that there were at once while it ran.
    fn peak_during(&self, scenario: impl FnOnce() + Send) -> usize {
        let done = AtomicBool::new(false);
        std::thread::scope(|scope| {
            let watcher = scope.spawn(|| {
                let mut peak = 0;
                while !done.load(Ordering::Relaxed) {
                    let has_ended =
                        |pod: &Value| !pod["status"]["containerStatuses"][0]["state"]["terminated"].is_null();
                    peak = peak.max(self.list("pods").iter().filter(|pod| !has_ended(pod)).count());
                    std::thread::sleep(std::time::Duration::from_millis(100));
                }
                peak
            });
            let outcome = scope.spawn(scenario).join();
            done.store(true, Ordering::Relaxed);
            outcome.unwrap();
            watcher.join().unwrap()
        })
    }
}

#[test]
#[ignore = "slow: needs the cluster to itself"]
fn a_queue_holds_its_limit_across_a_restart_and_caps_its_clocks() {
    let space = Space::alone();
    let nobody = json!({"namespaceSelector": {"matchLabels": {"team": "other"}}});
    let _queues = space
        .queues(&[("q", json!({"limit": pods(3), "maxIdleTimeout": "30m", "maxDeadline": "6h"})), ("other", nobody)]);
    let dag = |name: &str, session: &str, orders| {
        space.dag(
            name,
            json!([space.probe("Only", 4, orders)]),
            json!([]),
            json!({"sessionRef": {"name": session}, "deadline": "never"}),
        )
    };
    let peak = space.peak_during(|| {
        space.apply(&[space.named_session("a", json!({"idleTimeout": "never"})), dag("first", "a", json!({"gate": "open"}))]);
        space.await_start("first", 4);
        space.apply(&[space.named_session("b", json!({})), dag("second", "b", json!({}))]);
        space.apply(&[space.named_session("intruder", json!({"queue": "other"}))]);
        space.says("tezsessions", "intruder", json!({"reason": "QueueRefused"}), &["does not select this namespace"]);
        space.says("tezdags", "second", json!({"reason": "QueueFull"}), &["queue q", "its limit"]);
        space.reaches("tezsessions", "a", json!({"queue": "q", "idleTimeout": "30m", "dagDeadline": "6h"}));
        assert_eq!(space.status("first")["deadline"], "6h");
        let expected = json!({"used": {"cpu": "150m", "memory": "2304Mi"}, "backlog": {"cpu": "100m", "memory": "1536Mi"}, "pods": 3, "waiting": 1});
        wait("the queue shows it", || Some(space.queue_status("q")).is_some_and(|status| merged(status.clone(), expected.clone()) == status));
        assert_has(space.plugin(&["top"]).unwrap(), &["150m/2304Mi", "QueueFull"]);
        drop(machine::stop_operators());
        machine::leader();
        space.touch("open");
        ["first", "second"].iter().for_each(|name| _ = space.succeeds(name));
    });
    assert_eq!(peak, 3);
    assert_eq!(space.get("tezsessions", "a")["status"]["phase"], "READY", "its idle workers were enough");
}

#[test]
fn borrowed_room_comes_back_and_no_running_task_is_killed() {
    let space = Space::alone();
    machine::upgrade("capacity.cpu=20,capacity.memory=3072Mi,sessionDefaults.startTimeout=3m");
    let _values = Undo(machine::upgrade_script("logLevel=info --set capacity=null,sessionDefaults=null"));
    let _queues = space.queues(&[("borrower", json!({})), ("owner", json!({"guaranteed": pods(2)}))]);
    let vertices =
        json!([space.probe("Map", 8, json!({"emit": 10, "gate": "open"})), space.probe("Sum", 1, json!({}))]);
    let wide = space.dag("wide", vertices, json!([edge("Map", "Sum", "OrderedPartitioned", json!({}))]), json!({}));
    let peak = space.peak_during(|| {
        space.apply(&[space.session(json!({"queue": "borrower", "workers": {"max": 3}})), wide]);
        space.await_start("wide", 6);
        wait("it borrows", || space.queue_status("borrower")["borrowed"]["memory"] == "3Gi");
        let own = json!({"sessionRef": null, "session": space.session(json!({"queue": "owner"}))["spec"]});
        space.apply(&[space.one_task("owed", json!({"gate": "later"}), own)]);
        wait("it waits for the drain", || text(&space.status("owed")["message"]).contains("on their way out"));
        space.touch("open");
        space.await_start("owed", 1);
        space.succeeds("wide");
        space.touch("later");
        space.succeeds("owed");
    });
    assert_eq!(peak, 4);
    assert_eq!(space.records("started", "wide").len(), space.records("done", "wide").len());
    assert_eq!(space.sums("wide", "Sum"), each(8));
    assert!(
        space.records("started", "wide")[6..]
            .windows(2)
            .all(|pair| pair[0]["TEZ_OPERATOR_POD"] == pair[1]["TEZ_OPERATOR_POD"])
    );
    assert_has(&space.pod("s-master")["metadata"]["annotations"], &["startTimeout\\\":\\\"3m"]);
}

#[test]
#[ignore = "slow: needs the cluster to itself"]
fn drivers_leave_room_for_their_sessions_and_clients_name_their_queue() {
    let space = Space::alone();
    let _queues = space.queues(&[("default", json!({"limit": pods(4)})), ("hive", json!({}))]);
    space.sleeping_session(json!({}));
    space.apply(&["a", "b"].map(|name| program(name, json!(["sleep-on-tez", 1]), json!({}))));
    space.reaches("tezdags", "b", json!({"reason": "QueueFull"}));
    space.template(json!({}));
    let mut client = Client::new(&space);
    let session = session_of(&client.start("named", json!({"conf": {"tez.queue.name": "root.hive"}})));
    space.reaches("tezsessions", &session, json!({"queue": "hive"}));
    let refused = client.try_start("lost", json!({"conf": {"tez.queue.name": "lost"}}));
    assert_has(
        refused.and_then(|_| client.ask("ready", "lost", json!({}))).unwrap_err(),
        &["queue lost does not exist"],
    );
    ["a", "b"].iter().for_each(|name| _ = space.succeeds(name));
}

#[test]
fn a_gated_pod_waits_for_longer_than_the_start_timeout() {
    let space = Space::new();
    let gated = json!({"podTemplate": {"spec": {"schedulingGates": [{"name": "kueue.x-k8s.io/admission"}]}}});
    let clock =
        object("TezDag", "clock", json!({"pass": {}, "dependsOn": [{"name": "nobody"}], "pendingTimeout": "3s"}));
    space.apply(&[
        space.session(json!({"startTimeout": "1s", "master": gated})),
        space.one_task("d", json!({}), json!({})),
    ]);
    space.apply(&[program("driver", json!(["return"]), json!({})), clock]);
    space.ends("clock", "Failed", "PendingTimeout");
    for dag in ["d", "driver"] {
        space.reaches("tezdags", dag, json!({"phase": "Queued", "reason": "SchedulingGated", "attempts": 0}));
    }
}
