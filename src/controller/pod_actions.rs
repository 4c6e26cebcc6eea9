//! Creates pods, and the objects that go with each.

use std::{fmt::Debug, sync::Arc};

use anyhow::{Context as _, Result, bail};
use k8s_openapi::{NamespaceResourceScope, api::core::v1::Pod};
use kube::{Api, Resource, api::PostParams};
use prost::Message;
use serde::{Serialize, de::DeserializeOwned};

use super::{faults, timely, unit::Unit};
use crate::{
    api::TezSessionSpec,
    cluster::ensure,
    master::identity::{Application, Files},
    pods::{self, Blueprint},
    proto::DriverConfig,
    rules::{Change, DriverOf, Launch, Meta, Object, PodState},
    settings::{self, Gateway},
};

impl Unit {
    pub(super) async fn create_master(
        &mut self,
        spec: Arc<TezSessionSpec>,
        continues: Option<(String, i32)>,
    ) -> Result<()> {
        let (id, attempt) = continues.unwrap_or_else(|| (Application::new_id(), 1));
        let (launch, application) = (self.launch(spec, attempt), self.application(&id));
        let pod = self.create_pod(&blueprint(&self.session()?.meta, &launch, &application).master()?).await?;
        self.equip(&pod).await
    }

    pub(super) async fn create_worker(&mut self, number: u32) -> Result<()> {
        let master = self.master()?;
        let (Some(launch), PodState::Running { address }) = (&master.launch, &master.state) else {
            bail!("no master runs")
        };
        let application = self.application(&master.application_id);
        let pod =
            self.create_pod(&blueprint(&self.session()?.meta, launch, &application).worker(number, *address)?).await?;
        self.equip(&pod).await
    }

    pub(super) async fn create_driver(
        &mut self,
        of: DriverOf,
        session: String,
        spec: Arc<TezSessionSpec>,
    ) -> Result<()> {
        let dag = self.dag(&of.dag)?;
        let driver = dag.spec.as_ref().ok().and_then(|spec| spec.driver.as_ref()).context("not a driver")?;
        let (launch, application) = (self.launch(spec, 1), self.application(&Application::new_id()));
        let (session, name) =
            (Meta { name: session, ..Default::default() }, pods::driver_name(&dag.own_session_name()));
        self.create_pod(&blueprint(&session, &launch, &application).driver(&dag.meta, &name, driver, &of)?)
            .await
            .map(drop)
    }

    /// Its Secret is what the pod has been waiting for.
    pub(super) async fn start_driver(&mut self, name: &str, config: DriverConfig) -> Result<()> {
        let seen = self.world.pods.get(name).context("no such pod")?;
        let (Some(launch), Some(of)) = (&seen.launch, &seen.driver) else { bail!("not a driver's pod") };
        if self.equipped.contains(&seen.meta.uid) {
            return Ok(());
        }
        let pod = timely(self.pods().get(name)).await?;
        anyhow::ensure!(pod.metadata.uid.as_ref() == Some(&seen.meta.uid), "the pod has been replaced");
        let (client, authority) = (&self.context.client, self.context.authority.certificate());
        let gateway = Gateway { operator_namespace: client.default_namespace(), namespace: &self.namespace, authority };
        let has_tokens = self
            .dag(&of.dag)?
            .spec
            .as_ref()
            .is_ok_and(|spec| spec.driver.as_ref().is_some_and(|it| it.tokens.is_some()));
        let application = Application { session: of.dag.clone(), ..self.application(&seen.application_id) };
        let mut config = settings::for_driver(config, &launch.spec, &application, Some(&gateway), has_tokens);
        config.termination_log_bytes = pods::termination_log_bytes(&pod);
        let secret = pods::secret(&pod, Files::from([("driver.pb".into(), config.encode_to_vec())]))?;
        self.ensure(&pods::disruption_budget(&pod)?).await?;
        faults::crash_if(true, "before-submit");
        let outcome = self.ensure(&secret).await.map_err(Into::into);
        faults::crash_if(true, "after-submit");
        self.equipped.extend(outcome.is_ok().then(|| seen.meta.uid.clone()));
        self.note_creation(&outcome);
        outcome
    }

    /// Makes up for a crash or a refusal between a pod and its companions.
    pub(super) async fn equip_pods(&mut self) -> Result<()> {
        let waiting = self.world.pods.values().filter(|pod| pod.is_live() && matches!(pod.state, PodState::Waiting(_)));
        let waiting: Vec<(Meta, bool)> = waiting.map(|pod| (pod.meta.clone(), pod.driver.is_some())).collect();
        self.equipped.retain(|uid| waiting.iter().any(|(meta, _)| meta.uid == *uid));
        for (meta, is_driver) in waiting {
            if !is_driver && !self.equipped.contains(&meta.uid) && self.context.election.may_act() {
                let pod = timely(self.pods().get(&meta.name)).await?;
                let outcome = self.equip(&pod).await;
                self.note_creation(&outcome);
                outcome?;
            }
        }
        Ok(())
    }

    /// The Secret comes last, since the pod can start as soon as that exists.
    async fn equip(&mut self, pod: &Pod) -> Result<()> {
        let seen = pods::observe(pod).context("not a session's pod")?;
        let (client, authority, application) =
            (&self.context.client, &self.context.authority, self.application(&seen.application_id));
        let files = match &seen.launch {
            Some(launch) => {
                let (policy, budget) = (
                    pods::network_policy(pod, &launch.spec, client.default_namespace())?,
                    pods::disruption_budget(pod)?,
                );
                tokio::try_join!(self.ensure(&policy), self.ensure(&budget))?;
                authority
                    .master_files(&application, &settings::for_cluster(&launch.spec, &application, launch.attempt))?
            }
            None => authority.worker_files(&application)?,
        };
        self.ensure(&pods::secret(pod, files)?).await?;
        self.equipped.insert(seen.meta.uid);
        Ok(())
    }

    async fn ensure<K>(&self, companion: &K) -> kube::Result<()>
    where
        K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + Serialize + DeserializeOwned,
    {
        ensure(&Api::namespaced(self.context.client.clone(), &self.namespace), companion).await
    }

    async fn create_pod(&mut self, pod: &Pod) -> Result<Pod> {
        // If the reply is lost, the pod may exist all the same.
        let created = timely(self.pods().create(&PostParams::default(), pod))
            .await
            .inspect_err(|_| self.world.pods_in_doubt = true)?;
        self.put_pod(&created);
        Ok(created)
    }

    pub(super) fn put_pod(&mut self, pod: &Pod) {
        pods::observe(pod).into_iter().for_each(|pod| self.world.apply(Change::Put(Object::Pod(pod))));
    }

    fn launch(&self, spec: Arc<TezSessionSpec>, attempt: i32) -> Launch {
        Launch { image: spec.image.clone().unwrap_or(self.context.image.clone()), spec, attempt }
    }
}

fn blueprint<'a>(session: &'a Meta, launch: &'a Launch, application: &'a Application) -> Blueprint<'a> {
    Blueprint { session, launch, application, nonce: rand::random() }
}
