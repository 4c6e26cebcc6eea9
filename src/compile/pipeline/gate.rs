//! Whether a step runs, given how the steps before it have ended.

use std::collections::{BTreeMap, BTreeSet};

use cel::Value;
use serde_json::json;
use tez_api::{DagPhase, Dependency, Ended, Needs, Reason, TezDagSpec, Time, Why};

use super::{
    Budget, Dependencies, Details, Expression, KnownPaths, Links, MOST_VALUE_BYTES, Outcome, Values,
    expression::Unresolved,
};
use crate::paths::Base;

const MOST_TESTED_PATHS: usize = 100;

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Wait(Why),
    /// Its expressions must first know about these paths.
    Look(Vec<String>),
    Skip(Why),
    Refuse(Why),
    Go(Values),
}

struct Gate<'a> {
    spec: &'a TezDagSpec,
    dependencies: &'a Dependencies,
    revision: i64,
}

/// The spec has passed `check`.
pub fn verdict(
    spec: &TezDagSpec,
    revision: i64,
    dependencies: &Dependencies,
    paths: &KnownPaths,
    now: Time,
) -> Verdict {
    Gate { spec, dependencies, revision }.values(paths, now).map_or_else(|stop| stop, Verdict::Go)
}

/// The results on which a verdict rests, as `status.dependencies` has them.
pub fn results_in_use(spec: &TezDagSpec, revision: i64, dependencies: &Dependencies) -> Option<BTreeMap<String, Time>> {
    let gate = Gate { spec, dependencies, revision };
    let results =
        dependencies.links.earlier.iter().filter_map(|step| Some((step.clone(), gate.outcome(step)?.finish_time)));
    Some(BTreeMap::from_iter(results)).filter(|results| !results.is_empty())
}

/// Set if a DAG of `cancelOn` has failed.
pub fn cancellation(spec: &TezDagSpec, revision: i64, dependencies: &Dependencies) -> Option<Why> {
    let gate = Gate { spec, dependencies, revision };
    let failed =
        spec.cancel_on.iter().find(|step| gate.outcome(step).is_some_and(|it| it.phase == DagPhase::Failed))?;
    Some(Why::new(Reason::Cancelled, format!("DAG {} has failed", spec.object_for(failed))))
}

