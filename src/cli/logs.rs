//! `kubectl tez logs`. A session runs one DAG at a time, so a DAG's lines are those from its start to its end.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Result, ensure};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, ResourceExt,
    api::{DynamicObject, ListParams, LogParams},
};
use tez_api::{DagStatus, TezDag, logs::NEXT_TASK, names};
use tez_compile::pods;
use tez_k8s::requests::{timely, untyped};

use super::{
    describe::printable,
    remote::{Target, status_of},
    say,
};

/// Tez's first line for a DAG.
const NEXT_DAG: &str = "Starting DAG submitted via RPC";
/// A node stamps a line when it gets to it, and by its own clock.
const LAG: SignedDuration = SignedDuration::from_secs(2);

struct Reader<'a> {
    pods: Api<Pod>,
    vertex: Option<&'a str>,
    /// The time of the last line read of each pod, by UID.
    read: BTreeMap<String, Timestamp>,
}

pub async fn show(target: &Target, follow: bool, vertex: Option<&str>) -> Result<()> {
    let (client, mut dag) = target.dag().await?;
    let (name, namespace) = (dag.name_any(), dag.namespace().unwrap_or_default());
    let mut reader = Reader { pods: Api::namespaced(client.clone(), &namespace), vertex, read: BTreeMap::new() };
    let status = loop {
        let status = status_of(&dag)?;
        let names = || status.vertices.iter().map(|vertex| vertex.name.as_str());
        if let Some(vertex) =
            vertex.filter(|vertex| (1..250).contains(&names().count()) && names().all(|name| name != *vertex))
        {
            anyhow::bail!("{name} has no vertex `{vertex}`{}", tez_api::nearest(vertex, names()));
        }
        reader.show_new_lines(&dag, &status).await?;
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
    let has_only_master = reader.read.len() == 1 && dag.data["spec"]["driver"].is_null();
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
    async fn show_new_lines(&mut self, dag: &DynamicObject, status: &DagStatus) -> Result<()> {
        let (is_driver, mut lines) = (!dag.data["spec"]["driver"].is_null(), Vec::new());
        let (labels, start, end) = match (status.start_time, &status.session) {
            _ if is_driver => (pods::drivers_selector(), Timestamp::UNIX_EPOCH, None),
            (Some(start), Some(session)) => (pods::session_selector(session), start.0, status.finish_time),
            _ => return Ok(()),
        };
        let list = timely(self.pods.list(&ListParams::default().labels(&labels))).await?;
        let pods = list.iter().filter_map(tez_k8s::observe).filter(|pod| !is_driver || pod.meta.owner == dag.uid());
        for pod in pods.filter(|pod| !pod.is_waiting()) {
            let after = self.read.get(&pod.meta.uid).copied().unwrap_or(start);
            // The request counts in whole seconds.
            let since_time =
                Some(Timestamp::from_second(after.as_second())?).filter(|time| *time != Timestamp::UNIX_EPOCH);
            let request = LogParams {
                container: Some(names::CONTAINER.into()),
                timestamps: true,
                since_time,
                ..Default::default()
            };
            let log = match self.pods.logs(&pod.meta.name, &request).await {
                Err(kube::Error::Api(status)) if status.is_not_found() => continue,
                log => log?,
            };
            for (time, text) in lines_between(&log, after, end.map(|end| end.0)) {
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
}

/// Lines a little past the end are still this DAG's, unless other work has begun.
fn lines_between(log: &str, after: Timestamp, end: Option<Timestamp>) -> impl Iterator<Item = (Timestamp, &str)> {
    let timed = log.lines().filter_map(|line| line.split_once(' '));
    let timed = timed.filter_map(|(time, text)| Some((time.parse::<Timestamp>().ok()?, text)));
    timed.filter(move |(time, _)| *time > after).take_while(move |(time, text)| {
        let is_new_work = || text.contains(NEXT_DAG) || text.contains(NEXT_TASK);
        end.is_none_or(|end| *time <= end || (time.duration_since(end) <= LAG && !is_new_work()))
    })
}

/// A task's line begins with its JVM and vertex, and the master names a vertex in brackets.
fn is_of(vertex: &str, line: &str) -> bool {
    match line.strip_prefix("[jvm ") {
        Some(rest) => rest.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with(&format!(" {vertex}] ")),
        None => line.contains(&format!("[{vertex}]")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
