//! How long pages take through `kubectl tez ui`, with much in the dev cluster's history.

use std::{path::Path, process::Stdio};

use anyhow::{Context, Result, ensure};
use tez_api::{RunSummary, Time};
use tez_history::Store;
use tez_proto::{CounterValues, Record, RunDetails, TaskAttemptDetails, VertexDetails};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::Command,
};

const RUNS: i64 = 100_000;
const COUNTERS: u32 = 24;
/// Each with its path, and words that it must have.
const PAGES: [(&str, &str, &str); 9] = [
    ("overview", "/", "step-0"),
    ("runs", "/runs", "step-0"),
    ("search", "/runs?text=table_99999+", "run-99999"),
    ("search-by-user", "/runs?user=user-7&phase=Failed&since=7d", "Failed"),
    ("usage", "/usage", "user-49"),
    ("small-run", "/runs/run-1", "Vertex 4"),
    ("large-run", "/runs/run-0", "50,000"),
    ("large-timeline", "/runs/run-0?tab=timeline", "worker-49"),
    ("large-tasks", "/runs/run-0?tab=tasks", "50,000 task attempts"),
];

pub async fn run(database: &Path) -> Result<()> {
    let store = Store::open_file(database).await?;
    for first in (0..RUNS).step_by(1000) {
        store.add(&Vec::from_iter((first..first + 1000).map(|number| record(number).to_message()))).await?;
    }
    let mut ui = Command::new(env!("CARGO_BIN_EXE_kubectl-tez"));
    let mut ui = ui.args(["ui", "--port=8417"]).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
    let greeting =
        BufReader::new(ui.stdout.take().context("no output")?).lines().next_line().await?.unwrap_or_default();
    let cookie = format!("tez-8417={}", greeting.split_once("key=").context("no link")?.1);
    for _ in 0..7 {
        for (name, path, words) in PAGES {
            let options =
                ["-sS", "--cookie", &cookie, "-w", "\n%{time_total}", &format!("http://localhost:8417{path}")];
            let output = String::from_utf8(Command::new("curl").args(options).output().await?.stdout)?;
            let (page, seconds) = output.rsplit_once('\n').context("no time")?;
            ensure!(page.contains(words), "{path} lacks {words}: {page:.3000}");
            println!("page-{name}-ms {}", seconds.parse::<f64>()? * 1000.0);
        }
    }
    Ok(())
}

/// The runs spread over the last 23 days. The newest has 50,000 tasks, and all others ten.
fn record(number: i64) -> Record {
    let (tasks, end) = (if number == 0 { 10_000 } else { 2 }, Time::now().0.as_millisecond() - number * 20_000);
    let counters =
        Some(CounterValues { names: (0..COUNTERS).collect(), values: (0..COUNTERS).map(|it| 7 << it).collect() });
    let vertex = |place: u32| {
        let attempt = |task: u32| {
            let start = i64::from(place * tasks + task) * 10;
            let (finish, counters) = (start + 3000 + i64::from(task % 900), counters.clone());
            let (worker, jvm) = (Some(task % 100), task / 100 % 4);
            TaskAttemptDetails {
                task,
                ready: start,
                placed: start,
                start,
                finish,
                worker,
                jvm,
                counters,
                ..Default::default()
            }
        };
        let (name, inputs) = (format!("Vertex {place}"), Vec::from_iter(place.checked_sub(1)));
        VertexDetails { name, inputs, attempts: (0..tasks).map(attempt).collect(), ..Default::default() }
    };
    let details = RunDetails {
        vertices: (0..5).map(vertex).collect(),
        counter_names: (0..COUNTERS).map(|it| format!("Group::COUNTER_{it}")).collect(),
        workers: (0..100.min(tasks)).map(|it| format!("worker-{it}")).collect(),
        ..Default::default()
    };
    let summary = RunSummary {
        id: format!("run-{number}"),
        name: format!("step-{}", number % 500),
        work: format!("step-{}", number % 500),
        namespace: format!("team-{}", number % 20),
        queue: format!("queue-{}", number % 5),
        user: format!("user-{}", number % 50),
        phase: if number % 13 == 1 { "Failed" } else { "Succeeded" }.into(),
        sql: format!("select {} from table_{number}; --", "a_column, ".repeat(30)),
        start_time: Time::from_millis(end - 600_000),
        finish_time: Time::from_millis(end),
        core_seconds: 60.0,
        tasks: i64::from(5 * tasks),
        ..Default::default()
    };
    Record { summary, details }
}
