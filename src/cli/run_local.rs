//! `kubectl tez run --local`.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use tez_api::{DagPhase, DagStatus, Look, TezSessionSpec, Time};
use tez_compile::{paths::Base, pipeline};
use tez_history::{Limits, Store};
use tez_k8s::signals::{self, Interrupts};
use tez_rules::{
    Dag, Home,
    history::{Scene, of_dag},
    status_without_a_turn,
};

use super::{
    INTERRUPTED,
    copy::Choices,
    describe::printable,
    files::{Manifests, SessionKey, Work},
    history,
    progress::{Progress, report},
    say, schedules,
};
use crate::local::{self, Agenda, LocalSession, Options, Runtime};

#[derive(clap::Args)]
#[group(requires = "local", multiple = true)]
pub struct Arguments {
    /// The working directory [default: the first file's folder]
    #[arg(long)]
    dir: Option<PathBuf>,
    /// A folder with any of core-site.xml, hdfs-site.xml, mapred-site.xml and tez-site.xml
    #[arg(long, value_name = "DIR")]
    conf_dir: Option<PathBuf>,
    /// Run each schedule's last nominal time up to this date or time [default: now]
    #[arg(long)]
    time: Option<String>,
    /// Wait for a Java debugger on this port of 127.0.0.1, and turn all time limits off
    #[arg(long, value_name = "PORT", num_args = 0..=1, require_equals = true, default_missing_value = "5005")]
    debug: Option<u16>,
    /// Show Tez's log and the tasks' output
    #[arg(long, short)]
    verbose: bool,
}

pub async fn run(files: &[PathBuf], choices: &Choices, arguments: Arguments) -> Result<ExitCode> {
    let directory = working_directory(files, &arguments)?;
    let base = Base::new(Some(&format!("file://{directory}"))).map_err(anyhow::Error::msg)?;
    let localize = |spec: &TezSessionSpec| local::localized(spec, &directory, arguments.debug.is_some());
    let mut manifests = Manifests::load(files, &localize)?;
    if manifests.schedules > 0 {
        manifests =
            manifests.edited("a schedule's run", &localize, |all| schedules::expand(all, arguments.time.as_deref()))?;
    }
    let Manifests { dags, values, .. } = manifests.with(choices, &localize)?;
    ensure!(!dags.is_empty(), "these files hold no TezDag");
    let site_folder = arguments.conf_dir.as_deref().map(folder).transpose()?;

    let mut interrupts = signals::interrupts()?;
    let runtime = tokio::select! {
        runtime = Runtime::find(|| eprintln!("Building the Java runtime with Maven. This happens once.")) => runtime?,
        _ = interrupts.recv() => return Ok(INTERRUPTED.into()),
    };
    let log =
        (!arguments.verbose).then(|| tempfile::Builder::new().prefix("tez-").suffix(".log").tempfile()).transpose()?;
    let options = Options {
        history: open_history().await.inspect_err(|error| eprintln!("This run is not in your history: {error:#}")).ok(),
        runtime,
        site_folder,
        secrets: local::secrets(&values)?,
        debug_port: arguments.debug,
        log: log.as_ref().map(|log| log.as_file().try_clone()).transpose()?,
    };

    let mut runner = Runner { options: &options, base, session: None, told: BTreeSet::new() };
    let outcome = runner.run_all(dags, &localize, &mut interrupts).await;
    runner.close().await;
    let code = outcome?;
    if code == 1
        && let Some(log) = log
    {
        eprintln!("Tez's log is in {}", log.keep()?.1.display());
    }
    Ok(code.into())
}

async fn open_history() -> Result<Store> {
    let store = history::local_store().await?;
    store.prune(&Limits { days: 90, bytes: 500 << 20 }, Time::now()).await?;
    Ok(store)
}

/// Runs one step at a time, and keeps a master for as long as the next graph is for the same session.
struct Runner<'a> {
    options: &'a Options,
    base: Base,
    session: Option<(SessionKey, LocalSession<'a>)>,
    /// The settings that were already named as having no effect.
    told: BTreeSet<String>,
}

