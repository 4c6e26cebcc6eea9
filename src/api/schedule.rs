//! `TezSchedule`: a pipeline that runs once for each nominal time.

use std::collections::BTreeMap;

use kube_derive::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Condition, Parameter, Reason, Span, TezDagSpec, Time};

/// Steps to run at each of a series of times. It has exactly one of `cron` and `every`.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(crates(kube_core = "::kube_core"))]
#[kube(group = "tez-operator.io", version = "v1alpha1", kind = "TezSchedule", namespaced)]
#[kube(status = "ScheduleStatus", category = "tez", doc = "A pipeline that runs once for each nominal time.")]
#[kube(printcolumn = r#"{"name": "Reason", "type": "string", "jsonPath": ".status.reason"}"#)]
#[kube(printcolumn = r#"{"name": "Next", "type": "string", "jsonPath": ".status.nextTime"}"#)]
#[kube(printcolumn = r#"{"name": "Last", "type": "string", "jsonPath": ".status.runs[0].time"}"#)]
#[kube(printcolumn = r#"{"name": "Phase", "type": "string", "jsonPath": ".status.runs[0].phase"}"#)]
#[kube(printcolumn = r#"{"name": "Missed", "type": "string", "jsonPath": ".status.missed.to"}"#)]
#[kube(printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#)]
#[kube(printcolumn = r#"{"name": "Message", "type": "string", "jsonPath": ".status.message"}"#)]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "has(self.cron) != has(self.every)", "message": "set exactly one of cron and every"},
]))]
#[serde(rename_all = "camelCase")]
pub struct TezScheduleSpec {
    /// Minute, hour, day of the month, month and day of the week, such as `0 2 * * *`.
    pub cron: Option<String>,
    /// A period such as `6h`, `1d` or `1mo`, counted from `start`. Days and longer follow the calendar of `timeZone`.
    pub every: Option<String>,
    /// Such as `Europe/Paris`. Default: UTC.
    pub time_zone: Option<String>,
    /// The earliest nominal time. Default: when the schedule is created.
    pub start: Option<Time>,
    /// Every nominal time is before this one.
    pub end: Option<Time>,
    /// Starts no further run. Those under way go on.
    pub suspend: Option<bool>,
    /// Which to run of the times that passed before it was created, while it was suspended, or in an outage of over
    /// five minutes. Default: Latest.
    pub catch_up: Option<CatchUp>,
    /// Runs no time from before the schedule was created, whatever `catchUp` says. A backfill still can.
    pub skip_past: Option<bool>,
    /// When a time that still waits for its turn or its data is given up: `next`, once the next nominal time has come,
    /// or a length of time such as `30m`. Default: never.
    #[schemars(regex(pattern = r"^(next|([0-9]+h)?([0-9]+m)?([0-9]+s)?)$"), length(min = 2))]
    pub stale_after: Option<String>,
    /// How many runs may be under way at once. Further times wait, and start in order. Default: 1.
    #[schemars(range(min = 1, max = 100))]
    pub concurrency: Option<u32>,
    /// How many finished runs keep their DAGs.
    #[serde(default)]
    pub keep: Keep,
    /// How long a run may take before it counts as late. Default: as long as from its nominal time to the next.
    pub late_after: Option<Span>,
    /// Parameters for each step that uses them and has none of that name.
    #[serde(default)]
    pub parameters: BTreeMap<String, Parameter>,
    /// The pipeline. Each run has a TezDag for each step.
    #[schemars(length(min = 1, max = 1000))]
    pub steps: Vec<ScheduleStep>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum CatchUp {
    All,
    Latest,
    None,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Keep {
    /// Of those that succeeded. Default: 3.
    #[schemars(range(max = 1000))]
    pub succeeded: Option<u32>,
    /// Of those that failed. Default: 10.
    #[schemars(range(max = 1000))]
    pub failed: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ScheduleStep {
    /// The name by which the other steps know it.
    pub name: String,
    /// A TezDag's spec.
    pub spec: TezDagSpec,
}

/// What the schedule has done, and what it has yet to do.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ScheduleStatus {
    /// How it stands, in one word.
    #[schemars(with = "Option<String>")]
    pub reason: Option<Reason>,
    /// The same in a sentence, or what its oldest unfinished run waits for.
    pub message: Option<String>,
    /// The next nominal time.
    pub next_time: Option<Time>,
    /// The runs that are under way and the last ten to finish, the latest nominal time first.
    pub runs: Vec<ScheduledRun>,
    /// The last times that `catchUp` or `staleAfter` left out.
    pub missed: Option<TimeRange>,
    #[serde(flatten)]
    pub progress: Progress,
    /// The generation of the spec that this status is about.
    pub observed_generation: i64,
    /// `Ready`, `Reconciling` and `Stalled`.
    #[schemars(schema_with = "super::conditions::schema")]
    pub conditions: Vec<Condition>,
}

/// All that a schedule must remember to run no time twice. An annotation repeats it, for backups that drop the status.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Progress {
    /// When the schedule was first created.
    pub created: Option<Time>,
    /// Every nominal time up to this one has started, is waiting or was missed.
    pub last_time: Option<Time>,
    /// The times that wait for their turn.
    pub waiting: Vec<TimeRange>,
    /// The times that have had their run. Of more than 50 ranges, the oldest are joined.
    pub started: Vec<TimeRange>,
    /// The id of the last backfill that was taken up.
    pub backfill: Option<String>,
    /// The waiting times in this range were asked for by backfills, so they do not go stale.
    pub backfilling: Option<TimeRange>,
}

/// The nominal times from one time to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct TimeRange {
    /// The first, inclusive.
    pub from: Time,
    /// The last, inclusive.
    pub to: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScheduledRun {
    /// Ends the names of its DAGs, and is their label `tez-operator.io/run`.
    pub id: String,
    /// Its nominal time.
    pub time: Time,
    /// Starting until all of its DAGs exist, and Waiting while none of them runs.
    pub phase: RunPhase,
    /// The step that runs, waits or has failed, and why.
    pub message: Option<String>,
    /// When the schedule started it.
    pub start_time: Time,
    /// When its last step ended.
    pub finish_time: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RunPhase {
    Starting,
    Waiting,
    Running,
    Succeeded,
    Failed,
}

impl RunPhase {
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed)
    }
}

/// What `kubectl tez backfill` asks for, in an annotation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Backfill {
    pub id: String,
    pub range: TimeRange,
    /// Whether it includes the times that have had a run whose DAGs are gone.
    pub again: bool,
}
