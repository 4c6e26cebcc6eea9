//! Kubernetes says who a caller is, and what it may do.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use axum::http::StatusCode;
use k8s_openapi::api::{
    authentication::v1::{TokenReview, UserInfo},
    authorization::v1::SubjectAccessReview,
    core::v1::Pod,
};
use kube::{Api, Client, ResourceExt, api::PostParams};
use serde_json::{Value, from_value, json};
use sha2::{Digest, Sha256};
use tez_api::{
    GROUP, Meta, TezDag, TezSessionSpec,
    names::{self, AUDIENCE},
};
use tez_compile::pods::PodRole;
use tez_k8s::requests::{timely, untyped};
use tokio::time::Instant;

use super::Rejection;

/// Clients poll twice a second.
const REMEMBERED_FOR: Duration = Duration::from_secs(10);

pub struct Access {
    client: Client,
    /// By the digest of their tokens.
    known: Mutex<HashMap<Vec<u8>, (Instant, Caller)>>,
}

#[derive(Clone, Copy)]
pub enum Right {
    /// To start an application from a template, or with no name from the defaults.
    Start,
    /// To use or end a session that is not the caller's own, and so to act with its tokens. With no name, any session.
    Attach,
}

#[derive(Clone)]
pub struct Caller {
    pub name: String,
    user: UserInfo,
    /// Set for a driver, which has the rights that this gives and none of its service account's.
    pub driver: Option<DriverPod>,
}

#[derive(Clone)]
pub struct DriverPod {
    pub namespace: String,
    pub pod: tez_rules::Pod,
    pub dag: String,
    pub session_name: String,
    /// The spec of the session that it was started with.
    pub session: Arc<TezSessionSpec>,
}

impl Caller {
    /// The namespace, name and UID of the pod that the token was made for.
    fn pod(&self) -> Option<(&str, &str, &str)> {
        let claim =
            |name: &str| self.user.extra.as_ref()?.get(&format!("authentication.kubernetes.io/{name}"))?.first();
        let (namespace, _) = self.name.strip_prefix("system:serviceaccount:")?.split_once(':')?;
        Some((namespace, claim("pod-name")?, claim("pod-uid")?))
    }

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
        let mut caller = Caller { name: user.username.clone().ok_or_else(unknown)?, user, driver: None };
        if let Some((namespace, name, uid)) =
            caller.pod().filter(|(_, name, _)| name.ends_with(&names::driver_name("")))
        {
            let pod = timely(Api::<Pod>::namespaced(self.client.clone(), namespace).get_opt(name)).await?;
            let pod = pod.filter(|pod| pod.metadata.uid.as_deref() == Some(uid)).ok_or_else(unknown)?;
            if let Some(seen) = tez_k8s::observe(&pod)
                && let PodRole::Driver(launch, of) = seen.role.clone()
            {
                let session_name = pod.labels().get(names::SESSION_LABEL).cloned().unwrap_or_default();
                let driver = DriverPod {
                    namespace: namespace.to_owned(),
                    session_name,
                    pod: seen,
                    dag: of.dag,
                    session: launch.spec,
                };
                caller.name = names::driver_identity(uid);
                caller.driver = Some(driver);
            }
        }
        let mut known = known();
        known.retain(|_, (since, _)| since.elapsed() < REMEMBERED_FOR);
        known.insert(digest, (Instant::now(), caller.clone()));
        Ok(caller)
    }

    /// The driver's DAG, if the operator has started this very pod for it and it may still run.
    pub async fn dag_of(&self, driver: &DriverPod, namespace: &str) -> Result<Meta, Rejection> {
        let name = &driver.dag;
        let dag =
            timely(untyped::<TezDag>(&self.client, &driver.namespace).get_opt(super::application::checked_name(name)?))
                .await?;
        let runs_it =
            |submission: &Value| submission["masterUid"] == driver.pod.meta.uid && submission["stop"].is_null();
        let dag = dag.filter(|dag| namespace == driver.namespace && runs_it(&dag.data["status"]["submission"]));
        let refusal = || {
            Rejection(
                StatusCode::FORBIDDEN,
                "a driver opens sessions only in its own namespace, and while its TezDag runs".into(),
            )
        };
        dag.map(|dag| Meta::of(&dag.metadata)).ok_or_else(refusal)
    }

    pub async fn require(
        &self,
        caller: &Caller,
        right: Right,
        namespace: &str,
        session: Option<&str>,
    ) -> Result<(), Rejection> {
        if caller.driver.is_some() {
            return Err(Rejection(
                StatusCode::FORBIDDEN,
                "a driver can use only the sessions that it has opened".into(),
            ));
        }
        let UserInfo { groups, uid, extra, .. } = &caller.user;
        let subresource = match right {
            Right::Start => "client",
            Right::Attach => "attach",
        };
        let what = json!({"group": GROUP, "resource": "tezsessions", "subresource": subresource, "verb": "create", "namespace": namespace, "name": session});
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
            format!("{} may not create tezsessions/{subresource}{name} in namespace {namespace}", caller.name),
        ))
    }
}
