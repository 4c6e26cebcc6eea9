//! `TezSchedule`.

use std::fs;

use serde_json::{Value, json};

use crate::{
    hive::warehouse,
    machine,
    servers::HOST,
    space::{Space, condition, text},
    support::{assert_has, counts_in, inbox::Inbox, merged, object, project, wait, work, write},
};

/// Has the first four days of 2026 as its nominal times.
fn daily(steps: Value, more: Value) -> Value {
    let spec = json!({
        "every": "1d", "start": "2026-01-01T00:00:00Z", "end": "2026-01-05T00:00:00Z", "catchUp": "All", "steps": steps,
        "parameters": {"day": {"time": {"format": "%d"}}},
    });
    object("TezSchedule", "daily", merged(spec, more))
}

fn script(name: &str, source: &str, more: Value) -> Value {
    let spec = json!({"sessionRef": {"name": "s"}, "script": {"source": source, "args": ["$(day)"]}});
    json!({"name": name, "spec": merged(spec, more)})
}

fn lines(space: &Space, file: &str) -> Vec<String> {
    fs::read_to_string(space.join(file)).unwrap_or_default().lines().map(str::to_owned).collect()
}

#[test]
fn each_time_runs_once_through_a_crash_pruning_and_a_restore() {
    let space = Space::alone();
    space.sleeping_session(json!({}));
    let steps = json!([
        script("note", "echo $1 >>/data/runs", json!({})),
        {"name": "last", "spec": {"pass": {}, "dependsOn": [{"name": "note"}]}},
    ]);
    let leader = machine::arm("while-creating-a-run");
    space.apply(&[daily(steps, json!({"keep": {"succeeded": 1}}))]);
    let status = space.reaches("tezschedules", "daily", json!({"reason": "Ended"}));
    assert!(machine::in_operator(&leader, "test -e /tmp/faults/while-creating-a-run").is_err(), "it never crashed");
    assert_eq!(lines(&space, "runs"), ["01", "02", "03", "04"]);
    assert_eq!(condition(&status, "Ready"), "True");
    wait("only the last run is kept", || {
        space.names("tezdags") == ["daily-last-202601040000", "daily-note-202601040000"]
    });
    assert_has(space.kubectl(&["get", "tezschedules"]), &["Ended", "2026-01-04T00:00:00Z", "Succeeded"]);

    // A backup has the annotations, but neither the status nor the uid.
    let old = space.get("tezschedules", "daily");
    space.kubectl(&["delete", "tezschedule", "daily"]);
    space.empties(&["tezdags"]);
    let mut restored =
        object("TezSchedule", "daily", merged(old["spec"].clone(), json!({"end": "2026-01-06T00:00:00Z"})));
    restored["metadata"]["annotations"] = old["metadata"]["annotations"].clone();
    space.apply(&[restored]);
    space.reaches("tezschedules", "daily", json!({"reason": "Ended"}));
    assert_eq!(lines(&space, "runs"), ["01", "02", "03", "04", "05"]);
}

#[test]
fn a_backfill_takes_its_turn_and_a_failed_run_resumes_from_its_failed_step() {
    let space = Space::new();
    space.sleeping_session(json!({}));
    let steps = json!([
        script("first", "echo $1 >>/data/runs", json!({})),
        script("second", "test -e /data/mended", json!({"dependsOn": [{"name": "first"}]})),
        {"name": "third", "spec": {"pass": {}, "dependsOn": [{"name": "second"}]}},
    ]);
    space.apply(&[daily(steps, json!({"catchUp": "Latest"}))]);
    space.says("tezschedules", "daily", json!({"reason": "LastRunFailed"}), &["daily-second-202601040000"]);
    space.touch("mended");
    space.plugin(&["rerun", "daily-second-202601040000"]).unwrap();
    space.reaches("tezschedules", "daily", json!({"reason": "Ended"}));
    space.succeeds("daily-third-202601040000");

    let said = space.plugin(&["backfill", "daily", "--from", "2026-01-02", "--to", "2026-01-04"]).unwrap();
    assert_has(said, &["from 2026-01-02T00:00:00Z to 2026-01-04T00:00:00Z", "left out"]);
    space.succeeds("daily-third-202601030000");
    assert_eq!(lines(&space, "runs"), ["04", "02", "03"]);
    let labels = space.get("tezdags", "daily-first-202601020000")["metadata"]["labels"].take();
    assert_eq!(labels, json!({"tez-operator.io/schedule": "daily", "tez-operator.io/run": "202601020000"}));
}

