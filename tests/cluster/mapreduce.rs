//! MapReduce jobs that were written for YARN, DistCp among them, and YARN's own command line.

use std::process::Command;

use serde_json::{Value, json};

use crate::{
    servers::Hdfs,
    space::{Space, text},
    support::{
        assert_has, attempt, counts_in, java, lines_in, merged, names_in, object, project, run, seeded_text, site,
        wait, write,
    },
};

fn small_jobs() -> Value {
    json!({
        "mapreduce.framework.name": "yarn", "mapreduce.map.memory.mb": "320", "mapreduce.reduce.memory.mb": "320",
        "mapreduce.task.io.sort.mb": "16", "mapred.child.java.opts": "-XX:TieredStopAtLevel=1", "mapreduce.map.maxattempts": "1",
    })
}

/// Hadoop's own provider for YARN comes before the client jar, as it does with `hadoop jar`.
pub fn client(space: &Space, settings: Value, class: &str) -> Command {
    let files = site(&merged(small_jobs(), settings));
    for name in ["core", "hdfs", "mapred"] {
        write(space.join(&format!("client/{name}-site.xml")), &files);
    }
    let class_path =
        format!("/data/client:/data/fixtures.jar:/data/extra/*:{}", project("tests/stock/target/tools/*").display());
    let mut command = space.client_jvm(&format!("{class_path}:{}", java::runtime_jars().display()));
    command.env("FIRST", project("tests/stock/target/tools/hadoop-mapreduce-client-jobclient-3.4.1.jar")).arg(class);
    command
}

#[track_caller]
fn job(space: &Space, arguments: &str) -> Value {
    let printed = run(client(space, json!({}), "fixtures.Jobs").args(arguments.split(' ')));
    serde_json::from_str(printed.lines().last().unwrap()).unwrap()
}

#[test]
fn a_job_has_its_cache_its_combiner_and_its_counters() {
    let space = Space::new();
    space.template(json!({}));
    let mut expected = seeded_text(&space.join("input"), 16);
    let stopped = expected.remove("w0").unwrap();
    // No pod can see this file.
    let on_clients_disk = tempfile::NamedTempFile::new().unwrap();
    write(on_clients_disk.path(), "w0\n");
    run(Command::new("chmod").arg("a+r").arg(on_clients_disk.path()));
    for name in ["in-libjar", "in-nested-jar", "classes/in-classes", "lib/.keep", "common-version-info.properties"] {
        space.touch(name);
    }
    let pack = "jar cf library.zip in-libjar; jar cf lib/nested.jar in-nested-jar; cp fixtures.jar job.jar; jar uf job.jar lib classes *.properties";
    run(Command::new("sh").args(["-ec", pack]).current_dir(&space.path));
    let stop = on_clients_disk.path().display();
    let options = format!("-files file://{stop}#stop -libjars /data/library.zip -Dmapreduce.job.jar=/data/job.jar");
    let result =
        job(&space, &format!("{options} -Dresources=in-libjar,in-nested-jar,in-classes new /data/input /data/counts"));
    assert_eq!(result["state"], "SUCCEEDED", "{result}");
    assert_eq!(counts_in(&space.join("counts")), expected);
    assert_eq!(names_in(space.join("counts")).iter().filter(|name| name.starts_with("part-r-0000")).count(), 2);
    let counters = json!({
        "stopped": stopped, "MAP_OUTPUT_RECORDS": 120_000 - stopped, "COMBINE_INPUT_RECORDS": 120_000 - stopped,
        "REDUCE_INPUT_GROUPS": expected.len(), "REDUCE_OUTPUT_RECORDS": expected.len(),
        "earlier tasks": 0, "own copy": 0,
    });
    assert_eq!(merged(result.clone(), counters), result);

    let choices = "-Dmapreduce.job.user.classpath.first=true -Dmapreduce.job.jvm.numtasks=-1";
    let result = job(&space, &format!("{options} {choices} map-only /data/input /data/words"));
    assert!(result["own copy"] == 6 && result["earlier tasks"] != 0, "{result}");
    for setting in ["mapreduce.map.skip.maxrecords=1", "mapreduce.job.map.output.collector.class=com.example.Own"] {
        let mut refused = client(&space, json!({}), "fixtures.Jobs");
        let printed = attempt(refused.args([&format!("-D{setting}"), "new", "/data/input", "/data/no"])).unwrap_err();
        assert_has(printed, &["was not submitted", setting.split_once('=').unwrap().0]);
    }
    wait("the job's staging folder is gone", || names_in(space.join(".client/staging/client/.staging")).is_empty());
}

