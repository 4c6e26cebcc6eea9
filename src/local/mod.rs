//! Runs DAGs on this machine, through the same rules, compiler and client as on a cluster.

mod java;
mod process;
mod runtime;
mod specs;

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use process::MasterProcess;
pub use runtime::Runtime;
pub use specs::{cluster_only, localized};

use crate::{
    api::{DagStatus, Reference, TezDagSpec, TezSessionSpec, Time},
    pipeline::Around,
    pods,
    rules::{
        self, Action, Change, Dag, DriverOf, Exit, Host, Kind, LOBBY, Launch, Meta, Object, Pod, PodState, Session,
        Why, World,
    },
    signals::Interrupts,
};

const SESSION: &str = "local";
const RETRY: Duration = Duration::from_millis(200);

pub struct Options {
    pub runtime: Runtime,
    /// A folder of Hadoop and Tez site files.
    pub site_folder: Option<PathBuf>,
    /// The port on which the master waits for a debugger.
    pub debug_port: Option<u16>,
    /// Where the master's log goes, if not to standard error.
    pub log: Option<std::fs::File>,
}

/// Stands in for the cluster: it keeps the objects in memory, and a master or driver is a child process.
pub struct LocalSession<'a> {
    options: &'a Options,
    world: World,
    master: Option<MasterProcess>,
}

impl<'a> LocalSession<'a> {
    /// The spec is `localized` and checked.
    pub fn new(options: &'a Options, mut spec: TezSessionSpec) -> Self {
        spec.workers.max = Some(0);
        let mut world = World::new(SESSION);
        world.apply(Change::Put(Object::Session(Session::new(meta(SESSION), Ok(Arc::new(spec))))));
        Self { options, world, master: None }
    }

    /// For one step that needs no master.
    pub fn lobby(options: &'a Options, spec: TezSessionSpec) -> Self {
        let (mut world, session) = (World::new(LOBBY), Session::new(meta(SESSION), Ok(Arc::new(spec))));
        world.apply(Change::Host(SESSION.into(), Some(Host { session, labels: Default::default(), busy: false })));
        Self { options, world, master: None }
    }

