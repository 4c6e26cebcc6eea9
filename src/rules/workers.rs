//! How many workers there are. The master retires idle ones itself, since it alone knows who holds shuffle data.

use jiff::SignedDuration;

use super::{Action, Call, Exit, Pod, PodState, Rules, Why};
use crate::{
    api::{DagPhase, SessionPhase, TezSessionSpec, Time, Workers},
    pods,
    proto::{MasterState, Snapshot},
};

/// How long a failed worker keeps its place, which bounds the rate of new pods.
const REST: SignedDuration = SignedDuration::from_secs(10);

/// Why a worker that is needed is not there.
pub struct WorkerTrouble {
    pub why: Why,
    pub stage: Stage,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Unscheduled,
    Starting,
    Failed,
}

impl Rules<'_> {
    pub(super) fn scale_workers(&mut self, ending: bool) -> Option<WorkerTrouble> {
        let world = self.world;
        let master = world.master()?;
        let Some(snapshot) = world.snapshot().filter(|snapshot| snapshot.state() != MasterState::Initializing) else {
            self.start_first_worker(master, ending);
            return None;
        };
        let launch = master.launch.as_ref().filter(|_| !ending && snapshot.state() != MasterState::Shutdown)?;
        let start_timeout = world.live_session()?.spec.as_deref().unwrap_or(&launch.spec).start_timeout();
        let mut missing = wanted(&launch.spec.workers, snapshot);
        let mut troubles = Vec::new();
        // Tez asks only once a DAG has started, and a node or a disk may already be on its way for the first worker.
        let mut spares_one = missing == 0 && snapshot.workers.is_empty() && self.expects_tasks();
        for pod in world.workers().filter(|pod| pod.meta.deleted.is_none()) {
            if pod.is_live() && pod.application_id == master.application_id && snapshot.workers.contains(&pod.meta.name)
            {
                continue;
            }
            if let PodState::Ended { exit: Exit::Failed { cause }, .. } = &pod.state
                && !pod.went_with_node
                && snapshot.lost_workers.contains(&pod.meta.name)
            {
                self.call(Call::ReportFailure { pod: pod.meta.name.clone(), cause: cause.clone() });
            }
            let (trouble, over) = self.absent_worker(pod, start_timeout);
            let is_surplus = missing == 0 && pod.scheduled.is_none() && !std::mem::take(&mut spares_one);
            if over || pod.application_id != master.application_id || is_surplus {
                self.delete(pod);
            }
            // A pod that is still to attach, or has just failed, stands in for one that is missing.
            if missing > 0 && (pod.is_live() || trouble.is_some()) {
                missing -= 1;
                troubles.extend(trouble);
            }
        }
        self.add_workers(&launch.spec, missing, &mut troubles);
        troubles.into_iter().max_by_key(|trouble| trouble.stage)
    }

    /// A pod takes as long to start as Tez does, so the two start side by side.
    fn start_first_worker(&mut self, master: &Pod, ending: bool) {
        let world = self.world;
        let Some((launch, session)) = master.launch.as_ref().zip(world.live_session()) else { return };
        let is_starting = session.status.phase == Some(SessionPhase::Initializing)
            && matches!(master.state, PodState::Running { .. });
        if !ending && is_starting && self.expects_tasks() && world.workers().next().is_none() {
            self.add_workers(&launch.spec, 1, &mut Vec::new());
        }
    }

    fn expects_tasks(&self) -> bool {
        self.world.live_session().is_some_and(|session| session.client().is_some())
            || self.world.own_dags().any(|dag| matches!(dag.status.phase, Some(DagPhase::Queued | DagPhase::Running)))
    }

    /// Set once tasks have had no worker at all for this long.
    pub(super) fn starvation(&mut self, trouble: &WorkerTrouble, reason: &str, limit: SignedDuration) -> Option<Why> {
        let since = Time::from_millis(self.world.snapshot()?.starved_since_millis?);
        // A pod's own clock counts in whole seconds, and must not run out first.
        let timed_out = self.elapsed(since, limit - SignedDuration::from_secs(1));
        self.decision.needs_fresh_pods |= timed_out;
        timed_out.then(|| Why::new(reason, format!("no worker came within {limit:#}: {}", trouble.why.message)))
    }

    fn add_workers(&mut self, spec: &TezSessionSpec, missing: usize, troubles: &mut Vec<WorkerTrouble>) {
        let world = self.world;
        let is_free = |number: &u32| !world.pods.contains_key(&pods::worker_name(&world.name, *number));
        let numbers: Vec<u32> = (1..=spec.workers.max()).filter(is_free).take(missing).collect();
        self.pods_wanted = world.live_pods() + numbers.len() as u32;
        let mut waiting = |why| troubles.push(WorkerTrouble { why, stage: Stage::Unscheduled });
        self.hindrance_to_pods(&world.name).filter(|_| !numbers.is_empty()).into_iter().for_each(&mut waiting);
        if let Some(pod) = world.workers().find(|pod| pod.node_silent).filter(|_| numbers.len() < missing) {
            waiting(Why::new(
                "NodeUnreachable",
                format!("pod {} keeps its place, but its node does not answer", pod.meta.name),
            ));
        }
        let room = self.room(&world.name, spec) as usize;
        numbers.into_iter().take(room).for_each(|number| self.create(Action::CreateWorker { number }));
    }

    /// What keeps a worker from being attached, and whether to give it up.
    fn absent_worker(&mut self, pod: &Pod, start_timeout: Option<SignedDuration>) -> (Option<WorkerTrouble>, bool) {
        let trouble = |reason: &str, message: &str, stage| {
            Some(WorkerTrouble { why: Why::new(reason, format!("pod {}: {message}", pod.meta.name)), stage })
        };
        // One that was started ahead must not be given up before the tasks that wait for it.
        let starved =
            self.world.snapshot().and_then(|it| it.starved_since_millis).map(Time::from_millis).unwrap_or_default();
        let overdue = pod.scheduled.is_some_and(|since| self.elapsed(since.max(starved), start_timeout));
        let stage = match pod.scheduled {
            None => Stage::Unscheduled,
            Some(_) if overdue => Stage::Failed,
            Some(_) => Stage::Starting,
        };
        match &pod.state {
            PodState::Ended { exit: Exit::InOrder { .. }, .. } => (None, true),
            PodState::Ended { at, exit: Exit::Failed { cause } } => {
                (trouble("WorkerFailed", cause, Stage::Failed), self.elapsed(*at, REST))
            }
            PodState::Waiting(why) => (trouble(&why.reason, &why.message, stage), overdue),
            PodState::Running { .. } => {
                (trouble("Starting", "it has not reached the master yet", stage), overdue || pod.node_silent)
            }
        }
    }
}