impl Runner<'_> {
    /// Returns the exit code.
    async fn run_all(
        &mut self,
        mut steps: Vec<Work>,
        localize: &impl Fn(&TezSessionSpec) -> TezSessionSpec,
        interrupts: &mut Interrupts,
    ) -> Result<u8> {
        steps.sort_by_key(|work| std::cmp::Reverse(work.spec.priority.unwrap_or(0)));
        let mut agenda = Agenda::new(&steps, self.options.debug_port.is_some());
        let mut code = 0;
        while let Some((number, dag, pause)) = agenda.next() {
            let work = &steps[number];
            tokio::select! {
                () = tokio::time::sleep(pause) => {}
                _ = interrupts.recv() => return Ok(INTERRUPTED),
            }
            let Some(dag) = self.answer_looks(work, dag, &localize(&work.session), interrupts).await? else {
                return Ok(INTERRUPTED);
            };
            let (status, is_interrupted) = match status_without_a_turn(&dag, Time::now()) {
                Some(status) => {
                    let scene = Scene { namespace: local::NAMESPACE, now: Time::now(), ..Default::default() };
                    if let Some(record) = of_dag(&dag, &status, scene) {
                        self.options.keep(&record).await;
                    }
                    (status, false)
                }
                None => self.run(work, dag, localize(&work.session), interrupts).await?,
            };
            if status.is_finished() && !report(work, &status) {
                code = 1;
            }
            if status.phase == Some(DagPhase::Succeeded) {
                name_results(work, &status, &self.base);
            }
            if is_interrupted {
                return Ok(INTERRUPTED);
            }
            agenda.put_status(number, status);
        }
        for dag in agenda.unfinished() {
            let DagStatus { reason: Some(reason), message: Some(message), .. } = &dag.status else { continue };
            eprintln!("{}: cannot run ({reason}): {message}", dag.meta.name);
            code = 1;
        }
        Ok(code)
    }

    /// Stands in for a lookout until the DAG has no question left, or must wait. Returns `None` if it was interrupted.
    async fn answer_looks(
        &mut self,
        work: &Work,
        mut dag: Dag,
        session: &TezSessionSpec,
        interrupts: &mut Interrupts,
    ) -> Result<Option<Dag>> {
        while let Some(mut status) = status_without_a_turn(&dag, Time::now()) {
            let Some(mut look) = status.look.take() else { break };
            let mut lookout = LocalSession::new(self.options, Home::Dispatcher, session.clone());
            let outcome = lookout.run(local::lookout(&work.spec, &status, &look)?, interrupts, |_| {}).await;
            lookout.close().await;
            let (answered, false) = outcome? else { return Ok(None) };
            let answer = answered.outputs.and_then(|mut outputs| outputs.remove("answer"));
            let answer = answer.with_context(|| {
                format!("{}: cannot look at paths: {}", work.name, answered.message.unwrap_or_default())
            })?;
            let Look { obstacle, seen, .. } = serde_json::from_str(&answer)?;
            if obstacle.is_some() && obstacle != look.obstacle {
                say(format_args!("{}: waiting for {}", work.name, printable(obstacle.as_deref().unwrap_or_default())));
            }
            let must_wait = seen.is_none();
            (look.obstacle, look.seen) = (obstacle, seen);
            dag.status = DagStatus { look: Some(look), ..status };
            if must_wait {
                break;
            }
        }
        Ok(Some(dag))
    }

    async fn run(
        &mut self,
        work: &Work,
        dag: Dag,
        spec: TezSessionSpec,
        interrupts: &mut Interrupts,
    ) -> Result<(DagStatus, bool)> {
        let mut ignored = local::cluster_only(&work.session, &work.spec);
        ignored.retain(|setting| self.told.insert(setting.clone()));
        if !ignored.is_empty() {
            say(format_args!("These settings take effect only on a cluster: {}", ignored.join(", ")));
        }
        let mut dispatcher = None;
        let session = match dag.home() {
            Home::Dispatcher => dispatcher.insert(LocalSession::new(self.options, Home::Dispatcher, spec)),
            home => {
                if self.session.as_ref().is_some_and(|(key, _)| key.is_none() || *key != work.session_key) {
                    self.close().await;
                }
                let new = || (work.session_key.clone(), LocalSession::new(self.options, home, spec));
                &mut self.session.get_or_insert_with(new).1
            }
        };
        let mut progress = Progress::new(&work.name, &indicatif::MultiProgress::new());
        let outcome = session.run(dag, interrupts, |status| progress.show(status)).await;
        progress.finish();
        if let Some(dispatcher) = &mut dispatcher {
            dispatcher.close().await;
        }
        outcome
    }

    async fn close(&mut self) {
        if let Some((_, mut session)) = self.session.take() {
            session.close().await;
        }
    }
}

fn name_results(work: &Work, status: &DagStatus, base: &Base) {
    let Ok(spec) = pipeline::substituted(&work.spec, &status.parameters.clone().unwrap_or_default()) else { return };
    let of_vertices = spec.graph.iter().flat_map(|graph| &graph.vertices).flat_map(|vertex| &vertex.sinks);
    let of_groups = spec.graph.iter().flat_map(|graph| &graph.groups).flat_map(|group| &group.sinks);
    for location in of_vertices.chain(of_groups).filter_map(|sink| base.resolve(sink.path.as_ref()?).ok()) {
        say(format_args!("{}: the result is in {}", work.name, location.local().unwrap_or(location.to_string())));
    }
}

fn working_directory(files: &[PathBuf], arguments: &Arguments) -> Result<String> {
    let beside_first_file = files.first().and_then(|file| file.parent()).filter(|parent| parent.is_dir());
    let directory = folder(arguments.dir.as_deref().or(beside_first_file).unwrap_or(Path::new(".")))?;
    directory.to_str().map(str::to_owned).with_context(|| format!("the name of {} is not UTF-8", directory.display()))
}

fn folder(path: &Path) -> Result<PathBuf> {
    path.canonicalize()
        .ok()
        .filter(|path| path.is_dir())
        .with_context(|| format!("there is no folder {}", path.display()))
}
