//! How a spec differs in a local run.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::Result;
use k8s_openapi::api::core::v1::Secret;
use serde_json::Value;
use tez_api::{DagStatus, Look, Reference, Setting, Span, TezDagSpec, TezSessionSpec, compact};
use tez_compile::pipeline::escaped;
use tez_rules::{Dag, lookout_for};

use super::{SESSION, new_meta};

/// The part of a session's spec that applies without pods.
pub fn localized(spec: &TezSessionSpec, directory: &str, debugging: bool) -> TezSessionSpec {
    let mut local = TezSessionSpec {
        working_directory: Some(format!("file://{directory}")),
        start_timeout: spec.start_timeout.clone(),
        dag_deadline: spec.dag_deadline.clone(),
        hadoop_user: spec.hadoop_user.clone(),
        kerberos: spec.kerberos.clone(),
        config: spec.config.clone(),
        files: spec.files.clone(),
        log_directory: spec.log_directory.clone(),
        ..Default::default()
    };
    // No clock may run out on a person at a breakpoint.
    if debugging {
        local.start_timeout = Some(Span::never());
        local.dag_deadline = None;
        local.config.insert("tez.task.timeout-ms".into(), Setting("0".into()));
    }
    local
}

/// The DAG as it would be if it had just been created for the local session.
pub fn localized_dag(name: &str, spec: &TezDagSpec, debugging: bool) -> Dag {
    let mut local = TezDagSpec {
        session_ref: Some(Reference { name: SESSION.into() }),
        session_selector: None,
        session: None,
        ttl_after_finished: None,
        ..spec.clone()
    };
    if let Some(script) = &mut local.script {
        script.image = None;
    }
    if debugging {
        local.deadline = None;
        local.pending_timeout = None;
    }
    Dag::new(new_meta(name), Ok(Arc::new(local)))
}

/// A driver that answers this look once.
pub fn lookout(spec: &TezDagSpec, status: &DagStatus, look: &Look) -> Result<Dag> {
    let mut lookout = lookout_for(spec, status);
    let json = Vec::from_iter(serde_json::to_string(look)?.chars());
    // One argument cannot be as long as a look can.
    let pieces = json.chunks(16 << 10).map(|piece| Setting(escaped(&String::from_iter(piece))));
    lookout.driver.get_or_insert_default().args = pieces.collect();
    Ok(localized_dag("lookout", &lookout, false))
}

/// The values of the Secrets among these objects, by name and key.
pub fn secrets(objects: &[Value]) -> Result<BTreeMap<(String, String), Vec<u8>>> {
    let mut values = BTreeMap::new();
    for object in objects.iter().filter(|it| it["apiVersion"] == "v1" && it["kind"] == "Secret") {
        let Secret { metadata, data, string_data, .. } = serde_json::from_value(object.clone())?;
        let binary = data.into_iter().flatten().map(|(key, value)| (key, value.0));
        for (key, value) in binary.chain(string_data.into_iter().flatten().map(|(key, text)| (key, text.into_bytes())))
        {
            values.insert((metadata.name.clone().unwrap_or_default(), key), value);
        }
    }
    Ok(values)
}

/// The fields that are set, but take effect only on a cluster.
pub fn cluster_only(session: &TezSessionSpec, dag: &TezDagSpec) -> Vec<String> {
    let (given, kept) = (compact(session), compact(&localized(session, "/", false)));
    let fields = given.as_object().into_iter().flatten();
    let of_session = fields.filter(|(name, value)| kept[name] != **value).map(|(name, _)| name.clone());
    let vertices = || dag.graph.iter().flat_map(|graph| &graph.vertices);
    let of_vertices = [
        ("resources", vertices().any(|vertex| vertex.resources.is_some())),
        ("javaOpts", vertices().any(|vertex| !vertex.java_opts.is_empty())),
        ("env", vertices().any(|vertex| !vertex.env.is_empty())),
        ("locationHints", vertices().any(|vertex| !vertex.location_hints.is_empty())),
    ];
    let driver = dag.driver.clone().unwrap_or_default();
    let script = dag.script.clone().unwrap_or_default();
    let of_driver = [
        driver.tokens.map(|_| "driver.tokens"),
        driver.resources.map(|_| "driver.resources"),
        script.image.map(|_| "script.image"),
        script.resources.map(|_| "script.resources"),
    ];
    of_session
        .chain(of_driver.into_iter().flatten().map(str::to_owned))
        .chain(of_vertices.iter().filter(|(_, is_set)| *is_set).map(|(name, _)| format!("vertices[].{name}")))
        .collect()
}
