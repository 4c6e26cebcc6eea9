//! A YARN application as a session, and a session as YARN's report. Pure.

use std::net::IpAddr;

use base64::{Engine, prelude::BASE64_STANDARD};
use kube::ResourceExt;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tez_api::{
    Client, Reason, Resources, SessionPhase, Span, TezSession, TezSessionSpec,
    names::{Application, CLIENT_PORT, hadoop_host},
};
use tez_compile::{check, manifest};
use tez_proto::ClientToken;

use super::{Rejection, refusal};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Submission {
    name: Option<String>,
    user: String,
    pub template: Option<String>,
    pub queue: Option<String>,
    memory_mb: u32,
    cores: u32,
    idle_timeout_secs: i32,
    client_timeout_secs: u32,
    #[serde(default)]
    tags: Vec<String>,
    /// YARN's launch context and Tez's settings, in base64. They hold tokens and keys, so only a Secret gets them.
    pub launch: String,
    pub settings: String,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    id: String,
    session: String,
    tracking_url: String,
    queue: Option<String>,
    name: String,
    user: String,
    state: &'static str,
    final_status: &'static str,
    pub diagnostics: String,
    tags: Vec<String>,
    /// In milliseconds since 1970, or 0.
    start_time: i64,
    finish_time: i64,
    /// That of the current DAG, from 0 to 1.
    progress: f64,
    /// Set if the final status is not that of every DAG.
    mixed: bool,
    master: Option<Value>,
    #[serde(skip)]
    is_up: bool,
}

pub fn checked_name(name: &str) -> Result<&str, Rejection> {
    manifest::check_name(name, 253).map(|()| name).map_err(refusal)
}

pub fn session_name(id: &str) -> Result<String, Rejection> {
    let numbers = id.strip_prefix("application_").and_then(|rest| rest.split_once('_'));
    let is_number = |text: &str| (1..20).contains(&text.len()) && text.bytes().all(|c| c.is_ascii_digit());
    numbers
        .filter(|(time, serial)| is_number(time) && is_number(serial))
        .ok_or_else(|| refusal("not an application id"))?;
    Ok(id.replace('_', "-"))
}

impl Submission {
    pub fn session(&self, template: &TezSessionSpec, id: &str, owner: &str) -> Result<TezSessionSpec, Rejection> {
        let span = |seconds: i64| {
            if seconds > 0 { Span::try_from(format!("{seconds}s")).map_err(refusal) } else { Ok(Span::never()) }
        };
        let name = self.name.as_deref().unwrap_or_default();
        let client = Client {
            application_id: id.to_owned(),
            name: name[..name.floor_char_boundary(200)].to_owned(),
            owner: owner.to_owned(),
            timeout: span(self.client_timeout_secs.into())?,
            tags: self.tags.clone(),
            template: self.template.clone(),
            claim_time: None,
            killed: None,
        };
        let mut spec = TezSessionSpec {
            // For Tez, a timeout of 0 ends an idle session at once.
            idle_timeout: Some(span(if self.idle_timeout_secs == 0 { 1 } else { self.idle_timeout_secs.into() })?),
            hadoop_user: Some(self.user.clone()),
            client: Some(client),
            // YARN's protocol cannot tell `default` from no choice at all.
            queue: self
                .queue
                .as_deref()
                .map(|name| name.trim_start_matches("root."))
                .filter(|name| !["", "default"].contains(name))
                .map(str::to_owned)
                .or(template.queue.clone()),
            ..template.as_copy()
        };
        let quantity = |written: Value| written.try_into().map(Some).map_err(refusal);
        spec.master.resources = Resources {
            memory: quantity(format!("{}Mi", self.memory_mb).into())?,
            // Tez asks for one core unless it is told otherwise, and YARN by default ignores that.
            cpu: if self.cores > 1 { quantity(self.cores.into())? } else { spec.master.resources.cpu },
        };
        check::checked(&spec).map_err(|faults| refusal(faults.to_string()))?;
        Ok(spec)
    }
}

