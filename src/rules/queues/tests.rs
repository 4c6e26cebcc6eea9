use std::{collections::BTreeMap, sync::Arc};

use proptest::prelude::*;
use serde_json::{Value, from_value, json};

use tez_api::{Amount, Labels, Time};

use crate::queues::{
    allocation::allocate,
    demand::{Award, QueueDemand, Role, Terms},
    policy::Policy,
    status::Queue,
};

fn units(count: u64) -> Amount {
    Amount { millicores: count * 1000, bytes: count << 30 }
}

/// Sessions that do what they are told, each when its turn comes.
#[derive(Clone, Debug)]
struct Cluster {
    capacity: Amount,
    terms: BTreeMap<String, Terms>,
    demands: Vec<QueueDemand>,
    awards: Vec<Award>,
}

impl Cluster {
    fn new(capacity: u64, queues: &[(u64, u64)], demands: Vec<QueueDemand>) -> Self {
        let terms =
            (0..).zip(queues).map(|(i, it)| (i.to_string(), Terms { guaranteed: units(it.0), limit: units(it.1) }));
        Self {
            capacity: units(capacity),
            terms: terms.collect(),
            awards: vec![Award::default(); demands.len()],
            demands,
        }
    }

    fn report(&mut self, i: usize, demand: QueueDemand) {
        self.awards[i].more = demand.inherits(&self.demands[i], self.awards[i].more);
        self.demands[i] = demand;
        let demands = Vec::from_iter(self.demands.iter().zip(&self.awards).map(|(demand, award)| (demand, award.more)));
        self.awards = allocate(self.capacity, &self.terms, &demands);
        assert!(self.demands.iter().map(|demand| demand.used).sum::<Amount>().fits(self.capacity), "{self:#?}");
        assert!(self.terms.iter().all(|(queue, terms)| self.used(queue).fits(terms.limit)), "{self:#?}");
    }

    fn used(&self, queue: &str) -> Amount {
        self.demands.iter().filter(|demand| demand.queue == queue).map(|demand| demand.used).sum()
    }

    /// A pod that is told to go takes its room for one more step. Returns whether anything happened.
    fn step(&mut self, i: usize) -> bool {
        self.report(i, self.demands[i].clone());
        let (mut demand, award) = (self.demands[i].clone(), &self.awards[i]);
        if demand.used != demand.size(0, demand.pods) {
            demand.used = demand.size(0, demand.pods);
        } else if let Some(keep) = award.keep {
            demand.pods = keep.min(demand.pods);
        } else if award.more > 0 {
            demand.pods += 1;
            demand.used = demand.size(0, demand.pods);
        }
        let changed = demand != self.demands[i];
        self.report(i, demand);
        changed
    }

    fn settle(&mut self) {
        let is_still = (0..200).any(|_| (0..self.demands.len()).filter(|i| self.step(*i)).count() == 0);
        assert!(is_still, "it oscillates: {self:#?}");
    }

    fn demand(&mut self, i: usize, needed: u32, wanted: u32) {
        let demand = &self.demands[i];
        let [needed, wanted] = [needed, wanted.max(needed)].map(|count| match demand.role {
            _ if count == 0 => 0,
            Role::Driver(_) => 1,
            _ => count.max(2),
        });
        self.report(i, QueueDemand { needed, wanted, idle: needed == 0, ..demand.clone() });
    }

    fn end(&mut self, i: usize) {
        self.report(i, QueueDemand { pods: 0, needed: 0, wanted: 0, ..self.demands[i].clone() });
    }

    fn pods(&self) -> Vec<u32> {
        self.demands.iter().map(|demand| demand.pods).collect()
    }
}

fn session(queue: usize, since: i64) -> QueueDemand {
    QueueDemand {
        queue: queue.to_string(),
        head: units(1),
        worker: units(1),
        since: Time::from_millis(since),
        ..Default::default()
    }
}

