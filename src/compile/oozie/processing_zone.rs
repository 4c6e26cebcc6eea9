//! Oozie's processing zone, in which it reads cron patterns and writes every time, a dataset's folders included.

use jiff::tz::{Offset, TimeZone};

use super::{
    properties::Properties,
    term::{Term, Type, quote, sum},
};
use crate::times;

/// In oozie-site.xml, and here among a job's properties.
pub const PROPERTY: &str = "oozie.processing.timezone";

/// What ends each time that Oozie writes: `Z`, or an offset such as `+0800`.
#[derive(Clone)]
pub struct ProcessingZone(String);

impl ProcessingZone {
    pub fn of(properties: &Properties) -> Self {
        Self::of_time(&properties.value(PROPERTY).unwrap_or_default())
    }

    /// Oozie takes a time only if it has the offset of the processing zone, so that tells the zone.
    pub fn of_time(text: &str) -> Self {
        let offset = text.trim().rfind(['+', '-']).map(|at| text.trim()[at..].to_owned());
        let is_offset = |offset: &String| offset.len() >= 5 && !offset.contains('T') && times::zone(offset).is_ok();
        Self(offset.filter(is_offset).map_or("Z".into(), |offset| offset.replace(':', "")))
    }

    pub fn name(&self) -> String {
        if self.is_utc() { "UTC".into() } else { format!("GMT{}", self.0) }
    }

    pub fn is_utc(&self) -> bool {
        self.0 == "Z"
    }

    pub fn offset(&self) -> Offset {
        times::zone(&self.name()).unwrap_or(TimeZone::UTC).to_fixed_offset().unwrap_or(Offset::UTC)
    }

    /// CEL for the format of Oozie's own times.
    pub fn mask(&self) -> String {
        format!("'%Y-%m-%dT%H:%M{}'", self.0)
    }

    /// CEL for a time as Oozie writes it.
    pub fn write(&self, time: &str) -> String {
        self.call("formatTime", time, &self.mask())
    }

    /// CEL for `addTime` or `formatTime` in this zone.
    pub fn call(&self, function: &str, time: &str, argument: &str) -> String {
        let zone = if self.is_utc() { String::new() } else { format!(", '{}'", self.name()) };
        format!("{function}({time}, {argument}{zone})")
    }

    /// CEL for a time in a pattern of Java's SimpleDateFormat.
    pub fn format(&self, time: &str, pattern: &str) -> Result<String, String> {
        let plain = |format: &str| self.call("formatTime", time, &quote(format));
        let (mut parts, mut format) = (Vec::new(), String::new());
        let (mut is_quoted, mut characters) = (false, pattern.chars().peekable());
        while let Some(c) = characters.next() {
            if c == '\'' && characters.next_if_eq(&'\'').is_none() {
                is_quoted = !is_quoted;
            } else if is_quoted || !c.is_ascii_alphabetic() {
                format += &c.to_string().replace('%', "%%");
            } else {
                let count = 1 + std::iter::from_fn(|| characters.next_if_eq(&c)).count();
                if let Some(field) = self.week_field(time, c, count) {
                    parts.extend((!format.is_empty()).then(|| plain(&std::mem::take(&mut format))));
                    parts.push(field);
                } else {
                    let unknown =
                        || format!("`{}` in a time's format cannot be carried over", c.to_string().repeat(count));
                    format += self.field(c, count).ok_or_else(unknown)?;
                }
            }
        }
        parts.extend((!format.is_empty()).then(|| plain(&format)));
        Ok(sum(parts.into_iter().map(|cel| Term::of(Type::Text, cel)).collect()).cel)
    }

    /// In an American locale a week belongs to the year of its Saturday, for which `strftime` has no field.
    fn week_field(&self, time: &str, letter: char, count: usize) -> Option<String> {
        let days_left = format!("string(6 - int({})) + 'd'", self.call("formatTime", time, "'%w'"));
        let of_saturday = |format| self.call("formatTime", &self.call("addTime", time, &days_left), format);
        let week = format!("(int({}) + 6) / 7", of_saturday("'%-j'"));
        match (letter, count) {
            ('Y', 2) => Some(of_saturday("'%y'")),
            ('Y', 1 | 3 | 4) => Some(of_saturday("'%Y'")),
            ('w', 1) => Some(format!("string({week})")),
            ('w', 2) => Some(format!("string(100 + {week}).substring(1)")),
            _ => None,
        }
    }

    fn field(&self, letter: char, count: usize) -> Option<&'static str> {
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
            'Z' => &["%z"],
            'z' if self.is_utc() => &["UTC"],
            'z' => &["GMT%:z"],
            'X' if self.offset() == Offset::UTC => &["Z", "Z", "Z"],
            'X' if count > 1 => &["", "%z", "%:z"],
            _ => &[],
        };
        choices.get(count - 1).copied()
    }
}
