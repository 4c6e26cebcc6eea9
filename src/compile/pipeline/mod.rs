//! DAGs as steps: what each waits for, whether it runs, and with which parameters. Pure.

mod budget;
mod cycles;
mod expression;
mod functions;
mod gate;
mod index;
mod parameters;
mod time_list;

use std::collections::{BTreeMap, BTreeSet};

use budget::Budget;
use expression::{Expression, Unresolved};
use tez_api::{Faults, Needs, TezDagSpec, Time};

use crate::{manifest::check_name, paths::Base, plan};

pub use expression::KnownPaths;
pub use gate::{Verdict, cancellation, results_in_use, verdict};
pub use index::{Dependencies, Details, Index, Outcome, StepState};
pub(crate) use parameters::danger;
pub use parameters::{Values, escaped, substituted};

pub(crate) const MOST_PARAMETERS: usize = 100;
/// Of a step's parameters together. They are kept in status.
pub(crate) const MOST_VALUE_BYTES: usize = 64 << 10;

/// The steps that a DAG names, as it writes them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Links {
    /// Those that come before it: in `dependsOn`, in expressions and as the sources of parameters.
    pub earlier: BTreeSet<String>,
    /// Those among them that its expressions read.
    read: BTreeSet<String>,
    /// Those among them that it waits for, whatever `dependsOn` says.
    awaited: BTreeSet<String>,
    /// Those among them of which it needs more than how they ended.
    detailed: BTreeSet<String>,
    /// The name of the object that each of them, and each entry of `cancelOn`, stands for.
    pub objects: BTreeMap<String, String>,
}

impl Links {
    pub fn of(spec: &TezDagSpec) -> Self {
        let read = expressions(spec).filter_map(|(_, text)| Expression::parse(text).ok()).flat_map(|it| it.steps);
        let read: BTreeSet<String> = read.collect();
        // With `Any`, waiting for every step that an expression reads would turn it into `All`.
        let mut awaited = if spec.needs == Some(Needs::Any) { BTreeSet::new() } else { read.clone() };
        let sources = spec.parameters.values().filter_map(|parameter| parameter.from_output.as_ref());
        let sources = BTreeSet::from_iter(sources.map(|output| output.dag.clone()));
        awaited.extend(sources.clone());
        let detailed = &read | &sources;
        let mut earlier = detailed.clone();
        earlier.extend(spec.depends_on.iter().map(|dependency| dependency.name.clone()));

        let copied = BTreeSet::from_iter(spec.run.iter().flat_map(|run| &run.steps));
        let mut objects = BTreeMap::new();
        for step in earlier.iter().chain(&spec.cancel_on) {
            let object = match &spec.run {
                Some(run) if copied.contains(step) => run.copy_of(step),
                _ => step.clone(),
            };
            objects.insert(step.clone(), object);
        }
        Self { earlier, read, awaited, detailed, objects }
    }
}

/// Each with its field.
fn expressions(spec: &TezDagSpec) -> impl Iterator<Item = (String, &str)> {
    // A spec with more is refused, and must not cost more until then.
    let parameters = spec.parameters.iter().take(MOST_PARAMETERS);
    let of_parameters = parameters
        .filter_map(|(name, it)| Some((format!("spec.parameters.{name}.expression"), it.expression.as_deref()?)));
    spec.when.iter().map(|text| ("spec.when".to_owned(), text.as_str())).chain(of_parameters)
}

/// The text that an expression gives, if it needs to know nothing of a run.
pub(crate) fn constant(cel: &str) -> Option<String> {
    match Expression::parse(cel).ok()?.evaluate(&serde_json::Value::Null, &KnownPaths::new(), &Budget::default()) {
        Ok(cel::Value::String(text)) => Some(text.to_string()),
        _ => None,
    }
}

/// The text that an expression which needs to know only the nominal time gives at this one.
pub(crate) fn text_at(cel: &str, time: Time) -> Result<String, String> {
    let facts = serde_json::json!({"nominalTime": time});
    match Expression::parse(cel)?.evaluate(&facts, &KnownPaths::new(), &Budget::default()) {
        Ok(cel::Value::String(text)) => Ok(text.to_string()),
        Err(Unresolved::Error(cause)) => Err(cause),
        _ => Err("it gives no text".into()),
    }
}

/// Every fault that shows before other steps have run.
pub fn check(name: &str, spec: &TezDagSpec, base: &Base) -> Result<(), Faults> {
    let mut faults = Faults::default();
    if spec.parameters.len() > MOST_PARAMETERS {
        faults.add("spec.parameters", format!("has {} entries; the limit is {MOST_PARAMETERS}", spec.parameters.len()));
        return Err(faults);
    }
    let bytes: usize = spec.parameters.values().filter_map(|it| Some(it.value.as_ref()?.0.len())).sum();
    if bytes > MOST_VALUE_BYTES {
        faults.add("spec.parameters", format!("their values have {bytes} bytes; the limit is {MOST_VALUE_BYTES}"));
        return Err(faults);
    }
    let mut looks_at_paths = spec.wait_for.is_some();
    for (field, text) in expressions(spec) {
        looks_at_paths |= faults.take(field, Expression::parse(text)).is_some_and(|it| it.tests_paths);
    }
    let has_session = spec.session_ref.is_some() || spec.session_selector.is_some() || spec.session.is_some();
    if looks_at_paths && !has_session && (spec.pass.is_some() || spec.fail.is_some()) {
        faults.add("spec", "to look at paths it needs one of `sessionRef`, `sessionSelector` and `session`");
    }
    for (i, dependency) in spec.depends_on.iter().enumerate() {
        faults.take(format!("spec.dependsOn[{i}].name"), check_name(&dependency.name, 253));
    }
    if spec.needs == Some(Needs::Any) && spec.depends_on.is_empty() {
        faults.add("spec.needs", "`Any` needs at least one entry in `dependsOn`");
    }
    let stand_ins = parameters::stand_ins(spec, &mut faults);
    // An output may well be an absolute path, which needs no working directory.
    let is_known = spec.parameters.values().all(|parameter| parameter.value.is_some());
    let base = if is_known { base } else { &Base::unknown() };
    let checked = substituted(spec, &stand_ins).and_then(|spec| plan::check(name, &spec, base));
    faults.0.extend(checked.err().into_iter().flat_map(|more| more.0));
    faults.or(())
}

#[cfg(test)]
mod tests;
