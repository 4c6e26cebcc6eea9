use std::collections::BTreeMap;

use serde_json::{Value, from_value, json};
use tez_api::{DagStatus, PathFacts, TezDagSpec, TezScheduleSpec};

use super::*;
use crate::{
    pipeline::{self, Index, KnownPaths, Links, StepState, Verdict},
    schedule,
};

fn imported(nodes: &str) -> Result<Vec<Value>, String> {
    whole(&format!("<workflow-app name='w' xmlns='uri:oozie:workflow:1.0'>\n{nodes}<end name='end'/></workflow-app>"))
}

fn whole(workflow: &str) -> Result<Vec<Value>, String> {
    with_files(workflow, &[("job.xml", &settings(&[("from", "file"), ("k", "file"), ("only", "${day} ${system:x}")]))])
        .map(|it| it.objects)
}

/// All faults come as lines of one text.
fn with_files(application: &str, files: &[(&str, &str)]) -> Result<Import, String> {
    let text = b"day=7\nout=/data/${day}\nloop=${loop}\nyes=TRUE\na.b=dotted\nuser.name=alice";
    let read = |name: &str| Ok(files.iter().find(|file| file.0 == name).map(|file| file.1.as_bytes().to_vec()));
    let context = Context {
        properties: read_properties("", text).unwrap(),
        read: &read,
        root: String::new(),
        file: "main.xml".into(),
        folder: "file:///app".into(),
        options: Options::default(),
        now: Time::default(),
    };
    let line = |fault: &Fault| format!("{}: {}\n", fault.line, fault.message);
    import(application.as_bytes(), &context).map_err(|faults| faults.iter().map(line).collect())
}

fn app(nodes: &str) -> String {
    format!("<workflow-app name='w' xmlns='uri:oozie:workflow:1.0'>{nodes}<end name='end'/></workflow-app>")
}

/// The only action's spec, with its parameters' values.
fn only(body: &str) -> Value {
    let nodes = format!(
        "<global><name-node>hdfs://nn</name-node></global><start to='a'/><action name='a'>{body}<ok to='end'/><error to='end'/></action>"
    );
    compact(&play(&imported(&nodes).unwrap(), &[])["a"])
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
    let dags = objects.iter().filter(|it| it["kind"] == "TezDag");
    let dags =
        dags.map(|it| (it["metadata"]["name"].as_str().unwrap().to_owned(), from_value(it["spec"].clone()).unwrap()));
    play_dags(dags.collect(), failing)
}

