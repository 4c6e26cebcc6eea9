//! A queue's terms and its status.

use std::sync::Arc;

use tez_api::{Amount, ConditionType, Conditions, Meta, QueueStatus, Reason, TezQueueSpec, Time, Why};

use crate::queues::demand::{Award, QueueDemand, Terms};

#[derive(Clone, Debug)]
pub struct Queue {
    pub meta: Meta,
    /// Decoded, or what is wrong with it.
    pub spec: Result<Arc<TezQueueSpec>, String>,
    pub status: QueueStatus,
}

/// What a queue's demands come to.
#[derive(Clone, Copy, Debug, Default)]
pub struct Use {
    pub used: Amount,
    pub backlog: Amount,
    pub pods: u32,
    pub waiting: u32,
}

impl Use {
    pub fn add(&mut self, demand: &QueueDemand, award: &Award) {
        let has = demand.pods + award.more;
        self.used = self.used + demand.used;
        self.backlog = self.backlog + demand.size(has, demand.needed);
        self.pods += demand.pods;
        self.waiting += u32::from(has < demand.needed);
    }
}

impl Queue {
    pub fn terms(&self) -> Option<Terms> {
        let spec = self.spec.as_ref().ok()?;
        let limit = spec.limit.as_ref().map_or(Amount::UNLIMITED, Amount::from);
        Some(Terms { guaranteed: spec.guaranteed.as_ref().map(Amount::from).unwrap_or_default().min(limit), limit })
    }

    /// `promised` is the sum of all queues' guarantees.
    pub fn next_status(&self, usage: Use, promised: Amount, capacity: Amount, now: Time) -> QueueStatus {
        let guaranteed = self.terms().map(|terms| terms.guaranteed).unwrap_or_default();
        let fault = match self.spec.as_ref().map_err(String::clone).and_then(|spec| Self::check(spec)) {
            Err(fault) => Some(Why::new(Reason::InvalidSpec, fault)),
            Ok(()) if !promised.fits(capacity) => Some(Why::new(
                Reason::Overcommitted,
                format!("the queues' guarantees come to {promised}, which the capacity ({capacity}) cannot keep"),
            )),
            Ok(()) => None,
        };
        let why = fault.clone().unwrap_or(Why::new(Reason::Ready, ""));
        let conditions = Conditions { old: &self.status.conditions, generation: self.meta.generation, now };
        QueueStatus {
            used: usage.used.into(),
            borrowed: (usage.used - guaranteed).into(),
            backlog: usage.backlog.into(),
            pods: usage.pods,
            waiting: usage.waiting,
            observed_generation: self.meta.generation,
            conditions: vec![
                conditions.next(ConditionType::Ready, fault.is_none(), &why),
                conditions.next(ConditionType::Reconciling, false, &why),
                conditions.next(ConditionType::Stalled, fault.is_some(), &why),
            ],
        }
    }

    pub fn check(spec: &TezQueueSpec) -> Result<(), String> {
        match (&spec.guaranteed, &spec.limit) {
            (Some(guaranteed), Some(limit)) if !Amount::from(guaranteed).fits(limit.into()) => {
                Err("`guaranteed` is above `limit`".into())
            }
            _ => Ok(()),
        }
    }
}
