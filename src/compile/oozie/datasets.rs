//! A coordinator's datasets, and the `coord:` functions, as CEL over the nominal time.

use std::collections::BTreeMap;

use super::{
    dates::{self, Frequency},
    el::{self, El},
    functions::TIME_FORMAT,
    scope::{Functions, Scope},
    term::{Term, Type, quote},
    xml::{Element, Fault},
};
use crate::times;

pub struct Dataset {
    /// Its first instance, its period and its time zone, as the first arguments of `periods`.
    calendar: String,
    every: String,
    zone: String,
    /// An instance's path, as a format for its time.
    template: String,
    done_flag: String,
}

/// Some instances of one dataset.
pub struct Event<'a> {
    dataset: &'a Dataset,
    /// The numbers of the first and the last instance of each range.
    ranges: Vec<(String, String)>,
}

#[derive(Default)]
pub struct CoordinatorFunctions<'a> {
    pub inputs: BTreeMap<String, Event<'a>>,
    pub outputs: BTreeMap<String, Event<'a>>,
    pub zone: String,
    /// Set while an instance is read.
    pub dataset: Option<&'a Dataset>,
    /// Whether that is the first of a range, so that an offset is rounded up.
    pub is_first: bool,
}

/// Oozie first fills in the properties, and then reads the text again. So a property may hold an expression.
pub fn parts(text: &str, scope: &Scope) -> Result<Vec<El>, String> {
    let filled = el::split(text)?.into_iter().map(|(part, source)| match part {
        El::Call(ref function, _)
            if function.starts_with("coord:") && !["coord:conf", "coord:user"].contains(&function.as_str()) =>
        {
            source.to_owned()
        }
        _ => scope.value(&part).unwrap_or(source.to_owned()),
    });
    el::parse(String::from_iter(filled).trim())
}

impl Dataset {
    pub fn of(element: &Element, scope: &Scope) -> Result<Self, Fault> {
        scope.findings.allow(
            element,
            &["name", "frequency", "initial-instance", "timezone"],
            &["uri-template", "done-flag"],
        );
        let at = |message: String| element.fault(message);
        let text = |text: &str| parts(text, scope)?.iter().map(|part| scope.value(part)).collect::<Result<String, _>>();
        let zone = text(element.attribute("timezone")?).map_err(at)?;
        let start =
            dates::time(&text(element.attribute("initial-instance")?).map_err(at)?, &times::zone(&zone).map_err(at)?)
                .map_err(at)?;
        let frequency =
            parts(element.attribute("frequency")?, scope).and_then(|parts| dates::frequency(&parts, start, scope));
        let Frequency::Every(every, first) = frequency.map_err(at)? else {
            return Err(at("a dataset's frequency cannot be a cron pattern".into()));
        };
        let uri = element.required("uri-template")?;
        Ok(Self {
            calendar: format!("'{}', '{every}', {}", first.timestamp(), quote(&zone)),
            template: template(&uri.text, scope).map_err(|message| uri.fault(message))?,
            done_flag: element
                .optional("done-flag")?
                .map_or(Ok("_SUCCESS".into()), |flag| text(&flag.text))
                .map_err(at)?,
            zone: quote(&zone),
            every,
        })
    }

    fn number_at(&self, time: &str) -> String {
        format!("periodNumber({}, {time})", self.calendar)
    }

    /// The nominal time, moved by this many of the dataset's periods.
    fn moved(&self, count: &str) -> String {
        let (length, unit) = self.every.split_at(self.every.find(char::is_alphabetic).unwrap_or(0));
        format!("addTime(nominalTime, string({count} * {length}) + '{unit}', {})", self.zone)
    }
}

