//! The leader's work: it watches, lets the rules decide, and carries out what they say.
//!
//! `watches` merges all watches into one stream of news. The `router` hands that to an `actor` for each session and for
//! each namespace's dispatcher. Actors are tasks of their own, so a slow master or a long queue delays no other session.
//! They share only the `quota` accounts.
//!
//! Every action is checked against the lease just before it is taken, and every write names the version or UID that it
//! was decided on. So a leader that has been paused or cut off can do no harm when it goes on.

mod actions;
mod actor;
mod chores;
mod events;
#[cfg(test)]
mod fake_api;
mod faults;
mod history;
mod leader;
mod metrics;
mod outbox;
mod pod_actions;
mod queue_status;
mod quota;
mod recording;
mod router;
mod schedules;
mod watches;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{Context as _, Result};
use axum::{
    Router,
    extract::State,
    http::{
        HeaderValue, StatusCode,
        header::{CONTENT_TYPE, USER_AGENT},
    },
    routing::get,
};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::{Api, Client, Config};
use leader::Election;
use serde_json::json;
use tez_api::{Amount, Capacity, Meta, Span, TezSessionSpec, compact, names::TRUST_CONFIG_MAP};
use tez_compile::{manifest, pods::Pull};
use tez_k8s::requests::{ensure, timely};
use tez_proto::{Certificate, identity::Authority};
use tokio::sync::watch;

use crate::gateway;

const AUTHORITY_SECRET: &str = "tez-operator-authority";
/// An upgrade replaces history too. This is within the pod's grace period.
const LAST_DELIVERY: Duration = Duration::from_secs(25);

#[derive(Debug, clap::Args)]
pub struct Options {
    /// The image of masters and workers, unless a session names another
    #[arg(long, env = "TEZ_OPERATOR_IMAGE")]
    image: String,
    /// A Secret with which sessions' pods pull their image, in each session's own namespace. May be repeated
    #[arg(long = "image-pull-secret")]
    image_pull_secrets: Vec<String>,
    /// The pull policy of sessions' pods [default: Kubernetes' own]
    #[arg(long, value_parser = ["Always", "IfNotPresent", "Never"])]
    image_pull_policy: Option<String>,
    /// This replica's name in the leader election
    #[arg(long, env = "TEZ_OPERATOR_POD")]
    identity: String,
    /// A namespace to serve. May be repeated [default: all]
    #[arg(long = "namespace")]
    namespaces: Vec<String>,
    /// What the queues share, as JSON with `cpu` and `memory` [default: each queue may use its limit]
    #[arg(long, value_parser = from_json::<Capacity>)]
    capacity: Option<Capacity>,
    /// Fields for the sessions that do not set them, as JSON
    #[arg(long, default_value = "{}", value_parser = session_defaults)]
    session_defaults: TezSessionSpec,
    /// Where to serve /healthz, /readyz and /metrics: the first of these that can be bound
    #[arg(long, default_values = ["[::]:8080", "0.0.0.0:8080"])]
    health: Vec<SocketAddr>,
    /// Where to serve stock clients, likewise
    #[arg(long, default_values = ["[::]:8443", "0.0.0.0:8443"])]
    gateway: Vec<SocketAddr>,
    /// How long a certificate is valid. A master's is renewed after a tenth of that
    #[arg(long, default_value = "2160h", value_parser = lifetime)]
    certificate_lifetime: Duration,
    /// Send each run to the history service
    #[arg(long)]
    history: bool,
    /// The spec of the claim to create for that service, as JSON
    #[arg(long, requires = "history", value_parser = from_json::<serde_json::Value>)]
    history_claim: Option<serde_json::Value>,
    /// Where people reach the web pages, for clients' tracking URLs
    #[arg(long, default_value = "http://localhost:8417")]
    pages_url: String,
}

struct Context {
    client: Client,
    image: String,
    pull: Pull,
    namespaces: Vec<String>,
    capacity: Option<Amount>,
    defaults: Arc<serde_json::Value>,
    authority: Arc<Authority>,
    election: Election,
    metrics: metrics::Metrics,
    /// Set unless history is turned off.
    outbox: Option<outbox::Outbox>,
}