/// Only the path /there exists.
fn play_dags(dags: Vec<(String, TezDagSpec)>, failing: &[&str]) -> BTreeMap<String, TezDagSpec> {
    let (mut index, mut ran) = (Index::default(), BTreeMap::new());
    let put = |index: &mut Index, name: &str, spec: &TezDagSpec, status: &DagStatus| {
        index.put(name, Some(StepState { links: Links::of(spec).into(), status, has_result: status.is_finished() }));
    };
    for (object, spec) in &dags {
        put(&mut index, object, spec, &DagStatus::default());
    }
    for (second, (object, spec)) in (0..).zip(dags) {
        let (name, mut paths) = (object[2..].to_owned(), KnownPaths::new());
        let verdict = loop {
            match pipeline::verdict(&spec, 1, &index.dependencies(&object), &paths, Time::default()) {
                Verdict::Look(more) => paths.extend(
                    more.into_iter().map(|it| (it.clone(), PathFacts { exists: it == "/there", ..Default::default() })),
                ),
                other => break other,
            }
        };
        let mut status = match verdict {
            Verdict::Skip(_) => json!({"phase": "Skipped"}),
            Verdict::Go(values) => {
                let work = pipeline::substituted(&spec, &values).unwrap().into_owned();
                ran.extend((spec.pass.is_none() || spec.wait_for.is_some()).then(|| (name.clone(), work.clone())));
                match (work.fail, work.pass) {
                    (Some(fail), _) => json!({"phase": "Failed", "message": fail.message}),
                    (_, Some(_)) => json!({"phase": "Succeeded", "outputs": values}),
                    _ if failing.contains(&name.as_str()) => {
                        json!({"phase": "Failed", "message": format!("{name} broke")})
                    }
                    _ => json!({"phase": "Succeeded", "outputs": {"n": "12", "pad": " p ", "g::c": "3"}}),
                }
            }
            other => panic!("{name}: {other:?}"),
        };
        (status["revision"], status["finishTime"]) = (1.into(), json!(Time::from_millis(second * 1000)));
        put(&mut index, &object, &spec, &from_value(status).unwrap());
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
        ("${day + 1} ${-day * 2 mod 5} ${day / 2} ${14 div day} ${2 * KB - '0.5'}", "8 -4 3.5 2.0 2047.5"),
        ("${replaceAll('a-b_c', '([a-z])[-_]', '$1_\\\\$')} ${appendAll('/a,/b,', '/$x', ',')}", "a_$b_$c /a/$x,/b/$x"),
        (
            "${urlEncode('a b/é')} ${timestamp()} ${fs:exists('/there')} ${fs:exists(out)}",
            "a+b%2F%C3%A9 1970-01-01T00:00Z true false",
        ),
        ("${toJsonStr(wf:actionData('a'))}", r#"{"g::c":"3","n":"12","pad":" p "}"#),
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
        "fs.defaultFS": "hdfs://nn", "global": "g", "from": "global", "k": "own", "only": "7 ${system:x}",
        "mapreduce.framework.name": "yarn", "mapred.job.queue.name": "root.etl",
        "oozie.job.id": "w-1", "oozie.action.id": "w-1@J_1",
    });
    let driver = json!({
        "mainClass": "M", "javaOpts": ["-Da=1", "-Db=x y", "-Xmx1g"], "env": {"A": "1", "B": "7"}, "config": config, "captureOutput": true,
        "files": ["a#b", "c", "d.tgz#e"], "lib": ["lib"], "resources": {"memory": "1365Mi"},
    });
    let java = compact(&ran["j-1"]);
    assert_eq!(java["driver"], driver);
    assert_eq!(
        json!([java["prepare"], java["retries"], java["retryInterval"]]),
        json!([[{"delete": "hdfs://nn/data/7"}, {"mkdir": "hdfs://nn/m"}], 2, "3m"])
    );
    assert_eq!(compact(&ran["p"])["driver"]["args"], json!(["-x", "tez", "-file", "x.pig", "-param", "d=7", "-F"]));
}

