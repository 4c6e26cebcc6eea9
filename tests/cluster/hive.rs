//! A real HiveServer2 and its metastore, over JDBC.

use serde_json::{Value, json};

use crate::{
    client::Client,
    kdc::{Kdc, REALM, secured, service},
    machine,
    servers::HOST,
    space::{Space, text},
    support::{assert_has, merged, names_in, object, until, wait},
    warehouse::Warehouse,
};

fn template() -> Value {
    json!({"workers": {"max": 1, "resources": {"memory": "1Gi"}}})
}

/// A warehouse with the table `t` and the function `gate`, and a client with the connection `a`.
pub fn warehouse(space: &Space, settings: Value) -> (Warehouse<'_>, Client) {
    space.template(template());
    let warehouse = Warehouse::start(space, settings, "file:///data/staging", |_| {});
    warehouse.compile("Gate");
    let mut client = warehouse.client("a");
    wait("the Service answers", || client.ask("connect", "a", json!({"url": warehouse.url()})).is_ok());
    client.sql("a", "create function gate as 'Gate' using jar 'file:///data/Gate.jar'");
    client.sql(
        "a",
        "create table t (n int) partitioned by (day string) stored as orc tblproperties ('transactional'='true')",
    );
    client.sql("a", "insert into t values (1, 'mon'), (2, 'mon'), (3, 'tue')");
    (warehouse, client)
}

/// Starts a query whose tasks wait for the file of this name. Returns its session and its id as Hive prints it.
fn hold(space: &Space, client: &mut Client, connection: &str, name: &str, timeout: u32) -> (String, String) {
    let sql = format!("select /* {name} */ sum(gate(n, '/data/{name}')) from t");
    client.ask("start", connection, json!({"sql": sql, "timeout": timeout})).unwrap();
    at_gate(space, name)
}

/// Waits until the query with this name in its text is at its gate.
pub fn at_gate(space: &Space, name: &str) -> (String, String) {
    wait("a task has reached the gate", || space.join(&format!("{name}.reached")).exists());
    until("the query shows in status", || {
        let mut sessions = space.list("tezsessions").into_iter();
        let session = sessions.find(|it| text(&it["status"]["clientDag"]["name"]).contains(name))?;
        let query = text(&session["status"]["clientDag"]["query"]).split("_User:").next()?.to_owned();
        Some((text(&session["metadata"]["name"]).to_owned(), query))
    })
}

pub fn was_killed(space: &Space, session: &str, query: &str) {
    wait("its DAG has been killed", || {
        let last = space.get("tezsessions", session)["status"]["recentDags"][0].clone();
        last["phase"] == "Killed" && text(&last["query"]).starts_with(query)
    });
}

#[test]
fn the_example_runs_acid_tables_and_rides_out_a_lost_master() {
    let space = Space::new();
    let (_warehouse, mut client) = warehouse(&space, json!({"hive.server2.tez.sessions.per.default.queue": "1"}));
    client.sql("a", "update t set n = 20 where n = 2");
    assert_eq!(client.sql("a", "select day, sum(n) from t group by day order by day"), json!(["mon 21", "tue 3"]));
    client.sql("a", "alter table t partition (day='mon') compact 'major'");
    until("the compaction has ended", || {
        let compactions = client.sql("a", "show compactions").to_string();
        assert!(!compactions.contains("failed"), "{compactions}");
        (compactions.contains("ready for cleaning") || compactions.contains("succeeded")).then_some(())
    });
    assert!(names_in(space.join("hive/managed/t/day=mon")).iter().any(|name| name.starts_with("base_")));
    assert!(space.list("tezsessions").iter().any(|it| text(&it["spec"]["client"]["name"]).contains("compactor")));

    let (session, query) = hold(&space, &mut client, "a", "lost", 0);
    assert_has(space.plugin(&["status", &query]).unwrap(), &[&session, "RUNNING"]);
    let log = space.plugin(&["logs", &query]).unwrap();
    assert!(log.contains(&query) && log.contains("-worker-1 [jvm") && !log.contains("update t set"), "{log}");
    machine::signal(&space.pod(&format!("{session}-master")), "KILL");
    space.reaches("tezsessions", &session, json!({"reason": "MasterLost"}));
    space.touch("lost");
    assert_eq!(client.call("rows", "a"), json!(["24"]));
    let update = until("history has the update", || {
        let found: Value =
            serde_json::from_str(&space.plugin(&["history", "UPDATE t SET", "-o", "json"]).ok()?).ok()?;
        found[0]["queryId"].as_str().map(str::to_owned)
    });
    assert_has(space.plugin(&["status", &update]).unwrap(), &["update t set n = 20 where n = 2", "Map 1", "User:"]);

    let url = "jdbc:hive2://hiveserver2:10000";
    let beeline = ["exec", "deployment/hiveserver2", "--", "hive", "beeline", "-u", url, "-e", "select max(n) from t"];
    assert_has(space.kubectl(&beeline), &["| 20 "]);
}

