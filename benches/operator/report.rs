//! The samples as tables in Markdown.

use std::{collections::BTreeMap, fs, path::Path};

use anyhow::Result;

/// Each of our measures with its counterpart on YARN.
const ROWS: [(&str, &str); 9] = [
    ("cold-tezdag-ms", "cold-client-ms"),
    ("cold-client-ms", "cold-client-ms"),
    ("warm-client-ms", "warm-client-ms"),
    ("warm-tezdag-ms", "warm-client-ms"),
    ("200-tasks-ms", "200-tasks-ms"),
    ("wordcount-100mb-ms", "wordcount-100mb-ms"),
    ("wordcount-1000mb-ms", "wordcount-1000mb-ms"),
    ("stop-ms", "stop-ms"),
    ("idle-memory-mib", "idle-memory-mib"),
];

/// Each measure's samples, sorted.
type Samples = BTreeMap<String, Vec<f64>>;

pub fn print(folder: &Path) -> Result<()> {
    let [ours, stock, tuned, shuffle, mut scale, finished] =
        ["operator", "stock", "tuned", "shuffle", "scale", "finished"].map(|name| read(&folder.join(name)));
    scale.extend(finished);
    println!(
        "| Median (least to most) | Operator | Stock YARN | Tuned YARN | To stock | To tuned |\n|---|---|---|---|---|---|"
    );
    for (own, theirs) in ROWS {
        let (Some(ours), Some(stock), Some(tuned)) = (ours.get(own), stock.get(theirs), tuned.get(theirs)) else {
            continue;
        };
        let [to_stock, to_tuned] = [stock, tuned].map(|theirs| median(ours) / median(theirs));
        println!(
            "| {own} | {} | {} | {} | {to_stock:.2} | {to_tuned:.2} |",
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
