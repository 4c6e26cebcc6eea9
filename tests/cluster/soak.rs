//! `make soak`: many real DAGs while operators, masters and workers are killed at random.

use std::time::{Duration, Instant};

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};

use crate::{
    machine,
    space::{Space, kubectl, text},
    support::{each, edge, merged, wait},
};

const DAGS: usize = 500;
const SAMPLES: usize = 5;

/// The session `steady` loses no master, so that its memory and disk can be followed. `s` loses everything.
fn session_of(dag: usize) -> &'static str {
    if dag % 5 < 3 { "steady" } else { "s" }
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

fn strike(space: &Space, random: &mut StdRng) -> &'static str {
    let (kind, pod) = match random.random_range(0..3) {
        0 => ("operator", machine::leader()),
        1 => ("master", space.pod("s-master")),
        _ => ("worker", space.pod(["s-worker-1", "s-worker-2"].choose(random).unwrap())),
    };
    let (namespace, name) = (text(&pod["metadata"]["namespace"]), text(&pod["metadata"]["name"]));
    let struck = pod["status"]["phase"] == "Running"
        && if random.random() {
            machine::try_signal(&pod, "KILL").is_ok()
        } else {
            kubectl(&["-n", namespace, "delete", "pod", name, "--wait=false"]).is_ok()
        };
    if struck { kind } else { "nothing" }
}

#[test]
#[ignore = "long: run it with `make soak`"]
fn soak() {
    let space = Space::alone();
    let steady = merged(
        space.session(json!({"idleTimeout": "never", "workers": {"min": 1, "max": 1}})),
        json!({"metadata": {"name": "steady"}}),
    );
    let dag = |i: usize| {
        let vertices = json!([space.probe("W", 2, json!({"emit": 1000})), space.probe("R", 1, json!({}))]);
        let edges = json!([edge("W", "R", "OrderedPartitioned", json!({}))]);
        space.dag(
            &format!("d{i:03}"),
            vertices,
            edges,
            json!({"sessionRef": {"name": session_of(i)}, "retries": i % 2 * 5}),
        )
    };
    space
        .try_apply(
            &[space.session(json!({})), steady].into_iter().chain((0..DAGS).map(dag)).collect::<Vec<_>>(),
            &["--server-side"],
        )
        .unwrap();

    let (mut random, mut strikes, mut samples) = (StdRng::seed_from_u64(1), Vec::new(), Vec::new());
    let mut next_strike = Instant::now();
    for sample in 1..=SAMPLES {
        for milestone in (DAGS / SAMPLES * (sample - 1)..DAGS / SAMPLES * sample).filter(|i| i % 10 > 1 && i % 10 < 4) {
            wait(&format!("d{milestone:03} has finished"), || {
                if Instant::now() > next_strike {
                    strikes.push(strike(&space, &mut random));
                    next_strike = Instant::now() + Duration::from_secs(random.random_range(5..25));
                }
                if samples.len() < SAMPLES
                    && !space.status(&format!("d{:03}", DAGS / SAMPLES * (samples.len() + 1) - 3))["finishTime"]
                        .is_null()
                {
                    samples.push(usage(&space));
                }
                !space.status(&format!("d{milestone:03}"))["finishTime"].is_null()
            });
        }
    }
    wait("all have finished", || {
        space
            .list("tezdags")
            .iter()
            .all(|dag| !dag["status"]["finishTime"].is_null() && dag["metadata"]["finalizers"].is_null())
    });
    samples.resize_with(SAMPLES, || usage(&space));

    let (mut run_twice, mut results_lost, mut masters_lost) = (0, 0, 0);
    let started = space.all_records("started");
    let done = space.all_records("done");
    for dag in space.list("tezdags") {
        let (name, status) = (&dag["metadata"]["name"], &dag["status"]);
        let runs: std::collections::BTreeSet<&str> =
            started.iter().filter(|it| it["dag"] == *name).map(|it| text(&it["run"])).collect();
        let is_right = |record: &Value| record["dag"] == *name && record["sums"] == json!(each(200));
        let lost_master = status["reason"] == "MasterLost" && dag["spec"]["retries"] == 0 && status["session"] == "s";
        run_twice += usize::from(
            runs.len() as u64 > status["attempts"].as_u64().unwrap().min(1 + dag["spec"]["retries"].as_u64().unwrap()),
        );
        results_lost += usize::from(!(lost_master || (status["phase"] == "Succeeded" && done.iter().any(is_right))));
        masters_lost += usize::from(lost_master);
    }
    space.kubectl(&["delete", "tezsessions", "--all"]);
    let left = || {
        ["pods", "secrets", "networkpolicies", "poddisruptionbudgets"]
            .iter()
            .map(|kind| space.list(kind).len())
            .sum::<usize>()
    };
    let patience = Instant::now() + Duration::from_secs(90);
    wait("the pods have had time to go", || left() == 0 || Instant::now() > patience);

    let count = |kind: &str| strikes.iter().filter(|it| **it == kind).count();
    println!(
        "{DAGS} DAGs; killed {} operators, {} masters, {} workers",
        count("operator"),
        count("master"),
        count("worker")
    );
    println!(
        "run twice: {run_twice}; results lost: {results_lost}; leaked: {}; Failed/MasterLost with no retries: {masters_lost}",
        left()
    );
    println!("MiB of [master memory, worker memory, disk] at each fifth of the steady session: {samples:?}");
    assert_eq!((run_twice, results_lost, left()), (0, 0, 0));
    let (middle, last) = (samples[SAMPLES / 2], samples[SAMPLES - 1]);
    assert!((0..3).all(|i| last[i] <= middle[i] + middle[i] / 10 + 2), "memory or disk still grows");
}
