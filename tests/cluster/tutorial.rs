//! Runs the commands of docs/tutorial.md, and compares what they print with what it shows.

use std::{env, fs, path::Path, process::Command};

use crate::{
    space::Space,
    support::{project, run},
};

/// Times differ from run to run.
fn without_time(line: &str) -> &str {
    line.split(" in ").next().unwrap().trim_end()
}

#[test]
fn the_tutorial_works_as_it_is_written() {
    let (space, checkout) = (Space::new(), tempfile::tempdir().unwrap());
    run(Command::new("cp")
        .arg("-r")
        .arg(project("examples"))
        .arg(env::var("KUBECONFIG").unwrap())
        .arg(checkout.path()));
    let plugin_folder = Path::new(env!("CARGO_BIN_EXE_kubectl-tez")).parent().unwrap();
    let shell = |command: &str| {
        let mut bash = Command::new("bash");
        bash.args(["-c", command]).current_dir(&checkout);
        bash.env("PATH", format!("{}:{}", plugin_folder.display(), env::var("PATH").unwrap()));
        // The cluster's network has no way out for Maven.
        bash.env("TEZ_OPERATOR_RUNTIME", project("runtime/target/lib"));
        run(bash.env("KUBECONFIG", checkout.path().join("admin.conf")))
    };
    shell(&format!("kubectl config set-context --current --namespace {}", space.name));

    let page = fs::read_to_string(project("docs/tutorial.md")).unwrap();
    let blocks = page.split("```console").skip(1).map(|rest| rest.split("```").next().unwrap());
    let steps = Vec::from_iter(blocks.flat_map(|block| block.split("\n$ ").skip(1)));
    assert!(steps.len() > 10);
    for step in steps {
        let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
        let output = shell(command);
        let mut printed = Vec::from_iter(output.lines().map(without_time));
        let expected = Vec::from_iter(shown.lines().filter(|line| *line != "...").map(without_time));
        if shown.contains("...") {
            printed.retain(|line| expected.contains(line));
        }
        assert_eq!(printed, expected, "$ {command}\n{output}");
    }
}
