//! The generated pages of the manual: `docs/reference.md` from the CRDs, and `docs/reasons.md` from `Reason`.

use serde_json::Value;

use strum::{EnumMessage, IntoEnumIterator};

use super::{Reason, schema_of};

pub fn reasons() -> String {
    let mut page = String::from(
        "# Reasons\n\nGenerated from the types by `make generate`. Whatever waits or has ended says why in `status.reason`, \
         and\n`status.message` has the details. \"Retried\" means that the DAG gets another attempt if its `retries` \
         allow one.\nA pod that waits passes on Kubernetes' own reason, such as `Unschedulable` or `ImagePullBackOff`.\n\n\
         | Reason | Meaning |\n|---|---|\n",
    );
    for reason in Reason::iter() {
        if let Some(meaning) = reason.get_documentation() {
            page.push_str(&format!("| `{reason}` | {} |\n", meaning.trim().replace('\n', " ")));
        }
    }
    page
}

pub fn reference() -> String {
    let mut page = String::from(
        "# Field reference\n\nGenerated from the types by `make generate`. A duration reads `90s`, `5m` or `1h30m`. \
         A setting is a string,\nan integer or a boolean. A quantity is Kubernetes' own, such as `500m` or `2Gi`. \
         Fields in bold are required.\n",
    );
    let mut written = Vec::new();
    for kind in super::KINDS {
        let schema = schema_of(kind).unwrap_or_default();
        for part in ["spec", "status"] {
            section(&format!("{kind} {part}"), &schema["properties"][part], &mut written, &mut page);
        }
    }
    page
}

/// Writes a table, and then one for each shape of object within that has none yet.
fn section(title: &str, schema: &Value, written: &mut Vec<(Value, String)>, page: &mut String) {
    written.push((schema["properties"].clone(), title.to_owned()));
    let mut inner = Vec::new();
    page.push_str(&format!("\n## {title}\n\n| Field | Type | Meaning |\n|---|---|---|\n"));
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let required = schema["required"].as_array().is_some_and(|names| names.iter().any(|n| n == name));
        let bold = if required { "**" } else { "" };
        let (prefix, element) = match (&field["items"], &field["additionalProperties"]) {
            (items @ Value::Object(_), _) => ("list of ", items),
            (_, values @ Value::Object(_)) => ("map of ", values),
            _ => ("", field),
        };
        let kind = if element["properties"].as_object().is_some_and(|fields| !fields.is_empty()) {
            let known = written.iter().find(|(shape, _)| *shape == element["properties"]).map(|(_, t)| t.clone());
            let target = known.unwrap_or_else(|| {
                let target = format!("{title}.{name}");
                written.push((element["properties"].clone(), target.clone()));
                inner.push((target.clone(), element));
                target
            });
            format!("[object](#{})", target.to_lowercase().replace(' ', "-").replace('.', ""))
        } else {
            scalar(element)
        };
        let meaning = field["description"].as_str().unwrap_or_default();
        page.push_str(&format!("| {bold}`{name}`{bold} | {prefix}{kind} | {meaning} |\n"));
    }
    for (title, schema) in inner {
        section(&title, schema, written, page);
    }
}

fn scalar(schema: &Value) -> String {
    if let Some(choices) = schema["enum"].as_array() {
        return choices.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(", ");
    }
    let name = match (schema["title"].as_str(), schema["pattern"].is_string(), schema["format"] == "date-time") {
        (Some(title), ..) => title,
        (_, true, _) => "duration",
        (_, _, true) => "time",
        _ => schema["type"].as_str().unwrap_or_default(),
    };
    name.to_owned()
}
