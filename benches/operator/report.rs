//! The samples as tables in Markdown.

use std::{collections::BTreeMap, fs, path::Path};

use anyhow::Result;

/// YARN has no `TezDag` and no standby, so those measures of ours are set against its stock client.
fn counterpart(measure: &str) -> String {
    measure.replace("tezdag", "client").replace("plain-", "").replace("standby-", "")
}

/// Each measure's samples, sorted.
type Samples = BTreeMap<String, Vec<f64>>;

pub fn print(folder: &Path) -> Result<()> {
    let [ours, shuffle, mut scale, finished, history] =
        ["operator", "shuffle", "scale", "finished", "history"].map(|name| read(&folder.join(name)));
    let sides = ["stock", "tuned", "two"].map(|name| read(&folder.join(name)));
    scale.extend(finished.into_iter().chain(history));
    println!("| Median (least to most) | Operator | Stock YARN | Tuned YARN | YARN, two tasks | Ratios to these |");
    println!("|---|---|---|---|---|---|");
    let measures = ours.iter().filter(|(measure, _)| !measure.starts_with("first-"));
    let (compared, alone): (Vec<_>, Vec<_>) =
        measures.partition(|(measure, _)| sides[0].contains_key(&counterpart(measure)));
    for (measure, ours) in compared {
        let theirs = sides.each_ref().map(|side| side.get(&counterpart(measure)));
        let spreads = theirs.map(|side| side.map(|samples| spread(samples)).unwrap_or_default());
        let ratios = theirs.map(|side| side.map_or("-".into(), |it| format!("{:.2}", median(ours) / median(it))));
        println!("| {measure} | {} | {} | {} |", spread(ours), spreads.join(" | "), ratios.join(", "));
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
