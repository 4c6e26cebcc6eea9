//! The planner against a small API server, with crashes, lost replies, late watches, edits, backfills and restores.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use jiff::SignedDuration;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::{Value, from_value, json};
use tez_api::{Backfill, DagPhase, Meta, Reason, RunPhase, TezScheduleSpec, Time, TimeRange};
use tez_compile::schedule::dags;

use crate::{
    objects::{dag::Dag, schedule::Schedule},
    schedule::{planner::Planner, turn::ScheduleAction},
};

fn minute(number: i64) -> Time {
    Time::from_millis(1_767_225_600_000 + number * 60_000)
}

struct Cluster {
    now: Time,
    schedule: Schedule,
    dags: BTreeMap<String, Dag>,
    planner: Planner,
    /// What each watch has yet to deliver.
    schedule_news: VecDeque<Schedule>,
    dag_news: VecDeque<(String, Option<Dag>)>,
    /// Each DAG that was ever created, in order.
    created: Vec<(Time, String)>,
    writes: usize,
}

fn spec(more: Value) -> Result<Arc<TezScheduleSpec>, String> {
    let steps = json!([{"name": "a", "spec": {"pass": {}}}, {"name": "b", "spec": {"pass": {}}}]);
    let mut spec = json!({"every": "1m", "start": minute(0), "steps": steps});
    spec.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    Ok(Arc::new(from_value(spec).unwrap()))
}

impl Cluster {
    fn new(now: Time, more: Value) -> Self {
        let meta = Meta { name: "s".into(), uid: "u".into(), generation: 1, created: now, ..Default::default() };
        let schedule = Schedule { meta, spec: spec(more), status: Default::default(), saved: None, backfill: None };
        let (dags, planner, schedule_news, dag_news, created) = Default::default();
        let mut cluster = Self { now, schedule, dags, planner, schedule_news, dag_news, created, writes: 0 };
        cluster.restart();
        cluster
    }

    fn restart(&mut self) {
        self.planner = Planner::default();
        self.schedule_news.clear();
        self.dag_news.clear();
        self.planner.put_schedule("s", Some(self.schedule.clone()));
        self.dags.iter().for_each(|(name, dag)| self.planner.put_dag(name, Some(dag)));
    }

    fn change(&mut self, change: impl FnOnce(&mut Schedule)) {
        change(&mut self.schedule);
        self.schedule.meta.version += 1;
        self.schedule_news.push_back(self.schedule.clone());
    }

    fn edit(&mut self, more: Value) {
        self.change(|it| (it.spec, it.meta.generation) = (spec(more), it.meta.generation + 1));
    }

    fn backfill(&mut self, from: i64, to: i64) {
        let (id, range) = (self.schedule.meta.version.to_string(), TimeRange { from: minute(from), to: minute(to) });
        self.change(|it| it.backfill = Some(Backfill { id, range, again: false }));
    }

    fn finish(&mut self, name: &str, phase: DagPhase) {
        let dag = self.dags.get_mut(name).unwrap();
        (dag.status.phase, dag.status.revision, dag.status.finish_time) = (Some(phase), Some(1), Some(self.now));
        dag.status.attempts = 1;
        self.dag_news.push_back((name.to_owned(), Some(dag.clone())));
    }

    fn unfinished(&self) -> Vec<String> {
        self.dags.values().filter(|dag| !dag.status.is_finished()).map(|dag| dag.meta.name.clone()).collect()
    }

    /// Takes one batch, of which only so many requests reach the server. Returns whether there was one.
    fn act(&mut self, mut requests: usize) -> bool {
        let Some((seen, actions)) = self.planner.next(self.now, &|dag| dag == "s-a-202601010000") else { return false };
        let mut gets_through = || requests.checked_sub(1).map(|left| requests = left).is_some();
        let is_current = seen.meta.version == self.schedule.meta.version;
        for action in actions.clone() {
            self.writes += usize::from(action != ScheduleAction::Check);
            match action {
                ScheduleAction::WriteStatus(status) if is_current && gets_through() => {
                    self.change(|it| it.status = *status)
                }
                ScheduleAction::Save(saved) if is_current && gets_through() => {
                    self.change(|it| it.saved = Some(*saved))
                }
                ScheduleAction::CreateRun(run) => {
                    for (name, spec) in dags(seen.spec.as_ref().unwrap(), &run).unwrap() {
                        if gets_through() && !self.dags.contains_key(&name) {
                            let dag = Dag::new(Meta { name: name.clone(), ..Default::default() }, Ok(Arc::new(spec)));
                            self.created.push((run.time.unwrap(), name.clone()));
                            self.dags.insert(name.clone(), dag.clone());
                            self.dag_news.push_back((name, Some(dag)));
                        }
                    }
                }
                ScheduleAction::Remove(all) => {
                    for meta in all.into_iter().take_while(|_| gets_through()) {
                        assert!(self.dags.remove(&meta.name).is_none_or(|dag| dag.status.is_finished()));
                        self.dag_news.push_back((meta.name, None));
                    }
                }
                _ => {}
            }
        }
        self.planner.done(&seen, &actions, None, self.now);
        true
    }

