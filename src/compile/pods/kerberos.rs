//! The container that holds a session's keytab, and what keeps every other container from it.

use serde_json::{Value, json};
use tez_api::{Faults, Fragment, Kerberos, TezDagSpec, TezSessionSpec, names::CREDENTIALS_FOLDER};

use super::{CLASS_PATH, CREDENTIALS_VOLUME, literal, mounted, settings_volumes};
use crate::settings::{self, KEEPER_FOLDER, KEYTAB_FOLDER};

const KEEPER_CONTAINER: &str = "tez-kerberos";
const KEEPER_CLASS: &str = "io.tezoperator.kerberos.KeeperMain";
const EXPOSED: &str = "would let users' code read the keytab";

/// With security on, Hadoop wants the default realm in every JVM, also in one that has only tokens.
pub(super) fn config_volume(kerberos: &Kerberos) -> (Value, Value) {
    let source =
        json!({"configMap": {"name": kerberos.config_map.name, "items": [{"key": "krb5.conf", "path": "krb5.conf"}]}});
    let (volume, mut mount) = mounted("tez-krb5", "/etc/krb5.conf", source);
    mount["subPath"] = "krb5.conf".into();
    (volume, mount)
}

/// Adds the keeper to a master's or a driver's pod. It is a sidecar, so it ends after the main container, and it shares
/// nothing writable with that but the folder of its socket.
pub(super) fn add_keeper(pod: &mut Value, spec: &TezSessionSpec, config_file: &str) {
    let Some(kerberos) = &spec.kerberos else { return };
    let keytab = json!({"secret": {"secretName": kerberos.keytab.name, "items": [{"key": kerberos.keytab.key, "path": "keytab"}]}});
    let socket = mounted("tez-keeper", KEEPER_FOLDER, json!({"emptyDir": {}}));
    push(&mut pod["spec"]["containers"][0]["volumeMounts"], socket.1.clone());
    let mut mounts =
        vec![json!({"name": CREDENTIALS_VOLUME, "mountPath": CREDENTIALS_FOLDER}), config_volume(kerberos).1];
    mounts.extend(settings_volumes(spec).map(|(_, mount)| mount));
    for (volume, mount) in [
        socket,
        mounted("tez-keytab", KEYTAB_FOLDER, keytab),
        mounted("tez-keeper-tmp", "/tmp", json!({"emptyDir": {}})),
    ] {
        push(&mut pod["spec"]["volumes"], volume);
        mounts.push(mount);
    }
    let script = format!(
        "exec java \"$@\" {CLASS_PATH}:'/opt/tez-operator/lib/keeper/*' {KEEPER_CLASS} {CREDENTIALS_FOLDER}/{config_file}"
    );
    let mut command = ["sh", "-c", &literal(&script), "-"].map(str::to_owned).to_vec();
    command.extend(settings::launcher_jvm_options());
    let main = &pod["spec"]["containers"][0];
    pod["spec"]["initContainers"] = json!([{
        "name": KEEPER_CONTAINER,
        "restartPolicy": "Always",
        "image": main["image"],
        "imagePullPolicy": main["imagePullPolicy"],
        "securityContext": main["securityContext"],
        "command": command,
        "resources": {"requests": {"cpu": "10m", "memory": "256Mi"}, "limits": {"memory": "256Mi"}},
        "volumeMounts": mounts,
    }]);
}

fn push(list: &mut Value, item: Value) {
    if let Value::Array(items) = list {
        items.push(item);
    }
}

pub fn check_kerberos(spec: &TezSessionSpec, field: &str, faults: &mut Faults) {
    let Some(kerberos) = &spec.kerberos else { return };
    let is_word = |part: &str| !part.is_empty() && !part.contains(|c: char| c.is_whitespace() || "@$".contains(c));
    let is_principal = |text: &str| text.split_once('@').is_some_and(|(name, realm)| is_word(name) && is_word(realm));
    if !is_principal(&kerberos.principal) || kerberos.principal.contains("_HOST") {
        faults.add(
            format!("{field}.kerberos.principal"),
            "must be a principal with its realm, such as tez@EXAMPLE.COM; a pod has no lasting name to put for _HOST",
        );
    }
    for (name, service) in &kerberos.services {
        if !is_principal(&service.principal) || !service.principal.contains('/') {
            faults.add(format!("{field}.kerberos.services.{name}.principal"), "must be like hive/_HOST@EXAMPLE.COM");
        }
    }

    for (setting, _) in spec.secret_config.iter().filter(|(_, key)| **key == kerberos.keytab) {
        faults.add(format!("{field}.secretConfig.{setting}"), EXPOSED);
    }
    for (i, volume) in spec.volumes.iter().enumerate() {
        if volume.secret.as_ref().is_some_and(|Fragment(source)| source["secretName"] == kerberos.keytab.name) {
            faults.add(format!("{field}.volumes[{i}]"), EXPOSED);
        }
    }
    for (role, template) in [("master", &spec.master.pod_template), ("workers", &spec.workers.pod_template)] {
        let Some(Fragment(template)) = template else { continue };
        if template["spec"]["shareProcessNamespace"] == true || leads_to_keytab(&template["spec"], kerberos) {
            faults.add(format!("{field}.{role}.podTemplate"), EXPOSED);
        }
    }
}

/// A step's pod mounts the Secret that it names, beside the user's code.
pub fn check_steps_secret(dag: &TezDagSpec, session: &TezSessionSpec) -> Result<(), Faults> {
    let mut faults = Faults::default();
    let named = dag.pod_needs().and_then(|needs| needs.secret);
    if session.kerberos.as_ref().is_some_and(|kerberos| named.as_ref() == Some(&kerberos.keytab)) {
        let field = match (&dag.driver, &dag.sql) {
            (Some(_), _) => "spec.driver.tokens",
            (_, Some(_)) => "spec.sql.passwordFrom",
            _ => "spec.notify.webhook.urlFrom",
        };
        faults.add(field, EXPOSED);
    }
    faults.or(())
}

/// Whether a part of a pod names the keytab's volume, or its Secret as a volume or as variables.
fn leads_to_keytab(part: &Value, kerberos: &Kerberos) -> bool {
    match part {
        Value::Array(items) => items.iter().any(|item| leads_to_keytab(item, kerberos)),
        Value::Object(fields) => fields.iter().any(|(field, value)| match field.as_str() {
            "name" => value == "tez-keytab",
            "secretName" => *value == kerberos.keytab.name,
            "secret" | "secretRef" | "secretKeyRef" if value["name"] == kerberos.keytab.name => true,
            _ => leads_to_keytab(value, kerberos),
        }),
        _ => false,
    }
}
