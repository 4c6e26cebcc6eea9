//! One run from history, and two side by side.

use std::{cmp::Reverse, collections::BTreeMap};

use tez_api::RunSummary;
use tez_proto::{CounterValues, Record, RunDetails, VertexDetails};

use super::{Block, Cell, charts, link};
use crate::{
    explain::{Explanation, explain},
    nodes::as_recorded,
    picture,
    text::{brief, count, duration, moment},
};

const PAGE: usize = 200;

pub fn path(run: &RunSummary) -> String {
    format!("/runs/{}", run.id)
}

pub fn tiles(run: &RunSummary) -> Block {
    Block::Tiles(vec![
        ("Duration", duration(run.millis())),
        ("Tasks", count(run.tasks)),
        ("Input rows", count(run.input_rows)),
        ("Core seconds", count(run.core_seconds.ceil() as i64)),
        ("GiB seconds", count(run.memory_gib_seconds.ceil() as i64)),
    ])
}

pub fn facts(run: &RunSummary) -> Block {
    let runs_with = |field: &str, value: &String| Cell::of(value).to(link("/runs", &[(field, value)]));
    Block::facts([
        ("DAG", Cell::of(&run.name)),
        ("Phase", Cell::phase(&run.phase)),
        ("Reason", Cell::of(&run.reason)),
        ("Message", Cell::of(&run.message)),
        ("Namespace", runs_with("namespace", &run.namespace)),
        ("User", runs_with("user", &run.user)),
        ("Queue", Cell::of(&run.queue)),
        ("Session", Cell::of(&run.session).to(format!("/sessions/{}/{}", run.namespace, run.session))),
        ("Schedule", Cell::of(&run.schedule).to(format!("/schedules/{}/{}", run.namespace, run.schedule))),
        ("Started", Cell::of(moment(run.start_time))),
        ("Duration", Cell::of(duration(run.millis()))),
        ("Attempt", Cell::of(run.attempt)),
        ("Run id", Cell::of(&run.id)),
        ("DAG id", Cell::of(&run.dag_id)),
        ("Query", Cell::of(&run.query_id)),
        ("Logs", Cell::of(&run.logs)),
    ])
}

pub fn findings(explanation: Explanation) -> Block {
    Block::Findings { summary: explanation.summary, findings: explanation.findings }
}

pub fn overview(record: &Record, earlier: &[RunSummary]) -> Vec<Block> {
    let explanation = explain(record, earlier);
    let split = Block::Picture { title: "Where the time went".into(), svg: charts::time_split(&explanation.millis) };
    let mut blocks = vec![findings(explanation), split];
    if !record.details.vertices.is_empty() {
        blocks.push(Block::Picture { title: "Graph".into(), svg: picture::svg(&as_recorded(&record.details)) });
        blocks.push(vertices(record));
    }
    blocks.extend(sql(record));
    blocks.push(facts(&record.summary));
    let row = |other: &RunSummary| {
        let compare = Cell::of("Compare").to(link("/compare", &[("a", &other.id), ("b", &record.summary.id)]));
        let figures = [duration(other.millis()), count(other.input_rows)].map(Cell::figure);
        [Cell::of(moment(other.start_time)).to(path(other))].into_iter().chain(figures).chain([compare]).collect()
    };
    let columns = ["Started", "Duration", "Input rows", "Beside this one"];
    blocks.push(Block::table(
        "Earlier runs of the same work",
        &columns,
        earlier.iter().map(row),
        "None has succeeded.",
    ));
    blocks
}

pub fn sql(Record { summary, details }: &Record) -> Option<Block> {
    let text = [&details.sql, &summary.sql].into_iter().find(|text| !text.is_empty())?;
    Some(Block::Code { title: "SQL", text: text.clone() })
}

pub fn vertices(Record { summary, details }: &Record) -> Block {
    let (rows_read, rows_written) = (details.rows_read(), details.task_counter("OUTPUT_RECORDS"));
    let most = details.vertices.iter().map(|vertex| vertex.task_millis).max().unwrap_or(0);
    let row = |vertex: &VertexDetails| {
        let longest = vertex.attempts.iter().map(|attempt| attempt.millis()).max().unwrap_or(0);
        vec![
            Cell::of(&vertex.name).to(link(&path(summary), &[("tab", "tasks"), ("vertex", &vertex.name)])),
            Cell::phase(&vertex.state),
            Cell::figure(format!("{}/{}", vertex.succeeded, vertex.tasks.max(0))),
            Cell::figure(duration(vertex.task_millis)).with_bar(vertex.task_millis as f64, most as f64),
            Cell::figure(duration(longest)),
            Cell::figure(count(rows_read(&vertex.counters))),
            Cell::figure(count(rows_written(&vertex.counters))),
        ]
    };
    let columns = ["Vertex", "State", "Tasks", "Task time", "Longest", "Rows read", "Rows written"];
    Block::table("Vertices", &columns, details.vertices.iter().map(row), "It had no vertices.")
}

pub fn timeline(details: &RunDetails) -> Block {
    if details.vertices.iter().all(|vertex| vertex.attempts.is_empty()) {
        return Block::Trouble("No task of this run is recorded.".into());
    }
    let title = "Task attempts by worker. The critical path is outlined, and what did not succeed is red.".into();
    Block::Picture { title, svg: charts::timeline(details) }
}

