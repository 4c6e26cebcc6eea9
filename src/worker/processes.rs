//! The processes below the agent. It adopts every orphan, so nothing that a task starts can get away.

use std::{
    collections::BTreeMap,
    fs, io,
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
        let own = jvms.iter().filter(|(_, (jvm, _))| *jvm == number);
        own.for_each(|(id, _)| _ = kill(Pid::from_raw(-id), signal));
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
            strays.iter().for_each(|process| _ = kill(Pid::from_raw(process.id), Signal::SIGKILL));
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
            jvms.remove(&id.as_raw()).into_iter().for_each(|(_, sender)| _ = sender.send(code));
        }
    }

    fn jvms(&self) -> MutexGuard<'_, Jvms> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn list(jvms: &Jvms) -> Vec<Process> {
    let read = |id: i32| {
        let stat = fs::read(format!("/proc/{id}/stat")).ok()?;
        // The name before it may hold anything, brackets too.
        let after_name = str::from_utf8(stat.rsplit(|byte| *byte == b')').next()?).ok()?;
        let mut fields = after_name.split_whitespace().skip(1).map(str::parse::<i32>);
        let (parent, group) = (fields.next()?.ok()?, fields.next()?.ok()?);
        let marked = || mark_of(id).filter(|mark| jvms.values().any(|(number, _)| number == mark));
        Some(Process { id, parent, jvm: jvms.get(&group).map(|(number, _)| *number).or_else(marked) })
    };
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| read(entry.file_name().to_str()?.parse().ok()?)).collect()
}

fn mark_of(id: i32) -> Option<u64> {
    let environment = fs::read(format!("/proc/{id}/environ")).ok()?;
    let mut variables = environment.split(|byte| *byte == 0).filter_map(|variable| str::from_utf8(variable).ok());
    variables.find_map(|variable| variable.strip_prefix(MARK)?.strip_prefix('=')?.parse().ok())
}

impl Process {
    /// Its memory that no file backs, which is what the kernel cannot take back.
    pub fn anonymous_bytes(&self) -> u64 {
        let (Some(own), parent) = (anonymous_kib(self.id), anonymous_kib(self.parent)) else { return 0 };
        // Between vfork and exec, a child shows its parent's memory.
        if Some(own) == parent { 0 } else { own << 10 }
    }

    pub fn files_being_written(&self) -> Vec<PathBuf> {
        use std::os::unix::fs::PermissionsExt;
        let descriptors = fs::read_dir(format!("/proc/{}/fd", self.id)).into_iter().flatten().flatten();
        // A descriptor's link has the write bit if it was opened for writing.
        let writable =
            descriptors.filter(|link| link.metadata().is_ok_and(|link| link.permissions().mode() & 0o200 != 0));
        writable.filter_map(|link| fs::read_link(link.path()).ok()).collect()
    }
}

fn anonymous_kib(id: i32) -> Option<u64> {
    let status = String::from_utf8_lossy(&fs::read(format!("/proc/{id}/status")).ok()?).into_owned();
    status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.split_whitespace().next()?.parse().ok())
}