/// Returns once `stop` has and the lease is handed over.
pub async fn run(options: Options, stop: impl Future<Output = ()>) -> Result<()> {
    let mut config = Config::infer().await.context("cannot reach Kubernetes")?;
    // Its name in managed fields and in the audit log.
    config.headers.push((USER_AGENT, HeaderValue::from_static("tez-operator")));
    // Whatever keeps the other threads busy, the lease must be renewed and the probes answered. The runtime lasts as
    // long as the process, and has a client of its own, since a client's requests pass through a task.
    let vital =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).thread_name("lease").enable_all().build()?;
    let vital = Box::leak(Box::new(vital));
    let lease_config = config.clone();
    let lease_client = vital.spawn(async { Client::try_from(lease_config) }).await??;
    let client = Client::try_from(config)?;
    let authority = Authority::load(authority(&client).await?, options.certificate_lifetime)
        .with_context(|| format!("the Secret {AUTHORITY_SECRET} holds no usable key"))?;
    let outbox = options.history.then(outbox::Outbox::default);
    let context = Arc::new(Context {
        image: options.image,
        pull: Pull { secrets: options.image_pull_secrets, policy: options.image_pull_policy },
        namespaces: options.namespaces,
        capacity: options.capacity.as_ref().map(Amount::from),
        defaults: Arc::new(compact(&options.session_defaults)),
        metrics: metrics::Metrics::new(outbox.as_ref()),
        outbox,
        authority: Arc::new(authority),
        election: Election::new(lease_client, options.identity),
        client,
    });
    let (terms, current_term) = watch::channel(None);
    let candidate = context.clone();
    let election = vital.spawn(async move { candidate.election.campaign(terms).await });
    let health = vital.spawn(serve_health(options.health, context.clone()));
    tokio::spawn(history::serve(context.clone(), options.history_claim));
    tokio::select! {
        served = health => served??,
        served = gateway::serve(&options.gateway, context.client.clone(), context.authority.clone(), options.pages_url) => served?,
        () = lead(context.clone(), current_term) => {}
        () = stop => {}
    }
    election.abort();
    _ = election.await;
    context.election.resign().await;
    if let Some(outbox) = &context.outbox
        && tokio::time::timeout(LAST_DELIVERY, outbox.drain()).await.is_err()
    {
        tracing::warn!(lost = outbox.waiting(), "history has not taken these runs' records");
    }
    Ok(())
}

/// Does the leader's work from its start for each term of office.
async fn lead(context: Arc<Context>, mut current_term: watch::Receiver<Option<u64>>) {
    while let Ok(term) = current_term.wait_for(Option::is_some).await.map(|term| *term) {
        tokio::select! {
            () = router::run(context.clone()) => {}
            _ = current_term.wait_for(|now| *now != term) => {}
        }
    }
}

async fn serve_health(addresses: Vec<SocketAddr>, context: Arc<Context>) -> std::io::Result<()> {
    let ready = async |State(context): State<Arc<Context>>| {
        if context.election.is_in_touch() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }
    };
    let metrics = async |State(context): State<Arc<Context>>| {
        ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], context.metrics.render())
    };
    let routes = Router::new()
        .route("/healthz", get(async || StatusCode::OK))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics));
    axum::serve(tokio::net::TcpListener::bind(&addresses[..]).await?, routes.with_state(context)).await
}

/// The one Secret that the operator reads. Of two replicas that start together, the first to create it wins.
async fn authority(client: &Client) -> Result<Certificate> {
    let secrets = Api::<Secret>::default_namespaced(client.clone());
    if secrets.get_opt(AUTHORITY_SECRET).await?.is_none() {
        let new = Authority::generate()?;
        let data = json!({"tls.crt": new.certificate, "tls.key": new.key});
        let secret = json!({"metadata": {"name": AUTHORITY_SECRET}, "type": "kubernetes.io/tls", "stringData": data});
        ensure(&secrets, &serde_json::from_value(secret)?).await?;
    }
    let Secret { data, metadata, .. } = timely(secrets.get(AUTHORITY_SECRET)).await?;
    let data = data.unwrap_or_default();
    let text = |key: &str| String::from_utf8(data.get(key).map(|bytes| bytes.0.clone()).unwrap_or_default());
    let trust = json!({
        "metadata": {"name": TRUST_CONFIG_MAP, "ownerReferences": Meta::of(&metadata).owner_references("Secret")},
        "data": {"ca.crt": text("tls.crt")?},
    });
    ensure(&Api::<ConfigMap>::default_namespaced(client.clone()), &serde_json::from_value(trust)?).await?;
    Ok(Certificate { certificate: text("tls.crt")?, key: text("tls.key")? })
}

fn from_json<T: serde::de::DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_json::from_str(text).map_err(|error| error.to_string())
}

fn session_defaults(text: &str) -> Result<TezSessionSpec, String> {
    manifest::session_spec(from_json(text)?).map_err(|faults| faults.to_string())
}

fn lifetime(text: &str) -> Result<Duration, String> {
    Ok(Span::try_from(text.to_owned())?.length().ok_or("a certificate must end")?.unsigned_abs())
}
