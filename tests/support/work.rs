//! `script`, `fs`, `notify` and tests of paths, and what they must do both locally and on the cluster.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::{Value, json};

use super::{Folder, assert_has, inbox::Inbox, merged, names_in, object, write};

/// A shell would run this, and a mail server would read its second line as a header.
const HOSTILE: &str = "'; touch \"$HOME/x\"; `id` $(id) *\nBcc: third@example.com";

pub fn step(name: &str, spec: Value) -> Value {
    object("TezDag", name, merged(json!({"sessionRef": {"name": "s"}}), spec))
}

pub fn secret(inbox: &Inbox) -> Value {
    let url = format!("{}204\n", inbox.url);
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "chat"}, "stringData": {"url": url}})
}

/// Each step with the reason for which it fails, if it does, and words of its message.
pub fn cases(at: &Folder, inbox: &Inbox) -> Vec<(Value, &'static str, Vec<&'static str>)> {
    for file in ["old/a.tmp", "old/b.tmp", "old/keep", "data/rows"] {
        write(at.join(file), "12345");
    }
    let text = json!({"text": {"value": HOSTILE}});
    let source = format!(
        "printf %s \"$1\" >{0}/argument\nprintf %s \"$TEXT\" >{0}/variable\necho \"size=$(hadoop fs -cat {0}/data/rows | wc -c)\"",
        at.inside
    );
    let script = json!({"source": source, "args": ["$(text)"], "env": {"TEXT": "$(text)"}, "captureOutput": true});
    write(at.join("pick.sh"), "#!/bin/sh\r\necho picked\r\n");
    // The script has a folder `data` of its own too, and uploads a file under its own name.
    let copies = "mkdir data\nhadoop fs -get data/rows\nhdfs dfs -getmerge data data/merged\n\
        cat rows data/merged >both\nhadoop fs -put -f both both";
    let operations = json!([
        {"mkdir": "done/$(size)"}, {"touch": "done/_READY"}, {"move": {"from": "done/_READY", "to": "done/_SUCCESS"}},
        {"delete": "old/*.tmp"}, {"chmod": {"path": "done/_SUCCESS", "mode": "rw-r-----"}},
    ]);
    let email = json!({"to": ["first@example.com"], "bcc": ["second@example.com"], "subject": "$(text)", "attachments": ["data/rows"]});
    let size = json!({"size": {"fromOutput": {"dag": "script", "key": "size"}}});
    let tests = "pathExists('data/r*') && isDir('data') && dirSize('data') == 5 && fileSize('none') == -1";
    let hook = |webhook: Value| json!({"parameters": text, "notify": {"text": "$(text)", "webhook": webhook}});
    let cases = [
        ("script", json!({"parameters": text, "script": script}), "", vec![]),
        ("stops", json!({"script": {"source": "(exit 3)\necho reached"}}), "DriverFailed", vec!["exit code 3"]),
        ("copies", json!({"script": {"source": copies}}), "", vec![]),
        ("missing", json!({"script": {"source": "no-such-tool"}}), "DriverFailed", vec!["code 127", "no-such-tool"]),
        (
            "windows",
            json!({"script": {"command": "pick.sh", "files": ["pick.sh"]}}),
            "InvalidScript",
            vec!["pick.sh, line 1", "CR"],
        ),
        (
            "beeline",
            json!({"sql": {"url": "jdbc:hive2://127.0.0.1:1/", "source": "drop table t;\n!sh ls"}}),
            "InvalidScript",
            vec!["line 2: `!sh`"],
        ),
        (
            "no-folder",
            json!({"fs": [{"move": {"from": "old/keep", "to": "absent/"}}]}),
            "StepFailed",
            vec!["absent does not exist"],
        ),
        ("fs", json!({"parameters": size, "fs": operations}), "", vec![]),
        (
            "guarded",
            json!({"fs": [{"mkdir": "never"}, {"delete": format!("{}*", at.inside)}]}),
            "Unsafe",
            vec!["fs[1].delete"],
        ),
        (
            "clash",
            json!({"fs": [{"move": {"from": "old/keep", "to": "data/rows"}}]}),
            "StepFailed",
            vec!["rows exists"],
        ),
        ("hook", hook(json!({"urlFrom": {"name": "chat", "key": "url"}})), "", vec![]),
        ("refused", hook(json!({"url": format!("{}503", inbox.url)})), "StepFailed", vec!["status 503"]),
        (
            "mail",
            json!({"parameters": text, "config": inbox.config, "notify": {"text": "All is well.", "email": email}}),
            "",
            vec![],
        ),
        ("tests", json!({"when": tests, "fail": {"message": "all four hold"}}), "FailStep", vec!["all four hold"]),
        ("there", json!({"waitFor": {"paths": ["data/ro?s"]}, "pass": {}}), "", vec![]),
        (
            "never",
            json!({"waitFor": {"paths": ["data", "nowhere"], "timeout": "1s"}, "pass": {}}),
            "WaitTimeout",
            vec!["nowhere"],
        ),
    ];
    at.open_to_all();
    cases.into_iter().map(|(name, spec, reason, words)| (step(name, spec), reason, words)).collect()
}

pub fn check(at: &Folder, inbox: &Inbox) {
    assert_eq!(["argument", "variable"].map(|file| fs::read_to_string(at.join(file)).unwrap()), [HOSTILE; 2]);
    let names = ["done", "old"].into_iter().flat_map(|folder| names_in(at.join(folder)));
    assert_eq!(Vec::from_iter(names.filter(|name| !name.ends_with(".crc"))), ["5", "_SUCCESS", "keep"]);
    assert_eq!(fs::metadata(at.join("done/_SUCCESS")).unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(fs::read_to_string(at.join("both")).unwrap(), "1234512345");
    assert!(["never", "rows", "data/merged", "absent"].iter().all(|name| !at.join(name).exists()));
    assert_eq!(inbox.posts(), [HOSTILE; 2]);
    let [mail] = &inbox.mails()[..] else { panic!("{:?}", inbox.mails()) };
    assert_has(mail, &["envelope: first@example.com\nenvelope: second@example.com\nDate", "All is well.", "12345"]);
    assert!(!mail.contains("\nBcc"), "{mail}");
}
