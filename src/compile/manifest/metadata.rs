//! An object's `metadata`, which no CRD's schema describes.

use serde_json::{Value, json};
use tez_api::Faults;

use super::{check_name, shape};

/// The API server sets these, and a saved object has them.
const OF_SERVER: [&str; 9] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "ownerReferences",
    "managedFields",
    "selfLink",
];

/// Returns the name and the namespace.
pub fn read(mut metadata: Value, longest_name: usize, faults: &mut Faults) -> (String, Option<String>) {
    if let Some(fields) = metadata.as_object_mut() {
        fields.retain(|name, _| !OF_SERVER.contains(&&**name));
    }
    let has_name = !metadata["name"].is_null();
    let text = json!({"type": "string"});
    let map = json!({"type": "object", "additionalProperties": text});
    let schema = json!({"type": "object", "properties": {
        "name": text, "generateName": text, "namespace": text, "labels": map, "annotations": map,
        "finalizers": {"type": "array", "items": text},
    }});
    shape::check(&mut metadata, &schema, "metadata", faults);
    match metadata["name"].as_str() {
        Some(name) => _ = faults.take("metadata.name", check_name(name, longest_name)),
        None if has_name => {}
        None if metadata["generateName"].is_string() => {
            faults.add("metadata.generateName", "works only with `kubectl create`; set `name`, and use `run --run-id`")
        }
        None => faults.add("metadata.name", "is required"),
    }
    (metadata["name"].as_str().unwrap_or_default().to_owned(), metadata["namespace"].as_str().map(str::to_owned))
}
