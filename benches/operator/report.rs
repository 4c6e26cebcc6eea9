//! The samples as tables in Markdown.

use std::{collections::BTreeMap, fs, path::Path};

use anyhow::Result;

/// YARN has no `TezDag`, so those measures of ours are set against its stock client.
fn counterpart(measure: &str) -> String {
    measure.replace("tezdag", "client")
}

/// Each measure's samples, sorted.
type Samples = BTreeMap<String, Vec<f64>>;

pub fn print(folder: &Path) -> Result<()> {
    let [ours, stock, tuned, shuffle, mut scale, finished] =
        ["operator", "stock", "tuned", "shuffle", "scale", "finished"].map(|name| read(&folder.join(name)));
    scale.extend(finished);
    println!(
        "| Median (least to most) | Operator | Stock YARN | Tuned YARN | To stock | To tuned |\n|---|---|---|---|---|---|"
    );
    let measures = ours.iter().filter(|(measure, _)| !measure.starts_with("first-"));
    let (compared, alone): (Vec<_>, Vec<_>) =
        measures.partition(|(measure, _)| stock.contains_key(&counterpart(measure)));
    for (measure, ours) in compared {
        let sides = [&stock, &tuned].map(|side| side.get(&counterpart(measure)));
        let [stock, tuned] = sides.map(|side| side.map(|samples| spread(samples)).unwrap_or_default());
        let ratio = |theirs: &Vec<f64>| format!("{:.2}", median(ours) / median(theirs));
        let [to_stock, to_tuned] = sides.map(|side| side.map(ratio).unwrap_or_default());
        println!("| {measure} | {} | {stock} | {tuned} | {to_stock} | {to_tuned} |", spread(ours));
    }
    println!("\n| Measure | Median (least to most) |\n|---|---|");
    for (measure, all) in alone.into_iter().chain(&shuffle).chain(&scale) {
        println!("| {measure} | {} |", spread(all));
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
