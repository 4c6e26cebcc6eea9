//! An Oozie workflow, coordinator or bundle as manifests. Pure.
//!
//! Nothing is dropped or changed silently. What is left out harmlessly gets a note, and all else that cannot be carried
//! over is a fault with its file and line.
//!
//! `xml` and `el` read the files. `properties`, `scope` and the `functions` give expressions their meaning. `flow` orders a
//! workflow's nodes, `action` makes a step of each, and `workflow` puts those together. `coordinator` wraps a schedule
//! around a workflow.

mod action;
mod coordinator;
mod credentials;
mod cron;
mod datasets;
mod dates;
mod el;
mod findings;
mod flow;
mod functions;
mod hive;
mod instances;
mod launcher;
mod locate;
mod names;
mod processing_zone;
mod programs;
mod properties;
mod scope;
mod settings;
mod spark;
mod sqoop;
mod step_functions;
mod steps;
mod sub_workflow;
mod term;
mod timing;
mod workflow;
mod xml;

use std::{cell::RefCell, collections::BTreeMap};

use findings::Findings;
use locate::{Place, folder_of};
use properties::{Properties, Table};
use serde_json::{Value, json};
use tez_api::{API_VERSION, TezSessionSpec, Time, compact};
use workflow::Start;

use crate::check;

pub use properties::read as read_properties;
pub use xml::Fault;

/// Reads a file by its path below the root. `None` if there is none.
pub type Reader<'a> = dyn Fn(&str) -> Result<Option<Vec<u8>>, String> + 'a;

/// What an application is imported with.
pub struct Context<'a> {
    /// Those of `job.properties`.
    pub properties: Table,
    pub read: &'a Reader<'a>,
    /// The folder with the local copies, as messages put it before a file's name.
    pub root: String,
    /// The application's file, below the root.
    pub file: String,
    /// That file's folder as a URI.
    pub folder: String,
    pub options: Options,
    pub now: Time,
}

#[derive(Clone, Default)]
pub struct Options {
    /// Begins the objects' names, in place of the application's own name.
    pub name: Option<String>,
    /// An existing session to use, instead of new ones.
    pub session: Option<String>,
    /// The HiveServer2 for `hive` actions.
    pub hive_url: Option<String>,
    /// What takes the place of Spark's master `yarn`.
    pub spark_master: Option<String>,
    /// The folder with a folder of jars for each share library.
    pub share_lib: Option<String>,
}

pub struct Import {
    pub objects: Vec<Value>,
    /// What the reader must know or do.
    pub notes: Vec<String>,
    /// The same for what must be seen to before the objects are applied.
    pub warnings: Vec<String>,
}

struct Importer<'a> {
    context: &'a Context<'a>,
    findings: &'a Findings,
    sessions: RefCell<BTreeMap<String, TezSessionSpec>>,
}

pub fn import(bytes: &[u8], context: &Context) -> Result<Import, Vec<Fault>> {
    let root = xml::parse(&format!("{}{}", context.root, context.file), bytes).map_err(|fault| vec![fault])?;
    let findings = Findings::default();
    let importer = Importer { context, findings: &findings, sessions: RefCell::default() };
    let work = findings.take(importer.application(&root)).unwrap_or_default();
    let mut objects = Vec::new();
    for (name, spec) in importer.sessions.take() {
        findings.take(check::checked(&spec).map_err(|faults| root.fault(format!("its session: {faults}"))));
        objects.push(object("TezSession", &name, &spec));
    }
    objects.extend(work);
    if findings.is_spent() {
        return Err(vec![root.fault(Findings::too_large())]);
    }
    if findings.count() > 0 {
        return Err(findings.faults.take().into_iter().collect());
    }
    Ok(Import {
        objects,
        notes: Vec::from_iter(findings.notes.take()),
        warnings: Vec::from_iter(findings.warnings.take()),
    })
}

impl Importer<'_> {
    fn application(&self, root: &xml::Element) -> Result<Vec<Value>, Fault> {
        let mut properties = Properties::new(self.context.properties.clone(), self.findings);
        let kind = root.name.strip_suffix("-app").unwrap_or_default();
        let key = format!("oozie.{}.application.path", kind.replace("workflow", "wf").replace("coordinator", "coord"));
        let home = properties.pieces(&key).transpose().map_err(|message| root.fault(message))?;
        let home =
            home.and_then(|pieces| properties::known(&pieces)).map(|path| folder_of(&absolute(&path, &properties)));
        let place = Place { file: self.context.file.clone(), home };
        let name = self.context.options.name.as_deref();
        match kind {
            "workflow" => {
                if !properties.has(&key) {
                    properties.set(&key, &self.context.folder);
                }
                let steps = self.workflow(root, &place, properties, &Start::outermost(name))?.steps;
                Ok(steps.iter().map(|(name, spec)| object("TezDag", name, spec)).collect())
            }
            "coordinator" => Ok(vec![self.coordinator(root, &place, properties, name)?]),
            "bundle" => self.bundle(root, &place, properties),
            _ => Err(root.fault("this is not a <workflow-app>, a <coordinator-app> or a <bundle-app>")),
        }
    }
}

/// Oozie takes a relative path of an application to be in its user's home.
fn absolute(path: &str, properties: &Properties) -> String {
    if path.starts_with('/') || path.contains(":/") {
        return path.to_owned();
    }
    format!("/user/{}/{path}", properties.value("user.name").unwrap_or_default())
}

fn object(kind: &str, name: &str, spec: &impl serde::Serialize) -> Value {
    fn tidy(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(tidy),
            Value::Object(fields) => fields.retain(|name, field| {
                tidy(field);
                name == "pass" || field.as_object().is_none_or(|inner| !inner.is_empty())
            }),
            _ => {}
        }
    }
    let mut spec = compact(spec);
    tidy(&mut spec);
    json!({"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

#[cfg(test)]
mod tests;
