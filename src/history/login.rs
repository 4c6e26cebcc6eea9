//! How the service learns who a caller is. The chart's history-access.yaml says why it takes an object for that.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::TryStreamExt;
use k8s_openapi::api::authentication::v1::{SelfSubjectReview, UserInfo};
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DeleteParams, DynamicObject, GroupVersionKind, Patch, PatchParams, PostParams},
};
use serde_json::{from_value, json};
use sha2::{Digest, Sha256};
use tez_api::{Meta, Time};
use tez_k8s::requests::{paged, timely};

pub const HEADER: &str = "x-tez-login";
pub const LIFETIME: Duration = Duration::from_mins(10);

#[derive(Clone)]
pub struct Login {
    pub secret: String,
    /// The service's namespace.
    pub namespace: String,
}

pub async fn log_in(client: &Client) -> Result<Login> {
    let reviews = Api::<SelfSubjectReview>::all(client.clone());
    let review = timely(reviews.create(&PostParams::default(), &Default::default())).await?;
    let user = review.status.and_then(|status| status.user_info).context("Kubernetes does not say who you are")?;
    let secret = hex::encode(rand::random::<[u8; 32]>());
    let login = match timely(logins(client).create(&PostParams::default(), &object(&secret, &user))).await {
        Err(kube::Error::Api(status)) if status.code == 404 || status.message.contains("cannot create resource") => {
            // Kubernetes checks the right before it looks for the kind.
            if timely(client.list_api_group_resources(&resource().api_version)).await.is_ok() {
                let groups = user.groups.unwrap_or_default().join(", ");
                bail!("you may not call history, since the chart's userGroups has none of your groups: {groups}")
            }
            bail!("this cluster keeps no history; see the chart's history.enabled")
        }
        created => created?,
    };
    Ok(Login { secret, namespace: login.data["spec"]["namespace"].as_str().unwrap_or_default().to_owned() })
}

pub async fn identify(client: &Client, secret: &str) -> Result<Option<UserInfo>> {
    let Some(login) = timely(logins(client).get_opt(&name_of(secret))).await?.filter(is_fresh) else { return Ok(None) };
    // Without the policy, anybody could claim to be anybody.
    let forged = object("", &UserInfo { username: Some("somebody else".into()), ..Default::default() });
    match timely(logins(client).create(&PostParams { dry_run: true, ..Default::default() }, &forged)).await {
        Err(kube::Error::Api(status)) if status.message.contains("must name its own creator") => {
            Ok(Some(from_value(login.data["spec"].clone())?))
        }
        _ => bail!("no login counts while the policy tez-history-login is not in force"),
    }
}

pub async fn sweep(client: &Client) -> Result<()> {
    let mut all = paged(logins(client), "");
    while let Some(login) = all.try_next().await? {
        if !is_fresh(&login) {
            // Another replica may have been quicker with either.
            if !login.finalizers().is_empty() {
                let none = Patch::Merge(json!({"metadata": {"finalizers": null}}));
                _ = timely(logins(client).patch(&login.name_any(), &PatchParams::default(), &none)).await;
            }
            _ = timely(logins(client).delete(&login.name_any(), &DeleteParams::default())).await;
        }
    }
    Ok(())
}

fn is_fresh(login: &DynamicObject) -> bool {
    Time::now().0.duration_since(Meta::of(&login.metadata).created.0).unsigned_abs() < LIFETIME
}

fn name_of(secret: &str) -> String {
    hex::encode(Sha256::digest(secret))
}

fn object(secret: &str, user: &UserInfo) -> DynamicObject {
    DynamicObject::new(&name_of(secret), &resource()).data(json!({"spec": user}))
}

fn logins(client: &Client) -> Api<DynamicObject> {
    Api::all_with(client.clone(), &resource())
}

fn resource() -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk("history.tez-operator.io", "v1alpha1", "TezLogin"))
}
