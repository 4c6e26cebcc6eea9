//! The part of an object's metadata that decisions depend on.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Value, json};

use super::{API_VERSION, KINDS, Time};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Meta {
    pub name: String,
    pub uid: String,
    /// The resource version, which rises with every write.
    pub version: u64,
    pub generation: i64,
    pub created: Time,
    /// When it was deleted. For a pod, Kubernetes puts the end of its grace period here.
    pub deleted: Option<Time>,
    /// The UID of the DAG or session that it was made for.
    pub owner: Option<String>,
}

impl Meta {
    /// Reads the metadata of an object whose owner does not matter.
    pub fn of(metadata: &ObjectMeta) -> Self {
        Self {
            name: metadata.name.clone().unwrap_or_default(),
            uid: metadata.uid.clone().unwrap_or_default(),
            version: metadata.resource_version.as_ref().and_then(|version| version.parse().ok()).unwrap_or_default(),
            generation: metadata.generation.unwrap_or_default(),
            created: metadata.creation_timestamp.as_ref().map(|time| Time(time.0)).unwrap_or_default(),
            deleted: metadata.deletion_timestamp.as_ref().map(|time| Time(time.0)),
            owner: None,
        }
    }

    /// Reads the metadata, with the object's controller as its owner if that is of this kind.
    pub fn with_owner(metadata: &ObjectMeta, kind: &str) -> Self {
        let mut owners = metadata.owner_references.iter().flatten();
        let owner = owners.find(|owner| owner.kind == kind && owner.controller == Some(true));
        Self { owner: owner.map(|owner| owner.uid.clone()), ..Self::of(metadata) }
    }

    /// The `ownerReferences` that make Kubernetes delete another object along with this one.
    pub fn owner_references(&self, kind: &str) -> Value {
        let version = if KINDS.contains(&kind) { API_VERSION } else { "v1" };
        json!([{"apiVersion": version, "kind": kind, "name": self.name, "uid": self.uid, "controller": true}])
    }
}
