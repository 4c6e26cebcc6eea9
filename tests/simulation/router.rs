//! What the operator's router does around the real directory, with a lag before it and another after it.

use std::collections::{BTreeMap, VecDeque};

use rand::RngExt;
use tez_operator::{
    queues::{Accounts, Policy},
    rules::{Change, Directory, Effect, Kind, LOBBY, Object, Pod, World},
};

use crate::{SESSIONS, Simulation};

/// The task of a session or of the lobby.
pub struct Unit {
    pub world: World,
    pub account: u64,
    inbox: VecDeque<Change>,
}

#[derive(Default)]
pub struct Router {
    pub units: BTreeMap<String, Unit>,
    pub accounts: Accounts,
    directory: Directory,
    /// The unit, UID and version with which each object was last seen.
    places: BTreeMap<(usize, String), (Option<String>, String, u64)>,
    fetches: Vec<String>,
}

/// The name of the session or lobby that a pod belongs to.
pub fn home_of(pod: &Pod) -> &str {
    if pod.driver.is_some() { LOBBY } else { pod.meta.name.split('-').next().unwrap() }
}

impl Simulation {
    pub fn restart_operator(&mut self) {
        self.note(format_args!("the operator restarts"));
        self.router = Router::default();
        self.router.accounts.put_queue("q".into(), self.queue.clone());
        let policy = Policy::new(Default::default(), None, self.router.accounts.queues(), &Default::default());
        for name in SESSIONS.into_iter().chain([LOBBY]) {
            let inbox = VecDeque::from([Change::Policy(policy.clone().into())]);
            self.router
                .units
                .insert(name.into(), Unit { world: World::new(name), account: self.router.accounts.open(), inbox });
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
                self.take(kind, name, object);
            }
        }
        for name in std::mem::take(&mut self.router.fetches) {
            let known = self.router.places.get(&(Kind::Dag as usize, name.clone())).map(|place| place.2);
            if let Some(dag) = self.api.dags.get(&name).filter(|dag| Some(dag.meta.version) == known) {
                self.take(Kind::Dag, name, Some(Object::Dag(dag.clone())));
            }
        }
        for unit in self.router.units.values_mut() {
            let count = if lags { self.random.random_range(0..=unit.inbox.len()) } else { unit.inbox.len() };
            for change in unit.inbox.drain(..count) {
                unit.world.apply(change);
            }
        }
    }

    fn take(&mut self, kind: Kind, name: String, mut object: Option<Object>) {
        let router = &mut self.router;
        let mut effects = Vec::new();
        let home = match &mut object {
            Some(Object::Dag(dag)) => {
                dag.arrived = self.now;
                let links = router.directory.quick_links(dag).unwrap();
                effects = router.directory.put_dag(&name, Some((dag, links)));
                router.directory.home_of(&name).map(str::to_owned)
            }
            Some(Object::Session(session)) => {
                let news = router.directory.put_session(&name, Some(&(session.clone(), Default::default())));
                effects.extend(news.map(|change| Effect::Tell(LOBBY.into(), change)));
                Some(name.clone())
            }
            Some(Object::Pod(pod)) => Some(home_of(pod).to_owned()),
            None => {
                match kind {
                    Kind::Dag => effects = router.directory.put_dag(&name, None),
                    Kind::Session => {
                        let news = router.directory.put_session(&name, None);
                        effects.extend(news.map(|change| Effect::Tell(LOBBY.into(), change)));
                    }
                    Kind::Pod => {}
                }
                None
            }
        };
        let key = (kind as usize, name.clone());
        if let Some((Some(old), uid, _)) = router.places.remove(&key).filter(|(old, ..)| *old != home) {
            effects.push(Effect::Tell(old, Change::Gone { kind, name, uid }));
        }
        if let Some(object) = object {
            router.places.insert(key, (home.clone(), object.meta().uid.clone(), object.meta().version));
            effects.extend(home.map(|home| Effect::Tell(home, Change::Put(object))));
        }
        for effect in effects {
            match effect {
                Effect::Tell(unit, change) => router.units.get_mut(&unit).unwrap().inbox.push_back(change),
                Effect::Fetch(name) => router.fetches.push(name),
                Effect::Delete(_) => unreachable!("only a tick deletes"),
            }
        }
    }
}
