use std::collections::BTreeMap;

use serde_json::{Value, from_value, json};
use tez_api::DagStatus;

use super::*;
use crate::pipeline::{Index, Links, StepState, Verdict};

fn imported(nodes: &str) -> Result<Vec<Value>, String> {
    whole(&format!("<workflow-app name='w' xmlns='uri:oozie:workflow:1.0'>\n{nodes}<end name='end'/></workflow-app>"))
}

fn whole(workflow: &str) -> Result<Vec<Value>, String> {
    let properties =
        read_properties(b"day=7\nout=/data/${day}\nloop=${loop}\nyes=TRUE\na.b=dotted\nuser.name=alice").unwrap();
    let sibling =
        |name: &str| Ok((name == "job.xml").then(|| settings(&[("from", "file"), ("k", "file")]).into_bytes()));
    let context = Context { properties, sibling: &sibling, folder: "file:///app".into(), session: None };
    import(workflow.as_bytes(), &context)
        .map(|it| it.objects)
        .map_err(|faults| format!("{}: {}", faults[0].line, faults[0].message))
}

fn settings(pairs: &[(&str, &str)]) -> String {
    let properties =
        pairs.iter().map(|(name, value)| format!("<property><name>{name}</name><value>{value}</value></property>"));
    format!("<configuration>{}</configuration>", String::from_iter(properties))
}

fn action(name: &str, body: &str, ok: &str, error: &str) -> String {
    format!(
        "<action name='{name}'><java><main-class>M</main-class>{body}</java><ok to='{ok}'/><error to='{error}'/></action>"
    )
}

/// Plays the steps, in which each action has the output n=12 and those named fail. Returns each that ran, with its spec.
fn play(objects: &[Value], failing: &[&str]) -> BTreeMap<String, TezDagSpec> {
    let (mut index, mut ran) = (Index::default(), BTreeMap::new());
    let dags =
        Vec::from_iter(objects.iter().filter(|it| it["kind"] == "TezDag").map(|it| {
            (it["metadata"]["name"].as_str().unwrap(), from_value::<TezDagSpec>(it["spec"].clone()).unwrap())
        }));
    let put = |index: &mut Index, name: &str, spec: &TezDagSpec, status: &DagStatus| {
        index.put(name, Some(StepState { links: Links::of(spec).into(), status, has_result: status.is_finished() }));
    };
    for (object, spec) in &dags {
        put(&mut index, object, spec, &DagStatus::default());
    }
    for (object, spec) in dags {
        let name = object[2..].to_owned();
        let phase = match pipeline::verdict(&spec, 1, &index.dependencies(object)) {
            Verdict::Skip(_) => "Skipped",
            Verdict::Go(values) => {
                ran.extend(
                    spec.pass
                        .is_none()
                        .then(|| (name.clone(), pipeline::substituted(&spec, &values).unwrap().into_owned())),
                );
                if failing.contains(&name.as_str()) { "Failed" } else { "Succeeded" }
            }
            other => panic!("{name}: {other:?}"),
        };
        let outputs = if phase == "Succeeded" { json!({"n": "12", "pad": " p "}) } else { json!({}) };
        let status = from_value(json!({"phase": phase, "revision": 1, "attempts": 1, "message": format!("{name} broke"), "outputs": outputs})).unwrap();
        put(&mut index, object, &spec, &status);
    }
    ran
}

fn value_of(text: &str) -> String {
    let second = action("b", &format!("<arg>{}</arg>", quick_xml::escape::escape(text)), "end", "end");
    match imported(&format!("<start to='a'/>{}{second}", action("a", "", "b", "b"))) {
        Ok(objects) => play(&objects, &[])["b"].driver.as_ref().unwrap().args[0].0.clone(),
        Err(fault) => fault,
    }
}

