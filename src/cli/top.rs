//! `kubectl tez top`: who uses what.

use std::collections::BTreeMap;

use anyhow::Result;
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use serde_json::{Value, json};
use tez_api::{Amount, TezQueue, TezSession, Usage, names};
use tez_k8s::commands::list;

use super::{
    describe::table,
    remote::{Cluster, Format},
    say,
};

pub async fn show(cluster: &Cluster, all_namespaces: bool, format: Option<Format>) -> Result<()> {
    let client = cluster.connect().await?;
    let namespace = (!all_namespaces).then(|| client.default_namespace());
    let mut sizes = BTreeMap::<_, (u32, Amount)>::new();
    for pod in list::<Pod>(&client, namespace, names::SESSION_LABEL)
        .await?
        .into_iter()
        .filter_map(|pod| pod.try_parse::<Pod>().ok())
    {
        if let Some(seen) = tez_k8s::observe(&pod).filter(|seen| !seen.has_ended()) {
            let (count, size) =
                sizes.entry((pod.namespace(), pod.labels().get(names::SESSION_LABEL).cloned())).or_default();
            *count += 1;
            *size = *size + seen.size;
        }
    }
    let queues = list::<TezQueue>(&client, None, "").await?.into_iter().map(|queue| {
        let (spec, status) = (&queue.data["spec"], &queue.data["status"]);
        json!({
            "queue": queue.name_any(), "used": status["used"], "guaranteed": spec["guaranteed"], "limit": spec["limit"],
            "borrowed": status["borrowed"], "backlog": status["backlog"], "pods": status["pods"], "waiting": status["waiting"],
        })
    });
    let sessions = list::<TezSession>(&client, namespace, "").await?.into_iter().map(|session| {
        let (status, (pods, size)) = (&session.data["status"], sizes.get(&(session.namespace(), Some(session.name_any()))).copied().unwrap_or_default());
        json!({
            "namespace": session.namespace(), "session": session.name_any(), "queue": status["queue"], "phase": status["phase"],
            "reason": status["reason"], "pods": pods, "used": Usage::from(size), "dag": status["currentDag"],
            "owner": session.data["spec"]["client"]["owner"],
        })
    });
    let (queues, sessions): (Vec<Value>, Vec<Value>) = (queues.collect(), sessions.collect());
    if let Some(format) = format {
        return format.print(&json!({"queues": queues, "sessions": sessions}));
    }
    if !queues.is_empty() {
        say(table(&["queue", "used", "guaranteed", "limit", "borrowed", "backlog", "pods", "waiting"], &queues) + "\n");
    }
    say(table(&["namespace", "session", "queue", "phase", "reason", "pods", "used", "dag", "owner"], &sessions));
    Ok(())
}
