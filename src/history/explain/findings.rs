//! What is wrong with a run. Each test has a floor, below which nothing would be worth changing.

use serde::Serialize;
use tez_api::RunSummary;
use tez_proto::{Record, RunDetails, TaskAttemptDetails, VertexDetails, task_attempt_details::State};
use tez_rules::root_cause;

use super::TimeSplit;
use crate::text::{brief, count, duration};

const MOST: usize = 12;
const LONG_WAIT_MILLIS: i64 = 30_000;
const SKEWED_ROWS: i64 = 100_000;
const STRAGGLER_MILLIS: i64 = 10_000;
const SPILLED_MIB: i64 = 32;
const COLLECTING_MILLIS: i64 = 3000;
const LARGE_TASK_MB: i64 = 2048;
const SLOWER_MILLIS: i64 = 5000;

#[derive(Debug, Serialize)]
pub struct Finding {
    pub kind: Kind,
    pub text: String,
    /// The setting or change that would help.
    pub advice: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Kind {
    Failure,
    Slower,
    Waiting,
    Skew,
    Straggler,
    LostWorker,
    Retries,
    GarbageCollection,
    Spills,
    UnusedMemory,
}

impl std::fmt::Display for Kind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::LostWorker => f.write_str("Lost worker"),
            Self::GarbageCollection => f.write_str("Garbage collection"),
            Self::UnusedMemory => f.write_str("Unused memory"),
            one_word => write!(f, "{one_word:?}"),
        }
    }
}

fn finding(kind: Kind, text: String, advice: impl Into<String>) -> Option<Finding> {
    Some(Finding { kind, text, advice: advice.into() })
}

pub fn all(Record { summary, details }: &Record, time: &TimeSplit, earlier: &[RunSummary]) -> Vec<Finding> {
    let mut all = vec![failure(summary), slower(summary, earlier), waiting(summary, time), lost_workers(details)];
    for vertex in &details.vertices {
        all.push(skew(details, vertex).or_else(|| straggler(details, vertex)));
        all.extend([retries, garbage_collection, spills, unused_memory].map(|test| test(details, vertex)));
    }
    let mut all = Vec::from_iter(all.into_iter().flatten());
    all.sort_by_key(|finding| finding.kind);
    all.truncate(MOST);
    all
}

fn failure(run: &RunSummary) -> Option<Finding> {
    if !run.has_failed() {
        return None;
    }
    let lacks_memory = ["OutOfMemoryError", "of memory", "for its memory"].iter().any(|it| run.message.contains(it));
    let advice = match run.reason.as_str() {
        _ if lacks_memory => "Raise the memory in `resources`, or hive.tez.container.size for Hive.".to_owned(),
        "DeadlineExceeded" => "Raise `deadline`, or the session's `dagDeadline`.".to_owned(),
        "MasterLost" => {
            "Set `retries`, or the session's `recovery`. If it happens again, raise `master.resources`.".to_owned()
        }
        "Cancelled" | "Killed" => "Run it again if that was not meant.".to_owned(),
        _ => format!("Mend that cause. `kubectl tez logs {}` shows what it logged.", run.id),
    };
    finding(Kind::Failure, format!("It did not succeed: {}", run.message), advice)
}

fn slower(run: &RunSummary, earlier: &[RunSummary]) -> Option<Finding> {
    let usual = |figure: fn(&RunSummary) -> i64| median(earlier.iter().map(figure).collect());
    let (millis, rows, tasks) = (usual(RunSummary::millis)?, usual(|it| it.input_rows)?, usual(|it| it.tasks)?);
    if run.millis() < millis * 2 || run.millis() < millis + SLOWER_MILLIS {
        return None;
    }
    let (change, advice) = if run.input_rows / 3 > rows / 2 {
        (
            format!("It read {} rows, where they read {}.", count(run.input_rows), count(rows)),
            "If the input is right, raise the session's `workers.max`.",
        )
    } else if run.tasks != tasks {
        (
            format!("It had {} tasks, where they had {tasks}.", run.tasks),
            "Look for a change of `parallelism`, or of the input's files.",
        )
    } else {
        ("Its rows and tasks are as theirs.".to_owned(), "Compare the two runs' vertices in `kubectl tez ui`.")
    };
    let text = format!(
        "It ran for {}, and earlier runs of the same work for {}. {change}",
        duration(run.millis()),
        duration(millis)
    );
    finding(Kind::Slower, text, advice)
}

fn waiting(run: &RunSummary, time: &TimeSplit) -> Option<Finding> {
    let (millis, what, advice) = if time.queue >= time.pods {
        let advice = if run.queue.is_empty() {
            "Raise its `priority`, or give it a pool of sessions with `sessionSelector`."
        } else {
            "Raise its `priority` or the queue's `guaranteed`, or give it a pool of sessions with `sessionSelector`."
        };
        (time.queue, "its queue or session", advice)
    } else {
        (
            time.pods,
            "pods",
            "Keep pods ready with a longer `idleTimeout` and `workers.min`, or give its queue more room.",
        )
    };
    if millis < LONG_WAIT_MILLIS || millis < time.total() / 2 {
        return None;
    }
    finding(Kind::Waiting, format!("It waited {} for {what}, which is most of its time.", duration(millis)), advice)
}

fn skew(details: &RunDetails, vertex: &VertexDetails) -> Option<Finding> {
    let rows_read = details.rows_read();
    let (worst, rows, usual) = outlier(vertex, |attempt| rows_read(&attempt.counters))?;
    if rows < SKEWED_ROWS || rows / 5 < usual {
        return None;
    }
    let text = format!(
        "Task {} of {} read {} rows in {}, where the usual task read {}.",
        worst.task,
        vertex.name,
        count(rows),
        duration(worst.millis()),
        count(usual)
    );
    let advice = if vertex.inputs.is_empty() {
        "One input file is large and cannot be split. Store it as several, or uncompressed."
    } else {
        "A few keys have most rows. Filter or salt those keys, or use a combiner. For Hive, set hive.groupby.skewindata."
    };
    finding(Kind::Skew, text, advice)
}

