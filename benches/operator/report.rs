//! The samples as tables in Markdown.

use std::{collections::BTreeMap, fs, path::Path};

use anyhow::Result;

/// Ours, YARN's counterpart, and the most that ours may be of stock YARN's.
const ROWS: [(&str, &str, f64); 9] = [
    ("cold-tezdag-ms", "cold-client-ms", 0.5),
    ("cold-client-ms", "cold-client-ms", 0.5),
    ("warm-client-ms", "warm-client-ms", 0.6),
    ("warm-tezdag-ms", "warm-client-ms", 1.0),
    ("200-tasks-ms", "200-tasks-ms", 0.45),
    ("wordcount-100mb-ms", "wordcount-100mb-ms", 0.8),
    ("wordcount-1000mb-ms", "wordcount-1000mb-ms", f64::NAN),
    ("stop-ms", "stop-ms", 0.25),
    ("idle-memory-mib", "idle-memory-mib", 0.1),
];

/// Each measure's samples, sorted.
type Samples = BTreeMap<String, Vec<f64>>;

pub fn print(folder: &Path) -> Result<()> {
    let [ours, stock, tuned, shuffle, scale] =
        ["operator", "stock", "tuned", "shuffle", "scale"].map(|name| read(&folder.join(name)));
    println!(
        "| Median (least to most) | Operator | Stock YARN | Tuned YARN | To stock | Goal | To tuned |\n|---|---|---|---|---|---|---|"
    );
    for (own, theirs, goal) in ROWS {
        let (Some(ours), Some(stock), Some(tuned)) = (ours.get(own), stock.get(theirs), tuned.get(theirs)) else {
            continue;
        };
        let [to_stock, to_tuned] = [stock, tuned].map(|theirs| median(ours) / median(theirs));
        let goal = if goal.is_nan() {
            String::new()
        } else {
            format!("{goal}{}", if to_stock > goal { ", missed" } else { "" })
        };
        println!(
            "| {own} | {} | {} | {} | {to_stock:.2} | {goal} | {to_tuned:.2} |",
            spread(ours),
            spread(stock),
            spread(tuned)
        );
    }
    println!("\n| Measure | Median (least to most) |\n|---|---|");
    let has_row = |measure: &str| ROWS.iter().any(|row| row.0 == measure) || measure.starts_with("first-");
    for (side, samples) in [("operator ", ours), ("stock ", stock), ("tuned ", tuned), ("", shuffle), ("", scale)] {
        samples
            .iter()
            .filter(|(measure, _)| !has_row(measure))
            .for_each(|(measure, all)| println!("| {side}{measure} | {} |", spread(all)));
    }
    Ok(())
}

fn read(file: &Path) -> Samples {
    let mut samples = Samples::new();
    for (measure, value) in fs::read_to_string(file).unwrap_or_default().lines().filter_map(|line| line.split_once(' '))
    {
        samples.entry(measure.to_owned()).or_default().push(value.parse().unwrap_or(f64::NAN));
    }
    samples.values_mut().for_each(|values| values.sort_by(f64::total_cmp));
    samples
}

fn median(sorted: &[f64]) -> f64 {
    (sorted[(sorted.len() - 1) / 2] + sorted[sorted.len() / 2]) / 2.0
}

fn spread(sorted: &[f64]) -> String {
    let [middle, least, most] = [median(sorted), sorted[0], sorted[sorted.len() - 1]]
        .map(|it| format!("{it:.*}", if it < 20.0 { 2 } else { 0 }));
    if sorted.len() == 1 { middle } else { format!("{middle} ({least} to {most})") }
}
