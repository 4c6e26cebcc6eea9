//! The manifests that a command was given, read and checked together.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};

use crate::{
    api::{Faults, TezDagSpec, TezSessionSpec},
    manifest::{self, FILE_LIMIT, Object, Problem, Spec},
    plan::{self, paths::Base},
    settings,
};

pub struct Manifests {
    pub sessions: usize,
    pub dags: Vec<Work>,
}

pub struct Work {
    pub name: String,
    pub spec: TezDagSpec,
    /// As written, or the defaults if it is not in the files.
    pub session: TezSessionSpec,
    /// The same for DAGs that share a session.
    pub session_key: Option<(Option<String>, String)>,
}

/// How a command changes a session before it uses it.
type Adapt<'a> = &'a dyn Fn(&TezSessionSpec) -> TezSessionSpec;

impl Manifests {
    /// An error lists every fault, each with its file and line.
    pub fn load(paths: &[PathBuf], adapt: Adapt) -> Result<Self> {
        let (mut objects, mut problems) = (Vec::new(), Vec::new());
        for path in paths {
            let bytes = read(path).with_context(|| format!("cannot read {}", path.display()))?;
            objects.extend(manifest::read(&path.to_string_lossy(), &bytes, &mut problems));
        }
        let manifests = Self::check(&objects, adapt, &mut problems);
        problems.sort();
        problems.dedup();
        if !problems.is_empty() {
            let lines: Vec<String> = problems.iter().map(Problem::to_string).collect();
            bail!("{} {}\n{}", lines.len(), if lines.len() == 1 { "fault" } else { "faults" }, lines.join("\n"));
        }
        ensure!(!objects.is_empty(), "these files hold no TezSession and no TezDag");
        Ok(manifests)
    }

    fn check(objects: &[Object], adapt: Adapt, problems: &mut Vec<Problem>) -> Self {
        let mut named = BTreeMap::new();
        for object in objects {
            let is_session = matches!(object.spec, Spec::Session(_));
            if named.insert((is_session, &object.namespace, &object.name), &object.spec).is_some() {
                let mut faults = Faults::default();
                faults.add(
                    "metadata.name",
                    format!("`{}` is given twice, and the second would replace the first", object.name),
                );
                problems.extend(object.origin.locate(faults));
            }
        }
        let mut manifests = Self { sessions: 0, dags: Vec::new() };
        for object in objects {
            let checked = match &object.spec {
                Spec::Session(spec) => {
                    manifests.sessions += 1;
                    settings::checked(spec)
                }
                Spec::Dag(spec) => {
                    let session = match spec
                        .session_ref
                        .as_ref()
                        .and_then(|to| named.get(&(true, &object.namespace, &to.name)))
                    {
                        Some(Spec::Session(session)) => Some(&**session),
                        _ => spec.session.as_ref(),
                    };
                    let directory = adapt(&session.cloned().unwrap_or_default()).working_directory;
                    let base =
                        Base::new(directory.as_deref()).ok().filter(|_| directory.is_some() || session.is_some());
                    manifests.dags.push(Work {
                        name: object.name.clone(),
                        spec: (**spec).clone(),
                        session: session.cloned().unwrap_or_default(),
                        session_key: spec.session_ref.as_ref().map(|to| (object.namespace.clone(), to.name.clone())),
                    });
                    plan::compile(&object.name, spec, &base.unwrap_or_else(Base::unknown)).map(drop)
                }
            };
            problems.extend(checked.err().into_iter().flat_map(|faults| object.origin.locate(faults)));
        }
        manifests
    }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let source: Box<dyn Read> = if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::new();
    let size = source.take(FILE_LIMIT + 1).read_to_end(&mut bytes)?;
    ensure!(size as u64 <= FILE_LIMIT, "it is larger than {} MiB", FILE_LIMIT >> 20);
    Ok(bytes)
}
