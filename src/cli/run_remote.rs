//! `kubectl tez run` on a cluster.

use std::{collections::BTreeMap, process::ExitCode};

use anyhow::{Context, Result, bail};
use futures::StreamExt;
use kube::{
    Api, Client, ResourceExt,
    api::{DynamicObject, GroupVersionKind, Patch, PatchParams},
    discovery::{Scope, pinned_kind},
    runtime::{
        WatchStreamExt,
        watcher::{self, Event, watcher},
    },
};
use serde_json::Value;
use tokio::sync::mpsc;

use super::{
    INTERRUPTED, explained,
    files::{Manifests, Work},
    progress::{Progress, report},
    remote::{Cluster, cancel_dag, status_of},
    say,
};
use crate::{
    api::{TezDag, Time},
    cluster::{timely, untyped},
    signals,
};

struct Followed<'a> {
    work: &'a Work,
    progress: Progress,
    /// The generation that was applied, and when the DAG had finished before that.
    applied: (Option<i64>, Option<Time>),
    uid: Option<String>,
    is_listed: bool,
}

pub async fn run(manifests: Manifests, cluster: &Cluster, detach: bool) -> Result<ExitCode> {
    let (client, mut interrupts) = (cluster.connect().await?, signals::interrupts()?);
    // A pipeline with one step refused must not run the others.
    let (mut kinds, mut applied) = (BTreeMap::new(), BTreeMap::new());
    for dry_run in [true, false] {
        for value in &manifests.values {
            let (kind, name) =
                (value["kind"].as_str().unwrap_or_default(), value["metadata"]["name"].as_str().unwrap_or_default());
            let object = apply(&client, value, dry_run, &mut kinds)
                .await
                .with_context(|| format!("cannot apply {kind} {name}"))?;
            if let Some(object) = object.filter(|_| !dry_run) {
                say(format_args!("{}/{name} applied", kind.to_lowercase()));
                applied.extend((kind == "TezDag").then(|| ((object.namespace(), object.name_any()), object)));
            }
        }
    }
    if detach {
        return Ok(ExitCode::SUCCESS);
    }
    let (mut followed, bars) = (BTreeMap::new(), indicatif::MultiProgress::new());
    for work in &manifests.dags {
        let key = (work.namespace.clone().or(Some(client.default_namespace().into())), work.name.clone());
        let object = applied.get(&key).context("a DAG was not applied")?;
        let applied = (object.metadata.generation, status_of(object)?.finish_time);
        let progress = Progress::new(&work.name, &bars);
        followed.insert(key, Followed { work, progress, applied, uid: object.uid(), is_listed: false });
    }
    match follow(&client, followed, &mut interrupts).await? {
        Some(code) => Ok(code.into()),
        None => cancel_all(&client, &manifests.dags).await,
    }
}

/// As `kubectl apply --server-side --force-conflicts`. `None` for a dry run in a namespace that is yet to be made.
async fn apply(
    client: &Client,
    value: &Value,
    dry_run: bool,
    kinds: &mut BTreeMap<String, (kube::api::ApiResource, Scope)>,
) -> Result<Option<DynamicObject>> {
    let object: DynamicObject = serde_json::from_value(value.clone())?;
    let kind = GroupVersionKind::try_from(object.types.as_ref().context("it has no kind")?)?;
    let key = format!("{kind:?}");
    if !kinds.contains_key(&key) {
        let (resource, about) =
            timely(pinned_kind(client, &kind)).await.context("the cluster does not know this kind")?;
        kinds.insert(key.clone(), (resource, about.scope));
    }
    let api = match &kinds[&key] {
        (resource, Scope::Cluster) => Api::<DynamicObject>::all_with(client.clone(), resource),
        (resource, _) => Api::namespaced_with(
            client.clone(),
            object.namespace().as_deref().unwrap_or(client.default_namespace()),
            resource,
        ),
    };
    let parameters = PatchParams { dry_run, ..PatchParams::apply("kubectl").force().validation_strict() };
    match timely(api.patch(&object.name_any(), &parameters, &Patch::Apply(value))).await {
        Err(kube::Error::Api(status)) if dry_run && status.is_not_found() => Ok(None),
        outcome => Ok(Some(outcome?)),
    }
}

