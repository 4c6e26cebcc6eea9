//! `kubectl tez client-config`.

use std::{fs, path::PathBuf};

use anyhow::{Context, Result, bail};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, Client};
use tez_api::{TezSession, names::TRUST_CONFIG_MAP};
use tez_compile::settings::{Gateway, RENEWER};
use tez_k8s::requests::{timely, untyped};

use super::{remote::Cluster, say, site_files};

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
        let files = site_files::render(
            &gateway,
            self.template.as_deref(),
            self.staging.as_deref(),
            self.renewer(&client).await?.as_deref(),
        );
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

    /// The template's principal, if it has one.
    async fn renewer(&self, client: &Client) -> Result<Option<String>> {
        let Some(name) = &self.template else { return Ok(None) };
        match timely(untyped::<TezSession>(client, client.default_namespace()).get(name)).await {
            Ok(template) => Ok(template.data["spec"]["kerberos"]["principal"].as_str().map(str::to_owned)),
            Err(kube::Error::Api(status)) if matches!(status.code, 403 | 404) => {
                eprintln!("If {name} has `kerberos`, set {RENEWER} to its principal. {}", status.message);
                Ok(None)
            }
            Err(error) => Err(error.into()),
        }
    }
}
