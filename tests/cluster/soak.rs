//! `make soak`: many real DAGs, drivers and pipelines in one queue, while operators, masters and workers are killed.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};

use crate::{
    machine,
    pipelines::after,
    space::{Space, kubectl, text},
    support::{data, each, edge, lines_in, merged, steps::program, wait},
};

const DAGS: usize = 300;
const DRIVERS: usize = 12;
const SAMPLES: usize = 5;

/// The session `steady` loses no master, so that its memory and disk can be followed. `s` loses everything.
fn session_of(dag: usize) -> &'static str {
    if dag % 5 < 3 { "steady" } else { "s" }
}

/// Of each five DAGs, two on different sessions write one sink.
fn sink_of(dag: usize) -> String {
    format!("out/{}", if dag % 5 == 3 { dag - 1 } else { dag })
}

/// No two DAGs write as many rows, so the count tells whose a sink is.
fn rows_of(dag: usize) -> usize {
    2 * (100 + dag)
}

fn name_of(dag: usize) -> String {
    format!("d{dag:03}")
}

fn workload(space: &Space) -> Vec<Value> {
    let steady = space.session(json!({"queue": "soak", "idleTimeout": "never", "workers": {"min": 1, "max": 1}}));
    let mut objects =
        vec![space.session(json!({"queue": "soak"})), merged(steady, json!({"metadata": {"name": "steady"}}))];
    for i in 0..DAGS {
        let writer = data::writer(space, &[&sink_of(i)], json!({"emit": rows_of(i) / 2}));
        let vertices = json!([writer, space.probe("M", 2, json!({"emit": 1000})), space.probe("R", 1, json!({}))]);
        let more = json!({"sessionRef": {"name": session_of(i)}, "retries": i % 2 * 5});
        let edges = json!([edge("M", "R", "OrderedPartitioned", json!({}))]);
        objects.push(space.dag(&name_of(i), vertices, edges, merged(more, data::deletes(&sink_of(i)))));
    }
    for i in 0..DRIVERS {
        let more = merged(after(&[&name_of(i * 25)]), json!({"driver": {"captureOutput": true}}));
        objects.push(program(&format!("driver{i}"), json!(["output", "number", i.to_string()]), more));
    }
    // This pipeline goes ahead of the waiting DAGs, and is run again whenever it has finished.
    let urgent = json!({"priority": 1, "retries": 5});
    let writer = data::writer(space, &["feed"], json!({}));
    objects.push(space.dag("up", json!([writer]), json!([]), merged(urgent.clone(), data::deletes("feed"))));
    let source = json!({"sources": [{"name": "In", "format": "Text", "paths": ["feed"]}]});
    let more = merged(merged(urgent, after(&["up"])), json!({"sessionRef": {"name": "steady"}}));
    objects.push(space.dag("down", json!([merged(space.probe("R", 0, json!({})), source)]), json!([]), more));
    objects
}

/// MiB of the master's memory, the worker's memory, and both pods' disks.
fn usage(space: &Space) -> [u64; 3] {
    let of = |pod: &str, script: &str| space.shell(pod, script).trim().parse::<u64>().unwrap() >> 10;
    let memory = "cat /proc/[0-9]*/status 2>/dev/null | awk '/RssAnon/ {sum += $2} END {print sum}'";
    let disk = "du -sk /scratch /tmp 2>/dev/null | awk '{sum += $1} END {print sum}'";
    [
        of("steady-master", memory),
        of("steady-worker-1", memory),
        of("steady-master", disk) + of("steady-worker-1", disk),
    ]
}

/// Kills or deletes a pod of this kind, if one is running.
fn strike(space: &Space, kind: &str, random: &mut StdRng) -> bool {
    let pod = match kind {
        "operator" => machine::leader(),
        "master" => space.pod("s-master"),
        _ => space.pod(["s-worker-1", "s-worker-2"].choose(random).unwrap()),
    };
    if pod["status"]["phase"] != "Running" {
        return false;
    }
    if random.random() {
        return machine::try_signal(&pod, "KILL").is_ok();
    }
    let (namespace, name) = (text(&pod["metadata"]["namespace"]), text(&pod["metadata"]["name"]));
    kubectl(&["-n", namespace, "delete", "pod", name, "--wait=false"]).is_ok()
}

