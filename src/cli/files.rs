//! The manifests that a command was given, read and checked together.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tez_api::{DagStatus, Faults, TezDagSpec, TezSessionSpec, Time};
use tez_compile::{
    check,
    manifest::{self, FILE_LIMIT, Object, Problem, Spec},
    paths::Base,
    pipeline::{self, Index, Links, StepState},
    pods, schedule,
};
use tez_rules::queues::Queue;

use super::copy::Choices;

#[derive(Default)]
pub struct Manifests {
    pub sessions: usize,
    pub queues: usize,
    pub schedules: usize,
    pub dags: Vec<Work>,
    /// Every object, whatever its kind.
    pub values: Vec<Value>,
}

pub struct Work {
    pub name: String,
    pub namespace: Option<String>,
    pub spec: TezDagSpec,
    pub links: Arc<Links>,
    /// As written, or the defaults if it is not in the files.
    pub session: Arc<TezSessionSpec>,
    pub session_key: SessionKey,
}

/// The same for DAGs that share a session, and `None` for one that has its own.
pub type SessionKey = Option<(Option<String>, String)>;

/// How a command changes a session before it uses it.
type Adapt<'a> = &'a dyn Fn(&TezSessionSpec) -> TezSessionSpec;

impl Manifests {
    /// An error lists every fault, each with its file and line.
    pub fn load(paths: &[PathBuf], adapt: Adapt) -> Result<Self> {
        let content =
            |path: &PathBuf| read(path, FILE_LIMIT).with_context(|| format!("cannot read {}", path.display()));
        let files = paths.iter().map(|path| Ok((path.to_string_lossy().into_owned(), content(path)?)));
        Self::of(&files.collect::<Result<Vec<_>>>()?, adapt)
    }

    /// Checks the objects again once they have been edited.
    pub fn edited(
        mut self,
        what: &str,
        adapt: Adapt,
        edit: impl FnOnce(&mut Vec<Value>) -> Result<()>,
    ) -> Result<Self> {
        edit(&mut self.values)?;
        Self::of(&[(what.into(), json!({"kind": "List", "items": self.values}).to_string().into_bytes())], adapt)
    }

    pub fn with(self, choices: &Choices, adapt: Adapt) -> Result<Self> {
        if choices.is_empty() {
            Ok(self)
        } else {
            self.edited("with --param and --run-id", adapt, |all| choices.apply_to(all))
        }
    }

    fn of(files: &[(String, Vec<u8>)], adapt: Adapt) -> Result<Self> {
        let mut problems = Vec::new();
        let objects = Vec::from_iter(files.iter().flat_map(|(name, bytes)| manifest::read(name, bytes, &mut problems)));
        let manifests = Self::check(&objects, adapt, &mut problems);
        problems.sort();
        problems.dedup();
        if !problems.is_empty() {
            let lines: Vec<String> = problems.iter().map(Problem::to_string).collect();
            bail!("{} {}\n{}", lines.len(), if lines.len() == 1 { "fault" } else { "faults" }, lines.join("\n"));
        }
        ensure!(!objects.is_empty(), "these files hold no TezSession, TezDag or TezSchedule");
        Ok(Self { values: files.iter().flat_map(|(_, bytes)| manifest::values(bytes)).collect(), ..manifests })
    }

