//! `script`, `sql`, `fs`, `notify` and `waitFor` in pods.

use serde_json::json;

use crate::{
    hive::{at_gate, warehouse, was_killed},
    machine,
    servers::HOST,
    space::{Space, text},
    support::{assert_has, inbox::Inbox, wait, work, work::step},
};

#[test]
fn scripts_file_operations_and_notices_do_as_they_say() {
    let (space, inbox) = (Space::new(), Inbox::start(HOST));
    space.sleeping_session(json!({}));
    let cases = work::cases(&space, &inbox);
    let image = machine::leader()["spec"]["containers"][0]["image"].take();
    let elsewhere = json!({"image": image, "source": "echo \"said=$1\"", "args": ["it's"], "captureOutput": true});
    space.apply(&[work::secret(&inbox), step("own-image", json!({"script": elsewhere}))]);
    space.apply(&Vec::from_iter(cases.iter().map(|(step, ..)| step.clone())));
    for (step, reason, words) in cases {
        let phase = if reason.is_empty() { "Succeeded" } else { "Failed" };
        assert_has(text(&space.ends(text(&step["metadata"]["name"]), phase, reason)["message"]), &words);
    }
    work::check(&space, &inbox);
    assert_eq!(space.succeeds("own-image")["outputs"], json!({"said": "it's"}));
}

#[test]
#[ignore = "slow: waits for several looks"]
fn all_who_wait_for_data_share_one_pod_and_spend_no_attempt() {
    let space = Space::new();
    space.sleeping_session(json!({}));
    let waits = |name: &str| step(name, json!({"waitFor": {"paths": [format!("{name}/_SUCCESS")]}, "pass": {}}));
    space.apply(&[waits("a"), waits("b")]);
    for name in ["a", "b"] {
        space.says("tezdags", name, json!({"reason": "WaitingForData"}), &[&format!("/data/{name}/_SUCCESS")]);
    }
    space.reaches("tezsessions", "s", json!({"phase": "SHUTDOWN"}));
    let [lookout] = &space.names("pods")[..] else { panic!("{:?}", space.names("pods")) };
    space.kubectl(&["delete", "pod", lookout]);
    for name in ["a", "b"] {
        assert_eq!(space.status(name)["phase"], "Pending");
        space.touch(&format!("{name}/_SUCCESS"));
        assert!(space.succeeds(name)["attempts"].as_u64() <= Some(1));
    }
    wait("the lookout has gone", || space.names("tezdags") == ["a", "b"] && space.names("pods").is_empty());
}

#[test]
#[ignore = "slow: part of `make compat`"]
fn a_cancel_or_a_deadline_ends_the_query_in_hive() {
    let space = Space::new();
    let (warehouse, _client) = warehouse(&space, json!({}));
    space.sleeping_session(json!({}));
    let sql = |name: &str, source: &str| step(name, json!({"sql": {"url": warehouse.url(), "source": source}}));
    let held = |name: &str| sql(name, &format!("select /* {name} */ sum(gate(n, '/data/{name}')) from t"));
    space.apply(&[held("cancelled"), sql("wrong", "-- a; b\nselect 1;\nselect * from nowhere;")]);
    assert_has(text(&space.ends("wrong", "Failed", "Driver")["message"]), &["line 3", "nowhere"]);
    let (session, query) = at_gate(&space, "cancelled");
    space.plugin(&["cancel", "cancelled"]).unwrap();
    space.ends("cancelled", "Killed", "Cancelled");
    was_killed(&space, &session, &query);

    let mut late = held("late");
    late["spec"]["deadline"] = "40s".into();
    space.apply(&[late]);
    let (session, query) = at_gate(&space, "late");
    space.ends("late", "Killed", "DeadlineExceeded");
    was_killed(&space, &session, &query);
}
