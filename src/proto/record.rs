//! One run as history keeps it.

use prost::Message;
use tez_api::RunSummary;

use crate::{CounterValues, RunDetails, RunRecord, TaskAttemptDetails};

const OF_TASKS: &str = "org.apache.tez.common.counters.TaskCounter";

#[derive(Clone, Debug, Default)]
pub struct Record {
    pub summary: RunSummary,
    pub details: RunDetails,
}

impl Record {
    /// Takes a master's details in place of the little that status has, and adds what the tasks took.
    pub fn add(&mut self, details: RunDetails) {
        for vertex in &details.vertices {
            let seconds = vertex.task_millis.max(0) as f64 / 1000.0;
            self.summary.core_seconds += seconds * f64::from(vertex.cores.max(0));
            self.summary.memory_gib_seconds += seconds * f64::from(vertex.memory_mb.max(0)) / 1024.0;
        }
        self.details = details;
    }

    pub fn to_message(&self) -> RunRecord {
        let summary = tez_api::compact(&self.summary).to_string();
        RunRecord { summary, details: self.details.encode_to_vec() }
    }

    pub fn from_message(message: &RunRecord) -> std::io::Result<Self> {
        Ok(Self { summary: serde_json::from_str(&message.summary)?, details: Message::decode(&message.details[..])? })
    }
}

impl RunDetails {
    /// Each with its group and its name.
    pub fn named<'a>(&'a self, counters: &'a Option<CounterValues>) -> impl Iterator<Item = (&'a str, &'a str, i64)> {
        counters.iter().flat_map(|all| all.names.iter().zip(&all.values)).filter_map(|(place, value)| {
            let (group, name) = self.counter_names.get(*place as usize)?.split_once("::")?;
            Some((group, name, *value))
        })
    }

    /// Returns a function that reads this one of Tez's task counters, which is 0 where it is absent.
    pub fn task_counter(&self, name: &str) -> impl Fn(&Option<CounterValues>) -> i64 + use<> {
        let whole = format!("{OF_TASKS}::{name}");
        let wanted = self.counter_names.iter().position(|known| *known == whole);
        move |counters| {
            let mut all = counters.iter().flat_map(|all| all.names.iter().zip(&all.values));
            all.find(|(place, _)| Some(**place as usize) == wanted).map_or(0, |(_, value)| *value)
        }
    }

    /// Returns a function that tells how many rows were read, from files and from ordered edges.
    pub fn rows_read(&self) -> impl Fn(&Option<CounterValues>) -> i64 + use<> {
        let (plain, ordered) =
            (self.task_counter("INPUT_RECORDS_PROCESSED"), self.task_counter("REDUCE_INPUT_RECORDS"));
        move |counters| plain(counters).saturating_add(ordered(counters))
    }

    pub fn worker_of(&self, attempt: &TaskAttemptDetails) -> &str {
        attempt.worker.and_then(|place| self.workers.get(place as usize)).map_or("no worker", String::as_str)
    }
}

impl TaskAttemptDetails {
    pub fn millis(&self) -> i64 {
        self.finish.saturating_sub(self.start).max(0)
    }
}
