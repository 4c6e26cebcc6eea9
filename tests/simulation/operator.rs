//! What the controller does around the rules, with every way in which that can fail.

use rand::RngExt;
use tez_operator::{
    pods,
    proto::SubmitRequest,
    rules::{Action, Call, Change, Launch, Link, Meta, Object, Pod, PodState, Why, World, decide},
};

use crate::{Check, Simulation};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bug {
    SubmitBeforeIntent,
    AcknowledgeBeforeResult,
    ForgetWorkers,
}

pub struct Operator {
    world: World,
    bug: Option<Bug>,
    /// Calls that are still on their way, each with its master.
    delayed: Vec<(String, Call)>,
}

impl Operator {
    pub fn new(bug: Option<Bug>) -> Self {
        Self { world: World::new("s"), bug, delayed: Vec::new() }
    }
}

impl Simulation {
    pub fn deliver_news(&mut self) {
        for kind in 0..3 {
            let waiting = self.api.watches[kind].len();
            let count = if self.stormy { self.random.random_range(0..=waiting) } else { waiting };
            self.api.watches[kind].drain(..count).for_each(|change| self.operator.world.apply(change));
        }
        let Some(uid) = self.operator.world.master().map(|master| master.meta.uid.clone()) else { return };
        let snapshot = self.snapshot(&uid).filter(|_| !self.fault(5));
        let link = self.link_to(&uid);
        link.down = link.down.take().filter(|_| snapshot.is_none());
        match snapshot {
            Some(snapshot) => link.snapshot = Some(snapshot),
            None => _ = self.operator.world.link.as_mut().unwrap().down.get_or_insert((self.now, "down".into())),
        }
    }

    fn link_to(&mut self, uid: &str) -> &mut Link {
        let link = &mut self.operator.world.link;
        link.take_if(|link| link.master_uid != uid);
        link.get_or_insert(Link { master_uid: uid.into(), snapshot: None, down: Some((self.now, "connecting".into())) })
    }

    fn restart_operator(&mut self) {
        self.note(format_args!("the operator restarts"));
        let (dags, pods) =
            (self.api.dags.values().cloned().map(Object::Dag), self.api.pods.values().cloned().map(Object::Pod));
        self.operator.world = World::new("s");
        for object in self.api.session.clone().map(Object::Session).into_iter().chain(dags).chain(pods) {
            self.operator.world.apply(Change::Put(object));
        }
        self.api.watches = Default::default();
    }

