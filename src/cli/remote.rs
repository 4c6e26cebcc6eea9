//! The commands that read or change one object on a cluster.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, Client, Config, Resource, ResourceExt,
    api::{DynamicObject, ListParams, Patch, PatchParams},
    config::{KubeConfigOptions, Kubeconfig},
};
use serde_json::{Value, json};
use tez_api::{
    DagStatus, TezDag, TezSession,
    names::{CANCEL_ANNOTATION, TRUST_CONFIG_MAP},
};
use tez_compile::{manifest::check_name, settings::Gateway};
use tez_k8s::requests::{timely, untyped};

use super::{describe, say, site_files};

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
    name: String,
    /// Look for it in every namespace
    #[arg(long, short = 'A', conflicts_with = "namespace")]
    all_namespaces: bool,
    #[command(flatten)]
    cluster: Cluster,
}

#[derive(clap::Args)]
pub struct ClientConfig {
    /// The folder for tez-site.xml and yarn-site.xml, which must not be there yet
    folder: PathBuf,
    /// The TezSession whose image, volumes, settings and workers each application gets
    #[arg(long)]
    template: Option<String>,
    /// Where clients leave files for their masters: a URI that both can reach [default: Tez's own]
    #[arg(long, value_name = "URI")]
    staging: Option<String>,
    /// The namespace in which the operator is installed
    #[arg(long, default_value = "tez-operator")]
    operator_namespace: String,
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
        self.session(client, "TezDag, TezSession or running query").await.map(Found::Session)
    }

    async fn session(&self, client: &Client, sought: &str) -> Result<DynamicObject> {
        let (name, mut sessions) = (self.name.as_str(), list::<TezSession>(client, self.namespace(client), "").await?);
        let names = [
            "/status/applicationId",
            "/spec/client/applicationId",
            "/status/clientDag/query",
            "/status/clientDag/dagId",
        ];
        sessions.retain(|it| {
            it.name_any() == name || names.iter().any(|field| it.data.pointer(field).is_some_and(|value| value == name))
        });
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
                let id = &session.data["status"]["clientDag"]["dagId"];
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

impl ClientConfig {
    pub async fn write(&self) -> Result<()> {
        let client = self.cluster.connect().await?;
        let trust =
            timely(Api::<ConfigMap>::namespaced(client.clone(), &self.operator_namespace).get_opt(TRUST_CONFIG_MAP))
                .await?;
        let authority = trust.and_then(|map| map.data?.remove("ca.crt"));
        let authority = authority.with_context(|| {
            format!("no operator runs in namespace {}; see --operator-namespace", self.operator_namespace)
        })?;
        let gateway = Gateway {
            operator_namespace: &self.operator_namespace,
            namespace: client.default_namespace(),
            authority: &authority,
        };
        let files = site_files::render(&gateway, self.template.as_deref(), self.staging.as_deref());
        let paths = files.each_ref().map(|(name, _)| self.folder.join(name));
        if let Some(taken) = paths.iter().find(|path| path.exists()) {
            bail!("{} exists; write to another folder and merge the two", taken.display());
        }
        fs::create_dir_all(&self.folder).with_context(|| format!("cannot create {}", self.folder.display()))?;
        for (path, (_, content)) in paths.iter().zip(&files) {
            fs::write(path, content).with_context(|| format!("cannot write {}", path.display()))?;
            say(format_args!("wrote {}", path.display()));
        }
        Ok(())
    }
}
