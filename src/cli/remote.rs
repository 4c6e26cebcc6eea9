//! The commands that talk to a cluster: `status`, `cancel` and `client-config`.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, Client, Config, ResourceExt,
    api::{DynamicObject, ListParams, Patch, PatchParams},
    config::{KubeConfigOptions, Kubeconfig},
};
use serde_json::json;

use super::{describe, say, site_files};
use crate::{
    api::{TezDag, TezSession},
    cluster::{CANCEL_ANNOTATION, TRUST_CONFIG_MAP, timely, untyped},
    manifest::check_name,
};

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

enum Found {
    Dag(DynamicObject),
    Session(DynamicObject),
}

impl Cluster {
    async fn connect(&self) -> Result<Client> {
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
    async fn find(&self, client: &Client) -> Result<Found> {
        let (name, namespace) = (self.name.as_str(), client.default_namespace());
        if check_name(name, 253).is_ok()
            && let Some(dag) = timely(untyped::<TezDag>(client, namespace).get_opt(name)).await?
        {
            return Ok(Found::Dag(dag));
        }
        let mut sessions = timely(untyped::<TezSession>(client, namespace).list(&ListParams::default())).await?.items;
        let names = [
            "/status/applicationId",
            "/spec/client/applicationId",
            "/status/clientDag/query",
            "/status/clientDag/dagId",
        ];
        sessions.retain(|it| {
            it.name_any() == name || names.iter().any(|field| it.data.pointer(field).is_some_and(|value| value == name))
        });
        ensure!(
            sessions.len() < 2,
            "`{name}` fits several sessions: {}",
            Vec::from_iter(sessions.iter().map(ResourceExt::name_any)).join(", ")
        );
        sessions.pop().map(Found::Session).with_context(|| {
            format!("there is no TezDag, TezSession or running query `{name}` in namespace {namespace}")
        })
    }

    pub async fn status(&self) -> Result<()> {
        match self.find(&self.cluster.connect().await?).await? {
            Found::Dag(dag) => {
                say(describe::dag(&dag.name_any(), &serde_json::from_value(dag.data["status"].clone())?))
            }
            Found::Session(session) => say(describe::session(&session.try_parse()?)),
        }
        Ok(())
    }

    pub async fn cancel(&self) -> Result<()> {
        let client = self.cluster.connect().await?;
        let (api, name, patch) = match self.find(&client).await? {
            Found::Dag(dag) => (
                untyped::<TezDag>(&client, client.default_namespace()),
                dag.name_any(),
                json!({"spec": {"cancel": true}}),
            ),
            Found::Session(session) => {
                let Some(id) = session.data["status"]["clientDag"]["dagId"].as_str() else {
                    bail!("no stock client's DAG is running on session {}", session.name_any());
                };
                let patch = json!({"metadata": {"annotations": {CANCEL_ANNOTATION: id}}});
                (untyped::<TezSession>(&client, client.default_namespace()), session.name_any(), patch)
            }
        };
        timely(api.patch(&name, &PatchParams::default(), &Patch::Merge(patch))).await?;
        say(format_args!("{} is being cancelled", self.name));
        Ok(())
    }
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
        let files = site_files::render(&site_files::Choices {
            operator_namespace: &self.operator_namespace,
            namespace: client.default_namespace(),
            authority: &authority,
            template: self.template.as_deref(),
            staging: self.staging.as_deref(),
        });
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
