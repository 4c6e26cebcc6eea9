//! A DAG or a session, for a person to read. Pure.

use kube::ResourceExt;
use serde_json::Value;
use tez_api::{DagStatus, TezSession, VertexStatus};
pub use tez_history::text::{plain, printable};

pub fn dag(name: &str, status: &DagStatus) -> String {
    let mut lines = fields(&[
        ("DAG", Some(name.to_owned())),
        ("Phase", status.phase.map(|phase| format!("{phase:?}"))),
        ("Reason", status.reason.clone().map(String::from)),
        ("Message", status.message.clone()),
        ("Session", status.session.clone()),
        ("DAG id", status.dag_id.clone()),
        ("Attempts", Some(status.attempts.to_string())),
        ("Duration", status.duration.clone()),
        ("Deadline", status.deadline.as_ref().map(ToString::to_string)),
        ("Logs", status.logs.clone()),
    ]);
    lines.extend(vertices(&status.vertices));
    for (title, values) in [("Parameters", &status.parameters), ("Outputs", &status.outputs)] {
        lines.extend(values.iter().flatten().next().map(|_| format!("\n{title}")));
        lines.extend(values.iter().flatten().map(|(name, value)| format!("  {name}: {value}")));
    }
    for (group, counters) in status.counters.iter().flat_map(|all| all.iter()) {
        lines.push(format!("\n{group}"));
        lines.extend(counters.iter().map(|(name, value)| format!("  {name}: {value}")));
    }
    printable(&lines.join("\n"))
}

pub fn session(session: &TezSession) -> String {
    let (status, client) = (session.status.clone().unwrap_or_default(), session.spec.client.as_ref());
    let running = status.client_dag.as_ref();
    let mut lines = fields(&[
        ("Session", Some(session.name_any())),
        ("Phase", status.phase.map(|phase| format!("{phase:?}").to_uppercase())),
        ("Reason", status.reason.map(String::from)),
        ("Message", status.message),
        ("Queue", status.queue),
        ("Sleeps after", status.idle_timeout.map(|span| span.to_string())),
        ("Application", client.map(|client| client.application_id.clone()).or(status.application_id)),
        ("Client", client.map(|client| client.name.clone())),
        ("Owner", client.map(|client| client.owner.clone())),
        ("User", session.spec.hadoop_user.clone()),
        ("Workers", Some(status.workers.to_string())),
        ("DAG", status.current_dag),
        ("Query", running.and_then(|dag| dag.query.clone())),
        ("Tasks", running.and_then(|dag| dag.progress.clone())),
    ]);
    lines.extend(running.iter().flat_map(|dag| vertices(&dag.vertices)));
    lines.extend(status.recent_dags.first().map(|_| "\nRecent DAGs".to_owned()));
    for dag in &status.recent_dags {
        let details = [&dag.query, &dag.message].into_iter().flatten().map(|text| format!("  {text}"));
        lines.push(format!("  {:9}  {}{}", format!("{:?}", dag.phase), dag.name, details.collect::<String>()));
    }
    printable(&lines.join("\n"))
}

fn fields(fields: &[(&str, Option<String>)]) -> Vec<String> {
    fields.iter().filter_map(|(name, value)| Some(format!("{:14}{}", format!("{name}:"), value.as_ref()?))).collect()
}

fn vertices(vertices: &[VertexStatus]) -> Vec<String> {
    let width = vertices.iter().map(|vertex| vertex.name.chars().count()).fold(6, usize::max);
    let head =
        vertices.first().map(|_| format!("\n{:width$}  {:12}  {:9}  RUNNING  FAILED", "VERTEX", "STATE", "TASKS"));
    let rows = vertices.iter().map(|VertexStatus { name, state, total, succeeded, running, failed, .. }| {
        let tasks = format!("{succeeded}/{}", total.map_or("?".into(), |total| total.to_string()));
        format!("{name:width$}  {state:12}  {tasks:9}  {running:<7}  {failed}")
    });
    head.into_iter().chain(rows).collect()
}

/// The named fields of each object, in columns.
pub fn table(columns: &[&str], objects: &[Value]) -> String {
    fn cell(value: &Value) -> String {
        match value {
            Value::Null => "-".into(),
            Value::String(text) => plain(text),
            Value::Object(_) => format!("{}/{}", cell(&value["cpu"]), cell(&value["memory"])),
            other => other.to_string(),
        }
    }
    tez_history::text::table(columns, objects.iter().map(|it| columns.iter().map(|name| cell(&it[name])).collect()))
}
