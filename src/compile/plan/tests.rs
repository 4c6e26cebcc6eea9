use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

fn vertex(name: &str) -> Value {
    json!({"name": name, "parallelism": 1, "processor": {"class": "a.B"}})
}

fn edge(from: &str, to: &str, kind: &str) -> Value {
    json!({"from": from, "to": to, "type": kind, "key": "a.K", "value": "a.V"})
}

fn plan_of(graph: Value) -> Result<tez::Dag, String> {
    let spec = serde_json::from_value(json!({"sessionRef": {"name": "s"}, "graph": graph})).unwrap();
    let request = compile("d", &spec, &Base::new(Some("/data")).unwrap()).map_err(|faults| faults.to_string())?;
    let Some(submit_request::Plan::Compiled(bytes)) = request.plan else { panic!("not compiled") };
    Ok(tez::Dag::decode(&*bytes).unwrap())
}

#[test]
fn whatever_tez_would_refuse_or_hang_on_is_named() {
    let source = |name: &str| json!({"name": name, "format": "Text", "paths": ["in"]});
    let sink = |name: &str| json!({"name": name, "format": "Text", "path": "out"});
    let group = |name: &str| json!({"name": name, "members": ["A", "B"]});
    let cases = [
        (json!({"/vertices/1/name": "A"}), "vertices[1].name: `A` is already"),
        (json!({"/edges/0/to": "A"}), "edges[0]: closes a cycle through A"),
        (json!({"/edges/1": edge("A", "B", "Broadcast")}), "edges[1]: there is already an edge"),
        (
            json!({"/edges/0/type": "OneToOne", "/vertices/1/parallelism": 2}),
            "vertices[1].parallelism: must be the same",
        ),
        (json!({"/vertices/1/parallelism": null}), "vertices[1].parallelism: is required"),
        (json!({"/vertices/0/sources": [source("In")]}), "vertices[0].parallelism: cannot be fixed"),
        (
            json!({"/vertices/0/sources": [source("B")], "/vertices/0/parallelism": null}),
            "sources[0].name: `B` must differ",
        ),
        (
            json!({"/vertices/0/sources": [source("X"), source("Y")], "/vertices/0/parallelism": null}),
            "the splits of one source",
        ),
        (
            json!({"/vertices/1/sources": [source("X")], "/vertices/1/parallelism": null, "/vertices/1/manager": {"shuffle": {}}}),
            "default manager",
        ),
        (json!({"/vertices/0/sinks": [sink("Out"), sink("Out")]}), "sinks[1].name: `Out` must differ"),
        (json!({"/vertices/0/locationHints": [{}, {}]}), "one entry for each task"),
        (json!({"/groups": [group("A")]}), "groups[0].name: `A` is already"),
        (json!({"/groups": [{"name": "G", "members": ["A"]}]}), "needs two or more"),
        (
            json!({"/groups": [group("G")], "/edges/1": edge("G", "C", "Broadcast"), "/edges/2": edge("A", "C", "Broadcast")}),
            "from `A` to `C`",
        ),
        (json!({"/edges/0/type": "Cartesian"}), "two or more Cartesian edges"),
        (json!({"/edges/0/type": "Custom"}), "a custom edge needs"),
        (json!({"/edges/0/combiner": "a.C"}), "combiner: is only for an edge of type OrderedPartitioned"),
        (json!({"/vertices/0/processor/class": "a b"}), "is not the name of a Java class"),
        (json!({"/vertices/0/config": {"tez.local.mode": true}}), "the operator owns"),
        (json!({"/vertices/0/resources": {"memory": 1024}}), "mind the unit"),
        (json!({"/vertices/0/javaOpts": ["-Xmx1g -Xss2m"]}), "give each its own entry"),
    ];
    for (changes, expected) in cases {
        let mut graph =
            json!({"vertices": [vertex("A"), vertex("B"), vertex("C")], "edges": [edge("A", "B", "Broadcast")]});
        for (pointer, value) in changes.as_object().unwrap() {
            let (parent, key) = pointer.rsplit_once('/').unwrap();
            match graph.pointer_mut(parent).unwrap() {
                Value::Array(items) => items.push(value.clone()),
                fields => fields[key] = value.clone(),
            }
        }
        let faults = plan_of(graph).unwrap_err();
        assert!(faults.contains(expected), "{changes}: {faults}");
    }
}

