//! A list of formatted times, as Oozie lists a dataset's instances.

use cel::Value;
use jiff::{Zoned, tz::TimeZone};

use super::{Budget, functions::within_limit};
use crate::times::{self, Periods};

const MOST_PERIODS: i64 = 10_000;
/// Working out one time takes about as long as searching this many bytes.
const BYTES_FOR_A_TIME: usize = 16;

pub struct TimeList<'a> {
    pub text: String,
    format: &'a str,
    separator: &'a str,
    zone: TimeZone,
    budget: &'a Budget,
}

impl<'a> TimeList<'a> {
    pub fn new(format: &'a str, separator: &'a str, zone: TimeZone, budget: &'a Budget) -> Self {
        Self { text: String::new(), format, separator, zone, budget }
    }

    /// The latest comes first, and none from before the start.
    pub fn add_periods(&mut self, periods: &Periods, first: i64, last: i64) -> Result<(), String> {
        if last.saturating_sub(first.max(0)) >= MOST_PERIODS {
            return Err(format!("it would list more than {MOST_PERIODS} times"));
        }
        for number in (first.max(0)..=last).rev() {
            self.add(&periods.nth(number).ok_or("a time is out of range")?)?;
        }
        Ok(())
    }

    /// Each entry is a time, a number of periods from the one in which `now` lies, or a range of two such numbers.
    pub fn add_instances(&mut self, periods: &Periods, now: &Zoned, entries: Option<&Value>) -> Result<(), String> {
        let Some(Value::List(entries)) = entries else { return Err("argument 5 must be a list".into()) };
        let current = periods.number_at(now.timestamp());
        for entry in entries.iter() {
            let (first, last) = match entry {
                Value::String(time) => {
                    self.add(&times::time(time, &self.zone)?)?;
                    continue;
                }
                Value::Int(count) => (*count, *count),
                Value::List(range) if let [Value::Int(first), Value::Int(last)] = range[..] => (first, last),
                _ => return Err("an entry must be a time, a whole number, or a list of two".into()),
            };
            // Before its first instance a dataset has no current one to count from.
            if current >= 0 {
                self.add_periods(periods, current.saturating_add(first), current.saturating_add(last))?;
            }
        }
        Ok(())
    }

    fn add(&mut self, time: &Zoned) -> Result<(), String> {
        self.budget.spend(BYTES_FOR_A_TIME + self.format.len())?;
        if !self.text.is_empty() {
            self.text += self.separator;
        }
        self.text += &times::format(&time.with_time_zone(self.zone.clone()), self.format)?;
        within_limit(&self.text)
    }
}
