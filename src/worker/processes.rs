//! The processes below the agent. It adopts every orphan, so nothing that a task starts can get away.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    io,
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Child, Command},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use nix::{
    sys::{
        signal::{Signal, kill},
        wait::{WaitPidFlag, WaitStatus, waitpid},
    },
    unistd::Pid,
};
use procfs::process::{FDPermissions, FDTarget};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::oneshot,
};

/// Tells whose a process is after it has left its JVM's process group.
const MARK: &str = "TEZ_OPERATOR_JVM";

/// The living JVMs by process id, each with its number and whoever waits for its exit code.
type Jvms = BTreeMap<i32, (u64, oneshot::Sender<i32>)>;

#[derive(Clone)]
pub struct Processes(Arc<Mutex<Jvms>>);

pub struct Process {
    pub id: i32,
    parent: i32,
    /// The living JVM that it is or belongs to.
    pub jvm: Option<u64>,
    pub cpu_ticks: u64,
}

impl Processes {
    pub fn adopt() -> io::Result<Self> {
        nix::sys::prctl::set_child_subreaper(true)?;
        let (processes, mut deaths) = (Self(Arc::default()), signal(SignalKind::child())?);
        let reaper = processes.clone();
        tokio::spawn(async move {
            while deaths.recv().await.is_some() {
                reaper.reap();
            }
        });
        Ok(processes)
    }

    /// The child is never to be waited for: its exit code comes through the receiver.
    pub fn spawn(&self, number: u64, command: &mut Command) -> io::Result<(Child, oneshot::Receiver<i32>)> {
        let mut jvms = self.jvms();
        let child = command.env(MARK, number.to_string()).process_group(0).spawn()?;
        let (sender, code) = oneshot::channel();
        jvms.insert(child.id().cast_signed(), (number, sender));
        Ok((child, code))
    }

    pub fn signal(&self, number: u64, signal: Signal) {
        let jvms = self.jvms();
        if let Some((id, _)) = jvms.iter().find(|(_, (jvm, _))| *jvm == number) {
            _ = kill(Pid::from_raw(-id), signal);
        }
    }

    /// Returns once every process that belongs to no living JVM has gone. Each one's children are adopted in turn.
    pub async fn kill_strays(&self) {
        let agent = std::process::id().cast_signed();
        loop {
            let mut strays = self.list();
            strays.retain(|process| process.parent == agent && process.jvm.is_none());
            if strays.is_empty() {
                return;
            }
            for process in strays.iter() {
                _ = kill(Pid::from_raw(process.id), Signal::SIGKILL);
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }

    pub fn list(&self) -> Vec<Process> {
        list(&self.jvms())
    }

    fn reap(&self) {
        let mut jvms = self.jvms();
        loop {
            let (id, code) = match waitpid(None, Some(WaitPidFlag::WNOHANG)) {
                Ok(WaitStatus::Exited(id, code)) => (id, code),
                Ok(WaitStatus::Signaled(id, signal, _)) => (id, 128 + signal as i32),
                _ => return,
            };
            if let Some((_, sender)) = jvms.remove(&id.as_raw()) {
                _ = sender.send(code);
            }
        }
    }

    fn jvms(&self) -> MutexGuard<'_, Jvms> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn list(jvms: &Jvms) -> Vec<Process> {
    let mut found = Vec::new();
    // A process may end at any moment, and is then passed over.
    for process in procfs::process::all_processes().into_iter().flatten().flatten() {
        let Ok(stat) = process.stat() else { continue };
        let jvm = match jvms.get(&stat.pgrp) {
            Some((number, _)) => Some(*number),
            None => mark_of(&process).filter(|mark| jvms.values().any(|(number, _)| number == mark)),
        };
        found.push(Process { id: stat.pid, parent: stat.ppid, jvm, cpu_ticks: stat.utime + stat.stime });
    }
    found
}

fn mark_of(process: &procfs::process::Process) -> Option<u64> {
    process.environ().ok()?.get(OsStr::new(MARK))?.to_str()?.parse().ok()
}

impl Process {
    /// Its memory that no file backs, which is what the kernel cannot take back.
    pub fn anonymous_bytes(&self) -> u64 {
        let Some(own) = anonymous_pages(self.id) else { return 0 };
        // Between vfork and exec, a child shows its parent's memory.
        if Some(own) == anonymous_pages(self.parent) { 0 } else { own * procfs::page_size() }
    }

    pub fn files_being_written(&self) -> Vec<PathBuf> {
        let mut files = Vec::new();
        for descriptor in procfs::process::Process::new(self.id).and_then(|it| it.fd()).into_iter().flatten().flatten()
        {
            if descriptor.mode().contains(FDPermissions::WRITE)
                && let FDTarget::Path(path) = descriptor.target
            {
                files.push(path);
            }
        }
        files
    }
}

/// This reads `statm`, since `status` does not parse if a task has given its process a name that is not UTF-8.
fn anonymous_pages(id: i32) -> Option<u64> {
    let memory = procfs::process::Process::new(id).ok()?.statm().ok()?;
    Some(memory.resident.saturating_sub(memory.shared))
}
