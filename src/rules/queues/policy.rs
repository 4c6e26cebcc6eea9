//! What the administrator makes of a tenant's session: the chart's defaults, a queue, and that queue's caps.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::Value;
use tez_api::{Amount, Labels, Reason, Span, TezQueueSpec, TezSessionSpec, Why, compact, selects};
use tez_compile::{check, manifest, pods};

use crate::queues::status::Queue;

/// For one namespace.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Policy {
    defaults: Arc<Value>,
    capacity: Option<Amount>,
    /// Every queue, or why this namespace cannot join it.
    queues: BTreeMap<String, Result<Arc<TezQueueSpec>, &'static str>>,
}

/// Why a session cannot run.
#[derive(Clone, Debug, PartialEq)]
pub enum SessionFault {
    /// Its spec has a fault. A master that it already has goes on.
    Invalid(String),
    /// No queue takes it. A master that it already has stops after its current DAG.
    QueueRefused(String),
}

impl SessionFault {
    pub fn why(&self) -> Why {
        match self {
            Self::Invalid(fault) => Why::new(Reason::InvalidSpec, fault),
            Self::QueueRefused(cause) => Why::new(Reason::QueueRefused, cause),
        }
    }
}

const NOT_SELECTED: &str = "does not select this namespace";

impl Policy {
    pub fn new(
        defaults: Arc<Value>,
        capacity: Option<Amount>,
        queues: &BTreeMap<String, Queue>,
        labels: &Labels,
    ) -> Self {
        let access = |queue: &Queue| match &queue.spec {
            Ok(spec) if selects(&spec.namespace_selector, labels) => Ok(spec.clone()),
            Ok(_) => Err(NOT_SELECTED),
            Err(_) => Err("has an invalid spec"),
        };
        Self { defaults, capacity, queues: queues.iter().map(|(name, queue)| (name.clone(), access(queue))).collect() }
    }

    pub fn spec_in_force(&self, written: &TezSessionSpec) -> Result<Arc<TezSessionSpec>, SessionFault> {
        let mut json = compact(written);
        fill_in(&mut json, &self.defaults);
        let checked = manifest::decode(&json).and_then(|spec| check::checked(&spec).map(|()| spec));
        let mut spec: TezSessionSpec = checked.map_err(|faults| SessionFault::Invalid(faults.to_string()))?;
        let Some((name, queue)) = self.queue_for(spec.queue.take().as_deref()).map_err(SessionFault::QueueRefused)?
        else {
            return Ok(Arc::new(spec));
        };
        let most = queue
            .limit
            .as_ref()
            .map_or(Amount::UNLIMITED, Amount::from)
            .min(self.capacity.unwrap_or(Amount::UNLIMITED));
        let (master, worker) = pods::sizes(&Arc::new(spec.clone()));
        if !(master + worker).fits(most) {
            let size = master + worker;
            return Err(SessionFault::QueueRefused(format!(
                "its master and one worker need {size}, but queue {name} can have only {most}"
            )));
        }
        spec.queue = Some(name.to_owned());
        spec.idle_timeout = Some(spec.idle_span().capped(queue.max_idle_timeout.as_ref()).clone());
        spec.dag_deadline =
            Some(spec.dag_deadline.unwrap_or(Span::never()).capped(queue.max_deadline.as_ref()).clone());
        Ok(Arc::new(spec))
    }

    pub fn max_deadline(&self, queue: &str) -> Option<&Span> {
        self.queues.get(queue)?.as_ref().ok()?.max_deadline.as_ref()
    }

    /// The queue in which a pod with this label counts. A tenant can change a label, and must not get into another's
    /// queue by that. The empty name counts only against the capacity.
    pub fn charged<'a>(&self, label: Option<&'a str>, of_session: Option<&'a str>) -> Option<&'a str> {
        label.filter(|name| self.queues.get(*name).is_some_and(Result::is_ok)).or(of_session).or(label.map(|_| ""))
    }

    fn queue_for<'a>(&'a self, asked: Option<&str>) -> Result<Option<(&'a str, &'a TezQueueSpec)>, String> {
        let open: BTreeMap<&str, &TezQueueSpec> =
            self.queues.iter().filter_map(|(name, queue)| Some((name.as_str(), queue.as_deref().ok()?))).collect();
        let names = || Vec::from_iter(open.keys().copied()).join(", ");
        let only = if open.len() == 1 { open.keys().next().copied() } else { None };
        match (open.get_key_value(asked.or(only).unwrap_or("default")), asked) {
            _ if self.queues.is_empty() => Ok(None),
            (Some((name, queue)), _) => Ok(Some((name, queue))),
            (None, Some(name)) => {
                let why = self.queues.get(name).and_then(|queue| queue.as_ref().err()).unwrap_or(&"does not exist");
                Err(format!("queue {name} {why}; this namespace may join [{}]", names()))
            }
            (None, None) if open.is_empty() => {
                Err("every session must join a TezQueue, and none selects this namespace".into())
            }
            (None, None) => Err(format!("set spec.queue to one of [{}]", names())),
        }
    }
}

/// Field by field and key by key. A list, and a pod template, is taken whole or not at all.
fn fill_in(spec: &mut Value, defaults: &Value) {
    let (Some(fields), Some(defaults)) = (spec.as_object_mut(), defaults.as_object()) else { return };
    for (name, default) in defaults {
        match fields.get_mut(name) {
            Some(_) if name == "podTemplate" => {}
            Some(own) => fill_in(own, default),
            None => _ = fields.insert(name.clone(), default.clone()),
        }
    }
}
