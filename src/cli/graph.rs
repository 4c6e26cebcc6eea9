//! `kubectl tez graph`: a DAG's vertices, or the pipeline that it is a step of.

use anyhow::{Context, Result, ensure};
use kube::ResourceExt;
use tez_api::{ClientDag, TezDag, TezDagSpec};
use tez_history::{
    nodes::{as_recorded, as_reported, as_written, steps},
    picture,
};
use tez_k8s::commands::{list, status_of};

use super::{
    remote::{Found, Known, Target},
    say,
};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Svg,
}

pub async fn draw(target: &Target, pipeline: bool, format: Format) -> Result<()> {
    let nodes = match target.live_or_past().await? {
        Known::Past(_, record) => {
            ensure!(!record.details.vertices.is_empty(), "{} had no vertices", target.name);
            as_recorded(&record.details)
        }
        Known::Live(client, Found::Dag(dag)) => {
            let spec: TezDagSpec = serde_json::from_value(dag.data["spec"].clone())?;
            match &spec.graph {
                _ if pipeline || !spec.needs_master() => {
                    steps(&dag.name_any(), &list::<TezDag>(&client, dag.namespace().as_deref(), "").await?)
                }
                Some(graph) => as_written(graph, &status_of(&dag)?.vertices),
                None => {
                    let vertices = status_of(&dag)?.vertices;
                    ensure!(!vertices.is_empty(), "a serialized plan can be drawn only once a master has read it");
                    as_reported(&vertices)
                }
            }
        }
        Known::Live(_, Found::Session(session)) => {
            let running: Option<ClientDag> = serde_json::from_value(session.data["status"]["clientDag"].clone())?;
            let absent = || format!("no stock client's DAG is running on session {}", session.name_any());
            as_reported(&running.with_context(absent)?.vertices)
        }
    };
    say(if format == Format::Svg { picture::svg(&nodes) } else { picture::text(&nodes) });
    Ok(())
}
