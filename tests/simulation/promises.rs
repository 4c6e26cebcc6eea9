//! The promises, as checks on what really ran and on what was written.

use std::collections::BTreeMap;

use tez_operator::{
    api::{DagPhase, DagStatus},
    proto::Outcome,
    rules::Dag,
};

use crate::{Check, Simulation};

#[derive(Default)]
pub struct History {
    /// Each run that began, by key, with its DAG's UID and revision.
    pub runs: BTreeMap<String, (String, Option<i64>)>,
    pub outcomes: BTreeMap<String, Outcome>,
    /// The phase with which each run's claim ended.
    verdicts: BTreeMap<String, Option<DagPhase>>,
    /// The master that each worker pod was made for.
    pub master_of: BTreeMap<String, String>,
}

fn require(holds: bool, fault: impl FnOnce() -> String) -> Check {
    if holds { Ok(()) } else { Err(fault()) }
}

impl Simulation {
    pub fn check_begin(&mut self, key: &str, resumes: bool) -> Check {
        self.note(format_args!("{key} begins"));
        let other = self.machines.running().next();
        require(other.is_none(), || format!("{key} began while {other:?} still runs"))?;
        let dag = self.api.dags.values().find(|dag| key.starts_with(&format!("{}-", dag.meta.uid)));
        let dag = dag.ok_or(format!("{key} began after its DAG had gone"))?;
        let owner = (dag.meta.uid.clone(), dag.status.revision);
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
        let is_final = old.is_finished() && old.attempts > 0 && old.revision == new.revision;
        require(!is_final || (new.phase, new.attempts) == (old.phase, old.attempts), || {
            format!("{name}'s result changed")
        })?;
        let Some(key) = old.submission.as_ref().map(|submission| &submission.key).filter(|_| new.submission.is_none())
        else {
            return Ok(());
        };
        self.history.verdicts.insert(key.clone(), new.phase);
        require(self.machines.running().all(|running| running != key), || {
            format!("{key} is {:?} but still runs", new.phase)
        })?;
        let succeeded = self.history.outcomes.get(key) == Some(&Outcome::Succeeded);
        require(succeeded || new.phase != Some(DagPhase::Succeeded), || {
            format!("{key} is Succeeded but did not succeed")
        })
    }

    pub fn check_stamp(&self, dag: &Dag) -> Check {
        require(dag.stamp.held || dag.status.submission.is_none(), || {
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
