//! A coordinator as a schedule, and a bundle as several.

use std::collections::BTreeMap;

use serde_json::Value;
use tez_api::{ScheduleStep, Span, TezDagSpec, Time, WaitFor};

use super::{
    Importer, absolute,
    datasets::{CoordinatorFunctions, Dataset, parts},
    instances::Event,
    locate::{Place, folder_of},
    names::{DATA_STEP, label},
    object,
    processing_zone::{self, ProcessingZone},
    properties::{Piece, Properties},
    scope::Scope,
    workflow::{Imported, NoFunctions, Start, fail, pass},
    xml::{Element, Fault},
};
use crate::{
    paths::Base,
    pipeline::{self, escaped},
    schedule,
};

const MOST_STEPS: usize = 1000;

impl Importer<'_> {
    pub fn bundle(&self, root: &Element, place: &Place, mut properties: Properties) -> Result<Vec<Value>, Fault> {
        self.findings.allow(root, &["name"], &["parameters", "controls", "coordinator"]);
        properties.add_defaults(&self.defaults(root, place)?, root)?;
        properties.is_lenient = true;
        if root.optional("controls")?.is_some_and(|controls| !controls.children.is_empty()) {
            self.findings.note("The bundle's kick-off time is left out. Apply the schedules when it has come.");
        }
        let scope = Scope::new(&properties, &NoFunctions);
        let mut schedules = Vec::<Value>::new();
        for member in root.all("coordinator") {
            self.findings.allow(member, &["name", "critical", "enabled"], &["app-path", "configuration"]);
            let name = scope.constant(member, member.attribute("name")?).unwrap_or_default();
            if scope.constant(member, member.attribute("enabled").unwrap_or("true")).as_deref() == Some("false") {
                self.findings.note(format!("The coordinator {name} is left out, since it is not enabled."));
                continue;
            }
            let name = self.context.options.name.as_ref().map_or(name.clone(), |first| format!("{first}-{name}"));
            let import = || {
                let (at, path, file) = app_path(member, "coordinator.xml", &scope)?;
                let (file, coordinator) = self.require(at, &file, place)?;
                let place = Place { file, home: Some(folder_of(&path)) };
                self.coordinator(&coordinator, &place, properties.child(given(member, &scope)?, true), Some(&name))
            };
            let Some(schedule) = self.findings.take(import()) else { continue };
            if schedules.iter().any(|other| other["metadata"] == schedule["metadata"]) {
                self.findings.add(member.fault("another coordinator would have the same name as a schedule"));
            }
            schedules.push(schedule);
        }
        Ok(schedules)
    }

    pub fn coordinator(
        &self,
        root: &Element,
        place: &Place,
        mut properties: Properties,
        name: Option<&str>,
    ) -> Result<Value, Fault> {
        if root.name != "coordinator-app" || !root.namespace.starts_with("uri:oozie:coordinator:") {
            return Err(root.fault("this is not a <coordinator-app>"));
        }
        let children = ["parameters", "controls", "datasets", "input-events", "output-events", "action"];
        self.findings.allow(root, &["name", "frequency", "start", "end", "timezone"], &children);
        properties.add_defaults(&self.defaults(root, place)?, root)?;
        properties.is_lenient = true;
        let own_name = Self::take_name(root, &mut properties, "coord:name")?;
        let name = label(name.unwrap_or(&own_name));
        let start = Scope::new(&properties, &NoFunctions).constant(root, root.attribute("start")?);
        properties.set(processing_zone::PROPERTY, &ProcessingZone::of_time(&start.unwrap_or_default()).name());
        let plain = Scope::new(&properties, &NoFunctions);
        let zone = plain.constant(root, root.attribute("timezone")?).unwrap_or("UTC".into());
        let mut spec = self.findings.take(self.calendar(root, &zone, &plain)).unwrap_or_default();
        let timeout = self.findings.take(self.controls(root, &plain, &mut spec)).flatten();

        let datasets = self.datasets(root, place, &plain)?;
        let first_run = spec.start.unwrap_or_default().max(self.context.now);
        let [inputs, outputs] =
            ["input-events", "output-events"].map(|list| self.events(root, list, &datasets, &zone, first_run, &plain));
        let functions = CoordinatorFunctions { inputs, outputs };
        let mut scope = Scope { inlines: true, ..Scope::new(&properties, &functions) };
        let action = root.required("action")?;
        self.findings.allow(action, &[], &["workflow", "info"]);
        self.leave_out_sla(action);
        let limit =
            action.all("info").flat_map(|sla| sla.all("should-end")).find_map(|end| plain.constant(end, &end.text));
        spec.late_after = limit.and_then(|minutes| Span::try_from(format!("{minutes}m")).ok());

        let call = action.required("workflow")?;
        self.findings.allow(call, &[], &["app-path", "configuration"]);
        let mut of_workflow = properties.child(given(call, &scope)?, true);
        let (at, path, file) = app_path(call, "workflow.xml", &plain)?;
        of_workflow.set("oozie.wf.application.path", &path);
        let first = (!functions.inputs.is_empty()).then_some(DATA_STEP);
        let start = Start { name: Some(&name), prefix: Some(String::new()), first, ..Default::default() };
        let imported = match self.find(at, &file, place, true)? {
            Some((file, workflow)) => {
                self.workflow(&workflow, &Place { file, home: Some(folder_of(&path)) }, of_workflow, &start)?
            }
            None => {
                spec.suspend = Some(true);
                self.without_workflow(&name, &path)
            }
        };
        if first.is_some() {
            let paths = functions.inputs.values().map(|event| scope.computed(event.flags())).collect();
            let wait_for = Some(WaitFor { paths, timeout });
            let step = TezDagSpec {
                wait_for,
                parameters: scope.parameters,
                session_ref: self.session(imported.session),
                ..pass()
            };
            spec.steps.push(ScheduleStep { name: DATA_STEP.into(), spec: step });
        }
        spec.steps.extend(imported.steps.into_iter().map(|(name, spec)| ScheduleStep { name, spec }));
        if spec.steps.len() > MOST_STEPS {
            return Err(root.fault(format!("its workflow has more than {MOST_STEPS} steps")));
        }
        if self.findings.count() == 0 {
            let faults = schedule::check(&name, &spec, self.context.now, |_| Base::unknown());
            faults.or(()).map_err(|faults| root.fault(faults.to_string()))?;
        }
        if spec.start.is_some_and(|start| start < self.context.now) {
            self.findings.note(format!(
                "{name} runs no time from before it is applied. For those, run `kubectl tez backfill {name} --from TIME --to TIME`."
            ));
        }
        Ok(object("TezSchedule", &name, &spec))
    }

    /// The times and the data to wait for are of use even so, but no run may count as done.
    fn without_workflow(&self, name: &str, path: &str) -> Imported {
        self.findings.warn(format!(
            "There is no copy of the workflow {path}, so {name} is suspended, and a step fails in its place. Put it below --root, and import again."
        ));
        let step = fail(escaped(&format!("the workflow {path} was not imported")));
        let session = (name.to_owned(), Default::default());
        Imported { steps: vec![("not-imported".into(), step)], session, ..Default::default() }
    }

    /// The datasets that the coordinator uses. Its own take the place of included ones.
    fn datasets(
        &self,
        root: &Element,
        place: &Place,
        scope: &Scope,
    ) -> Result<BTreeMap<String, Option<Dataset>>, Fault> {
        let Some(list) = root.optional("datasets")? else { return Ok(BTreeMap::new()) };
        self.findings.allow(list, &[], &["include", "dataset"]);
        let events = ["input-events", "output-events"]
            .into_iter()
            .flat_map(|name| root.all(name))
            .flat_map(|list| &list.children);
        let used = Vec::from_iter(events.filter_map(|event| event.attribute("dataset").ok()));
        let include = |at: &Element| self.findings.take(self.require(at, &scope.constant(at, &at.text)?, place));
        let files = Vec::from_iter(list.all("include").filter_map(include).map(|(_, file)| file));
        let mut elements = BTreeMap::new();
        for dataset in files.iter().chain([list]).flat_map(|list| list.all("dataset")) {
            elements.insert(dataset.attribute("name")?, dataset);
        }
        elements.retain(|name, _| used.contains(name));
        Ok(elements
            .into_iter()
            .map(|(name, element)| (name.to_owned(), self.findings.take(Dataset::of(element, scope, self.context.now))))
            .collect())
    }

    fn events<'d>(
        &self,
        root: &Element,
        list: &str,
        datasets: &'d BTreeMap<String, Option<Dataset>>,
        zone: &str,
        first_run: Time,
        scope: &Scope,
    ) -> BTreeMap<String, Event<'d>> {
        let event = |element: &Element| {
            let name = element.attribute("dataset")?;
            let dataset = datasets.get(name).ok_or_else(|| element.fault(format!("there is no dataset `{name}`")))?;
            let event = dataset.as_ref().map(|dataset| Event::of(element, dataset, zone, scope)).transpose()?;
            match event.as_ref().map(|event| pipeline::text_at(&event.flags(), first_run)) {
                Some(Err(cause)) => {
                    self.findings.differs(element, format!("Each run would fail at this list of instances: {cause}."))
                }
                Some(Ok(paths)) if paths.is_empty() => self.findings.differs(
                    element,
                    "This names no path until its dataset begins. A property of it is then empty, where Oozie leaves it unset.",
                ),
                _ => {}
            }
            Ok(Some(element.attribute("name")?.to_owned()).zip(event))
        };
        root.all(list)
            .flat_map(|list| &list.children)
            .filter_map(|element| self.findings.take(event(element))?)
            .collect()
    }
}

