//! What history is told about runs that have ended.

use tez_api::{Client, DagPhase, DagStatus, Reason, RunSummary, TezSessionSpec, Time, fingerprint};
use tez_proto::{CounterValues, Outcome, Record, Run, RunDetails, VertexDetails};

use crate::{
    dag::{diagnostics, progress},
    objects::{dag::Dag, pod::Pod},
};

const SHORT_SQL: usize = 1000;

/// Where and when something ran.
#[derive(Clone, Copy, Default)]
pub struct Scene<'a> {
    pub namespace: &'a str,
    pub session: Option<&'a TezSessionSpec>,
    /// Its master or driver, if that is still there.
    pub pod: Option<&'a Pod>,
    /// When the attempt began, if this operator saw that.
    pub began: Option<Time>,
    pub now: Time,
}

/// The attempt or the step that ends as this DAG gets this status.
pub fn of_dag(dag: &Dag, new: &DagStatus, scene: Scene) -> Option<Record> {
    let (old, spec) = (&dag.status, dag.valid_spec());
    let has_finished = new.is_finished() && new.finish_time != old.finish_time;
    let is_retried = new.retry_time.is_some() && new.retry_time != old.retry_time;
    if !(has_finished || is_retried) || new.reason == Some(Reason::Restored) || spec.is_some_and(|it| it.is_lookout()) {
        return None;
    }
    let run = spec.and_then(|spec| spec.run.clone()).unwrap_or_default();
    let has_run = old.submission.is_some();
    let start_time = scene.began.or(old.start_time).filter(|_| has_run).unwrap_or(scene.now);
    let mut record = from_status(new, scene, start_time);
    record.details.sql = spec.and_then(|spec| spec.sql.as_ref()?.source.clone()).unwrap_or_default();
    record.summary = RunSummary {
        id: fingerprint(&(&dag.meta.uid, dag.meta.version)),
        name: dag.meta.name.clone(),
        is_tez_dag: true,
        session: new.session.clone().unwrap_or_default(),
        phase: format!("{:?}", new.phase.filter(|_| has_finished).unwrap_or(DagPhase::Failed)),
        reason: new.reason.clone().filter(|_| has_finished).map(String::from).unwrap_or_default(),
        sql: short_sql(&record.details.sql),
        revision: new.revision.unwrap_or(1),
        attempt: new.attempts,
        work: dag.meta.name.strip_suffix(&format!("-{}", run.id)).unwrap_or(&dag.meta.name).to_owned(),
        schedule: run.schedule.unwrap_or_default(),
        run: run.id,
        ..record.summary
    };
    if new.attempts <= 1 {
        let earlier_steps = new.dependencies.iter().flat_map(|all| all.values().copied());
        let ready = earlier_steps.chain(new.queue_time).chain(new.data_time).max().unwrap_or(start_time);
        let pod_created = scene.pod.map_or(start_time, |pod| pod.meta.created);
        let waited = millis_between(ready, start_time);
        // A pod that is older than the DAG, or that has run another before it, was busy with others.
        let is_first = new.dag_id.as_ref().is_none_or(|id| id.ends_with("_1"));
        if is_first && millis_between(pod_created, ready) < 1000 {
            record.summary.pod_millis = millis_between(pod_created, start_time).min(waited);
        }
        record.summary.queue_millis = waited - record.summary.pod_millis;
    }
    Some(record)
}

