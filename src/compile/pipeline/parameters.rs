//! `$(name)`. It is replaced in the decoded spec, one string at a time, so a value can never become structure.

use std::{borrow::Cow, collections::BTreeMap};

use serde_json::Value;
use tez_api::{Faults, TezDagSpec, compact, nearest};

use crate::manifest;

pub type Values = BTreeMap<String, String>;

const FIELDS: [&str; 7] = ["graph", "plan", "driver", "fail", "files", "config", "prepare"];
/// Of all values put in, together. A short spec could otherwise name a long value over and over.
const MOST_BYTES: usize = 768 << 10;

/// Text that `substituted` turns back into this.
pub fn escaped(text: &str) -> String {
    text.replace("$(", "$$(")
}

/// Each literal's value, and for the others something harmless.
pub fn stand_ins(spec: &TezDagSpec, faults: &mut Faults) -> Values {
    let mut values = Values::new();
    for (name, it) in &spec.parameters {
        let field = format!("spec.parameters.{name}");
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
            faults.add(&field, "a parameter's name is letters, digits, dashes, dots and underscores");
        }
        if [it.value.is_some(), it.from_output.is_some(), it.expression.is_some()].iter().filter(|set| **set).count()
            != 1
        {
            faults.add(&field, "set exactly one of `value`, `fromOutput` and `expression`");
        }
        values.insert(name.clone(), it.value.as_ref().map_or_else(|| name.clone(), |value| value.0.clone()));
    }
    values
}

pub fn substituted<'a>(spec: &'a TezDagSpec, values: &Values) -> Result<Cow<'a, TezDagSpec>, Faults> {
    if !serde_json::to_string(spec).is_ok_and(|text| text.contains("$(")) {
        return Ok(Cow::Borrowed(spec));
    }
    let mut json = compact(spec);
    let mut filler = Filler { values, faults: Faults::default(), bytes: 0 };
    for field in FIELDS {
        if let Some(value) = json.get_mut(field) {
            filler.walk(value, &format!("spec.{field}"));
        }
    }
    filler.faults.or(())?;
    manifest::decode(&json).map(Cow::Owned)
}

struct Filler<'a> {
    values: &'a Values,
    faults: Faults,
    bytes: usize,
}

impl Filler<'_> {
    fn walk(&mut self, value: &mut Value, field: &str) {
        match value {
            Value::Object(fields) => {
                for (name, it) in fields.iter_mut() {
                    self.walk(it, &format!("{field}.{name}"));
                }
            }
            Value::Array(items) => {
                for (i, item) in items.iter_mut().enumerate() {
                    self.walk(item, &format!("{field}[{i}]"));
                }
            }
            // The right to that Secret was checked by the name as it is written.
            Value::String(_) if field.starts_with("spec.driver.tokens.") => {}
            Value::String(text) if self.bytes <= MOST_BYTES => {
                let filled = self.fill(text, field.starts_with("spec.prepare[") && field.ends_with(".delete"));
                *text = self.faults.take(field, filled).unwrap_or_default();
            }
            _ => {}
        }
    }

    fn fill(&mut self, text: &str, deletes: bool) -> Result<String, String> {
        let (mut filled, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once("$(") {
            if let Some(before) = before.strip_suffix('$') {
                filled.extend([before, "$("]);
                rest = after;
                continue;
            }
            let (name, after) =
                after.split_once(')').ok_or("`$(` is not closed; for these two characters write `$$(`")?;
            let value = self.values.get(name).ok_or_else(|| {
                let hint = nearest(name, self.values.keys().map(String::as_str));
                format!(
                    "there is no parameter `{name}`{hint}{}",
                    if hint.is_empty() { "; for `$(` itself write `$$(`" } else { "" }
                )
            })?;
            filled.push_str(before);
            if deletes && widens(value) {
                return Err(format!(
                    "will not delete `{text}` with {name} = {value:?}, which could make it take in more"
                ));
            }
            self.bytes += value.len();
            if self.bytes > MOST_BYTES {
                return Err(format!("the parameters' values come to more than {MOST_BYTES} bytes"));
            }
            filled.push_str(value);
            rest = after;
        }
        Ok(filled + rest)
    }
}

/// Whether a path with this in it could name a folder above the one that its author had in mind.
fn widens(value: &str) -> bool {
    let mut segments = value.split('/').map(str::trim);
    value.contains("..") || segments.clone().all(str::is_empty) || segments.any(|segment| segment == ".")
}
