//! A sink is whole or absent.

use std::process::Command;

use serde_json::{Value, json};

use crate::{
    client::{Client, session_of},
    machine,
    space::Space,
    support::{assert_has, data, lines_in, merged, names_in, run, wait, write},
};

#[test]
fn sinks_are_whole_or_absent_and_inputs_are_read_as_they_are() {
    let space = Space::new();
    let cases = data::cases(&space);
    space.apply(&[space.session(json!({"workers": {"max": 1}}))]);
    space.apply(&Vec::from_iter(cases.iter().map(|(dag, ..)| dag.clone())));
    for (dag, reason, words) in cases {
        let phase = if reason.is_empty() { "Succeeded" } else { "Failed" };
        assert_has(&space.ends(dag["metadata"]["name"].as_str().unwrap(), phase, reason)["message"], &words);
    }
    data::check(&space);
}

impl Space {
    /// Has DAGs on the sessions `s` and `t` write 200 and 100 rows to these sinks at the same time.
    /// Returns the number of rows of the one that won.
    pub fn race(&self, name: &str, sinks: &[&str], more: Value) -> usize {
        let gate = format!("{name}-open");
        let names = ["s", "t"].map(|session| format!("{name}-{session}"));
        for ((dag, session), rows) in names.iter().zip(["s", "t"]).zip([100, 50]) {
            let writer = data::writer(self, sinks, json!({"gate": gate, "emit": rows}));
            let more = merged(more.clone(), json!({"sessionRef": {"name": session}}));
            self.apply(&[self.dag(dag, json!([writer]), json!([]), more)]);
        }
        for dag in &names {
            self.await_start(dag, 2);
        }
        self.touch(&gate);
        wait("both have finished", || names.iter().all(|dag| self.status(dag)["finishTime"].is_string()));
        let winner = usize::from(self.status(&names[0])["phase"] != "Succeeded");
        self.succeeds(&names[winner]);
        self.ends(&names[1 - winner], "Failed", "SinkChanged");
        [200, 100][winner]
    }

    pub fn two_sessions(&self, more: Value) {
        let session = self.session(merged(more, json!({"workers": {"max": 1}})));
        self.apply(&[session.clone(), merged(session, json!({"metadata": {"name": "t"}}))]);
    }
}

#[test]
fn of_two_writers_one_wins_and_a_dag_that_is_stopped_leaves_the_old_rows() {
    let space = Space::new();
    // The same claim once more, so that a sink can be the root of a volume.
    let volume = |name: &str, more| {
        merged(
            json!({"name": name, "mountPath": format!("/{name}"), "persistentVolumeClaim": {"claimName": "data"}}),
            more,
        )
    };
    run(Command::new("mkdir").args(["-p", "-m", "700"]).arg(space.join("root/lost+found")));
    run(Command::new("chmod").arg("777").arg(space.join("root")));
    space.two_sessions(json!({"volumes": [volume("data", json!({})), volume("root", json!({"subPath": "root"}))]}));
    let rows = space.race("new", &["out", "/root"], json!({}));
    assert_eq!(["out", "root"].map(|sink| lines_in(&space.join(sink)).len()), [rows; 2]);
    let version_1 = json!({"config": {"mapreduce.fileoutputcommitter.algorithm.version": 1}});
    let rows = space.race("again", &["out"], merged(version_1, data::deletes("out")));
    assert_eq!(lines_in(&space.join("out")).len(), rows);

    let stuck = |name, more| {
        data::writes_then(&space, name, &["out"], json!({"gate": "never"}), merged(more, data::deletes("out")))
    };
    space.apply(&[stuck("cancelled", json!({})), stuck("orphaned", json!({"sessionRef": {"name": "t"}}))]);
    for dag in ["cancelled", "orphaned"] {
        space.await_start(dag, 3);
    }
    space.plugin(&["cancel", "cancelled"]).unwrap();
    space.kubectl(&["delete", "tezsession", "t"]);
    space.ends("cancelled", "Killed", "Cancelled");
    space.ends("orphaned", "Killed", "SessionDeleted");
    assert_eq!((lines_in(&space.join("out")).len(), data::leftovers(&space)), (rows, String::new()));
}

