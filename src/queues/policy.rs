//! What the administrator makes of a tenant's session: the chart's defaults, a queue, and that queue's caps.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::Value;

use super::{Amount, Queue};
use crate::{
    api::{Labels, Span, TezQueueSpec, TezSessionSpec, compact},
    manifest, pods,
    rules::Why,
    settings,
};

/// For one namespace.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Policy {
    defaults: Arc<Value>,
    capacity: Option<Amount>,
    /// Every queue, or why this namespace cannot join it.
    queues: BTreeMap<String, Result<Arc<TezQueueSpec>, &'static str>>,
}

#[derive(Debug)]
pub struct Ruling {
    pub spec: Arc<TezSessionSpec>,
    pub max_deadline: Option<Span>,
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
            Ok(spec) if spec.namespace_selector.matches(labels) => Ok(spec.clone()),
            Ok(_) => Err(NOT_SELECTED),
            Err(_) => Err("has an invalid spec"),
        };
        Self { defaults, capacity, queues: queues.iter().map(|(name, queue)| (name.clone(), access(queue))).collect() }
    }

    pub fn rule_on(&self, written: &TezSessionSpec) -> Result<Ruling, Why> {
        let mut json = compact(written);
        fill_in(&mut json, &self.defaults);
        let checked = manifest::decode(&json).and_then(|spec| settings::checked(&spec).map(|()| spec));
        let mut spec: TezSessionSpec = checked.map_err(|faults| Why::new("InvalidSpec", faults.to_string()))?;
        let refusal = |message: String| Why::new("QueueRefused", message);
        let Some((name, queue)) = self.queue_for(spec.queue.take().as_deref()).map_err(refusal)? else {
            return Ok(Ruling { spec: Arc::new(spec), max_deadline: None });
        };
        let most = queue
            .limit
            .as_ref()
            .map_or(Amount::UNLIMITED, Amount::from)
            .min(self.capacity.unwrap_or(Amount::UNLIMITED));
        let (master, worker) = pods::sizes(&Arc::new(spec.clone()));
        if !(master + worker).fits(most) {
            let size = master + worker;
            return Err(refusal(format!(
                "its master and one worker need {size}, but queue {name} can have only {most}"
            )));
        }
        spec.queue = Some(name.to_owned());
        spec.idle_timeout = Some(spec.idle_span().capped(queue.max_idle_timeout.as_ref()).clone());
        spec.dag_deadline =
            Some(spec.dag_deadline.unwrap_or(Span::never()).capped(queue.max_deadline.as_ref()).clone());
        Ok(Ruling { spec: Arc::new(spec), max_deadline: queue.max_deadline.clone() })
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
        let only = open.keys().next().copied().filter(|_| open.len() == 1);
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
