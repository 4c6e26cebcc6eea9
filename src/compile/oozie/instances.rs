//! Which instances of a dataset an event names, as CEL over the nominal time.

use super::{
    datasets::{CoordinatorFunctions, Dataset, parts, whole},
    dates,
    el::El,
    processing_zone::ProcessingZone,
    scope::{Functions, Scope},
    term::{Term, Type, quote, sum},
    xml::{Element, Fault},
};
use crate::pipeline;

const MOST_INSTANCES: usize = 1000;
const LONGEST_LIST: usize = 24 << 10;
const EXACT_TIME: &str = "'%Y-%m-%dT%H:%MZ'";

/// Some instances of one dataset.
pub struct Event<'a> {
    dataset: &'a Dataset,
    /// The entries for `instances`.
    entries: String,
    processing: ProcessingZone,
}

impl<'a> Event<'a> {
    pub fn of(element: &Element, dataset: &'a Dataset, zone: &str, scope: &Scope) -> Result<Self, Fault> {
        scope.findings.allow(element, &["name", "dataset"], &["instance", "start-instance", "end-instance"]);
        let too_many =
            || element.fault("it lists too many instances one by one; use <start-instance> and <end-instance>");
        if element.children.len() > MOST_INSTANCES {
            return Err(too_many());
        }
        let functions = InstanceFunctions { dataset, zone };
        let mut scope = Scope { inlines: true, ..Scope::new(scope.properties, &functions) };
        let mut entries = Vec::new();
        for instance in element.all("instance") {
            entries.push(functions.entry(&mut scope, &instance.text).map_err(|message| instance.fault(message))?);
        }
        if entries.is_empty() {
            let mut end = |name: &str| {
                let at = element.required(name)?;
                functions
                    .end_of_range(&mut scope, &at.text, name == "start-instance")
                    .map_err(|message| at.fault(message))
            };
            let (first, last) = (end("start-instance")?, end("end-instance")?);
            if first.parse::<i64>().is_ok_and(|first| last.parse().is_ok_and(|last: i64| first > last)) {
                return Err(element.fault("its <start-instance> is later than its <end-instance>"));
            }
            entries.push(format!("[{first}, {last}]"));
        }
        let entries = entries.join(", ");
        if entries.len() > LONGEST_LIST {
            return Err(too_many());
        }
        Ok(Self { dataset, entries, processing: ProcessingZone::of(scope.properties) })
    }

    /// The instances' paths, with commas between them.
    pub fn paths(&self) -> String {
        self.list(&self.dataset.template, ",")
    }

    /// The paths that show that all instances are there, one on each line.
    pub fn flags(&self) -> String {
        let Dataset { template, done_flag, .. } = self.dataset;
        let flag = if done_flag.is_empty() { String::new() } else { format!("/{}", done_flag.replace('%', "%%")) };
        self.list(&format!("{template}{flag}"), "\n")
    }

    fn list(&self, format: &str, separator: &str) -> String {
        let (calendar, entries, zone) = (&self.dataset.calendar, &self.entries, self.processing.name());
        format!("instances({calendar}, nominalTime, [{entries}], {}, {}, '{zone}')", quote(format), quote(separator))
    }
}

struct InstanceFunctions<'a> {
    dataset: &'a Dataset,
    /// The coordinator's.
    zone: &'a str,
}

