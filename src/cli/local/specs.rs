//! How a spec differs in a local run.

use std::sync::Arc;

use tez_api::{Reference, Setting, Span, TezDagSpec, TezSessionSpec, compact};
use tez_rules::Dag;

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
    if debugging {
        local.deadline = None;
        local.pending_timeout = None;
    }
    Dag::new(new_meta(name), Ok(Arc::new(local)))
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
    let of_driver =
        [driver.tokens.map(|_| "driver.tokens".to_owned()), driver.resources.map(|_| "driver.resources".to_owned())];
    of_session
        .chain(of_driver.into_iter().flatten())
        .chain(of_vertices.iter().filter(|(_, is_set)| *is_set).map(|(name, _)| format!("vertices[].{name}")))
        .collect()
}
