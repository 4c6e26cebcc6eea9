//! The kubelet, and masters, workers and drivers that behave as the runtime and the agent do.

use std::collections::{BTreeMap, BTreeSet};

use tez_api::{DriverResult, Reason, Time};
use tez_proto::{Demand, MasterState, Outcome, Run, Snapshot};
use tez_rules::{Call, Exit, Kind, Pod, PodState};

use crate::{Check, Simulation};

#[derive(Default)]
pub struct Machines {
    /// By the UID of their pods.
    pub masters: BTreeMap<String, Master>,
    /// Each running worker's master, and the run whose task it has.
    pub workers: BTreeMap<String, (String, Option<String>)>,
    /// The key in the Secret of each driver's pod that has one, and of each that runs.
    pub secrets: BTreeMap<String, String>,
    pub drivers: BTreeMap<String, String>,
}

#[derive(Default)]
pub struct Master {
    pub frozen: bool,
    pub current: Option<String>,
    pub results: BTreeMap<String, Outcome>,
    seen: BTreeSet<String>,
    begun: BTreeSet<String>,
    killed: bool,
    /// Whether Tez has taken the kill before it began to commit.
    doomed: bool,
    worker_limit: Option<u32>,
    stop: Option<String>,
    idle_since: Time,
    /// A replacement that has not been given its DAG yet.
    awaits_resume: bool,
}

impl Machines {
    pub fn is_running(&self) -> bool {
        self.running().next().is_some()
    }

    /// The keys of which anything runs.
    pub fn running(&self) -> impl Iterator<Item = &String> {
        let tasks = self.workers.values().filter_map(|(_, task)| task.as_ref());
        self.masters.values().filter_map(|master| master.current.as_ref()).chain(tasks).chain(self.drivers.values())
    }
}

impl Simulation {
    pub fn snapshot(&self, uid: &str) -> Option<Snapshot> {
        let master = self.machines.masters.get(uid).filter(|master| !master.frozen)?;
        let is_attached = |pod: &&Pod| self.machines.workers.get(&pod.meta.uid).is_some_and(|(to, _)| to == uid);
        let workers: Vec<String> =
            self.api.pods.values().filter(is_attached).map(|pod| pod.meta.name.clone()).collect();
        let runs = master
            .results
            .iter()
            .map(|(key, outcome)| (key, *outcome))
            .chain(master.current.iter().map(|key| (key, Outcome::None)));
        let state = match (&master.current, &master.stop) {
            (Some(_), _) => MasterState::Running,
            (None, Some(_)) => MasterState::Shutdown,
            (None, None) => MasterState::Ready,
        };
        Some(Snapshot {
            state: state.into(),
            idle_since_millis: master.current.is_none().then(|| master.idle_since.0.as_millisecond()),
            runs: runs
                .map(|(key, outcome)| Run {
                    key: key.clone(),
                    outcome: outcome.into(),
                    dag_id: if master.begun.contains(key) { "dag".into() } else { String::new() },
                    cannot_succeed: master.doomed && outcome == Outcome::None,
                    ..Default::default()
                })
                .collect(),
            demand: Vec::from_iter(
                (master.current.is_some() && workers.is_empty()).then_some(Demand { memory_mb: 1024, count: 1 }),
            ),
            workers,
            worker_limit: master.worker_limit,
            ..Default::default()
        })
    }

    pub fn receive(&mut self, uid: &str, call: Call) -> Check {
        let clashes = self.fault(5);
        let Some(master) = self.machines.masters.get_mut(uid).filter(|master| !master.frozen) else { return Ok(()) };
        let mut forestall = |key: &String, outcome| {
            master.seen.insert(key.clone()).then(|| master.results.insert(key.clone(), outcome))
        };
        match call {
            Call::Withdraw(key) => _ = forestall(&key, Outcome::Withdrawn),
            Call::Kill { key, .. } => {
                forestall(&key, Outcome::Killed);
                master.killed |= master.current == Some(key);
            }
            Call::Acknowledge(key) => {
                if let Some(outcome) = master.results.remove(&key) {
                    self.check_acknowledged(&key, outcome)?;
                }
            }
            Call::LimitWorkers(most) if self.queue.is_some() => master.worker_limit = most,
            Call::LimitWorkers(_) => return Err("a session with no queue was asked for workers back".into()),
            Call::ReportFailure { .. } => return Err("a worker was blamed that the master had not asked about".into()),
            Call::StopIfIdle(reason) => _ = master.current.is_none().then(|| master.stop.get_or_insert(reason.into())),
            Call::Submit(request)
                if master.current.is_some() || master.stop.is_some() || master.seen.contains(&request.key) => {}
            Call::Submit(request) if clashes || master.awaits_resume != request.resume => {
                master.seen.insert(request.key.clone());
                master
                    .results
                    .insert(request.key, if request.resume { Outcome::Refused } else { Outcome::NeedsNewMaster });
                master.stop = Some("ClassesChanged".into());
            }
            // The recovery log says that an earlier master has brought it to its end.
            Call::Submit(request) if self.history.outcomes.get(&request.key) == Some(&Outcome::Succeeded) => {
                master.seen.insert(request.key.clone());
                master.results.insert(request.key, Outcome::Succeeded);
                master.awaits_resume = false;
            }
            Call::Submit(request) => {
                self.check_begin(&request.key, request.resume)?;
                let master = self.machines.masters.get_mut(uid).unwrap();
                master.seen.insert(request.key.clone());
                master.begun.insert(request.key.clone());
                master.current = Some(request.key);
                (master.killed, master.doomed, master.awaits_resume) = (false, false, false);
            }
        }
        Ok(())
    }

