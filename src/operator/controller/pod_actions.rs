//! Creates pods, and the objects that go with each.

use std::{fmt::Debug, sync::Arc};

use anyhow::{Context as _, Result, bail};
use k8s_openapi::{
    NamespaceResourceScope,
    api::{core::v1::Pod, networking::v1::NetworkPolicy},
};
use kube::{
    Api, Resource,
    api::{ListParams, PostParams},
};
use prost::Message;
use serde::{Serialize, de::DeserializeOwned};
use tez_api::{
    Meta, TezSessionSpec,
    names::{self, Application},
};
use tez_compile::{
    pods::{self, Blueprint, DriverOf, Launch, PodRole},
    settings::{self, Gateway},
};
use tez_k8s::{
    observe,
    requests::{admitted, ensure, timely},
};
use tez_proto::{DriverConfig, identity::Files};
use tez_rules::{Change, Object};

use super::{actor::Actor, faults};

impl Actor {
    pub(super) async fn create_master(
        &mut self,
        spec: Arc<TezSessionSpec>,
        continues: Option<(String, i32)>,
    ) -> Result<()> {
        let (id, attempt) = continues.unwrap_or_else(|| (Application::new_id(), 1));
        let (launch, application) = (self.launch(spec, attempt), self.application(&id));
        let pod = self.create_pod(&blueprint(&self.session()?.meta, &launch, &application).master()?).await?;
        self.create_dependents(&pod).await
    }

    pub(super) async fn create_worker(&mut self, number: u32) -> Result<()> {
        let master = self.master()?;
        let (launch, application) =
            (master.role.launch().context("no master")?, self.application(&master.application_id));
        let pod = blueprint(&self.session()?.meta, launch, &application).worker(number, master.address())?;
        let pod = self.create_pod(&pod).await?;
        self.create_dependents(&pod).await
    }

    pub(super) async fn create_driver(
        &mut self,
        of: DriverOf,
        session: String,
        spec: Arc<TezSessionSpec>,
    ) -> Result<()> {
        let dag = self.dag(&of.dag)?;
        let needs = dag.valid_spec().and_then(|spec| spec.pod_needs()).context("not a driver")?;
        let (launch, application) = (self.launch(spec, 1), self.application(&Application::new_id()));
        let (session, name) =
            (Meta { name: session, ..Default::default() }, names::driver_name(&dag.own_session_name()));
        self.create_pod(&blueprint(&session, &launch, &application).driver(&dag.meta, &name, &needs, &of)?)
            .await
            .map(drop)
    }

    /// Its Secret is what the pod has been waiting for.
    pub(super) async fn start_driver(&mut self, name: &str, config: DriverConfig) -> Result<()> {
        let seen = self.world.workload().pods.get(name).context("no such pod")?;
        let PodRole::Driver(launch, of) = &seen.role else { bail!("not a driver's pod") };
        if self.pods_with_dependents.contains(&seen.meta.uid) {
            return Ok(());
        }
        let pod = timely(self.pods().get(name)).await?;
        anyhow::ensure!(pod.metadata.uid.as_ref() == Some(&seen.meta.uid), "the pod has been replaced");
        let (client, authority) = (&self.context.client, self.context.authority.certificate());
        let gateway = Gateway { operator_namespace: client.default_namespace(), namespace: &self.namespace, authority };
        let application = Application { session: of.dag.clone(), ..self.application(&seen.application_id) };
        let mut config = settings::for_driver(config, &launch.spec, &application, Some(&gateway));
        config.termination_log_bytes = pods::termination_log_bytes(&pod);
        let secret = pods::secret(&pod, Files::from([("driver.pb".into(), config.encode_to_vec())]))?;
        // A lookout loses nothing when it is evicted, and must not hold up a drain for hours.
        if config.main_class != names::LOOKOUT_CLASS {
            self.ensure(&pods::disruption_budget(&pod)?).await?;
        }
        self.create_network_policy(&pod, &launch.spec).await?;
        faults::crash_if(true, "before-submit");
        let outcome = self.ensure(&secret).await.map_err(Into::into);
        faults::crash_if(true, "after-submit");
        if outcome.is_ok() {
            self.pods_with_dependents.insert(seen.meta.uid.clone());
        }
        self.note_creation(&outcome);
        outcome
    }

