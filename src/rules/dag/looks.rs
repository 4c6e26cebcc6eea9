//! What a DAG waits to hear about paths. It writes the question into its status, and a lookout adds the answer.

use std::borrow::Cow;

use jiff::SignedDuration;
use tez_api::{
    DagPhase, DagStatus, Driver, Look, Reason, Settings, Span, TezDagSpec, Why, fingerprint, names::LOOKOUT_CLASS,
};
use tez_compile::pipeline;

use crate::dag::update::DagUpdate;

/// A timeout waits this much longer for a first look, since the data may have been there all along.
const FIRST_LOOK: SignedDuration = SignedDuration::from_mins(5);

/// The spec of the lookout that sees this DAG's paths as the DAG would. DAGs for which it is the same share one.
pub fn lookout_for(spec: &TezDagSpec, status: &DagStatus) -> TezDagSpec {
    let all = spec.config.iter().chain(spec.driver.iter().flat_map(|driver| &driver.config));
    let of_storage = all.filter(|(name, _)| name.starts_with("fs.") || name.starts_with("dfs."));
    let lookout = TezDagSpec {
        session_ref: spec.session_ref.clone(),
        session_selector: spec.session_selector.clone(),
        session: spec.session.clone(),
        config: Settings::from_iter(of_storage.map(|(name, value)| (name.clone(), value.clone()))),
        driver: Some(Box::new(Driver { main_class: LOOKOUT_CLASS.into(), ..Default::default() })),
        // Its successor has the session's spec as it is by then, and new tokens.
        deadline: Some(Span::minutes(60)),
        ..Default::default()
    };
    // Before the gate, only the literal parameters have their values.
    let literals = spec.parameters.iter().filter_map(|(name, it)| Some((name.clone(), it.value.clone()?.0)));
    let values = status.parameters.clone().unwrap_or_else(|| literals.collect());
    let filled = pipeline::substituted(&lookout, &values).map(Cow::into_owned);
    filled.unwrap_or(lookout)
}

pub fn forget(status: &mut DagStatus) {
    status.look = None;
    status.paths = None;
    status.data_time = None;
}

/// Moves the answer to a test of paths to where expressions read it.
pub fn take_answer(status: &mut DagStatus) {
    if let Some(look) = status.look.take_if(|look| look.seen.is_some() && !look.until_present) {
        status.paths.get_or_insert_default().extend(look.seen.unwrap_or_default());
    }
}

/// Asks, unless it has asked the same already, and says what the DAG waits for.
pub fn ask(update: &mut DagUpdate, spec: &TezDagSpec, paths: Vec<String>, until_present: bool) -> Look {
    let (status, since) = (&mut update.status, update.clock.now);
    let asked = status.look.take().filter(|look| look.paths == paths && look.until_present == until_present);
    let look = asked.map(|look| *look).unwrap_or_else(|| Look {
        key: fingerprint(&(&update.dag.meta.uid, since, &paths)),
        lookout: format!("lookout-{}", fingerprint(&lookout_for(spec, status))),
        paths,
        until_present,
        since,
        ..Default::default()
    });
    status.look = Some(Box::new(look.clone()));
    update.wait(DagPhase::Pending, Why::new(Reason::WaitingForData, obstacle(&look)));
    look
}

/// Whether all paths of `waitFor` have been seen. If not, the update says why.
pub fn has_its_data(update: &mut DagUpdate, spec: &TezDagSpec) -> bool {
    if spec.wait_for.is_none() || update.status.data_time.is_some() {
        return true;
    }
    let wait = match update.work() {
        Ok(work) => work.wait_for.clone().unwrap_or_default(),
        Err(faults) => {
            update.refuse(Why::new(Reason::InvalidSpec, faults));
            return false;
        }
    };
    let paths = wait.paths.iter().flat_map(|entry| entry.lines()).filter(|path| !path.is_empty());
    let paths = Vec::from_iter(paths.map(str::to_owned));
    if paths.is_empty() || update.status.look.as_ref().is_some_and(|look| look.until_present && look.seen.is_some()) {
        update.status.look = None;
        update.status.data_time = Some(update.clock.now);
        return true;
    }
    let look = ask(update, spec, paths, true);
    let patience = if look.obstacle.is_some() { SignedDuration::ZERO } else { FIRST_LOOK };
    if let Some(timeout) = wait.timeout.as_ref().and_then(Span::length)
        && update.clock.elapsed(look.since, timeout + patience)
    {
        update.refuse(Why::new(Reason::WaitTimeout, format!("after {timeout:#}, it was still {}", obstacle(&look))));
    }
    false
}

fn obstacle(look: &Look) -> String {
    match &look.obstacle {
        Some(obstacle) => format!("waiting for {obstacle}"),
        None => {
            format!("waiting for DAG {} to look at {}", look.lookout, look.paths.first().map_or("", String::as_str))
        }
    }
}
