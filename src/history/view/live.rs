//! What Kubernetes has now: queues, sessions, DAGs and schedules. An object that does not decode shows what it can.

use std::collections::{BTreeMap, BTreeSet};

use kube::{ResourceExt, api::DynamicObject};
use serde::Deserialize;
use serde_json::Value;
use tez_api::{ClientDag, Quantity, ScheduleStatus, TezDagSpec, TezScheduleSpec, VertexStatus};
use tez_compile::pipeline::Links;
use tez_k8s::commands::status_of;

use super::{Block, Cell};
use crate::{
    nodes::{as_reported, as_written},
    picture::{self, Node},
    text::{brief, moment},
};

const MOST_ROWS: usize = 200;

fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn status(object: &DynamicObject, field: &str) -> String {
    text(&object.data["status"][field])
}

pub fn path(kind: &str, object: &DynamicObject) -> String {
    format!("/{kind}/{}/{}", object.namespace().unwrap_or_default(), object.name_any())
}

fn named(kind: &str, object: &DynamicObject) -> Vec<Cell> {
    vec![Cell::of(object.name_any()).to(path(kind, object)), Cell::of(object.namespace().unwrap_or_default())]
}

fn progress(tasks: &Value) -> Cell {
    let written = text(tasks);
    let counts = written.split_once('/').and_then(|(done, all)| Some((done.parse().ok()?, all.parse().ok()?)));
    let (done, all) = counts.unwrap_or_default();
    Cell::figure(written).with_bar(done, all)
}

pub fn overview(queues: &[DynamicObject], sessions: &[DynamicObject], dags: &[DynamicObject]) -> Vec<Block> {
    let in_phase =
        |phases: &'static [&str]| dags.iter().filter(move |dag| phases.contains(&status(dag, "phase").as_str()));
    let of_dags = in_phase(&["Running"]).filter(|dag| !spec_of(dag).is_lookout()).map(|dag| {
        let more = vec![progress(&dag.data["status"]["progress"]), Cell::prose(brief(&status(dag, "message"), 200))];
        [named("dags", dag), more].concat()
    });
    let of_clients = sessions.iter().filter(|session| session.data["status"]["clientDag"].is_object()).map(|session| {
        let dag = &session.data["status"]["clientDag"];
        let name = Cell::of(brief(&text(&dag["name"]), 60)).to(path("sessions", session));
        vec![name, Cell::of(session.namespace().unwrap_or_default()), progress(&dag["progress"]), Cell::default()]
    });
    let running = Vec::from_iter(of_dags.chain(of_clients));
    let waiting = Vec::from_iter(in_phase(&["Pending", "Queued"]).map(|dag| {
        [named("dags", dag), vec![Cell::phase(status(dag, "reason")), Cell::prose(brief(&status(dag, "message"), 200))]]
            .concat()
    }));
    let mut sessions = Vec::from_iter(sessions);
    sessions.sort_by_key(|session| status(session, "phase") == "SHUTDOWN");
    let session = |it: &&DynamicObject| {
        let more =
            vec![Cell::phase(status(it, "phase")), Cell::of(status(it, "queue")), Cell::figure(status(it, "workers"))];
        [named("sessions", it), more, vec![Cell::prose(brief(&status(it, "message"), 200))]].concat()
    };
    let awake = sessions.iter().filter(|session| status(session, "phase") != "SHUTDOWN").count();
    let workers: u64 = sessions.iter().filter_map(|session| session.data["status"]["workers"].as_u64()).sum();
    let counts = [
        ("Running", running.len()),
        ("Waiting", waiting.len()),
        ("Sessions awake", awake),
        ("Workers", workers as usize),
    ];
    let of_sessions = ["Session", "Namespace", "Phase", "Queue", "Workers", "Message"];
    vec![
        Block::Tiles(counts.map(|(name, count)| (name, count.to_string())).into()),
        Block::table(
            "Running",
            &["DAG", "Namespace", "Tasks", "Message"],
            running.into_iter().take(MOST_ROWS),
            "Nothing runs.",
        ),
        Block::table(
            "Waiting",
            &["DAG", "Namespace", "Reason", "Message"],
            waiting.into_iter().take(MOST_ROWS),
            "Nothing waits.",
        ),
        Block::table(
            "Queues",
            &["Queue", "Cores", "Memory", "Pods", "Waiting"],
            queues.iter().map(queue),
            "There is no queue, so everything simply runs.",
        ),
        Block::table("Sessions", &of_sessions, sessions.iter().take(MOST_ROWS).map(session), "There is no session."),
    ]
}