fn straggler(details: &RunDetails, vertex: &VertexDetails) -> Option<Finding> {
    // A task may be started early, and then it only waits until its inputs are done.
    let inputs = vertex.inputs.iter().filter_map(|place| details.vertices.get(*place as usize));
    let fed = inputs.flat_map(|input| &input.attempts).map(|attempt| attempt.finish).max().unwrap_or(0);
    let (worst, millis, usual) = outlier(vertex, |it| it.finish.saturating_sub(it.start.max(fed)).max(0))?;
    if millis / 3 < usual || millis - usual < STRAGGLER_MILLIS {
        return None;
    }
    let text = format!(
        "Task {} of {} took {} on {}, where the usual task took {}, and its rows do not explain that.",
        worst.task,
        vertex.name,
        duration(millis),
        details.worker_of(worst),
        duration(usual)
    );
    finding(Kind::Straggler, text, "Set tez.am.speculation.enabled, so that Tez starts a second copy of such a task.")
}

fn lost_workers(details: &RunDetails) -> Option<Finding> {
    let lost =
        Vec::from_iter(details.vertices.iter().flat_map(|vertex| &vertex.attempts).filter(|it| went_with_worker(it)));
    let first = lost.first()?;
    let text = format!("It lost {}, and with that the work of {} task attempts.", details.worker_of(first), lost.len());
    finding(
        Kind::LostWorker,
        text,
        "Keep workers off nodes that may go, with `workers.podTemplate`, and within the queue's `guaranteed`.",
    )
}

fn went_with_worker(attempt: &TaskAttemptDetails) -> bool {
    attempt.cause == "NODE_FAILED" || ["was lost", "was given back"].iter().any(|it| attempt.diagnostics.contains(it))
}

fn retries(_: &RunDetails, vertex: &VertexDetails) -> Option<Finding> {
    let failed =
        Vec::from_iter(vertex.attempts.iter().filter(|it| it.state() == State::Failed && !went_with_worker(it)));
    let first = failed.first().filter(|_| vertex.state == "SUCCEEDED")?;
    let text = format!(
        "{} of the attempts of {} failed before a retry. The first was of task {}: {}",
        failed.len(),
        vertex.name,
        first.task,
        brief(&root_cause(&first.diagnostics), 300)
    );
    finding(
        Kind::Retries,
        text,
        "Mend that cause. A task that fails tez.am.task.max.failed.attempts times fails its DAG.",
    )
}

fn garbage_collection(details: &RunDetails, vertex: &VertexDetails) -> Option<Finding> {
    let millis = details.task_counter("GC_TIME_MILLIS")(&vertex.counters);
    if millis < COLLECTING_MILLIS || millis < vertex.task_millis / 4 {
        return None;
    }
    let text = format!(
        "The tasks of {} collected garbage for {} of their {}.",
        vertex.name,
        duration(millis),
        duration(vertex.task_millis)
    );
    finding(
        Kind::GarbageCollection,
        text,
        format!("Raise their memory from {} MiB, in `resources` or hive.tez.container.size.", vertex.memory_mb),
    )
}

fn spills(details: &RunDetails, vertex: &VertexDetails) -> Option<Finding> {
    let mib = details.task_counter("ADDITIONAL_SPILLS_BYTES_WRITTEN")(&vertex.counters) >> 20;
    if mib < SPILLED_MIB {
        return None;
    }
    let text = format!(
        "The tasks of {} wrote {} MiB to disk and read them again, for want of memory to sort in.",
        vertex.name,
        count(mib)
    );
    finding(Kind::Spills, text, "Raise tez.runtime.io.sort.mb with the tasks' memory, or use more tasks.")
}

fn unused_memory(details: &RunDetails, vertex: &VertexDetails) -> Option<Finding> {
    let heap = details.task_counter("COMMITTED_HEAP_BYTES");
    let (used, asked) = (vertex.attempts.iter().map(|it| heap(&it.counters) >> 20).max()?, i64::from(vertex.memory_mb));
    if asked < LARGE_TASK_MB || !(1..asked / 4).contains(&used) {
        return None;
    }
    let text = format!(
        "The tasks of {} asked for {asked} MiB each, and none had a heap of more than {used} MiB.",
        vertex.name
    );
    finding(
        Kind::UnusedMemory,
        text,
        "Halve their memory, in `resources` or hive.tez.container.size, so that more of them fit.",
    )
}

/// Of the attempts that succeeded: the one with the largest figure, that figure, and the median of the others'.
fn outlier(
    vertex: &VertexDetails,
    figure: impl Fn(&TaskAttemptDetails) -> i64,
) -> Option<(&TaskAttemptDetails, i64, i64)> {
    let succeeded = vertex.attempts.iter().filter(|attempt| attempt.state() == State::Succeeded);
    let mut figures = Vec::from_iter(succeeded.map(|attempt| (figure(attempt), attempt)));
    let place = (0..figures.len()).max_by_key(|place| figures[*place].0)?;
    let (largest, worst) = figures.swap_remove(place);
    Some((worst, largest, median(figures.into_iter().map(|(figure, _)| figure).collect())?))
}

fn median(mut figures: Vec<i64>) -> Option<i64> {
    figures.sort_unstable();
    figures.get(figures.len() / 2).copied()
}
