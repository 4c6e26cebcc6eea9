//! Graphs, drivers, stock clients and local runs on a secured HDFS.

use std::process::Command;

use serde_json::{Value, json};

use crate::{
    client::{Client, session_of},
    kdc::{Kdc, REALM, secured},
    machine,
    servers::Hdfs,
    space::{Space, text},
    standby::{jvm_in, standbys},
    support::{
        assert_has, attempt, counts_in, features, java, merged, project, seeded_text, site, steps::program, wait, write,
    },
};

/// A stock client with the site's files, and with the ticket of this user.
fn client_of(space: &Space, hdfs: &Hdfs, user: &str, more: Value) -> Client {
    for name in ["core", "hdfs"] {
        write(space.join(&format!("client/{name}-site.xml")), site(&merged(hdfs.settings.clone(), more.clone())));
    }
    let mut command = space.client_jvm(&format!("/data/client:{}", java::class_path()));
    command.env("KRB5CCNAME", format!("/data/{user}.ticket")).env("HADOOP_USER_NAME", user);
    Client::of(space, command.args(["-Djava.security.krb5.conf=/data/krb5.conf", "fixtures.Client"]))
}

fn touching(space: &Space, name: &str, path: &str) -> Value {
    merged(
        space.client_dag(name, json!({"touch": path})),
        json!({"spec": {"config": {"tez.am.task.max.failed.attempts": 1}}}),
    )
}

#[test]
fn graphs_and_drivers_act_as_the_principal_and_stock_clients_as_themselves() {
    let space = Space::new();
    let expected = seeded_text(&space.join("input"), 20);
    let kdc = Kdc::start(&space);
    let hdfs = kdc.hdfs(json!({}));
    hdfs.shell("-put input fixtures.jar /etl/");
    space.apply(&[
        space.session(merged(secured(), json!({"logDirectory": "logs", "recovery": {"directory": "recovery"}}))),
        features::wordcount("words", json!({})),
    ]);
    space.succeeds("words");
    hdfs.shell("-get /etl/counts counts");
    assert_eq!(counts_in(&space.join("counts")), expected);
    assert_has(hdfs.shell("-ls -R /etl/counts /etl/logs"), &[" tez ", "_SUCCESS", "master.log"]);
    // The session keeps one, and the DAG's is cancelled.
    wait("the DAG's token is cancelled", || matches!(kdc.tokens(), [2, _, 1]));
    for pod in ["s-master", "s-worker-1"] {
        let search = "find /etc /scratch /tmp /run /proc/[0-9]*/root/etc -name '*keytab*' 2>/dev/null || true";
        assert_eq!(space.shell(pod, search), "");
    }

    // The driver writes its record with its own token, and hands that on to a session of its own.
    space.apply(&[program("driver", json!(["sleep-on-tez", "1"]), json!({"driver": {"captureOutput": true}}))]);
    assert_eq!(space.succeeds("driver")["outputs"]["state"], "SUCCEEDED");
    assert_has(hdfs.shell("-cat /etl/calls/*"), &["\"user\":\"tez\"", "\"tokens\":true"]);

    space.template(merged(secured(), json!({"workingDirectory": null})));
    kdc.log_in("alice");
    let mut alice = client_of(&space, &hdfs, "alice", json!({}));
    let conf = json!({"conf": {"tez.staging-dir": "/user/alice/staging"}});
    alice.start("a", conf);
    alice.submit("a", touching(&space, "own", "/user/alice/note")).unwrap();
    alice.ends("own", "SUCCEEDED");
    alice.submit("a", touching(&space, "templates", "/etl/note")).unwrap();
    assert_has(alice.ends("templates", "FAILED"), &["Permission denied: user=alice"]);
    alice.call("stop", "a");
    space.open_all_sessions_to("tez-client");
    let attach = json!({"attach": space.get("tezsessions", "s")["status"]["applicationId"]});
    assert_has(alice.try_start("b", attach).unwrap_err(), &["cannot attach to a session with `kerberos`"]);

    let keytab = space.get("tezsessions", "s")["spec"]["kerberos"]["keytab"].take();
    space.apply(&[program("reads-keytab", json!([]), json!({"driver": {"tokens": keytab}}))]);
    assert_has(&space.ends("reads-keytab", "Failed", "InvalidSpec")["message"], &["read the keytab"]);

    space.kubectl(&["delete", "tezsession", "s"]);
    wait("every token is cancelled", || matches!(kdc.tokens(), [issued, _, cancelled] if issued == cancelled));
}

