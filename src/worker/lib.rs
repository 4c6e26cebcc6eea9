//! A worker's agent, which does for one pod what a NodeManager does for a YARN node.
//!
//! It attaches to its master by one stream. It starts and stops task JVMs as the master says, fetches their files, passes
//! on their output, carries their calls to the master, and serves their shuffle data in Tez's own protocol.
//!
//! The agent is its container's first process and ends when the stream does, so no task outlives its master. It adopts
//! every process that a task leaves behind. When memory or disk runs out, it kills the one JVM at fault before the kernel
//! or the kubelet would take the whole pod. It never calls Kubernetes.
#![cfg(target_os = "linux")]
#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

mod cache;
mod jvm;
mod limits;
mod load;
mod output;
mod processes;
mod scratch;
pub mod shuffle;
mod tunnel;

use std::{
    collections::BTreeMap,
    fs,
    net::{IpAddr, SocketAddr, TcpListener},
    path::Path,
    sync::{Arc, OnceLock},
    time::Duration,
};

use anyhow::{Context as _, Result};
use cache::Cache;
use jvm::{Handle, WorkerContext};
use limits::Limits;
use processes::Processes;
use scratch::Scratch;
use tez_api::names::{CREDENTIALS_FOLDER, MASTER_PORT, SCRATCH_FOLDER, hadoop_host};
use tez_proto::{
    Certificate, Exited, Hello, PROTOCOL, Welcome, WorkerCommand, WorkerEvent, worker_command::Command,
    worker_event::Event, workers_client::WorkersClient,
};
use tokio::{sync::mpsc, task::JoinSet, time::Instant};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Code, Status, transport::Channel};

/// With the ping before it, less than the master waits, so tasks have ended before they are started elsewhere.
const PATIENCE: Duration = Duration::from_secs(20);

const TIME_TO_START: Duration = Duration::from_mins(5);
/// A network may let the operator reach masters only.
const TIME_TO_HEAR: Duration = Duration::from_secs(20);

#[derive(Clone, Debug, clap::Args)]
pub struct Options {
    /// The master's address. Without it, the worker waits for the operator to tell it
    #[arg(long)]
    master: Option<IpAddr>,
    /// The name in the master's certificate
    #[arg(long)]
    master_name: String,
    /// How much the tasks may keep on disk
    #[arg(long)]
    scratch_bytes: Option<u64>,
    /// This pod's name
    #[arg(long, env = "TEZ_OPERATOR_POD")]
    pod: String,
    /// This pod's address
    #[arg(long, env = "TEZ_OPERATOR_ADDRESS")]
    address: IpAddr,
    /// The Kubernetes node
    #[arg(long, env = "TEZ_OPERATOR_NODE")]
    node: String,
}

struct Agent {
    context: Arc<WorkerContext>,
    jvms: BTreeMap<u64, Handle>,
    lives: JoinSet<Exited>,
    events: mpsc::Sender<WorkerEvent>,
    /// Set by the master's welcome.
    limits: Option<Limits>,
}

/// As a container's first process, it takes every task along when it returns.
pub async fn run(options: Options, stop: impl Future<Output = ()>) -> Result<()> {
    let reason = tokio::select! {
        served = serve(options) => served.map(|()| "Dismissed")?,
        () = stop => "Terminated",
    };
    Ok(fs::write("/dev/termination-log", format!("Stopped: {reason}"))?)
}

async fn serve(options: Options) -> Result<()> {
    let scratch = Scratch::create(Path::new(SCRATCH_FOLDER)).context(
        "cannot write to the scratch disk; a volume of a storage class may need an fsGroup in the podTemplate",
    )?;
    let read = |name: &str| fs::read_to_string(Path::new(CREDENTIALS_FOLDER).join(name));
    let authority = read("ca.crt")?;
    let own = Certificate { certificate: read("worker.crt")?, key: read("worker.key")? };
    let master = match options.master {
        Some(address) => address,
        None => {
            let listener = tokio::net::TcpListener::bind((options.address, MASTER_PORT)).await?;
            tracing::info!("waiting for the master's address");
            match tokio::time::timeout(TIME_TO_HEAR, tez_proto::introduction::hear(listener, &authority, &own)).await {
                Ok(heard) => heard?,
                Err(_) => {
                    tracing::info!("the operator has not called, and will give the address to the next worker");
                    return Ok(());
                }
            }
        }
    };
    tunnel::open(master, &options.master_name, &authority).await?;
    let processes = Arc::new(Processes::adopt()?);
    loop {
        let client = WorkersClient::new(connect(master, &options.master_name, &authority, &own).await?)
            .max_decoding_message_size(64 << 20);
        let context = WorkerContext {
            cache: Cache::new(client.clone(), scratch.files()),
            processes: processes.clone(),
            address: options.address,
            archive: OnceLock::new(),
            scratch: scratch.clone(),
        };
        let (events, outgoing) = mpsc::channel(64);
        let mut agent =
            Agent { context: Arc::new(context), jvms: BTreeMap::new(), lives: JoinSet::new(), events, limits: None };
        match agent.attach(client, outgoing, &options, &own).await {
            // A standby makes way for a master that needs a JVM of its own, and that one knows nothing of ours.
            Err(error) if error.downcast_ref::<Status>().is_some_and(|it| it.code() == Code::Aborted) => {
                agent.jvms.values_mut().for_each(Handle::stop);
                agent.lives.join_all().await;
                tokio::time::sleep(Duration::from_millis(30)).await;
            }
            outcome => return outcome,
        }
    }
}

