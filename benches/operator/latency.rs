//! `TezDag`s on real pods, with a session's defaults.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use k8s_openapi::api::core::v1::Pod;
use kube::{
    Api, Client, ResourceExt,
    api::{DynamicObject, ListParams},
    runtime::{WatchStreamExt, watcher},
};
use serde_json::json;
use tez_api::{TezDag, TezSession};
use tez_k8s::requests::untyped;

use crate::api;

const NAMESPACE: &str = "default";
const IDLE: Duration = Duration::from_secs(20);

pub async fn run() -> Result<()> {
    let client = api::connect().await?;
    let mut dags = watcher(untyped::<TezDag>(&client, NAMESPACE), Default::default()).applied_objects().boxed();
    for round in 0..5 {
        clear(&client).await?;
        // A kubelet looks at its pods once a second. Equal pauses would have every start meet that at the same moment.
        tokio::time::sleep(Duration::from_millis(200 * round)).await;
        let began = Instant::now();
        api::create::<TezSession>(&client, NAMESPACE, "bench", json!({})).await?;
        time(&client, &mut dags, &format!("cold-{round}"), "cold-tezdag-ms", began).await?;
        for i in 0..20 {
            time(&client, &mut dags, &format!("warm-{round}-{i}"), "warm-tezdag-ms", Instant::now()).await?;
        }
    }
    tokio::time::sleep(Duration::from_secs(10)).await;
    let (operators, agents) =
        (api::processes(&["tez-operator", "controller"])?, api::processes(&["tez-operator", "worker"])?);
    let sizes = |pids: &[u32]| pids.iter().map(|pid| api::mebibytes(*pid, "VmRSS")).collect::<Result<Vec<f64>>>();
    let largest = |sizes: Vec<f64>| sizes.into_iter().reduce(f64::max).context("no such process");
    println!("idle-memory-mib {}", largest(sizes(&operators)?)? + largest(sizes(&agents)?)?);
    let all = [operators, agents, api::processes(&["java"])?, api::processes(&["/opt/jre/bin/java"])?].concat();
    let used = || all.iter().map(|pid| api::cpu_time(*pid)).sum::<Result<Duration>>();
    let before = used()?;
    tokio::time::sleep(IDLE).await;
    println!("idle-session-and-operators-cpu-percent {}", (used()? - before).div_duration_f64(IDLE) * 100.0);
    clear(&client).await
}

async fn time(
    client: &Client,
    dags: &mut BoxStream<'_, watcher::Result<DynamicObject>>,
    name: &str,
    measure: &str,
    began: Instant,
) -> Result<()> {
    let create = api::create::<TezDag>(client, NAMESPACE, name, api::short_dag("bench"));
    let end = async {
        while let Some(dag) = dags.try_next().await? {
            if dag.name_any() == name && !dag.data["status"]["finishTime"].is_null() {
                ensure!(
                    dag.data["status"]["phase"] == "Succeeded" && dag.data["status"]["progress"] == "1/1",
                    "{dag:?}"
                );
                break;
            }
        }
        Ok(())
    };
    tokio::try_join!(create, end)?;
    println!("{measure} {}", began.elapsed().as_secs_f64() * 1e3);
    // So that the next DAG finds nothing left to do for this one.
    tokio::time::sleep(Duration::from_millis(100)).await;
    Ok(())
}

async fn clear(client: &Client) -> Result<()> {
    untyped::<TezSession>(client, NAMESPACE).delete_collection(&Default::default(), &Default::default()).await?;
    untyped::<TezDag>(client, NAMESPACE).delete_collection(&Default::default(), &Default::default()).await?;
    while !Api::<Pod>::namespaced(client.clone(), NAMESPACE).list(&ListParams::default()).await?.items.is_empty() {
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    tokio::time::sleep(Duration::from_secs(3)).await;
    Ok(())
}
