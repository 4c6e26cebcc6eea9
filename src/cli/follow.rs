//! Follows DAGs on a cluster until each has its result.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use futures::StreamExt;
use indicatif::MultiProgress;
use kube::{
    Client, ResourceExt,
    api::DynamicObject,
    runtime::{
        WatchStreamExt,
        watcher::{self, Event, watcher},
    },
};
use tez_api::{ConditionType, DagStatus, TezDag, Time, names::RERUN_ANNOTATION};
use tez_k8s::commands::status_of;
use tez_k8s::requests::untyped;
use tokio::{sync::mpsc, task::JoinSet};

use super::{
    explained,
    files::Work,
    progress::{Progress, report},
    say,
};

/// A namespace and a name.
pub type Key = (String, String);

pub fn key_of(client: &Client, work: &Work) -> Key {
    (work.namespace.as_deref().unwrap_or(client.default_namespace()).to_owned(), work.name.clone())
}

struct Followed<'a> {
    work: &'a Work,
    progress: Progress,
    uid: Option<String>,
    generation: Option<i64>,
    /// When it had finished before it was applied.
    earlier_finish: Option<Time>,
    is_listed: bool,
    /// Its latest status, if that is a result.
    result: Option<DagStatus>,
}

pub struct Follower<'a> {
    /// Each event comes with its namespace. They gather here while the DAGs are being applied.
    events: mpsc::UnboundedReceiver<(String, watcher::Result<Event<DynamicObject>>)>,
    _watches: JoinSet<()>,
    bars: MultiProgress,
    open: BTreeMap<Key, Followed<'a>>,
    finished: BTreeMap<Key, Option<Time>>,
    exit_code: u8,
}

impl<'a> Follower<'a> {
    /// Returns once every later change of these DAGs is sure to be seen.
    pub async fn start(client: &Client, dags: &BTreeMap<Key, &Work>) -> Self {
        let (sender, events) = mpsc::unbounded_channel();
        let mut watches = JoinSet::new();
        let only = match dags.keys().next() {
            Some((_, name)) if dags.len() == 1 => Some(format!("metadata.name={name}")),
            _ => None,
        };
        let config = watcher::Config { field_selector: only, ..Default::default() };
        for namespace in BTreeSet::from_iter(dags.keys().map(|(namespace, _)| namespace.clone())) {
            let mut watch = watcher(untyped::<TezDag>(client, &namespace), config.clone()).default_backoff().boxed();
            // An error here shows again later, unless what is about to be applied mends it.
            while let Some(Ok(event @ (Event::Init | Event::InitApply(_)))) = watch.next().await {
                if let Event::InitApply(dag) = event
                    && dags.contains_key(&(namespace.clone(), dag.name_any()))
                {
                    _ = sender.send((namespace.clone(), Ok(Event::Apply(dag))));
                }
            }
            let sender = sender.clone();
            watches.spawn(async move {
                while let Some(event) = watch.next().await {
                    _ = sender.send((namespace.clone(), event));
                }
            });
        }
        let (open, finished) = Default::default();
        Self { events, _watches: watches, bars: MultiProgress::new(), open, finished, exit_code: 0 }
    }

    /// Takes a DAG as it was applied.
    pub fn add(&mut self, work: &'a Work, dag: &DynamicObject) -> Result<()> {
        let followed = Followed {
            work,
            progress: Progress::new(&work.name, &self.bars),
            uid: dag.uid(),
            generation: dag.metadata.generation,
            earlier_finish: status_of(dag)?.finish_time,
            is_listed: true,
            result: None,
        };
        self.open.insert((dag.namespace().unwrap_or_default(), work.name.clone()), followed);
        Ok(())
    }

    /// Returns the exit code.
    pub async fn follow(mut self) -> Result<u8> {
        while !self.open.is_empty()
            && let Some((namespace, event)) = self.events.recv().await
        {
            let mut here = self.open.iter_mut().filter(|(key, _)| key.0 == namespace).map(|(_, it)| it);
            match event {
                Ok(Event::Apply(dag) | Event::InitApply(dag)) => self.take(&(namespace, dag.name_any()), &dag)?,
                Ok(Event::Init) => {
                    for it in here {
                        it.is_listed = false;
                    }
                }
                // A DAG that goes while no watch is open has no event of its own.
                Ok(Event::InitDone) => {
                    if let Some(gone) = here.find(|it| !it.is_listed) {
                        bail!("{} was deleted", gone.work.name)
                    }
                }
                Ok(Event::Delete(dag)) => {
                    let key = (namespace, dag.name_any());
                    self.take(&key, &dag)?;
                    if self.open.get(&key).is_some_and(|it| it.uid == dag.uid()) {
                        bail!("{} was deleted", key.1)
                    }
                }
                Err(
                    watcher::Error::InitialListFailed(kube::Error::Api(status))
                    | watcher::Error::WatchStartFailed(kube::Error::Api(status)),
                ) if status.code == 403 => bail!("cannot follow the DAGs: {}", status.message),
                Err(error) => eprintln!("still trying to follow the DAGs: {}", explained(&error.into())),
            }
        }
        Ok(self.exit_code)
    }

    fn take(&mut self, key: &Key, dag: &DynamicObject) -> Result<()> {
        let Some(followed) = self.open.get_mut(key).filter(|it| it.uid == dag.uid()) else { return Ok(()) };
        followed.is_listed = true;
        let status = status_of(dag)?;
        if Some(status.observed_generation) < followed.generation {
            return Ok(());
        }
        followed.progress.show(&status);
        let rerun = dag.annotations().get(RERUN_ANNOTATION).and_then(|time| time.parse().ok()).map(Time);
        let is_result = status.has(ConditionType::Finished) && rerun != status.finish_time;
        followed.result = is_result.then_some(status);
        while is_result && let Some(key) = self.open.keys().find(|key| self.is_final(key)).cloned() {
            self.conclude(key);
        }
        Ok(())
    }

    /// A skipped step resumes if a step before it runs again, so its result counts only if theirs are the final ones.
    fn is_final(&self, key: &Key) -> bool {
        let followed = &self.open[key];
        let Some(status) = &followed.result else { return false };
        !status.may_resume()
            || status.dependencies.iter().flatten().all(|(step, time)| {
                let earlier = (key.0.clone(), followed.work.spec.object_for(step));
                !self.open.contains_key(&earlier) && self.finished.get(&earlier).is_none_or(|last| *last <= Some(*time))
            })
    }

    fn conclude(&mut self, key: Key) {
        let Some(Followed { work, progress, earlier_finish, result: Some(status), .. }) = self.open.remove(&key) else {
            return;
        };
        progress.finish();
        let mut is_good = report(work, &status);
        if status.finish_time == earlier_finish {
            say(format_args!(
                "{0}: that is its earlier result. Raise spec.revision, or use `kubectl tez rerun {0}`",
                key.1
            ));
            // The result of other work is no success of this.
            is_good &= !status.has(ConditionType::SpecNotApplied);
        }
        self.exit_code = self.exit_code.max(u8::from(!is_good));
        self.finished.insert(key, status.finish_time);
    }
}
