//! Reads users' files as `kubectl` would, and says where each fault is.

mod metadata;
mod shape;
mod yaml;

use std::{cell::OnceCell, fmt};

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use tez_api::{
    API_VERSION, Faults, GROUP, KINDS, Labels, TezDagSpec, TezQueueSpec, TezScheduleSpec, TezSessionSpec, nearest,
    schema_of,
};
use yaml::Lines;

/// The largest file that is read. Kubernetes stores no object above 1.5 MiB.
pub const FILE_LIMIT: u64 = 16 << 20;

#[derive(Clone, Debug, PartialEq)]
pub enum Spec {
    Session(Box<TezSessionSpec>),
    Dag(Box<TezDagSpec>),
    Schedule(Box<TezScheduleSpec>),
    Queue(Box<TezQueueSpec>),
}

#[derive(Clone, Debug)]
pub struct Object {
    pub name: String,
    pub namespace: Option<String>,
    pub labels: Labels,
    pub spec: Spec,
    pub origin: Origin,
}

/// Where an object was written.
#[derive(Clone, Debug)]
pub struct Origin {
    file: String,
    lines: Lines,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Problem {
    pub file: String,
    pub line: u64,
    pub text: String,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}: {}", self.file, self.line, self.text)
    }
}

impl Origin {
    pub fn locate(&self, faults: Faults) -> impl Iterator<Item = Problem> {
        faults.0.into_iter().map(|fault| Problem {
            file: self.file.clone(),
            line: self.lines.of(&fault.field),
            text: fault.to_string(),
        })
    }
}

/// Our objects in a file, as far as they can be read. Objects of other groups are passed over.
pub fn read(file: &str, bytes: &[u8], problems: &mut Vec<Problem>) -> Vec<Object> {
    let documents = yaml::documents(bytes).unwrap_or_else(|(line, text)| {
        problems.push(Problem { file: file.to_owned(), line, text });
        Vec::new()
    });
    let schemas = KINDS.map(|kind| (kind, OnceCell::new()));
    let mut objects = Vec::new();
    for (value, lines) in documents {
        let origin = Origin { file: file.to_owned(), lines };
        let mut faults = Faults::default();
        let labels = Labels::deserialize(&value["metadata"]["labels"]).unwrap_or_default();
        let found = object(value, &schemas, &mut faults);
        problems.extend(origin.locate(faults));
        objects.extend(found.map(|(name, namespace, spec)| Object { name, namespace, labels, spec, origin }));
    }
    objects
}

fn object(
    mut value: Value,
    schemas: &[(&str, OnceCell<Value>)],
    faults: &mut Faults,
) -> Option<(String, Option<String>, Spec)> {
    let (Some(version), Some(kind)) = (value["apiVersion"].as_str(), value["kind"].as_str()) else {
        faults.add("", "this is not a Kubernetes object: it needs `apiVersion` and `kind`");
        return None;
    };
    let Some((kind, schema)) = schemas.iter().find(|(known, _)| *known == kind) else {
        if version.starts_with(GROUP) {
            faults.add("kind", format!("unknown kind `{kind}`{}", nearest(kind, schemas.iter().map(|(k, _)| *k))));
        }
        return None;
    };
    if version != API_VERSION {
        faults.add("apiVersion", format!("must be {API_VERSION}"));
    }
    let (name, namespace) = metadata::read(value["metadata"].take(), if *kind == "TezDag" { 253 } else { 63 }, faults);
    for outside_the_schema in ["apiVersion", "kind", "metadata", "status"] {
        value.as_object_mut()?.remove(outside_the_schema);
    }
    if !shape::check(&mut value, schema.get_or_init(|| schema_of(kind).unwrap_or_default()), "", faults) {
        return None;
    }
    let spec = match *kind {
        "TezSession" => decode(&value["spec"]).map(Spec::Session),
        "TezSchedule" => decode(&value["spec"]).map(Spec::Schedule),
        "TezQueue" => decode(&value["spec"]).map(Spec::Queue),
        _ => decode(&value["spec"]).map(Spec::Dag),
    };
    Some((name, namespace, spec.map_err(|error| faults.0.extend(error.0)).ok()?))
}

/// Every object in a file as it is written, whatever its kind.
pub fn values(bytes: &[u8]) -> Vec<Value> {
    yaml::documents(bytes).into_iter().flatten().map(|(value, _)| value).collect()
}

/// A session's spec by itself, with no unknown field.
pub fn session_spec(mut spec: Value) -> Result<TezSessionSpec, Faults> {
    let mut faults = Faults::default();
    shape::check(&mut spec, &schema_of("TezSession").unwrap_or_default()["properties"]["spec"], "", &mut faults);
    faults.or(())?;
    decode(&spec)
}

/// Decodes a spec, naming the field at fault.
pub fn decode<T: DeserializeOwned>(spec: &Value) -> Result<T, Faults> {
    serde_path_to_error::deserialize(spec).map_err(|error| {
        let mut faults = Faults::default();
        faults.add(format!("spec.{}", error.path()).trim_end_matches('.'), error.inner().to_string());
        faults
    })
}

pub fn check_name(name: &str, longest: usize) -> Result<(), String> {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_label =
        |part: &str| part.starts_with(plain) && part.ends_with(plain) && part.chars().all(|c| plain(c) || c == '-');
    if name.len() <= longest && name.split('.').all(is_label) {
        Ok(())
    } else {
        Err(format!("`{name}` must be 1 to {longest} lower-case letters, digits, dashes and dots"))
    }
}
