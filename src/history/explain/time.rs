//! Where a run's time went.

use serde::Serialize;
use tez_proto::{Record, RunDetails, TaskAttemptDetails};

/// Each moment counts once, for the furthest that any task had come.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct TimeSplit {
    pub queue: i64,
    pub pods: i64,
    pub jvms: i64,
    pub tasks: i64,
    /// Checks, splits and publishing, or all of a driver's work.
    pub other: i64,
}

impl TimeSplit {
    pub fn of(Record { summary, details }: &Record) -> Self {
        let covered = |from: fn(&TaskAttemptDetails) -> i64| {
            let attempts = details.vertices.iter().flat_map(|vertex| &vertex.attempts);
            length_of_union(attempts.map(|attempt| (from(attempt).max(0), attempt.finish)).collect())
        };
        let (running, placed, ready) = (covered(|it| it.start), covered(|it| it.placed), covered(|it| it.ready));
        Self {
            queue: summary.queue_millis,
            pods: summary.pod_millis.saturating_add((ready - placed).max(0)),
            jvms: (placed - running).max(0),
            tasks: running,
            other: (summary.millis() - ready).max(0),
        }
    }

    pub fn parts(&self) -> [(&'static str, i64); 5] {
        [
            ("waiting for its queue or session", self.queue),
            ("waiting for pods", self.pods),
            ("starting JVMs", self.jvms),
            ("running tasks", self.tasks),
            ("in its master or driver", self.other),
        ]
    }

    pub fn total(&self) -> i64 {
        self.parts().iter().fold(0, |sum, (_, part)| sum.saturating_add(*part))
    }
}

fn length_of_union(mut spans: Vec<(i64, i64)>) -> i64 {
    spans.sort_unstable();
    let (mut length, mut reached) = (0, 0);
    for (start, end) in spans {
        if end > reached.max(start) {
            length += end - reached.max(start);
            reached = end;
        }
    }
    length
}

/// The last attempt to end, the last of its inputs' before that, and so on back. Each comes with its vertex's place.
pub fn critical_path(details: &RunDetails) -> Vec<(usize, &TaskAttemptDetails)> {
    let mut path = Vec::new();
    let (mut candidates, mut until) = (Vec::from_iter(0..details.vertices.len()), i64::MAX);
    while path.len() < details.vertices.len() {
        let vertices = candidates.iter().filter_map(|place| Some((*place, details.vertices.get(*place)?)));
        let attempts = vertices.flat_map(|(place, vertex)| vertex.attempts.iter().map(move |attempt| (place, attempt)));
        let ran = attempts.filter(|(_, it)| it.finish <= until && it.start < it.finish);
        let Some((place, last)) = ran.max_by_key(|(_, attempt)| attempt.finish) else { break };
        path.push((place, last));
        candidates = details.vertices[place].inputs.iter().map(|input| *input as usize).collect();
        candidates.sort_unstable();
        candidates.dedup();
        until = last.finish;
    }
    path.reverse();
    path
}

#[cfg(test)]
mod tests {
    use tez_api::{RunSummary, Time};
    use tez_proto::VertexDetails;

    use super::*;

    #[test]
    fn each_moment_counts_once_and_the_path_follows_the_edges() {
        let vertex =
            |inputs: &[u32], times: &[[i64; 4]]| {
                let attempts = times.iter().zip(0..).map(|(&[ready, placed, start, finish], task)| {
                    TaskAttemptDetails { task, ready, placed, start, finish, ..Default::default() }
                });
                VertexDetails { inputs: inputs.to_vec(), attempts: attempts.collect(), ..Default::default() }
            };
        let vertices = vec![
            vertex(&[], &[[10, 30, 35, 60], [10, 60, 60, 80]]),
            vertex(&[], &[[10, 30, 40, 85]]),
            vertex(&[0], &[[70, 85, 88, 95]]),
        ];
        let summary =
            RunSummary { finish_time: Time::from_millis(100), queue_millis: 7, pod_millis: 1, ..Default::default() };
        let record = Record { summary, details: RunDetails { vertices, ..Default::default() } };
        assert_eq!(TimeSplit::of(&record), TimeSplit { queue: 7, pods: 21, jvms: 8, tasks: 57, other: 15 });
        assert_eq!(
            Vec::from_iter(critical_path(&record.details).iter().map(|(at, it)| (*at, it.task))),
            [(0, 1), (2, 0)]
        );
    }
}
