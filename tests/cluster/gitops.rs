//! What Argo CD and Flux need.

use std::process::Command;

use serde_json::{Value, json};
use tez_api::TezSession;
use tez_k8s::requests::write_status;

use crate::{
    space::{Space, block_on, objects_in},
    support::{features::wordcount, merged, project, run, until},
};

fn lua(value: &Value) -> String {
    match value {
        Value::Null => "nil".into(),
        Value::String(text) => format!("[===[{text}]===]"),
        Value::Array(items) => format!("{{{}}}", Vec::from_iter(items.iter().map(lua)).join(",")),
        Value::Object(fields) => format!(
            "{{{}}}",
            String::from_iter(fields.iter().map(|(name, field)| format!("[{name:?}]={},", lua(field))))
        ),
        other => other.to_string(),
    }
}

fn health(object: &Value) -> String {
    let script = format!("obj = {}; io.write(dofile({:?}).status)", lua(object), project("deploy/gitops/health.lua"));
    run(Command::new("lua").args(["-e", &script]))
}

#[test]
fn health_follows_the_objects_and_applying_again_writes_nothing() {
    let space = Space::new();
    let of = |kind: &str, name: &str| health(&space.get(kind, name));
    let objects =
        [space.session(json!({"idleTimeout": "1s"})), space.one_task("d", json!({"gate": "open"}), json!({}))];
    space.try_apply(&objects, &["--server-side"]).unwrap();
    space.await_start("d", 1);
    assert_eq!([of("tezsessions", "s"), of("tezdags", "d")], ["Healthy", "Progressing"]);
    space.touch("open");
    space.reaches("tezsessions", "s", json!({"phase": "SHUTDOWN"}));
    assert_eq!([of("tezsessions", "s"), of("tezdags", "d")], ["Healthy"; 2]);

    let stored = || [space.get("tezsessions", "s"), space.get("tezdags", "d")];
    let before =
        until("the DAG is marked", || Some(stored()).filter(|[_, dag]| dag["metadata"]["finalizers"].is_null()));
    space.try_apply(&objects, &["--server-side"]).unwrap();
    assert_eq!(stored(), before);
    let [_, mut edited] = before;
    edited["metadata"]["generation"] = 2.into();
    assert_eq!(health(&edited), "Progressing");

    space.edit("tezsession", "s", json!({"suspend": true}));
    space.apply(&[space.one_task("bad", json!({}), json!({"prepare": [{"delete": "/"}]}))]);
    space.ends("bad", "Failed", "InvalidSpec");
    space.reaches("tezsessions", "s", json!({"reason": "Suspended"}));
    assert_eq!([of("tezsessions", "s"), of("tezdags", "bad")], ["Suspended", "Degraded"]);
}

#[test]
fn what_leaves_a_manifest_leaves_the_object_after_its_status_was_written() {
    let space = Space::new();
    let plain = [space.session(json!({"suspend": true})), wordcount("d", json!({}))];
    let marks = json!({"metadata": {"labels": {"pool": "p"}, "annotations": {"note": "n"}}});
    space.try_apply(&plain.clone().map(|object| merged(object, marks.clone())), &["--server-side"]).unwrap();
    space.reaches("tezsessions", "s", json!({"reason": "Suspended"}));
    space.reaches("tezdags", "d", json!({"reason": "SessionSuspended"}));
    space.try_apply(&plain, &["--server-side"]).unwrap();
    for metadata in [space.get("tezsessions", "s"), space.get("tezdags", "d")].map(|mut it| it["metadata"].take()) {
        assert_eq!([&metadata["labels"], &metadata["annotations"]], [&Value::Null; 2]);
        let managers = metadata["managedFields"].as_array().unwrap().iter().map(|entry| entry["manager"].clone());
        assert_eq!(Value::from_iter(managers), json!(["kubectl", "tez-operator"]));
    }
}

#[test]
fn a_status_that_rests_on_an_old_version_is_refused() {
    let space = Space::new();
    space.apply(&[space.session(json!({"suspend": true}))]);
    let api = objects_in::<TezSession>(&space.name);
    let old = tez_api::Meta::of(&block_on(api.get("s")).unwrap().metadata);
    space.kubectl(&["label", "tezsession/s", "newer=true"]);
    let refusal = block_on(write_status(&api, &old, &json!({"phase": "READY"}))).unwrap_err();
    assert!(matches!(&refusal, kube::Error::Api(status) if status.is_conflict()), "{refusal}");
}
