//! A schedule's nominal times.

use jiff::{SignedDuration, tz::TimeZone};
use tez_api::{Faults, Span, TezScheduleSpec, Time};

use super::cron::Cron;
use crate::times::{self, Periods};

/// Nominal times are whole seconds.
pub const SECOND: SignedDuration = SignedDuration::from_secs(1);

#[derive(Clone, Debug)]
pub struct Calendar {
    pub zone: TimeZone,
    /// The times go on before this one, for backfills.
    pub start: Time,
    end: Option<Time>,
    rule: Rule,
    stale_after: Option<StaleAfter>,
}

#[derive(Clone, Copy, Debug)]
enum StaleAfter {
    NextTime,
    Length(SignedDuration),
}

#[derive(Clone, Debug)]
enum Rule {
    Cron(Box<Cron>),
    Every(Periods),
}

impl Calendar {
    pub fn of(spec: &TezScheduleSpec, created: Time) -> Result<Self, Faults> {
        let mut faults = Faults::default();
        let zone = faults.take("spec.timeZone", times::zone(spec.time_zone.as_deref().unwrap_or("UTC")));
        let (zone, start) = (zone.unwrap_or(TimeZone::UTC), whole(spec.start.unwrap_or(created)));
        let rule = match (&spec.cron, &spec.every) {
            (Some(text), None) => faults.take("spec.cron", Cron::parse(text).map(|cron| Rule::Cron(Box::new(cron)))),
            (None, Some(every)) => {
                faults.take("spec.every", Periods::new(start.0.to_zoned(zone.clone()), every).map(Rule::Every))
            }
            _ => faults.take("spec", Err("set exactly one of `cron` and `every`".into())),
        };
        if spec.start.is_some() && spec.end.is_some_and(|end| end <= start) {
            faults.add("spec.end", "is not after `start`");
        }
        let stale_after =
            spec.stale_after.as_deref().and_then(|text| faults.take("spec.staleAfter", stale_after(text)));
        let Some(rule) = rule else { return Err(faults) };
        faults.or(Self { zone, start, end: spec.end, rule, stale_after })
    }

    /// The first nominal time that is later than this one.
    pub fn after(&self, time: Time) -> Option<Time> {
        let next = match &self.rule {
            Rule::Cron(cron) => cron.after(whole(time).0.to_zoned(self.zone.clone()))?,
            Rule::Every(periods) => periods.nth(periods.number_at(time.0) + 1)?,
        };
        Some(Time(next.timestamp())).filter(|next| self.end.is_none_or(|end| *next < end))
    }

    pub fn at_or_after(&self, time: Time) -> Option<Time> {
        self.after(time.plus(SignedDuration::from_nanos(-1)))
    }

    pub fn at_or_before(&self, time: Time) -> Option<Time> {
        let time = whole(self.end.map_or(time, |end| time.min(end.plus(-SECOND))));
        let found = match &self.rule {
            Rule::Cron(cron) => cron.at_or_before(time.0.to_zoned(self.zone.clone()))?,
            Rule::Every(periods) => periods.nth(periods.number_at(time.0))?,
        };
        Some(Time(found.timestamp()))
    }

    /// When this nominal time goes stale, if ever.
    pub fn stale_at(&self, time: Time) -> Option<Time> {
        match self.stale_after? {
            StaleAfter::NextTime => self.after(time),
            StaleAfter::Length(length) => Some(time.plus(length)),
        }
    }

    /// The latest nominal time that is stale by now.
    pub fn last_stale(&self, now: Time) -> Option<Time> {
        match self.stale_after? {
            StaleAfter::NextTime => self.at_or_before(self.at_or_before(now)?.plus(-SECOND)),
            StaleAfter::Length(length) => self.at_or_before(now.plus(-length)),
        }
    }
}

fn stale_after(text: &str) -> Result<StaleAfter, String> {
    if text == "next" {
        return Ok(StaleAfter::NextTime);
    }
    let length = Span::try_from(text.to_owned()).ok().and_then(|span| span.length());
    let is_whole_seconds = |length: &SignedDuration| *length >= SECOND && length.subsec_nanos() == 0;
    length
        .filter(is_whole_seconds)
        .map(StaleAfter::Length)
        .ok_or(format!("`{text}` is neither `next` nor a length such as 30m"))
}

fn whole(time: Time) -> Time {
    Time::from_millis(time.0.as_millisecond().div_euclid(1000) * 1000)
}