/// Queues whose guarantees the capacity can keep, after a history of demands and steps.
fn clusters() -> impl Strategy<Value = Cluster> {
    let size =
        || (1..3u64, 1..3u64).prop_map(|(cores, memory)| Amount { millicores: cores * 1000, bytes: memory << 30 });
    let queues = prop::collection::vec((0..10u64, 4..12u64), 1..4);
    let sessions = prop::collection::vec((0..3usize, size(), size()), 1..8);
    let history = prop::collection::vec((0..8usize, 0..4, 0..7u32, 0..4u32), 0..80);
    (queues, 4..10u64, sessions, history).prop_map(|(queues, spare, sessions, history)| {
        let queues = Vec::from_iter(queues.into_iter().map(|(sure, more)| (sure, sure + more)));
        let demands = (0..).zip(sessions).map(|(i, (queue, head, worker))| QueueDemand {
            head,
            worker,
            ..session(queue % queues.len(), i)
        });
        let mut cluster = Cluster::new(queues.iter().map(|it| it.0).sum::<u64>() + spare, &queues, demands.collect());
        for (i, choice, needed, wanted) in history {
            let i = i % cluster.demands.len();
            if choice == 0 { cluster.demand(i, needed.saturating_sub(1), wanted) } else { _ = cluster.step(i) }
        }
        cluster
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn limits_hold_nothing_oscillates_and_guarantees_are_met(mut cluster in clusters()) {
        cluster.settle();
        for (queue, terms) in &cluster.terms {
            let waiting = cluster.demands.iter().filter(|demand| demand.queue == *queue && demand.pods < demand.needed);
            let next: Vec<Amount> = waiting.map(|demand| demand.size(demand.pods, (demand.pods + 1).max(2))).collect();
            let all_are_owed = next.iter().all(|size| (cluster.used(queue) + *size).fits(terms.guaranteed));
            prop_assert!(next.is_empty() || !all_are_owed, "queue {queue} is short of its guarantee: {cluster:#?}");
        }
    }

    #[test]
    fn all_work_gets_its_turn(mut cluster in clusters()) {
        while cluster.demands.iter().any(|demand| demand.needed > 0) {
            cluster.settle();
            let working = cluster.demands.iter().position(|demand| demand.needed > 0 && demand.pods >= 2);
            prop_assert!(working.is_some(), "nothing can run: {cluster:#?}");
            cluster.demand(working.unwrap(), 0, 3);
        }
    }

    #[test]
    fn drivers_leave_room_for_their_sessions(limit in 4..20u64, count in 1..20usize, size in 1..3u64) {
        let driver = |i| QueueDemand { role: Role::Driver(units(2)), head: units(size), ..session(0, i as i64) };
        let opened = |i| QueueDemand { role: Role::Opened, ..session(0, 100 + i as i64) };
        let mut cluster = Cluster::new(100, &[(0, limit)], (0..count).map(driver).chain((0..count).map(opened)).collect());
        (0..count).for_each(|i| cluster.demand(i, 1, 1));
        for _ in 0..count {
            cluster.settle();
            let running = Vec::from_iter((0..count).filter(|i| cluster.demands[*i].pods == 1));
            running.iter().for_each(|i| cluster.demand(count + i, 4, 4));
            cluster.settle();
            let served = running.into_iter().find(|i| cluster.demands[count + i].pods >= 2);
            prop_assert!(served.is_some(), "no driver's session can start: {cluster:#?}");
            [served.unwrap(), count + served.unwrap()].into_iter().for_each(|i| cluster.end(i));
        }
    }
}

#[test]
fn room_comes_back_from_idle_workers_then_idle_sessions_then_busy_workers_then_busy_sessions() {
    let mut cluster = Cluster::new(8, &[(0, 8), (8, 8)], vec![session(0, 0), session(0, 1), session(1, 2)]);
    cluster.demand(0, 5, 5);
    cluster.demand(1, 0, 3);
    cluster.settle();
    assert_eq!(cluster.pods(), [5, 3, 0]);
    for (needed, expected) in [(2, [5, 1, 2]), (3, [5, 0, 3]), (6, [2, 0, 6]), (8, [0, 0, 8])] {
        cluster.demand(2, needed, needed);
        cluster.settle();
        assert_eq!(cluster.pods(), expected);
    }
}

#[test]
fn a_small_start_does_not_pass_a_large_one() {
    let mut cluster = Cluster::new(
        100,
        &[(0, 6)],
        vec![session(0, 0), QueueDemand { head: units(4), ..session(0, 1) }, session(0, 2)],
    );
    (0..3).for_each(|i| cluster.demand(i, 2, 2));
    cluster.settle();
    assert_eq!(cluster.pods(), [2, 0, 0]);
    assert!(cluster.awards[2].hold.as_ref().unwrap().message.contains("behind"));
}

/// What a session with this spec gets in a namespace of team `etl`.
fn ruling(queues: &[(&str, &str)], spec: Value) -> Result<Value, String> {
    let queue = |team: &str| {
        let spec = json!({"namespaceSelector": {"matchLabels": {"team": team}}, "limit": {"cpu": 4, "memory": "8Gi"}, "maxIdleTimeout": "30m", "maxDeadline": "6h"});
        Queue { meta: Default::default(), spec: Ok(Arc::new(from_value(spec).unwrap())), status: Default::default() }
    };
    let queues = queues.iter().map(|(name, team)| ((*name).to_owned(), queue(team))).collect();
    let defaults = Arc::new(json!({"workers": {"max": 7, "min": 1}}));
    let policy = Policy::new(defaults, None, &queues, &Labels::from([("team".into(), "etl".into())]));
    let spec = policy.spec_in_force(&from_value(spec).unwrap()).map_err(|fault| fault.why().message)?;
    Ok(json!([spec.queue, spec.idle_timeout, spec.dag_deadline, spec.workers.min, spec.workers.max]))
}

#[test]
fn a_session_joins_a_queue_that_selects_it_and_is_capped_by_it() {
    let greedy = json!({"idleTimeout": "never", "dagDeadline": "7h", "workers": {"min": 0}});
    assert_eq!(ruling(&[], greedy.clone()), Ok(json!([null, "never", "7h", 0, 7])));
    assert_eq!(ruling(&[("a", "etl"), ("b", "bi")], greedy), Ok(json!(["a", "30m", "6h", 0, 7])));
    assert_eq!(
        ruling(&[("a", "etl"), ("default", "etl")], json!({"dagDeadline": "1h"})),
        Ok(json!(["default", "5m", "1h", 1, 7]))
    );
    let sidecar = json!({"spec": {"containers": [{"name": "more", "resources": {"limits": {"memory": "5Gi"}}}]}});
    for (queues, spec, cause) in [
        (&[("a", "etl"), ("b", "etl")][..], json!({}), "one of [a, b]"),
        (&[("b", "bi")], json!({}), "none selects this namespace"),
        (&[("a", "etl"), ("b", "bi")], json!({"queue": "b"}), "queue b does not select this namespace"),
        (&[("a", "etl")], json!({"queue": "c"}), "queue c does not exist"),
        (&[("a", "etl")], json!({"workers": {"podTemplate": sidecar}}), "can have only cpu 4, memory 8Gi"),
    ] {
        assert!(ruling(queues, spec).unwrap_err().contains(cause), "{cause}");
    }
}