/// How many workers are needed beside those attached.
fn wanted(workers: &Workers, snapshot: &Snapshot) -> usize {
    let share = |memory_mb: i32| 1.0 / f64::from((workers.memory_mb() / memory_mb.max(1)).max(1));
    let for_tasks: f64 = snapshot.demand.iter().map(|demand| f64::from(demand.count) * share(demand.memory_mb)).sum();
    let attached = snapshot.workers.len();
    // Three thirds must not round up to two.
    let for_tasks = (for_tasks - 1e-9).ceil() as usize;
    attached.saturating_add(for_tasks).max(workers.min() as usize).min(workers.max() as usize).saturating_sub(attached)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::proto::Demand;

    #[test]
    fn workers_follow_demand_between_min_and_max() {
        let workers = Workers { min: Some(1), max: Some(4), ..Default::default() };
        let wanted = |attached: usize, demand: &[(i32, i32)]| {
            let demand = demand.iter().map(|&(memory_mb, count)| Demand { memory_mb, count }).collect();
            wanted(&workers, &Snapshot { workers: vec![String::new(); attached], demand, ..Default::default() })
        };
        assert_eq!(wanted(0, &[]), 1);
        assert_eq!(wanted(1, &[]), 0);
        assert_eq!(wanted(0, &[(600, 3)]), 1);
        assert_eq!(wanted(1, &[(1024, 3)]), 2);
        assert_eq!(wanted(0, &[(1500, 2), (512, 1)]), 3);
        assert_eq!(wanted(1, &[(1024, 1000)]), 3);
        assert_eq!(wanted(0, &[(0, -5), (i32::MAX, i32::MAX)]), 4);
    }
}
