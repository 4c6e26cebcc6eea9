//! Drivers and Oozie workflows, and what they must do both locally and on the cluster.

use std::{fs, process::Command};

use serde_json::{Value, json};

use super::{Folder, assert_has, merged, object, run, write};

pub const ODD_ARGUMENTS: [&str; 6] = ["", " a  b ", "'\"$HOME `id` \\", "@file", "*", "é\n字"];

/// Runs `fixtures.Program` on the session `s`.
pub fn program(name: &str, args: Value, more: Value) -> Value {
    let driver = json!({"mainClass": "fixtures.Program", "args": args, "files": ["fixtures.jar"], "javaOpts": ["-XX:TieredStopAtLevel=1"]});
    object("TezDag", name, merged(json!({"sessionRef": {"name": "s"}, "driver": driver}), more))
}

impl Folder {
    /// The records of a step's program, oldest first.
    pub fn calls(&self, step: &str) -> Vec<Value> {
        let names = super::names_in(self.join("calls")).into_iter().filter(|name| !name.starts_with('.'));
        let records = names
            .map(|name| serde_json::from_slice::<Value>(&fs::read(self.join("calls").join(name)).unwrap()).unwrap());
        let mut records =
            Vec::from_iter(records.filter(|it| it["action"].as_str().unwrap().ends_with(&format!("@{step}"))));
        records.sort_by_key(|record| record["time"].as_u64());
        records
    }

    /// A driver that uses every part of the contract.
    pub fn full_driver(&self) -> Value {
        write(self.join("note.txt"), "noted");
        write(self.join("old/file"), "");
        run(Command::new("chmod").arg("777").arg(self.join("old")));
        write(self.join("pack.zip"), fs::read(self.join("fixtures.jar")).unwrap());
        write(self.join("jars/fixtures.jar"), fs::read(self.join("fixtures.jar")).unwrap());
        let driver = json!({
            "files": ["note.txt#linked", "pack.zip#pack"], "lib": ["jars", "missing"], "captureOutput": true,
            "javaOpts": ["-Doption=a b $$(c)"], "env": {"VARIABLE": "$HOME x"}, "config": {"setting": "<&>${other}"},
        });
        let more = json!({"driver": driver, "config": {"other": 7}, "prepare": [{"delete": "old"}, {"mkdir": "new"}]});
        program("full", json!(([&["output"][..], &ODD_ARGUMENTS].concat())), more)
    }

    pub fn check_full_driver(&self) {
        let [call] = &self.calls("full")[..] else { panic!("it did not run exactly once") };
        let expected = json!({
            "args": ([&["output"][..], &ODD_ARGUMENTS].concat()), "job": "full-1", "option": "a b $(c)", "variable": "$HOME x",
            "setting": "<&>7", "user": "tez", "linked": "noted", "unpacked": true, "apiToken": false,
        });
        assert_eq!(merged(call.clone(), expected), *call);
        assert!(!self.join("old").exists() && self.join("new").is_dir());
    }

    /// Writes a workflow beside a `lib/`, and returns the file of its manifests.
    pub fn import(&self, name: &str, nodes: &str, flags: &[&str]) -> String {
        write(self.join("lib/fixtures.jar"), fs::read(self.join("fixtures.jar")).unwrap());
        let kill =
            "<kill name='fail'><message>${wf:lastErrorNode()}: ${wf:errorMessage(wf:lastErrorNode())}</message></kill>";
        let global = "<global><configuration><property><name>oozie.launcher.mapred.child.java.opts</name>\
                      <value>-XX:TieredStopAtLevel=1</value></property></configuration></global>";
        let start = "<start to='first'/>";
        write(
            self.join("workflow.xml"),
            format!(
                "<workflow-app name='{name}' xmlns='uri:oozie:workflow:0.5'>{global}{start}{nodes}{kill}<end name='end'/></workflow-app>"
            ),
        );
        write(
            self.join("job.properties"),
            format!("nameNode=file://\nhome=${{nameNode}}{}\nverb=output\nrows=5\nuser.name=alice\n", self.inside),
        );
        let mut import = Command::new(env!("CARGO_BIN_EXE_kubectl-tez"));
        import
            .current_dir(&self.path)
            .args(["import", "oozie", "workflow.xml", "--properties", "job.properties"])
            .args(flags);
        write(self.join(&format!("{name}.yaml")), run(&mut import));
        self.join(&format!("{name}.yaml")).to_str().unwrap().to_owned()
    }

    /// `start` is `kubectl tez run` with these arguments.
    pub fn check_workflows(&self, flags: &[&str], start: impl Fn(&[&str]) -> Result<String, String>) {
        let action = |name: &str, body: &str, next: &str| {
            let (before, after) = body.split_once('|').unwrap();
            format!(
                "<action name='{name}'><java>{before}<main-class>fixtures.Program</main-class>{after}</java><ok to='{next}'/><error to='fail'/></action>"
            )
        };
        write(self.join("note.txt"), "noted");
        let copy = "<prepare><delete path='${home}/copied'/></prepare>|<arg> copy </arg><arg>linked</arg><arg>${home}/copied/note</arg><file>note.txt#linked</file>";
        start(&[&self.import("copy", &action("first", copy, "end"), flags)]).unwrap();
        assert_eq!(fs::read_to_string(self.join("copied/note")).unwrap(), "noted");

        let feed = action("first", "|<arg>output</arg><arg>day</arg><arg>a $(b) c</arg><capture-output/>", "fed")
            + &action(
                "fed",
                "|<arg>return</arg><arg>${wf:actionData('first')['day']}</arg><arg>${wf:user()}</arg>",
                "end",
            );
        start(&[&self.import("feed", &feed, flags)]).unwrap();
        assert_eq!(self.calls("fed")[0]["args"], json!(["return", "a $(b) c", "alice"]));

        let decide = action("first", "|<arg>${verb}</arg><arg>rows</arg><arg>${rows}</arg><capture-output/>", "size")
            + "<decision name='size'><switch><case to='big'>${wf:actionData('first')['rows'] gt 9}</case><default to='small'/></switch></decision>"
            + &action("big", "|<arg>return</arg>", "end")
            + &action("small", "|<arg>return</arg>", "end");
        let file = self.import("decide", &decide, flags);
        let taken = || {
            ["small", "big"].map(|step| {
                Vec::from_iter(self.calls(step).iter().map(|call| call["job"].as_str().unwrap().to_owned()))
            })
        };
        start(&[&file]).unwrap();
        start(&[&file, "--run-id", "ten", "--param", "rows=10"]).unwrap();
        let output = start(&[&file, "--run-id", "bad", "--param", "verb=throw"]).unwrap_err();
        assert_has(output, &["decide-fail-bad: Failed (FailStep): first: java.lang.IllegalStateException: rows"]);
        assert_eq!(taken(), [["decide-1"], ["decide-ten-1"]]);
    }
}
