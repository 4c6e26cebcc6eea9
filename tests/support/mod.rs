//! What the local and the cluster tests share. They need `make build` to have run.
#![allow(dead_code)] // Each test binary uses its own part.

pub mod actions;
pub mod data;
pub mod examples;
pub mod features;
pub mod inbox;
pub mod java;
pub mod pages;
pub mod steps;
pub mod store;
pub mod work;

use std::{
    cell::Cell,
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
    time::{Duration, Instant},
};

use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::{Value, json};

pub const TEXT: &str = "org.apache.hadoop.io.Text";
pub const INT: &str = "org.apache.hadoop.io.IntWritable";

pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

thread_local! {
    /// A test on an emulated machine raises this.
    pub static PATIENCE: Cell<Duration> = const { Cell::new(Duration::from_secs(240)) };
}

/// The limit only keeps a broken test from hanging.
#[track_caller]
pub fn until<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(started.elapsed() < PATIENCE.get(), "timed out waiting until {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

#[track_caller]
pub fn wait(what: &str, mut holds: impl FnMut() -> bool) {
    until(what, || holds().then_some(()));
}

/// Its standard output, or all that it printed if it failed.
pub fn attempt(command: &mut Command) -> Result<String, String> {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    if output.status.success() { Ok(stdout) } else { Err(stdout + &stderr) }
}

#[track_caller]
pub fn run(command: &mut Command) -> String {
    attempt(command).unwrap_or_else(|output| panic!("{command:?} failed:\n{output}"))
}

#[track_caller]
pub fn assert_has(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    assert!(parts.iter().all(|part| text.contains(part)), "expected {parts:?} in:\n{text}");
}

pub fn write(path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

pub fn names_in(folder: impl AsRef<Path>) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten();
    let mut names: Vec<String> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// A JSON merge patch.
pub fn merged(mut base: Value, patch: Value) -> Value {
    match (base.as_object_mut(), patch) {
        (Some(fields), Value::Object(changes)) => {
            for (name, change) in changes {
                let old = fields.remove(&name).unwrap_or_default();
                fields.extend((!change.is_null()).then(|| (name, merged(old, change))));
            }
            base
        }
        (_, patch) => patch,
    }
}

/// Writes six files of seeded text, and returns how often each word was written.
pub fn seeded_text(folder: &Path, seed: u64) -> BTreeMap<String, u64> {
    let (mut random, mut counts) = (StdRng::seed_from_u64(seed), BTreeMap::new());
    for file in 0..6 {
        let mut text = String::new();
        for _ in 0..20_000 {
            let most = random.random_range(1..3000);
            let word = format!("{}{}", ["w", "é", "字"][most % 3], random.random_range(0..most));
            text += &word;
            text += [" ", " ", "\t", "\n", "\r\n"][random.random_range(0..5)];
            *counts.entry(word).or_default() += 1;
        }
        write(folder.join(format!("text-{file}.txt")), text);
    }
    counts
}

/// The lines of a committed text output, in the order of its part files.
#[track_caller]
pub fn lines_in(folder: &Path) -> Vec<String> {
    assert!(folder.join("_SUCCESS").exists(), "{folder:?} was not committed");
    let parts = names_in(folder).into_iter().filter(|name| name.starts_with("part-"));
    parts
        .flat_map(|name| Vec::from_iter(fs::read_to_string(folder.join(name)).unwrap().lines().map(str::to_owned)))
        .collect()
}

#[track_caller]
pub fn counts_in(folder: &Path) -> BTreeMap<String, u64> {
    let lines = lines_in(folder);
    let pairs = lines.iter().map(|line| line.split_once('\t').unwrap());
    let counts: BTreeMap<String, u64> = pairs.map(|(word, count)| (word.to_owned(), count.parse().unwrap())).collect();
    assert_eq!(counts.len(), lines.len(), "a word was counted in two places");
    counts
}

/// A Hadoop site file.
pub fn site(settings: &Value) -> String {
    let property = |(name, value): (&String, &Value)| {
        format!("<property><name>{name}</name><value>{}</value></property>", value.as_str().unwrap())
    };
    format!("<configuration>{}</configuration>", settings.as_object().unwrap().iter().map(property).collect::<String>())
}

pub fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "tez-operator.io/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

pub fn edge(from: &str, to: &str, kind: &str, more: Value) -> Value {
    merged(json!({"from": from, "to": to, "type": kind, "key": TEXT, "value": INT}), more)
}

/// A working directory with the fixtures' jar in it, in which `fixtures.Probe` leaves its records.
pub struct Folder {
    pub path: PathBuf,
    /// The same folder as tasks see it.
    pub inside: String,
}

impl Folder {
    pub fn new(path: &Path, inside: &str) -> Self {
        write(path.join("fixtures.jar"), java::jar("first"));
        Self { path: path.to_owned(), inside: inside.to_owned() }
    }

    pub fn join(&self, path: &str) -> PathBuf {
        self.path.join(path)
    }

    /// On the cluster, pods run as another user.
    pub fn open_to_all(&self) {
        run(Command::new("chmod").args(["-R", "a+rwX"]).arg(&self.path));
    }

    pub fn touch(&self, name: &str) {
        write(self.join(name), "");
    }

    /// A vertex. With no tasks, something else must decide their number.
    pub fn probe(&self, name: &str, tasks: u32, orders: Value) -> Value {
        let processor =
            json!({"class": "fixtures.Probe", "payload": {"config": merged(json!({"folder": self.inside}), orders)}});
        merged(json!({"name": name, "processor": processor}), json!({"parallelism": (tasks > 0).then_some(tasks)}))
    }

    /// A DAG on the session `s`.
    pub fn dag(&self, name: &str, vertices: Value, edges: Value, more: Value) -> Value {
        let spec = json!({"sessionRef": {"name": "s"}, "files": ["fixtures.jar"], "graph": {"vertices": vertices, "edges": edges}});
        object("TezDag", name, merged(spec, more))
    }

    pub fn one_task(&self, name: &str, orders: Value, more: Value) -> Value {
        self.dag(name, json!([self.probe("Only", 1, orders)]), json!([]), more)
    }

    /// The records of a DAG's task attempts, oldest first. The stage is `started` or `done`.
    pub fn records(&self, stage: &str, dag: &str) -> Vec<Value> {
        self.all_records(stage).into_iter().filter(|record| record["dag"] == dag).collect()
    }

    pub fn all_records(&self, stage: &str) -> Vec<Value> {
        let read = |name| serde_json::from_slice::<Value>(&fs::read(self.join(stage).join(name)).unwrap()).unwrap();
        let mut records: Vec<Value> = names_in(self.join(stage)).into_iter().map(read).collect();
        records.sort_by_key(|record| record["time"].as_u64());
        records
    }

    pub fn done(&self, dag: &str, vertex: &str) -> Vec<Value> {
        self.records("done", dag).into_iter().filter(|record| record["vertex"] == vertex).collect()
    }

    pub fn executions(&self, dag: &str) -> usize {
        self.records("started", dag).len()
    }

    #[track_caller]
    pub fn await_start(&self, dag: &str, tasks: usize) -> Vec<Value> {
        until(&format!("{tasks} tasks of {dag} have started"), || {
            Some(self.records("started", dag)).filter(|all| all.len() >= tasks)
        })
    }

    /// What each key adds up to over all tasks of a vertex.
    pub fn sums(&self, dag: &str, vertex: &str) -> BTreeMap<String, u64> {
        let mut sums = BTreeMap::new();
        for record in self.done(dag, vertex) {
            for (key, sum) in record["sums"].as_object().unwrap() {
                *sums.entry(key.clone()).or_default() += sum.as_u64().unwrap();
            }
        }
        sums
    }
}

/// The keys k0 to k9, each with the same sum.
pub fn each(sum: u64) -> BTreeMap<String, u64> {
    (0..10).map(|i| (format!("k{i}"), sum)).collect()
}
