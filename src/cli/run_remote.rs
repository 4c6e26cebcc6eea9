//! `kubectl tez run` on a cluster.

use std::{collections::BTreeMap, process::ExitCode};

use anyhow::{Context, Result};
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams},
    discovery::{Scope, pinned_kind},
};
use serde_json::Value;
use tez_api::{API_VERSION, DagPhase, TezDag};
use tez_k8s::commands::{cancel_dag, status_of};
use tez_k8s::{
    requests::{timely, untyped},
    signals::{self, Interrupt},
};

use super::{
    INTERRUPTED, TERMINATED,
    files::{Manifests, Work},
    follow::{Follower, Key, key_of},
    remote::Cluster,
    say,
    used_run::{self, Earlier},
};

/// Each kind's place on the API server, by its group, version and name.
type Kinds = BTreeMap<String, (ApiResource, Scope)>;

pub async fn run(manifests: Manifests, cluster: &Cluster, detach: bool) -> Result<ExitCode> {
    let (client, mut interrupts) = (cluster.connect().await?, signals::interrupts()?);
    let dags = BTreeMap::from_iter(manifests.dags.iter().map(|work| (key_of(&client, work), work)));
    // A pipeline with one step refused must not run the others.
    let mut kinds = Kinds::new();
    for value in &manifests.values {
        apply(&client, value, true, &mut kinds).await?;
    }
    // The watch comes first, so that not even a DAG that finishes and expires at once goes unseen.
    let mut follower = if detach { None } else { Some(Follower::start(&client, &dags).await) };
    let mut earlier = used_run::find(&client, &dags).await?;

    // A result is kept only for the steps that exist, so those that wait are applied before those that they wait for.
    let mut values = Vec::from_iter(manifests.values.iter().map(|value| (dag_key(&client, value), value)));
    values
        .sort_by_key(|(key, _)| key.as_ref().map(|key| dags.get(key).is_none_or(|work| work.links.earlier.is_empty())));
    for (key, value) in values {
        let object = match key.as_ref().and_then(|key| earlier.remove(key)) {
            Some(Earlier::Finished(object)) => Some(*object),
            Some(Earlier::Expired) => {
                say(format_args!("{}: it has finished before, and its result has expired", name_of(value)));
                None
            }
            None => {
                let object = apply(&client, value, false, &mut kinds).await?;
                say(format_args!("{}/{} applied", kind_of(value).to_lowercase(), name_of(value)));
                object
            }
        };
        if let (Some(follower), Some(work), Some(object)) = (&mut follower, key.and_then(|key| dags.get(&key)), object)
        {
            follower.add(work, &object)?;
        }
    }
    used_run::mark_as_applied(&client, &dags).await?;

    let Some(follower) = follower else { return Ok(ExitCode::SUCCESS) };
    tokio::select! {
        code = follower.follow() => Ok(code?.into()),
        Some(interrupt) = interrupts.recv() => match interrupt {
            Interrupt::ByHand => cancel_all(&client, &manifests.dags).await,
            Interrupt::Terminate => {
                eprintln!("No longer following the DAGs, which go on. The same command follows them again.");
                Ok(TERMINATED.into())
            }
        },
    }
}

fn kind_of(value: &Value) -> &str {
    value["kind"].as_str().unwrap_or_default()
}

fn name_of(value: &Value) -> &str {
    value["metadata"]["name"].as_str().unwrap_or_default()
}

/// None for an object of another kind.
fn dag_key(client: &Client, value: &Value) -> Option<Key> {
    let namespace = value["metadata"]["namespace"].as_str().unwrap_or(client.default_namespace());
    let is_dag = value["apiVersion"] == API_VERSION && kind_of(value) == "TezDag";
    is_dag.then(|| (namespace.to_owned(), name_of(value).to_owned()))
}

/// As `kubectl apply --server-side --force-conflicts`. `None` for a dry run in a namespace that is yet to be made.
async fn apply(client: &Client, value: &Value, dry_run: bool, kinds: &mut Kinds) -> Result<Option<DynamicObject>> {
    let failure = || format!("cannot apply {} {}", kind_of(value), name_of(value));
    let api = api_for(client, value, kinds).await.with_context(failure)?;
    let parameters = PatchParams { dry_run, ..PatchParams::apply("kubectl").force().validation_strict() };
    match timely(api.patch(name_of(value), &parameters, &Patch::Apply(value))).await {
        Err(kube::Error::Api(status)) if dry_run && status.is_not_found() => Ok(None),
        outcome => Ok(Some(outcome.with_context(failure)?)),
    }
}

async fn api_for(client: &Client, value: &Value, kinds: &mut Kinds) -> Result<Api<DynamicObject>> {
    let object: DynamicObject = serde_json::from_value(value.clone())?;
    let kind = GroupVersionKind::try_from(object.types.as_ref().context("it has no kind")?)?;
    let key = format!("{kind:?}");
    if !kinds.contains_key(&key) {
        let (resource, about) =
            timely(pinned_kind(client, &kind)).await.context("the cluster does not know this kind")?;
        kinds.insert(key.clone(), (resource, about.scope));
    }
    Ok(match &kinds[&key] {
        (resource, Scope::Cluster) => Api::all_with(client.clone(), resource),
        (resource, _) => {
            let namespace = object.namespace();
            Api::namespaced_with(client.clone(), namespace.as_deref().unwrap_or(client.default_namespace()), resource)
        }
    })
}

/// Those that wait come first, so that none starts because another has ended.
async fn cancel_all(client: &Client, all: &[Work]) -> Result<ExitCode> {
    let mut open = Vec::new();
    for work in all.iter().rev() {
        let dags = untyped::<TezDag>(client, &key_of(client, work).0);
        let seen = kube::runtime::wait::await_condition(dags, &work.name, |dag: Option<&DynamicObject>| {
            dag.is_none_or(|dag| dag.data["status"]["observedGeneration"].as_i64() == dag.metadata.generation)
        });
        let dag = tokio::time::timeout(std::time::Duration::from_secs(10), seen).await;
        let dag = dag.with_context(|| format!("the operator has not seen {}; delete it instead", work.name))??;
        if let Some(dag) = dag {
            open.push((status_of(&dag)?, dag));
        }
    }
    open.retain(|(status, _)| !status.is_finished());
    open.sort_by_key(|(status, _)| {
        (status.submission.is_some(), status.parameters.is_some(), status.phase != Some(DagPhase::Pending))
    });
    for (_, dag) in open {
        cancel_dag(client, &dag).await?;
        eprintln!("{} is being cancelled", dag.name_any());
    }
    Ok(INTERRUPTED.into())
}
