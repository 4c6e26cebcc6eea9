//! A schedule's runs as DAGs. Pure.
//!
//! A run's DAGs are named from the schedule, the step and the nominal time. So the API server itself refuses a second copy.

mod calendar;
mod cron;
mod cron_time;
mod size;

use std::collections::{BTreeMap, BTreeSet};

use petgraph::{algo::toposort, graphmap::DiGraphMap};
use tez_api::{
    Faults, Parameter, PipelineRun, ScheduleStep, Setting, Span, TezDagSpec, TezScheduleSpec, Time, TimeParameter,
};

use self::size::RunSize;
use crate::{
    manifest::check_name,
    paths::Base,
    pipeline::{self, Links},
    times,
};

pub use calendar::{Calendar, SECOND};

/// With the schedule's name and the run's id, this leaves a DAG's name under 253.
const LONGEST_STEP_NAME: usize = 170;

/// The nominal time in UTC, with its seconds if it has any.
pub fn run_id(time: Time) -> String {
    let format = if time.0.as_second() % 60 == 0 { "%Y%m%d%H%M" } else { "%Y%m%d%H%M%S" };
    time.0.strftime(format).to_string()
}

pub fn run_of(schedule: &str, time: Time, started: Time) -> PipelineRun {
    let (id, schedule) = (run_id(time), Some(schedule.to_owned()));
    PipelineRun { id, steps: Vec::new(), schedule, time: Some(time), started: Some(started) }
}

/// Each DAG of a run with its name, after those that it waits for.
pub fn dags(spec: &TezScheduleSpec, run: &PipelineRun) -> Result<Vec<(String, TezDagSpec)>, Faults> {
    let mut faults = Faults::default();
    let mut specs = specs(spec, run, &mut faults);
    let order = order(spec, &specs, &mut faults);
    if let Some(fresh_for) = fresh_for(spec, run) {
        let first_steps = specs.iter_mut().filter(|dag| dag.run.as_ref().is_none_or(|run| run.steps.is_empty()));
        for wait in first_steps.filter_map(|dag| dag.wait_for.as_mut()) {
            wait.timeout = Some(fresh_for.capped(wait.timeout.as_ref()).clone());
        }
    }
    faults.or(order.into_iter().map(|i| (run.copy_of(&spec.steps[i].name), std::mem::take(&mut specs[i]))).collect())
}

/// How long a run may wait for its data before it is stale. One that was stale at its start is a backfill's, and waits on.
fn fresh_for(spec: &TezScheduleSpec, run: &PipelineRun) -> Option<Span> {
    let (time, started) = run.time.zip(run.started)?;
    // Without a `start`, a period counts from the schedule's creation, and the nominal time is in step with that.
    let stale_at = Calendar::of(spec, time).ok()?.stale_at(time)?;
    let seconds = u32::try_from(stale_at.0.as_second() - started.0.as_second()).ok()?;
    (seconds > 0).then(|| Span::seconds(seconds))
}

/// Every fault of a schedule. `base_of` knows where a step's relative paths start.
pub fn check(name: &str, spec: &TezScheduleSpec, now: Time, base_of: impl Fn(&TezDagSpec) -> Base) -> Faults {
    let mut faults = Faults::default();
    match Calendar::of(spec, now) {
        Ok(calendar) if spec.end.is_none() && calendar.at_or_after(calendar.start).is_none() => {
            faults.add("spec", "it has no nominal time at all");
        }
        Ok(_) => {}
        Err(more) => return more,
    }
    let run = run_of(name, now, now);
    let specs = specs(spec, &run, &mut faults);
    order(spec, &specs, &mut faults);
    let mut names = BTreeSet::new();
    for (i, (step, dag)) in spec.steps.iter().zip(&specs).enumerate() {
        let field = format!("spec.steps[{i}]");
        faults.take(format!("{field}.name"), check_name(&step.name, LONGEST_STEP_NAME));
        if !names.insert(&step.name) {
            faults.add(format!("{field}.name"), format!("another step is named `{}`", step.name));
        }
        if step.spec.ttl_after_finished.is_some() {
            faults.add(format!("{field}.spec.ttlAfterFinished"), "the schedule's `keep` decides when a run's DAGs go");
        }
        if step.spec.run.is_some() {
            faults.add(format!("{field}.spec.run"), "the schedule sets this");
        }
        for fault in pipeline::check(&run.copy_of(&step.name), dag, &base_of(dag)).err().unwrap_or_default().0 {
            faults.add(format!("{field}.{}", fault.field), fault.message);
        }
    }
    faults
}