#[test]
#[ignore = "slow: starts a secured HDFS again"]
fn a_standby_that_has_rehearsed_without_kerberos_works_with_its_clients_tokens() {
    let space = Space::new();
    let kdc = Kdc::start(&space);
    let hdfs = kdc.hdfs(json!({}));
    space.template(merged(
        secured(),
        json!({"workingDirectory": null, "suspend": null, "template": true, "standby": 1}),
    ));
    kdc.log_in("alice");
    let mut alice = client_of(&space, &hdfs, "alice", json!({}));
    let standby = standbys(&space, 1).remove(0);
    let [master, worker] = ["master", "worker-1"].map(|role| format!("{standby}-{role}"));
    let before = [jvm_in(&space, &master), jvm_in(&space, &worker)];
    alice.start("a", json!({}));
    alice.submit("a", touching(&space, "own", "/user/alice/note")).unwrap();
    alice.ends("own", "SUCCEEDED");
    assert_eq!(json!([jvm_in(&space, &master), space.done("own", "Only")[0]["pid"]]), json!(before));
    assert_has(hdfs.shell("-stat %u /user/alice/note"), &["alice"]);
}

#[test]
#[ignore = "slow: starts a secured HDFS again"]
fn a_claimed_name_gains_nothing_and_a_local_run_has_the_callers_ticket() {
    let space = Space::new();
    let expected = seeded_text(&space.join("input"), 21);
    let kdc = Kdc::start(&space);
    let hdfs = kdc.hdfs(json!({}));
    space.template(merged(secured(), json!({"workingDirectory": null})));
    let mut stranger = client_of(
        &space,
        &hdfs,
        "tez",
        json!({"hadoop.security.authentication": "simple", "fs.defaultFS": "file:///"}),
    );
    let session = session_of(&stranger.start("a", json!({})));
    assert_eq!(space.get("tezsessions", &session)["spec"]["hadoopUser"], "tez");
    stranger
        .submit("a", touching(&space, "claimed", &format!("{}/etl/note", text(&hdfs.settings["fs.defaultFS"]))))
        .unwrap();
    assert_has(stranger.ends("claimed", "FAILED"), &["Client cannot authenticate via:[TOKEN, KERBEROS]"]);
    assert_eq!(kdc.tokens()[0], 0);

    hdfs.shell("-put input fixtures.jar /user/alice/");
    kdc.log_in("alice");
    let home = |path: &str| format!("{}/user/alice/{path}", text(&hdfs.settings["fs.defaultFS"]));
    let mut words = features::wordcount("words", json!({"prepare": null}));
    words["spec"]["graph"]["vertices"][0]["sources"][0]["paths"] = json!([home("input")]);
    words["spec"]["graph"]["vertices"][1]["sinks"][0]["path"] = home("counts").into();
    let dags = [words, program("driver", json!(["return"]), json!({"prepare": [{"mkdir": home("made")}]}))];
    write(space.join("dags.yaml"), dags.map(|dag| dag.to_string()).join("\n---\n"));
    for name in ["core", "hdfs"] {
        write(space.join(&format!("site/{name}-site.xml")), site(&hdfs.settings));
    }
    let local = |ticket: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kubectl-tez"));
        command.env("TEZ_OPERATOR_RUNTIME", project("runtime/target/lib")).env("KRB5_CONFIG", space.join("krb5.conf"));
        command.env("KRB5CCNAME", space.join(ticket)).current_dir(&space.path);
        attempt(command.args(["run", "--local", "--conf-dir", "site", "dags.yaml"]))
    };
    assert_has(local("none").unwrap_err(), &["kinit"]);
    local("alice.ticket").unwrap();
    hdfs.shell("-get /user/alice/counts counts");
    assert_eq!(counts_in(&space.join("counts")), expected);
    assert_eq!(hdfs.shell("-stat %u /user/alice/made").trim(), "alice");
    assert_eq!(space.calls("driver")[0]["user"], "alice");
    assert!(matches!(kdc.tokens(), [issued, _, cancelled] if issued == cancelled));
}

