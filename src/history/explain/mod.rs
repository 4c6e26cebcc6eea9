//! Why a run failed, where its time went, and what would help. Pure.

mod findings;
mod time;

use serde::Serialize;
use tez_api::RunSummary;
use tez_proto::Record;

use crate::text::duration;

pub use findings::{Finding, Kind};
pub use time::{TimeSplit, critical_path};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    pub run: RunSummary,
    /// How it ended and where its time went, in a few sentences.
    pub summary: Vec<String>,
    pub millis: TimeSplit,
    /// The task attempts that each had to wait for the one before.
    pub critical_path: Vec<Step>,
    /// A healthy run has none.
    pub findings: Vec<Finding>,
}

#[derive(Debug, Serialize)]
pub struct Step {
    pub vertex: String,
    pub task: u32,
    pub worker: String,
    pub millis: i64,
}

/// `earlier` are runs of the same work that succeeded.
pub fn explain(record: &Record, earlier: &[RunSummary]) -> Explanation {
    let (Record { summary: run, details }, millis) = (record, TimeSplit::of(record));
    let steps = critical_path(details).into_iter().map(|(vertex, attempt)| Step {
        vertex: details.vertices[vertex].name.clone(),
        task: attempt.task,
        worker: details.worker_of(attempt).to_owned(),
        millis: attempt.millis(),
    });
    let critical_path = Vec::from_iter(steps);
    let mut summary = vec![format!("{} ended as {} after {}.", run.name, run.phase, duration(millis.total()))];
    let parts = millis.parts().into_iter().filter(|(_, part)| *part > 0 && part.saturating_mul(50) >= millis.total());
    let parts = Vec::from_iter(parts.map(|(name, part)| format!("{} {name}", duration(part))));
    if parts.len() > 1 {
        summary.push(format!("It spent {}.", parts.join(", ")));
    }
    if let Some(longest) = critical_path.iter().max_by_key(|step| step.millis) {
        let Step { vertex, task, worker, millis } = longest;
        summary.push(format!(
            "The longest task on its critical path was task {task} of {vertex}, with {} on {worker}.",
            duration(*millis)
        ));
    }
    let findings = findings::all(record, &millis, earlier);
    Explanation { run: run.clone(), summary, millis, critical_path, findings }
}
