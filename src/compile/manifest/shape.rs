//! Checks a value against its CRD schema as the API server would, but goes on after the first fault.

use serde_json::{Map, Value};
use tez_api::{Faults, Quantity, Setting, Span, nearest};

use super::yaml::child;

/// Drops the optional fields that are at fault, so that the rest can be checked further. Returns whether it can.
pub fn check(value: &mut Value, schema: &Value, path: &str, faults: &mut Faults) -> bool {
    match (schema["type"].as_str(), value) {
        (Some("object"), Value::Object(fields)) => object(fields, schema, path, faults),
        (Some("array"), Value::Array(items)) => {
            if let Some(most) = schema["maxItems"].as_u64().filter(|most| items.len() as u64 > *most) {
                faults.add(path, format!("has {} entries; the limit is {most}", items.len()));
                return false;
            }
            let each = items.iter_mut().enumerate();
            each.map(|(i, item)| check(item, &schema["items"], &format!("{path}[{i}]"), faults))
                .filter(|ok| !ok)
                .count()
                == 0
        }
        (_, value) => faults.take(path, scalar(value, schema)).is_some(),
    }
}

fn object(fields: &mut Map<String, Value>, schema: &Value, path: &str, faults: &mut Faults) -> bool {
    if schema["x-kubernetes-preserve-unknown-fields"] == true {
        return true;
    }
    let known = || schema["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str());
    let mut usable = true;
    let mut hints = String::new();
    let present: Vec<String> = fields.keys().cloned().collect();
    fields.retain(|name, value| match schema["properties"].get(name).or(schema.get("additionalProperties")) {
        Some(field) => {
            let fits = check(value, field, &child(path, name), faults);
            // Dropping a whole list or object would bring faults that only follow from that.
            usable &= fits || !(value.is_object() || value.is_array());
            fits
        }
        None => {
            let hint = nearest(name, known());
            faults.add(child(path, name), format!("unknown field{hint}"));
            hints.push_str(&hint);
            false
        }
    });
    for name in schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
        usable &= fields.contains_key(name);
        if !present.iter().any(|field| field == name) && !hints.contains(&format!("`{name}`")) {
            faults.add(child(path, name), "is required");
        }
    }
    usable
}

fn scalar(value: &Value, schema: &Value) -> Result<(), String> {
    match (schema["type"].as_str(), value) {
        (None, _) if schema["title"] == "quantity" => Quantity::try_from(value.clone()).map(drop),
        (None, Value::String(_) | Value::Array(_)) if schema["title"] == "string or list" => Ok(()),
        (None, _) => Setting::try_from(value.clone()).map(drop),
        (Some("string"), _) if schema["pattern"].is_string() => {
            Span::try_from(value.as_str().map_or_else(|| value.to_string(), str::to_owned)).map(drop)
        }
        (Some("string"), Value::String(text)) if schema["format"] == "date-time" => {
            // Kubernetes takes no time without seconds.
            let is_time = text.parse::<jiff::Timestamp>().is_ok() && text.as_bytes().get(16) == Some(&b':');
            if is_time { Ok(()) } else { Err(format!("`{text}` is not a time such as 2026-01-01T00:00:00Z")) }
        }
        (Some("string"), Value::String(text)) => {
            let choices: Vec<&str> =
                schema["enum"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
            if choices.is_empty() || choices.contains(&text.as_str()) {
                return Ok(());
            }
            Err(format!("`{text}` is not one of {}{}", choices.join(", "), nearest(text, choices.iter().copied())))
        }
        (Some("string"), Value::Bool(_) | Value::Number(_)) => Err("must be a string; put it in quotes".into()),
        (Some("boolean"), Value::Bool(_)) => Ok(()),
        (Some(kind @ ("integer" | "number")), Value::Number(number)) if kind == "number" || !number.is_f64() => {
            let number = number.as_f64().unwrap_or_default();
            match (schema["minimum"].as_f64(), schema["maximum"].as_f64()) {
                (Some(least), _) if number < least => Err(format!("must be at least {least}")),
                (_, Some(most)) if number > most => Err(format!("must be at most {most}")),
                _ => Ok(()),
            }
        }
        (Some("array"), _) => Err("must be a list".into()),
        (Some("object"), _) => Err("must be a map of fields".into()),
        (Some("boolean"), _) => Err("must be true or false".into()),
        (Some("integer"), _) => Err("must be a whole number".into()),
        (Some(kind), _) => Err(format!("must be a {kind}")),
    }
}
