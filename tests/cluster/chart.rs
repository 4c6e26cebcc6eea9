//! The chart's life, and the Kustomize base that is made from it.

use serde_json::json;

use crate::{
    machine::{self, OPERATOR, Undo, dev},
    space::{Space, kubectl, text},
    support::{assert_has, object, wait, write},
};

#[test]
#[ignore = "slow: installs the chart five times"]
fn upgrade_rollback_and_uninstall_keep_what_users_have() {
    let space = Space::alone();
    let (helm, image) = (format!("helm -n {OPERATOR}"), machine::leader()["spec"]["containers"][0]["image"].take());
    let (repository, tag) = text(&image).split_once(':').unwrap();
    let install = format!(
        "{helm} upgrade --install tez-operator charts/tez-operator --take-ownership --force-conflicts --reset-values -f deploy/dev/values.yaml --set image.repository={repository},image.tag={tag}"
    );
    let _installed = Undo(format!("{install}; {}", machine::upgrade_script("logLevel=info")));
    let elsewhere = || {
        kubectl(&[
            "auth",
            "can-i",
            "create",
            "pods",
            "-n",
            "default",
            "--as=system:serviceaccount:tez-operator:tez-operator",
        ])
        .is_ok()
    };
    let column = "/spec/versions/0/additionalPrinterColumns/0/name";
    dev(&format!(
        r#"kubectl patch crd tezdags.tez-operator.io --field-manager=helm --type=json -p '[{{"op": "replace", "path": "{column}", "value": "Old"}}]'"#
    ));
    space.apply(&[space.session(json!({})), space.one_task("running", json!({"gate": "open"}), json!({}))]);
    space.await_start("running", 1);

    machine::upgrade(&format!("'namespaces={{{}}}' --force-conflicts", space.name));
    assert_has(space.kubectl(&["get", "tezdags"]), &["PHASE"]);
    assert!(!elsewhere());
    assert_has(dev(&format!("{helm} test tez-operator")), &["Phase:          Succeeded"]);
    dev(&format!("{helm} rollback tez-operator --wait"));
    assert!(elsewhere());

    dev(&format!("{helm} uninstall tez-operator"));
    wait("no operator is left", || machine::operator_pods().is_empty());
    space.touch("open");
    space.apply(&[object("TezDag", "later", json!({"pass": {}}))]);
    let base = way_to_base(&space);
    write(
        space.join("kustomization.yaml"),
        format!("resources: [{base}]\nimages: [{{name: tez-operator, newName: {repository}, newTag: {tag}}}]"),
    );
    let manifests = space.join("built.yaml");
    write(&manifests, dev(&format!("kubectl kustomize {}", space.path.display())));
    assert_eq!(std::fs::read_to_string(&manifests).unwrap().matches(text(&image)).count(), 3);
    dev(&format!("kubectl apply --server-side --force-conflicts --field-manager=helm -f {}", manifests.display()));
    ["running", "later"].iter().for_each(|dag| _ = space.succeeds(dag));
    assert_eq!(space.executions("running"), 1);
}

#[test]
fn a_first_install_for_some_namespaces_makes_its_own_authority() {
    let space = Space::alone();
    let secret = dev(&format!("kubectl -n {OPERATOR} get secret tez-operator-authority -o json"));
    let mut secret: serde_json::Value = serde_json::from_str(&secret).unwrap();
    secret["metadata"] = json!({"name": "tez-operator-authority"});
    write(space.join("authority.json"), secret.to_string());
    let forget = format!(
        "kubectl -n {OPERATOR} delete secret/tez-operator-authority configmap/tez-operator-trust --ignore-not-found"
    );
    let _as_before = Undo(format!(
        "{forget}; kubectl -n {OPERATOR} create -f {}; helm -n {OPERATOR} rollback tez-operator; {}",
        space.join("authority.json").display(),
        machine::AWAIT_ROLLOUT
    ));
    dev(&forget);
    let pulls = "image.pullPolicy=Never,imagePullSecrets[0].name=registry,podLabels.team=data --set privateQueues=true";
    machine::upgrade(&format!("'namespaces={{{}}}' --set-string {pulls}", space.name));
    assert_eq!(machine::leader()["metadata"]["labels"]["team"], "data");
    assert!(kubectl(&["auth", "can-i", "list", "tezqueues", "--as=anybody", "--as-group=people"]).is_err());
    space.apply(&[space.session(json!({}))]);
    space.reaches("tezsessions", "s", json!({"phase": "READY"}));
    let pod = space.pod("s-master")["spec"].take();
    assert_eq!([&pod["imagePullSecrets"][0]["name"], &pod["containers"][0]["imagePullPolicy"]], ["registry", "Never"]);
    space.apply(&[object("TezDag", "d", json!({"pass": {}}))]);
    space.runs(1);
}

/// From the test's folder to the base, since Kustomize takes no absolute path.
fn way_to_base(space: &Space) -> String {
    let depth = space.path.strip_prefix(crate::support::project("")).unwrap().components().count();
    "../".repeat(depth) + "deploy/kustomize"
}