fn template(text: &str, scope: &Scope) -> Result<String, String> {
    let field = |name: &str| {
        [("YEAR", 'Y'), ("MONTH", 'm'), ("DAY", 'd'), ("HOUR", 'H'), ("MINUTE", 'M')]
            .into_iter()
            .find(|it| it.0 == name)
    };
    let mut format = String::new();
    for part in parts(text, scope)? {
        format += &match &part {
            El::Name(name) if let Some((_, letter)) = field(name) => format!("%{letter}"),
            // That is how a number loses its leading zero.
            El::Binary("+", name, zero)
                if let El::Name(name) = &**name
                    && let Some((_, letter)) = field(name)
                    && **zero == El::Number("0".into()) =>
            {
                format!("%-{letter}")
            }
            _ => scope.value(&part)?.replace('%', "%%"),
        };
    }
    if format.starts_with("hcat:") { Err("a dataset of HCatalog's cannot be carried over".into()) } else { Ok(format) }
}

impl<'a> Event<'a> {
    pub fn of(element: &Element, dataset: &'a Dataset, zone: &str, scope: &Scope) -> Result<Self, Fault> {
        scope.findings.allow(element, &["name", "dataset"], &["instance", "start-instance", "end-instance"]);
        let number = |instance: &Element| {
            let functions = CoordinatorFunctions {
                zone: zone.to_owned(),
                dataset: Some(dataset),
                is_first: instance.name == "start-instance",
                ..Default::default()
            };
            let mut scope = Scope { inlines: true, ..Scope::new(scope.properties, &functions) };
            let term = parts(&instance.text, &scope).and_then(|parts| match &parts[..] {
                [call @ El::Call(function, _)] if function.starts_with("coord:") => scope.term(call)?.to(Type::Whole),
                _ => Err("an instance must be one call of coord:current, coord:offset or coord:absolute".into()),
            });
            term.map_err(|message| instance.fault(message))
        };
        let mut ranges = Vec::new();
        for instance in element.all("instance") {
            ranges.push((number(instance)?, number(instance)?));
        }
        if ranges.is_empty() {
            ranges.push((number(element.required("start-instance")?)?, number(element.required("end-instance")?)?));
        }
        Ok(Self { dataset, ranges })
    }

    /// The paths that show that all instances are there, one on each line.
    pub fn flags(&self) -> String {
        let Dataset { template, done_flag, .. } = self.dataset;
        let flag = if done_flag.is_empty() { String::new() } else { format!("/{}", done_flag.replace('%', "%%")) };
        self.list(&format!("{template}{flag}"), "\n")
    }

    fn list(&self, format: &str, separator: &str) -> String {
        let (calendar, format, separator) = (&self.dataset.calendar, quote(format), quote(separator));
        let lists = Vec::from_iter(
            self.ranges
                .iter()
                .map(|(first, last)| format!("periods({calendar}, {first}, {last}, {format}, {separator})")),
        );
        if lists.len() == 1 {
            return lists.concat();
        }
        // An instance from before the first is empty, and leaves no separator behind.
        format!(
            "replaceAll({}, '^' + {separator} + '+|' + {separator} + '+$|(' + {separator} + ')' + {separator} + '+', '$1')",
            lists.join(&format!(" + {separator} + "))
        )
    }
}

impl Functions for CoordinatorFunctions<'_> {
    fn term(&self, scope: &mut Scope, el: &El) -> Option<Result<Term, String>> {
        let El::Call(function, arguments) = el else { return None };
        let function = function.strip_prefix("coord:").filter(|function| *function != "conf")?;
        Some(match self.dataset.map(|dataset| self.of_dataset(scope, dataset, function, arguments)) {
            Some(Ok(Some(number))) => Ok(Term::of(Type::Whole, number)),
            Some(Err(message)) => Err(message),
            _ => self.of_action(scope, function, arguments).map(|text| Term::of(Type::Text, text)),
        })
    }
}

