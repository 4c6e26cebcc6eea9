//! Sessions that are started before their clients come.

use std::process::Command;

use serde_json::{Value, json};

use crate::{
    client::{Client, session_of},
    machine,
    space::{Space, text},
    support::{run, steps::program, until, wait, write},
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
