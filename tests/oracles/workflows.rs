//! Each action of an imported workflow gets the settings and the arguments that Oozie 5.2.1 gives it.

use rand::{RngExt, rngs::StdRng};
use serde_json::{Value, from_value, json};
use tez_api::Time;

use crate::{
    assert_none,
    imports::{Application, configuration, own_settings, play},
    pick, random, upstream,
};

const KEYS: [&str; 4] = ["k1", "k2", "k3", "k4"];
const OLD_NAME: &str = "io.sort.mb";
const NEW_NAME: &str = "mapreduce.task.io.sort.mb";
const PROPERTIES: [(&str, &str); 8] = [
    ("n", "7"),
    ("x", "2.5"),
    ("yes", "TRUE"),
    ("list", "a,b,,c,"),
    ("path", "/data/${n}"),
    ("odd", "a&b é $1"),
    ("a.b", "dotted"),
    ("padded", "  p  "),
];

fn number(random: &mut StdRng, depth: u32) -> String {
    if depth == 0 {
        return pick(random, &["n", "3", "-2", "KB", "'4'", "wf:conf('n')"]).into();
    }
    format!(
        "({} {} {})",
        number(random, depth - 1),
        pick(random, &["+", "-", "*", "mod"]),
        pick(random, &["n", "3", "MB"])
    )
}

fn truth(random: &mut StdRng, depth: u32) -> String {
    let comparison = pick(random, &["eq", "ne", "lt", "ge", "==", "gt"]);
    match random.random_range(0..if depth == 0 { 3 } else { 6 }) {
        0 => format!("({} {comparison} {})", number(random, 1), number(random, 0)),
        1 => format!("({} {comparison} {})", text(random, 0), text(random, 0)),
        2 => format!("(empty {})", text(random, 0)),
        3 => format!("(not {})", truth(random, depth - 1)),
        4 => format!("(yes and {})", truth(random, depth - 1)),
        _ => format!("({} or {})", truth(random, depth - 1), truth(random, depth - 1)),
    }
}

fn text(random: &mut StdRng, depth: u32) -> String {
    if depth == 0 {
        return pick(
            random,
            &["list", "path", "n", "'a b'", "''", "padded", "wf:conf('a.b')", "wf:conf('none')", "wf:name()", "late"],
        )
        .into();
    }
    let [first, second] = [text(random, depth - 1), text(random, 0)];
    match random.random_range(0..8) {
        0 => format!("concat({first}, {second})"),
        1 => format!("trim({first})"),
        2 => format!("firstNotNull({first}, {second})"),
        3 => format!(
            "replaceAll({first}, '{}', '{}')",
            pick(random, &["[a-c]", "(.),", "^/", ",+$"]),
            pick(random, &["", "_", "$0$0"])
        ),
        4 => format!("appendAll({first}, '/x', ',')"),
        5 => format!("urlEncode({first})"),
        6 => format!("concat({}, '')", number(random, 1)),
        _ => format!("({} ? {first} : {second})", truth(random, 1)),
    }
}

fn value(random: &mut StdRng) -> String {
    match random.random_range(0..8) {
        0 => format!("${{{}}}", number(random, 2)),
        1 => format!("${{{}}}", truth(random, 2)),
        2 => format!("${{{}}}", pick(random, &["n / 2", "x * 2", "x + n", "n div 7", "odd", "urlEncode(path)"])),
        _ => format!("[${{{}}}]", text(random, 2)),
    }
}

/// Some of the keys, each with a value that tells where it is from, or with an empty one.
fn layer(random: &mut StdRng, name: &str, may_compute: bool) -> Vec<(String, String)> {
    let mut settings = vec![(format!("only.{name}"), "1".to_owned())];
    for key in KEYS {
        let value = match random.random_range(0..8) {
            0 => String::new(),
            1 => " ".into(),
            2 if may_compute => "${wf:conf('none')}".into(),
            3 => format!("{name} ${{n}}"),
            4 => name.into(),
            _ => continue,
        };
        settings.push((key.to_owned(), value));
    }
    settings.extend(pick(random, &[None, Some(OLD_NAME), Some(NEW_NAME)]).map(|key| (key.to_owned(), name.to_owned())));
    settings
}

/// Oozie has a setting under all of its names, and we under one of them.
fn under_one_name(mut answer: Value) -> Value {
    if let Some(config) = answer.pointer_mut("/a/config").and_then(Value::as_object_mut)
        && let Some(old) = config.remove(OLD_NAME)
    {
        let new = config.entry(NEW_NAME).or_insert(old.clone());
        assert_eq!(*new, old, "one setting has two values");
    }
    answer
}

fn generate(random: &mut StdRng, mut application: Application) -> Application {
    application.properties.extend(PROPERTIES.map(|(name, value)| (name.to_owned(), value.to_owned())));
    application
        .properties
        .extend(pick(random, &[None, Some(""), Some("given")]).map(|value| ("late".into(), value.into())));
    let mut defaults = layer(random, "default", false);
    defaults.extend(random.random::<bool>().then(|| ("late".into(), "default".into())));
    application.write("config-default.xml", &configuration(&defaults));
    for file in ["global.xml", "own.xml"] {
        application.write(file, &configuration(&layer(random, file, true)));
    }
    let mut own = layer(random, "own", true);
    own.extend((0..6).map(|i| (format!("e{i}"), value(random))));
    let args = String::from_iter((0..3).map(|_| format!("<arg> {} </arg>\n", value(random))));
    application.write("workflow.xml", &format!(
        "<workflow-app xmlns='uri:oozie:workflow:1.0' name='w'>
         <parameters><property><name>late</name><value>parameter</value></property></parameters>
         <global><resource-manager>none:1</resource-manager><name-node>file:///</name-node><job-xml>global.xml</job-xml>{}</global>
         <start to='a'/><action name='a'><java><job-xml>own.xml</job-xml>{}<main-class>M</main-class>{args}</java>
         <ok to='end'/><error to='end'/></action><end name='end'/></workflow-app>",
        configuration(&layer(random, "global", true)), configuration(&own)
    ));
    application
}

fn ours(application: &Application) -> Result<Value, String> {
    let import = application.import(Time::default())?;
    let steps = play(vec![("w-a".into(), from_value(import.objects.last().unwrap()["spec"].clone()).unwrap())])?;
    Ok(json!({"a": {"config": own_settings(&steps[0]), "args": steps[0]["driver"]["args"]}}))
}

#[test]
fn settings_and_expressions_are_oozies() {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), random());
    let applications = Vec::from_iter(
        (0..150).map(|i| generate(&mut random, Application::new(folder.path().join(i.to_string()), "workflow.xml"))),
    );
    let jobs = Vec::from_iter(applications.iter().map(|it| json!(it.properties)));
    let mut differences = Vec::new();
    for (application, theirs) in applications.iter().zip(upstream::oozie(folder.path(), &jobs)) {
        let [ours, theirs] = [ours(application).unwrap_or_else(Value::from), theirs].map(under_one_name);
        if ours != theirs {
            differences.push(format!("{}\n  ours   {ours}\n  theirs {theirs}", application.text()));
        }
    }
    assert_none(&differences);
}
