//! Gives the history service what the chart cannot, and sends it the outbox's records.
//!
//! A claim or a Deployment in the chart would fail `helm --wait` on a cluster with no storage class. So the claim is made
//! here, and SQLite's pod belongs to a StatefulSet that is updated on deletion, for which nothing waits.

use std::{sync::Arc, time::Duration};

use anyhow::{Context as _, Result};
use k8s_openapi::api::{
    apps::v1::StatefulSet,
    core::v1::{PersistentVolumeClaim, Pod, Secret},
};
use kube::{Api, Client, Config, ResourceExt};
use serde_json::{Value, from_value, json};
use tez_api::{
    Meta,
    names::{HISTORY, history_name},
};
use tez_k8s::requests::{admitted, ensure, timely};
use tokio_rustls::rustls::pki_types::{CertificateDer, pem::PemObject};

use super::{AUTHORITY_SECRET, Context, actions::delete};

const INTERVAL: Duration = Duration::from_secs(10);

/// Never returns. The claim's spec is given unless history has a database server.
pub async fn serve(context: Arc<Context>, claim: Option<Value>) {
    let Some(outbox) = &context.outbox else { return std::future::pending().await };
    let (connection, connected) = tokio::sync::watch::channel(None);
    let upkeep = async {
        let mut token = String::new();
        loop {
            while !context.election.may_act() {
                tokio::time::sleep(INTERVAL / 50).await;
            }
            let outcome = async {
                let current = provide_secret(&context).await?;
                if current != token {
                    connection.send_replace(Some(connect(&context, &current)?));
                    token = current;
                }
                match &claim {
                    Some(claim) => tend_sqlite(&context.client, claim).await,
                    None => Ok(()),
                }
            };
            if let Err(error) = outcome.await {
                tracing::warn!(error = format!("{error:#}"), "history is not in order");
            }
            tokio::time::sleep(INTERVAL).await;
        }
    };
    tokio::join!(outbox.deliver(|batch| send(connected.borrow().clone(), batch)), upkeep);
}

async fn send(client: Option<Client>, batch: Vec<u8>) -> Result<()> {
    let client = client.context("its Secret is not there yet")?;
    admitted(client.request_text(axum::http::Request::post("/api/runs").body(batch)?)).await?;
    Ok(())
}

/// Returns the token by which history knows the operator.
async fn provide_secret(context: &Context) -> Result<String> {
    let secrets = Api::<Secret>::default_namespaced(context.client.clone());
    let (found, issuer) = (timely(secrets.get_opt(HISTORY)).await?, context.authority.certificate());
    let is_current = |secret: &Secret| {
        secret.data.as_ref().and_then(|data| data.get("ca.crt")).is_some_and(|known| known.0 == issuer.as_bytes())
    };
    if !found.as_ref().is_some_and(is_current) {
        if let Some(outdated) = found {
            delete(&secrets, &Meta::of(&outdated.metadata), None).await?;
        }
        let authority = Meta::of(&timely(secrets.get(AUTHORITY_SECRET)).await?.metadata);
        let own = context.authority.for_history(context.client.default_namespace())?;
        let secret = json!({
            "metadata": {"name": HISTORY, "ownerReferences": authority.owner_references("Secret")},
            "stringData": {
                "ca.crt": issuer, "tls.crt": own.certificate, "tls.key": own.key, "token": hex::encode(rand::random::<[u8; 32]>()),
            },
        });
        ensure(&secrets, &from_value(secret)?).await?;
    }
    let token = timely(secrets.get(HISTORY)).await?.data.and_then(|mut data| data.remove("token"));
    Ok(String::from_utf8(token.context("its Secret has no token")?.0)?)
}

fn connect(context: &Context, token: &str) -> Result<Client> {
    let mut config = Config::new(format!("https://{}", history_name(context.client.default_namespace())).parse()?);
    config.root_cert = Some(vec![CertificateDer::from_pem_slice(context.authority.certificate().as_bytes())?.to_vec()]);
    config.auth_info.token = Some(token.to_owned().into());
    config.connect_timeout = Some(Duration::from_secs(5));
    Ok(config.try_into()?)
}

async fn tend_sqlite(client: &Client, spec: &Value) -> Result<()> {
    let claims = Api::<PersistentVolumeClaim>::default_namespaced(client.clone());
    if timely(claims.get_opt(HISTORY)).await?.is_none() {
        ensure(&claims, &from_value(json!({"metadata": {"name": HISTORY}, "spec": spec}))?).await?;
    }
    let pods = Api::<Pod>::default_namespaced(client.clone());
    let set = timely(Api::<StatefulSet>::default_namespaced(client.clone()).get_opt(HISTORY)).await?;
    if let Some(wanted) = set.and_then(|set| set.status?.update_revision)
        && let Some(pod) = timely(pods.get_opt(&format!("{HISTORY}-0"))).await?
        && pod.labels().get("controller-revision-hash") != Some(&wanted)
    {
        delete(&pods, &Meta::of(&pod.metadata), None).await?;
    }
    Ok(())
}
