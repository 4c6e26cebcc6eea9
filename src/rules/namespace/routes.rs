//! Sends each object to its home, and takes it from the one that had it before.

use std::collections::HashMap;

use crate::{
    change::{Change, Kind, Object},
    namespace::effect::Effect,
    objects::home::Home,
};

pub struct Route {
    /// A settled DAG has none.
    pub home: Option<Home>,
    pub uid: String,
    pub version: u64,
}

#[derive(Default)]
pub struct Routes {
    routes: HashMap<(Kind, String), Route>,
    /// How many objects keep each home open.
    counts: HashMap<Home, usize>,
}

impl Routes {
    pub fn is_empty(&self) -> bool {
        self.routes.is_empty()
    }

    pub fn get(&self, kind: Kind, name: &str) -> Option<&Route> {
        self.routes.get(&(kind, name.to_owned()))
    }

    /// Takes an object with its home, or its absence.
    pub fn put(&mut self, kind: Kind, name: &str, new: Option<(Option<Home>, Object)>) -> Vec<Effect> {
        let key = (kind, name.to_owned());
        let old = self.routes.remove(&key);
        let new_home = new.as_ref().and_then(|(home, _)| home.clone());
        let mut effects = Vec::new();
        if let Some((home, object)) = new {
            let route = Route { home: home.clone(), uid: object.meta().uid.clone(), version: object.meta().version };
            self.routes.insert(key, route);
            if let Some(home) = home {
                self.hold(&home);
                effects.push(Effect::Tell(home, Change::Put(object)));
            }
        }
        if let Some(Route { home: Some(old_home), uid, .. }) = old {
            if new_home.as_ref() != Some(&old_home) {
                effects.push(Effect::Tell(old_home.clone(), Change::Gone { kind, name: name.to_owned(), uid }));
            }
            effects.extend(self.release(old_home));
        }
        effects
    }

    pub fn hold(&mut self, home: &Home) {
        *self.counts.entry(home.clone()).or_default() += 1;
    }

    pub fn release(&mut self, home: Home) -> Option<Effect> {
        let count = self.counts.get_mut(&home)?;
        *count -= 1;
        if *count > 0 {
            return None;
        }
        self.counts.remove(&home);
        Some(Effect::Close(home))
    }
}
