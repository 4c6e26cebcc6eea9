//! Prometheus metrics. No label holds a name that a tenant chooses, so their number is bounded.

use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::{Registry, Unit},
};
use tez_api::{Amount, DagStatus, Reason, RunSummary, ScheduleStatus, SessionStatus, Time};
use tez_rules::queues::{Queue, Use};

use super::outbox::Outbox;

type ByPhase<M> = Family<[(&'static str, String); 1], M>;

type ByQueue = Family<[(&'static str, String); 2], Gauge>;

pub struct Metrics {
    registry: Registry,
    sessions: ByPhase<Gauge>,
    dags: ByPhase<Gauge>,
    schedules: ByPhase<Gauge>,
    workers: Gauge,
    queue_cpu: ByQueue,
    queue_memory: ByQueue,
    finished: ByPhase<Counter>,
    waits: Histogram,
    runs: Histogram,
    pub master_starts: Histogram,
    pub missed_times: Counter,
    pub errors: Counter,
}

/// One object's part of the gauges. It is taken out again on drop, so a replica that stops leading reports nothing.
pub struct Share(Vec<(Gauge, i64)>);

impl Share {
    fn new(parts: Vec<(Gauge, i64)>) -> Self {
        for (gauge, count) in &parts {
            gauge.inc_by(*count);
        }
        Self(parts)
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        for (gauge, count) in &self.0 {
            gauge.dec_by(*count);
        }
    }
}

impl Metrics {
    pub fn new(outbox: Option<&Outbox>) -> Self {
        let seconds = || Histogram::new(exponential_buckets(0.25, 3.0, 12));
        let mut it = Self {
            registry: Registry::with_prefix("tez"),
            sessions: Family::default(),
            dags: Family::default(),
            schedules: Family::default(),
            workers: Gauge::default(),
            queue_cpu: Family::default(),
            queue_memory: Family::default(),
            finished: Family::default(),
            waits: seconds(),
            runs: seconds(),
            master_starts: seconds(),
            missed_times: Counter::default(),
            errors: Counter::default(),
        };
        let registry = &mut it.registry;
        registry.register("sessions", "TezSessions by phase", it.sessions.clone());
        registry.register("dags", "TezDags by phase", it.dags.clone());
        registry.register("schedules", "TezSchedules by reason", it.schedules.clone());
        registry.register("workers", "Workers attached to a master", it.workers.clone());
        registry.register("queue_millicores", "A queue's use, backlog, guarantee and limit", it.queue_cpu.clone());
        registry.register_with_unit("queue_memory", "The same for its memory", Unit::Bytes, it.queue_memory.clone());
        registry.register(
            "dags_finished",
            "Runs of TezDags and stock clients' DAGs that have ended",
            it.finished.clone(),
        );
        registry.register_with_unit(
            "dag_wait",
            "From a TezDag's arrival to its first submit",
            Unit::Seconds,
            it.waits.clone(),
        );
        registry.register_with_unit("dag_run", "From a DAG's first submit to its end", Unit::Seconds, it.runs.clone());
        registry.register_with_unit(
            "master_start",
            "From a master pod's creation to READY",
            Unit::Seconds,
            it.master_starts.clone(),
        );
        registry.register(
            "schedule_misses",
            "How often a TezSchedule has left out nominal times",
            it.missed_times.clone(),
        );
        registry.register("reconcile_errors", "Actions that failed and will be retried", it.errors.clone());
        if let Some(Outbox { bytes, lost, cut, .. }) = outbox {
            registry.register_with_unit("history_waiting", "Records that wait for history", Unit::Bytes, bytes.clone());
            registry.register("history_lost", "Records that did not fit the buffer", lost.clone());
            registry.register("history_cut", "Records of which only the summary did", cut.clone());
        }
        it
    }

    pub fn render(&self) -> String {
        let mut text = String::new();
        // Writing to a string does not fail.
        _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }

    pub fn share_of_dag(&self, status: &DagStatus) -> Share {
        let gauge = status.phase.map(|phase| self.dags.get_or_create(&[("phase", format!("{phase:?}"))]).clone());
        Share::new(gauge.into_iter().map(|gauge| (gauge, 1)).collect())
    }

    pub fn share_of_schedule(&self, status: &ScheduleStatus) -> Share {
        let reason = status.reason.iter().filter(|reason| !matches!(reason, Reason::Other(_)));
        Share::new(
            reason.map(|reason| (self.schedules.get_or_create(&[("reason", reason.to_string())]).clone(), 1)).collect(),
        )
    }

    pub fn share_of_session(&self, status: &SessionStatus) -> Share {
        let mut parts = vec![(self.workers.clone(), status.workers.into())];
        if let Some(phase) = status.phase {
            parts.push((self.sessions.get_or_create(&[("phase", format!("{phase:?}").to_uppercase())]).clone(), 1));
        }
        Share::new(parts)
    }

    pub fn share_of_queue(&self, queue: &Queue, usage: Use) -> Share {
        let limit = queue.terms().map(|terms| terms.limit).filter(|limit| *limit != Amount::UNLIMITED);
        let guaranteed = queue.terms().map(|terms| terms.guaranteed);
        let amounts = [
            ("used", Some(usage.used)),
            ("backlog", Some(usage.backlog)),
            ("guaranteed", guaranteed),
            ("limit", limit),
        ];
        let parts =
            amounts.into_iter().filter_map(|(kind, amount)| Some((kind, amount?))).flat_map(|(kind, amount)| {
                let labels = [("queue", queue.meta.name.clone()), ("kind", kind.to_owned())];
                let both = [(&self.queue_cpu, amount.millicores), (&self.queue_memory, amount.bytes)];
                both.map(|(family, count)| (family.get_or_create(&labels).clone(), count.min(1 << 60).cast_signed()))
            });
        Share::new(parts.collect())
    }

    pub fn note_client_dag(&self, run: &RunSummary) {
        self.finished.get_or_create(&[("phase", run.phase.clone())]).inc();
        self.runs.observe(run.millis() as f64 / 1000.0);
    }

    pub fn note_dag(&self, old: &DagStatus, new: &DagStatus) {
        let between = |from: Option<Time>, to: Option<Time>| Some(to?.0.duration_since(from?.0).as_secs_f64());
        if old.start_time != new.start_time
            && let Some(seconds) = between(new.queue_time, new.start_time)
        {
            self.waits.observe(seconds);
        }
        if let Some(phase) = new.phase.filter(|phase| phase.is_finished() && old.finish_time != new.finish_time) {
            self.finished.get_or_create(&[("phase", format!("{phase:?}"))]).inc();
            if let Some(seconds) = between(new.start_time, new.finish_time) {
                self.runs.observe(seconds);
            }
        }
    }
}
