//! The commands that read or change one object on a cluster.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use kube::{
    Api, Client, Config, Resource, ResourceExt,
    api::{DynamicObject, ListParams, Patch, PatchParams},
    config::{KubeConfigOptions, Kubeconfig},
};
use serde_json::{Value, json};
use tez_api::{DagStatus, TezDag, TezSession, names::CANCEL_ANNOTATION};
use tez_compile::manifest::check_name;
use tez_k8s::requests::{timely, untyped};

use super::{describe, say};

/// As in kubectl.
#[derive(clap::Args)]
pub struct Cluster {
    /// The namespace [default: that of the context]
    #[arg(long, short)]
    namespace: Option<String>,
    /// The kubeconfig context to use
    #[arg(long)]
    context: Option<String>,
    /// The kubeconfig file to use
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Target {
    /// A TezDag, a TezSession, or a stock client's application id, DAG id or query id
    pub name: String,
    /// Look for it in every namespace
    #[arg(long, short = 'A', conflicts_with = "namespace")]
    all_namespaces: bool,
    #[command(flatten)]
    cluster: Cluster,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Json,
    Yaml,
}

pub enum Found {
    Dag(DynamicObject),
    Session(DynamicObject),
}

impl Cluster {
    pub async fn connect(&self) -> Result<Client> {
        let options = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
        let mut config = match (&self.kubeconfig, &self.context) {
            (Some(file), _) => Config::from_custom_kubeconfig(Kubeconfig::read_from(file)?, &options).await?,
            (None, Some(_)) => Config::from_kubeconfig(&options).await?,
            (None, None) => Config::infer().await?,
        };
        config.default_namespace = self.namespace.clone().unwrap_or(config.default_namespace);
        Ok(config.try_into()?)
    }
}

impl Target {
    pub async fn object(&self) -> Result<(Client, Found)> {
        let client = self.cluster.connect().await?;
        let found = self.find(&client).await?;
        Ok((client, found))
    }

    async fn find(&self, client: &Client) -> Result<Found> {
        if check_name(&self.name, 253).is_ok() {
            let named = ListParams::default().fields(&format!("metadata.name={}", self.name));
            if let Some(dag) =
                self.only(timely(of_kind::<TezDag>(client, self.namespace(client)).list(&named)).await?.items)?
            {
                return Ok(Found::Dag(dag));
            }
        }
        self.session(client, "TezDag, TezSession or recent query").await.map(Found::Session)
    }

    async fn session(&self, client: &Client, sought: &str) -> Result<DynamicObject> {
        let (name, mut sessions) = (self.name.as_str(), list::<TezSession>(client, self.namespace(client), "").await?);
        sessions.retain(|session| is_known_as(session, name));
        let place = self.namespace(client).map_or("any namespace".into(), |namespace| format!("namespace {namespace}"));
        self.only(sessions)?.with_context(|| format!("there is no {sought} `{name}` in {place}"))
    }

    fn only(&self, mut found: Vec<DynamicObject>) -> Result<Option<DynamicObject>> {
        let names = found.iter().map(|it| format!("{}/{}", it.namespace().unwrap_or_default(), it.name_any()));
        ensure!(found.len() < 2, "`{}` fits several: {}", self.name, Vec::from_iter(names).join(", "));
        Ok(found.pop())
    }

    fn namespace<'a>(&self, client: &'a Client) -> Option<&'a str> {
        (!self.all_namespaces).then(|| client.default_namespace())
    }

    pub async fn status(&self, format: Option<Format>) -> Result<()> {
        say(match (self.object().await?.1, format) {
            (Found::Dag(it) | Found::Session(it), Some(format)) => return format.print(&it.data["status"]),
            (Found::Dag(dag), None) => describe::dag(&dag.name_any(), &status_of(&dag)?),
            (Found::Session(session), None) => describe::session(&session.try_parse()?),
        });
        Ok(())
    }

    pub async fn cancel(&self) -> Result<()> {
        match self.object().await? {
            (client, Found::Dag(dag)) => cancel_dag(&client, &dag).await?,
            (client, Found::Session(session)) => {
                ensure!(finished_query(&session, &self.name).is_none(), "{} has already finished", self.name);
                let id = &session.data["status"]["clientDag"]["dagId"];
                ensure!(!self.name.starts_with("dag_") || *id == self.name, "{} is not running", self.name);
                ensure!(id.is_string(), "no stock client's DAG is running on session {}", session.name_any());
                patch::<TezSession>(&client, &session, json!({"metadata": {"annotations": {CANCEL_ANNOTATION: id}}}))
                    .await?;
            }
        }
        say(format_args!("{} is being cancelled", self.name));
        Ok(())
    }

    pub async fn suspend(&self, suspend: bool) -> Result<()> {
        let client = self.cluster.connect().await?;
        let session = self.session(&client, "TezSession").await?;
        patch::<TezSession>(&client, &session, json!({"spec": {"suspend": suspend.then_some(true)}})).await?;
        say(format_args!("{} {}", self.name, if suspend { "stops after its current DAG" } else { "is resumed" }));
        Ok(())
    }

    pub async fn dag(&self) -> Result<(Client, DynamicObject)> {
        let (client, Found::Dag(dag)) = self.object().await? else { bail!("{} is not a TezDag", self.name) };
        Ok((client, dag))
    }
}