    fn deliver(&mut self, of_schedule: bool) -> bool {
        if of_schedule {
            self.schedule_news.pop_front().map(|it| self.planner.put_schedule("s", Some(it))).is_some()
        } else {
            self.dag_news.pop_front().map(|(name, dag)| self.planner.put_dag(&name, dag.as_ref())).is_some()
        }
    }

    fn settle(&mut self) {
        while self.deliver(true) || self.deliver(false) || self.act(usize::MAX) {}
    }

    /// Lets every run succeed, and returns the minutes that have been run, in the order of their starts.
    fn run_all(&mut self) -> Vec<i64> {
        self.settle();
        while !self.unfinished().is_empty() {
            self.unfinished().iter().for_each(|name| self.finish(name, DagPhase::Succeeded));
            self.settle();
        }
        let firsts = self.created.iter().filter(|(_, name)| name.starts_with("s-a-"));
        firsts.map(|(time, _)| time.0.duration_since(minute(0).0).as_mins()).collect()
    }
}

#[test]
fn each_nominal_time_runs_exactly_once_whatever_goes_wrong() {
    for seed in 0..200 {
        let mut random = StdRng::seed_from_u64(seed);
        let concurrency = random.random_range(1..4);
        let with = |keep: u32, suspend: bool| json!({"catchUp": "All", "concurrency": concurrency, "keep": {"succeeded": keep, "failed": keep}, "suspend": suspend});
        let mut cluster = Cluster::new(minute(2), with(0, false));
        for _ in 0..600 {
            match random.random_range(0..100) {
                0..30 => _ = cluster.act(if random.random_bool(0.2) { random.random_range(0..2) } else { usize::MAX }),
                30..70 => _ = cluster.deliver(random.random()),
                70..80 => cluster.now = cluster.now.plus(SignedDuration::from_secs(random.random_range(0..30))),
                80..93 => {
                    let phase = if random.random() { DagPhase::Succeeded } else { DagPhase::Failed };
                    cluster.unfinished().first().inspect(|name| cluster.finish(name, phase));
                }
                93..96 => cluster.restart(),
                96..98 => cluster.edit(with(random.random_range(0..3), random.random())),
                98 => cluster.backfill(random.random_range(-3..5), random.random_range(0..50)),
                _ => {
                    let now = cluster.now;
                    cluster.change(|it| (it.status, it.meta.created) = (Default::default(), now));
                    cluster.restart();
                }
            }
            let under_way = cluster.unfinished().iter().filter(|name| name.starts_with("s-a-")).count();
            assert!(under_way <= concurrency, "seed {seed}");
        }
        cluster.edit(with(0, false));
        cluster.now = cluster.now.plus(SignedDuration::from_secs(10));
        let mut minutes = cluster.run_all();
        minutes.sort();
        let last = cluster.now.0.duration_since(minute(0).0).as_mins();
        assert_eq!(minutes, Vec::from_iter(minutes[0].min(0)..=last), "seed {seed}");
        assert_eq!(cluster.created.len(), 2 * minutes.len(), "seed {seed}");
        // Some other DAG needs a step of the first run.
        assert!(
            cluster.dags.keys().all(|name| name.ends_with("202601010000")) && cluster.dags.len() == 2,
            "seed {seed}"
        );
    }
}

#[test]
fn catch_up_chooses_among_the_missed_times_and_no_others() {
    let half_past = |number| minute(number).plus(SignedDuration::from_secs(30));
    for (policy, at_first, after_a_pause) in
        [("All", &[0, 1, 2, 3][..], &[7, 8][..]), ("Latest", &[3], &[8]), ("None", &[], &[])]
    {
        let mut cluster = Cluster::new(half_past(3), json!({"catchUp": policy}));
        assert_eq!(cluster.run_all(), at_first);
        // A short outage misses nothing, and nor does a run that holds up the next ones.
        cluster.now = half_past(6);
        assert_eq!(cluster.run_all(), [at_first, &[4, 5, 6]].concat());
        cluster.edit(json!({"catchUp": policy, "suspend": true}));
        cluster.settle();
        cluster.now = half_past(8);
        cluster.edit(json!({"catchUp": policy}));
        assert_eq!(cluster.run_all(), [at_first, &[4, 5, 6], after_a_pause].concat());
    }
}

