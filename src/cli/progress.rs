//! A DAG's progress: a bar for each vertex on a terminal, and otherwise a line for each change.

use std::collections::BTreeMap;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use crate::api::{DagStatus, VertexStatus};

pub struct Progress {
    dag: String,
    bars: MultiProgress,
    vertices: BTreeMap<String, (ProgressBar, String)>,
    last_retry: Option<String>,
}

impl Progress {
    pub fn new(dag: &str) -> Self {
        Self { dag: dag.to_owned(), bars: MultiProgress::new(), vertices: BTreeMap::new(), last_retry: None }
    }

    pub fn show(&mut self, status: &DagStatus) {
        let retry = status.message.clone().filter(|_| status.retry_time.is_some());
        if let Some(message) = retry.as_ref().filter(|_| retry != self.last_retry) {
            self.bars.suspend(|| super::say(format_args!("{}: {message}; trying again", self.dag)));
        }
        self.last_retry = retry;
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
        self.vertices.values().for_each(|(bar, _)| bar.abandon());
        if !self.bars.is_hidden() && !self.vertices.is_empty() {
            eprintln!();
        }
    }
}

fn describe(vertex: &VertexStatus) -> String {
    let total = vertex.total.map_or("?".into(), |total| total.to_string());
    format!("{}/{total} {}", vertex.succeeded, vertex.state)
}
