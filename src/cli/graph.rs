//! `kubectl tez graph`: a DAG's vertices, or the pipeline that it is a step of.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use kube::{ResourceExt, api::DynamicObject};

use super::{
    picture::{self, Node},
    remote::{Target, list, status_of},
    say,
};
use crate::{
    api::{DagPhase, DagStatus, TezDag, TezDagSpec},
    pipeline::Links,
};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Svg,
}

pub async fn draw(target: &Target, pipeline: bool, format: Format) -> Result<()> {
    let (client, dag) = target.dag().await?;
    let spec: TezDagSpec = serde_json::from_value(dag.data["spec"].clone())?;
    let nodes = if spec.needs_master() && !pipeline {
        vertices(&spec, &status_of(&dag)?)
    } else {
        steps(&dag.name_any(), &list::<TezDag>(&client, dag.namespace().as_deref(), "").await?)
    };
    say(if format == Format::Svg { picture::svg(&nodes) } else { picture::text(&nodes) });
    Ok(())
}

/// A serialized plan's edges are known only to its master.
fn vertices(spec: &TezDagSpec, status: &DagStatus) -> Vec<Node> {
    let graph = spec.graph.clone().unwrap_or_default();
    let of_plan = status.vertices.iter().filter(|_| spec.graph.is_none()).map(|vertex| &vertex.name);
    let members = |name: &String| {
        graph.groups.iter().find(|group| group.name == *name).map_or(vec![name.clone()], |group| group.members.clone())
    };
    let node = |name: &String| {
        let tasks = status.vertices.iter().find(|vertex| vertex.name == *name);
        let total = tasks.and_then(|it| it.total);
        Node {
            name: name.clone(),
            state: tasks.map_or("-".into(), |it| it.state.clone()),
            detail: tasks.zip(total).map(|(it, total)| format!("{}/{total}", it.succeeded)).unwrap_or_default(),
            done: tasks.zip(total).map_or(0.0, |(it, total)| f64::from(it.succeeded) / f64::from(total.max(1))),
            after: graph.edges.iter().filter(|edge| edge.to == *name).flat_map(|edge| members(&edge.from)).collect(),
        }
    };
    graph.vertices.iter().map(|vertex| &vertex.name).chain(of_plan).map(node).collect()
}

/// All that are linked to this one, however far.
fn steps(start: &str, dags: &[DynamicObject]) -> Vec<Node> {
    let (mut nodes, mut neighbours) = (BTreeMap::new(), BTreeMap::<String, Vec<String>>::new());
    for dag in dags {
        let (name, status) = (dag.name_any(), status_of(dag).unwrap_or_default());
        let spec: TezDagSpec = serde_json::from_value(dag.data["spec"].clone()).unwrap_or_default();
        let after = Vec::from_iter(Links::of(&spec).earlier.iter().map(|step| spec.object_for(step)));
        after.iter().for_each(|other| neighbours.entry(other.clone()).or_default().push(name.clone()));
        neighbours.entry(name.clone()).or_default().extend(after.clone());
        let (succeeded, total) = status
            .vertices
            .iter()
            .fold((0.0, 0.0), |sum, it| (sum.0 + f64::from(it.succeeded), sum.1 + f64::from(it.total.unwrap_or(0))));
        let node = Node {
            name: name.clone(),
            state: status.phase.map_or("-".into(), |phase| format!("{phase:?}")),
            done: if status.phase == Some(DagPhase::Succeeded) { 1.0 } else { succeeded / f64::max(total, 1.0) },
            detail: status.reason.or(status.progress).or(status.duration).unwrap_or_default(),
            after,
        };
        nodes.insert(name, node);
    }
    let (mut open, mut linked) = (vec![start.to_owned()], BTreeSet::new());
    while let Some(name) = open.pop() {
        open.extend(neighbours.remove(&name).unwrap_or_default());
        linked.insert(name);
    }
    let missing =
        |name: String| Node { name, state: "Missing".into(), detail: String::new(), done: 0.0, after: Vec::new() };
    linked.into_iter().map(|name| nodes.remove(&name).unwrap_or_else(|| missing(name))).collect()
}
