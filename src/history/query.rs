//! The questions that history answers. They travel as a URL's query.

use serde::{Deserialize, Serialize};
use tez_api::Time;

pub const MOST_RUNS: u32 = 10_000;

/// Each field that is empty or 0 leaves its choice open.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Search {
    pub namespace: String,
    /// Any part of a run's name, ids, user, message or the start of its SQL, in any case.
    pub text: String,
    /// All of a run's id or name, or of its DAG's, application's or query's id.
    pub known_as: String,
    pub user: String,
    pub phase: String,
    pub session: String,
    pub schedule: String,
    /// One or more values of `work`, with commas between them.
    pub works: String,
    /// Bounds of the time at which a run ended, in milliseconds since 1970.
    pub since: i64,
    pub before: i64,
    pub offset: u32,
    pub limit: u32,
    /// For usage.
    pub by: Grouping,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Grouping {
    #[default]
    User,
    Queue,
    Namespace,
    /// In UTC.
    Day,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UsageRow {
    /// The user, queue, namespace or day.
    pub name: String,
    pub runs: i64,
    pub failed: i64,
    pub core_seconds: f64,
    pub memory_gib_seconds: f64,
}

/// Reads a length such as `24h` or `7d`, a date or a time, and returns milliseconds since 1970.
pub fn since(text: &str) -> Result<i64, String> {
    let now = Time::now().0.to_zoned(jiff::tz::TimeZone::UTC);
    let time =
        tez_compile::times::add(&now, &format!("-{text}")).or_else(|_| tez_compile::times::time(text, now.time_zone()));
    let time = time.map_err(|_| format!("`{text}` is neither a length such as 24h or 7d, nor a date or a time"))?;
    Ok(time.timestamp().as_millisecond())
}
