//! The operator as a process of its own, with a real API server and simulated masters.

use std::{
    collections::HashSet,
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use futures::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};
use k8s_openapi::api::core::v1::Namespace;
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DynamicObject, Patch, PatchParams, PostParams},
    runtime::{WatchStreamExt, watcher},
};
use serde_json::{Value, from_value, json};
use tez_api::{Meta, TezDag, TezQueue, TezSession};
use tez_k8s::requests::{untyped, write_status};
use tokio::process::Command;

use crate::{api, masters};

const SESSIONS_IN_A_NAMESPACE: usize = 50;
const CLIENTS: usize = 8;
const BARE_DAGS: usize = 500;
/// By then the masters have lost their shields, and the sessions' histories are written.
const LAST_WRITES: Duration = Duration::from_secs(65);

struct Scale {
    client: Client,
    sessions: usize,
    label: String,
    endings: masters::Endings,
}

pub async fn run(sessions: usize, dags: usize) -> Result<()> {
    let scale = Scale {
        client: api::connect().await?,
        sessions,
        label: format!("{sessions}x{dags}"),
        endings: Default::default(),
    };
    tokio::select! {
        failure = masters::run(scale.client.clone(), scale.endings.clone()) => failure,
        outcome = scale.measure(dags) => outcome,
    }
}

impl Scale {
    async fn measure(&self, count: usize) -> Result<()> {
        let mut operator = operator_command().spawn()?;
        let pid = operator.id().context("the operator has ended")?;
        self.start_sessions().await?;
        let mut dags = self.watch::<TezDag>();
        let (writes, cpu, began) = (self.writes().await?, api::cpu_time(pid)?, Instant::now());
        let creations = stream::iter(0..count)
            .map(|i| self.create_dag("dag", i))
            .buffer_unordered(CLIENTS)
            .try_for_each(async |_| Ok(()));
        let ((), (mut delays, last)) = tokio::try_join!(creations, self.await_results(&mut dags, count))?;
        let rate = count as f64 / began.elapsed().as_secs_f64();
        self.print("dags-per-second", rate);
        self.print("cpu-ms-per-dag", (api::cpu_time(pid)? - cpu).as_secs_f64() * 1e3 / count as f64);
        delays.sort();
        self.print("p99-event-to-status-ms", delays[delays.len() * 99 / 100].as_secs_f64() * 1e3);

        tokio::time::sleep(LAST_WRITES).await;
        let settled = self.writes().await?;
        self.print("writes-per-dag", (settled.0 - writes.0) / count as f64);
        self.print("writes-per-dag-to-the-dag-itself", (settled.1 - writes.1) / count as f64);
        self.print("peak-memory-mib", api::mebibytes(pid, "VmHWM")?);

        operator.kill().await?;
        let (began, mut operator) = (Instant::now(), operator_command().spawn()?);
        tokio::try_join!(self.create_dag("after-restart", 0), self.await_results(&mut dags, 1))?;
        self.print("restart-to-next-dag-ms", began.elapsed().as_secs_f64() * 1e3);
        tokio::time::sleep(Duration::from_secs(2)).await;
        let before = self.writes().await?;
        // The DAG just now shields its master for longer than this.
        tokio::time::sleep(Duration::from_secs(10)).await;
        self.print("writes-in-10-idle-seconds", self.writes().await?.0 - before.0);
        self.print("peak-memory-after-restart-mib", api::mebibytes(operator.id().context("it has ended")?, "VmHWM")?);
        operator.kill().await?;

        let (began, queued) = (Instant::now(), (settled.1 - writes.1) / count as f64 > 4.5);
        let writers = if self.sessions == 1 { 1 } else { CLIENTS };
        let bare = stream::iter(0..BARE_DAGS)
            .map(|i| self.write_barely(i, &last, queued))
            .buffer_unordered(writers)
            .try_for_each(async |()| Ok(()));
        tokio::select! {
            outcome = bare => outcome?,
            outcome = dags.try_for_each(async |_| Ok(())) => outcome?,
        }
        self.print("rate-against-a-bare-client", rate / (BARE_DAGS as f64 / began.elapsed().as_secs_f64()));
        Ok(())
    }

    async fn start_sessions(&self) -> Result<()> {
        for first in (0..self.sessions).step_by(SESSIONS_IN_A_NAMESPACE) {
            let namespace = from_value(json!({"metadata": {"name": self.place(first).0}}))?;
            Api::<Namespace>::all(self.client.clone()).create(&PostParams::default(), &namespace).await?;
            let name = self.place(first).0;
            let spec = json!({
                "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}},
                "guaranteed": {"cpu": 50, "memory": "100Gi"}, "limit": {"cpu": 500, "memory": "1000Gi"},
            });
            let queue = from_value(json!({"metadata": {"name": name}, "spec": spec}))?;
            Api::<TezQueue>::all(self.client.clone()).create(&PostParams::default(), &queue).await?;
        }
        // No scheduler of that name gives the pods to a real kubelet.
        let spec = json!({"idleTimeout": "never", "master": {"podTemplate": {"spec": {"schedulerName": "simulated"}}}});
        let (mut sessions, mut ready) = (self.watch::<TezSession>(), HashSet::new());
        for (namespace, name) in (0..self.sessions).map(|i| self.place(i)) {
            api::create::<TezSession>(&self.client, &namespace, &name, spec.clone()).await?;
        }
        while ready.len() < self.sessions {
            let session = sessions.try_next().await?.context("the watch has ended")?;
            ready.extend(session.uid().filter(|_| session.data["status"]["phase"] == "READY"));
        }
        Ok(())
    }

