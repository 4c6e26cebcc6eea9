//! `kubectl tez run --local`, on real Tez.

mod carryover;
mod history;
mod install;
mod oozie;
mod processes;
mod steps;
#[path = "../support/mod.rs"]
mod support;

use std::{fs, path::Path, process::Command};

use serde_json::{Value, json};
use support::{
    Folder, assert_has, attempt, counts_in, data, examples, features, object, run, seeded_text, site, write,
};
use tempfile::TempDir;

const BINARY: &str = env!("CARGO_BIN_EXE_kubectl-tez");

fn folder() -> (TempDir, Folder) {
    let temporary = tempfile::tempdir().unwrap();
    let path = temporary.path().canonicalize().unwrap();
    (temporary, Folder::new(&path, path.to_str().unwrap()))
}

/// Its temporary files go to `tmp` in the folder.
fn local(at: &Path) -> Command {
    fs::create_dir_all(at.join("tmp")).unwrap();
    let mut command = Command::new(BINARY);
    command.args(["run", "--local"]).current_dir(at).env("TMPDIR", at.join("tmp"));
    command.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR")).env("XDG_DATA_HOME", at.join(".data"));
    command
}

fn local_with(at: &Folder, objects: &[Value]) -> Command {
    write(at.join("all.json"), json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string());
    let mut command = local(&at.path);
    command.arg("all.json");
    command
}