impl Report {
    /// `None` once a session that was made from a manifest has left this application behind.
    pub fn of(session: &TezSession, id: &str) -> Option<Self> {
        let (status, client) = (session.status.clone().unwrap_or_default(), session.spec.client.as_ref());
        let has_ended = status.end_time.is_some();
        if client.is_none() && (has_ended || status.application_id.as_deref() != Some(id)) {
            return None;
        }
        let tally = status.client_dags.unwrap_or_default();
        let (state, final_status) = match &status.reason {
            _ if !has_ended => ("ACCEPTED", "UNDEFINED"),
            Some(Reason::Finished | Reason::IdleTimeout | Reason::TokensExpired)
                if tally.failed + tally.killed == 0 =>
            {
                ("FINISHED", "SUCCEEDED")
            }
            Some(Reason::Finished | Reason::IdleTimeout | Reason::TokensExpired) => {
                ("FINISHED", if tally.failed > 0 { "FAILED" } else { "KILLED" })
            }
            Some(Reason::Killed | Reason::ClientLost) => ("KILLED", "KILLED"),
            _ => ("FAILED", "FAILED"),
        };
        let mut diagnostics = status.message.unwrap_or_default();
        if has_ended && status.reason == Some(Reason::MasterLost) {
            // Hive runs a query again if it finds YARN's words for a lost node, all on one line.
            diagnostics = format!(
                "AM Container for {id} exited with exitCode: -100, since {}",
                diagnostics.replace(['\n', '\r'], " ")
            );
        } else if tally.succeeded + tally.failed + tally.killed == 1 && state == "FINISHED" {
            // In a longer session, the last DAG may have been another user's.
            diagnostics.extend(status.recent_dags.first().and_then(|dag| Some(format!(". {}", dag.message.as_ref()?))));
        }
        let vertices = status.client_dag.map(|dag| dag.vertices).unwrap_or_default();
        let done: f64 = vertices.iter().map(|vertex| f64::from(vertex.succeeded)).sum();
        let total: f64 = vertices.iter().map(|vertex| f64::from(vertex.total.unwrap_or(0))).sum();
        Some(Self {
            id: id.to_owned(),
            tags: client.map(|client| client.tags.clone()).unwrap_or_default(),
            start_time: session.creation_timestamp().map_or(0, |time| time.0.as_millisecond()),
            finish_time: status.end_time.map_or(0, |time| time.0.as_millisecond()),
            progress: if has_ended { 1.0 } else { done / total.max(1.0) },
            session: session.name_any(),
            tracking_url: String::new(),
            queue: status.queue,
            name: client.map_or_else(|| session.name_any(), |client| client.name.clone()),
            user: session.spec.hadoop_user.clone().unwrap_or_default(),
            state,
            final_status,
            diagnostics,
            mixed: has_ended && tally.succeeded > 0 && final_status != "SUCCEEDED",
            master: None,
            is_up: !has_ended && matches!(status.phase, Some(SessionPhase::Ready | SessionPhase::Running)),
        })
    }

    /// For a list, which hands out no way to the master.
    pub fn listed(session: &TezSession) -> Option<Self> {
        let of_client = session.spec.client.as_ref().map(|client| &client.application_id);
        let report =
            Self::of(session, of_client.or(session.status.as_ref().and_then(|it| it.application_id.as_ref()))?)?;
        Some(Self { state: if report.is_up { "RUNNING" } else { report.state }, ..report })
    }

    pub fn link_to(&mut self, pages_url: &str, namespace: &str) {
        self.tracking_url = format!("{}/sessions/{namespace}/{}", pages_url.trim_end_matches('/'), self.session);
    }

    pub fn has_master(&self) -> bool {
        self.is_up
    }

