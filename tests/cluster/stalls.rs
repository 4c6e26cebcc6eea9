//! Nobody can stall the operator.

use std::{io::Read, net::TcpStream, process::Command};

use serde_json::{Value, json};

use crate::{
    machine::{self, OPERATOR},
    pipelines::pass,
    space::{Space, kubectl, text},
    support::{features, run, wait},
};

fn restarts() -> Vec<Value> {
    let restarts = |pod: Value| json!([pod["metadata"]["name"], pod["status"]["containerStatuses"][0]["restartCount"]]);
    machine::operator_pods().into_iter().map(restarts).collect()
}

#[test]
#[ignore = "slow: needs the cluster to itself"]
fn large_dags_and_a_panic_hold_up_neither_the_lease_nor_another_namespace() {
    let space = Space::alone();
    let (leader, before) = (machine::arm("panic-in-doomed"), restarts());
    let expression = format!("string(size([{}]))", vec!["1"; 3980].join(","));
    let parameters = Value::from_iter((0..90).map(|i| (format!("p{i}"), json!({"expression": expression}))));
    let dags = [
        features::many_paths("many-a"),
        features::many_paths("many-b"),
        features::wordcount("panics", json!({"sessionRef": {"name": "doomed"}})),
        pass("expressions", json!({"parameters": parameters})),
    ];
    space.try_apply(&dags, &["--server-side"]).unwrap();

    // The test's own name is free in the default namespace too.
    let (name, file) = (&space.name, space.join("other.json"));
    crate::support::write(&file, pass(name, json!({"ttlAfterFinished": "1ms"})).to_string());
    run(Command::new(env!("CARGO_BIN_EXE_kubectl-tez")).args(["run", "-n", "default"]).arg(file));
    assert_eq!(space.status("expressions")["finishTime"], Value::Null, "the other namespace had to wait for it");

    for dag in ["many-a", "many-b", "panics"] {
        space.reaches("tezdags", dag, json!({"reason": "SessionNotFound"}));
    }
    assert_eq!(space.succeeds("expressions")["parameters"]["p89"], "3980");
    let log = kubectl(&["-n", OPERATOR, "logs", text(&leader["metadata"]["name"])]).unwrap();
    let since_the_panic = log.split_once("panic-in-doomed has struck").unwrap().1;
    assert!(!since_the_panic.contains("lost the lease"));
    assert_eq!((restarts(), &machine::leader()["metadata"]["name"]), (before, &leader["metadata"]["name"]));
}

#[test]
fn the_gateway_closes_connections_that_stay_silent() {
    let _space = Space::new();
    let address = format!("{}:8443", text(&machine::leader()["status"]["podIP"]));
    let mut before_the_handshake = TcpStream::connect(&address).unwrap();
    let mut after_it = Command::new("openssl");
    after_it.args(["s_client", "-quiet", "-connect", &address]).stdin(std::process::Stdio::piped());
    let mut after_it = after_it.stderr(std::process::Stdio::null()).spawn().unwrap();
    wait("the gateway has hung up", || after_it.try_wait().unwrap().is_some());
    assert_eq!(before_the_handshake.read(&mut [0]).unwrap(), 0);
}
