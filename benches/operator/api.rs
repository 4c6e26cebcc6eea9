//! The dev cluster, and processes on this machine.

use std::{fs, time::Duration};

use anyhow::{Context, Result, ensure};
use kube::{
    Api, Client, Resource,
    api::{DynamicObject, PostParams},
};
use serde_json::{Value, from_value, json};
use tez_api::API_VERSION;
use tez_k8s::requests::untyped;

pub async fn connect() -> Result<Client> {
    let config = std::env::var("KUBECONFIG").unwrap_or_default();
    ensure!(config.ends_with("target/dev/cluster/pki/admin.conf"), "run this with benches/run.sh");
    Ok(Client::try_default().await?)
}

pub async fn create<K: Resource<DynamicType = ()>>(
    client: &Client,
    namespace: &str,
    name: &str,
    spec: Value,
) -> Result<DynamicObject> {
    let api: Api<DynamicObject> = untyped::<K>(client, namespace);
    let object = json!({"apiVersion": API_VERSION, "kind": K::kind(&()), "metadata": {"name": name}, "spec": spec});
    Ok(api.create(&PostParams::default(), &from_value(object)?).await?)
}

/// One task that does nothing.
pub fn short_dag(session: &str) -> Value {
    let processor =
        json!({"class": "org.apache.tez.runtime.library.processor.SleepProcessor", "payload": {"text": "0"}});
    json!({"sessionRef": {"name": session}, "graph": {"vertices": [{"name": "Sleep", "parallelism": 1, "processor": processor}]}})
}

/// Files go through a chain of five vertices and into a sink.
pub fn real_dag(session: &str) -> Value {
    let vertex = |i: usize| json!({"name": format!("Stage {i}"), "processor": {"class": format!("com.example.orders.Stage{i}")}, "parallelism": 20});
    let mut vertices = Vec::from_iter((0..5).map(vertex));
    vertices[0]["parallelism"].take();
    vertices[0]["sources"] = json!([{"name": "Input", "format": "Text", "paths": ["hdfs://nn/warehouse/orders"]}]);
    vertices[4]["sinks"] = json!([{"name": "Output", "format": "Text", "path": "hdfs://nn/warehouse/revenue"}]);
    let edge = |i: usize| {
        json!({"from": format!("Stage {i}"), "to": format!("Stage {}", i + 1), "type": "OrderedPartitioned",
            "key": "org.apache.hadoop.io.Text", "value": "org.apache.hadoop.io.IntWritable"})
    };
    json!({"sessionRef": {"name": session}, "graph": {"vertices": vertices, "edges": Vec::from_iter((0..4).map(edge))}})
}

/// A field of /proc/PID/status, such as `VmRSS`.
pub fn mebibytes(pid: u32, field: &str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().nth(1));
    Ok(kibibytes.context("no such field")?.parse::<f64>()? / 1024.0)
}

pub fn cpu_time(pid: u32) -> Result<Duration> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
    let ticks = stat.rsplit_once(')').context("no name")?.1.split_whitespace().skip(11).take(2).map(str::parse::<u64>);
    Ok(Duration::from_millis(ticks.sum::<Result<u64, _>>()? * 10))
}

/// Those whose command line begins so.
pub fn processes(words: &[&str]) -> Result<Vec<u32>> {
    let pids = fs::read_dir("/proc")?.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    Ok(pids
        .filter(|pid| {
            fs::read_to_string(format!("/proc/{pid}/cmdline")).is_ok_and(|line| line.starts_with(&words.join("\0")))
        })
        .collect())
}