    pub fn run_operator(&mut self) -> Check {
        if !self.operator.delayed.is_empty() && self.chance(20) {
            let (uid, call) = self.operator.delayed.remove(0);
            self.receive(&uid, call)?;
        }
        if let Some(master) =
            self.operator.world.master().filter(|master| matches!(master.state, PodState::Running { .. }))
        {
            self.link_to(&master.meta.uid.clone());
        }
        self.operator.world.prepare(self.now);
        if self.operator.world.pods_in_doubt || decide(&self.operator.world, self.now).needs_fresh_pods {
            let forgets = self.operator.bug == Some(Bug::ForgetWorkers);
            let pods = self.api.pods.values().filter(|pod| pod.launch.is_some() || !forgets);
            self.operator.world.replace_pods(pods.cloned(), self.api.version);
        }
        // Preconditions come from the snapshot that was decided on.
        let seen = self.operator.world.clone();
        let decision = decide(&seen, self.now);
        self.operator.world.remember(&decision, self.now);
        for action in decision.actions {
            self.plant_bug(&seen, &action)?;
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

    fn plant_bug(&mut self, seen: &World, action: &Action) -> Check {
        let Action::WriteDag { name, status } = action else { return Ok(()) };
        match (self.operator.bug, &seen.dags[name].status.submission, &status.submission) {
            (Some(Bug::SubmitBeforeIntent), None, Some(new)) => {
                self.receive(
                    &new.master_uid,
                    Call::Submit(Box::new(SubmitRequest { key: new.key.clone(), ..Default::default() })),
                )?;
                self.api.edit_dag(name, |_| {});
                Ok(())
            }
            (Some(Bug::AcknowledgeBeforeResult), Some(old), None) => {
                self.receive(&old.master_uid, Call::Acknowledge(old.key.clone()))
            }
            _ => Ok(()),
        }
    }

    fn carry_out(&mut self, seen: &World, action: Action) -> Check {
        self.note(format_args!("{}", format!("{action:?}").split(", conditions").next().unwrap()));
        let is_current = |name: &String| self.api.dags.get(name).is_some_and(|dag| dag.meta == seen.dags[name].meta);
        let is_same_pod = |pod: &Pod| self.api.pods.get(&pod.meta.name).is_some_and(|now| now.meta.uid == pod.meta.uid);
        let creates = action.creates();
        let written = match action {
            Action::WriteSession(status) => {
                let current = self
                    .api
                    .session
                    .clone()
                    .filter(|session| Some(&session.meta) == seen.session.as_ref().map(|it| &it.meta));
                current.map(|session| {
                    self.api.put(Object::Session(tez_operator::rules::Session { status: *status, ..session }))
                })
            }
            Action::WriteDag { name, status } if is_current(&name) => {
                let mut dag = self.api.dags[&name].clone();
                self.check_write(&dag, &status)?;
                dag.status = *status;
                Some(self.api.put(Object::Dag(dag)))
            }
            Action::StampDag { name, stamp } if is_current(&name) => {
                let dag = tez_operator::rules::Dag { stamp, ..self.api.dags[&name].clone() };
                self.check_stamp(&dag)?;
                Some(self.api.put(Object::Dag(dag)))
            }
            Action::CreateMaster { spec, continues } => {
                let (id, attempt) = continues.unwrap_or((format!("application_{}", self.api.version), 1));
                self.create_pod(seen, &pods::master_name("s"), id, Some(Launch { spec, image: String::new(), attempt }))
            }
            Action::CreateWorker { number } => self.create_pod(
                seen,
                &pods::worker_name("s", number),
                seen.master().unwrap().application_id.clone(),
                None,
            ),
            Action::DeletePod { name } => {
                self.operator.world.pods_in_doubt = true;
                is_same_pod(&seen.pods[&name])
                    .then(|| self.api.edit_pod(&name, |pod| pod.meta.deleted = Some(self.now)))
                    .flatten()
            }
            Action::ShieldMaster(busy) if is_same_pod(seen.master().unwrap()) => {
                self.api.edit_pod("s-master", |pod| pod.shielded = busy)
            }
            Action::Call(call) => {
                let uid = seen.master().unwrap().meta.uid.clone();
                if self.fault(10) {
                    self.operator.delayed.push((uid, call))
                } else {
                    self.receive(&uid, call)?
                }
                None
            }
            _ => None,
        };
        match written.filter(|_| !self.fault(8)) {
            Some(object) => self.operator.world.apply(Change::Put(object)),
            None => self.operator.world.pods_in_doubt |= creates,
        }
        Ok(())
    }

    fn create_pod(
        &mut self,
        seen: &World,
        name: &str,
        application_id: String,
        launch: Option<Launch>,
    ) -> Option<Object> {
        let meta =
            Meta { owner: Some(seen.session.as_ref().unwrap().meta.uid.clone()), ..self.api.meta(name, self.now) };
        self.history.master_of.extend(seen.master().map(|master| (meta.uid.clone(), master.meta.uid.clone())));
        let state = PodState::Waiting(Why::new("Starting", "starting"));
        let pod = Pod {
            meta,
            application_id,
            launch,
            scheduled: Some(self.now),
            state,
            node_silent: false,
            shielded: false,
            driver: None,
            queue: None,
            size: Default::default(),
        };
        (!self.api.pods.contains_key(name)).then(|| self.api.put(Object::Pod(pod)))
    }
}
