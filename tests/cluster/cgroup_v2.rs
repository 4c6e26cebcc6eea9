//! A node with cgroup v2, where one kill for memory would take a whole container. It runs under QEMU.

use std::{
    fs::{self, File},
    io::Write,
    process::{Command, Stdio},
    time::Duration,
};

use serde_json::json;

use crate::{
    machine::{self, Undo},
    servers::Server,
    space::{Space, kubectl, text},
    support::{PATIENCE, assert_has, counts_in, features, project, seeded_text, wait},
};

#[test]
#[ignore = "slow: emulates a whole node"]
fn a_worker_runs_tasks_and_outlives_one_that_outgrows_its_memory() {
    PATIENCE.set(Duration::from_mins(10));
    let space = Space::alone();
    let image = machine::leader()["spec"]["containers"][0]["image"].take();
    let mut command = Command::new(project("deploy/dev/vm.sh"));
    let console = File::create(space.join("vm.log")).unwrap();
    command.arg(text(&image)).stdin(Stdio::piped()).stdout(console.try_clone().unwrap()).stderr(console);
    let _node = Undo("kubectl delete node n3 --ignore-not-found".into());
    let mut vm = Server(command.spawn().unwrap());
    let console = || String::from_utf8_lossy(&fs::read(space.join("vm.log")).unwrap()).into_owned();
    wait("the node has registered", || {
        assert!(vm.0.try_wait().unwrap().is_none(), "{}", console());
        kubectl(&["get", "node", "n3"]).is_ok()
    });
    wait("the node has the image", || console().contains("vm: up, with cgroup2fs"));

    let expected = seeded_text(&space.join("input"), 15);
    let on = |node: &str| json!({"spec": {"nodeSelector": {"kubernetes.io/hostname": node}}});
    space.apply(&[space.session(json!({
        "startTimeout": "10m",
        "master": {"podTemplate": on("n1")},
        "workers": {"min": 1, "max": 1, "resources": {"memory": "320Mi"}, "podTemplate": on("n3")},
        "config": {"tez.task.launch.cmd-opts": "-XX:TieredStopAtLevel=1 -XX:MaxDirectMemorySize=8g"},
    }))]);
    space.reaches("tezsessions", "s", json!({"workers": 1}));
    let worker = space.pod("s-worker-1")["metadata"]["uid"].take();
    assert_eq!(space.shell("s-worker-1", "cat /sys/fs/cgroup/memory.oom.group").trim(), "1");
    space.apply(&[features::wordcount("words", json!({}))]);
    space.succeeds("words");
    assert_eq!(counts_in(&space.join("counts")), expected);

    space.apply(&[space.one_task(
        "hog",
        json!({"hog": true}),
        json!({"config": {"tez.am.task.max.failed.attempts": 1}}),
    )]);
    assert_has(&space.ends("hog", "Failed", "TaskFailed")["message"], &["MiB of memory, where it has 320 MiB"]);
    assert_eq!(space.pod("s-worker-1")["metadata"]["uid"], worker);
    assert_has(space.shell("s-worker-1", "cat /sys/fs/cgroup/memory.events"), &["oom_kill 0"]);

    writeln!(vm.0.stdin.as_ref().unwrap()).unwrap();
    wait("the machine is off", || vm.0.try_wait().unwrap().is_some());
    assert_has(console(), &["vm: down, with 0 cgroups and 0 processes left"]);
}
