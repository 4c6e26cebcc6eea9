//! Site files and JVM options as they come from YARN.

use serde_json::{Value, json};

use crate::{
    client::{Client, session_of},
    space::Space,
    support::{assert_has, counts_in, features, merged, object, site, steps::program, wait, write},
};

const JAVA_8: &str = "-XX:+PrintGCTimeStamps -XX:MaxPermSize=256m -XX:+UseConcMarkSweepGC -XX:TieredStopAtLevel=1";

/// What Ambari leaves in a cluster's files, as far as it means nothing elsewhere.
fn of_ambari() -> Value {
    json!({
        "tez.session.am.dag.submit.timeout.secs": "600",
        "tez.history.logging.service.class": "org.apache.tez.dag.history.logging.ats.ATSV15HistoryLoggingService",
        "tez.task.launch.env": "LD_LIBRARY_PATH=/usr/hdp/${hdp.version}/hadoop/lib/native",
        "tez.task.launch.cluster-default.cmd-opts": "-server -Dhdp.version=${hdp.version}",
        "tez.task.launch.cmd-opts": format!("{JAVA_8} -XX:+ResizeTLAB{{{{heap_dump_opts}}}}"),
        "io.compression.codecs": "org.apache.hadoop.io.compress.GzipCodec,com.hadoop.compression.lzo.LzopCodec",
        "net.topology.script.file.name": "/etc/hadoop/conf/topology_script.py",
    })
}

#[test]
fn an_old_clusters_site_files_work_and_one_event_lists_what_was_left_out() {
    let space = Space::new();
    write(space.join("tez-site.xml"), site(&of_ambari()));
    write(space.join("input/words.txt"), "pear plum pear");
    write(space.join("packed/words.lzo"), "not text");
    space.open_to_all();
    space.kubectl(&["create", "configmap", "site", "--from-file", space.join("tez-site.xml").to_str().unwrap()]);
    let zstd = json!({"tez.runtime.compress": true, "tez.runtime.compress.codec": "org.apache.hadoop.io.compress.ZStandardCodec"});
    let mut packed = features::wordcount("packed", json!({"config": {"tez.am.task.max.failed.attempts": 1}}));
    packed["spec"]["graph"]["vertices"][0]["sources"][0]["paths"] = json!(["packed"]);
    let mut typo = space.one_task("typo", json!({}), json!({"config": {"tez.am.task.max.failed.attempts": 1}}));
    typo["spec"]["graph"]["vertices"][0]["javaOpts"] = json!(["-XX:+UseSerailGC"]);
    let shell = json!({"driver": {"mainClass": "org.apache.hadoop.fs.FsShell", "javaOpts": ["-XX:MaxPermSize=1g"]}});
    space.apply(&[
        space.session(json!({"siteConfigMap": {"name": "site"}, "config": {"tez.task.launch.cmd-opts": null}})),
        features::wordcount("count", json!({"config": zstd})),
        packed,
        typo,
        program("shell", json!(["-mkdir", "made"]), shell),
        program("tiny", json!([]), json!({"driver": {"javaOpts": ["-Xmx1k"]}})),
    ]);
    space.succeeds("count");
    assert_has(&space.ends("packed", "Failed", "")["message"], &["a .lzo file needs", "LzopCodec"]);
    assert_eq!(counts_in(&space.join("counts"))["pear"], 2);
    assert_has(&space.ends("typo", "Failed", "TaskFailed")["message"], &["Unrecognized VM option 'UseSerailGC'"]);
    assert_has(&space.succeeds("shell")["logTail"], &["left out of driver.javaOpts: -XX:MaxPermSize"]);
    assert!(space.join("made").is_dir());
    assert_has(&space.ends("tiny", "Failed", "LaunchFailed")["message"], &["its JVM did not start", "heap"]);
    let events = Vec::from_iter(space.list("events").into_iter().filter(|it| it["reason"] == "SettingsLeftOut"));
    assert_eq!(events.len(), 1);
    assert_has(&events[0]["message"], &["tez-site.xml: tez.session.am.dag.submit.timeout.secs", "LD_LIBRARY_PATH"]);
}

#[test]
fn a_template_is_ready_without_running_and_takes_clients_with_old_settings() {
    let space = Space::new();
    space.template(json!({"suspend": null, "template": true, "config": {"dfs.replication": 2}}));
    space.apply(&[object("TezDag", "d", json!({"sessionRef": {"name": "clients"}, "plan": {"uri": "/none"}}))]);
    space.kubectl(&["wait", "--for=condition=Ready", "tezsession/clients"]);
    space.says("tezdags", "d", json!({"reason": "SessionInvalid"}), &["only a template"]);
    assert_eq!(space.names("pods"), [""; 0]);

    let mut client = Client::new(&space);
    let old = json!({"tez.am.launch.cmd-opts": JAVA_8, "tez.task.launch.cmd-opts": JAVA_8, "dfs.replication": "3"});
    let id = client.start("c", json!({"conf": merged(merged(of_ambari(), old), json!({"tez.task.launch.cluster-default.cmd-opts": "-server"}))}));
    client.submit("c", space.client_dag("query", json!({"settings": "dfs.replication"}))).unwrap();
    client.ends("query", "SUCCEEDED");
    assert_eq!(space.done("query", "Only")[0]["dfs.replication"], "2");
    let arenas =
        "cat /proc/[0-9]*/environ 2>/dev/null | tr '\\0' '\\n' | grep MALLOC; grep 'open files' /proc/1/limits";
    let seen = space.shell(&format!("{}-worker-1", session_of(&id)), arenas);
    assert!(seen.contains("MALLOC_ARENA_MAX=4") && !seen.contains(" 1024 "), "{seen}");
    wait("the session says what it left out", || {
        space.get("tezsessions", &session_of(&id))["status"]["leftOut"].to_string().contains("-XX:MaxPermSize")
    });
}
