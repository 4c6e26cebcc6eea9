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
use tez_api::{TezDag, TezDagSpec};
use tez_compile::pipeline::Links;
use tez_k8s::commands::{self, list, status_of};

use super::{remote::Target, say};

pub async fn rerun(target: &Target, downstream: bool) -> Result<()> {
    let (client, dag) = target.dag().await?;
    let name = dag.name_any();
    ensure!(status_of(&dag)?.finish_time.is_some(), "{name} has not finished");
    let dags = if downstream {
        with_downstream(&name, list::<TezDag>(&client, dag.namespace().as_deref(), "").await?)?
    } else {
        vec![dag]
    };
    for name in commands::rerun(&client, &dags).await? {
        say(format_args!("{name} will run again"));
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
