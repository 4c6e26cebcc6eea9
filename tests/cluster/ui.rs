//! The pages, on real runs.

use std::process::Command;

use serde_json::json;
use tez_api::names::CANCEL_ANNOTATION;

use crate::{
    browser::Browser,
    space::Space,
    support::{assert_has, edge, object, pages::Pages},
};

fn pages_for(space: &Space, role: &str) -> Pages {
    Pages::serve(Command::new(env!("CARGO_BIN_EXE_kubectl-tez")).args(["ui", "--kubeconfig", &space.user_with(role)]))
}

#[test]
fn a_button_works_only_from_the_pages_themselves_and_with_the_viewers_rights() {
    let space = Space::new();
    space.apply(&[space.one_task("d", json!({}), json!({}))]);
    let (viewer, editor) = (pages_for(&space, "view"), pages_for(&space, "edit"));
    space.reaches("tezdags", "d", json!({"reason": "SessionNotFound"}));
    assert_has(viewer.get("/"), &["SessionNotFound"]);
    let cancel =
        |pages: &Pages, from: &str| pages.ask(&format!("/dags/{}/d/cancel", space.name), &["-d", "", "-H", from]).0;
    let own = "Sec-Fetch-Site: same-origin";
    let others = ["Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site", "Origin: http://other.example"];
    assert_eq!((cancel(&viewer, own), others.map(|from| cancel(&editor, from))), (403, [403; 3]));
    let is_cancelled = || !space.get("tezdags", "d")["metadata"]["annotations"][CANCEL_ANNOTATION].is_null();
    assert!(!is_cancelled());
    assert_eq!((cancel(&editor, own), is_cancelled()), (303, true));
    space.ends("d", "Killed", "Cancelled");
}

#[test]
fn a_run_is_followed_found_and_run_again_by_keyboard() {
    let space = Space::new();
    let vertices = json!([
        space.probe("Orders", 8, json!({"emit": 100_000, "keys": 1, "sleep": 300})),
        space.probe("Customers", 3, json!({"emit": 5000, "keys": 500, "sleep": 200})),
        space.probe("Join", 4, json!({"emit": 500, "gate": "open"})),
        space.probe("Report", 1, json!({})),
    ]);
    let edges = [("Orders", "Join"), ("Customers", "Join"), ("Join", "Report")]
        .map(|(from, to)| edge(from, to, "OrderedPartitioned", json!({})));
    let check = json!({"dependsOn": [{"name": "load"}], "fail": {"message": "no rows"}});
    let steps = json!([{"name": "load", "spec": {"pass": {}}}, {"name": "check", "spec": check}]);
    space.apply(&[
        space.session(json!({"hadoopUser": "etl", "workers": {"min": 2, "max": 2}})),
        space.dag("revenue", vertices, json!(edges), json!({})),
        object("TezDag", "publish", json!({"dependsOn": [{"name": "revenue"}], "pass": {}})),
        object("TezSchedule", "nightly", json!({"cron": "0 2 * * *", "start": "2026-03-01T00:00:00Z", "end": "2026-03-06T00:00:00Z", "catchUp": "All", "steps": steps})),
    ]);
    let (pages, browser) = (pages_for(&space, "edit"), Browser::start(&space));
    browser.open(&pages.entrance);
    browser.shows(&["11/16", "publish"]);
    browser.photograph("overview");
    browser.choose("revenue");
    browser.shows(&["Cancel", "Customers"]);
    browser.photograph("running");
    space.touch("open");
    browser.shows(&["Succeeded", "16/16"]);
    browser.choose("Rerun");
    space.runs(13);

    browser.choose("Runs");
    browser.shows(&["nightly-check"]);
    browser.photograph("runs");
    browser.enter("//input[@name='text']", "no such thing");
    browser.shows(&["No run"]);
    browser.choose("Runs");
    browser.choose("revenue");
    browser.shows(&["Skew", "Where the time went"]);
    browser.photograph("run");
    let run = browser.value("location.href");
    let background = || browser.value("getComputedStyle(document.body).backgroundColor");
    let light = background();
    browser.look_like(380, "dark");
    assert_ne!(background(), light);
    browser.photograph("narrow");
    browser.look_like(1280, "dark");
    let links = [
        ("Timeline", "critical path"),
        ("Tasks", "16 task attempts"),
        ("Counters", "OUTPUT_RECORDS"),
        ("Compare", "Counters that differ"),
        ("Usage", "etl"),
        ("Pipelines", "publish"),
    ];
    for (link, words) in links {
        browser.open(run.as_str().unwrap());
        browser.choose(link);
        browser.shows(&[words]);
        browser.photograph(&link.to_lowercase());
    }
    browser.choose("nightly");
    browser.shows(&["load", "check", "Failed"]);
    browser.photograph("schedule");
}
