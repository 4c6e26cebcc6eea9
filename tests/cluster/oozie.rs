//! Imported applications, with an action of each kind. `make compat` runs them.

use serde_json::json;

use crate::{
    hive::warehouse,
    servers::HOST,
    space::Space,
    support::{actions::action, inbox::Inbox, lines_in, write},
};

#[test]
#[ignore = "slow: the local run has the same application"]
fn shell_sub_workflow_fs_map_reduce_distcp_and_email() {
    let (space, inbox) = (Space::new(), Inbox::start(HOST));
    space.sleeping_session(json!({"config": inbox.config}));
    space.plugin(&["run", &space.every_action(&["--session", "s"])]).unwrap();
    space.check_every_action(&inbox);
}

#[test]
#[ignore = "slow: part of `make compat`"]
fn spark() {
    let space = Space::new();
    space.sleeping_session(json!({}));
    space.plugin(&["run", &space.spark_action(&["--session", "s"])]).unwrap();
    assert_eq!(lines_in(&space.join("sorted")), ["apple", "pear", "plum"]);
}

#[test]
#[ignore = "slow: part of `make compat`"]
fn hive_and_hive2() {
    let space = Space::new();
    let (warehouse, mut client) = warehouse(&space, json!({}));
    space.sleeping_session(json!({}));
    write(space.join("add.sql"), "-- One more row.\ninsert into t values (${N}, 'wed');\n");
    let (url, query) = (warehouse.url(), "<query>insert into t values (${rows * 10}, 'wed');</query>");
    let nodes = [
        action(
            "first",
            "<hive xmlns='uri:oozie:hive-action:0.5'><script>add.sql</script><param>N=${rows}</param></hive>",
            "next",
        ),
        action(
            "next",
            &format!("<hive2 xmlns='uri:oozie:hive2-action:0.2'><jdbc-url>{url}</jdbc-url>{query}</hive2>"),
            "end",
        ),
    ];
    space.plugin(&["run", &space.import("hive", &nodes.concat(), &["--session", "s", "--hive-url", &url])]).unwrap();
    assert_eq!(client.sql("a", "select sum(n) from t where day = 'wed'"), json!(["55"]));
}
