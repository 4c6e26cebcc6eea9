//! When finished DAGs are deleted for their `ttlAfterFinished`.

use std::collections::{BTreeSet, HashMap};

use tez_api::Time;

use crate::objects::dag::Dag;

/// A DAG's part in a run of a pipeline, as `run --run-id` makes it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Standing {
    Unfinished,
    Passed,
    Failed,
}

#[derive(Default)]
pub struct Expiry {
    /// Only DAGs that have a time to go, or are part of a run, are here.
    entries: HashMap<String, Entry>,
    pending: BTreeSet<(Time, String)>,
    /// Those whose time has come, but which were still needed at the last look.
    held: BTreeSet<String>,
    /// How many DAGs of each run have each standing.
    runs: HashMap<(String, Standing), usize>,
    has_changed: bool,
}

struct Entry {
    due: Option<Time>,
    run: Option<(String, Standing)>,
}

impl Expiry {
    /// Takes a DAG's new state, or its absence. Only one that is settled may go.
    pub fn put(&mut self, name: &str, dag: Option<&Dag>, is_settled: bool) {
        self.has_changed = true;
        if let Some(old) = self.entries.remove(name) {
            self.held.remove(name);
            if let Some(due) = old.due {
                self.pending.remove(&(due, name.to_owned()));
            }
            if let Some(run) = old.run {
                let others = self.runs.remove(&run).unwrap_or(1) - 1;
                if others > 0 {
                    self.runs.insert(run, others);
                }
            }
        }
        let Some(entry) = dag.and_then(|dag| Entry::of(dag, is_settled)) else { return };
        if let Some(due) = entry.due {
            self.pending.insert((due, name.to_owned()));
        }
        if let Some(run) = &entry.run {
            *self.runs.entry(run.clone()).or_default() += 1;
        }
        self.entries.insert(name.to_owned(), entry);
    }

    /// The DAGs to delete now, each named once. `is_needed` says whether an unfinished step names one.
    pub fn take_due(&mut self, now: Time, is_needed: impl Fn(&str) -> bool) -> Vec<String> {
        while self.pending.first().is_some_and(|(due, _)| *due <= now) {
            self.held.extend(self.pending.pop_first().map(|(_, name)| name));
            self.has_changed = true;
        }
        if !std::mem::take(&mut self.has_changed) {
            return Vec::new();
        }
        let due =
            Vec::from_iter(self.held.iter().filter(|name| !is_needed(name) && !self.is_kept_for_run(name)).cloned());
        for name in &due {
            self.held.remove(name);
        }
        due
    }

    /// Whoever follows a run again must find each step that has not ended well, and must not take a missing one for
    /// one that is still to run. So nothing goes before the run has finished, and its failures go last.
    fn is_kept_for_run(&self, name: &str) -> bool {
        let Some((id, standing)) = self.entries.get(name).and_then(|entry| entry.run.as_ref()) else { return false };
        let has = |standing| self.runs.contains_key(&(id.clone(), standing));
        has(Standing::Unfinished) || (*standing == Standing::Failed && has(Standing::Passed))
    }
}

impl Entry {
    fn of(dag: &Dag, is_settled: bool) -> Option<Self> {
        let (Some(spec), None) = (dag.valid_spec(), dag.meta.deleted) else { return None };
        // A GitOps tool would create the DAG again, and so run it again.
        let ttl = if is_settled && !dag.restored_by_git { spec.ttl_after_finished.as_ref() } else { None };
        let due = ttl.and_then(|ttl| Some(dag.status.finish_time?.plus(ttl.length()?)));
        let standing = match dag.status.phase {
            _ if !dag.has_result() => Standing::Unfinished,
            Some(phase) if phase.is_failure() && spec.allow_failure != Some(true) => Standing::Failed,
            _ => Standing::Passed,
        };
        let run = spec.run.as_ref().map(|run| (run.id.clone(), standing));
        (due.is_some() || run.is_some()).then_some(Self { due, run })
    }
}
