//! A coordinator's cron pattern, which is Quartz's without seconds, as one of a schedule's.

use std::collections::BTreeSet;

use jiff::civil;

const MONTHS: [&str; 12] = ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"];
const WEEKDAYS: [&str; 7] = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"];
const MINUTES_IN_A_DAY: i32 = 24 * 60;

#[derive(Clone)]
pub struct Pattern {
    minutes: Field,
    hours: Field,
    days: Field,
    months: Field,
    weekdays: Field,
}

#[derive(Clone)]
struct Field {
    /// As a schedule takes it.
    text: String,
    /// `None` if they depend on the month, as with `L`, `W` and `#`.
    values: Option<BTreeSet<i32>>,
}

impl Pattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        let fields = text.to_uppercase().replace('?', "*");
        let [minutes, hours, days, months, weekdays] = Vec::from_iter(fields.split_whitespace())[..] else {
            return Err(format!("`{text}` does not have the five fields of a cron pattern"));
        };
        Ok(Self {
            minutes: Field::parse(minutes, 0, 59, &[])?,
            hours: Field::parse(hours, 0, 23, &[])?,
            days: Field::parse(days, 1, 31, &[])?,
            months: Field::parse(months, 1, 12, &MONTHS)?,
            weekdays: Field::weekdays(weekdays)?,
        })
    }

    pub fn text(&self) -> String {
        [&self.minutes, &self.hours, &self.days, &self.months, &self.weekdays]
            .map(|field| field.text.as_str())
            .join(" ")
    }

    pub fn has_every_day(&self) -> bool {
        [&self.days, &self.months, &self.weekdays].iter().all(|field| field.text == "*")
    }

    /// `None` if it has several times in a day.
    pub fn time_of_day(&self) -> Option<civil::Time> {
        civil::Time::new(self.hours.only()?.try_into().ok()?, self.minutes.only()?.try_into().ok()?, 0, 0).ok()
    }

    /// The same instants on clocks that are so many minutes ahead. `None` if no pattern can say that.
    pub fn shifted(&self, minutes: i32) -> Option<Self> {
        let moved = self.hours.only()? * 60 + self.minutes.only()? + minutes;
        let (days, minute_of_day) = (moved.div_euclid(MINUTES_IN_A_DAY), moved.rem_euclid(MINUTES_IN_A_DAY));
        let mut shifted =
            Self { minutes: Field::of([minute_of_day % 60]), hours: Field::of([minute_of_day / 60]), ..self.clone() };
        if days == 0 {
            return Some(shifted);
        }
        if self.months.text != "*" {
            return None;
        }
        if self.weekdays.text != "*" {
            shifted.weekdays = Field::of(self.weekdays.values.as_ref()?.iter().map(|day| (day + days).rem_euclid(7)));
        }
        shifted.days.text = match (self.days.text.as_str(), days) {
            ("*", _) => "*".into(),
            ("L", 1) => "1".into(),
            _ => {
                let in_every_month = |day: i32| match day + days {
                    0 => Some("L".to_owned()),
                    moved @ 1..=28 if day <= 28 => Some(moved.to_string()),
                    _ => None,
                };
                self.days.values.as_ref()?.iter().map(|day| in_every_month(*day)).collect::<Option<Vec<_>>>()?.join(",")
            }
        };
        Some(shifted)
    }
}

impl Field {
    fn of(values: impl IntoIterator<Item = i32>) -> Self {
        let values = BTreeSet::from_iter(values);
        Self { text: Vec::from_iter(values.iter().map(i32::to_string)).join(","), values: Some(values) }
    }

    fn only(&self) -> Option<i32> {
        self.values.as_ref().filter(|values| values.len() == 1)?.first().copied()
    }

    /// A range such as 22-2 goes round, so it is spelled out.
    fn parse(text: &str, least: i32, most: i32, names: &[&str]) -> Result<Self, String> {
        if names.is_empty() && least == 1 && text.contains(['L', 'W']) {
            return Ok(Self { text: text.to_owned(), values: None });
        }
        let wrong = || format!("`{text}` is not a field of a cron pattern, with numbers from {least} to {most}");
        let number = |word: &str| {
            let named = (least..).zip(names).find(|(_, name)| **name == word).map(|(number, _)| number);
            named.or(word.parse().ok()).filter(|number| (least..=most).contains(number)).ok_or_else(wrong)
        };
        let (count, mut values, mut is_plain) = (most - least + 1, BTreeSet::new(), true);
        for entry in text.split(',') {
            let (range, step) = entry.split_once('/').map_or((entry, None), |(range, step)| (range, Some(step)));
            let (first, last) = match range.split_once('-') {
                Some((first, last)) => (number(first)?, number(last)?),
                None if range == "*" || (range.is_empty() && step.is_some()) => (least, most),
                None => (number(range)?, if step.is_some() { most } else { number(range)? }),
            };
            // Quartz ignores a step after a name.
            let step = step.map_or(Some(1), |step| step.parse().ok().filter(|_| !range.contains(char::is_alphabetic)));
            let last_round = if last < first { last + count } else { last };
            let all = (first..=last_round).step_by(step.filter(|step| *step > 0).ok_or_else(wrong)?);
            values.extend(all.map(|value| (value - least) % count + least));
            is_plain &= first <= last && !range.is_empty();
        }
        Ok(if is_plain { Self { text: text.to_owned(), values: Some(values) } } else { Self::of(values) })
    }

    /// Quartz counts from 1 for Sunday, and a schedule from 0.
    fn weekdays(text: &str) -> Result<Self, String> {
        let (days, rest) = match text.find('#').or(text.ends_with('L').then(|| text.len() - 1)) {
            Some(0) => ("7", ""),
            Some(at) => text.split_at(at),
            None => (text, ""),
        };
        let quartz = Self::parse(days, 1, 7, &WEEKDAYS)?;
        let ours = Self::of(quartz.values.iter().flatten().map(|day| day - 1));
        Ok(match days {
            _ if !rest.is_empty() => Self { text: ours.text + rest, values: None },
            _ if !quartz.text.contains(|c: char| c.is_ascii_digit()) => Self { text: quartz.text, ..ours },
            _ => ours,
        })
    }
}
