//! Turns a session's spec into what its master starts from. Pure.

mod client;

use std::collections::BTreeMap;

use tez_api::{
    Faults, Span, TezSessionSpec,
    names::{Application, MASTER_PORT, OPERATOR},
    plain,
};
use tez_proto::{ClientConfig, KerberosConfig, MasterConfig, Pool};

use crate::paths::{self, Base};

pub use client::{Gateway, Pairs, for_driver};

pub const CLIENT_FOLDER: &str = "/etc/tez-operator/client";
pub const MASTER_CLASS: &str = "io.tezoperator.master.Main";
pub const DRIVER_CLASS: &str = "io.tezoperator.driver.DriverMain";
pub const CLIENT_JARS: &str = "/opt/tez-operator/client/*";
pub const TOKENS_FOLDER: &str = "/etc/tez-operator/tokens";
/// Holds the value of the one Secret that a step names.
pub const SECRET_FILE: &str = "/etc/tez-operator/tokens/tokens";
pub const SITE_FOLDER: &str = "/etc/tez-operator/site";
pub const SECRETS_FOLDER: &str = "/etc/tez-operator/secrets";
pub const KEYTAB_FOLDER: &str = "/etc/tez-operator/keytab";
pub const KEEPER_FOLDER: &str = "/etc/tez-operator/keeper";

pub const AUTHENTICATION: &str = "hadoop.security.authentication";
pub const SHUFFLE_TLS: &str = "tez.runtime.shuffle.ssl.enable";
/// Hadoop and Tez name this principal as the renewer of every token, and ask for no token without it.
pub const RENEWER: &str = "yarn.resourcemanager.principal";

/// Without these, Tez would need YARN, lose data or let strangers in. No manifest may set them.
pub(crate) const OWNED: [(&str, &str); 14] = [
    ("yarn.ipc.rpc.class", "io.tezoperator.seam.InProcessYarn"),
    ("tez.am.yarn.scheduler.class", "io.tezoperator.seam.PodScheduler"),
    (
        "rpc.engine.org.apache.tez.dag.api.client.rpc.DAGClientAMProtocolBlockingPB",
        "io.tezoperator.seam.TokenOnly$Protobuf",
    ),
    ("rpc.engine.org.apache.tez.common.TezTaskUmbilicalProtocol", "io.tezoperator.seam.TokenOnly$Writable"),
    ("tez.am.client.am.port-range", "7071-7071"),
    ("tez.am.task.am.port-range", "7072-7072"),
    ("tez.am.tez-ui.webservice.enable", "false"),
    ("tez.local.mode", "false"),
    (AUTHENTICATION, "simple"),
    (SHUFFLE_TLS, "false"),
    // Tez's own idle timer would exit with a result undelivered.
    ("tez.session.am.dag.submit.timeout.secs", "-1"),
    ("tez.dag.recovery.enabled", "false"),
    // A lost worker takes its shuffle data along, and says nothing about the next one.
    ("tez.am.node-unhealthy-reschedule-tasks", "true"),
    ("tez.am.node-blacklisting.enabled", "false"),
];

const DEFAULTS: [(&str, &str); 15] = [
    ("tez.am.dag.scheduler.class", "io.tezoperator.seam.UpstreamFirst"),
    ("tez.am.shuffle.auxiliary-service.id", "tez_shuffle"),
    ("tez.history.logging.service.class", "org.apache.tez.dag.history.logging.impl.DevNullHistoryLoggingService"),
    ("fs.file.impl", "io.tezoperator.task.PosixLocalFileSystem"),
    // Renaming is neither atomic nor cheap on S3.
    ("fs.s3a.committer.name", "magic"),
    // The allocator is in the same process, so asking it often costs nothing. Preemption counts those asks.
    ("tez.am.am-rm.heartbeat.interval-ms.max", "10"),
    ("tez.am.preemption.heartbeats-between-preemptions", "300"),
    ("tez.am.container.reuse.locality.delay-allocation-millis", "0"),
    ("tez.am.container.reuse.non-local-fallback.enabled", "true"),
    ("tez.task.get-task.sleep.interval-ms.max", "50"),
    ("tez.task.am.heartbeat.interval-ms.max", "50"),
    ("tez.am.sleep.time.before.exit.millis", "0"),
    ("tez.task.launch.cmd-opts", ""),
    ("tez.task.launch.cluster-default.cmd-opts", ""),
    // A pod that has gone answers nothing, and Tez would wait three minutes for it.
    ("tez.runtime.shuffle.connect.timeout", "12000"),
];