#[test]
fn a_schedule_needs_every_right_that_its_dags_would() {
    let space = Space::new();
    let grant = |resource: &str| {
        space.kubectl(&["create", "role", resource, "--verb=get,create", "--resource", resource]);
        space.kubectl(&["create", "rolebinding", resource, "--role", resource, "--user=ada"]);
    };
    let hook = json!({"text": "t", "webhook": {"urlFrom": {"name": "chat", "key": "url"}}});
    let steps = json!([{"name": "tell", "spec": {"session": {}, "notify": hook}}]);
    let apply = || space.try_apply(&[daily(steps.clone(), json!({}))], &["--as=ada", "--dry-run=server"]);
    let needs =
        [("tezsessions", "create a TezSession"), ("tezdags", "create a TezDag"), ("secrets", "get that Secret")];
    grant("tezschedules");
    for (lacking, words) in needs {
        for (other, _) in needs.iter().filter(|(other, _)| *other != lacking) {
            grant(other);
        }
        wait(&format!("it is refused without {lacking}"), || apply().is_err_and(|error| error.contains(words)));
        grant(lacking);
        wait("it is allowed with all of them", || apply().is_ok());
        space.kubectl(&["delete", "role,rolebinding", "tezsessions", "tezdags", "secrets"]);
    }
}

#[test]
#[ignore = "slow: part of `make compat`"]
fn the_visits_example_waits_loads_counts_and_reports_for_three_days() {
    let (space, inbox) = (Space::new(), Inbox::start(HOST));
    let _hive = warehouse(&space, json!({}));
    space.apply(&[merged(space.session(json!({})), json!({"metadata": {"name": "analytics"}})), work::secret(&inbox)]);
    space.kubectl(&["apply", "-f", project("examples/hive/visits.yaml").to_str().unwrap()]);
    space.edit("tezschedule", "visits", json!({"end": "2026-02-01T00:00:00Z"}));
    space.plugin(&["backfill", "visits", "--from", "2026-01-02", "--to", "2026-01-04"]).unwrap();
    let status = space.says("tezschedules", "visits", json!({}), &["waiting for", "days/2026-01-01/_SUCCESS"]);
    assert_eq!(text(&status["runs"][0]["phase"]), "Waiting");
    for day in 1..=3 {
        write(space.join(&format!("days/2026-01-0{day}/log")), "Home\nhome Shop\n".repeat(day));
        space.touch(&format!("days/2026-01-0{day}/_SUCCESS"));
        space.succeeds(&format!("visits-report-2026010{}0200", day + 1));
        assert_eq!(counts_in(&space.join(&format!("words/2026-01-0{day}")))["home"], 2 * day as u64);
    }
    assert_eq!(inbox.posts(), ["2026-01-01 had 2 visits.", "2026-01-02 had 4 visits.", "2026-01-03 had 6 visits."]);
}

#[test]
fn a_missing_input_does_not_hold_up_a_schedule_whose_times_go_stale_and_missed_times_show() {
    let space = Space::new();
    let steps =
        json!([{"name": "a", "spec": {"sessionRef": {"name": "s"}, "waitFor": {"paths": ["input"]}, "pass": {}}}]);
    let spec = json!({"every": "4s", "start": "2026-03-01T00:00:00Z", "staleAfter": "next", "steps": steps});
    space.apply(&[space.session(json!({})), object("TezSchedule", "often", spec)]);
    let has_run = |phase: &str| {
        let runs = space.get("tezschedules", "often")["status"]["runs"].take();
        runs.as_array().is_some_and(|runs| runs.iter().any(|run| run["phase"] == phase))
    };
    wait("a run has given up", || has_run("Failed"));
    space.touch("input");
    wait("a later one has run", || has_run("Succeeded"));
    let table = space.kubectl(&["get", "tezschedules"]);
    assert!(table.contains("MISSED") && table.matches("Z ").count() >= 3, "{table}");
    wait("an event tells of the times before its creation", || {
        space.kubectl(&["get", "events", "--field-selector=reason=TimesMissed"]).contains("from 2026-03-01T00:00:00Z")
    });
}
