//! Status conditions, which `kubectl wait` and GitOps tools read.

use k8s_openapi::apimachinery::pkg::apis::meta::v1;
pub use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::{Schema, SchemaGenerator, json_schema};

use super::{Time, Why};

#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
pub enum ConditionType {
    Ready,
    Reconciling,
    Stalled,
    Complete,
    Failed,
    Finished,
    SpecNotApplied,
}

impl ConditionType {
    /// The condition of this type, if it is there and true.
    pub fn holds_in(self, conditions: &[Condition]) -> Option<&Condition> {
        conditions.iter().find(|it| it.type_ == <&str>::from(self) && it.status == "True")
    }
}

/// Makes an object's next conditions from its last ones.
pub struct Conditions<'a> {
    pub old: &'a [Condition],
    pub generation: i64,
    pub now: Time,
}

impl Conditions<'_> {
    pub fn next(&self, kind: ConditionType, holds: bool, why: &Why) -> Condition {
        let (kind, status) = (<&str>::from(kind), if holds { "True" } else { "False" });
        let mut new = Condition {
            type_: kind.to_owned(),
            status: status.to_owned(),
            reason: why.reason.to_string(),
            message: why.message.clone(),
            observed_generation: Some(self.generation),
            last_transition_time: v1::Time(self.now.0),
        };
        if let Some(old) = self.old.iter().find(|old| old.type_ == kind && old.status == status) {
            new.last_transition_time = old.last_transition_time.clone();
            // A stored condition that lacks only its generation is not worth a write.
            if old.observed_generation.is_none() && old.reason == new.reason && old.message == new.message {
                new.observed_generation = None;
            }
        }
        new
    }
}

/// Unlike Kubernetes' own schema, this one does not require a message, which stored conditions may lack.
pub(crate) fn schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "array", "items": {
        "type": "object",
        "required": ["lastTransitionTime", "reason", "status", "type"],
        "properties": {
            "type": {"description": "The condition's name.", "type": "string"},
            "status": {"description": "`True` or `False`.", "type": "string"},
            "reason": {"description": "Why, in one word.", "type": "string"},
            "message": {"description": "The same in a sentence.", "type": "string"},
            "observedGeneration": {"description": "The generation of the spec that it is about.", "type": "integer", "format": "int64"},
            "lastTransitionTime": {"description": "When `status` last changed.", "type": "string", "format": "date-time"},
        },
    }})
}
