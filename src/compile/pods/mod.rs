//! The pods of masters, workers and drivers, and the objects that each of them owns.
//!
//! Every pod meets the `restricted` Pod Security level and never restarts, so one pod is one try. It mounts a Secret that
//! the operator creates only after the pod, and so it cannot start before everything else that it needs is there.

mod check;
mod dependents;
mod driver;
mod kerberos;
mod network;
mod role;
mod size;

use std::net::IpAddr;

use k8s_openapi::{
    DeepMerge,
    api::core::v1::{Pod, PodTemplateSpec},
};
use serde_json::{Value, json};
use tez_api::{
    Fragment, Meta, Resources, Scratch, TezSessionSpec, Volume,
    names::{
        APPLICATION_LABEL, Application, CONTAINER, CREDENTIALS_FOLDER, QUEUE_LABEL, ROLE_LABEL, SCRATCH_FOLDER,
        SESSION_LABEL, client_secret, master_name, worker_name,
    },
};

use crate::settings::{self, CLIENT_FOLDER, MASTER_CLASS, SECRETS_FOLDER, SITE_FOLDER};

pub use check::check;
pub use dependents::{disruption_budget, secret};
pub use driver::termination_log_bytes;
pub use kerberos::{check_kerberos, check_steps_secret};
pub use network::network_policy;
pub use role::{DriverOf, Launch, PodRole, Pull, drivers_selector, session_selector};
pub use size::{driver_size, size, sizes};

const CREDENTIALS_VOLUME: &str = "tez-credentials";
/// For a namespace with Istio's injection. Our pods call each other by address, with no Service, and authenticate by
/// themselves. Tez's ports are 7070 to 7072, and 13563 is for shuffle.
const MESH_ANNOTATIONS: [(&str, &str); 3] = [
    ("traffic.sidecar.istio.io/excludeInboundPorts", "7070,7071,7072,13563"),
    ("traffic.sidecar.istio.io/excludeOutboundPorts", "7070,7071,7072,13563"),
    ("proxy.istio.io/config", r#"{"holdApplicationUntilProxyStarts": true}"#),
];
const BOOT_CLASS: &str = "io.tezoperator.master.ClientBoot";
/// For a shell, which leaves room for more entries at the end. The jars are in the order of deploy/archive-classes.sh.
const CLASS_PATH: &str = "-XX:SharedArchiveFile=/opt/tez-operator/classes.jsa \
    -cp \"$(printf '%s:' /opt/tez-operator/lib/*.jar)/opt/tez-operator/extra/*\"";
/// A session may name an image of its own. One that is built on 0.1.0 lacks this folder, and classes that we name.
const IMAGE_CHECK: &str = concat!(
    "[ -d /opt/tez-operator/native ] || { echo 'its image is built on tez-operator 0.1.0, and the operator is ",
    env!("CARGO_PKG_VERSION"),
    ". Build it again on the image of that version, or remove `image` from the session.' >/dev/termination-log; exit 1; }"
);

/// What a session's pods have in common.
pub struct Blueprint<'a> {
    pub session: &'a Meta,
    pub launch: &'a Launch,
    pub application: &'a Application,
    /// Makes the name of this pod's Secret its own.
    pub nonce: u32,
}

