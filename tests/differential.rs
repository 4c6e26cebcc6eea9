//! The compiler's plans against those that Tez's own Java builders make of the same graphs.

mod support;

use base64::{Engine, prelude::BASE64_STANDARD};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};
use support::{INT, TEXT, edge, examples, java, merged, object, write};
use tez_compile::{paths::Base, plan::compile};
use tez_proto::submit_request::Plan;

struct Generator(StdRng);

impl Generator {
    fn one_of<T: Clone>(&mut self, choices: &[T]) -> T {
        choices.choose(&mut self.0).unwrap().clone()
    }

    /// About half of these fields.
    fn some_of(&mut self, mut fields: Value) -> Value {
        fields.as_object_mut().unwrap().retain(|_, _| self.0.random());
        fields
    }

    fn entity(&mut self, class: &str) -> Value {
        let bytes: [u8; 9] = self.0.random();
        self.one_of(&[
            json!({"class": class}),
            json!({"class": class, "payload": {"text": "é <a> ${b}", "version": 3}}),
            json!({"class": class, "payload": {"base64": BASE64_STANDARD.encode(bytes)}}),
            json!({"class": format!("{class}Configured"), "payload": {"config": {"a": bytes[0], "b": true, "long": "x".repeat(70_000)}}}),
            json!({"class": format!("{class}Configured"), "payload": {"config": {}}}),
        ])
    }

    fn sink(&mut self, name: &str) -> Value {
        let own = json!({"output": self.entity("x.Output"), "committer": self.entity("x.Committer")});
        let sequence = json!({"format": "SequenceFile", "path": name, "key": TEXT, "value": INT, "config": {"a": 1}});
        merged(
            json!({"name": name}),
            self.one_of(&[json!({"format": "Text", "path": format!("out/{name}")}), sequence, own]),
        )
    }

    fn source(&mut self) -> Value {
        let own = json!({"input": self.entity("x.Input"), "initializer": self.entity("x.Initializer")});
        let more = self.some_of(json!({"groupSplits": false, "config": {"tez.grouping.min-size": 5}}));
        let stock = merged(json!({"format": self.one_of(&["Text", "SequenceFile"]), "paths": ["a", "b/day=*"]}), more);
        merged(json!({"name": "In"}), self.one_of(&[own, stock.clone(), stock]))
    }

    fn vertex(&mut self, name: &str) -> Value {
        let sinks = json!([self.sink(&format!("{name}-out"))]);
        let more = self.some_of(json!({
            "resources": {"memory": "300Mi", "cpu": 2}, "javaOpts": ["-Xss2m", "-Da=b"], "env": {"A": "b c", "N": 1},
            "config": {"tez.am.task.max.failed.attempts": 7}, "sinks": sinks,
        }));
        merged(json!({"name": name, "processor": self.entity("x.Processor")}), more)
    }

    fn manager(&mut self) -> Value {
        let shuffle = self.some_of(json!({"autoParallelism": true, "minParallelism": 2, "desiredTaskInputSize": "7Mi", "slowStart": {"min": 0.1, "max": 1}}));
        let routing = self.one_of(&["None", "ReduceParallelism", "FairParallelism"]);
        let fair = self.some_of(json!({"routing": routing, "desiredTaskInputSize": "7Mi", "slowStart": {"min": 0.5}}));
        let own = self.entity("x.Manager");
        self.one_of(&[
            Value::Null,
            json!({"shuffle": shuffle}),
            json!({"fairShuffle": fair}),
            json!({"inputReady": {}}),
            own,
        ])
    }

    fn edge(&mut self, from: &str, to: &str, kind: &str) -> Value {
        let (manager, compression) = (self.entity("x.Router"), self.one_of(&["None", "Deflate", "Snappy"]));
        let common =
            self.some_of(json!({"compression": compression, "config": {"tez.runtime.ifile.readahead.bytes": 3}}));
        let more = match kind {
            "OrderedPartitioned" => self
                .some_of(json!({"partitioner": "x.P", "comparator": "x.C", "combiner": "x.Sum", "manager": manager})),
            "UnorderedPartitioned" => self.some_of(json!({"partitioner": "x.P", "manager": manager})),
            "Custom" => {
                let routing = self.one_of(&[
                    json!({"manager": manager}),
                    json!({"movement": "Broadcast"}),
                    json!({"movement": "ScatterGather"}),
                ]);
                let timing = self.some_of(json!({"dataSource": "Ephemeral", "scheduling": "Concurrent"}));
                let ends = json!({"from": from, "to": to, "type": kind, "output": self.entity("x.Out"), "input": self.entity("x.In")});
                return merged(merged(ends, routing), timing);
            }
            _ => json!({}),
        };
        edge(from, to, kind, merged(common, more))
    }

