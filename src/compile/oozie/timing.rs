//! When a coordinator's runs come, and what holds them up or leaves them out.

use jiff::{Zoned, tz::Offset};
use tez_api::{CatchUp, Span, TezScheduleSpec, Time};

use super::{
    Importer,
    cron::Pattern,
    datasets::parts,
    dates::{self, Frequency},
    el::El,
    processing_zone::ProcessingZone,
    scope::Scope,
    xml::{Element, Fault},
};
use crate::times;

/// Oozie's default, in minutes.
const TIMEOUT: i64 = 120;
const AT_A_CLOCK_CHANGE: &str =
    "The clocks skip or repeat this time of day. On such a day, the nominal time can be an hour from Oozie's.";

impl Importer<'_> {
    pub fn calendar(&self, root: &Element, zone: &str, scope: &Scope) -> Result<TezScheduleSpec, Fault> {
        let at = |message: String| root.fault(message);
        let rules = times::zone(zone).map_err(at)?;
        let time = |name: &str| {
            dates::time(&scope.constant(root, root.attribute(name)?).unwrap_or("2000-01-01".into()), &rules).map_err(at)
        };
        let (start, end) = (time("start")?, time("end")?);
        let spec = TezScheduleSpec {
            start: Some(Time(start.timestamp())),
            end: Some(Time(end.timestamp())),
            // Oozie has run those, and each run may begin by deleting its output.
            skip_past: Some(true),
            ..Default::default()
        };
        let from_now = start.clone().max(self.context.now.0.to_zoned(rules));
        let frequency = parts(root.attribute("frequency")?, scope);
        match frequency.and_then(|parts| dates::frequency(&parts, start.clone(), scope)).map_err(at)? {
            Frequency::Every(every, first) => {
                if !every.ends_with(['m', 'h']) && dates::meets_clock_change(first.time(), &from_now) {
                    self.findings.differs(root, AT_A_CLOCK_CHANGE);
                }
                let start = Some(Time(first.timestamp()));
                Ok(TezScheduleSpec { every: Some(every), start, time_zone: Some(zone.to_owned()), ..spec })
            }
            Frequency::Cron(text) => {
                let (pattern, processing) = (Pattern::parse(&text).map_err(at)?, ProcessingZone::of(scope.properties));
                let (cron, time_zone) = match self.on_local_clocks(root, &pattern, &processing, &start, &from_now) {
                    Some(local) => (local.text(), Some(zone.to_owned())),
                    None => (pattern.text(), (!processing.is_utc()).then(|| processing.name())),
                };
                Ok(TezScheduleSpec { cron: Some(cron), time_zone, ..spec })
            }
        }
    }

    /// Oozie reads a pattern in its processing zone. It then moves a time that is a day or more after the one before
    /// by the daylight saving that has begun or ended since `start`, so that it stays the same on the local clocks.
    fn on_local_clocks(
        &self,
        root: &Element,
        pattern: &Pattern,
        processing: &ProcessingZone,
        start: &Zoned,
        from_now: &Zoned,
    ) -> Option<Pattern> {
        let saving_at_start = start.offset().seconds() - standard_offset(start).seconds();
        let is_never_moved = pattern.has_every_day() && pattern.time_of_day().is_none();
        if is_never_moved || (saving_at_start == 0 && !dates::has_clock_changes(from_now)) {
            return None;
        }
        let ahead = standard_offset(from_now).seconds() + saving_at_start - processing.offset().seconds();
        let Some(local) = pattern.shifted(ahead / 60) else {
            let zone = processing.name();
            self.findings.differs(root, format!(
                "This pattern stays in {zone} all year. Oozie moves some of its times by an hour when the clocks change."
            ));
            return None;
        };
        self.findings.note(format!(
            "The cron pattern `{}` is `{}` on the coordinator's clocks, and follows their daylight saving. Oozie before 5.1 kept it in {}.",
            pattern.text(), local.text(), processing.name()
        ));
        let first_change = start.time_zone().following(start.timestamp()).next().map(|change| change.timestamp());
        if start == from_now && first_change.is_some_and(|at| at.duration_since(start.timestamp()).as_hours() < 24) {
            self.findings.differs(
                root,
                "The clocks change on its first day, so that day's nominal time can be an hour from Oozie's.",
            );
        }
        if local.time_of_day().is_some_and(|time| dates::meets_clock_change(time, from_now)) {
            self.findings.differs(root, AT_A_CLOCK_CHANGE);
        }
        Some(local)
    }

    /// Returns how long a run waits for its data.
    pub fn controls(&self, root: &Element, scope: &Scope, spec: &mut TezScheduleSpec) -> Result<Option<Span>, Fault> {
        let mut minutes = TIMEOUT;
        spec.catch_up = Some(CatchUp::All);
        for control in root.optional("controls")?.iter().flat_map(|controls| &controls.children) {
            if control.name == "timeout" {
                minutes = self.timeout(control, scope).map_err(|message| control.fault(message))?;
                continue;
            }
            let Some(text) = scope.constant(control, &control.text) else { continue };
            match (control.name.as_str(), text.trim()) {
                ("concurrency", _) => {
                    let count = number(&text).map_err(|message| control.fault(message))?;
                    spec.concurrency = Some(u32::try_from(count).unwrap_or(u32::MAX).clamp(1, 100));
                }
                ("throttle", _) => self
                    .findings
                    .note("The throttle is left out. A run that waits for its data counts for the concurrency."),
                ("execution", "FIFO") => {}
                ("execution", "LIFO") => {
                    self.findings.differs(control, "The runs start in the order of time, and not the latest first.")
                }
                ("execution", "LAST_ONLY") => spec.stale_after = Some("next".into()),
                ("execution", "NONE") => spec.stale_after = Some("1m".into()),
                (name, _) => return Err(control.fault(format!("<{name}> cannot be carried over with `{text}`"))),
            }
        }
        Ok(Span::try_from(if minutes == 0 { "1s".to_owned() } else { format!("{minutes}m") }).ok())
    }

    /// In minutes.
    fn timeout(&self, control: &Element, scope: &Scope) -> Result<i64, String> {
        match &parts(&control.text, scope)?[..] {
            [El::Call(function, arguments)] if let [count] = &arguments[..] => {
                let count = number(&scope.value(count)?)?;
                match function.as_str() {
                    "coord:minutes" => Ok(count),
                    "coord:hours" => Ok(count.saturating_mul(60)),
                    "coord:days" => Ok(count.saturating_mul(24 * 60)),
                    _ => Err(format!("{function}() is not a timeout")),
                }
            }
            parts => number(&parts.iter().map(|part| scope.value(part)).collect::<Result<String, _>>()?),
        }
    }
}

fn number(text: &str) -> Result<i64, String> {
    text.trim().parse().map_err(|_| format!("`{text}` is not a number"))
}

/// The zone's offset at that time, without daylight saving.
fn standard_offset(time: &Zoned) -> Offset {
    let zone = time.time_zone();
    if !zone.to_offset_info(time.timestamp()).dst().is_dst() {
        return time.offset();
    }
    zone.preceding(time.timestamp()).find(|change| !change.dst().is_dst()).map_or(time.offset(), |it| it.offset())
}
