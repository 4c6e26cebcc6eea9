//! A DAG for each thing that a graph can say, to be run in order both locally and on the cluster.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{Folder, INT, TEXT, counts_in, each, edge, java, lines_in, merged, names_in, object, write};

const LIBRARY: &str = "org.apache.tez.runtime.library";

pub fn dags(at: &Folder) -> Vec<Value> {
    let none = || json!({});
    let writer = |name: &str, tasks| at.probe(name, tasks, json!({"emit": 100}));
    let reader = |name: &str, tasks, more: Value| merged(at.probe(name, tasks, none()), more);
    let source =
        |name: &str, source: Value| reader(name, 0, json!({"sources": [merged(json!({"name": "In"}), source)]}));
    let sink = |name: &str, format: &str, path: &str| json!({"name": name, "format": format, "path": path, "key": TEXT, "value": INT});
    let settings = json!({"payload": {"config": {
        "tez.runtime.key.class": TEXT, "tez.runtime.value.class": INT,
        "tez.runtime.partitioner.class": format!("{LIBRARY}.partitioner.HashPartitioner"),
    }}});
    let custom = |to: &str, routing: Value| {
        let end = |class: &str| merged(json!({"class": format!("{LIBRARY}.{class}")}), settings.clone());
        let ends =
            json!({"output": end("output.UnorderedPartitionedKVOutput"), "input": end("input.UnorderedKVInput")});
        merged(merged(json!({"from": "W", "to": to, "type": "Custom"}), ends), routing)
    };
    let small_sort = json!({"tez.runtime.io.sort.mb": 4, "tez.runtime.unordered.output.buffer.size-mb": 4});
    let small = json!({"config": small_sort});

    let edges = at.dag(
        "edges",
        json!([
            writer("W", 2),
            reader("Descending", 1, none()),
            reader("First", 3, none()),
            reader("Combined", 1, none()),
            reader("Paired", 0, none()),
            reader("Broadcast", 2, none()),
            reader("Routed", 2, none()),
            reader("Stock", 2, none()),
        ]),
        json!([
            edge(
                "W",
                "Descending",
                "OrderedPartitioned",
                json!({"comparator": "fixtures.Plugins$Descending", "compression": "Deflate"})
            ),
            edge("W", "First", "UnorderedPartitioned", json!({"partitioner": "fixtures.Plugins$AllToFirst"})),
            edge("W", "Combined", "OrderedPartitioned", json!({"combiner": "fixtures.Plugins$KeepOne"})),
            edge("W", "Paired", "OneToOne", none()),
            edge("W", "Broadcast", "Broadcast", json!({"compression": "Snappy"})),
            custom("Routed", json!({"manager": {"class": "fixtures.Plugins$OwnRouting"}})),
            custom("Stock", json!({"movement": "ScatterGather"})),
        ]),
        small.clone(),
    );
    let late = json!({"min": 1, "max": 1});
    let managers = at.dag(
        "managers",
        json!([
            writer("W", 2),
            writer("X", 2),
            reader(
                "Auto",
                6,
                json!({"manager": {"shuffle": {"autoParallelism": true, "minParallelism": 2, "slowStart": late}}})
            ),
            reader("Fair", 6, json!({"manager": {"fairShuffle": {"routing": "ReduceParallelism", "slowStart": late}}})),
            reader("Ready", 2, json!({"manager": {"inputReady": {}}})),
            reader("Product", 0, json!({"manager": {"cartesian": {"partitions": {"W": 2, "X": 3}}}})),
        ]),
        json!([
            edge("W", "Auto", "OrderedPartitioned", none()),
            edge("W", "Fair", "UnorderedPartitioned", none()),
            edge("X", "Ready", "Broadcast", none()),
            edge("W", "Product", "Cartesian", none()),
            edge("X", "Product", "Cartesian", none()),
        ]),
        small,
    );
    let own_sinks = json!({"sinks": [
        sink("Sequence", "SequenceFile", "made/sequence"),
        sink("Old", "org.apache.hadoop.mapred.TextOutputFormat", "made/old, [api] é"),
    ]});
    let sinks = at.dag(
        "sinks",
        json!([merged(writer("A", 2), own_sinks), writer("B", 1)]),
        json!([]),
        json!({
            "graph": {"groups": [{"name": "Both", "members": ["A", "B"], "sinks": [sink("Shared", "Text", "made/shared")]}]},
            "prepare": [{"mkdir": "made/empty"}],
        }),
    );
    let one_group =
        json!({"tez.grouping.split-count": 1, "tez.grouping.min-size": 1_000_000, "tez.grouping.by-count": true});
    let sources = at.dag(
        "sources",
        json!([
            source("Sequence", json!({"format": "SequenceFile", "paths": ["made/sequence"], "groupSplits": false})),
            source("Old", json!({"format": "org.apache.hadoop.mapred.TextInputFormat", "paths": ["made/old,*/part-*", "made/shared"]})),
            source("Grouped", json!({"format": "Text", "paths": ["made/shared"], "config": one_group})),
            source("Own", json!({
                "input": {"class": "fixtures.Plugins$NoInput"},
                "initializer": {"class": "fixtures.Plugins$SetTasks", "payload": {"base64": BASE64_STANDARD.encode("3")}},
            })),
        ]),
        json!([]),
        json!({"graph": {"callerContext": {"context": "TEST", "id": "1", "type": "CASE"}}}),
    );
    let mut dags = vec![edges, managers, sinks, sources, inline_plan(at)];
    dags.extend(["first", "second"].map(|version| versioned(at, version)));
    dags
}

