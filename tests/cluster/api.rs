//! The CRDs and the controller against a real API server, with no master.

use std::process::Command;

use serde_json::{Value, json};

use crate::{
    space::{Space, condition, text},
    support::{assert_has, features::wordcount, merged, object, run, until, wait, write},
};

#[test]
fn the_schema_refuses_what_it_can_at_apply() {
    let space = Space::new();
    let refusals = [
        (wordcount("d", json!({"deadlin": "5m"})), "deadlin\""),
        (wordcount("d", json!({"deadline": "5 minutes"})), "spec.deadline"),
        (wordcount("d", json!({"session": {}})), "exactly one of sessionRef, sessionSelector and session"),
        (wordcount("d", json!({"graph": null})), "exactly one of graph, plan"),
        (wordcount("d", json!({"retries": -1})), "spec.retries"),
        (object("TezSession", &"x".repeat(64), json!({})), "at most 63 characters"),
    ];
    for (object, words) in refusals {
        assert_has(space.try_apply(&[object], &[]).unwrap_err(), &[words]);
    }
}

#[test]
fn what_the_schema_cannot_see_is_named_in_status() {
    let space = Space::new();
    let with_edge = |name: &str, from: &str, to: &str| {
        let mut dag = wordcount(name, json!({}));
        let edges = dag["spec"]["graph"]["edges"].as_array_mut().unwrap();
        edges.push(merged(edges[0].clone(), json!({"from": from, "to": to})));
        dag
    };
    let faults = [
        (with_edge("cycle", "Summation", "Tokenizer"), "spec.graph.edges[1]: closes a cycle"),
        (
            with_edge("nowhere", "Tokenizer", "Sumation"),
            "spec.graph.edges[1].to: there is no vertex `Sumation`; did you mean `Summation`?",
        ),
        (wordcount("fraction", json!({"config": {"a": 1.10}})), "spec.config.a: put this number in quotes"),
        (wordcount("wipe", json!({"prepare": [{"delete": "x/.."}]})), "spec.prepare[0].delete: will not delete"),
        (wordcount("large", json!({"config": {"a": "x".repeat(800 << 10)}})), "the limit is 786432"),
    ];
    space.try_apply(&faults.iter().map(|(dag, _)| dag.clone()).collect::<Vec<_>>(), &["--server-side"]).unwrap();
    for (dag, words) in faults {
        assert_has(text(&space.ends(text(&dag["metadata"]["name"]), "Failed", "InvalidSpec")["message"]), &[words]);
    }
    space.apply(&[space.session(
        json!({"config": {"tez.local.mode": true}, "master": {"podTemplate": {"spec": {"nodeSelecter": {}}}}}),
    )]);
    let status = space.reaches("tezsessions", "s", json!({"reason": "InvalidSpec", "phase": "SHUTDOWN"}));
    assert_has(
        &status["message"],
        &["spec.config.tez.local.mode: the operator owns", "podTemplate.spec.nodeSelecter: unknown field"],
    );
    assert_eq!((condition(&status, "Stalled"), space.names("pods").len()), ("True", 0));
}

#[test]
fn a_waiting_dag_can_time_out_be_cancelled_and_expire() {
    let space = Space::new();
    let brief = json!({"pendingTimeout": "1s", "ttlAfterFinished": "2s"});
    let from_git = merged(
        wordcount("from-git", brief.clone()),
        json!({"metadata": {"labels": {"kustomize.toolkit.fluxcd.io/name": "app"}}}),
    );
    space.apply(&[from_git, wordcount("waits", json!({}))]);
    assert_has(&space.ends("from-git", "Failed", "PendingTimeout")["message"], &["no TezSession named s"]);
    space.apply(&[wordcount("expires", brief)]);
    wait("the later DAG has expired", || space.names("tezdags") == ["from-git", "waits"]);
    wait("an event explains", || space.list("events").iter().any(|event| event["reason"] == "TtlIgnored"));
    space.edit("tezdag", "waits", json!({"cancel": true}));
    space.ends("waits", "Killed", "Cancelled");
}

#[test]
fn applying_again_reverting_or_restoring_reruns_nothing() {
    let space = Space::new();
    let dag = space.one_task("d", json!({}), json!({"revision": 5}));
    space.apply(&[space.session(json!({})), dag.clone()]);
    space.succeeds("d");
    let settled = until("the DAG is marked", || {
        Some(space.get("tezdags", "d")).filter(|dag| dag["metadata"]["finalizers"].is_null())
    });
    space.apply(std::slice::from_ref(&dag));
    assert_eq!(space.get("tezdags", "d"), settled);
    space.edit("tezdag", "d", json!({"revision": 4, "config": {"a": "b"}}));
    assert_eq!(condition(&space.succeeds("d"), "SpecNotApplied"), "True");

    space.kubectl(&["delete", "tezdag/d"]);
    let backup = merged(
        dag,
        json!({"metadata": {"annotations": {"tez-operator.io/finished": settled["metadata"]["annotations"]["tez-operator.io/finished"]}}}),
    );
    let copy = merged(backup.clone(), json!({"metadata": {"name": "copy"}}));
    space.apply(&[backup, copy]);
    space.ends("d", "Succeeded", "Restored");
    space.succeeds("copy");
    assert_eq!((space.executions("d"), space.executions("copy")), (1, 1));
}

#[test]
fn a_file_means_the_same_to_validate_as_to_kubectl() {
    let space = Space::new();
    let text = "\u{feff}---\r\n# nothing\r\n---\r\napiVersion: tez-operator.io/v1alpha1\r\nkind: TezSession\r\nmetadata: {name: s}\r\nspec:\r\n  \
        suspend: yes\r\n  idleTimeout:\r\n  workingDirectory: file:///données\r\n  env: &shared {A: 010, B: 0x1F, C: off, D: 2.0, E: '1.10', F: 1_000}\r\n  \
        config:\r\n    <<: *shared\r\n    G: 2026-01-01\r\n    H: 1e3\r\n    I: 12:30\r\n    J: y\r\n    K: +5\r\n    L: 0o17\r\n    M: 08\r\n";
    write(space.join("saved.yaml"), text);
    space.kubectl(&["apply", "-f", space.join("saved.yaml").to_str().unwrap()]);
    run(Command::new(env!("CARGO_BIN_EXE_kubectl-tez")).arg("validate").arg(space.join("saved.yaml")));
    write(space.join("export.yaml"), space.kubectl(&["get", "tez", "-o", "yaml", "--show-managed-fields"]));
    run(Command::new(env!("CARGO_BIN_EXE_kubectl-tez")).arg("validate").arg(space.join("export.yaml")));
    let stored: Value = space.get("tezsessions", "s")["spec"].take();
    let read = tez_compile::manifest::read("saved.yaml", text.as_bytes(), &mut Vec::new()).remove(0).spec;
    assert_eq!(read, tez_compile::manifest::Spec::Session(tez_compile::manifest::decode(&stored).unwrap()));
}
