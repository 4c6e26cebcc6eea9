//! Whoever may list a namespace's TezDags may read its history.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
    time::Duration,
};

use anyhow::Result;
use axum::http::{HeaderMap, StatusCode, header::AUTHORIZATION};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::{
    authentication::v1::{TokenReview, UserInfo},
    authorization::v1::SubjectAccessReview,
};
use kube::{Api, Client, api::PostParams};
use serde_json::{from_value, json};
use sha2::{Digest, Sha256};
use tez_api::GROUP;
use tez_k8s::requests::timely;
use tokio::time::Instant;

use crate::{Store, login, store::Scope, web::Failure};

/// A page asks several questions, and a live one asks them again and again.
const REMEMBERED_FOR: Duration = Duration::from_secs(10);
const REVIEWS_AT_ONCE: usize = 16;

pub struct Access {
    client: Client,
    store: Store,
    /// By a digest of the credential and of the namespace that was asked for.
    known: Mutex<HashMap<Vec<u8>, (Instant, Scope)>>,
}

pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    headers.get(AUTHORIZATION)?.to_str().ok()?.strip_prefix("Bearer ").filter(|token| !token.is_empty())
}

impl Access {
    pub fn new(client: Client, store: Store) -> Self {
        Self { client, store, known: Mutex::default() }
    }

    /// To ask for a namespace that is denied is an error. With none, the answer has those that are allowed.
    pub async fn of_login(&self, secret: &str, namespace: &str) -> Result<Scope, Failure> {
        self.scope(&format!("login {secret}"), namespace, login::identify(&self.client, secret)).await
    }

    pub async fn of_token(&self, token: &str) -> Result<Scope, Failure> {
        let user = async {
            let (reviews, review) = (Api::<TokenReview>::all(self.client.clone()), json!({"spec": {"token": token}}));
            let status = timely(reviews.create(&PostParams::default(), &from_value(review)?)).await?.status;
            Ok(status.filter(|status| status.authenticated == Some(true)).and_then(|status| status.user))
        };
        self.scope(&format!("token {token}"), "", user).await
    }

    async fn scope(
        &self,
        credential: &str,
        namespace: &str,
        user: impl Future<Output = Result<Option<UserInfo>>>,
    ) -> Result<Scope, Failure> {
        let digest = Sha256::digest(format!("{credential}\n{namespace}")).to_vec();
        let known = || self.known.lock().unwrap_or_else(PoisonError::into_inner);
        known().retain(|_, (since, _)| since.elapsed() < REMEMBERED_FOR);
        if let Some((_, scope)) = known().get(&digest) {
            return Ok(scope.clone());
        }
        let unknown =
            || Failure(StatusCode::UNAUTHORIZED, "Kubernetes does not know you, or your login has run out".into());
        let user = user.await?.ok_or_else(unknown)?;
        let scope = match (self.may_list(&user, namespace).await?, namespace) {
            (true, "") => None,
            (true, _) => Some(vec![namespace.to_owned()]),
            (false, "") => Some(self.allowed_namespaces(&user).await?),
            (false, _) => {
                let message =
                    format!("{} may not list tezdags in namespace {namespace}", user.username.unwrap_or_default());
                return Err(Failure(StatusCode::FORBIDDEN, message));
            }
        };
        known().insert(digest, (Instant::now(), scope.clone()));
        Ok(scope)
    }

    async fn allowed_namespaces(&self, user: &UserInfo) -> Result<Vec<String>> {
        let reviews = stream::iter(self.store.namespaces().await?)
            .map(|namespace| async move { anyhow::Ok(self.may_list(user, &namespace).await?.then_some(namespace)) });
        let answers: Vec<Option<String>> = reviews.buffered(REVIEWS_AT_ONCE).try_collect().await?;
        Ok(answers.into_iter().flatten().collect())
    }

    async fn may_list(&self, user: &UserInfo, namespace: &str) -> Result<bool> {
        let UserInfo { username, groups, uid, extra } = user;
        let what = json!({"group": GROUP, "resource": "tezdags", "verb": "list", "namespace": namespace});
        let spec = json!({"user": username, "groups": groups, "uid": uid, "extra": extra, "resourceAttributes": what});
        let reviews = Api::<SubjectAccessReview>::all(self.client.clone());
        let review = timely(reviews.create(&PostParams::default(), &from_value(json!({"spec": spec}))?)).await?;
        Ok(review.status.is_some_and(|status| status.allowed))
    }
}