#[test]
#[ignore = "slow: part of `make compat`"]
fn a_pool_serves_two_connections_and_every_way_to_end_a_query_ends_its_dag() {
    let space = Space::new();
    let timeouts = json!({"hive.server2.close.session.on.disconnect": "true"});
    let (warehouse, mut client) = warehouse(&space, timeouts);
    client.ask("connect", "b", json!({"url": warehouse.url()})).unwrap();
    let (first, by_jdbc) = hold(&space, &mut client, "a", "jdbc", 0);
    let (second, by_hand) = hold(&space, &mut client, "b", "hand", 0);
    assert_ne!(first, second);
    client.call("cancel", "a");
    space.plugin(&["cancel", &by_hand]).unwrap();
    assert_has(client.ask("rows", "a", json!({})).unwrap_err(), &["cancel"]);
    assert_has(client.ask("rows", "b", json!({})).unwrap_err(), &["cancelled by hand"]);
    was_killed(&space, &first, &by_jdbc);
    was_killed(&space, &second, &by_hand);
    assert_has(space.plugin(&["cancel", &by_hand]).unwrap_err(), &["has already finished"]);

    let (session, query) = hold(&space, &mut client, "a", "timeout", 30);
    assert_has(client.ask("rows", "a", json!({})).unwrap_err(), &["timed out"]);
    was_killed(&space, &session, &query);

    let (session, query) = hold(&space, &mut client, "a", "sql", 0);
    client.ask("connect", "a2", json!({"url": warehouse.url(), "user": "a"})).unwrap();
    client.sql("a2", &format!("kill query '{query}'"));
    client.ask("rows", "a", json!({})).unwrap_err();
    was_killed(&space, &session, &query);

    // A drain deletes the pod, where a crash ends its process.
    let (session, _) = hold(&space, &mut client, "b", "drained", 0);
    space.kubectl(&["delete", "pod", &format!("{session}-master")]);
    space.touch("drained");
    assert_eq!(client.call("rows", "b"), json!(["6"]));

    let (session, query) = hold(&space, &mut client, "a", "gone", 0);
    drop(client);
    was_killed(&space, &session, &query);
}

