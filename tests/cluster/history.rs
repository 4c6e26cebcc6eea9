//! What is recorded, who may read it, and what happens while history is away.

use serde_json::{Value, json};
use tez_api::logs::{NAMED, NEXT_DAG, NEXT_TASK, SUBMITTED};

use crate::{
    client::{Client, session_of},
    machine::{self, OPERATOR, Undo, dev},
    servers::{self, HOST},
    space::{Space, block_on, kubectl, text},
    support::{assert_has, merged, object, pages::request, store, until, wait},
};

impl Space {
    /// Once there are so many, the oldest first.
    #[track_caller]
    pub fn runs(&self, count: usize) -> Vec<Value> {
        let mut runs = until(&format!("history has {count} runs"), || {
            let runs: Vec<Value> = serde_json::from_str(&self.plugin(&["history", "-o", "json"]).ok()?).unwrap();
            (runs.len() >= count).then_some(runs)
        });
        assert_eq!(runs.len(), count, "{runs:?}");
        runs.reverse();
        runs
    }

    /// A kubeconfig with a client certificate of a user who has this cluster role here, and no other right.
    pub fn user_with(&self, role: &str) -> String {
        self.user_in("people", role)
    }

    /// The dev cluster's chart has the group `people` in its `userGroups`.
    fn user_in(&self, group: &str, role: &str) -> String {
        let (user, file) = (format!("{role}-of-{}", self.name), self.join(role).display().to_string());
        self.kubectl(&["create", "rolebinding", role, "--clusterrole", role, "--user", &user]);
        dev(&format!(
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={user}/O={group} -keyout {file}.key \
             -out {file}.crt -CA $STATE/pki/ca.crt -CAkey $STATE/pki/ca.key -addext basicConstraints=CA:FALSE
             cp $KUBECONFIG {file}; export KUBECONFIG={file}
             kubectl config set-credentials own --client-certificate {file}.crt --client-key {file}.key
             kubectl config set-context --current --user own --namespace {}
             await 60 kubectl get tezdags",
            self.name
        ));
        file
    }

    fn passes(&self, name: &str) {
        self.apply(&[object("TezDag", name, json!({"pass": {}}))]);
        self.succeeds(name);
    }
}

#[test]
fn each_attempt_is_recorded_and_read_after_all_else_has_gone() {
    let space = Space::new();
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"}, "stringData": {"own.key": "hunter2hunter2"}});
    let session = space.session(json!({"hadoopUser": "ada", "workers": {"max": 1}, "secretConfig": {"own.key": {"name": "keys", "key": "own.key"}}}));
    let twice = json!({"retries": 1, "retryInterval": "1s", "config": {"tez.am.task.max.failed.attempts": 1}});
    space.apply(&[secret, session, space.one_task("bad", json!({"fail": "row 7", "failWith": "own.key"}), twice)]);
    let id = space.ends("bad", "Failed", "TaskFailed")["dagId"].take();
    space.apply(&[space.one_task("lost", json!({"gate": "never"}), json!({}))]);
    space.await_start("lost", 1);
    machine::signal(&space.pod("s-master"), "KILL");
    space.ends("lost", "Failed", "MasterLost");
    space.kubectl(&["delete", "tezdags,tezsessions", "--all"]);

    let runs = space.runs(3);
    let told = Vec::from_iter(runs.iter().map(|it| json!([it["name"], it["attempt"], it["phase"], it["user"]])));
    assert_eq!(
        json!(told),
        json!([["bad", 1, "Failed", "ada"], ["bad", 2, "Failed", "ada"], ["lost", 1, "Failed", "ada"]])
    );
    assert!(runs.iter().all(|it| it["coreSeconds"].as_f64().unwrap() > 0.0));
    let shown = ["status", "graph", "logs", "explain"].map(|verb| space.plugin(&[verb, text(&id)]).unwrap());
    assert_has(&shown[0], &["TaskFailed", "NUM_FAILED_TASKS"]);
    assert_has(&shown[1], &["Only"]);
    assert_has(&shown[2], &["row 7", "at fixtures.Probe.run"]);
    assert_has(&shown[3], &["row 7"]);
    assert!(!format!("{shown:?}{runs:?}").contains("hunter2"));
    assert_has(space.plugin(&["usage", "-o", "csv"]).unwrap(), &["\nada,3,3,"]);
}

