//! The kinds of work that run in a driver's pod without being a Java program, and what a step waits for.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Resources, SecretKey, Setting, Settings, Span, Time, Words};

/// Has exactly one of `source` and `command`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Script {
    /// The script itself. It runs with `sh -e`, unless it begins with `#!`. Parameters are not put into it.
    pub source: Option<String>,
    /// A program on the path or among `files`, or a list of it and its first arguments. Parameters are not put into it.
    pub command: Option<Words>,
    /// Its arguments. Each entry is exactly one, whatever it holds.
    pub args: Vec<Setting>,
    /// Environment variables, beside the session's.
    pub env: Settings,
    /// Files and archives for its folder, written as in the DAG's `files`.
    pub files: Vec<String>,
    /// Folders whose files all join its folder. A missing one is empty.
    pub lib: Vec<String>,
    /// Any image that has `sh`. Needs the right to create a session. Default: the session's.
    pub image: Option<String>,
    /// Makes its standard output, read as properties, `status.outputs`.
    pub capture_output: Option<bool>,
    /// Names from its session's `kerberos.services`. It gets a token for each.
    pub credentials: Vec<String>,
    /// Its size. Default: that of the session's master.
    pub resources: Option<Resources>,
}

/// Has exactly one of `source` and `file`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Sql {
    /// A JDBC URL, such as `jdbc:hive2://hiveserver2:10000/default`. Hive's driver is in the image.
    pub url: String,
    /// The statements, with a semicolon after each. Parameters are not put into it, so use `variables`.
    pub source: Option<String>,
    /// The path or Hadoop URI of a file with the statements.
    pub file: Option<String>,
    /// Hive's variables, for `${name}`. A parameter whose value could end a literal or a statement is refused.
    #[serde(default)]
    pub variables: Settings,
    /// Hive's settings for this connection.
    #[serde(default)]
    pub settings: Settings,
    /// Whom to log in as. Default: the session's `hadoopUser`.
    pub user: Option<String>,
    /// That user's password. Needs the right to read that Secret.
    pub password_from: Option<SecretKey>,
    /// Folders with the jars of another JDBC driver.
    #[serde(default)]
    pub lib: Vec<String>,
    /// The name of a HiveServer2 in its session's `kerberos.services`, whose token it logs in with.
    #[serde(default)]
    pub credentials: Vec<String>,
    /// Makes the columns of the last statement's first row `status.outputs`.
    pub capture_output: Option<bool>,
}

/// Has exactly one of its fields. Every path but those of `mkdir`, `touch` and `move.to` may be a glob.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FileOperation {
    /// A folder to create, with those above it.
    pub mkdir: Option<String>,
    /// An empty file to create. One that holds data is not replaced.
    pub touch: Option<String>,
    /// What to delete, if it is there. Never a root, or the working directory or above.
    pub delete: Option<String>,
    /// Moves or renames within one file system, and replaces nothing.
    #[serde(rename = "move")]
    pub rename: Option<Move>,
    /// Sets permissions.
    pub chmod: Option<Chmod>,
    /// Sets the group.
    pub chgrp: Option<Chgrp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Move {
    /// What to move.
    pub from: String,
    /// Its new name, or an existing folder to move it into.
    pub to: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Chmod {
    /// What to change.
    pub path: String,
    /// Such as `"750"` or `rwxr-x---`.
    pub mode: String,
    /// Changes what is right in it too.
    pub entries: Option<bool>,
    /// Changes all that is below it too.
    pub recursive: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Chgrp {
    /// What to change.
    pub path: String,
    /// The group's name.
    pub group: String,
    /// Changes what is right in it too.
    pub entries: Option<bool>,
    /// Changes all that is below it too.
    pub recursive: Option<bool>,
}

/// Has exactly one of `webhook` and `email`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Notify {
    /// What to say.
    pub text: String,
    /// Posts it as JSON, in the field `text`.
    pub webhook: Option<Webhook>,
    /// Mails it, through the server that the session's `oozie.email.smtp.host` names.
    pub email: Option<Email>,
}

/// Has exactly one of its fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Webhook {
    /// An HTTP or HTTPS URL.
    pub url: Option<String>,
    /// The same from a Secret. Needs the right to read that.
    pub url_from: Option<SecretKey>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Email {
    /// Addresses. An entry may hold several, with commas between them.
    pub to: Vec<String>,
    /// Further addresses.
    #[serde(default)]
    pub cc: Vec<String>,
    /// Further addresses, which the others do not see.
    #[serde(default)]
    pub bcc: Vec<String>,
    /// The subject. Default: the text's first line.
    pub subject: Option<String>,
    /// The text's type. Default: `text/plain`.
    pub content_type: Option<String>,
    /// Paths or Hadoop URIs of files to attach.
    #[serde(default)]
    pub attachments: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WaitFor {
    /// Paths, Hadoop URIs or globs that must all exist. An entry may hold several, one on each line.
    pub paths: Vec<String>,
    /// How long to wait before the DAG fails. Default: no limit.
    pub timeout: Option<Span>,
}

/// A question to a lookout, which writes its answer here too.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Look {
    /// Tells this question from the DAG's others.
    pub key: String,
    /// The TezDag that looks, for all DAGs of the session.
    pub lookout: String,
    /// The paths to look at.
    pub paths: Vec<String>,
    /// True if the answer waits until all of them exist.
    pub until_present: bool,
    /// When it was asked.
    pub since: Time,
    /// Why there is no answer yet: the first path that is missing, or an error.
    pub obstacle: Option<String>,
    /// The answer, by path. It is empty for `untilPresent`.
    pub seen: Option<BTreeMap<String, PathFacts>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct PathFacts {
    /// Whether it exists, or as a glob matches anything.
    pub exists: bool,
    /// Whether it is a folder.
    pub is_dir: bool,
    /// Its size in bytes, or -1 if it is missing.
    pub file_size: i64,
    /// The size of the files right in it, or -1 if it is no folder.
    pub dir_size: i64,
    /// Its block size, or -1 if it is missing.
    pub block_size: i64,
}

/// What a step's pod needs, whatever kind of work it runs.
#[derive(Clone, Debug, Default)]
pub struct PodNeeds {
    pub resources: Resources,
    /// The one Secret that a step can name.
    pub secret: Option<SecretKey>,
    /// The image of a script that does not run in the session's.
    pub image: Option<String>,
    /// Whether it runs users' code, which may open sessions of its own.
    pub opens_sessions: bool,
}

impl PodNeeds {
    /// For work that only our own code does.
    pub(crate) fn small(memory: &str, secret: Option<SecretKey>) -> Self {
        let quantity = |text: &str| serde_json::Value::from(text).try_into().ok();
        Self { resources: Resources { cpu: quantity("100m"), memory: quantity(memory) }, secret, ..Default::default() }
    }
}
