//! Drives the real rules through random applies, edits, deletes, crashes, stale reads and lost replies, and checks
//! the promises of docs/guarantees.md. Replay a failure, with a trace, by `SEED=n cargo test --test simulation`.
//!
//! Two of three histories have one session with independent DAGs. The third has a pipeline of graphs and drivers on two
//! sessions, and every fourth of those is in a queue that cannot hold both sessions at full size.

mod api;
mod master;
mod operator;
mod promises;
mod router;

use api::Api;
use jiff::SignedDuration;
use master::Machines;
use operator::Bug;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{from_value, json};
use tez_api::{Amount, Meta, Span, TezDagSpec, TezSessionSpec, Time};
use tez_compile::pods;
use tez_rules::{Call, Home, Kind, queues::Queue};

const SESSIONS: [&str; 2] = ["s", "t"];
const DAGS: [&str; 3] = ["d0", "d1", "d2"];

/// What went wrong, if anything.
type Check = Result<(), String>;

struct Simulation {
    random: StdRng,
    now: Time,
    api: Api,
    machines: Machines,
    router: router::Router,
    /// Calls that are still on their way, each with its master.
    delayed: Vec<(String, Call)>,
    history: promises::History,
    bug: Option<Bug>,
    sessions: &'static [&'static str],
    /// The sessions of this history, and with them the dispatcher if it has drivers.
    homes: Vec<Home>,
    queue: Option<Queue>,
    /// Of a master and of a worker.
    sizes: (Amount, Amount),
    /// Whether things go wrong.
    stormy: bool,
    trace: bool,
}

impl Simulation {
    fn chance(&mut self, percent: u32) -> bool {
        self.random.random_ratio(percent, 100)
    }

    fn fault(&mut self, percent: u32) -> bool {
        self.stormy && self.chance(percent)
    }

    fn note(&self, what: std::fmt::Arguments) {
        if self.trace {
            println!("{:>8} {what}", self.now.0.as_millisecond());
        }
    }

    fn span(&mut self, choices: [&str; 3]) -> Option<Span> {
        Span::try_from(choices[self.random.random_range(0..3)].to_owned()).ok()
    }

    fn is_pipeline(&self) -> bool {
        self.sessions.len() > 1
    }

    fn user(&mut self) {
        let (name, session) =
            (*DAGS.choose(&mut self.random).unwrap(), *self.sessions.choose(&mut self.random).unwrap());
        let choice = self.random.random_range(0..if self.is_pipeline() { 32 } else { 17 });
        self.note(format_args!("user: choice {choice}, on {name} or {session}"));
        match choice {
            0..5 => self.create_dag(name, session),
            5 | 6 => self.api.edit_dag(name, |spec| (spec.revision, spec.cancel) = (Some(spec.revision() + 1), None)),
            7 => self.api.edit_dag(name, |spec| spec.files.push(format!("/{}.jar", spec.files.len()))),
            8 => self.api.edit_dag(name, |spec| spec.cancel = Some(true)),
            9 => self.api.edit_dag(name, |spec| spec.revision = Some(spec.revision() - 1)),
            10 => self.api.delete_dag(name, self.now),
            11 => self.api.edit_session(session, |spec| spec.prewarm = Some(spec.prewarm.unwrap_or(0) + 1)),
            12 => self.api.edit_session(session, |spec| spec.suspend = Some(!spec.is_suspended())),
            13 => self.api.remove(Kind::Session, session),
            14 | 15 => self.create_session(session),
            _ => self.api.patch_dag(name, |dag| dag.rerun = dag.status.finish_time.or(dag.rerun)),
        }
    }

    fn create_dag(&mut self, name: &str, session: &str) {
        let mut spec = json!({"sessionRef": {"name": session}});
        if self.is_pipeline() && self.chance(40) {
            spec["driver"] = json!({"mainClass": "D"});
        } else {
            spec["graph"] = json!({"vertices": [{"name": "V", "parallelism": 1, "processor": {"class": "P"}}]});
        }
        if self.is_pipeline() && name != DAGS[0] {
            let before = DAGS[DAGS.iter().position(|it| *it == name).unwrap() - 1];
            spec["dependsOn"] = json!([{"name": before, "anyRevision": true}]);
        }
        let (retries, deadline) = (Some(self.random.random_range(0..3)), self.span(["10s", "2m", "never"]));
        self.api.create_dag(name, TezDagSpec { retries, deadline, ..from_value(spec).unwrap() }, self.now);
    }

    fn create_session(&mut self, name: &str) {
        let recovery = self.chance(40).then(|| from_value(json!({"directory": "/log"})).unwrap());
        let (idle_timeout, queue) = (self.span(["2s", "30s", "never"]), self.queue.as_ref().map(|_| "q".into()));
        self.api.create_session(name, TezSessionSpec { idle_timeout, recovery, queue, ..Default::default() }, self.now);
    }

    fn step(&mut self) -> Check {
        let millis = if self.chance(3) { 20_000 } else { self.random.random_range(1..600) };
        self.now = self.now.plus(SignedDuration::from_millis(millis));
        match self.random.random_range(0..20) {
            0 if self.stormy => self.user(),
            1..8 => self.run_machines()?,
            8..13 => {
                self.route(self.stormy);
                self.deliver_snapshots();
            }
            _ => (0..self.homes.len()).try_for_each(|_| self.run_operator())?,
        }
        Ok(())
    }

