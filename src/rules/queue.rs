//! Whose turn it is on a session.

use super::{
    Action, Dag, Finished, Rules, Stamp, Why, conditions,
    dag::{Life, deadline_of},
    session::Availability,
    workers::WorkerTrouble,
};
use crate::api::{DagPhase, RecentDag, Submission};

/// What the DAGs mean for their session.
#[derive(Default)]
pub struct Dags {
    /// Whether one could start, given a master.
    pub waiting: bool,
    /// Whether one is being handed to the master.
    pub starting: bool,
    /// The attempts that this decision ends for good.
    pub finished: Vec<RecentDag>,
}

impl Rules<'_> {
    pub(super) fn step_dags(&mut self, availability: &Availability, trouble: Option<&WorkerTrouble>) -> Dags {
        let world = self.world;
        let mut dags = Dags::default();
        let mut line = Vec::new();
        for dag in world.own_dags() {
            let mut life = Life::new(dag, self.now);
            match &dag.status.submission {
                Some(submission) => {
                    match world.orphan() {
                        Some(orphan) => self.await_new_master(&mut life, submission, orphan, availability),
                        None => self.follow_attempt(&mut life, submission, trouble),
                    }
                    let ended = life.status.phase.zip(life.status.finish_time);
                    dags.finished.extend(ended.map(|(phase, finish_time)| RecentDag {
                        name: dag.meta.name.clone(),
                        phase,
                        finish_time,
                        query: None,
                        message: None,
                    }));
                }
                None if dag.meta.deleted.is_none() && self.wants_a_turn(&mut life) => {
                    line.push(life);
                    continue;
                }
                None => {}
            }
            self.write(life, false);
        }
        line.sort_by_key(|life| (life.status.queue_time, life.dag.meta.created, &life.dag.meta.name));
        dags.waiting = !line.is_empty();
        let running = world.claimant();
        for (place, mut life) in line.into_iter().enumerate() {
            let first = place == 0 && running.is_none();
            let starting = self.offer(&mut life, availability, first, running.filter(|_| place == 0));
            dags.starting |= starting;
            self.write(life, starting);
        }
        dags
    }

    /// Returns whether the DAG is being handed to the master.
    fn offer(&mut self, life: &mut Life, availability: &Availability, first: bool, behind: Option<&Dag>) -> bool {
        let name = &self.world.name;
        let brings_session = life.dag.spec.as_ref().is_ok_and(|spec| spec.session.is_some());
        match availability {
            Availability::Closed(_) if brings_session && self.world.live_session().is_none() => {
                let refusal = self.world.refusal.as_ref().map(|refusal| refusal.why.clone());
                life.wait(
                    DagPhase::Pending,
                    refusal.unwrap_or(Why::new("Starting", format!("creating session {name}"))),
                );
                if self.world.session.is_none() {
                    self.create(Action::CreateSession { dag: life.dag.meta.name.clone() });
                }
            }
            Availability::Closed(why) => life.wait(DagPhase::Pending, why.clone()),
            // Only the first in line names what it waits for, or every change would rewrite the whole queue.
            _ if !first => {
                let ahead = behind.map_or("earlier DAGs".to_owned(), |dag| format!("DAG {}", dag.meta.name));
                life.wait(DagPhase::Queued, Why::new("SessionBusy", format!("waiting for {ahead} on session {name}")));
            }
            Availability::Soon(why) => life.wait(DagPhase::Queued, why.clone()),
            Availability::StartFailed(why) => {
                life.count_attempt();
                life.fail_attempt(why.clone());
            }
            Availability::Ready(master) => {
                if let Err(faults) = life.compile(master) {
                    life.refuse(Why::new("InvalidSpec", faults));
                    return false;
                }
                if !life.dag.stamp.held {
                    // The intent follows at once, so the status need not be written twice.
                    life.status = life.dag.status.clone();
                    return true;
                }
                life.count_attempt();
                life.status.start_time.get_or_insert(self.now);
                life.status.submission = Some(Submission {
                    key: format!("{}-{}", life.dag.meta.uid, life.dag.meta.version),
                    master_uid: master.meta.uid.clone(),
                    deadline: deadline_of(life, self.world),
                    stop: None,
                    recovery: super::recovery::offered_by(master),
                });
                life.enter(DagPhase::Running, None);
                return true;
            }
        }
        false
    }

    /// At most one write, since each needs the version that the one before it made.
    fn write(&mut self, life: Life, starting: bool) {
        let Life { dag, mut status, .. } = life;
        let name = dag.meta.name.clone();
        let stamp = Stamp { held: starting || dag.status.submission.is_some(), finished: finished_mark(dag) };
        let about_to_start = starting && !dag.stamp.held;
        if !about_to_start && (dag.meta.deleted.is_none() || dag.status.submission.is_some()) {
            conditions::of_dag(&mut status, dag, self.now);
            if status != dag.status {
                return self.act(Action::WriteDag { name, status: Box::new(status) });
            }
        }
        // Kubernetes adds no finalizer to an object that is being deleted.
        if stamp != dag.stamp && (dag.meta.deleted.is_none() || (dag.stamp.held && !stamp.held)) {
            self.act(Action::StampDag { name, stamp });
        } else if self.has_expired(dag) {
            self.act(Action::DeleteDag { name });
        }
    }

    fn has_expired(&mut self, dag: &Dag) -> bool {
        let ttl = dag.spec.as_ref().ok().and_then(|spec| spec.ttl_after_finished.as_ref()?.length());
        let finished = dag.status.finish_time.filter(|_| !dag.restored_by_git && dag.meta.deleted.is_none());
        finished.is_some_and(|time| self.elapsed(time, ttl))
    }
}

fn finished_mark(dag: &Dag) -> Option<Finished> {
    match (dag.status.phase, dag.status.revision) {
        (Some(phase), Some(revision)) if phase.is_finished() && !super::dag::waits_for_an_edit(&dag.status) => {
            Some(Finished { name: dag.meta.name.clone(), revision, phase })
        }
        _ => dag.stamp.finished.clone(),
    }
}
