//! Whose turn it is on a session.

use jiff::SignedDuration;

use super::{
    Action, Rules, Stamp, Why, conditions,
    dag::{Life, finished_mark},
    session::Availability,
    shelf::{Rest, place_of},
    workers::WorkerTrouble,
};
use crate::api::{DagPhase, Time};

/// A session has only one.
const LINE: &str = "";
/// Behind a DAG that is done sooner, the next in line is not told its name, which would cost a write.
const WORTH_NAMING: SignedDuration = SignedDuration::from_secs(2);

/// What the DAGs mean for their session.
#[derive(Default)]
pub struct Dags {
    /// Whether one could start, given a master.
    pub waiting: bool,
    /// Since when the first of those has waited.
    pub since: Option<Time>,
    /// The name of that one's next attempt.
    pub next_attempt: Option<String>,
    /// Whether one is being handed to the master.
    pub starting: bool,
}

/// Where a DAG stands once it has been looked at.
#[derive(Clone, Copy, PartialEq)]
pub enum Standing<'a> {
    /// It waits for no turn.
    Aside,
    Behind(&'a str),
    First,
    Starting,
}

impl<'a> Rules<'a> {
    pub(super) fn step_dags(&mut self, availability: &Availability, trouble: Option<&WorkerTrouble>) -> Dags {
        let world = self.world;
        let mut line = Vec::new();
        for dag in world.own_dags() {
            let mut life = Life::new(dag, self.now);
            match (&dag.status.submission, world.orphan()) {
                (Some(submission), _) if submission.unconfirmed.is_some() => life.confirm(submission),
                (Some(submission), Some(orphan)) => self.await_new_master(&mut life, submission, orphan, availability),
                (Some(submission), None) => self.follow_attempt(&mut life, submission, trouble),
                (None, _) if life.wants_a_turn(world.session.as_ref()) && stays(&mut life, availability) => {
                    line.push(life);
                    continue;
                }
                (None, _) => {}
            }
            self.write(life, Standing::Aside);
        }
        let first = self.take_first(LINE, &mut line);
        let mut dags = Dags { waiting: first.is_some() || !line.is_empty(), ..Default::default() };
        if let Some(mut life) = first {
            dags.next_attempt = Some(life.next_attempt());
            (dags.since, dags.starting) = (life.status.queue_time, self.offer(&mut life, availability));
            self.write(life, if dags.starting { Standing::Starting } else { Standing::First });
        }
        for mut life in line {
            match availability {
                Availability::Closed(why) => life.wait(DagPhase::Pending, why.clone()),
                // Only the first in line names what it waits for, or every change would rewrite the whole line.
                _ => life.wait(DagPhase::Queued, self.behind("earlier DAGs")),
            }
            self.write(life, Standing::Behind(LINE));
        }
        dags
    }

    /// None if one on the shelf may be ahead of them all.
    pub(super) fn take_first(&self, name: &str, line: &mut Vec<Life<'a>>) -> Option<Life<'a>> {
        line.sort_by_cached_key(|life| place_of(life.dag));
        let is_first = self.world.shelf.is_behind(name, &place_of(line.first()?.dag));
        is_first.then(|| line.remove(0))
    }

    fn behind(&self, what: &str) -> Why {
        Why::new("SessionBusy", format!("waiting for {what} on session {}", self.world.name))
    }

    /// Returns whether the DAG is being handed to the master.
    fn offer(&mut self, life: &mut Life, availability: &Availability) -> bool {
        let (world, name) = (self.world, &self.world.name);
        let brings_session = life.dag.spec.as_ref().is_ok_and(|spec| spec.session.is_some());
        match (availability, world.claimant()) {
            (Availability::Closed(_), _) if brings_session && world.live_session().is_none() => {
                let refusal = world.refusal.as_ref().map(|refusal| refusal.why.clone());
                life.wait(
                    DagPhase::Pending,
                    refusal.unwrap_or(Why::new("Starting", format!("creating session {name}"))),
                );
                if world.session.is_none() {
                    self.create(Action::CreateSession { dag: life.dag.meta.name.clone() });
                }
            }
            (Availability::Closed(why), _) => life.wait(DagPhase::Pending, why.clone()),
            (_, Some(running)) => {
                let is_long = life.elapsed(running.status.start_time, WORTH_NAMING);
                let ahead = if is_long { format!("DAG {}", running.meta.name) } else { "earlier DAGs".into() };
                life.wait(DagPhase::Queued, self.behind(&ahead));
            }
            (_, None) if let Some(why) = self.start_failure_of(life) => {
                life.count_attempt();
                life.fail_attempt(why);
            }
            (Availability::Soon(why) | Availability::StartFailed(why), None) => {
                life.wait(DagPhase::Queued, why.clone())
            }
            (Availability::Ready(master), None) => match life.compile(master.launch.as_ref()) {
                Err(faults) => life.refuse(Why::new("InvalidSpec", faults)),
                Ok(_) => {
                    life.begin_attempt(master, world.session.as_ref());
                    return true;
                }
            },
        }
        false
    }

    /// The session's status names the one attempt that pays for a master that did not start, so no second one can.
    fn start_failure_of(&self, life: &Life) -> Option<Why> {
        let status = &self.world.session.as_ref()?.status;
        if status.failed_attempt.as_ref()? != &life.next_attempt() {
            return None;
        }
        Some(Why::new(status.reason.clone()?, status.message.clone()?))
    }

    /// At most one write, since each needs the version that the one before it made.
    pub(super) fn write(&mut self, mut life: Life, standing: Standing) {
        let (dag, name) = (life.dag, life.dag.meta.name.clone());
        let starting = standing == Standing::Starting;
        let stamp = Stamp { held: starting || dag.status.submission.is_some(), finished: finished_mark(dag) };
        // The finalizer comes before the intent.
        let may_write =
            (dag.stamp.held || !starting) && (dag.meta.deleted.is_none() || dag.status.submission.is_some());
        conditions::of_dag(&mut life.status, dag, self.now);
        if may_write && life.status != dag.status {
            self.act(Action::WriteDag { name, status: Box::new(life.status) });
        // Kubernetes adds no finalizer to an object that is being deleted.
        } else if stamp != dag.stamp && (dag.meta.deleted.is_none() || (dag.stamp.held && !stamp.held)) {
            self.act(Action::StampDag { name, stamp });
        } else if let Standing::Aside | Standing::Behind(_) = standing {
            let line = if let Standing::Behind(line) = standing { Some(line.to_owned()) } else { None };
            self.decision.resting.push(Rest { name, line, wake: life.wake });
        }
        life.wake.into_iter().for_each(|time| _ = self.reached(time));
    }
}

/// A DAG that chose this session by its labels chooses again once that choice may no longer be right.
fn stays(life: &mut Life, availability: &Availability) -> bool {
    let is_chosen = life.dag.spec.as_ref().is_ok_and(|spec| spec.session_selector.is_some());
    let leaves = is_chosen && (life.status.session.is_none() || matches!(availability, Availability::Closed(_)));
    if leaves {
        life.status.session = None;
        life.wait(DagPhase::Pending, Why::new("Starting", "choosing a session"));
    }
    !leaves
}
