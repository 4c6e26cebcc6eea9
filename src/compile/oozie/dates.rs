//! Oozie's ways to write times and frequencies.

use jiff::{
    ToSpan, Zoned,
    civil::{self, Weekday},
    tz::TimeZone,
};

use super::{el::El, scope::Scope};
use crate::times;

pub enum Frequency {
    /// A period, and the first time. The `endOf` functions move that on from the start that was written.
    Every(String, Zoned),
    Cron(String),
}

/// Oozie takes 24:00 for the end of a day.
pub fn time(text: &str, zone: &TimeZone) -> Result<Zoned, String> {
    let utc = times::time(&text.trim().replace("T24:00", "T00:00"), &TimeZone::UTC)?;
    let days = i32::from(text.contains("T24:00")).days();
    Ok(utc.checked_add(days).map_err(|error| error.to_string())?.with_time_zone(zone.clone()))
}

pub fn frequency(parts: &[El], start: Zoned, scope: &Scope) -> Result<Frequency, String> {
    let [El::Call(function, arguments)] = parts else {
        let text = parts.iter().map(|part| scope.value(part)).collect::<Result<String, _>>()?;
        return if text.trim().contains(' ') {
            Ok(Frequency::Cron(text))
        } else {
            Ok(Frequency::Every(format!("{}m", count(&text)?), start))
        };
    };
    let [number] = &arguments[..] else { return Err(format!("{function}() is not a frequency")) };
    let day = start.start_of_day();
    let (unit, first) = match function.as_str() {
        "coord:minutes" => ("m", Ok(start)),
        "coord:hours" => ("h", Ok(start)),
        "coord:days" => ("d", Ok(start)),
        "coord:months" => ("mo", Ok(start)),
        "coord:endOfDays" => ("d", day.and_then(|day| day.tomorrow())),
        "coord:endOfWeeks" => ("w", day.and_then(|day| day.nth_weekday(1, Weekday::Sunday))),
        "coord:endOfMonths" => ("mo", day.and_then(|day| day.last_of_month()?.tomorrow())),
        _ => return Err(format!("{function}() is not a frequency")),
    };
    Ok(Frequency::Every(format!("{}{unit}", count(&scope.value(number)?)?), first.map_err(|error| error.to_string())?))
}

fn count(text: &str) -> Result<u32, String> {
    text.trim().parse().ok().filter(|count| *count > 0).ok_or(format!("`{text}` is not a frequency"))
}

/// The suffix with which `addTime` takes one of Oozie's units.
pub fn unit(name: &str) -> Result<&'static str, String> {
    let units = [("MINUTE", "m"), ("HOUR", "h"), ("DAY", "d"), ("WEEK", "w"), ("MONTH", "mo"), ("YEAR", "y")];
    units
        .iter()
        .find(|(known, _)| *known == name)
        .map(|(_, unit)| *unit)
        .ok_or(format!("`{name}` is not a unit of time"))
}

/// Whether the clocks skip or repeat this time of day in the years from `from` on. Java then picks another instant.
pub fn meets_clock_change(time_of_day: civil::Time, from: &Zoned) -> bool {
    const CHANGES_TO_LOOK_AT: usize = 20;
    let zone = from.time_zone();
    zone.following(from.timestamp()).take(CHANGES_TO_LOOK_AT).any(|change| {
        let day = change.timestamp().to_zoned(zone.clone()).date();
        let mut days = [day.yesterday(), Ok(day)].into_iter().flatten();
        days.any(|day| zone.to_ambiguous_timestamp(day.to_datetime(time_of_day)).is_ambiguous())
    })
}

/// Whether the clocks still change after this time.
pub fn has_clock_changes(from: &Zoned) -> bool {
    from.time_zone().following(from.timestamp()).next().is_some()
}
