//! Many runs: as a list, and as sums.

use tez_api::RunSummary;

use super::{Block, Cell, charts, link, run};
use crate::{
    Grouping, UsageRow,
    text::{brief, count, duration, moment},
};

pub fn table(title: &str, runs: &[RunSummary]) -> Block {
    let row = |it: &RunSummary| {
        vec![
            Cell::of(brief(if it.query_id.is_empty() || it.sql.is_empty() { &it.name } else { &it.sql }, 50))
                .to(run::path(it)),
            Cell::phase(&it.phase),
            Cell::of(&it.namespace),
            Cell::of(&it.user),
            Cell::of(moment(it.finish_time)),
            Cell::figure(duration(it.millis())),
            Cell { style: "faint", ..Cell::of(&it.id) },
        ]
    };
    Block::table(
        title,
        &["Name", "Phase", "Namespace", "User", "Ended", "Duration", "Id"],
        runs.iter().map(row),
        "No run was found. A run is recorded when it ends.",
    )
}

pub fn pager(page: usize, has_more: bool, to_page: impl Fn(usize) -> String) -> Block {
    let back = page.checked_sub(1).map(|page| Cell::of("Previous page").to(to_page(page)));
    let on = has_more.then(|| Cell::of("Next page").to(to_page(page + 1)));
    Block::Tabs(back.into_iter().chain(on).map(|cell| (cell, false)).collect())
}

pub fn usage(by: Grouping, rows: &[UsageRow]) -> Block {
    let most = |figure: fn(&UsageRow) -> f64| rows.iter().map(figure).fold(0.0, f64::max);
    let (cores, memory, heading) = (most(|it| it.core_seconds), most(|it| it.memory_gib_seconds), format!("{by:?}"));
    let row = |it: &UsageRow| {
        let name = match by {
            _ if it.name.is_empty() => Cell::of("(none)"),
            Grouping::User | Grouping::Namespace => {
                Cell::of(&it.name).to(link("/runs", &[(&heading.to_lowercase(), &it.name)]))
            }
            _ => Cell::of(&it.name),
        };
        vec![
            name,
            Cell::figure(count(it.runs)),
            Cell::figure(count(it.failed)),
            Cell::figure(count(it.core_seconds.ceil() as i64)).with_bar(it.core_seconds, cores),
            Cell::figure(count(it.memory_gib_seconds.ceil() as i64)).with_bar(it.memory_gib_seconds, memory),
        ]
    };
    let columns = [&heading, "Runs", "Failed", "Core seconds", "GiB seconds"];
    Block::table(
        format!("By {}", heading.to_lowercase()),
        &columns,
        rows.iter().map(row),
        "Nothing has run in this time.",
    )
}

pub fn totals(days: &[UsageRow]) -> Vec<Block> {
    let sum = |figure: fn(&UsageRow) -> f64| count(days.iter().map(figure).sum::<f64>().ceil() as i64);
    let tiles = Block::Tiles(vec![
        ("Runs", sum(|it| it.runs as f64)),
        ("Failed", sum(|it| it.failed as f64)),
        ("Core seconds", sum(|it| it.core_seconds)),
        ("GiB seconds", sum(|it| it.memory_gib_seconds)),
    ]);
    let values = Vec::from_iter(days.iter().map(|day| (day.name.clone(), day.core_seconds)));
    let title = "Core seconds on each day with runs".into();
    let chart = (!days.is_empty()).then(|| Block::Picture { title, svg: charts::columns(&values, "core seconds") });
    [tiles].into_iter().chain(chart).collect()
}