    fn check(objects: &[Object], adapt: Adapt, problems: &mut Vec<Problem>) -> Self {
        let (mut manifests, mut seen) = (Self::default(), std::collections::HashSet::new());
        let sessions = objects.iter().filter_map(|object| match &object.spec {
            Spec::Session(spec) => Some(((&object.namespace, &object.name), (object, Arc::new((**spec).clone())))),
            _ => None,
        });
        let (sessions, mut pipelines) = (BTreeMap::from_iter(sessions), BTreeMap::<_, Index>::new());
        for object in objects {
            let mut faults = Faults::default();
            if !seen.insert((std::mem::discriminant(&object.spec), &object.namespace, &object.name)) {
                faults.add(
                    "metadata.name",
                    format!("`{}` is given twice, and the second would replace the first", object.name),
                );
            }
            match &object.spec {
                Spec::Session(spec) => {
                    manifests.sessions += 1;
                    check::check_session(spec, "spec", &mut faults);
                }
                Spec::Queue(spec) => {
                    manifests.queues += 1;
                    faults.take("spec.guaranteed", Queue::check(spec));
                }
                Spec::Schedule(spec) => {
                    manifests.schedules += 1;
                    let base_of = |dag: &TezDagSpec| base_of(session_of(&sessions, object, dag).1.as_deref(), adapt);
                    faults.0.extend(schedule::check(&object.name, spec, Time::now(), base_of).0);
                }
                Spec::Dag(spec) => {
                    let (name, session) = session_of(&sessions, object, spec);
                    let base = base_of(session.as_deref(), adapt);
                    if let Err(more) = pipeline::check(&object.name, spec, &base) {
                        faults.0.extend(more.0);
                    }
                    if let Some(Err(more)) = session.as_ref().map(|it| pods::check_steps_secret(spec, it)) {
                        faults.0.extend(more.0);
                    }
                    let work = Work {
                        name: object.name.clone(),
                        namespace: object.namespace.clone(),
                        spec: (**spec).clone(),
                        links: Arc::new(Links::of(spec)),
                        session: session.unwrap_or_default(),
                        session_key: name.map(|name| (object.namespace.clone(), name.clone())),
                    };
                    let step =
                        StepState { links: work.links.clone(), status: &DagStatus::default(), has_result: false };
                    pipelines.entry(&object.namespace).or_default().put(&work.name, Some(step));
                    manifests.dags.push(work);
                }
            }
            problems.extend(object.origin.locate(faults));
        }
        for index in pipelines.values_mut() {
            index.update_cycles();
        }
        // Each cycle is reported once, at its last step in the files.
        let mut reported = std::collections::HashSet::new();
        for object in objects.iter().rev().filter(|object| matches!(object.spec, Spec::Dag(_))) {
            let Some(cycle) = pipelines[&object.namespace].cycle_of(&object.name) else { continue };
            if reported.insert((&object.namespace, &cycle.first_member)) {
                let mut faults = Faults::default();
                faults.add("spec.dependsOn", format!("these wait for each other: {}", cycle.shown.join(" -> ")));
                problems.extend(object.origin.locate(faults));
            }
        }
        manifests
    }
}

type Sessions<'a> = BTreeMap<(&'a Option<String>, &'a String), (&'a Object, Arc<TezSessionSpec>)>;

/// The name of a DAG's session unless it brings its own, and that session's spec if it is in the files.
fn session_of<'a>(
    sessions: &Sessions<'a>,
    owner: &'a Object,
    spec: &'a TezDagSpec,
) -> (Option<&'a String>, Option<Arc<TezSessionSpec>>) {
    let selected = |selector: &tez_api::LabelSelector| {
        sessions.values().find(|(it, _)| it.namespace == owner.namespace && tez_api::selects(selector, &it.labels))
    };
    let named = spec.session_ref.as_ref().and_then(|to| sessions.get(&(&owner.namespace, &to.name)));
    match named.or_else(|| selected(spec.session_selector.as_ref()?)) {
        Some((object, session)) => (Some(&object.name), Some(session.clone())),
        None => (spec.session_ref.as_ref().map(|to| &to.name), spec.session.clone().map(Arc::from)),
    }
}

fn base_of(session: Option<&TezSessionSpec>, adapt: Adapt) -> Base {
    // Many DAGs may share one large session, of which only this field matters here.
    let working_directory = session.and_then(|session| session.working_directory.clone());
    let directory = adapt(&TezSessionSpec { working_directory, ..Default::default() }).working_directory;
    match Base::new(directory.as_deref()) {
        Ok(base) if directory.is_some() || session.is_some() => base,
        _ => Base::unknown(),
    }
}

pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let source: Box<dyn Read> = if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::new();
    let size = source.take(limit + 1).read_to_end(&mut bytes)?;
    ensure!(size as u64 <= limit, "it is larger than {} MiB", limit >> 20);
    Ok(bytes)
}