#[test]
fn a_graph_at_the_limit_compiles_and_one_past_it_does_not() {
    let names: Vec<String> = (0..1000).map(|i| format!("V{i}")).collect();
    let graph = |readers: usize| {
        let edges: Vec<Value> = names[900..900 + readers].iter().map(|to| edge("G", to, "Broadcast")).collect();
        json!({"vertices": Vec::from_iter(names.iter().map(|name| vertex(name))), "groups": [{"name": "G", "members": names[..500]}], "edges": edges})
    };
    assert_eq!(plan_of(graph(20)).unwrap().edges.len(), 10_000);
    assert!(plan_of(graph(21)).unwrap_err().contains("more than 10000"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_graph_compiles_in_order_unless_it_has_a_cycle(links in prop::collection::btree_set((0..6usize, 0..6usize), 0..7)) {
        let mut reaches = links.clone();
        for _ in 0..3 {
            reaches.extend(reaches.clone().iter().flat_map(|a| reaches.iter().filter(|b| a.1 == b.0).map(|b| (a.0, b.1)).collect::<Vec<_>>()).collect::<Vec<_>>());
        }
        let edges: Vec<Value> = links.iter().map(|(from, to)| edge(&from.to_string(), &to.to_string(), "Broadcast")).collect();
        let plan = plan_of(json!({"vertices": Vec::from_iter((0..6).map(|i| vertex(&i.to_string()))), "edges": edges}));
        prop_assert_eq!(plan.is_err(), reaches.iter().any(|(from, to)| from == to));
        if let Ok(plan) = plan {
            prop_assert_eq!(plan.edges.len(), links.len());
            for edge in &plan.edges {
                let writer = plan.vertices.iter().position(|vertex| vertex.name == edge.from && vertex.edges_out.contains(&edge.id));
                let reader = plan.vertices.iter().position(|vertex| vertex.name == edge.to && vertex.edges_in.contains(&edge.id));
                prop_assert!(writer.is_some() && writer < reader);
            }
        }
    }

    #[test]
    fn no_spelling_of_a_delete_reaches_the_working_directory_or_an_input(parts in prop::collection::vec("\\.|\\.\\.|data|etl|in|out|", 1..6), absolute: bool) {
        let base = Base::new(Some("file:///data/etl")).unwrap();
        let path = format!("{}{}", if absolute { "file:///" } else { "" }, parts.join("/"));
        let mut inputs = Inputs::default();
        inputs.add(String::new(), &base.resolve("in").unwrap());
        if let Ok(location) = base.resolve_for_delete(&path, &inputs) {
            let doomed = format!("{location}/");
            prop_assert!(!"file:///data/etl/in/".starts_with(&doomed) && !doomed.starts_with("file:///data/etl/in/") && !doomed.contains("/."));
        }
    }

    #[test]
    fn any_text_is_refused_or_reaches_the_plan_unchanged(text in "\\PC{0,12}") {
        let named = json!({"name": text, "parallelism": 1, "processor": {"class": "a.B", "payload": {"text": text}}, "config": {"k": text}});
        match plan_of(json!({"vertices": [named]})) {
            Ok(plan) => {
                let vertex = &plan.vertices[0];
                prop_assert_eq!(vertex.processor.clone().unwrap().payload.unwrap().data.unwrap(), text.as_bytes());
                prop_assert_eq!([&vertex.name, &vertex.config.as_ref().unwrap().pairs[0].value], [&text; 2]);
            }
            Err(_) => prop_assert!(text.trim().is_empty()),
        }
    }
}
