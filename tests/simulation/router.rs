//! What the operator's router does around the real index, with a lag before it and another after it.

use std::collections::{BTreeMap, VecDeque};

use rand::RngExt;
use tez_rules::{
    Change, Effect, Home, Kind, NamespaceIndex, Object, Pod, World,
    queues::{Accounts, Policy},
};

use crate::Simulation;

/// The task of a session or of the dispatcher.
pub struct Actor {
    pub world: World,
    pub account: u64,
    inbox: VecDeque<Change>,
}

#[derive(Default)]
pub struct Router {
    pub actors: BTreeMap<Home, Actor>,
    pub accounts: Accounts,
    index: NamespaceIndex,
    fetches: Vec<String>,
}

pub fn home_of(pod: &Pod) -> Home {
    match pod.role.driver_of() {
        Some(_) => Home::Dispatcher,
        None => Home::Session(pod.meta.name.split('-').next().unwrap().to_owned()),
    }
}

impl Simulation {
    pub fn restart_operator(&mut self) {
        self.note(format_args!("the operator restarts"));
        self.router = Router::default();
        self.router.accounts.put_queue("q".into(), self.queue.clone());
        let policy = Policy::new(Default::default(), None, self.router.accounts.queues(), &Default::default());
        for home in &self.homes {
            let inbox = VecDeque::from([Change::Policy(policy.clone().into())]);
            let actor = Actor { world: World::new(home.clone()), account: self.router.accounts.open(), inbox };
            self.router.actors.insert(home.clone(), actor);
        }
        self.api.list();
        self.route(false);
    }

    /// With `lags`, only some of the news gets through.
    pub fn route(&mut self, lags: bool) {
        for kind in [Kind::Session, Kind::Dag, Kind::Pod] {
            let waiting = self.api.watches[kind as usize].len();
            for _ in 0..if lags { self.random.random_range(0..=waiting) } else { waiting } {
                let (name, object) = self.api.watches[kind as usize].pop_front().unwrap();
                self.take(kind, &name, object);
            }
        }
        for name in std::mem::take(&mut self.router.fetches) {
            if let Some(dag) = self.api.dags.get(&name).filter(|dag| self.router.index.is_current(&dag.meta)) {
                self.take(Kind::Dag, &name, Some(Object::Dag(dag.clone())));
            }
        }
        for actor in self.router.actors.values_mut() {
            let count = if lags { self.random.random_range(0..=actor.inbox.len()) } else { actor.inbox.len() };
            for change in actor.inbox.drain(..count) {
                actor.world.apply(change);
            }
        }
    }

    fn take(&mut self, kind: Kind, name: &str, object: Option<Object>) {
        let index = &mut self.router.index;
        let effects = match (object, kind) {
            (Some(Object::Dag(mut dag)), _) => {
                dag.arrived = self.now;
                let links = index.quick_links(&dag).unwrap();
                index.put_dag(dag, links)
            }
            (Some(Object::Session(session)), _) => index.put_session(name, Some((session, Default::default()))),
            (Some(Object::Pod(pod)), _) => index.put_pod(name, Some((home_of(&pod), pod))),
            (None, Kind::Dag) => index.remove_dag(name),
            (None, Kind::Session) => index.put_session(name, None),
            (None, Kind::Pod) => index.put_pod(name, None),
        };
        for effect in effects {
            match effect {
                // A history with no drivers has no dispatcher.
                Effect::Tell(Home::Dispatcher, _) if !self.is_pipeline() => {}
                Effect::Tell(home, change) => self.router.actors.get_mut(&home).unwrap().inbox.push_back(change),
                Effect::Fetch(name) => self.router.fetches.push(name),
                Effect::Close(_) => {}
                Effect::Delete(_) => unreachable!("only a tick deletes"),
            }
        }
    }
}
