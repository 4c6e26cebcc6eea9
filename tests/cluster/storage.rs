//! HDFS and S3, served to the pods from the control plane's network.

use std::process::Command;

use serde_json::json;

use crate::{
    machine,
    servers::{HOST, Hdfs, Server, hadoop},
    space::{Space, text},
    support::{
        assert_has, attempt, counts_in, data, features, java, lines_in, merged, names_in, project, run, seeded_text,
        site, wait, write,
    },
};

fn fail_to_replace(space: &Space, sink: &str) {
    let more = merged(data::deletes(sink), json!({"config": {"tez.am.task.max.failed.attempts": 1}}));
    space.apply(&[data::writes_then(space, "fails", &[sink], json!({"fail": "row 7 is bad"}), more)]);
    space.ends("fails", "Failed", "TaskFailed");
}

#[test]
fn counts_words_on_hdfs_and_recovers_from_there() {
    let space = Space::new();
    let expected = seeded_text(&space.join("text"), 5);
    let hdfs = Hdfs::start(&space, json!({}), json!({}));
    for command in ["-mkdir /etl", "-chown alice /etl", "-put fixtures.jar /etl/", "-put text /etl/input"] {
        hdfs.shell(command);
    }

    let session = json!({"workingDirectory": "/etl", "hadoopUser": "alice", "siteConfigMap": {"name": "site"}, "recovery": {"directory": "logs"}});
    space.apply(&[
        hdfs.config_map(),
        space.session(merged(session.clone(), json!({"workers": {"max": 1}}))),
        features::wordcount("a", json!({})),
        features::wordcount("b-again", json!({"prepare": null})),
        features::wordcount(
            "c-root",
            json!({"prepare": [{"delete": format!("{}/etl", text(&hdfs.settings["fs.defaultFS"]))}]}),
        ),
        space.one_task("d-lost", json!({"gate": "open"}), json!({})),
    ]);
    space.succeeds("a");
    space.ends("b-again", "Failed", "OutputExists");
    assert_has(&space.ends("c-root", "Failed", "UnsafePrepare")["message"], &["working directory"]);
    hdfs.shell("-get /etl/counts counts");
    assert_eq!(counts_in(&space.join("counts")), expected);
    assert_eq!(hdfs.shell("-stat %u /etl/counts/_SUCCESS").trim(), "alice");

    space.await_start("d-lost", 1);
    machine::signal(&space.pod("s-master"), "KILL");
    space.reaches("tezdags", "d-lost", json!({"reason": "Recovering"}));
    space.await_start("d-lost", 2);
    space.touch("open");
    assert_eq!(space.succeeds("d-lost")["attempts"], 1);

    space.two_sessions(session);
    let rows = space.race("race", &["counts"], data::deletes("counts"));
    fail_to_replace(&space, "counts");
    hdfs.shell("-get /etl/counts raced");
    assert_eq!(lines_in(&space.join("raced")).len(), rows);
    assert!(!hdfs.shell("-ls /etl").contains(".tez-"));
}

#[test]
fn an_existing_folder_on_hdfs_keeps_all_that_it_keeps_under_hadoops_committer() {
    const KEYS: &str = "hadoop.security.key.provider.path";
    let space = Space::new();
    let jars = [java::runtime_jars(), space.join("fixtures.jar")];
    let program = |class, arguments: &str| run(hadoop(&space, &[&jars[0], &jars[1]], class).args(arguments.split(' ')));
    let store = format!("jceks://file{}", space.join("keys.jceks").display());
    for key in ["everyone", "payroll"] {
        program("crypto.key.KeyShell", &format!("create {key} -provider {store}"));
    }
    let in_pods = json!({KEYS: "jceks://file/data/keys.jceks", "dfs.client.ignore.namenode.default.kms.uri": "true"});
    let hdfs = Hdfs::start(&space, in_pods, json!({KEYS: store}));
    run(Command::new("chmod").arg("a+r").args([space.join("keys.jceks"), space.join(".keys.jceks.crc")]));
    let stock = program("fixtures.HdfsFolders", "make /ours make /stock commit /stock describe /stock");
    assert_has(
        &stock,
        &["rwxr-x--- alice finance", "user:audit", "ONE_SSD", "quota 1000", "payroll", "snapshots true"],
    );

    let sinks = ["acl", "zone", "sticky", "snapshot"].map(|parent| format!("/ours/{parent}/out"));
    let writer = data::writer(&space, &sinks.each_ref().map(String::as_str), json!({}));
    let session = json!({"workingDirectory": "/", "hadoopUser": "alice", "siteConfigMap": {"name": "site"}});
    space.apply(&[hdfs.config_map(), space.session(session), space.dag("d", json!([writer]), json!([]), json!({}))]);
    space.succeeds("d");
    assert_eq!(program("fixtures.HdfsFolders", "describe /ours"), stock);
}

