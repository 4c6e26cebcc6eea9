//! An Oozie workflow as manifests. Pure. What cannot be carried over faithfully is an error with its line.

mod action;
mod el;
mod flow;
mod launcher;
mod properties;
mod scope;
mod term;
mod xml;

use std::collections::BTreeMap;

use action::Actions;
use flow::{Flow, Work};
use properties::Properties;
use scope::Scope;
use serde_json::{Value, json};
use tez_api::{API_VERSION, TezDagSpec, compact};
use xml::Element;

use crate::{check, manifest, paths::Base, pipeline};

pub use properties::read as read_properties;
pub use xml::Fault;

/// Reads a file beside the workflow. `None` if there is none.
pub type Sibling<'a> = dyn Fn(&str) -> Result<Option<Vec<u8>>, String> + 'a;

/// What a workflow is imported with.
pub struct Context<'a> {
    /// Those of `job.properties`.
    pub properties: BTreeMap<String, String>,
    pub sibling: &'a Sibling<'a>,
    /// That folder as a URI.
    pub folder: String,
    /// An existing session to use, instead of new ones.
    pub session: Option<String>,
}

pub struct Import {
    pub objects: Vec<Value>,
    /// What the reader must know or do.
    pub notes: Vec<String>,
}

pub fn import(workflow: &[u8], context: &Context) -> Result<Import, Vec<Fault>> {
    let root = xml::parse(workflow).and_then(check_root).map_err(|fault| vec![fault])?;
    let prepare = || -> Result<_, Fault> {
        let defaults = action::read_sibling("config-default.xml", &root, context)?;
        let properties = Properties::new(&context.properties, defaults.as_ref(), &root)?;
        let name = properties.expand(root.attribute("name")?).map_err(|message| root.fault(message))?;
        Ok((Flow::of(&root, &name)?, name, properties, defaults))
    };
    let (flow, name, properties, defaults) = prepare().map_err(|fault| vec![fault])?;
    let mut actions = Actions::new(&root, defaults.as_ref(), context, &properties).map_err(|fault| vec![fault])?;
    let (mut dags, mut faults, mut index) = (Vec::new(), Vec::new(), pipeline::Index::default());
    for step in &flow.steps {
        let mut scope = Scope::new(&properties, &flow, step, &name);
        let spec = spec_of(step, &mut scope, &mut actions).and_then(|spec| {
            pipeline::check(&step.name, &spec, &Base::unknown())
                .map_err(|faults| step.element.fault(faults.to_string()))?;
            Ok(spec)
        });
        match spec {
            Ok(spec) => {
                let links = pipeline::Links::of(&spec).into();
                index.put(
                    &step.name,
                    Some(pipeline::StepState { links, status: &Default::default(), has_result: false }),
                );
                dags.push(object("TezDag", &step.name, &spec));
            }
            Err(fault) if properties.is_spent() => return Err(vec![fault]),
            Err(fault) => faults.push(fault),
        }
    }
    let in_cycles = index.update_cycles();
    if let Some(step) = flow.steps.iter().find(|step| in_cycles.contains(&step.name)) {
        faults.push(step.element.fault("an expression reads a node that comes after it"));
    }
    let mut objects = Vec::new();
    for (name, spec) in actions.sessions(&flow.prefix) {
        faults.extend(check::checked(&spec).err().map(|faults| root.fault(format!("its session: {faults}"))));
        objects.push(object("TezSession", &name, &spec));
    }
    objects.extend(dags);
    faults.dedup();
    if faults.is_empty() { Ok(Import { objects, notes: actions.notes.into_iter().collect() }) } else { Err(faults) }
}

fn check_root(root: Element) -> Result<Element, Fault> {
    let version = root.namespace.strip_prefix("uri:oozie:workflow:").unwrap_or_default();
    if root.name != "workflow-app" || !["0.1", "0.2", "0.2.5", "0.3", "0.4", "0.4.5", "0.5", "1.0"].contains(&version) {
        return Err(root.fault("this is not a <workflow-app> of a schema from uri:oozie:workflow:0.1 to 1.0"));
    }
    root.allow(&["name"], &["parameters", "global", "start", "decision", "fork", "join", "kill", "action", "end"])?;
    Ok(root)
}

fn spec_of(step: &flow::Step, scope: &mut Scope, actions: &mut Actions) -> Result<TezDagSpec, Fault> {
    let mut spec = match step.work {
        Work::Action => actions.spec_of(step.element, scope)?,
        Work::Kill => {
            let message = scope.text(step.element.allow(&["name"], &["message"])?.required("message")?)?;
            TezDagSpec { fail: Some(tez_api::Fail { message }), ..Default::default() }
        }
        Work::Pass => TezDagSpec { pass: Some(Default::default()), ..Default::default() },
    };
    spec.depends_on = step.gate.dependencies();
    spec.needs = step.needs();
    spec.cancel_on = step.cancel_on.clone();
    spec.when = scope.condition(&step.gate.choices)?;
    spec.parameters = std::mem::take(&mut scope.parameters);
    Ok(spec)
}

fn object(kind: &str, name: &str, spec: &impl serde::Serialize) -> Value {
    fn tidy(value: &mut Value) {
        let Some(fields) = value.as_object_mut() else { return };
        for item in fields.values_mut() {
            tidy(item);
        }
        fields.retain(|name, field| name == "pass" || field.as_object().is_none_or(|inner| !inner.is_empty()));
    }
    let mut spec = compact(spec);
    tidy(&mut spec);
    json!({"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// The nearest that Kubernetes takes as part of a name.
fn label(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let label: String = Vec::from_iter(words).join("-").to_lowercase().chars().take(40).collect();
    Some(label.trim_end_matches('-').to_owned())
        .filter(|label| manifest::check_name(label, 40).is_ok())
        .unwrap_or("x".into())
}

#[cfg(test)]
mod tests;
