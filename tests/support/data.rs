//! Sinks that are whole or absent, and inputs as people have them. The DAGs run in order, locally and on the cluster.

use std::{
    ffi::OsStr, fs, os::unix::ffi::OsStrExt, os::unix::fs::MetadataExt, os::unix::fs::symlink, process::Command,
};

use serde_json::{Value, json};

use super::{Folder, each, edge, lines_in, merged, names_in, run, write};

/// A DAG, the reason for its failure or "" for success, and words of its message.
pub type Case = (Value, &'static str, Vec<&'static str>);

const ODD_NAMES: [&str; 8] = ["t=10:30", "a[1]", "{open", "100% #1?", "back\\slash", "comma, space ", "_under", "é字"];

pub fn sink(name: &str, path: &str) -> Value {
    json!({"name": name, "format": "Text", "path": path})
}

/// A vertex whose two tasks write 100 rows each to these folders.
pub fn writer(at: &Folder, paths: &[&str], orders: Value) -> Value {
    let sinks = Vec::from_iter(paths.iter().enumerate().map(|(i, path)| sink(&format!("Out{i}"), path)));
    merged(at.probe("W", 2, merged(json!({"emit": 100}), orders)), json!({"sinks": sinks}))
}

/// Writes its sinks in full, and only then has its last vertex follow these orders.
pub fn writes_then(at: &Folder, name: &str, paths: &[&str], orders: Value, more: Value) -> Value {
    let last = merged(at.probe("Last", 1, orders), json!({"manager": {"inputReady": {}}}));
    at.dag(name, json!([writer(at, paths, json!({})), last]), json!([edge("W", "Last", "Broadcast", json!({}))]), more)
}

fn reads(at: &Folder, name: &str, paths: &[&str], source: Value, more: Value) -> Value {
    let source = merged(json!({"name": "In", "format": "Text", "paths": paths}), source);
    at.dag(name, json!([merged(at.probe("R", 0, json!({})), json!({"sources": [source]}))]), json!([]), more)
}

pub fn deletes(path: &str) -> Value {
    json!({"prepare": [{"delete": path}]})
}

pub fn cases(at: &Folder) -> Vec<Case> {
    let cases = [sinks(at), inputs(at)].concat();
    at.open_to_all();
    cases
}

fn sinks(at: &Folder) -> Vec<Case> {
    for old in ["kept/part-old", "above/sink/part-old", "above/other", "replaced/part-old", "view-of/raw/day/rows"] {
        write(at.join(old), "k0\t1\n");
    }
    fs::create_dir_all(at.join("view-of/view/2026")).unwrap();
    symlink("../../raw/day", at.join("view-of/view/2026/day")).unwrap();
    fs::create_dir(at.join("elsewhere")).unwrap();
    fs::create_dir(at.join("existing")).unwrap();
    write(at.join("inode"), fs::metadata(at.join("existing")).unwrap().ino().to_string());
    symlink("elsewhere", at.join("link")).unwrap();

    let (none, fails) = (|| json!({}), || json!({"fail": "row 7 is bad"}));
    let once = || json!({"config": {"tez.am.task.max.failed.attempts": 1}});
    let writes = |name, paths: &[&str], orders, more| at.dag(name, json!([writer(at, paths, orders)]), json!([]), more);
    let retried = merged(once(), json!({"retries": 1, "retryInterval": "1s"}));
    let on_gs = format!("gs://bucket{}/on-gs", at.inside);
    let replacing = json!({"prepare": [{"delete": "replaced"}, {"mkdir": "replaced/inner"}]});
    let odd_sinks = ODD_NAMES.map(|name| format!("odd-sinks/{name}"));
    let longest = format!("odd-sinks/{}", "x".repeat(255));
    let odd_sinks = Vec::from_iter(odd_sinks.iter().chain([&longest]).map(String::as_str));
    vec![
        (writes_then(at, "half", &["half", "half-too"], fails(), retried), "TaskFailed", vec!["row 7 is bad"]),
        (writes_then(at, "kept", &["kept"], fails(), merged(once(), deletes("kept"))), "TaskFailed", vec![]),
        (writes_then(at, "above", &["above/sink"], fails(), merged(once(), deletes("above"))), "TaskFailed", vec![]),
        (writes("replaces", &["replaced", "link", "existing"], none(), replacing), "", vec![]),
        (
            writes("forgets", &["forgotten"], json!({"commit": false}), none()),
            "OutputNotPublished",
            vec!["200 records"],
        ),
        (writes("on-gs", &[&on_gs], none(), json!({"config": {"fs.gs.impl": "fixtures.FakeStore"}})), "", vec![]),
        (writes("odd-sinks", &odd_sinks, none(), none()), "", vec![]),
        (reads(at, "view", &["view-of/view"], none(), deletes("view-of/raw")), "UnsafePrepare", vec!["view/2026/day"]),
    ]
}

