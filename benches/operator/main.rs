//! The parts of `make bench` that are not a stock client. benches/run.sh runs them, and each prints a line for each sample.

mod api;
mod finished;
mod history;
mod latency;
mod masters;
mod report;
mod scale;

use anyhow::{Result, bail};

#[tokio::main(worker_threads = 2)]
async fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["latency"] => latency::run().await,
        ["scale", sessions, dags] => scale::run(sessions.parse()?, dags.parse()?).await,
        ["finished", count] => finished::run(count.parse()?).await,
        ["history", database] => history::run(database.as_ref()).await,
        ["report", folder] => report::print(folder.as_ref()),
        #[cfg(target_os = "linux")]
        ["serve-shuffle", folder, port] => {
            let listener = std::net::TcpListener::bind(("127.0.0.1", port.parse()?))?;
            println!("ready");
            tez_worker::shuffle::Server::new(folder.into(), b"s".into(), "mapreduce_shuffle").serve(&listener);
            Ok(())
        }
        _ => bail!("use `make bench`"),
    }
}
