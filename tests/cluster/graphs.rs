//! What a DAG can say, on real workers.

use std::{fs, process::Command};

use serde_json::{Value, json};
use tez_compile::pipeline::escaped;

use crate::{
    space::{Space, text},
    support::{assert_has, each, edge, examples, features, java, merged, object, run, wait, write},
};

#[test]
fn the_examples_give_right_results() {
    let space = Space::new();
    examples::copy_data(&space.path);
    let mut session = space.session(json!({}));
    session["metadata"]["name"] = "analytics".into();
    space.apply(&[session]);
    examples::NAMES.iter().for_each(|name| _ = space.kubectl(&["apply", "-f", &examples::file(name)]));
    examples::NAMES.iter().for_each(|name| _ = space.succeeds(name));
    examples::check(&space.path);

    assert_eq!(space.status("ordered-wordcount")["vertices"][1]["total"], 1, "auto-parallelism lowers 4 to 1");
    let vertices = space.status("vertex-manager")["vertices"].take();
    assert_eq!(vertices.as_array().unwrap().iter().find(|it| it["name"] == "Summation").unwrap()["total"], 4);
    assert_has(
        space.log("analytics-master"),
        &[
            "Prose: tasks=2 in={StopWords=BROADCAST} out={Summation=BROADCAST} groups={}",
            "Summation: tasks=4 in={Animals=BROADCAST, Prose=BROADCAST} out={} groups={Words=[",
            "sessionMb=1280 taskMb=320 workers=2 attempt=1",
        ],
    );
}

#[test]
fn everything_that_a_graph_can_say_works() {
    let space = Space::new();
    let dags = features::dags(&space);
    space.apply(&[&[space.session(json!({}))], &dags[..]].concat());
    dags.iter().for_each(|dag| assert_eq!(space.succeeds(text(&dag["metadata"]["name"]))["attempts"], 1));
    features::check(&space);
    let drawn = space.plugin(&["graph", "inline"]).unwrap();
    assert_eq!(Vec::from_iter(drawn.split_whitespace()).join(" "), "● W SUCCEEDED 1/1 │ ● R SUCCEEDED 1/1");
}

#[test]
fn workers_follow_a_managers_parallelism() {
    let space = Space::new();
    examples::copy_data(&space.path);
    let manager =
        json!({"manager": {"class": "com.example.BalancingManager", "payload": {"config": {"records-per-task": 10}}}});
    let vertices = json!([
        space.probe("W", 1, json!({"emit": 100})),
        merged(space.probe("R", 1, json!({"gate": "open"})), manager)
    ]);
    let files = json!({"files": ["fixtures.jar", "lib/balancing.jar"]});
    space.apply(&[
        space.session(json!({})),
        space.dag("d", vertices, json!([edge("W", "R", "Broadcast", json!({}))]), files),
    ]);
    space.await_start("d", 1 + 4);
    wait("status shows the new parallelism", || space.status("d")["vertices"][1]["running"] == 4);
    space.reaches("tezsessions", "s", json!({"workers": 2}));
    assert_has(space.log("s-master"), &["R: tasks=4", "workers=1"]);
    space.touch("open");
    space.succeeds("d");
    assert_eq!(space.sums("d", "R"), each(40));
}

