//! A namespace's schedules with their runs. Only one that has changed or is due costs anything.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::SignedDuration;
use tez_api::{Reason, Time};

use crate::{
    clock::Clock,
    objects::{dag::Dag, schedule::Schedule},
    schedule::{
        run::{Run, Step},
        turn::{ScheduleAction, Turn},
    },
};

/// Actions that have failed, or whose effects do not show, are taken again after this.
const RETRY: SignedDuration = SignedDuration::from_secs(5);

#[derive(Default)]
pub struct Planner {
    entries: HashMap<String, Entry>,
    /// The schedule and the nominal time of each DAG that a schedule has made.
    dags: HashMap<String, (String, Time)>,
    /// When to look at each schedule next.
    agenda: BTreeSet<(Time, String)>,
}

#[derive(Default)]
struct Entry {
    schedule: Option<Schedule>,
    runs: BTreeMap<Time, Run>,
    /// The UID and the generation that were last checked, with their fault.
    checked: Option<(String, i64, Option<String>)>,
    trouble: Option<String>,
    due: Option<Time>,
    /// A schedule's actions are taken one batch at a time, so that none overtakes another.
    is_busy: bool,
    has_changed: bool,
}

impl Planner {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn put_schedule(&mut self, name: &str, schedule: Option<Schedule>) {
        self.entries.entry(name.to_owned()).or_default().schedule = schedule.filter(|it| it.meta.deleted.is_none());
        self.note_change(name);
    }

    /// Takes any DAG's new state, or its absence.
    pub fn put_dag(&mut self, name: &str, dag: Option<&Dag>) {
        if let Some((schedule, time)) = self.dags.remove(name) {
            let runs = &mut self.entries.entry(schedule.clone()).or_default().runs;
            if runs.get_mut(&time).is_some_and(|run| run.steps.remove(name).is_some() && run.steps.is_empty()) {
                runs.remove(&time);
            }
            self.note_change(&schedule);
        }
        if let Some(dag) = dag
            && let Some(of) = dag.valid_spec().and_then(|spec| spec.run.as_ref())
            && let (Some(schedule), Some(time)) = (&of.schedule, of.time)
        {
            let run = self.entries.entry(schedule.clone()).or_default().runs.entry(time).or_default();
            run.started = of.started.unwrap_or(time);
            run.steps.insert(name.to_owned(), Step::of(dag));
            self.dags.insert(name.to_owned(), (schedule.clone(), time));
            self.note_change(schedule);
        }
    }

    /// The next schedule that needs something done. The caller does that, and then calls `done`.
    pub fn next(&mut self, now: Time, is_needed: &dyn Fn(&str) -> bool) -> Option<(Schedule, Vec<ScheduleAction>)> {
        while self.agenda.first().is_some_and(|(due, _)| *due <= now) {
            let (_, name) = self.agenda.pop_first()?;
            let Some(entry) = self.entries.get_mut(&name) else { continue };
            entry.due = None;
            entry.has_changed = false;
            let Some(schedule) = &entry.schedule else {
                if entry.runs.is_empty() {
                    self.entries.remove(&name);
                }
                continue;
            };
            let (actions, wake) = entry.decide(schedule, now, is_needed);
            if !actions.is_empty() {
                entry.is_busy = true;
                return Some((schedule.clone(), actions));
            }
            self.set_due(&name, wake);
        }
        None
    }

    /// Takes the outcome of a batch. For a check, the error is the spec's fault.
    pub fn done(&mut self, schedule: &Schedule, actions: &[ScheduleAction], error: Option<String>, now: Time) {
        let Some(entry) = self.entries.get_mut(&schedule.meta.name) else { return };
        entry.is_busy = false;
        let mut is_news = entry.has_changed && error.is_none();
        match actions.first() {
            Some(ScheduleAction::Check) => {
                entry.checked = Some((schedule.meta.uid.clone(), schedule.meta.generation, error));
                is_news = true;
            }
            Some(ScheduleAction::CreateRun(_)) => entry.trouble = error,
            _ => {}
        }
        self.set_due(&schedule.meta.name, Some(if is_news { now } else { now.plus(RETRY) }));
    }

    fn note_change(&mut self, name: &str) {
        let Some(entry) = self.entries.get_mut(name) else { return };
        entry.has_changed = true;
        if !entry.is_busy {
            self.set_due(name, Some(Time::default()));
        }
    }

    fn set_due(&mut self, name: &str, due: Option<Time>) {
        let Some(entry) = self.entries.get_mut(name) else { return };
        if let Some(old) = std::mem::replace(&mut entry.due, due) {
            self.agenda.remove(&(old, name.to_owned()));
        }
        self.agenda.extend(due.map(|due| (due, name.to_owned())));
    }
}

impl Entry {
    fn decide(
        &self,
        schedule: &Schedule,
        now: Time,
        is_needed: &dyn Fn(&str) -> bool,
    ) -> (Vec<ScheduleAction>, Option<Time>) {
        let (meta, status) = (&schedule.meta, &schedule.status);
        let fault = match &self.checked {
            Some((uid, generation, fault)) if *uid == meta.uid && *generation == meta.generation => fault.as_ref(),
            // An earlier leader has found no fault.
            _ if status.observed_generation == meta.generation && status.reason != Some(Reason::InvalidSpec) => None,
            _ => return (vec![ScheduleAction::Check], None),
        };
        let mut turn =
            Turn { schedule, runs: &self.runs, fault, trouble: self.trouble.as_ref(), clock: Clock::new(now) };
        (turn.decide(is_needed), turn.clock.wake)
    }
}
