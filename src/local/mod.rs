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
use tokio::sync::mpsc;

use crate::{
    api::{DagStatus, Reference, TezDagSpec, TezSessionSpec, Time},
    rules::{self, Action, Dag, Exit, Launch, Meta, Pod, PodState, Session, World},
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

/// Stands in for the cluster: it keeps the objects in memory, and a master is a child process.
pub struct LocalSession<'a> {
    options: &'a Options,
    world: World,
    master: Option<MasterProcess>,
}

impl<'a> LocalSession<'a> {
    /// The spec is `localized` and checked.
    pub fn new(options: &'a Options, spec: TezSessionSpec) -> Self {
        let session =
            Session { meta: meta(SESSION), spec: Ok(Arc::new(spec)), status: Default::default(), cancel: None };
        Self {
            options,
            world: World { name: SESSION.into(), session: Some(session), ..Default::default() },
            master: None,
        }
    }

    /// Runs a DAG to its end, and says whether it was interrupted. The first interrupt cancels it, and the second
    /// ends its master at once.
    pub async fn run(
        &mut self,
        name: &str,
        spec: &TezDagSpec,
        interrupts: &mut mpsc::UnboundedReceiver<()>,
        mut show: impl FnMut(&DagStatus),
    ) -> Result<(DagStatus, bool)> {
        let mut interrupted = false;
        let mut spec =
            TezDagSpec { session_ref: Some(Reference { name: SESSION.into() }), session: None, ..spec.clone() };
        spec.ttl_after_finished = None;
        if self.options.debug_port.is_some() {
            (spec.deadline, spec.pending_timeout) = (None, None);
        }
        self.world.dags = [(name.to_owned(), Dag::new(meta(name), Ok(Arc::new(spec.clone()))))].into();
        loop {
            let pause = self.pass().await?;
            let dag = self.world.dags.get_mut(name).context("the DAG has gone")?;
            show(&dag.status);
            if dag.status.is_finished() {
                return Ok((dag.status.clone(), interrupted));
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
                Some(()) = interrupts.recv() => {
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
            Action::WriteDag { name, status } => self.dag(&name)?.status = *status,
            Action::StampDag { name, stamp } => self.dag(&name)?.stamp = stamp,
            Action::ShieldMaster(shielded) => self.world.pods.values_mut().for_each(|pod| pod.shielded = shielded),
            Action::CreateMaster { spec, .. } => self.start_master(spec)?,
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

    fn start_master(&mut self, spec: Arc<TezSessionSpec>) -> Result<()> {
        let owner = self.world.session.as_ref().map(|session| session.meta.uid.clone());
        let meta = Meta { owner, ..meta("master") };
        let master = MasterProcess::start(self.options, &spec, &meta.uid)?;
        let pod = Pod {
            meta,
            application_id: master.application.id.clone(),
            launch: Some(Launch { spec, image: String::new(), attempt: 1 }),
            scheduled: Some(Time::now()),
            state: PodState::Running { address: process::ADDRESS },
            node_silent: false,
            shielded: false,
        };
        self.world.pods.insert(pod.meta.name.clone(), pod);
        self.master = Some(master);
        Ok(())
    }
}

fn meta(name: &str) -> Meta {
    let uid = format!("{:016x}", rand::random::<u64>());
    Meta { name: name.to_owned(), uid, generation: 1, created: Time::now(), ..Default::default() }
}
