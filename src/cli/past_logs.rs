//! The logs of a run whose pods have gone.

use std::{pin::pin, time::Duration};

use anyhow::{Context, Result, ensure};
use futures::{AsyncBufReadExt, TryStreamExt};
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, ListParams, LogParams, PostParams},
};
use serde_json::{from_value, json};
use tez_api::{API_VERSION, RunSummary, TezDag, names};
use tez_compile::{pipeline::escaped, pods};
use tez_k8s::{
    commands::status_of,
    explained,
    requests::{admitted, timely, untyped},
};
use tez_proto::Record;

use super::{describe::printable, logs::is_of, say};

/// Marks the folder's lines, since the step's own JVMs log too.
const MARK: &str = "| ";
const SCRIPT: &str = "hadoop fs -cat \"$1\"/'*.log' >all && sed 's/^/| /' all";

pub async fn show(client: &Client, Record { summary, details }: &Record, vertex: Option<&str>) -> Result<()> {
    if !summary.logs.is_empty() {
        match print_folder(client, summary, vertex).await {
            Ok(()) => return Ok(()),
            Err(error) => {
                eprintln!("The logs in {} cannot be read: {}", printable(&summary.logs), printable(&explained(&error)))
            }
        }
    }
    let kept = Vec::from_iter([&details.diagnostics, &details.log_tail].into_iter().filter(|text| !text.is_empty()));
    let hint = if summary.logs.is_empty() { " A session's logDirectory would keep all." } else { "" };
    ensure!(!kept.is_empty(), "the pods have gone, and history keeps only the log of what failed.{hint}");
    eprintln!("The pods have gone, and this is what history has kept.{hint}");
    for text in kept {
        say(printable(text));
    }
    Ok(())
}

/// Only a pod of the session can reach its storage, so a small step reads the folder.
async fn print_folder(client: &Client, run: &RunSummary, vertex: Option<&str>) -> Result<()> {
    let spec = json!({
        "sessionRef": {"name": if run.template.is_empty() { &run.session } else { &run.template }},
        "script": {"source": SCRIPT, "args": [escaped(&run.logs)], "resources": {"cpu": "100m", "memory": "384Mi"}},
        "pendingTimeout": "1m", "deadline": "5m", "ttlAfterFinished": "1m",
    });
    let step =
        json!({"apiVersion": API_VERSION, "kind": "TezDag", "metadata": {"generateName": "read-logs-"}, "spec": spec});
    let dags = untyped::<TezDag>(client, &run.namespace);
    let name = admitted(dags.create(&PostParams::default(), &from_value(step)?)).await?.name_any();
    let outcome = print_output(client, &run.namespace, &name, vertex).await;
    timely(dags.delete(&name, &DeleteParams::default())).await?;
    outcome
}

async fn print_output(client: &Client, namespace: &str, step: &str, vertex: Option<&str>) -> Result<()> {
    let dag = loop {
        let dag = timely(untyped::<TezDag>(client, namespace).get(step)).await?;
        let status = status_of(&dag).unwrap_or_default();
        if status.phase == Some(tez_api::DagPhase::Succeeded) {
            break dag;
        }
        let is_hopeless = status.is_finished() || status.reason == Some(tez_api::Reason::SessionNotFound);
        ensure!(!is_hopeless, "{}", status.message.unwrap_or_default());
        tokio::time::sleep(Duration::from_millis(200)).await;
    };
    let api = Api::<Pod>::namespaced(client.clone(), namespace);
    let drivers = timely(api.list(&ListParams::default().labels(&pods::drivers_selector()))).await?;
    let pod = drivers.iter().filter_map(tez_k8s::observe).find(|pod| pod.meta.owner == dag.uid());
    let request = LogParams { container: Some(names::CONTAINER.into()), ..Default::default() };
    let mut lines = pin!(api.log_stream(&pod.context("its pod has gone")?.meta.name, &request).await?.lines());
    while let Some(line) = lines.try_next().await? {
        if let Some(line) = line.strip_prefix(MARK).filter(|line| vertex.is_none_or(|vertex| is_of(vertex, line))) {
            say(printable(line));
        }
    }
    Ok(())
}