    pub fn reach(&mut self, master: IpAddr, application: &Application, token: &ClientToken) {
        let [identifier, password] = [&token.identifier, &token.password].map(|bytes| BASE64_STANDARD.encode(bytes));
        self.master = Some(json!({
            "host": hadoop_host(master),
            "port": CLIENT_PORT,
            "identifier": identifier,
            "password": password,
            "certificate": application.master_name(),
        }));
        self.state = "RUNNING";
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ended(reason: &str, [succeeded, failed, killed]: [u32; 3]) -> (&'static str, &'static str, bool) {
        let session = serde_json::from_value(json!({
            "metadata": {"name": "s"},
            "spec": {"client": {"applicationId": "application_1_1", "name": "n", "owner": "o", "timeout": "1m"}},
            "status": {"endTime": "2026-01-01T00:00:00Z", "reason": reason,
                "clientDags": {"succeeded": succeeded, "failed": failed, "killed": killed, "last": 1}},
        }));
        let report = Report::of(&session.unwrap(), "application_1_1").unwrap();
        (report.state, report.final_status, report.mixed)
    }

    #[test]
    fn a_final_status_is_true_of_every_dag_or_marked_as_mixed() {
        assert_eq!(ended("Finished", [2, 0, 0]), ("FINISHED", "SUCCEEDED", false));
        assert_eq!(ended("Finished", [0, 0, 1]), ("FINISHED", "KILLED", false));
        assert_eq!(ended("IdleTimeout", [1, 1, 0]), ("FINISHED", "FAILED", true));
        assert_eq!(ended("MasterLost", [0, 0, 0]), ("FAILED", "FAILED", false));
        assert_eq!(ended("MasterLost", [1, 0, 0]), ("FAILED", "FAILED", true));
        assert_eq!(ended("ClientLost", [0, 0, 1]), ("KILLED", "KILLED", false));
    }

    #[test]
    fn a_lost_master_reads_as_on_yarn_and_with_no_earlier_dags_error() {
        let session = serde_json::from_value(json!({
            "metadata": {"name": "s"},
            "spec": {"client": {"applicationId": "application_1_1", "name": "n", "owner": "o", "timeout": "1m"}},
            "status": {"endTime": "2026-01-01T00:00:00Z", "reason": "MasterLost", "message": "it\nended",
                "clientDags": {"succeeded": 0, "failed": 1, "killed": 0, "last": 1},
                "recentDags": [{"name": "old", "phase": "Failed", "finishTime": "2026-01-01T00:00:00Z", "message": "old"}]},
        }));
        assert_eq!(
            Report::listed(&session.unwrap()).unwrap().diagnostics,
            "AM Container for application_1_1 exited with exitCode: -100, since it ended"
        );
    }

    #[test]
    fn an_application_gets_the_template_with_its_own_master_and_clocks() {
        let asked = json!({"user": "alice", "memoryMb": 4096, "cores": 3, "idleTimeoutSecs": -1, "clientTimeoutSecs": 0, "launch": "", "settings": ""});
        let template = serde_json::from_value(json!({"suspend": true, "image": "own", "idleTimeout": "1m"})).unwrap();
        let spec =
            serde_json::from_value::<Submission>(asked).unwrap().session(&template, "application_1_1", "o").unwrap();
        assert_eq!(
            (spec.master.resources.cores(), spec.master.memory_mb(), spec.image.as_deref()),
            (3.0, 4096, Some("own"))
        );
        assert_eq!(
            (spec.is_suspended(), spec.idle_timeout(), spec.client.unwrap().timeout.length()),
            (false, None, None)
        );
    }

    #[test]
    fn an_id_cannot_reach_another_object() {
        assert_eq!(session_name("application_17_0001").unwrap(), "application-17-0001");
        assert!(
            ["", "application_1", "application_1_../x", "application_1_2,a=b"]
                .iter()
                .all(|id| session_name(id).is_err())
        );
    }
}