/// Gives none at all if they would be too large together.
fn specs(spec: &TezScheduleSpec, run: &PipelineRun, faults: &mut Faults) -> Vec<TezDagSpec> {
    let names = BTreeSet::from_iter(spec.steps.iter().map(|step| &step.name));
    let mut shared = spec.parameters.clone();
    let mut size = RunSize::default();
    resolve_times(&mut shared, spec, run, "spec", faults);
    let mut specs = Vec::new();
    for (i, ScheduleStep { spec: own, .. }) in spec.steps.iter().enumerate() {
        let mut dag = own.clone();
        resolve_times(&mut dag.parameters, spec, run, &format!("spec.steps[{i}].spec"), faults);
        // A step that got them all would wait for every step whose output one of them takes.
        let text = serde_json::to_string(own).unwrap_or_default();
        let reads_any = own.has_expressions();
        for (name, parameter) in shared.iter().take(pipeline::MOST_PARAMETERS + 1) {
            if text.contains(&format!("$({name})")) || (reads_any && parameter.value.is_some()) {
                dag.parameters.entry(name.clone()).or_insert_with(|| parameter.clone());
            }
        }
        if faults.take("spec.steps", size.add(&dag.parameters, &text)).is_none() {
            return Vec::new();
        }
        let steps = Links::of(&dag).objects.into_keys().filter(|step| names.contains(step)).collect();
        specs.push(TezDagSpec { run: Some(PipelineRun { steps, ..run.clone() }), ..dag });
    }
    specs
}

fn resolve_times(
    parameters: &mut BTreeMap<String, Parameter>,
    spec: &TezScheduleSpec,
    run: &PipelineRun,
    field: &str,
    faults: &mut Faults,
) {
    let text_of = |TimeParameter { offset, format }: TimeParameter| {
        format.as_deref().map(check_format).transpose()?;
        let time = run.time.unwrap_or_default().0.to_zoned(times::zone(spec.time_zone.as_deref().unwrap_or("UTC"))?);
        let moved = times::add(&time, offset.as_deref().unwrap_or("0s"))?;
        times::format(&moved, format.as_deref().unwrap_or("%Y-%m-%dT%H:%M:%S%:z"))
    };
    // A step with more is refused, and must not cost more until then.
    for (name, parameter) in parameters.iter_mut().take(pipeline::MOST_PARAMETERS + 1) {
        if parameter.value.is_none()
            && let Some(time) = parameter.time.take()
        {
            let text = faults.take(format!("{field}.parameters.{name}.time"), text_of(time));
            parameter.value = Some(Setting(text.unwrap_or(name.clone())));
        }
    }
}

/// A format in the manner of Java or Go would give every run the same text, and so the same folder.
fn check_format(format: &str) -> Result<(), String> {
    const FIELDS: [(&str, &str); 15] = [
        ("yyyy", "%Y"),
        ("YYYY", "%Y"),
        ("2006", "%Y"),
        ("MM", "%m"),
        ("01", "%m"),
        ("dd", "%d"),
        ("DD", "%d"),
        ("02", "%d"),
        ("HH", "%H"),
        ("15", "%H"),
        ("mm", "%M"),
        ("04", "%M"),
        ("ss", "%S"),
        ("05", "%S"),
        ("'", ""),
    ];
    if format.contains('%') {
        return Ok(());
    }
    let likely = FIELDS.iter().fold(format.to_owned(), |text, (theirs, ours)| text.replace(theirs, ours));
    let likely = if likely.contains('%') { &likely } else { "%Y-%m-%d" };
    Err(format!("`{format}` has no `%`, so it would be the same for every run. Did you mean `{likely}`?"))
}

/// If an edit comes while a run's DAGs are being created, this order leaves none waiting for one that never comes.
fn order(spec: &TezScheduleSpec, specs: &[TezDagSpec], faults: &mut Faults) -> Vec<usize> {
    let numbers = BTreeMap::from_iter(spec.steps.iter().map(|step| &step.name).zip(0..));
    let mut graph = DiGraphMap::<usize, ()>::new();
    for (i, dag) in specs.iter().enumerate() {
        graph.add_node(i);
        for earlier in Links::of(dag).earlier.iter().filter_map(|step| numbers.get(step)) {
            graph.add_edge(*earlier, i, ());
        }
    }
    toposort(&graph, None).unwrap_or_else(|cycle| {
        faults.add(
            format!("spec.steps[{}].spec.dependsOn", cycle.node_id()),
            "it waits for itself, by way of other steps",
        );
        Vec::new()
    })
}

#[cfg(test)]
mod tests;
