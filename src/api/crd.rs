//! The CRDs, from the types.

use kube_core::CustomResourceExt;
use serde_json::{Value, json};

use super::{TezDag, TezQueue, TezSchedule, TezSession};

/// Each CRD with its file name in `crds/`.
pub fn crds() -> [(&'static str, Value); 4] {
    [
        ("tezsessions.yaml", finish::<TezSession>()),
        ("tezdags.yaml", finish::<TezDag>()),
        ("tezschedules.yaml", finish::<TezSchedule>()),
        ("tezqueues.yaml", finish::<TezQueue>()),
    ]
}

/// The schema of a whole object of this kind.
pub fn schema_of(kind: &str) -> Option<Value> {
    let mut crd = match kind {
        "TezSession" => finish::<TezSession>(),
        "TezDag" => finish::<TezDag>(),
        "TezSchedule" => finish::<TezSchedule>(),
        "TezQueue" => finish::<TezQueue>(),
        _ => return None,
    };
    Some(crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"].take())
}

fn finish<K: CustomResourceExt>() -> Value {
    let mut crd = super::compact(&K::crd());
    let is_label = crd["spec"]["names"]["kind"] != "TezDag";
    let root = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    tidy(root);
    // kstatus takes an object with no status for finished.
    root["properties"]["status"]["default"] = json!({"observedGeneration": -1});
    if is_label {
        root["x-kubernetes-validations"] = json!([{
            "rule": "self.metadata.name.size() <= 63",
            "message": "this name becomes a label, so it has at most 63 characters",
        }]);
    }
    crd
}

/// Defaults stay out of stored objects, so that what a user applied is what is there.
fn tidy(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else { return };
    keywords.remove("default");
    keywords.remove("nullable");
    if let Some(Value::Array(choices)) = keywords.get_mut("enum") {
        choices.retain(|choice| !choice.is_null());
    }
    if let Some(Value::String(text)) = keywords.get_mut("description") {
        *text = text.replace('\n', " ");
    }
    if keywords.get("format").is_some_and(|format| format == "uint32") {
        keywords.insert("format".into(), json!("int32"));
    }
    for (keyword, value) in keywords {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(fields)) => {
                for item in fields.values_mut() {
                    tidy(item);
                }
            }
            ("items" | "additionalProperties", inner) => tidy(inner),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn undescribed(schema: &Value, path: &str, found: &mut Vec<String>) {
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            if field["description"].as_str().is_none_or(str::is_empty) {
                found.push(format!("{path}.{name}"));
            }
            for inner in [field, &field["items"], &field["additionalProperties"]] {
                undescribed(inner, &format!("{path}.{name}"), found);
            }
        }
    }

    #[test]
    fn every_field_has_a_description() {
        let mut found = Vec::new();
        for kind in crate::KINDS {
            undescribed(&schema_of(kind).unwrap(), kind, &mut found);
        }
        assert_eq!(found, Vec::<String>::new());
    }

    #[test]
    fn a_crd_fits_the_annotation_of_a_client_side_apply() {
        assert!(crds().iter().all(|(_, crd)| crd.to_string().len() < 200_000));
    }
}
