use std::sync::Arc;

use serde_json::{Value, from_value, json};
use tez_api::{Meta, Time};

use crate::{
    action::Action,
    change::{Change, Object},
    namespace::{effect::Effect, index::NamespaceIndex},
    objects::{dag::Dag, home::Home, session::Session},
    world::World,
};

fn meta(name: &str) -> Meta {
    Meta { name: name.into(), uid: name.into(), version: 1, generation: 1, ..Default::default() }
}

fn dag(name: &str, spec: Value) -> Dag {
    Dag::new(meta(name), Ok(Arc::new(from_value(spec).unwrap())))
}

fn graph_on(session: &str) -> Dag {
    dag("d", json!({"sessionRef": {"name": session}, "graph": {"vertices": []}}))
}

/// A step that only passes, once the rules have written all that they have to.
fn settled(name: &str, spec: Value) -> Dag {
    let mut dag = dag(name, spec);
    loop {
        let mut world = World::new(Home::Dispatcher);
        world.apply(Change::Put(Object::Dag(dag.clone())));
        world.prepare(Time::default());
        match world.decide(Time::default()).actions.pop() {
            Some(Action::WriteDag { status, .. }) => dag.status = *status,
            Some(Action::WriteDagMetadata { metadata, .. }) => dag.operator_metadata = metadata,
            _ => return dag,
        }
    }
}

fn put(index: &mut NamespaceIndex, dag: Dag) -> Vec<String> {
    let links = dag.links();
    described(index.put_dag(dag, links))
}

fn described(effects: Vec<Effect>) -> Vec<String> {
    let describe = |effect| match effect {
        Effect::Tell(home, Change::Put(object)) => format!("{home} gets {}", object.meta().name),
        Effect::Tell(home, Change::Gone { name, .. }) => format!("{home} loses {name}"),
        Effect::Tell(_, Change::Summary(name, it)) => format!("{name} is busy: {:?}", it.map(|it| it.busy)),
        Effect::Tell(_, Change::Dependencies(name, _)) => format!("news for {name}"),
        Effect::Close(home) => format!("close {home}"),
        Effect::Fetch(name) => format!("fetch {name}"),
        Effect::Delete(meta) => format!("delete {}", meta.name),
        other => panic!("{other:?}"),
    };
    effects.into_iter().map(describe).collect()
}

#[test]
fn a_dag_that_moves_leaves_its_old_home_and_an_empty_home_closes() {
    let mut index = NamespaceIndex::default();
    assert_eq!(put(&mut index, graph_on("s")), ["s gets d"]);
    assert_eq!(put(&mut index, graph_on("s")), ["s gets d"]);
    assert_eq!(put(&mut index, graph_on("t")), ["t gets d", "s loses d", "close s"]);
    assert_eq!(described(index.remove_dag("d")), ["t loses d", "close t"]);
    assert!(index.is_empty());
}

#[test]
fn the_dispatcher_hears_only_of_changes_that_it_reads() {
    let mut index = NamespaceIndex::default();
    let session = Some((Session::new(meta("s"), Ok(Arc::default())), Default::default()));
    assert_eq!(described(index.put_session("s", session.clone())), ["s is busy: Some(false)", "s gets s"]);
    assert_eq!(described(index.put_session("s", session)), ["s gets s"]);
    assert_eq!(put(&mut index, graph_on("s")), ["s is busy: Some(true)", "s gets d"]);
    assert_eq!(described(index.remove_dag("d")), ["s is busy: Some(false)", "s loses d"]);
    let gone = described(index.put_session("s", None));
    assert_eq!(gone, ["s is busy: None", "close (dispatcher)", "s loses s", "close s"]);
}

#[test]
fn a_settled_dag_has_no_home_is_fetched_for_a_reader_and_expires_after_it() {
    let mut index = NamespaceIndex::default();
    let first = settled("first", json!({"pass": {}, "ttlAfterFinished": "1s"}));
    assert_eq!(put(&mut index, first.clone()), [""; 0]);
    let reader = dag("reader", json!({"pass": {}, "when": "dags.first.reason == ''"}));
    assert!(index.quick_links(&reader).is_none());
    assert_eq!(put(&mut index, reader.clone()), ["fetch first", "(dispatcher) gets reader"]);
    assert!(index.quick_links(&reader).is_some());
    assert_eq!(put(&mut index, first), ["news for reader"]);
    assert_eq!(described(index.tick(Time::from_millis(5000))), [""; 0]);
    index.remove_dag("reader");
    assert_eq!(described(index.tick(Time::from_millis(5000))), ["delete first"]);
}
