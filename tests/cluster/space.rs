//! A namespace for one test, with its own claim `data`.

use std::{
    fs,
    ops::Deref,
    os::unix::fs::PermissionsExt,
    process::Command,
    sync::{LazyLock, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard},
};

use kube::{
    Api, Client, Resource,
    api::{DynamicObject, ListParams},
    core::Request,
};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::support::{Folder, attempt, merged, names_in, object, project, until, wait, write};

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
static CLIENT: LazyLock<Client> = LazyLock::new(|| {
    let config = std::env::var("KUBECONFIG").unwrap_or_default();
    assert!(config.ends_with("target/dev/cluster/pki/admin.conf"), "run these tests with deploy/dev/test.sh");
    block_on(Client::try_default()).unwrap()
});
/// A test that disturbs the operator or a node has the cluster to itself.
static CLUSTER: RwLock<()> = RwLock::new(());

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(future)
}

pub fn list_in(namespace: &str, kind: &str, parameters: ListParams) -> Vec<Value> {
    let group = match kind {
        "tezdags" | "tezsessions" | "tezschedules" => "apis/tez-operator.io/v1alpha1",
        "networkpolicies" => "apis/networking.k8s.io/v1",
        "poddisruptionbudgets" => "apis/policy/v1",
        "leases" => "apis/coordination.k8s.io/v1",
        _ => "api/v1",
    };
    let (client, request) =
        (&*CLIENT, Request::new(format!("/{group}/namespaces/{namespace}/{kind}")).list(&parameters).unwrap());
    serde_json::from_value(block_on(client.request::<Value>(request)).unwrap()["items"].take()).unwrap()
}

pub fn objects_in<K: Resource<DynamicType = ()>>(namespace: &str) -> Api<DynamicObject> {
    tez_k8s::requests::untyped::<K>(&CLIENT, namespace)
}

pub fn kubectl(arguments: &[&str]) -> Result<String, String> {
    LazyLock::force(&CLIENT);
    attempt(Command::new("kubectl").args(arguments))
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The status of a condition, such as "True".
pub fn condition<'a>(status: &'a Value, kind: &str) -> &'a str {
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == kind).map_or("", |condition| text(&condition["status"]))
}

pub struct Space {
    pub name: String,
    folder: Folder,
    _turn: Result<RwLockReadGuard<'static, ()>, RwLockWriteGuard<'static, ()>>,
}

impl Deref for Space {
    type Target = Folder;

    fn deref(&self) -> &Folder {
        &self.folder
    }
}

impl Space {
    pub fn new() -> Self {
        Self::create(Ok(CLUSTER.read().unwrap_or_else(PoisonError::into_inner)))
    }

    pub fn alone() -> Self {
        Self::create(Err(CLUSTER.write().unwrap_or_else(PoisonError::into_inner)))
    }