/// A stock client's DAG. If it has no outcome, its master is lost.
pub fn of_client(run: &Run, session: &str, client: Option<&Client>, scene: Scene) -> Option<Record> {
    let dag = run.client.as_ref()?;
    let mut status = DagStatus::default();
    progress::copy(run, &mut status);
    let (phase, reason, message) = match run.outcome() {
        Outcome::Succeeded => (DagPhase::Succeeded, String::new(), String::new()),
        Outcome::None => {
            let message = "its outcome is unknown, since its master has gone";
            (DagPhase::Failed, Reason::MasterLost.into(), message.to_owned())
        }
        Outcome::Killed | Outcome::DeadlineExceeded => {
            (DagPhase::Killed, Reason::Killed.into(), diagnostics::summary(&run.diagnostics))
        }
        _ => (DagPhase::Failed, diagnostics::reason(run).into(), diagnostics::failure(run).message),
    };
    let start_time = Time::from_millis(dag.submitted_millis);
    let mut record = from_status(&status, scene, if dag.submitted_millis == 0 { scene.now } else { start_time });
    // A standby's pod was started before its application and its user were known.
    if let (Some(client), Some(spec)) = (client, scene.session) {
        record.summary.application_id.clone_from(&client.application_id);
        record.summary.user = spec.user().to_owned();
    }
    // Hive adds its end user to the query's id.
    let (query_id, user) = dag.query.split_once("_User:").unwrap_or((&dag.query, &record.summary.user));
    let shape = String::from_iter((if dag.sql.is_empty() { &dag.name } else { &dag.sql }).matches(char::is_alphabetic));
    // Hive ends a DAG's name with its stage, which tells one query's DAGs apart.
    let stage = dag.name.rsplit_once("(Stage-").map(|(_, stage)| stage);
    record.details.sql.clone_from(&dag.sql);
    record.details.diagnostics.clone_from(&run.diagnostics);
    record.summary = RunSummary {
        id: fingerprint(&(scene.namespace, &record.summary.application_id, &run.key)),
        name: progress::short(&dag.name),
        user: progress::short(user),
        query_id: progress::short(query_id),
        session: session.to_owned(),
        template: client.and_then(|client| client.template.clone()).unwrap_or_default(),
        phase: format!("{phase:?}"),
        reason,
        message: message[..message.floor_char_boundary(2000)].to_owned(),
        sql: short_sql(&dag.sql),
        attempt: 1,
        work: fingerprint(&(shape.to_lowercase(), stage)),
        ..record.summary.clone()
    };
    Some(record)
}

fn from_status(status: &DagStatus, scene: Scene, start_time: Time) -> Record {
    let session = scene.pod.and_then(|pod| Some(&*pod.role.launch()?.spec)).or(scene.session);
    let (size, seconds) =
        (scene.pod.map(|pod| pod.size).unwrap_or_default(), millis_between(start_time, scene.now) as f64 / 1000.0);
    let details = details(status);
    let summary = RunSummary {
        namespace: scene.namespace.to_owned(),
        user: session.map(|spec| spec.user().to_owned()).unwrap_or_default(),
        queue: session.and_then(|spec| spec.queue.clone()).unwrap_or_default(),
        message: status.message.clone().unwrap_or_default(),
        dag_id: status.dag_id.clone().unwrap_or_default(),
        application_id: scene.pod.map(|pod| pod.application_id.clone()).unwrap_or_default(),
        start_time,
        finish_time: scene.now,
        core_seconds: seconds * size.millicores as f64 / 1000.0,
        memory_gib_seconds: seconds * size.bytes as f64 / f64::from(1 << 30),
        tasks: status.vertices.iter().map(|vertex| i64::from(vertex.total.unwrap_or(0))).sum(),
        input_rows: details.task_counter("INPUT_RECORDS_PROCESSED")(&details.counters),
        logs: status.logs.clone().unwrap_or_default(),
        ..Default::default()
    };
    Record { summary, details }
}

fn details(status: &DagStatus) -> RunDetails {
    let mut details = RunDetails { log_tail: status.log_tail.clone().unwrap_or_default(), ..Default::default() };
    let mut counters = CounterValues::default();
    for (group, all) in status.counters.iter().flat_map(|groups| groups.iter()) {
        for (name, value) in all {
            counters.names.push(counters.values.len() as u32);
            counters.values.push(*value);
            details.counter_names.push(format!("{group}::{name}"));
        }
    }
    details.counters = Some(counters);
    for vertex in &status.vertices {
        details.vertices.push(VertexDetails {
            name: vertex.name.clone(),
            state: vertex.state.clone(),
            inputs: vertex.inputs.clone(),
            tasks: vertex.total.unwrap_or(-1),
            succeeded: vertex.succeeded,
            ..Default::default()
        });
    }
    details
}

fn short_sql(sql: &str) -> String {
    sql[..sql.floor_char_boundary(SHORT_SQL)].to_owned()
}

fn millis_between(from: Time, to: Time) -> i64 {
    (to.0.as_millisecond() - from.0.as_millisecond()).max(0)
}