#[test]
fn a_vertex_gets_its_own_size_options_environment_files_and_place() {
    let space = Space::new();
    let hostile = "a b 'c' \"d\" $(touch /data/ran) `id` ${HOME} \\ é";
    for (name, content) in
        [("session.txt", "1"), ("dag.txt", "2"), ("vertex é.txt", "3"), ("packed/inner/deep.txt", "4")]
    {
        write(space.join(name), content);
    }
    run(Command::new("tar").args(["-czf", "../packed.tar.gz", "inner"]).current_dir(space.join("packed")));
    run(Command::new("jar").args(["-cf", "../packed.zip", "inner"]).current_dir(space.join("packed")));
    let orders = json!({"files": "session.txt,dag.txt,renamed,tar/inner/deep.txt,packed.zip/inner/deep.txt,passwd"});
    let vertex = merged(
        space.probe("Own", 2, orders),
        json!({
            "resources": {"memory": "500Mi", "cpu": 2},
            "javaOpts": [format!("-Dprobe={}", escaped(hostile))],
            "env": {"PROBE": escaped(hostile)},
            "files": ["vertex é.txt#renamed", "packed.tar.gz#tar", "packed.zip", "file:///etc/passwd"],
            "locationHints": [{"hosts": ["n2"]}, {"hosts": ["n2", "nowhere"]}],
        }),
    );
    let one_worker_each = json!({"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": {"tez-operator.io/role": "worker"}}});
    let workers = json!({"min": 2, "resources": {"memory": "1Gi"}, "podTemplate": {"spec": {"topologySpreadConstraints": [one_worker_each]}}});
    space
        .apply(&[space.session(json!({"files": ["session.txt"], "env": {"OF_SESSION": hostile}, "workers": workers}))]);
    space.reaches("tezsessions", "s", json!({"workers": 2}));
    space.apply(&[space.dag("d", json!([vertex]), json!([]), json!({"files": ["fixtures.jar", "dag.txt"]}))]);
    space.succeeds("d");
    let tasks = space.done("d", "Own");
    assert_eq!(tasks.len(), 2);
    for seen in tasks {
        assert_eq!([&seen["option"], &seen["PROBE"], &seen["OF_SESSION"]], [hostile; 3]);
        let files = ["session.txt", "dag.txt", "renamed", "tar/inner/deep.txt", "packed.zip/inner/deep.txt"];
        assert_eq!(files.map(|name| text(&seen[name])), ["1", "2", "3", "4", "4"]);
        assert_has(&seen["passwd"], &["root"]);
        assert!((370..=400).contains(&seen["heapMb"].as_u64().unwrap()), "{seen}");
        assert_eq!(seen["TEZ_OPERATOR_NODE"], "n2");
    }
    assert!(!space.join("ran").exists());
}

#[test]
fn a_concurrent_edge_starts_both_ends_together() {
    let space = Space::new();
    let end = |class: &str| json!({"class": format!("fixtures.Plugins${class}")});
    let edge = json!({"from": "A", "to": "B", "type": "Custom", "movement": "Broadcast", "output": end("NoOutput"), "input": end("NoInput"),
        "scheduling": "Concurrent", "dataSource": "Ephemeral"});
    let vertices: Value = ["A", "B"].map(|name| space.probe(name, 1, json!({"gate": "open"}))).into();
    space.apply(&[space.session(json!({})), space.dag("d", vertices, json!([edge]), json!({}))]);
    space.await_start("d", 2);
    space.touch("open");
    space.succeeds("d");
}

#[test]
fn a_plan_of_100_mib_runs_twice_and_a_larger_one_is_refused() {
    let space = Space::new();
    let processor = json!({"class": "fixtures.Plugins$Weigh", "payload": {"random": 100 << 20}});
    let vertex = json!({"name": "Heavy", "parallelism": 1, "processor": processor, "resources": {"memory": "1024Mi"}});
    java::serialize(&space.dag("heavy", json!([vertex]), json!([]), json!({})), &space.join("heavy.plan"));
    fs::File::create(space.join("huge.plan")).unwrap().set_len(121 << 20).unwrap();
    let dag = |name: &str, uri: &str| {
        object("TezDag", name, json!({"sessionRef": {"name": "s"}, "files": ["fixtures.jar"], "plan": {"uri": uri}}))
    };
    let sizes = json!({"master": {"resources": {"memory": "1Gi"}}, "workers": {"resources": {"memory": "1Gi"}}});
    space.apply(&[space.session(sizes), dag("one", "heavy.plan"), dag("two", "heavy.plan"), dag("x", "huge.plan")]);
    let ids = ["one", "two"].map(|name| {
        let status = space.succeeds(name);
        assert_eq!(status["counters"]["probe"]["payload"], 100 << 20);
        text(&status["dagId"]).to_owned()
    });
    assert_eq!(ids[0].strip_suffix("_1"), ids[1].strip_suffix("_2"), "one master ran both");
    assert_has(&space.ends("x", "Failed", "PlanTooLarge")["message"], &["120 MiB"]);
}

#[test]
fn auto_parallelism_hears_from_a_lone_writer_every_time() {
    let space = Space::new();
    let names = Vec::from_iter((0..20).map(|i| format!("d{i}")));
    let reader = merged(space.probe("R", 4, json!({})), json!({"manager": {"shuffle": {"autoParallelism": true}}}));
    let vertices = json!([space.probe("W", 1, json!({"emit": 10})), reader]);
    let edges = json!([edge("W", "R", "OrderedPartitioned", json!({}))]);
    space.apply(&[space.session(json!({}))]);
    space.apply(&Vec::from_iter(names.iter().map(|name| space.dag(name, vertices.clone(), edges.clone(), json!({})))));
    assert_eq!(Vec::from_iter(names.iter().map(|name| space.succeeds(name)["progress"].take())), ["2/2"; 20]);
}
