//! Reaches the service through the API server's proxy, so that a user needs no route to any pod.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use axum::http::{Request, StatusCode};
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::{Api, Client};
use tez_api::names::HISTORY;
use tez_k8s::requests::timely;
use tokio::{sync::Mutex, time::Instant};

use crate::{
    login::{self, Login},
    query::Search,
};

const PATIENCE: Duration = Duration::from_secs(30);

pub struct Remote {
    client: Client,
    login: Mutex<Option<(Instant, Login)>>,
}

impl Remote {
    pub fn new(client: Client) -> Self {
        Self { client, login: Mutex::default() }
    }

    pub async fn get(&self, what: &str, search: &Search) -> Result<Vec<u8>> {
        let Login { secret, namespace } = self.login().await?;
        let query = serde_urlencoded::to_string(search)?;
        let path = format!("/api/v1/namespaces/{namespace}/services/https:{HISTORY}:https/proxy/api/{what}?{query}");
        let request = Request::get(path).header(login::HEADER, secret).body(Vec::new().into())?;
        let answer = async {
            let response = self.client.send(request).await?;
            anyhow::Ok((response.status(), response.into_body().collect_bytes().await?))
        };
        let (status, body) = tokio::time::timeout(PATIENCE, answer).await.context("history does not answer")??;
        if status.is_success() {
            return Ok(body.into());
        }
        if status == StatusCode::SERVICE_UNAVAILABLE {
            return Err(self.why_down(&namespace).await);
        }
        // A laptop's clock stands still while it sleeps, so the login may have run out.
        self.login.lock().await.take();
        bail!("history answers: {}", String::from_utf8_lossy(&body))
    }

    async fn login(&self) -> Result<Login> {
        let mut known = self.login.lock().await;
        if let Some((_, login)) = known.as_ref().filter(|(since, _)| since.elapsed() < login::LIFETIME / 2) {
            return Ok(login.clone());
        }
        Ok(known.insert((Instant::now(), login::log_in(&self.client).await?)).1.clone())
    }

    async fn why_down(&self, namespace: &str) -> anyhow::Error {
        let claim = timely(Api::<PersistentVolumeClaim>::namespaced(self.client.clone(), namespace).get(HISTORY)).await;
        if claim.is_ok_and(|claim| claim.status.and_then(|status| status.phase).as_deref() != Some("Bound")) {
            return anyhow!(
                "history is down, since its claim {namespace}/{HISTORY} is not bound. Give the cluster a default storage \
                 class, or set the chart's history.storageClassName and delete that claim"
            );
        }
        anyhow!("history is down; see `kubectl -n {namespace} get pods -l app.kubernetes.io/name={HISTORY}`")
    }
}
