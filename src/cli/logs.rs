//! `kubectl tez logs`. A session runs one DAG at a time, so a DAG's lines are those from its start to its end.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Result, ensure};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Client, ResourceExt,
    api::{DynamicObject, ListParams, LogParams},
};
use tez_api::{
    TezDag, TezSession, Time,
    logs::{NAMED, NEXT_DAG, NEXT_TASK, SUBMITTED},
    names,
};
use tez_compile::pods;
use tez_k8s::commands::status_of;
use tez_k8s::requests::{timely, untyped};

use super::{
    describe::printable,
    past_logs,
    remote::{Found, Known, Target, is_query},
    say,
};

/// A node stamps a line when it gets to it, and by its own clock.
const LAG: SignedDuration = SignedDuration::from_secs(2);

struct Reader<'a> {
    pods: Api<Pod>,
    vertex: Option<&'a str>,
    /// The time of the last line read of each pod, by UID.
    read: BTreeMap<String, Timestamp>,
}

pub async fn show(target: &Target, follow: bool, vertex: Option<&str>) -> Result<()> {
    let (client, found) = match target.object().await {
        Ok(live) => live,
        Err(error) => {
            let Known::Past(client, record) = target.live_or_past().await? else { return Err(error) };
            return past_logs::show(&client, &record, vertex).await;
        }
    };
    if !has_pods(&client, &found).await?
        && let Ok(Some(record)) = target.past(&client).await
        && (!record.summary.logs.is_empty() || matches!(found, Found::Session(_)))
    {
        return past_logs::show(&client, &record, vertex).await;
    }
    match found {
        Found::Dag(dag) => show_dag(client, dag, follow, vertex).await,
        Found::Session(session) => show_session(client, session, &target.name, follow, vertex).await,
    }
}

/// Whether it has yet to end, or a pod that ran its tasks or its program is still there.
async fn has_pods(client: &Client, found: &Found) -> Result<bool> {
    let (object, end, session) = match found {
        Found::Dag(dag) => (dag, "finishTime", dag.data["status"]["session"].as_str().unwrap_or_default().to_owned()),
        Found::Session(session) => (session, "endTime", session.name_any()),
    };
    let Ok(end) = serde_json::from_value::<Time>(object.data["status"][end].clone()) else { return Ok(true) };
    let of_session = ListParams::default().labels(&format!("{}={session}", names::SESSION_LABEL));
    let all = timely(Api::<Pod>::namespaced(client.clone(), &object.namespace().unwrap_or_default()).list(&of_session))
        .await?;
    let is_worker = |pod: &tez_rules::Pod| pod.role == pods::PodRole::Worker && pod.meta.created <= end;
    Ok(all
        .iter()
        .filter_map(tez_k8s::observe)
        .any(|pod| is_worker(&pod) || pod.meta.owner == object.uid() && pod.role.driver_of().is_some()))
}

