//! A driver's pod. It is placed like its session's master, and owned by its DAG.

use k8s_openapi::api::core::v1::Pod;
use serde_json::json;
use tez_api::{
    Driver, Meta,
    names::{AUDIENCE, CREDENTIALS_FOLDER, SCRATCH_FOLDER},
};

use super::{Blueprint, CLASS_PATH, DriverOf, PodRole, mounted, overlay, resources, settings_volumes};
use crate::settings::{self, CLIENT_JARS, DRIVER_CLASS, TOKENS_FOLDER};

/// For the launcher's own JVM.
const OVERHEAD_MB: i32 = 192;

/// The kubelet keeps 4 KiB of a container's termination log, and shares out 12 KiB among all of a pod's containers.
pub fn termination_log_bytes(pod: &Pod) -> u32 {
    let containers = pod.spec.as_ref().map_or(1, |spec| {
        spec.containers.len()
            + spec.init_containers.as_ref().map_or(0, Vec::len)
            + spec.ephemeral_containers.as_ref().map_or(0, Vec::len)
    });
    (12 << 10) / u32::try_from(containers).unwrap_or(u32::MAX).max(3)
}

impl Blueprint<'_> {
    pub fn driver(&self, dag: &Meta, name: &str, driver: &Driver, of: &DriverOf) -> serde_json::Result<Pod> {
        let spec = &self.launch.spec;
        let mut size = driver.resources.clone().unwrap_or_default();
        size.cpu = size.cpu.or(spec.master.resources.cpu.clone());
        let memory_mb = size.memory.as_ref().map_or(spec.master.memory_mb(), |memory| memory.mebibytes());
        let script = format!(
            "exec java \"$@\" {CLASS_PATH}:'{CLIENT_JARS}' {DRIVER_CLASS} {CREDENTIALS_FOLDER} {SCRATCH_FOLDER} -Xmx{}m",
            memory_mb / 4 * 3
        );
        let mut command = ["sh", "-c", &super::literal(&script), "-"].map(str::to_owned).to_vec();
        command.extend(settings::launcher_jvm_options());
        // It is good at the gateway, and not at the API server.
        let token =
            json!({"projected": {"sources": [{"serviceAccountToken": {"audience": AUDIENCE, "path": "token"}}]}});
        let mut volumes = vec![
            mounted("tez-scratch", SCRATCH_FOLDER, json!({"emptyDir": {}})),
            mounted("tez-gateway", "/var/run/secrets/tez-operator", token),
        ];
        volumes.extend(settings_volumes(spec));
        volumes.extend(driver.tokens.as_ref().map(|it| {
            mounted(
                "tez-tokens",
                TOKENS_FOLDER,
                json!({"secret": {"secretName": it.name, "items": [{"key": it.key, "path": "tokens"}]}}),
            )
        }));
        let role = PodRole::Driver(self.launch.clone(), of.clone());
        let mut pod = self.pod(&role, name, &command, resources(&size, memory_mb.saturating_add(OVERHEAD_MB)), volumes);
        pod["metadata"]["ownerReferences"] = dag.owner_references("TezDag");
        super::kerberos::add_keeper(&mut pod, spec, "driver.pb");
        overlay(pod, &spec.master.pod_template)
    }
}