/// The master may still be starting, and a NetworkPolicy can take a moment to admit a new pod.
async fn connect(master: IpAddr, name: &str, authority: &str, own: &Certificate) -> Result<Channel> {
    let (address, started) = (SocketAddr::new(master, MASTER_PORT), Instant::now());
    loop {
        match tez_proto::dial(address, name, authority, own, PATIENCE).await {
            Err(_) if started.elapsed() < TIME_TO_START => {
                tokio::time::sleep((started.elapsed() / 50).max(Duration::from_millis(30))).await
            }
            outcome => return outcome.with_context(|| format!("cannot reach the master at {address}")),
        }
    }
}

impl Agent {
    /// Returns when the master sends this worker away.
    async fn attach(
        &mut self,
        mut client: WorkersClient<Channel>,
        outgoing: mpsc::Receiver<WorkerEvent>,
        options: &Options,
        own: &Certificate,
    ) -> Result<()> {
        let (pod, node) = (options.pod.clone(), options.node.clone());
        let hello = Hello { protocol: PROTOCOL, pod, address: hadoop_host(options.address), node };
        self.events.send(WorkerEvent { event: Some(Event::Hello(hello)) }).await?;
        let mut commands = client.attach(ReceiverStream::new(outgoing)).await?.into_inner();
        let mut checks = tokio::time::interval(limits::INTERVAL);
        checks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                command = commands.message() => match command.context("lost the master")? {
                    Some(WorkerCommand { command: Some(command) }) => self.obey(command, options, own)?,
                    Some(_) => {}
                    None => return Ok(()),
                },
                Some(exited) = self.lives.join_next() => {
                    let exited = exited?;
                    self.jvms.remove(&exited.jvm);
                    self.events.send(WorkerEvent { event: Some(Event::Exited(exited)) }).await?;
                }
                _ = checks.tick(), if self.limits.is_some() && !self.jvms.is_empty() => {
                    if let Some(limits) = &mut self.limits {
                        limits.enforce(&self.context, &mut self.jvms);
                    }
                }
            }
        }
    }

    fn begin_work(&mut self, welcome: Welcome, options: &Options, own: &Certificate) -> Result<()> {
        let listener = TcpListener::bind(SocketAddr::new(options.address, u16::try_from(welcome.shuffle_port)?))?;
        let context = self.context.clone();
        let mut server =
            shuffle::Server::new(context.scratch.local(), welcome.shuffle_secret, &welcome.shuffle_service);
        if welcome.encrypts_shuffle {
            server.tls = Some(tez_proto::tls::server(own)?);
        }
        std::thread::spawn(move || server.serve(&listener));
        if welcome.keeps_logs {
            _ = context.archive.set(self.events.clone());
        }
        tokio::spawn(async move { context.cache.fetch_ahead(welcome.likely_files).await });
        self.limits = Some(Limits::new(welcome.memory_mb, options.scratch_bytes));
        tracing::info!("attached to the master");
        Ok(())
    }

    fn obey(&mut self, command: Command, options: &Options, own: &Certificate) -> Result<()> {
        match command {
            Command::Welcome(welcome) => self.begin_work(welcome, options, own)?,
            Command::Start(start) => {
                let number = start.jvm;
                let (handle, life) = jvm::start(self.context.clone(), start);
                self.jvms.insert(number, handle);
                self.lives.spawn(life);
            }
            Command::Prepare(input) => {
                if let Some(jvm) = self.jvms.get_mut(&input.jvm) {
                    jvm.prepare(input);
                }
            }
            Command::Assign(assign) => {
                if let Some(jvm) = self.jvms.get_mut(&assign.jvm) {
                    jvm.assign(assign);
                }
            }
            Command::Stop(number) => {
                if let Some(jvm) = self.jvms.get_mut(&number) {
                    jvm.stop();
                }
            }
            Command::DagEnded(number) => {
                let context = self.context.clone();
                if let Some(archive) = context.archive.get().cloned() {
                    tokio::spawn(
                        async move { archive.send(WorkerEvent { event: Some(Event::Flushed(number)) }).await },
                    );
                }
                tokio::task::spawn_blocking(move || {
                    context.scratch.drop_dag(number);
                    context.cache.prune();
                });
            }
            Command::MeasureMillis(millis) => {
                let (context, events) = (self.context.clone(), self.events.clone());
                tokio::spawn(async move {
                    let load = load::measure(&context.processes, Duration::from_millis(millis.into())).await;
                    events.send(WorkerEvent { event: Some(Event::Load(load)) }).await
                });
            }
        }
        Ok(())
    }
}
