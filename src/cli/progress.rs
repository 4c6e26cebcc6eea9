//! A DAG's progress: a bar for each vertex on a terminal, and otherwise a line for each change.

use std::collections::BTreeMap;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use tez_api::{DagPhase, DagStatus, Reason, VertexStatus};

use super::{describe::printable, files::Work};

pub struct Progress {
    dag: String,
    bars: MultiProgress,
    vertices: BTreeMap<String, (ProgressBar, String)>,
    last_wait: Option<String>,
}

impl Progress {
    pub fn new(dag: &str, bars: &MultiProgress) -> Self {
        Self { dag: dag.to_owned(), bars: bars.clone(), vertices: BTreeMap::new(), last_wait: None }
    }

    pub fn show(&mut self, status: &DagStatus) {
        let is_routine =
            status.is_finished() || matches!(status.reason, Some(Reason::Starting | Reason::SessionRestarting));
        let wait = if is_routine { None } else { status.message.clone() };
        if wait != self.last_wait
            && let Some(message) = &wait
        {
            self.bars.suspend(|| super::say(format_args!("{}: {}", self.dag, printable(message))));
        }
        self.last_wait = wait;
        let width = status.vertices.iter().map(|vertex| vertex.name.chars().count()).max().unwrap_or(0);
        for vertex in &status.vertices {
            let (bar, shown) = self.vertices.entry(vertex.name.clone()).or_insert_with(|| {
                let style =
                    ProgressStyle::with_template("{prefix} [{bar:30}] {msg}").unwrap_or(ProgressStyle::default_bar());
                let bar = self.bars.add(ProgressBar::new(1)).with_style(style.progress_chars("=> "));
                (bar.with_prefix(format!("{:width$}", vertex.name)), String::new())
            });
            let text = describe(vertex);
            if text != *shown && self.bars.is_hidden() {
                super::say(format_args!("{}: {} {text}", self.dag, vertex.name));
            }
            bar.set_length(vertex.total.map_or(1, |total| total.unsigned_abs().into()));
            bar.set_position(vertex.succeeded.unsigned_abs().into());
            bar.set_message(text.clone());
            *shown = text;
        }
    }

    /// Leaves the bars standing as they are.
    pub fn finish(self) {
        for (bar, _) in self.vertices.values() {
            bar.abandon();
        }
        if !self.bars.is_hidden() && !self.vertices.is_empty() {
            eprintln!();
        }
    }
}

fn describe(vertex: &VertexStatus) -> String {
    let total = vertex.total.map_or("?".into(), |total| total.to_string());
    format!("{}/{total} {}", vertex.succeeded, vertex.state)
}

/// Says how a DAG ended, and returns whether that is as it should be.
pub fn report(work: &Work, status: &DagStatus) -> bool {
    let (name, phase) = (&work.name, status.phase.unwrap_or(DagPhase::Pending));
    let cause = status
        .reason
        .as_ref()
        .map(|reason| format!(" ({reason}): {}", printable(status.message.as_deref().unwrap_or_default())));
    if phase.is_failure() {
        let is_allowed = work.spec.allow_failure == Some(true);
        eprintln!(
            "{name}: {phase:?}{}{}",
            if is_allowed { ", which is allowed" } else { "" },
            cause.unwrap_or_default()
        );
        return is_allowed;
    }
    let time = status.duration.as_ref().map(|time| format!(" in {time}"));
    super::say(format_args!("{name}: {phase:?}{}", time.or(cause).unwrap_or_default()));
    for (key, value) in status.outputs.iter().flatten() {
        super::say(printable(&format!("{name}: output {key}={value}")));
    }
    true
}