    fn graph(&mut self) -> Value {
        let (mut vertices, mut edges, mut groups) = (Vec::<Value>::new(), Vec::new(), Vec::new());
        for i in 0..self.0.random_range(1..9) {
            let name = format!("V{i}");
            let mut earlier: Vec<String> =
                (0..i).filter(|_| self.0.random_ratio(2, 5)).map(|n| format!("V{n}")).collect();
            let shape = match (earlier.len(), self.0.random_range(0..4)) {
                (0, 0..3) => json!({"sources": [self.source()]}),
                (1, 0) => {
                    edges.push(self.edge(&earlier.remove(0), &name, "OneToOne"));
                    json!({})
                }
                (2.., 0) => {
                    let partitions: Value = earlier.iter().map(|from| (from.clone(), 2)).collect();
                    edges.extend(earlier.drain(..).map(|from| self.edge(&from, &name, "Cartesian")));
                    let tuning = json!({"partitions": partitions, "maxParallelism": 9, "minOpsPerTask": 5, "grouping": false, "slowStart": {"min": 0.5}});
                    json!({"manager": {"cartesian": self.some_of(tuning)}})
                }
                (count, choice) => {
                    if count > 1 && choice == 1 {
                        let group = format!("G{i}");
                        groups.push(json!({"name": group, "members": std::mem::take(&mut earlier), "sinks": [self.sink(&format!("{group}-out"))]}));
                        let (kind, own) = (self.one_of(&["OrderedPartitioned", "Broadcast"]), self.entity("x.Merged"));
                        edges.push(merged(self.edge(&group, &name, kind), self.some_of(json!({"mergedInput": own}))));
                    }
                    let hints = self.some_of(json!({"locationHints": [{"hosts": ["a", "b"]}, {"racks": ["/r"]}]}));
                    merged(json!({"parallelism": 2, "manager": self.manager()}), hints)
                }
            };
            for from in earlier {
                let kind = self.one_of(&["OrderedPartitioned", "UnorderedPartitioned", "Broadcast", "Custom"]);
                edges.push(self.edge(&from, &name, kind));
            }
            vertices.push(merged(self.vertex(&name), shape));
        }
        vertices.reverse();
        let caller = self
            .some_of(json!({"callerContext": {"context": "HIVE", "id": "q1", "type": "QUERY", "blob": "select 1"}}));
        merged(json!({"vertices": vertices, "edges": edges, "groups": groups}), caller)
    }
}

fn with_plan(mut manifest: Value) -> Value {
    let (spec, base) =
        (serde_json::from_value(manifest["spec"].clone()).unwrap(), Base::new(Some("file:///data")).unwrap());
    let request = compile(manifest["metadata"]["name"].as_str().unwrap(), &spec, &base)
        .unwrap_or_else(|faults| panic!("{faults}"));
    let Some(Plan::Compiled(plan)) = request.plan else { panic!("not compiled") };
    manifest["compiled"] = BASE64_STANDARD.encode(plan).into();
    manifest
}

/// The differences, and how many values were compared.
fn compare(manifests: &[Value]) -> (Vec<String>, usize) {
    let file = tempfile::NamedTempFile::new().unwrap();
    write(file.path(), json!(manifests).to_string());
    let mut lines: Vec<String> = java::main("ComparePlans", &[file.path()]).lines().map(str::to_owned).collect();
    let compared = lines.pop().unwrap().parse().unwrap();
    (lines, compared)
}

fn example(name: &str) -> Value {
    serde_saphyr::from_str(&std::fs::read_to_string(examples::file(name)).unwrap()).unwrap()
}

#[test]
fn examples_and_random_graphs_compile_to_tezs_own_plans() {
    let random = (0..200).map(|seed| {
        let graph = Generator(StdRng::seed_from_u64(seed)).graph();
        object("TezDag", &format!("seed-{seed}"), json!({"sessionRef": {"name": "s"}, "graph": graph}))
    });
    let all: Vec<Value> =
        examples::NAMES.into_iter().chain(["sleep"]).map(example).chain(random).map(with_plan).collect();
    let (differences, compared) = compare(&all);
    assert!(differences.is_empty(), "{}", differences.join("\n"));
    assert!(compared > 20_000, "{compared}");
}

#[test]
fn the_comparison_sees_into_payloads() {
    let mut manifest = with_plan(example("wordcount"));
    manifest["spec"]["graph"]["edges"][0]["compression"] = "Snappy".into();
    support::assert_has(compare(&[manifest]).0.join("\n"), &["tez.runtime.compress.codec: ours null"]);
}
