//! A namespace's DAGs that are on no master's line: drivers, steps that only fail or pass, and those that have yet to
//! choose a session.

use std::{borrow::Cow, collections::BTreeMap};

use super::{Dag, Meta, Rules, Session, Why, dag::Life, line::Standing};
use crate::api::{Client, DagPhase, Labels, Selector, SessionPhase, TezDagSpec};

/// The name of a lobby's `World`, which no session can have.
pub const LOBBY: &str = "";

/// A session, as a lobby sees it.
#[derive(Clone, Debug)]
pub struct Host {
    pub session: Session,
    pub labels: Labels,
    /// Whether a DAG runs there or waits its turn.
    pub busy: bool,
}

impl Host {
    /// Set if a driver has opened it, for as long as it may have pods.
    pub(super) fn opened_by(&self) -> Option<&Client> {
        let is_over =
            self.session.status.phase == Some(SessionPhase::Shutdown) && self.session.status.end_time.is_some();
        self.session.client().filter(|_| self.session.meta.owner.is_some() && !is_over)
    }
}

impl<'a> Rules<'a> {
    pub(super) fn step_lobby(&mut self) {
        let world = self.world;
        let mut lines = BTreeMap::<String, Vec<Life>>::new();
        let mut adopted = Vec::new();
        for dag in world.own_dags() {
            let mut life = Life::new(dag, self.now);
            let mut standing = Standing::Aside;
            if let Some(submission) = &dag.status.submission {
                if submission.unconfirmed.is_some() {
                    life.confirm(submission);
                } else {
                    self.follow_driver(&mut life, submission);
                }
            } else if let (true, Ok(spec)) = (life.wants_a_turn(None), &dag.spec) {
                if let Some(pod) = self.pod_for(&life) {
                    adopted.push(&pod.meta.name);
                    standing = self.bind_driver(&mut life, pod);
                } else if spec.driver.is_some() || spec.needs_master() {
                    lines.entry(line_of(spec)).or_default().push(life);
                    continue;
                } else {
                    conclude(&mut life);
                }
            }
            self.write(life, standing);
        }
        // A session that this lobby has just given a DAG does not look busy yet.
        let mut taken = Vec::from_iter(world.dags.values().map(Dag::session_name));
        for (name, mut line) in lines {
            if let Some(mut life) = self.take_first(&name, &mut line) {
                self.serve(&mut life, &mut taken);
                self.write(life, Standing::First);
            }
            for mut life in line {
                match self.host_of(life.dag) {
                    Err(why) => life.wait(DagPhase::Pending, why),
                    Ok(_) => life.wait(DagPhase::Queued, Why::new("SessionBusy", "waiting for earlier DAGs to start")),
                }
                self.write(life, Standing::Behind(&name));
            }
        }
        self.tend_drivers(&adopted);
    }

    fn serve(&mut self, life: &mut Life, taken: &mut Vec<String>) {
        let selector = life
            .dag
            .spec
            .as_ref()
            .ok()
            .filter(|spec| spec.needs_master())
            .and_then(|spec| spec.session_selector.as_ref());
        match (self.host_of(life.dag), selector) {
            (Err(why), _) => life.wait(DagPhase::Pending, why),
            (Ok(session), None) => self.create_driver(life, &session),
            (Ok(_), Some(selector)) => {
                let free = self.matches(selector).filter(|host| !host.busy && !taken.contains(&host.session.meta.name));
                let best =
                    free.map(|host| &host.session).min_by_key(|it| (it.status.failures.is_some(), drowsiness(it)));
                life.status.session = best.map(|session| session.meta.name.clone());
                taken.extend(life.status.session.clone());
                let what = life.status.session.as_ref().map_or_else(
                    || format!("a session with {} to be free", selector.compiled()),
                    |name| format!("session {name} to take it"),
                );
                life.wait(DagPhase::Queued, Why::new("SessionBusy", format!("waiting for {what}")));
            }
        }
    }

    /// In order of their names, so that a pool's work gathers on the same few.
    fn matches(&self, selector: &Selector) -> impl Iterator<Item = &'a Host> + use<'a> {
        let selector = selector.compiled();
        let is_open = |host: &&Host| host.session.meta.deleted.is_none() && host.session.closed().is_none();
        self.world
            .hosts
            .values()
            .filter(move |host| kube::core::SelectorExt::matches(&selector, &host.labels))
            .filter(is_open)
    }

    /// A session that could take the DAG, busy or not.
    pub(super) fn host_of(&self, dag: &Dag) -> Result<Cow<'a, Session>, Why> {
        let spec = dag.spec.as_ref().map_err(|fault| Why::new("InvalidSpec", fault))?;
        let session = match (&spec.session_ref, &spec.session_selector) {
            (Some(to), _) => {
                self.named_host(&to.name).map(Cow::Borrowed).ok_or(format!("there is no TezSession named {}", to.name))
            }
            (None, Some(selector)) => {
                let found = self.matches(selector).next().map(|host| Cow::Borrowed(&host.session));
                found.ok_or(format!("no TezSession with {} takes DAGs", selector.compiled()))
            }
            (None, None) => {
                let meta = Meta { name: dag.own_session_name(), ..Default::default() };
                let mut own = Session::new(meta, Ok(spec.session.clone().unwrap_or_default().into()));
                own.submit_to(&self.world.policy);
                Ok(Cow::Owned(own))
            }
        };
        let session = session.map_err(|message| Why::new("SessionNotFound", message))?;
        session.closed().map_or(Ok(session), Err)
    }

    pub(super) fn named_host(&self, name: &str) -> Option<&'a Session> {
        self.world.hosts.get(name).map(|host| &host.session).filter(|session| session.meta.deleted.is_none())
    }
}

/// DAGs that want the same thing stand in one line.
fn line_of(spec: &TezDagSpec) -> String {
    let place = match (&spec.session_ref, &spec.session_selector) {
        (Some(to), _) => format!("session {}", to.name),
        (None, Some(selector)) => format!("selector {}", selector.compiled()),
        (None, None) => format!("own {}", crate::api::fingerprint(&spec.session)),
    };
    format!("{} {place}", spec.needs_master())
}

fn drowsiness(session: &Session) -> u8 {
    match session.status.phase {
        Some(SessionPhase::Ready | SessionPhase::Running) => 0,
        Some(SessionPhase::Initializing) => 1,
        Some(SessionPhase::Shutdown) | None => 2,
    }
}

/// For a step that only fails or passes.
fn conclude(life: &mut Life) {
    match life.work().map(|work| work.fail.clone()) {
        Err(faults) => life.refuse(Why::new("InvalidSpec", faults)),
        Ok(fail) => {
            life.count_attempt();
            let phase = if fail.is_some() { DagPhase::Failed } else { DagPhase::Succeeded };
            life.finish(phase, fail.map(|fail| Why::new("FailStep", fail.message)));
        }
    }
}
