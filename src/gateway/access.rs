//! Kubernetes says who a caller is, and what it may do.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use axum::http::StatusCode;
use k8s_openapi::api::{
    authentication::v1::{TokenReview, UserInfo},
    authorization::v1::SubjectAccessReview,
};
use kube::{Api, Client, api::PostParams};
use serde_json::{from_value, json};
use sha2::{Digest, Sha256};
use tokio::time::Instant;

use super::Rejection;
use crate::{api::GROUP, cluster::timely};

/// A token for the API server is no good here, and ours is no good there.
const AUDIENCE: &str = "tez-operator";
/// Clients poll twice a second.
const REMEMBERED_FOR: Duration = Duration::from_secs(10);

pub struct Access {
    client: Client,
    /// By the digest of their tokens.
    known: Mutex<HashMap<Vec<u8>, (Instant, Caller)>>,
}

#[derive(Clone)]
pub struct Caller {
    pub name: String,
    user: UserInfo,
}

impl Caller {
    /// How a master knows one of this caller's TezClients. No other caller can choose the same name.
    pub fn client_name(&self, chosen: &str) -> String {
        hex::encode(&Sha256::digest(format!("{}\n{chosen}", self.name))[..16])
    }
}

impl Access {
    pub fn new(client: Client) -> Self {
        Self { client, known: Mutex::default() }
    }

    pub async fn identify(&self, token: &str) -> Result<Caller, Rejection> {
        let digest = Sha256::digest(token).to_vec();
        let known = || self.known.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, caller)) = known().get(&digest).filter(|(since, _)| since.elapsed() < REMEMBERED_FOR) {
            return Ok(caller.clone());
        }
        let unknown = || {
            Rejection(StatusCode::UNAUTHORIZED, format!("the token has expired, or is not for the audience {AUDIENCE}"))
        };
        if token.is_empty() {
            return Err(unknown());
        }
        let review = from_value(json!({"spec": {"token": token, "audiences": [AUDIENCE]}}))?;
        let status =
            timely(Api::<TokenReview>::all(self.client.clone()).create(&PostParams::default(), &review)).await?.status;
        let status = status
            .filter(|it| it.authenticated == Some(true) && it.audiences.iter().flatten().any(|to| to == AUDIENCE));
        let user = status.and_then(|status| status.user).ok_or_else(unknown)?;
        let caller = Caller { name: user.username.clone().ok_or_else(unknown)?, user };
        let mut known = known();
        known.retain(|_, (since, _)| since.elapsed() < REMEMBERED_FOR);
        known.insert(digest, (Instant::now(), caller.clone()));
        Ok(caller)
    }

    /// To attach to a session, or to take it as a template. With no name, to start one from the defaults.
    pub async fn require(&self, caller: &Caller, namespace: &str, session: Option<&str>) -> Result<(), Rejection> {
        let UserInfo { groups, uid, extra, .. } = &caller.user;
        let what = json!({"group": GROUP, "resource": "tezsessions", "subresource": "client", "verb": "create", "namespace": namespace, "name": session});
        let review = from_value(
            json!({"spec": {"user": caller.name, "groups": groups, "uid": uid, "extra": extra, "resourceAttributes": what}}),
        )?;
        let review =
            timely(Api::<SubjectAccessReview>::all(self.client.clone()).create(&PostParams::default(), &review))
                .await?;
        if review.status.is_some_and(|status| status.allowed) {
            return Ok(());
        }
        let name = session.map(|name| format!(" named {name}")).unwrap_or_default();
        Err(Rejection(
            StatusCode::FORBIDDEN,
            format!("{} may not create tezsessions/client{name} in namespace {namespace}", caller.name),
        ))
    }
}