const LOCAL_MODE: [(&str, &str); 4] = [
    ("tez.local.mode", "true"),
    ("tez.local.mode.without.network", "true"),
    ("tez.runtime.optimize.local.fetch", "true"),
    ("fs.defaultFS", "file:///"),
];

/// Options for a master's JVM, ahead of the user's own. Tasks inherit the `--add-opens`.
pub fn master_jvm_options() -> Vec<String> {
    // Hadoop, Pig and above all Hive's Kryo reach into these. So does RunningJvm.java.
    let opened = [
        "java.io",
        "java.lang",
        "java.lang.invoke",
        "java.lang.reflect",
        "java.math",
        "java.net",
        "java.nio",
        "java.text",
        "java.time",
        "java.util",
        "java.util.concurrent",
        "java.util.concurrent.atomic",
        "java.util.concurrent.locks",
        "java.util.regex",
        "jdk.internal.loader",
        "sun.nio.ch",
        "sun.util.calendar",
    ];
    let fixed =
        ["-XX:+ExitOnOutOfMemoryError", "-XX:-UsePerfData", "-Dlog4j.configuration=tez-operator-log4j.properties"];
    let opens = opened.iter().map(|package| format!("--add-opens=java.base/{package}=ALL-UNNAMED"));
    let sql = "--add-opens=java.sql/java.sql=ALL-UNNAMED".to_owned();
    opens.chain([sql]).chain(fixed.map(str::to_owned)).collect()
}

/// For the JVM that prepares and starts a driver's own.
pub fn launcher_jvm_options() -> Vec<String> {
    let small = ["-Xmx96m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"];
    master_jvm_options().into_iter().chain(small.map(str::to_owned)).collect()
}

