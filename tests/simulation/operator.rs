//! What the controller does around the rules, with every way in which that can fail.

use rand::seq::IndexedRandom;
use tez_operator::{
    pods,
    proto::SubmitRequest,
    queues::Amount,
    rules::{
        Action, Call, Change, Dag, Decision, DriverOf, LOBBY, Launch, Link, Meta, Object, Pod, PodState, Session, Why,
        World, decide,
    },
};

use crate::{Check, Simulation, router::home_of};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bug {
    SubmitBeforeIntent,
    AcknowledgeBeforeResult,
    ForgetWorkers,
    StartStepsUnconfirmed,
    IgnoreAwards,
}

impl Simulation {
    fn world(&mut self, unit: &str) -> &mut World {
        &mut self.router.units.get_mut(unit).unwrap().world
    }

    pub fn deliver_snapshots(&mut self) {
        for unit in self.sessions {
            let Some(uid) = self.world(unit).master().map(|master| master.meta.uid.clone()) else { continue };
            let (snapshot, now) = (self.snapshot(&uid).filter(|_| !self.fault(5)), self.now);
            let link = self.link_to(unit, &uid);
            if snapshot.is_some() {
                (link.snapshot, link.down) = (snapshot, None);
            } else {
                link.down.get_or_insert((now, "down".into()));
            }
        }
    }

    fn link_to(&mut self, unit: &str, uid: &str) -> &mut Link {
        let down = Some((self.now, "connecting".into()));
        let link = &mut self.world(unit).link;
        link.take_if(|link| link.master_uid != uid);
        link.get_or_insert(Link { master_uid: uid.into(), snapshot: None, down, has_other_authority: false })
    }

    /// One pass of one unit.
    pub fn run_operator(&mut self) -> Check {
        if !self.delayed.is_empty() && self.chance(20) {
            let (uid, call) = self.delayed.remove(0);
            self.receive(&uid, call)?;
        }
        let (unit, now) = (*self.units.choose(&mut self.random).unwrap(), self.now);
        if let Some(master) =
            self.world(unit).master().filter(|master| matches!(master.state, PodState::Running { .. }))
        {
            let uid = master.meta.uid.clone();
            self.link_to(unit, &uid);
        }
        self.world(unit).prepare(now);
        let mut decision = if self.world(unit).pods_in_doubt { None } else { self.decide(unit) };
        if decision.as_ref().is_none_or(|decision| decision.needs_fresh_pods) {
            let forgets = self.bug == Some(Bug::ForgetWorkers);
            let pods = self.api.pods.values().filter(|pod| home_of(pod) == unit && (pod.launch.is_some() || !forgets));
            let (pods, version) = (Vec::from_iter(pods.cloned()), self.api.version);
            self.world(unit).replace_pods(pods.into_iter(), version);
            decision = self.decide(unit);
        }
        let Some(decision) = decision else { return Ok(()) };
        // Preconditions come from the snapshot that was decided on.
        let seen = self.world(unit).clone();
        self.world(unit).remember(&decision, now);
        for mut action in decision.actions {
            self.plant_bug(&seen, &mut action)?;
            if self.fault(2) {
                self.restart_operator();
                break;
            }
            if !self.fault(8) {
                self.carry_out(&seen, action)?;
            }
        }
        Ok(())
    }

    /// A decision counts only if it rests on the awards for its own claims.
    fn decide(&mut self, unit: &str) -> Option<Decision> {
        let (unit, accounts) = (self.router.units.get_mut(unit).unwrap(), &mut self.router.accounts);
        (0..4).find_map(|_| {
            let decision = decide(&unit.world, self.now);
            accounts.report(unit.account, &decision.claims);
            accounts.settle();
            let mut awards = accounts.awards(unit.account);
            if self.bug == Some(Bug::IgnoreAwards) {
                awards.values_mut().for_each(|award| award.more = 9);
            }
            (std::mem::replace(&mut unit.world.awards, awards) == unit.world.awards).then_some(decision)
        })
    }

    fn plant_bug(&mut self, seen: &World, action: &mut Action) -> Check {
        let Action::WriteDag { name, status } = action else { return Ok(()) };
        match (self.bug, &seen.dags[name].status.submission, &mut status.submission) {
            (Some(Bug::SubmitBeforeIntent), None, Some(new)) => {
                let request = SubmitRequest { key: new.key.clone(), ..Default::default() };
                self.receive(&new.master_uid, Call::Submit(Box::new(request)))?;
                self.api.edit_dag(name, |_| {});
            }
            (Some(Bug::AcknowledgeBeforeResult), Some(old), None) => {
                self.receive(&old.master_uid, Call::Acknowledge(old.key.clone()))?
            }
            (Some(Bug::StartStepsUnconfirmed), None, Some(new)) => new.unconfirmed = None,
            _ => {}
        }
        Ok(())
    }

