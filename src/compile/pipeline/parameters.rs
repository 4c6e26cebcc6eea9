//! `$(name)`. It is replaced in the decoded spec, one string at a time, so a value can never become structure.

use std::{borrow::Cow, collections::BTreeMap};

use serde_json::Value;
use tez_api::{Faults, TezDagSpec, compact, nearest};

use crate::manifest;

pub type Values = BTreeMap<String, String>;

const FIELDS: [&str; 12] =
    ["graph", "plan", "driver", "script", "sql", "fs", "notify", "fail", "files", "config", "prepare", "waitFor"];
/// A value must never be read as code, so it is not put into these. Each has the way by which it can get there.
const CODE: [(&str, &str); 3] = [
    ("spec.script.source", "pass it in `args` or `env`"),
    ("spec.script.command", "pass it in `args` or `env`"),
    ("spec.sql.source", "pass it in `variables`"),
];
/// The right to each of these was checked as it is written.
const CHECKED: [&str; 4] =
    ["spec.driver.tokens.", "spec.sql.passwordFrom.", "spec.notify.webhook.urlFrom.", "spec.script.image"];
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
        if it.time.is_some() && it.value.is_none() {
            faults.add(format!("{field}.time"), "only a schedule's steps have a nominal time");
        } else if [it.value.is_some(), it.time.is_some(), it.from_output.is_some(), it.expression.is_some()]
            .iter()
            .filter(|set| **set)
            .count()
            != 1
        {
            faults.add(&field, "set exactly one of `value`, `fromOutput`, `expression` and `time`");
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
            Value::String(_) if CHECKED.iter().any(|checked| field.starts_with(checked)) => {}
            Value::String(text) if let Some((_, way)) = CODE.iter().find(|(code, _)| field.starts_with(code)) => {
                if let Some(name) = self.values.keys().find(|name| text.contains(&format!("$({name})"))) {
                    self.faults.add(field, format!("the parameter `{name}` is not put in here; {way}"));
                }
            }
            Value::String(text) if self.bytes <= MOST_BYTES => {
                let filled = self.fill(text, field);
                *text = self.faults.take(field, filled).unwrap_or_default();
            }
            _ => {}
        }
    }

    fn fill(&mut self, text: &str, field: &str) -> Result<String, String> {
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
            if let Some(danger) = danger(field, value) {
                let verb = if field.ends_with(".delete") { "delete" } else { "use" };
                return Err(format!("will not {verb} `{text}` with {name} = {value:?}, which could {danger}"));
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

/// What this value could do in this field that its author cannot have meant.
pub fn danger(field: &str, value: &str) -> Option<&'static str> {
    let has = |parts: &[&str]| parts.iter().any(|part| value.contains(part));
    let may_be_glob =
        field.starts_with("spec.fs[") && [".delete", ".from", ".path"].iter().any(|it| field.ends_with(it));
    let deletes = field.starts_with("spec.prepare[") && field.ends_with(".delete");
    if ((deletes || may_be_glob) && widens(value)) || (may_be_glob && has(&["*", "?", "[", "{"])) {
        Some("make it take in more")
    } else if field.starts_with("spec.sql.variables.") || field.starts_with("spec.sql.settings.") {
        has(&["'", "\"", "`", "\\", ";", "--", "/*", "*/", "${", "\n", "\r"]).then_some("end a literal or a statement")
    } else if field == "spec.sql.url" {
        has(&[";", "?", "#"]).then_some("add settings to the connection")
    } else {
        None
    }
}

/// Whether a path with this in it could name a folder above the one that its author had in mind.
fn widens(value: &str) -> bool {
    let mut segments = value.split('/').map(str::trim);
    value.contains("..") || segments.clone().all(str::is_empty) || segments.any(|segment| segment == ".")
}