impl Blueprint<'_> {
    pub fn master(&self) -> serde_json::Result<Pod> {
        let spec = &self.launch.spec;
        let mut command =
            ["sh", "-c", &literal(&master_script(spec.client.is_some())), "-"].map(str::to_owned).to_vec();
        command.extend(settings::master_jvm_options());
        // A stock client asks for four fifths, and with less its master would need a second JVM.
        let memory_mb = i64::from(spec.master.memory_mb());
        let heap_mb = if spec.client.is_some() { memory_mb * 4 / 5 } else { memory_mb / 4 * 3 };
        command.push(format!("-Xmx{heap_mb}m"));
        // A master's work is brief and varied, so the optimizing compiler costs it more than it gives.
        command.push("-XX:TieredStopAtLevel=1".into());
        command.extend(spec.master.java_opts.iter().map(|option| literal(option)));

        let resources = resources(&spec.master.resources, spec.master.memory_mb());
        let mut volumes = vec![mounted("tez-scratch", SCRATCH_FOLDER, json!({"emptyDir": {}}))];
        volumes.extend(settings_volumes(spec));
        let of_client = json!({"secret": {"secretName": client_secret(&self.session.name)}});
        if spec.client.is_some() && !spec.is_standby() {
            volumes.push(mounted("tez-client", CLIENT_FOLDER, of_client));
        }
        let role = PodRole::Master(self.launch.clone());
        let mut pod = self.pod(&role, &master_name(&self.session.name), &command, resources, volumes);
        kerberos::add_keeper(&mut pod, spec, "master.pb");
        overlay(pod, &spec.master.pod_template)
    }

    /// With no address for its master, it waits for the operator to tell it one.
    pub fn worker(&self, number: u32, master: Option<IpAddr>) -> serde_json::Result<Pod> {
        let workers = &self.launch.spec.workers;
        let mut command = vec!["tez-operator".to_owned(), "worker".to_owned()];
        command.extend(master.map(|address| format!("--master={address}")));
        command.push(format!("--master-name={}", self.application.master_name()));
        command.extend(workers.scratch.size.as_ref().map(|size| format!("--scratch-bytes={}", size.amount() as u64)));

        let mut resources = resources(&workers.resources, workers.memory_mb() + workers.memory_mb() / 10 + 64);
        if let Scratch { size: Some(size), storage_class_name: None } = &workers.scratch {
            resources["requests"]["ephemeral-storage"] = size.to_string().into();
        }
        let volumes = vec![mounted("tez-scratch", SCRATCH_FOLDER, scratch(&workers.scratch))];
        let mut pod =
            self.pod(&PodRole::Worker, &worker_name(&self.session.name, number), &command, resources, volumes);
        // An idle worker leaves by itself, so one that an autoscaler would move has tasks or shuffle data to lose.
        pod["metadata"]["annotations"]["karpenter.sh/do-not-disrupt"] = "true".into();
        pod["metadata"]["annotations"]["cluster-autoscaler.kubernetes.io/safe-to-evict"] = "false".into();
        pod["spec"]["topologySpreadConstraints"] = json!([{
            "maxSkew": 1,
            "topologyKey": "kubernetes.io/hostname",
            "whenUnsatisfiable": "ScheduleAnyway",
            "labelSelector": {"matchLabels": {SESSION_LABEL: self.session.name, ROLE_LABEL: PodRole::Worker.label()}},
        }]);
        overlay(pod, &workers.pod_template)
    }

    fn pod(
        &self,
        role: &PodRole,
        name: &str,
        command: &[String],
        resources: Value,
        mut volumes: Vec<(Value, Value)>,
    ) -> Value {
        let spec = &self.launch.spec;
        let secret = json!({"secret": {"secretName": format!("{name}-{:08x}", self.nonce)}});
        volumes.push(mounted(CREDENTIALS_VOLUME, CREDENTIALS_FOLDER, secret));
        volumes.push(mounted("tez-tmp", "/tmp", json!({"emptyDir": {}})));
        volumes.extend(spec.kerberos.as_ref().map(kerberos::config_volume));
        let (mut volumes, mut mounts): (Vec<Value>, Vec<Value>) = volumes.into_iter().unzip();
        add_users_volumes(&spec.volumes, &mut volumes, &mut mounts);
        let about_pod = [("POD", "metadata.name"), ("ADDRESS", "status.podIP"), ("NODE", "spec.nodeName")];
        let env: Vec<Value> = about_pod
            .iter()
            .map(|(name, path)| json!({"name": format!("TEZ_OPERATOR_{name}"), "valueFrom": {"fieldRef": {"fieldPath": path}}}))
            .chain(spec.env.iter().map(|(name, value)| json!({"name": name, "value": literal(&value.0)})))
            .collect();
        let mut labels =
            json!({SESSION_LABEL: self.session.name, ROLE_LABEL: role.label(), APPLICATION_LABEL: self.application.id});
        if let Some(queue) = &spec.queue {
            labels[QUEUE_LABEL] = queue.as_str().into();
        }
        let mut annotations = role.annotations();
        annotations["kubectl.kubernetes.io/default-container"] = CONTAINER.into();
        for (name, value) in MESH_ANNOTATIONS {
            annotations[name] = value.into();
        }
        let pull_secrets: Vec<Value> = self.launch.pull.secrets.iter().map(|name| json!({"name": name})).collect();
        json!({
            "metadata": {
                "name": name,
                "labels": labels,
                "annotations": annotations,
                "ownerReferences": self.session.owner_references("TezSession"),
            },
            "spec": {
                "restartPolicy": "Never",
                "serviceAccountName": spec.service_account_name,
                "imagePullSecrets": pull_secrets,
                "automountServiceAccountToken": false,
                // Thousands of Services would overflow the environment.
                "enableServiceLinks": false,
                "terminationGracePeriodSeconds": 10,
                "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
                "volumes": volumes,
                "containers": [{
                    "name": CONTAINER,
                    "image": self.launch.image,
                    "imagePullPolicy": self.launch.pull.policy,
                    "command": command,
                    "env": env,
                    "resources": resources,
                    "volumeMounts": mounts,
                    "terminationMessagePolicy": "FallbackToLogsOnError",
                    "securityContext": {
                        "allowPrivilegeEscalation": false,
                        "readOnlyRootFilesystem": true,
                        "capabilities": {"drop": ["ALL"]},
                    },
                }],
            },
        })
    }
}

