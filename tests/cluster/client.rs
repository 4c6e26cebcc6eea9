//! Runs stock clients through deploy/dev/client.

use std::{
    fs::File,
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Command, Stdio},
};

use serde_json::{Value, json};

use crate::{
    space::{Space, text},
    support::{java, merged, project, wait},
};

impl Space {
    /// The template that its clients' sessions are made from.
    pub fn template(&self, more: Value) {
        self.apply(&[merged(
            self.session(merged(json!({"template": true}), more)),
            json!({"metadata": {"name": "clients"}}),
        )]);
    }

    pub fn open_all_sessions_to(&self, account: &str) {
        self.bind_role("tez-client", "client", account);
        self.bind_role("tez-attach", "attach", account);
    }

    /// Returns once the API server goes by the new right, which is to that subresource of any session.
    pub fn bind_role(&self, role: &str, subresource: &str, account: &str) {
        let subject = json!({"kind": "ServiceAccount", "name": account, "namespace": self.name});
        self.apply(&[json!({
            "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding", "metadata": {"name": format!("all-{role}")},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role}, "subjects": [subject],
        })]);
        let user = format!("--as=system:serviceaccount:{}:{account}", self.name);
        wait("the right is in force", || {
            self.try_kubectl(&["auth", "can-i", "create", "tezsessions", "--subresource", subresource, &user]).is_ok()
        });
    }

    /// A JVM with the site files and the client jar first on its class path. Its arguments are still to be added.
    pub fn client_jvm(&self, class_path: &str) -> Command {
        let mut command = Command::new(project("deploy/dev/client"));
        let opens = ["lang", "io", "net", "nio", "util", "util.concurrent", "util.concurrent.atomic", "util.regex"];
        command.env("CLIENT_NAMESPACE", &self.name).env("CLIENT_DATA", &self.path);
        command.args([
            "sh",
            "-c",
            "cd /data; exec java -cp \"${FIRST:+$FIRST:}$EXTRA_CONF_DIR:$EXTRA_CLASSPATH:$0\" \"$@\"",
            class_path,
        ]);
        command.args([
            "-XX:TieredStopAtLevel=1",
            "-XX:+UseSerialGC",
            "-Djava.io.tmpdir=/data/.client",
            "-Dhadoop.tmp.dir=/data/.client",
        ]);
        command.arg(format!("-Dlog4j.configuration=file:{}", project("tests/stock/log4j.properties").display()));
        command.args(opens.map(|package| format!("--add-opens=java.base/java.{package}=ALL-UNNAMED")));
        command
    }

    pub fn plugin(&self, arguments: &[&str]) -> Result<String, String> {
        crate::support::attempt(
            Command::new(env!("CARGO_BIN_EXE_kubectl-tez")).args(arguments).args(["-n", &self.name]),
        )
    }

    /// A DAG of one small task, for a client to submit.
    pub fn client_dag(&self, name: &str, orders: Value) -> Value {
        let vertex = merged(self.probe("Only", 1, orders), json!({"resources": {"memory": "320Mi"}}));
        self.dag(name, json!([vertex]), json!([]), json!({}))
    }
}

/// `fixtures.Client`. Dropping it is `kill -9`.
pub struct Client {
    process: Child,
    answers: BufReader<ChildStdout>,
}

pub fn session_of(application: &str) -> String {
    application.replace('_', "-")
}

impl Client {
    pub fn new(space: &Space) -> Self {
        Self::of(space, space.client_jvm(&java::class_path()).arg("fixtures.Client"))
    }

    /// Any fixture that answers each line of JSON in the same way.
    pub fn of(space: &Space, command: &mut Command) -> Self {
        let log = File::options().append(true).create(true).open(space.join("client.log")).unwrap();
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        Self { answers: BufReader::new(process.stdout.take().unwrap()), process }
    }

    /// What the call returned, or its exception.
    pub fn ask(&mut self, verb: &str, of: &str, more: Value) -> Result<Value, String> {
        writeln!(self.process.stdin.as_ref().unwrap(), "{}", merged(json!({"do": verb, "of": of}), more)).unwrap();
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        let mut answer: Value = serde_json::from_str(&line).expect("the client has ended; see client.log");
        answer["error"].as_str().map(str::to_owned).map_or_else(|| Ok(answer["ok"].take()), Err)
    }

    #[track_caller]
    pub fn call(&mut self, verb: &str, of: &str) -> Value {
        self.ask(verb, of, json!({})).unwrap()
    }

    /// Returns the application's id.
    pub fn try_start(&mut self, name: &str, more: Value) -> Result<String, String> {
        // As in the sessions, so that a master's first JVM and a standby's fit.
        let quick = "-XX:TieredStopAtLevel=1";
        let conf = json!({"tez.am.resource.memory.mb": 600, "tez.am.launch.cmd-opts": quick, "tez.task.launch.cmd-opts": quick});
        self.ask("start", name, merged(json!({"conf": conf}), more)).map(|id| text(&id).to_owned())
    }

    #[track_caller]
    pub fn start(&mut self, name: &str, more: Value) -> String {
        self.try_start(name, more).unwrap()
    }

    pub fn submit(&mut self, name: &str, dag: Value) -> Result<String, String> {
        self.ask("submit", name, json!({"dag": dag, "files": ["fixtures.jar"]})).map(|id| text(&id).to_owned())
    }

    /// Waits for the DAG's end, and returns its diagnostics.
    #[track_caller]
    pub fn ends(&mut self, dag: &str, state: &str) -> String {
        let ended = self.call("wait", dag);
        assert_eq!(ended["state"], state, "{ended}");
        ended["diagnostics"].to_string()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        _ = (self.process.kill(), self.process.wait());
    }
}
