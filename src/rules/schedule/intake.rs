//! How nominal times come to wait, and how they leave the line as runs.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use tez_api::{
    Backfill, CatchUp, Progress, Reason, RunPhase, ScheduleStatus, ScheduledRun, TezScheduleSpec, Time, TimeRange,
};
use tez_compile::schedule::{Calendar, SECOND, run_id};

use crate::{
    clock::Clock,
    objects::schedule::Schedule,
    schedule::{ranges, run::Run},
};

/// A time that is noticed later than this was missed. A restart or a change of leader takes less.
const GRACE: SignedDuration = SignedDuration::from_mins(5);
const MOST_RANGES: usize = 50;
/// So many times are taken out of the line in one decision. Those that have a run already are passed over.
const MOST_TAKEN: usize = 1000;

pub struct Intake<'a> {
    pub schedule: &'a Schedule,
    pub runs: &'a BTreeMap<Time, Run>,
    pub clock: &'a mut Clock,
}

impl Intake<'_> {
    /// Moves the high-water mark up to now. The times that it passes wait for their turn, unless they were missed.
    pub fn admit_due_times(&mut self, status: &mut ScheduleStatus, spec: &TezScheduleSpec, calendar: &Calendar) {
        let (now, old, progress) = (self.clock.now, &self.schedule.status, &mut status.progress);
        // An edit makes up no past times. Those are for a backfill.
        let is_edited = old.observed_generation != self.schedule.meta.generation;
        let was_paused = matches!(old.reason, Some(Reason::Suspended | Reason::InvalidSpec));
        let had_nothing_due = old.reason.is_some() && !was_paused && old.next_time.is_none_or(|next| next > now);
        if is_edited && had_nothing_due {
            progress.last_time = progress.last_time.max(calendar.at_or_before(now));
        }
        let first_created = progress.created.filter(|_| spec.skip_past == Some(true));
        let start = first_created.map_or(calendar.start, |created| created.max(calendar.start));
        let earliest = |last: Option<Time>| last.map_or(start, |last| last.plus(SECOND).max(start));
        if let Some(from) = calendar.at_or_after(earliest(progress.last_time)).filter(|first| *first <= now) {
            let to = calendar.at_or_before(now).unwrap_or(from).max(from);
            // An outage shows in a time that came after the schedule's creation, and was not noticed for long.
            let created = self.schedule.meta.created;
            let was_out = calendar.at_or_after(from.max(created)).is_some_and(|due| due < now.plus(-GRACE));
            let watched_since = if was_paused || was_out { now } else { created };
            let last_missed = calendar.at_or_before(watched_since.plus(-SECOND)).filter(|missed| *missed >= from);
            let first_to_run = match (spec.catch_up.unwrap_or(CatchUp::Latest), last_missed) {
                (CatchUp::Latest, Some(missed)) => missed,
                (CatchUp::None, Some(missed)) => missed.plus(SECOND),
                _ => from,
            };
            if first_to_run > from {
                status.missed = calendar.at_or_before(first_to_run.plus(-SECOND)).map(|to| TimeRange { from, to });
            }
            if let Some(from) = calendar.at_or_after(first_to_run).filter(|first| *first <= to) {
                ranges::add(&mut progress.waiting, TimeRange { from, to }, calendar);
            }
            progress.last_time = Some(to);
        }
        status.next_time = calendar.at_or_after(earliest(progress.last_time));
        if let Some(next) = status.next_time {
            self.clock.reached(next);
        }
    }

    pub fn admit_backfill(&self, progress: &mut Progress, calendar: &Calendar) {
        let Some(Backfill { id, range, again }) = &self.schedule.backfill else { return };
        if progress.backfill.as_ref() == Some(id) || progress.waiting.len() > MOST_RANGES {
            return;
        }
        progress.backfill = Some(id.clone());
        // Later times will come by themselves.
        let range = TimeRange { from: range.from, to: range.to.min(self.clock.now) };
        for range in ranges::without(range, if *again { &[] } else { &progress.started }) {
            if let Some(TimeRange { from, to }) = ranges::nominal(range, calendar) {
                ranges::add(&mut progress.waiting, TimeRange { from, to }, calendar);
                let asked = progress.backfilling.unwrap_or(TimeRange { from, to });
                progress.backfilling = Some(TimeRange { from: asked.from.min(from), to: asked.to.max(to) });
            }
        }
    }

    /// Takes the times that have waited too long out of the line.
    pub fn drop_stale_times(&self, status: &mut ScheduleStatus, calendar: &Calendar) {
        let ScheduleStatus { missed, progress, .. } = status;
        let waiting = &mut progress.waiting;
        progress.backfilling.take_if(|asked| waiting.first().is_none_or(|first| first.from > asked.to));
        let Some((first, to)) = waiting.first().zip(calendar.last_stale(self.clock.now)) else { return };
        let stale = ranges::without(TimeRange { from: first.from, to }, progress.backfilling.as_slice());
        let mut left = Vec::new();
        for range in std::mem::take(waiting) {
            let fresh = ranges::without(range, &stale);
            let dropped = ranges::without(range, &fresh);
            *missed = dropped.iter().rev().find_map(|range| ranges::nominal(*range, calendar)).or(*missed);
            left.extend(fresh.into_iter().filter_map(|range| ranges::nominal(range, calendar)));
        }
        *waiting = left;
    }

    pub fn start_runs(&self, status: &mut ScheduleStatus, spec: &TezScheduleSpec, calendar: &Calendar) {
        let ScheduleStatus { runs, progress, .. } = status;
        let mut under_way = runs.iter().filter(|run| !run.phase.is_finished()).count();
        for _ in 0..MOST_TAKEN {
            if under_way >= spec.concurrency.unwrap_or(1) as usize {
                break;
            }
            let Some(time) = ranges::pop(&mut progress.waiting, calendar) else { break };
            ranges::add(&mut progress.started, TimeRange { from: time, to: time }, calendar);
            if progress.started.len() > MOST_RANGES {
                progress.started[0].from = progress.started.remove(0).from;
            }
            let is_under_way = runs.iter().any(|run| run.time == time && !run.phase.is_finished());
            if !is_under_way && !self.runs.contains_key(&time) {
                runs.retain(|run| run.time != time);
                runs.push(new_run(time, self.clock.now));
                under_way += 1;
            }
        }
    }
}

pub fn new_run(time: Time, start_time: Time) -> ScheduledRun {
    ScheduledRun { id: run_id(time), time, phase: RunPhase::Starting, message: None, start_time, finish_time: None }
}
