//! One decision about one schedule.

use std::{cmp::Reverse, collections::BTreeMap};

use tez_api::{
    ConditionType, Conditions, Meta, PipelineRun, Reason, RunPhase, ScheduleStatus, ScheduledRun, Span,
    TezScheduleSpec, Time, Why,
};
use tez_compile::schedule::{Calendar, run_of};

use crate::{
    clock::Clock,
    objects::schedule::{Saved, Schedule},
    schedule::{
        intake::{Intake, new_run},
        run::Run,
    },
};

const LISTED_RUNS: usize = 10;

#[derive(Clone, Debug, PartialEq)]
pub enum ScheduleAction {
    /// Finds the spec's faults, which is slow.
    Check,
    WriteStatus(Box<ScheduleStatus>),
    Save(Box<Saved>),
    /// Creates those DAGs of the run that do not exist.
    CreateRun(PipelineRun),
    /// Deletes these in order, each only at that version, and stops at one that has changed.
    Remove(Vec<Meta>),
}

pub struct Turn<'a> {
    pub schedule: &'a Schedule,
    pub runs: &'a BTreeMap<Time, Run>,
    /// What is wrong with the spec, if anything.
    pub fault: Option<&'a String>,
    /// Why DAGs could not be created the last time.
    pub trouble: Option<&'a String>,
    pub clock: Clock,
}

