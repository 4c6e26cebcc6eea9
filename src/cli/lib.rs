//! `kubectl tez`.
//!
//! Commands that take files read and check them all before anything is applied or run. Commands for a cluster only read
//! status and write specs or annotations, so the plugin needs no rights beyond a user's own and no route to any pod.
//! `local` runs the same rules as the operator with child processes in place of pods.
#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod client_config;
mod copy;
mod describe;
mod doctor;
mod files;
mod follow;
mod graph;
mod history;
mod import;
mod local;
mod logs;
mod past_logs;
mod progress;
mod remote;
mod rerun;
mod run_local;
mod run_remote;
mod schedules;
mod site_files;
mod top;
mod used_run;

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::{CommandFactory, Parser};
use remote::Target;

pub use tez_k8s::explained;

/// The exit codes that a shell gives for SIGINT and SIGTERM.
const INTERRUPTED: u8 = 130;
const TERMINATED: u8 = 143;

/// Runs and checks Tez DAGs
#[derive(Parser)]
#[command(name = "kubectl-tez", bin_name = "kubectl tez", version)]
pub enum Command {
    /// Apply these files and follow their DAGs. Exits 0 only if none fails. Ctrl-C cancels them; SIGTERM does not
    Run {
        /// Manifests in YAML or JSON; `-` is standard input
        #[arg(required = true)]
        files: Vec<PathBuf>,
        /// Do not wait for the DAGs
        #[arg(long, conflicts_with = "local")]
        detach: bool,
        #[command(flatten)]
        choices: copy::Choices,
        #[command(flatten)]
        cluster: remote::Cluster,
        /// Run on this machine, with no cluster. Needs a JDK and, the first time, Maven
        #[arg(long, conflicts_with = "Cluster")]
        local: bool,
        #[command(flatten, next_help_heading = "With --local")]
        here: run_local::Arguments,
    },
    /// Report every fault in these files. Needs neither a cluster nor Java
    Validate {
        /// Manifests in YAML or JSON; `-` is standard input
        #[arg(required = true)]
        files: Vec<PathBuf>,
    },
    /// Show a DAG's vertices and counters, or a session with its owner and DAGs
    Status {
        #[command(flatten)]
        target: Target,
        /// Print the status as it is stored
        #[arg(long, short)]
        output: Option<remote::Format>,
    },
    /// Show what a DAG's master, tasks or driver logged while it ran
    Logs {
        #[command(flatten)]
        target: Target,
        /// Go on until the DAG has finished
        #[arg(long, short)]
        follow: bool,
        /// Only the lines of this vertex
        #[arg(long)]
        vertex: Option<String>,
    },
    /// Draw the vertices of a TezDag or a running query with their progress, or a TezDag's pipeline
    Graph {
        #[command(flatten)]
        target: Target,
        /// Draw its pipeline although it has vertices
        #[arg(long)]
        pipeline: bool,
        #[arg(long, short, default_value = "text")]
        output: graph::Format,
    },
    /// List the runs that have ended, the newest first
    History(history::Runs),
    /// Say why a run failed or where its time went, and what would help
    Explain(history::Explain),
    /// Sum up the cores and memory that runs have taken
    Usage(history::Usage),
    /// Open the web pages, with your own rights
    Ui(history::Ui),
    /// Show what each queue and session uses, as cores/memory
    Top {
        #[command(flatten)]
        cluster: remote::Cluster,
        /// Show the sessions of every namespace
        #[arg(long, short = 'A', conflicts_with = "namespace")]
        all_namespaces: bool,
        #[arg(long, short)]
        output: Option<remote::Format>,
    },
    /// Tell what would stop a first job on this cluster, or what would be left out of a folder of site files
    Doctor(doctor::Arguments),
    /// Turn another scheduler's workflow into manifests
    #[command(subcommand)]
    Import(import::Import),
    /// End a TezDag's current run, or the DAG that a stock client is running
    Cancel(Target),
    /// Run a finished TezDag again, without touching its spec
    Rerun {
        #[command(flatten)]
        target: Target,
        /// Repeat all steps that come after it too
        #[arg(long)]
        downstream: bool,
    },
    /// Have a schedule run a range of past times, within its concurrency
    Backfill(schedules::BackfillArguments),
    /// Stop a session after its current DAG
    Suspend(Target),
    /// Let a suspended session run again
    Resume(Target),
    /// Write the site files with which Hive, Pig or any TezClient program finds the operator
    ClientConfig(client_config::ClientConfig),
    /// Print a script that completes `kubectl-tez` in this shell
    Completion { shell: clap_complete::Shell },
}

impl Command {
    pub async fn execute(self) -> Result<ExitCode> {
        match self {
            Self::Run { files, local: true, choices, here, .. } => return run_local::run(&files, &choices, here).await,
            Self::Run { files, detach, choices, cluster, .. } => {
                return run_remote::run(
                    files::Manifests::load(&files, &Clone::clone)?.with(&choices, &Clone::clone)?,
                    &cluster,
                    detach,
                )
                .await;
            }
            Self::Graph { target, pipeline, output } => graph::draw(&target, pipeline, output).await?,
            Self::Top { cluster, all_namespaces, output } => top::show(&cluster, all_namespaces, output).await?,
            Self::History(runs) => runs.show().await?,
            Self::Explain(explain) => explain.show().await?,
            Self::Usage(usage) => usage.show().await?,
            Self::Ui(ui) => ui.serve().await?,
            Self::Doctor(arguments) => return doctor::examine(&arguments).await,
            Self::Import(import) => import.print()?,
            Self::Validate { files } => {
                let manifests = files::Manifests::load(&files, &Clone::clone)?;
                let others = [(manifests.schedules, "TezSchedule"), (manifests.queues, "TezQueue")];
                let others = String::from_iter(
                    others.iter().filter(|(count, _)| *count > 0).map(|(count, kind)| format!(", {count} {kind}")),
                );
                say(format_args!("valid: {} TezSession, {} TezDag{others}", manifests.sessions, manifests.dags.len()));
            }
            Self::Status { target, output } => target.status(output).await?,
            Self::Logs { target, follow, vertex } => logs::show(&target, follow, vertex.as_deref()).await?,
            Self::Cancel(target) => target.cancel().await?,
            Self::Rerun { target, downstream } => rerun::rerun(&target, downstream).await?,
            Self::Backfill(arguments) => schedules::backfill(&arguments).await?,
            Self::Suspend(target) => target.suspend(true).await?,
            Self::Resume(target) => target.suspend(false).await?,
            Self::ClientConfig(config) => config.write().await?,
            Self::Completion { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "kubectl-tez", &mut script);
                say(String::from_utf8(script)?);
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Unlike `println!`, this does not panic once a pipe has closed.
fn say(line: impl std::fmt::Display) {
    use std::io::Write;
    _ = writeln!(std::io::stdout(), "{line}");
}
