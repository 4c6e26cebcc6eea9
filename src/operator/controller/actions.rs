//! Carries out the rules' actions. Each write names the version or UID that it was decided on.

use std::fmt::Debug;

use anyhow::{Context as _, Result, ensure};
use jiff::SignedDuration;
use kube::{
    Api, Resource,
    api::{DeleteParams, DynamicObject, Patch, PatchParams, PostParams, Preconditions},
};
use serde::de::DeserializeOwned;
use serde_json::{from_value, json};
use tez_api::{
    API_VERSION, DagStatus, Meta, Reason, SessionStatus, TezDag, TezSession, Time, Why, compact,
    names::{BUSY_LABEL, FINALIZER, FINISHED_ANNOTATION},
};
use tez_compile::pods::DriverOf;
use tez_k8s::{
    decode,
    requests::{admitted, kill_application, timely, untyped, write_status},
};
use tez_rules::{Action, Call, Change, Dag, Object, OperatorMetadata, Pod, Refusal, Session};

use super::{actor::Actor, events, faults};

const AFTER_REFUSAL: SignedDuration = SignedDuration::from_secs(5);

impl Actor {
    pub(super) async fn carry_out(&mut self, action: Action) -> Result<()> {
        ensure!(self.context.election.may_act(), "this replica does not hold the lease");
        let creates = action.creates();
        let outcome = self.perform(action).await;
        if creates {
            self.note_creation(&outcome);
        }
        outcome
    }

    async fn perform(&mut self, action: Action) -> Result<()> {
        match action {
            Action::WriteSession(status) => self.write_session(&status).await?,
            Action::WriteDag { name, status } => self.write_dag(&name, &status).await?,
            Action::WriteDagMetadata { name, metadata } => self.write_dag_metadata(&name, metadata).await?,
            Action::CreateSession { dag } => self.create_session(&dag).await?,
            Action::DeleteSession => {
                delete(&self.objects::<TezSession>(), &self.session()?.meta, None).await?;
                if let Some(session) = self.world.as_session_mut().and_then(|state| state.session.as_mut()) {
                    session.meta.deleted = Some(Time::now());
                }
            }
            Action::CreateMaster { spec, continues } => self.create_master(spec, continues).await?,
            Action::CreateWorker { number } => self.create_worker(number).await?,
            Action::CreateDriver { dag, spec, session, ticket } => {
                self.create_driver(DriverOf { dag, ticket }, session, spec).await?
            }
            Action::StartDriver { pod, config } => self.start_driver(&pod, *config).await?,
            Action::KillSession { name } => kill_application(&self.context.client, &self.namespace, &name).await?,
            Action::DeletePod { name } => {
                let meta = self.world.workload().pods.get(&name).context("no such pod")?.meta.clone();
                self.world.workload_mut().pods_in_doubt = true;
                delete(&self.pods(), &meta, None).await?;
            }
            Action::SetBusyLabel(busy) => {
                let meta = &self.master()?.meta;
                let patch = json!({"metadata": {"uid": meta.uid, "labels": {BUSY_LABEL: busy.then_some("true")}}});
                let pod = timely(self.pods().patch(&meta.name, &PatchParams::default(), &Patch::Merge(patch))).await?;
                self.put_pod(&pod);
            }
            Action::Call(call) => self.call(call).await?,
        }
        Ok(())
    }

    async fn call(&mut self, call: Call) -> Result<()> {
        if let Call::Acknowledge(key) = &call {
            self.record_clients(Some(key)).await;
        }
        let submits = matches!(call, Call::Submit(_));
        faults::crash_if(submits, "before-submit");
        self.connection.as_ref().context("no master runs")?.call(call).await?;
        faults::crash_if(submits, "after-submit");
        ensure!(!(submits && faults::strikes("lose-submit-reply")), "the reply was lost");
        Ok(())
    }

    async fn write_session(&mut self, status: &SessionStatus) -> Result<()> {
        let old = self.session()?;
        let new = decode::session(&write_status(&self.objects::<TezSession>(), &old.meta, status).await?);
        if events::has_started(&old.status, &new.status)
            && let Ok(master) = self.master()
        {
            let time_to_start = Time::now().0.duration_since(master.meta.created.0);
            self.context.metrics.master_starts.observe(time_to_start.as_secs_f64());
        }
        self.events.publish::<TezSession>(&new.meta, events::of_session(&old.status, &new.status));
        self.events.publish::<TezSession>(&new.meta, events::of_left_out(&old.status, &new.status));
        if old.status.end_time.is_none() && new.status.end_time.is_some() {
            self.record_clients(None).await;
        }
        self.world.apply(Change::Put(Object::Session(new)));
        Ok(())
    }

