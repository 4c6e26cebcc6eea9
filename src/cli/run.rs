//! `kubectl tez run`.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use tokio::sync::mpsc;

use super::{
    files::{Manifests, Work},
    progress::Progress,
    say,
};
use crate::{
    api::{DagPhase, DagStatus, TezSessionSpec},
    local::{self, LocalSession, Options, Runtime},
    plan::paths::Base,
    signals,
};

const INTERRUPTED: u8 = 130;

#[derive(clap::Args)]
pub struct Arguments {
    /// Run on this machine, with no cluster. Needs a JDK and, the first time, Maven
    #[arg(long, required = true)]
    local: bool,
    /// The working directory [default: the first file's folder]
    #[arg(long)]
    dir: Option<PathBuf>,
    /// A folder with any of core-site.xml, hdfs-site.xml, mapred-site.xml and tez-site.xml
    #[arg(long, value_name = "DIR")]
    conf_dir: Option<PathBuf>,
    /// Wait for a Java debugger on this port of 127.0.0.1, and turn all time limits off
    #[arg(long, value_name = "PORT", num_args = 0..=1, require_equals = true, default_missing_value = "5005")]
    debug: Option<u16>,
    /// Show Tez's log and the tasks' output
    #[arg(long, short)]
    verbose: bool,
    /// Manifests in YAML or JSON; `-` is standard input
    #[arg(required = true)]
    files: Vec<PathBuf>,
}

pub async fn run(arguments: Arguments) -> Result<ExitCode> {
    let directory = working_directory(&arguments)?;
    let base = Base::new(Some(&format!("file://{directory}"))).map_err(anyhow::Error::msg)?;
    let localize = |spec: &TezSessionSpec| local::localized(spec, &directory, arguments.debug.is_some());
    let dags = Manifests::load(&arguments.files, &localize)?.dags;
    ensure!(!dags.is_empty(), "these files hold no TezDag");
    let site_folder = arguments.conf_dir.as_deref().map(folder).transpose()?;

    let mut interrupts = signals::interrupts()?;
    let runtime = tokio::select! {
        runtime = Runtime::find(|| eprintln!("Building the Java runtime with Maven. This happens once.")) => runtime?,
        _ = interrupts.recv() => return Ok(INTERRUPTED.into()),
    };
    let log =
        (!arguments.verbose).then(|| tempfile::Builder::new().prefix("tez-").suffix(".log").tempfile()).transpose()?;
    let options = Options {
        runtime,
        site_folder,
        debug_port: arguments.debug,
        log: log.as_ref().map(|log| log.as_file().try_clone()).transpose()?,
    };

    let mut code = 0;
    for batch in dags.chunk_by(|a, b| a.session_key.is_some() && a.session_key == b.session_key) {
        arguments.debug.iter().for_each(|port| say(format_args!("Waiting for a debugger on 127.0.0.1:{port}")));
        let mut session = LocalSession::new(&options, localize(&batch[0].session));
        let outcome = run_batch(&mut session, batch, &base, &mut interrupts).await;
        session.close().await;
        code = code.max(outcome?);
        if code == INTERRUPTED {
            return Ok(code.into());
        }
    }
    if let Some(log) = log.filter(|_| code != 0) {
        eprintln!("Tez's log is in {}", log.keep()?.1.display());
    }
    Ok(code.into())
}

/// Returns the exit code.
async fn run_batch(
    session: &mut LocalSession<'_>,
    batch: &[Work],
    base: &Base,
    interrupts: &mut mpsc::UnboundedReceiver<()>,
) -> Result<u8> {
    let mut code = 0;
    let ignored: BTreeSet<String> =
        batch.iter().flat_map(|work| local::cluster_only(&work.session, &work.spec)).collect();
    if !ignored.is_empty() {
        say(format_args!("These settings take effect only on a cluster: {}", Vec::from_iter(ignored).join(", ")));
    }
    for work in batch {
        let mut progress = Progress::new(&work.name);
        let (status, interrupted) =
            session.run(&work.name, &work.spec, interrupts, |status| progress.show(status)).await?;
        progress.finish();
        report(work, &status, base);
        if interrupted {
            return Ok(INTERRUPTED);
        }
        code = code.max(u8::from(status.phase != Some(DagPhase::Succeeded)));
    }
    Ok(code)
}

fn report(work: &Work, status: &DagStatus, base: &Base) {
    let text = |field: &Option<String>| field.clone().unwrap_or_default();
    if let Some(phase @ (DagPhase::Failed | DagPhase::Killed)) = status.phase {
        return eprintln!("{}: {phase:?} ({}): {}", work.name, text(&status.reason), text(&status.message));
    }
    say(format_args!("{}: Succeeded in {}", work.name, text(&status.duration)));
    let of_vertices = work.spec.graph.iter().flat_map(|graph| &graph.vertices).flat_map(|vertex| &vertex.sinks);
    let of_groups = work.spec.graph.iter().flat_map(|graph| &graph.groups).flat_map(|group| &group.sinks);
    for location in of_vertices.chain(of_groups).filter_map(|sink| base.resolve(sink.path.as_ref()?).ok()) {
        say(format_args!("{}: the result is in {}", work.name, location.local().unwrap_or(location.to_string())));
    }
}

fn working_directory(arguments: &Arguments) -> Result<String> {
    let beside_first_file = arguments.files.first().and_then(|file| file.parent()).filter(|parent| parent.is_dir());
    let directory = folder(arguments.dir.as_deref().or(beside_first_file).unwrap_or(Path::new(".")))?;
    directory.to_str().map(str::to_owned).with_context(|| format!("the name of {} is not UTF-8", directory.display()))
}

fn folder(path: &Path) -> Result<PathBuf> {
    path.canonicalize()
        .ok()
        .filter(|path| path.is_dir())
        .with_context(|| format!("there is no folder {}", path.display()))
}
