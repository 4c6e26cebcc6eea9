//! The pages that show what Kubernetes has now, and their buttons.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use axum::{
    Extension,
    extract::{Path, Query},
    response::{IntoResponse, Redirect, Response},
};
use kube::{Client, Resource, ResourceExt, api::DynamicObject};
use tez_api::{
    TezDag, TezQueue, TezSchedule, TezSession,
    names::{RUN_LABEL, SCHEDULE_LABEL},
};
use tez_compile::manifest::check_name;
use tez_k8s::{
    commands::{self, list},
    requests::{timely, untyped},
};

use super::{Page, Reply, Trouble, Viewer, not_found, or_trouble, past::Choices};
use crate::{
    Search, nodes, picture,
    view::{self, Block},
};

/// A namespace and a name.
type Place = Path<(String, String)>;

const RUNS_FOR_A_GRID: u32 = 1000;

impl Viewer {
    fn cluster(&self) -> Result<&Client> {
        self.client.as_ref().context("Local runs have only a history.")
    }

    async fn get<K: Resource<DynamicType = ()>>(&self, namespace: &str, name: &str) -> Result<Option<DynamicObject>> {
        // These become part of a path on the API server.
        if check_name(namespace, 63).and(check_name(name, 253)).is_err() {
            return Ok(None);
        }
        Ok(timely(untyped::<K>(self.cluster()?, namespace).get_opt(name)).await?)
    }

    async fn need<K: Resource<DynamicType = ()>>(
        &self,
        Path((namespace, name)): &Place,
    ) -> Result<DynamicObject, Trouble> {
        self.get::<K>(namespace, name)
            .await?
            .ok_or_else(|| not_found(format!("There is no {} {name} in {namespace}.", K::kind(&()))))
    }

    /// With no namespace, those of all namespaces that the viewer is known to be allowed.
    async fn list<K: Resource<DynamicType = ()>>(&self, namespace: &str) -> Result<Vec<DynamicObject>> {
        let client = self.cluster()?;
        if !namespace.is_empty() {
            check_name(namespace, 63).map_err(anyhow::Error::msg)?;
            return list::<K>(client, Some(namespace), "").await;
        }
        if let Some(all) = unless_forbidden(list::<K>(client, None, "").await)? {
            return Ok(all);
        }
        let mut namespaces = BTreeSet::from_iter(self.history.namespaces().await.unwrap_or_default());
        namespaces.insert(client.default_namespace().to_owned());
        let mut all = Vec::new();
        for namespace in &namespaces {
            all.extend(unless_forbidden(list::<K>(client, Some(namespace), "").await)?.into_iter().flatten());
        }
        Ok(all)
    }

    async fn runs(&self, title: &str, search: Search) -> Block {
        or_trouble(self.history.search(&search).await.map(|runs| view::runs::table(title, &runs)))
    }

    async fn grid(&self, namespace: &str, steps: &[(String, String)]) -> Block {
        let works = Vec::from_iter(steps.iter().map(|(_, work)| work.as_str()).take(100)).join(",");
        let search = Search { namespace: namespace.into(), works, limit: RUNS_FOR_A_GRID, ..Default::default() };
        or_trouble(self.history.search(&search).await.map(|runs| view::grid::of(&steps[..steps.len().min(100)], &runs)))
    }
}

fn unless_forbidden<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if matches!(error.downcast_ref(), Some(kube::Error::Api(status)) if status.code == 403) => Ok(None),
        outcome => outcome.map(Some),
    }
}

pub async fn overview(Extension(viewer): Extension<Viewer>, Query(it): Query<Choices>) -> Result<Response, Trouble> {
    let Some(client) = &viewer.client else { return Ok(Redirect::to("/runs").into_response()) };
    let queues = unless_forbidden(list::<TezQueue>(client, None, "").await)?.unwrap_or_default();
    let (sessions, dags) =
        tokio::try_join!(viewer.list::<TezSession>(&it.namespace), viewer.list::<TezDag>(&it.namespace))?;
    let mut blocks = vec![Block::Filters(vec![it.namespace_field(&viewer).await])];
    blocks.extend(view::live::overview(&queues, &sessions, &dags));
    blocks.push(
        viewer.runs("The last to end", Search { namespace: it.namespace, limit: 10, ..Default::default() }).await,
    );
    Ok(Page { section: "/", title: "Overview".into(), blocks, is_live: true }.into_response())
}

