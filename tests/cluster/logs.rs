//! One DAG's logs, while its pods are there and after.

use std::fs;

use serde_json::{Value, json};

use crate::{
    space::{Space, text},
    support::{assert_has, edge, names_in},
};

#[test]
fn logs_are_told_apart_by_vertex_and_outlast_their_pods() {
    let space = Space::new();
    let vertices =
        json!([space.probe("Map 1", 1, json!({"emit": 1})), space.probe("Sum", 1, json!({"fail": "row 7"}))]);
    let edges = json!([edge("Map 1", "Sum", "OrderedPartitioned", json!({}))]);
    let dag = space.dag("d", vertices, edges, json!({"config": {"tez.am.task.max.failed.attempts": 1}}));
    space.apply(&[space.session(json!({"logDirectory": "logs", "workers": {"max": 1}})), dag]);
    let status = space.ends("d", "Failed", "TaskFailed");
    let [of_map, of_sum] = ["Map 1", "Sum"].map(|vertex| space.plugin(&["logs", "d", "--vertex", vertex]).unwrap());
    assert_has(&of_sum, &["s-worker-1 [jvm 1 Sum] ", "at fixtures.Probe.run", "s-master "]);
    assert!(of_map.contains("[jvm 1 Map 1] ") && !of_map.contains("[jvm 1 Sum]"));
    assert_has(space.plugin(&["logs", "d", "--vertex", "sum"]).unwrap_err(), &["did you mean `Sum`"]);

    space.edit("tezsession", "s", json!({"suspend": true}));
    space.empties(&["pods"]);
    assert_has(space.plugin(&["logs", "d"]).unwrap(), &["row 7", "at fixtures.Probe.run"]);
    let folder = space.join(text(&status["logs"]).split_once("/data/").unwrap().1);
    assert_eq!(names_in(&folder), ["history.json", "master.log", "worker-1.log"]);
    let read = |name: &str| fs::read_to_string(folder.join(name)).unwrap();
    assert_has(read("worker-1.log"), &["[jvm 1 Map 1] ", "row 7"]);
    assert_has(read("master.log"), &["OUTCOME_FAILED"]);
    let events = Vec::from_iter(read("history.json").lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    assert!(
        events
            .iter()
            .any(|event| event["entity"] == status["dagId"] && event["events"][0]["eventtype"] == "DAG_FINISHED")
    );
}