fn inline_plan(at: &Folder) -> Value {
    let vertices = json!([at.probe("W", 1, json!({"emit": 100})), at.probe("R", 1, json!({}))]);
    let vertices: Value = vertices
        .as_array()
        .unwrap()
        .iter()
        .map(|it| merged(it.clone(), json!({"resources": {"memory": "256Mi"}})))
        .collect();
    java::serialize(
        &at.dag("inline", vertices, json!([edge("W", "R", "Broadcast", json!({}))]), json!({})),
        &at.join("inline.plan"),
    );
    let plan = BASE64_STANDARD.encode(std::fs::read(at.join("inline.plan")).unwrap());
    object(
        "TezDag",
        "inline",
        json!({"sessionRef": {"name": "s"}, "files": ["fixtures.jar"], "plan": {"base64": plan}}),
    )
}

/// Brings its own version of the same classes under the same name, and has both a task and the master report it.
fn versioned(at: &Folder, version: &str) -> Value {
    write(at.join(&format!("{version}/fixtures.jar")), java::jar(version));
    let committer =
        json!({"class": "fixtures.Plugins$WriteVersion", "payload": {"text": format!("{}/{version}.txt", at.inside)}});
    let sink = json!({"name": "Out", "format": "org.apache.hadoop.mapreduce.lib.output.NullOutputFormat", "committer": committer});
    let vertex = merged(at.probe("Only", 1, json!({"version": true})), json!({"sinks": [sink]}));
    at.dag(version, json!([vertex]), json!([]), json!({"files": [format!("{version}/fixtures.jar")]}))
}

pub fn check(at: &Folder) {
    let tasks = |dag, vertex| at.done(dag, vertex).len();
    for (vertex, sum) in
        [("Descending", 20), ("First", 20), ("Paired", 20), ("Broadcast", 40), ("Routed", 20), ("Stock", 20)]
    {
        assert_eq!(at.sums("edges", vertex), each(sum), "{vertex}");
    }
    assert_eq!(at.done("edges", "Descending")[0]["order"], json!(each(0).keys().rev().collect::<Vec<_>>()));
    assert!(at.done("edges", "First").iter().all(|task| task["records"] == if task["task"] == 0 { 200 } else { 0 }));
    assert_eq!(at.sums("edges", "Combined").into_keys().collect::<Vec<_>>(), ["combined"]);
    assert_eq!(tasks("edges", "Paired"), 2);

    assert_eq!((tasks("managers", "Auto"), at.sums("managers", "Auto")), (2, each(20)));
    assert_eq!((tasks("managers", "Fair"), at.sums("managers", "Fair")), (1, each(20)));
    assert_eq!(at.sums("managers", "Ready"), each(40));
    assert_eq!((tasks("managers", "Product"), at.sums("managers", "Product")), (6, each(20 * 3 + 20 * 2)));

    assert_eq!(lines_in(&at.join("made/shared")).len(), 300);
    assert_eq!(names_in(at.join("made")), ["empty", "old, [api] é", "sequence", "shared"]);
    assert_eq!((tasks("sources", "Sequence"), at.sums("sources", "Sequence")), (2, each(20)));
    assert_eq!(at.sums("sources", "Old"), each(50));
    assert_eq!((tasks("sources", "Grouped"), at.sums("sources", "Grouped")), (1, each(30)));
    assert_eq!(tasks("sources", "Own"), 3);
    assert_eq!(at.sums("inline", "R"), each(10));

    for version in ["first", "second"] {
        assert_eq!(at.done(version, "Only")[0]["version"], version);
        assert_eq!(std::fs::read_to_string(at.join(&format!("{version}.txt"))).unwrap(), version);
    }
}

