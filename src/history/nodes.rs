//! A DAG's vertices or a pipeline's steps, as the nodes of a picture. Pure.

use std::collections::{BTreeMap, BTreeSet};

use kube::{ResourceExt, api::DynamicObject};
use tez_api::{DagPhase, Graph, TezDagSpec, VertexStatus};
use tez_compile::pipeline::Links;
use tez_k8s::commands::status_of;
use tez_proto::RunDetails;

use crate::picture::Node;

pub fn as_recorded(details: &RunDetails) -> Vec<Node> {
    let vertices = details.vertices.iter().map(|it| VertexStatus {
        name: it.name.clone(),
        state: it.state.clone(),
        total: Some(it.tasks).filter(|tasks| *tasks >= 0),
        succeeded: it.succeeded,
        running: 0,
        failed: 0,
        inputs: it.inputs.clone(),
    });
    as_reported(&Vec::from_iter(vertices))
}

/// Whole, and before it has started.
pub fn as_written(graph: &Graph, reported: &[VertexStatus]) -> Vec<Node> {
    let members = |name: &String| {
        graph.groups.iter().find(|group| group.name == *name).map_or(vec![name.clone()], |group| group.members.clone())
    };
    let node = |name: &String| {
        let after = graph.edges.iter().filter(|edge| edge.to == *name).flat_map(|edge| members(&edge.from));
        vertex(name, reported.iter().find(|vertex| vertex.name == *name), after.collect())
    };
    graph.vertices.iter().map(|vertex| node(&vertex.name)).collect()
}

pub fn as_reported(vertices: &[VertexStatus]) -> Vec<Node> {
    let name_at = |place: &u32| Some(vertices.get(*place as usize)?.name.clone());
    vertices.iter().map(|it| vertex(&it.name, Some(it), it.inputs.iter().filter_map(name_at).collect())).collect()
}

fn vertex(name: &str, tasks: Option<&VertexStatus>, after: Vec<String>) -> Node {
    let counts = tasks.and_then(|it| Some((it.succeeded, it.total?)));
    Node {
        name: name.to_owned(),
        state: tasks.map_or("-".into(), |it| it.state.clone()),
        detail: counts.map(|(done, total)| format!("{done}/{total}")).unwrap_or_default(),
        done: counts.map_or(0.0, |(done, total)| f64::from(done) / f64::from(total.max(1))),
        after,
    }
}

/// All that are linked to this one, however far.
pub fn steps(start: &str, dags: &[DynamicObject]) -> Vec<Node> {
    let (mut nodes, mut neighbours) = (BTreeMap::new(), BTreeMap::<String, Vec<String>>::new());
    for dag in dags {
        let (name, status) = (dag.name_any(), status_of(dag).unwrap_or_default());
        let spec: TezDagSpec = serde_json::from_value(dag.data["spec"].clone()).unwrap_or_default();
        let after = Vec::from_iter(Links::of(&spec).earlier.iter().map(|step| spec.object_for(step)));
        for other in after.iter() {
            neighbours.entry(other.clone()).or_default().push(name.clone());
        }
        neighbours.entry(name.clone()).or_default().extend(after.clone());
        let (succeeded, total) = status
            .vertices
            .iter()
            .fold((0.0, 0.0), |sum, it| (sum.0 + f64::from(it.succeeded), sum.1 + f64::from(it.total.unwrap_or(0))));
        let node = Node {
            name: name.clone(),
            state: status.phase.map_or("-".into(), |phase| format!("{phase:?}")),
            done: if status.phase == Some(DagPhase::Succeeded) { 1.0 } else { succeeded / f64::max(total, 1.0) },
            detail: status.reason.map(String::from).or(status.progress).or(status.duration).unwrap_or_default(),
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
