//! MIT's KDC, and an HDFS that asks for Kerberos.

use std::{fs, process::Command};

use serde_json::{Value, json};

use crate::{
    machine::dev,
    servers::{HOST, Hdfs, Server, free_port, unpacked},
    space::Space,
    support::{merged, run, write},
};

pub const REALM: &str = "TEST.EXAMPLE";

pub struct Kdc<'a> {
    space: &'a Space,
    port: u16,
    server: Option<Server>,
}

/// A principal of a service on the control plane's network.
pub fn service(name: &str) -> String {
    format!("{name}/{HOST}@{REALM}")
}

impl<'a> Kdc<'a> {
    /// Leaves `krb5.conf` in the space's folder, and has it in the ConfigMap `krb5`.
    pub fn start(space: &'a Space) -> Self {
        let (port, folder) = (free_port(), space.path.display());
        let plugins = dev("echo $TOOLS/kerberos/usr/lib/$(gcc -dumpmachine)/krb5/plugins");
        let realm = format!("[realms]\n{REALM} = {{\nkdc = {HOST}:{port}\n");
        let defaults = format!(
            "[libdefaults]\ndefault_realm = {REALM}\ndns_canonicalize_hostname = false\nudp_preference_limit = 1\n"
        );
        write(space.join("krb5.conf"), format!("{defaults}{realm}}}\n"));
        write(
            space.join("kdc.conf"),
            format!(
                "{realm}database_name = {folder}/kdc\nkey_stash_file = {folder}/kdc.stash\nkdc_listen = {HOST}:{port}\n\
                 kdc_tcp_listen = {HOST}:{port}\n}}\n[dbmodules]\ndb_module_dir = {}/kdb\n[logging]\nkdc = STDERR\n",
                plugins.trim()
            ),
        );
        space.kubectl(&["create", "configmap", "krb5", "--from-file", &format!("{folder}/krb5.conf")]);
        let mut kdc = Self { space, port, server: None };
        run(kdc.tool("kdb5_util").args(["create", "-s", "-P", "test-master-key"]));
        kdc.restart(None);
        kdc
    }

    fn tool(&self, name: &str) -> Command {
        let mut command = unpacked("kerberos", name);
        command.env("KRB5_CONFIG", self.space.join("krb5.conf")).env("KRB5_KDC_PROFILE", self.space.join("kdc.conf"));
        command.current_dir(&self.space.path);
        command
    }

    /// With an offset such as `+1h`, its clock is wrong by that much.
    pub fn restart(&mut self, offset: Option<&str>) {
        self.server = None;
        let mut command = self.tool("krb5kdc");
        if let Some(offset) = offset {
            let library = dev("echo $TOOLS/kerberos/usr/lib/$(gcc -dumpmachine)/faketime/libfaketime.so.1");
            command.env("LD_PRELOAD", library.trim()).env("FAKETIME", offset);
        }
        self.server = Some(Server::start(command.arg("-n"), &self.space.join("kdc.log"), self.port));
    }

    /// From now on it takes connections and answers none.
    pub fn freeze(&self) {
        run(Command::new("kill").args(["-STOP", &self.server.as_ref().unwrap().0.id().to_string()]));
    }

    pub fn admin(&self, query: &str) {
        run(self.tool("kadmin.local").args(query.split(' ')));
    }

    /// Writes `NAME.keytab`, where the name is the principal's first part, and has it in the Secret of that name.
    pub fn add(&self, principal: &str) {
        let name = principal.split(['/', '@']).next().unwrap();
        self.admin(&format!("addprinc -randkey +requires_preauth {principal}"));
        self.admin(&format!("ktadd -k {name}.keytab {principal}"));
        let file = self.space.join(&format!("{name}.keytab"));
        fs::set_permissions(&file, std::os::unix::fs::PermissionsExt::from_mode(0o644)).unwrap();
        self.space.kubectl(&[
            "create",
            "secret",
            "generic",
            &name.to_lowercase(),
            &format!("--from-file=keytab={}", file.display()),
        ]);
    }

    /// Writes `NAME.ticket`.
    pub fn log_in(&self, principal: &str) {
        let name = principal.split(['/', '@']).next().unwrap();
        run(self.tool("kinit").args([
            "-k",
            "-t",
            &format!("{name}.keytab"),
            "-c",
            &format!("{name}.ticket"),
            principal,
        ]));
    }

    /// It has the folders `/etl` of `tez` and `/user/alice` of `alice`, which nobody else may read.
    pub fn hdfs(&self, for_servers: Value) -> Hdfs<'a> {
        for principal in [&service("hdfs"), &service("HTTP"), "tez", "alice"] {
            self.add(principal);
        }
        self.log_in(&service("hdfs"));
        let for_clients = json!({
            "hadoop.security.authentication": "kerberos", "hadoop.security.authorization": "true",
            "hadoop.rpc.protection": "privacy", "dfs.data.transfer.protection": "privacy",
            "dfs.namenode.kerberos.principal": service("hdfs"), "dfs.datanode.kerberos.principal": service("hdfs"),
        });
        let keytab = self.space.join("hdfs.keytab");
        let own = json!({
            "dfs.namenode.keytab.file": keytab, "dfs.datanode.keytab.file": keytab, "dfs.block.access.token.enable": "true",
            "dfs.web.authentication.kerberos.principal": service("HTTP"), "dfs.web.authentication.kerberos.keytab": self.space.join("HTTP.keytab"),
            // Only its web pages, which no test uses, go without TLS.
            "ignore.secure.ports.for.testing": "true",
        });
        let hdfs = Hdfs::start(self.space, for_clients, merged(own, for_servers));
        for command in [
            "-mkdir -p /etl /user/alice /tmp",
            "-chown tez /etl",
            "-chown alice /user/alice",
            "-chmod 700 /etl /user/alice",
            "-chmod 1777 /tmp",
        ] {
            hdfs.shell(command);
        }
        self.space.apply(&[hdfs.config_map()]);
        hdfs
    }

    /// How many tokens the name node has issued, renewed and cancelled.
    pub fn tokens(&self) -> [usize; 3] {
        let log = fs::read_to_string(self.space.join("namenode.log")).unwrap();
        ["Creating password for", "Token renewal for", "Token cancellation requested"]
            .map(|words| log.matches(words).count())
    }
}

/// The fields of a session that logs in as `tez`.
pub fn secured() -> Value {
    let kerberos = json!({"principal": format!("tez@{REALM}"), "keytab": {"name": "tez", "key": "keytab"}, "configMap": {"name": "krb5"}});
    json!({"kerberos": kerberos, "siteConfigMap": {"name": "site"}, "workingDirectory": "/etl"})
}
