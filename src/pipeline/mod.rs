//! DAGs as steps: what each waits for, whether it runs, and with which parameters. Pure.

mod expression;
mod gate;
mod index;
mod parameters;

use std::collections::BTreeSet;

pub use gate::{Verdict, cancellation, verdict};
pub use index::{Around, Index, Outcome};
pub use parameters::{Values, escaped, substituted};

use crate::{
    api::{Faults, Needs, TezDagSpec},
    manifest::check_name,
    plan::{self, paths::Base},
};
use expression::Expression;

/// The steps that a DAG names, as it writes them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Links {
    /// Those that come before it: in `dependsOn`, in expressions and as the sources of parameters.
    pub earlier: BTreeSet<String>,
    /// Those among them that its expressions read.
    read: BTreeSet<String>,
    /// Those among them that it waits for, whatever `dependsOn` says.
    awaited: BTreeSet<String>,
}

impl Links {
    pub fn of(spec: &TezDagSpec) -> Self {
        let read = expressions(spec).filter_map(|(_, text)| Expression::parse(text).ok()).flat_map(|it| it.steps);
        let read: BTreeSet<String> = read.collect();
        // With `Any`, waiting for every step that an expression reads would turn it into `All`.
        let mut awaited = if spec.needs == Some(Needs::Any) { BTreeSet::new() } else { read.clone() };
        awaited.extend(spec.parameters.values().filter_map(|it| Some(it.from_output.as_ref()?.dag.clone())));
        let earlier = read.iter().chain(&awaited).chain(spec.depends_on.iter().map(|it| &it.name)).cloned().collect();
        Self { earlier, read, awaited }
    }
}

/// Each with its field.
fn expressions(spec: &TezDagSpec) -> impl Iterator<Item = (String, &str)> {
    let parameters = spec.parameters.iter();
    let of_parameters = parameters
        .filter_map(|(name, it)| Some((format!("spec.parameters.{name}.expression"), it.expression.as_deref()?)));
    spec.when.iter().map(|text| ("spec.when".to_owned(), text.as_str())).chain(of_parameters)
}

/// Every fault that shows before other steps have run.
pub fn check(name: &str, spec: &TezDagSpec, base: &Base) -> Result<(), Faults> {
    const MOST_PARAMETERS: usize = 100;
    let mut faults = Faults::default();
    if spec.parameters.len() > MOST_PARAMETERS {
        faults.add("spec.parameters", format!("has {} entries; the limit is {MOST_PARAMETERS}", spec.parameters.len()));
        return Err(faults);
    }
    for (field, text) in expressions(spec) {
        faults.take(field, Expression::parse(text));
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