fn queue(queue: &DynamicObject) -> Vec<Cell> {
    let amount = |value: &Value| Quantity::try_from(value.clone()).map_or(0.0, |quantity| quantity.amount());
    let usage = |resource: &str| {
        let (spec, used) = (&queue.data["spec"], &queue.data["status"]["used"][resource]);
        match [&spec["limit"][resource], &spec["guaranteed"][resource]].into_iter().find(|bound| !bound.is_null()) {
            Some(bound) => {
                Cell::figure(format!("{} of {}", text(used), text(bound))).with_bar(amount(used), amount(bound))
            }
            None => Cell::figure(text(used)),
        }
    };
    vec![
        Cell::of(queue.name_any()),
        usage("cpu"),
        usage("memory"),
        Cell::figure(status(queue, "pods")),
        Cell::figure(status(queue, "waiting")),
    ]
}

pub fn spec_of(dag: &DynamicObject) -> TezDagSpec {
    TezDagSpec::deserialize(&dag.data["spec"]).unwrap_or_default()
}

pub fn dag(dag: &DynamicObject) -> Vec<Block> {
    let (own, state, session) = (path("dags", dag), status_of(dag).unwrap_or_default(), status(dag, "session"));
    let button =
        if state.is_finished() { ("Rerun", format!("{own}/rerun")) } else { ("Cancel", format!("{own}/cancel")) };
    let facts = Block::facts([
        ("Phase", Cell::phase(status(dag, "phase"))),
        ("Reason", Cell::of(status(dag, "reason"))),
        ("Message", Cell::of(status(dag, "message"))),
        ("Tasks", progress(&dag.data["status"]["progress"])),
        ("Session", Cell::of(&session).to(format!("/sessions/{}/{session}", dag.namespace().unwrap_or_default()))),
        ("Started", Cell::of(state.start_time.map(moment).unwrap_or_default())),
        ("Attempts", Cell::of(state.attempts)),
        ("Pipeline", Cell::of("Its steps").to(path("pipelines", dag))),
    ]);
    let nodes =
        spec_of(dag).graph.map_or_else(|| as_reported(&state.vertices), |graph| as_written(&graph, &state.vertices));
    [Block::Buttons(vec![button]), facts].into_iter().chain(graph(&nodes, &state.vertices)).collect()
}

pub fn session(session: &DynamicObject) -> Vec<Block> {
    let running = ClientDag::deserialize(&session.data["status"]["clientDag"]).ok();
    let mut blocks = Vec::from_iter(
        running.as_ref().map(|_| Block::Buttons(vec![("Cancel its DAG", path("sessions", session) + "/cancel")])),
    );
    blocks.push(Block::facts([
        ("Phase", Cell::phase(status(session, "phase"))),
        ("Message", Cell::of(status(session, "message"))),
        ("Application", Cell::of(text(&session.data["spec"]["client"]["applicationId"]))),
        ("User", Cell::of(text(&session.data["spec"]["hadoopUser"]))),
        ("Queue", Cell::of(status(session, "queue"))),
        ("Workers", Cell::of(status(session, "workers"))),
        ("DAG", Cell::of(status(session, "currentDag"))),
        ("Tasks", progress(&session.data["status"]["clientDag"]["progress"])),
    ]));
    blocks.extend(running.iter().flat_map(|dag| graph(&as_reported(&dag.vertices), &dag.vertices)));
    blocks
}

fn graph(nodes: &[Node], vertices: &[VertexStatus]) -> Vec<Block> {
    if nodes.is_empty() {
        return Vec::new();
    }
    let row = |it: &VertexStatus| {
        let tasks =
            progress(&format!("{}/{}", it.succeeded, it.total.map_or("?".into(), |total| total.to_string())).into());
        vec![Cell::of(&it.name), Cell::phase(&it.state), tasks, Cell::figure(it.running), Cell::figure(it.failed)]
    };
    vec![
        Block::Picture { title: "Graph".into(), svg: picture::svg(nodes) },
        Block::table(
            "Vertices",
            &["Vertex", "State", "Tasks", "Running", "Failed"],
            vertices.iter().map(row),
            "It has not started.",
        ),
    ]
}