impl InstanceFunctions<'_> {
    /// What an <instance> holds: a function that counts instances, or else a time.
    fn entry(&self, scope: &mut Scope, text: &str) -> Result<String, String> {
        let parts = parts(text, scope)?;
        if let [El::Call(function, arguments)] = &parts[..] {
            match (function.as_str(), &arguments[..]) {
                ("coord:currentRange", [first, last]) => {
                    return Ok(format!("[{}, {}]", folded(whole(scope, first)?), folded(whole(scope, last)?)));
                }
                ("coord:current" | "coord:offset" | "coord:absolute", _) => {
                    return self.end_of_range(scope, text, false);
                }
                _ => {}
            }
        }
        let time = sum(parts.iter().map(|part| scope.term(part)).collect::<Result<_, _>>()?).text();
        match pipeline::constant(&time) {
            Some(text) => Ok(format!("'{}'", dates::time(&text, &jiff::tz::TimeZone::UTC)?.timestamp())),
            None => Ok(time),
        }
    }

    /// The number of instances from the current one. At the start of a range, an offset is rounded up.
    fn end_of_range(&self, scope: &mut Scope, text: &str, is_start: bool) -> Result<String, String> {
        let wrong = || "this must be one call of coord:current, coord:offset, coord:absolute or coord:endOfDays, Weeks or Months";
        let parts = parts(text, scope)?;
        let [El::Call(function, arguments)] = &parts[..] else { return Err(wrong().into()) };
        let (current, zone) = (self.number_at("nominalTime"), &self.dataset.zone);
        let today = |format: &str| format!("formatTime(nominalTime, '{format}', {zone})");
        let after =
            |day: String, count: String, unit: &str| format!("addTime({day}, string({count}) + '{unit}', {zone})");
        let time = match (function.as_str(), &arguments[..]) {
            ("coord:current", [count]) => return Ok(folded(whole(scope, count)?)),
            ("coord:offset", [count, unit]) => {
                // The first instance stands in before there is a current one. The list is empty then.
                let instance = format!(
                    "periods({}, {current}, {current} < 0 ? 0 : {current}, {EXACT_TIME}, '')",
                    self.dataset.calendar
                );
                let time = after(instance, whole(scope, count)?, dates::unit(&scope.value(unit)?)?);
                if is_start {
                    return Ok(format!("{} + 1 - {current}", self.number_at(&format!("addTime({time}, '-1s')"))));
                }
                time
            }
            ("coord:absolute", [time]) => scope.term(time)?.text(),
            ("coord:endOfDays", [count]) => after(today("%F"), format!("{} + 1", whole(scope, count)?), "d"),
            ("coord:endOfWeeks", [count]) => {
                after(today("%F"), format!("7 * ({} + 1) - int({})", whole(scope, count)?, today("%w")), "d")
            }
            ("coord:endOfMonths", [count]) => after(today("%Y-%m-01"), format!("{} + 1", whole(scope, count)?), "mo"),
            ("coord:latest" | "coord:future", _) => return Err(format!("{function}() cannot be carried over")),
            _ => return Err(wrong().into()),
        };
        Ok(format!("{} - {current}", self.number_at(&time)))
    }

    fn number_at(&self, time: &str) -> String {
        format!("periodNumber({}, {time})", self.dataset.calendar)
    }

    /// The nominal time, moved by this many of the dataset's periods.
    fn moved(&self, count: &str) -> String {
        let Dataset { every, zone, .. } = self.dataset;
        let (length, unit) = every.split_at(every.find(char::is_alphabetic).unwrap_or(0));
        format!("addTime(nominalTime, string({count} * {length}) + '{unit}', {zone})")
    }

    /// The functions that give a number, for use in an instance's arguments.
    fn number(&self, scope: &mut Scope, function: &str, arguments: &[El]) -> Result<Option<String>, String> {
        let zone = &self.dataset.zone;
        let number_in = |time: &str, format: &str, zone: &str| format!("int(formatTime({time}, '{format}', {zone}))");
        Ok(Some(match (function, arguments) {
            // Oozie tells a short or a long day by where 24 hours from half past midnight end.
            ("coord:hoursInDay", [count]) => {
                let start = format!("formatTime({}, '%FT00:30', {zone})", self.moved(&whole(scope, count)?));
                format!(
                    "{{'01': 23, '23': 25}}[?formatTime(addTime({start}, '24h', {zone}), '%H', {zone})].orValue(24)"
                )
            }
            ("coord:daysInMonth", [count]) => {
                let first = format!("formatTime({}, '%Y-%m-01', {zone})", self.moved(&whole(scope, count)?));
                number_in(&format!("addTime(addTime({first}, '1mo'), '-1d')"), "%-d", "'UTC'")
            }
            ("coord:tzOffset", []) => {
                let on_the_wall =
                    |zone: &str| number_in(&format!("formatTime(nominalTime, {EXACT_TIME}, {zone})"), "%s", "'UTC'");
                format!("(({} - {}) / 60)", on_the_wall(zone), on_the_wall(&quote(self.zone)))
            }
            _ => return Ok(None),
        }))
    }
}

impl Functions for InstanceFunctions<'_> {
    fn term(&self, scope: &mut Scope, el: &El) -> Option<Result<Term, String>> {
        let El::Call(function, arguments) = el else { return None };
        match self.number(scope, function, arguments).transpose() {
            Some(number) => Some(number.map(|cel| Term::of(Type::Whole, cel))),
            None => CoordinatorFunctions::default().term(scope, el),
        }
    }
}

/// A number that is known now is written as such, which keeps a long list short.
fn folded(number: String) -> String {
    pipeline::constant(&format!("string({number})")).unwrap_or(number)
}
