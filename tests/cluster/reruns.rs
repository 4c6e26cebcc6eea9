//! Pipelines whose steps run again, and `run` on a run that it has started before.

use std::process::{Command, Stdio};

use nix::{sys::signal, unistd::Pid};
use serde_json::{Value, json};

use crate::{
    pipelines::{after, pass},
    plugin::file,
    space::Space,
    support::{assert_has, merged, steps::program, wait},
};

#[test]
fn no_step_runs_while_one_before_it_runs_again() {
    let space = Space::new();
    space.two_sessions(json!({}));
    let on_t = |name: &str, gate: &str, more| {
        space.one_task(name, json!({"gate": gate}), merged(json!({"sessionRef": {"name": "t"}}), more))
    };
    space.touch("first");
    space.apply(&[on_t("ahead", "ahead", json!({})), space.one_task("first", json!({"gate": "first"}), json!({}))]);
    space.apply(&[on_t("second", "second", after(&["first"]))]);
    space.reaches("tezdags", "second", json!({"reason": "SessionBusy"}));

    std::fs::remove_file(space.join("first")).unwrap();
    space.plugin(&["rerun", "first"]).unwrap();
    space.reaches("tezdags", "second", json!({"message": "waiting for DAG first"}));
    space.touch("ahead");
    space.succeeds("ahead");
    assert_eq!(space.executions("second"), 0);
    space.touch("first");
    space.await_start("second", 1);

    assert_has(space.plugin(&["rerun", "--downstream", "first"]).unwrap_err(), &["second is still running"]);
    space.edit("tezdag", "first", json!({"revision": 2}));
    space.says("tezdags", "first", json!({"reason": "WaitingForDependent"}), &["DAG second"]);
    assert_eq!(space.executions("first"), 2);
    space.touch("second");
    space.succeeds("second");
    space.succeeds("first");

    space.plugin(&["rerun", "--downstream", "first"]).unwrap();
    wait("both have run again", || space.done("second", "Only").len() == 2);
    assert!(space.done("first", "Only")[3]["time"].as_u64() < space.done("second", "Only")[1]["time"].as_u64());

    // The operator has let go of these counters, and must read them again.
    let counted = "dags.first.counters['org.apache.tez.common.counters.DAGCounter'].NUM_SUCCEEDED_TASKS == 1";
    space.apply(&[pass("late", json!({"when": counted}))]);
    space.succeeds("late");
}

#[test]
fn skipped_steps_resume_once_the_failed_one_is_corrected() {
    let space = Space::new();
    let pipeline = |first: Value| file(&space, &[first, pass("b", after(&["a"])), pass("c", after(&["b"]))]);
    let failing = pass("a", json!({"pass": null, "fail": {"message": "no"}}));
    assert_has(space.plugin(&["run", &pipeline(failing)]).unwrap_err(), &["b: Skipped", "c: Skipped"]);
    let output = space.plugin(&["run", &pipeline(pass("a", json!({"revision": 2})))]).unwrap();
    assert_has(output, &["a: Succeeded", "b: Succeeded", "c: Succeeded"]);
}

#[test]
fn a_run_outlasts_its_follower_and_its_ttl_and_repeats_nothing() {
    let space = Space::new();
    space.sleeping_session(json!({}));
    let brief = |more| merged(json!({"ttlAfterFinished": "1ms"}), more);
    let picks = json!({"driver": {"captureOutput": true}, "parameters": {"day": {"value": "mon"}}});
    let steps = [
        program("pick", json!(["output", "day", "$(day)"]), brief(picks)),
        pass("middle", brief(after(&["pick"]))),
        space.one_task("last", json!({"gate": "open"}), after(&["middle"])),
    ];
    let arguments = ["run", "--run-id", "x", &file(&space, &steps)];
    let mut follower = Command::new(env!("CARGO_BIN_EXE_kubectl-tez"));
    let mut follower = follower.args(arguments).args(["-n", &space.name]).stdout(Stdio::null()).spawn().unwrap();
    space.await_start("last-x", 1);
    signal::kill(Pid::from_raw(follower.id().cast_signed()), signal::SIGTERM).unwrap();
    assert_eq!(follower.wait().unwrap().code(), Some(143));

    let refusal = space.plugin(&[&arguments[..], &["--param", "day=tue"]].concat()).unwrap_err();
    assert_has(refusal, &["pick-x has already run with other parameters"]);
    let mut backup = space.get("tezdags", "pick-x");
    backup["metadata"] = json!({"name": "pick-x", "annotations": backup["metadata"]["annotations"], "labels": backup["metadata"]["labels"]});
    space.kubectl(&["delete", "tezdag", "pick-x"]);
    space.try_apply(&[merged(backup, json!({"status": null}))], &["--server-side"]).unwrap();
    assert_eq!(space.ends("pick-x", "Succeeded", "Restored")["outputs"], json!({"day": "mon"}));

    std::thread::scope(|scope| {
        let again = scope.spawn(|| space.plugin(&arguments));
        space.touch("open");
        assert_has(again.join().unwrap().unwrap(), &["last-x: Succeeded"]);
    });
    wait("the short-lived steps have gone", || space.names("tezdags") == ["last-x"]);
    assert_has(space.plugin(&arguments).unwrap(), &["pick-x: it has finished before"]);
    assert_eq!((space.calls("pick-x").len(), space.executions("last-x"), space.names("tezdags").len()), (1, 1, 1));
}
