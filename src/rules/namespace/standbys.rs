//! Keeps as many standbys as each session asks for.
//!
//! A standby is a stock client's session that has no client yet. The gateway claims one by writing a client into it, so a
//! deletion names the version that it was decided on.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use tez_api::{Client, Meta, Span, TezSessionSpec, Time, names::Application};

use crate::objects::session::Session;

/// One that has ended keeps its place for this long, which bounds the rate of new pods.
const KEPT_ENDED_FOR: SignedDuration = SignedDuration::from_secs(30);
/// Its successor has the operator's image and defaults as they are by then.
const LONGEST_LIFE: SignedDuration = SignedDuration::from_hours(12);
/// What was asked for shows in the watch by then, or is asked for again.
const RETRY: SignedDuration = SignedDuration::from_secs(5);
/// A new standby takes both of a small node's cores for some seconds, just when the last one's client needs them.
const PAUSE_AFTER_CLAIM: SignedDuration = SignedDuration::from_secs(2);

#[derive(Debug)]
pub enum StandbyAction {
    Create { template: String, spec: Box<TezSessionSpec> },
    Delete(Meta),
}

#[derive(Default)]
pub struct Standbys {
    /// By name, the sessions that want standbys: how many, and what each is to be.
    templates: BTreeMap<String, (u32, TezSessionSpec)>,
    standbys: BTreeMap<String, Session>,
    /// By template, until when nothing is done: a request has yet to show, or a client has just come.
    paused: BTreeMap<String, Time>,
}

impl Standbys {
    pub fn put(&mut self, name: &str, session: Option<&Session>) {
        self.templates.remove(name);
        let was_standby = self.standbys.remove(name);
        let session = session.filter(|session| session.meta.deleted.is_none());
        if let Some(session) = session
            && let Ok(spec) = &session.written
        {
            let is_off = spec.client.is_some() || spec.is_suspended() && !spec.is_template();
            if spec.is_standby() {
                self.standbys.insert(name.to_owned(), session.clone());
            } else if let Some(count) = spec.standby.filter(|_| !is_off) {
                self.templates.insert(name.to_owned(), (count, spec.as_copy()));
            }
        }
        if let (Some(changed), None) | (None, Some(changed)) = (was_standby.as_ref(), self.standbys.get(name)) {
            let template = template_of(changed).to_owned();
            match session.and_then(|session| session.client()?.claim_time) {
                // Clients that keep coming must not put the refill off for ever.
                Some(claimed) => _ = self.paused.entry(template).or_insert(claimed.plus(PAUSE_AFTER_CLAIM)),
                None => _ = self.paused.remove(&template),
            }
        }
    }

    /// One action for each template at a time.
    pub fn decide(&mut self, now: Time) -> Vec<StandbyAction> {
        self.paused.retain(|_, until| now < *until);
        let mut by_template = BTreeMap::from_iter(self.templates.keys().map(|name| (name.as_str(), Vec::new())));
        for standby in self.standbys.values() {
            by_template.entry(template_of(standby)).or_default().push(standby);
        }
        let mut actions = Vec::new();
        for (template, standbys) in by_template {
            if !self.paused.contains_key(template)
                && let Some(action) = next_action(template, self.templates.get(template), &standbys, now)
            {
                self.paused.insert(template.to_owned(), now.plus(RETRY));
                actions.push(action);
            }
        }
        actions
    }
}

fn template_of(standby: &Session) -> &str {
    standby.client().and_then(|client| client.template.as_deref()).unwrap_or_default()
}

fn next_action(
    template: &str,
    wanted: Option<&(u32, TezSessionSpec)>,
    standbys: &[&Session],
    now: Time,
) -> Option<StandbyAction> {
    let count = wanted.map_or(0, |(count, _)| *count as usize);
    let is_spent = |standby: &&&Session| {
        standby.written.as_ref().ok().map(|spec| spec.as_copy()).as_ref() != wanted.map(|(_, spec)| spec)
            || standby.status.end_time.is_some_and(|end| end.plus(KEPT_ENDED_FOR) <= now)
            || standby.meta.created.plus(LONGEST_LIFE) <= now
    };
    if let Some(surplus) = standbys.iter().find(is_spent).or(standbys.get(count)) {
        return Some(StandbyAction::Delete(surplus.meta.clone()));
    }
    let (_, copy) = wanted.filter(|_| standbys.len() < count)?;
    let client = Client {
        application_id: Application::new_id(),
        name: "standby".into(),
        owner: String::new(),
        timeout: Span::never(),
        tags: Vec::new(),
        template: Some(template.to_owned()),
        claim_time: None,
        killed: None,
    };
    let spec = TezSessionSpec { client: Some(client), idle_timeout: Some(Span::never()), ..copy.clone() };
    Some(StandbyAction::Create { template: template.to_owned(), spec: spec.into() })
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    fn put(all: &mut Standbys, name: &str, spec: TezSessionSpec) {
        all.put(name, Some(&Session::new(Meta { name: name.into(), ..Default::default() }, Ok(Arc::new(spec)))));
    }

    /// Carries out all that is decided, and returns it as `+` and `-`.
    fn settle(all: &mut Standbys) -> String {
        let (mut done, now) = (String::new(), Time::default().plus(PAUSE_AFTER_CLAIM));
        while let Some(action) = all.decide(now).pop() {
            assert!(all.decide(now).is_empty(), "it has not waited for the watch");
            match action {
                StandbyAction::Create { spec, .. } => {
                    put(all, &spec.client.clone().unwrap().application_id, *spec);
                    done.push('+');
                }
                StandbyAction::Delete(meta) => {
                    all.put(&meta.name, None);
                    done.push('-');
                }
            }
        }
        done
    }

    #[test]
    fn standbys_are_refilled_and_follow_their_template() {
        let (mut all, template) = (Standbys::default(), TezSessionSpec { standby: Some(2), ..Default::default() });
        put(&mut all, "t", template.clone());
        assert_eq!(settle(&mut all), "++");

        let (name, standby) = all.standbys.clone().pop_first().unwrap();
        let mut claimed = (*standby.written.unwrap()).clone();
        claimed.client.as_mut().unwrap().owner = "ada".into();
        claimed.client.as_mut().unwrap().claim_time = Some(Time::default());
        put(&mut all, &name, claimed);
        assert!(all.decide(Time::default()).is_empty());
        assert_eq!(settle(&mut all), "+");

        put(&mut all, "t", TezSessionSpec { standby: Some(1), ..template.clone() });
        assert_eq!(settle(&mut all), "-");
        put(&mut all, "t", TezSessionSpec { image: Some("new".into()), ..template });
        assert_eq!(settle(&mut all), "-++");
        all.put("t", None);
        assert_eq!(settle(&mut all), "--");
    }
}
