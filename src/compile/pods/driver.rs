//! A driver's pod. It is placed like its session's master, and owned by its DAG.

use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};
use tez_api::{
    Meta, PodNeeds,
    names::{AUDIENCE, CONTAINER, CREDENTIALS_FOLDER, SCRATCH_FOLDER},
};

use super::{Blueprint, CLASS_PATH, DriverOf, IMAGE_CHECK, PodRole, mounted, overlay, resources, settings_volumes};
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
    pub fn driver(&self, dag: &Meta, name: &str, needs: &PodNeeds, of: &DriverOf) -> serde_json::Result<Pod> {
        let spec = &self.launch.spec;
        let mut size = needs.resources.clone();
        size.cpu = size.cpu.or(spec.master.resources.cpu.clone());
        let memory_mb = size.memory.as_ref().map_or(spec.master.memory_mb(), |memory| memory.mebibytes());
        let script = format!(
            "{IMAGE_CHECK}; exec java \"$@\" {CLASS_PATH}:'{CLIENT_JARS}' {DRIVER_CLASS} {CREDENTIALS_FOLDER} {SCRATCH_FOLDER} -Xmx{}m",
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
        volumes.extend(needs.secret.as_ref().map(|it| {
            mounted(
                "tez-tokens",
                TOKENS_FOLDER,
                json!({"secret": {"secretName": it.name, "items": [{"key": it.key, "path": "tokens"}]}}),
            )
        }));
        let role = PodRole::Driver(self.launch.clone(), of.clone());
        let programs_mb = if needs.image.is_some() { 64 } else { memory_mb };
        let mut pod =
            self.pod(&role, name, &command, resources(&size, programs_mb.saturating_add(OVERHEAD_MB)), volumes);
        pod["metadata"]["ownerReferences"] = dag.owner_references("TezDag");
        super::kerberos::add_keeper(&mut pod, spec, "driver.pb");
        let pod = overlay(pod, &spec.master.pod_template)?;
        match &needs.image {
            Some(image) => with_script_container(pod, image, resources(&size, memory_mb)),
            None => Ok(pod),
        }
    }
}

/// A script in another image runs in a sidecar, so the pod ends with the launcher. The two talk through named pipes in
/// the scratch folder, as ScriptProgram.java describes. The sidecar sees the same volumes, but none of our credentials.
fn with_script_container(pod: Pod, image: &str, resources: Value) -> serde_json::Result<Pod> {
    const RELAY: &str = "cd /scratch; trap 'kill -TERM -1; sleep 5; exit' TERM; \
        until [ -p exit ] && mkdir started 2>/dev/null; do sleep 1; done; exec 3>exit; \
        sh start.sh >out 2>err 3>&- & wait $$!; code=$$?; kill -KILL -1; echo $$code >&3; exec 3>&-; \
        trap exit TERM; while :; do sleep 1; done";
    let mut pod = serde_json::to_value(pod)?;
    let spec = &mut pod["spec"];
    let launcher = spec["containers"].as_array_mut().and_then(|all| all.iter_mut().find(|it| it["name"] == CONTAINER));
    let Some(launcher) = launcher else { return serde_json::from_value(pod) };
    let mut script = launcher.clone();
    launcher["resources"]["requests"]["cpu"] = "10m".into();
    if let Some(mounts) = script["volumeMounts"].as_array_mut() {
        mounts.retain(|mount| {
            !["tez-credentials", "tez-gateway", "tez-keeper"].iter().any(|ours| mount["name"] == *ours)
        });
    }
    script["name"] = "script".into();
    script["image"] = image.into();
    script["imagePullPolicy"] = Value::Null;
    script["restartPolicy"] = "Always".into();
    script["command"] = json!(["sh", "-c", RELAY]);
    script["resources"] = resources;
    // Both must have the same user, and most images would have root.
    if spec["securityContext"]["runAsUser"].is_null() && script["securityContext"]["runAsUser"].is_null() {
        script["securityContext"]["runAsUser"] = 1000.into();
    }
    let mut sidecars = spec["initContainers"].as_array().cloned().unwrap_or_default();
    sidecars.push(script);
    spec["initContainers"] = sidecars.into();
    serde_json::from_value(pod)
}
