//! The operator's process: it watches, lets the rules decide, and carries out what they say.
//!
//! Each session has a task of its own, so a slow master or a long queue delays no other session.

mod actions;
mod decode;
mod events;
mod faults;
mod leader;
mod metrics;
mod pod_actions;
mod queue_status;
mod router;
mod sharing;
mod unit;
mod watches;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{Context as _, Result};
use axum::{
    Router,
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

use crate::{
    api::{Capacity, Span, TezSessionSpec, compact},
    cluster::{TRUST_CONFIG_MAP, ensure, timely},
    gateway, manifest,
    master::identity::Authority,
    pods,
    proto::Certificate,
    queues::Amount,
};

const AUTHORITY_SECRET: &str = "tez-operator-authority";

#[derive(Debug, clap::Args)]
pub struct Options {
    /// The image of masters and workers, unless a session names another
    #[arg(long, env = "TEZ_OPERATOR_IMAGE")]
    image: String,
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
    /// Where to serve /healthz, /readyz and /metrics
    #[arg(long, default_value = "0.0.0.0:8080")]
    health: SocketAddr,
    /// Where to serve stock clients
    #[arg(long, default_value = "0.0.0.0:8443")]
    gateway: SocketAddr,
    /// How long a certificate is valid. A master's is renewed after a tenth of that
    #[arg(long, default_value = "2160h", value_parser = lifetime)]
    certificate_lifetime: Duration,
}

struct Context {
    client: Client,
    image: String,
    namespaces: Vec<String>,
    capacity: Option<Amount>,
    defaults: Arc<serde_json::Value>,
    authority: Arc<Authority>,
    election: Election,
    metrics: metrics::Metrics,
}

/// Returns once `stop` has and the lease is handed over.
pub async fn run(options: Options, stop: impl Future<Output = ()>) -> Result<()> {
    let mut config = Config::infer().await.context("cannot reach Kubernetes")?;
    // Its name in managed fields and in the audit log.
    config.headers.push((USER_AGENT, HeaderValue::from_static("tez-operator")));
    let client = Client::try_from(config)?;
    let authority = Authority::load(authority(&client).await?, options.certificate_lifetime)
        .with_context(|| format!("the Secret {AUTHORITY_SECRET} holds no usable key"))?;
    let context = Arc::new(Context {
        image: options.image,
        namespaces: options.namespaces,
        capacity: options.capacity.as_ref().map(Amount::from),
        defaults: Arc::new(compact(&options.session_defaults)),
        metrics: metrics::Metrics::new(),
        authority: Arc::new(authority),
        election: Election::new(client.clone(), options.identity),
        client,
    });
    let listener = tokio::net::TcpListener::bind(options.health).await?;
    let observer = context.clone();
    let ready =
        async move || if observer.election.is_in_touch() { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    let health = Router::new().route("/healthz", get(async || StatusCode::OK)).route("/readyz", get(ready));
    let (observer, format) =
        (context.clone(), [(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")]);
    let health = health.route("/metrics", get(async move || (format, observer.metrics.render())));
    tokio::select! {
        served = axum::serve(listener, health) => served?,
        served = gateway::serve(options.gateway, context.client.clone(), context.authority.clone()) => served?,
        () = context.election.lead(|| router::run(context.clone())) => {}
        () = stop => {}
    }
    context.election.resign().await;
    Ok(())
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
        "metadata": {"name": TRUST_CONFIG_MAP, "ownerReferences": pods::owner("Secret", &pods::meta(&metadata, ""))},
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
