//! What a pod counts for in its queue: everything that its template adds too.

use std::{collections::BTreeMap, sync::Arc};

use k8s_openapi::{
    api::core::v1::{Pod, ResourceRequirements},
    apimachinery::pkg::api::resource,
};
use tez_api::{Amount, Meta, PodNeeds, Quantity, TezSessionSpec, names::Application};

use super::{Blueprint, DriverOf, Launch};

/// As the scheduler adds up requests, but with memory by its limit, which a low request would otherwise hide.
pub fn size(pod: &Pod) -> Amount {
    let Some(spec) = &pod.spec else { return Amount::default() };
    let (sidecars, first): (Vec<_>, Vec<_>) =
        spec.init_containers.iter().flatten().partition(|it| it.restart_policy.is_some());
    let beside: Amount = sidecars.iter().map(|it| amount(&it.resources)).sum();
    let main: Amount = spec.containers.iter().map(|it| amount(&it.resources)).sum();
    (first.iter().map(|it| amount(&it.resources)).fold(main, Amount::max) + beside).max(amount(&spec.resources))
}

/// Of its master and of one worker.
pub fn sizes(spec: &Arc<TezSessionSpec>) -> (Amount, Amount) {
    (sample(spec, |it| it.master()), sample(spec, |it| it.worker(1, None)))
}

pub fn driver_size(spec: &Arc<TezSessionSpec>, needs: &PodNeeds) -> Amount {
    sample(spec, |it| it.driver(&Meta::default(), "", needs, &DriverOf::default()))
}

fn sample(spec: &Arc<TezSessionSpec>, build: impl Fn(&Blueprint) -> serde_json::Result<Pod>) -> Amount {
    let launch = Launch { spec: spec.clone(), attempt: 1, ..Default::default() };
    let blueprint =
        Blueprint { session: &Meta::default(), launch: &launch, application: &Application::default(), nonce: 0 };
    build(&blueprint).map(|pod| size(&pod)).unwrap_or_default()
}

fn amount(resources: &Option<ResourceRequirements>) -> Amount {
    let ResourceRequirements { requests, limits, .. } = resources.clone().unwrap_or_default();
    let of = |list: &Option<BTreeMap<String, resource::Quantity>>, name: &str| {
        let text = &list.as_ref()?.get(name)?.0;
        // Kubernetes also takes 5e9.
        text.parse()
            .ok()
            .or_else(|| Quantity::try_from(serde_json::Value::from(text.as_str())).ok().map(|it| it.amount()))
    };
    let (cores, bytes) =
        (of(&requests, "cpu").or(of(&limits, "cpu")), of(&limits, "memory").or(of(&requests, "memory")));
    Amount::new(cores.unwrap_or_default(), bytes.unwrap_or_default())
}
