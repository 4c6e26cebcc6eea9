//! `kubectl tez history`, `explain`, `usage` and `ui`.

use std::{fs, io::IsTerminal, net::Ipv4Addr};

use anyhow::{Context, Result};
use tez_history::{
    Grouping, History, Search, Store, explain, since, view,
    web::{self, Viewer},
};
use tez_k8s::signals;
use tokio::net::TcpListener;

use super::{
    remote::{Cluster, Format},
    say,
};

/// Whose history it is.
#[derive(clap::Args)]
pub struct Place {
    /// The runs of every namespace that you may see
    #[arg(long, short = 'A', conflicts_with = "namespace")]
    all_namespaces: bool,
    /// The runs of `run --local`
    #[arg(long, conflicts_with = "Cluster")]
    local: bool,
    #[command(flatten)]
    cluster: Cluster,
}

#[derive(clap::Args)]
pub struct Runs {
    /// Any part of a run's name, ids, user, error or first 1,000 bytes of SQL
    text: Option<String>,
    /// Only this end user's
    #[arg(long)]
    user: Option<String>,
    #[arg(long, ignore_case = true)]
    phase: Option<Phase>,
    /// Only those that ended within this long, such as 24h or 7d, or after this date or time
    #[arg(long, value_parser = since)]
    since: Option<i64>,
    /// How many at most
    #[arg(long, default_value = "100", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    limit: u32,
    #[arg(long, short)]
    output: Option<Format>,
    #[command(flatten)]
    place: Place,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
#[value(rename_all = "verbatim")]
enum Phase {
    Succeeded,
    Failed,
    Killed,
    Skipped,
}

#[derive(clap::Args)]
pub struct Explain {
    /// A name, or the id of a run, DAG, application or query. It stands for its latest run
    id: String,
    #[arg(long, short)]
    output: Option<Format>,
    #[command(flatten)]
    place: Place,
}

#[derive(clap::Args)]
pub struct Usage {
    #[arg(long, default_value = "user")]
    by: Grouping,
    /// Only the runs that ended within this long, such as 24h or 7d, or after this date or time
    #[arg(long, value_parser = since)]
    since: Option<i64>,
    #[arg(long, short)]
    output: Option<UsageFormat>,
    #[command(flatten)]
    place: Place,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum UsageFormat {
    Json,
    Csv,
}

#[derive(clap::Args)]
pub struct Ui {
    /// The port on 127.0.0.1, or 0 for any. Clients' tracking URLs have the default
    #[arg(long, default_value = "8417")]
    port: u16,
    /// Show the runs of `run --local`
    #[arg(long, conflicts_with = "Cluster")]
    local: bool,
    #[command(flatten)]
    cluster: Cluster,
}

pub async fn local_store() -> Result<Store> {
    let folder = dirs::data_local_dir().context("there is no home folder")?.join("tez-operator");
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    Store::open_file(&folder.join("history.db")).await.with_context(|| format!("in {}", folder.display()))
}

impl Place {
    /// With the namespace, which is empty for all.
    async fn open(&self) -> Result<(History, String)> {
        if self.local {
            return Ok((History::Stored(local_store().await?, None), String::new()));
        }
        let config = self.cluster.config().await?;
        let namespace = if self.all_namespaces { String::new() } else { config.default_namespace.clone() };
        Ok((History::of_cluster(config)?, namespace))
    }
}

impl Runs {
    pub async fn show(self) -> Result<()> {
        let (history, namespace) = self.place.open().await?;
        let search = Search {
            namespace,
            text: self.text.unwrap_or_default(),
            user: self.user.unwrap_or_default(),
            phase: self.phase.map(|phase| format!("{phase:?}")).unwrap_or_default(),
            since: self.since.unwrap_or(0),
            limit: self.limit,
            ..Default::default()
        };
        let runs = history.search(&search).await?;
        match self.output {
            Some(format) => format.print(&serde_json::to_value(&runs)?)?,
            None => say(view::runs::table("", &runs).as_text()),
        }
        if runs.len() == self.limit as usize {
            eprintln!("These are the newest {}. See --limit.", self.limit);
        }
        Ok(())
    }
}

impl Explain {
    pub async fn show(self) -> Result<()> {
        let (history, namespace) = self.place.open().await?;
        let record = history.find(Some(&namespace), &self.id).await?;
        let record =
            record.with_context(|| format!("history has no run `{}`; a run is recorded when it ends", self.id))?;
        let explanation = explain::explain(&record, &history.earlier(&record.summary).await?);
        match self.output {
            Some(format) => format.print(&serde_json::to_value(explanation)?)?,
            None => say(view::run::findings(explanation).as_text()),
        }
        Ok(())
    }
}

impl Usage {
    pub async fn show(mut self) -> Result<()> {
        self.place.all_namespaces |= self.by == Grouping::Namespace && self.place.cluster.namespace.is_none();
        let (history, namespace) = self.place.open().await?;
        let search = Search { namespace, by: self.by, since: self.since.unwrap_or(0), ..Default::default() };
        let rows = history.usage(&search).await?;
        match self.output {
            Some(UsageFormat::Json) => Format::Json.print(&serde_json::to_value(rows)?)?,
            Some(UsageFormat::Csv) => {
                let mut file = csv::Writer::from_writer(std::io::stdout());
                for mut row in rows {
                    // A spreadsheet would run such a name as a formula.
                    if row.name.starts_with(['=', '+', '-', '@', '\t', '\r']) {
                        row.name.insert(0, '\'');
                    }
                    file.serialize(row)?;
                }
                file.flush()?;
            }
            None => say(view::runs::usage(self.by, &rows).as_text()),
        }
        Ok(())
    }
}

impl Ui {
    pub async fn serve(self) -> Result<()> {
        let viewer = if self.local {
            Viewer { history: History::Stored(local_store().await?, None), client: None }
        } else {
            let config = self.cluster.config().await?;
            Viewer { history: History::of_cluster(config.clone())?, client: Some(config.try_into()?) }
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, self.port)).await;
        let listener = listener.with_context(|| format!("cannot listen on port {}; see --port", self.port))?;
        let announce = |url: &str| {
            say(format_args!("Serving until Ctrl-C at {url}"));
            if std::io::stdout().is_terminal() {
                // A browser in the terminal would block. The link is printed, so a failure does no harm.
                let url = url.to_owned();
                std::thread::spawn(move || webbrowser::open(&url));
            }
        };
        let mut interrupts = signals::interrupts()?;
        tokio::select! {
            served = web::serve_on_loopback(listener, viewer, announce) => served,
            _ = interrupts.recv() => Ok(()),
        }
    }
}