#[test]
#[ignore = "slow: part of `make compat`"]
fn with_kerberos_and_do_as_it_reaches_hdfs_as_the_end_user_and_gives_drivers_tokens() {
    let space = Space::new();
    let kdc = Kdc::start(&space);
    let proxies = json!({"hadoop.proxyuser.hive.hosts": "*", "hadoop.proxyuser.hive.users": "alice,tez"});
    let hdfs = kdc.hdfs(proxies.clone());
    kdc.add(&service("hive"));
    hdfs.shell("-mkdir -p /hive/managed /hive/external /hive/scratch /hive/user");
    hdfs.shell("-chmod -R 777 /hive");
    space.template(merged(merged(secured(), template()), json!({"workingDirectory": null})));
    let settings = json!({
        "hive.server2.authentication": "KERBEROS", "hive.server2.enable.doAs": "true", "hive.server2.tez.initialize.default.sessions": "false",
        "hive.server2.authentication.kerberos.principal": service("hive"), "hive.server2.authentication.kerberos.keytab": "/data/hive.keytab",
        "hive.metastore.sasl.enabled": "true", "hive.metastore.kerberos.principal": service("hive"), "hive.metastore.kerberos.keytab.file": "/data/hive.keytab",
        "hive.metastore.warehouse.dir": "/hive/managed", "hive.metastore.warehouse.external.dir": "/hive/external",
        "hive.exec.scratchdir": "/hive/scratch", "hive.user.install.directory": "/hive/user", "hive.compactor.worker.threads": "0",
    });
    let mut site = hdfs.config_map();
    site["metadata"]["name"] = "site-of-hive".into();
    site["data"]["core-site.xml"] = crate::support::site(&merged(hdfs.settings.clone(), proxies)).into();
    space.apply(&[site]);
    let warehouse = Warehouse::start(&space, settings, "/tmp/staging", |deployment| {
        let pod = &mut deployment["spec"]["template"]["spec"];
        let volumes = [
            json!({"name": "site", "configMap": {"name": "site-of-hive"}}),
            json!({"name": "krb5", "configMap": {"name": "krb5"}}),
        ];
        pod["volumes"].as_array_mut().unwrap().extend(volumes);
        let mounts = [
            json!({"name": "site", "mountPath": "/conf/hadoop"}),
            json!({"name": "krb5", "mountPath": "/etc/krb5.conf", "subPath": "krb5.conf"}),
        ];
        pod["containers"][0]["volumeMounts"].as_array_mut().unwrap().extend(mounts);
    });

    kdc.log_in("alice");
    let mut alice = warehouse.client("alice");
    let url = format!("{};principal=hive/{HOST}@{REALM}", warehouse.url());
    alice.ask("connect", "alice", json!({"url": url})).unwrap();
    alice.sql("alice", "create external table own (n int) location '/user/alice/own'");
    alice.sql("alice", "insert into own values (1), (2)");
    assert_eq!(alice.sql("alice", "select sum(n) from own"), json!(["3"]));
    assert_eq!(hdfs.shell("-stat %u /user/alice/own/000000_0").trim(), "alice");
    alice.begin("alice", "insert overwrite directory '/etl/stolen' select n from own");
    assert_has(alice.ask("rows", "alice", json!({})).unwrap_err(), &["/etl"]);

    warehouse.compile("ListTables");
    let at = |kind: &str, host: &str, port: u16| json!({"kind": kind, "host": host, "port": port, "principal": service("hive")});
    let services =
        json!({"tables": at("Metastore", "metastore", 9083), "sql": at("HiveServer2", "hiveserver2", 10000)});
    let image = space.list("pods").iter().find(|pod| pod["metadata"]["labels"]["app"] == "metastore").unwrap()["spec"]
        ["containers"][0]["image"]
        .clone();
    space.apply(&[space.session(merged(secured(), json!({"image": image, "kerberos": {"services": services}})))]);
    let driver = |name: &str, class: &str, args: Value| {
        let config = json!({"hive.metastore.uris": "thrift://metastore:9083", "hive.metastore.sasl.enabled": true});
        let files =
            ["file:///data/ListTables.jar", "file:///data/fixtures.jar", "file:///opt/hive/lib/hive-exec-4.0.1.jar"];
        let driver = json!({"mainClass": class, "args": args, "files": files, "lib": ["file:///opt/hive/lib"], "config": config, "credentials": [name]});
        object("TezDag", name, json!({"sessionRef": {"name": "s"}, "driver": driver}))
    };
    let query = json!(["jdbc:hive2://hiveserver2:10000/default;auth=delegationToken", "show tables"]);
    space.apply(&[driver("tables", "ListTables", json!([])), driver("sql", "fixtures.Jdbc", query)]);
    for name in ["tables", "sql"] {
        assert_has(&space.succeeds(name)["logTail"], &["[own]"]);
    }
}
