//! A schedule's nominal times.

use croner::{
    Cron,
    parser::{CronParser, FixedTimeRule},
};
use jiff::{SignedDuration, tz::TimeZone};
use tez_api::{Faults, TezScheduleSpec, Time};

use super::cron_time::CronTime;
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
            (Some(text), None) => faults.take("spec.cron", cron(text)),
            (None, Some(every)) => {
                faults.take("spec.every", Periods::new(start.0.to_zoned(zone.clone()), every).map(Rule::Every))
            }
            _ => faults.take("spec", Err("set exactly one of `cron` and `every`".into())),
        };
        if spec.start.is_some() && spec.end.is_some_and(|end| end <= start) {
            faults.add("spec.end", "is not after `start`");
        }
        let Some(rule) = rule else { return Err(faults) };
        faults.or(Self { zone, start, end: spec.end, rule })
    }

    /// The first nominal time that is later than this one.
    pub fn after(&self, time: Time) -> Option<Time> {
        let next = match &self.rule {
            Rule::Cron(cron) => {
                cron.find_next_occurrence(&CronTime(whole(time).0.to_zoned(self.zone.clone())), false).ok()?.0
            }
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
            Rule::Cron(cron) => {
                cron.find_previous_occurrence(&CronTime(time.0.to_zoned(self.zone.clone())), true).ok()?.0
            }
            Rule::Every(periods) => periods.nth(periods.number_at(time.0))?,
        };
        Some(Time(found.timestamp()))
    }
}

/// A time of day that the clocks skip comes at the end of the gap, and one that they repeat comes once.
fn cron(text: &str) -> Result<Rule, String> {
    const LONGEST: usize = 1000;
    if text.len() > LONGEST {
        return Err(format!("has {} bytes; the limit is {LONGEST}", text.len()));
    }
    let parser = CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard).sloppy_ranges(true).build();
    let parsed = parser.parse(text).map_err(|error| format!("`{text}` is not a pattern such as `0 2 * * *`: {error}"));
    parsed.map(|cron| Rule::Cron(Box::new(cron)))
}

fn whole(time: Time) -> Time {
    Time::from_millis(time.0.as_millisecond().div_euclid(1000) * 1000)
}
