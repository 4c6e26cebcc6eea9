//! `kubectl tez validate`, and files as people save them.

mod support;

use std::{fs, process::Command};

use serde_json::{Value, json};
use support::{assert_has, attempt, examples, names_in, project, write};
use tez_compile::manifest::{self, Spec};

/// With an empty environment, so that it can find neither Java nor a cluster.
fn validate(content: impl AsRef<[u8]>) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path().join("é.yaml"), content);
    attempt(
        Command::new(env!("CARGO_BIN_EXE_kubectl-tez")).args(["validate", "é.yaml"]).current_dir(&folder).env_clear(),
    )
}

fn specs(content: &[u8]) -> Vec<Spec> {
    let mut problems = Vec::new();
    let objects = manifest::read("file", content, &mut problems);
    assert_eq!(problems, []);
    objects.into_iter().map(|object| object.spec).collect()
}

fn wordcount() -> String {
    fs::read_to_string(examples::file("wordcount")).unwrap()
}

#[test]
fn every_example_is_valid() {
    let files = names_in(project("examples")).into_iter().filter(|name| name.ends_with(".yaml"));
    let all: Vec<String> = files.map(|name| fs::read_to_string(project("examples").join(name)).unwrap()).collect();
    assert_eq!(validate(all.join("---\n")).unwrap(), "valid: 1 TezSession, 10 TezDag, 1 TezSchedule, 1 TezQueue\n");
}

#[test]
fn every_fault_is_reported_at_once_with_its_line() {
    let text = wordcount()
        .replace("deadline: 10m", "deadline: 10 min")
        .replace("parallelism: 2", "paralelism: 2")
        .replace("to: Summation", "to: Sumation")
        .replace("format: Text, paths", "format: Txet, paths");
    let line = |words: &str| text.lines().position(|line| line.contains(words)).unwrap() + 1;
    let report = validate(&text).unwrap_err();
    assert_has(
        &report,
        &[
            "4 faults",
            &format!("é.yaml:{}: spec.deadline: `10 min` is not a duration", line("10 min")),
            &format!(
                "é.yaml:{}: spec.graph.vertices[1].paralelism: unknown field; did you mean `parallelism`?",
                line("paralelism")
            ),
            &format!(
                "é.yaml:{}: spec.graph.edges[0].to: there is no vertex `Sumation`; did you mean `Summation`?",
                line("Sumation")
            ),
            &format!("é.yaml:{}: spec.graph.vertices[0].sources[0].format: `Txet`", line("Txet")),
        ],
    );
}

#[test]
fn a_file_means_the_same_however_it_is_saved() {
    let text = wordcount();
    let json: Value = serde_saphyr::from_str(&text).unwrap();
    let other = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "other"}});
    let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let forms = [
        format!("\u{feff}{}", text.replace('\n', "\r\n")),
        format!("---\n---\n# empty\n---\n{text}...\n---\n"),
        format!("{other}\n---\n{text}"),
        text.replace("spec:\n", "spec:\n  retries:\n  config: {}\n"),
        text.replace("key: org", "<<: {key: org").replace("io.Text", "io.Text}"),
        format!("{json:#}").replace("  ", "\t"),
        format!("{other}\n{json}\n"),
        json!({"apiVersion": "v1", "kind": "List", "items": [other, json]}).to_string(),
    ];
    for form in forms.into_iter().map(String::into_bytes).chain([utf16]) {
        assert_eq!(specs(&form), specs(text.as_bytes()), "{}", String::from_utf8_lossy(&form));
    }
}

#[test]
fn what_is_ambiguous_or_too_much_gets_a_clear_refusal() {
    let with = |fields: &str| wordcount().replace("spec:\n", &format!("spec:\n  {fields}\n"));
    let with_metadata = |fields: &str| wordcount().replace("metadata:\n", &format!("metadata:\n  {fields}\n"));
    let bomb: String = (1..30).map(|i| format!("a{i}: &a{i} [*a{0}, *a{0}, *a{0}]\n", i - 1)).collect();
    let cases = [
        (with("config: {version: 1.10}"), "spec.config.version: put this number in quotes"),
        (with("deadline: 1m"), "duplicate"),
        (with("retries: \"3\""), "spec.retries: must be a whole number"),
        (wordcount().replace("kind: TezDag", "kind: TezDAG"), "did you mean `TezDag`?"),
        (wordcount().replace("name: wordcount", "name: WordCount"), "lower-case"),
        (with_metadata("lables: {team: etl}"), "metadata.lables: unknown field; did you mean `labels`?"),
        (with_metadata("labels: {version: 2}"), "metadata.labels.version: must be a string"),
        (wordcount().replace("name: wordcount", "name: 2027"), "metadata.name: must be a string"),
        (wordcount().replace("name: wordcount", "generateName: w-"), "works only with `kubectl create`"),
        (wordcount().replace("name: wordcount", "namespace: etl"), "metadata.name: is required"),
        (wordcount().replace("  prepare", "\tprepare"), "found a tab"),
        (format!("{0}---\n{0}", wordcount()), "given twice"),
        (String::new(), "no TezSession, TezDag or TezSchedule"),
        ("just words".into(), "not a Kubernetes object"),
        ("[".repeat(100_000), "é.yaml:1:"),
        (format!("a0: &a0 x\n{bomb}"), "é.yaml:"),
        ("#".repeat(17 << 20), "larger than 16 MiB"),
    ];
    for (content, words) in cases {
        assert_has(validate(content).unwrap_err(), &[words]);
    }
}

