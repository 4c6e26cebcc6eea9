//! Ends the one JVM that outgrows the worker, before the kernel or the kubelet ends the whole pod.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use tokio::time::Instant;

use super::{
    jvm::{Handle, KillReason, WorkerContext},
    processes::Process,
    scratch::size_of,
};

pub const INTERVAL: Duration = Duration::from_millis(50);

pub struct Limits {
    memory_mb: i64,
    scratch_bytes: Option<u64>,
    next_disk_check: Instant,
}

impl Limits {
    pub fn new(memory_mb: i32, scratch_bytes: Option<u64>) -> Self {
        Self { memory_mb: memory_mb.into(), scratch_bytes, next_disk_check: Instant::now() }
    }

    pub fn enforce(&mut self, context: &WorkerContext, jvms: &mut BTreeMap<u64, Handle>) {
        // What a dying JVM still holds must not cost a second one its life.
        if jvms.values().any(|jvm| jvm.is_killed) {
            return;
        }
        let processes = context.processes.list();
        let found = self.check_memory(&processes, jvms).or_else(|| self.check_disk(context, &processes, jvms));
        if let Some((jvm, kill_reason)) =
            found.and_then(|(number, kill_reason)| Some((jvms.get_mut(&number)?, kill_reason)))
        {
            tracing::warn!("{}", kill_reason.cause);
            jvm.kill(kill_reason);
        }
    }

    fn check_memory(&self, processes: &[Process], jvms: &BTreeMap<u64, Handle>) -> Option<(u64, KillReason)> {
        let used_mb =
            |number: u64| (of(processes, number).map(Process::anonymous_bytes).sum::<u64>() >> 20).cast_signed();
        let uses: Vec<Use> = jvms
            .iter()
            .map(|(number, jvm)| Use { jvm: *number, used_mb: used_mb(*number), own_mb: jvm.memory_mb.into() })
            .collect();
        let Use { jvm, used_mb, own_mb } = *memory_hog(&uses, self.memory_mb)?;
        let cause = format!("the task's JVM was killed for using {used_mb} MiB of memory, where it has {own_mb} MiB");
        Some((jvm, KillReason { cause, files: Vec::new() }))
    }

    fn check_disk(
        &mut self,
        context: &WorkerContext,
        processes: &[Process],
        jvms: &BTreeMap<u64, Handle>,
    ) -> Option<(u64, KillReason)> {
        let (size, started) = (self.scratch_bytes?, Instant::now());
        if started < self.next_disk_check {
            return None;
        }
        let used = context.scratch.used_bytes();
        self.next_disk_check = Instant::now() + (started.elapsed() * 20).max(INTERVAL * 2);
        // The last tenth lets the other tasks write on while the one at fault is found.
        if used <= size / 10 * 9 {
            return None;
        }
        let writers = jvms.keys().map(|number| {
            let folder = context.scratch.jvm(*number);
            let open = of(processes, *number).flat_map(Process::files_being_written);
            let files: Vec<PathBuf> =
                open.filter(|file| context.scratch.holds(file) && !file.starts_with(&folder)).collect();
            (files.iter().chain([&folder]).map(|path| size_of(path)).sum::<u64>(), *number, files)
        });
        let (_, number, files) = writers.max()?;
        let cause = format!("the task's JVM was killed for filling the worker's scratch disk of {} MiB", size >> 20);
        Some((number, KillReason { cause, files }))
    }
}

fn of(processes: &[Process], jvm: u64) -> impl Iterator<Item = &Process> {
    processes.iter().filter(move |process| process.jvm == Some(jvm))
}

#[derive(Clone, Copy)]
struct Use {
    jvm: u64,
    used_mb: i64,
    own_mb: i64,
}

/// A JVM may borrow what the others leave unused.
fn memory_hog(uses: &[Use], worker_mb: i64) -> Option<&Use> {
    let overfull = uses.iter().map(|it| it.used_mb).sum::<i64>() > worker_mb;
    uses.iter().filter(|it| overfull && it.used_mb > it.own_mb).max_by_key(|it| it.used_mb - it.own_mb)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_full_worker_kills_and_only_the_jvm_furthest_over_its_share() {
        let hog = |used: [i64; 3]| {
            let uses: Vec<Use> = (1..)
                .zip(used)
                .zip([1000, 500, 500])
                .map(|((jvm, used_mb), own_mb)| Use { jvm, used_mb, own_mb })
                .collect();
            memory_hog(&uses, 2000).map(|it| it.jvm)
        };
        assert_eq!(hog([100, 1500, 100]), None);
        assert_eq!(hog([1010, 700, 400]), Some(2));
    }
}