pub async fn dag(Extension(viewer): Extension<Viewer>, Path((namespace, name)): Place) -> Reply {
    let gone = || vec![Block::Trouble("This TezDag is not there any more.".into())];
    let mut blocks = viewer.get::<TezDag>(&namespace, &name).await?.as_ref().map_or_else(gone, view::live::dag);
    blocks.push(
        viewer.runs("Its runs", Search { namespace, known_as: name.clone(), limit: 20, ..Default::default() }).await,
    );
    Ok(Page { section: "/", title: name, blocks, is_live: true })
}

/// A stock client's tracking URL leads here, also long after its session has gone.
pub async fn session(Extension(viewer): Extension<Viewer>, Path((namespace, name)): Place) -> Reply {
    let session = if viewer.client.is_some() { viewer.get::<TezSession>(&namespace, &name).await? } else { None };
    let mut blocks =
        session.as_ref().map_or_else(|| vec![Block::Trouble("This session has ended.".into())], view::live::session);
    blocks.push(
        viewer.runs("Its runs", Search { namespace, session: name.clone(), limit: 100, ..Default::default() }).await,
    );
    Ok(Page { section: "/", title: name, blocks, is_live: session.is_some() })
}

pub async fn pipelines(Extension(viewer): Extension<Viewer>, Query(it): Query<Choices>) -> Reply {
    let (schedules, dags) =
        tokio::try_join!(viewer.list::<TezSchedule>(&it.namespace), viewer.list::<TezDag>(&it.namespace))?;
    let mut blocks = vec![Block::Filters(vec![it.namespace_field(&viewer).await])];
    // Reading expressions is slow.
    blocks.extend(tokio::task::spawn_blocking(move || view::live::pipelines(&schedules, &dags)).await?);
    Ok(Page { section: "/pipelines", title: "Pipelines and schedules".into(), blocks, is_live: false })
}

pub async fn pipeline(Extension(viewer): Extension<Viewer>, Path((namespace, name)): Place) -> Reply {
    let mut dags = viewer.list::<TezDag>(&namespace).await?;
    let nodes = nodes::steps(&name, &dags);
    dags.retain(|dag| nodes.iter().any(|node| node.name == dag.name_any()));
    let step = |dag: &DynamicObject| {
        let suffix = view::live::spec_of(dag).run.map(|run| format!("-{}", run.id)).unwrap_or_default();
        let work = dag.name_any().strip_suffix(&suffix).map_or(dag.name_any(), str::to_owned);
        (work.clone(), work)
    };
    let grid = viewer.grid(&namespace, &Vec::from_iter(dags.iter().map(step))).await;
    let blocks =
        vec![Block::Picture { title: "Graph".into(), svg: picture::svg(&nodes) }, view::live::steps(dags.iter()), grid];
    Ok(Page { section: "/pipelines", title: format!("The pipeline of {name}"), blocks, is_live: true })
}

pub async fn schedule(Extension(viewer): Extension<Viewer>, place: Place) -> Reply {
    let (schedule, Path((namespace, name))) = (viewer.need::<TezSchedule>(&place).await?, place);
    let run = schedule.data["status"]["runs"][0]["id"].as_str().unwrap_or_default();
    let latest =
        list::<TezDag>(viewer.cluster()?, Some(&namespace), &format!("{SCHEDULE_LABEL}={name},{RUN_LABEL}={run}"))
            .await?;
    let steps =
        schedule.data["spec"]["steps"].as_array().into_iter().flatten().filter_map(|step| step["name"].as_str());
    let steps = Vec::from_iter(steps.map(|step| (step.to_owned(), format!("{name}-{step}"))));
    let mut blocks = view::live::schedule(&schedule, &latest);
    blocks.push(viewer.grid(&namespace, &steps).await);
    Ok(Page { section: "/pipelines", title: name, blocks, is_live: true })
}

pub async fn cancel(Extension(viewer): Extension<Viewer>, place: Place) -> Result<Redirect, Trouble> {
    let dag = viewer.need::<TezDag>(&place).await?;
    commands::cancel_dag(viewer.cluster()?, &dag).await?;
    Ok(Redirect::to(&view::live::path("dags", &dag)))
}

pub async fn rerun(Extension(viewer): Extension<Viewer>, place: Place) -> Result<Redirect, Trouble> {
    let dag = viewer.need::<TezDag>(&place).await?;
    commands::rerun(viewer.cluster()?, std::slice::from_ref(&dag)).await?;
    Ok(Redirect::to(&view::live::path("dags", &dag)))
}

pub async fn cancel_query(Extension(viewer): Extension<Viewer>, place: Place) -> Result<Redirect, Trouble> {
    let session = viewer.need::<TezSession>(&place).await?;
    commands::cancel_clients_dag(viewer.cluster()?, &session).await?;
    Ok(Redirect::to(&view::live::path("sessions", &session)))
}
