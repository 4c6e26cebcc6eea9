use std::sync::Arc;

use super::*;

fn pods(spec: Value) -> [Value; 2] {
    let launch = Launch {
        spec: Arc::new(serde_json::from_value(spec).unwrap()),
        image: "image".into(),
        attempt: 1,
        ..Default::default()
    };
    let application = Application { namespace: "n".into(), session: "s".into(), id: "application_1_1".into() };
    let session = Meta { name: "s".into(), ..Default::default() };
    let blueprint = Blueprint { session: &session, launch: &launch, application: &application, nonce: 1 };
    let master = blueprint.master().unwrap();
    assert_eq!(PodRole::of(&master), Some(PodRole::Master(launch.clone())));
    [json!(master), json!(blueprint.worker(1, Some([10, 0, 0, 1].into())).unwrap())]
}

fn faults(spec: Value) -> String {
    crate::check::checked(&serde_json::from_value(spec).unwrap()).unwrap_err().to_string()
}

#[test]
fn a_workers_limit_adds_its_overhead_and_cpu_is_only_requested() {
    let [master, worker] =
        pods(json!({"workers": {"resources": {"cpu": 1.5, "memory": "2Gi"}, "scratch": {"size": "5Gi"}}}));
    let requests = json!({"cpu": "1500m", "memory": "2316Mi", "ephemeral-storage": "5Gi"});
    assert_eq!(
        worker["spec"]["containers"][0]["resources"],
        json!({"requests": requests, "limits": {"memory": "2316Mi"}})
    );
    assert!(master["spec"]["containers"][0]["command"].as_array().unwrap().contains(&json!("-Xmx768m")));
}

#[test]
fn a_template_adds_to_the_pod_and_keeps_the_rest() {
    let containers =
        json!([{"name": "tez", "env": [{"name": "A", "value": "1"}]}, {"name": "sidecar", "image": "other"}]);
    let [plain, _] = pods(json!({}));
    let [master, _] = pods(
        json!({"master": {"podTemplate": {"spec": {"containers": containers, "securityContext": {"fsGroup": 5}}}}}),
    );
    let containers = &master["spec"]["containers"];
    assert_eq!(
        (&containers[0]["command"], &containers[1]["name"]),
        (&plain["spec"]["containers"][0]["command"], &json!("sidecar"))
    );
    assert_eq!(containers[0]["env"].as_array().unwrap().len(), 4);
    assert_eq!(
        (&master["spec"]["securityContext"]["runAsNonRoot"], &master["spec"]["securityContext"]["fsGroup"]),
        (&json!(true), &json!(5))
    );
}

#[test]
fn a_template_or_volume_that_would_break_the_pod_is_refused() {
    let template = |template: Value| faults(json!({"workers": {"podTemplate": template}}));
    let volume = |path: &str, source: Value| {
        faults(json!({"volumes": [{"name": "v", "mountPath": path, "persistentVolumeClaim": source}]}))
    };
    assert!(
        template(json!({"spec": {"tolerations": [{"efect": "x"}]}})).ends_with("tolerations[0].efect: unknown field")
    );
    assert!(template(json!({"spec": {"nodeName": 5}})).contains("podTemplate.spec.nodeName: invalid type"));
    assert!(template(json!({"spec": {"automountServiceAccountToken": true}})).contains("owns"));
    assert!(template(json!({"metadata": {"labels": {"tez-operator.io/session": "other"}}})).contains("owns"));
    assert!(volume("/data", json!({"claimNme": "x"})).contains("persistentVolumeClaim.claimNme: unknown field"));
    assert!(volume("/", json!({"claimName": "x"})).contains("overlaps"));
    assert!(volume("data", json!({"claimName": "x"})).contains("absolute"));
}

#[test]
fn a_policy_admits_a_sessions_own_client_from_another_namespace_and_restricts_no_egress_by_itself() {
    let client = json!({"applicationId": "application_1_1", "name": "n", "owner": "system:serviceaccount:hive:hs2", "timeout": "1m"});
    let [mut master, _] = pods(json!({"client": client}));
    master["metadata"]["namespace"] = json!("etl");
    let spec = serde_json::from_value(json!({"client": client})).unwrap();
    let policy = json!(network_policy(&serde_json::from_value(master).unwrap(), &spec, "operator", &[]).unwrap());
    let hive = json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "hive"}}});
    assert_eq!(policy["spec"]["ingress"][2]["from"], json!([{"podSelector": {}}, hive]));
    assert_eq!(policy["spec"]["policyTypes"], json!(["Ingress"]));
}