impl CoordinatorFunctions<'_> {
    /// An instance comes to its number in the dataset.
    fn of_dataset(
        &self,
        scope: &mut Scope,
        dataset: &Dataset,
        function: &str,
        arguments: &[El],
    ) -> Result<Option<String>, String> {
        let (current, zone) = (dataset.number_at("nominalTime"), &dataset.zone);
        let number_in = |time: &str, format: &str, zone: &str| format!("int(formatTime({time}, '{format}', {zone}))");
        Ok(Some(match (function, arguments) {
            ("current", [count]) => format!("({current} + {})", whole(scope, count)?),
            ("offset", [count, unit]) => {
                let instance = format!("periods({}, {current}, {current}, {TIME_FORMAT}, '')", dataset.calendar);
                let time = format!(
                    "addTime({instance}, string({}) + '{}', {zone})",
                    whole(scope, count)?,
                    dates::unit(&scope.value(unit)?)?
                );
                let number = if self.is_first {
                    format!("({} + 1)", dataset.number_at(&format!("addTime({time}, '-1s')")))
                } else {
                    dataset.number_at(&time)
                };
                format!("({current} < 0 ? -1 : {number})")
            }
            ("absolute", [time]) => dataset.number_at(&scope.term(time)?.text()),
            ("hoursInDay", [count]) => {
                let day = format!("formatTime({}, '%F', {zone})", dataset.moved(&whole(scope, count)?));
                format!(
                    "(({} - {}) / 3600)",
                    number_in(&format!("addTime({day}, '1d', {zone})"), "%s", zone),
                    number_in(&day, "%s", zone)
                )
            }
            ("daysInMonth", [count]) => {
                let first = format!("formatTime({}, '%Y-%m-01', {zone})", dataset.moved(&whole(scope, count)?));
                number_in(&format!("addTime(addTime({first}, '1mo'), '-1d')"), "%-d", "'UTC'")
            }
            ("tzOffset", []) => {
                let on_the_wall =
                    |zone: &str| number_in(&format!("formatTime(nominalTime, {TIME_FORMAT}, {zone})"), "%s", "'UTC'");
                format!("(({} - {}) / 60)", on_the_wall(zone), on_the_wall(&quote(&self.zone)))
            }
            _ => return Ok(None),
        }))
    }

    fn of_action(&self, scope: &mut Scope, function: &str, arguments: &[El]) -> Result<String, String> {
        Ok(match (function, arguments) {
            ("nominalTime", []) => format!("formatTime(nominalTime, {TIME_FORMAT})"),
            ("actualTime", []) => format!("formatTime(runTime, {TIME_FORMAT})"),
            ("actionId", []) => "runId".into(),
            ("formatTime", [time, format]) => {
                format!("formatTime({}, {})", scope.term(time)?.text(), quote(&dates::format(&scope.value(format)?)?))
            }
            ("dateOffset", [time, count, unit]) => {
                let offset = format!("string({}) + '{}'", whole(scope, count)?, dates::unit(&scope.value(unit)?)?);
                format!("formatTime(addTime({}, {offset}), {TIME_FORMAT})", scope.term(time)?.text())
            }
            ("dateTzOffset", [time, zone]) => {
                format!("formatTime({}, {TIME_FORMAT}, {})", scope.term(time)?.text(), scope.term(zone)?.text())
            }
            ("epochTime", [time, millis]) => {
                format!(
                    "formatTime({}, '%s{}')",
                    scope.term(time)?.text(),
                    if scope.value(millis)? == "true" { "000" } else { "" }
                )
            }
            ("dataIn" | "dataOut", [name]) => {
                let (name, events) =
                    (scope.value(name)?, if function == "dataIn" { &self.inputs } else { &self.outputs });
                let event =
                    events.get(&name).ok_or(format!("there is no such event as `{name}`, or it has a fault"))?;
                event.list(&event.dataset.template, ",")
            }
            _ => return Err(format!("coord:{function}() cannot be carried over, or not in this place")),
        })
    }
}

/// Java cuts the fraction off.
fn whole(scope: &mut Scope, el: &El) -> Result<String, String> {
    let term = scope.term(el)?;
    if term.kind == Type::Real { Ok(format!("int({})", term.cel)) } else { term.to(Type::Whole) }
}
