//! `kubectl tez run --local`.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};

use super::{
    INTERRUPTED,
    copy::Choices,
    files::{Manifests, SessionKey, Work},
    progress::{Progress, report},
    say,
};
use crate::{
    api::{DagPhase, DagStatus, TezSessionSpec},
    local::{self, LocalSession, Options, Runtime},
    pipeline::{self, Around, Index, Verdict},
    plan::paths::Base,
    signals::{self, Interrupts},
};

#[derive(clap::Args)]
#[group(requires = "local", multiple = true)]
pub struct Arguments {
    /// The working directory [default: the first file's folder]
    #[arg(long)]
    dir: Option<PathBuf>,
    /// A folder with any of core-site.xml, hdfs-site.xml, mapred-site.xml and tez-site.xml
    #[arg(long, value_name = "DIR")]
    conf_dir: Option<PathBuf>,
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
    let dags = Manifests::load(files, choices, &localize)?.dags;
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
        runtime,
        site_folder,
        debug_port: arguments.debug,
        log: log.as_ref().map(|log| log.as_file().try_clone()).transpose()?,
    };

    let mut runner = Runner { options: &options, base, session: None, told: BTreeSet::new() };
    let outcome = runner.run_all(dags, &localize, &mut interrupts).await;
    runner.close().await;
    let code = outcome?;
    if let Some(log) = log.filter(|_| code == 1) {
        eprintln!("Tez's log is in {}", log.keep()?.1.display());
    }
    Ok(code.into())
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
        mut dags: Vec<Work>,
        localize: &impl Fn(&TezSessionSpec) -> TezSessionSpec,
        interrupts: &mut Interrupts,
    ) -> Result<u8> {
        dags.sort_by_key(|work| std::cmp::Reverse(work.spec.priority.unwrap_or(0)));
        let mut pipelines = BTreeMap::<&Option<String>, Index>::new();
        let mut places = BTreeMap::new();
        for (place, work) in dags.iter().enumerate() {
            work.put_in(pipelines.entry(&work.namespace).or_default(), &DagStatus::default());
            places.insert((&work.namespace, work.name.clone()), place);
        }
        // A step is looked at once at first, and again whenever one that it names has ended.
        let mut to_look_at = BTreeSet::from_iter(0..dags.len());
        let mut waiting = BTreeMap::new();
        let mut code = 0;
        while let Some(place) = to_look_at.pop_first() {
            let work = &dags[place];
            let index = pipelines.entry(&work.namespace).or_default();
            let around = index.around(&work.name);
            if let Verdict::Wait(why) = pipeline::verdict(&work.spec, work.spec.revision(), &around) {
                waiting.insert(place, why);
                continue;
            }
            let (status, interrupted) = self.run(work, localize(&work.session), around, interrupts).await?;
            code = code.max(u8::from(!report(work, &status)));
            if status.phase == Some(DagPhase::Succeeded) {
                name_results(work, &status, &self.base);
            }
            if interrupted {
                return Ok(INTERRUPTED);
            }
            for name in work.put_in(index, &status) {
                if let Some(place) =
                    places.get(&(&work.namespace, name)).filter(|place| waiting.remove(*place).is_some())
                {
                    to_look_at.insert(*place);
                }
            }
        }
        for (place, why) in waiting {
            eprintln!("{}: cannot run ({}): {}", dags[place].name, why.reason, why.message);
            code = 1;
        }
        Ok(code)
    }

    async fn run(
        &mut self,
        work: &Work,
        spec: TezSessionSpec,
        around: Around,
        interrupts: &mut Interrupts,
    ) -> Result<(DagStatus, bool)> {
        let ignored = Vec::from_iter(
            local::cluster_only(&work.session, &work.spec).into_iter().filter(|it| self.told.insert(it.clone())),
        );
        if !ignored.is_empty() {
            say(format_args!("These settings take effect only on a cluster: {}", ignored.join(", ")));
        }
        let is_skipped = !matches!(pipeline::verdict(&work.spec, work.spec.revision(), &around), Verdict::Go(_));
        let mut lobby =
            (!work.spec.needs_master() || is_skipped).then(|| LocalSession::lobby(self.options, spec.clone()));
        if lobby.is_none() && self.session.as_ref().is_none_or(|(key, _)| key.is_none() || *key != work.session_key) {
            self.close().await;
            self.session = Some((work.session_key.clone(), LocalSession::new(self.options, spec)));
        }
        let session = lobby.as_mut().or(self.session.as_mut().map(|(_, session)| session)).context("no session")?;
        let mut progress = Progress::new(&work.name, &indicatif::MultiProgress::new());
        let outcome = session.run(&work.name, &work.spec, around, interrupts, |status| progress.show(status)).await;
        progress.finish();
        if let Some(lobby) = &mut lobby {
            lobby.close().await;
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
