//! A `TezSchedule`.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tez_api::{Backfill, Meta, Progress, ScheduleStatus, TezScheduleSpec, Time};

#[derive(Clone, Debug)]
pub struct Schedule {
    pub meta: Meta,
    /// The spec, or why it does not decode.
    pub spec: Result<Arc<TezScheduleSpec>, String>,
    pub status: ScheduleStatus,
    pub saved: Option<Saved>,
    pub backfill: Option<Backfill>,
}

/// The annotation that survives a backup without status. The name keeps it from applying to a copy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Saved {
    pub name: String,
    pub progress: Progress,
    /// The nominal time and the start of each run that is Starting.
    #[serde(default)]
    pub starting: Vec<(Time, Time)>,
}
