//! HDFS and S3, served to the pods from the control plane's network.

use std::{
    fs::File,
    net::TcpStream,
    path::Path,
    process::{Child, Command},
};

use serde_json::json;

use crate::{
    machine,
    space::Space,
    support::{
        assert_has, attempt, counts_in, data, features, java, lines_in, merged, names_in, project, run, seeded_text,
        site, wait, write,
    },
};

const HOST: &str = "10.200.0.1";

const LOG_TO_STANDARD_ERROR: &str = "log4j.rootLogger=WARN,A\nlog4j.appender.A=org.apache.log4j.ConsoleAppender\n\
    log4j.appender.A.target=System.err\nlog4j.appender.A.layout=org.apache.log4j.SimpleLayout";

struct Server(Child);

impl Server {
    fn start(command: &mut Command, log: &Path, port: u16) -> Self {
        let log = File::create(log).unwrap();
        let server = Self(command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap());
        wait("the server listens", || TcpStream::connect((HOST, port)).is_ok());
        server
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = (self.0.kill(), self.0.wait());
    }
}

/// One of Hadoop's programs, with the space's `conf` folder.
fn hadoop(space: &Space, jars: &[&Path], class: &str) -> Command {
    let mut java = Command::new("java");
    let class_path = std::env::join_paths([space.join("conf").as_path()].iter().chain(jars)).unwrap();
    java.args(["-XX:TieredStopAtLevel=1", "-Xmx512m", "--add-opens=java.base/java.lang=ALL-UNNAMED", "-cp"])
        .arg(class_path);
    write(space.join("conf/log4j.properties"), LOG_TO_STANDARD_ERROR);
    java.arg(format!("org.apache.hadoop.{class}")).current_dir(&space.path);
    java
}

fn fail_to_replace(space: &Space, sink: &str) {
    let more = merged(data::deletes(sink), json!({"config": {"tez.am.task.max.failed.attempts": 1}}));
    space.apply(&[data::writes_then(space, "fails", &[sink], json!({"fail": "row 7 is bad"}), more)]);
    space.ends("fails", "Failed", "TaskFailed");
}

#[test]
fn counts_words_on_hdfs_and_recovers_from_there() {
    let space = Space::new();
    let expected = seeded_text(&space.join("text"), 5);
    let client = json!({"fs.defaultFS": format!("hdfs://{HOST}:8020"), "dfs.replication": "1"});
    write(space.join("conf/core-site.xml"), site(&client));
    write(
        space.join("conf/hdfs-site.xml"),
        site(&json!({
            "hadoop.tmp.dir": space.join("hdfs"),
            "dfs.namenode.http-address": "127.0.0.1:9870",
            "dfs.namenode.datanode.registration.ip-hostname-check": "false",
            "dfs.datanode.hostname": HOST,
            "dfs.datanode.address": format!("{HOST}:9866"),
            "dfs.datanode.ipc.address": format!("{HOST}:9867"),
            "dfs.datanode.http.address": "127.0.0.1:9864",
        })),
    );
    // Both servers insist on these folders, which Maven Central's jars lack.
    ["hdfs", "datanode", "static"].iter().for_each(|name| space.touch(&format!("conf/webapps/{name}/empty")));
    let jars = project("tests/storage/target/hdfs/*");
    let program = |class| hadoop(&space, &[&jars], class);
    let shell = |arguments: &[&str]| attempt(program("fs.FsShell").args(arguments));
    run(program("hdfs.server.namenode.NameNode").arg("-format"));
    let _names = Server::start(&mut program("hdfs.server.namenode.NameNode"), &space.join("namenode.log"), 8020);
    let _data = Server::start(&mut program("hdfs.server.datanode.DataNode"), &space.join("datanode.log"), 9867);
    shell(&["-mkdir", "-p", "/etl"]).unwrap();
    shell(&["-chown", "alice", "/etl"]).unwrap();
    wait("HDFS takes files", || shell(&["-put", "-f", "fixtures.jar", "/etl/"]).is_ok());
    shell(&["-put", "text", "/etl/input"]).unwrap();

    let session = json!({"workingDirectory": "/etl", "hadoopUser": "alice", "siteConfigMap": {"name": "site"}, "recovery": {"directory": "logs"}});
    space.apply(&[
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "site"}, "data": {"core-site.xml": site(&client)}}),
        space.session(merged(session.clone(), json!({"workers": {"max": 1}}))),
        features::wordcount("a", json!({})),
        features::wordcount("b-again", json!({"prepare": null})),
        features::wordcount("c-root", json!({"prepare": [{"delete": format!("hdfs://{HOST}/etl")}]})),
        space.one_task("d-lost", json!({"gate": "open"}), json!({})),
    ]);
    space.succeeds("a");
    space.ends("b-again", "Failed", "OutputExists");
    assert_has(&space.ends("c-root", "Failed", "UnsafePrepare")["message"], &["working directory"]);
    shell(&["-get", "/etl/counts", "counts"]).unwrap();
    assert_eq!(counts_in(&space.join("counts")), expected);
    assert_eq!(shell(&["-stat", "%u", "/etl/counts/_SUCCESS"]).unwrap().trim(), "alice");

    space.await_start("d-lost", 1);
    machine::signal(&space.pod("s-master"), "KILL");
    space.reaches("tezdags", "d-lost", json!({"reason": "Recovering"}));
    space.await_start("d-lost", 2);
    space.touch("open");
    assert_eq!(space.succeeds("d-lost")["attempts"], 1);

    space.two_sessions(session);
    let rows = space.race("race", &["counts"], data::deletes("counts"));
    fail_to_replace(&space, "counts");
    shell(&["-get", "/etl/counts", "raced"]).unwrap();
    assert_eq!(lines_in(&space.join("raced")).len(), rows);
    assert!(!shell(&["-ls", "/etl"]).unwrap().contains(".tez-"));
}

#[test]
#[ignore = "slow: needs the 558 MB AWS SDK"]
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