/// The DAGs that ran more often than they may, and those whose result or sink is wrong.
fn wrongs(space: &Space) -> (Vec<String>, Vec<String>) {
    let (started, done) = (space.all_records("started"), space.all_records("done"));
    let (mut run_twice, mut wrong) = (Vec::new(), Vec::new());
    for i in 0..DAGS {
        let (name, retries) = (name_of(i), i as u64 % 2 * 5);
        let status = space.status(&name);
        let runs = BTreeSet::from_iter(started.iter().filter(|it| it["dag"] == name).map(|it| text(&it["run"])));
        if runs.len() as u64 > status["attempts"].as_u64().unwrap().min(1 + retries) {
            run_twice.push(name.clone());
        }
        let sink = space.join(&sink_of(i));
        let rows = sink.exists().then(|| lines_in(&sink).len());
        let is_whole = (0..DAGS).any(|writer| sink_of(writer) == sink_of(i) && rows == Some(rows_of(writer)));
        let is_right = match (text(&status["phase"]), text(&status["reason"])) {
            ("Succeeded", _) => is_whole && done.iter().any(|it| it["dag"] == name && it["sums"] == json!(each(200))),
            ("Failed", "SinkChanged") => is_whole && rows != Some(rows_of(i)) && [2, 3].contains(&(i % 5)),
            ("Failed", "MasterLost") => retries == 0 && session_of(i) == "s" && (is_whole || rows.is_none()),
            _ => false,
        };
        if !is_right {
            wrong.push(format!("{name}: {} {}, {rows:?} rows", status["phase"], status["reason"]));
        }
    }
    for i in 0..DRIVERS {
        let name = format!("driver{i}");
        if space.calls(&name).len() > 1 {
            run_twice.push(name.clone());
        }
        if space.status(&name)["outputs"]["number"] != i.to_string() {
            wrong.push(name);
        }
    }
    (run_twice, wrong)
}

#[test]
#[ignore = "long: run it with `make soak`"]
fn soak() {
    let space = Space::alone();
    let _queues = space.queues(&[("soak", json!({"limit": {"cpu": 10, "memory": "6Gi"}}))]);
    space.try_apply(&workload(&space), &["--server-side"]).unwrap();

    let has_finished = |dag: &str| space.status(dag)["finishTime"].is_string();
    let (mut random, mut kills, mut samples) = (StdRng::seed_from_u64(1), BTreeMap::new(), Vec::new());
    let (mut next_strike, mut reruns) = (Instant::now(), 0);
    for dag in 0..DAGS {
        wait(&format!("{} has finished", name_of(dag)), || {
            let kind = ["operator", "master", "worker"][kills.values().sum::<usize>() % 3];
            if Instant::now() > next_strike && strike(&space, kind, &mut random) {
                *kills.entry(kind).or_default() += 1;
                next_strike = Instant::now() + Duration::from_secs(random.random_range(5..25));
                reruns += usize::from(has_finished("down") && space.plugin(&["rerun", "--downstream", "up"]).is_ok());
            }
            let next_sample = DAGS / SAMPLES * (samples.len() + 1) - 3;
            if samples.len() < SAMPLES && has_finished(&name_of(next_sample)) {
                samples.push(usage(&space));
            }
            has_finished(&name_of(dag))
        });
    }
    wait("all have finished", || {
        let is_over = |dag: &Value| dag["status"]["finishTime"].is_string() && dag["metadata"]["finalizers"].is_null();
        space.list("tezdags").iter().all(is_over)
    });

    let (run_twice, wrong) = wrongs(&space);
    println!("{DAGS} DAGs, {DRIVERS} drivers and {reruns} reruns of a pipeline; killed: {kills:?}");
    println!("MiB of [master memory, worker memory, disk] at each fifth of the steady session: {samples:?}");
    assert_eq!((run_twice, wrong), (vec![], vec![]));
    assert!(kills.len() == 3 && reruns > 0, "too little was disturbed to prove anything");
    let reads = space.done("down", "R");
    assert_eq!(reads.iter().map(|it| it["records"].as_u64().unwrap()).sum::<u64>(), 200 * (1 + reruns as u64));
    let (middle, last) = (samples[SAMPLES / 2], samples[SAMPLES - 1]);
    assert!((0..3).all(|i| last[i] <= middle[i] + middle[i] / 10 + 2), "memory or disk still grows");
    space.kubectl(&["delete", "tezsessions", "--all"]);
    space.empties(&["pods", "secrets", "networkpolicies", "poddisruptionbudgets"]);
}
