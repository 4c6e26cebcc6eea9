//! Kubernetes' label selector.

use std::collections::BTreeMap;

use kube::core::{Expression, SelectorExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub type Labels = BTreeMap<String, String>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Selector {
    /// Labels that must all be there.
    pub match_labels: Labels,
    /// Requirements that must all hold.
    pub match_expressions: Vec<Requirement>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Requirement {
    /// The label.
    pub key: String,
    /// What must hold of it.
    pub operator: Operator,
    /// The values for `In` and `NotIn`.
    #[serde(default)]
    pub values: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl Selector {
    pub fn matches(&self, labels: &Labels) -> bool {
        self.compiled().matches(labels)
    }

    /// Prints as kubectl's `-l` takes it.
    pub fn compiled(&self) -> kube::core::Selector {
        let equal = self.match_labels.iter().map(|(key, value)| Expression::Equal(key.clone(), value.clone()));
        let others =
            self.match_expressions.iter().cloned().map(|Requirement { key, operator, values }| match operator {
                Operator::In => Expression::In(key, values.into_iter().collect()),
                Operator::NotIn => Expression::NotIn(key, values.into_iter().collect()),
                Operator::Exists => Expression::Exists(key),
                Operator::DoesNotExist => Expression::DoesNotExist(key),
            });
        equal.chain(others).collect()
    }
}