#[test]
fn expressions_mean_what_they_mean_to_oozie() {
    let cases = [
        (" a  b\n", "a  b"),
        ("$(x) $${day} ${out}/x", "$(x) $7 /data/7/x"),
        ("${wf:actionData('a')['pad']}", "p"),
        ("<${wf:actionData('a').pad}${wf:actionData('a')['none']}>", "< p >"),
        (
            "${wf:actionData('a')['n'] gt 9} ${wf:actionData('a')['n'] gt '9'} ${wf:actionData('a')['n'] ge 11.5}",
            "true false true",
        ),
        (
            "${wf:actionData('a')['none'] eq ''} ${wf:actionData('a')['none'] == null} ${wf:actionData('a')['none'] lt 1}",
            "false true false",
        ),
        ("${wf:actionData('a')['none'] ne 'x'} ${empty wf:conf('none')} ${wf:conf('a.b')}", "true true dotted"),
        ("${yes and not (day eq 8 || false)} ${day == 7 ? 'it\\'s' : \"}\"}", "true it's"),
        ("${firstNotNull(wf:conf('none'), concat(trim(' a '), day))}", "a7"),
        ("${wf:id()} ${wf:user()} ${wf:name()} [${wf:lastErrorNode()}${wf:errorMessage('a')}]", "w-1 alice w []"),
    ];
    cases.iter().for_each(|(text, value)| assert_eq!(value_of(text), *value, "{text}"));
}

#[test]
fn a_node_runs_when_any_path_to_it_is_taken_and_a_join_waits_for_all() {
    let nodes = [
        "<start to='fork'/><fork name='fork'><path start='a'/><path start='b'/></fork>".into(),
        action("a", "", "pick", "mend"),
        "<decision name='pick'><switch><case to='never'>${false}</case><case to='join'>true</case><default to='never'/></switch></decision>".into(),
        action("never", "", "join", "kill"),
        action("mend", "", "join", "kill"),
        action("b", "", "join", "kill"),
        "<join name='join' to='last'/><kill name='kill'><message>${wf:errorMessage(wf:lastErrorNode())}</message></kill>".into(),
        action("last", "", "end", "kill"),
    ];
    let objects = imported(&nodes.concat()).unwrap();
    let names = |failing: &[&str]| Vec::from_iter(play(&objects, failing).into_keys()).join(" ");
    assert_eq!(
        [names(&[]), names(&["a"]), names(&["b"]), names(&["last"])],
        ["a b last", "a b last mend", "a b kill", "a b kill last"]
    );
    let ran = play(&objects, &["a", "mend"]);
    assert_eq!(
        (&*ran["kill"].fail.as_ref().unwrap().message, &ran["b"].cancel_on[..]),
        ("mend broke", &["w-kill".to_owned()][..])
    );
}

#[test]
fn every_element_of_an_action_is_carried_over() {
    let own =
        [("k", " own "), ("mapred.job.queue.name", "root.etl"), ("oozie.launcher.mapred.child.env", "A=1,B=${day}")];
    let nodes = format!(
        "<global><name-node>hdfs://nn</name-node><launcher><memory.mb>512</memory.mb><java-opts>-Da=1</java-opts></launcher>{}</global>\
         <start to='J_1'/><action name='J_1' retry-max='2' retry-interval='3'><java><job-tracker>${{unset}}</job-tracker>\
         <prepare><delete path='${{out}}'/><mkdir path='/m'/></prepare><job-xml>job.xml</job-xml>{}<main-class> M </main-class>\
         <java-opts>-Db='x y' -Xmx1g</java-opts><file>a#b, c</file><archive>d.tgz#e</archive><capture-output/></java><ok to='p'/><error to='p'/></action>\
         <action name='p'><pig><script>s/x.pig</script><param>d=${{day}}</param><argument>-F</argument></pig><ok to='end'/><error to='end'/></action>",
        settings(&[("global", "g"), ("from", "global")]),
        settings(&own),
    );
    let objects = imported(&nodes).unwrap();
    assert_eq!(
        objects[1]["spec"],
        json!({"queue": "etl", "hadoopUser": "alice", "idleTimeout": "1s", "workingDirectory": "file:///app"})
    );
    let ran = play(&objects, &[]);
    let config = json!({
        "fs.defaultFS": "hdfs://nn", "global": "g", "from": "file", "k": "own", "mapred.job.queue.name": "root.etl",
        "oozie.job.id": "w-1", "oozie.action.id": "w-1@J_1",
    });
    let driver = json!({
        "mainClass": "M", "javaOpts": ["-Da=1", "-Db=x y", "-Xmx1g"], "env": {"A": "1", "B": "7"}, "config": config, "captureOutput": true,
        "files": ["a#b", "c", "d.tgz#e"], "lib": ["lib"], "resources": {"memory": "512Mi"},
    });
    let java = compact(&ran["j-1"]);
    assert_eq!(java["driver"], driver);
    assert_eq!(
        json!([java["prepare"], java["retries"], java["retryInterval"]]),
        json!([[{"delete": "/data/7"}, {"mkdir": "/m"}], 2, "3m"])
    );
    assert_eq!(compact(&ran["p"])["driver"]["args"], json!(["-x", "tez", "-file", "x.pig", "-param", "d=7", "-F"]));
}

