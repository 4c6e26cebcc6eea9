//! `kubectl tez`.

mod files;
mod progress;
mod run;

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
}

impl Command {
    pub async fn execute(self) -> Result<ExitCode> {
        match self {
            Self::Run(arguments) => run::run(arguments).await,
            Self::Validate { files } => {
                let manifests = files::Manifests::load(&files, &Clone::clone)?;
                say(format_args!("valid: {} TezSession, {} TezDag", manifests.sessions, manifests.dags.len()));
                Ok(ExitCode::SUCCESS)
            }
        }
    }
}

/// Unlike `println!`, this does not panic once a pipe has closed.
fn say(line: impl std::fmt::Display) {
    use std::io::Write;
    _ = writeln!(std::io::stdout(), "{line}");
}
