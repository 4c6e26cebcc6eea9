//! Who may do what, tried on sessions that the test has started.

use std::{
    io::{Read, Write},
    net::{SocketAddr, TcpStream},
    time::Duration,
};

use serde_json::{Value, json};
use tez_api::names::Application;
use tez_proto::{
    Certificate, FetchRequest, PROTOCOL, WatchRequest, dial, master_client::MasterClient, workers_client::WorkersClient,
};
use tonic::Code;

use crate::{
    machine::{self, dev},
    space::{Space, block_on, kubectl, text},
    support::{assert_has, features::wordcount, java, merged, run, wait},
};

#[test]
fn every_port_refuses_callers_without_this_sessions_credentials() {
    let space = Space::new();
    let awake = json!({"workers": {"min": 1}});
    space.apply(&[space.session(awake.clone()), merged(space.session(awake), json!({"metadata": {"name": "other"}}))]);
    let status = space.reaches("tezsessions", "s", json!({"workers": 1}));
    space.reaches("tezsessions", "other", json!({"workers": 1}));
    let address = |pod: &str, port: u16| SocketAddr::new(space.addresses(pod)[0].parse().unwrap(), port);
    let listening = |pod: &str| {
        space.shell(pod, "netstat -ltn | awk 'NR > 2 && $4 !~ /127.0.0.1:/ {sub(/.*:/, \"\", $4); print $4}' | sort")
    };
    assert_eq!([listening("s-master"), listening("s-worker-1")], ["7070\n7071\n7072\n", "13563\n"]);

    // Its selectors pick the right pods. The tests in network.rs enforce it.
    let policy = space
        .list("networkpolicies")
        .into_iter()
        .find(|it| it["metadata"]["ownerReferences"][0]["name"] == "s-master")
        .unwrap();
    let picked = |namespace: &str, selector: &Value| {
        let labels =
            selector["matchLabels"].as_object().unwrap().iter().map(|(name, value)| format!("{name}={}", text(value)));
        kubectl(&["get", "pods", "-n", namespace, "-o", "name", "-l", &Vec::from_iter(labels).join(",")]).unwrap()
    };
    let (rules, own) = (&policy["spec"]["ingress"], "pod/s-master\npod/s-worker-1\n");
    assert_eq!([&policy["spec"], &rules[0]["from"][0]].map(|it| picked(&space.name, &it["podSelector"])), [own; 2]);
    let operator = &rules[1]["from"][0];
    let namespace = text(&operator["namespaceSelector"]["matchLabels"]["kubernetes.io/metadata.name"]);
    assert_has(picked(namespace, &operator["podSelector"]), &["pod/tez-operator-"]);
    assert_eq!((rules.as_array().unwrap().len(), &rules[1]["ports"]), (2, &json!([{"port": 7070, "protocol": "TCP"}])));

    let file = |pod: &str, name: &str| space.shell(pod, &format!("cat /etc/tez-operator/credentials/{name}"));
    let name =
        Application { namespace: space.name.clone(), session: "s".into(), id: text(&status["applicationId"]).into() }
            .master_name();
    let (authority, master) = (file("s-master", "ca.crt"), address("s-master", 7070));
    let answers = |pod: &str, role: &str| {
        let own =
            Certificate { certificate: file(pod, &format!("{role}.crt")), key: file(pod, &format!("{role}.key")) };
        block_on(async {
            let channel = dial(master, &name, &authority, &own, Duration::from_secs(20)).await.ok()?;
            let watch = MasterClient::new(channel.clone())
                .watch(WatchRequest { oldest: PROTOCOL, newest: PROTOCOL })
                .await
                .unwrap_err();
            let fetch = WorkersClient::new(channel).fetch(FetchRequest { digest: "../port".into() }).await.unwrap_err();
            Some([watch.code(), fetch.code()]).filter(|codes| codes[0] == Code::PermissionDenied)
        })
    };
    assert_eq!(answers("s-worker-1", "worker"), Some([Code::PermissionDenied, Code::NotFound]));
    assert_eq!(answers("other-worker-1", "worker"), Some([Code::PermissionDenied; 2]));
    assert_eq!(answers("other-master", "master"), None, "a master's certificate is no client's");
    assert_has(
        dev(&format!("openssl s_client -connect {master} -alpn h2 -ign_eof </dev/null 2>&1 || true")),
        &["alert"],
    );

    let refusals = run(java::command("CallHadoopPorts")
        .arg(master.ip().to_string())
        .env("AUTHORITY", space.shell("s-worker-1", "cat /etc/tez-operator/credentials/ca.crt"))
        .env("MASTER", &name));
    assert_eq!(refusals.lines().filter(|line| line.contains("AccessControlException")).count(), 2, "{refusals}");
    assert_eq!(refusals.lines().filter(|line| line.starts_with("refused")).count(), 4, "{refusals}");

    for port in [7071, 7072] {
        // Hadoop's server would answer this with a page that says that it speaks no HTTP.
        let (mut connection, mut reply) = (TcpStream::connect(address("s-master", port)).unwrap(), Vec::new());
        write!(connection, "GET / HTTP/1.1\r\n\r\n").unwrap();
        _ = connection.read_to_end(&mut reply);
        assert!(!reply.starts_with(b"HTTP"), "port {port} takes plain text");
    }

    for header in ["", "UrlHash: AAAAAAAAAAAAAAAAAAAAAAAAAAA=\r\n"] {
        let (mut connection, mut reply) = (TcpStream::connect(address("s-worker-1", 13563)).unwrap(), String::new());
        write!(connection, "GET /mapOutput?job=j&dag=1&reduce=0&map=attempt_1 HTTP/1.1\r\n{header}\r\n").unwrap();
        connection.read_to_string(&mut reply).unwrap();
        assert!(reply.starts_with("HTTP/1.1 401"), "{reply}");
    }
}

