//! Stands in for the kubelet, and for masters that finish each DAG at once. They speak the real service, over real TLS.

use std::{
    collections::{HashMap, HashSet},
    net::{Ipv4Addr, SocketAddr},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::{
    Api, Client, ResourceExt,
    api::{Patch, PatchParams},
    runtime::{WatchStreamExt, watcher},
};
use serde_json::json;
use tez_api::{
    Time,
    names::{self, Application, MASTER_PORT},
};
use tez_proto::{identity::Authority, master_server::MasterServer, *};
use tokio::sync::watch;
use tonic::{
    Request, Response, Status,
    transport::{self, Server, ServerTlsConfig, server::TcpIncoming},
};

/// When each DAG ended, by its UID.
pub type Endings = Arc<Mutex<HashMap<String, Instant>>>;
type Reply<T> = Result<Response<T>, Status>;

struct Master {
    state: watch::Sender<Snapshot>,
    seen: Mutex<HashSet<String>>,
    endings: Endings,
}

/// Each master gets a loopback address of its own. Never returns unless it fails.
pub async fn run(client: Client, endings: Endings) -> Result<()> {
    let secrets = Api::<Secret>::default_namespaced(client.clone());
    let secret =
        kube::runtime::wait::await_condition(secrets, "tez-operator-authority", |it: Option<&Secret>| it.is_some())
            .await?;
    let data = secret.and_then(|secret| secret.data).context("no authority")?;
    let text = |key: &str| String::from_utf8(data[key].0.clone());
    let authority =
        Authority::load(Certificate { certificate: text("tls.crt")?, key: text("tls.key")? }, Duration::from_hours(1))?;
    let masters = watcher::Config::default().labels(&format!("{}=master", names::ROLE_LABEL));
    let (mut pods, mut started) =
        (watcher(Api::<Pod>::all(client.clone()), masters).applied_objects().boxed(), HashSet::new());
    while let Some(pod) = pods.try_next().await? {
        if !started.insert(pod.uid()) {
            continue;
        }
        let (namespace, id) = (pod.namespace().unwrap_or_default(), pod.labels()[names::APPLICATION_LABEL].clone());
        let own = authority.for_master(&Application { namespace: namespace.clone(), session: String::new(), id })?;
        let tls = ServerTlsConfig::new()
            .identity(transport::Identity::from_pem(own.certificate, own.key))
            .client_ca_root(transport::Certificate::from_pem(authority.certificate()));
        let address = Ipv4Addr::from_bits(0x7f01_0000 + u32::try_from(started.len())?);
        let idle = Snapshot {
            protocol: PROTOCOL,
            state: MasterState::Ready.into(),
            idle_since_millis: Some(now()),
            ..Default::default()
        };
        let master = Master { state: watch::Sender::new(idle), seen: Mutex::default(), endings: endings.clone() };
        let incoming = TcpIncoming::bind(SocketAddr::from((address, MASTER_PORT)))?.with_nodelay(Some(true));
        tokio::spawn(
            Server::builder().tls_config(tls)?.add_service(MasterServer::new(master)).serve_with_incoming(incoming),
        );
        let container = json!({"name": names::CONTAINER, "state": {"running": {}}, "image": "", "imageID": "", "ready": true, "restartCount": 0});
        let status = Patch::Merge(
            json!({"status": {"phase": "Running", "podIP": address, "podIPs": [{"ip": address}], "containerStatuses": [container]}}),
        );
        Api::<Pod>::namespaced(client.clone(), &namespace)
            .patch_status(&pod.name_any(), &PatchParams::default(), &status)
            .await?;
    }
    Ok(())
}

fn now() -> i64 {
    Time::now().0.as_millisecond()
}

/// With as many counters as a real DAG with ordered edges has.
pub fn result(key: &str) -> Run {
    let counter = |i: i64| Counter {
        group: format!("org.apache.tez.common.counters.Group{}", i % 4),
        name: format!("COUNTER_OF_A_TASK_{i}"),
        value: i,
    };
    let vertex = |i: u32| VertexProgress {
        name: format!("Stage {i}"),
        state: "SUCCEEDED".into(),
        inputs: Vec::from_iter(i.checked_sub(1)),
        total: 20,
        succeeded: 20,
        ..Default::default()
    };
    let (key, dag_id) = (key.to_owned(), "dag_1798719648388_828445629_1".into());
    let (vertices, counters) = ((0..5).map(vertex).collect(), (0..60).map(counter).collect());
    Run { key, dag_id, outcome: Outcome::Succeeded.into(), vertices, counters, ..Default::default() }
}

#[tonic::async_trait]
impl master_server::Master for Master {
    type WatchStream = BoxStream<'static, Result<Snapshot, Status>>;

    async fn watch(&self, _: Request<WatchRequest>) -> Reply<Self::WatchStream> {
        let mut state = self.state.subscribe();
        state.mark_changed();
        let snapshots = futures::stream::unfold(state, async |mut state| {
            state.changed().await.ok()?;
            let snapshot = state.borrow_and_update().clone();
            Some((Ok(snapshot), state))
        });
        Ok(Response::new(snapshots.boxed()))
    }

    async fn submit(&self, request: Request<SubmitRequest>) -> Reply<Done> {
        let key = request.into_inner().key;
        if self.seen.lock().unwrap().insert(key.clone()) {
            let uid = key.rsplit_once('-').unwrap().0.to_owned();
            assert!(self.endings.lock().unwrap().insert(uid, Instant::now()).is_none(), "{key} ran twice");
            self.state.send_modify(|state| (state.idle_since_millis, _) = (Some(now()), state.runs.push(result(&key))));
        }
        Ok(Response::new(Done {}))
    }

    async fn recall(&self, _: Request<RunKey>) -> Reply<tez_proto::RunDetails> {
        Ok(Response::new(Default::default()))
    }

    async fn claim(&self, _: Request<tez_proto::ClaimRequest>) -> Reply<Done> {
        Ok(Response::new(Done {}))
    }

    async fn acknowledge(&self, request: Request<RunKey>) -> Reply<Done> {
        self.state.send_modify(|state| state.runs.retain(|run| run.key != request.get_ref().key));
        Ok(Response::new(Done {}))
    }

    async fn renew(&self, _: Request<Certificate>) -> Reply<Done> {
        Ok(Response::new(Done {}))
    }

    async fn kill(&self, _: Request<RunKey>) -> Reply<Done> {
        Err(unexpected())
    }

    async fn withdraw(&self, _: Request<RunKey>) -> Reply<Done> {
        Err(unexpected())
    }

    async fn stop_if_idle(&self, _: Request<StopRequest>) -> Reply<Done> {
        Err(unexpected())
    }

    async fn limit_workers(&self, _: Request<WorkerLimit>) -> Reply<Done> {
        Err(unexpected())
    }

    async fn report_failure(&self, _: Request<tez_proto::WorkerFailure>) -> Reply<Done> {
        Err(unexpected())
    }

    async fn admit(&self, _: Request<AdmitRequest>) -> Reply<ClientToken> {
        Err(unexpected())
    }
}

fn unexpected() -> Status {
    Status::unimplemented("the benchmark gives no cause for this call")
}
