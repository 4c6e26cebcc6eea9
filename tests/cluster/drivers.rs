//! Java programs as steps, and the promises for them.

use serde_json::{Value, json};

use crate::{
    machine,
    space::{Space, text},
    support::{assert_has, java, merged, steps::program, until, wait},
};

impl Space {
    /// The session `s`, asleep.
    pub fn sleeping_session(&self, more: Value) {
        let client = json!({"tez.am.resource.memory.mb": 600, "tez.am.launch.cmd-opts": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"});
        self.apply(&[self.session(merged(json!({"idleTimeout": "1s", "config": client}), more))]);
    }

    #[track_caller]
    pub fn await_call(&self, step: &str, count: usize) {
        wait(&format!("{step} has been called {count} times"), || self.calls(step).len() >= count);
    }

    pub fn driver_pod(&self, dag: &str) -> Option<Value> {
        self.list("pods").into_iter().find(|pod| pod["metadata"]["ownerReferences"][0]["name"] == dag)
    }

    fn opened_sessions(&self) -> Vec<Value> {
        self.list("tezsessions").into_iter().filter(|session| !session["spec"]["client"].is_null()).collect()
    }
}

#[test]
fn a_driver_gets_all_that_oozie_would_give_it_and_wakes_no_master() {
    let space = Space::new();
    space.sleeping_session(json!({"logDirectory": "logs"}));
    java::main("Program", &["write-tokens".as_ref(), &space.join("tokens")]);
    space.kubectl(&[
        "create",
        "secret",
        "generic",
        "tokens",
        &format!("--from-file=file={}", space.join("tokens").display()),
    ]);
    let asleep = space.reaches("tezsessions", "s", json!({"phase": "SHUTDOWN"}));
    let full = merged(space.full_driver(), json!({"spec": {"driver": {"tokens": {"name": "tokens", "key": "file"}}}}));
    space.kubectl(&["create", "role", "dags", "--verb=get,create", "--resource=tezdags"]);
    space.kubectl(&["create", "rolebinding", "dags", "--role=dags", "--user=author"]);
    wait("an author may not take the tokens", || {
        space
            .try_apply(std::slice::from_ref(&full), &["--as=author"])
            .unwrap_err()
            .contains("needs the right to get that Secret")
    });
    space.apply(&[full, program("throws", json!(["throw", "row 7"]), json!({"retries": 1, "retryInterval": "1s"}))]);

    let status = space.succeeds("full");
    space.check_full_driver();
    assert_eq!((&space.calls("full")[0]["tokens"], &space.calls("full")[0]["keys"]), (&json!(true), &json!(1)));
    assert_eq!(status["outputs"], json!({"": " a  b ", "'\"$HOME `id` \\": "@file", "*": "é\n字"}));
    let kept = space.join(text(&status["logs"]).split_once("/data/").unwrap().1).join("driver.log");
    for log in [space.plugin(&["logs", "full"]).unwrap(), std::fs::read_to_string(kept).unwrap()] {
        assert_has(log, &["the program says hello", "the program complains"]);
    }
    assert_has(&space.ends("throws", "Failed", "DriverException")["message"], &["IllegalStateException: row 7"]);
    assert_eq!(space.calls("throws").len(), 2);
    space.kubectl(&["delete", "pods", "--all"]);
    assert_has(space.plugin(&["logs", "throws"]).unwrap(), &["at fixtures.Program.main"]);
    assert_eq!(space.get("tezsessions", "s")["status"], asleep);
}

#[test]
fn the_sessions_that_a_driver_opens_end_with_it() {
    let space = Space::new();
    space.sleeping_session(json!({"hadoopUser": "alice"}));
    let on_tez = |name: &str, millis: u32| {
        program(name, json!(["sleep-on-tez", millis]), json!({"driver": {"captureOutput": true}}))
    };
    let only_driver_pods_are_left =
        || space.list("pods").iter().all(|pod| !text(&pod["metadata"]["name"]).starts_with("application-"));
    space.apply(&[on_tez("works", 1)]);
    assert_eq!(space.succeeds("works")["outputs"]["state"], "SUCCEEDED");
    assert!(only_driver_pods_are_left());
    assert_eq!(space.opened_sessions()[0]["metadata"]["ownerReferences"][0]["name"], "works");
    assert_eq!(crate::support::names_in(space.join(".tez-staging")), [""; 0]);

    let is_running = |session: &Value| session["status"]["phase"] == "RUNNING" && session["status"]["workers"] == 1;
    space.apply(&[on_tez("cancelled", 1_000_000), on_tez("dies", 1_000_000)]);
    wait("both run a DAG", || space.opened_sessions().iter().filter(|session| is_running(session)).count() == 2);
    let name = space.driver_pod("dies").unwrap()["metadata"]["name"].take();
    let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}});
    crate::support::write(space.join("eviction.json"), eviction.to_string());
    let url = format!("/api/v1/namespaces/{}/pods/{}/eviction", space.name, text(&name));
    assert_has(
        space.try_kubectl(&["create", "--raw", &url, "-f", space.join("eviction.json").to_str().unwrap()]).unwrap_err(),
        &["disruption budget"],
    );
    space.plugin(&["cancel", "cancelled"]).unwrap();
    machine::signal(&space.driver_pod("dies").unwrap(), "KILL");
    space.ends("cancelled", "Killed", "Cancelled");
    space.ends("dies", "Failed", "DriverLost");
    assert!(only_driver_pods_are_left());
    space.kubectl(&["delete", "tez", "--all"]);
    space.empties(&["pods", "secrets", "tezsessions"]);
}