fn is_known_as(session: &DynamicObject, name: &str) -> bool {
    let status = &session.data["status"];
    let application = status["applicationId"].as_str().or(session.data["spec"]["client"]["applicationId"].as_str());
    // A DAG's id is its application's, with another first word and a number.
    let of_dag =
        name.strip_prefix("dag_").and_then(|rest| rest.rsplit_once('_')).map(|(id, _)| format!("application_{id}"));
    session.name_any() == name
        || application == Some(of_dag.as_deref().unwrap_or(name))
        || is_query(&status["clientDag"]["query"], name)
        || finished_query(session, name).is_some()
}

/// Hive adds the user's name to its query id.
pub fn is_query(query: &Value, name: &str) -> bool {
    query.as_str().is_some_and(|query| query == name || query.split_once("_User:").is_some_and(|(id, _)| id == name))
}

/// Its entry among the recent DAGs, unless the query has gone on to another DAG.
fn finished_query<'a>(session: &'a DynamicObject, name: &str) -> Option<&'a Value> {
    let status = &session.data["status"];
    let is_running = is_query(&status["clientDag"]["query"], name);
    status["recentDags"].as_array()?.iter().find(|dag| !is_running && is_query(&dag["query"], name))
}

impl Format {
    pub fn print(self, value: &Value) -> Result<()> {
        say(match self {
            Self::Json => format!("{value:#}"),
            Self::Yaml => serde_saphyr::to_string(value)?,
        });
        Ok(())
    }
}

fn of_kind<K: Resource<DynamicType = ()>>(client: &Client, namespace: Option<&str>) -> Api<DynamicObject> {
    namespace.map_or_else(
        || Api::all_with(client.clone(), &kube::api::ApiResource::erase::<K>(&())),
        |namespace| untyped::<K>(client, namespace),
    )
}

/// With no namespace, in all.
pub async fn list<K: Resource<DynamicType = ()>>(
    client: &Client,
    namespace: Option<&str>,
    labels: &str,
) -> Result<Vec<DynamicObject>> {
    let (api, mut parameters, mut all) =
        (of_kind::<K>(client, namespace), ListParams::default().labels(labels).limit(500), Vec::new());
    loop {
        let page = timely(api.list(&parameters)).await?;
        all.extend(page.items);
        parameters.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if parameters.continue_token.is_none() {
            return Ok(all);
        }
    }
}

pub fn status_of(dag: &DynamicObject) -> Result<DagStatus> {
    Ok(serde_json::from_value(dag.data["status"].clone())?)
}

/// By an annotation that names this run, so that the spec stays as git has it and the next run is not affected.
pub async fn cancel_dag(client: &Client, dag: &DynamicObject) -> Result<()> {
    let status = status_of(dag)?;
    ensure!(!status.is_finished(), "{} has already finished", dag.name_any());
    let queued = status.queue_time.context("the operator has not seen the DAG yet; set spec.cancel or delete it")?;
    patch::<TezDag>(client, dag, json!({"metadata": {"annotations": {CANCEL_ANNOTATION: queued}}})).await
}

pub async fn patch<K: Resource<DynamicType = ()>>(client: &Client, object: &DynamicObject, patch: Value) -> Result<()> {
    let api = untyped::<K>(client, &object.namespace().unwrap_or_default());
    Ok(timely(api.patch(&object.name_any(), &PatchParams::default(), &Patch::Merge(patch))).await.map(drop)?)
}