/// The <app-path> in this element, the path in that, and the path of the application's main file.
fn app_path<'e>(caller: &'e Element, file_name: &str, scope: &Scope) -> Result<(&'e Element, String, String), Fault> {
    let at = caller.required("app-path")?;
    let path = absolute(&scope.constant(at, &at.text).unwrap_or_default(), scope.properties);
    let file =
        if path.ends_with(".xml") { path.clone() } else { format!("{}/{file_name}", path.trim_end_matches('/')) };
    Ok((at, path, file))
}

/// The properties that a caller's <configuration> sets.
fn given(caller: &Element, scope: &Scope) -> Result<BTreeMap<String, Vec<Piece>>, Fault> {
    let mut given = BTreeMap::new();
    for (name, value) in caller.optional("configuration")?.map(Element::properties).transpose()?.into_iter().flatten() {
        let Some((name, value)) = scope.constant(name, &name.text).zip(value) else { continue };
        let pieces = match caller.name.as_str() {
            "workflow" => parts(&value.text, scope)
                .and_then(|parts| parts.iter().map(|part| scope.pieces_of(part)).collect::<Result<Vec<_>, _>>()),
            _ => Ok(vec![scope.pieces(value, &value.text)]),
        };
        let pieces = scope.findings.take(pieces.map_err(|message| value.fault(message)));
        given.insert(name, pieces.map_or(vec![Piece::Text("1".into())], |pieces| pieces.concat()));
    }
    Ok(given)
}
