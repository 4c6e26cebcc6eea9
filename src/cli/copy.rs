//! `run --run-id` and `--param`. Pure.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tez_api::{API_VERSION, TezDagSpec, names::RUN_LABEL};
use tez_compile::{manifest, pipeline::Links};

#[derive(clap::Args, Default)]
pub struct Choices {
    /// Run a separate copy of these DAGs, each named NAME-ID. Sessions are shared
    #[arg(long, value_name = "ID", value_parser = run_id)]
    run_id: Option<String>,
    /// Give a parameter this value in every DAG that has it. May be repeated
    #[arg(long = "param", value_name = "NAME=VALUE", value_parser = assignment)]
    parameters: Vec<(String, String)>,
}

impl Choices {
    pub fn is_empty(&self) -> bool {
        self.run_id.is_none() && self.parameters.is_empty()
    }

    /// The objects have been checked.
    pub fn apply_to(&self, objects: &mut [Value]) -> Result<()> {
        let mut dags =
            Vec::from_iter(objects.iter_mut().filter(|it| it["apiVersion"] == API_VERSION && it["kind"] == "TezDag"));
        for (name, value) in &self.parameters {
            let places =
                Vec::from_iter(dags.iter_mut().filter_map(|dag| dag["spec"].get_mut("parameters")?.get_mut(name)));
            ensure!(!places.is_empty(), "--param: no DAG in these files has a parameter `{name}`");
            for place in places {
                *place = json!({"value": value});
            }
        }
        let Some(id) = &self.run_id else { return Ok(()) };
        let name_of = |dag: &Value| dag["metadata"]["name"].as_str().unwrap_or_default().to_owned();
        let names = BTreeSet::from_iter(dags.iter().map(|dag| name_of(dag)));
        for dag in dags {
            let spec: TezDagSpec = serde_json::from_value(dag["spec"].clone())?;
            ensure!(spec.run.is_none(), "--run-id: {} is already a copy", name_of(dag));
            let steps = Links::of(&spec).earlier.into_iter().chain(spec.cancel_on).filter(|step| names.contains(step));
            dag["spec"]["run"] = json!({"id": id, "steps": BTreeSet::from_iter(steps)});
            let (name, mut metadata) = (format!("{}-{id}", name_of(dag)), dag["metadata"].take());
            let mut labels = metadata["labels"].as_object().cloned().unwrap_or_default();
            labels.insert(RUN_LABEL.into(), id.as_str().into());
            (metadata["name"], metadata["labels"]) = (name.into(), labels.into());
            dag["metadata"] = metadata;
        }
        Ok(())
    }
}

fn run_id(text: &str) -> Result<String, String> {
    manifest::check_name(text, 63).map(|()| text.to_owned())
}

fn assignment(text: &str) -> Result<(String, String), String> {
    text.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or("write NAME=VALUE".into())
}
