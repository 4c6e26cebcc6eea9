//! `kubectl tez`.

mod describe;
mod files;
mod progress;
mod remote;
mod run;
mod site_files;

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use clap::Parser;

/// Runs and checks Tez DAGs
#[derive(Parser)]
#[command(name = "kubectl tez", bin_name = "kubectl tez", version)]
pub enum Command {
    /// Run the DAGs in these files, in order. Exits 0 only if all succeed
    Run(run::Arguments),
    /// Report every fault in these files. Needs neither a cluster nor Java
    Validate {
        /// Manifests in YAML or JSON; `-` is standard input
        #[arg(required = true)]
        files: Vec<PathBuf>,
    },
    /// Show a DAG's vertices and counters, or a session with its owner and DAGs
    Status(remote::Target),
    /// End a TezDag, or the DAG that a stock client is running
    Cancel(remote::Target),
    /// Write the site files with which Hive, Pig or any TezClient program finds the operator
    ClientConfig(remote::ClientConfig),
}

impl Command {
    pub async fn execute(self) -> Result<ExitCode> {
        match self {
            Self::Run(arguments) => return run::run(arguments).await,
            Self::Status(target) => target.status().await?,
            Self::Cancel(target) => target.cancel().await?,
            Self::ClientConfig(config) => config.write().await?,
            Self::Validate { files } => {
                let manifests = files::Manifests::load(&files, &Clone::clone)?;
                say(format_args!("valid: {} TezSession, {} TezDag", manifests.sessions, manifests.dags.len()));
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
