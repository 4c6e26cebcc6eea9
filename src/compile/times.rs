//! Times, time zones and periods as users write them.

use jiff::{
    Span, Timestamp, Zoned, civil,
    tz::{Offset, TimeZone},
};

/// A name from the IANA database, or a fixed offset such as `+09:00`, `GMT+09:00` or `GMT+0900`.
pub fn zone(name: &str) -> Result<TimeZone, String> {
    let fixed = || {
        let offset = name.trim_start_matches("GMT").trim_start_matches("UTC");
        let (sign, rest) = offset.split_at_checked(1).filter(|(sign, _)| ["+", "-"].contains(sign))?;
        let without_colon = || rest.split_at_checked(2).filter(|_| rest.len() == 4);
        let (hours, minutes) = rest.split_once(':').or_else(without_colon).unwrap_or((rest, "0"));
        let seconds = i32::from(hours.parse::<u8>().ok()?) * 3600 + i32::from(minutes.parse::<u8>().ok()?) * 60;
        Offset::from_seconds(if sign == "-" { -seconds } else { seconds }).ok()
    };
    let found = fixed().map(TimeZone::fixed).or_else(|| TimeZone::get(name).ok().filter(|zone| !zone.is_unknown()));
    found.ok_or_else(|| format!("`{name}` is not a time zone such as Europe/Paris or UTC"))
}

/// A time with no offset of its own is one in that zone, and a date is its first moment.
pub fn time(text: &str, zone: &TimeZone) -> Result<Zoned, String> {
    let absolute = text.parse::<Timestamp>().map(|time| time.to_zoned(zone.clone()));
    let parsed = absolute.or_else(|_| text.parse::<civil::DateTime>()?.to_zoned(zone.clone()));
    parsed.map_err(|_| format!("`{text}` is not a time such as 2026-01-01 or 2026-01-01T02:00:00Z"))
}

pub fn span(text: &str) -> Result<Span, String> {
    text.parse().map_err(|_| format!("`{text}` is not a length of time such as 30m, 6h, -1d or 1mo"))
}

/// Days and longer follow the calendar, so they keep the time of day when the clocks change.
pub fn add(time: &Zoned, offset: &str) -> Result<Zoned, String> {
    time.checked_add(span(offset)?).map_err(|error| error.to_string())
}

pub fn format(time: &Zoned, format: &str) -> Result<String, String> {
    // It may be a path's template. A width, as in %255Y, makes the result far longer than the format.
    const LONGEST: usize = 4096;
    if format.len() > LONGEST {
        return Err(format!("the format has {} bytes; the limit is {LONGEST}", format.len()));
    }
    let text = jiff::fmt::strtime::format(format, time)
        .map_err(|error| format!("`{format}` is not a format for times: {error}"))?;
    if text.len() > LONGEST {
        return Err(format!("the format gives {} bytes; the limit is {LONGEST}", text.len()));
    }
    Ok(text)
}

/// Times that are one period apart, numbered from 0 at the start. Those before it have negative numbers.
#[derive(Clone, Debug)]
pub struct Periods {
    start: Zoned,
    every: Span,
}

impl Periods {
    pub fn new(start: Zoned, every: &str) -> Result<Self, String> {
        let span = span(every)?;
        let has_fraction = span.get_milliseconds() != 0 || span.get_microseconds() != 0 || span.get_nanoseconds() != 0;
        if !span.is_positive() || has_fraction {
            return Err(format!("`{every}` must be one or more whole seconds"));
        }
        Ok(Self { start, every: span })
    }

    /// Each is counted from the start, so the 31st of a month comes back after a shorter month.
    pub fn nth(&self, number: i64) -> Option<Zoned> {
        self.start.checked_add(self.every.checked_mul(number).ok()?).ok()
    }

    /// The number of the last one that is not after this time.
    pub fn number_at(&self, time: Timestamp) -> i64 {
        // There are fewer seconds than this between any two times.
        let (mut low, mut high) = (-1 << 40, 1 << 40);
        while high - low > 1 {
            let middle = i64::midpoint(low, high);
            if self.nth(middle).map_or(middle < 0, |it| it.timestamp() <= time) {
                low = middle;
            } else {
                high = middle;
            }
        }
        low
    }
}
