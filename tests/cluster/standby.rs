//! Sessions that are started before their clients come.

use std::{fs, process::Command};

use serde_json::{Value, json};

use crate::{
    client::{Client, session_of},
    machine,
    space::{Space, text},
    support::{project, run, steps::program, until, wait, write},
    warehouse::Warehouse,
};

/// The names of the standbys that are ready with a worker, once there are so many and no others.
pub fn standbys(space: &Space, count: usize) -> Vec<String> {
    until(&format!("{count} standbys are ready"), || {
        let all =
            Vec::from_iter(space.list("tezsessions").into_iter().filter(|it| it["spec"]["client"]["owner"] == ""));
        let are_ready = all.len() == count && all.iter().all(|it| it["status"]["workers"] == 1);
        are_ready.then(|| all.iter().map(|it| text(&it["metadata"]["name"]).to_owned()).collect())
    })
}

/// Leaves a jar of these files in the space.
fn jar(space: &Space, name: &str, files: &[(&str, &str)]) {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(path, text)| write(folder.path().join(path), text));
    run(Command::new("jar").arg("cf").arg(space.join(name)).arg("-C").arg(folder.path()).arg("."));
}

/// The process id of the JVM in this pod, once there is one.
pub fn jvm_in(space: &Space, pod: &str) -> u64 {
    until(&format!("{pod} has a JVM"), || space.shell(pod, "pidof java || true").trim().parse().ok())
}

#[test]
fn a_standbys_jvms_become_the_clients_own_or_make_way() {
    // One is in a jar that the image has in its class archive, and the other is not.
    const ARCHIVED: &str = "yarn-version-info.properties";
    const UNARCHIVED: &str = "mozilla/public-suffix-list.txt";
    let space = Space::new();
    space.template(json!({"suspend": null, "template": true, "standby": 1, "workers": {"max": 1}}));
    let service = ("META-INF/services/org.apache.hadoop.fs.FileSystem", "fixtures.ListedFileSystem");
    jar(&space, "joins.jar", &[(UNARCHIVED, "own"), service]);
    jar(&space, "replaces.jar", &[(ARCHIVED, "own"), service]);
    let mut client = Client::new(&space);
    for (name, resource, keeps_jvms) in [("joins", UNARCHIVED, true), ("replaces", ARCHIVED, false)] {
        let standby = standbys(&space, 1).remove(0);
        let [master, worker] = ["master", "worker-1"].map(|role| format!("{standby}-{role}"));
        let before = [jvm_in(&space, &master), jvm_in(&space, &worker)];
        let files = json!(["fixtures.jar", format!("{name}.jar")]);
        // Tez keeps the first limit that a JVM sees, and the rehearsal's is 1,200.
        let id = client.start(name, json!({"proxy": "ada", "masterFiles": files, "conf": {"tez.counters.max": 1400}}));
        let dag = space.client_dag(name, json!({"resources": resource, "schemes": "listed", "counters": 1300}));
        client.ask("submit", name, json!({"dag": dag, "files": files})).unwrap();
        client.ends(name, "SUCCEEDED");

        let seen = space.done(name, "Only").remove(0);
        assert_eq!([&seen[resource], &seen["listed"], &seen["USER"]], ["own", service.1, "ada"]);
        assert_eq!(seen["TEZ_OPERATOR_POD"], worker);
        let are_kept = [jvm_in(&space, &master) == before[0], seen["pid"] == before[1], seen["archived"] == true];
        assert_eq!(are_kept, [keeps_jvms; 3], "{name}");
        // Either master clears up on SIGTERM, though only the second is its container's first process.
        let staging = || run(Command::new("find").arg(&space.path).args(["-name", &id]));
        assert_ne!(staging(), "");
        machine::signal(&space.pod(&master), "TERM");
        space.reaches("tezsessions", &standby, json!({"phase": "SHUTDOWN"}));
        assert_eq!(staging(), "");
    }
}