#[test]
fn what_cannot_be_carried_over_is_an_error_with_its_line() {
    let in_action = |body: &str| format!("<start to='a'/>{}", action("a", &format!("\n{body}"), "end", "end"));
    let cases = [
        (in_action("<arg>${wf:callback('x')}</arg>"), "3: wf:callback() cannot"),
        (in_action("<arg>${x}${y}</arg>\n<arg>${z}</arg>"), "`x`; give it in --properties\n3: there is no property `y`; give it in --properties\n4:"),
        (in_action("<arg>${nothing}</arg>"), "3: there is no property `nothing`"),
        (in_action("<arg>${loop}</arg>"), "3: the property `loop` refers to itself"),
        (in_action(&format!("<arg>${{{}}}</arg>", "(".repeat(5000))), "3: an expression can be nested"),
        (in_action(&format!("<arg>${{{}}}</arg>", "day||".repeat(5000))), "3: an expression can be nested"),
        (in_action("<java-opts>-Dx=$HOME</java-opts>"), "3: `-Dx=$HOME` would be expanded"),
        (in_action("<file>a.zip</file>"), "3: `a.zip`"),
        (in_action("<prepare><delete path='/a/*'/></prepare>"), "3: `delete` does not expand"),
        (in_action("<prepare><delete path='/'/></prepare>"), "2: spec.prepare[0].delete: will not delete"),
        (in_action("<job-xml>../other.xml</job-xml>"), "3: there is no copy of `../other.xml`"),
        (in_action("<args/>"), "3: <args> in <java>"),
        ("<start to='a'/><action name='a'>\n<git/><ok to='end'/><error to='end'/></action>".into(), "3: the action <git>"),
        ("<parameters><property><name>p</name></property><property><name>q</name></property></parameters><start to='end'/>".into(), "--properties: p, q"),
        (format!("<start to='a'/>\n{}", action("a", "", "a", "end")), "3: this node leads back"),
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

#[test]
fn each_kind_of_action_becomes_its_step() {
    let fs = only(
        "<fs><delete path='${out}/*.tmp'/><move source='s3a://b/x' target='/y'/><touchz path='hdfs://other/z'/>\
         <chmod path='/c' permissions='-rwxr-----'/></fs>",
    );
    let moved = json!({"from": "s3a://b/x", "to": "s3a://b/y"});
    let mode = json!({"path": "hdfs://nn/c", "mode": "-rwxr-----", "entries": true});
    assert_eq!(
        fs["fs"],
        json!([{"delete": "hdfs://nn/data/7/*.tmp"}, {"move": moved}, {"touch": "hdfs://other/z"}, {"chmod": mode}])
    );

    let shell = only(
        "<shell><exec>run.sh</exec><argument>a ${day}</argument><env-var>A=b=${day}</env-var><file>/apps/run.sh</file></shell>",
    );
    let script = json!({"command": "run.sh", "args": ["a 7"], "env": {"A": "b=7"}, "files": ["hdfs://nn/apps/run.sh"], "lib": ["lib"]});
    assert_eq!(shell["script"], script);

    let hive = only(&format!(
        "<hive>{}<query>select '${{day}}', '${{wf:id()}}'</query></hive>",
        settings(&[("hive.x", "1"), ("hive.metastore.uris", "u")])
    ));
    assert_eq!(hive["sql"]["source"], "select '7', '${hivevar:wf_value_1}'");
    assert_eq!(
        [&hive["sql"]["variables"], &hive["sql"]["settings"]],
        [&json!({"wf_value_1": "w-1"}), &json!({"hive.x": "1"})]
    );
    let hive2 = only(
        "<hive2><jdbc-url>jdbc:hive2://h</jdbc-url><password>hidden</password><script>q.sql</script><param>d=${day}</param></hive2>",
    );
    assert_eq!([&hive2["sql"]["file"], &hive2["sql"]["variables"]["d"]], ["q.sql", "7"]);
    assert!(!hive2.to_string().contains("hidden"));

    let spark = only(
        r#"<spark><master>yarn</master><mode>cluster</mode><name>n</name><jar>/j/a.jar</jar>
           <spark-opts>--driver-memory=3g --conf a.b="c d"</spark-opts><arg>x</arg></spark>"#,
    );
    assert_eq!(
        spark["driver"]["args"],
        json!(["--master", "local[*]", "--name", "n", "--driver-memory", "3g", "--conf", "a.b=c d", "a.jar", "x"])
    );
    assert_eq!(
        [&spark["driver"]["resources"]["memory"], &spark["driver"]["files"][0]],
        ["4096Mi", "hdfs://nn/j/a.jar"]
    );
    assert_eq!(
        only("<sqoop><command>sqoop import  --table t</command></sqoop>")["driver"]["args"],
        json!(["import", "--table", "t"])
    );
}

#[test]
fn a_decision_on_files_is_made_once_and_counters_can_decide() {
    let nodes = [
        "<start to='m'/><action name='m'><map-reduce/><ok to='d'/><error to='end'/></action><decision name='d'><switch>".into(),
        "<case to='a'>${fs:exists('/not')}</case><case to='b'>${fs:exists('/there') and hadoop:counters('m')['g']['c'] gt 2}</case>".into(),
        "<default to='a'/></switch></decision>".to_owned(),
        action("a", "", "end", "end"),
        action("b", "<arg>[${hadoop:counters('m')[RECORDS][MAP_IN]}]</arg>", "end", "end"),
    ];
    let objects = imported(&nodes.concat()).unwrap();
    assert_eq!(objects.iter().filter(|it| it.to_string().contains("pathExists")).count(), 1);
    let ran = play(&objects, &[]);
    assert_eq!(
        (Vec::from_iter(ran.keys()), &compact(&ran["b"])["driver"]["args"]),
        (vec![&"b".into(), &"m".into()], &json!(["[]"]))
    );
}

#[test]
fn a_sub_workflow_gets_its_configuration_and_ends_either_way() {
    let call = |name: &str, path: &str, more: &str, ok: &str| {
        format!(
            "<action name='{name}'><sub-workflow><app-path>{path}</app-path>{more}</sub-workflow><ok to='{ok}'/><error to='mend'/></action>"
        )
    };
    let given = format!("<propagate-configuration/>{}", settings(&[("day", "${day}+${wf:actionData('a')['n']}")]));
    let parent = app(&[
        format!("<global>{}</global><start to='a'/>", settings(&[("g", "${day}")])),
        action("a", "", "s", "end"),
        call("s", "hdfs://nn/apps/inner", &given, "lost"),
        call("lost", "/nowhere", "", "end"),
        action("mend", "<arg>${wf:lastErrorNode()}: ${wf:errorMessage(wf:lastErrorNode())}</arg>", "end", "end"),
    ]
    .concat());
    let inner = app(&format!(
        "<start to='x'/>{}<kill name='k'><message>inner failed</message></kill>",
        action("x", "<arg>${day} ${out}</arg>", "end", "k")
    ));
    let import = with_files(&parent, &[("apps/inner/workflow.xml", &inner)]).unwrap();
    assert!(import.warnings[0].contains("no copy of the sub-workflow /nowhere"));
    let ran = play(&import.objects, &[]);
    let x = compact(&ran["s--x"])["driver"].take();
    assert_eq!([&x["args"][0], &x["config"]["g"], &x["lib"][0]], ["7+12 /data/7", "7+12", "hdfs://nn/apps/inner/lib"]);
    assert_eq!(compact(&ran["mend"])["driver"]["args"][0], "lost: the sub-workflow /nowhere was not imported");
    assert_eq!(ran["lost--not-imported"].allow_failure, None);
    let ran = play(&import.objects, &["s--x"]);
    assert_eq!(compact(&ran["mend"])["driver"]["args"][0], "s: inner failed");
    assert!(!ran.contains_key("lost--not-imported") && ran["s--k"].allow_failure == Some(true));

    let endless = app(&format!(
        "<start to='s'/>{}<kill name='mend'><message/></kill>",
        call("s", "${wf:appPath()}/main.xml", "", "end")
    ));
    assert!(with_files(&endless, &[("main.xml", &endless)]).err().unwrap().contains("calls itself"));
}

/// A coordinator whose workflow gets `value`, and whose input is these instances of a dataset.
fn coordinator(calendar: &str, dataset: &str, instances: &str, value: &str) -> TezScheduleSpec {
    let datasets = format!(
        "<datasets><dataset name='d' {dataset}><uri-template>/d/${{YEAR}}${{MONTH}}${{DAY}}-${{'$'}}{{HOUR + 0}}</uri-template></dataset></datasets>"
    );
    let application = format!(
        "<coordinator-app name='c' end='2030-01-01T00:00Z' {calendar} xmlns='uri:oozie:coordinator:0.4'><datasets><include>/apps/sets.xml</include></datasets>\
         <input-events><data-in name='in' dataset='d'>{instances}</data-in></input-events>\
         <action><workflow><app-path>/apps/w</app-path>{}</workflow></action></coordinator-app>",
        settings(&[("value", value)])
    );
    let workflow = app(&format!("<start to='a'/>{}", action("a", "<arg>${value}</arg>", "end", "end")));
    let import = with_files(&application, &[("sets.xml", &datasets), ("w/workflow.xml", &workflow)]).unwrap();
    from_value(import.objects.last().unwrap()["spec"].clone()).unwrap()
}

/// The first nominal times, and for the first of them the workflow's value and the paths that it waits for.
fn first_runs(spec: &TezScheduleSpec) -> (String, String, Vec<String>) {
    let calendar = schedule::Calendar::of(spec, Time::default()).unwrap();
    let times = Vec::from_iter(
        std::iter::successors(calendar.at_or_after(calendar.start), |time| calendar.after(*time)).take(3),
    );
    let ran = Vec::from_iter(
        play_dags(schedule::dags(spec, &schedule::run_of("c", times[0], times[0])).unwrap(), &[]).into_values(),
    );
    let waits = ran[1].wait_for.as_ref().unwrap().paths[0].lines().map(str::to_owned).collect();
    let times = Vec::from_iter(times.iter().map(|time| time.0.strftime("%m-%dT%H").to_string())).join(" ");
    (times, ran[0].driver.as_ref().unwrap().args[0].0.clone(), waits)
}

/// The expected values follow the examples in Oozie's Coordinator Functional Specification.
#[test]
fn nominal_times_are_oozies() {
    let daily = "frequency='1440' initial-instance='2009-01-01T00:00Z' timezone='UTC'";
    let cases = [
        ("${coord:days(1)}", "2009-03-07T08:00Z", "America/Los_Angeles", "03-07T08 03-08T08 03-09T07"),
        ("${24 * 60}", "2009-03-07T08:00Z", "America/Los_Angeles", "03-07T08 03-08T08 03-09T08"),
        ("${coord:endOfDays(1)}", "2009-01-01T18:00Z", "America/Los_Angeles", "01-02T08 01-03T08 01-04T08"),
        ("${coord:months(1)}", "2009-02-01T08:00Z", "America/Los_Angeles", "02-01T08 03-01T08 04-01T07"),
        ("${coord:endOfMonths(1)}", "2009-01-31T08:00Z", "UTC", "02-01T00 03-01T00 04-01T00"),
        ("${coord:days(day)}", "2009-01-01T24:00Z", "GMT+09:00", "01-02T00 01-09T00 01-16T00"),
        ("0 10 * * 2-3", "2009-01-01T00:00Z", "Europe/Paris", "01-05T10 01-06T10 01-12T10"),
        ("0 10 ? * 6L", "2009-01-01T00:00Z", "Universal", "01-30T10 02-27T10 03-27T10"),
    ];
    for (frequency, start, zone, times) in cases {
        let spec = coordinator(
            &format!("frequency='{frequency}' start='{start}' timezone='{zone}'"),
            daily,
            "<instance>${coord:current(0)}</instance>",
            "",
        );
        assert_eq!(first_runs(&spec).0, times, "{frequency}");
    }
}

#[test]
fn instances_and_times_are_oozies() {
    let of = |start: &str, dataset: &str, instances: &str, value: &str| {
        first_runs(&coordinator(&format!("frequency='60' start='{start}' timezone='UTC'"), dataset, instances, value))
    };
    let one = |instance: &str| format!("<instance>${{coord:{instance}}}</instance>");
    let range = |first: &str, last: &str| {
        format!("<start-instance>${{coord:{first}}}</start-instance><end-instance>${{coord:{last}}}</end-instance>")
    };
    let every = |frequency: &str, first: &str, zone: &str| {
        format!("frequency='${{coord:{frequency}}}' initial-instance='{first}' timezone='{zone}'")
    };
    let weekly = every("days(7)", "2009-01-07T24:00Z", "UTC");
    let daily = every("days(1)", "2009-01-01T24:00Z", "UTC");
    let hourly = every("hours(1)", "2009-01-01T00:00Z", "America/Los_Angeles");
    let cases = [
        ("2009-05-29T24:00Z", &daily, one("current(-1)") + &one("current(1)"), "/d/20090529-0,/d/20090531-0"),
        ("2009-05-29T24:00Z", &weekly, one("current(0)"), "/d/20090528-0"),
        ("2009-05-29T24:00Z", &weekly, one("current(-3)"), "/d/20090507-0"),
        ("2009-01-01T01:00Z", &hourly, range("current(-23)", "current(0)"), "/d/20090101-1,/d/20090101-0"),
        ("2009-01-01T01:00Z", &hourly, one("current(-5)") + &one("current(0)"), "/d/20090101-1"),
        ("2009-05-29T24:00Z", &daily, one("offset(-2, 'HOUR')"), "/d/20090529-0"),
        (
            "2009-05-29T24:00Z",
            &hourly,
            range("offset(-90, 'MINUTE')", "offset(0, 'DAY')"),
            "/d/20090530-0,/d/20090529-23",
        ),
        ("2009-03-08T12:00Z", &hourly, one("current(coord:hoursInDay(0) - 23)"), "/d/20090308-12"),
        ("2009-02-10T00:00Z", &daily, one("current(-coord:daysInMonth(0))"), "/d/20090113-0"),
        ("2009-07-01T12:00Z", &hourly, one("current(coord:tzOffset() / 60)"), "/d/20090701-5"),
    ];
    for (start, dataset, instances, paths) in cases {
        let (_, value, waits) = of(start, dataset, &instances, "${coord:dataIn('in')}");
        assert_eq!(value, paths, "{instances}");
        assert_eq!(waits, Vec::from_iter(paths.split(',').map(|path| format!("{path}/_SUCCESS"))));
    }
    let value = "${coord:dateOffset(coord:nominalTime(), -2, 'MONTH')} ${coord:dateTzOffset(coord:nominalTime(), 'America/Los_Angeles')} \
                 ${coord:formatTime(coord:nominalTime(), \"yyyy/M/dd'T'HH 100%\")} ${coord:epochTime(coord:nominalTime(), 'true')} ${coord:user()}";
    let expected = "2012-04-13T00:00Z 2012-06-12T17:00Z 2012/6/13T00 100% 1339545600000 alice";
    assert_eq!(of("2012-06-13T00:00Z", &daily, &one("current(0)"), value).1, expected);
}

fn one_action(attributes: &str, body: &str) -> Import {
    let credentials =
        "<credentials><credential name='meta' type='hcat'/><credential name='hs' type='hive2'/></credentials>";
    let nodes = format!(
        "{credentials}<start to='a'/><action name='a' {attributes}>\n{body}<ok to='end'/><error to='end'/></action>"
    );
    with_files(&app(&nodes), &[]).unwrap()
}

#[test]
fn sqoops_password_stays_out_of_the_manifest() {
    for words in [
        "<command>import --password ${yes} -m 1</command>",
        "<arg>import</arg><arg>--password</arg><arg>${yes}</arg><arg>-m</arg><arg>1</arg>",
    ] {
        let import = one_action("", &format!("<sqoop>{words}</sqoop>"));
        assert!(!json!(import.objects).to_string().contains("TRUE"));
        let args = &import.objects[1]["spec"]["driver"]["args"];
        assert_eq!(*args, json!(["import", "--password-alias", "sqoop.a.password", "-m", "1"]));
        assert!(import.warnings[0].starts_with("main.xml:2: Sqoop's password"), "{:?}", import.warnings);
    }
}

#[test]
fn programs_find_their_files_and_tokens_as_under_oozie() {
    let options = "--files hdfs://nn/a.conf#b.conf,own.txt --conf spark.yarn.dist.archives=hdfs://nn/env.tgz#env";
    let spark = only(&format!(
        "<spark><master>yarn</master><name>n</name><jar>j.jar</jar><spark-opts>{options}</spark-opts></spark>"
    ));
    assert_eq!(spark["driver"]["files"], json!(["hdfs://nn/a.conf#b.conf", "hdfs://nn/env.tgz#env"]));
    let shell = only("<shell><exec>scripts/run.sh</exec><file>scripts/run.sh</file></shell>");
    assert_eq!([&shell["script"]["command"], &shell["script"]["files"][0]], ["run.sh", "scripts/run.sh"]);
    assert_eq!(only("<fs><move source='/a' target='/done/'/></fs>")["fs"][0]["move"]["to"], "hdfs://nn/done");
    for (names, service) in [("meta", "hiveserver2"), ("meta,hs", "hs")] {
        let import = one_action(&format!("cred='{names}'"), "<hive><query>select 1</query></hive>");
        assert_eq!(import.objects[1]["spec"]["sql"]["credentials"], json!([service]));
        assert!(import.notes.iter().any(|note| note.contains(&format!("{service} of the kind HiveServer2"))));
    }
}

#[test]
fn a_coordinator_runs_no_past_time_and_says_where_it_differs() {
    let import = |frequency: &str, execution: &str, instances: &str| {
        let coordinator = format!(
            "<coordinator-app xmlns='uri:oozie:coordinator:0.5' name='c' frequency='{frequency}' timezone='Europe/Paris' \
             start='1969-01-01T00:00Z' end='2050-01-01T00:00Z'>\n<controls><execution>{execution}</execution></controls>
             <datasets><dataset name='d' frequency='5' initial-instance='1969-01-01T00:00Z' timezone='UTC'>\
             <uri-template>/a/long/path/${{DAY}}</uri-template></dataset></datasets>
             <input-events><data-in name='in' dataset='d'>{instances}</data-in></input-events>
             <action><workflow><app-path>file:///app</app-path></workflow></action></coordinator-app>"
        );
        with_files(&coordinator, &[("workflow.xml", &app("<start to='end'/>"))])
    };
    let one = "<instance>${coord:current(0)}</instance>";
    for (execution, stale_after) in [("FIFO", json!(null)), ("LAST_ONLY", json!("next")), ("NONE", json!("1m"))] {
        let imported = import("60", execution, one).unwrap();
        let spec = &imported.objects[1]["spec"];
        assert_eq!(json!([spec["skipPast"], spec["catchUp"], spec["staleAfter"]]), json!([true, "All", stale_after]));
        assert!(imported.warnings.is_empty() && imported.notes.concat().contains("kubectl tez backfill c"));
    }
    let range =
        "<start-instance>${coord:current(-5000)}</start-instance><end-instance>${coord:current(0)}</end-instance>";
    let warnings = import("0 9,17 * * 2-6", "LIFO", range).unwrap().warnings.join("\n");
    for words in
        ["main.xml:1: This pattern stays in UTC", "main.xml:2: The runs start in", "main.xml:4: Each run would fail"]
    {
        assert!(warnings.contains(words), "{warnings}");
    }
    let too_early = import("60", "FIFO", "<instance>${coord:current(-999999)}</instance>").unwrap();
    assert!(too_early.warnings[0].starts_with("main.xml:4: This names no path"));
    assert!(import("60", "FIFO", &one.repeat(1000)).is_ok());
    assert!(import("60", "FIFO", &one.repeat(10_000)).err().unwrap().starts_with("4: it lists too many"));
}
