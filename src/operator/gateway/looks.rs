//! A lookout's calls: it fetches the questions of the DAGs that wait for it, and writes its answers into their status.

use std::{collections::BTreeMap, sync::Arc};

use axum::{Json, extract::State};
use kube::{
    ResourceExt,
    api::{Patch, PatchParams},
};
use serde::Deserialize;
use serde_json::{Value, from_value, json};
use tez_api::{PathFacts, TezDag, names::LOOKS_ANNOTATION};
use tez_k8s::requests::{timely, untyped};

use super::{Body, Call, Gateway, Rejection, Reply, access::DriverPod, application::checked_name, refusal};

/// Each costs a request to the API server. The rest come with the next call.
const MOST_NEW_LOOKS: usize = 50;

#[derive(Deserialize)]
pub struct Answer {
    dag: String,
    key: String,
    obstacle: Option<String>,
    seen: Option<BTreeMap<String, PathFacts>>,
}

/// Takes the keys of the looks that it has. Returns the keys of all that are open, and those that it lacks in full.
pub async fn list(State(gateway): State<Arc<Gateway>>, call: Call, Body(known): Body<Vec<String>>) -> Reply<Value> {
    let lookout = lookout(&call)?;
    let dags = untyped::<TezDag>(&gateway.client, &lookout.namespace);
    let own = timely(dags.get(checked_name(&lookout.dag)?)).await?;
    let open: BTreeMap<String, String> =
        serde_json::from_str(own.annotations().get(LOOKS_ANNOTATION).map_or("{}", |list| list))?;
    let known = std::collections::BTreeSet::from_iter(known);
    let mut new = Vec::new();
    for (name, _) in open.iter().filter(|(_, key)| !known.contains(*key)).take(MOST_NEW_LOOKS) {
        let Some(dag) = timely(dags.get_opt(checked_name(name)?)).await? else { continue };
        let look = &dag.data["status"]["look"];
        if look["lookout"] == lookout.dag {
            new.push(
                json!({"dag": name, "key": look["key"], "paths": look["paths"], "untilPresent": look["untilPresent"]}),
            );
        }
    }
    Ok(Json(json!({"open": Vec::from_iter(open.into_values()), "new": new})))
}

pub async fn answer(State(gateway): State<Arc<Gateway>>, call: Call, Body(answer): Body<Answer>) -> Reply<Value> {
    let lookout = lookout(&call)?;
    let (field, value) = match answer.seen {
        Some(seen) => ("seen", json!(seen)),
        None => ("obstacle", json!(answer.obstacle.unwrap_or_default().chars().take(1000).collect::<String>())),
    };
    let steps = json!([
        {"op": "test", "path": "/status/look/lookout", "value": lookout.dag},
        {"op": "test", "path": "/status/look/key", "value": answer.key},
        {"op": "add", "path": format!("/status/look/{field}"), "value": value},
    ]);
    let (dags, patch) = (untyped::<TezDag>(&gateway.client, &lookout.namespace), Patch::<()>::Json(from_value(steps)?));
    timely(dags.patch_status(checked_name(&answer.dag)?, &PatchParams::default(), &patch)).await?;
    Ok(Json(json!({})))
}

/// Any driver may call, but it hears only of the DAGs that name it as their lookout.
fn lookout(call: &Call) -> Result<&DriverPod, Rejection> {
    call.caller.driver.as_ref().ok_or_else(|| refusal("only a driver can be a lookout"))
}