#[test]
fn a_standby_serves_one_application_that_fits_and_passes_nothing_on() {
    let space = Space::new();
    space.template(json!({"suspend": null, "template": true, "standby": 1, "workers": {"max": 1}}));
    let mut client = Client::new(&space);
    let mut run_as = |user: &str, more: Value| {
        let id = client.start(user, crate::support::merged(json!({"proxy": user}), more));
        client.submit(user, space.client_dag(user, json!({"settings": "own"}))).unwrap();
        client.ends(user, "SUCCEEDED");
        (id, space.done(user, "Only").remove(0))
    };
    let first = standbys(&space, 1).remove(0);
    let worker = space.pod(&format!("{first}-worker-1"))["metadata"]["uid"].take();
    let (id, seen) =
        run_as("ada", json!({"credential": "ada's", "conf": {"own": "ada's"}, "masterFiles": ["fixtures.jar"]}));
    assert_eq!([&seen["user"], &seen["own"], &seen["credential"]], ["ada", "ada's", "ada's"]);
    assert_eq!((&space.pod_of(&seen)["metadata"]["uid"], text(&seen["run"])), (&worker, &*format!("{id}_1")));

    let second = standbys(&space, 1).remove(0);
    // Snappy unpacks its library as a JVM starts.
    for role in ["master", "worker-1"] {
        assert_eq!(space.shell(&format!("{second}-{role}"), "find /scratch -type f ! -name '*snappyjava.so'"), "");
    }
    let (_, seen) = run_as("bob", json!({}));
    assert_eq!(json!([seen["user"], seen["own"], seen["credential"]]), json!(["bob", null, ""]));
    assert_eq!(seen["TEZ_OPERATOR_POD"], format!("{second}-worker-1"));

    let third = standbys(&space, 1);
    let (id, seen) = run_as("large", json!({"conf": {"tez.am.resource.memory.mb": 900}}));
    assert_eq!(seen["TEZ_OPERATOR_POD"], format!("{}-worker-1", session_of(&id)));
    assert_eq!(standbys(&space, 1), third);
    client.call("stop", "ada");
    space.reaches("tezsessions", &first, json!({"reason": "Finished"}));

    space.edit("tezsession", "clients", json!({"env": {"EDITED": "yes"}}));
    wait("the standby has been replaced", || standbys(&space, 1) != third);
    space.kubectl(&["delete", "tezsession", "clients"]);
    standbys(&space, 0);
    assert!(space.pod(&format!("{second}-master")).is_object());
}

#[test]
#[ignore = "slow: starts three masters"]
fn a_driver_gets_a_standby_too() {
    let space = Space::new();
    space.sleeping_session(json!({"standby": 1}));
    let standby = standbys(&space, 1).remove(0);
    space.apply(&[program("d", json!(["sleep-on-tez", "1"]), json!({}))]);
    space.succeeds("d");
    let claimed = space.get("tezsessions", &standby);
    assert_eq!([&claimed["metadata"]["ownerReferences"][0]["name"], &claimed["status"]["phase"]], ["d", "SHUTDOWN"]);
    assert_eq!(claimed["status"]["clientDags"]["succeeded"], 1);
}

#[test]
#[ignore = "slow: has the cluster to itself"]
fn a_standby_counts_in_its_queue_and_gives_way_to_work() {
    let space = Space::alone();
    let _queues = space.queues(&[("q", json!({"limit": {"cpu": 10, "memory": "1536Mi"}}))]);
    space.template(json!({"suspend": null, "template": true, "standby": 1}));
    let standby = standbys(&space, 1).remove(0);
    wait("its pods are counted", || space.kubectl(&["get", "tezqueue", "q", "-o", "jsonpath={.status.pods}"]) == "2");
    space.apply(&[space.session(json!({})), space.one_task("d", json!({}), json!({}))]);
    space.succeeds("d");
    assert!(space.pod(&format!("{standby}-master")).is_null());
    space.kubectl(&["delete", "tezsession", "s"]);
    standbys(&space, 1);
}

