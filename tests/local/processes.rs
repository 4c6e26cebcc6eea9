//! Interrupts and debuggers.
#![cfg(target_os = "linux")]

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use serde_json::json;

use crate::{
    folder, local_with,
    support::{Folder, data, names_in, wait, write},
};

/// Every process that the run has started has its TMPDIR.
fn processes_of(at: &Folder) -> usize {
    let mark = format!("TMPDIR={}\0", at.join("tmp").display());
    let environments = names_in("/proc").into_iter().filter_map(|id| fs::read(format!("/proc/{id}/environ")).ok());
    environments.filter(|environment| String::from_utf8_lossy(environment).contains(&mark)).count()
}

fn start_waiting_task(at: &Folder) -> (Child, Pid) {
    write(at.join("out/part-old"), "yesterday");
    let waits = data::writes_then(at, "d", &["out"], json!({"gate": "never", "child": true}), data::deletes("out"));
    let dags = [waits, at.one_task("next", json!({}), json!({}))];
    let run = local_with(at, &dags).process_group(0).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    at.await_start("d", 3);
    wait("the run, its master and the task's child are there", || processes_of(at) == 3);
    let id = Pid::from_raw(run.id().cast_signed());
    (run, id)
}

#[test]
fn ctrl_c_leaves_no_process_and_no_half_written_output() {
    let (_temporary, at) = folder();
    let (mut run, id) = start_waiting_task(&at);
    nix::sys::signal::killpg(id, Signal::SIGINT).unwrap();
    assert_eq!(run.wait().unwrap().code(), Some(130));
    wait("its processes have gone", || processes_of(&at) == 0);
    assert_eq!(at.done("d", "W").len(), 2, "rows had been written");
    assert_eq!((names_in(at.join("out")), data::leftovers(&at)), (vec!["part-old".into()], "".into()));
    assert_eq!((names_in(at.join("tmp")), at.executions("next")), (vec![], 0));
}

#[test]
fn a_run_that_is_killed_outright_takes_its_master_along() {
    let (_temporary, at) = folder();
    let (mut run, id) = start_waiting_task(&at);
    kill(id, Signal::SIGKILL).unwrap();
    run.wait().unwrap();
    wait("its processes have gone", || processes_of(&at) == 0);
}

#[test]
fn a_debugger_stops_in_a_processor() {
    let (_temporary, at) = folder();
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut command = local_with(&at, &[at.one_task("d", json!({}), json!({}))]);
    let mut run =
        command.args([&format!("--debug={port}"), "-v"]).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut log = BufReader::new(run.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(log.any(|line| line.contains("Listening for transport")));
    std::thread::spawn(move || log.count());

    let mut jdb = Command::new("jdb");
    let mut jdb = jdb
        .args(["-attach", &format!("127.0.0.1:{port}")])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut answers = BufReader::new(jdb.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(answers.any(|line| line.contains("No frames on the current call stack")));
    writeln!(jdb.stdin.as_ref().unwrap(), "stop in fixtures.Probe.run\ncont").unwrap();
    assert!(answers.any(|line| line.contains("fixtures.Probe.run()")));
    assert_eq!(at.executions("d"), 0);
    writeln!(jdb.stdin.as_ref().unwrap(), "exit").unwrap();
    jdb.wait().unwrap();
    assert!(run.wait().unwrap().success());
}

#[test]
fn what_a_script_starts_in_the_background_ends_with_it() {
    let (_temporary, at) = folder();
    let source = format!("sleep 600 >/dev/null 2>&1 &\necho $! >{}/pid", at.inside);
    crate::support::run(&mut local_with(
        &at,
        &[crate::support::work::step("d", json!({"script": {"source": source}}))],
    ));
    let command_line = format!("/proc/{}/cmdline", std::fs::read_to_string(at.join("pid")).unwrap().trim());
    wait("it has ended", || std::fs::read(&command_line).unwrap_or_default().is_empty());
}
