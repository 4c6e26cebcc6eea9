//! Kubernetes' label selector.

use std::collections::BTreeMap;

pub use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube_core::{Expression, Selector, SelectorExt};
use schemars::{Schema, SchemaGenerator, json_schema};

pub type Labels = BTreeMap<String, String>;

pub fn selects(selector: &LabelSelector, labels: &Labels) -> bool {
    compile_selector(selector).matches(labels)
}

/// The result prints as kubectl's `-l` takes it.
pub fn compile_selector(selector: &LabelSelector) -> Selector {
    let mut selector = selector.clone();
    for requirement in selector.match_expressions.iter_mut().flatten() {
        requirement.values.get_or_insert_default();
    }
    // The schema admits no unknown operator. If one came all the same, it must select nothing.
    selector.try_into().unwrap_or_else(|_| Expression::Exists(String::new()).into())
}

/// Unlike Kubernetes' own schema, this one lists the operators, so that a wrong one is refused when it is applied.
pub(crate) fn schema(_: &mut SchemaGenerator) -> Schema {
    let requirement = json_schema!({
        "type": "object",
        "required": ["key", "operator"],
        "properties": {
            "key": {"description": "The label.", "type": "string"},
            "operator": {
                "description": "What must hold of it.",
                "type": "string",
                "enum": ["In", "NotIn", "Exists", "DoesNotExist"],
            },
            "values": {"description": "The values for `In` and `NotIn`.", "type": "array", "items": {"type": "string"}},
        },
    });
    json_schema!({
        "type": "object",
        "properties": {
            "matchLabels": {
                "description": "Labels that must all be there.",
                "type": "object",
                "additionalProperties": {"type": "string"},
            },
            "matchExpressions": {"description": "Requirements that must all hold.", "type": "array", "items": requirement},
        },
    })
}