/// The longest first. With no vertex, those of all.
pub fn tasks(Record { summary, details }: &Record, only: &str, page: usize) -> Vec<Block> {
    let chosen = details.vertices.iter().filter(|vertex| only.is_empty() || vertex.name == only);
    let mut all =
        Vec::from_iter(chosen.flat_map(|vertex| vertex.attempts.iter().map(move |attempt| (vertex, attempt))));
    all.sort_by_key(|(_, attempt)| Reverse(attempt.millis()));
    let (longest, rows_read) = (all.first().map_or(0, |(_, attempt)| attempt.millis()), details.rows_read());
    let rows = all.iter().skip(page.saturating_mul(PAGE)).take(PAGE).map(|(vertex, it)| {
        let name = format!("{}.{}", it.task, it.number);
        vec![
            Cell::of(&vertex.name),
            Cell::of(&name)
                .to(link(&path(summary), &[("tab", "counters"), ("vertex", &vertex.name), ("attempt", &name)])),
            Cell::phase(format!("{:?}", it.state())),
            Cell::of(details.worker_of(it)),
            Cell::figure(duration(it.start)),
            Cell::figure(duration(it.millis())).with_bar(it.millis() as f64, longest as f64),
            Cell::figure(count(rows_read(&it.counters))),
            Cell::prose(brief(&tez_rules::root_cause(&it.diagnostics), 200)),
        ]
    });
    let columns = ["Vertex", "Task and attempt", "State", "Worker", "Start", "Duration", "Rows read", "Diagnostics"];
    let mut blocks =
        vec![Block::table(format!("{} task attempts", count(all.len() as i64)), &columns, rows, "There are none.")];
    let to_page =
        |page: usize| link(&path(summary), &[("tab", "tasks"), ("vertex", only), ("page", &page.to_string())]);
    blocks.push(super::runs::pager(page, all.len() > page.saturating_add(1).saturating_mul(PAGE), to_page));
    if details.omitted_attempts > 0 {
        blocks.push(Block::Trouble(format!("{} more attempts were too many to keep.", details.omitted_attempts)));
    }
    blocks
}

/// Those of the DAG, of a vertex, or of one of its attempts, which is given as TASK.NUMBER.
pub fn counters(details: &RunDetails, vertex: &str, attempt: &str) -> Block {
    let vertex = details.vertices.iter().find(|it| it.name == vertex);
    let task = vertex.and_then(|it| it.attempts.iter().find(|it| format!("{}.{}", it.task, it.number) == attempt));
    let (title, values) = match (vertex, task) {
        (Some(vertex), Some(task)) => (format!("Counters of {} task {attempt}", vertex.name), &task.counters),
        (Some(vertex), None) => (format!("Counters of {}", vertex.name), &vertex.counters),
        _ => ("Counters".to_owned(), &details.counters),
    };
    let rows = by_name(details, values).into_iter();
    let rows = rows.map(|((group, name), value)| vec![Cell::of(group), Cell::of(name), Cell::figure(count(value))]);
    Block::table(title, &["Group", "Counter", "Value"], rows, "It has no counters.")
}

fn by_name<'a>(details: &'a RunDetails, values: &'a Option<CounterValues>) -> BTreeMap<(&'a str, &'a str), i64> {
    let short = |group: &'a str| group.trim_start_matches("org.apache.tez.common.counters.");
    details.named(values).map(|(group, name, value)| ((short(group), name), value)).collect()
}

pub fn logs(Record { summary, details }: &Record) -> Vec<Block> {
    let texts = [("Diagnostics", &details.diagnostics), ("The end of its log", &details.log_tail)];
    let kept = texts.into_iter().filter(|(_, text)| !text.is_empty());
    let rest = if summary.logs.is_empty() {
        "History keeps the log of what failed. A session's logDirectory keeps all.".to_owned()
    } else {
        format!("All of its logs are in {}. `kubectl tez logs {}` prints them.", summary.logs, summary.id)
    };
    kept.map(|(title, text)| Block::Code { title, text: text.clone() }).chain([Block::Trouble(rest)]).collect()
}

pub fn side_by_side(runs: [&Record; 2]) -> Vec<Block> {
    let column = |record: &Record| {
        let run = &record.summary;
        let head = Block::Tabs(vec![(
            Cell::of(format!("{} at {}", brief(&run.name, 40), moment(run.start_time))).to(path(run)),
            true,
        )]);
        vec![head, tiles(run), findings(explain(record, &[])), vertices(record)]
    };
    let [first, second] = runs.map(|record| by_name(&record.details, &record.details.counters));
    let names = std::collections::BTreeSet::from_iter(first.keys().chain(second.keys()));
    let rows = names.into_iter().filter(|name| first.get(name) != second.get(name)).map(|name| {
        let [before, after] = [&first, &second].map(|all| all.get(name).copied().unwrap_or(0));
        let factor = if before == 0 { String::new() } else { format!("× {:.2}", after as f64 / before as f64) };
        vec![
            Cell::of(name.0),
            Cell::of(name.1),
            Cell::figure(count(before)),
            Cell::figure(count(after)),
            Cell::figure(factor),
        ]
    });
    let columns = ["Group", "Counter", "First", "Second", "Change"];
    vec![Block::Columns(runs.map(column).into()), Block::table("Counters that differ", &columns, rows, "None differs.")]
}