    /// Runs a DAG to its end, and says whether it was interrupted. The first interrupt cancels it, and the second
    /// ends its master at once.
    pub async fn run(
        &mut self,
        name: &str,
        spec: &TezDagSpec,
        around: Around,
        interrupts: &mut Interrupts,
        mut show: impl FnMut(&DagStatus),
    ) -> Result<(DagStatus, bool)> {
        let mut interrupted = false;
        let mut spec =
            TezDagSpec { session_ref: Some(Reference { name: SESSION.into() }), session: None, ..spec.clone() };
        (spec.ttl_after_finished, spec.session_selector) = (None, None);
        if self.world.name == LOBBY && spec.needs_master() {
            // A graph that is to be skipped needs no master.
            (spec.session_ref, spec.session_selector) = (None, Some(Default::default()));
        }
        if self.options.debug_port.is_some() {
            (spec.deadline, spec.pending_timeout) = (None, None);
        }
        let dag = Dag { around: around.into(), ..Dag::new(meta(name), Ok(Arc::new(spec.clone()))) };
        let gone = Change::Gone { kind: Kind::Dag, name: name.to_owned(), uid: dag.meta.uid.clone() };
        self.world.dags.insert(name.to_owned(), dag);
        loop {
            let pause = self.pass().await?;
            let dag = self.world.dags.get_mut(name).context("the DAG has gone")?;
            show(&dag.status);
            if dag.status.is_finished() {
                let status = dag.status.clone();
                self.world.apply(gone);
                return Ok((status, interrupted));
            }
            let master_changed = async {
                match &mut self.master {
                    Some(master) => master.changed().await,
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                () = master_changed => {}
                () = tokio::time::sleep(pause) => {}
                Some(_) = interrupts.recv() => {
                    self.master.iter_mut().filter(|_| interrupted).for_each(MasterProcess::kill);
                    (interrupted, spec.cancel) = (true, Some(true));
                    dag.spec = Ok(Arc::new(spec.clone()));
                }
            }
        }
    }

    /// Returns once the master has gone.
    pub async fn close(&mut self) {
        if let Some(master) = self.master.take() {
            master.end().await;
        }
    }

    /// Returns how long to wait if nothing happens.
    async fn pass(&mut self) -> Result<Duration> {
        self.observe();
        let decision = rules::decide(&self.world, Time::now());
        let mut pause = decision.wake.map_or(Duration::MAX, Time::remaining);
        for action in decision.actions {
            match (action, &self.master) {
                (Action::Call(call), Some(master)) => {
                    if master.call(call).await.is_err() {
                        pause = pause.min(RETRY);
                    }
                }
                (action, _) => {
                    self.perform(action).await?;
                    pause = Duration::ZERO;
                }
            }
        }
        Ok(pause)
    }

    fn observe(&mut self) {
        let (Some(master), Some(pod)) = (&mut self.master, self.world.pods.values_mut().next()) else { return };
        self.world.link = master.link();
        if let Some((code, log)) = master.exit().filter(|_| pod.is_live()) {
            pod.state = PodState::Ended { at: Time::now(), exit: Exit::of(code, &log) };
        }
    }

    async fn perform(&mut self, action: Action) -> Result<()> {
        match action {
            Action::WriteSession(status) => {
                self.world.session.iter_mut().for_each(|session| session.status = *status.clone())
            }
            Action::WriteDag { name, status } => {
                let dag = self.dag(&name)?;
                // Only one step runs at a time, so none before it can start over meanwhile.
                Arc::make_mut(&mut dag.around).attempt = status.submission.as_ref().map(|it| it.key.clone());
                dag.status = *status;
            }
            Action::StampDag { name, stamp } => self.dag(&name)?.stamp = stamp,
            Action::ShieldMaster(shielded) => self.world.pods.values_mut().for_each(|pod| pod.shielded = shielded),
            Action::CreateMaster { spec, .. } => {
                let meta = Meta { owner: self.world.session.as_ref().map(|it| it.meta.uid.clone()), ..meta("master") };
                let master = MasterProcess::start(self.options, &spec, &meta.uid)?;
                self.add_pod(meta, master.application.id.clone(), spec, None);
                self.master = Some(master);
            }
            Action::CreateDriver { dag, spec, ticket, .. } => {
                let owner = self.world.dag(&dag).context("no such DAG")?;
                let meta =
                    Meta { owner: Some(owner.meta.uid.clone()), ..meta(&pods::driver_name(&owner.own_session_name())) };
                self.add_pod(meta, String::new(), spec, Some(DriverOf { dag, ticket }));
            }
            Action::StartDriver { pod, config } => {
                let pod = self.world.pods.get_mut(&pod).context("no such pod")?;
                let spec = &pod.launch.as_ref().context("not a driver")?.spec;
                self.master = Some(MasterProcess::start_driver(self.options, spec, *config)?);
                pod.state = PodState::Running { address: process::ADDRESS };
            }
            Action::DeletePod { .. } => {
                self.close().await;
                self.world.pods.clear();
            }
            other => anyhow::bail!("a local run cannot do {other:?}"),
        }
        Ok(())
    }

    fn dag(&mut self, name: &str) -> Result<&mut Dag> {
        let dag = self.world.dags.get_mut(name).context("no such DAG")?;
        dag.meta.version += 1;
        Ok(dag)
    }

    /// A driver's waits to be started.
    fn add_pod(&mut self, meta: Meta, application_id: String, spec: Arc<TezSessionSpec>, driver: Option<DriverOf>) {
        let waiting = driver.as_ref().map(|_| PodState::Waiting(Why::new("Starting", "starting Java")));
        let pod = Pod {
            meta,
            application_id,
            driver,
            queue: None,
            size: Default::default(),
            launch: Some(Launch { spec, image: String::new(), attempt: 1 }),
            scheduled: Some(Time::now()),
            state: waiting.unwrap_or(PodState::Running { address: process::ADDRESS }),
            node_silent: false,
            went_with_node: false,
            shielded: false,
        };
        self.world.pods.insert(pod.meta.name.clone(), pod);
    }
}

fn meta(name: &str) -> Meta {
    let uid = format!("{:016x}", rand::random::<u64>());
    Meta { name: name.to_owned(), uid, version: 1, generation: 1, created: Time::now(), ..Default::default() }
}
