//! A pipeline's or a schedule's runs, with a row for each run and a column for each step.

use std::collections::BTreeMap;

use tez_api::RunSummary;

use super::{Block, Cell, Table, run};

const MOST_RUNS: usize = 30;

/// Each step is given as its name and its `work`. The runs are the newest first, so a step shows its last attempt.
pub fn of(steps: &[(String, String)], runs: &[RunSummary]) -> Block {
    let mut order = Vec::new();
    let mut cells = BTreeMap::<(String, &str), &RunSummary>::new();
    for it in runs {
        let row = if it.run.is_empty() { format!("revision {}", it.revision) } else { it.run.clone() };
        if !order.contains(&row) {
            if order.len() == MOST_RUNS {
                continue;
            }
            order.push(row.clone());
        }
        cells.entry((row, &it.work)).or_insert(it);
    }
    let row = |name: &String| {
        let cell = |(_, work): &(String, String)| {
            cells.get(&(name.clone(), work)).map(|it| Cell::phase(&it.phase).to(run::path(it))).unwrap_or_default()
        };
        [Cell::of(name)].into_iter().chain(steps.iter().map(cell)).collect()
    };
    Block::Table(Table {
        title: "Runs by step".into(),
        columns: ["Run".to_owned()].into_iter().chain(steps.iter().map(|(name, _)| name.clone())).collect(),
        rows: order.iter().map(row).collect(),
        empty: "No step has ended yet.",
    })
}
