//! What makes a DAG a step of a pipeline, and the steps that are no graph.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Resources, SecretKey, Setting, Settings, Time};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Driver {
    /// The class whose `main` method is called.
    pub main_class: String,
    /// Its arguments. Each entry is exactly one, whatever it holds.
    #[serde(default)]
    pub args: Vec<Setting>,
    /// JVM options, one to an entry.
    #[serde(default)]
    pub java_opts: Vec<String>,
    /// Environment variables, beside the session's.
    #[serde(default)]
    pub env: Settings,
    /// Settings for `oozie.action.conf.xml` and for every Hadoop `Configuration`. They override the DAG's.
    #[serde(default)]
    pub config: Settings,
    /// Jars, files and archives for its folder, written as in the DAG's `files`.
    #[serde(default)]
    pub files: Vec<String>,
    /// Folders whose files all join its folder and class path, like a workflow's `lib/`. A missing one is empty.
    #[serde(default)]
    pub lib: Vec<String>,
    /// Makes the properties in the file that `oozie.action.output.properties` names `status.outputs`.
    pub capture_output: Option<bool>,
    /// A Hadoop token file, which appears at `HADOOP_TOKEN_FILE_LOCATION`. Needs the right to read that Secret.
    pub tokens: Option<SecretKey>,
    /// Names from its session's `kerberos.services`. It gets a token for each, beside those for file systems.
    #[serde(default)]
    pub credentials: Vec<String>,
    /// Its size. Three quarters of the memory are heap, and the pod adds 192Mi. Default: that of the session's master.
    pub resources: Option<Resources>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Fail {
    /// What `status.message` then says.
    pub message: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Dependency {
    /// Another TezDag of this namespace.
    pub name: String,
    /// How it must end. `Failed` covers Killed, and a skipped DAG meets none of the three. Default: Succeeded.
    pub outcome: Option<Ended>,
    /// Takes its result even if that is of a lower `revision` than this DAG's.
    pub any_revision: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Ended {
    Succeeded,
    Failed,
    Finished,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Needs {
    All,
    Any,
}

/// Has exactly one of its fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Parameter {
    /// The value itself.
    pub value: Option<Setting>,
    /// An output of another DAG, which this one then waits for.
    pub from_output: Option<Output>,
    /// CEL that gives a string, with the variables of `when`.
    pub expression: Option<String>,
    /// The nominal time of a schedule's run, moved and formatted in the schedule's time zone.
    pub time: Option<TimeParameter>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TimeParameter {
    /// What to add, such as `-1d`, `-6h` or `1mo`.
    pub offset: Option<String>,
    /// As for `strftime`, such as `%Y-%m-%d`. Default: `%Y-%m-%dT%H:%M:%S%:z`.
    pub format: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Output {
    /// The TezDag.
    pub dag: String,
    /// The key in its `status.outputs`.
    pub key: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PipelineRun {
    /// The run's id.
    pub id: String,
    /// The names that stand for this run's own copies, `NAME-ID` or `SCHEDULE-NAME-ID`, wherever this DAG uses them.
    #[serde(default)]
    pub steps: Vec<String>,
    /// The schedule that started the run.
    pub schedule: Option<String>,
    /// The run's nominal time.
    pub time: Option<Time>,
    /// When the schedule started it.
    pub started: Option<Time>,
}

impl PipelineRun {
    /// The name of this run's copy of a step.
    pub fn copy_of(&self, step: &str) -> String {
        match &self.schedule {
            Some(schedule) => format!("{schedule}-{step}-{}", self.id),
            None => format!("{step}-{}", self.id),
        }
    }
}