#[test]
fn the_gateway_refuses_callers_with_no_token_and_calls_past_its_rate() {
    let _space = Space::new();
    let gateway = machine::leader()["status"]["podIP"].take();
    let url = format!("https://{}:8443/v1/namespaces/n/applications/[1-3000]/kill", text(&gateway));
    // From a node, whose address no other test's client has.
    let replies = dev(&format!("in_network n1 curl -sk -X POST -w ' %{{http_code}}\\n' '{url}'"));
    let count = |words: &str| replies.lines().filter(|line| line.ends_with(words)).count();
    let (unknown, too_many) = (count("audience tez-operator\"} 401"), count("over 50 calls a second\"} 503"));
    assert!(unknown >= 250 && too_many > 0 && unknown + too_many == 3000, "{unknown} and {too_many}");
}

#[test]
fn an_inline_session_needs_the_right_to_create_a_session() {
    let space = Space::new();
    space.kubectl(&["create", "role", "dags", "--verb=get,create,patch", "--resource=tezdags"]);
    space.kubectl(&["create", "rolebinding", "dags", "--role=dags", "--user=analyst"]);
    let as_analyst = |dag| space.try_apply(&[dag], &["--as=analyst"]);
    let inline = |name, session| wordcount(name, json!({"sessionRef": null, "session": session, "cancel": true}));
    wait("the role is in force", || as_analyst(wordcount("plain", json!({}))).is_ok());
    assert_has(as_analyst(inline("new", json!({}))).unwrap_err(), &["needs the right to create a TezSession"]);
    assert_has(as_analyst(inline("plain", json!({}))).unwrap_err(), &["needs the right"]);
    space.apply(&[inline("admins", json!({"workingDirectory": "/"}))]);
    assert_has(
        as_analyst(inline("admins", json!({"workingDirectory": "/", "image": "other"}))).unwrap_err(),
        &["needs the right"],
    );
    as_analyst(merged(inline("admins", json!({"workingDirectory": "/"})), json!({"spec": {"revision": 2}}))).unwrap();
}

#[test]
fn the_operator_cannot_read_secrets() {
    let _space = Space::new();
    let may = |verb, what| {
        kubectl(&["auth", "can-i", verb, what, "-n", "default", "--as=system:serviceaccount:tez-operator:tez-operator"])
            .is_ok()
    };
    assert_eq!(
        ["create", "get", "list", "watch", "patch", "update"].map(|verb| may(verb, "secrets")),
        [true, false, false, false, false, false]
    );
}