#[test]
fn after_a_long_outage_catch_up_chooses_among_all_of_its_times() {
    for (policy, runs, missed) in
        [("All", &[0, 1, 2, 3, 4, 5, 6, 7, 8, 9][..], None), ("Latest", &[0, 9], Some(8)), ("None", &[0], Some(9))]
    {
        let mut cluster = Cluster::new(minute(0), json!({"catchUp": policy}));
        cluster.run_all();
        cluster.now = minute(9).plus(SignedDuration::from_secs(30));
        assert_eq!(cluster.run_all(), runs);
        assert_eq!(cluster.schedule.status.missed, missed.map(|to| TimeRange { from: minute(1), to: minute(to) }));
    }
}

#[test]
fn a_schedule_that_skips_the_past_still_catches_up_after_an_outage() {
    let mut cluster =
        Cluster::new(minute(100).plus(SignedDuration::from_secs(1)), json!({"catchUp": "All", "skipPast": true}));
    assert_eq!((cluster.run_all(), cluster.schedule.status.missed), (vec![], None));
    cluster.now = minute(109);
    assert_eq!(cluster.run_all(), Vec::from_iter(101..=109));
}

#[test]
fn times_go_stale_behind_a_slow_run_but_not_those_of_a_backfill() {
    for (stale_after, runs, missed) in
        [("next", &[10, 2, 3, 14][..], 13), ("20s", &[10, 2, 3], 14), ("2m", &[10, 2, 3, 13, 14], 12)]
    {
        let mut cluster = Cluster::new(minute(10), json!({"skipPast": true, "staleAfter": stale_after}));
        cluster.settle();
        cluster.backfill(2, 3);
        for later in 11..=14 {
            cluster.now = minute(later).plus(SignedDuration::from_secs(30));
            cluster.settle();
        }
        assert_eq!(cluster.run_all(), runs, "{stale_after}");
        assert_eq!(cluster.schedule.status.missed.map(|range| range.to), Some(minute(missed)));
    }
}

#[test]
fn an_edit_makes_up_nothing_before_the_first_time_or_after_the_last() {
    for before in [json!({"every": null, "cron": "0 0 15 * *"}), json!({"end": minute(1), "catchUp": "None"})] {
        let mut cluster = Cluster::new(minute(5), before);
        assert_eq!(cluster.run_all(), [0; 0]);
        cluster.now = minute(20).plus(SignedDuration::from_secs(30));
        cluster.edit(json!({"catchUp": "All"}));
        cluster.settle();
        cluster.now = minute(21);
        assert_eq!(cluster.run_all(), [21]);
    }
}

#[test]
fn a_backfill_runs_in_order_what_has_never_run_and_an_edit_makes_up_nothing() {
    let mut cluster = Cluster::new(minute(10), json!({"every": "5m", "catchUp": "None", "keep": {"succeeded": 0}}));
    assert_eq!(cluster.run_all(), [10]);
    cluster.backfill(-7, 99);
    assert_eq!(cluster.run_all(), [10, -5, 0, 5]);
    cluster.now = minute(13);
    cluster.edit(json!({"catchUp": "All"}));
    cluster.settle();
    cluster.now = minute(14);
    assert_eq!(cluster.run_all(), [10, -5, 0, 5, 14]);
}

#[test]
fn status_tells_of_a_late_and_a_failed_run_and_waiting_costs_no_write() {
    let mut cluster = Cluster::new(minute(0), json!({"every": "1h", "lateAfter": "10m"}));
    cluster.settle();
    let writes = cluster.writes;
    cluster.now = minute(9);
    cluster.restart();
    cluster.settle();
    assert_eq!((cluster.writes, cluster.schedule.status.next_time), (writes, Some(minute(60))));
    cluster.now = minute(10);
    cluster.settle();
    assert_eq!(cluster.schedule.status.reason, Some(Reason::Late));
    cluster.finish("s-b-202601010000", DagPhase::Failed);
    cluster.run_all();
    let status = &cluster.schedule.status;
    assert_eq!((&status.reason, status.runs[0].phase), (&Some(Reason::LastRunFailed), RunPhase::Failed));
    assert!(status.message.as_ref().unwrap().starts_with("s-b-202601010000: "));
}