#[test]
#[ignore = "slow: waits out a silent KDC"]
fn each_fault_of_the_login_is_named() {
    let space = Space::new();
    let mut kdc = Kdc::start(&space);
    let asks = site(&json!({"hadoop.security.authentication": "kerberos"}));
    space.apply(&[
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "site"}, "data": {"core-site.xml": asks}}),
    ]);
    let fails = |name: &str, more: Value, words: &[&str]| {
        let session = merged(space.session(merged(secured(), more)), json!({"metadata": {"name": name}}));
        space.apply(&[session]);
        space.says("tezsessions", name, json!({"reason": "StartFailed"}), words);
        space.kubectl(&["delete", "tezsession", name]);
    };
    let user = |name: &str, keytab: &str| json!({"kerberos": {"principal": format!("{name}@{REALM}"), "keytab": {"name": keytab}}});
    for principal in ["tez", "rotated", "deleted"] {
        kdc.add(principal);
    }
    kdc.admin("cpw -randkey rotated");
    kdc.admin("delprinc deleted");
    fails(
        "none",
        json!({"kerberos": null}),
        &["core-site.xml sets hadoop.security.authentication", "Give the session `kerberos`"],
    );
    fails("other", user("tez", "rotated"), &["tez@", "the keytab has no key for it"]);
    fails("rotated", user("rotated", "rotated"), &["the keytab is wrong"]);
    fails("deleted", user("deleted", "deleted"), &["the KDC does not know this principal"]);
    kdc.restart(Some("+1h"));
    fails("skewed", json!({}), &["clock skew"]);
    kdc.freeze();
    fails("silent", json!({}), &["the KDC has not answered"]);
}

#[test]
fn a_dag_and_a_session_outlive_their_tokens_while_the_operator_is_down() {
    let space = Space::alone();
    let expected = seeded_text(&space.join("input"), 22);
    let kdc = Kdc::start(&space);
    let lifetimes = json!({"dfs.namenode.delegation.token.renew-interval": "20000", "dfs.namenode.delegation.token.max-lifetime": "150000"});
    let hdfs = kdc.hdfs(lifetimes);
    kdc.admin("modprinc -maxlife 1min tez");
    hdfs.shell("-put input fixtures.jar /etl/");
    let (writer, sink) =
        (space.probe("W", 1, json!({"emit": 10, "gate": "open"})), crate::support::data::sink("Out", "rows"));
    space.apply(&[
        space.session(merged(secured(), json!({"idleTimeout": "never", "recovery": {"directory": "recovery"}}))),
        space.dag("long", json!([merged(writer, json!({"sinks": [sink]}))]), json!([]), json!({})),
    ]);
    space.template(merged(secured(), json!({"workingDirectory": null})));
    kdc.log_in("alice");
    let mut alice = client_of(&space, &hdfs, "alice", json!({}));
    let conf = json!({"tez.staging-dir": "/user/alice/staging", "tez.session.am.dag.submit.timeout.secs": "-1"});
    let of_alice = session_of(&alice.start("a", json!({"conf": conf})));
    alice.call("ready", "a");
    space.await_start("long", 1);
    let master = space.master_uid();

    let operators = machine::stop_operators();
    // Three tokens, each renewed every ten seconds, for a minute.
    let renewed = kdc.tokens()[1];
    wait("the tokens have outlived three lifetimes", || kdc.tokens()[1] >= renewed + 18);
    space.touch("open");
    wait("the DAG has published", || hdfs.shell("-ls /etl").contains("/etl/rows"));
    drop(operators);
    space.succeeds("long");
    alice.submit("a", touching(&space, "late", "/user/alice/note")).unwrap();
    alice.ends("late", "SUCCEEDED");

    space.reaches("tezsessions", &of_alice, json!({"reason": "TokensExpired"}));
    wait("the session's first token has been replaced twice", || kdc.tokens()[0] >= 5);
    space.apply(&[features::wordcount("words", json!({}))]);
    space.succeeds("words");
    assert_eq!(space.master_uid(), master);
    hdfs.shell("-get /etl/counts counts");
    assert_eq!(counts_in(&space.join("counts")), expected);
}