#[test]
fn counts_words_in_a_folder_of_any_name_and_again() {
    let temporary = tempfile::tempdir().unwrap();
    let at = temporary.path().canonicalize().unwrap().join("my data, [1] {é} 100%#?");
    let expected = seeded_text(&at.join("input"), 1);
    fs::copy(examples::file("wordcount"), at.join("wordcount.yaml")).unwrap();
    for _ in 0..2 {
        let output = run(local(temporary.path()).arg(at.join("wordcount.yaml")).env("LC_ALL", "C"));
        assert_has(&output, &["Summation 2/2 SUCCEEDED", &format!("the result is in {}", at.join("counts").display())]);
        assert!(!output.contains('\x1b'));
        assert_eq!(counts_in(&at.join("counts")), expected);
    }
    assert_eq!(support::names_in(temporary.path().join("tmp")), [""; 0]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_terminal_gets_a_bar_for_each_vertex() {
    let (_temporary, at) = folder();
    examples::copy_data(&at.path);
    let command = format!("{BINARY} run --local --dir . {}", examples::file("wordcount"));
    let mut terminal = Command::new("script");
    terminal.args(["-qec", &format!("stty cols 100 rows 30; {command}"), "/dev/null"]).current_dir(&at.path);
    let screen = run(terminal
        .env("TERM", "xterm")
        .env("XDG_DATA_HOME", &at.path)
        .env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR")));
    let full = "=".repeat(30);
    assert_has(screen, &[&format!("Tokenizer [{full}]"), &format!("Summation [{full}] 2/2 SUCCEEDED")]);
}

#[test]
fn the_examples_give_right_results() {
    let (_temporary, at) = folder();
    examples::copy_data(&at.path);
    let files = examples::NAMES.iter().chain(&["session", "sleep"]).map(|name| examples::file(name));
    let output = run(local(&at.path).args(["--dir", "."]).args(files));
    assert_has(
        output,
        &["only on a cluster: idleTimeout, master, volumes, workers, workingDirectory", "sleep: Succeeded"],
    );
    examples::check(&at.path);
}

#[test]
fn everything_that_a_graph_can_say_works() {
    let (_temporary, at) = folder();
    run(&mut local_with(&at, &features::dags(&at)));
    features::check(&at);
}

#[test]
fn each_failure_is_named_and_costs_no_data() {
    let (_temporary, at) = folder();
    let failures = features::failures(&at);
    let dags: Vec<Value> = failures.iter().map(|(dag, ..)| dag.clone()).chain([features::after_failures()]).collect();
    let output = attempt(&mut local_with(&at, &dags)).unwrap_err();
    for (dag, reason, words) in failures {
        let start = format!("{}: Failed ({reason}", dag["metadata"]["name"].as_str().unwrap());
        assert_has(
            output.lines().find(|line| line.starts_with(&start)).unwrap_or_else(|| panic!("no {start} in\n{output}")),
            &words,
        );
    }
    assert!(!output.contains("\tat "), "{output}");
    features::check_after_failures(&at);
}

#[test]
fn sinks_are_whole_or_absent_and_inputs_are_read_as_they_are() {
    let (_temporary, at) = folder();
    let cases = data::cases(&at);
    let dags = Vec::from_iter(cases.iter().map(|(dag, ..)| dag.clone()));
    let output = attempt(local_with(&at, &dags).env("HADOOP_CLASSPATH", "fixtures.jar")).unwrap_err();
    for (dag, reason, words) in cases {
        let name = dag["metadata"]["name"].as_str().unwrap();
        let start = if reason.is_empty() { format!("{name}: Succeeded") } else { format!("{name}: Failed ({reason})") };
        let line = output.lines().find(|line| line.starts_with(&start));
        assert_has(line.unwrap_or_else(|| panic!("no {start} in\n{output}")), &words);
    }
    data::check(&at);
}

#[test]
fn the_manifest_overrides_site_files() {
    let (_temporary, at) = folder();
    write(
        at.join("conf/core-site.xml"),
        site(&json!({"a": "core", "b": "core", "c": "core", "fs.defaultFS": "hdfs://none"})),
    );
    write(at.join("conf/tez-site.xml"), site(&json!({"b": "tez", "c": "tez"})));
    let session = object("TezSession", "s", json!({"config": {"c": "<manifest> & more"}, "hadoopUser": "alice"}));
    let vertex = support::merged(
        at.probe("Only", 1, json!({"settings": "a,b,c"})),
        json!({"javaOpts": ["-Xss2m"], "env": {"A": 1}}),
    );
    let dag = at.dag("d", json!([vertex]), json!([]), json!({"files": null}));
    let output =
        run(local_with(&at, &[session, dag]).args(["--conf-dir", "conf"]).env("HADOOP_CLASSPATH", "fixtures.jar"));
    assert_has(output, &["only on a cluster: vertices[].javaOpts, vertices[].env"]);
    let seen = &at.done("d", "Only")[0];
    assert_eq!([&seen["a"], &seen["b"], &seen["c"], &seen["user"]], ["core", "tez", "<manifest> & more", "alice"]);

    write(at.join("conf/tez-site.xml"), "<configuration>");
    assert_has(
        attempt(local(&at.path).args(["all.json", "--conf-dir", "conf"])).unwrap_err(),
        &["tez-site.xml cannot be read"],
    );
}

#[test]
fn a_sort_buffer_that_fits_the_heap_fits_under_g1() {
    let (_temporary, at) = folder();
    write(at.join("input/words.txt"), "pear plum pear");
    let dag = features::wordcount("d", json!({"config": {"tez.runtime.io.sort.mb": 600}}));
    let one_at_a_time = object("TezSession", "s", json!({"config": {"tez.am.inline.task.execution.max-tasks": 1}}));
    run(local_with(&at, &[one_at_a_time, dag]).env("JAVA_TOOL_OPTIONS", "-Xmx1g -XX:+UseG1GC -XX:G1HeapRegionSize=4m"));
    assert_eq!(counts_in(&at.join("counts"))["pear"], 2);
}

#[test]
fn a_deadline_ends_a_task_and_the_next_dag_runs() {
    let (_temporary, at) = folder();
    let dags = [
        at.one_task("slow", json!({"gate": "never"}), json!({"deadline": "2s"})),
        at.one_task("next", json!({}), json!({})),
    ];
    assert_has(
        attempt(&mut local_with(&at, &dags)).unwrap_err(),
        &["slow: Killed (DeadlineExceeded)", "next: Succeeded"],
    );
}