    fn carry_out(&mut self, seen: &World, action: Action) -> Check {
        self.note(format_args!("{}: {}", seen.name, format!("{action:?}").split(", conditions").next().unwrap()));
        let is_current = |name: &String| self.api.dags.get(name).is_some_and(|dag| dag.meta == seen.dags[name].meta);
        let is_same_pod = |pod: &Pod| self.api.pods.get(&pod.meta.name).is_some_and(|now| now.meta.uid == pod.meta.uid);
        let (creates, session) = (action.creates(), seen.session.as_ref().map(|session| &session.meta));
        let written = match action {
            Action::WriteSession(status) => {
                let current = self.api.sessions.get(&seen.name).filter(|it| Some(&it.meta) == session).cloned();
                if current.as_ref().is_some_and(|it| it.status.end_time.is_none()) && status.end_time.is_some() {
                    let master = seen.master().map(|master| master.meta.uid.clone()).unwrap_or_default();
                    self.history.last_ended.insert(seen.name.clone(), master);
                }
                current.map(|session| self.api.put(Object::Session(Session { status: *status, ..session })))
            }
            Action::WriteDag { name, status } if is_current(&name) => {
                let dag = self.api.dags[&name].clone();
                self.check_write(&dag, &status)?;
                Some(self.put_dag(seen, Dag { status: *status, ..dag }))
            }
            Action::StampDag { name, stamp } if is_current(&name) => {
                let dag = Dag { stamp, ..self.api.dags[&name].clone() };
                self.check_stamp(&dag)?;
                Some(self.put_dag(seen, dag))
            }
            Action::CreateMaster { spec, continues } => {
                let (application_id, attempt) = continues.unwrap_or((format!("application_{}", self.api.version), 1));
                let pod = self.pod(&pods::master_name(&seen.name), session.unwrap(), self.sizes.0);
                let launch = Some(Launch { spec, image: String::new(), attempt });
                self.create_pod(Pod { application_id, launch, ..pod })?
            }
            Action::CreateWorker { number } => {
                let pod = self.pod(&pods::worker_name(&seen.name, number), session.unwrap(), self.sizes.1);
                let master = seen.master().unwrap();
                self.history.master_of.insert(pod.meta.uid.clone(), master.meta.uid.clone());
                self.create_pod(Pod { application_id: master.application_id.clone(), ..pod })?
            }
            Action::CreateDriver { dag, spec, ticket, .. } => {
                let owner = seen.dag(&dag).unwrap();
                let size = pods::driver_size(&spec, owner.spec.as_ref().unwrap().driver.as_ref().unwrap());
                let pod = self.pod(&pods::driver_name(&owner.own_session_name()), &owner.meta, size);
                let launch = Some(Launch { spec, image: String::new(), attempt: 1 });
                self.create_pod(Pod { launch, driver: Some(DriverOf { dag, ticket }), ..pod })?
            }
            Action::StartDriver { pod, config } => {
                self.machines.secrets.entry(seen.pods[&pod].meta.uid.clone()).or_insert(config.run.unwrap().key);
                None
            }
            Action::DeletePod { name } => {
                let (is_same, now) = (is_same_pod(&seen.pods[&name]), self.now);
                self.world(&seen.name).pods_in_doubt = true;
                if is_same { self.api.edit_pod(&name, |pod| pod.meta.deleted = Some(now)) } else { None }
            }
            Action::ShieldMaster(busy) if is_same_pod(seen.master().unwrap()) => {
                self.api.edit_pod(&pods::master_name(&seen.name), |pod| pod.shielded = busy)
            }
            Action::Call(call) => {
                assert_ne!(seen.name, LOBBY);
                let uid = seen.master().unwrap().meta.uid.clone();
                if self.fault(10) {
                    self.delayed.push((uid, call))
                } else {
                    self.receive(&uid, call)?
                }
                None
            }
            _ => None,
        };
        match written.filter(|_| !self.fault(8)) {
            Some(object) => self.world(&seen.name).apply(Change::Put(object)),
            None => self.world(&seen.name).pods_in_doubt |= creates,
        }
        Ok(())
    }

    /// The reply to a write knows nothing of other DAGs, so the unit keeps what it knew.
    fn put_dag(&mut self, seen: &World, dag: Dag) -> Object {
        let around = seen.dags[&dag.meta.name].around.clone();
        let Object::Dag(stored) = self.api.put(Object::Dag(dag)) else { unreachable!() };
        Object::Dag(Dag { around, arrived: self.now, ..stored })
    }

    fn pod(&self, name: &str, owner: &Meta, size: Amount) -> Pod {
        Pod {
            meta: Meta { owner: Some(owner.uid.clone()), ..self.api.meta(name, self.now) },
            application_id: String::new(),
            launch: None,
            scheduled: Some(self.now),
            state: PodState::Waiting(Why::new("Starting", "starting")),
            node_silent: false,
            went_with_node: false,
            shielded: false,
            driver: None,
            queue: self.queue.as_ref().map(|queue| queue.meta.name.clone()),
            size,
        }
    }

    fn create_pod(&mut self, pod: Pod) -> Result<Option<Object>, String> {
        if self.api.pods.contains_key(&pod.meta.name) {
            return Ok(None);
        }
        let created = self.api.put(Object::Pod(pod));
        self.check_queue().map(|()| Some(created))
    }
}