/// A word count from `input` to `counts`, with changes to its spec.
pub fn wordcount(name: &str, more: Value) -> Value {
    let text = std::fs::read_to_string(super::examples::file("wordcount")).unwrap();
    let spec = serde_saphyr::from_str::<Value>(&text).unwrap()["spec"].take();
    object("TezDag", name, merged(merged(spec, json!({"sessionRef": {"name": "s"}})), more))
}

/// A valid DAG with 30,000 paths to read and 20,000 to delete.
pub fn many_paths(name: &str) -> Value {
    let mut dag =
        wordcount(name, json!({"prepare": Vec::from_iter((0..20_000).map(|i| json!({"delete": format!("o{i}")})))}));
    dag["spec"]["graph"]["vertices"][0]["sources"][0]["paths"] = (0..30_000).map(|i| format!("i{i}")).collect();
    dag
}

/// DAGs that must fail, each with its reason and with what its message must name. A good one runs after them.
pub fn failures(at: &Folder) -> Vec<(Value, &'static str, Vec<&'static str>)> {
    write(at.join("input/words.txt"), "one two one");
    write(at.join("counts/precious"), "kept");
    std::os::unix::fs::symlink("input", at.join("alias")).unwrap();
    let changed = |name: &str, pointer: &str, value: &str| {
        let mut dag = wordcount(name, json!({}));
        *dag.pointer_mut(&format!("/spec/graph/{pointer}")).unwrap() = value.into();
        dag
    };
    let vertex = |name: &str, more: Value| {
        at.dag(name, json!([merged(at.probe("Only", 1, json!({})), more)]), json!([]), json!({}))
    };
    vec![
        (
            changed("no-input", "vertices/0/sources/0/paths/0", "nowhere"),
            "InputNotFound",
            vec!["sources[Input]", "/nowhere"],
        ),
        (
            changed("no-class", "vertices/1/processor/class", "com.example.Nope"),
            "ClassNotFound",
            vec!["[Summation].processor", "com.example.Nope"],
        ),
        (
            changed("no-key", "edges/0/key", "com.example.Key"),
            "ClassNotFound",
            vec!["edges[Tokenizer -> Summation].key"],
        ),
        (changed("wrong-class", "vertices/0/processor/class", TEXT), "WrongClass", vec!["is not a"]),
        (wordcount("exists", json!({"prepare": null})), "OutputExists", vec!["/counts already exists"]),
        (
            wordcount("by-link", json!({"prepare": [{"delete": "counts"}, {"delete": "alias/words.txt"}]})),
            "UnsafePrepare",
            vec!["prepare[1]"],
        ),
        (wordcount("no-file", json!({"files": ["lost.jar"]})), "FileNotReadable", vec!["lost.jar"]),
        (wordcount("no-plan", json!({"graph": null, "plan": {"base64": "AAAA"}})), "InvalidPlan", vec!["DAGPlan"]),
        (
            vertex("scope", json!({"config": {"tez.am.resource.memory.mb": 1}})),
            "InvalidSetting",
            vec!["tez.am.resource.memory.mb"],
        ),
        (
            at.one_task("throws", json!({"fail": "row 7 is bad"}), json!({})),
            "TaskFailed",
            vec!["vertex Only", "IllegalStateException: could not go on", "IOException: row 7 is bad", "Probe.java"],
        ),
        (
            at.one_task("verbose", json!({"fail": "row 8 is bad", "padding": 20 << 20}), json!({})),
            "TaskFailed",
            vec!["IOException: row 8 is bad"],
        ),
        (at.one_task("counters", json!({"counters": 1300}), json!({})), "", vec!["ounters"]),
        (
            vertex("error", json!({"manager": {"class": "fixtures.Plugins$Breaks"}})),
            "TezError",
            vec!["com/example/Forgotten"],
        ),
    ]
}

pub fn after_failures() -> Value {
    let mut dag = wordcount("after", json!({"prepare": null}));
    dag["spec"]["graph"]["vertices"][1]["sinks"][0]["path"] = "after".into();
    dag
}

pub fn check_after_failures(at: &Folder) {
    assert_eq!(names_in(at.join("counts")), ["precious"], "`prepare` ran although a check had failed");
    assert_eq!(counts_in(&at.join("after")), [("one".to_owned(), 2), ("two".to_owned(), 1)].into());
}
