//! The history of local runs, and its pages.

use std::process::Command;

use serde_json::{Value, json};

use crate::{
    BINARY, folder, local_with,
    support::{
        assert_has, attempt,
        pages::{Pages, request},
        run, store,
    },
};

#[tokio::test]
async fn sqlite_keeps_finds_and_prunes_runs() {
    let folder = tempfile::tempdir().unwrap();
    store::check(&format!("sqlite://{}/history.db?mode=rwc", folder.path().display())).await;
}

#[test]
fn a_local_run_is_found_explained_and_shown_with_its_text_as_text() {
    let (_temporary, at) = folder();
    let command = |verb: &str| {
        let mut command = Command::new(BINARY);
        command.args([verb, "--local"]).env("XDG_DATA_HOME", at.join(".data"));
        command
    };
    let pages = Pages::serve(&mut command("ui"));
    assert_has(pages.get("/runs"), &["No run"]);

    let vertices = json!([at.probe("<script>a", 1, json!({"fail": "<script>b"}))]);
    let dag = at.dag("d", vertices, json!([]), json!({"config": {"tez.am.task.max.failed.attempts": 1}}));
    attempt(&mut local_with(&at, &[dag])).unwrap_err();
    let runs: Value = serde_json::from_str(&run(command("history").args(["--phase", "failed", "-o", "json"]))).unwrap();
    assert_has(run(command("explain").arg("d")), &["d ended as Failed", "<script>b"]);
    assert_has(run(command("usage").args(["--by", "namespace", "-o", "csv"])), &["\nlocal,1,1,"]);
    assert_has(attempt(command("history").args(["--since", "lately"])).unwrap_err(), &["neither a length"]);

    let id = runs[0]["id"].as_str().unwrap();
    let tabs = ["overview", "timeline", "tasks", "logs"].map(|tab| format!("/runs/{id}?tab={tab}"));
    for path in tabs.into_iter().chain([format!("/compare?a={id}&b={id}"), "/runs?text=%3Cscript%3E".into()]) {
        let page = pages.get(&path);
        assert!(page.contains("script") && !page.contains("<script"), "{path}: {page}");
    }
    assert_eq!(pages.ask("/runs/none", &[]).0, 404);
    assert_eq!(request(&pages.url("/runs"), &[]).0, 401);
}