#[test]
#[ignore = "slow: part of `make compat`"]
fn the_old_api_map_only_jobs_failure_and_kill() {
    let space = Space::new();
    space.template(json!({}));
    let expected = seeded_text(&space.join("input"), 17);
    assert_eq!(
        job(&space, "-Dmapreduce.framework.name=yarn-tez old /data/input /data/old")["MAP_OUTPUT_RECORDS"],
        120_000
    );
    assert_eq!(counts_in(&space.join("old")), expected);
    assert_eq!(job(&space, "map-only /data/input /data/words")["MAP_OUTPUT_RECORDS"], 120_000);
    assert_eq!(lines_in(&space.join("words")).len(), 120_000);
    let failed = job(&space, "fail /data/input /data/failed");
    assert_eq!(failed["state"], "FAILED");
    assert_has(&failed["failure"], &["row 7 is bad"]);
    assert_eq!(job(&space, "kill /data/input /data/killed")["state"], "KILLED");
    assert!(names_in(space.join("failed")).is_empty() && names_in(space.join("killed")).is_empty());
}

#[test]
#[ignore = "slow: part of `make compat`"]
fn a_job_outlives_its_client_and_yarns_command_line_finds_and_kills_it() {
    let space = Space::new();
    // No worker can be placed, so the job waits.
    space.template(
        json!({"startTimeout": "never", "workers": {"podTemplate": {"spec": {"schedulingGates": [{"name": "test"}]}}}}),
    );
    seeded_text(&space.join("input"), 18);
    let printed = run(client(&space, json!({}), "fixtures.Jobs").args([
        "-Dtez.application.tags=Nightly",
        "leave",
        "/data/input",
        "/data/out",
    ]));
    let id = printed.trim().replace("job_", "application_");
    assert_eq!(space.get("tezsessions", &id.replace('_', "-"))["spec"]["client"]["timeout"], "never");
    let yarn = |arguments: &str| {
        let mut command = client(&space, json!({}), "org.apache.hadoop.yarn.client.cli.ApplicationCLI");
        run(command.arg("application").args(arguments.split(' ')))
    };
    assert_has(yarn("-list -appTags nightly"), &[&id, "leave", "TEZ"]);
    assert!(!yarn("-list -appTags other").contains(&id));
    assert_has(yarn(&format!("-status {id}")), &["User : client", "Final-State : UNDEFINED"]);
    yarn(&format!("-kill {id}"));
    assert!(!yarn("-list").contains(&id));
    assert_has(yarn("-list -appStates KILLED"), &[&id]);
}

#[test]
#[ignore = "slow: part of `make compat`"]
fn distcp_copies_within_hdfs_as_a_driver() {
    let space = Space::new();
    seeded_text(&space.join("text"), 19);
    let hdfs = Hdfs::start(&space, small_jobs(), json!({"dfs.permissions.enabled": "false"}));
    hdfs.shell("-put text /");
    let jar = project("tests/stock/target/tools/hadoop-distcp-3.4.1.jar");
    hdfs.shell(&format!("-put {} /distcp.jar", jar.display()));
    let mut site = hdfs.config_map();
    site["data"]["mapred-site.xml"] = site["data"]["core-site.xml"].clone();
    let driver = json!({"mainClass": "org.apache.hadoop.tools.DistCp", "args": ["-m", "2", "/text", "/copied"], "files": ["/distcp.jar"]});
    space.apply(&[
        site,
        space.session(json!({"siteConfigMap": {"name": "site"}, "workingDirectory": hdfs.settings["fs.defaultFS"]})),
        object("TezDag", "copy", json!({"sessionRef": {"name": "s"}, "driver": driver})),
    ]);
    space.succeeds("copy");
    assert!(space.list("tezsessions").iter().any(|session| text(&session["spec"]["client"]["name"]) == "distcp"));
    hdfs.shell("-get /copied copied");
    run(Command::new("diff").args(["-r", "-x", ".*", "text", "copied"]).current_dir(&space.path));
}

/// Copies the space's folder `text` into HDFS, and has DistCp copy it on to s3a://bucket/copied.
pub fn copies_from_hdfs_to_s3(space: &Space, s3: Value, volume_of_its_jars: Value) {
    let hdfs = Hdfs::start(space, s3, json!({"dfs.permissions.enabled": "false"}));
    hdfs.shell("-put text /");
    space.template(json!({"volumes": [volume_of_its_jars]}));
    let mut distcp = client(space, hdfs.settings.clone(), "org.apache.hadoop.tools.DistCp");
    run(distcp.args(["-m", "2", "-direct", "/text", "s3a://bucket/copied"]));
}