/// The exit code, or `None` if it was interrupted.
async fn follow(
    client: &Client,
    mut open: BTreeMap<(Option<String>, String), Followed<'_>>,
    interrupts: &mut mpsc::UnboundedReceiver<()>,
) -> Result<Option<u8>> {
    let namespaces = std::collections::BTreeSet::from_iter(open.keys().filter_map(|(namespace, _)| namespace.clone()));
    let only = open.keys().next().filter(|_| open.len() == 1).map(|(_, name)| format!("metadata.name={name}"));
    let config = watcher::Config { field_selector: only, ..Default::default() };
    let watch = |namespace| {
        let events = watcher(untyped::<TezDag>(client, namespace), config.clone()).default_backoff();
        events.map(move |event| (namespace, event)).boxed()
    };
    let (mut events, mut code) = (futures::stream::select_all(namespaces.iter().map(|it| watch(it))), 0);
    while !open.is_empty() {
        let (namespace, event) = tokio::select! {
            Some(()) = interrupts.recv() => return Ok(None),
            Some(next) = events.next() => next,
        };
        let mut here = open.iter_mut().filter(|(key, _)| key.0.as_deref() == Some(namespace)).map(|(_, it)| it);
        let dag = match event {
            Ok(Event::Apply(dag) | Event::InitApply(dag)) => dag,
            Ok(Event::Init) => {
                here.for_each(|it| it.is_listed = false);
                continue;
            }
            // A DAG that goes while no watch is open has no event of its own.
            Ok(Event::InitDone) => match here.find(|it| !it.is_listed) {
                Some(it) => bail!("{} was deleted", it.work.name),
                None => continue,
            },
            Ok(Event::Delete(dag)) if open.contains_key(&(dag.namespace(), dag.name_any())) => {
                bail!("{} was deleted", dag.name_any())
            }
            Ok(Event::Delete(_)) => continue,
            Err(
                watcher::Error::InitialListFailed(kube::Error::Api(status))
                | watcher::Error::WatchStartFailed(kube::Error::Api(status)),
            ) if status.code == 403 => bail!("cannot follow the DAGs: {}", status.message),
            Err(error) => {
                eprintln!("still trying to follow the DAGs: {}", explained(&error.into()));
                continue;
            }
        };
        let key = (dag.namespace(), dag.name_any());
        let Some(it) = open.get_mut(&key).filter(|it| it.uid == dag.uid()) else { continue };
        it.is_listed = true;
        let status = status_of(&dag)?;
        if Some(status.observed_generation) < it.applied.0 {
            continue;
        }
        it.progress.show(&status);
        if let Some(it) = status.has("Finished").then(|| open.remove(&key)).flatten() {
            it.progress.finish();
            code = code.max(u8::from(!report(it.work, &status)));
            if status.finish_time == it.applied.1 {
                say(format_args!(
                    "{0}: that is its earlier result. Raise spec.revision, or use `kubectl tez rerun {0}`",
                    key.1
                ));
                // The result of other work is no success of this.
                code = code.max(u8::from(status.has("SpecNotApplied")));
            }
        }
    }
    Ok(Some(code))
}

/// Those that wait come first, so that none starts because another has ended.
async fn cancel_all(client: &Client, all: &[Work]) -> Result<ExitCode> {
    let mut open = Vec::new();
    for work in all.iter().rev() {
        let dags = untyped::<TezDag>(client, work.namespace.as_deref().unwrap_or(client.default_namespace()));
        let seen = kube::runtime::wait::await_condition(dags, &work.name, |dag: Option<&DynamicObject>| {
            dag.is_none_or(|dag| dag.data["status"]["observedGeneration"].as_i64() == dag.metadata.generation)
        });
        let dag = tokio::time::timeout(std::time::Duration::from_secs(10), seen).await;
        let dag = dag.with_context(|| format!("the operator has not seen {}; delete it instead", work.name))??;
        open.extend(
            dag.map(|dag| status_of(&dag).map(|status| (status, dag)))
                .transpose()?
                .filter(|(status, _)| !status.is_finished()),
        );
    }
    open.sort_by_key(|(status, _)| {
        (status.submission.is_some(), status.parameters.is_some(), status.phase != Some(crate::api::DagPhase::Pending))
    });
    for (_, dag) in open {
        cancel_dag(client, &dag).await?;
        eprintln!("{} is being cancelled", dag.name_any());
    }
    Ok(INTERRUPTED.into())
}
