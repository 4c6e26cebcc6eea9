//! What the controller does around the rules, with every way in which that can fail.

use rand::seq::IndexedRandom;
use tez_api::{Amount, Meta, names};
use tez_compile::pods::{self, DriverOf, Launch, PodRole};
use tez_proto::SubmitRequest;
use tez_rules::{
    Action, Call, Change, Dag, Decision, Home, Link, Object, Outage, OutageCause, Pod, PodState, Session, Workload,
    World,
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
    fn world(&mut self, home: &Home) -> &mut World {
        &mut self.router.actors.get_mut(home).unwrap().world
    }

    fn master(&mut self, home: &Home) -> Option<&Pod> {
        self.world(home).as_session()?.master()
    }

    pub fn deliver_snapshots(&mut self) {
        for home in self.homes.clone() {
            let Some(uid) = self.master(&home).map(|master| master.meta.uid.clone()) else { continue };
            let (snapshot, since) = (self.snapshot(&uid).filter(|_| !self.fault(5)), self.now);
            let link = self.link_to(&home, &uid);
            if snapshot.is_some() {
                link.snapshot = snapshot;
                link.outage = None;
            } else {
                link.outage.get_or_insert(Outage { since, cause: OutageCause::Error("down".into()) });
            }
        }
    }

    fn link_to(&mut self, home: &Home, uid: &str) -> &mut Link {
        let new = Link::connecting(uid, self.now);
        let link = &mut self.world(home).as_session_mut().unwrap().link;
        link.take_if(|link| link.master_uid != uid);
        link.get_or_insert(new)
    }

    /// One pass of one actor.
    pub fn run_operator(&mut self) -> Check {
        if !self.delayed.is_empty() && self.chance(20) {
            let (uid, call) = self.delayed.remove(0);
            self.receive(&uid, call)?;
        }
        let (home, now) = (&self.homes.choose(&mut self.random).unwrap().clone(), self.now);
        if let Some(master) = self.master(home).filter(|master| matches!(master.state, PodState::Running { .. })) {
            let uid = master.meta.uid.clone();
            self.link_to(home, &uid);
        }
        self.world(home).prepare(now);
        let mut decision = if self.world(home).workload().pods_in_doubt { None } else { self.decide(home) };
        if decision.as_ref().is_none_or(|decision| decision.needs_fresh_pods) {
            let forgets = |pod: &Pod| self.bug == Some(Bug::ForgetWorkers) && pod.role == PodRole::Worker;
            let pods = self.api.pods.values().filter(|pod| home_of(pod) == *home && !forgets(pod));
            let (pods, version) = (Vec::from_iter(pods.cloned()), self.api.version);
            self.world(home).workload_mut().replace_pods(pods.into_iter(), version);
            decision = self.decide(home);
        }
        let Some(decision) = decision else { return Ok(()) };
        if decision.actions.is_empty() {
            self.world(home).remember(&decision);
            return Ok(());
        }
        // Preconditions come from the world that was decided on.
        let seen = self.world(home).clone();
        self.world(home).remember(&decision);
        for mut action in decision.actions {
            self.plant_bug(seen.workload(), &mut action)?;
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

    fn decide(&mut self, home: &Home) -> Option<Decision> {
        let (actor, accounts) = (self.router.actors.get_mut(home).unwrap(), &mut self.router.accounts);
        actor.world.decide_on_awards(self.now, |demands| {
            accounts.report(actor.account, demands);
            accounts.settle();
            let mut awards = accounts.awards(actor.account);
            if self.bug == Some(Bug::IgnoreAwards) {
                for award in awards.values_mut() {
                    award.more = 9;
                }
            }
            awards
        })
    }

    fn plant_bug(&mut self, seen: &Workload, action: &mut Action) -> Check {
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

    fn carry_out(&mut self, world: &World, action: Action) -> Check {
        let (seen, home, state) = (world.workload(), &world.workload().home, world.as_session());
        let (session_name, master) = (home.to_string(), state.and_then(|state| state.master()));
        if self.trace {
            self.note(format_args!("{home}: {}", format!("{action:?}").split(", conditions").next().unwrap()));
        }
        let is_current = |name: &String| self.api.dags.get(name).is_some_and(|dag| dag.meta == seen.dags[name].meta);
        let is_same_pod = |pod: &Pod| self.api.pods.get(&pod.meta.name).is_some_and(|now| now.meta.uid == pod.meta.uid);
        let (creates, session) = (action.creates(), state.and_then(|state| Some(&state.session.as_ref()?.meta)));
        let written = match action {
            Action::WriteSession(status) => {
                let current = self.api.sessions.get(&session_name).filter(|it| Some(&it.meta) == session).cloned();
                if current.as_ref().is_some_and(|it| it.status.end_time.is_none()) && status.end_time.is_some() {
                    let master = master.map(|master| master.meta.uid.clone()).unwrap_or_default();
                    self.history.last_ended.insert(session_name.clone(), master);
                }
                current.map(|session| self.api.put(Object::Session(Session { status: *status, ..session })))
            }
            Action::WriteDag { name, status } if is_current(&name) => {
                let dag = self.api.dags[&name].clone();
                self.check_write(&dag, &status)?;
                Some(self.put_dag(seen, Dag { status: *status, ..dag }))
            }
            Action::WriteDagMetadata { name, metadata } if is_current(&name) => {
                let dag = Dag { operator_metadata: metadata, ..self.api.dags[&name].clone() };
                self.check_finalizer(&dag)?;
                Some(self.put_dag(seen, dag))
            }
            Action::CreateMaster { spec, continues } => {
                let (application_id, attempt) = continues.unwrap_or((format!("application_{}", self.api.version), 1));
                let pod = self.pod(&names::master_name(&session_name), session.unwrap(), self.sizes.0);
                let role = PodRole::Master(Launch { spec, attempt, ..Default::default() });
                self.create_pod(Pod { application_id, role, ..pod })?
            }
            Action::CreateWorker { number } => {
                let pod = self.pod(&names::worker_name(&session_name, number), session.unwrap(), self.sizes.1);
                let master = master.unwrap();
                self.history.master_of.insert(pod.meta.uid.clone(), master.meta.uid.clone());
                self.create_pod(Pod { application_id: master.application_id.clone(), ..pod })?
            }
            Action::CreateDriver { dag, spec, ticket, .. } => {
                let owner = seen.dag(&dag).unwrap();
                let size = pods::driver_size(&spec, &owner.spec.as_ref().unwrap().pod_needs().unwrap());
                let pod = self.pod(&names::driver_name(&owner.own_session_name()), &owner.meta, size);
                let role = PodRole::Driver(Launch { spec, attempt: 1, ..Default::default() }, DriverOf { dag, ticket });
                self.create_pod(Pod { role, ..pod })?
            }
            Action::StartDriver { pod, config } => {
                self.machines.secrets.entry(seen.pods[&pod].meta.uid.clone()).or_insert(config.run.unwrap().key);
                None
            }
            Action::DeletePod { name } => {
                let (is_same, now) = (is_same_pod(&seen.pods[&name]), self.now);
                self.world(home).workload_mut().pods_in_doubt = true;
                if is_same { self.api.edit_pod(&name, |pod| pod.meta.deleted = Some(now)) } else { None }
            }
            Action::SetBusyLabel(busy) if is_same_pod(master.unwrap()) => {
                self.api.edit_pod(&names::master_name(&session_name), |pod| pod.has_busy_label = busy)
            }
            Action::Call(call) => {
                let uid = master.unwrap().meta.uid.clone();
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
            Some(object) => self.world(home).apply(Change::Put(object)),
            None => self.world(home).workload_mut().pods_in_doubt |= creates,
        }
        Ok(())
    }

    /// The reply to a write knows nothing of other DAGs, so the actor keeps what it knew.
    fn put_dag(&mut self, seen: &Workload, dag: Dag) -> Object {
        let dependencies = seen.dags[&dag.meta.name].dependencies.clone();
        let Object::Dag(stored) = self.api.put(Object::Dag(dag)) else { unreachable!() };
        Object::Dag(Dag { dependencies, arrived: self.now, ..stored })
    }

    fn pod(&self, name: &str, owner: &Meta, size: Amount) -> Pod {
        let meta = Meta { owner: Some(owner.uid.clone()), ..self.api.meta(name, self.now) };
        let queue = self.queue.as_ref().map(|queue| queue.meta.name.clone());
        Pod { queue, size, ..Pod::new(meta, PodRole::Worker, String::new()) }
    }

    fn create_pod(&mut self, pod: Pod) -> Result<Option<Object>, String> {
        if self.api.pods.contains_key(&pod.meta.name) {
            return Ok(None);
        }
        let created = self.api.put(Object::Pod(pod));
        self.check_queue().map(|()| Some(created))
    }
}