    /// With no more faults, runs until the operator has had nothing to do for a good while.
    fn settle(&mut self) -> Check {
        let (mut quiet_since, mut quiet_steps) = (self.now, 0);
        for _ in 0..20_000 {
            let version = self.api.version;
            self.step()?;
            let has_driver = self.api.pods.values().any(|pod| pod.role.driver_of().is_some());
            let is_busy = self.api.dags.values().any(|dag| !dag.status.is_finished()) || self.machines.is_running();
            quiet_steps += 1;
            if self.api.version != version || is_busy || has_driver {
                (quiet_since, quiet_steps) = (self.now, 0);
            } else if quiet_steps > 50 && self.now > quiet_since.plus(SignedDuration::from_secs(90)) {
                return Ok(());
            }
        }
        Err(format!("it never came to rest: {:#?}", self.api.dags.values().map(|dag| &dag.status).collect::<Vec<_>>()))
    }
}

/// Room for two masters and one worker, or for a driver and the session that it might open.
fn small_queue() -> Queue {
    let spec = from_value(json!({"limit": {"cpu": 10, "memory": "5Gi"}, "namespaceSelector": {}})).unwrap();
    Queue { meta: Meta { name: "q".into(), ..Default::default() }, spec: Ok(spec), status: Default::default() }
}

fn simulate(seed: u64, bug: Option<Bug>, trace: bool) -> Result<promises::History, String> {
    let is_pipeline = seed.is_multiple_of(3);
    let mut it = Simulation {
        random: StdRng::seed_from_u64(seed),
        now: Time::from_millis(0),
        api: Api::default(),
        machines: Machines::default(),
        router: Default::default(),
        delayed: Vec::new(),
        history: promises::History::default(),
        bug,
        sessions: if is_pipeline { &SESSIONS } else { &["s"] },
        homes: vec![Home::Session("s".into())],
        queue: seed.is_multiple_of(12).then(small_queue),
        sizes: pods::sizes(&Default::default()),
        stormy: true,
        trace,
    };
    if is_pipeline {
        it.homes.extend([Home::Session("t".into()), Home::Dispatcher]);
    }
    it.restart_operator();
    let complete = |it: &mut Simulation| {
        for session in it.sessions {
            it.create_session(session);
            it.api.edit_session(session, |spec| spec.suspend = None);
        }
        for (dag, session) in DAGS.iter().zip(SESSIONS.iter().cycle()).filter(|_| is_pipeline) {
            it.create_dag(dag, session);
        }
    };
    complete(&mut it);
    (0..600).try_for_each(|_| it.step())?;

    it.stormy = false;
    while it.api.dags.values().any(|dag| dag.meta.deleted.is_some()) {
        it.step()?;
    }
    complete(&mut it);
    it.settle()?;
    it.check_skips()?;
    for session in it.sessions {
        it.api.remove(Kind::Session, session);
    }
    for dag in DAGS {
        it.api.delete_dag(dag, it.now);
    }
    it.settle()?;
    if it.api.pods.is_empty() && it.api.dags.is_empty() { Ok(it.history) } else { Err("something has leaked".into()) }
}

fn check_histories(count: u64) {
    let replay = std::env::var("SEED").ok().map(|seed| seed.parse::<u64>().unwrap());
    let (mut runs, mut drivers, mut resumed) = (0, 0, 0);
    for seed in replay.map_or(0..count, |seed| seed..seed + 1) {
        let history = simulate(seed, None, replay.is_some()).unwrap_or_else(|fault| panic!("SEED={seed}: {fault}"));
        runs += history.runs.len() as u64;
        drivers += history.delivered.len() as u64;
        resumed += history.resumed as u64;
    }
    let is_thorough = runs > 2 * count && drivers > count / 10 && resumed > count / 10;
    assert!(replay.is_some() || is_thorough, "only {runs} runs, {drivers} drivers and {resumed} resumed steps");
}

#[test]
fn the_promises_hold() {
    check_histories(300);
}

#[test]
#[ignore = "slow"]
fn the_promises_hold_in_many_more_histories() {
    check_histories(2000);
}

#[test]
#[ignore = "slow"]
fn planted_bugs_are_caught() {
    // Each comes with the step between the seeds whose histories can show it.
    let bugs = [
        (Bug::SubmitBeforeIntent, 1, "ran more often than"),
        (Bug::AcknowledgeBeforeResult, 1, "was lost"),
        (Bug::ForgetWorkers, 1, "still runs"),
        (Bug::StartStepsUnconfirmed, 3, "one reads what the other writes"),
        (Bug::IgnoreAwards, 12, "over its limit"),
    ];
    for (bug, step, symptom) in bugs {
        let mut outcomes = (0..3000).map(|n| simulate(n * step, Some(bug), false));
        assert!(outcomes.any(|outcome| outcome.is_err_and(|fault| fault.contains(symptom))), "{bug:?} went unnoticed");
    }
}
