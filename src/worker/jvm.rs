//! The life of one task JVM.

use std::{
    fs, io,
    net::IpAddr,
    path::PathBuf,
    pin::pin,
    process::{Child, Command},
    sync::{Arc, OnceLock},
    time::Duration,
};

use anyhow::Result;
use nix::sys::signal::Signal;
use tez_api::logs::last_words;
use tez_proto::{Exited, JvmInput, StartJvm, WorkerEvent};
use tokio::{
    io::AsyncWriteExt,
    net::unix::pipe,
    process::ChildStdin,
    sync::{mpsc, oneshot},
};

use super::{cache::Cache, output::forward, processes::Processes, scratch::Scratch};

const TIME_TO_EXIT: Duration = Duration::from_secs(3);

/// What all of a worker's JVMs share.
pub struct WorkerContext {
    pub scratch: Scratch,
    pub cache: Cache,
    pub processes: Arc<Processes>,
    pub address: IpAddr,
    /// Set by the welcome of a master that keeps the tasks' output.
    pub archive: OnceLock<mpsc::Sender<WorkerEvent>>,
}

pub struct Handle {
    pub memory_mb: i32,
    pub is_killed: bool,
    /// It is dropped with the assignment, which closes the JVM's standard input.
    inputs: Option<mpsc::UnboundedSender<JvmInput>>,
    orders: mpsc::UnboundedSender<Order>,
}

enum Order {
    Stop,
    Kill(KillReason),
}

/// Why a JVM is killed, and which files of its task must go with it.
pub struct KillReason {
    pub cause: String,
    pub files: Vec<PathBuf>,
}

impl Handle {
    pub fn prepare(&mut self, input: JvmInput) {
        if let Some(inputs) = &self.inputs {
            _ = inputs.send(input);
        }
    }

    pub fn assign(&mut self, input: JvmInput) {
        self.prepare(input);
        self.inputs = None;
    }

    pub fn stop(&mut self) {
        _ = self.orders.send(Order::Stop);
    }

    pub fn kill(&mut self, kill_reason: KillReason) {
        self.is_killed = true;
        _ = self.orders.send(Order::Kill(kill_reason));
    }
}

/// The future ends once the JVM, all that it started and its folder are gone.
pub fn start(context: Arc<WorkerContext>, start: StartJvm) -> (Handle, impl Future<Output = Exited>) {
    let ((inputs, input), (orders, received)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
    let handle = Handle { memory_mb: start.memory_mb, is_killed: false, inputs: Some(inputs), orders };
    let life = async move {
        let exited = live(&context, &start, input, received).await;
        let exited =
            exited.unwrap_or_else(|error| Exited { code: 1, diagnostics: format!("{error:#}"), ..Default::default() });
        tracing::info!(jvm = start.jvm, code = exited.code, "ended");
        _ = tokio::fs::remove_dir_all(context.scratch.jvm(start.jvm)).await;
        Exited { jvm: start.jvm, ..exited }
    };
    (handle, life)
}

async fn live(
    context: &Arc<WorkerContext>,
    start: &StartJvm,
    input: mpsc::UnboundedReceiver<JvmInput>,
    mut orders: mpsc::UnboundedReceiver<Order>,
) -> Result<Exited> {
    let (mut child, mut exit, output) = tokio::select! {
        launched = launch(context, start) => launched?,
        _ = orders.recv() => return Ok(Exited { code: 143, diagnostics: "stopped before it started".into(), ..Default::default() }),
    };
    tracing::info!(jvm = start.jvm, "started");
    let (number, shared) = (start.jvm, context.clone());
    let log = tokio::spawn(async move { forward(number, output, &shared.archive).await });
    let stdin = child.stdin.take().map(ChildStdin::from_std).transpose()?;
    let mut assigning = pin!(feed(context, number, input, stdin));
    let (mut kill_reason, mut stopping, mut is_assigned) = (None, false, false);
    let code = loop {
        let signal = tokio::select! {
            code = &mut exit => break code?,
            outcome = &mut assigning, if !is_assigned => {
                is_assigned = true;
                let Err(error) = outcome else { continue };
                kill_reason = Some(KillReason { cause: format!("{error:#}"), files: Vec::new() });
                Signal::SIGKILL
            }
            () = tokio::time::sleep(TIME_TO_EXIT), if stopping => Signal::SIGKILL,
            Some(order) = orders.recv() => match order {
                Order::Stop => { stopping = true; Signal::SIGTERM }
                Order::Kill(found) => { kill_reason = Some(found); Signal::SIGKILL }
            },
        };
        context.processes.signal(start.jvm, signal);
    };
    context.processes.kill_strays().await;
    let last_lines = tokio::time::timeout(TIME_TO_EXIT, log).await.ok().and_then(Result::ok).unwrap_or_default();
    let diagnostics = match kill_reason {
        Some(KillReason { cause, files }) => {
            for file in files.iter() {
                context.scratch.drop_attempt(file);
            }
            cause
        }
        None if code == 137 && !stopping => {
            "the task's JVM was killed (exit code 137), most likely for its memory".into()
        }
        None => format!("the task's JVM ended with exit code {code}: {}", last_words(&last_lines)),
    };
    Ok(Exited { jvm: start.jvm, code, diagnostics, log_tail: last_lines })
}

/// A JVM that was started ahead gets its files only now, and must have them before it reads on.
async fn feed(
    context: &WorkerContext,
    number: u64,
    mut inputs: mpsc::UnboundedReceiver<JvmInput>,
    stdin: Option<ChildStdin>,
) -> Result<()> {
    let Some(mut stdin) = stdin else { return Ok(()) };
    while let Some(input) = inputs.recv().await {
        for file in &input.files {
            context.cache.link(file, &context.scratch.jvm(number)).await?;
        }
        // A JVM that has ended says why by itself.
        _ = stdin.write_all(&input.bytes).await;
    }
    Ok(())
}

async fn launch(context: &WorkerContext, start: &StartJvm) -> Result<(Child, oneshot::Receiver<i32>, pipe::Receiver)> {
    let folder = context.scratch.jvm(start.jvm);
    fs::create_dir_all(folder.join("tmp"))?;
    for file in &start.files {
        context.cache.link(file, &folder).await?;
    }
    let (output, writer) = io::pipe()?;
    let mut command = Command::new("sh");
    command.args(["-c", &start.script]).current_dir(&folder);
    command
        .env("PWD", &folder)
        .env("LOCAL_DIRS", context.scratch.local())
        .env("NM_HOST", tez_api::names::hadoop_host(context.address));
    command.stdin(std::process::Stdio::piped()).stdout(writer.try_clone()?).stderr(writer);
    let output = pipe::Receiver::from_owned_fd(output.into())?;
    let (child, exit) = context.processes.spawn(start.jvm, &mut command)?;
    Ok((child, exit, output))
}