impl Turn<'_> {
    pub fn decide(&mut self, is_needed: &dyn Fn(&str) -> bool) -> Vec<ScheduleAction> {
        let schedule = self.schedule;
        let mut status = self.restored_status();
        let created = *status.progress.created.get_or_insert(schedule.meta.created);
        let checked = schedule.spec.clone().and_then(|spec| {
            self.fault.cloned().map_or(Ok(()), Err)?;
            Ok((Calendar::of(&spec, created).map_err(|faults| faults.to_string())?, spec))
        });
        let usable = checked.as_ref().ok();
        self.follow_runs(&mut status, usable.map(|(_, spec)| &**spec));
        if let Some((calendar, spec)) = usable.filter(|(_, spec)| spec.suspend != Some(true)) {
            let mut intake = Intake { schedule, runs: self.runs, clock: &mut self.clock };
            intake.admit_due_times(&mut status, spec, calendar);
            intake.admit_backfill(&mut status.progress, calendar);
            intake.drop_stale_times(&mut status, calendar);
            intake.start_runs(&mut status, spec, calendar);
        }
        list_recent(&mut status.runs);
        let why = match &checked {
            Ok((calendar, spec)) => self.standing(&status, spec, calendar),
            Err(fault) => Why::new(Reason::InvalidSpec, fault),
        };
        self.explain(&mut status, why);

        let starting = status.runs.iter().filter(|run| run.phase == RunPhase::Starting);
        let starting = Vec::from_iter(starting.map(|run| (run.time, run.start_time)));
        let saved = Saved { name: schedule.meta.name.clone(), progress: status.progress.clone(), starting };
        if status != schedule.status {
            return vec![ScheduleAction::WriteStatus(Box::new(status))];
        }
        if schedule.saved.as_ref() != Some(&saved) {
            return vec![ScheduleAction::Save(Box::new(saved))];
        }
        let Some((_, spec)) = usable else { return Vec::new() };
        let runs = saved.starting.iter().rev().map(|(time, started)| run_of(&saved.name, *time, *started));
        runs.map(ScheduleAction::CreateRun).chain(self.removals(spec, &status, is_needed)).collect()
    }

    fn restored_status(&self) -> ScheduleStatus {
        let Schedule { meta, status, saved, .. } = self.schedule;
        match saved {
            Some(saved) if status.progress.created.is_none() && saved.name == meta.name => {
                let runs = saved.starting.iter().map(|(time, started)| new_run(*time, *started)).collect();
                ScheduleStatus { progress: saved.progress.clone(), runs, ..status.clone() }
            }
            _ => status.clone(),
        }
    }

    /// Brings each run's entry up to date with its DAGs.
    fn follow_runs(&self, status: &mut ScheduleStatus, spec: Option<&TezScheduleSpec>) {
        for listed in &mut status.runs {
            let run = self.runs.get(&listed.time);
            if listed.phase == RunPhase::Starting {
                let names = run_of(&self.schedule.meta.name, listed.time, listed.start_time);
                let has = |step: &str| run.is_some_and(|run| run.steps.contains_key(&names.copy_of(step)));
                listed.message = self.trouble.cloned();
                if spec.is_none_or(|spec| !spec.steps.iter().all(|step| has(&step.name))) {
                    continue;
                }
            }
            match run.map(|run| run.summary(listed.time)) {
                // A run that is being removed has only some of its DAGs.
                Some(seen) if seen.phase.is_finished() && seen.finish_time <= listed.finish_time => {}
                Some(seen) => *listed = seen,
                None if listed.phase.is_finished() => {}
                None => {
                    listed.phase = RunPhase::Failed;
                    listed.message = Some("its DAGs were deleted before they had finished".into());
                    listed.finish_time = Some(self.clock.now);
                }
            }
        }
        let listed = Vec::from_iter(status.runs.iter().map(|run| run.time));
        let others = self.runs.iter().filter(|(time, _)| !listed.contains(time));
        status.runs.extend(others.map(|(time, run)| run.summary(*time)));
    }

    fn standing(&mut self, status: &ScheduleStatus, spec: &TezScheduleSpec, calendar: &Calendar) -> Why {
        let about = |run: &ScheduledRun| run.message.clone().unwrap_or(format!("run {} is starting", run.id));
        let under_way = Vec::from_iter(status.runs.iter().rev().filter(|run| !run.phase.is_finished()));
        let mut is_late = |run: &&&ScheduledRun| {
            let until_next = || calendar.after(run.time).map(|next| next.0.duration_since(run.time.0));
            self.clock.elapsed(run.start_time, spec.late_after.as_ref().map_or_else(until_next, Span::length))
        };
        let last_finished = status.runs.iter().find(|run| run.phase.is_finished());
        if spec.suspend == Some(true) {
            Why::new(Reason::Suspended, "it starts no run until it is resumed")
        } else if let Some(run) = under_way.iter().find(&mut is_late) {
            Why::new(Reason::Late, about(run))
        } else if let Some(run) = under_way.first() {
            Why::new(Reason::Scheduled, about(run))
        } else if let Some(run) = last_finished.filter(|run| run.phase == RunPhase::Failed) {
            Why::new(Reason::LastRunFailed, about(run))
        } else if status.next_time.is_none() {
            Why::new(Reason::Ended, "it has no further nominal time")
        } else {
            Why::new(Reason::Scheduled, "")
        }
    }

    /// A run that fails or is late does not stall the schedule, or it would hold up the very sync that mends it.
    fn explain(&self, status: &mut ScheduleStatus, why: Why) {
        let generation = self.schedule.meta.generation;
        let conditions = Conditions { old: &self.schedule.status.conditions, generation, now: self.clock.now };
        let is_stalled = why.reason == Reason::InvalidSpec;
        let brief = if is_stalled { why.clone() } else { Why::new(Reason::Ready, "") };
        status.conditions = vec![
            conditions.next(ConditionType::Ready, !is_stalled, &brief),
            conditions.next(ConditionType::Reconciling, false, &brief),
            conditions.next(ConditionType::Stalled, is_stalled, &brief),
        ];
        if is_stalled || why.reason == Reason::Suspended {
            status.next_time = None;
        }
        status.observed_generation = generation;
        status.reason = Some(why.reason);
        status.message = Some(why.message).filter(|message| !message.is_empty());
    }

    fn removals(
        &self,
        spec: &TezScheduleSpec,
        status: &ScheduleStatus,
        is_needed: &dyn Fn(&str) -> bool,
    ) -> Vec<ScheduleAction> {
        let is_starting =
            |time: Time| status.runs.iter().any(|run| run.time == time && run.phase == RunPhase::Starting);
        let mut runs = Vec::from_iter(self.runs.iter().map(|(time, run)| (run.summary(*time), run)));
        runs.sort_by_key(|(summary, _)| Reverse(summary.finish_time));
        let mut removals = Vec::new();
        for (phase, kept) in [
            (RunPhase::Succeeded, spec.keep.succeeded.unwrap_or(3)),
            (RunPhase::Failed, spec.keep.failed.unwrap_or(10)),
        ] {
            let of_phase = runs.iter().filter(|(summary, _)| summary.phase == phase && !is_starting(summary.time));
            for (_, run) in of_phase.skip(kept as usize) {
                if !run.steps.keys().any(|dag| is_needed(dag)) {
                    removals.push(ScheduleAction::Remove(run.in_order_of_removal()));
                }
            }
        }
        removals
    }
}

fn list_recent(runs: &mut Vec<ScheduledRun>) {
    runs.sort_by_key(|run| (run.phase.is_finished(), Reverse((run.finish_time, run.time))));
    runs.truncate(runs.iter().filter(|run| !run.phase.is_finished()).count() + LISTED_RUNS);
    runs.sort_by_key(|run| Reverse(run.time));
}
