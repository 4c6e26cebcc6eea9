//! The promises, as checks on what really ran and on what was written.

use std::collections::{BTreeMap, BTreeSet};

use tez_api::{Amount, DagPhase, DagStatus, Time};
use tez_proto::Outcome;
use tez_rules::{Dag, Home, PodState};

use crate::{Check, Simulation};

/// One run of a DAG, with all its attempts: the DAG's UID, its revision, and when that run was asked for.
type Run = (String, Option<i64>, Option<Time>);

#[derive(Default)]
pub struct History {
    /// Each attempt that began, by key.
    pub runs: BTreeMap<String, Run>,
    pub outcomes: BTreeMap<String, Outcome>,
    /// The keys of the drivers whose results the gateway has taken.
    pub delivered: BTreeSet<String>,
    /// The phase with which each run's claim ended.
    verdicts: BTreeMap<String, Option<DagPhase>>,
    /// The master that each worker pod was made for.
    pub master_of: BTreeMap<String, String>,
    /// The masters for whose failure to start a DAG has paid.
    charged: BTreeSet<Option<String>>,
    /// The UID of the last master of each session whose end has been written.
    pub last_ended: BTreeMap<String, String>,
    pub resumed: usize,
}

fn depends_on(step: &Dag, earlier: &Dag) -> bool {
    step.spec.as_ref().unwrap().depends_on.iter().any(|dependency| dependency.name == earlier.meta.name)
}

fn require(holds: bool, fault: impl FnOnce() -> String) -> Check {
    if holds { Ok(()) } else { Err(fault()) }
}

impl Simulation {
    pub fn check_begin(&mut self, key: &str, resumes: bool) -> Check {
        self.note(format_args!("{key} begins"));
        let dag_of = |key: &str| self.api.dags.values().find(|dag| key.starts_with(&format!("{}-", dag.meta.uid)));
        let dag = dag_of(key).ok_or(format!("{key} began after its DAG had gone"))?;
        for other in self.machines.running() {
            let rival = dag_of(other).ok_or(format!("{other} still runs after its DAG has gone"))?;
            let shares_master = dag.home() == rival.home() && dag.home() != Home::Dispatcher;
            require(!shares_master && rival.meta.uid != dag.meta.uid, || {
                format!("{key} began while {other} still runs")
            })?;
            require(!depends_on(dag, rival) && !depends_on(rival, dag), || {
                format!("{key} began beside {other}, and one reads what the other writes")
            })?;
        }
        let owner = (dag.meta.uid.clone(), dag.status.revision, dag.status.queue_time);
        let again = self.history.runs.insert(key.into(), owner.clone()).is_some();
        require(resumes || !again, || format!("{key} ran twice"))?;
        let count = self.history.runs.values().filter(|of| **of == owner).count() as u32;
        let allowed = dag.status.attempts.min(1 + dag.spec.as_ref().unwrap().retries.unwrap());
        require(count <= allowed, || format!("{owner:?} ran more often than its {allowed} attempts"))
    }

    pub fn check_write(&mut self, dag: &Dag, new: &DagStatus) -> Check {
        let (old, name) = (&dag.status, &dag.meta.uid);
        let waits = matches!(new.phase, Some(DagPhase::Pending | DagPhase::Queued));
        require(!waits || (new.reason.is_some() && new.message.is_some()), || format!("{name} waits without a word"))?;
        require(new.revision >= old.revision, || format!("{name}'s revision fell"))?;
        let is_final = old.is_finished()
            && old.attempts > 0
            && old.revision == new.revision
            && dag.rerun != old.finish_time
            && !old.may_resume();
        require(!is_final || (new.phase, new.attempts) == (old.phase, old.attempts), || {
            format!("{name}'s result changed")
        })?;
        self.history.resumed += usize::from(old.may_resume() && !new.is_finished());
        if new.attempts > old.attempts
            && new.submission.is_none()
            && new.message.iter().any(|it| it.contains("did not start"))
        {
            let master = self.history.last_ended.get(&dag.home().to_string()).cloned();
            require(self.history.charged.insert(master), || {
                format!("{name} paid for a master that another had paid for")
            })?;
        }
        let Some(key) = old.submission.as_ref().map(|submission| &submission.key).filter(|_| new.submission.is_none())
        else {
            return Ok(());
        };
        self.history.verdicts.insert(key.clone(), new.phase);
        require(self.machines.running().all(|running| running != key), || {
            format!("{key} is {:?} but still runs", new.phase)
        })?;
        let succeeded = self.history.outcomes.get(key) == Some(&Outcome::Succeeded);
        require(!succeeded || new.phase != Some(DagPhase::Killed), || format!("{key} is Killed but has committed"))?;
        require(!succeeded || !self.history.delivered.contains(key) || new.phase == Some(DagPhase::Succeeded), || {
            format!("the result of the driver {key} was lost")
        })?;
        require(succeeded || new.phase != Some(DagPhase::Succeeded), || {
            format!("{key} is Succeeded but did not succeed")
        })
    }

    pub fn check_queue(&self) -> Check {
        let Some(limit) = self.queue.as_ref().map(|queue| queue.terms().unwrap().limit) else { return Ok(()) };
        let pods = self.api.pods.values().filter(|pod| !matches!(pod.state, PodState::Ended { .. }));
        let used: Amount = pods.map(|pod| pod.size).sum();
        require(used.bytes <= limit.bytes, || format!("the queue is over its limit: {used:?}"))
    }

    /// Once all is quiet, no step is left skipped for a failure that has been mended since.
    pub fn check_skips(&self) -> Check {
        for step in self.api.dags.values().filter(|dag| dag.status.phase == Some(DagPhase::Skipped)) {
            let mut earlier = self.api.dags.values().filter(|dag| depends_on(step, dag));
            require(earlier.any(|dag| dag.status.phase != Some(DagPhase::Succeeded)), || {
                format!("{} has stayed skipped", step.meta.uid)
            })?;
        }
        Ok(())
    }

    pub fn check_finalizer(&self, dag: &Dag) -> Check {
        require(dag.operator_metadata.has_finalizer || dag.status.submission.is_none(), || {
            format!("{} was let go in mid-attempt", dag.meta.uid)
        })
    }

    pub fn check_acknowledged(&self, key: &str, outcome: Outcome) -> Check {
        let verdict = self.history.verdicts.get(key);
        let is_recorded =
            verdict.is_some_and(|phase| outcome != Outcome::Succeeded || *phase == Some(DagPhase::Succeeded));
        require(is_recorded, || format!("the result of {key} was lost: {outcome:?}, {verdict:?}"))
    }
}
