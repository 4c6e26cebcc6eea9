//! What real clusters put in the way: quotas, webhooks, slow pulls and proxies. And `kubectl tez doctor`.

use std::{
    io::{self, BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
    process::Command,
    thread,
};

use serde_json::{Value, json};

use crate::{
    machine::Undo,
    space::Space,
    support::{assert_has, merged, run, until, wait},
};

fn core(kind: &str, spec: Value) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "limits"}, "spec": spec})
}

#[test]
fn doctor_names_what_would_stop_a_first_job() {
    let space = Space::new();
    let problem = |session: Value| {
        space.apply(&[space.session(merged(json!({"template": true}), session))]);
        space.plugin(&["doctor"]).unwrap_err()
    };
    std::fs::create_dir(space.join("of-root")).unwrap();
    let of_root = json!({"name": "data", "mountPath": "/data", "subPath": "of-root", "persistentVolumeClaim": {"claimName": "data"}});
    assert_has(problem(json!({"volumes": [of_root]})), &["ok       your rights", "a volume cannot be written"]);
    let missing = json!({"name": "data", "mountPath": "/data", "persistentVolumeClaim": {"claimName": "none"}});
    assert_has(problem(json!({"volumes": [missing]})), &["there is no claim none"]);

    space.apply(&[core("ResourceQuota", json!({"hard": {"limits.cpu": "4"}}))]);
    assert_has(problem(json!({})), &["QuotaExceeded", "must specify limits.cpu"]);
    let default_limit = json!({"limits": [{"type": "Container", "default": {"cpu": "500m"}}]});
    space.apply(&[core("LimitRange", default_limit)]);
    assert_has(problem(json!({"workers": {"resources": {"cpu": 1}}})), &["CreationRefused", "cpu limit of 500m"]);
    space.apply(&[space.session(json!({"template": true}))]);
    assert_has(space.plugin(&["doctor"]).unwrap(), &["ok       session s"]);
    space.empties(&["tezdags", "pods"]);
}

#[test]
fn a_webhook_that_does_not_answer_is_named() {
    let space = Space::new();
    // It is never asked to accept, so the API server's call waits for the whole timeout.
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let webhook = json!({
        "name": "slow.example.com", "timeoutSeconds": 12, "sideEffects": "None", "admissionReviewVersions": ["v1"],
        "clientConfig": {"url": format!("https://{}", silent.local_addr().unwrap())},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": space.name}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
    });
    let kind = "ValidatingWebhookConfiguration";
    let _removed = Undo(format!("kubectl delete {kind} {}", space.name));
    space.apply(&[json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": space.name}, "webhooks": [webhook]})]);
    // Until the API server has taken the webhook up, a master may get through, and is replaced.
    space.apply(&[space.session(json!({"idleTimeout": "never"}))]);
    wait("the session names the webhook", || {
        _ = space.try_kubectl(&["delete", "pod", "s-master", "--wait=false"]);
        space.get("tezsessions", "s")["status"]["message"].to_string().contains("slow.example.com")
    });
}

#[test]
fn the_start_timeout_waits_while_an_image_is_pulled() {
    let space = Space::new();
    // The nodes have no registry, so a missing ConfigMap holds the pods back, and the test writes the kubelet's event.
    let stuck = json!({"siteConfigMap": {"name": "none"}, "startTimeout": "5s"});
    space.apply(&[space.session(stuck.clone())]);
    let uid = until("the master has a pod", || space.master_uid().as_str().map(str::to_owned));
    let event = |reason: &str| {
        let regarding = json!({"kind": "Pod", "namespace": space.name, "name": "s-master", "uid": uid});
        json!({"apiVersion": "v1", "kind": "Event", "metadata": {"name": reason.to_lowercase()}, "reason": reason, "involvedObject": regarding})
    };
    space.apply(&[event("Pulling"), merged(space.session(stuck), json!({"metadata": {"name": "later"}}))]);
    wait("a later master has timed out twice", || space.get("tezsessions", "later")["status"]["failures"] == 2);
    assert_eq!((space.master_uid(), &space.get("tezsessions", "s")["status"]["failures"]), (json!(uid), &Value::Null));
    space.apply(&[event("Pulled")]);
    space.reaches("tezsessions", "s", json!({"failures": 1}));
}

#[test]
fn the_plugin_goes_through_a_proxy_unless_no_proxy_says_otherwise() {
    let space = Space::new();
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let top = |no_proxy: &str| {
        let mut plugin = Command::new(env!("CARGO_BIN_EXE_kubectl-tez"));
        plugin.env("HTTPS_PROXY", format!("http://{}", proxy.local_addr().unwrap())).env("NO_PROXY", no_proxy);
        run(plugin.args(["top", "-n", &space.name]))
    };
    assert_has(top("10.0.0.0/8"), &["SESSION"]);
    let (listener, (tunnels, opened)) = (proxy.try_clone().unwrap(), std::sync::mpsc::channel());
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let head =
                Vec::from_iter(BufReader::new(&client).lines().map_while(Result::ok).take_while(|it| !it.is_empty()));
            let mut server = TcpStream::connect(head[0].split(' ').nth(1).unwrap()).unwrap();
            _ = tunnels.send(());
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            let (mut from_client, mut to_server) = (client.try_clone().unwrap(), server.try_clone().unwrap());
            thread::spawn(move || io::copy(&mut from_client, &mut to_server));
            thread::spawn(move || io::copy(&mut server, &mut client));
        }
    });
    assert_has(top(""), &["SESSION"]);
    assert!(opened.try_recv().is_ok());
}
