//! TezClient's own API, through the client jar and the gateway.

use std::{fs, process::Command, time::Duration};

use serde_json::{Value, json};

use crate::{
    client::{Client, session_of},
    machine,
    space::{Space, text},
    support::{assert_has, java, merged, names_in, project, run, until, wait, write},
};

#[test]
fn a_session_runs_dags_and_tells_the_truth_about_each() {
    let space = Space::new();
    // So that the master cannot be ready before the client has asked.
    space.template(json!({"master": {"podTemplate": {"spec": {"schedulingGates": [{"name": "test"}]}}}}));
    let mut client = Client::new(&space);
    let (credential, setting) = ("a-credential-of-the-client", "a-setting-of-the-client");
    let conf =
        json!({"probe.setting": setting, "tez.am.launch.env": "OF_MASTER=yes", "tez.task.launch.env": "PROBE=task"});
    let id = client.start("a", json!({"conf": conf, "credential": credential, "proxy": "alice"}));
    assert_eq!(
        (client.call("status", "a"), client.ask("ready", "a", json!({"millis": 1}))),
        (json!("INITIALIZING"), Ok(json!(false)))
    );
    let master = format!("{}-master", session_of(&id));
    space.kubectl(&["wait", "--for=create", "pod", &master, "--timeout=4m"]);
    space.kubectl(&["patch", "pod", &master, "--type=merge", "-p", r#"{"spec": {"schedulingGates": null}}"#]);
    client.call("ready", "a");
    assert_eq!(client.call("status", "a"), "READY");
    client.call("prewarm", "a");
    client.call("ready", "a");

    let query =
        json!({"spec": {"graph": {"callerContext": {"context": "HIVE", "id": "query-7", "type": "HIVE_QUERY_ID"}}}});
    client
        .submit(
            "a",
            merged(
                space.client_dag("good", json!({"gate": "open", "counters": 1, "settings": "probe.setting"})),
                query,
            ),
        )
        .unwrap();
    assert_eq!(client.call("status", "a"), "RUNNING");
    assert_has(
        client.submit("a", space.client_dag("early", json!({}))).unwrap_err(),
        &["App master already running a DAG"],
    );
    let owner = format!("system:serviceaccount:{}:tez-client", space.name);
    wait("the DAG shows", || {
        space
            .plugin(&["status", "query-7"])
            .is_ok_and(|shown| shown.contains("Only    RUNNING") && shown.contains(&owner))
    });
    assert_has(space.plugin(&["graph", "query-7"]).unwrap(), &["●", "Only", "RUNNING", "0/1"]);
    assert_has(space.kubectl(&["get", "tezsession", &session_of(&id)]), &["RUNNING", "good", "0/1", &owner]);
    space.touch("open");
    client.ends("good", "SUCCEEDED");
    let seen = &space.done("good", "Only")[0];
    assert_eq!(
        ["user", "credential", "probe.setting", "PROBE"].map(|name| text(&seen[name])),
        ["alice", credential, setting, "task"]
    );
    assert_has(
        space.shell(&master, "cat /proc/1/environ /proc/1/cmdline"),
        &["OF_MASTER=yes", "-XX:+UseSerialGC", "-Xmx480m"],
    );
    assert_eq!(space.pod(&master)["spec"]["containers"][0]["resources"]["limits"]["memory"], "600Mi");
    let visible = space.kubectl(&["get", "tez,pods,events,configmaps", "-o", "yaml"]);
    assert!(!visible.contains(credential) && !visible.contains(setting));

    // Nobody asks about these two until a later DAG has succeeded.
    client.submit("a", space.client_dag("bad", json!({"fail": "row 7 is bad"}))).unwrap();
    client.call("ready", "a");
    client.submit("a", space.client_dag("killed", json!({"gate": "never"}))).unwrap();
    client.call("kill", "killed");
    client.call("ready", "a");
    client.submit("a", space.client_dag("last", json!({}))).unwrap();
    client.call("ready", "a");
    assert_has(client.ends("bad", "FAILED"), &["row 7 is bad"]);
    client.ends("killed", "KILLED");
    assert_eq!(
        client.ask("wait", "good", json!({"vertex": "Only"})),
        Ok(json!({"state": "SUCCEEDED", "diagnostics": [], "tasks": 1, "counter": 1}))
    );
    assert_has(client.ask("nodes", "", json!({})).unwrap_err(), &["does not serve YARN's getClusterNodes"]);

    client.call("stop", "a");
    let ended = space.reaches("tezsessions", &session_of(&id), json!({"phase": "SHUTDOWN", "reason": "Finished"}));
    assert_has(space.plugin(&["graph", &id]).unwrap_err(), &["no stock client's DAG is running"]);
    assert_eq!(ended["clientDags"], json!({"succeeded": 3, "failed": 1, "killed": 1, "last": 6}));
    assert_eq!((client.call("status", "a"), names_in(space.join(".client/staging/.tez"))), (json!("SHUTDOWN"), vec![]));
    assert_has(client.ask("wait", "last", json!({})).unwrap_err(), &["can no longer be told"]);
    space.apply(&[space.one_task("stray", json!({}), json!({"sessionRef": {"name": session_of(&id)}}))]);
    space.reaches("tezdags", "stray", json!({"phase": "Pending", "reason": "SessionInvalid"}));
    assert_eq!(space.names("pods"), [""; 0]);
}

#[test]
fn a_single_dag_brings_its_own_master_tez_and_jars() {
    let space = Space::new();
    space.template(json!({}));
    let tez = names_in(project("runtime/target/lib"))
        .into_iter()
        .filter(|jar| jar.starts_with("tez-") && !jar.starts_with("tez-operator"));
    tez.for_each(|jar| {
        write(space.join("tez").join(&jar), fs::read(project("runtime/target/lib").join(&jar)).unwrap())
    });
    write(space.join("tez/fixtures-of-tez.jar"), java::jar("of tez"));
    run(Command::new("tar").args(["-czf", "../tez.tar.gz", "."]).current_dir(space.join("tez")));
    let mut client = Client::new(&space);
    let with_tez = |uris: &str| json!({"session": false, "masterFiles": ["fixtures.jar"], "conf": {"tez.ignore.lib.uris": false, "tez.lib.uris": uris}});

    client.start("archive", with_tez("file:///data/tez.tar.gz"));
    let committer = json!({"class": "fixtures.Plugins$WriteVersion", "payload": {"text": "/data/master.txt"}});
    let mut dag = space.client_dag("a", json!({"version": true}));
    dag["spec"]["graph"]["vertices"][0]["sinks"] =
        json!([{"name": "Out", "output": {"class": "fixtures.Plugins$NoOutput"}, "committer": committer}]);
    let id = client.submit("archive", dag).unwrap();
    client.ends("a", "SUCCEEDED");
    let seen = &space.done("a", "Only")[0];
    assert_has(&seen["tezFrom"], &["/tezlib/tez-api"]);
    assert_eq!(
        (text(&seen["version"]), &*fs::read_to_string(space.join("master.txt")).unwrap()),
        ("first", "first"),
        "the client's jar comes first"
    );
    space.reaches("tezsessions", &session_of(&id), json!({"phase": "SHUTDOWN", "reason": "Finished"}));

    client.start("folder", with_tez("file:///data/tez"));
    let id = client.submit("folder", space.client_dag("b", json!({"fail": "row 7 is bad"}))).unwrap();
    space.reaches("tezsessions", &session_of(&id), json!({"phase": "SHUTDOWN"}));
    assert_has(client.ends("b", "FAILED"), &["row 7 is bad"]);
    assert_has(&space.records("started", "b")[0]["tezFrom"], &["/scratch/jvms/"]);
}

#[test]
fn a_dead_clients_dag_dies_but_not_that_of_a_quiet_or_restarted_one() {
    let space = Space::new();
    space.template(json!({}));
    let lease = |seconds: u32| json!({"conf": {"tez.operator.client.timeout.secs": seconds}});
    let (mut first, mut second) = (Client::new(&space), Client::new(&space));
    let [dead, restarted, forgotten] =
        [("dead", 30), ("restarted", 30), ("forgotten", 0)].map(|(name, seconds)| first.start(name, lease(seconds)));
    for name in ["dead", "restarted", "forgotten"] {
        first.submit(name, space.client_dag(name, json!({"gate": "open"}))).unwrap();
    }
    ["dead", "restarted", "forgotten"].iter().for_each(|dag| _ = space.await_start(dag, 1));
    drop(first);
    space.open_all_sessions_to("tez-client");
    second.start("again", merged(lease(12), json!({"attach": restarted})));

    let ended = space.reaches("tezsessions", &session_of(&dead), json!({"phase": "SHUTDOWN", "reason": "ClientLost"}));
    assert_has(&ended["recentDags"][0], &["Killed", "its client has stopped answering"]);
    assert_eq!(second.call("status", "again"), "RUNNING");
    space.touch("open");
    for id in [&restarted, &forgotten] {
        wait("its DAG has succeeded", || {
            space.get("tezsessions", &session_of(id))["status"]["clientDags"]["succeeded"] == 1
        });
    }
    second.submit("again", space.client_dag("more", json!({}))).unwrap();
    second.ends("more", "SUCCEEDED");
}

#[test]
#[ignore = "slow: runs many DAGs"]
fn a_long_lived_client_loses_abandoned_queries_and_reopens_idle_sessions() {
    let space = Space::new();
    space.template(json!({"dagDeadline": "25s"}));
    let mut client = Client::new(&space);
    let token = |seconds: u32| {
        space.kubectl(&["create", "token", "tez-client", "--audience=tez-operator", &format!("--duration={seconds}s")])
    };
    wait("the client's account exists", || !space.get("serviceaccounts", "tez-client").is_null());
    write(space.join("token"), token(600));
    let conf = json!({"tez.operator.token.file": "/data/token", "tez.session.am.dag.submit.timeout.secs": 10});
    let ids = ["alice", "bob"].map(|user| client.start(user, json!({"proxy": user, "conf": conf})));
    for user in ["alice", "bob"] {
        let query = json!({"spec": {"graph": {"callerContext": {"context": "HIVE", "id": format!("{user}_1"), "type": "HIVE_QUERY_ID"}}}});
        client.submit(user, merged(space.client_dag(user, json!({"gate": "never"})), query)).unwrap();
    }
    wait("the query can be cancelled", || space.plugin(&["cancel", "alice_1"]).is_ok());
    assert_has(client.ends("alice", "KILLED"), &["cancelled by hand"]);
    assert_has(client.ends("bob", "KILLED"), &["deadline"]);

    // The token is not needed while the master answers.
    space.reaches("tezsessions", &session_of(&ids[0]), json!({"phase": "SHUTDOWN", "reason": "IdleTimeout"}));
    write(space.join("token"), space.kubectl(&["create", "token", "tez-client"]));
    assert_has(client.ask("status", "alice", json!({})).unwrap_err(), &["not for the audience tez-operator"]);
    write(space.join("token"), token(700));
    assert_eq!(client.call("status", "alice"), "SHUTDOWN");
    assert_has(
        client.submit("alice", space.client_dag("late", json!({}))).unwrap_err(),
        &["SessionNotRunning", "idle timeout"],
    );
    client.start("alice", json!({"proxy": "alice", "conf": merged(conf, json!({"ipc.maximum.data.length": 6 << 20}))}));
    let mut large = space.client_dag("large", json!({}));
    large["spec"]["graph"]["vertices"][0]["processor"] =
        json!({"class": "fixtures.Plugins$Weigh", "payload": {"random": 8 << 20}});
    client.submit("alice", large).unwrap();
    client.ends("large", "SUCCEEDED");
    assert_has(fs::read_to_string(space.join("client.log")).unwrap(), &["since it's too large"]);
}

#[test]
fn a_client_takes_turns_on_a_manifests_session_if_it_may_attach() {
    let space = Space::new();
    let peers = json!([{"podSelector": {"matchLabels": {"app": "hive"}}}]);
    space.template(json!({}));
    space.apply(&[
        space.session(json!({"clientPeers": peers})),
        space.one_task("a", json!({"gate": "a"}), json!({})),
        space.one_task("b", json!({"gate": "b"}), json!({})),
    ]);
    let mut client = Client::new(&space);
    let id = space.reaches("tezsessions", "s", json!({"phase": "RUNNING"}))["applicationId"].take();
    assert_eq!(
        space.list("networkpolicies")[0]["spec"]["ingress"][2],
        json!({"from": peers, "ports": [{"port": 7071, "protocol": "TCP"}]})
    );
    space.bind_role("tez-client", "client", "tez-client");
    assert_has(
        client.try_start("c", json!({"attach": id})).unwrap_err(),
        &["may not create tezsessions/attach named s"],
    );
    space.open_all_sessions_to("tez-client");
    client.start("c", json!({"attach": id}));

    space.await_start("a", 1);
    assert_has(client.submit("c", space.client_dag("early", json!({}))).unwrap_err(), &["already running a DAG"]);
    assert_eq!(client.call("status", "c"), "RUNNING");
    space.touch("a");
    client.call("ready", "c");
    client.submit("c", space.client_dag("between", json!({}))).unwrap();
    client.ends("between", "SUCCEEDED");
    space.await_start("b", 1);
    space.reaches("tezsessions", "s", json!({"phase": "RUNNING", "currentDag": "b"}));
    client.call("stop", "c");
    space.touch("b");
    assert_eq!(space.succeeds("b")["attempts"], 1);
    space.reaches("tezsessions", "s", json!({"phase": "READY"}));
    let recent = until("the history has the last DAG", || {
        Some(space.get("tezsessions", "s")["status"]["recentDags"].take()).filter(|recent| recent[0]["name"] == "b")
    });
    assert_eq!(
        Value::from_iter(recent.as_array().unwrap().iter().map(|dag| dag["name"].clone())),
        json!(["b", "between", "a"])
    );
    assert_has(
        space.plugin(&["status", "b"]).unwrap(),
        &["Succeeded", "Only    SUCCEEDED     1/1", "NUM_SUCCEEDED_TASKS: 1"],
    );
}

#[test]
fn a_start_that_cannot_succeed_fails_with_its_cause() {
    let space = Space::new();
    space.template(json!({"image": "localhost/missing:1", "startTimeout": "8s"}));
    let mut client = Client::new(&space);
    let other = |name: &str| json!({"conf": {"tez.operator.template": name}});
    assert_has(client.try_start("a", other("other")).unwrap_err(), &["may not create tezsessions/client named other"]);
    assert_has(
        client.try_start("a", json!({"conf": {"tez.am.resource.memory.mb": 64}})).unwrap_err(),
        &["master.resources.memory"],
    );

    client.start("image", json!({}));
    client.start("slow", json!({"conf": {"tez.session.client.timeout.secs": 1}}));
    assert_has(client.submit("slow", space.client_dag("d", json!({}))).unwrap_err(), &["DAGSubmissionTimedOut"]);
    assert_has(client.ask("ready", "image", json!({})).unwrap_err(), &["SessionNotRunning", "localhost/missing:1"]);

    let lost = json!({"spec": {"containers": [{"name": "tez", "envFrom": [{"secretRef": {"name": "lost"}}]}]}});
    space.template(json!({"workers": {"podTemplate": lost}, "startTimeout": "30s"}));
    client.start("workers", json!({}));
    client.submit("workers", space.client_dag("starved", json!({}))).unwrap();
    let unshared = project("runtime/client/target/tez-operator-client.jar");
    client.start("library", json!({"conf": {"tez.aux.uris": format!("file://{}", unshared.display())}}));
    assert_has(
        client.ask("ready", "library", json!({})).unwrap_err(),
        &["SessionNotRunning", "cannot read", "tez-operator-client.jar"],
    );
    assert_has(client.ends("starved", "KILLED"), &["no worker came within 30s", "lost"]);
}

#[test]
fn a_crashed_master_is_reported_and_a_frozen_one_is_killed_by_stop() {
    let space = Space::new();
    space.template(json!({}));
    let mut client = Client::new(&space);
    let waits = json!({"conf": {"tez.client.asynchronous-stop": false}});
    let [crashed, frozen, healthy] =
        [("crashed", json!({})), ("frozen", json!({"conf": {"ipc.client.rpc-timeout.ms": 5000}})), ("healthy", waits)]
            .map(|(name, more)| session_of(&client.start(name, more)));
    client.submit("crashed", space.client_dag("d", json!({"gate": "never"}))).unwrap();
    machine::signal(&space.pod(&format!("{crashed}-master")), "KILL");
    assert_has(client.ends("d", "FAILED"), &["the master ended"]);
    assert_has(client.submit("crashed", space.client_dag("e", json!({}))).unwrap_err(), &["SessionNotRunning"]);

    client.call("ready", "frozen");
    machine::signal(&space.pod(&format!("{frozen}-master")), "STOP");
    for (name, session, reason) in [("frozen", frozen, "Killed"), ("healthy", healthy, "Finished")] {
        until("it is up", || space.get("tezsessions", &session)["status"]["idleSince"].as_str().map(drop));
        client.call("stop", name);
        assert_eq!(space.get("tezsessions", &session)["status"]["reason"], reason);
    }
}

#[test]
#[ignore = "slow: outlasts the default lease twice"]
fn a_client_rides_out_the_operators_absence_and_dies_within_the_default_time() {
    let space = Space::alone();
    space.template(json!({}));
    let mut client = Client::new(&space);
    let id = client.start("a", json!({}));
    client.submit("a", space.client_dag("d", json!({"gate": "open"}))).unwrap();
    space.await_start("d", 1);
    let back = machine::stop_operators();
    std::thread::sleep(Duration::from_secs(70));
    space.touch("open");
    client.ends("d", "SUCCEEDED");
    std::thread::scope(|scope| {
        scope.spawn(|| drop(back));
        client.submit("a", space.client_dag("e", json!({"gate": "never"}))).unwrap();
    });
    drop(client);
    space.reaches("tezsessions", &session_of(&id), json!({"phase": "SHUTDOWN", "reason": "ClientLost"}));
}
