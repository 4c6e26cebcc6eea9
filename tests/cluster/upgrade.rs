//! Upgrades from each release, and a new install beside masters that the old one has left.

use serde_json::{Value, json};

use crate::{
    machine::{self, OPERATOR, Undo, dev},
    pipelines::{after, pass},
    space::{Space, condition, kubectl, text},
    support::{assert_has, data, lines_in, merged, names_in, object, steps::program, wait},
};

/// The commits that deploy/dev/released.sh builds.
const LAST_RELEASE: &str = "dcc123b";
const FIRST_RELEASE: &str = "cdab372";

/// Installs a chart with an image, and returns once only those replicas are left.
pub fn install(chart: &str, tag: &str) -> String {
    format!(
        "helm -n {OPERATOR} upgrade --install tez-operator {chart} --create-namespace --take-ownership --force-conflicts \
           --reset-values --history-max 3 --set image.repository=$IMAGE,image.tag={tag}; {}",
        machine::AWAIT_ROLLOUT
    )
}

/// Installs this checkout again when it is dropped.
pub fn current() -> Undo {
    let tag = text(&machine::leader()["spec"]["containers"][0]["image"]).split_once(':').unwrap().1.to_owned();
    Undo(install("charts/tez-operator -f deploy/dev/values.yaml", &tag))
}

fn install_release(commit: &str) {
    dev(&install(&format!("$TOOLS/released/{commit}/charts/tez-operator"), commit));
}

/// A DAG on a session that keeps the image of this release.
fn on_image_of(space: &Space, commit: &str) {
    let session = space.session(json!({"image": format!("localhost/tez-operator:{commit}")}));
    let dag = data::writes_then(space, "pinned", &["pinned"], json!({}), json!({"sessionRef": {"name": "pinned"}}));
    space.apply(&[merged(session, json!({"metadata": {"name": "pinned"}})), dag]);
}

#[test]
fn from_the_last_release_with_a_dag_running_a_schedule_and_history() {
    let space = Space::alone();
    let upgrade = current();
    install_release(LAST_RELEASE);
    // The release must make the database itself.
    dev(&format!("rm -f $STATE/history/*; kubectl -n {OPERATOR} delete pod tez-history-0"));
    let steps = json!([{"name": "step", "spec": {"pass": {}, "parameters": {"day": {"time": {"format": "%F"}}}}}]);
    let days = json!({"every": "1d", "start": "2026-03-01T00:00:00Z", "end": "2026-03-03T00:00:00Z", "catchUp": "All"});
    space.apply(&[object("TezSchedule", "daily", merged(days, json!({"steps": steps, "keep": {"succeeded": 1}})))]);
    let schedule = space.reaches("tezschedules", "daily", json!({"reason": "Ended"}));
    let mut recorded = Vec::new();
    keeps_what_runs_and_what_is_stored(&space, || {
        // Two runs of the schedule, and four finished DAGs.
        recorded = space.runs(6);
        drop(upgrade);
    });

    assert_eq!(space.get("tezschedules", "daily")["status"], schedule);
    assert_eq!(space.runs(10)[..6], recorded);
    assert_has(space.plugin(&["explain", "b-failed"]).unwrap(), &["row 7"]);
    space.edit("tezschedule", "daily", json!({"end": "2026-03-04T00:00:00Z", "keep": {"succeeded": 3}}));
    space.plugin(&["backfill", "daily", "--from", "2026-03-01", "--to", "2026-03-03"]).unwrap();
    space.succeeds("daily-step-202603030000");
    assert_eq!(space.names("tezdags").iter().filter(|name| name.starts_with("daily")).count(), 2, "no day ran twice");

    on_image_of(&space, LAST_RELEASE);
    space.succeeds("pinned");
    assert_eq!(lines_in(&space.join("pinned")).len(), 200);
}

#[test]
#[ignore = "slow: builds that release too"]
fn from_the_first_release_whose_image_is_refused_by_name() {
    let space = Space::alone();
    let upgrade = current();
    install_release(FIRST_RELEASE);
    keeps_what_runs_and_what_is_stored(&space, || drop(upgrade));

    on_image_of(&space, FIRST_RELEASE);
    let message = space.ends("pinned", "Failed", "StartFailed")["message"].take();
    assert_has(message, &["built on tez-operator 0.1.0", env!("CARGO_PKG_VERSION"), "Build it again"]);
}

fn keeps_what_runs_and_what_is_stored(space: &Space, upgrade: impl FnOnce()) {
    let writes = |name: &str, orders| data::writes_then(space, name, &[name], orders, json!({}));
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

    upgrade();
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
    let again = current();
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
