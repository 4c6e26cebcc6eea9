//! Runs DAGs on this machine, through the same rules, compiler and master client as on a cluster.
//!
//! A `LocalSession` stands in for the API server and the kubelet. It keeps one world in memory, and carries out the rules'
//! actions with one child process, which is a master or a driver's launcher. A master runs its tasks in its own threads.

mod agenda;
mod java;
mod process;
mod runtime;
mod specs;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use process::JavaProcess;
use specs::localized_dag;
use tez_api::{DagStatus, DriverResult, Meta, Reason, TezSessionSpec, Time, names};
use tez_compile::pods::{DriverOf, Launch, PodRole};
use tez_history::Store;
use tez_k8s::signals::Interrupts;
use tez_proto::Record;
use tez_rules::{
    Action, Change, Dag, Exit, Home, Kind, Object, Pod, PodState, Session, SessionSummary, World,
    history::{self, Scene},
};

pub use agenda::Agenda;
pub use runtime::Runtime;
pub use specs::{cluster_only, localized, lookout, secrets};

/// The namespace of local runs in history.
pub const NAMESPACE: &str = "local";
const SESSION: &str = "local";
const RETRY: Duration = Duration::from_millis(200);

pub struct Options {
    pub runtime: Runtime,
    /// A folder of Hadoop and Tez site files.
    pub site_folder: Option<PathBuf>,
    /// The values of the Secrets in the files, by name and key.
    pub secrets: BTreeMap<(String, String), Vec<u8>>,
    /// The port on which the master waits for a debugger.
    pub debug_port: Option<u16>,
    /// Where the master's log goes, if not to standard error.
    pub log: Option<std::fs::File>,
    /// Unset if it could not be opened.
    pub history: Option<Store>,
}

impl Options {
    /// No run fails for the sake of its history.
    pub async fn keep(&self, record: &Record) {
        if let Some(store) = &self.history
            && let Err(error) = store.add(&[record.to_message()]).await
        {
            eprintln!("This run is not in your history: {error:#}");
        }
    }
}

pub struct LocalSession<'a> {
    options: &'a Options,
    world: World,
    session_uid: String,
    process: Option<JavaProcess>,
    /// The settings that were already named as left out.
    told: BTreeSet<String>,
    /// When the current attempt began.
    began: Time,
}

impl<'a> LocalSession<'a> {
    /// Takes the DAGs that have this home. The spec is `localized` and checked.
    pub fn new(options: &'a Options, home: Home, mut spec: TezSessionSpec) -> Self {
        spec.workers.max = Some(0);
        let session = Session::new(new_meta(SESSION), Ok(Arc::new(spec)));
        let (mut world, session_uid) = (World::new(home), session.meta.uid.clone());
        world.apply(match world {
            World::Session(_) => Change::Put(Object::Session(session)),
            World::Dispatcher(_) => {
                let summary = SessionSummary { session, labels: Default::default(), busy: false };
                Change::Summary(SESSION.into(), Some(summary))
            }
        });
        Self { options, world, session_uid, process: None, told: BTreeSet::new(), began: Time::now() }
    }

    /// Runs a DAG to its end, and says whether it was interrupted. The first interrupt cancels it, and the second
    /// ends its process at once.
    pub async fn run(
        &mut self,
        dag: Dag,
        interrupts: &mut Interrupts,
        mut show: impl FnMut(&DagStatus),
    ) -> Result<(DagStatus, bool)> {
        let Meta { name, uid, .. } = dag.meta.clone();
        let mut is_interrupted = false;
        self.world.apply(Change::Put(Object::Dag(dag)));
        loop {
            let pause = self.pass().await?;
            let status = self.dag(&name)?.status.clone();
            show(&status);
            if status.is_finished() {
                self.world.apply(Change::Gone { kind: Kind::Dag, name, uid });
                return Ok((status, is_interrupted));
            }
            let process_changed = async {
                match &mut self.process {
                    Some(process) => process.changed().await,
                    None => std::future::pending().await,
                }
            };
            tokio::select! {
                () = process_changed => {}
                () = tokio::time::sleep(pause) => {}
                Some(_) = interrupts.recv() => {
                    if is_interrupted && let Some(process) = &mut self.process {
                        process.kill();
                    }
                    is_interrupted = true;
                    self.edit_dag(&name, |dag| dag.cancel = dag.status.queue_time)?;
                }
            }
        }
    }

    /// Returns how the process has ended, if there was one.
    pub async fn close(&mut self) -> Option<Exit> {
        self.process.take()?.end().await
    }

    /// Decides once and acts on it. Returns how long to wait if nothing happens.
    async fn pass(&mut self) -> Result<Duration> {
        self.observe();
        self.world.prepare(Time::now());
        let decision = self.world.decide(Time::now());
        let mut pause = self.world.remember(&decision).map_or(Duration::MAX, Time::remaining);
        for action in decision.actions {
            if let (Action::Call(call), Some(master)) = (&action, &self.process) {
                if master.call(call.clone()).await.is_err() {
                    pause = pause.min(RETRY);
                }
            } else {
                self.perform(action).await?;
                pause = Duration::ZERO;
            }
        }
        Ok(pause)
    }

    fn observe(&mut self) {
        let Some(process) = &mut self.process else { return };
        if let Some(state) = self.world.as_session_mut() {
            state.link = process.link();
        }
        if let Some(exit) = process.exit()
            && let Ok(pod) = self.pod()
            && pod.is_live()
        {
            pod.state = PodState::Ended { at: Time::now(), exit };
        }
    }

