//! A cron pattern of five fields.

use croner::parser::{CronParser, FixedTimeRule};
use jiff::{SignedDuration, Zoned};

use super::cron_time::CronTime;

#[derive(Clone, Debug)]
pub struct Cron {
    pattern: croner::Cron,
    /// For a day such as `L-3`, which the library lacks. The pattern then has each day that this can be.
    days_before_last: Option<i8>,
}

impl Cron {
    /// A time of day that the clocks skip comes at the end of the gap, and one that they repeat comes once.
    pub fn parse(text: &str) -> Result<Self, String> {
        const LONGEST: usize = 1000;
        if text.len() > LONGEST {
            return Err(format!("has {} bytes; the limit is {LONGEST}", text.len()));
        }
        let mut fields = Vec::from_iter(text.split_whitespace().map(str::to_owned));
        if fields.len() > 5 {
            return Err(too_many_fields(&fields));
        }
        let days_before_last = fields.get(2).and_then(|day| day.strip_prefix("L-")?.parse().ok());
        if let Some(days) = days_before_last {
            if !(0..=27).contains(&days) || fields.get(4).is_none_or(|weekday| weekday != "*" && weekday != "?") {
                return Err(format!("in `{text}`, the day can be L-0 to L-27, and the day of the week must be `*`"));
            }
            fields[2] = format!("{}-{}", 28 - days, 31 - days);
        }
        let parser = CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard).sloppy_ranges(true).build();
        let parsed = parser.parse(&fields.join(" "));
        let pattern = parsed.map_err(|error| format!("`{text}` is not a pattern such as `0 2 * * *`: {error}"))?;
        Ok(Self { pattern, days_before_last })
    }

    pub fn after(&self, mut time: Zoned) -> Option<Zoned> {
        loop {
            let next = self.pattern.find_next_occurrence(&CronTime(time), false).ok()?.0;
            if self.has_day_of(&next) {
                return Some(next);
            }
            time = next.tomorrow().ok()?.start_of_day().ok()?.checked_sub(SignedDuration::from_secs(1)).ok()?;
        }
    }

    pub fn at_or_before(&self, mut time: Zoned) -> Option<Zoned> {
        loop {
            let last = self.pattern.find_previous_occurrence(&CronTime(time), true).ok()?.0;
            if self.has_day_of(&last) {
                return Some(last);
            }
            time = last.start_of_day().ok()?.checked_sub(SignedDuration::from_secs(1)).ok()?;
        }
    }

    fn has_day_of(&self, time: &Zoned) -> bool {
        self.days_before_last.is_none_or(|days| time.day() == time.days_in_month() - days)
    }
}

/// The library would take the first of six fields for seconds, and so run `0 2 * * * *` every hour.
fn too_many_fields(fields: &[String]) -> String {
    let (text, count) = (fields.join(" "), fields.len());
    let correction = if fields.iter().any(|field| field == "?") {
        format!("Without Quartz's seconds it is `{}`, and Sunday is 0 here, not 1", fields[1..6].join(" "))
    } else {
        format!("Did you mean `{}` or, without seconds, `{}`?", fields[..5].join(" "), fields[1..6].join(" "))
    };
    format!("`{text}` has {count} fields, not the five of minute, hour, day, month and day of the week. {correction}")
}