fn inputs(at: &Folder) -> Vec<Case> {
    let rows = Vec::from_iter((0..10).map(|i| format!("k{i}\t1\n"))).concat();
    let nested = ["days/top", "days/day=1/HIVE_UNION_SUBDIR_1/000000_0", "days/day=2/a", "days/_temporary/0/not-read"];
    let odd = ODD_NAMES.map(|name| format!("odd/{name}"));
    let in_odd = odd.iter().map(|folder| format!("{folder}/{}", "f".repeat(255)));
    let odd_files = ODD_NAMES.iter().map(|name| format!("odd-files/x{name}"));
    for file in nested.map(str::to_owned).into_iter().chain(in_odd).chain(odd_files) {
        write(at.join(&file), &rows);
    }
    for file in ["both/a[1]", "both/a1", "cut/rows", "loop/rows", "edited/rows"] {
        write(at.join(file), &rows);
    }
    write(at.join("empty/rows.gz"), "");
    run(Command::new("gzip").arg(at.join("cut/rows")));
    write(at.join("cut/rows.gz"), &fs::read(at.join("cut/rows.gz")).unwrap()[..30]);
    write(at.join("latin").join(OsStr::from_bytes(b"caf\xe9")), &rows);
    symlink(".", at.join("loop/again")).unwrap();
    fs::create_dir(at.join("dangling")).unwrap();
    symlink("nowhere", at.join("dangling/rows")).unwrap();
    // The checksum of 512 other bytes, from before the file was edited.
    write(at.join("edited/.rows.crc"), b"crc\0\0\0\x02\0\x01\x02\x03\x04");
    run(Command::new("touch").args(["-d", "1 hour ago"]).arg(at.join("edited/.rows.crc")));

    let plain = |name, paths: &[&str]| reads(at, name, paths, json!({}), json!({}));
    let old_api = json!({"format": "org.apache.hadoop.mapred.TextInputFormat"});
    let flat = json!({"config": {"mapreduce.input.fileinputformat.input.dir.recursive": false}});
    let unreadable = "FileNotReadable";
    vec![
        (plain("nested", &["days"]), "", vec![]),
        (reads(at, "nested-old", &["days"], old_api, json!({})), "", vec![]),
        (reads(at, "flat", &["days"], flat, json!({})), unreadable, vec!["days/day=1 is a folder"]),
        (plain("odd", &odd.each_ref().map(String::as_str)), "", vec![]),
        (plain("odd-files", &["odd-files", "odd-files/xt=*"]), "", vec![]),
        (plain("edited", &["edited"]), "", vec![]),
        (plain("ambiguous", &["both/a[1]"]), unreadable, vec!["that very name", "both/a1"]),
        (plain("empty-gz", &["empty"]), unreadable, vec!["empty/rows.gz is empty"]),
        (plain("cut-gz", &["cut"]), "TaskFailed", vec!["cannot read", "cut/rows.gz"]),
        (plain("latin", &["latin"]), unreadable, vec!["latin/caf", "not UTF-8"]),
        (plain("loop", &["loop"]), unreadable, vec!["loop/again is a link to a folder above"]),
        (plain("dangling", &["dangling"]), unreadable, vec!["dangling/rows is a link to nothing"]),
    ]
}

/// The work folders that attempts have left anywhere below this one.
pub fn leftovers(at: &Folder) -> String {
    run(Command::new("find").arg(&at.path).args(["-name", ".tez-*-*"]))
}

pub fn check(at: &Folder) {
    assert_eq!(at.done("half", "W").len(), 4, "both attempts wrote their rows");
    for absent in ["half", "half-too", "forgotten"] {
        assert!(!at.join(absent).exists(), "{absent}");
    }
    assert_eq!([names_in(at.join("kept")), names_in(at.join("above/sink"))], [["part-old"], ["part-old"]]);
    assert_eq!(names_in(at.join("above")), ["sink"]);
    assert!(at.join("replaced/inner").is_dir() && at.join("link").is_symlink());
    let odd_sinks = names_in(at.join("odd-sinks")).into_iter().map(|name| format!("odd-sinks/{name}"));
    assert_eq!(odd_sinks.len(), ODD_NAMES.len() + 1);
    for whole in odd_sinks.chain(["replaced", "elsewhere", "existing", "on-gs"].map(str::to_owned)) {
        assert_eq!(lines_in(&at.join(&whole)).len(), 200, "{whole}");
    }
    let inode = fs::metadata(at.join("existing")).unwrap().ino().to_string();
    assert_eq!(inode, fs::read_to_string(at.join("inode")).unwrap(), "the folder itself stays, with its rights");
    assert!(at.join("view-of/raw/day/rows").exists());
    assert_eq!(leftovers(at), "");

    for (dag, files) in [("nested", 3), ("nested-old", 3), ("odd", 8), ("odd-files", 9), ("edited", 1)] {
        assert_eq!(at.sums(dag, "R"), each(files), "{dag}");
    }
}