    pub fn run_machines(&mut self) -> Check {
        for pod in self.api.pods.values().cloned().collect::<Vec<_>>() {
            if !self.chance(60) {
                continue;
            }
            match pod.state {
                _ if pod.meta.deleted.is_some() => {
                    self.end(&pod, Exit::Failed { cause: "terminated".into() });
                    self.api.remove(Kind::Pod, &pod.meta.name);
                }
                PodState::Ended { .. } => {}
                _ if self.fault(1) && self.chance(50) => self.end(&pod, Exit::Failed { cause: "crashed".into() }),
                _ if self.fault(1) && self.chance(30) => {
                    _ = self.api.edit_pod(&pod.meta.name, |pod| pod.meta.deleted = Some(self.now))
                }
                PodState::Waiting(_) if pod.role.driver_of().is_some() => self.start_driver(&pod)?,
                PodState::Running { .. } if pod.role.driver_of().is_some() => self.run_driver(&pod),
                PodState::Waiting(_) => self.start(&pod),
                PodState::Running { .. } if pod.role.launch().is_some() => self.run_master(&pod),
                PodState::Running { .. } => self.run_worker(&pod),
            }
        }
        Ok(())
    }

    fn start(&mut self, pod: &Pod) {
        let uid = pod.meta.uid.clone();
        match pod.role.launch() {
            Some(launch) => {
                _ = self.machines.masters.insert(
                    uid,
                    Master { idle_since: self.now, awaits_resume: launch.attempt > 1, ..Default::default() },
                )
            }
            None => _ = self.machines.workers.insert(uid, (self.history.master_of[&pod.meta.uid].clone(), None)),
        }
        self.api.edit_pod(&pod.meta.name, |pod| pod.state = PodState::Running { address: [127, 0, 0, 1].into() });
    }

    fn start_driver(&mut self, pod: &Pod) -> Check {
        let Some(key) = self.machines.secrets.get(&pod.meta.uid).cloned() else { return Ok(()) };
        self.check_begin(&key, false)?;
        self.machines.drivers.insert(pod.meta.uid.clone(), key);
        self.api.edit_pod(&pod.meta.name, |pod| pod.state = PodState::Running { address: [127, 0, 0, 1].into() });
        Ok(())
    }

    /// Its result reaches the gateway unless that is away.
    fn run_driver(&mut self, pod: &Pod) {
        if !self.chance(25) {
            return;
        }
        let (key, fails) = (self.machines.drivers[&pod.meta.uid].clone(), self.fault(30));
        let result = DriverResult { reason: fails.then_some(Reason::DriverFailed), ..Default::default() };
        self.history.outcomes.insert(key.clone(), if fails { Outcome::Failed } else { Outcome::Succeeded });
        if !self.fault(30) {
            self.api.patch_dag(&pod.role.driver_of().unwrap().dag, |dag| {
                dag.status.submission.as_mut().filter(|it| it.key == key).unwrap().result = Some(result.clone());
            });
            self.history.delivered.insert(key);
        }
        self.end(pod, Exit::Reported(Some(result)));
    }

    fn end(&mut self, pod: &Pod, exit: Exit) {
        self.note(format_args!("{} ends: {exit:?}", pod.meta.uid));
        self.machines.masters.remove(&pod.meta.uid);
        self.machines.workers.remove(&pod.meta.uid);
        self.machines.drivers.remove(&pod.meta.uid);
        if !matches!(pod.state, PodState::Ended { .. }) {
            self.api.edit_pod(&pod.meta.name, |pod| pod.state = PodState::Ended { at: self.now, exit });
        }
    }

    /// One whose master has gone runs on until it notices.
    fn run_worker(&mut self, pod: &Pod) {
        let notices = self.chance(20);
        let (uid, task) = self.machines.workers.get_mut(&pod.meta.uid).unwrap();
        match self.machines.masters.get(uid) {
            Some(master) if master.worker_limit == Some(0) => {
                self.end(pod, Exit::Stopped(Reason::Other("Dismissed".into())))
            }
            Some(master) if !master.frozen => task.clone_from(&master.current),
            _ if notices => self.end(pod, Exit::Failed { cause: "lost the master".into() }),
            _ => {}
        }
    }

    fn run_master(&mut self, pod: &Pod) {
        let (freezes, thaws, finishes, fails) =
            (self.fault(1), !self.stormy || self.chance(2), self.chance(25), self.fault(30));
        let (uid, Machines { masters, workers, .. }) = (&pod.meta.uid, &mut self.machines);
        let master = masters.get_mut(uid).unwrap();
        master.frozen = if master.frozen { !thaws } else { freezes };
        if master.frozen {
            return;
        }
        let has_task = workers.values().any(|(to, task)| to == uid && task.is_some());
        if master.killed && !master.doomed && !(finishes && has_task) {
            master.doomed = true;
        } else if let Some(key) = master.current.take_if(|_| master.killed || (finishes && has_task)) {
            let outcome = if finishes && has_task && !fails && !master.doomed {
                Outcome::Succeeded
            } else if master.killed {
                Outcome::Killed
            } else {
                Outcome::Failed
            };
            workers.values_mut().filter(|(to, _)| to == uid).for_each(|(_, task)| *task = None);
            self.history.outcomes.insert(key.clone(), outcome);
            master.results.insert(key, outcome);
            master.idle_since = self.now;
        }
        let timeout = pod.role.launch().unwrap().spec.idle_timeout();
        if master.current.is_none() && timeout.is_some_and(|timeout| self.now >= master.idle_since.plus(timeout)) {
            master.stop.get_or_insert("IdleTimeout".into());
        }
        if let Some(reason) = master.stop.clone().filter(|_| master.current.is_none() && master.results.is_empty()) {
            self.end(pod, Exit::Stopped(reason.into()));
        }
    }
}