pub fn pipelines(schedules: &[DynamicObject], dags: &[DynamicObject]) -> Vec<Block> {
    let schedule = |it: &DynamicObject| {
        let (spec, last) = (&it.data["spec"], &it.data["status"]["runs"][0]);
        let more = vec![
            Cell::of(text(&spec["cron"]) + &text(&spec["every"])),
            Cell::phase(status(it, "reason")),
            Cell::of(status(it, "nextTime")),
            Cell::phase(text(&last["phase"])),
        ];
        [named("schedules", it), more].concat()
    };
    // A pipeline is listed by its last steps, which wait for others while none waits for them.
    let (mut waiting, mut awaited) = (Vec::new(), BTreeSet::new());
    for dag in dags {
        let spec = spec_of(dag);
        if spec.run.as_ref().is_none_or(|run| run.schedule.is_none()) {
            let earlier = Links::of(&spec).earlier;
            waiting.extend((!earlier.is_empty()).then_some(dag));
            awaited.extend(earlier.iter().map(|step| (dag.namespace(), spec.object_for(step))));
        }
    }
    let last_steps = waiting.into_iter().filter(|dag| !awaited.contains(&(dag.namespace(), dag.name_any())));
    let rows = last_steps
        .take(MOST_ROWS)
        .map(|dag| [named("pipelines", dag), vec![Cell::phase(status(dag, "phase"))]].concat());
    let columns = ["Schedule", "Namespace", "When", "State", "Next", "Last run"];
    vec![
        Block::table("Schedules", &columns, schedules.iter().take(MOST_ROWS).map(schedule), "There is no schedule."),
        Block::table(
            "Pipelines",
            &["Last step", "Namespace", "Phase"],
            rows,
            "No DAG outside a schedule waits for another.",
        ),
    ]
}

/// The steps show as they are in the latest run, whose DAGs are given.
pub fn schedule(object: &DynamicObject, latest: &[DynamicObject]) -> Vec<Block> {
    let spec = TezScheduleSpec::deserialize(&object.data["spec"]).unwrap_or_default();
    let state = ScheduleStatus::deserialize(&object.data["status"]).unwrap_or_default();
    let dags = BTreeMap::from_iter(latest.iter().map(|dag| (dag.name_any(), dag)));
    let run = state.runs.first().map_or("", |run| &run.id);
    let dag_of = |step: &str| dags.get(&format!("{}-{step}-{run}", object.name_any()));
    let nodes = spec.steps.iter().map(|step| {
        let of_dag = |field: &str| dag_of(&step.name).map(|dag| status(dag, field)).unwrap_or_default();
        let (state, after) = (of_dag("phase"), Links::of(&step.spec).earlier.into_iter().collect());
        Node {
            name: step.name.clone(),
            done: f64::from(u8::from(state == "Succeeded")),
            state,
            detail: of_dag("reason"),
            after,
        }
    });
    let facts = Block::facts([
        ("State", Cell::phase(status(object, "reason"))),
        ("Message", Cell::of(status(object, "message"))),
        (
            "When",
            Cell::of(
                spec.cron.iter().chain(&spec.every).chain(&spec.time_zone).cloned().collect::<Vec<_>>().join(", "),
            ),
        ),
        ("Next", Cell::of(state.next_time.map(moment).unwrap_or_default())),
    ]);
    vec![
        facts,
        Block::Picture { title: format!("Steps of run {run}"), svg: picture::svg(&Vec::from_iter(nodes)) },
        steps(latest.iter()),
    ]
}

pub fn steps<'a>(dags: impl Iterator<Item = &'a DynamicObject>) -> Block {
    let row = |dag| {
        [named("dags", dag), vec![Cell::phase(status(dag, "phase")), Cell::prose(brief(&status(dag, "message"), 200))]]
            .concat()
    };
    Block::table("Steps", &["DAG", "Namespace", "Phase", "Message"], dags.map(row), "None of its DAGs is there.")
}
