//! A coordinator's datasets, and the `coord:` functions of its action, as CEL over the nominal time.

use std::collections::BTreeMap;

use tez_api::Time;

use super::{
    dates::{self, Frequency},
    el::{self, El},
    instances::Event,
    processing_zone::ProcessingZone,
    scope::{Functions, Scope},
    term::{Term, Type, quote},
    xml::{Element, Fault},
};
use crate::times;

pub struct Dataset {
    /// Its first instance, its period and its time zone, as the first arguments of `instances`.
    pub calendar: String,
    pub every: String,
    /// As CEL.
    pub zone: String,
    /// An instance's path, as a format for its time.
    pub template: String,
    pub done_flag: String,
}

#[derive(Default)]
pub struct CoordinatorFunctions<'a> {
    pub inputs: BTreeMap<String, Event<'a>>,
    pub outputs: BTreeMap<String, Event<'a>>,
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
    pub fn of(element: &Element, scope: &Scope, now: Time) -> Result<Self, Fault> {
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
        if every.ends_with("mo") && first.day() > 28 {
            scope.findings.differs(element, "Each instance is on this day of its month, or on the last day of a shorter one. After a shorter month, Oozie can stay on the earlier day.");
        }
        let from_now = first.clone().max(now.0.to_zoned(first.time_zone().clone()));
        if !every.ends_with(['m', 'h']) && dates::meets_clock_change(first.time(), &from_now) {
            scope.findings.differs(element, "The clocks skip or repeat this time of day. Around such a day, an instance can be an hour from Oozie's.");
        }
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

impl Functions for CoordinatorFunctions<'_> {
    fn term(&self, scope: &mut Scope, el: &El) -> Option<Result<Term, String>> {
        let El::Call(function, arguments) = el else { return None };
        let function = function.strip_prefix("coord:").filter(|function| *function != "conf")?;
        Some(self.of_action(scope, function, arguments).map(|text| Term::of(Type::Text, text)))
    }
}

impl CoordinatorFunctions<'_> {
    fn of_action(&self, scope: &mut Scope, function: &str, arguments: &[El]) -> Result<String, String> {
        let processing = ProcessingZone::of(scope.properties);
        Ok(match (function, arguments) {
            ("nominalTime", []) => processing.write("nominalTime"),
            ("actualTime", []) => processing.write("runTime"),
            ("actionId", []) => "runId".into(),
            ("formatTime", [time, pattern]) => {
                let pattern = scope.value(pattern)?;
                if pattern.contains("YY") && !pattern.contains('w') {
                    scope.findings.warn(format!(
                        "As in Oozie, YYYY in `{pattern}` is the year of the week, which late in December is the next one. yyyy is the year of the day."
                    ));
                }
                processing.format(&scope.term(time)?.text(), &pattern)?
            }
            ("dateOffset", [time, count, unit]) => {
                let offset = format!("string({}) + '{}'", whole(scope, count)?, dates::unit(&scope.value(unit)?)?);
                processing.write(&processing.call("addTime", &scope.term(time)?.text(), &offset))
            }
            ("dateTzOffset", [time, zone]) => {
                format!("formatTime({}, {}, {})", scope.term(time)?.text(), processing.mask(), scope.term(zone)?.text())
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
                event.paths()
            }
            _ => return Err(format!("coord:{function}() cannot be carried over, or not in this place")),
        })
    }
}

/// Java cuts the fraction off.
pub fn whole(scope: &mut Scope, el: &El) -> Result<String, String> {
    let term = scope.term(el)?;
    if term.kind == Type::Real { Ok(format!("int({})", term.cel)) } else { term.to(Type::Whole) }
}