impl Gate<'_> {
    fn values(&self, paths: &KnownPaths, now: Time) -> Result<Values, Verdict> {
        self.pass_dependencies()?;
        let links = &self.dependencies.links;
        if let Some(step) = links.awaited.iter().find(|step| self.outcome(step).is_none()) {
            return Err(self.wait_for(step));
        }
        if let Some(step) = links.detailed.iter().find(|step| self.outcome(step).is_some_and(|it| it.details.is_none()))
        {
            let message = format!("reading the result of DAG {}", self.spec.object_for(step));
            return Err(Verdict::Wait(Why::new(Reason::WaitingForDependency, message)));
        }
        let (variables, budget) = (self.variables(links, now), Budget::default());
        let evaluate = |field: &str, text: &str| {
            let expression = Expression::parse(text).map_err(|error| bad_expression(field, &error))?;
            expression.evaluate(&variables, paths, &budget).map_err(|unresolved| match unresolved {
                Unresolved::Paths(more) => look_at(more, paths.len(), field),
                Unresolved::Error(error) => bad_expression(field, &error),
            })
        };
        if let Some(text) = &self.spec.when {
            match evaluate("when", text)? {
                Value::Bool(true) => {}
                Value::Bool(false) => {
                    return Err(Verdict::Skip(Why::new(Reason::ConditionFalse, format!("`when` is false: {text}"))));
                }
                _ => return Err(bad_expression("when", "it must give true or false")),
            }
        }
        let mut values = Values::new();
        for (name, parameter) in &self.spec.parameters {
            let field = format!("parameters.{name}");
            let value = match (&parameter.from_output, &parameter.expression) {
                (Some(from), _) => self.output(&field, &from.dag, &from.key)?,
                (_, Some(text)) => match evaluate(&field, text)? {
                    Value::String(value) => value.to_string(),
                    _ => return Err(bad_expression(&field, "it must give a string; wrap it in string()")),
                },
                _ => parameter.value.clone().map(String::from).unwrap_or_default(),
            };
            values.insert(name.clone(), value);
            if values.values().map(String::len).sum::<usize>() > MOST_VALUE_BYTES {
                return Err(bad_expression(&field, &format!("the values come to more than {MOST_VALUE_BYTES} bytes")));
            }
        }
        Ok(values)
    }

    fn pass_dependencies(&self) -> Result<(), Verdict> {
        let all = &self.spec.depends_on;
        let with = |met: Option<bool>| all.iter().find(|dependency| self.is_met(dependency) == met);
        let (met, unmet, open) = (with(Some(true)), with(Some(false)), with(None));
        match (self.spec.needs == Some(Needs::Any), met, unmet, open) {
            (true, Some(_), ..) => Ok(()),
            (true, None, _, Some(open)) | (false, _, None, Some(open)) => Err(self.wait_for(&open.name)),
            (_, _, Some(unmet), _) => {
                let phase = self.outcome(&unmet.name).map_or(DagPhase::Pending, |it| it.phase);
                let (name, wanted) = (self.spec.object_for(&unmet.name), unmet.outcome.unwrap_or(Ended::Succeeded));
                Err(Verdict::Skip(Why::new(
                    Reason::DependencyNotMet,
                    format!("DAG {name} is {phase:?}, not {wanted:?}"),
                )))
            }
            _ => Ok(()),
        }
    }

    /// `None` while it has not ended.
    fn is_met(&self, dependency: &Dependency) -> Option<bool> {
        let phase = self.outcome(&dependency.name)?.phase;
        Some(match dependency.outcome.unwrap_or(Ended::Succeeded) {
            Ended::Succeeded => phase == DagPhase::Succeeded,
            Ended::Failed => phase.is_failure(),
            Ended::Finished => phase != DagPhase::Skipped,
        })
    }

    /// A step's result, unless it is left over from an earlier revision.
    fn outcome(&self, step: &str) -> Option<&Outcome> {
        let takes_any = || self.spec.depends_on.iter().any(|it| it.name == step && it.any_revision == Some(true));
        self.dependencies.steps.get(step)?.as_ref().filter(|outcome| outcome.revision >= self.revision || takes_any())
    }

    fn wait_for(&self, step: &str) -> Verdict {
        let missing = self.dependencies.links.earlier.iter().find(|step| !self.dependencies.steps.contains_key(*step));
        let name = self.spec.object_for(missing.map_or(step, String::as_str));
        Verdict::Wait(match self.dependencies.steps.get(step) {
            _ if !self.dependencies.cycle.is_empty() => Why::new(
                Reason::DependencyCycle,
                format!("these wait for each other: {}", self.dependencies.cycle.join(" -> ")),
            ),
            _ if missing.is_some() => Why::new(Reason::DependencyNotFound, format!("there is no TezDag named {name}")),
            Some(Some(old)) => Why::new(
                Reason::WaitingForDependency,
                format!(
                    "waiting for revision {} of DAG {name}, which has only finished {}",
                    self.revision, old.revision
                ),
            ),
            _ => Why::new(Reason::WaitingForDependency, format!("waiting for DAG {name}")),
        })
    }

    fn output(&self, field: &str, step: &str, key: &str) -> Result<String, Verdict> {
        let (name, outcome) = (self.spec.object_for(step), self.outcome(step).ok_or_else(|| self.wait_for(step))?);
        let details = outcome.details.clone().unwrap_or_default();
        details.outputs.get(key).cloned().ok_or_else(|| {
            if outcome.phase == DagPhase::Skipped {
                return Verdict::Skip(Why::new(
                    Reason::DependencyNotMet,
                    format!("DAG {name}, whose output it takes, is Skipped"),
                ));
            }
            let keys = Vec::from_iter(details.outputs.keys().map(String::as_str)).join(", ");
            Verdict::Refuse(Why::new(
                Reason::OutputNotFound,
                format!("{field}: DAG {name} has no output `{key}`; it has [{keys}]"),
            ))
        })
    }

    fn variables(&self, links: &Links, now: Time) -> serde_json::Value {
        let of_step = |step: &String| match self.outcome(step) {
            Some(outcome) => {
                let Details { reason, message, outputs, counters } = &*outcome.details.clone().unwrap_or_default();
                // With a fixed number of digits, times compare as text.
                let finished = format!("{:.3}", outcome.finish_time.0);
                json!({"phase": outcome.phase, "finishTime": finished, "reason": reason, "message": message, "outputs": outputs, "counters": counters})
            }
            None => {
                json!({"phase": "Pending", "finishTime": "", "reason": "", "message": "", "outputs": {}, "counters": {}})
            }
        };
        let literals = self.spec.parameters.iter().filter_map(|(name, it)| Some((name, it.value.clone()?.0)));
        json!({
            "dags": serde_json::Value::from_iter(links.read.iter().map(|step| (step, of_step(step)))),
            "parameters": serde_json::Value::from_iter(literals),
            "revision": self.revision,
            "runId": self.spec.run.as_ref().map_or("", |run| &run.id),
            "now": now,
            "nominalTime": self.spec.run.as_ref().and_then(|run| run.time),
            "runTime": self.spec.run.as_ref().and_then(|run| run.started),
        })
    }
}

fn look_at(paths: BTreeSet<String>, known: usize, field: &str) -> Verdict {
    if let Some(error) = paths.iter().find_map(|path| Base::unknown().resolve(path).err()) {
        bad_expression(field, &error)
    } else if known + paths.len() > MOST_TESTED_PATHS {
        bad_expression(field, &format!("a step can test {MOST_TESTED_PATHS} paths"))
    } else {
        Verdict::Look(paths.into_iter().collect())
    }
}

fn bad_expression(field: &str, error: &str) -> Verdict {
    Verdict::Refuse(Why::new(Reason::BadExpression, format!("{field}: {error}")))
}
