//! The rules of the code's layout that the compiler does not hold, and what Rust and Java must agree on.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use petgraph::{algo::tarjan_scc, graphmap::DiGraphMap};
use serde_json::{Value, from_str, from_value, json};
use tez_api::{DriverResult, Reason, compact};
use tez_compile::{paths::Base, plan};

const JAVA: &str = "runtime/src/main/java/io/tezoperator";

/// Each file below this folder with this ending, by its path from there.
fn sources(folder: &str, ending: &str) -> Vec<(String, String)> {
    let (mut found, mut folders) = (Vec::new(), vec![PathBuf::from(folder)]);
    while let Some(next) = folders.pop() {
        for path in fs::read_dir(next).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
            } else if let Some(name) = path.strip_prefix(folder).unwrap().to_str().unwrap().strip_suffix(ending) {
                found.push((name.to_owned(), fs::read_to_string(&path).unwrap()));
            }
        }
    }
    found
}

fn assert_no_cycle(edges: &[(String, String)]) {
    let graph = DiGraphMap::<&str, ()>::from_edges(edges.iter().map(|(from, to)| (from.as_str(), to.as_str())));
    assert!(graph.edge_count() > 20, "the imports were not understood");
    let cycles = Vec::from_iter(tarjan_scc(&graph).into_iter().filter(|members| members.len() > 1));
    assert!(cycles.is_empty(), "these import each other: {cycles:?}");
}

/// The paths that a `use` tree stands for.
fn paths_in(tree: &str) -> Vec<String> {
    let (mut prefixes, mut paths) = (vec![String::new()], Vec::new());
    for piece in tree.split_inclusive(['{', ',', '}']) {
        let path = format!("{}{}", prefixes.last().unwrap(), piece.trim_end_matches(['{', ',', '}']).trim());
        if piece.ends_with('{') {
            prefixes.push(path);
            continue;
        }
        if !path.is_empty() && !path.ends_with("::") {
            paths.push(path);
        }
        if piece.ends_with('}') {
            prefixes.pop();
        }
    }
    paths
}

#[test]
fn the_files_of_the_rules_import_each_other_in_one_direction() {
    let files = sources("src/rules", ".rs");
    let modules = BTreeSet::from_iter(files.iter().map(|(name, _)| name.trim_end_matches("/mod").replace('/', "::")));
    let mut edges = Vec::new();
    for (name, text) in &files {
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        assert!(!code.contains("super::"), "{name} hides what it depends on");
        for tree in code.split("use crate::").skip(1) {
            for path in paths_in(tree.split(';').next().unwrap()) {
                let module = modules.iter().rfind(|module| format!("{path}::").starts_with(&format!("{module}::")));
                let module = module.unwrap_or_else(|| panic!("{name} imports {path} through the crate's root"));
                edges.push((name.trim_end_matches("/mod").replace('/', "::"), module.clone()));
            }
        }
    }
    assert_no_cycle(&edges);
}

#[test]
fn java_packages_import_each_other_in_one_direction() {
    let mut edges = Vec::new();
    for (name, text) in sources(JAVA, ".java") {
        for used in text.split("io.tezoperator.").skip(1) {
            edges.push((name.split('/').next().unwrap().to_owned(), used.split(['.', ';']).next().unwrap().to_owned()));
        }
    }
    assert_no_cycle(&edges);
}

#[test]
fn pure_crates_have_no_client_and_no_runtime_and_the_worker_has_no_rules() {
    let impure = ["kube-client", "kube-runtime", "tokio", "tonic", "hyper"];
    let above_the_worker = ["tez-operator-rules", "tez-operator-compile", "kube-client"];
    for (name, forbidden) in
        [("api", &impure[..]), ("compile", &impure), ("rules", &impure), ("worker", &above_the_worker)]
    {
        let mut tree = Command::new(env!("CARGO"));
        tree.args([
            "tree",
            "--offline",
            "--edges=normal",
            "--prefix=none",
            "--package",
            &format!("tez-operator-{name}"),
        ]);
        let tree = String::from_utf8(tree.output().unwrap().stdout).unwrap();
        let used = BTreeSet::from_iter(tree.lines().filter_map(|line| line.split(' ').next()));
        assert!(used.contains("serde") && !forbidden.iter().any(|it| used.contains(it)), "{name}: {used:?}");
    }
}

#[test]
fn every_reason_that_java_gives_is_known_and_so_in_the_docs() {
    let mut words = BTreeSet::new();
    for (_, text) in sources(JAVA, ".java") {
        for call in ["Refusal(\"", "setReason(\"", "fail(\"", "\"reason\", \""] {
            words.extend(text.split(call).skip(1).map(|rest| rest.split('"').next().unwrap().to_owned()));
        }
    }
    assert!(words.len() > 15);
    words.retain(|word| matches!(word.clone().into(), Reason::Other(_)));
    assert_eq!(words, BTreeSet::new());
}

fn contract(name: &str) -> String {
    fs::read_to_string(Path::new("tests/contracts").join(name)).unwrap()
}

#[test]
fn a_drivers_report_decodes_whole() {
    let report: Value = from_str(&contract("driver-report.json")).unwrap();
    assert_eq!(compact(&from_value::<DriverResult>(report.clone()).unwrap()), report);
}

#[test]
fn the_offline_delete_guard_agrees_with_the_masters() {
    let source = json!({"name": "In", "format": "Text", "paths": ["in/day=1"]});
    let graph = json!({"vertices": [{"name": "V", "processor": {"class": "P"}, "sources": [source]}]});
    for line in contract("deletes.txt").lines().filter(|line| !line.starts_with('#')) {
        let (verdict, path) = line.split_once(' ').unwrap();
        let spec = from_value(json!({"sessionRef": {"name": "s"}, "graph": graph, "prepare": [{"delete": path}]}));
        let checked = plan::check("d", &spec.unwrap(), &Base::new(Some("file:///data/etl")).unwrap());
        assert_eq!(checked.is_ok(), verdict == "allowed", "{line}: {checked:?}");
    }
}

#[test]
fn the_crates_the_jars_and_the_chart_have_one_version() {
    let version = env!("CARGO_PKG_VERSION");
    for (file, text) in [
        ("runtime/pom.xml", format!("\n  <version>{version}</version>")),
        ("runtime/client/pom.xml", format!("\n  <version>{version}</version>")),
        ("charts/tez-operator/Chart.yaml", format!("\nversion: {version}\nappVersion: {version}\n")),
        ("docs/installing.md", format!("-t tez-operator:{version} .")),
    ] {
        assert!(fs::read_to_string(file).unwrap().contains(&text), "{file} lacks {text}");
    }
}