#[test]
fn counts_words_on_s3_and_commits_safely() {
    let space = Space::new();
    let expected = seeded_text(&space.join("text"), 6);
    let (access, secret) = ("test-access-key", "test-secret-key");
    let identity = json!({"name": "test", "credentials": [{"accessKey": access, "secretKey": secret}], "actions": ["Admin", "Read", "Write", "List"]});
    write(space.join("weed/keys.json"), json!({"identities": [identity]}).to_string());
    let mut weed = Command::new("weed");
    weed.args([
        "server",
        "-dir=.",
        "-ip=127.0.0.1",
        "-master.telemetry=false",
        "-master.volumeSizeLimitMB=256",
        "-volume.max=64",
    ]);
    weed.args(["-s3", &format!("-s3.ip.bind={HOST}"), "-s3.config=keys.json"]).current_dir(space.join("weed"));
    let _server = Server::start(&mut weed, &space.join("weed.log"), 8333);
    let signed = [
        "-sf",
        "-X",
        "PUT",
        "--aws-sigv4",
        "aws:amz:us-east-1:s3",
        "-H",
        "x-amz-content-sha256: UNSIGNED-PAYLOAD",
        "--user",
    ];
    wait("the bucket exists", || {
        attempt(
            Command::new("curl")
                .args(signed)
                .args([format!("{access}:{secret}"), format!("http://{HOST}:8333/bucket")]),
        )
        .is_ok()
    });

    let settings = json!({
        "fs.s3a.aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
        "fs.s3a.endpoint": format!("http://{HOST}:8333"), "fs.s3a.endpoint.region": "us-east-1", "fs.s3a.path.style.access": "true",
    });
    let keys = json!({"fs.s3a.access.key": access, "fs.s3a.secret.key": secret});
    write(space.join("conf/core-site.xml"), site(&merged(settings.clone(), keys.clone())));
    let downloaded = project("tests/storage/target/s3");
    std::fs::create_dir(space.join("extra")).unwrap();
    names_in(&downloaded)
        .iter()
        .for_each(|jar| std::fs::hard_link(downloaded.join(jar), space.join("extra").join(jar)).unwrap());
    let shell = |arguments: &[&str]| {
        run(hadoop(&space, &[&java::runtime_jars(), &downloaded.join("*")], "fs.FsShell").args(arguments))
    };
    shell(&["-mkdir", "-p", "s3a://bucket/etl"]);
    shell(&["-put", "-d", "text", "s3a://bucket/etl/input"]);

    let from_secret = |key: &str| json!({"name": "keys", "key": key});
    let extra = json!({"name": "extra", "mountPath": "/opt/tez-operator/extra", "subPath": "extra", "persistentVolumeClaim": {"claimName": "data"}});
    crate::mapreduce::copies_from_hdfs_to_s3(&space, merged(settings.clone(), keys.clone()), extra.clone());
    shell(&["-get", "s3a://bucket/copied", "copied"]);
    run(Command::new("diff").args(["-r", "-x", ".*", "text", "copied"]).current_dir(&space.path));
    let mut old_api = features::wordcount("c-old", json!({}));
    old_api["spec"]["graph"]["vertices"][1]["sinks"][0]["format"] = "org.apache.hadoop.mapred.TextOutputFormat".into();
    let data_volume = space.session(json!({}))["spec"]["volumes"][0].take();
    space.two_sessions(json!({
        "workingDirectory": "s3a://bucket/etl", "config": settings, "volumes": [extra, data_volume],
        "secretConfig": {"fs.s3a.access.key": from_secret("fs.s3a.access.key"), "fs.s3a.secret.key": from_secret("fs.s3a.secret.key")},
    }));
    space.apply(&[
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"}, "stringData": keys}),
        features::wordcount("a", json!({})),
        features::wordcount("b-again", json!({})),
        old_api,
    ]);
    ["a", "b-again"].iter().for_each(|dag| _ = space.succeeds(dag));
    space.ends("c-old", "Failed", "UnsafeSink");
    std::fs::create_dir(space.join("counts")).unwrap();
    shell(&["-get", "s3a://bucket/etl/counts/part-*", "s3a://bucket/etl/counts/_SUCCESS", "counts"]);
    assert_eq!(counts_in(&space.join("counts")), expected);
    assert_has(std::fs::read_to_string(space.join("counts/_SUCCESS")).unwrap(), &["\"committer\":\"magic\""]);

    shell(&["-put", "-d", "fixtures.jar", "s3a://bucket/etl/"]);
    let fetch = |to: &str| {
        std::fs::create_dir(space.join(to)).unwrap();
        shell(&["-get", "s3a://bucket/etl/counts/part-*", "s3a://bucket/etl/counts/_SUCCESS", to]);
        lines_in(&space.join(to)).len()
    };
    let rows = space.race("race", &["counts"], data::deletes("counts"));
    fail_to_replace(&space, "counts");
    assert_eq!(fetch("raced"), rows);
    let members = ["A", "B"].map(|name| space.probe(name, 2, json!({"emit": 10})));
    let group =
        json!({"graph": {"groups": [{"name": "Both", "members": ["A", "B"], "sinks": [data::sink("Out", "counts")]}]}});
    space.apply(&[space.dag("union", json!(members), json!([]), merged(group, data::deletes("counts")))]);
    space.succeeds("union");
    assert_eq!(fetch("united"), 40);

    space.edit("tezsession", "s", json!({"recovery": {"directory": "logs"}}));
    space.says("tezsessions", "s", json!({"reason": "StartFailed"}), &["recovery.directory", "Use HDFS"]);
}