/// Takes the JVM's options as its arguments.
fn master_script(of_client: bool) -> String {
    let arguments = format!("{CREDENTIALS_FOLDER} {SCRATCH_FOLDER}/home \"$TEZ_OPERATOR_ADDRESS\"");
    // The container runtime would create a working directory that only root can write to.
    let enter = format!("{IMAGE_CHECK}; mkdir {SCRATCH_FOLDER}/work && cd {SCRATCH_FOLDER}/work");
    if !of_client {
        return format!("{enter} && exec java \"$@\" {CLASS_PATH} {MASTER_CLASS} {arguments}");
    }
    // The first JVM fetches the client's files. It goes on as the master if it can, so it gets what YARN would give one,
    // and this shell passes SIGTERM on. Otherwise it leaves a script for a second JVM.
    let libraries = "LD_LIBRARY_PATH=\"$PWD:$HADOOP_COMMON_HOME/lib/native${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}\"";
    let script = format!("{SCRATCH_FOLDER}/home/start.sh");
    format!(
        "{enter} && mkdir tmp || exit; trap 'kill $!; wait $!; exit $?' TERM; \
         {libraries} java -Djava.io.tmpdir=\"$PWD/tmp\" \"$@\" {CLASS_PATH}:. {BOOT_CLASS} {arguments} & \
         wait $! && {{ [ ! -e {script} ] || exec sh {script} \"$@\"; }}"
    )
}

/// Kubernetes would expand `$(NAME)` in a command or a variable.
fn literal(text: &str) -> String {
    text.replace('$', "$$")
}

fn resources(asked: &Resources, memory_mb: i32) -> Value {
    let memory = format!("{memory_mb}Mi");
    json!({"requests": {"cpu": format!("{}m", (asked.cores() * 1000.0).round().max(1.0)), "memory": memory}, "limits": {"memory": memory}})
}

/// A volume and its mount.
fn mounted(name: &str, path: &str, mut source: Value) -> (Value, Value) {
    source["name"] = name.into();
    (source, json!({"name": name, "mountPath": path}))
}

/// The kubelet would wait for ever for the second volume of one claim, so a claim gets one volume with several mounts.
fn add_users_volumes(given: &[Volume], volumes: &mut Vec<Value>, mounts: &mut Vec<Value>) {
    let claim_of = |volume: &Value| volume["persistentVolumeClaim"]["claimName"].as_str().map(str::to_owned);
    for (volume, mut mount) in given.iter().map(users_volume) {
        let is_read_only = volume["persistentVolumeClaim"]["readOnly"] == true;
        if is_read_only {
            mount["readOnly"] = true.into();
        }
        let claim = claim_of(&volume);
        match volumes.iter_mut().find(|earlier| claim.is_some() && claim_of(earlier) == claim) {
            Some(earlier) => {
                mount["name"] = earlier["name"].clone();
                if !is_read_only {
                    earlier["persistentVolumeClaim"]["readOnly"] = Value::Null;
                }
            }
            None => volumes.push(volume),
        }
        mounts.push(mount);
    }
}

fn users_volume(volume: &Volume) -> (Value, Value) {
    let source = volume.sources().into_iter().map(|(kind, source)| (kind, source.0.clone())).collect();
    let (source, mut mount) = mounted(&volume.name, &volume.mount_path, source);
    mount["subPath"] = json!(volume.sub_path);
    mount["readOnly"] = json!(volume.read_only);
    (source, mount)
}

/// No `sizeLimit`: the kubelet would evict the whole pod, where the agent ends only the task at fault.
fn scratch(scratch: &Scratch) -> Value {
    let Scratch { size: Some(size), storage_class_name: Some(class) } = scratch else { return json!({"emptyDir": {}}) };
    json!({"ephemeral": {"volumeClaimTemplate": {"spec": {
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": class,
        "resources": {"requests": {"storage": size.to_string()}},
    }}}})
}

/// The kubelet reads these, so that the operator needs no right to.
fn settings_volumes(spec: &TezSessionSpec) -> impl Iterator<Item = (Value, Value)> {
    let site = spec
        .site_config_map
        .as_ref()
        .map(|map| mounted("tez-site", SITE_FOLDER, json!({"configMap": {"name": map.name}})));
    let keys = spec.secret_config.values().enumerate();
    let sources: Vec<Value> = keys
        .map(|(i, key)| json!({"secret": {"name": key.name, "items": [{"key": key.key, "path": i.to_string()}]}}))
        .collect();
    let secrets = (!sources.is_empty())
        .then(|| mounted("tez-secrets", SECRETS_FOLDER, json!({"projected": {"sources": sources}})));
    site.into_iter().chain(secrets)
}

fn overlay(pod: Value, template: &Option<Fragment>) -> serde_json::Result<Pod> {
    let mut pod: Pod = serde_json::from_value(pod)?;
    if let Some(template) = template {
        let template: PodTemplateSpec = serde_json::from_value(template.0.clone())?;
        pod.metadata.merge_from(template.metadata.unwrap_or_default());
        pod.spec.merge_from(template.spec);
    }
    Ok(pod)
}

#[cfg(test)]
mod tests;