/// For a master in a pod. The spec has passed `check`.
pub fn for_cluster(spec: &TezSessionSpec, application: &Application, attempt: i32) -> MasterConfig {
    let base = Base::new(spec.working_directory.as_deref()).unwrap_or_default();
    let workers = &spec.workers;
    let keep_millis = workers.idle_timeout().map(|timeout| timeout.as_millis() as i64);
    let mut defaults = table(&DEFAULTS);
    // For Tez, a minimum of -1 is "never", and the maximum may not be negative.
    defaults.insert("tez.am.container.idle.release-timeout-min.millis".into(), keep_millis.unwrap_or(-1).to_string());
    defaults.insert("tez.am.container.idle.release-timeout-max.millis".into(), keep_millis.unwrap_or(0).to_string());
    let mut owned = table(&OWNED);
    owned.insert(SHUFFLE_TLS.into(), spec.encrypts_shuffle().to_string());
    owned.extend(kerberos_settings(spec));
    let recovery = spec.recovery.as_ref().and_then(|recovery| base.resolve(&recovery.directory).ok());
    if recovery.is_some() {
        owned.insert("tez.dag.recovery.enabled".into(), "true".into());
        // Tez would keep up to 100 events in memory, and redo the work that they stand for.
        defaults.insert("tez.dag.recovery.max.unflushed.events".into(), "1".into());
    }
    // A master empties this folder, so it has a name that nothing of the user's has.
    let folder = format!("tez-recovery_{}_{}", application.namespace, application.session);
    let logs = spec.log_directory.as_ref().and_then(|directory| base.resolve(directory).ok());
    if logs.is_some() {
        defaults.insert("tez.history.logging.service.class".into(), "io.tezoperator.logs.History".into());
    }
    let hive_jar = spec.standby_hive_jar.as_ref().and_then(|jar| base.resolve(jar).ok());
    let secrets = spec.secret_config.keys().enumerate();
    let count = |number: u32| i32::try_from(number).unwrap_or(i32::MAX);
    MasterConfig {
        application_id: application.id.clone(),
        local: false,
        port: MASTER_PORT.into(),
        operator_name: OPERATOR.to_owned(),
        worker_name: application.worker_name(),
        user: spec.user().to_owned(),
        defaults,
        site_folder: spec.site_config_map.as_ref().map(|_| SITE_FOLDER.to_owned()).unwrap_or_default(),
        settings: plain(&spec.config),
        secret_settings: secrets.map(|(i, name)| (name.clone(), format!("{SECRETS_FOLDER}/{i}"))).collect(),
        owned,
        idle_timeout_millis: spec.idle_timeout().map(|timeout| timeout.as_millis() as i64),
        // Each report is a write to the API server.
        progress_interval_millis: 1000,
        working_directory: base.directory().map(ToString::to_string).unwrap_or_default(),
        mounts: spec
            .volumes
            .iter()
            .map(|volume| (volume.mount_path.clone(), volume.is_shared_and_writable()))
            .collect(),
        files: paths::files(&spec.files, &base, "", &mut Faults::default()),
        pool: Some(Pool {
            memory_mb: workers.memory_mb(),
            cores: workers.resources.cores().ceil() as i32,
            min: count(workers.min()),
            max: count(workers.max()),
            idle_timeout_millis: keep_millis.unwrap_or(i64::MAX),
            prewarm: count(spec.prewarm.unwrap_or(0)),
        }),
        termination_log: "/dev/termination-log".into(),
        recovery_folder: recovery.map(|directory| format!("{directory}/{folder}")).unwrap_or_default(),
        log_folder: logs
            .map(|logs| format!("{logs}/{}/{}", application.namespace, application.session))
            .unwrap_or_default(),
        attempt,
        dag_deadline_millis: spec.dag_deadline.as_ref().and_then(Span::length).map(|limit| limit.as_millis() as i64),
        client: spec.client.as_ref().map(|client| ClientConfig {
            folder: CLIENT_FOLDER.into(),
            standby: spec.is_standby(),
            hive_jar: hive_jar.map(|jar| jar.to_string()).unwrap_or_default(),
            timeout_millis: client.timeout.length().map_or(0, |timeout| timeout.as_millis() as i64),
        }),
        kerberos: spec.kerberos.as_ref().map(|kerberos| KerberosConfig {
            principal: kerberos.principal.clone(),
            socket: format!("{KEEPER_FOLDER}/socket"),
            keytab: format!("{KEYTAB_FOLDER}/keytab"),
            issues: spec.client.is_none(),
            services: Vec::new(),
        }),
    }
}

fn kerberos_settings(spec: &TezSessionSpec) -> BTreeMap<String, String> {
    let Some(kerberos) = &spec.kerberos else { return BTreeMap::new() };
    // A DAG's tokens reach its tasks through the master's own, which keeps them out of the recovery log.
    table(&[(AUTHENTICATION, "kerberos"), (RENEWER, &kerberos.principal), ("tez.am.credentials-merge", "true")])
}

/// For a master on this machine, which runs up to `threads` tasks itself.
pub fn for_local(spec: &TezSessionSpec, application: &Application, threads: usize) -> MasterConfig {
    let mut config = for_cluster(spec, application, 1);
    config.defaults.insert("tez.am.inline.task.execution.max-tasks".into(), threads.to_string());
    config.owned.extend(table(&LOCAL_MODE));
    // The master turns Kerberos on by itself, if it finds the caller's ticket.
    config.owned.extend(table(&[(SHUFFLE_TLS, "false"), (AUTHENTICATION, "simple")]));
    MasterConfig {
        kerberos: config.kerberos.map(|kerberos| KerberosConfig { socket: String::new(), ..kerberos }),
        local: true,
        port: 0,
        site_folder: String::new(),
        secret_settings: BTreeMap::new(),
        idle_timeout_millis: None,
        progress_interval_millis: 100,
        mounts: BTreeMap::new(),
        pool: config.pool.map(|pool| Pool { prewarm: 0, ..pool }),
        ..config
    }
}

fn table(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    pairs.iter().map(|(key, value)| ((*key).to_owned(), (*value).to_owned())).collect()
}