#[test]
fn a_stock_clients_dags_are_recorded_also_when_their_master_is_lost() {
    let space = Space::new();
    space.template(json!({"workers": {"max": 1}}));
    let mut client = Client::new(&space);
    let id = client.start("c", json!({"proxy": "bob"}));
    for name in ["first", "second"] {
        client.submit("c", space.client_dag(name, json!({}))).unwrap();
        client.ends(name, "SUCCEEDED");
    }
    // `kubectl tez logs` finds a DAG's lines by these.
    assert_has(space.log(&format!("{}-master", session_of(&id))), &[NEXT_DAG, SUBMITTED, NAMED]);
    assert_has(space.log(&format!("{}-worker-1", session_of(&id))), &[&format!("{NEXT_TASK}Only")]);
    client.submit("c", space.client_dag("lost", json!({"gate": "never"}))).unwrap();
    wait("the operator has seen it", || {
        space.get("tezsessions", &session_of(&id))["status"]["clientDag"]["name"] == "lost"
    });
    machine::signal(&space.pod(&format!("{}-master", session_of(&id))), "KILL");
    let told = Vec::from_iter(
        space.runs(3).iter().map(|it| json!([it["name"], it["phase"], it["user"], it["applicationId"]])),
    );
    assert_eq!(
        json!(told),
        json!([["first", "Succeeded", "bob", id], ["second", "Succeeded", "bob", id], ["lost", "Failed", "bob", id]])
    );
    assert_has(space.plugin(&["explain", "first"]).unwrap(), &["task 0 of Only"]);
}

#[test]
fn nobody_reads_a_namespace_that_rbac_denies() {
    let space = Space::new();
    let other = format!("other-{}", space.name);
    space.passes("own");
    dev(&format!(
        "kubectl create -n default -f - <<< '{}'",
        object("TezDag", &other, json!({"pass": {}, "ttlAfterFinished": "1s"}))
    ));
    let plugin = env!("CARGO_BIN_EXE_kubectl-tez");
    dev(&format!("await 120 {plugin} explain {other}"));
    space.runs(1);

    let user = space.user_with("view");
    let as_user = |command: &str| dev(&format!("KUBECONFIG={user} {command} 2>&1 || true"));
    let stranger = space.user_in("strangers", "edit");
    let as_stranger = |command: &str| dev(&format!("KUBECONFIG={stranger} {command} 2>&1 || true"));
    let seen: Value = serde_json::from_str(&as_user(&format!("{plugin} history -A -o json"))).unwrap();
    assert_eq!(json!([seen[0]["name"], seen[1]]), json!(["own", null]));
    assert_has(as_user(&format!("{plugin} history -n default")), &["may not list tezdags in namespace default"]);
    assert_has(as_user(&format!("{plugin} explain -A {other}")), &["has no run"]);
    let login = json!({"apiVersion": "history.tez-operator.io/v1alpha1", "kind": "TezLogin", "metadata": {"name": "x"}, "spec": {"username": "admin"}});
    assert_has(as_user(&format!("kubectl create --validate=false -f - <<< '{login}'")), &["must name its own creator"]);
    let own: Value = serde_json::from_str(&as_user("kubectl auth whoami -o json")).unwrap();
    let lasting = json!({"metadata": {"finalizers": ["example.com/stay"]}, "spec": own["status"]["userInfo"]});
    let lasting = merged(login, lasting);
    assert_has(as_user(&format!("kubectl create --validate=false -f - <<< '{lasting}'")), &["has no finalizers"]);

    // This user is logged in, but in none of the chart's `userGroups`.
    assert_has(
        as_stranger(&format!("{plugin} history")),
        &["userGroups has none of your groups", "system:authenticated"],
    );
    for asked in ["list tezqueues", "create tezlogins", "get services/https:tez-history:https --subresource=proxy"] {
        assert!(as_stranger(&format!("kubectl -n {OPERATOR} auth can-i {asked}")).ends_with("no\n"), "{asked}");
    }

    // A sign-in proxy passes on its user's token.
    space.kubectl(&[
        "create",
        "rolebinding",
        "proxied",
        "--clusterrole=view",
        &format!("--serviceaccount={}:default", space.name),
    ]);
    let token = format!("Authorization: Bearer {}", space.kubectl(&["create", "token", "default"]).trim());
    let address = kubectl(&["-n", OPERATOR, "get", "pod", "tez-history-0", "-o", "jsonpath={.status.podIP}"]).unwrap();
    let ask = |path: &str, more: &[&str]| {
        request(&format!("https://{address}:8443{path}"), &[&["--insecure"], more].concat())
    };
    let page =
        until("the right is in force", || Some(ask("/runs", &["-H", &token]).1).filter(|page| page.contains(">own<")));
    assert!(!page.contains(&other));
    assert_has(ask(&format!("/dags/{}/own", space.name), &["-H", &token]).1, &["Succeeded"]);
    assert_eq!([ask("/runs", &[]).0, ask("/api/runs", &[]).0, ask("/api/runs", &["-H", &token, "-d", ""]).0], [401; 3]);
}

