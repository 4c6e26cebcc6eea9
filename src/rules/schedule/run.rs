//! One run of a schedule, as its DAGs show it.

use std::collections::BTreeMap;

use tez_api::{DagPhase, Meta, Reason, RunPhase, ScheduledRun, Time};
use tez_compile::schedule::run_id;

use crate::objects::dag::Dag;

/// Status has a message for each of many runs.
const LONGEST_MESSAGE: usize = 300;

#[derive(Default)]
pub struct Run {
    pub started: Time,
    /// By the names of their DAGs.
    pub steps: BTreeMap<String, Step>,
}

pub struct Step {
    pub meta: Meta,
    state: State,
    message: String,
    finish_time: Option<Time>,
    /// The results on which it was skipped, by the names of their DAGs.
    skipped_on: BTreeMap<String, Time>,
}

/// The first one that any step of a run has speaks for the run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum State {
    Running,
    Waiting,
    Behind,
    Failed,
    Passed,
}

impl Step {
    pub fn of(dag: &Dag) -> Self {
        let (status, spec) = (&dag.status, dag.valid_spec());
        let may_fail = spec.is_some_and(|spec| spec.allow_failure == Some(true));
        let state = match status.phase {
            Some(DagPhase::Running) => State::Running,
            _ if !dag.has_result() && status.reason == Some(Reason::WaitingForDependency) => State::Behind,
            _ if !dag.has_result() => State::Waiting,
            Some(phase) if phase.is_failure() && !may_fail => State::Failed,
            _ => State::Passed,
        };
        let said = match &status.message {
            _ if state == State::Running => "running",
            _ if state == State::Passed => "",
            Some(message) => &message[..message.floor_char_boundary(LONGEST_MESSAGE)],
            None => "starting",
        };
        let results = status.dependencies.iter().flatten().filter(|_| status.may_resume());
        Self {
            meta: dag.meta.clone(),
            state,
            message: said.to_owned(),
            finish_time: status.finish_time,
            skipped_on: results.filter_map(|(step, time)| Some((spec?.object_for(step), *time))).collect(),
        }
    }
}

impl Run {
    pub fn summary(&self, time: Time) -> ScheduledRun {
        let speaker = self.steps.values().map(|step| (self.state_of(step), step)).min_by_key(|(state, _)| *state);
        let phase = match speaker.map(|(state, _)| state) {
            Some(State::Running) => RunPhase::Running,
            Some(State::Waiting | State::Behind) => RunPhase::Waiting,
            Some(State::Failed) => RunPhase::Failed,
            Some(State::Passed) | None => RunPhase::Succeeded,
        };
        let speaker = speaker.map(|(_, step)| step).filter(|step| !step.message.is_empty());
        let last_end = self.steps.values().filter_map(|step| step.finish_time).max();
        ScheduledRun {
            id: run_id(time),
            time,
            phase,
            message: speaker.map(|step| format!("{}: {}", step.meta.name, step.message)),
            start_time: self.started,
            finish_time: last_end.filter(|_| phase.is_finished()),
        }
    }

    /// A skipped step is about to resume if a result that it was skipped on has been replaced.
    fn state_of(&self, step: &Step) -> State {
        let is_replaced =
            |(name, time): (&String, &Time)| self.steps.get(name).is_some_and(|it| it.finish_time != Some(*time));
        if step.skipped_on.iter().any(is_replaced) { State::Behind } else { step.state }
    }

    /// Its failures go last, so that what is left of it after a crash does not look like a success.
    pub fn in_order_of_removal(&self) -> Vec<Meta> {
        let mut steps = Vec::from_iter(self.steps.values());
        steps.sort_by_key(|step| step.state == State::Failed);
        steps.into_iter().map(|step| step.meta.clone()).collect()
    }
}