    /// Makes up for a crash or a refusal between a pod and its dependents.
    pub(super) async fn create_missing_dependents(&mut self) -> Result<()> {
        let waiting = self.world.workload().pods.values().filter(|pod| pod.is_live() && pod.is_waiting());
        let waiting: Vec<(Meta, bool)> =
            waiting.map(|pod| (pod.meta.clone(), pod.role.driver_of().is_some())).collect();
        self.pods_with_dependents.retain(|uid| waiting.iter().any(|(meta, _)| meta.uid == *uid));
        for (meta, is_driver) in waiting {
            if !is_driver && !self.pods_with_dependents.contains(&meta.uid) && self.context.election.may_act() {
                let pod = timely(self.pods().get(&meta.name)).await?;
                let outcome = self.create_dependents(&pod).await;
                self.note_creation(&outcome);
                outcome?;
            }
        }
        Ok(())
    }

    /// The Secret comes last, since the pod can start as soon as that exists.
    async fn create_dependents(&mut self, pod: &Pod) -> Result<()> {
        let seen = tez_k8s::observe(pod).context("not a session's pod")?;
        let (authority, application) = (&self.context.authority, self.application(&seen.application_id));
        let files = match seen.role.launch() {
            Some(launch) => {
                let budget = pods::disruption_budget(pod)?;
                tokio::try_join!(self.create_network_policy(pod, &launch.spec), async {
                    Ok(self.ensure(&budget).await?)
                })?;
                authority
                    .master_files(&application, &settings::for_cluster(&launch.spec, &application, launch.attempt))?
            }
            None => authority.worker_files(&application)?,
        };
        self.ensure(&pods::secret(pod, files)?).await?;
        self.pods_with_dependents.insert(seen.meta.uid);
        Ok(())
    }

    async fn create_network_policy(&self, pod: &Pod, spec: &TezSessionSpec) -> Result<()> {
        let client = &self.context.client;
        let of_others = ListParams::default().labels(&format!("!{}", names::SESSION_LABEL));
        let others = timely(Api::<NetworkPolicy>::namespaced(client.clone(), &self.namespace).list(&of_others)).await?;
        if let Some(policy) = pods::network_policy(pod, spec, client.default_namespace(), &others.items)? {
            self.ensure(&policy).await?;
        }
        Ok(())
    }

    async fn ensure<K>(&self, dependent: &K) -> kube::Result<()>
    where
        K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + Serialize + DeserializeOwned,
    {
        ensure(&Api::namespaced(self.context.client.clone(), &self.namespace), dependent).await
    }

    async fn create_pod(&mut self, pod: &Pod) -> Result<Pod> {
        // If the reply is lost, the pod may exist all the same.
        let created = admitted(self.pods().create(&PostParams::default(), pod))
            .await
            .inspect_err(|_| self.world.workload_mut().pods_in_doubt = true)?;
        self.put_pod(&created);
        Ok(created)
    }

    pub(super) fn put_pod(&mut self, pod: &Pod) {
        if let Some(pod) = observe(pod) {
            self.world.apply(Change::Put(Object::Pod(pod)));
        }
    }

    pub(super) fn application(&self, id: &str) -> Application {
        let session = self.world.as_session().map(|state| state.name.clone()).unwrap_or_default();
        Application { namespace: self.namespace.clone(), session, id: id.to_owned() }
    }

    fn launch(&self, spec: Arc<TezSessionSpec>, attempt: i32) -> Launch {
        let image = spec.image.clone().unwrap_or(self.context.image.clone());
        Launch { image, pull: self.context.pull.clone(), spec, attempt }
    }
}

fn blueprint<'a>(session: &'a Meta, launch: &'a Launch, application: &'a Application) -> Blueprint<'a> {
    Blueprint { session, launch, application, nonce: rand::random() }
}