#[test]
#[ignore = "slow: has the cluster to itself"]
fn an_unbound_claim_breaks_nothing_and_runs_arrive_afterwards() {
    let space = Space::alone();
    let forget = format!("kubectl -n {OPERATOR} delete pvc/tez-history pod/tez-history-0 --wait=false");
    let mend =
        Undo(format!("kubectl patch pv history --type=merge -p '{{\"spec\": {{\"claimRef\": {{\"uid\": null}}}}}}'"));
    // The volume still names the claim that is deleted, so the next one gets none.
    dev(&forget);
    wait("the cause is told", || {
        let told = space.plugin(&["history"]).err().unwrap_or_default();
        dev(&format!("kubectl -n {OPERATOR} get pvc tez-history -o jsonpath={{.status.phase}} || true")) == "Pending"
            && told.contains("is not bound")
    });
    machine::upgrade("logLevel=info,podLabels.round=2 --wait --timeout 2m");
    ["a", "b", "c"].iter().for_each(|name| space.passes(name));
    drop(mend);
    assert_eq!(Vec::from_iter(space.runs(3).iter().map(|it| text(&it["name"]))), ["a", "b", "c"]);
}

#[test]
fn one_value_moves_history_to_postgresql() {
    let space = Space::alone();
    let (_server, port) = servers::postgres(&space, "tez", "history");
    let url = format!("postgres://tez:test-password@{HOST}:{port}");
    block_on(store::check(&format!("{url}/postgres")));

    let _as_before = Undo(format!(
        "{}; kubectl -n {OPERATOR} delete secret database",
        machine::upgrade_script("history.databaseSecret=")
    ));
    dev(&format!("kubectl -n {OPERATOR} create secret generic database --from-literal=url={url}/history"));
    machine::upgrade("history.databaseSecret=database --wait");
    assert_eq!(
        dev(&format!("kubectl -n {OPERATOR} get deployment tez-history -o jsonpath={{.status.readyReplicas}}")),
        "2"
    );
    dev(&format!("kubectl -n {OPERATOR} wait --for=delete pod/tez-history-0"));
    space.passes("a");
    space.runs(1);
    assert_eq!(
        dev(&format!("psql {url}/history -Atc \"select name from runs where namespace = '{}'\"", space.name)),
        "a\n"
    );
}
