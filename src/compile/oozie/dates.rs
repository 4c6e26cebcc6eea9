//! Oozie's ways to write times, frequencies and formats.

use jiff::{ToSpan, Zoned, civil::Weekday, tz::TimeZone};

use super::{el::El, scope::Scope};
use crate::times;

pub enum Frequency {
    /// A period, and the first time. The `endOf` functions move that on from the start that was written.
    Every(String, Zoned),
    Cron(String),
}

/// Oozie takes 24:00 for the end of a day.
pub fn time(text: &str, zone: &TimeZone) -> Result<Zoned, String> {
    let utc = times::time(&text.replace("T24:00", "T00:00"), &TimeZone::UTC)?;
    let days = i32::from(text.contains("T24:00")).days();
    Ok(utc.checked_add(days).map_err(|error| error.to_string())?.with_time_zone(zone.clone()))
}

pub fn frequency(parts: &[El], start: Zoned, scope: &Scope) -> Result<Frequency, String> {
    let [El::Call(function, arguments)] = parts else {
        let text = parts.iter().map(|part| scope.value(part)).collect::<Result<String, _>>()?;
        return if text.trim().contains(' ') {
            cron(&text)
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

/// Oozie counts the days of the week from 1 for Sunday, and cron from 0.
fn cron(text: &str) -> Result<Frequency, String> {
    let text = text.replace('?', "*");
    let [minute, hour, day, month, weekdays] = Vec::from_iter(text.split_whitespace())[..] else {
        return Err(format!("`{text}` does not have the five fields of a cron pattern"));
    };
    let shifted = |entry: &str| {
        let (days, rest) = entry.split_at(entry.find(['/', '#']).unwrap_or(entry.len()));
        let earlier = |c: char| if ('1'..='7').contains(&c) { char::from(c as u8 - 1) } else { c };
        if entry == "L" { "6".to_owned() } else { String::from_iter(days.chars().map(earlier)) + rest }
    };
    Ok(Frequency::Cron(format!(
        "{minute} {hour} {day} {month} {}",
        Vec::from_iter(weekdays.split(',').map(shifted)).join(",")
    )))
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

/// A pattern of Java's SimpleDateFormat as one for `strftime`.
pub fn format(pattern: &str) -> Result<String, String> {
    let (mut format, mut is_quoted, mut characters) = (String::new(), false, pattern.chars().peekable());
    while let Some(c) = characters.next() {
        if c == '\'' && characters.next_if_eq(&'\'').is_none() {
            is_quoted = !is_quoted;
        } else if is_quoted || !c.is_ascii_alphabetic() {
            format += &c.to_string().replace('%', "%%");
        } else {
            let count = 1 + std::iter::from_fn(|| characters.next_if_eq(&c)).count();
            format += field(c, count)
                .ok_or(format!("`{}` in a time's format cannot be carried over", c.to_string().repeat(count)))?;
        }
    }
    Ok(format)
}

fn field(letter: char, count: usize) -> Option<&'static str> {
    let choices: &[&str] = match letter {
        'y' => &["%Y", "%y", "%Y", "%Y"],
        'M' => &["%-m", "%m", "%b", "%B"],
        'd' => &["%-d", "%d"],
        'D' => &["%-j", "%2j", "%j"],
        'H' => &["%-H", "%H"],
        'h' => &["%-I", "%I"],
        'm' => &["%-M", "%M"],
        's' => &["%-S", "%S"],
        // Nominal times have no fractions of a second.
        'S' => &["0", "00", "000"],
        'E' => &["%a", "%a", "%a", "%A"],
        'u' => &["%u"],
        'a' => &["%p"],
        'Z' => &["+0000"],
        'z' => &["UTC"],
        'X' => &["Z", "Z", "Z"],
        _ => &[],
    };
    choices.get(count - 1).copied()
}
