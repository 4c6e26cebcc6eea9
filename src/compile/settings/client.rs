//! The settings with which a TezClient finds the operator.

use tez_api::{
    HiveServiceKind, TezSessionSpec,
    names::{Application, gateway_name},
};
use tez_proto::{DriverConfig, HiveService, MasterConfig};

use super::{LOCAL_MODE, table};

pub struct Gateway<'a> {
    pub operator_namespace: &'a str,
    /// Where its sessions go.
    pub namespace: &'a str,
    /// A certificate in PEM.
    pub authority: &'a str,
}

pub type Pairs = Vec<(&'static str, String)>;

impl Gateway<'_> {
    pub fn yarn_settings(&self) -> Pairs {
        let authority = self.authority.lines().filter(|line| !line.starts_with("-----")).collect();
        vec![
            ("yarn.ipc.rpc.class", "io.tezoperator.client.KubernetesYarn".into()),
            ("tez.operator.gateway", format!("https://{}", gateway_name(self.operator_namespace))),
            ("tez.operator.authority", authority),
            ("tez.operator.namespace", self.namespace.into()),
            ("yarn.timeline-service.enabled", "false".into()),
            // A pod that has gone answers nothing, and Hadoop would try for a quarter of an hour.
            ("ipc.client.connect.timeout", "5000".into()),
            ("ipc.client.connect.max.retries.on.timeouts", "2".into()),
            ("ipc.client.connect.max.retries", "2".into()),
        ]
    }

    pub fn tez_settings(&self) -> Pairs {
        let mut settings = self.yarn_settings();
        settings.extend([
            ("tez.ignore.lib.uris", "true".into()),
            // Tez's own would fill the pods' logs with the garbage collector's, and an empty value counts as none.
            // These name no collector, since Tez refuses two and Hive's own options usually name one.
            ("tez.am.launch.cmd-opts", "-XX:-UsePerfData".into()),
            ("tez.task.launch.cmd-opts", "-XX:-UsePerfData".into()),
        ]);
        settings
    }
}

/// Adds its session's part to a driver's config. With no gateway, its TezClients run in Tez's local mode.
pub fn for_driver(
    config: DriverConfig,
    spec: &TezSessionSpec,
    application: &Application,
    gateway: Option<&Gateway>,
) -> DriverConfig {
    let mut session = match gateway {
        Some(gateway) => MasterConfig {
            defaults: gateway.tez_settings().into_iter().map(|(name, value)| (name.to_owned(), value)).collect(),
            owned: super::kerberos_settings(spec),
            ..super::for_cluster(spec, application, 1)
        },
        None => MasterConfig {
            defaults: table(&[("tez.ignore.lib.uris", "true")]),
            owned: table(&[&LOCAL_MODE[..], &[("mapreduce.framework.name", "local")]].concat()),
            ..super::for_local(spec, application, 1)
        },
    };
    if let (Some(keeper), Some(kerberos)) = (&mut session.kerberos, &spec.kerberos) {
        // The launcher refuses a name that is missing here.
        keeper.services =
            config.credentials.iter().filter_map(|name| kerberos.services.get(name)).map(hive_service).collect();
    }
    let has_tokens = gateway.is_some() && config.step.is_none();
    DriverConfig {
        session: Some(session),
        token_file: if has_tokens { config.secret_file.clone() } else { String::new() },
        client_class_path: gateway.map(|_| super::CLIENT_JARS.to_owned()).unwrap_or_default(),
        ..config
    }
}

fn hive_service(service: &tez_api::HiveService) -> HiveService {
    HiveService {
        is_metastore: service.kind == HiveServiceKind::Metastore,
        host: service.host.clone(),
        port: service.port.into(),
        principal: service.principal.clone(),
    }
}
