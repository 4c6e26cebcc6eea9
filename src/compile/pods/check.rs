//! The parts of a session's spec that the CRD leaves open.

use std::{collections::BTreeSet, path::Path};

use k8s_openapi::api::{
    core::v1::{PodTemplateSpec, Volume as PodVolume},
    networking::v1::NetworkPolicyPeer,
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tez_api::{
    Faults, Fragment, GROUP, TezSessionSpec, Volume,
    names::{CONTAINER, SCRATCH_FOLDER},
};

/// A master's pod carries the spec in an annotation, and those end at 256 KiB.
const SPEC_LIMIT: usize = 128 << 10;

pub fn check(spec: &TezSessionSpec, field: &str, faults: &mut Faults) {
    let size = json!(spec).to_string().len();
    if size > SPEC_LIMIT {
        return faults.add(
            field,
            format!("has {size} bytes as JSON; the limit is {SPEC_LIMIT}, so move settings to `siteConfigMap`"),
        );
    }
    let (mut names, mut paths) = (BTreeSet::new(), BTreeSet::new());
    for (i, volume) in spec.volumes.iter().enumerate() {
        let field = format!("{field}.volumes[{i}]");
        if !names.insert(&volume.name) || volume.name.starts_with("tez-") {
            faults.add(format!("{field}.name"), "must differ from the other volumes', and not begin with `tez-`");
        }
        if !paths.insert(Path::new(&volume.mount_path)) {
            faults.add(format!("{field}.mountPath"), "another volume is mounted there");
        }
        check_volume(volume, &field, faults);
    }
    for (i, Fragment(peer)) in spec.client_peers.iter().enumerate() {
        decode_strictly::<NetworkPolicyPeer>(peer, &format!("{field}.clientPeers[{i}]"), faults);
    }
    for (role, template) in [("master", &spec.master.pod_template), ("workers", &spec.workers.pod_template)] {
        if let Some(template) = template {
            check_template(template, &format!("{field}.{role}.podTemplate"), faults);
        }
    }
}

fn check_volume(volume: &Volume, field: &str, faults: &mut Faults) {
    let path = Path::new(&volume.mount_path);
    let ours = [SCRATCH_FOLDER, "/tmp", "/etc/tez-operator", "/opt/tez-operator/lib"].map(Path::new);
    if !path.has_root() || volume.mount_path.split('/').any(|part| part == ".." || part == ".") {
        faults.add(format!("{field}.mountPath"), "must be an absolute path with no `.` or `..` in it");
    } else if let Some(taken) =
        ours.iter().find(|ours| ours.starts_with(path) || (path.starts_with(ours) && **ours != "/tmp"))
    {
        faults.add(format!("{field}.mountPath"), format!("overlaps {}, which the operator uses", taken.display()));
    }
    match volume.sources()[..] {
        [(kind, source)] => decode_strictly::<PodVolume>(&json!({"name": "", kind: source}), field, faults),
        _ => faults.add(
            field,
            "set exactly one of `persistentVolumeClaim`, `nfs`, `configMap`, `secret`, `emptyDir` and `csi`",
        ),
    }
}

fn check_template(Fragment(template): &Fragment, field: &str, faults: &mut Faults) {
    decode_strictly::<PodTemplateSpec>(template, field, faults);
    let mut owned = |path: String| faults.add(format!("{field}.{path}"), "the operator owns this field");
    let keys = |value: &Value| value.as_object().into_iter().flatten().map(|(key, _)| key.clone()).collect::<Vec<_>>();
    for key in keys(&template["metadata"]) {
        if key != "labels" && key != "annotations" {
            owned(format!("metadata.{key}"));
        }
        for name in keys(&template["metadata"][&key]).iter().filter(|name| name.starts_with(GROUP)) {
            owned(format!("metadata.{key}.{name}"));
        }
    }
    let pod_fields = ["restartPolicy", "automountServiceAccountToken", "hostNetwork", "hostPID", "readinessGates"];
    for key in pod_fields.iter().filter(|key| !template["spec"][key].is_null()) {
        owned(format!("spec.{key}"));
    }
    for (i, container) in template["spec"]["containers"].as_array().into_iter().flatten().enumerate() {
        let container_fields = ["command", "args", "image", "workingDir", "terminationMessagePath", "restartPolicy"];
        let set = container_fields.iter().filter(|key| container["name"] == CONTAINER && !container[key].is_null());
        for key in set {
            owned(format!("spec.containers[{i}].{key}"));
        }
    }
}

/// Kubernetes' types pass over unknown fields, so these are found by what does not come back.
fn decode_strictly<T: DeserializeOwned + Serialize>(given: &Value, field: &str, faults: &mut Faults) {
    match serde_path_to_error::deserialize::<_, T>(given) {
        Ok(decoded) => find_dropped(given, &json!(decoded), field, faults),
        Err(error) => faults.add(format!("{field}.{}", error.path()), error.inner().to_string()),
    }
}

fn find_dropped(given: &Value, kept: &Value, field: &str, faults: &mut Faults) {
    match given {
        Value::Null => {}
        _ if kept.is_null() => faults.add(field, "unknown field"),
        Value::Object(fields) => {
            for (name, value) in fields.iter() {
                find_dropped(value, &kept[name], &format!("{field}.{name}"), faults);
            }
        }
        Value::Array(items) => {
            for (i, item) in items.iter().enumerate() {
                find_dropped(item, &kept[i], &format!("{field}[{i}]"), faults);
            }
        }
        _ => {}
    }
}
