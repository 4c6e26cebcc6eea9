//! `tez-operator history`: takes the operator's records, answers the command line, and serves the pages to a sign-in proxy.

mod access;

use std::{fs, net::SocketAddr, path::Path, sync::Arc, time::Duration};

use access::Access;
use anyhow::Result;
use axum::{
    Json, Router,
    body::to_bytes,
    extract::{FromRequestParts, Query, Request, State},
    http::{StatusCode, request::Parts},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::get,
};
use axum_server::tls_rustls::RustlsConfig;
use kube::{Client, Config};
use prost::Message;
use sha2::{Digest, Sha256};
use tez_api::{Quantity, RunSummary, Time, names::CREDENTIALS_FOLDER};
use tez_proto::{Certificate, RunRecords, tls};

use crate::{
    History, Limits, Search, Store, UsageRow, login,
    store::Scope,
    web::{self, Failure, Viewer},
};

/// A batch has 1 MiB, and then one more record of up to 16 MiB.
const BATCH_LIMIT: usize = 20 << 20;
const UPKEEP: Duration = Duration::from_mins(1);

#[derive(Debug, clap::Args)]
pub struct Options {
    /// The URL of an SQLite file or a PostgreSQL database
    #[arg(long, env = "TEZ_HISTORY_DATABASE", hide_env_values = true)]
    database: String,
    /// How many days a run is kept
    #[arg(long)]
    max_days: u32,
    /// How much all runs may take together, such as 6Gi
    #[arg(long, value_parser = |text: &str| Quantity::try_from(serde_json::Value::from(text)))]
    max_size: Quantity,
    /// Where to serve: the first of these that can be bound
    #[arg(long, default_values = ["[::]:8443", "0.0.0.0:8443"])]
    address: Vec<SocketAddr>,
}

struct Service {
    store: Store,
    access: Access,
    /// With it, a viewer's token becomes a client.
    cluster: Config,
    operators_token: String,
}

type Reply<T> = Result<T, Failure>;

/// The namespaces that the caller of the API may read.
struct Allowed(Scope);

pub async fn run(options: Options, stop: impl Future<Output = ()>) -> Result<()> {
    let read = |name: &str| fs::read_to_string(Path::new(CREDENTIALS_FOLDER).join(name));
    let own = Certificate { certificate: read("tls.crt")?, key: read("tls.key")? };
    let token = read("token")?;
    let (cluster, store) = (Config::infer().await?, Store::open(&options.database).await?);
    let client = Client::try_from(cluster.clone())?;
    let access = Access::new(client.clone(), store.clone());
    let service = Arc::new(Service { store: store.clone(), access, cluster, operators_token: token.clone() });
    let routes = Router::new()
        .route("/readyz", get(async |State(it): State<Arc<Service>>| it.store.ping().await.map_err(Failure::from)))
        .route("/api/runs", get(runs).post(add))
        .route("/api/record", get(record))
        .route("/api/usage", get(usage))
        .route("/api/namespaces", get(namespaces))
        .with_state(service.clone())
        .merge(web::pages().layer(middleware::from_fn_with_state(service, sign_in)));
    let listener = tokio::net::TcpListener::bind(&options.address[..]).await?.into_std()?;
    let server = axum_server::from_tcp_rustls(listener, RustlsConfig::from_config(tls::server(&own)?))?;
    let limits = Limits { days: options.max_days, bytes: options.max_size.amount() as i64 };
    let upkeep = async {
        loop {
            for error in [store.prune(&limits, Time::now()).await, login::sweep(&client).await]
                .iter()
                .flat_map(|it| it.as_ref().err())
            {
                tracing::warn!(error = format!("{error:#}"), "old runs or logins stay for now");
            }
            tokio::time::sleep(UPKEEP).await;
        }
    };
    // With a new authority comes a new Secret, which the next start reads.
    let outdated = async {
        while read("token").is_ok_and(|current| current == token) {
            tokio::time::sleep(Duration::from_secs(2)).await;
        }
    };
    tokio::select! {
        () = outdated => tracing::info!("its Secret has changed"),
        served = server.serve(routes.into_make_service()) => served?,
        () = upkeep => {}
        () = stop => {}
    }
    Ok(())
}

async fn add(State(service): State<Arc<Service>>, request: Request) -> Reply<()> {
    // Comparing digests takes the same time however much of the token is right.
    if access::bearer(request.headers()).map(Sha256::digest) != Some(Sha256::digest(&service.operators_token)) {
        return Err(Failure(StatusCode::UNAUTHORIZED, "only the operator adds runs".into()));
    }
    let batch = to_bytes(request.into_body(), BATCH_LIMIT).await.map_err(anyhow::Error::from)?;
    Ok(service.store.add(&RunRecords::decode(batch).map_err(anyhow::Error::from)?.records).await?)
}

async fn runs(
    State(it): State<Arc<Service>>,
    Allowed(scope): Allowed,
    Query(search): Query<Search>,
) -> Reply<Json<Vec<RunSummary>>> {
    Ok(Json(it.store.search(&search, &scope).await?))
}

async fn record(
    State(it): State<Arc<Service>>,
    Allowed(scope): Allowed,
    Query(search): Query<Search>,
) -> Reply<Vec<u8>> {
    Ok(RunRecords { records: Vec::from_iter(it.store.record(&search, &scope).await?) }.encode_to_vec())
}

async fn usage(
    State(it): State<Arc<Service>>,
    Allowed(scope): Allowed,
    Query(search): Query<Search>,
) -> Reply<Json<Vec<UsageRow>>> {
    Ok(Json(it.store.usage(&search, &scope).await?))
}

async fn namespaces(State(it): State<Arc<Service>>, Allowed(scope): Allowed) -> Reply<Json<Vec<String>>> {
    Ok(Json(History::Stored(it.store.clone(), scope).namespaces().await?))
}

/// A sign-in proxy passes on a token that Kubernetes takes, and the pages act with that.
async fn sign_in(State(service): State<Arc<Service>>, mut request: Request, next: Next) -> Response {
    let headers = request.headers().clone();
    let viewer = async {
        let token = access::bearer(&headers).ok_or_else(|| {
            Failure(
                StatusCode::UNAUTHORIZED,
                "Open these pages with `kubectl tez ui`, or through the sign-in proxy.".into(),
            )
        })?;
        let scope = service.access.of_token(token).await?;
        let mut config = service.cluster.clone();
        config.auth_info = Default::default();
        config.auth_info.token = Some(token.to_owned().into());
        let client = Client::try_from(config).map_err(anyhow::Error::from)?;
        Reply::Ok(Viewer { history: History::Stored(service.store.clone(), scope), client: Some(client) })
    };
    match viewer.await {
        Ok(viewer) => {
            request.extensions_mut().insert(viewer);
            next.run(request).await
        }
        Err(failure) => failure.into_response(),
    }
}

impl FromRequestParts<Arc<Service>> for Allowed {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, service: &Arc<Service>) -> Reply<Self> {
        let secret = parts.headers.get(login::HEADER).and_then(|secret| secret.to_str().ok()).unwrap_or_default();
        let Query(search) = Query::<Search>::try_from_uri(&parts.uri).map_err(anyhow::Error::from)?;
        service.access.of_login(secret, &search.namespace).await.map(Self)
    }
}
