//! Sessions that are started before their clients come.

use serde_json::{Value, json};

use crate::{
    client::{Client, session_of},
    space::{Space, text},
    support::{steps::program, until, wait},
};

/// The names of the standbys that are ready with a worker, once there are so many and no others.
fn standbys(space: &Space, count: usize) -> Vec<String> {
    until(&format!("{count} standbys are ready"), || {
        let all =
            Vec::from_iter(space.list("tezsessions").into_iter().filter(|it| it["spec"]["client"]["owner"] == ""));
        let are_ready = all.len() == count && all.iter().all(|it| it["status"]["workers"] == 1);
        are_ready.then(|| all.iter().map(|it| text(&it["metadata"]["name"]).to_owned()).collect())
    })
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
    assert_eq!(space.shell(&format!("{second}-master"), "find /scratch -type f"), "");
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