    async fn write_dag(&mut self, name: &str, status: &DagStatus) -> Result<()> {
        let old = self.dag(name)?.clone();
        faults::crash_if(old.status.submission.is_some() && status.is_finished(), "before-result");
        let new = decode::dag(&write_status(&self.objects::<TezDag>(), &old.meta, status).await?);
        let new = Dag { arrived: Time::now(), dependencies: old.dependencies.clone(), ..new };
        self.context.metrics.note_dag(&old.status, &new.status);
        self.events.publish::<TezDag>(&new.meta, events::of_dag(&old.status, &new));
        self.record_dag(&old, &new.status).await;
        self.world.apply(Change::Put(Object::Dag(new)));
        Ok(())
    }

    async fn write_dag_metadata(&mut self, name: &str, metadata: OperatorMetadata) -> Result<()> {
        let dag = self.dag(name)?;
        let finalizers: Vec<&str> = dag
            .other_finalizers
            .iter()
            .map(String::as_str)
            .chain(metadata.has_finalizer.then_some(FINALIZER))
            .collect();
        let finished = metadata.finished.as_ref().map(serde_json::to_string).transpose()?;
        let patch = json!({"metadata": {
            "resourceVersion": dag.meta.version.to_string(),
            "finalizers": finalizers,
            "annotations": {FINISHED_ANNOTATION: finished},
        }});
        let new = decode::dag(
            &timely(self.objects::<TezDag>().patch(name, &PatchParams::default(), &Patch::Merge(patch))).await?,
        );
        // The write that lets a deleted object go is answered with its old version.
        let new =
            Dag { operator_metadata: metadata, arrived: dag.arrived, dependencies: dag.dependencies.clone(), ..new };
        self.world.workload_mut().dags.insert(name.to_owned(), Box::new(new));
        Ok(())
    }

    async fn create_session(&mut self, dag: &str) -> Result<()> {
        let dag = self.dag(dag)?;
        let object = from_value(json!({
            "apiVersion": API_VERSION,
            "kind": "TezSession",
            "metadata": {"name": dag.own_session_name(), "ownerReferences": dag.meta.owner_references("TezDag")},
            "spec": compact(&dag.spec.as_ref().ok().and_then(|spec| spec.session.as_ref())),
        }))?;
        let created = admitted(self.objects::<TezSession>().create(&PostParams::default(), &object)).await?;
        self.world.apply(Change::Put(Object::Session(decode::session(&created))));
        Ok(())
    }

    pub(super) fn note_creation(&mut self, outcome: &Result<()>) {
        match outcome.as_ref().map_err(anyhow::Error::downcast_ref::<kube::Error>) {
            Ok(()) => self.world.workload_mut().refusal = None,
            Err(Some(kube::Error::Api(status))) => {
                let reason =
                    if status.message.contains("quota") { Reason::QuotaExceeded } else { Reason::CreationRefused };
                self.world.workload_mut().refusal =
                    Some(Refusal { why: Why::new(reason, &status.message), retry: Time::now().plus(AFTER_REFUSAL) });
            }
            Err(Some(error)) => {
                let why = Why::new(Reason::CreationRefused, format!("the API server did not answer: {error}"));
                self.world.workload_mut().refusal = Some(Refusal { why, retry: Time::now() });
            }
            Err(None) => {}
        }
    }

    /// Returns whether further actions are worth trying.
    pub(super) fn note_failure(&self, error: &anyhow::Error) -> bool {
        match error.downcast_ref::<kube::Error>() {
            Some(kube::Error::Api(status)) if status.is_conflict() || status.is_not_found() => {
                tracing::debug!(%error, "a newer version is on its way");
                true
            }
            cause => {
                self.context.metrics.errors.inc();
                tracing::warn!(error = format!("{error:#}"), "an action will be retried");
                matches!(cause, None | Some(kube::Error::Api(_))) && self.context.election.may_act()
            }
        }
    }

    fn objects<K: Resource<DynamicType = ()>>(&self) -> Api<DynamicObject> {
        untyped::<K>(&self.context.client, &self.namespace)
    }

    pub(super) fn session(&self) -> Result<&Session> {
        self.world.as_session().and_then(|state| state.session.as_ref()).context("no such session")
    }

    pub(super) fn dag(&self, name: &str) -> Result<&Dag> {
        self.world.workload().dags.get(name).map(Box::as_ref).context("no such DAG")
    }

    pub(super) fn master(&self) -> Result<&Pod> {
        self.world.as_session().and_then(|state| state.master()).context("no master")
    }
}

pub(super) async fn delete<K: Clone + Debug + DeserializeOwned>(
    api: &Api<K>,
    meta: &Meta,
    version: Option<u64>,
) -> kube::Result<()> {
    let preconditions =
        Preconditions { uid: Some(meta.uid.clone()), resource_version: version.map(|version| version.to_string()) };
    match timely(api.delete(&meta.name, &DeleteParams::default().preconditions(preconditions))).await {
        Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
        outcome => outcome.map(drop),
    }
}