    /// Until so many more have finished and lost their finalizer. Returns how long after its end each showed its
    /// result, and the status of the last.
    async fn await_results(
        &self,
        dags: &mut BoxStream<'_, watcher::Result<DynamicObject>>,
        count: usize,
    ) -> Result<(Vec<Duration>, Value)> {
        let (mut delays, mut done) = (Vec::new(), 0);
        loop {
            let mut dag = dags.try_next().await?.context("the watch has ended")?;
            if !dag.data["status"]["finishTime"].is_null() {
                ensure!(dag.data["status"]["phase"] == "Succeeded" && dag.data["status"]["attempts"] == 1, "{dag:?}");
                let ended = self
                    .endings
                    .lock()
                    .unwrap()
                    .get(&dag.uid().unwrap_or_default())
                    .copied()
                    .context("it never ran")?;
                if dag.finalizers().is_empty() { done += 1 } else { delays.push(ended.elapsed()) }
            }
            if done == count {
                return Ok((delays, dag.data["status"].take()));
            }
        }
    }

    /// The same writes as the operator makes, with nothing to decide.
    async fn write_barely(&self, i: usize, result: &Value, queued: bool) -> Result<()> {
        let mut dag = self.create_dag("bare", i).await?;
        let (api, name) = (untyped::<TezDag>(&self.client, &self.place(i).0), dag.name_any());
        let early = json!({"phase": "Running", "conditions": result["conditions"], "queueTime": result["queueTime"]});
        let stamps = [
            json!({"finalizers": ["tez-operator.io/running"]}),
            json!({"finalizers": [], "annotations": {"finished": name}}),
        ];
        let waiting = json!({"phase": "Queued", "conditions": result["conditions"]});
        let steps = [Ok(&waiting), Err(&stamps[0]), Ok(&early), Ok(result), Err(&stamps[1])];
        for step in steps.into_iter().skip(usize::from(!queued)) {
            dag = match step {
                Ok(status) => write_status(&api, &Meta::of(&dag.metadata), status).await?,
                Err(metadata) => {
                    api.patch(&name, &PatchParams::default(), &Patch::Merge(json!({"metadata": metadata}))).await?
                }
            };
        }
        Ok(())
    }

    /// By the API server's own count: all that the operator could have made, and those to DAGs. Its lease is left out.
    async fn writes(&self) -> Result<(f64, f64)> {
        let request = kube::core::Request::new("").get("metrics", &Default::default())?;
        let (mut all, mut to_dags) = (0.0, 0.0);
        for line in
            self.client.request_text(request).await?.lines().filter(|line| line.starts_with("apiserver_request_total{"))
        {
            let has = |label: &str, values: &[&str]| {
                values.iter().any(|value| line.contains(&format!(",{label}=\"{value}\"")))
            };
            let is_dag = has("resource", &["tezdags"]);
            let is_ours = has("resource", &["tezsessions", "pods", "secrets"]) || has("group", &["events.k8s.io"]);
            if (has("verb", &["PUT", "PATCH", "DELETE"]) && is_dag)
                || (has("verb", &["POST", "PUT", "PATCH", "DELETE"]) && is_ours)
            {
                let count: f64 = line.rsplit(' ').next().unwrap_or_default().parse()?;
                (all, to_dags) = (all + count, to_dags + if is_dag { count } else { 0.0 });
            }
        }
        Ok((all, to_dags))
    }

    async fn create_dag(&self, prefix: &str, i: usize) -> Result<DynamicObject> {
        let (namespace, session) = self.place(i);
        api::create::<TezDag>(&self.client, &namespace, &format!("{prefix}-{i}"), api::real_dag(&session)).await
    }

    fn watch<K: kube::Resource<DynamicType = ()>>(&self) -> BoxStream<'static, watcher::Result<DynamicObject>> {
        watcher(Api::all_with(self.client.clone(), &ApiResource::erase::<K>(&())), Default::default())
            .applied_objects()
            .boxed()
    }

    /// The namespace and session of the thing with this number.
    fn place(&self, i: usize) -> (String, String) {
        (format!("scale-{}", i % self.sessions / SESSIONS_IN_A_NAMESPACE), format!("session-{}", i % self.sessions))
    }

    fn print(&self, measure: &str, value: f64) {
        println!("{}-{measure} {value}", self.label);
    }
}

/// With the same identity each time, as after its container has crashed.
pub fn operator_command() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tez-operator"));
    command.args([
        "controller",
        "--image=simulated",
        "--identity=bench",
        "--health=127.0.0.1:18080",
        "--gateway=127.0.0.1:18443",
    ]);
    // As the chart does.
    command.env("MALLOC_ARENA_MAX", "1");
    command.stdout(Stdio::from(std::io::stderr())).kill_on_drop(true);
    command
}