/// Under a limit of 2 GiB on its address space, which an abort would show as a signal.
#[cfg(target_os = "linux")]
fn bounded(arguments: &str, name: &str, content: &str) -> (Option<i32>, String) {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path().join(name), content);
    let script = format!("ulimit -v 2097152; exec {} {arguments} {name}", env!("CARGO_BIN_EXE_kubectl-tez"));
    let output = Command::new("sh").args(["-c", &script]).current_dir(&folder).output().unwrap();
    (output.status.code(), String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into())
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "slow: `make test` runs it"]
fn a_files_limits_are_for_all_of_its_documents_together() {
    let levels: String =
        (1..6).map(|i| format!("a{i}: &a{i} [{}]\n", vec![format!("*a{}", i - 1); 9].join(", "))).collect();
    let aliased_text = format!("a: &a {}\nb: [{}]\n---\n", "x".repeat(100_000), vec!["*a"; 500].join(", "));
    let cases = [
        (format!("a0: &a0 x\n{levels}---\n").repeat(100), "more than 1000000 values"),
        (aliased_text.repeat(70), "more than 128 MiB of text"),
        ("{\"a\":1}\n".repeat(2_000_000), "more than 20000 objects"),
    ];
    for (content, words) in cases {
        let (code, output) = bounded("validate", "big.yaml", &content);
        assert_eq!(code, Some(1), "{output}");
        assert_has(output, &[words]);
    }

    let property = |i| format!("<property><name>p{i}</name><value>v</value></property>");
    let action = |i| {
        format!(
            "<action name='a{i}'><java><main-class>M</main-class></java><ok to='a{}'/><error to='k'/></action>",
            i + 1
        )
    };
    let workflow = format!(
        "<workflow-app name='w' xmlns='uri:oozie:workflow:0.5'><global><configuration>{}</configuration></global>\
         <start to='a0'/>{}<kill name='k'><message>m</message></kill><end name='a240'/></workflow-app>",
        String::from_iter((0..12_000).map(property)),
        String::from_iter((0..240).map(action)),
    );
    let (code, output) = bounded("import oozie", "workflow.xml", &workflow);
    assert_eq!(code, Some(1));
    assert_has(output, &["more than 16 MiB"]);
}

#[test]
#[cfg(target_os = "linux")]
fn what_an_input_expands_to_is_bounded() {
    let schedule = |parameters: Value, step: Value| {
        let steps = Vec::from_iter((0..1000).map(|i| json!({"name": format!("s{i}"), "spec": step})));
        support::object("TezSchedule", "s", json!({"every": "1d", "parameters": parameters, "steps": steps}))
    };
    let (reads, long) = (json!({"pass": {}, "when": "true"}), |bytes| json!({"a": {"value": "x".repeat(bytes)}}));
    let uses = json!({"fail": {"message": "$(a)".repeat(100)}});
    let time = |format: String| json!({"a": {"time": {"format": format}}});
    let expression = json!({"a": {"expression": format!("'{}'", "x".repeat(30_000))}});
    for (object, words) in [
        (schedule(long(640_000), reads.clone()), "values come to more than 16 MiB"),
        (schedule(long(5_000), uses.clone()), "values come to more than 16 MiB"),
        (schedule(expression, uses), "expressions come to more than 1 MiB"),
        (schedule(time("%255Y".repeat(20_000)), reads.clone()), "has 100000 bytes; the limit is 4096"),
        (schedule(time("%255Y".repeat(800)), reads), "gives 16000 bytes; the limit is 4096"),
        (support::object("TezDag", "d", json!({"pass": {}, "parameters": long(640_000)})), "the limit is 65536"),
    ] {
        let (code, output) = bounded("validate", "big.json", &object.to_string());
        assert_eq!(code, Some(1), "{words}");
        assert_has(output, &[words]);
    }
}

#[test]
fn no_step_can_name_its_sessions_keytab() {
    let keytab = json!({"name": "etl", "key": "keytab"});
    let kerberos = json!({"principal": "etl@EXAMPLE.COM", "keytab": keytab, "configMap": {"name": "krb5"}});
    let session = support::object("TezSession", "s", json!({"kerberos": kerberos}));
    let naming = |secret: &Value| {
        let spec = json!({"sessionRef": {"name": "s"}, "driver": {"mainClass": "Main", "tokens": secret}});
        validate(format!("{session}\n{}", support::object("TezDag", "d", spec)))
    };
    assert_has(naming(&keytab).unwrap_err(), &["spec.driver.tokens", "read the keytab"]);
    naming(&json!({"name": "etl", "key": "tokens"})).unwrap();
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "slow: `make test` runs it"]
fn long_pipelines_and_many_paths_are_checked() {
    let step = |name: String, after: String| {
        format!("{}\n", support::object("TezDag", &name, json!({"pass": {}, "dependsOn": [{"name": after}]})))
    };
    let interleaved = (0..15_000).step_by(2).chain((1..15_000).step_by(2));
    let chain = String::from_iter(interleaved.map(|i| step(format!("s{i}"), format!("s{}", i + 1))));
    assert_eq!(bounded("validate", "chain.json", &chain), (Some(0), "valid: 0 TezSession, 15000 TezDag\n".into()));

    let ring = (0..2000).map(|i| step(format!("s{i}"), format!("s{}", (i + 1) % 2000)));
    let ring = String::from_iter(ring.chain((0..2000).map(|i| step(format!("d{i}"), format!("s{i}")))));
    assert_has(bounded("validate", "ring.json", &ring).1, &["1 fault\n", "s1999 -> s0 -> s1"]);

    let mut dag = support::features::many_paths("many");
    assert_eq!(bounded("validate", "paths.json", &dag.to_string()).0, Some(0));
    dag["spec"]["prepare"][19_999]["delete"] = "i29999/x".into();
    assert_has(
        bounded("validate", "paths.json", &dag.to_string()).1,
        &["prepare[19999]", "paths[29999] reads from there"],
    );
}
