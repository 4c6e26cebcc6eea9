//! Drives the real rules through random applies, edits, deletes, crashes, stale reads and lost replies, and checks
//! the promises of docs/guarantees.md. Replay a failure, with a trace, by `SEED=n cargo test --test simulation`.

mod api;
mod master;
mod operator;
mod promises;

use std::sync::Arc;

use api::Api;
use jiff::SignedDuration;
use master::Machines;
use operator::{Bug, Operator};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::{from_value, json};
use tez_operator::api::{Span, TezDagSpec, TezSessionSpec, Time};

/// What went wrong, if anything.
type Check = Result<(), String>;

struct Simulation {
    random: StdRng,
    now: Time,
    api: Api,
    machines: Machines,
    operator: Operator,
    history: promises::History,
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

    fn user(&mut self) {
        let name = format!("d{}", self.random.random_range(0..3));
        let choice = self.random.random_range(0..16);
        self.note(format_args!("user: choice {choice}, on {name}"));
        match choice {
            0..5 => {
                let graph = json!({"vertices": [{"name": "V", "parallelism": 1, "processor": {"class": "P"}}]});
                let mut spec: TezDagSpec = from_value(json!({"sessionRef": {"name": "s"}, "graph": graph})).unwrap();
                (spec.retries, spec.deadline) =
                    (Some(self.random.random_range(0..3)), self.span(["10s", "2m", "never"]));
                self.api.create_dag(&name, spec, self.now);
            }
            5 | 6 => self.api.edit_dag(&name, |spec| (spec.revision, spec.cancel) = (Some(spec.revision() + 1), None)),
            7 => self.api.edit_dag(&name, |spec| spec.files.push(format!("/{}.jar", spec.files.len()))),
            8 => self.api.edit_dag(&name, |spec| spec.cancel = Some(true)),
            9 => self.api.edit_dag(&name, |spec| spec.revision = Some(spec.revision() - 1)),
            10 => self.api.delete_dag(&name, self.now),
            11 => self.api.edit_session(|spec| spec.prewarm = Some(spec.prewarm.unwrap_or(0) + 1)),
            12 => self.api.edit_session(|spec| spec.suspend = Some(!spec.is_suspended())),
            13 => self.api.delete_session(),
            _ => self.create_session(),
        }
    }

    fn create_session(&mut self) {
        let recovery = self.chance(40).then(|| from_value(json!({"directory": "/log"})).unwrap());
        let spec = TezSessionSpec { idle_timeout: self.span(["2s", "30s", "never"]), recovery, ..Default::default() };
        self.api.create_session(Arc::new(spec), self.now);
    }

    fn step(&mut self) -> Check {
        let millis = if self.chance(3) { 20_000 } else { self.random.random_range(1..600) };
        self.now = self.now.plus(SignedDuration::from_millis(millis));
        match self.random.random_range(0..20) {
            0 if self.stormy => self.user(),
            1..8 => self.run_machines()?,
            8..13 => self.deliver_news(),
            _ => self.run_operator()?,
        }
        Ok(())
    }

    /// With no more faults, runs until the operator has had nothing to do for a good while.
    fn settle(&mut self) -> Check {
        let mut quiet_since = self.now;
        for _ in 0..20_000 {
            let version = self.api.version;
            self.step()?;
            let is_busy = self.api.dags.values().any(|dag| !dag.status.is_finished()) || self.machines.is_running();
            if self.api.version != version || is_busy {
                quiet_since = self.now;
            } else if self.now > quiet_since.plus(SignedDuration::from_secs(90)) {
                return Ok(());
            }
        }
        Err(format!("it never came to rest: {:#?}", self.api.dags.values().map(|dag| &dag.status).collect::<Vec<_>>()))
    }
}

/// Returns how many runs began.
fn simulate(seed: u64, bug: Option<Bug>, trace: bool) -> Result<usize, String> {
    let mut it = Simulation {
        random: StdRng::seed_from_u64(seed),
        now: Time::from_millis(0),
        api: Api::default(),
        machines: Machines::default(),
        operator: Operator::new(bug),
        history: promises::History::default(),
        stormy: true,
        trace,
    };
    it.create_session();
    (0..600).try_for_each(|_| it.step())?;
    it.stormy = false;
    it.create_session();
    it.api.edit_session(|spec| spec.suspend = None);
    it.settle()?;
    it.api.delete_session();
    ["d0", "d1", "d2"].iter().for_each(|name| it.api.delete_dag(name, it.now));
    it.settle()?;
    if it.api.pods.is_empty() && it.api.dags.is_empty() {
        Ok(it.history.runs.len())
    } else {
        Err("something has leaked".into())
    }
}

#[test]
fn the_promises_hold() {
    let replay = std::env::var("SEED").ok().map(|seed| seed.parse::<u64>().unwrap());
    let seeds = replay.map_or(0..2000, |seed| seed..seed + 1);
    let runs: usize = seeds
        .map(|seed| simulate(seed, None, replay.is_some()).unwrap_or_else(|fault| panic!("SEED={seed}: {fault}")))
        .sum();
    assert!(replay.is_some() || runs > 4000, "only {runs} runs began, so little was tested");
}

#[test]
fn planted_bugs_are_caught() {
    let bugs = [
        (Bug::SubmitBeforeIntent, "ran more often than"),
        (Bug::AcknowledgeBeforeResult, "was lost"),
        (Bug::ForgetWorkers, "still runs"),
    ];
    for (bug, symptom) in bugs {
        let caught = (0..3000).any(|seed| simulate(seed, Some(bug), false).is_err_and(|fault| fault.contains(symptom)));
        assert!(caught, "{bug:?} went unnoticed");
    }
}