/// The id may be that of the session, of its application, or of a stock client's DAG or query.
async fn show_session(
    client: Client,
    mut session: DynamicObject,
    id: &str,
    follow: bool,
    vertex: Option<&str>,
) -> Result<()> {
    let (name, namespace) = (session.name_any(), session.namespace().unwrap_or_default());
    let is_whole = id == name || id.starts_with("application_");
    let mut reader = Reader { pods: Api::namespaced(client.clone(), &namespace), vertex, read: BTreeMap::new() };
    loop {
        let period = if is_whole {
            Some((Timestamp::UNIX_EPOCH, None))
        } else {
            period_of(&reader.log(&names::master_name(&name), Timestamp::UNIX_EPOCH).await?, id)
        };
        if let Some((start, end)) = period {
            reader.show_new_lines(&pods::session_selector(&name), None, start, end).await?;
        }
        let (status, running) = (&session.data["status"], &session.data["status"]["clientDag"]);
        let goes_on =
            status["endTime"].is_null() && (is_whole || running["dagId"] == id || is_query(&running["query"], id));
        if !follow || !goes_on {
            break;
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
        session = timely(untyped::<TezSession>(&client, &namespace).get(&name)).await?;
    }
    let kept = session.data["spec"]["logDirectory"].as_str();
    let kept = kept.map_or("A session's logDirectory would keep them".into(), |folder| format!("Look in {folder}"));
    ensure!(!reader.read.is_empty(), "no pod has logs of {id}. {}.", printable(&kept));
    Ok(())
}

/// From when a client submitted that DAG, or the query's first, until it submitted other work.
fn period_of(masters_log: &str, id: &str) -> Option<(Timestamp, Option<Timestamp>)> {
    let (mut submitted, mut start) = (None, None);
    for (time, text) in lines_between(masters_log, Timestamp::UNIX_EPOCH, None) {
        let just_before = time.checked_sub(SignedDuration::from_nanos(1)).ok();
        if let Some((_, query)) = text.split_once(SUBMITTED) {
            submitted = just_before;
            if is_query(&query.into(), id) {
                start = start.or(submitted);
            } else if start.is_some() {
                return Some((start?, just_before));
            }
        } else if text.split_once(NAMED).is_some_and(|(_, dag)| dag == id) {
            start = submitted;
        }
    }
    Some((start?, None))
}

async fn show_dag(client: Client, mut dag: DynamicObject, follow: bool, vertex: Option<&str>) -> Result<()> {
    let (name, namespace) = (dag.name_any(), dag.namespace().unwrap_or_default());
    let mut reader = Reader { pods: Api::namespaced(client.clone(), &namespace), vertex, read: BTreeMap::new() };
    let has_master = ["graph", "plan"].iter().any(|work| !dag.data["spec"][work].is_null());
    let status = loop {
        let status = status_of(&dag)?;
        let names = || status.vertices.iter().map(|vertex| vertex.name.as_str());
        if let Some(vertex) =
            vertex.filter(|vertex| (1..250).contains(&names().count()) && names().all(|name| name != *vertex))
        {
            anyhow::bail!("{name} has no vertex `{vertex}`{}", tez_api::nearest(vertex, names()));
        }
        if !has_master {
            reader.show_new_lines(&pods::drivers_selector(), dag.uid(), Timestamp::UNIX_EPOCH, None).await?;
        } else if let (Some(start), Some(session)) = (status.start_time, &status.session) {
            let end = status.finish_time.map(|end| end.0);
            reader.show_new_lines(&pods::session_selector(session), None, start.0, end).await?;
        }
        if !follow || status.is_finished() {
            break status;
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
        dag = timely(untyped::<TezDag>(&client, &namespace).get(&name)).await?;
    };
    ensure!(
        status.start_time.is_some() || !reader.read.is_empty(),
        "{name} has not started: {}",
        status.message.unwrap_or_default()
    );
    let has_only_master = reader.read.len() == 1 && has_master;
    if status.is_finished() && (reader.read.is_empty() || has_only_master) {
        let kept = status
            .logs
            .map_or("a session's logDirectory would keep them".into(), |folder| format!("they are all in {folder}"));
        eprintln!("The pods that ran {name} have gone. Of their logs, {}.", printable(&kept));
        if let Some(tail) = &status.log_tail {
            say(format_args!("The end of the last one:\n{}", printable(tail)));
        }
    }
    Ok(())
}

impl Reader<'_> {
    /// With the UID of a DAG, it reads only that DAG's driver.
    async fn show_new_lines(
        &mut self,
        labels: &str,
        driver_of: Option<String>,
        start: Timestamp,
        end: Option<Timestamp>,
    ) -> Result<()> {
        let (is_driver, mut lines) = (driver_of.is_some(), Vec::new());
        let list = timely(self.pods.list(&ListParams::default().labels(labels))).await?;
        let pods = list.iter().filter_map(tez_k8s::observe).filter(|pod| !is_driver || pod.meta.owner == driver_of);
        for pod in pods.filter(|pod| !pod.is_waiting()) {
            let after = self.read.get(&pod.meta.uid).copied().unwrap_or(start);
            let log = self.log(&pod.meta.name, after).await?;
            for (time, text) in lines_between(&log, after, end) {
                self.read.insert(pod.meta.uid.clone(), time);
                if self.vertex.is_none_or(|vertex| is_of(vertex, text)) {
                    lines.push((time, if is_driver { text.to_owned() } else { format!("{} {text}", pod.meta.name) }));
                }
            }
        }
        lines.sort_by_key(|(time, _)| *time);
        for (_, line) in lines.iter() {
            say(printable(line));
        }
        Ok(())
    }

    /// It is empty for a pod that has gone.
    async fn log(&self, pod: &str, after: Timestamp) -> Result<String> {
        // The request counts in whole seconds.
        let since_time = Some(Timestamp::from_second(after.as_second())?).filter(|time| *time != Timestamp::UNIX_EPOCH);
        let request =
            LogParams { container: Some(names::CONTAINER.into()), timestamps: true, since_time, ..Default::default() };
        match self.pods.logs(pod, &request).await {
            Err(kube::Error::Api(status)) if status.is_not_found() => Ok(String::new()),
            log => Ok(log?),
        }
    }
}

/// Lines a little past the end are still this DAG's, unless other work has begun.
fn lines_between(log: &str, after: Timestamp, end: Option<Timestamp>) -> impl Iterator<Item = (Timestamp, &str)> {
    let timed = log.lines().filter_map(|line| line.split_once(' '));
    let timed = timed.filter_map(|(time, text)| Some((time.parse::<Timestamp>().ok()?, text)));
    timed.filter(move |(time, _)| *time > after).take_while(move |(time, text)| {
        let is_new_work = || [NEXT_DAG, NEXT_TASK, SUBMITTED].iter().any(|words| text.contains(words));
        end.is_none_or(|end| *time <= end || (time.duration_since(end) <= LAG && !is_new_work()))
    })
}

/// A task's line begins with its JVM and vertex, and the master names a vertex in brackets.
pub fn is_of(vertex: &str, line: &str) -> bool {
    match line.strip_prefix("[jvm ") {
        Some(rest) => rest.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with(&format!(" {vertex}] ")),
        None => line.contains(&format!("[{vertex}]")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_has_all_of_its_dags_and_a_dag_only_itself() {
        let dags = [("a_User:u", "dag_1"), ("b_User:u", "dag_2"), ("b_User:u", "dag_3"), ("c", "dag_4")];
        let log = String::from_iter((1..).zip(dags).map(|(second, (query, dag))| {
            let time = Timestamp::from_second(second).unwrap();
            format!("{time} {SUBMITTED}{query}\n{time} {NAMED}{dag}\n")
        }));
        let period = |id| period_of(&log, id).map(|(start, end)| (start.as_second(), end.map(Timestamp::as_second)));
        assert_eq!(
            ["b", "dag_2", "c", "x"].map(period),
            [Some((1, Some(3))), Some((1, Some(2))), Some((3, None)), None]
        );
    }

    #[test]
    fn a_line_that_is_stamped_late_is_kept_and_the_next_dags_are_not() {
        let second = |second| Timestamp::from_second(second).unwrap();
        let kept = |lines: &[(i64, &str)]| {
            let log = String::from_iter(lines.iter().map(|(time, text)| format!("{} {text}\n", second(*time))));
            Vec::from_iter(lines_between(&log, second(10), Some(second(20))).map(|(time, _)| time.as_second()))
        };
        assert_eq!(kept(&[(9, "earlier"), (11, NEXT_TASK), (21, "last"), (23, "idle")]), [11, 21]);
        for start in [NEXT_DAG, NEXT_TASK] {
            assert_eq!(kept(&[(11, start), (21, "last"), (22, start), (22, "other")]), [11, 21]);
        }
    }
}