#[test]
fn a_lost_master_leaves_the_old_rows_until_its_successor_has_published() {
    let space = Space::new();
    write(space.join("out/part-old"), "yesterday");
    space.open_to_all();
    let dag = data::writes_then(&space, "d", &["out"], json!({"gate": "open"}), data::deletes("out"));
    space.apply(&[space.session(json!({"recovery": {"directory": "logs"}})), dag]);
    space.await_start("d", 3);
    machine::signal(&space.pod("s-master"), "KILL");
    space.reaches("tezdags", "d", json!({"reason": "Recovering"}));
    assert_eq!(names_in(space.join("out")), ["part-old"]);
    space.touch("open");
    assert_eq!(space.succeeds("d")["attempts"], 1);
    assert_eq!((lines_in(&space.join("out")).len(), data::leftovers(&space)), (200, String::new()));
}

/// Kills the master when it is about to rename or delete a path with this end.
fn kill_master_at(space: &Space, dag: &str, sinks: [&str; 2], place: &str) {
    let uris = sinks.map(|sink| format!("viewfs://bucket/data/{sink}"));
    sinks.iter().for_each(|sink| write(space.join(sink).join("part-old"), "yesterday"));
    space.open_to_all();
    write(space.join("stall"), place);
    let more = json!({"prepare": uris.each_ref().map(|uri| json!({"delete": uri})), "config": {"fs.viewfs.impl": "fixtures.StallingStore"}});
    let writer = data::writer(space, &uris.each_ref().map(String::as_str), json!({}));
    space.apply(&[space.dag(dag, json!([writer]), json!([]), more)]);
    wait("the master has come to that place", || space.join("stalled").exists());
    machine::signal(&space.pod("s-master"), "KILL");
    space.reaches("tezdags", dag, json!({"reason": "Recovering"}));
    ["stall", "stalled"].iter().for_each(|name| std::fs::remove_file(space.join(name)).unwrap());
}

#[test]
fn a_master_that_is_killed_as_it_publishes_leaves_all_sinks_old_or_all_new() {
    let space = Space::new();
    write(space.join("extra/fixtures.jar"), std::fs::read(space.join("fixtures.jar")).unwrap());
    let data = space.session(json!({}))["spec"]["volumes"][0].take();
    let extra =
        merged(data.clone(), json!({"name": "extra", "mountPath": "/opt/tez-operator/extra", "subPath": "extra"}));
    space.apply(&[space.session(json!({"workers": {"max": 1}, "volumes": [data, extra]}))]);
    // The first sink is new by then, and the second is absent.
    kill_master_at(&space, "between", ["a", "z"], "/_new/z");
    assert_has(&space.ends("between", "Failed", "MasterLost")["message"], &["every sink has its old rows"]);
    assert_eq!(["a", "z"].map(|sink| names_in(space.join(sink))), [["part-old"]; 2]);

    kill_master_at(&space, "after", ["b", "y"], "/_ours");
    assert_has(&space.succeeds("after")["message"], &["a new one completed that"]);
    assert_eq!(["b", "y"].map(|sink| lines_in(&space.join(sink)).len()), [200; 2]);

    space.edit("tezsession", "s", json!({"recovery": {"directory": "logs"}}));
    kill_master_at(&space, "in-commit", ["c", "x"], "/_new/x/_temporary");
    let message = space.ends("in-commit", "Failed", "MasterLost")["message"].take();
    assert_has(message, &["Tez was committing", "every sink has its old rows"]);
    assert_eq!(["c", "x"].map(|sink| names_in(space.join(sink))), [["part-old"]; 2]);
    assert_eq!(data::leftovers(&space), "");
}

#[test]
fn a_stock_clients_dag_fails_if_it_published_nothing_and_its_staging_goes_with_its_session() {
    let space = Space::new();
    space.template(json!({}));
    let mut client = Client::new(&space);
    let id = client.start("c", json!({}));
    for (name, commit) in [("good", true), ("forgets", false)] {
        let writer = data::writer(&space, &[name], json!({"commit": commit}));
        let writer = merged(writer, json!({"resources": {"memory": "320Mi"}}));
        client.submit("c", space.dag(name, json!([writer]), json!([]), json!({}))).unwrap();
        let diagnostics = client.ends(name, if commit { "SUCCEEDED" } else { "FAILED" });
        assert_eq!(diagnostics.contains("200 records, but no file was committed"), !commit);
    }
    assert_eq!(lines_in(&space.join("good")).len(), 200);

    let staging = || run(Command::new("find").arg(&space.path).args(["-name", &id]));
    assert_ne!(staging(), "");
    space.kubectl(&["delete", "tezsession", &session_of(&id)]);
    space.empties(&["pods"]);
    assert_eq!(staging(), "");
}
