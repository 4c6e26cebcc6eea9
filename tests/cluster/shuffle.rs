//! The shuffle server against Tez's own fetchers.

use serde_json::{Value, json};

use crate::{
    space::{Space, text},
    support::{counts_in, each, edge, features, merged, seeded_text, wait},
};

/// Two workers of one task each, on different nodes, and no reading of a neighbour's files past the server.
pub fn on_two_nodes(config: Value) -> Value {
    let apart = json!({"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"tez-operator.io/role": "worker"}}});
    let template =
        json!({"spec": {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}}}});
    let workers = json!({"min": 2, "resources": {"memory": "320Mi"}, "podTemplate": template});
    json!({"workers": workers, "config": merged(json!({"tez.runtime.optimize.local.fetch": false}), config)})
}

fn two_nodes(space: &Space, config: Value) {
    space.apply(&[space.session(on_two_nodes(config))]);
    space.reaches("tezsessions", "s", json!({"workers": 2}));
}

pub fn bytes_sent(space: &Space, from: &str, to: &str) -> u64 {
    let peer = format!("shuffled peer={} ", space.addresses(to)[0]);
    let log = space.log(from);
    log.lines()
        .filter(|line| line.contains(&peer))
        .map(|line| line.rsplit_once("bytes=").unwrap().1.parse::<u64>().unwrap())
        .sum()
}

#[test]
fn words_cross_from_one_node_to_the_other() {
    let space = Space::new();
    let expected = seeded_text(&space.join("input"), 4);
    two_nodes(&space, json!({"tez.runtime.optimize.local.fetch": null}));
    space.apply(&[features::wordcount("d", json!({}))]);
    space.succeeds("d");
    assert_eq!(counts_in(&space.join("counts")), expected);
    assert_ne!(space.pod("s-worker-1")["spec"]["nodeName"], space.pod("s-worker-2")["spec"]["nodeName"]);
    assert!(bytes_sent(&space, "s-worker-1", "s-worker-2") + bytes_sent(&space, "s-worker-2", "s-worker-1") > 10_000);
    wait("the DAG's data is deleted", || {
        ["s-worker-1", "s-worker-2"].iter().all(|pod| space.shell(pod, "find /scratch/local -type f").is_empty())
    });
}

fn every_kind_of_fetch(config: Value) {
    let space = Space::new();
    two_nodes(&space, config);
    let spills = json!({
        "tez.runtime.pipelined-shuffle.enabled": true, "tez.runtime.enable.final-merge.in.output": false,
        "tez.runtime.io.sort.mb": 1, "tez.runtime.unordered.output.buffer.size-mb": 1,
        "tez.runtime.pipelined.sorter.min-block.size.in.mb": 1,
    });
    let variants = [
        ("plain", json!({})),
        (
            "keep-alive",
            json!({"config": {"tez.runtime.shuffle.keep-alive.enabled": true, "tez.runtime.shuffle.fetch.max.task.output.at.once": 1}}),
        ),
        ("spills", json!({"config": spills})),
        ("snappy", json!({"compression": "Snappy"})),
        ("deflate", json!({"compression": "Deflate"})),
        (
            "empty",
            json!({"partitioner": "fixtures.Plugins$AllToFirst", "config": {"tez.runtime.empty.partitions.info-via-events.enabled": false}}),
        ),
    ];
    // Sixteen partitions for two tasks make each fetch a range, and leave some partitions in it empty.
    let ranges = json!({"manager": {"shuffle": {"autoParallelism": true, "minParallelism": 2, "slowStart": {"min": 1, "max": 1}}}});
    let dags = variants.each_ref().map(|(name, more)| {
        let reader = |name| merged(space.probe(name, 16, json!({})), ranges.clone());
        let vertices = json!([space.probe("W", 3, json!({"emit": 200_000})), reader("Ordered"), reader("Unordered")]);
        let edges = json!([
            edge("W", "Ordered", "OrderedPartitioned", more.clone()),
            edge("W", "Unordered", "UnorderedPartitioned", more.clone())
        ]);
        space.dag(name, vertices, edges, json!({}))
    });
    space.apply(&dags);
    for (name, _) in variants {
        let counters = space.succeeds(name)["counters"]["org.apache.tez.common.counters.TaskCounter"].take();
        assert_eq!(
            [space.sums(name, "Ordered"), space.sums(name, "Unordered")],
            [each(60_000), each(60_000)],
            "{name}"
        );
        assert_eq!(
            (space.executions(name), counters["NUM_FAILED_SHUFFLE_INPUTS"].as_u64().unwrap_or(0)),
            (3 + 2 + 2, 0),
            "{name}"
        );
        assert_eq!(counters["SHUFFLE_CHUNK_COUNT"].as_u64().unwrap() > 6, name == "spills", "{name}: {counters}");
    }
    assert!(bytes_sent(&space, "s-worker-1", "s-worker-2") > 0);
}

#[test]
fn every_kind_of_fetch_works_in_tezs_dialect() {
    every_kind_of_fetch(json!({}));
}

#[test]
#[ignore = "slow: repeats the test above"]
fn every_kind_of_fetch_works_in_mapreduces_dialect() {
    every_kind_of_fetch(json!({"tez.am.shuffle.auxiliary-service.id": "mapreduce_shuffle"}));
}

#[test]
fn a_missing_or_truncated_file_is_made_again() {
    let space = Space::new();
    two_nodes(&space, json!({}));
    for (name, kind, damage) in
        [("missing", "OrderedPartitioned", "rm $f"), ("truncated", "UnorderedPartitioned", "truncate -s 9 $f")]
    {
        let late = json!({"manager": {"shuffle": {"slowStart": {"min": 1, "max": 1}}}});
        let vertices = json!([
            space.probe("W", 2, json!({"emit": 1000, "gate": name, "only": 1})),
            merged(space.probe("R", 2, json!({})), late)
        ]);
        space.apply(&[space.dag(name, vertices, json!([edge("W", "R", kind, json!({}))]), json!({}))]);
        wait("one writer has succeeded", || space.status(name)["vertices"][0]["succeeded"] == 1);
        let pod = space.done(name, "W")[0]["TEZ_OPERATOR_POD"].clone();
        space.shell(text(&pod), &format!("f=$(find /scratch/local -name file.out | sort | tail -1); {damage}"));
        space.touch(name);
        space.succeeds(name);
        assert_eq!((space.sums(name, "R"), space.done(name, "W").len()), (each(200), 3));
    }
}
