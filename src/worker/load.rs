//! Measures how busy the JVMs and the node are, by which the master decides whether another JVM would help.

use std::{collections::BTreeMap, time::Duration};

use procfs::{CurrentSI, KernelStats};
use tez_proto::Load;
use tokio::time::Instant;

use super::processes::Processes;

/// Time so far, in the kernel's ticks.
struct Ticks {
    idle: u64,
    by_jvm: BTreeMap<u64, u64>,
}

pub async fn measure(processes: &Processes, length: Duration) -> Load {
    let (before, started) = (ticks(processes), Instant::now());
    tokio::time::sleep(length).await;
    let after = ticks(processes);
    let of_one_core = started.elapsed().as_secs_f32() * procfs::ticks_per_second() as f32;
    let cores = |before: u64, after: u64| after.saturating_sub(before) as f32 / of_one_core;
    // A JVM that has only just started has had no time to use its core.
    let used = |(jvm, ticks): (&u64, &u64)| before.by_jvm.get(jvm).map_or(1.0, |before| cores(*before, *ticks));
    let jvm_cores = Vec::from_iter(after.by_jvm.iter().map(used));
    // This knows of a CPU limit on the pod, which the node's idle time does not show.
    let limit = std::thread::available_parallelism().map_or(1, usize::from) as f32;
    Load { spare_cores: cores(before.idle, after.idle).min(limit - jvm_cores.iter().sum::<f32>()), jvm_cores }
}

fn ticks(processes: &Processes) -> Ticks {
    let mut by_jvm = BTreeMap::new();
    for process in processes.list() {
        if let Some(jvm) = process.jvm {
            *by_jvm.entry(jvm).or_default() += process.cpu_ticks;
        }
    }
    let idle = KernelStats::current().map_or(0, |node| node.total.idle + node.total.iowait.unwrap_or(0));
    Ticks { idle, by_jvm }
}
