//! Steps that wait for each other, and sessions as a pool.

use serde_json::{Value, json};

use crate::{
    machine,
    space::{Space, condition, text},
    support::{assert_has, counts_in, examples, merged, object, project, wait},
};

pub fn pass(name: &str, more: Value) -> Value {
    object("TezDag", name, merged(json!({"pass": {}}), more))
}

pub fn after(names: &[&str]) -> Value {
    json!({"dependsOn": Vec::from_iter(names.iter().map(|name| json!({"name": name})))})
}

#[test]
fn steps_wait_for_each_other_in_any_order_and_say_why() {
    let space = Space::new();
    let first = pass("first", json!({"ttlAfterFinished": "1s"}));
    space.apply(&[
        pass("last", after(&["left", "right"])),
        pass("left", after(&["first"])),
        pass("right", after(&["first", "last"])),
    ]);
    space.reaches(
        "tezdags",
        "left",
        json!({"reason": "DependencyNotFound", "message": "there is no TezDag named first"}),
    );
    let stuck =
        space.reaches("tezdags", "last", json!({"message": "these wait for each other: last -> right -> last"}));
    assert_eq!(condition(&stuck, "Stalled"), "True");
    space.apply(&[first, pass("unneeded", json!({"ttlAfterFinished": "2s", "dependsOn": [{"name": "first"}]}))]);
    wait("a result that nobody needs has gone", || space.get("tezdags", "unneeded").is_null());
    assert_eq!(space.status("first")["phase"], "Succeeded");
    space.edit("tezdag", "right", after(&["first"]));
    space.succeeds("last");
    wait("the first has gone too", || space.get("tezdags", "first").is_null());

    space.edit("tezdag", "last", json!({"revision": 2}));
    space.reaches(
        "tezdags",
        "last",
        json!({"message": "waiting for revision 2 of DAG left, which has only finished 1"}),
    );
    space.edit("tezdag", "left", json!({"revision": 2, "dependsOn": null, "when": "revision == 1"}));
    space.ends("left", "Skipped", "ConditionFalse");
    assert_eq!(condition(&space.ends("last", "Skipped", "DependencyNotMet"), "Complete"), "True");
    assert_has(space.plugin(&["graph", "right", "-o", "svg"]).unwrap(), &["<svg", ">left<", ">last<", "Missing"]);

    let fails = object("TezDag", "fails", json!({"fail": {"message": "no"}, "allowFailure": true}));
    space.apply(&[pass("sibling", json!({"dependsOn": [{"name": "nobody"}], "cancelOn": ["fails"]})), fails]);
    space.ends("sibling", "Killed", "Cancelled");
    assert_eq!(condition(&space.status("fails"), "Stalled"), "False");
}

#[test]
fn the_nightly_example_runs_a_copy_of_the_example_pipeline() {
    let space = Space::new();
    examples::copy_data(&space.path);
    let sizes = json!({"metadata": {"name": "analytics"}});
    space.apply(&[merged(space.session(json!({})), sizes)]);
    space.kubectl(&["create", "configmap", "nightly", "--from-file", &examples::file("pipeline")]);
    let image = machine::leader()["spec"]["containers"][0]["image"].take();
    let nightly =
        std::fs::read_to_string(project("examples/nightly.yaml")).unwrap().replace("tez-operator:0.2.0", text(&image));
    crate::support::write(space.join("nightly.yaml"), nightly);
    space.kubectl(&["apply", "-f", space.join("nightly.yaml").to_str().unwrap()]);
    space.kubectl(&["create", "job", "tonight", "--from=cronjob/nightly"]);
    space.kubectl(&["wait", "--for=condition=Complete", "job/tonight", "--timeout=4m"]);
    assert_eq!(space.names("tezdags"), ["count-day-tonight", "pick-day-tonight"]);
    assert_eq!(space.status("count-day-tonight")["parameters"], json!({"day": "2026-01-02"}));
    assert_eq!(counts_in(&space.join("out/days/2026-01-02"))["sun"], 2);
}

#[test]
#[ignore = "slow: the local run has the same workflows"]
fn imported_workflows_copy_feed_and_decide() {
    let space = Space::new();
    space.sleeping_session(json!({}));
    space.check_workflows(&["--session", "s"], |arguments| space.plugin(&[&["run"], arguments].concat()));
}

#[test]
fn a_pool_gives_each_dag_a_free_session_and_an_awake_one_first() {
    let space = Space::new();
    let member = |name: &str, idle: &str| {
        merged(
            space.session(json!({"idleTimeout": idle})),
            json!({"metadata": {"name": name, "labels": {"pool": "p"}}}),
        )
    };
    let dag = |name: &str, orders| {
        space.one_task(name, orders, json!({"sessionRef": null, "sessionSelector": {"matchLabels": {"pool": "p"}}}))
    };
    space.apply(&[dag("first", json!({"gate": "first"}))]);
    space.reaches("tezdags", "first", json!({"message": "no TezSession with pool=p takes DAGs"}));
    space.apply(&[member("b", "5m")]);
    space.reaches("tezdags", "first", json!({"session": "b"}));
    space.apply(&[member("a", "1s"), dag("second", json!({"gate": "second"})), dag("third", json!({}))]);
    ["first", "second"].iter().for_each(|name| _ = space.await_start(name, 1));
    space.reaches("tezdags", "third", json!({"message": "waiting for a session with pool=p to be free"}));
    space.touch("second");
    assert_eq!(["second", "third"].map(|name| space.succeeds(name)["session"].take()), ["a", "a"]);
    space.touch("first");
    assert_eq!(space.succeeds("first")["session"], "b");
    space.reaches("tezsessions", "b", json!({"phase": "READY"}));
    space.reaches("tezsessions", "a", json!({"phase": "SHUTDOWN"}));
    space.apply(&[dag("fourth", json!({}))]);
    assert_eq!(space.succeeds("fourth")["session"], "b");
}
