//! An upgrade from the last release, and a new install beside masters that the old one has left.

use serde_json::{Value, json};

use crate::{
    machine::{self, OPERATOR, Undo, dev},
    pipelines::{after, pass},
    space::{Space, condition, kubectl, text},
    support::{assert_has, data, lines_in, names_in, steps::program, wait},
};

/// Installs a chart with an image, and returns once only those replicas are left.
fn install(chart: &str, tag: &str) -> String {
    format!(
        "helm -n {OPERATOR} upgrade --install tez-operator {chart} --create-namespace --take-ownership --force-conflicts \
           --reset-values --history-max 3 --set image.repository=$IMAGE,image.tag={tag}; {}",
        machine::AWAIT_ROLLOUT
    )
}

fn current_tag() -> String {
    text(&machine::leader()["spec"]["containers"][0]["image"]).split_once(':').unwrap().1.to_owned()
}

#[test]
#[ignore = "slow: needs the last release, which deploy/dev/released.sh builds"]
fn an_upgrade_from_the_last_release_keeps_what_runs_and_what_is_stored() {
    let space = Space::alone();
    let current = Undo(install("charts/tez-operator", &current_tag()));
    dev(&install("target/released/charts/tez-operator", "released"));
    let writes = |name: &str, orders| data::writes_then(&space, name, &[name], orders, json!({}));
    space.apply(&[
        space.session(json!({"logDirectory": "logs"})),
        writes("a-done", json!({})),
        space.one_task("b-failed", json!({"fail": "row 7"}), json!({})),
        pass("c-skipped", after(&["b-failed"])),
        program("d-driver", json!(["output", "day", "mon"]), json!({"driver": {"captureOutput": true}})),
        writes("e-running", json!({"gate": "open"})),
        space.one_task("f-queued", json!({}), after(&["a-done"])),
    ]);
    let finished = ["a-done", "b-failed", "c-skipped", "d-driver"];
    wait("four have finished", || finished.iter().all(|dag| condition(&space.status(dag), "Finished") == "True"));
    space.await_start("e-running", 3);
    let (stored, master) = (finished.map(|dag| space.status(dag)), space.master_uid());
    let logs = space.join(text(&stored[0]["logs"]).split_once("/data/").unwrap().1);
    let kept_logs = names_in(&logs);

    drop(current);
    space.touch("open");
    assert_eq!(["e-running", "f-queued"].map(|dag| space.succeeds(dag)["attempts"].take()), [1, 1]);
    assert_eq!((space.master_uid(), lines_in(&space.join("e-running")).len()), (master, 200));
    space.apply(&[pass("reads", json!({"parameters": {"day": {"fromOutput": {"dag": "d-driver", "key": "day"}}}}))]);
    assert_eq!(space.succeeds("reads")["parameters"], json!({"day": "mon"}));
    assert_eq!(finished.map(|dag| space.status(dag)), stored);

    // A new master writes its logs in the same layout.
    space.edit("tezsession", "s", json!({"prewarm": 0}));
    space.apply(&[writes("new", json!({}))]);
    let new_logs = space.join(text(&space.succeeds("new")["logs"]).split_once("/data/").unwrap().1);
    assert_eq!((new_logs.parent(), names_in(&logs)), (logs.parent(), kept_logs));
    assert_has(names_in(new_logs).join(" "), &["history.json", "master.log", "worker-1.log"]);
}

#[test]
#[ignore = "slow: installs the operator twice"]
fn a_new_authority_is_named_and_a_dag_that_it_strands_is_not_called_killed() {
    let space = Space::alone();
    let again = Undo(install("charts/tez-operator", &current_tag()));
    space.apply(&[
        space.session(json!({})),
        data::writes_then(&space, "d", &["out"], json!({"gate": "open"}), json!({})),
    ]);
    space.await_start("d", 3);
    kubectl(&["delete", "namespace", OPERATOR]).unwrap();
    drop(again);
    space.touch("open");
    let status = space.says("tezdags", "d", json!({"reason": "AuthorityChanged"}), &["tez-operator-authority"]);
    assert_eq!(condition(&status, "Stalled"), "True");
    wait("it has committed", || space.join("out/_SUCCESS").exists());
    space.plugin(&["cancel", "d"]).unwrap();
    let message: Value = space.ends("d", "Failed", "MasterLost")["message"].take();
    assert_has(message, &["outcome of this attempt is unknown"]);
}
