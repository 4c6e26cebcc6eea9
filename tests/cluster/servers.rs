//! Servers that the tests run on the control plane's network, where the pods can reach them.

use std::{
    fs::File,
    net::{TcpListener, TcpStream},
    path::{Path, PathBuf},
    process::{Child, Command},
    sync::atomic::{AtomicU16, Ordering},
};

use serde_json::{Value, json};

use crate::{
    space::Space,
    support::{attempt, merged, project, run, site, wait, write},
};

pub const HOST: &str = "10.200.0.1";

const LOG_TO_STANDARD_ERROR: &str = "log4j.rootLogger=WARN,A\nlog4j.appender.A=org.apache.log4j.ConsoleAppender\n\
    log4j.appender.A.target=System.err\nlog4j.appender.A.layout=org.apache.log4j.SimpleLayout\n\
    log4j.logger.org.apache.hadoop.security.token.delegation=INFO";

/// A port that no other test has, below those that the kernel hands out.
pub fn free_port() -> u16 {
    static NEXT: AtomicU16 = AtomicU16::new(20_000);
    std::iter::repeat_with(|| NEXT.fetch_add(1, Ordering::Relaxed))
        .find(|port| TcpListener::bind((HOST, *port)).is_ok())
        .unwrap()
}

pub struct Server(pub Child);

impl Server {
    pub fn start(command: &mut Command, log: &Path, port: u16) -> Self {
        let output = File::create(log).unwrap();
        let mut server = Self(command.stdout(output.try_clone().unwrap()).stderr(output).spawn().unwrap());
        wait("the server listens", || {
            assert!(server.0.try_wait().unwrap().is_none(), "the server has ended; see {log:?}");
            TcpStream::connect((HOST, port)).is_ok()
        });
        server
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = (self.0.kill(), self.0.wait());
    }
}

/// Returns its port too. The user's password is `test-password`.
pub fn postgres(space: &Space, user: &str, database: &str) -> (Server, u16) {
    let (port, folder) = (free_port(), space.join("postgres"));
    write(space.join("password"), "test-password");
    // PostgreSQL will not run as root. It keeps root's right to reach any file, since it may lie in root's home.
    let program = |name: &str| {
        let mut command = Command::new("setpriv");
        command.args("--reuid 65534 --regid 65534 --clear-groups --securebits +no_setuid_fixup".split(' '));
        command
            .args("--inh-caps +dac_override --ambient-caps +dac_override".split(' '))
            .arg(name)
            .arg("-D")
            .arg(&folder);
        command
    };
    run(program("initdb").args(["-U", user, "--no-sync", "--pwfile"]).arg(space.join("password")));
    write(folder.join("pg_hba.conf"), "host all all all scram-sha-256");
    let mut server = program("postgres");
    server.args(["-F", "-h", HOST, "-p", &port.to_string(), "-k", ""]);
    let server = Server::start(&mut server, &space.join("postgres.log"), port);
    let mut create = Command::new("createdb");
    create.env("PGPASSWORD", "test-password").args(["-h", HOST, "-p", &port.to_string(), "-U", user, database]);
    wait("the database exists", || create.output().unwrap().status.success());
    (server, port)
}

/// A program of the Debian packages that deploy/dev/install-tools.sh has unpacked under this name.
pub fn unpacked(packages: &str, program: &str) -> Command {
    let mut command = Command::new("bash");
    command.args(["-c", ". \"$0\"; unpacked \"$@\""]).arg(project("deploy/dev/env.sh")).args([packages, program]);
    command
}

/// One of Hadoop's programs or a fixture, with the space's `conf` folder.
pub fn hadoop(space: &Space, jars: &[&Path], class: &str) -> Command {
    let mut java = Command::new("java");
    let class_path = std::env::join_paths([space.join("conf").as_path()].iter().chain(jars)).unwrap();
    java.args([
        "-XX:TieredStopAtLevel=1",
        "-XX:+UseSerialGC",
        "-Xmx512m",
        "--add-opens=java.base/java.lang=ALL-UNNAMED",
    ]);
    java.arg(format!("-Djava.security.krb5.conf={}", space.join("krb5.conf").display())).arg("-cp").arg(class_path);
    write(space.join("conf/log4j.properties"), LOG_TO_STANDARD_ERROR);
    java.arg(if class.starts_with("fixtures.") { class.to_owned() } else { format!("org.apache.hadoop.{class}") })
        .current_dir(&space.path)
        .env("KRB5CCNAME", space.join("hdfs.ticket"));
    java
}

/// A name node and a data node.
pub struct Hdfs<'a> {
    space: &'a Space,
    /// What its clients need.
    pub settings: Value,
    _servers: [Server; 2],
}

fn hdfs_jars() -> PathBuf {
    project("tests/storage/target/hdfs/*")
}

impl<'a> Hdfs<'a> {
    /// Returns once it takes files.
    pub fn start(space: &'a Space, for_clients: Value, for_servers: Value) -> Self {
        let [names, data] = [free_port(), free_port()];
        let settings =
            merged(json!({"fs.defaultFS": format!("hdfs://{HOST}:{names}"), "dfs.replication": "1"}), for_clients);
        let own = json!({
            "hadoop.tmp.dir": space.join("hdfs"),
            "dfs.namenode.http-address": "127.0.0.1:0",
            "dfs.namenode.datanode.registration.ip-hostname-check": "false",
            "dfs.datanode.hostname": HOST,
            "dfs.datanode.address": format!("{HOST}:{}", free_port()),
            "dfs.datanode.ipc.address": format!("{HOST}:{data}"),
            "dfs.datanode.http.address": "127.0.0.1:0",
        });
        write(space.join("conf/core-site.xml"), site(&merged(merged(settings.clone(), own), for_servers)));
        // Hadoop's own defaults for HDFS would override the file above.
        std::fs::copy(space.join("conf/core-site.xml"), space.join("conf/hdfs-site.xml")).unwrap();
        // Both servers insist on these folders, which Maven Central's jars lack.
        for name in ["hdfs", "datanode", "static"] {
            space.touch(&format!("conf/webapps/{name}/empty"));
        }
        let program = |class| hadoop(space, &[&hdfs_jars()], class);
        run(program("hdfs.server.namenode.NameNode").arg("-format"));
        let servers = [
            Server::start(&mut program("hdfs.server.namenode.NameNode"), &space.join("namenode.log"), names),
            Server::start(&mut program("hdfs.server.datanode.DataNode"), &space.join("datanode.log"), data),
        ];
        let hdfs = Self { space, settings, _servers: servers };
        wait("HDFS takes files", || hdfs.try_shell("-put -f fixtures.jar /").is_ok());
        hdfs
    }

    fn try_shell(&self, arguments: &str) -> Result<String, String> {
        attempt(hadoop(self.space, &[&hdfs_jars()], "fs.FsShell").args(arguments.split(' ')))
    }

    /// Runs `hadoop fs` as the superuser, in the space's folder.
    #[track_caller]
    pub fn shell(&self, arguments: &str) -> String {
        self.try_shell(arguments).unwrap_or_else(|output| panic!("{arguments}: {output}"))
    }

    /// The ConfigMap `site`.
    pub fn config_map(&self) -> Value {
        let data = json!({"core-site.xml": site(&self.settings), "hdfs-site.xml": site(&self.settings)});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "site"}, "data": data})
    }
}
