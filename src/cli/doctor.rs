//! `kubectl tez doctor`: finds what would stop a first job, by asking the code that would stop it.

use std::{
    path::{Path, PathBuf},
    process::{ExitCode, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::{authorization::v1::SelfSubjectAccessReview, core::v1::PersistentVolumeClaim};
use kube::{Api, Client, ResourceExt, api::PostParams};
use prost::Message;
use serde_json::{Value, from_value, json};
use tez_api::{
    API_VERSION, DagPhase, DagStatus, GROUP, Reason, TezDag, TezSession, TezSessionSpec, compact, names::Application,
};
use tez_compile::{manifest, settings};
use tez_k8s::commands::{list, status_of};
use tez_k8s::requests::{admitted, timely, untyped};
use tez_proto::MasterConfig;
use tokio::{io::AsyncWriteExt, process::Command, time::Instant};

use super::{describe::printable, local::Runtime, remote::Cluster, say};

/// How long a reason may last before it counts as an obstacle. The scheduler is often briefly unable, for one.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Arguments {
    /// Examine this folder of site files in place of the cluster. Needs a JDK and, the first time, Maven
    #[arg(long, value_name = "DIR", conflicts_with_all = ["Cluster", "session"])]
    conf_dir: Option<PathBuf>,
    /// Try only this TezSession [default: each one in the namespace, or else one with the defaults]
    #[arg(long)]
    session: Option<String>,
    #[command(flatten)]
    cluster: Cluster,
}

pub async fn examine(arguments: &Arguments) -> Result<ExitCode> {
    let is_well = match &arguments.conf_dir {
        Some(folder) => examine_site_files(folder).await?,
        None => examine_cluster(&arguments.cluster.connect().await?, arguments.session.as_deref()).await?,
    };
    Ok(if is_well { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Prints one line, and returns whether all is well.
fn tell(subject: &str, finding: Result<()>) -> bool {
    match &finding {
        Ok(()) => say(format_args!("ok       {subject}")),
        Err(problem) => say(printable(&format!("problem  {subject}: {problem:#}"))),
    }
    finding.is_ok()
}

async fn examine_site_files(folder: &Path) -> Result<bool> {
    let runtime = Runtime::find(|| eprintln!("Building the Java runtime with Maven. This happens once.")).await?;
    let config = settings::for_cluster(&TezSessionSpec::default(), &Application::default(), 1);
    let config = MasterConfig { site_folder: folder.to_string_lossy().into(), ..config };
    let mut command = Command::new(&runtime.java);
    command.arg("-cp").arg(std::env::join_paths(runtime.class_path())?).arg("io.tezoperator.settings.Doctor");
    let mut java = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    java.stdin.take().context("Java has no input")?.write_all(&config.encode_to_vec()).await?;
    let output = java.wait_with_output().await?;
    let findings = String::from_utf8_lossy(&output.stdout);
    let finding = match output.status.code() {
        Some(0) => Ok(()),
        Some(2) => Err(anyhow::anyhow!("{}", findings.trim())),
        _ => bail!("Java has failed: {}", String::from_utf8_lossy(&output.stderr)),
    };
    if finding.is_ok() {
        for note in findings.lines() {
            say(printable(&format!("left out {note}")));
        }
    }
    Ok(tell(&format!("the site files in {}", folder.display()), finding))
}

async fn examine_cluster(client: &Client, only: Option<&str>) -> Result<bool> {
    let namespace = client.default_namespace();
    if !tell(&format!("your rights in namespace {namespace}"), check_rights(client).await) {
        return Ok(false);
    }
    let mut sessions = list::<TezSession>(client, Some(namespace), "").await?;
    sessions.retain(|it| only.map_or(it.owner_references().is_empty(), |name| it.name_any() == name));
    sessions.retain(|session| session.data["spec"]["client"].is_null());
    let mut specs = Vec::from_iter(sessions.iter().map(|it| (format!("session {}", it.name_any()), &it.data["spec"])));
    let defaults = json!({});
    if specs.is_empty() {
        ensure!(only.is_none(), "there is no TezSession `{}` in namespace {namespace}", only.unwrap_or_default());
        specs.push(("a session with the defaults".into(), &defaults));
    }
    let mut is_well = true;
    for (subject, spec) in specs {
        is_well &= tell(&subject, check_session(client, spec).await);
    }
    Ok(is_well)
}

async fn check_rights(client: &Client) -> Result<()> {
    let mut missing = Vec::new();
    for resource in ["tezsessions", "tezdags"] {
        for verb in ["get", "list", "watch", "create", "patch", "delete"] {
            let what =
                json!({"group": GROUP, "resource": resource, "verb": verb, "namespace": client.default_namespace()});
            let review = from_value(json!({"spec": {"resourceAttributes": what}}))?;
            let reviews = Api::<SelfSubjectAccessReview>::all(client.clone());
            if !timely(reviews.create(&PostParams::default(), &review)).await?.status.is_some_and(|it| it.allowed) {
                missing.push(format!("{verb} {resource}"));
            }
        }
    }
    ensure!(missing.is_empty(), "you may not {}. Kubernetes' edit role gives these", missing.join(", "));
    Ok(())
}

/// Runs one task on a copy of the session, which meets its queue, quotas, limit ranges, image and volumes.
async fn check_session(client: &Client, spec: &Value) -> Result<()> {
    let spec: TezSessionSpec = manifest::decode(spec).map_err(|faults| anyhow::anyhow!("{faults}"))?;
    let spec = TezSessionSpec { suspend: None, template: None, recovery: None, log_directory: None, ..spec };
    let name = format!("doctor-{:08x}", rand::random::<u32>());
    let mut prepare = Vec::new();
    for volume in spec.volumes.iter().filter(|volume| volume.is_shared_and_writable()) {
        if let Some(claim) = volume.persistent_volume_claim.as_ref().and_then(|it| it.0["claimName"].as_str()) {
            check_claim(client, claim).await?;
        }
        let probe = format!("file://{}/.{name}", volume.mount_path);
        prepare.extend([json!({"mkdir": probe}), json!({"delete": probe})]);
    }
    let processor =
        json!({"class": "org.apache.tez.runtime.library.processor.SleepProcessor", "payload": {"text": "1"}});
    // With these clocks it goes by itself, if this command is interrupted.
    let trial = json!({"apiVersion": API_VERSION, "kind": "TezDag", "metadata": {"name": name}, "spec": {
        "session": compact(&spec), "pendingTimeout": "5m", "deadline": "5m", "ttlAfterFinished": "1m", "prepare": prepare,
        "graph": {"vertices": [{"name": "Trial", "parallelism": 1, "processor": processor}]},
    }});
    let dags = untyped::<TezDag>(client, client.default_namespace());
    admitted(dags.create(&PostParams::default(), &from_value(trial)?)).await?;
    let outcome = await_trial(async || status_of(&timely(dags.get(&name)).await?)).await;
    timely(dags.delete(&name, &Default::default())).await?;
    outcome
}

async fn check_claim(client: &Client, name: &str) -> Result<()> {
    let claim = timely(Api::<PersistentVolumeClaim>::default_namespaced(client.clone()).get_opt(name)).await?;
    let modes = claim.with_context(|| format!("there is no claim {name}"))?.spec.and_then(|spec| spec.access_modes);
    let is_shared = modes.iter().flatten().any(|mode| mode == "ReadWriteMany");
    ensure!(is_shared, "the claim {name} is not ReadWriteMany, so pods on a second node cannot mount it");
    Ok(())
}

async fn await_trial(status: impl AsyncFn() -> Result<DagStatus>) -> Result<()> {
    let mut last_progress = Instant::now();
    loop {
        let DagStatus { phase, reason, message, .. } = status().await?;
        match (phase, reason) {
            (Some(DagPhase::Succeeded), _) => return Ok(()),
            (Some(DagPhase::Failed), Some(Reason::PrepareFailed)) => {
                bail!("a volume cannot be written by the pods' user: {}", message.unwrap_or_default())
            }
            (Some(_), None | Some(Reason::Starting)) => last_progress = Instant::now(),
            (Some(phase), Some(reason)) if phase.is_finished() || last_progress.elapsed() > PATIENCE => {
                bail!("{reason}: {}", message.unwrap_or_default())
            }
            (None, _) if last_progress.elapsed() > PATIENCE => bail!("no operator serves this namespace"),
            _ => {}
        }
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
}
