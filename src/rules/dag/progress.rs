//! A master's report as a DAG's status, at a size that Kubernetes can store.

use std::collections::HashMap;

use jiff::SignedDuration;
use tez_api::{Counters, DagStatus, Time, VertexStatus};
use tez_proto::{Run, VertexProgress};

const MOST_VERTICES: usize = 250;
const MOST_EDGES: usize = 2500;
/// Tez's own default limit.
const MOST_COUNTERS: usize = 1200;

pub fn copy(run: &Run, status: &mut DagStatus) {
    if run.vertices.is_empty() {
        return;
    }
    status.dag_id = Some(short(&run.dag_id));
    let done: i64 = run.vertices.iter().map(|vertex| i64::from(vertex.succeeded)).sum();
    let total: i64 = run.vertices.iter().map(|vertex| i64::from(vertex.total.max(0))).sum();
    status.progress = Some(format!("{done}/{total}"));

    status.vertices = vertices(&run.vertices);

    let mut counters = Counters::new();
    for counter in run.counters.iter().take(MOST_COUNTERS) {
        counters.entry(short(&counter.group)).or_default().insert(short(&counter.name), counter.value);
    }
    status.counters = (!counters.is_empty()).then(|| counters.into());
    status.log_tail = tail(&run.log_tail);
    status.logs = Some(run.log_folder.clone()).filter(|folder| (1..2000).contains(&folder.len()));
}

fn vertices(all: &[VertexProgress]) -> Vec<VertexStatus> {
    let mut surplus = all.len().saturating_sub(MOST_VERTICES);
    let shown = (0..).zip(all).filter(|(_, vertex)| {
        let dropped = surplus > 0 && vertex.state == "SUCCEEDED";
        surplus -= usize::from(dropped);
        !dropped
    });
    let shown: Vec<(u32, &VertexProgress)> = shown.take(MOST_VERTICES).collect();
    let new_places: HashMap<u32, u32> = shown.iter().map(|(place, _)| *place).zip(0..).collect();
    let mut edges_left = MOST_EDGES;
    let status_of = |(_, vertex): &(u32, &VertexProgress)| {
        let inputs = vertex.inputs.iter().filter_map(|place| new_places.get(place).copied());
        let inputs: Vec<u32> = inputs.take(edges_left).collect();
        edges_left -= inputs.len();
        VertexStatus {
            name: short(&vertex.name),
            state: short(&vertex.state),
            total: Some(vertex.total).filter(|total| *total >= 0),
            succeeded: vertex.succeeded,
            running: vertex.running,
            failed: vertex.failed,
            inputs,
        }
    };
    shown.iter().map(status_of).collect()
}

pub fn tail(log: &str) -> Option<String> {
    const LONGEST: usize = 8 << 10;
    Some(log[log.ceil_char_boundary(log.len().saturating_sub(LONGEST))..].to_owned()).filter(|tail| !tail.is_empty())
}

pub fn short(name: &str) -> String {
    name[..name.floor_char_boundary(200)].to_owned()
}

/// Such as `850ms` or `1m5s`.
pub fn duration(start: Time, end: Time) -> String {
    let exact = end.0.duration_since(start.0).max(SignedDuration::ZERO);
    let shown = if exact.as_secs() == 0 { exact } else { SignedDuration::from_secs(exact.as_secs()) };
    format!("{shown:#}").replace(' ', "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_graph_shows_its_unfinished_vertices_and_counts_all() {
        let vertex = |i: i32| VertexProgress {
            name: i.to_string(),
            state: if i < 900 { "SUCCEEDED" } else { "RUNNING" }.into(),
            total: 1,
            succeeded: i32::from(i < 900),
            inputs: vec![0, i.max(1).cast_unsigned() - 1],
            ..Default::default()
        };
        let mut status = DagStatus::default();
        copy(&Run { vertices: (0..1000).map(vertex).collect(), ..Default::default() }, &mut status);
        assert_eq!(status.progress.as_deref(), Some("900/1000"));
        assert_eq!(status.vertices.len(), 250);
        assert_eq!(status.vertices.iter().filter(|vertex| vertex.state == "RUNNING").count(), 100);
        let inputs = |place: usize| {
            Vec::from_iter(status.vertices[place].inputs.iter().map(|from| &*status.vertices[*from as usize].name))
        };
        assert_eq!([inputs(0), inputs(1), inputs(249)], [vec![], vec!["750"], vec!["998"]]);
    }

    #[test]
    fn a_dense_graph_shows_only_so_many_edges() {
        let all = Vec::from_iter((0..250).map(|i| VertexProgress { inputs: (0..i).collect(), ..Default::default() }));
        assert_eq!(vertices(&all).iter().map(|vertex| vertex.inputs.len()).sum::<usize>(), 2500);
    }

    #[test]
    fn durations_read_as_in_a_manifest() {
        let of = |millis| duration(Time::from_millis(0), Time::from_millis(millis));
        assert_eq!([of(850), of(65_400), of(-5)], ["850ms", "1m5s", "0s"]);
    }
}
