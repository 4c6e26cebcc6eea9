use std::process::ExitCode;

use clap::Parser;
use tez_cli::{Command, explained};

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    Command::parse().execute().await.unwrap_or_else(|error| {
        eprintln!("error: {}", explained(&error));
        ExitCode::FAILURE
    })
}