    fn create(turn: Result<RwLockReadGuard<'static, ()>, RwLockWriteGuard<'static, ()>>) -> Self {
        let name = format!("test-{:08x}", rand::random::<u32>());
        let path = project("target/dev/tests").join(&name);
        let space = Self { folder: Folder::new(&path, "/data"), name: name.clone(), _turn: turn };
        fs::set_permissions(&path, fs::Permissions::from_mode(0o777)).unwrap();
        let (modes, size) = (["ReadWriteMany"], json!({"storage": "1Gi"}));
        space.apply(&[
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}),
            json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": {
                "accessModes": modes, "capacity": size, "hostPath": {"path": path}, "claimRef": {"namespace": name, "name": "data"},
            }}),
            json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": {
                "accessModes": modes, "resources": {"requests": size}, "volumeName": name,
            }}),
        ]);
        wait("the namespace takes pods", || {
            space.get("persistentvolumeclaims", "data")["status"]["phase"] == "Bound"
                && !space.list("serviceaccounts").is_empty()
        });
        space
    }

    /// The session `s`: up to two workers with two small tasks each.
    pub fn session(&self, more: Value) -> Value {
        let quick = "-XX:TieredStopAtLevel=1";
        let spec = json!({
            "workingDirectory": "file:///data",
            "master": {"resources": {"cpu": "50m", "memory": "768Mi"}, "javaOpts": [quick]},
            "workers": {"resources": {"cpu": "50m", "memory": "640Mi"}, "idleTimeout": "5m"},
            "config": {"tez.task.resource.memory.mb": 320, "tez.task.launch.cmd-opts": quick, "tez.runtime.io.sort.mb": 16},
            "volumes": [{"name": "data", "mountPath": "/data", "persistentVolumeClaim": {"claimName": "data"}}],
        });
        object("TezSession", "s", merged(spec, more))
    }

    pub fn try_kubectl(&self, arguments: &[&str]) -> Result<String, String> {
        kubectl(&[&["--namespace", &self.name], arguments].concat())
    }

    #[track_caller]
    pub fn kubectl(&self, arguments: &[&str]) -> String {
        self.try_kubectl(arguments).unwrap_or_else(|output| panic!("kubectl {arguments:?}: {output}"))
    }

    pub fn try_apply(&self, objects: &[Value], flags: &[&str]) -> Result<String, String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        write(file.path(), json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string());
        self.try_kubectl(&[&["apply", "-f", file.path().to_str().unwrap()], flags].concat())
    }

    #[track_caller]
    pub fn apply(&self, objects: &[Value]) {
        self.try_apply(objects, &[]).unwrap();
    }

    #[track_caller]
    pub fn edit(&self, kind: &str, name: &str, spec: Value) {
        self.kubectl(&["patch", kind, name, "--type=merge", "-p", &json!({"spec": spec}).to_string()]);
    }

    pub fn list(&self, kind: &str) -> Vec<Value> {
        list_in(&self.name, kind, ListParams::default())
    }

    /// Null if there is none.
    pub fn get(&self, kind: &str, name: &str) -> Value {
        list_in(&self.name, kind, ListParams::default().fields(&format!("metadata.name={name}")))
            .pop()
            .unwrap_or_default()
    }

    pub fn names(&self, kind: &str) -> Vec<String> {
        self.list(kind).iter().map(|object| text(&object["metadata"]["name"]).to_owned()).collect()
    }

    pub fn status(&self, dag: &str) -> Value {
        self.get("tezdags", dag)["status"].take()
    }

    /// Waits until the status has all of these fields' values, and returns it.
    #[track_caller]
    pub fn reaches(&self, kind: &str, name: &str, expected: Value) -> Value {
        self.says(kind, name, expected, &[])
    }

    /// The same with these words in its message, which may settle later than its reason.
    #[track_caller]
    pub fn says(&self, kind: &str, name: &str, expected: Value, words: &[&str]) -> Value {
        let fits = |status: &Value| {
            expected.as_object().unwrap().iter().all(|(field, value)| status[field] == *value)
                && words.iter().all(|word| text(&status["message"]).contains(word))
        };
        until(&format!("{name} has {expected} and says {words:?}"), || {
            Some(self.get(kind, name)["status"].take()).filter(fits)
        })
    }

    /// Waits for the end of the DAG as it now stands, and checks it.
    #[track_caller]
    pub fn ends(&self, dag: &str, phase: &str, reason: &str) -> Value {
        let status = until(&format!("{dag} has finished"), || {
            let mut object = self.get("tezdags", dag);
            let is_current = object["status"]["observedGeneration"] == object["metadata"]["generation"];
            (is_current && condition(&object["status"], "Finished") == "True").then(|| object["status"].take())
        });
        assert!(
            status["phase"] == phase && text(&status["reason"]).starts_with(reason),
            "{dag}: {} {} {}",
            status["phase"],
            status["reason"],
            status["message"]
        );
        status
    }

    #[track_caller]
    pub fn succeeds(&self, dag: &str) -> Value {
        self.ends(dag, "Succeeded", "")
    }

    #[track_caller]
    pub fn empties(&self, kinds: &[&str]) {
        kinds.iter().for_each(|kind| wait(&format!("no {kind} are left"), || self.list(kind).is_empty()));
    }

    #[track_caller]
    pub fn shell(&self, pod: &str, script: &str) -> String {
        self.kubectl(&["exec", pod, "--", "sh", "-c", script])
    }

    pub fn log(&self, pod: &str) -> String {
        self.kubectl(&["logs", pod])
    }

    pub fn master_uid(&self) -> Value {
        self.get("pods", "s-master")["metadata"]["uid"].take()
    }
}

impl Drop for Space {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let show = |arguments: &[&str]| self.try_kubectl(arguments).unwrap_or_else(|error| error);
            eprintln!("{}", show(&["get", "tez,pods,events", "-o", "wide"]));
            for pod in self.names("pods") {
                write(self.join(&format!("{pod}.log")), show(&["logs", &pod]));
            }
            for name in names_in(&self.path).iter().filter(|name| name.ends_with(".log")) {
                let log = fs::read(self.join(name)).unwrap_or_default();
                let end = String::from_utf8_lossy(&log[log.len().saturating_sub(1500)..]);
                eprintln!("--- the end of {}\n{end}", self.join(name).display());
            }
        }
        _ = kubectl(&["delete", "--wait=false", &format!("namespace/{}", self.name), &format!("pv/{}", self.name)]);
        _ = self.try_kubectl(&["delete", "--wait=false", "tezsessions", "--all"]);
        if !std::thread::panicking() {
            _ = fs::remove_dir_all(&self.path);
        }
    }
}