#[test]
fn a_standby_with_hives_jar_serves_hive_in_its_jvms_and_others_in_new_ones() {
    let space = Space::new();
    fs::copy(project("examples/hive/target/hive/lib/hive-exec-4.0.1.jar"), space.join("hive.jar")).unwrap();
    space.template(json!({
        "suspend": null, "template": true, "standby": 1, "standbyHiveJar": "hive.jar",
        "master": {"resources": {"memory": "1536Mi"}}, "workers": {"max": 1, "resources": {"memory": "1Gi"}},
        "config": {"tez.task.launch.cmd-opts": null, "hive.tez.container.size": 512,
            "hive.tez.java.opts": "-XX:TieredStopAtLevel=1 -XX:+UseG1GC"},
    }));
    let jvms = |standby: &str| ["master", "worker-1"].map(|role| jvm_in(&space, &format!("{standby}-{role}")));
    let first = standbys(&space, 1).remove(0);
    let before = jvms(&first);
    let worker = format!("{first}-worker-1");
    // The JVM is still opening and closing files, and `ls` fails if one goes as it looks.
    wait("the task JVM has opened the jar", || {
        space.shell(&worker, &format!("ls -l /proc/{}/fd || true", before[1])).contains("hive-exec.jar")
    });
    let pool = json!({"hive.server2.tez.sessions.per.default.queue": "1"});
    let warehouse = Warehouse::start(&space, pool, "file:///data/staging", |_| {});
    let mut hive = warehouse.client("a");
    wait("the Service answers", || hive.ask("connect", "a", json!({"url": warehouse.url()})).is_ok());
    hive.sql("a", "create table t (n int, day string) stored as orc");
    hive.sql("a", "insert into t values (1, 'mon'), (2, 'mon'), (4, 'tue')");
    assert_eq!(hive.sql("a", "select day, sum(n) from t group by day order by day"), json!(["mon 3", "tue 4"]));
    assert!(space.processes(&worker, "java").contains(&before[1]));
    assert_eq!(jvm_in(&space, &format!("{first}-master")), before[0]);

    let second = standbys(&space, 1).remove(0);
    let before = jvms(&second);
    let mut client = Client::new(&space);
    client.start("other", json!({}));
    client.submit("other", space.client_dag("other", json!({}))).unwrap();
    client.ends("other", "SUCCEEDED");
    let seen = space.done("other", "Only").remove(0);
    assert_eq!(seen["TEZ_OPERATOR_POD"], format!("{second}-worker-1"));
    assert!(jvm_in(&space, &format!("{second}-master")) != before[0] && seen["pid"] != before[1]);
}

#[test]
fn a_standby_says_what_is_wrong_with_hives_jar() {
    let space = Space::new();
    for (jar, words) in [("missing.jar", "cannot read file:///data/missing.jar"), ("fixtures.jar", "not Hive's")] {
        space.template(json!({"suspend": null, "template": true, "standby": 1, "standbyHiveJar": jar}));
        wait(&format!("a standby says `{words}`"), || {
            let says =
                |it: &Value| ["standbyHiveJar", words].iter().all(|word| it["status"].to_string().contains(word));
            space.list("tezsessions").iter().any(says)
        });
    }
}

#[test]
fn a_client_with_no_standby_gets_a_task_jvm_before_its_first_dag() {
    let space = Space::new();
    space.template(json!({}));
    let mut client = Client::new(&space);
    let worker = format!("{}-worker-1", session_of(&client.start("a", json!({"proxy": "ada"}))));
    wait("the worker runs", || space.pod(&worker)["status"]["phase"] == "Running");
    let ahead = jvm_in(&space, &worker);
    client.submit("a", space.client_dag("a", json!({}))).unwrap();
    client.ends("a", "SUCCEEDED");
    let seen = space.done("a", "Only").remove(0);
    assert_eq!(json!([seen["pid"], seen["USER"]]), json!([ahead, "ada"]));
}