    async fn perform(&mut self, action: Action) -> Result<()> {
        match action {
            Action::WriteSession(status) => {
                let session = self.world.as_session().and_then(|state| state.session.clone());
                let mut session = Session { status: *status, ..session.context("no session")? };
                session.meta.version += 1;
                for note in session.status.left_out.iter().filter(|note| self.told.insert((*note).clone())) {
                    eprintln!("Left out of {note}");
                }
                self.world.apply(Change::Put(Object::Session(session)));
            }
            Action::WriteDag { name, status } => {
                self.record(&name, &status).await?;
                self.edit_dag(&name, |dag| {
                    // Only one step runs at a time, so none before it can start over meanwhile.
                    Arc::make_mut(&mut dag.dependencies).attempt = status.submission.as_ref().map(|it| it.key.clone());
                    dag.status = *status;
                })?;
            }
            Action::WriteDagMetadata { name, metadata } => {
                self.edit_dag(&name, |dag| dag.operator_metadata = metadata)?
            }
            Action::SetBusyLabel(busy) => self.pod()?.has_busy_label = busy,
            Action::CreateMaster { spec, continues } => {
                let meta = Meta { owner: Some(self.session_uid.clone()), ..new_meta("master") };
                let master = JavaProcess::start_master(self.options, &spec, &meta.uid, continues.clone())?;
                let attempt = continues.map_or(1, |(_, attempt)| attempt);
                let pod =
                    Pod::new(meta, PodRole::Master(Launch { attempt, ..launch(spec) }), master.application.id.clone());
                let state = PodState::Running { address: process::ADDRESS };
                self.world.apply(Change::Put(Object::Pod(Pod { state, ..pod })));
                self.process = Some(master);
            }
            Action::CreateDriver { dag, spec, ticket, .. } => {
                let owner = self.dag(&dag)?;
                let name = names::driver_name(&owner.own_session_name());
                let meta = Meta { owner: Some(owner.meta.uid.clone()), ..new_meta(&name) };
                let role = PodRole::Driver(launch(spec), DriverOf { dag, ticket });
                self.world.apply(Change::Put(Object::Pod(Pod::new(meta, role, String::new()))));
            }
            Action::StartDriver { config, .. } => {
                let pod = self.pod()?;
                pod.state = PodState::Running { address: process::ADDRESS };
                let spec = pod.role.launch().context("not a driver")?.spec.clone();
                let dag = pod.role.driver_of().context("not a driver")?.dag.clone();
                let named = self.dag(&dag)?.valid_spec().and_then(|spec| spec.pod_needs()?.secret);
                let secret = named.and_then(|secret| self.options.secrets.get(&(secret.name, secret.key)));
                self.process = Some(JavaProcess::start_driver(self.options, &spec, *config, secret)?);
            }
            Action::DeletePod { .. } => self.delete_pod().await?,
            other => bail!("a local run cannot do {other:?}"),
        }
        Ok(())
    }

    async fn record(&mut self, name: &str, new: &DagStatus) -> Result<()> {
        let key = self.dag(name)?.status.submission.as_ref().map(|submission| submission.key.clone());
        if key.is_none() {
            self.began = Time::now();
        }
        let pod = self.world.workload().pods.values().next();
        let scene = Scene { namespace: NAMESPACE, session: None, pod, began: Some(self.began), now: Time::now() };
        let Some(mut record) = history::of_dag(self.dag(name)?, new, scene) else { return Ok(()) };
        if let (Some(master), Some(key)) = (&self.process, key)
            && let Some(details) = master.recall(&key).await
        {
            record.add(details);
        }
        self.options.keep(&record).await;
        Ok(())
    }

    /// On a cluster, a driver that is ended sends its result to the gateway. Here it is read from the ended process.
    async fn delete_pod(&mut self) -> Result<()> {
        let result = match self.close().await {
            Some(Exit::Reported(Some(result))) => result,
            _ => DriverResult { reason: Some(Reason::DriverFailed), ..Default::default() },
        };
        if let Some((_, pod)) = self.world.workload_mut().pods.pop_first()
            && let Some(of) = pod.role.driver_of()
        {
            self.edit_dag(&of.dag, |dag| {
                if let Some(submission) = &mut dag.status.submission {
                    submission.result = Some(result);
                }
            })?;
        }
        Ok(())
    }

    fn dag(&self, name: &str) -> Result<&Dag> {
        self.world.workload().dag(name).context("no such DAG")
    }

    fn edit_dag(&mut self, name: &str, edit: impl FnOnce(&mut Dag)) -> Result<()> {
        let mut dag = self.dag(name)?.clone();
        edit(&mut dag);
        dag.meta.version += 1;
        self.world.apply(Change::Put(Object::Dag(dag)));
        Ok(())
    }

    fn pod(&mut self) -> Result<&mut Pod> {
        self.world.workload_mut().pods.values_mut().next().context("no process")
    }
}

fn launch(spec: Arc<TezSessionSpec>) -> Launch {
    Launch { spec, attempt: 1, ..Default::default() }
}

fn new_meta(name: &str) -> Meta {
    let uid = format!("{:016x}", rand::random::<u64>());
    Meta { name: name.to_owned(), uid, version: 1, generation: 1, created: Time::now(), ..Default::default() }
}
