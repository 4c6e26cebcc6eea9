//! Carries out what the rules decide for schedules and lookouts. Both only create, annotate and delete DAGs.

use std::sync::Arc;

use anyhow::{Context as _, Result, anyhow, ensure};
use kube::{
    Api,
    api::{DynamicObject, Patch, PatchParams, PostParams},
};
use serde_json::{Value, from_value, json};
use tez_api::{
    API_VERSION, PipelineRun, TezDag, TezDagSpec, TezSchedule, Time, compact,
    names::{LOOKS_ANNOTATION, PROGRESS_ANNOTATION, RUN_LABEL, SCHEDULE_LABEL},
};
use tez_compile::{paths::Base, schedule};
use tez_k8s::requests::{admitted, ensure, timely, untyped, write_status};
use tez_rules::{LookoutAction, Schedule, schedule::ScheduleAction};
use tokio::{sync::Mutex, task::spawn_blocking};

use super::{
    Context,
    actions::delete,
    events::{self, Events},
    faults,
};

/// Does one schedule's requests, in one namespace.
pub struct Scheduler {
    pub context: Arc<Context>,
    pub namespace: String,
    /// The namespace's right to a thread for slow work.
    pub slow_lane: Arc<Mutex<()>>,
}

impl Scheduler {
    /// Returns the first error, after which it takes no further action.
    pub async fn carry_out(&self, schedule: &Schedule, actions: &[ScheduleAction]) -> Option<String> {
        for action in actions {
            if let Err(error) = self.perform(schedule, action).await {
                return Some(match error.downcast_ref::<kube::Error>() {
                    Some(kube::Error::Api(status)) => status.message.clone(),
                    _ => format!("{error:#}"),
                });
            }
        }
        None
    }

    async fn perform(&self, it: &Schedule, action: &ScheduleAction) -> Result<()> {
        let schedules = untyped::<TezSchedule>(&self.context.client, &self.namespace);
        match action {
            ScheduleAction::Check => {
                let (name, spec) = (it.meta.name.clone(), it.spec.clone().map_err(|fault| anyhow!(fault))?);
                let _turn = self.slow_lane.lock().await;
                let faults =
                    spawn_blocking(move || schedule::check(&name, &spec, Time::now(), |_| Base::unknown())).await?;
                ensure!(faults.0.is_empty(), "{faults}");
            }
            ScheduleAction::WriteStatus(status) => {
                may_act(&self.context)?;
                write_status(&schedules, &it.meta, status).await?;
                if let Some(event) = events::of_missed_times(&it.status, status) {
                    let Context { client, election, metrics, .. } = &*self.context;
                    metrics.missed_times.inc();
                    Events::new(client.clone(), &election.identity, &self.namespace)
                        .publish::<TezSchedule>(&it.meta, [event]);
                }
            }
            ScheduleAction::Save(saved) => {
                may_act(&self.context)?;
                let annotations = json!({PROGRESS_ANNOTATION: compact(saved).to_string()});
                let patch =
                    json!({"metadata": {"resourceVersion": it.meta.version.to_string(), "annotations": annotations}});
                timely(schedules.patch(&it.meta.name, &PatchParams::default(), &Patch::Merge(patch))).await?;
            }
            ScheduleAction::CreateRun(run) => self.create_run(it, run).await?,
            ScheduleAction::Remove(all) => {
                for meta in all {
                    may_act(&self.context)?;
                    delete(&self.dags(), meta, Some(meta.version)).await?;
                }
            }
        }
        Ok(())
    }

    async fn create_run(&self, it: &Schedule, run: &PipelineRun) -> Result<()> {
        let (spec, of_run) = (it.spec.clone().map_err(|fault| anyhow!(fault))?, run.clone());
        let turn = self.slow_lane.lock().await;
        let dags =
            spawn_blocking(move || schedule::dags(&spec, &of_run)).await?.map_err(|faults| anyhow!("{faults}"))?;
        drop(turn);
        let (labels, owner) =
            (json!({SCHEDULE_LABEL: it.meta.name, RUN_LABEL: run.id}), it.meta.owner_references("TezSchedule"));
        for (name, spec) in dags {
            may_act(&self.context)?;
            let dag = dag(json!({"name": name, "labels": labels, "ownerReferences": owner}), &spec)?;
            match admitted(self.dags().create(&PostParams::default(), &dag)).await {
                Err(kube::Error::Api(status)) if status.is_already_exists() => {
                    let owner = timely(self.dags().get(&name)).await?.data["spec"]["run"]["schedule"].clone();
                    ensure!(owner == it.meta.name, "the name {name} is taken by a DAG that is not this schedule's");
                }
                created => _ = created?,
            }
            faults::crash_if(true, "while-creating-a-run");
        }
        Ok(())
    }

    fn dags(&self) -> Api<DynamicObject> {
        untyped::<TezDag>(&self.context.client, &self.namespace)
    }
}

/// The rules ask again for whatever does not show, so an error is only logged.
pub async fn tend_lookout(context: Arc<Context>, namespace: String, action: LookoutAction) {
    let dags = untyped::<TezDag>(&context.client, &namespace);
    let outcome = async {
        may_act(&context)?;
        match action {
            LookoutAction::Create { name, spec, looks } => {
                ensure(&dags, &dag(json!({"name": name, "annotations": {LOOKS_ANNOTATION: looks}}), &spec)?).await?;
            }
            LookoutAction::Tell { name, looks } => {
                let patch = Patch::Merge(json!({"metadata": {"annotations": {LOOKS_ANNOTATION: looks}}}));
                timely(dags.patch(&name, &PatchParams::default(), &patch)).await?;
            }
            LookoutAction::Delete(meta) => delete(&dags, &meta, None).await?,
        }
        anyhow::Ok(())
    };
    if let Err(error) = outcome.await {
        context.metrics.errors.inc();
        tracing::warn!(namespace, error = format!("{error:#}"), "a request for a lookout will be retried");
    }
}

fn dag(metadata: Value, spec: &TezDagSpec) -> Result<DynamicObject> {
    from_value(json!({"apiVersion": API_VERSION, "kind": "TezDag", "metadata": metadata, "spec": compact(spec)}))
        .context("not an object")
}

fn may_act(context: &Context) -> Result<()> {
    ensure!(context.election.may_act(), "this replica does not hold the lease");
    Ok(())
}
