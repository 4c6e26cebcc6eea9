//! Codecs, volumes and site files as people have them.

use std::process::Command;

use serde_json::json;

use crate::{
    BINARY, folder, local_with,
    support::{assert_has, attempt, counts_in, features, names_in, run, seeded_text, site, write},
};

#[test]
fn lz4_and_zstandard_work_for_shuffle_sinks_and_input() {
    let (_temporary, at) = folder();
    let expected = seeded_text(&at.join("input"), 3);
    write(at.join("conf/tez-site.xml"), site(&json!({"tez.runtime.io.sort.mb": "800000"})));
    let mut dags = Vec::new();
    for (name, class) in [("lz4", "Lz4Codec"), ("zst", "ZStandardCodec")] {
        let codec = format!("org.apache.hadoop.io.compress.{class}");
        let shuffle = json!({"tez.runtime.compress": true, "tez.runtime.compress.codec": codec});
        let mut count = features::wordcount(name, json!({"config": shuffle, "prepare": null}));
        let packed = json!({"mapreduce.output.fileoutputformat.compress": true, "mapreduce.output.fileoutputformat.compress.codec": codec});
        count["spec"]["graph"]["vertices"][1]["sinks"][0] =
            json!({"name": "Output", "format": "Text", "path": name, "config": packed});
        let mut reader = at.probe("R", 0, json!({}));
        reader["sources"] = json!([{"name": "In", "format": "Text", "paths": [name]}]);
        dags.extend([
            count,
            at.dag(&format!("read-{name}"), json!([reader]), json!([]), json!({"dependsOn": [{"name": name}]})),
        ]);
    }
    let output = local_with(&at, &dags).args(["--conf-dir", "conf"]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_has(String::from_utf8_lossy(&output.stderr), &["tez.runtime.io.sort.mb (it is lowered"]);
    for name in ["lz4", "zst"] {
        assert!(names_in(at.join(name)).iter().any(|file| file.ends_with(name)));
        assert_eq!(json!(at.sums(&format!("read-{name}"), "R")), json!(expected));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_volume_that_refuses_chmod_works() {
    let (_temporary, at) = folder();
    let source = "#include <errno.h>\nint chmod(const char *path, unsigned mode) { errno = EPERM; return -1; }\n";
    write(at.join("refuse.c"), source);
    run(Command::new("cc").args(["-shared", "-fPIC", "-o", "refuse.so", "refuse.c"]).current_dir(&at.path));
    let expected = seeded_text(&at.join("input"), 4);
    // The first run may have to build the runtime, which Maven cannot do without chmod.
    run(&mut local_with(&at, &[crate::support::object("TezDag", "first", json!({"pass": {}}))]));
    run(local_with(&at, &[features::wordcount("d", json!({}))]).env("LD_PRELOAD", at.join("refuse.so")));
    assert_eq!(counts_in(&at.join("counts")), expected);
}

#[test]
fn doctor_tells_what_would_be_left_out_of_site_files_and_what_would_stop_a_master() {
    let (_temporary, at) = folder();
    let doctor = || {
        let mut command = Command::new(BINARY);
        attempt(command.args(["doctor", "--conf-dir"]).arg(&at.path).env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR")))
    };
    assert_has(doctor().unwrap_err(), &["none of core-site.xml"]);
    write(at.join("tez-site.xml"), site(&json!({"tez.am.launch.cmd-opts": "-Xss2m -XX:MaxPermSize=1g"})));
    assert_has(doctor().unwrap(), &["left out tez-site.xml, tez.am.launch.cmd-opts: -XX:MaxPermSize", "ok "]);
    write(at.join("core-site.xml"), site(&json!({"hadoop.security.authentication": "kerberos"})));
    assert_has(doctor().unwrap_err(), &["core-site.xml sets hadoop.security.authentication"]);
}
