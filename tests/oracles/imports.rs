//! Applications on disk for Oozie, and what their imports do when they run.

use std::{collections::BTreeMap, fs, path::PathBuf};

use serde_json::{Value, json};
use tez_api::{DagStatus, TezDagSpec, Time};
use tez_compile::{
    oozie::{self, Context, Import, Options},
    pipeline::{self, Index, KnownPaths, Links, StepState, Verdict},
};

pub struct Application {
    pub folder: PathBuf,
    /// `workflow.xml` or `coordinator.xml`.
    pub main: &'static str,
    pub properties: BTreeMap<String, String>,
}

impl Application {
    pub fn new(folder: PathBuf, main: &'static str) -> Self {
        fs::create_dir_all(&folder).unwrap();
        let key = if main == "workflow.xml" { "oozie.wf.application.path" } else { "oozie.coord.application.path" };
        let user = String::from_utf8(std::process::Command::new("whoami").output().unwrap().stdout).unwrap();
        let properties = [(key, format!("file://{}", folder.display())), ("user.name", user.trim().to_owned())];
        Self { folder, main, properties: properties.map(|(name, value)| (name.to_owned(), value)).into() }
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.folder.join(name), text).unwrap();
    }

    pub fn text(&self) -> String {
        fs::read_to_string(self.folder.join(self.main)).unwrap()
    }

    pub fn import(&self, now: Time) -> Result<Import, String> {
        let read = |name: &str| Ok(fs::read(self.folder.join(name)).ok());
        let context = Context {
            properties: self.properties.clone(),
            read: &read,
            root: String::new(),
            file: self.main.into(),
            folder: format!("file://{}", self.folder.display()),
            options: Options::default(),
            now,
        };
        let all = |faults: Vec<oozie::Fault>| String::from_iter(faults.iter().map(|it| format!("{}\n", it.message)));
        oozie::import(self.text().as_bytes(), &context).map_err(all)
    }
}

pub fn configuration(settings: &[(String, String)]) -> String {
    let property = |(name, value): &(String, String)| {
        let value = value.replace('&', "&amp;").replace('<', "&lt;");
        format!("<property><name>{name}</name><value>{value}</value></property>\n")
    };
    format!("<configuration>{}</configuration>", String::from_iter(settings.iter().map(property)))
}

/// Lets each step succeed in turn, and returns its spec with the parameters' values in it.
pub fn play(dags: Vec<(String, TezDagSpec)>) -> Result<Vec<Value>, String> {
    let (mut index, mut specs) = (Index::default(), Vec::new());
    let done: DagStatus =
        serde_json::from_value(json!({"phase": "Succeeded", "revision": 1, "finishTime": Time::default()})).unwrap();
    let put = |index: &mut Index, name: &str, spec: &TezDagSpec, status: &DagStatus| {
        index.put(name, Some(StepState { links: Links::of(spec).into(), status, has_result: status.is_finished() }));
    };
    dags.iter().for_each(|(name, spec)| put(&mut index, name, spec, &DagStatus::default()));
    for (name, spec) in dags {
        match pipeline::verdict(&spec, 1, &index.dependencies(&name), &KnownPaths::new(), Time::default()) {
            Verdict::Go(values) => {
                specs.push(json!(*pipeline::substituted(&spec, &values).map_err(|it| it.to_string())?))
            }
            other => return Err(format!("{name}: {other:?}")),
        }
        put(&mut index, &name, &spec, &done);
    }
    Ok(specs)
}

/// A step's settings, without those that each action gets.
pub fn own_settings(step: &Value) -> Value {
    let mut config = step["driver"]["config"].as_object().unwrap().clone();
    config.retain(|name, _| !["oozie.", "fs.", "mapreduce.framework."].iter().any(|start| name.starts_with(start)));
    config.into()
}
