//! What a pod is for. Its labels and annotations say so, which lets a new operator take up running pods.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use kube_core::ResourceExt;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tez_api::{
    TezSessionSpec,
    names::{ROLE_LABEL, SESSION_LABEL},
};

const DRIVER_ANNOTATION: &str = "tez-operator.io/driver";
const LAUNCH_ANNOTATION: &str = "tez-operator.io/launch";

#[derive(Clone, Debug, PartialEq)]
pub enum PodRole {
    Master(Launch),
    Worker,
    Driver(Launch, DriverOf),
}

/// What a master or driver was started with. A master's workers and DAGs get the same, whatever has been edited since.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    pub spec: Arc<TezSessionSpec>,
    pub image: String,
    #[serde(default)]
    pub pull: Pull,
    /// This is above 1 for a master that replaces a lost one of the same application.
    pub attempt: i32,
}

/// How the administrator has images pulled.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pull {
    pub secrets: Vec<String>,
    pub policy: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DriverOf {
    pub dag: String,
    /// Names the one attempt that the pod was made for.
    pub ticket: String,
}

impl PodRole {
    /// Returns `None` for a pod that the operator did not make.
    pub fn of(pod: &Pod) -> Option<Self> {
        let launch = || serde_json::from_str(pod.annotations().get(LAUNCH_ANNOTATION)?).ok();
        match pod.labels().get(ROLE_LABEL)?.as_str() {
            "master" => Some(Self::Master(launch()?)),
            "worker" => Some(Self::Worker),
            "driver" => {
                Some(Self::Driver(launch()?, serde_json::from_str(pod.annotations().get(DRIVER_ANNOTATION)?).ok()?))
            }
            _ => None,
        }
    }

    pub fn label(&self) -> &'static str {
        match self {
            Self::Master(_) => "master",
            Self::Worker => "worker",
            Self::Driver(..) => "driver",
        }
    }

    pub fn launch(&self) -> Option<&Launch> {
        match self {
            Self::Master(launch) | Self::Driver(launch, _) => Some(launch),
            Self::Worker => None,
        }
    }

    pub fn driver_of(&self) -> Option<&DriverOf> {
        match self {
            Self::Driver(_, of) => Some(of),
            _ => None,
        }
    }

    pub(super) fn annotations(&self) -> Value {
        let mut annotations = json!({});
        if let Some(launch) = self.launch() {
            annotations[LAUNCH_ANNOTATION] = json!(launch).to_string().into();
        }
        if let Some(of) = self.driver_of() {
            annotations[DRIVER_ANNOTATION] = json!(of).to_string().into();
        }
        annotations
    }
}

/// The label selector for a session's master and workers.
pub fn session_selector(session: &str) -> String {
    format!("{SESSION_LABEL}={session},{ROLE_LABEL}!=driver")
}

/// The label selector for all drivers of a namespace.
pub fn drivers_selector() -> String {
    format!("{SESSION_LABEL},{ROLE_LABEL}=driver")
}
