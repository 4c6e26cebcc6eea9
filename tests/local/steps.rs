//! Drivers, pipelines and imported workflows.

use std::collections::BTreeMap;

use serde_json::json;

use crate::{
    folder, local, local_with,
    support::{assert_has, attempt, counts_in, examples, inbox::Inbox, object, run, steps::program, work},
};

#[test]
fn a_driver_gets_all_that_oozie_would_give_it() {
    let (_temporary, at) = folder();
    let on_tez = program("tez", json!(["sleep-on-tez", "1"]), json!({"driver": {"captureOutput": true}}));
    let errors = at.join("stderr");
    let output =
        run(local_with(&at, &[at.full_driver(), on_tez]).arg("-v").stderr(std::fs::File::create(&errors).unwrap()));
    assert_has(std::fs::read_to_string(errors).unwrap(), &["the program complains"]);
    assert_has(output, &["the program says hello", "full: output *=é\n字", "tez: output state=SUCCEEDED"]);
    at.check_full_driver();
    assert_eq!(crate::support::names_in(at.join("tmp")), [""; 0]);
}

#[test]
fn each_way_for_a_step_to_end_is_named() {
    let (_temporary, at) = folder();
    let captures = json!({"driver": {"captureOutput": true}});
    let step = |name: &str, spec| object("TezDag", name, spec);
    let steps = [
        step("cleanup", json!({"pass": {}, "dependsOn": [{"name": "code", "outcome": "Failed"}, {"name": "zero"}]})),
        at.one_task("skipped", json!({}), json!({"dependsOn": [{"name": "code"}]})),
        step("lost", json!({"pass": {}, "dependsOn": [{"name": "nobody"}]})),
        program("zero", json!(["exit", 0]), json!({})),
        program("code", json!(["exit", 3]), json!({"allowFailure": true})),
        program("throws", json!(["throw", "row 7"]), json!({})),
        program("large", json!(["output", "k", "x".repeat(65_528)]), captures.clone()),
        program("too-large", json!(["output", "k", "x".repeat(65_529)]), captures),
        program("slow", json!(["hang"]), json!({"deadline": "1s"})),
        program("unsafe", json!(["return"]), json!({"prepare": [{"delete": "fixtures.jar"}]})),
    ];
    let expected = [
        "zero: Succeeded",
        "code: Failed, which is allowed (DriverFailed): it ended with exit code 3",
        "cleanup: Succeeded",
        "skipped: Skipped (DependencyNotMet): DAG code is Failed",
        "lost: cannot run (DependencyNotFound): there is no TezDag named nobody",
        "throws: Failed (DriverException): java.lang.IllegalStateException: row 7 (at fixtures.Program.main",
        "large: Succeeded",
        "too-large: Failed (OutputTooLarge): its outputs have 65537 bytes as JSON; the limit is 65536",
        "slow: Killed (DeadlineExceeded)",
        "unsafe: Failed (UnsafePrepare)",
    ];
    assert_has(attempt(&mut local_with(&at, &steps)).unwrap_err(), &expected);
    assert!(at.calls("unsafe").is_empty() && at.join("fixtures.jar").exists());
}

#[test]
fn the_example_pipeline_and_workflow_run() {
    let (_temporary, at) = folder();
    examples::copy_data(&at.path);
    assert_has(run(local(&at.path).args(["--dir", ".", &examples::file("pipeline")])), &["out/days/2026-01-02"]);
    let expected = BTreeMap::from([("and", 1), ("more", 1), ("sun", 2)].map(|(word, count)| (word.to_owned(), count)));
    assert_eq!(counts_in(&at.join("out/days/2026-01-02")), expected);

    let mut import = std::process::Command::new(crate::BINARY);
    import.args(["import", "oozie"]).arg(crate::support::project("examples/oozie/workflow.xml"));
    crate::support::write(at.join("imported.yaml"), run(&mut import));
    let output = attempt(local(&at.path).args(["imported.yaml", "--param", "folder=input"])).unwrap_err();
    assert_has(output, &["There is no day in input"]);
}

#[test]
fn imported_workflows_copy_feed_and_decide() {
    let (_temporary, at) = folder();
    at.check_workflows(&[], |arguments| attempt(local(&at.path).args(arguments)));
}

#[test]
fn scripts_file_operations_and_notices_do_as_they_say() {
    let ((_temporary, at), inbox) = (folder(), Inbox::start("127.0.0.1"));
    let cases = work::cases(&at, &inbox);
    let objects = Vec::from_iter(cases.iter().map(|(step, ..)| step.clone()).chain([work::secret(&inbox)]));
    let output = attempt(&mut local_with(&at, &objects)).unwrap_err();
    for (step, reason, words) in cases {
        let name = step["metadata"]["name"].as_str().unwrap();
        let start = if reason.is_empty() { format!("{name}: Succeeded") } else { format!("{name}: Failed ({reason}") };
        let line = output.lines().find(|line| line.starts_with(&start));
        assert_has(line.unwrap_or_else(|| panic!("no {start} in\n{output}")), &words);
    }
    work::check(&at, &inbox);
}

#[test]
fn the_example_schedule_runs_one_nominal_time() {
    let (_temporary, at) = folder();
    examples::copy_data(&at.path);
    at.touch("days/2026-01-02/_SUCCESS");
    let output = run(local(&at.path).args(["--dir", ".", "--time", "2026-01-03", &examples::file("schedule")]));
    assert_has(output, &["2026-01-03T01:00:00Z", "nightly-tell-202601030100: Skipped"]);
    assert_eq!(counts_in(&at.join("out/2026-01-02"))["sun"], 2);
}