#[test]
fn a_drivers_token_opens_only_sessions_like_its_own() {
    let space = Space::new();
    space.sleeping_session(json!({}));
    space.open_all_sessions_to("default");
    space.template(json!({"image": "localhost/other:1"}));
    let elsewhere = json!({"driver": {"config": {"tez.operator.namespace": "default"}}});
    let other = json!({"driver": {"config": {"tez.operator.template": "clients"}}});
    space.apply(&[
        program("elsewhere", json!(["sleep-on-tez", 1]), elsewhere),
        program("other", json!(["sleep-on-tez", 1]), other),
    ]);
    assert_has(&space.ends("elsewhere", "Failed", "DriverException")["message"], &["only in its own namespace"]);
    let opened = until("it has opened a session", || space.opened_sessions().pop());
    assert_eq!(opened["spec"]["image"], Value::Null);
}

#[test]
#[ignore = "slow: needs the cluster to itself"]
fn a_driver_runs_once_however_the_operator_dies_and_keeps_its_deadline_alone() {
    let space = Space::alone();
    space.sleeping_session(json!({}));
    for point in ["before-submit", "after-submit", "before-result"] {
        let leader = machine::arm(point);
        space.apply(&[program(point, json!(["return"]), json!({}))]);
        assert_eq!((&space.succeeds(point)["attempts"], space.calls(point).len()), (&json!(1), 1));
        // A container that crashes again is restarted ever more slowly.
        crate::space::kubectl(&["-n", machine::OPERATOR, "delete", "pod", text(&leader["metadata"]["name"])]).unwrap();
    }
    space.apply(&[program("late", json!(["hang"]), json!({"deadline": "15s"}))]);
    space.await_call("late", 1);
    let back = machine::stop_operators();
    wait("it has ended by itself", || space.driver_pod("late").unwrap()["status"]["phase"] == "Failed");
    drop(back);
    space.ends("late", "Killed", "DeadlineExceeded");
}

#[test]
fn a_result_with_large_outputs_survives_many_containers_and_the_loss_of_its_pod() {
    let space = Space::new();
    let image = machine::leader()["spec"]["containers"][0]["image"].take();
    let restricted = json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
    let sidecar =
        |i| json!({"name": format!("c{i}"), "image": image, "command": ["true"], "securityContext": restricted});
    space.sleeping_session(
        json!({"master": {"podTemplate": {"spec": {"containers": Vec::from_iter((0..4).map(sidecar))}}}}),
    );
    let more = json!({"driver": {"captureOutput": true}, "retries": 1});
    space.apply(&[program("large", json!(["output", "k", "x".repeat(60_000)]), more.clone())]);
    assert_eq!(text(&space.succeeds("large")["outputs"]["k"]).len(), 60_000);

    // Its session cannot end for as long as this finalizer keeps the master's pod.
    space.apply(&[program("opens", json!(["sleep-on-tez", 1]), more)]);
    let is_master = |name: &String| name.starts_with("application-") && name.ends_with("-master");
    let master = until("its session has a master", || space.names("pods").into_iter().find(is_master));
    let finalizers = |value: Value| {
        space.kubectl(&[
            "patch",
            "pod",
            &master,
            "--type=merge",
            "-p",
            &json!({"metadata": {"finalizers": value}}).to_string(),
        ])
    };
    finalizers(json!(["example.com/held"]));
    space.says("tezdags", "opens", json!({"reason": "Stopping"}), &["the sessions that it opened"]);
    space.kubectl(&["delete", "pod", text(&space.driver_pod("opens").unwrap()["metadata"]["name"])]);
    finalizers(Value::Null);
    assert_eq!(space.succeeds("opens")["outputs"]["state"], "SUCCEEDED");
    assert_eq!([space.calls("large").len(), space.calls("opens").len()], [1, 1]);
}
