//! The operator's memory with very many finished DAGs. A small fake serves copies of one real DAG, since a real API
//! server would need most of an hour to take them in.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use axum::{
    Json, Router,
    body::Bytes,
    extract::State,
    http::{Method, StatusCode, Uri},
};
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::Notify};

use crate::{api, scale::operator_command};

const PAGE: usize = 100;

struct Fake {
    dag: Value,
    count: usize,
    /// The lease, Secret and ConfigMap that the operator makes, by path.
    objects: Mutex<HashMap<String, Value>>,
    listed: Notify,
}

/// Reads a TezDag that has succeeded as JSON from standard input.
pub async fn run(count: usize) -> Result<()> {
    let dag = serde_json::from_reader(std::io::stdin())?;
    let fake = Arc::new(Fake { dag, count, objects: Mutex::default(), listed: Notify::new() });
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let config = tempfile::NamedTempFile::new()?;
    let cluster = json!({"name": "fake", "cluster": {"server": format!("http://{}", listener.local_addr()?)}});
    let context = json!({"name": "fake", "context": {"cluster": "fake"}});
    std::fs::write(
        &config,
        json!({"current-context": "fake", "clusters": [cluster], "contexts": [context]}).to_string(),
    )?;
    tokio::spawn(axum::serve(listener, Router::new().fallback(answer).with_state(fake.clone())).into_future());

    let began = Instant::now();
    let operator = operator_command().env("KUBECONFIG", config.path()).spawn()?;
    let pid = operator.id().context("the operator has ended")?;
    fake.listed.notified().await;
    println!("{count}-finished-read-ms {}", began.elapsed().as_millis());
    let mut cpu = Duration::ZERO;
    while api::cpu_time(pid)? > cpu + Duration::from_millis(50) {
        cpu = api::cpu_time(pid)?;
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    let wrote_to_a_dag = fake.objects.lock().unwrap().keys().any(|path| path.contains("/tezdags/"));
    ensure!(!wrote_to_a_dag, "the operator did not take the DAGs for finished");
    println!("{count}-finished-peak-memory-mib {}", api::mebibytes(pid, "VmHWM")?);
    Ok(())
}

async fn answer(State(fake): State<Arc<Fake>>, method: Method, uri: Uri, body: Bytes) -> (StatusCode, Json<Value>) {
    let (path, query) = (uri.path(), uri.query().unwrap_or_default());
    if query.contains("watch=true") {
        std::future::pending::<()>().await;
    }
    if query.contains("limit=") {
        let first = query.split('&').find_map(|pair| pair.strip_prefix("continue=")?.parse().ok()).unwrap_or(0);
        return (StatusCode::OK, Json(fake.page(first, if path.ends_with("/tezdags") { fake.count } else { 0 })));
    }
    let mut objects = fake.objects.lock().unwrap();
    if method == Method::GET {
        return match objects.get(path) {
            Some(object) => (StatusCode::OK, Json(object.clone())),
            None => (StatusCode::NOT_FOUND, Json(json!({"status": "Failure", "reason": "NotFound", "code": 404}))),
        };
    }
    let mut object: Value = serde_json::from_slice(&body).unwrap_or_default();
    for (key, text) in object["stringData"].as_object().cloned().unwrap_or_default() {
        object["data"][key] = json!(k8s_openapi::ByteString(text.as_str().unwrap_or_default().into()));
    }
    object["metadata"]["resourceVersion"] = json!("1");
    let name = object["metadata"]["name"].as_str().unwrap_or_default();
    objects.insert(if method == Method::POST { format!("{path}/{name}") } else { path.to_owned() }, object.clone());
    (StatusCode::OK, Json(object))
}

impl Fake {
    fn page(&self, first: usize, count: usize) -> Value {
        let end = count.min(first + PAGE);
        let mut items = Vec::new();
        for i in first..end {
            let mut dag = self.dag.clone();
            let name = format!("nightly-report-{i:08}");
            let finished = json!({"name": name, "revision": 1, "phase": "Succeeded"});
            dag["metadata"]["annotations"][tez_api::names::FINISHED_ANNOTATION] = json!(finished.to_string());
            dag["metadata"]["name"] = json!(name);
            dag["metadata"]["uid"] = json!(format!("{i:036}"));
            items.push(dag);
        }
        if count > 0 && end == count {
            self.listed.notify_one();
        }
        json!({"items": items, "metadata": {"resourceVersion": "1", "continue": (end < count).then(|| end.to_string())}})
    }
}
