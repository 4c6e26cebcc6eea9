//! `kubectl tez rerun`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use kube::{ResourceExt, api::DynamicObject};
use petgraph::{
    algo::toposort,
    graphmap::DiGraphMap,
    visit::{Dfs, Walker},
};
use serde::Deserialize;
use serde_json::json;
use tez_api::{TezDag, TezDagSpec, names::RERUN_ANNOTATION};
use tez_compile::pipeline::Links;

use super::{
    remote::{Target, list, patch, status_of},
    say,
};

pub async fn rerun(target: &Target, downstream: bool) -> Result<()> {
    let (client, dag) = target.dag().await?;
    let name = dag.name_any();
    ensure!(status_of(&dag)?.finish_time.is_some(), "{name} has not finished");
    let dags = if downstream {
        with_downstream(&name, list::<TezDag>(&client, dag.namespace().as_deref(), "").await?)?
    } else {
        vec![dag]
    };
    // A step that still waits will run on the new results anyway.
    let mut finished = Vec::new();
    for dag in dags {
        let (name, status) = (dag.name_any(), status_of(&dag)?);
        ensure!(status.submission.is_none(), "{name} is still running; wait for it, or cancel it");
        ensure!(dag.data["spec"]["cancel"] != true, "{name} has spec.cancel set");
        finished.extend(status.finish_time.map(|time| (dag, time)));
    }
    for (dag, time) in finished {
        patch::<TezDag>(&client, &dag, json!({"metadata": {"annotations": {RERUN_ANNOTATION: time}}})).await?;
        say(format_args!("{} will run again", dag.name_any()));
    }
    Ok(())
}

/// That DAG and all that come after it, each after those that it waits for. In any other order, a step would run again
/// on a result that is about to be given up.
fn with_downstream(start: &str, dags: Vec<DynamicObject>) -> Result<Vec<DynamicObject>> {
    let mut dags = BTreeMap::from_iter(dags.into_iter().map(|dag| (dag.name_any(), dag)));
    let links_of = |dag: &DynamicObject| Links::of(&TezDagSpec::deserialize(&dag.data["spec"]).unwrap_or_default());
    let links = Vec::from_iter(dags.iter().map(|(name, dag)| (name.clone(), links_of(dag))));

    // Steps that `cancelOn` has ended are repeated too. They may name each other, so they do not count for the order.
    let (mut affects, mut precedes) = (DiGraphMap::<&str, ()>::new(), DiGraphMap::<&str, ()>::new());
    for (name, links) in &links {
        let was_killed = dags[name].data["status"]["phase"] == "Killed";
        for (_, earlier) in links.objects.iter().filter(|(step, _)| was_killed || links.earlier.contains(*step)) {
            affects.add_edge(earlier, name, ());
        }
    }
    affects.add_node(start);
    let reached = BTreeSet::from_iter(Dfs::new(&affects, start).iter(&affects));
    for (name, links) in links.iter().filter(|(name, _)| reached.contains(name.as_str())) {
        precedes.add_node(name);
        for earlier in links.earlier.iter().map(|step| links.objects[step].as_str()).filter(|it| reached.contains(it)) {
            precedes.add_edge(earlier, name, ());
        }
    }
    let order = toposort(&precedes, None).ok().context("the steps after it wait for each other")?;
    Ok(order.into_iter().filter_map(|name| dags.remove(name)).collect())
}
