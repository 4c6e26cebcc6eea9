//! A queue's terms and its status.

use std::sync::Arc;

use super::{Amount, Award, Claim, Terms};
use crate::{
    api::{QueueStatus, TezQueueSpec, Time},
    rules::{Meta, Why, condition},
};

#[derive(Clone, Debug)]
pub struct Queue {
    pub meta: Meta,
    /// Decoded, or what is wrong with it.
    pub spec: Result<Arc<TezQueueSpec>, String>,
    pub status: QueueStatus,
}

/// What a queue's claims come to.
#[derive(Clone, Copy, Debug, Default)]
pub struct Use {
    pub used: Amount,
    pub backlog: Amount,
    pub pods: u32,
    pub waiting: u32,
}

impl Use {
    pub fn add(&mut self, claim: &Claim, award: &Award) {
        let has = claim.pods + award.more;
        self.used = self.used + claim.used;
        self.backlog = self.backlog + claim.size(has, claim.needed);
        self.pods += claim.pods;
        self.waiting += u32::from(has < claim.needed);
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
            Err(fault) => Some(Why::new("InvalidSpec", fault)),
            Ok(()) if !promised.fits(capacity) => Some(Why::new(
                "Overcommitted",
                format!("the queues' guarantees come to {promised}, which the capacity ({capacity}) cannot keep"),
            )),
            Ok(()) => None,
        };
        let (old, why) = (&self.status.conditions, fault.clone().unwrap_or(Why::new("Ready", "")));
        let holds = [("Ready", fault.is_none()), ("Reconciling", false), ("Stalled", fault.is_some())];
        QueueStatus {
            used: usage.used.into(),
            borrowed: (usage.used - guaranteed).into(),
            backlog: usage.backlog.into(),
            pods: usage.pods,
            waiting: usage.waiting,
            observed_generation: self.meta.generation,
            conditions: holds.map(|(kind, holds)| condition(old, kind, holds, &why, now)).into(),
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