#[test]
fn what_cannot_be_carried_over_is_an_error_with_its_line() {
    let in_action = |body: &str| format!("<start to='a'/>{}", action("a", &format!("\n{body}"), "end", "end"));
    let cases = [
        (in_action("<arg>${fs:exists('/x')}</arg>"), "3: fs:exists() cannot"),
        (in_action("<arg>${nothing}</arg>"), "3: there is no property `nothing`"),
        (in_action("<arg>${loop}</arg>"), "3: the property `loop` refers to itself"),
        (in_action("<arg>${day + 1}</arg>"), "arithmetic"),
        (in_action(&format!("<arg>${{{}}}</arg>", "(".repeat(5000))), "3: an expression can be nested"),
        (in_action(&format!("<arg>${{{}}}</arg>", "day||".repeat(5000))), "3: an expression can be nested"),
        (in_action("<java-opts>-Dx=$HOME</java-opts>"), "3: `-Dx=$HOME` would be expanded"),
        (in_action("<file>a.zip</file>"), "3: `a.zip`"),
        (in_action("<prepare><delete path='/a/*'/></prepare>"), "3: `delete` does not expand"),
        (in_action("<prepare><delete path='/'/></prepare>"), "2: spec.prepare[0].delete: will not delete"),
        (in_action("<launcher><view-acl>x</view-acl></launcher>"), "3: the launcher's setting `view-acl`"),
        (in_action("<job-xml>other.xml</job-xml>"), "3: `other.xml` must lie beside"),
        (in_action("<args/>"), "3: <args> in <java>"),
        (
            "<start to='a'/><action name='a'>\n<fs/><ok to='end'/><error to='end'/></action>".into(),
            "3: <fs> in <action>",
        ),
        ("<credentials/><start to='end'/>".into(), "2: <credentials>"),
        (format!("<start to='a'/>\n{}", action("a", "", "a", "end")), "3: this node leads back"),
        (format!("<start to='end'/>\n{}", action("a", "", "end", "end")), "3: no transition leads here"),
        ("\n<start to='b'/>".into(), "3: there is no node `b`"),
        ("<start to='j'/>\n<join name='j' to='end'/>".into(), "3: this join can be reached without"),
        ("<a>".repeat(100_000), "2: elements are nested"),
    ];
    for (nodes, cause) in cases {
        let fault = imported(&nodes).unwrap_err();
        assert!(fault.contains(cause), "{fault}");
    }
    assert!(whole("<!DOCTYPE a [<!ENTITY x SYSTEM 'file:///x'>]><a>&x;</a>").unwrap_err().contains("DOCTYPE"));
    assert!(whole("<workflow-app xmlns='uri:oozie:workflow:2.0'/>").unwrap_err().contains("0.1 to 1.0"));
}
