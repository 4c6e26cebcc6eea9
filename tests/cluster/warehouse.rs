//! Sets up examples/hive. No image of PostgreSQL is to be had here, so that runs beside the cluster.

use std::{fs, process::Command};

use serde_json::{Value, json};

use crate::{
    client::Client,
    machine::{self, dev},
    servers::{self, HOST, Server},
    space::{Space, text},
    support::{java, merged, project, run, site, wait},
};

pub struct Warehouse<'a> {
    space: &'a Space,
    _database: Server,
}

pub fn hive_jars() -> String {
    format!("{0}/hive-exec-4.0.1.jar:{0}/*", project("examples/hive/target/hive/lib").display())
}

/// A database `metastore` of the user `hive`, behind the Service `metastore-db`.
fn postgres(space: &Space) -> Server {
    let (server, port) = servers::postgres(space, "hive", "metastore");
    let metadata = json!({"name": "metastore-db", "labels": {"kubernetes.io/service-name": "metastore-db"}});
    space.apply(&[
        json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"ports": [{"port": 5432}]}}),
        json!({"apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "metadata": metadata, "addressType": "IPv4",
            "ports": [{"name": "", "port": port}], "endpoints": [{"addresses": [HOST]}]}),
    ]);
    server
}

impl<'a> Warehouse<'a> {
    /// The template `clients` is there already. Each Deployment goes through `edit`.
    pub fn start(space: &'a Space, settings: Value, staging: &str, edit: impl Fn(&mut Value)) -> Self {
        let database = postgres(space);
        let operator = machine::leader()["spec"]["containers"][0]["image"].take();
        let image = dev(&format!("deploy/dev/hive-image.sh {}", text(&operator)));
        let conf = space.join("tez-client");
        space.kubectl(&["apply", "-f", project("examples/client/rights.yaml").to_str().unwrap()]);
        space
            .plugin(&["client-config", conf.to_str().unwrap(), "--template", "clients", "--staging", staging])
            .unwrap();
        space.kubectl(&["create", "configmap", "tez-client", "--from-file", conf.to_str().unwrap()]);
        space.kubectl(&["create", "secret", "generic", "metastore-db", "--from-literal=password=test-password"]);
        space.kubectl(&["apply", "--dry-run=server", "-f", project("examples/hive/postgres.yaml").to_str().unwrap()]);

        let manifests =
            fs::read_to_string(project("examples/hive/hive.yaml")).unwrap().replace("tez-hive:4.0.1", image.trim());
        let mut objects: Vec<Value> = serde_saphyr::from_multiple(&manifests).unwrap();
        // These are for speed, and so that every query reaches Tez.
        let for_tests = json!({
            "hive.tez.container.size": "512", "hive.tez.java.opts": "-XX:TieredStopAtLevel=1 -XX:+UseG1GC", "hive.fetch.task.conversion": "none",
            "hive.compute.query.using.stats": "false", "hive.query.results.cache.enabled": "false", "hive.stats.column.autogather": "false",
            "hive.compactor.worker.sleep.time": "500ms", "hive.compactor.worker.max.sleep.time": "500ms", "hive.compactor.gather.stats": "false",
            "mapreduce.client.completion.pollinterval": "200",
        });
        let more = site(&merged(for_tests, settings));
        let all =
            text(&objects[0]["data"]["hive-site.xml"]).replace("</configuration>", &more["<configuration>".len()..]);
        objects[0]["data"]["hive-site.xml"] = all.into();
        for deployment in objects.iter_mut().filter(|object| object["kind"] == "Deployment") {
            let container = &mut deployment["spec"]["template"]["spec"]["containers"][0];
            let mut variables = container["env"].as_array().cloned().unwrap_or_default();
            variables.push(json!({"name": "JDK_JAVA_OPTIONS", "value": "-XX:TieredStopAtLevel=1"}));
            container["env"] = variables.into();
            edit(deployment);
        }
        space.apply(&objects);
        for name in ["metastore", "hiveserver2"] {
            wait(&format!("{name} is up"), || {
                let pod = space
                    .list("pods")
                    .into_iter()
                    .find(|pod| pod["metadata"]["labels"]["app"] == name)
                    .unwrap_or_default();
                let [schema, server] =
                    ["initContainerStatuses", "containerStatuses"].map(|list| &pod["status"][list][0]);
                assert!([schema, server].iter().all(|it| it["restartCount"].as_u64() < Some(1)), "{name} has ended");
                server["ready"] == true
            });
        }
        Self { space, _database: database }
    }

    pub fn url(&self) -> String {
        format!("jdbc:hive2://{}:10000/default", text(&self.space.get("services", "hiveserver2")["spec"]["clusterIP"]))
    }

    /// `fixtures.Jdbc`, which has no connection yet. With a secured server, it has that user's ticket.
    pub fn client(&self, user: &str) -> Client {
        let mut jvm = self.space.client_jvm(&format!("{}:{}", hive_jars(), java::class_path()));
        jvm.env("KRB5CCNAME", format!("/data/{user}.ticket"));
        jvm.args(["-Djava.security.krb5.conf=/data/krb5.conf", "-Djavax.security.auth.useSubjectCredsOnly=false"]);
        Client::of(self.space, jvm.arg("fixtures.Jdbc"))
    }

    /// Compiles a class of tests/java/hive into `CLASS.jar`.
    pub fn compile(&self, class: &str) {
        let mut javac = Command::new("javac");
        javac.args([
            "-proc:none",
            "-Xlint:all,-path,-classfile",
            "-Werror",
            "-cp",
            &format!("{}:{}", hive_jars(), java::class_path()),
        ]);
        run(javac
            .args(["-d", "."])
            .arg(project(&format!("tests/java/hive/{class}.java")))
            .current_dir(&self.space.path));
        run(Command::new("jar")
            .args(["cf", &format!("{class}.jar"), &format!("{class}.class")])
            .current_dir(&self.space.path));
    }
}

impl Client {
    #[track_caller]
    pub fn begin(&mut self, connection: &str, sql: &str) {
        self.ask("start", connection, json!({"sql": sql})).unwrap();
    }

    /// The rows, with their cells joined by spaces.
    #[track_caller]
    pub fn sql(&mut self, connection: &str, sql: &str) -> Value {
        self.begin(connection, sql);
        self.call("rows", connection)
    }
}
