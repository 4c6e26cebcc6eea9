//! The commands that read or change one object on a cluster.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use kube::{
    Client, Config, ResourceExt,
    api::{DynamicObject, ListParams},
    config::{KubeConfigOptions, Kubeconfig},
};
use serde_json::{Value, json};
use tez_api::{TezDag, TezSession};
use tez_compile::manifest::check_name;
use tez_history::{
    History,
    view::{Block, run},
};
use tez_k8s::{
    commands::{cancel_clients_dag, cancel_dag, list, of_kind, patch, status_of},
    requests::timely,
};
use tez_proto::Record;

use super::{describe, say};

/// As in kubectl.
#[derive(clap::Args)]
pub struct Cluster {
    /// The namespace [default: that of the context]
    #[arg(long, short)]
    pub namespace: Option<String>,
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

/// What Kubernetes has of a name, or else what history has.
#[expect(clippy::large_enum_variant, reason = "a command has only one")]
pub enum Known {
    Live(Client, Found),
    Past(Client, Box<Record>),
}

impl Cluster {
    pub async fn connect(&self) -> Result<Client> {
        Ok(self.config().await?.try_into()?)
    }

    pub async fn config(&self) -> Result<Config> {
        let options = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
        let mut config = match (&self.kubeconfig, &self.context) {
            (Some(file), _) => Config::from_custom_kubeconfig(Kubeconfig::read_from(file)?, &options).await?,
            (None, Some(_)) => Config::from_kubeconfig(&options).await?,
            (None, None) => Config::infer().await?,
        };
        config.default_namespace = self.namespace.clone().unwrap_or(config.default_namespace);
        Ok(config)
    }
}

impl Target {
    pub async fn object(&self) -> Result<(Client, Found)> {
        let client = self.cluster.connect().await?;
        let found = self.find(&client).await?;
        Ok((client, found))
    }

    pub async fn live_or_past(&self) -> Result<Known> {
        let client = self.cluster.connect().await?;
        let live = self.find(&client).await;
        // A session keeps next to nothing of the DAGs that have ended on it.
        let is_current = live.as_ref().is_ok_and(|found| match found {
            Found::Dag(_) => true,
            Found::Session(session) => {
                let running = &session.data["status"]["clientDag"];
                let is_whole = session.name_any() == self.name || self.name.starts_with("application_");
                is_whole || running["dagId"] == self.name || is_query(&running["query"], &self.name)
            }
        });
        if !is_current && let Ok(Some(record)) = self.past(&client).await {
            return Ok(Known::Past(client, record.into()));
        }
        Ok(Known::Live(client, live?))
    }

    pub async fn past(&self, client: &Client) -> Result<Option<Record>> {
        History::of_cluster(self.cluster.config().await?)?.find(self.namespace(client), &self.name).await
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
        let found = match (self.live_or_past().await?, format) {
            (Known::Live(_, found), _) => found,
            (Known::Past(_, record), Some(format)) => return format.print(&serde_json::to_value(record.summary)?),
            (Known::Past(_, record), None) => {
                let blocks =
                    [run::facts(&record.summary), run::vertices(&record), run::counters(&record.details, "", "")];
                say(Vec::from_iter(blocks.iter().chain(&run::sql(&record)).map(Block::as_text)).join("\n\n"));
                return Ok(());
            }
        };
        say(match (found, format) {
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
                cancel_clients_dag(&client, &session).await?;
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
    let application = session.data["spec"]["client"]["applicationId"].as_str().or(status["applicationId"].as_str());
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
